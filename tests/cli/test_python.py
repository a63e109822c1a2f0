"""Python frames: recording them from each interpreter, and what reports make of them."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from harness import ROOT
from python_tools import EVALUATOR, PYTHONS, SPIN, Python, kinds_of, notes_of, seconds_through

UNREADABLE = "[unreadable Python frames]"
GIL = "[waiting for the GIL]"


@pytest.fixture(params=PYTHONS)
def python(request, box):
    return Python(box, request.param)


@pytest.fixture
def any_python(box):
    return Python(box, PYTHONS[0])


def test_offsets_match_the_headers(python):
    python.box.user = None
    python.box.run(python.path, ROOT / "scripts/python-offsets", "--check", python.path)


@pytest.mark.parametrize("how", ["run", "attach"])
def test_known_split(box, python, how):
    script = python.program("split.py")
    if how == "run":
        output = box.sprof("run", python.path, script).stdout
    else:
        target = box.start_ready(python.path, script, "wait")
        sprof = box.attach(target)
        output = target.communicate("\n", timeout=60)[0]
        assert (target.returncode, sprof.wait(timeout=60)) == (0, 0)
    own = Counter()
    for name, seconds in map(str.split, output.splitlines()):
        own[name.replace("in_method", python.qualified("Work.in_method"))] += float(seconds)
    report = box.report()
    sampled = {name: report.function(name)["total_seconds"] for name in own}
    assert len(own) == 8
    for name, seconds in own.items():
        share = sampled[name] / sum(sampled.values())
        assert share == pytest.approx(seconds / own.total(), abs=0.03), name
    assert sum(sampled.values()) == box.about(own.total(), rel=0.1)
    assert report.whole_share() >= 0.99
    assert "the ptrace clock was chosen" in notes_of(report)

    spin = report.function("spin")
    assert report.hottest() == "spin"
    assert (spin["kind"], spin["module"], spin["file"]) == ("python", "[python]", str(script))
    for chain in [("in_extension", "native_burn", "burn_in_c"),
                  ("in_callback", "native_call", "callback", "spin"),
                  ("in_generator", "numbers", "spin"),
                  ("in_coroutine", "outer_task", "inner_task", "spin")]:
        assert seconds_through(report, *chain) > 0.9 * sampled[chain[0]], chain


def test_lines_far_apart_and_names_in_any_script(box, python):
    gap = "\n" * 300
    text = f"""
def größe():
    end = time.thread_time() + 0.1
    while time.thread_time() < end:{gap}
        for number in range(5000): number * number % 7  # hot{gap}
        pass
def 計算(): größe()
class Made:
    def __init__(self): 計算()
for _ in range(100): Made.__init__ = lambda self: None; Made()
def 𠀀(): 計算()
𠀀()
"""
    script = python.script(text, "é.py")
    box.sprof("run", python.path, script)
    line = next(n for n, x in enumerate(script.read_text().splitlines(), 1) if x.endswith("# hot"))
    report = box.report("--lines")
    hottest = report.json["lines"][0]
    assert (hottest["file"], hottest["line"]) == (str(script), line)
    assert seconds_through(report, "𠀀", "計算", "größe") > 0.07
    assert re.search(rf"\d%.* {line} .*# hot", box.sprof("report", "--annotate", "größe").stdout)


def test_a_class_is_called_without_a_frame_between(python):
    report = python.profile("""
class Made:
    def __init__(self): spin(0.001)
def make():
    for _ in range(100): Made()
make()
""")
    chain = ("make", python.qualified("Made.__init__"), "spin")
    assert seconds_through(report, *chain) > 0.95 * report.function("spin")["total_seconds"]


def test_a_thread_of_native_code_has_only_its_own_frames(python):
    report = python.profile("""
import native
def callback(): spin(0.01)
def starter(): native.call_from_thread(callback)
starter()
""")
    assert seconds_through(report, "foreign_thread", "callback", "spin") > 0.07
    assert seconds_through(report, "foreign_thread", "burn_in_c") > 0.07
    assert not any("starter" in s and "foreign_thread" in s for s, _ in report.stacks())


def test_waits_and_the_gil(box, python):
    report = python.profile("""
