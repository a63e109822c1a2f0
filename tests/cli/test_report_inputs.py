"""Other tools' files, compared with what those tools say; and files that are no good."""

import gzip
import itertools
import re
import shutil
import struct
import zlib

import pytest
from harness import BUILD, PROGRAMS
from made_profiles import MS, MadeProfile, message, service_profile
from pytest import approx

CALLS = {"leaf": 27, "once": 1, "countdown": 20, "ping": 12, "pong": 12}


def run_with_pg(box, *flags):
    program = box.build("reports/gprof_subject.c", "-pg", *flags, name="app")
    box.run(program)
    return program


def gprof_flat(box, *files):
    """Self seconds and calls by name."""
    table = re.findall(r"^ *[\d.]+ +[\d.]+ +([\d.]+) +(?:(\d+) +[\d.]+ +[\d.]+ +)?(\S+)$",
                       box.run("gprof", "-b", "-p", *files).stdout, re.M)
    return {name: (float(seconds), int(calls or 0)) for seconds, calls, name in table}


def calls_of(report):
    return {f["name"]: f["calls"] for f in report.json["functions"] if f["calls"]}


@pytest.mark.parametrize("flags", [["-O2"], ["-O0", "-no-pie", "-fno-pie"]])
def test_pg_files_give_gprofs_calls_and_times(box, bits, flags):
    run_with_pg(box, bits, *flags)
    report = box.report("./app", "gmon.out")
    assert {name: calls_of(report)[name] for name in CALLS} == CALLS
    theirs = gprof_flat(box, "app")
    assert theirs["leaf"][0] > 0
    # gprof gives a tick in the PLT to the symbol before it.
    in_stubs = [f["self_seconds"] for f in report.json["functions"]
                if f["name"].endswith("@plt") or f["name"] == "_init"]
    assert sum(in_stubs) == approx(theirs.pop("_init", [0])[0], abs=0.0051)
    for name, (seconds, calls) in theirs.items():
        ours = report.function(name)
        assert ours["self_seconds"] == approx(seconds, abs=0.0051)  # gprof prints two decimals.
        assert (ours["calls"] or 0) - (ours["recursive_calls"] or 0) == calls

    primaries = re.findall(r"^\[\d+\] +[\d.]+ +([\d.]+) +([\d.]+) +[\d+]* +(?!_init)(\w+) ",
                           box.run("gprof", "-b", "-q", "app").stdout, re.M)
    assert len(primaries) >= 6
    for own, children, name in primaries:
        assert report.function(name)["total_seconds"] == approx(float(own) + float(children),
                                                                abs=0.0101)
    assert report.function("ping")["cycle"] == report.function("pong")["cycle"] == 1
    assert sum(seconds for _, seconds in report.stacks()) == approx(
        report.summary["sampled_seconds"], abs=1e-4)
    text = box.sprof("report", "-b", "-p", "-q", "-l", "gmon.out", "./app").stdout
    assert "estimates" in text and "ping <cycle 1>" in text and " 5+15 " in text
    assert "gprof_subject.c:" in text
    assert re.search(r"% +3 +21 +1 +p[io]ng, p[io]ng$", text, re.M)


def parse_gmon(data, word):
    """The histogram and the arcs of a file from gcc -pg."""
    low, high, count, _, _ = struct.unpack_from(f"<{word}{word}II16s", data, 21)
    start = 21 + struct.calcsize(f"<{word}{word}II16s")
    arcs = [arc[1:] for arc in struct.iter_unpack(f"<B{word}{word}I", data[start + 2 * count:])]
    return low, high, data[start:start + 2 * count], arcs


