"""The target behaves as it does without sprof."""

import os
import signal
import time
from pathlib import Path

import pytest
from harness import (CLOCKS, NOBODY, cpu_seconds_of, has_ended, is_left_alone, thread_states,
                     wait_for_work, wait_until, worker_of)
from pytest import approx


def ended_waits(output):
    rows = [line.split() for line in output.splitlines() if line.count(" ") == 2]
    assert len(rows) == 6
    return {kind: (outcome, float(share)) for kind, outcome, share in rows}


def assert_on_time(waits, longest=1.1):
    for kind, (outcome, share) in waits.items():
        assert outcome == "timeout" and 0.999 <= share <= longest, (kind, outcome, share)


@pytest.mark.parametrize(
    "ending, status",
    [("returns", 3), ("exits_at_once", 4), ("aborts", -6), ("faults", -11), ("is_killed", -9)],
)
def test_run_ends_as_the_target_did(rig, ending, status):
    assert rig.profile(rig.build("endings.c"), ending, status=status).hottest() == "spin"


def test_standard_streams_arguments_and_signal_state_are_the_targets(rig):
    script = 'cat; printf "<%s>" "$@"; ls /proc/$$/fd; ulimit -n; exec grep SigBlk /proc/$$/status'
    command = ["sh", "-c", script, "sh", "-o", "[a,b]", "--", "", "++"]
    assert rig.run("-q", *command, input="in").stdout == rig.box.run(*command, input="in").stdout


def test_waits_are_neither_cut_nor_stretched(rig):
    assert_on_time(ended_waits(rig.run(rig.build("waits.c"), 800, "signals", input="\n").stdout))


@pytest.mark.parametrize("threads", [[], ["with a spinner"]])
def test_only_handled_signals_interrupt_a_wait(rig, threads):
    assert 0.999 <= float(rig.run(rig.build("event_loop.c"), *threads).stdout) <= 1.1


def test_a_wait_keeps_its_deadline_when_sprof_is_slow_to_hear_of_a_signal(box):
    """They compete for the CPUs. A timeout that began again would take 1.25 of its time."""
    program = box.build("event_loop.c")
    runs = [box.start_sprof("run", "-q", "-o", f"out{index}", "--clock", "ptrace", program)
            for index in range(12)]
    shares = [float(run.communicate(timeout=60)[0]) for run in runs]
    assert all(0.999 <= share < 1.2 for share in shares), shares


def test_waits_that_span_the_detach_keep_their_time(rig):
    target = rig.box.start_ready(rig.build("waits.c"), 1000, "signals")
    sprof = rig.attach(target)
    print(file=target.stdin, flush=True)
    assert target.stdout.readline() == "waiting\n"
    sprof.terminate()
    assert_on_time(ended_waits(target.stdout.read()))
    assert sprof.wait(10) == 0


def test_waits_that_began_before_attach_are_left_alone(rig):
    target = rig.box.start_ready(rig.build("waits.c"), 700, "quiet")
    print(file=target.stdin, flush=True)
    assert target.stdout.readline() == "waiting\n"
    time.sleep(0.2)
    rig.attach_for(0.1, target)
    assert_on_time(ended_waits(target.stdout.read()))


@pytest.mark.parametrize("stack", [[], ["deep"]])
def test_large_transfers_are_whole(rig, stack):
    assert rig.profile(rig.build("transfers.c"), *stack).share("main") > 0.3


def test_an_interrupt_at_the_entry_of_a_send_leaves_it_whole(user, bits):
    program = user.build("transfers.c", bits)
    user.sprof("run", "--clock", "ptrace", "-F", 10000, program, "sends_from_new_threads")


def test_a_sample_after_a_sends_timeout_does_not_begin_it_again(user, bits):
    program = user.build("sockets.c", bits)
    doubled = user.sprof("run", "--clock", "ptrace", "-F", 10000, program, "times_out_sending")
    # Of 120. A busy machine may delay one by just a timeout; a sample follows about 1 in 20.
    assert int(doubled.stdout) <= 1