import native, threading
def holder(): native.burn(0.3)
def nap(): time.sleep(0.2)
def waiter(): started.set(); time.sleep(0.05)
nap()
started = threading.Event()
thread = threading.Thread(target=waiter)
thread.start(); started.wait(); holder(); thread.join()
""", "--wall")
    asleep = sum(t for s, t in report.stacks() if "nap" in s and s[-1].startswith("[syscall"))
    assert asleep > 0.15
    assert seconds_through(report, "waiter", GIL) > 0.15
    assert report.function(GIL)["kind"] == "marker"
    assert seconds_through(report, "nap", GIL) == 0
    assert GIL not in box.sprof("report", "--no-python").stdout


def test_heap_stacks(box, python):
    text = """
kept = []
def large(): kept.append(bytes(3_000_000))  # allocates
def small(): kept.append([str(number) for number in range(100_000)])
def outer():
    for _ in range(10): large()
    for _ in range(5): small()
outer()
"""
    script = python.script(text)

    def megabytes(**environment):
        box.sprof("run", "--heap", python.path, script, env=environment)
        report = box.report("--sample-type", "alloc_space")
        return report, {f["name"]: f["total_value"] / 1e6 for f in report.json["functions"]}

    report, sizes = megabytes(PYTHONMALLOC="pymalloc")
    assert "PYTHONMALLOC=malloc" in notes_of(report)
    # Blocks of several sampling intervals are all but certain to be seen.
    assert sizes["large"] == pytest.approx(30, rel=0.25)
    assert sizes["outer"] == pytest.approx(sizes["large"] + sizes["small"], rel=0.1)
    assert report.function("large")["self_value"] == report.function("large")["total_value"]

    report, sizes = megabytes(PYTHONMALLOC="malloc")
    # The strings take 23 MB or more: over 40 samples, of which this asks for 20.
    assert "PYTHONMALLOC" not in notes_of(report) and sizes["small"] > 10


def test_events_leave_the_time_samples_their_frames(any_python):
    report = any_python.profile("spin(0.2)", "-e", "page-faults")
    assert report.hottest() == "spin" and report.summary["clock"] == "perf"
    assert "clock was chosen" not in notes_of(report) and "samples of -e" in notes_of(report)


@pytest.mark.parametrize("options", [[], ["--no-python"]], ids=["python", "native"])
def test_perf_trampolines_cut_no_stacks(box, python, options):
    if python.minor < 12:
        pytest.skip("-X perf is from Python 3.12")
    script = python.script("""
import os
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
def outer():
    while time.thread_time() < 0.6: fib(12)
outer()
print(os.getpid())
""")
    pid = int(box.sprof("run", *options, python.path, "-X", "perf", script).stdout)
    Path(f"/tmp/perf-{pid}.map").unlink()
    report = box.report()
    assert report.whole_share() >= 0.99
    if options:
        assert sum(t for s, t in report.stacks() if any("outer" in name for name in s)) > 0.3
    else:
        assert seconds_through(report, "<module>", "outer", "fib", "fib") > 0.3


def test_damaged_frames_are_marked(box, python):
    assert box.sprof("run", python.path, python.program("damage.py")).stdout == "survived\n"
    report = box.report()
    damaged = [(stack, seconds) for stack, seconds in report.stacks() if "burn_in_c" in stack]
    assert sum(seconds for _, seconds in damaged) > 0.15
    for stack, _ in damaged:
        assert stack[0] == "[truncated]" and UNREADABLE in stack and stack.count("victim") <= 1
    # Junk may pass for a frame, but not for code.
    names = {f["name"] for f in box.report("--focus", "burn_in_c").json["functions"]
             if f["kind"] == "python"}
    assert names <= {"<module>", "damage", "victim"}
    assert UNREADABLE in notes_of(report)
    assert box.report("--no-python").whole_share() >= 0.99


def test_code_at_a_reused_address_has_its_own_name(box, python):
    assert int(box.sprof("run", python.path, python.program("reuse.py")).stdout) > 0
    report = box.report()
    for name, other in [("north", "south"), ("south", "north")]:
        assert seconds_through(report, f"made_{name}", f"for_{name}") > 0.07
        assert seconds_through(report, f"made_{name}", f"for_{other}") == 0


def test_deep_recursion(python):
    report = python.profile("""
