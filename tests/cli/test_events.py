"""Perf events beside time, the kernel's frames, and the time that sprof held threads stopped."""

import os
import shutil
import signal
from collections import Counter

import pytest
from harness import tell, worker_of

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root may sample the kernel")
needs_perf = pytest.mark.skipif(not shutil.which("perf"), reason="needs perf")

PERF_RECORD = ["perf", "record", "--no-buildid-cache", "-o", "perf.data"]

# Each thread leaves up to a period unsampled on each CPU that it used, so these allow 3%.
FAULTS = {"touch_many": 30000, "touch_few": 10000}


def counts(box, event, *arguments, measure="self_value"):
    report = box.report("--sample-type", event, "--top", 0, *arguments)
    return Counter({row["name"]: row[measure] for row in report.json["functions"]})


def folded_total(box, event, *arguments):
    folded = box.sprof("report", "--format", "folded", "--sample-type", event, *arguments).stdout
    return sum(int(line.rsplit(" ", 1)[1]) for line in folded.splitlines())


def symbols_seen_by_perf(box, program):
    script = box.run("perf", "script", "-i", "perf.data", "-F", "comm,period,ip,sym").stdout
    seen = Counter()
    for name, period, _, symbol in (line.split(None, 3) for line in script.splitlines()):
        if name == program.name:
            seen[symbol.strip()] += int(period)
    return seen


def test_page_faults_by_stack_beside_time(box, bits):
    box.drop_privileges()
    program = box.build("events/faults.c", bits)
    result = box.sprof("run", "-e", "page-faults", "-e", "major-faults", program, "faults")
    assert "page-faults in the kernel's own code are left out" in result.stderr
    faults = counts(box, "page-faults")
    for name, expected in FAULTS.items():
        assert faults[name] == pytest.approx(expected, rel=0.03)
    assert counts(box, "page-faults", measure="total_value")["main"] >= faults["touch_many"]
    assert box.report().function("spin")["total_seconds"] == box.about(0.1, rel=0.3)


@needs_perf
def test_page_faults_agree_with_perf(box):
    program = box.build("events/faults.c", "-m64")
    box.run(*PERF_RECORD, "-e", "page-faults", "-c", 1, "--", program, "faults")
    theirs = symbols_seen_by_perf(box, program)
    box.sprof("run", "-F", 0, "-e", "page-faults", program, "faults")
    ours = counts(box, "page-faults")
    for name in FAULTS:
        assert theirs[name] > 0 and ours[name] == pytest.approx(theirs[name], rel=0.05)


def test_only_what_was_recorded_counts(box):
    box.drop_privileges()
    target = box.start_ready(box.build("events/faults.c", "-m64"), "faults_on_request")
    sprof = box.attach(target, "-e", "faults:50")
    for command in ["clear", "pause", "resume"]:
        tell(target)
        box.sprof("ctl", sprof.pid, command)
    sprof.terminate()
    sprof.communicate(timeout=60)
    assert counts(box, "page-faults")["touch_few"] == pytest.approx(FAULTS["touch_few"], rel=0.03)
    assert folded_total(box, "page-faults") == pytest.approx(FAULTS["touch_few"], rel=0.03)


def test_lost_samples_stay_in_the_total(box):
    box.drop_privileges()
    target = box.start_ready(box.build("events/faults.c", "-m64"), "storm")
    sprof = box.attach(target, "-e", "page-faults:1")
    worker = worker_of(sprof)
    os.kill(worker, signal.SIGSTOP)
    tell(target)
    os.kill(worker, signal.SIGCONT)
    sprof.terminate()
    assert "give a longer period" in sprof.communicate(timeout=60)[1]
    faults = counts(box, "page-faults")
    assert faults["[unsampled]"] > 10000
    assert faults["[unsampled]"] + faults["storm"] == pytest.approx(20000, abs=50)


@needs_root
def test_context_switches(box):
    program = box.build("events/faults.c", "-m64")
    switches = int(box.sprof("run", "-e", "cs", program, "nap_often").stdout)
    found = counts(box, "context-switches", measure="total_value")
    # The function also starts and prints, outside its own count.
    assert switches >= 100 and found["nap_often"] == pytest.approx(switches, rel=0.05)


def test_context_switches_are_refused_without_privilege(box):
    with open("/proc/sys/kernel/perf_event_paranoid") as setting:
        if int(setting.read()) != 2:
            pytest.skip("needs perf for user code only")
    box.drop_privileges()
    result = box.sprof("run", "-e", "context-switches", "touch", "ran", status=None)
    assert result.returncode != 0 and "would count zero without privilege" in result.stderr
    assert not (box.path / "ran").exists()


def test_a_hardware_event_is_sampled_or_refused_by_name(box):
    program = box.build("events/faults.c", "-m64")
    result = box.sprof("run", "-e", "instructions", program, "faults", status=None)
    if result.returncode == 0:
        assert counts(box, "instructions").most_common(1)[0][0] == "spin"
    else:
        assert "no hardware counter for instructions" in result.stderr


