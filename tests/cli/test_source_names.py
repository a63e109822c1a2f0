"""Fortran, Rust and OpenMP functions have the names that their programmers wrote."""

import gzip
import io
import json
import re

import pytest
from harness import FULL, PROGRAMS
from made_profiles import message
from pytest import approx

PROCEDURES = {"heat", "kernels::relax", "kernels::sweep", "kernels::sweep::damp",
              "kernels::smooth", "legacy", "kernels::sweep (OpenMP region 0)",
              "heat (OpenMP region 0)"}
RUST_FUNCTIONS = {"geo::sum<u8>", "geo::sum<Vec<String>>", "geo::sum<fn(u8) -> u8>", "geo::größe",
                  "geo::Grid<u32>::scale<f32>", "<geo::Grid<u32> as geo::Area>::area",
                  "<geo::Grid<u32> as geo::Area>::twice", "geo::apply<main::{closure#0}>"}
V0 = "-Csymbol-mangling-version=v0"


@pytest.fixture(autouse=True)
def openmp_threads_sleep(monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")


def build_fortran(box, *flags):
    box.run("gfortran", "-O2", "-fopenmp", *flags, PROGRAMS / "names" / "heat.f90", "-o", "heat")
    return "./heat"


def build_rust(box, *flags):
    box.run("rustc", "-O", "-g", "-Cprefer-dynamic", "-Crpath", *flags,
            PROGRAMS / "names" / "geo.rs")
    return "./geo"


def record(box, *arguments, file="gmon.out"):
    box.sprof("run", "-q", "-F", "3000", "-o", file, *arguments)
    return f"{file}.pb.gz"


def shown(box, *arguments):
    """The functions of a report, by the name that it shows."""
    return {f["display_name"]: f for f in box.report(*arguments).json["functions"]}


def counted(box, program, *globs):
    file = record(box, *(word for glob in globs for word in ("--calls", glob)), program)
    return {name: f["calls"] for name, f in shown(box, file).items() if f["calls"]}


def changes(box, before, after):
    return json.loads(box.sprof("diff", "--format", "json", before, after).stdout)["functions"]


def fields_of(data):
    stream = io.BytesIO(data)

    def varint():
        byte = stream.read(1)[0]
        return byte if byte < 0x80 else byte & 0x7F | varint() << 7

    while stream.tell() < len(data):
        tag, value = varint(), varint()
        yield tag >> 3, stream.read(value) if tag & 7 == 2 else value


def as_first_released(box, file):
    """A copy without the source names of functions, which are field 1000."""
    fields = [(number, message(*(f for f in fields_of(value) if f[0] != 1000))
               if number == 5 else value)
              for number, value in fields_of(gzip.decompress((box.path / file).read_bytes()))]
    (box.path / "old.pb.gz").write_bytes(gzip.compress(message(*fields)))
    assert shown(box, "old.pb.gz").keys() != shown(box, file).keys()
    return "old.pb.gz"


@pytest.mark.parametrize("flags", ["-fno-inline", "-O3", *(["-flto", "-O0"] if FULL else [])])
def test_fortran_names_are_the_same_inlined_or_not(box, flags):
    functions = shown(box, record(box, build_fortran(box, "-g", flags)))
    assert {name for name, f in functions.items() if f["module"] == "heat"} >= PROCEDURES
    assert [name for name in functions if "relax" in name] == ["kernels::relax"]
    assert functions["kernels::relax"]["symbol"] == "__kernels_MOD_relax"


def test_fortran_keeps_its_released_names_and_globs(box):
    file = record(box, build_fortran(box, "-g", "-fno-inline"))
    report = box.report(file)
    for name, written in [("__kernels_MOD_relax", "kernels::relax"), ("legacy_", "legacy"),
                          ("MAIN__._omp_fn.0", "heat (OpenMP region 0)")]:
        function = report.function(name)
        assert (function["full_name"], function["display_name"]) == (name, written)
        assert any(arc["callee"] == name for arc in report.json["arcs"])
        for glob in (name, written, written.upper()):
            kept = box.report(file, "--focus", glob).summary["sampled_seconds"]
            assert kept == approx(function["total_seconds"])
    # On the second thread, only the region's name leads to its procedure.
    focused = shown(box, file, "--focus", "kernels::sweep")
    assert focused["kernels::relax"]["self_seconds"] == approx(
        report.function("__kernels_MOD_relax")["self_seconds"])


def test_fortran_procedures_are_counted_by_their_names(box):
    program = build_fortran(box, "-g", "-fno-inline")
    assert counted(box, program, "kernels::relax", "Legacy", "sweep::damp", "heat",
                   "__kernels_MOD_smooth", "kernels::sweep (OpenMP*") == {
        "kernels::relax": 90, "legacy": 30, "kernels::sweep::damp": 30, "heat": 1,
        "kernels::smooth": 30, "kernels::sweep (OpenMP region 0)": 60}
    assert "kernels::relax" in box.sprof("run", "--calls", "kernels::relx", program,
                                         status=125).stderr


def test_without_debug_data_only_module_procedures_are_known(box):
    program = build_fortran(box, "-fno-inline")
    assert counted(box, program, "relax", "legacy_") == {"kernels::relax": 90, "legacy_": 30}


def test_openmp_regions_in_cpp(box, bits):
    program = box.build("names/regions.cpp", bits, "-fopenmp")
    region = "mesh::solve (OpenMP region 0)"
    assert counted(box, program, region) == {region: 2}
    assert shown(box, "gmon.out", "--focus", "mesh::solve")[region]["name"] == (
        "mesh::solve [clone ._omp_fn.0]")


@pytest.mark.parametrize("mangling", [[], [V0]])
def test_rust_generics_have_their_type_arguments(box, mangling):
    program = build_rust(box, *mangling)
    file = record(box, program)
    functions = shown(box, file)
    assert functions.keys() >= RUST_FUNCTIONS | {"geo::spin<u8>", "geo::spin<Vec<String>>",
                                                 "geo::main::{closure#0}"}
    assert not [name for name in functions if re.search(r"\$|\.\.|\.>|^_R|::h[0-9a-f]{16}", name)]
    assert functions["geo::größe"]["full_name"] == "geo::größe"
    assert "geo::sum<alloc::vec::Vec<alloc::string::String>>" in shown(box, file, "--full-names")
    assert "geo::sum<u8>" not in shown(box, file, "--focus", "geo::sum<Vec<String>>")

    assert counted(box, program, *RUST_FUNCTIONS) == dict.fromkeys(RUST_FUNCTIONS, 20)
    assert counted(box, program, "geo::sum::<u8>") == {"geo::sum<u8>": 20}
    assert len(counted(box, program, "geo::sum")) == 3
    advice = box.sprof("run", "--calls", "geo::sum<Option<i128>>", program, status=125).stderr
    assert advice.count("geo::sum") > 1


@pytest.mark.parametrize("build, function", [(build_fortran, "kernels::sweep::damp"),
                                             (build_rust, "geo::spin")])
def test_older_files_match_in_diffs_and_sums(box, build, function):
    new = record(box, build(box, "-g") if build is build_fortran else build(box))
    old = as_first_released(box, new)
    for rows in (changes(box, old, new), changes(box, new, old)):
        assert function in [row["display_name"] for row in rows]
        assert [row for row in rows if row["total"]["before"] != row["total"]["after"]] == []

    def self_time(*files):
        return sum(f["self_seconds"] for name, f in shown(box, *files).items()
                   if name.split("<")[0] == function)

    assert shown(box, old, new)[function]["self_seconds"] == approx(2 * self_time(new))


def test_an_older_file_matches_a_build_with_other_inlining(box):
    inlined = record(box, build_fortran(box, "-g"), file="inlined")
    called = record(box, build_fortran(box, "-g", "-fno-inline"), file="called")
    for before, after in [(inlined, called), (called, inlined)]:
        rows = changes(box, as_first_released(box, before), after)
        on_both_sides = {row["display_name"] for row in rows
                         if row["total"]["before"] and row["total"]["after"]}
        assert on_both_sides >= PROCEDURES
