"""The profile is right. Tolerances allow for sampling noise on a loaded machine."""

import os
import resource

import pytest
from harness import thread_states, wait_until
from host_noise import Steal
from pytest import approx


def check_share(box, report, name, share, tolerance):
    whole = report.summary["sampled_seconds"]
    expected = box.about(share * whole, abs=tolerance * whole, steal=Steal.LEAVES)
    assert report.function(name)["total_seconds"] == expected


def test_split_by_caller_and_total(rig):
    program = rig.build("split.c", "-fomit-frame-pointer")
    used = float(rig.run(program, 1, "measure").stdout.split()[-1])
    report = rig.box.report()
    assert report.summary["clock"] == rig.clock
    assert report.summary["cpu_seconds"] == approx(used, rel=0.05)
    for name, share in [("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)]:
        check_share(rig.box, report, name, share, 0.03)
    assert report.summary["sampled_seconds"] == rig.box.about(used, rel=0.05)
    assert report.whole_share() >= 0.99


def test_equal_work_on_one_thread_and_on_eight(rig):
    eight, used = map(float, rig.run(rig.build("shapes.c"), "one_then_eight").stdout.split())
    report = rig.box.report()
    # The itimer's signal goes to one thread at a time, so each short thread leaves more unsampled.
    tolerance = 0.12 if rig.clock == "itimer" else 0.04
    check_share(rig.box, report, "together", eight / used, tolerance)
    assert sum(seconds for _, seconds in report.stacks()) == rig.box.about(used, rel=0.06)


def test_callers_get_their_time_and_not_their_share_of_calls(rig):
    measured = float(rig.run(rig.build("shapes.c"), "slow_and_quick").stdout)
    assert rig.box.report().share("few_slow_calls") == approx(measured, abs=0.04)


def test_loop_in_step_with_the_clock(rig):
    report = rig.profile(rig.build("shapes.c"), "in_step")
    first, second = report.share("first_half"), report.share("second_half")
    assert first / (first + second) == approx(0.5, abs=0.25)  # In step, it is 0 or 1.


@pytest.mark.parametrize("shape", ["deep", "wide", "deep_with_signals_blocked", "alternate_stack"])
def test_stacks_that_outgrow_the_window_reach_main(rig, shape):
    report = rig.profile(rig.build("shapes.c"), shape)
    # On the perf clock, samples are cut until sprof next gets a CPU.
    assert report.share("main") >= (0.85 if rig.clock == "perf" else 0.97)
    assert report.share("recurse") <= 1
    cut = report.summary["samples"] - report.summary["complete_stacks"]
    assert (cut > 0) == any(stack[0] == "[truncated]" for stack, _ in report.stacks())
    assert report.summary["sampled_seconds"] == rig.box.about(
        report.summary["cpu_seconds"], rel=0.08)


def test_system_time_is_attributed_or_shown(rig):
    report = rig.profile(rig.build("shapes.c"), "in_kernel")
    names = {function["name"] for function in report.json["functions"]}
    row = "[unsampled system time]" if "[unsampled system time]" in names else "in_kernel"
    assert report.function(row)["total_seconds"] == rig.box.about(0.4, rel=0.15)


def test_short_threads_and_forks_are_accounted_for(rig):
    """[unsampled] is a remainder, so only the program's own figures can show that time was lost."""
    output = rig.run(rig.build("lifecycle.c"), "churns").stdout
    after_brief, after_short, used = map(float, output.split())
    report = rig.box.report()
    assert report.summary["cpu_seconds"] == approx(used, rel=0.05)
    assert sum(seconds for _, seconds in report.stacks()) == rig.box.about(used, rel=0.05)
    assert report.summary["lost_samples"] == 0
    assert report.function("survivor")["total_seconds"] == rig.box.about(
        used - after_short, rel=0.1)
    # Each of these lives 20 ms, and may leave unsampled two ticks of the kernel's, of 4 ms.
    short = after_short - after_brief
    assert report.function("short_lived")["total_seconds"] == rig.box.about(
        0.8 * short, abs=0.25 * short)


def test_kernel_figure_matches_getrusage(box):
    def children():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    program = box.build("split.c")
    before = children()
    box.sprof("run", "-F", 0, "sh", "-c", f"{program} 0.5; {program} 0.5")
    used = children() - before
    assert 1 <= box.report().summary["cpu_seconds"] <= used


def test_main_thread_exits_first(rig):
    report = rig.profile(rig.build("lifecycle.c"), "leader_exits")
    assert report.share("survivor") > 0.95
    target = rig.box.start_ready(rig.build("lifecycle.c", name="again"), "leader_exits_and_waits")
    wait_until(lambda: str(target.pid) not in [state["Pid"] for state in thread_states(target.pid)],
               "its main thread has ended")
    assert rig.attach_for(0.3, target).share("spin_forever") > 0.95


@pytest.mark.parametrize("mode", ["execs", "execs_from_thread"])
def test_exec_into_the_other_word_size(rig, mode):
    other = rig.box.build("endings.c", "-m32" if rig.bits == "-m64" else "-m64")
    report = rig.profile(rig.build("lifecycle.c"), mode, other)
    functions = report.json["functions"]
    spins = {f["module"]: f["total_seconds"] for f in functions if f["name"] == "spin"}
    assert spins == {"lifecycle": rig.box.about(0.2, abs=0.02),
                     "endings": rig.box.about(0.05, abs=0.02)}
    assert report.whole_share() >= 0.98


def test_children_are_followed_unless_told_otherwise(rig):
    command = [rig.build("lifecycle.c"), "spawns", rig.build("endings.c")]
    report = rig.profile(*command)
    assert report.function("in_child")["total_seconds"] == rig.box.about(0.2, abs=0.02)
    assert "endings" in {function["module"] for function in report.json["functions"]}
    report = rig.profile("--no-follow", *command)
    assert "in_child" not in {function["name"] for function in report.json["functions"]}
    assert report.summary["cpu_seconds"] == rig.box.about(0.1, abs=0.03, steal=Steal.LEAVES)


def test_attach_takes_in_children_that_are_already_there(rig):
    shell = rig.box.start_ready("sh", "-c", f"{rig.build('split.c')} 100; true")
    assert rig.attach_for(0.3, shell).hottest() == "spin"


def test_libraries_at_one_address_keep_their_own_samples(rig):
    names = ["alpha", "omega"]
    flags = ["-shared", "-fPIC"]
    libraries = [rig.build("plugins.c", *flags, f"-DPLUGIN={n}", name=f"{n}.so") for n in names]
    report = rig.profile(rig.build("plugins.c"), *libraries, *libraries[::-1], libraries[1])
    assert report.function("alpha")["total_seconds"] == rig.box.about(0.2, abs=0.02)
    assert report.function("omega")["total_seconds"] == rig.box.about(0.3, abs=0.02)


def test_generated_code_is_named_by_its_map(rig):
    os.remove(rig.run(rig.build("shapes.c"), "generated").stdout.strip())
    assert rig.box.report().hottest() == "compiled just in time"


@pytest.mark.parametrize("change", ["deleted", "replaced"])
def test_binary_changes_before_attach(rig, change):
    program = rig.build("split.c")
    target = rig.box.start_ready(program, 100)
    program.unlink()
    if change == "replaced":
        rig.build("shapes.c", name=program.name)
    report = rig.attach_for(0.2, target)
    assert (report.hottest(), report.share("main")) == ("spin", approx(1, abs=0.02))


def test_binary_is_rebuilt_before_report(box, bits):
    box.sprof("run", box.build("endings.c", bits, name="app"))
    box.build("shapes.c", bits, name="app")
    assert box.report().hottest() == "spin"


@pytest.mark.parametrize("clock", ["perf", "ptrace"])
def test_target_in_other_namespaces(box, bits, clock):
    unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--fork"]
    if box.run(*unshare, "true", status=None).returncode != 0:
        pytest.skip("this machine allows no user namespaces")
    inside = box.build("split.c", bits)
    outside = box.build("shapes.c", bits, name="app")
    script = f"mount --bind {inside} {outside}; {outside} 100"
    target = box.start_ready(*unshare, "sh", "-c", script)
    box.sprof("attach", "--clock", clock, "-d", 0.2, target.pid)
    assert box.report().hottest() == "spin"


def test_regions_and_the_overflow_bin(box, bits):
    program = box.build("split.c", bits)
    symbols = [line.split() for line in box.run("nm", "-S", program).stdout.splitlines()]
    ranges = {s[3]: f"0x{s[0]}-{int(s[0], 16) + int(s[1], 16):#x}" for s in symbols if len(s) == 4}
    for name, share in [("spin", 0), ("main", 1)]:
        box.sprof("run", "-d", 0.2, "--region", ranges[name], "--counter-bits", 16, program, 0.5)
        summary = box.report().summary
        assert summary["overflow_samples"] / summary["samples"] == approx(share, abs=0.1)


def test_an_invalid_frame_pointer_does_not_keep_a_thread_traced(box, bits):
    """Stops are tried for 2,000 samples, half a second. The tolerance is a tenth of its checks."""
    program = box.build("invalid_frame_pointer.c", bits)
    result = box.sprof("run", "--clock", "perf", "-F", 4000, program)
    early, late = map(int, result.stdout.split())
    assert early > 0 and late <= 20