import sys
sys.setrecursionlimit(10000)
def within(depth): return within(depth - 1) if depth else spin(0.03)
def beyond(depth): return beyond(depth - 1) if depth else spin(0.03)
within(900); beyond(5000)
""", "-F", "300")
    leaves = [stack for stack, _ in report.stacks() if "spin" in stack]
    assert {stack.count("within") for stack in leaves if "within" in stack} == {901}
    assert {(s[0], UNREADABLE in s) for s in leaves if "beyond" in s} == {("[truncated]", True)}


@pytest.mark.parametrize("linking", ["shared", "static", "stripped"])
def test_embedded(box, python, linking):
    version, directory = python.config["VERSION"], python.config["LIBDIR"]
    library = Path(directory, f"libpython{version}.so")
    flags = [library, f"-Wl,-rpath,{directory}"]
    if linking != "shared":
        library = Path(python.config["LIBPL"], f"libpython{version}.a")
        # Debian 13's archive lacks the SHA-2 code that it refers to, which the host never calls.
        flags = ["-no-pie", "-fno-lto", library, "-lm", "-lz", "-lexpat",
                 "-Wl,--unresolved-symbols=ignore-in-object-files"]
    if not library.exists():
        pytest.skip(f"this Python has no {library.name}")
    host = box.build("python/host.c", python.include, *flags)
    if linking == "stripped":
        box.run("strip", "-o", "stripped", host)
        host = box.path / "stripped"
    code = SPIN + "import native\ndef callback(): spin(0.15)\nnative.call(callback)"
    box.sprof("run", host, code, env={"PYTHONHOME": python.config["prefix"]})
    report = box.report()
    assert seconds_through(report, "callback", "spin") > 0.1
    assert report.hottest() == "spin"
    if linking != "stripped":
        assert seconds_through(report, "<module>", "native_call", "callback") > 0.1
        assert report.function("run_in_host")["total_seconds"] > 0.1


def test_a_child_of_another_program_is_taken_over(box, python):
    script = python.script("spin(0.3)")
    box.sprof("run", "sh", "-c", f"{python.path} {script}; true")
    report = box.report()
    assert report.hottest() == "spin"
    assert report.function("spin")["total_seconds"] == box.about(0.3, rel=0.25)


@pytest.mark.parametrize("start", ["{}", "/usr/bin/env python3"])
def test_a_script_is_known_by_its_first_line(box, any_python, start):
    script = box.path / "tool"
    script.write_text(f"#!{start.format(any_python.path)}\n{SPIN}spin(0.05)")
    script.chmod(0o755)
    box.sprof("run", script, env={"PATH": str(Path(any_python.path).parent)})
    report = box.report()
    assert report.summary["clock"] == "ptrace" and report.function("spin")["kind"] == "python"


@pytest.mark.parametrize("options", [["--clock", "itimer"], ["--unwind", "libunwind"],
                                     ["--unwind", "fp"]], ids="=".join)
def test_other_clocks_and_unwinders(box, options):
    report = Python(box, PYTHONS[-1]).profile("def outer(): spin(0.15)\nouter()", *options)
    assert seconds_through(report, "outer", "spin") > 0.1


def test_without_stops_a_note_says_why(box, any_python):
    report = any_python.profile("spin(0.1)", "--clock", "perf")
    assert "python" not in kinds_of(report) and "--clock perf makes none" in notes_of(report)

    report = any_python.profile("spin(0.1)", "--no-python")
    assert "python" not in kinds_of(report) and "Python" not in notes_of(report)
    assert report.summary["clock"] == "perf"

    box.refuse_calls("ptrace")
    report = any_python.profile("spin(0.1)")
    assert "python" not in kinds_of(report) and report.function(EVALUATOR)["self_seconds"] > 0
    assert re.search("no Python frames.*seccomp", notes_of(report))


@pytest.mark.parametrize("version, free_threaded, offset, reason", [
    (0x036300F0, 0, 8, "it is Python 3.99"), (0x030E00F0, 1, 8, "free-threaded"),
    (0x030F00A1, 0, 8, "alpha"), (0x030D00F0, 0, 2**40, "makes no sense"), (0x030D00F0, 0, 8, None),
])
def test_an_unknown_build_gets_native_stacks(box, version, free_threaded, offset, reason):
    program = box.build("python/impostor.c", f"-DVERSION={version}", f"-DOFFSET={offset}",
                        f"-DFREE_THREADED={free_threaded}")
    box.sprof("run", program)
    report = box.report()
    assert report.hottest() == "main" and "python" not in kinds_of(report)
    assert reason is None or re.search(f"no Python frames .*{reason}", notes_of(report))


def test_reports_of_both_kinds(box, any_python):
    for options in [("--no-python", "-o", "native.out"), ("-o", "short.out")]:
        box.sprof("run", *options, any_python.path, any_python.script("spin(0.1)"))
    script = any_python.script("spin(0.3)")
    assert re.search(r"\d.* spin\b", box.sprof("run", any_python.path, script).stderr)
    folded, native = box.report(), box.report("--no-python")
    assert folded.summary["sampled_seconds"] == native.summary["sampled_seconds"]
    assert "python" not in kinds_of(native) and native.hottest() == EVALUATOR
    assert not any("spin" in stack and EVALUATOR in stack for stack, _ in folded.stacks())

    # What released scripts ask for.
    interpreter = native.function(EVALUATOR)["module"]
    assert box.report("--focus", EVALUATOR).hottest() == "spin"
    assert "python" not in kinds_of(box.report("--ignore", EVALUATOR))
    assert box.report("--module", interpreter).hottest() == EVALUATOR
    assert EVALUATOR in box.sprof("report", "--annotate", EVALUATOR).stdout
    assert box.report("--module", "[python]").hottest() == "spin"
    box.sprof("report", "--format", "gmon", "-o", "alone.gmon")
    for gmon in ["gmon.out", "alone.gmon"]:
        program = Path(any_python.path).resolve()
        (box.path / "copy").write_bytes((box.path / gmon).read_bytes())
        assert box.report(program, "copy").hottest() == EVALUATOR

    for form in ["html", "svg", "callgrind", "speedscope", "dot", "chrome"]:
        assert "spin" in box.sprof("report", "--format", form).stdout, form
    box.sprof("report", "-o", "export.pb.gz")
    assert sorted(box.report("export.pb.gz").stacks()) == sorted(folded.stacks())
    total = box.report("gmon.out", "short.out").function("spin")["total_seconds"]
    assert total == pytest.approx(
        sum(box.report(f).function("spin")["total_seconds"] for f in ["gmon.out", "short.out"]))

    def compared(*arguments):
        diff = json.loads(box.sprof("diff", "--format", "json", *arguments).stdout)
        return {function["name"] for function in diff["functions"]}

    assert "spin" in compared("short.out", "gmon.out")
    for arguments in [("--no-python", "short.out", "gmon.out"), ("native.out", "gmon.out")]:
        assert compared(*arguments) & {"spin", EVALUATOR} == {EVALUATOR}


def test_namesakes_are_told_apart_by_file(box, any_python):
    any_python.script("class Job:\n    def run(self): spin(0.03)", "other.py")
    any_python.profile("import other\nclass Job:\n    def run(self): spin(0.03)\n"
                       "Job().run(); other.Job().run()")
    text = box.sprof("report").stdout
    assert all(f"{any_python.qualified('Job.run')} ({name}.py:" in text
               for name in ["script", "other"])


def test_counted_functions_of_the_interpreter_stay(any_python):
    report = any_python.profile("spin(0.1)", "--calls", "Py_RunMain")
    assert report.function("Py_RunMain")["calls"] == 1 and report.hottest() == "spin"
    assert report.function("Py_RunMain")["total_seconds"] > 0.07
