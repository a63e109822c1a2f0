"""What each kind of user may do: the README's table, `doctor` and the outcome all agree."""

import itertools

import pytest
from guest import AS_USER, RIGHTS, Rights
from harness import WORD_SIZES
from initramfs import program_path

MODES = {
    "perf clock": ["-F", 199, "--clock", "perf"],
    "ptrace clock": ["-F", 199, "--clock", "ptrace"],
    "itimer clock": ["-F", 199, "--clock", "itimer"],
    "probes": ["-F0", "--calls", "spin"],
}
ALL, PERF = set(MODES), {"perf clock"}
TRACING = ALL - PERF
# What works on a program that sprof starts, and on one that is running.
ALLOWED = {
    "root": (ALL, ALL),
    "user": (ALL, ALL),
    "user-yama": (ALL, PERF),
    "debian": (TRACING, TRACING),
    "ubuntu": (TRACING, set()),
    "docker": (TRACING, set()),
}
CASES = list(zip(ALLOWED, itertools.cycle(WORD_SIZES)))


def test_the_kernel_starts_with_the_settings_that_stand_for_debian(guest):
    settings = [int(word) for word in guest.shell("cat /settings-at-boot").split()]
    assert settings == [RIGHTS["debian"].paranoid, RIGHTS["debian"].yama]


def promised(findings):
    return {mode for mode in MODES if not findings[mode].startswith("no")}


def modes_that_work(guest, command, *subject):
    working = set()
    for mode, options in MODES.items():
        result = guest.sprof(command, *options, *subject, status=None)
        if result.returncode == 0:
            report = guest.report()
            assert report.function("spin") if mode == "probes" else report.summary["samples"] > 0
            working.add(mode)
        else:
            assert result.returncode == {"run": 125, "attach": 1}[command], result
    return working


@pytest.mark.parametrize("rights, bits", CASES)
def test_doctor_foresees_run(guest, rights, bits):
    guest.become(RIGHTS[rights])
    findings = guest.doctor()
    working = modes_that_work(guest, "run", program_path("lifecycle.c", bits), "leader_exits")
    assert promised(findings) == working == ALLOWED[rights][0], findings


@pytest.mark.parametrize("rights, bits", CASES)
def test_doctor_foresees_attach(guest, rights, bits):
    guest.become(RIGHTS[rights])
    target = guest.start_ready(program_path("own_timer.c", bits), "checks_itself_on_request")
    findings = guest.doctor(target.pid)
    working = modes_that_work(guest, "attach", "-d", 1.2, target.pid)
    assert promised(findings) == working == ALLOWED[rights][1], findings
    target.tell()
    target.wait()


def user_with(capability, paranoid, yama):
    grant = (f"--inh-caps=+{capability}", f"--ambient-caps=+{capability}")
    return Rights(paranoid, yama, (*AS_USER, *grant))


def test_the_capability_that_is_advised_for_perf_suffices(guest):
    guest.become(RIGHTS["debian"])
    advice = guest.doctor()["perf clock"]
    assert "perf_event_paranoid" in advice and "grant CAP_PERFMON" not in advice
    run = ["run", *MODES["perf clock"], program_path("endings.c", "-m64")]
    for capability, status in [("perfmon", 125), ("sys_admin", 0)]:
        guest.become(user_with(capability, paranoid=3, yama=0))
        assert guest.doctor()["perf clock"].startswith("no") == (status != 0)
        guest.sprof(*run, status=status)


def test_the_capability_that_is_advised_for_yama_suffices(guest):
    guest.become(RIGHTS["ubuntu"])
    target = guest.start_ready(program_path("own_timer.c", "-m64"), "checks_itself_on_request")
    assert "CAP_SYS_PTRACE" in guest.doctor(target.pid)["ptrace clock"]
    guest.become(user_with("sys_ptrace", paranoid=4, yama=1))
    guest.sprof("attach", "-F", 199, "-d", 0.5, target.pid)
    assert guest.report().hottest() == "spin"


@pytest.mark.parametrize("command, rights, bits", [
    ("run", "user-yama", "-m64"),
    ("run", "ubuntu", "-m32"),
    ("attach", "user-yama", "-m64"),  # The perf clock may attach, but /proc/PID/syscall is refused.
])
def test_wall_counts_waiting_under_yama(guest, command, rights, bits):
    """Three threads wait for 2 s, once sprof has read their binaries. A third may be missed."""
    guest.become(RIGHTS[rights])
    options, sleepers = ["-F", 99, "--wall"], [program_path("sleepers.c", bits), 1000]
    if command == "run":
        sprof = guest.wait_until_recording(guest.start_ready("sprof", "run", *options, *sleepers))
    else:
        sprof = guest.attach(guest.start_ready(*sleepers), *options)
    guest.shell("sleep 2")
    sprof.terminate(status=128 + 15 if command == "run" else 0)
    assert guest.report().summary["waiting_seconds"] > 4
