"""Generated code: perf maps, jitdump files, and the runtimes that write them."""

import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from harness import FULL, PROGRAMS

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs node")
needs_java = pytest.mark.skipif(not (FULL and shutil.which("javac")),
                                reason="needs SPROF_FULL=1 and a JDK")

# The shell's id is the runtime's, and so names its map.
LEAVE_LITTER = ["sh", "-c", 'echo /tmp/perf-$$.map >>litter; exec "$@"', "sh"]
JAVA_MAP = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]


@pytest.fixture(autouse=True)
def remove_maps(box):
    yield
    for litter in box.path.glob("litter"):
        for path in litter.read_text().split():
            Path(path).unlink(missing_ok=True)


def own_seconds(output):
    seconds = Counter()
    for line in output.splitlines():
        seconds[line.split(" ", 1)[1]] += float(line.split()[0])
    return seconds


def generated(report):
    return [row for row in report.json["functions"] if row["kind"] == "jit"]


def check_seconds(box, output, *arguments, slack=0.02):
    """One row for each piece of code, with the time that the program itself measured."""
    report = box.report("--top", 0, *arguments)
    expected = own_seconds(output)
    rows = [row for row in generated(report) if row["self_seconds"] > slack]
    assert sorted(row["name"] for row in rows) == sorted(expected)
    for row in rows:
        assert row["self_seconds"] == box.about(expected[row["name"]], abs=slack), report.summary
    return report


@pytest.mark.parametrize("clock, bits", [("perf", "-m64"), ("ptrace", "-m32")])
def test_a_map_is_read_as_it_grows(box, clock, bits):
    box.drop_privileges()
    output = box.sprof("run", "--clock", clock, box.build("jit/compiler.c", bits), "reused").stdout
    report = check_seconds(box, output)
    assert report.whole_share() > 0.95
    # The events follow their samples to the new rows.
    tenants = {"first tenant", "second tenant"}
    early = box.report("--to", "250ms")
    assert tenants & {row["name"] for row in generated(early)} == {"first tenant"}
    assert tenants <= {row["name"] for row in generated(box.report("--from", "10ms"))}


@pytest.mark.parametrize("clock", ["perf", "ptrace"])
def test_a_child_has_its_own_map_and_what_it_inherited(box, clock):
    box.drop_privileges()
    result = box.sprof("run", "--clock", clock, box.build("jit/compiler.c", "-m64"), "forked")
    check_seconds(box, result.stdout)
    assert re.search(r"  App\.shared\(\) +\[generated\]$", box.sprof("report").stdout, re.M)


def test_compiled_copies_are_one_function(box):
    result = box.sprof("run", box.build("jit/compiler.c", "-m64"), "tiers")
    check_seconds(box, result.stdout)
    for glob, files in ("parse", 2), ("JS:^parse /my app.js:3:7", 1):
        assert len(generated(box.report("--focus", glob))) == files
    compared = json.loads(box.sprof("diff", "--format", "json", "gmon.out", "gmon.out").stdout)
    assert set(own_seconds(result.stdout)) <= {row["name"] for row in compared["functions"]}


def test_a_map_that_comes_late_and_is_rewritten(box):
    result = box.sprof("run", box.build("jit/compiler.c", "-m64"), "rewritten")
    check_seconds(box, result.stdout)
    assert "1 of its entries made no sense" in result.stderr


def test_entries_that_overlap_without_times_are_noted(box):
    result = box.sprof("run", box.build("jit/compiler.c", "-m64"), "listed_together")
    assert "entries of a perf map overlap" in result.stderr


def test_the_map_of_an_earlier_process_is_not_used(box):
    target = box.start_ready(box.build("jit/compiler.c", "-m64"), "left_by_another")
    assert "older than the process" in box.sprof("attach", "-d", 0.2, target.pid).stderr
    assert [row["name"] for row in generated(box.report())] == ["[generated]"]


def test_a_map_in_a_container_that_has_gone(box):
    if os.geteuid() != 0 or box.run("unshare", "-mpf", "true", status=None).returncode != 0:
        pytest.skip("needs namespaces of its own")
    program = box.build("jit/compiler.c", "-m64")
    # The working directory stays within reach, though it is under /tmp.
    own_tmp = f"mount -t tmpfs none /tmp && exec ./{program.name} reused"
    result = box.sprof("run", "unshare", "-mpf", "sh", "-c", own_tmp)
    (box.path / "litter").unlink()
    check_seconds(box, result.stdout)


