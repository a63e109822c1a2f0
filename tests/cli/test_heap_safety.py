"""--heap harms no target, attaches to a running one, and refuses what it cannot follow."""

import os
import re
import signal

import pytest
from harness import (FULL, PROGRAMS, has_ended, in_one_line, is_left_alone, tell, thread_states,
                     wait_until, worker_of)
from heap_tools import EXACT, build, by_caller, check_exact, declared, stacks


def ask(server, line="?"):
    tell(server, line, "well")


def mappings_of_sprof(server):
    """Stubs are anonymous code."""
    with open(f"/proc/{server.pid}/maps") as lines:
        return [line for line in lines if "sprof (deleted)" in line or line.split()[1:] == [
            "r-xp", "00000000", "00:00", "0"]]


def test_the_leak_of_a_running_server_comes_first(user, bits):
    server = user.start_ready(build(user, "leaky_server.c", bits))
    sprof = user.attach(server, "--heap", *(["-d", 5] if FULL else []))
    if not FULL:
        for _ in range(400):  # Each leaks at least 32 kB: two dozen samples in all.
            ask(server)
        sprof.terminate()
    summary = in_one_line(sprof.communicate(timeout=30)[1])
    assert "before sprof attached, are not seen" in summary
    first_row = r"of inuse_space .*? module (\S+ ){3}checked_malloc open_session "
    assert re.search(first_row, summary), summary
    ask(server)
    assert is_left_alone(server.pid) and not mappings_of_sprof(server)
    frames, _ = max(stacks(user, "inuse_space"), key=lambda row: row[1])
    assert frames[-3:] == ["serve", "open_session", "checked_malloc"]
    assert "main" not in {name for frames, _ in stacks(user, "alloc_space") for name in frames}


def test_two_dumps_show_what_grew(user):
    server = user.start_ready(build(user, "leaky_server.c"))
    sprof = user.attach(server, "-F", 0, "--heap", "--heap-interval", "20k")

    def dump():
        return user.sprof("ctl", sprof.pid, "dump").stdout.strip()

    before = dump()
    ask(server, "grow")
    after = dump()
    changes = user.sprof("diff", "--sample-type", "inuse_space", before, after).stdout
    assert changes.index("grow_index") < (changes + "checked_malloc").index("checked_malloc")
    timeline = user.sprof("report", "--timeline", after).stdout
    size, unit = re.search(r"^heap .*\n +at most ([\d.]+)([KM])iB", timeline, re.M).groups()
    assert float(size) * {"K": 1 << 10, "M": 1 << 20}[unit] > 45e6
    # What is in use outlasts a clear, and what is allocated in a pause is not seen.
    for verb in ["pause", "clear"]:
        user.sprof("ctl", sprof.pid, verb)
    ask(server, "grow")
    user.sprof("ctl", sprof.pid, "resume")
    cleared = dump()
    assert by_caller(user, "inuse_space", cleared)["grow_index"] == pytest.approx(50e6, rel=0.05)
    ask(server, "grow")
    assert by_caller(user, "alloc_space", dump())["grow_index"] == pytest.approx(50e6, rel=0.05)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_detaching_in_the_middle_of_calls(user, bits, ending):
    """With every call sampled, some thread nearly always has a breakpoint."""
    server = user.start_ready(build(user, "leaky_server.c", bits))
    for _ in range(3):
        sprof = user.attach(server, *EXACT)
        worker = worker_of(sprof)
        ask(server)
        sprof.send_signal(ending)
        wait_until(lambda: has_ended(worker), "the worker has ended")
        ask(server)
        assert is_left_alone(server.pid) and not mappings_of_sprof(server)


def signal_states(server):
    return [(state["SigBlk"], state["SigCgt"]) for state in thread_states(server.pid)]


@pytest.mark.parametrize("kind, is_sprof_killed_too", [
    ("plain", True), ("blocks", False), ("handles", False),
    *([("plain", False), ("blocks", True), ("handles", True)] if FULL else [])])
def test_the_death_of_the_worker_in_the_middle_of_calls(user, bits, kind, is_sprof_killed_too):
    """With every call sampled, a trap or a breakpoint is nearly always under way."""
    server = user.start_ready(build(user, "survivor.c", bits), kind)
    sprof = user.attach(server, *EXACT)
    worker = worker_of(sprof)
    ask(server)
    if is_sprof_killed_too:
        sprof.send_signal(signal.SIGSTOP)  # So that neither hears of the other's death.
    os.kill(worker, signal.SIGKILL)
    if is_sprof_killed_too:
        sprof.kill()
        wait_until(lambda: has_ended(worker), "the worker has ended")
    else:
        complaint = sprof.communicate(timeout=30)[1]
        assert "died" in complaint and "breakpoint" not in complaint
    ask(server)  # Each thread has then taken the trap that was under way.
    if kind == "handles" and not is_sprof_killed_too:
        ask(server, "trap")  # A breakpoint that sprof had left would reach the program's handler.
    assert mappings_of_sprof(server)
    if kind == "plain":
        server.send_signal(signal.SIGTRAP)
        assert server.wait(timeout=30) == -signal.SIGTRAP


