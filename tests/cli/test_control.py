"""When a recording runs, and what becomes of its files."""

import os
import pty
import signal
import socket
import time

import pytest
from harness import has_ended, is_left_alone, wait_for_work, wait_until, worker_of
from host_noise import Steal


def play(process, phase):
    print(phase, file=process.stdin, flush=True)
    return int(process.stdout.readline().split()[0])


def phases(report):
    functions = report.json["functions"]
    return {f["name"]: f["total_seconds"] for f in functions if f["name"] in ("first", "second")}


ONCE, TWICE = 0.2, 0.4  # Seconds of CPU time.


def test_pause_resume_dump_and_clear(rig):
    box = rig.box
    sprof = rig.start_run("--paused", rig.build("phases.c"))
    assert sprof.stdout.readline() == "ready\n"
    target = play(sprof, "first")
    box.sprof("ctl", target, "resume")
    play(sprof, "second")
    box.sprof("ctl", sprof.pid, "pause")
    play(sprof, "first")
    assert box.sprof("ctl", target, "dump").stdout == "gmon.out.1\n"
    assert phases(box.report("gmon.out.1")) == {"second": box.about(ONCE, abs=0.03)}
    assert box.report("gmon.out.1").summary["cpu_seconds"] == box.about(
        ONCE, abs=0.03, steal=Steal.LEAVES)

    box.sprof("ctl", target, "resume")
    play(sprof, "second")
    assert box.sprof("ctl", target, "dump").stdout == "gmon.out.2\n"
    assert phases(box.report("gmon.out.2")) == {"second": box.about(TWICE, abs=0.04)}

    box.sprof("ctl", target, "clear")
    play(sprof, "first")
    sprof.communicate(timeout=20)
    assert phases(box.report()) == {"first": box.about(ONCE, abs=0.03)}
    assert not list(box.path.glob("*partial*"))


def test_delay(rig):
    sprof = rig.start_run("--delay", 2, rig.build("phases.c"))
    assert sprof.stdout.readline() == "ready\n"
    begun = time.monotonic()
    play(sprof, "first")
    time.sleep(max(0, begun + 2.1 - time.monotonic()))
    play(sprof, "second")
    sprof.communicate(timeout=20)
    assert phases(rig.box.report()) == {"second": rig.box.about(ONCE, abs=0.03)}


def test_every_divides_the_run_into_numbered_profiles(rig):
    rig.run("--every", 0.2, "-o", "p-%h-%n", rig.build("split.c"), 0.5)
    count = len(list(rig.box.path.glob("*.pb.gz")))
    reports = [rig.box.report(f"p-{socket.gethostname()}-{n + 1}") for n in range(count)]
    assert count >= 3
    assert sum(report.summary["sampled_seconds"] for report in reports) == rig.box.about(
        0.5, rel=0.06)


def test_output_is_named_by_pid_and_the_previous_pair_is_kept(box):
    pid = box.sprof("run", "-o", "p.%p", "sh", "-c", "echo $$").stdout.strip()
    assert box.report(f"p.{pid}").summary["clock"]
    box.sprof("run", box.build("endings.c"))
    box.sprof("run", "true")
    assert box.report("gmon.out.old").hottest() == "spin"


def test_only_the_owner_or_root_may_control(box):
    if os.geteuid() != 0:
        pytest.skip("needs a second user")
    target = box.start_ready(box.build("split.c"), 100)
    box.attach(target)
    box.drop_privileges()
    assert "permission denied" in box.sprof("ctl", target.pid, "dump", status=1).stderr
    assert not list(box.path.glob("gmon.out.1*"))
    theirs = box.start_ready(box.path / "split", 100)
    box.attach(theirs, "-o", "theirs")
    box.user = None
    assert box.sprof("ctl", theirs.pid, "dump").stdout == "theirs.1\n"


def test_ctl_without_a_recording(box):
    target = box.start_ready(box.build("phases.c"))
    assert "no recording" in box.sprof("ctl", target.pid, "pause", status=1).stderr
    box.sprof("ctl", target.pid, "explode", status=2)


def test_a_killed_worker_leaves_a_checkpoint(rig):
    target = rig.box.start_ready(rig.build("split.c"), 100)
    sprof = rig.attach(target)
    wait_until((rig.box.path / "gmon.out.partial.pb.gz").exists, "there is a checkpoint")
    worker = worker_of(sprof)
    os.kill(worker, signal.SIGKILL)
    assert sprof.wait(20) == 1 and "checkpoint" in sprof.stderr.read()
    wait_until(lambda: has_ended(worker) and is_left_alone(target.pid), "the target is free")
    assert rig.box.report().hottest() == "spin"
    time.sleep(0.05)
    assert target.poll() is None


def test_a_full_disk_keeps_the_previous_files(box):
    box.sprof("run", box.build("endings.c"))
    before = {path.name: path.read_bytes() for path in box.path.glob("gmon.out*")}
    box.prefix = ["prlimit", "--fsize=100"]
    assert "cannot write" in box.sprof("run", "./endings", status=125).stderr
    assert {path.name: path.read_bytes() for path in box.path.glob("gmon.out*")} == before


def test_lost_samples_get_a_row(box):
    target = box.start_ready(box.build("split.c"), 100)
    sprof = box.attach(target, "--clock", "perf")
    worker = worker_of(sprof)
    os.kill(worker, signal.SIGSTOP)
    wait_for_work(target.pid, 0.1 * os.cpu_count() + 0.3)  # More than the rings hold.
    os.kill(worker, signal.SIGCONT)
    sprof.terminate()
    sprof.wait(20)
    report = box.report()
    assert report.summary["lost_samples"] > 100
    lost = report.function("[lost samples]")["self_seconds"]
    summary = report.summary
    assert lost + summary["sampled_seconds"] == box.about(summary["cpu_seconds"], rel=0.1)


def test_a_long_attach_shows_progress_on_a_terminal_only(box):
    target = box.start_ready(box.build("split.c"), 100)
    screen, terminal = pty.openpty()
    on_pipe = box.start_sprof("attach", "-d", 1.3, "-o", "piped", target.pid)
    box.sprof("attach", "-d", 1.3, target.pid, stderr=terminal)
    assert b"Ctrl-C ends" in os.read(screen, 65536)
    assert "\x1b" not in on_pipe.communicate(timeout=20)[1]
    os.close(screen)
    os.close(terminal)
