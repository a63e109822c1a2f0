"""--from, --to, --during and --slower-than, on made profiles and on recordings."""

import json
import re

import pytest
from harness import CLOCKS, FIRST_RELEASE
from made_timeline import SECOND, TimedProfile
from pytest import approx

SLOW = ["--during", "handle", "--slower-than", "20ms"]


@pytest.fixture
def timed(box):
    return TimedProfile().save(box.path / "timed.pb.gz")


def leaves(box, *arguments):
    """Milliseconds by leaf."""
    return {stack[-1]: round(seconds * 1000) for stack, seconds in box.report(*arguments).stacks()}


def test_a_range_keeps_its_samples_and_its_part_of_a_wait(box, timed):
    assert leaves(box, timed, "--to", "520ms") == {"parse": 60, "[syscall futex]": 10, "sweep": 520}
    assert leaves(box, timed, "--from", "0.52") == {"parse": 40, "[syscall futex]": 30,
                                                    "sweep": 480}
    part = box.report(timed, "--from", "0.52")
    assert part.function("handle")["calls"] is None
    assert any("call counts and call times are left out" in note for note in part.summary["notes"])
    assert part.summary["start_unix_seconds"] == 1_700_000_000


def test_during_keeps_the_slow_calls_and_says_how_complete_they_are(box, timed):
    assert leaves(box, timed, *SLOW) == {"parse": 10, "[syscall futex]": 40}
    assert "complete only" not in box.sprof("report", timed, *SLOW).stdout
    notes = box.report(timed, "--during", "handle").summary["notes"]
    assert any("complete only for calls of 20.0ms or more" in note for note in notes)


@pytest.mark.parametrize("output", ["--flat", "--graph", "--tree", "--lines", "--threads", *(
    f"--format={name}" for name in ["folded", "svg", "callgrind", "dot"])])
def test_every_view_obeys(box, timed, output):
    assert "sweep" in box.sprof("report", timed, output).stdout
    # What a lock's holder was doing is told whatever the filter.
    text = box.sprof("report", timed, output, *SLOW).stdout
    assert "sweep" not in text.partition("\nlock waits")[0]


def test_diff_and_converted_files_obey(box, timed):
    diff = json.loads(box.sprof("diff", timed, timed, "--format=json", *SLOW).stdout)
    assert diff["summary"]["total"]["after"] == approx(0.05)
    box.sprof("report", timed, "--from", "0.5", "-o", "late.pb.gz")
    assert leaves(box, "late.pb.gz", "--to", "0.6") == {"parse": 10, "[syscall futex]": 40,
                                                        "sweep": 100}


def test_added_files_line_up_by_the_wall_clock(box, timed):
    earlier = TimedProfile(start=1_699_999_998 * SECOND).save(box.path / "earlier.pb.gz")
    assert box.report(timed, earlier).summary["start_unix_seconds"] == 1_699_999_998
    assert leaves(box, timed, earlier, "--from", "2.5", "--to", "2.6")["[syscall futex]"] == 40
    hole = box.sprof("report", timed, earlier, "--from", "1.1", "--to", "1.9", status=1)
    assert "nothing was sampled in that range" in hole.stderr


@pytest.mark.parametrize("flags, words", [
    (["--from", "3"], "the recording ends after 1.00s"),
    (["--during", "parse"], "record with --time parse"),
    (["--during", "handle", "--slower-than", "1s"], "its slowest call took 50.0ms")])
def test_what_cannot_be_answered_is_refused(box, timed, flags, words):
    assert words in box.sprof("report", timed, *flags, status=1).stderr


def test_a_profile_without_times_says_so(box, timed):
    older = FIRST_RELEASE / "wall.out"
    (box.path / "stacks").write_text("main;work 5\n")
    for files in [[older], ["stacks"], [older, timed]]:
        assert "has no times" in box.sprof("report", *files, "--to", "1", status=1).stderr


@pytest.mark.parametrize("clock", CLOCKS)
def test_samples_and_waits_fall_where_the_program_says(box, clock):
    program = box.build("time/seasons.c")
    log = box.sprof("run", "-q", "--wall", "--clock", clock, program).stdout
    whole = box.report()
    for name, start, end in (line.split() for line in log.splitlines()):
        # The margins allow for when a wait is noticed; the seasons are 200 ms or more.
        first = float(start) - whole.summary["start_unix_seconds"] + 0.03
        last = float(end) - whole.summary["start_unix_seconds"] - 0.03
        stacks = box.report("--from", f"{first:.6f}", "--to", f"{last:.6f}").stacks()
        seasons = {frame for stack, _ in stacks for frame in stack} & {"spring", "winter", "fall"}
        assert seasons == {name}
    # Events add up to the rows, and pprof reads the same totals past them.
    assert box.report("--from", "0").summary["sampled_seconds"] == approx(
        whole.summary["sampled_seconds"], abs=1e-6)
    top = box.run("go", "tool", "pprof", "-top", "-unit=ns", "gmon.out.pb.gz").stdout
    assert int(re.search(r"of (\d+)ns total", top)[1]) / 1e9 == approx(
        whole.summary["sampled_seconds"] + whole.summary["unsampled_seconds"])
