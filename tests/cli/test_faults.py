"""sprof's own failures harm no target, and hide no loss. scripts/sweep-faults tries more."""

import os
import signal

import pytest
from fault_sweep import KINDS, MODES, Sweep
from harness import FULL, WORD_SIZES, thread_states, wait_until, worker_of

# Each mode meets both word sizes and both commands.
SWEEPS = [
    (mode, bits, command)
    for index, mode in enumerate(MODES)
    for size, bits in enumerate(WORD_SIZES)
    for way, command in enumerate(["run", "attach"])
    if FULL or (index + size + way) % 2 == 0
]


@pytest.mark.parametrize("mode, bits, command", SWEEPS)
def test_a_failed_call_of_the_worker(box, mode, bits, command):
    sweep = Sweep(box, bits, mode, command)
    outcomes = [outcome for kind in KINDS for outcome in sweep.run(kind, 1)]
    assert "incomplete" in outcomes


def test_no_memory_from_the_start_leaves_no_file(box):
    assert Sweep(box, "-m64", "perf", "run").outcome("malloc", 1, "ONCE") == "refused"
    assert list((box.path / "out").iterdir()) == []


@pytest.mark.parametrize("mode", ["time", "coverage", "itimer"])
def test_children_beyond_the_descriptors_run_untraced(box, bits, mode):
    (box.path / "out").mkdir()
    box.prefix = ["prlimit", "--nofile=100"]
    program = box.build("hazards/family.c", bits)
    summary = box.sprof("run", *MODES[mode], program, "crowds").stderr
    assert summary.count("RLIMIT_NOFILE") == 1 and " more: " in " ".join(summary.split())
    assert box.report().summary["incomplete"]


def ignores_sigprof(pid):
    return int(thread_states(pid)[0]["SigIgn"], 16) >> (signal.SIGPROF - 1) & 1


def test_the_timer_is_taken_back_after_the_worker_is_killed(box, bits):
    box.drop_privileges()
    target = box.start_ready(box.build("hazards/family.c", bits), "varies_on_demand")
    sprof = box.attach(target, "--clock", "itimer")
    assert ignores_sigprof(target.pid)
    os.kill(worker_of(sprof), signal.SIGKILL)
    assert "died" in sprof.communicate(timeout=30)[1]
    assert target.communicate("?", timeout=30) == ("done\n", "") and target.returncode == 0


def test_intervals_add_up_to_every_call(box):
    writes = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=1000000", "status=none"]
    box.sprof("run", "-F", 0, "--every", 0.02, "-o", "p", "--calls", "write@libc*", *writes)
    parts = [path for path in box.path.glob("p.*") if path.suffix != ".gz"]
    calls = [f["calls"] for f in box.report(*parts).json["functions"] if f["calls"]]
    assert len(parts) > 2 and calls == [1000000]


def test_a_profile_whose_directory_has_gone_is_put_elsewhere(box):
    for name in ["gone", "spare"]:
        (box.path / name).mkdir()
    command = ["sh", "-c", '"$0"; rm -r gone', box.build("endings.c")]
    env = {"TMPDIR": str(box.path / "spare")}
    errors = box.sprof("run", "-o", "gone/out", *command, status=125, env=env).stderr
    [rescued] = box.path.glob("spare/*/out")
    assert f"the profile is in {rescued} instead" in errors and "spin" in errors
    assert box.report(rescued).hottest() == "spin"


def test_a_full_disk_is_found_before_the_command_starts(box):
    if box.run("unshare", "-rm", "true", status=None).returncode != 0:
        pytest.skip("needs a mount namespace")
    (box.path / "full").mkdir()
    fill = 'mount -t tmpfs -o size=4k none full && echo > full/all && exec "$@"'
    box.prefix = ["unshare", "-rm", "sh", "-c", fill, "sh"]
    errors = box.sprof("run", "-o", "full/out", "touch", "ran", status=125).stderr
    assert "No space" in errors and not (box.path / "ran").exists()


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
@pytest.mark.parametrize("redirection", ["> out", "| cat > out"])
def test_a_profile_on_standard_output(box, name, redirection):
    program = box.build("endings.c")
    box.run("sh", "-c", f'"$0" run -q -o {name} "$1" {redirection}', box.executable, program)
    assert "spin" in box.run("gprof", "-b", "-p", program, "out").stdout


def test_a_daemon_is_followed_only_on_request(rig):
    program = rig.build("hazards/family.c")
    assert "--wait-children" in rig.run(program, "daemonizes").stderr
    report = rig.profile("--wait-children", "--calls", "leaf", program, "daemonizes")
    assert report.function("leaf")["calls"] == 100
    report = rig.profile("--wait-children", program, "daemonizes")
    assert report.function("spin")["total_seconds"] == rig.box.about(0.2, rel=0.2)


def test_waiting_for_a_daemon_ends_at_a_signal(box):
    program = box.build("hazards/family.c")
    command = ["run", "--wait-children", program, "daemonizes_for_ever"]
    sprof = box.start_ready(box.executable, *command)
    children = f"/proc/{worker_of(sprof)}/task/{worker_of(sprof)}/children"

    def only_daemon_is_left():
        with open(children) as file:
            return [os.getsid(int(pid)) == int(pid) for pid in file.read().split()] == [True]

    wait_until(only_daemon_is_left, "the command has ended")
    sprof.send_signal(signal.SIGINT)
    assert sprof.wait(timeout=30) == 0 and (box.path / "gmon.out").exists()