@pytest.mark.parametrize("following", [[], ["--no-follow"]])
def test_the_action_of_sigtrap_is_kept_and_passed_on(user, following):
    child = "sh -c 'kill -TRAP $$; echo alive'"
    for setting, survivors in [("ulimit -c 0", 0), ("trap '' TRAP; kill -TRAP $$", 3)]:
        script = f"{setting}; {child}; ({child}; true); exec {child}"
        result = user.sprof("run", "--heap", *following, "sh", "-c", script, status=None)
        assert result.stdout == "alive\n" * survivors, result.stderr
        assert (result.returncode == 0) == (survivors > 0)


@pytest.mark.parametrize("kind", ["blocks", "handles"])
def test_sigtrap_stays_the_programs_own(user, bits, kind):
    server = user.start_ready(build(user, "survivor.c", bits), kind)
    ask(server)
    before = signal_states(server)
    sprof = user.attach(server, *EXACT)
    for _ in range(3):
        ask(server, "trap" if kind == "handles" else "?")
    sprof.terminate()
    assert sprof.wait(timeout=30) == 0
    ask(server, "trap" if kind == "handles" else "?")
    assert signal_states(server) == before and not mappings_of_sprof(server)


def test_forks_and_execs(user, bits):
    check_exact(user, build(user, "hardships.c", bits), "family")


def test_children_that_are_not_followed(user, bits):
    user.sprof("run", *EXACT, "--no-follow", build(user, "hardships.c", bits), "family")
    assert {name for name in by_caller(user, "alloc_space") if "in_" in name} == {"in_parent"}


def test_signals_at_every_point_of_a_call(user, bits):
    check_exact(user, build(user, "hardships.c", bits), "signals")


def test_a_seccomp_filter_sees_no_call_of_ours(user, bits):
    check_exact(user, build(user, "hardships.c", bits), "sandboxed")


def test_nothing_is_written_where_withdrawn_probes_had_their_tables(user, bits):
    program = build(user, "hardships.c", bits)
    user.prefix = ["prlimit", "--memlock=65536"]
    sprof = user.start_sprof("run", "--heap", "--paused", program, "locks")
    assert sprof.stdout.readline() == "ready\n"
    user.sprof("ctl", sprof.pid, "resume")
    assert "RLIMIT_MEMLOCK" in sprof.communicate("\n", timeout=30)[1] and sprof.returncode == 0


def test_in_a_container(user, bits):
    program = build(user, "forms.c", bits)
    user.refuse_calls("perf_event_open,process_vm_readv")
    check_exact(user, program, "forms", options=["-F", 997])


def test_without_a_debug_register_allocations_are_still_counted(box, bits):
    program = build(box, "hardships.c", bits)
    result = box.sprof("run", *EXACT, program, "takes_debug_registers", status=None)
    if result.returncode == 77:
        pytest.skip("the program may not use perf")
    assert "debug registers are taken" in in_one_line(result.stderr) and result.returncode == 0
    assert by_caller(box, "alloc_space")["in_parent"] == declared(result.stdout)["in_parent"][0]
    assert box.report().summary["incomplete"]


def test_a_stripped_static_program_is_refused(box, bits):
    program = build(box, "leaky_server.c", bits, "-static", "-s")
    refusal = box.sprof("run", "--heap", program, status=125).stderr
    assert "leaky_server" in refusal and "stripped" in refusal
    server = box.start_ready(program)
    assert "stripped" in box.sprof("attach", "--heap", server.pid, status=1).stderr
    ask(server)
    summary = box.sprof("run", "--heap", "sh", "-c", '"$0" </dev/null; true', program).stderr
    assert "leaky_server was not recorded" in in_one_line(summary)


def test_a_go_program_is_refused(box):
    box.build_go(PROGRAMS / "unwinding/busy.go")
    refusal = box.sprof("run", "--heap", "./busy", status=125).stderr
    assert "busy" in refusal and "Go program" in refusal


@pytest.mark.parametrize("options", [["--heap-interval", 1], ["--heap", "--heap-interval", 0]])
def test_wrong_options(box, options):
    assert "--heap" in box.sprof("run", *options, "true", status=125).stderr
