"""Targets that sandbox themselves, become non-dumpable, manage their pages or use ptrace."""

import os
import subprocess
import time
from pathlib import Path

import pytest
from harness import in_one_line, is_left_alone, thread_states

CAP_SYS_ADMIN = 21
TRACING = [["--clock", "ptrace"], ["--clock", "itimer"]]
PROBES = {
    "time": ["--time", "leaf"],
    "breakpoint": ["--calls", "leaf", "--probe", "breakpoint"],
    "coverage": ["--coverage", "lines"],
}


def leaf_calls(box):
    return box.report().function("leaf")["calls"]


@pytest.mark.parametrize("options", [*TRACING, PROBES["time"]])
def test_sleeps_are_resumed_without_restart_syscall(user, bits, options):
    """A wait whose timeout restarted would take over 1.2 times as long."""
    output = user.sprof("run", *options, user.build("hazards/sandboxed.c", bits), "sleeps").stdout
    shares = [float(word) for word in output.split()]
    assert len(shares) == 4 and all(0.999 <= share < 1.2 for share in shares), shares


def test_a_resumed_sleep_tells_its_true_remainder(user, bits):
    """One that counted from the ignored signal would be 0.3 s off."""
    program = user.build("hazards/sandboxed.c", bits)
    assert abs(float(user.sprof("run", "--clock", "ptrace", program, "is_woken").stdout)) < 0.1


def test_root_reads_a_filter_and_leaves_sleeps_to_the_kernel(box, bits):
    if not int(thread_states(os.getpid())[0]["CapEff"], 16) >> CAP_SYS_ADMIN & 1:
        pytest.skip("needs CAP_SYS_ADMIN")
    target = box.start_ready(box.build("hazards/sandboxed.c", bits), "polls")
    time.sleep(0.4)
    box.sprof("attach", "--calls", "leaf", target.pid)
    assert 0.999 <= float(target.stdout.read()) < 1.3 and leaf_calls(box) == 100


@pytest.mark.parametrize("probes", PROBES)
def test_a_sandboxed_program_keeps_its_sigtrap_handler(user, bits, probes):
    program = user.build("hazards/sandboxed.c", bits)
    result = user.sprof("run", *PROBES[probes], program, "keeps_its_sigtrap_handler")
    assert "SIGTRAP" in result.stderr


def test_transfers_are_continued_with_the_programs_own_call(user, bits):
    program = user.build("hazards/sandboxed.c", bits)
    user.sprof("run", "--clock", "ptrace", program, "sends")
    assert not user.report().summary["incomplete"]


@pytest.mark.parametrize("options", [["--calls", "leaf"], ["--clock", "itimer"]])
def test_a_filter_is_not_taken_for_ours_by_its_count(user, bits, options):
    target = user.start_ready(user.build("hazards/sandboxed.c", bits), "serves")
    user.refuse_calls("perf_event_open")
    assert "seccomp" in user.sprof("attach", *options, target.pid, status=1).stderr
    rows = user.doctor(target.pid)
    assert rows["probes"].startswith("no: its seccomp") and rows["ptrace clock"] == "yes"
    assert rows["itimer clock"] == rows["probes"]
    user.sprof("attach", "-d", 0.2, target.pid)
    assert target.communicate("\n", timeout=20) == ("", "") and target.returncode == 0


@pytest.mark.parametrize(
    "call, options, row",
    [("memfd_create", PROBES["time"], "probes"), ("getitimer", TRACING[1], "itimer")],
)
def test_a_filter_that_we_share_is_tried_first(user, call, options, row):
    program = user.build("hazards/closed.c")
    user.refuse_calls(call)
    refusal = user.sprof("run", *options, program, "stays_alone", status=125).stderr
    assert f"forbids {call}" in refusal
    [line] = [line for line in user.sprof("doctor").stdout.splitlines() if line.startswith(row)]
    assert f"no: the seccomp filter that it shares with sprof forbids {call}" in line


