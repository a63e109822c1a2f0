"""Files that the first release wrote open whole, with the figures that it gave for them."""

import json

import pytest
from harness import FIRST_RELEASE
from pytest import approx


def assemble(box, name, *flags):
    box.run("gcc", "-nostdlib", "-static", "-Wl,-Ttext=0x401000", *flags,
            FIRST_RELEASE / "subject.s", "-o", name)


@pytest.mark.parametrize("file, samples, seconds, calls", [
    ("rank0.out", 70, 0.06931127, 3), ("rank0.out.pb.gz", 70, 0.06931127, 3),
    ("sum.pb.gz", 140, 0.139751438, 6), ("wall.out", 122, 0.274371911, None)])
def test_recordings_keep_their_figures(box, file, samples, seconds, calls):
    report = box.report(FIRST_RELEASE / file)
    work = report.function("work")
    assert (report.summary["samples"], work["self_seconds"], work["calls"]) == (
        samples, approx(seconds), calls)
    assert (work["runnable_seconds"], report.summary["incomplete"]) == (None, False)


def known_part(ours, released):
    """Without the keys that have been added since."""
    if isinstance(released, dict):
        return {key: known_part(ours[key], value) for key, value in released.items()}
    if isinstance(released, list) and len(ours) == len(released):
        return [known_part(*pair) for pair in zip(ours, released)]
    return ours


@pytest.mark.parametrize("name, command", [
    ("rank0", "report rank0.out"), ("sum", "report sum.pb.gz"), ("wall", "report wall.out"),
    ("heap", "report heap.pb.gz"), ("wall_as_cpu", "report wall.out --sample-type cpu"),
    ("added", "report rank0.out sum.pb.gz"), ("diff", "diff rank0.out sum.pb.gz")])
def test_every_figure_of_the_json_is_as_that_release_printed_it(box, name, command):
    words = [FIRST_RELEASE / word if "." in word else word for word in command.split()]
    extras = ["--lines", "--histogram"] if words[0] == "report" else []
    ours = json.loads(box.sprof(*words, "--format", "json", *extras).stdout)
    released = json.loads((FIRST_RELEASE / "json" / f"{name}.json").read_text())
    for key in [key for key in released["summary"] if key.endswith("notes")]:
        del released["summary"][key]  # Their wording is free to change.
    assert known_part(ours, released) == released


def test_what_was_not_recorded_then_is_not_made_up(box):
    wall = FIRST_RELEASE / "wall.out"
    assert box.report(wall).summary["waiting_seconds"] == approx(0.050632042)
    assert "did not measure" in box.sprof("report", wall, "--state", "runnable", status=1).stderr
    one_rank = box.report(FIRST_RELEASE / "sum.pb.gz", "--label", "rank=0")
    assert one_rank.function("work")["calls"] is None
    assert "calls are left out: they are not counted by thread" in one_rank.summary["notes"]


def test_a_warning_is_a_note_like_any_other(box):
    text = box.sprof("report", FIRST_RELEASE / "rank0.out").stdout
    assert "\nnote: --calls 'absent@lib*' matched" in text


def test_a_lone_gmon_file_is_checked_by_its_addresses(box):
    box.copy(FIRST_RELEASE / "rank0.out")
    assemble(box, "subject")
    assemble(box, "rebuilt", "-Wa,--defsym,REBUILT=1")
    report = box.report("subject", "rank0.out")
    assert report.function("work")["self_seconds"] == approx(69 / 997)
    assert any("has not been rebuilt" in note for note in report.summary["notes"])
    assert "does not fit rebuilt" in box.sprof("report", "rebuilt", "rank0.out", status=1).stderr
