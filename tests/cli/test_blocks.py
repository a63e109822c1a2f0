"""--blocks: the instructions of each function and line, against callgrind and the program's own."""

import os
import re
import signal
import time
from collections import Counter
from pathlib import Path

import pytest
from harness import PROGRAMS, cpu_seconds_of, is_left_alone, thread_states, wait_until, worker_of

WORKERS = ["step", "twice", "halve", "apply", "depth_of", "compare", "run"]


def instructions(box, *arguments):
    rows = box.report("--no-inline", *arguments).json["functions"]
    return {row["name"]: row["instructions"] for row in rows if row["instructions"]}


def by_callgrind(box, program, *arguments):
    """The program's own instructions, by function and by line."""
    box.run("valgrind", "--tool=callgrind", "--callgrind-out-file=counts", "--skip-plt=no",
            "--separate-recs=1", "--compress-strings=no", "--compress-pos=no", program, *arguments)
    functions, lines, context = Counter(), Counter(), {}
    rows = iter((box.path / "counts").read_text().splitlines())
    for row in rows:
        key, _, value = row.partition("=")
        if key == "calls":
            next(rows)  # The cost of the callee.
        elif key in ("ob", "fn", "fl", "fi", "fe"):
            context["fl" if key in ("fi", "fe") else key] = value
        elif row[:1].isdigit() and context["ob"] == str(program):
            line, count = map(int, row.split())
            functions[context["fn"].split(".")[0]] += count
            lines[line] += count * context["fl"].endswith(f"/{program.name}.c")
    return functions, +lines


# callgrind takes the call and pop by which clang's i386 code finds itself for one instruction.
@pytest.mark.parametrize("compiler, flags", [("gcc", ["-O2"]), ("gcc", ["-O0", "-no-pie"]),
                                             ("clang", ["-gdwarf-4", "-fno-pie", "-no-pie"])])
def test_instructions_equal_those_of_callgrind(box, bits, compiler, flags):
    box.drop_privileges()
    program = box.build("blocks/machine.c", bits, *flags, compiler=compiler)
    result = box.sprof("run", "--blocks", program, 20000)
    assert result.stdout == box.run(program, 20000).stdout
    functions, lines = by_callgrind(box, program, 20000)
    ours = instructions(box)
    assert {name: ours[name] for name in [*WORKERS, "main"]} == {
        name: functions[name] for name in [*WORKERS, "main"]}
    our_lines = Counter()
    for row in box.report("--lines").json["lines"]:
        if (row["file"] or "").endswith("machine.c") and row["line"] and row["instructions"]:
            our_lines[row["line"]] += row["instructions"]
    if compiler == "gcc":  # Code without a line is callgrind's line before.
        assert our_lines == lines


@pytest.mark.parametrize("how", ["threads", "forks"])
def test_threads_and_children_add_up_exactly(box, bits, how):
    program = box.build("blocks/machine.c", bits)
    box.sprof("run", "-F0", "--blocks", "-o", "one", program, 300000)
    box.sprof("run", "--blocks", "-o", "two", program, 300000, how)
    one, two = instructions(box, "one"), instructions(box, "two")
    assert [two[name] for name in WORKERS] == [2 * one[name] for name in WORKERS]


def locked_counts_in(pid):
    """The `lock inc` instructions on a fixed address, in code that has no file behind it."""
    ranges = re.findall(r"^(\w+)-(\w+) r-xp \w+ 00:00 0 *$", Path(f"/proc/{pid}/maps").read_text(),
                        re.M)
    with open(f"/proc/{pid}/mem", "rb") as memory:
        code = b"".join(os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))
                        for start, end in ranges)
    # On i386 the carry, after a jnz, always has the lock.
    return len(re.findall(rb"(?<!\x75\x07)\xf0\x48?\xff\x05", code))