@pytest.mark.parametrize("mode", ["turns_strict", "gives_up_counter"])
def test_a_program_without_the_time_stamp_counter(user, bits, mode):
    program = user.build("hazards/sandboxed.c", bits)
    summary = user.sprof("run", "--time", "leaf", program, mode).stderr
    assert "time-stamp counter" in in_one_line(summary) and user.report().summary["incomplete"]
    assert leaf_calls(user) == 101
    user.sprof("run", "--calls", "leaf", program, mode)
    assert leaf_calls(user) == 200


def test_a_shadow_stack_rules_out_probes(box):
    """Few machines have them, so sprof is shown a status that says that the target has one."""
    if box.run("unshare", "-m", "true", status=None).returncode != 0:
        pytest.skip("needs a mount namespace")
    target = box.start_ready(box.build("hazards/family.c"), "varies_on_demand")
    status = Path(f"/proc/{target.pid}/task/{target.pid}/status")
    (box.path / "status").write_text(status.read_text().replace(
        "\nSeccomp:", "\nx86_Thread_features:\tshstk \nSeccomp:"))
    box.prefix = ["unshare", "-m", "sh", "-c", 'mount --bind status "$0" && exec "$@"', status]
    assert "no: it uses a hardware shadow stack" in box.sprof("doctor", target.pid).stdout


@pytest.mark.parametrize(
    "mode", ["forks", "forks_by_itself", "forks_in_sandbox", "forks_by_itself_in_sandbox"]
)
@pytest.mark.parametrize("probes", [*PROBES, "itimer"])
def test_children_of_a_process_that_is_not_dumpable(user, bits, mode, probes):
    program = user.build("hazards/closed.c", bits)
    options = PROBES.get(probes, ["--clock", "itimer"])
    assert "not dumpable" in in_one_line(user.sprof("run", *options, program, mode).stderr)
    assert user.report().summary["incomplete"]
    assert "leaf" not in options or leaf_calls(user) == 100


def test_a_process_that_is_not_dumpable_keeps_its_probes_while_it_can(user, bits):
    user.sprof("run", "--time", "leaf", user.build("hazards/closed.c", bits), "stays_alone")
    assert leaf_calls(user) == 200 and not user.report().summary["incomplete"]


def test_a_process_that_is_not_dumpable_keeps_its_names(user, bits):
    user.sprof("run", "--clock", "ptrace", user.build("hazards/closed.c", bits), "computes")
    assert user.report().hottest() == "spin" and user.report().whole_share() > 0.9


@pytest.mark.parametrize("probes", PROBES)
def test_a_change_of_user_in_a_container(box, bits, probes):
    if os.geteuid() != 0:
        pytest.skip("needs a second user")
    box.prefix = ["setpriv", "--bounding-set", "-sys_ptrace", "--inh-caps", "-sys_ptrace"]
    program = box.build("hazards/closed.c", bits)
    summary = box.sprof("run", *PROBES[probes], program, "changes_user").stderr
    assert "CAP_SYS_PTRACE" in summary and box.report().summary["incomplete"]


def test_calls_are_guarded_without_ptrace_get_syscall_info(user, bits):
    program = user.build("hazards/sandboxed.c", bits)
    user.refuse_calls("syscall_info")
    user.sprof("run", "--clock", "ptrace", program, "sends")
    assert not user.report().summary["incomplete"]


def test_the_word_size_of_a_program_that_cannot_be_read(user):
    program = user.build("hazards/family.c", "-m32")
    target = user.start_ready(program, "varies_on_demand")
    program.chmod(0o111)
    sprof = user.attach(target, "--clock", "itimer")
    sprof.terminate()
    assert sprof.wait(timeout=20) == 0
    assert target.communicate("?", timeout=20) == ("done\n", "") and target.returncode == 0


def test_gpg_agent(user):
    options = ["--calls", "*", "--time", "malloc@libc*", "--wait-children"]
    agent = ["gpg-agent", "--homedir", user.path, "--daemon", "true"]
    assert "not dumpable" in in_one_line(user.sprof("run", *options, *agent, timeout=60).stderr)


