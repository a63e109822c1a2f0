"""Bad input and a hostile machine get one line with the cause, or another way."""

import os

import pytest
from harness import is_left_alone


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ("run no-such-command", 127, "PATH"),
        ("run ./plain", 126, "chmod"),
        ("run ./orphan", 127, "interpreter"),
        ("run --clock ptrace ./orphan", 127, "interpreter"),
        ("run", 125, "no command"),
        ("run -o missing/out touch ran", 125, "missing"),
        ("run -F -5 touch ran", 125, "frequency"),
        ("run -F 9999999 touch ran", 125, "frequency"),
        ("run -F fast touch ran", 125, "fast"),
        ("run -d nan touch ran", 125, "seconds"),
        ("run --clock sundial touch ran", 125, "ptrace"),
        ("run --region 20-10 touch ran", 125, "region"),
        ("run --no-such-option touch ran", 125, "--no-such-option"),
        ("attach", 2, "PID"),
        ("attach nginx", 2, "pgrep"),
        ("attach 2000000000", 1, "no such process"),
        ("doctor 2000000000", 1, "no such process"),
        ("profile", 2, "sprof run"),
    ],
)
def test_bad_input(box, arguments, status, words):
    (box.path / "plain").write_text("")
    (box.path / "orphan").write_text("#!/no/such/interpreter\n")
    (box.path / "orphan").chmod(0o755)
    result = box.sprof(*arguments.split(), status=status)
    assert words in result.stderr and result.stderr.count("\n") == 1 and not result.stdout
    assert sorted(path.name for path in box.path.iterdir()) == ["orphan", "plain"]


def test_help_and_version(box):
    assert box.sprof("--version").stdout.startswith("sprof 0.")
    for command in [[], ["run"], ["record"], ["attach"], ["ctl"], ["doctor"]]:
        assert "Example" in box.sprof(*command, "--help").stdout


def test_another_users_process(box):
    if os.geteuid() != 0:
        pytest.skip("needs a second user")
    target = box.start_ready(box.build("phases.c"))
    box.drop_privileges()
    for clock in ["auto", "perf", "ptrace"]:
        error = box.sprof("attach", "--clock", clock, target.pid, status=1).stderr
        assert "belongs to user 0" in error and error.count("\n") == 1
    assert "belongs to user 0" in box.sprof("doctor", target.pid, status=1).stdout


def test_auto_goes_around_a_filter_and_says_so(box, bits):
    box.refuse_calls("perf_event_open,process_vm_readv")
    assert "seccomp" in box.sprof("run", box.build("endings.c", bits)).stderr
    assert (box.report().summary["clock"], box.report().hottest()) == ("ptrace", "spin")
    assert "seccomp" in box.sprof("run", "--clock", "perf", "true", status=125).stderr
    assert "will use ptrace" in box.sprof("doctor").stdout


def test_without_ptrace_perf_works_and_marks_deep_stacks(box, bits):
    box.refuse_calls("ptrace")
    assert "seccomp" in box.sprof("run", box.build("shapes.c", bits), "wide").stderr
    assert box.report().hottest() == "count_to" and box.report().share("[truncated]") > 0.9
    assert "--clock perf" in box.sprof("run", "--clock", "ptrace", "true", status=125).stderr


def test_with_neither_the_cause_is_named(box):
    box.refuse_calls("ptrace,perf_event_open")
    error = box.sprof("run", "touch", "ran", status=125).stderr
    assert "seccomp" in error and "sudo" not in error and not (box.path / "ran").exists()
    assert box.sprof("doctor", status=1).stdout.count("seccomp") >= 3


def test_another_tracer_is_named(box):
    target = box.start_ready(box.build("split.c"), 100)
    box.attach(target, "--clock", "ptrace", "-o", "first")
    assert "already traced" in box.sprof("attach", "--clock", "ptrace", target.pid, status=1).stderr
    assert "already traced" in box.sprof("doctor", target.pid).stdout
    box.sprof("attach", "-d", 0.2, target.pid)
    assert box.report().hottest() == "spin"


@pytest.mark.parametrize("command", ["attach", "run"])
def test_tight_limits(box, bits, command):
    box.drop_privileges()
    program = [box.build("lifecycle.c", bits), "parks", 200]
    box.prefix = ["prlimit", "--memlock=0", "--nofile=64"]
    if command == "attach":
        subject = [box.start_ready(*program).pid]
    else:
        subject = ["timeout", "--preserve-status", "-s", "KILL", "--foreground", 0.6, *program]
    assert "RLIMIT_" in box.sprof(command, "-d", 0.4, *subject, status=None).stderr
    report = box.report()  # Starting the threads may take longer than what is left for spinning.
    assert report.function("spin")["self_seconds"] > 0 and report.whole_share() > 0.9


def test_doctor_on_a_process(box):
    target = box.start_ready(box.build("own_timer.c", "-g0"), "for_ever")
    rows = box.doctor(target.pid)
    assert rows["ptrace clock"] == rows["probes"] == rows["function names"] == "yes"
    assert "SIGPROF" in rows["itimer clock"] and "-g" in rows["lines and coverage"]
    assert is_left_alone(target.pid)
