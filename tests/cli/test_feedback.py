"""Profiles for compilers, linkers and BOLT, with those tools as the judges."""

import re
import shutil
from pathlib import Path

import pytest
from harness import PROGRAMS, ROOT
from made_profiles import MadeProfile

MACHINE = PROGRAMS / "blocks/machine.c"
BUILD = ["-O2", "-g", "-pthread", "-D_GNU_SOURCE", f"-I{PROGRAMS}", MACHINE]
FOR_PROFILING = "-fdebug-info-for-profiling"
BOLT = next(iter(sorted(Path("/usr/bin").glob("llvm-bolt-[0-9]*"))), shutil.which("llvm-bolt"))


def record(box, *flags, compiler="clang", options=("-F0", "--blocks"), rounds=8000):
    program = box.build("blocks/machine.c", *flags, compiler=compiler)
    box.sprof("run", *options, program, rounds)
    return program


def export(box, format, *arguments, status=0):
    return box.sprof("report", "--format", format, "-o", "feedback", *arguments,
                     status=status).stderr


def check_result(box, program):
    assert box.run("./rebuilt", 50000).stdout == box.run(program, 50000).stdout


def offset_of(text, function):
    lines = MACHINE.read_text().splitlines()
    first = next(n for n, line in enumerate(lines) if re.search(rf"static .* {function}\(", line))
    return next(n for n, line in enumerate(lines) if text in line) - first


def profile_of(box, function):
    text = (box.path / "feedback").read_text()
    return re.search(rf"^{function}:\d+:(\d+)\n((?: .*\n)+)", text, re.M).groups()


def skip_if_clang_misplaces_merged_code(box):
    if int(box.run("clang", "-dumpversion").stdout.split(".")[0]) >= 19:
        pytest.skip("a known limit: clang 19 gives merged code the line of one of its origins")


def test_clang_builds_from_exact_counts(box, bits):
    program = record(box, bits, FOR_PROFILING)
    assert export(box, "llvm-sample") == ""
    entries, body = profile_of(box, "step")
    assert entries == "8000"
    assert re.search(rf"^ {offset_of('case 2:', 'step')}: \d+ halve:250 twice:750$", body, re.M)
    assert re.search(rf"^ {offset_of('case 4:', 'step')}: 1000 depth_of:1000$", body, re.M)
    assert re.search(rf"^ {offset_of('give_up(back)', 'step')}\.\d+: 8 give_up:8$", body, re.M)
    assert re.search(rf"^ {offset_of('case 1:', 'step')}: mix:\d+\n  1: 2000$", body, re.M)
    assert "halve:250 twice:750" in profile_of(box, "apply")[1]
    shown = box.run("llvm-profdata", "show", "--sample", "--function=step", "feedback").stdout
    assert "twice:750" in shown and "inlined callee: mix" in shown
    box.run("clang", bits, *BUILD, FOR_PROFILING, "-fprofile-sample-use=feedback", "-Werror",
            "-save-temps=obj", "-o", "rebuilt")
    assert ".text.hot." in (box.path / "machine.s").read_text()
    check_result(box, program)


def test_a_case_is_counted_apart_from_one_that_ends_alike(box, bits):
    record(box, bits, FOR_PROFILING)
    export(box, "llvm-sample")
    assert f"\n {offset_of('case 2:', 'step')}: 1000 halve:" in profile_of(box, "step")[1]


def test_an_unrolled_loop_counts_the_turns_of_its_source(box):
    (box.path / "sum.c").write_text("""int values[4096];
        __attribute__((noinline)) int sum(int count) {
          int total = 0;
          for (int index = 0; index < count; ++index)
            total += values[index];
          return total;
        }
        int main(int argc, char** argv) { values[argc] = 0; return sum(4096 * argc); }""")
    box.run("clang", "-O2", "-g", FOR_PROFILING, "sum.c", "-o", "sum")
    box.sprof("run", "-F0", "--blocks", "./sum")
    assert box.report().function("sum")["instructions"] < 4096
    export(box, "llvm-sample")
    assert " 3: 4096\n" in profile_of(box, "sum")[1]


def test_merged_calls_and_copied_code_are_given_back_to_their_lines(box):
    (box.path / "pick.c").write_text("""volatile int left, right, both;
        static int one(int x) { return x + 1; }
        int (*volatile chosen)(int) = one;
        __attribute__((noinline)) int merged(int x, int (*call)(int)) {
          if (x % 4 == 0)
            x = call(left * 3);
          else
            x = call(right + both);
          return x * 7;
        }
        __attribute__((noinline)) void copied(int x) {
          if (x % 4 == 0) left = 1;
          else right = left + both;
          both = 2;
        }
        int main(void) {
          for (int x = 0; x < 400; ++x) merged(x, chosen), copied(x);
        }""")
    box.run("clang", "-O2", "-g", FOR_PROFILING, "pick.c", "-o", "pick")
    code = box.run("objdump", "-d", "--disassemble=merged", "pick").stdout
    assert code.count("call ") == 1
    assert box.run("objdump", "-d", "--disassemble=copied", "pick").stdout.count("$0x2,") == 2
    box.sprof("run", "-F0", "--blocks", "./pick")
    export(box, "llvm-sample")
    assert " 3: 400\n" in profile_of(box, "copied")[1]
    skip_if_clang_misplaces_merged_code(box)
    assert " 2: 100 one:100\n 4: 300 one:300\n" in profile_of(box, "merged")[1]


def test_samples_alone_give_a_rough_profile(box):
    program = record(box, FOR_PROFILING, options=["--wall"], rounds=20_000_000)
    assert "rough estimates from samples" in export(box, "llvm-sample")
    assert not re.search(r": 0$", (box.path / "feedback").read_text(), re.M)
    assert profile_of(box, "depth_of")
    box.run("clang", *BUILD, FOR_PROFILING, "-fprofile-sample-use=feedback", "-o", "rebuilt")
    check_result(box, program)


