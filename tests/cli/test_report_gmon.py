"""sprof's gmon files without their pprof files: under gprof, and beside the wrong program."""

import re

import pytest
from made_profiles import MS, MadeProfile
from pytest import approx
from report_tools import gprof_seconds


@pytest.mark.parametrize("linking", [["-pie"], ["-no-pie", "-fno-pie"]])
def test_gprof_adds_our_files(box, bits, linking):
    program = box.build("reports/phases.c", bits, *linking)
    runs = {"one": (0.04, 0.02, 0), "two": (0, 0.02, 0.04), "three": (0, 0, 0)}
    for name, seconds in runs.items():
        box.sprof("run", "-q", "-o", name, program, *seconds)
    ours = box.report(*runs)
    box.run("gprof", "-s", program, *runs)
    summed = box.report(program, "gmon.sum")
    for theirs in gprof_seconds(box, program, *runs), gprof_seconds(box, program, "gmon.sum"):
        for name in ("parse", "solve", "render"):
            seconds = ours.function(name)["self_seconds"]
            # Each file is right to a tick, and gprof prints two decimals.
            assert theirs[name] == approx(seconds, abs=0.0081)
            assert summed.function(name)["self_seconds"] == approx(seconds, abs=0.0031)
    rebuilt = box.build("reports/phases.c", bits, *linking, "-O1", name="rebuilt")
    assert "another build" in box.sprof("report", rebuilt, "gmon.sum", status=1).stderr


def test_gprof_adds_bins_that_need_several_records(box):
    program = box.build("reports/phases.c")
    start = int(re.search(r"(\w+) t solve", box.run("nm", program).stdout)[1], 16)
    for name, seconds in ("long", 200), ("short", 1):
        made = MadeProfile(base=start - 16).add("solve", samples=1, cpu=seconds * 1000 * MS)
        box.sprof("report", made.save(box.path / "made"), "--format", "gmon", "-o", name)
    assert gprof_seconds(box, program, "short", "long") == {"solve": 201}


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_rebuilt_program_is_refused(box, bits, build_id):
    flags = [bits, f"-Wl,--build-id={build_id}"]
    program = box.build("reports/phases.c", *flags)
    rebuilt = box.build("reports/phases.c", *flags, "-O0", name="a.out")
    box.sprof("run", "-q", program, 0.03, 0, 0)
    box.sprof("report", "--format", "gmon", "-o", "exported")
    (box.path / "gmon.out.pb.gz").unlink()
    for file in ("gmon.out", "exported"):
        assert "another build" in box.sprof("report", rebuilt, file, status=1).stderr
        report = box.report(file)
        assert report.hottest() == "parse" and "names are from phases" in report.summary["notes"]
        assert any("no build id" in note for note in report.summary["notes"]) == (
            build_id == "none")


def test_a_rebuild_without_a_build_id_is_not_disassembled(box):
    box.sprof("run", "-q", box.build("reports/phases.c", "-Wl,--build-id=none"), 0.03, 0, 0)
    view = ["report", "--annotate", "parse", "--disassemble"]
    assert "cannot disassemble" not in box.sprof(*view).stdout
    box.build("reports/phases.c", "-Wl,--build-id=none", "-O0")
    assert "cannot disassemble" in box.sprof(*view).stdout


def test_an_empty_pg_file_gets_its_likely_causes(box):
    (box.path / "brief.c").write_text("void f(void) {} int main(void) { f(); }")
    box.run("gcc", "-c", "brief.c")
    for source, has_calls in ("brief.o", False), ("brief.c", True):
        box.run("gcc", "-pg", source, "-o", "brief")
        box.run("./brief")
        report = box.report("brief", "gmon.out")
        notes = " ".join(report.summary["notes"])
        assert ("compiled without -pg" in notes) == (not has_calls)
        assert ("too short" in notes) == (not report.summary["samples"])