@pytest.mark.parametrize("how", ["threads", "forks"])
def test_counts_take_a_lock_only_while_they_are_shared(box, bits, how):
    program = box.build("blocks/machine.c", bits)
    box.sprof("run", "-F0", "--blocks", "-o", "one", program, 300000)
    target = box.start_ready(program, 300000, how, "again")
    sprof = box.attach(target, "-F0", "--blocks")
    for _ in range(2):
        target.stdin.write("\n")
        target.stdin.flush()
        assert target.stdout.readline()
        wait_until(lambda: locked_counts_in(target.pid) == 0, "the lone thread needs no lock")
    target.communicate("\n")
    assert sprof.wait() == 0
    one, six = instructions(box, "one"), instructions(box)
    assert [six[name] for name in WORKERS] == [6 * one[name] for name in WORKERS]

    endless = box.start_ready(program, 4_000_000_000, how, "again")
    box.attach(endless, "-F0", "--blocks")
    endless.stdin.write("\n")
    endless.stdin.flush()
    wait_until(lambda: locked_counts_in(endless.pid) > 20, "shared counts take a lock")
    time.sleep(0.9)  # Past the shortest time with locks, and the next look at the process.
    assert locked_counts_in(endless.pid) > 20


def test_beside_calls_and_coverage(box, bits):
    program = box.build("blocks/machine.c", bits)
    box.sprof("run", "-F0", "--blocks", "-o", "alone", program, 8000)
    for options in (["--coverage", "hits"], ["--coverage", "counts", "--coverage-counts"]):
        box.sprof("run", "--blocks", "--calls", "twice", "--time", "apply", *options, program, 8000)
        assert instructions(box) == instructions(box, "alone")
        assert box.report().function("twice")["calls"] == 1500
        assert re.search(r"^FNDA:(1|500),halve$", (box.path / options[1] / "lcov.info").read_text(),
                         re.M)


def test_views_sums_and_other_readers(box):
    program = box.build("blocks/machine.c")
    summary = box.sprof("run", "--blocks", "--label", "host=a", "-o", "a", program, 3000000).stderr
    box.sprof("run", "-F0", "--blocks", "--label", "host=b", "-o", "b", program, 3000000)
    counts = instructions(box, "b")
    assert f"{sum(counts.values()):,} instructions executed" in summary
    assert box.report("a").summary["measure"] == "cpu"
    assert re.search(rf"instructions +function.*\n(.*\n)*.* {counts['twice']} +twice",
                     box.sprof("report", "a").stdout)
    assert re.search(r"\b562500 +\d+ +return 2 \* x",
                     box.sprof("report", "a", "--annotate", "twice").stdout)
    assert re.search(r"\b562500 +0x[\da-f]+ +ret",
                     box.sprof("report", "a", "--annotate", "twice", "--disassemble").stdout)
    blocks = ["--sample-type", "blocks"]
    assert box.report("a", "b", *blocks).function("twice")["self_value"] == 2 * counts["twice"]
    assert instructions(box, "a", "b", *blocks, "--label", "host=b") == counts
    assert instructions(box, "a", "--process", "machine") == counts
    top = box.run("go", "tool", "pprof", "-top", "-sample_index=blocks", "-noinlines", "b.pb.gz")
    assert re.search(rf"^ *{counts['twice']}\D.* twice$", top.stdout, re.M)
    for option in (["--to", "1ms"], ["--timeline"]):
        assert "no times" in box.sprof("report", "b", *option, status=1).stderr


def test_libraries_are_chosen_as_for_coverage(box, bits):
    box.build("reports/library.c", bits, "-shared", "-fPIC", name="libwork.so")
    box.run("gcc", bits, "-DCALLER", f"-I{PROGRAMS}", PROGRAMS / "reports/library.c",
            "./libwork.so", "-o", "caller")
    assert "counted in caller, libwork.so\n" in box.sprof("run", "--blocks", "./caller").stderr
    program = box.build("blocks/machine.c", bits)
    result = box.sprof("run", "-F0", "--blocks", "--blocks-library", "libc.so*", "--blocks-library",
                       "libnone*", program, 20000, "threads")
    assert result.stdout == box.run(program, 20000).stdout
    assert "counted in libc.so.6, machine\n" in result.stderr
    assert "'libnone*' matched no library" in result.stderr
    assert any("qsort" in name for name in instructions(box, "--module", "libc*"))