def test_advice_for_code_without_names(box):
    result = box.sprof("run", box.build("jit/compiler.c", "-m64"), "unlisted")
    assert "have its compiler write /tmp/perf-PID.map" in result.stderr


@pytest.mark.parametrize("clock, bits", [("perf", "-m32"), ("ptrace", "-m64")])
def test_loads_moves_and_lines_of_a_dump(box, clock, bits):
    box.drop_privileges()
    program = box.build("jit/compiler.c", bits)
    result = box.sprof("run", "--clock", clock, "--wall", program, "dumped")
    check_seconds(box, result.stdout, "--sample-type", "cpu")
    lines = box.sprof("report", "--lines", "--top", 2, "--sample-type", "cpu").stdout
    assert re.findall(r"script\.txt:(\d+)", lines) == ["10", "20"]


def test_a_damaged_dump_names_nothing_after_the_damage(box):
    result = box.sprof("run", box.build("jit/compiler.c", "-m64"), "damaged")
    check_seconds(box, result.stdout)
    assert "one of its records is damaged" in result.stderr


def check_split(box, options, command, pattern_of, runs):
    """Runs a program that times hot() and warm(), and checks the first run and the sum of all."""
    outputs = [box.sprof("run", "-o", f"run{number}", *options, *LEAVE_LITTER, *command).stdout
               for number in range(runs)]
    for count in {1, runs}:
        report = box.report("--top", 0, *(f"run{number}" for number in range(count)))
        for name, seconds in own_seconds("".join(outputs[:count])).items():
            rows = [row for row in generated(report) if re.search(rf"\b{name}\b", row["name"])]
            assert len(rows) == 1 and re.fullmatch(pattern_of(name), rows[0]["name"]), rows
            # The program's figure includes interpreting and compiling the function.
            assert rows[0]["self_seconds"] == box.about(seconds, abs=0.04 * count), report.summary
    return report


@needs_node
@pytest.mark.parametrize("flag, options, runs", [
    ("--perf-prof", ["--clock", "perf", "--unwind", "none"], 3 if FULL else 2),
    ("--perf-basic-prof", ["--clock", "ptrace"], 1)], ids=["jitdump", "map"])
def test_node(box, flag, options, runs):
    box.drop_privileges()
    script = box.copy(PROGRAMS / "jit/split.js", "my script.js")
    places = {"hot": "2(:13)?", "warm": "8(:14)?"}  # Node 18 gives no column.
    report = check_split(box, options, ["node", flag, "--no-turbo-inlining", script],
                         lambda name: re.escape(f"JS:{name} {script}:") + places[name], runs)
    assert box.report("run0", "--focus", "hot").hottest().startswith("JS:hot ")
    if flag == "--perf-prof":
        lines = box.sprof("report", "run0", "--lines", "--focus", "hot", "--top", 1).stdout
        assert "my script.js:4" in lines
    else:
        assert report.whole_share() > 0.9


@needs_node
@pytest.mark.skipif(not FULL, reason="needs SPROF_FULL=1")
def test_generated_code_that_is_only_ever_a_caller(box):
    interpret = ["--no-opt", "--no-sparkplug", "--interpreted-frames-native-stack"]
    script = box.copy(PROGRAMS / "jit/split.js")
    output = box.sprof("run", "--clock", "itimer", "node", "--perf-prof", *interpret, script).stdout
    [warm] = [row for row in generated(box.report("--top", 0)) if "JS:warm " in row["name"]]
    assert warm["total_seconds"] == box.about(own_seconds(output)["warm"], rel=0.3)


@needs_node
def test_advice_for_node(box):
    result = box.sprof("run", "--unwind", "none", "node", box.copy(PROGRAMS / "jit/split.js"))
    assert "start node with --perf-prof" in result.stderr


@needs_java
def test_java(box):
    box.run("javac", "-J-XX:TieredStopAtLevel=1", "-d", ".", PROGRAMS / "jit/Split.java")
    box.drop_privileges()
    java = ["java", "-XX:-UsePerfData", "-Xbatch", "-XX:-Inline"]
    report = check_split(box, [], [*java, *JAVA_MAP, "-XX:+PreserveFramePointer", "Split"],
                         lambda name: re.escape(f"long Split.{name}(int)"), 3)
    stacks = [stack for stack, _ in report.stacks() if stack[-1] == "long Split.hot(int)"]
    assert any("JavaMain" in stack for stack in stacks)
    advice = box.sprof("run", *java, "Split").stderr
    assert "-XX:+DumpPerfMapAtExit" in advice and "-XX:+PreserveFramePointer" in advice