@pytest.mark.parametrize(
    "case",
    "passes_descriptors is_reset trickles loses_its_peer is_shut_down loses_its_descriptor".split(),
)
def test_short_counts_of_a_sockets_own_stay_short(rig, case):
    rig.run(rig.build("sockets.c"), case, timeout=20)


def test_a_deep_threads_wait_outlasts_the_recording(rig):
    rig.run("-d", 0.4, rig.build("sockets.c"), "waits_after_deep_work")


@pytest.mark.parametrize("when", ["execs_while_being_seized", "execs_beside_a_deep_leader"])
def test_exec_in_the_middle_of_an_attach(rig, when):
    if (rig.clock, when) == ("perf", "execs_while_being_seized"):
        pytest.skip("the perf clock seizes nothing here")
    target = rig.box.start_ready(rig.build("lifecycle.c"), when, rig.build("split.c"), 0.5)
    rig.box.sprof("attach", "--clock", rig.clock, target.pid, timeout=30)
    assert target.wait(10) == 0


def test_remote_calls_abort_a_restartable_sequence(box):
    target = box.start_ready(box.build("rseq.c"))
    for _ in range(5):
        box.sprof("attach", "--clock", "itimer", "-d", 0.01, target.pid)
    assert target.poll() is None


def test_parked_threads_are_never_woken(rig):
    def wakings():
        return sum(int(s["voluntary_ctxt_switches"]) for s in thread_states(target.pid)[1:])

    target = rig.box.start_ready(rig.build("lifecycle.c"), "parks", 500)
    wait_until(lambda: {s["State"][0] for s in thread_states(target.pid)[1:]} == {"S"}, "all sleep")
    before = wakings()
    assert rig.attach_for(0.3, target).hottest() == "spin"
    assert wakings() == before


def test_a_large_process_gets_through_its_forks(rig):
    rig.run(rig.build("lifecycle.c"), "forks_when_large", timeout=60)


def is_stopped(pid):
    return all(state["State"][0] in "Tt" for state in thread_states(pid))


def test_ctrl_z_and_fg(rig):
    # A job under a shell with job control; the kernel ignores Ctrl-Z in an orphaned group.
    command = [*rig.box.prefix, rig.box.executable, "run", "--clock", rig.clock]
    # The shell waits on a pipe, since its `wait -f` can loop forever on a job that has ended.
    script = 'set -m; "$@" <&0 & echo $! >job; read -r <gate'
    os.mkfifo(rig.box.path / "gate")
    shell = rig.box.start_ready("bash", "-c", script, "bash", *command, rig.build("phases.c"))
    print("first", file=shell.stdin, flush=True)
    target = int(shell.stdout.readline().split()[0])
    job = int((rig.box.path / "job").read_text())
    print("second", file=shell.stdin, flush=True)
    os.killpg(job, signal.SIGTSTP)
    wait_until(lambda: is_stopped(job) and is_stopped(target), "the job has stopped")
    time.sleep(0.1)
    before = cpu_seconds_of(target)
    time.sleep(0.1)
    assert cpu_seconds_of(target) == before
    os.killpg(job, signal.SIGCONT)
    shell.stdin.close()
    wait_until(lambda: has_ended(job), "sprof has ended")
    assert rig.box.report().share("second") == approx(0.5, abs=0.05)


def test_stopped_stays_stopped(rig):
    target = rig.box.start_ready(rig.build("lifecycle.c"), "parks", 3)
    target.send_signal(signal.SIGSTOP)
    wait_until(lambda: is_stopped(target.pid), "the target has stopped")
    assert rig.attach_for(0.1, target).summary["samples"] == 0
    wait_until(lambda: {s["State"][0] for s in thread_states(target.pid)} == {"T"}, "it is let go")
    target.send_signal(signal.SIGCONT)
    wait_until(lambda: is_left_alone(target.pid), "the target runs again")