def test_attach_counts_and_leaves_the_target_whole(box, bits):
    box.drop_privileges()
    program = box.build("blocks/machine.c", bits)
    target = box.start(program, 4_000_000_000, "threads")
    sprof = box.attach(target, "--blocks")

    def has_counted():
        dump = box.sprof("ctl", sprof.pid, "dump").stdout.strip()
        return instructions(box, dump).get("halve", 0) > 100000

    wait_until(has_counted, "blocks have been counted")
    sprof.send_signal(signal.SIGINT)
    assert sprof.wait() == 0 and is_left_alone(target.pid) and target.poll() is None
    runs = {name: int(re.search(r"(\d+) +0x[\da-f]+ +ret", box.sprof(
        "report", "--annotate", name, "--disassemble", "--sample-type", "cpu").stdout)[1])
        for name in ("twice", "halve")}
    assert abs(runs["twice"] - 3 * runs["halve"]) <= 24  # Each thread's first and last rounds.


def test_a_stop_that_was_cancelled_stays_cancelled(box):
    """Here a thread is nearly always in a stub when the signal comes, and sprof is late."""
    target = box.start(box.build("blocks/machine.c"), 4_000_000_000)
    worker = worker_of(box.attach(target, "-F0", "--blocks"))

    def states(pid):
        return {each["State"][0] for each in thread_states(pid)}

    for _ in range(10):
        os.kill(worker, signal.SIGSTOP)
        wait_until(lambda: states(worker) == {"T"}, "sprof has stopped")
        target.send_signal(signal.SIGSTOP)
        wait_until(lambda: states(target.pid) == {"t"}, "the signal waits for sprof")
        target.send_signal(signal.SIGCONT)
        ran = cpu_seconds_of(target.pid)
        os.kill(worker, signal.SIGCONT)
        wait_until(lambda: cpu_seconds_of(target.pid) > ran + 0.02, "it runs again", timeout=5)


def test_flags_survive_and_what_cannot_be_counted_is_named(box, bits):
    result = box.sprof("run", "-F0", "--blocks", box.build("blocks/assembly.c", bits))
    counts = instructions(box)
    assert (counts["is_zero"], counts["flag_of_zero"]) == (500, 400)
    assert "computed" not in counts and "not counted in computed of assembly" in result.stderr


@pytest.mark.parametrize("way", ["-DBY_TABLE", "-DTO_OTHER", "-DTO_NAMELESS"])
def test_flags_survive_a_jump(box, bits, way):
    box.sprof("run", "-F0", "--blocks", box.build("blocks/jumping_flags.c", bits, way, "-no-pie"))
    assert instructions(box)["is_zero"] >= 400  # The program's exit status is the real check.


def test_a_jump_table_ends_where_the_next_begins(box):
    result = box.sprof("run", "-F0", "--blocks", box.build("blocks/two_tables.c"))
    assert instructions(box)["second"] == 8 * 2000
    assert "by stopping the thread" not in result.stderr


def test_a_stripped_system_program(box):
    query = """WITH RECURSIVE n(x) AS (SELECT 1 UNION SELECT x + 1 FROM n LIMIT 9999)
               SELECT sum(x) FROM n"""
    result = box.sprof("run", "--blocks", "--blocks-library", "libsqlite3*", "sqlite3", ":memory:",
                       query)
    assert result.stdout == "49995000\n"
    assert instructions(box)["sqlite3VdbeExec"] > 1_000_000


def test_refusals(box):
    assert "needs --blocks" in box.sprof("run", "--blocks-library", "x", "true", status=125).stderr
    box.sprof("run", "true")
    assert "record with --blocks" in box.sprof("report", "--sample-type", "blocks", status=1).stderr