def test_untagged_layouts_read_like_the_tagged_one(box, bits):
    run_with_pg(box, bits)
    expected = box.report("app", "gmon.out")
    word = "Q" if bits == "-m64" else "I"
    low, high, bins, arcs = parse_gmon((box.path / "gmon.out").read_bytes(), word)
    short = struct.calcsize(f"<{word}{word}I")
    headers = {
        "old": struct.pack(f"<{word}{word}I", low, high, short + len(bins)) + bins,
        "4.4": struct.pack(f"<{word}{word}III12x", low, high, short + 20 + len(bins), 0x51879, 50)
        + bins,
        "arcs": struct.pack(f"<{word}{word}I", 0, 0, short),
    }
    # With a multiple of 30 arcs, the size of the file fits both widths of count.
    for padded in (arcs, arcs + [(*arcs[0][:2], 0)] * (30 - len(arcs))):
        for (layout, header), count in itertools.product(headers.items(), {"I", word}):
            body = b"".join(struct.pack(f"<{word}{word}{count}", *arc) for arc in padded)
            (box.path / "bsd.out").write_bytes(header + body)
            report = box.report("app", "bsd.out")
            assert calls_of(report) == calls_of(expected), (layout, count)
            seconds = expected.function("leaf")["self_seconds"]
            assert report.function("leaf")["self_seconds"] == approx(
                {"old": seconds, "4.4": 2 * seconds, "arcs": None}[layout])


def test_the_executable_is_found_or_asked_for_and_must_fit(box):
    program = run_with_pg(box)
    rebuilt = box.build("reports/gprof_subject.c", "-pg", "-DPADDING=1", name="rebuilt")
    narrow = box.build("reports/gprof_subject.c", "-pg", "-m32", name="narrow")
    for wrong in (rebuilt, narrow, shutil.which("ls")):
        assert "does not fit" in box.sprof("report", wrong, "gmon.out", status=1).stderr

    assert "names are from app" in box.sprof("report").stdout
    shutil.copy(program, box.path / "a.out")
    assert "names are from a.out" in box.sprof("report").stdout
    shutil.copy(rebuilt, box.path / "a.out")
    assert "names are from app" in box.sprof("report").stdout
    program.unlink()
    assert "sprof report PROGRAM gmon.out" in box.sprof("report", status=1).stderr


def test_sum_writes_a_file_that_gprof_reads(box):
    run_with_pg(box)
    shutil.copy(box.path / "gmon.out", box.path / "second.out")
    box.sprof("report", "-s", "app", "gmon.out", "second.out")
    box.sprof("report", "-s", "app", "gmon.sum", "gmon.out")
    seconds, calls = gprof_flat(box, "app", "gmon.out")["leaf"]
    assert gprof_flat(box, "app", "gmon.sum")["leaf"] == (approx(3 * seconds, abs=0.03), 3 * calls)


def test_ld_profile_files_and_glibcs_command_line(box, bits):
    box.build("reports/library.c", bits, "-shared", "-fPIC", "-Wl,-soname,libwork.so.1",
              name="libwork.so.1")
    box.run("gcc", bits, "-DCALLER", f"-I{PROGRAMS}", PROGRAMS / "reports/library.c",
            "./libwork.so.1", "-o", "caller")
    for _ in range(2):
        box.run("./caller", env=dict(LD_LIBRARY_PATH=".", LD_PROFILE="libwork.so.1",
                                     LD_PROFILE_OUTPUT="."))
    report = box.report("libwork.so.1", "libwork.so.1.profile")
    assert calls_of(report) == {"library_entry": 50, "library_work": 150}
    assert report.hottest() == "library_work"
    pairs = box.sprof("-c", "libwork.so.1", "libwork.so.1.profile").stdout
    assert re.search(r"^library_entry +library_work +150$", pairs, re.M)
    assert "from library_entry" in box.sprof("-q", "./libwork.so.1").stdout
    flat = box.sprof("-p", "libwork.so.1", "libwork.so.1.profile").stdout
    assert "library_entry" in flat and "from library_entry" not in flat
    assert "does not fit" in box.sprof("report", "caller", "libwork.so.1.profile", status=1).stderr


