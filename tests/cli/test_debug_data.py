"""Merged functions, DWARF packages, Go's own lines, and code without unwind data."""

import re

import pytest
from harness import PROGRAMS
from test_names import SHAPES, assert_full_detail


def calls_by_names(report):
    counted = [f for f in report.json["functions"] if f.get("calls")]
    return {frozenset(f["name"].split(" | ")): f["calls"] for f in counted}


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-m64"),
        ("gcc", "-m32 -fno-pie -no-pie"),
        ("gcc", "-m32"),
        ("gcc", "-m64 -fno-ipa-icf -fno-inline -ffunction-sections -fuse-ld=gold -Wl,--icf=all"),
        ("clang", "-m32 -fno-inline -ffunction-sections -fuse-ld=lld -Wl,--icf=all"),
        ("clang", "-m64 -fno-inline -ffunction-sections -fuse-ld=mold -Wl,--icf=all"),
    ],
)
def test_merged_functions_share_a_row(box, compiler, flags):
    program = box.build("code/twins.c", *flags.split(), compiler=compiler)
    result = box.sprof("run", "--calls", "*", program)
    calls = calls_by_names(box.report())
    assert calls[frozenset(["never", "often"])] == 1000
    assert [n for names, n in calls.items() if "busy" in names] == [1000]
    assert not any(names & {"idle", "never"} and len(names) == 1 for names in calls)
    assert calls[frozenset(["named"])] == calls[frozenset(["wrapper"])] == 1000
    assert "linker merged" in result.stderr


def test_merged_function_is_counted_under_either_name(box):
    box.sprof("run", "-F", "0", "--calls", "often", "--calls", "busy", box.build("code/twins.c"))
    assert calls_by_names(box.report()) == {frozenset(["never", "often"]): 1000,
                                            frozenset(["idle", "busy"]): 1000}


def test_merged_functions_are_told_without_debug_data(box):
    box.sprof("run", "-F", "5000", box.build("code/twins.c", "-g0"))
    assert box.report().hottest() == "never | often"


@pytest.mark.parametrize("linking", ["-static", "-pie"])
def test_aliases_of_the_c_library_are_one_function(box, linking):
    program = box.build("code/no_return.c", linking)
    globs = [f"--calls={glob}@*" for glob in ["mem*", "str*", "*alloc"]]
    result = box.sprof("run", *globs, program)
    assert len(calls_by_names(box.report())) > 3
    assert "merged" not in result.stderr


def link_with_package(box, compiler, packager, *flags):
    """The program's unit is the second, so that none of its offsets is zero."""
    common = ["-O2", "-gsplit-dwarf", f"-I{PROGRAMS}", *flags]
    box.run(compiler, *common, "-x", "c", "-Dmain=unused", "-c", PROGRAMS / "code" / "twins.c")
    box.run(compiler, *common, "-c", SHAPES)
    box.run(compiler, *flags, "twins.o", "shapes.o", "-o", "shapes")
    box.run(packager, "twins.dwo", "shapes.dwo", "-o", "shapes.dwp")
    for unit in box.path.glob("*.dwo"):
        unit.unlink()


@pytest.mark.parametrize(
    "compiler, packager, flags",
    [
        ("g++", "dwp", "-m64 -gdwarf-4"),
        ("g++", "llvm-dwp", "-m32 -gdwarf-4"),
        ("clang++", "llvm-dwp", "-m64 -gdwarf-5"),
        ("clang++", "llvm-dwp", "-m32 -gdwarf-5 -ffunction-sections"),
        ("clang++", "dwp", "-m32 -gdwarf-4"),
    ],
)
def test_dwarf_package(box, compiler, packager, flags):
    link_with_package(box, compiler, packager, *flags.split())
    assert_full_detail(box, "./shapes")


def test_unusable_package_gets_a_note(box):
    link_with_package(box, "g++", "llvm-dwp", "-gdwarf-4")
    package = box.path / "shapes.dwp"
    stale = package.read_bytes()
    link_with_package(box, "g++", "llvm-dwp", "-gdwarf-4", "-O1")
    for contents in [stale, stale[:len(stale) // 2]]:
        package.write_bytes(contents)
        assert "shapes.dwp is from another build" in box.sprof("run", "./shapes").stderr
    package.unlink()
    assert "no .dwp package" in box.sprof("run", "./shapes").stderr


@pytest.mark.parametrize("machine", ["amd64", "386"])
def test_stripped_go_has_lines_and_inlined_calls(box, machine):
    source = PROGRAMS / "code" / "inlines.go"
    box.sprof("run", box.build_go(source, "-ldflags=-s -w", machine=machine))
    report = box.report("--inline")
    assert max(report.stacks(), key=lambda stack: stack[1])[0][-2:] == ["main.work", "main.mix"]
    assert report.function("main.mix")["file"] == str(source)
    line = next(n for n, text in enumerate(source.read_text().splitlines(), 1) if "In mix" in text)
    assert f"inlines.go:{line}" in box.sprof("report", "--lines", "--inline").stdout


NO_UNWIND_DATA = "-g0 -fno-asynchronous-unwind-tables"


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("musl-gcc", "-g"),
        ("musl-gcc", "-static"),
        ("musl-gcc", f"-static -s {NO_UNWIND_DATA}"),
        ("gcc", f"-m32 -s {NO_UNWIND_DATA}"),
    ],
)
def test_stacks_without_unwind_data_are_whole(box, compiler, flags):
    box.drop_privileges()
    box.sprof("run", box.build("code/no_return.c", *flags.split(), compiler=compiler))
    # Each of the program's five parts has at least a sixth of the samples.
    report = box.report()
    assert report.whole_share() > 0.95
    if "-s" not in flags.split():
        handled = [frames for frames, _ in report.stacks() if "in_handler" in frames]
        assert handled and all("main" in frames for frames in handled)
        # These have no size in musl's exports, and functions without a name follow them.
        assert not any({"setjmp", "memset"} & set(frames[:-1]) for frames, _ in report.stacks())


def test_stripped_musl_has_a_row_for_each_function(box):
    flags = ["-static", *NO_UNWIND_DATA.split()]
    program = box.build("code/no_return.c", *flags, compiler="musl-gcc")
    symbols = box.run("nm", program).stdout.splitlines()
    starts = {int(line.split()[0], 16) for line in symbols if re.search(" [TtW] ", line)}
    box.run("strip", program)
    box.sprof("run", "-F", "3000", program)
    rows = [f for f in box.report().json["functions"] if f["name"].startswith("no_return+")]
    assert len(rows) > 8
    astray = [f for f in rows if int(f["name"].split("+")[1], 16) not in starts]
    assert sum(f["self_seconds"] for f in astray) < 0.05 * sum(f["self_seconds"] for f in rows)