def test_events_need_perf(box):
    box.refuse_calls("perf_event_open")
    result = box.sprof("run", "-e", "page-faults", "true", status=None)
    assert result.returncode != 0
    assert "cannot sample events: a seccomp filter refuses perf_event_open" in result.stderr


@pytest.mark.parametrize("options, message", [
    (["-e", "page-fault"], "give one of page-faults, "),
    (["-e", "task-clock"], "sampled without -e"),
    (["-e", "page-faults:0"], "the period is"),
    (["-e", "cycles:u"], "the period is"),
    (["-e", "faults", "-e", "page-faults:5"], "twice"),
    (["-e", "faults", "--clock", "ptrace"], "leave out --clock ptrace")])
def test_wrong_events(box, options, message):
    result = box.sprof("run", *options, "true", status=None)
    assert result.returncode != 0 and message in result.stderr


def kernel_functions(report):
    return [row for row in report.json["functions"] if row["kind"] == "kernel"]


@needs_root
@needs_perf
def test_kernel_functions_agree_with_perf(box):
    program = box.build("events/faults.c", "-m64")
    # Both sample one run 10,000 times, so 3 points are over four standard errors.
    box.prefix = [*PERF_RECORD, "-e", "cpu-clock", "-F", 4801, "--"]
    box.sprof("run", "-F", 5000, program, "system_time")
    box.prefix = []
    theirs = symbols_seen_by_perf(box, program)
    report = box.report("--kernel", "--top", 0)
    ours = {row["name"]: row["self_seconds"] for row in kernel_functions(report)}
    with open("/proc/kallsyms") as symbols:
        in_kernel = {line.split()[2] for line in symbols}
    hottest = [name for name, _ in theirs.most_common() if name in in_kernel][:5]
    assert len(hottest) == 5
    for name in {*hottest, *sorted(ours, key=ours.get)[-5:]}:
        share = ours.get(name, 0) / report.summary["sampled_seconds"]
        assert share == pytest.approx(theirs[name] / theirs.total(), abs=0.03), name
    assert {row["module"] for row in kernel_functions(report)} == {"[kernel]"}
    assert any("call_kernel" in stack and stack[-1] == hottest[0] for stack, _ in report.stacks())

    # Without the flag, the kernel's work is the user function's own.
    folded = box.report("--top", 0)
    assert kernel_functions(folded) == []
    in_calls = sum(ours.values())
    assert folded.function("main")["kernel_seconds"] == pytest.approx(in_calls, rel=0.02)
    assert folded.function(folded.hottest())["self_seconds"] > 0.9 * in_calls
    assert folded.function("spin")["kernel_seconds"] < 0.03


@needs_root
@needs_perf
def test_a_wait_for_a_cpu_brings_no_kernel_frames(box):
    program = box.build("events/faults.c", "-m64")
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    box.start(*one_cpu, program, "system_time")
    box.sprof("run", "--wall", "--duration", 0.5, *one_cpu, program, "system_time", status=None)
    assert kernel_functions(box.report("--top", 0, "--kernel"))
    report = box.report("--top", 0)
    assert report.function("call_kernel")["runnable_seconds"] > 0
    assert kernel_functions(report) == []


@needs_root
def test_one_frame_stands_for_a_kernel_that_hides_its_addresses(box):
    if box.run("unshare", "-m", "true", status=None).returncode != 0:
        pytest.skip("needs a mount namespace")
    (box.path / "hidden").write_text("0000000000000000 T _stext\n0000000000000000 T vfs_read\n")
    hide = 'mount --bind hidden /proc/kallsyms && exec "$@"'
    box.prefix = ["unshare", "-m", "sh", "-c", hide, "sh"]
    target = box.start(box.build("events/faults.c", "-m32"), "system_time")
    box.sprof("attach", "-d", 0.3, target.pid)
    report = box.report("--kernel")
    assert [row["name"] for row in kernel_functions(report)] == ["[kernel]"]
    assert all("[kernel]" not in stack[:-1] for stack, _ in report.stacks())
    assert any("call_kernel" in stack and stack[-1] == "[kernel]" for stack, _ in report.stacks())


def test_timed_calls_in_wall_time_get_their_system_time(box, bits):
    box.drop_privileges()
    program = box.build("events/faults.c", bits)
    box.sprof("run", "--wall", "--time", "touch_many", program, "faults")
    report = box.report("--top", 0)
    assert "[unsampled system time]" not in {row["name"] for row in report.json["functions"]}
    assert report.function("touch_many")["self_seconds"] > 0


def test_stopped_seconds(box):
    program = box.build("events/faults.c", "-m64")
    box.sprof("run", "--clock", "perf", "--unwind", "none", program, "nap_often")
    assert box.report().summary["stopped_seconds"] == 0
    box.sprof("run", "--clock", "ptrace", program, "faults")
    summary = box.report().summary
    assert summary["samples"] * 1e-6 < summary["stopped_seconds"] < summary["duration_seconds"]