def test_go_profiles_give_pprofs_top_ten(box):
    go = dict(GOCACHE=str(BUILD / "go-cache"), GOFLAGS="-buildvcs=false", GOPROXY="off")
    box.run("go", "run", PROGRAMS / "reports/go_subject.go", env=go)

    def top_ten(file, unit):
        text = box.run("go", "tool", "pprof", "-top", "-nodecount=10", "-nodefraction=0",
                       f"-unit={unit}", file, env=go).stdout
        row = rf"^ *(\d+){unit} +\S+% +\S+% +(\d+){unit} +\S+% +(.+?)(?: \((?:partial-)?inline\))?$"
        table = re.findall(row, text, re.M)
        return [(name, int(flat), int(total)) for flat, total, name in table]

    (box.path / "plain.pb").write_bytes(gzip.decompress((box.path / "cpu.pprof").read_bytes()))
    for file in ("cpu.pprof", "plain.pb"):
        ours = [(f["name"], round(f["self_seconds"] * 1000), round(f["total_seconds"] * 1000))
                for f in box.report(file).json["functions"][:10]]
        assert ours == top_ten("cpu.pprof", "ms")

    largest = box.report("heap.pprof").json["functions"][0]
    assert (largest["name"], largest["self_value"]) == top_ten("heap.pprof", "B")[0][:2]
    assert largest["self_seconds"] is None
    assert box.report("heap.pprof", "--sample-type", "alloc_objects").summary["unit"] == "count"
    assert "cannot be added" in box.sprof("report", "cpu.pprof", "heap.pprof", status=1).stderr


def test_bare_addresses_in_pprof_are_named_from_the_binary(box):
    program = box.build("reports/phases.c")
    address = int(re.search(r"(\w+) t solve", box.run("nm", program).stdout)[1], 16)
    base = 0x55AA_0000_0000
    (box.path / "bare.pb").write_bytes(message(
        (1, message((1, 1), (2, 2))), (2, message((1, 70), (2, 250))),
        (3, message((1, 9), (2, base + 0x1000), (3, base + 0x2000), (4, 0x1000), (5, 3))),
        (4, message((1, 70), (2, 9), (3, base + address + 1))),
        *[(6, text) for text in (b"", b"cpu", b"milliseconds", b"/elsewhere/phases")]))
    assert box.report("bare.pb").hottest() == f"phases+{address + 1:#x}"
    assert box.report("bare.pb", program).function("solve")["self_seconds"] == 0.25


@pytest.mark.parametrize("text", [
    b"main;do work 3000\nmain 1000\n",
    b"main;do work 3000\r\n\r\nmain 1000",
    b"main;do work 3000\rmain 1000\r",
    b"\xef\xbb\xbf\n# a comment\nmain;do work\t1000 \n  \nmain  1000\nmain;do work 2000.0\n",
    b"# interval: 100\nmain;do work 3000\n  #\tsum; 4000\n#total 4000\n// runs 2\nmain 1000\n",
    b"## run 1\n#main;do work 500\nmain;do work 3000 # run 2\nmain 1000\n",
    gzip.compress(b"main;do work 3000\n", mtime=0) + gzip.compress(b"main 1000\n", mtime=0),
])
def test_folded_text_as_people_save_it(box, text):
    (box.path / "stacks").write_bytes(text)
    stacks = sorted(box.report("stacks").stacks())
    assert stacks == [(["main"], 0.001), (["main", "do work"], 0.003)]


def test_folded_names_may_hold_hashes_and_numbers(box):
    (box.path / "stacks").write_text(
        "#<Class:A>;new 1000\nmain;{lambda#2} 2000\nmain;step 2 3000\n")
    report = box.report("stacks")
    assert sorted(report.stacks()) == [(["#<Class:A>", "new"], 0.001), (["main", "step 2"], 0.003),
                                       (["main", "{lambda#2}"], 0.002)]
    assert "line 1 is read as a stack" in report.summary["notes"][-1]