def test_a_signal_reaches_the_target_once(rig):
    sprof = rig.start_run(rig.build("phases.c"))
    assert sprof.stdout.readline() == "ready\n"
    for count, send in enumerate([os.kill, os.killpg, os.kill], start=1):
        send(sprof.pid, signal.SIGUSR1)
        print("first", file=sprof.stdin, flush=True)
        assert int(sprof.stdout.readline().split()[1]) == count
    sprof.terminate()
    assert sprof.wait(20) == -signal.SIGTERM
    assert rig.box.report().hottest() == "first"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_attach_ends_cleanly_by_any_signal(rig, ending):
    target = rig.box.start_ready(rig.build("own_timer.c"), "checks_itself_on_request")
    sprof = rig.attach(target)
    worker = worker_of(sprof)
    wait_for_work(target.pid, 0.15)
    os.killpg(sprof.pid, ending)
    assert sprof.wait(20) == (-ending if ending == signal.SIGKILL else 0)
    wait_until(lambda: has_ended(worker), "the worker has ended")
    assert is_left_alone(target.pid)
    assert rig.box.report("gmon.out").hottest() == "spin"
    target.communicate("\n", timeout=20)
    assert target.returncode == 0


@pytest.mark.parametrize("victim", ["front end", "worker"])
def test_target_survives_sprof_and_execs(rig, victim):
    # It waits for a line, so that it cannot end before the kill.
    then = ["/bin/sh", "-c", f"{rig.build('endings.c')} && read -r line && echo survived"]
    script = f'echo ready; exec {rig.build("lifecycle.c")} execs "$@"'
    sprof = rig.start_run("sh", "-c", script, "sh", *then)
    assert sprof.stdout.readline() == "ready\n"
    worker = worker_of(sprof)
    time.sleep(0.1)
    os.kill(sprof.pid if victim == "front end" else worker, signal.SIGKILL)
    print(file=sprof.stdin, flush=True)
    assert sprof.stdout.read() == "survived\n"
    assert sprof.wait(20) == (-signal.SIGKILL if victim == "front end" else 125)


def test_run_goes_on_waiting_after_its_duration(rig):
    report = rig.profile("-d", 0.3, "sh", "-c", f"{rig.build('split.c')} 0.5; exit 7", status=7)
    assert 0 < report.summary["cpu_seconds"] < 0.4


def test_sanitized_program_is_unharmed_or_refused(rig):
    program = rig.build("endings.c", "-fsanitize=address")
    if rig.clock == "perf":
        assert rig.profile(program).function("spin")
        return
    assert "LeakSanitizer" in rig.run(program, status=125).stderr
    assert "was not traced" in rig.run("sh", "-c", f"OLD=detect_leaks=0 {program}; exit $?").stderr
    assert rig.profile(program, env={"LSAN_OPTIONS": "detect_leaks=0"}).function("spin")


@pytest.mark.parametrize("clock", CLOCKS)
def test_set_uid_program_keeps_its_privilege_or_is_refused(box, clock):
    if os.geteuid() != 0 or os.statvfs(box.path).f_flag & os.ST_NOSUID:
        pytest.skip("only root can make a set-uid program, and only where the mount allows it")
    program = box.copy(Path("/usr/bin/id"))
    os.chown(program, NOBODY - 1, NOBODY - 1)
    program.chmod(0o4755)
    box.drop_privileges()
    direct = box.sprof("run", "--clock", clock, program, "-u", status=0 if clock == "perf" else 125)
    assert "set-uid" in direct.stderr
    assert direct.stdout == (f"{NOBODY - 1}\n" if clock == "perf" else "")
    child = box.sprof("run", "--clock", clock, "sh", "-c", "./id -u; true")
    assert child.stdout == f"{NOBODY - 1}\n"
