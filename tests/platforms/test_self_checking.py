"""Programs that check themselves end well, and are sampled and counted.

To add one, name its source in initramfs.py, and give it a row in SAMPLED or PROBED."""

import pytest
from guest import RIGHTS
from harness import FULL, WORD_SIZES, expected_calls
from initramfs import program_path

RATE = ["-F", 199]  # An emulated sample takes some twenty times as long.

# The source and arguments of a program that exits with 0 if it finds nothing amiss.
SAMPLED = [
    "transfers.c",
    "sockets.c passes_descriptors",
    "sockets.c is_reset",
    "lifecycle.c leader_exits",
    "own_timer.c waits_for_any_signal",
    "shapes.c deep",
]
# These also print how often they called what.
PROBED = [
    "probes/shapes.c",
    "probes/family.c",
    "probes/own_traps.c",
    "probes/interrupted.c",
    "probes/unwinding.cpp",
]
CLOCKS = [("perf", "user-yama"), ("ptrace", "ubuntu"), ("itimer", "docker")]
PROBES = [("auto --time", "ubuntu"), ("breakpoint --calls", "root")]


def cases(commands, ways):
    """Each command in each way. Word sizes take turns, unless SPROF_FULL asks for both."""
    return [(command, *way, bits)
            for row, command in enumerate(commands)
            for column, way in enumerate(ways)
            for bits in (WORD_SIZES if FULL else [WORD_SIZES[(row + column) % 2]])]


def words_of(command, bits):
    source, *arguments = command.split()
    return [program_path(source, bits), *arguments]


@pytest.mark.parametrize("command, clock, rights, bits", cases(SAMPLED, CLOCKS))
def test_sampled(guest, command, clock, rights, bits):
    guest.become(RIGHTS[rights])
    guest.sprof("run", *RATE, "--clock", clock, *words_of(command, bits))
    assert guest.report().summary["cpu_seconds"] > 0


@pytest.mark.parametrize("command, probe, rights, bits", cases(PROBED, PROBES))
def test_probed(guest, command, probe, rights, bits):
    guest.become(RIGHTS[rights])
    result = guest.sprof("run", "-F0", "--probe", *probe.split(), "*", *words_of(command, bits))
    report, expected = guest.report(), expected_calls(result.stdout)
    assert {name: report.function(name)["calls"] for name in expected} == expected


@pytest.mark.parametrize("command, clock, rights, bits", cases(["waits.c 800 signals"], CLOCKS))
def test_waits_are_not_interrupted(guest, command, clock, rights, bits):
    guest.become(RIGHTS[rights])
    sprof = guest.start("sprof", "run", *RATE, "--clock", clock, *words_of(command, bits))
    sprof.tell()
    output = sprof.wait().stdout
    assert output.count(" timeout ") == 6, output


@pytest.mark.parametrize("bits, rights", zip(WORD_SIZES, ["root", "debian"]))
def test_calls_are_counted_between_attach_and_detach(guest, bits, rights):
    guest.become(RIGHTS[rights])
    target = guest.start_ready(program_path("probes/on_command.c", bits))
    sprof = guest.attach(target, "-F0", "--time", "work")
    target.tell("1000")
    target.wait_for_lines(2)
    sprof.terminate()
    assert guest.report().function("work")["calls"] == 1000
    target.tell("1000")
    target.wait_for_lines(3)


@pytest.mark.parametrize("bits, rights", zip(WORD_SIZES, ["ubuntu", "docker"]))
def test_coverage(guest, bits, rights):
    guest.become(RIGHTS[rights])
    guest.sprof("run", "-F0", "--coverage", "cov", program_path("endings.c", bits))
    rows = guest.shell("cat cov/lcov.info").splitlines()
    assert "FNDA:1,main" in rows and "FNDA:0,aborts" in rows, rows