def test_runs_add_up(box):
    record(box, FOR_PROFILING)
    record(box, FOR_PROFILING)
    export(box, "llvm-sample", "gmon.out", "gmon.out.old")
    entries, body = profile_of(box, "step")
    assert entries == "16000" and "halve:500 twice:1500" in body


def test_gcc_builds_from_exact_counts(box, bits):
    program = record(box, bits, compiler="gcc")
    assert export(box, "gcc-afdo") == ""
    box.run("gcc", bits, *BUILD, "-fauto-profile=feedback", "-fdump-ipa-afdo-blocks-details=dump",
            "-Werror", "-o", "rebuilt")
    step = re.search(r"^unsigned int step \(.*?^}", (box.path / "dump").read_text(), re.M | re.S)[0]
    assert "count:8000 (auto FDO" in step and "count:1000 (auto FDO" in step
    check_result(box, program)


@pytest.mark.parametrize("flags, compiler, status, message", [
    (["-g0"], "clang", 1, "has no line table; build it with -g -fdebug-info-for-profiling"),
    ([], "clang", 0, "build it with -fdebug-info-for-profiling"),
    ([], "gcc", 0, "or use --format gcc-afdo")])
def test_advice_on_the_build(box, flags, compiler, status, message):
    record(box, *flags, compiler=compiler)
    assert message in export(box, "llvm-sample", status=status)
    assert (box.path / "feedback").exists() == (status == 0)


@pytest.mark.parametrize("format", ["llvm-sample", "gcc-afdo", "bolt"])
def test_another_build_is_refused(box, format):
    record(box, FOR_PROFILING).rename(box.path / "kept")
    box.build("blocks/machine.c", "-O1")
    assert "another build" in export(box, format, status=1)
    assert "does not fit" in export(box, format, "machine", status=1)
    export(box, format, "kept")


def layout(box):
    symbols = box.run("nm", "-n", "rebuilt").stdout
    return re.findall(r" [tT] (\S+)$", symbols, re.M)


@pytest.mark.parametrize("options", [["-F0", "--blocks"], [], ["-F0", "--calls", "*"]])
def test_lld_lays_out_what_ran(box, bits, options):
    program = record(box, bits, compiler="gcc", options=options, rounds=10_000_000)
    export(box, "symbol-order")
    order = (box.path / "feedback").read_text().split()
    assert {"step", "depth_of", "run"} <= set(order) and len(set(order)) == len(order)
    if options != ["-F0", "--blocks"]:  # That one has no calls to go by.
        assert order.index("run") < order.index("step") < order.index("depth_of")
    box.run("gcc", bits, *BUILD, "-ffunction-sections", "-fuse-ld=lld", "-o", "rebuilt",
            "-Wl,--symbol-ordering-file=feedback,--no-warn-symbol-ordering")
    ours = [name for name in order if name in ("main", "run", "step", "depth_of", "twice", "apply")]
    assert [name for name in layout(box) if name in ours] == ours
    check_result(box, program)


def test_mold_groups_what_ran_as_the_manual_says(box):
    program = record(box, compiler="gcc", options=["-F0", "--calls", "twice", "--calls", "run"])
    export(box, "symbol-order")
    (box.path / "feedback").rename(box.path / "order.txt")
    box.run("gcc", "-c", *BUILD, "-ffunction-sections", "-o", "app.o")
    manual = (ROOT / "docs/optimising.md").read_text()
    commands = re.search(r"^sed .*order\.txt.*\n.*\n.*mold.*\n", manual, re.M)[0]
    box.run("sh", "-ec", commands.replace("-o app", "-o rebuilt"))
    sections = box.run("objdump", "-t", "-j", ".text.hot", "rebuilt").stdout
    assert {"twice", "run"} <= set(sections.split()) and "halve" not in sections
    check_result(box, program)


def test_an_order_from_another_tools_profile(box):
    (box.path / "stacks").write_text("main;parse;lex 70\nmain;_Z5solvei 20\nmain;a b(int) 10\n")
    assert "1 of the functions" in export(box, "symbol-order", "stacks")
    assert (box.path / "feedback").read_text().split() == ["main", "parse", "lex", "_Z5solvei"]
    MadeProfile().sample("app+0x1200", 5).save(box.path / "stripped")
    assert "not stripped" in export(box, "symbol-order", "stripped", status=1)


@pytest.mark.skipif(not BOLT, reason="needs llvm-bolt")
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_bolt_rewrites_from_exact_counts(box, compiler):
    flags = ["-fno-reorder-blocks-and-partition"] * (compiler == "gcc")
    program = record(box, "-Wl,--emit-relocs", *flags, compiler=compiler)
    assert export(box, "bolt") == ""
    result = box.run(BOLT, program, "-data=feedback", "-o", "rebuilt", "-reorder-blocks=ext-tsp",
                     "-reorder-functions=hfsort", "-split-functions", "-print-cfg",
                     "-print-only=step/1")
    log = result.stdout + result.stderr
    assert not re.search("invalid|stale", log)
    assert re.search(r"Exec Count *: 8000\n", log) and re.search(r"Profile Acc *: 100.0%", log)
    assert "twice/1: 750" in log
    check_result(box, program)


def test_bolt_needs_blocks_and_x86_64(box):
    record(box, options=[])
    assert "record with --blocks" in export(box, "bolt", status=1)
    record(box, "-m32")
    assert "i386" in export(box, "bolt", status=1)
    record(box)
    assert "--emit-relocs" in export(box, "bolt")