@pytest.mark.parametrize("mode", ["waits_open", "waits_closed", "waits_sandboxed"])
def test_a_socket_keeps_its_timeout_in_a_container(user, bits, mode):
    """Signals come every eighth of the timeout. Where nothing can be learnt, one puts it off."""
    program = user.build("hazards/closed.c", bits)
    user.refuse_calls("perf_event_open,pidfd_getfd")
    result = user.sprof("run", program, mode)
    gives_way = mode == "waits_sandboxed"
    assert 0.999 <= float(result.stdout) < (1.6 if gives_way else 1.1)
    assert ("stopped tracing it" in in_one_line(result.stderr)) == gives_way


@pytest.mark.parametrize("build", [["-static"], ["musl"]])
def test_a_wait_keeps_its_time_across_a_detach_in_any_c_library(box, build):
    """A timeout that began again would take 1.1 of its time or more."""
    flags = dict(compiler="musl-gcc") if build == ["musl"] else {}
    program = box.build("hazards/long_wait.c", *([] if flags else build), **flags)
    result = box.sprof("run", "--clock", "ptrace", "-d", 0.3, program)
    assert 0.999 <= float(result.stdout) < 1.1 and "timeout again" not in result.stderr


def with_room_to_lock(box, program):
    size = int(box.run(program, "prints_size").stdout)
    limit = size + (3 << 20) + (900 << 10)
    if box.run("prlimit", f"--memlock={limit}", "true", status=None).returncode != 0:
        pytest.skip("RLIMIT_MEMLOCK is too low")
    return ["prlimit", f"--memlock={limit}"]


def test_our_mappings_are_gone_before_mlockall(user, bits):
    program = user.build("hazards/memory.c", bits)
    user.prefix = with_room_to_lock(user, program)
    summary = user.sprof("run", "-F", 0, "--calls", "leaf", program, "locks").stderr
    assert "RLIMIT_MEMLOCK" in summary and leaf_calls(user) == 100


def test_our_mappings_are_not_locked_after_mlockall(user, bits):
    program = user.build("hazards/memory.c", bits)
    target = user.start_ready(*with_room_to_lock(user, program), program, "locks_and_serves")
    sprof = user.attach(target, "-F", 0, "--calls", "leaf")
    assert target.communicate("\n", timeout=20) == ("", "") and target.returncode == 0
    assert sprof.wait(timeout=20) == 0 and leaf_calls(user) == 100


def test_a_tight_limit_on_address_space_is_left_to_the_target(user, bits):
    program = user.build("hazards/family.c", bits)
    target = user.start_ready("prlimit", f"--as={16 << 20}", program, "varies_on_demand")
    assert "RLIMIT_AS" in user.sprof("attach", "--calls", "leaf", target.pid, status=1).stderr
    assert is_left_alone(target.pid)


def test_probes_outlast_madvise(user, bits):
    user.sprof("run", "--calls", "leaf", user.build("hazards/memory.c", bits), "drops_code")
    assert leaf_calls(user) == 200 and not user.report().summary["incomplete"]


@pytest.mark.parametrize("mode", ["drops_code_by_itself", "drops_headers_too"])
@pytest.mark.parametrize("probes", ["time", "coverage"])
def test_probes_that_were_dropped_are_reported(user, bits, mode, probes):
    user.sprof("run", *PROBES[probes], user.build("hazards/memory.c", bits), mode)
    assert user.report().summary["incomplete"]


@pytest.mark.parametrize("mode", ["is_asked", "attaches"])
@pytest.mark.parametrize("options", [*TRACING, PROBES["breakpoint"]])
def test_a_target_may_trace_its_child(user, bits, mode, options):
    result = user.sprof("run", *options, user.build("hazards/tracers.c", bits), mode)
    assert "stopped tracing it" in in_one_line(result.stderr)


@pytest.mark.parametrize(
    "tracer, words",
    [
        (["strace", "-f", "-e", "trace=exit_group", "true"], "exit_group(0)"),
        (["gdb", "-nx", "-batch", "-ex", "run", "true"], "exited normally"),
    ],
    ids=["strace", "gdb"],
)
def test_real_tracers_as_targets(user, tracer, words):
    result = user.sprof("run", "--clock", "ptrace", *tracer, stderr=subprocess.STDOUT)
    assert words in result.stdout and "stopped tracing it" in in_one_line(result.stdout)