def test_two_weights_a_line_are_never_read_as_one(box):
    (box.path / "two").write_text("# before after 2\nmain;work 1000 3000\r\nmain;f 1 500 0\r\n")
    assert "sprof diff" in box.sprof("report", "two", status=1).stderr
    for column, stacks in [("before", {"work": 0.001, "f 1": 0.0005}), ("after", {"work": 0.003}),
                           ("single", {"work 1000": 0.003})]:
        report = box.report("two", "--sample-type", column)
        assert {frames[-1]: seconds for frames, seconds in report.stacks()} == stacks
    assert sorted(box.sprof("diff", "two", "--format", "folded").stdout.splitlines()) == [
        "main;f 1 500 0", "main;work 1000 3000"]


@pytest.mark.parametrize("pipe", ["-", "/dev/stdin"])
def test_folded_weights_may_be_samples_and_come_through_a_pipe(box, pipe):
    text = box.sprof("report", pipe, "--rate", "100", input="gmon;work 250\n").stdout
    assert "2.500s of CPU time, 250 samples at 100 Hz" in text


def test_filters_are_not_dropped_in_silence_for_coverage(box):
    box.run("gcc", "--coverage", "-c", PROGRAMS / "coverage/plugin.c")
    result = box.sprof("report", "plugin.gcno", "--focus", "main")
    assert "plugin.c" in result.stdout and "--focus main does not apply" in result.stderr


def gzip_bomb():
    packer = zlib.compressobj(wbits=31)
    return (packer.compress(bytes(1 << 20)) + packer.flush()) * 600


def name_bomb():
    functions = [(5, message((1, number), (2, 1))) for number in range(1, 1000)]
    return message((1, b""), *functions, (6, b""), (6, b"x" * (1 << 20)))


GOOD = service_profile().encode()
BAD_FILES = {
    "empty": (b"", "it is empty"),
    "prose": (b"Dear reader,\nhello\n", "line 1 is not"),
    "negative weight": (b"main 5\nmain;f -3\n", "line 2 is not"),
    "huge weight": (b"main 99999999999999999\n", "too large"),
    "utf-16": ("main 5\n".encode("utf-16"), "UTF-16"),
    "picture": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not a profile"),
    "perf": (b"PERFILE2" + bytes(100), "perf script"),
    "lcov": (b"TN:\nSF:a.c\nend_of_record\n", "genhtml"),
    "cut gzip": (gzip.compress(GOOD)[:-20], "cut short"),
    "damaged gzip": (gzip.compress(GOOD)[:-8] + bytes(8), "damaged"),
    "cut pprof": (GOOD[:-3], "cut short"),
    "dangling id": (GOOD + message((2, message((1, [999]), (2, [1, 1])))), "id 999"),
    "negative value": (MadeProfile().add("main", cpu=-MS).encode(), "negative"),
    "overflow": (MadeProfile().add("a", cpu=2**61).add("b", cpu=2**61).encode(), "2^62"),
    "gzip bomb": (gzip_bomb, "limit of 512 MiB"),
    "name bomb": (name_bomb, "limit of 512 MiB"),
    "cut gmon": (b"gmon\1\0\0\0" + bytes(12) + b"\1\2\3", "cut short"),
    "gmon tag": (b"gmon\1\0\0\0" + bytes(12) + b"\7", "unknown record tag 7"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_gets_one_line_with_the_cause(box, kind):
    contents, cause = BAD_FILES[kind]
    (box.path / "bad").write_bytes(contents() if callable(contents) else contents)
    result = box.sprof("report", "bad", status=1)
    assert result.stderr.startswith("sprof: cannot read bad: ") and cause in result.stderr
    assert result.stderr.count("\n") == 1 and result.stdout == ""


def test_what_is_not_a_readable_file(box):
    assert "sprof run" in box.sprof("report", status=1).stderr
    assert "directory" in box.sprof("report", ".", status=1).stderr
    with open(box.path / "huge", "wb") as huge:
        huge.truncate(1 << 40)
    assert "limit of 512 MiB" in box.sprof("report", "huge", status=1).stderr
