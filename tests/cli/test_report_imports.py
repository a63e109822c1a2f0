"""Files that perf and gperftools wrote, against those tools' own reports."""

import gzip
import json
import os
import struct
from collections import Counter

import pytest
from made_perf_text import LAYOUTS
from made_profiles import MadeProfile
from pytest import approx

SUBJECT = "reports/many_functions.c"
RECORD = ["perf", "record", "-N", "-q", "-o", "perf.data"]


def record(box, *options, bits="-m64"):
    box.drop_privileges()
    program = box.build(SUBJECT, bits, "-fno-omit-frame-pointer", name="my app")
    box.run(*RECORD, "--user-callchains", *options, program)


def save_script(box, *options):
    text = box.run("perf", "script", "-i", "perf.data", *options).stdout
    (box.path / "perf.txt").write_text(text)
    return text


def perfs_counts(box, key="sym", column="sample"):
    """What `perf report` gives each symbol or thread, without the addresses that it cannot name."""
    text = box.run("perf", "report", "--stdio", "-q", "--no-children", "-g", "none", "-t", "\t",
                   "-i", "perf.data", "-F", f"{column},{key}").stdout
    counts = Counter()
    for count, name in (row.split("\t") for row in text.splitlines() if row.strip()):
        counts[name.strip().removeprefix("[.] ").removeprefix("[k] ")] += int(count)
    return Counter({name: count for name, count in counts.items() if not name.startswith("0x")})


def assert_top_ten_agree(box, perfs, *arguments, key="self_samples"):
    ours = Counter()
    for function in box.report("--no-inline", *arguments).json["functions"]:
        if not function["name"].startswith("["):
            ours[function["name"]] += function[key]
    assert len(perfs) >= 10
    assert [n for _, n in ours.most_common(10)] == [n for _, n in perfs.most_common(10)]
    assert all(ours[name] == count for name, count in perfs.most_common(10))


@pytest.mark.parametrize("bits, options", [
    ("-m64", []), ("-m32", ["-g"]), ("-m64", ["--call-graph", "dwarf,1024"])])
def test_data_and_text_have_the_top_ten_of_perf_report(box, bits, options):
    record(box, "-e", "cpu-clock:u", "-F", 2000, *options, bits=bits)
    perfs = perfs_counts(box)
    save_script(box)
    for file in ("perf.data", "perf.txt"):
        assert_top_ten_agree(box, perfs, file)
        report = box.report(file)
        work = report.function("work12")
        assert work["module"] == "my app"
        assert work["self_seconds"] == approx(perfs["work12"] / 2000)
        if options:
            assert report.function("second_half")["total_seconds"] >= work["self_seconds"]
        else:
            assert any("perf record -g" in note for note in report.summary["notes"])


@pytest.mark.parametrize("chains", [[], ["-g"]])
def test_the_fields_that_users_choose(box, chains):
    record(box, "-e", "task-clock:u", "-F", 2000, "--sample-cpu", "-k", "monotonic", *chains)
    perfs = perfs_counts(box)
    in_thread = perfs_counts(box, "comm")["pool 12: io"]
    for options in ["--header --show-task-events --show-mmap-events", "--ns -F +pid,+misc,+tod",
                    "--reltime -F -period", "-F -time", "-F -event,-cpu", "-F +srcline",
                    "-F comm,pid,tid,ip,sym", "-F comm,tid,period,ip,sym,dso", "-F ip,sym"]:
        save_script(box, *options.split())
        assert_top_ten_agree(box, perfs, "perf.txt")
        if options != "-F ip,sym":
            summary = box.report("perf.txt", "--thread", "pool 12: io").summary
            assert summary["samples"] == in_thread, options
            assert not any("skipped" in note for note in summary["notes"]), options


def test_times_threads_and_events(box):
    record(box, "-g", "-e", "cpu-clock:u", "-e", "page-faults/period=1/u")
    rows = [row.split() for row in save_script(box, "-G", "-F", "time,event").splitlines()]
    times = [float(time[:-1]) for time, event in rows if event.startswith("cpu-clock")]
    whole = box.report("perf.data")
    assert whole.summary["samples"] == len(times)
    faults = box.report("perf.data", "--sample-type", "page-faults")
    assert faults.function("touch")["self_value"] == approx(100, abs=2)

    # The second half runs on its own thread, after the first.
    first, second = (box.report("perf.data", "--focus", name).summary["samples"]
                     for name in ("first_half", "second_half"))
    start = float(rows[0][0][:-1])
    early = box.report("perf.data", "--to", f"{times[first // 2] - start:.6f}")
    assert early.summary["samples"] == approx(first // 2, abs=3)
    late = box.report("perf.data", "--from", f"{times[-second // 2] - start:.6f}")
    assert "first_half" not in [function["name"] for function in late.json["functions"]]
    assert "pool 12: io" in box.sprof("report", "--threads", "perf.data").stdout


def test_files_as_they_are_passed_around(box):
    record(box, "-e", "cpu-clock:u", "-g")
    text = save_script(box, "--ns", "-F", "+pid", "--no-inline")
    expected = box.report("perf.data").json
    variants = {"data.gz": gzip.compress((box.path / "perf.data").read_bytes()),
                "text.gz": gzip.compress(text.encode()),
                "windows": text.replace("\n", "\r\n").encode("utf-8-sig"),
                "returns": text.replace("\n", "\r").encode(),
                "pasted": text.expandtabs().rstrip().encode()}
    for name, contents in variants.items():
        (box.path / name).write_bytes(contents)
        assert box.report(name).json == expected, name
    assert json.loads(box.sprof("report", "--format", "json", "-", input=text).stdout) == expected
    both = box.report("perf.data", "perf.txt")
    assert both.summary["samples"] == 2 * expected["summary"]["samples"]

    without_perf = box.sprof("report", "perf.data", env={"PATH": "/none"}, status=1)
    assert "install perf" in without_perf.stderr


def test_differences_between_times_are_not_taken_for_times(box):
    record(box, "-e", "cpu-clock:u")
    save_script(box, "--deltatime", "--ns")
    assert any("times are left out" in note for note in box.report("perf.txt").summary["notes"])


def test_data_as_a_directory_or_a_stream(box):
    record(box, "-e", "cpu-clock:u", "--threads")
    assert (box.path / "perf.data").is_dir()
    assert_top_ten_agree(box, perfs_counts(box), "perf.data")
    piped = box.run("sh", "-c", 'perf record -N -e cpu-clock:u -o - "./my app" | "$0" report -',
                    box.executable)
    assert "work12" in piped.stdout


def test_data_that_perf_refuses(box):
    record(box, "-e", "cpu-clock:u")
    data = box.path / "perf.data"
    (box.path / "cut").write_bytes(data.read_bytes()[:200])
    assert "'perf script'" in box.sprof("report", "cut", status=1).stderr
    if box.user is None:
        pytest.skip("only root can give a file to another user")
    data.chmod(0o644)
    os.chown(data, 1, 1)
    assert "make a copy" in box.sprof("report", data, status=1).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may sample the kernel")
def test_kernel_functions_have_the_counts_of_perf_report(box):
    box.run(*RECORD, *"-g -e cpu-clock dd if=/dev/zero of=/dev/null count=300000".split())
    assert_top_ten_agree(box, perfs_counts(box), "--kernel", "--full-names", "perf.data")


def layout(box, name, *options):
    (box.path / "perf.txt").write_text(LAYOUTS[name])
    return box.report("perf.txt", *options)


def test_text_of_an_old_perf_with_kernel_and_generated_code(box):
    assert any("--rate" in note for note in layout(box, "old").summary["notes"])
    report = layout(box, "old", "--kernel", "--rate", 100, "--thread", "Web Content 2")
    assert {f["full_name"]: (f["kind"], f["module"]) for f in report.json["functions"]} == {
        "clear_page": ("kernel", "[kernel]"), "Lapp/Main;::loop": ("jit", "[generated]"),
        "[libvm.so]": ("native", "libvm.so"), "[unknown]": ("marker", None),
        "run(int, void (*)(int)) const": ("native", "app")}
    assert report.function("clear_page")["kernel_seconds"] == 0.01


def test_text_of_a_hybrid_processor(box):
    report = layout(box, "hybrid")
    assert report.summary["measure"] == "cycles"
    assert {f["name"]: (f["self_value"], f["module"]) for f in report.json["functions"]} == {
        "f": (1000, "app"), "g": (3000, "app")}
    instructions = layout(box, "hybrid", "--sample-type", "instructions:u")
    assert instructions.function("g")["self_value"] == 50


def test_text_with_a_tracepoint_losses_and_warnings(box):
    report = layout(box, "tracepoint", "--kernel", "--thread", "postgres: io")
    assert (report.summary["measure"], report.summary["lost_samples"]) == ("sched:sched_switch", 17)
    assert report.function("ext4_sync")["kind"] == "kernel"
    assert report.function("flush")["total_value"] == 1
    assert any(note.startswith("2 of the lines") for note in report.summary["notes"])


def test_a_thread_may_be_named_like_a_comment(box):
    (box.path / "perf.txt").write_text("# 2 7 1.000000: 5000 cpu-clock:\n\t10 f (/opt/app)\n")
    assert box.report("perf.txt", "--thread", "# 2").stacks() == [(["f"], 5e-6)]


def test_text_with_inlined_calls_or_data_addresses(box):
    assert layout(box, "inlined").stacks() == [(["_start", "start", "outer", "inner"], 0.001)]
    assert layout(box, "inlined", "--no-inline").hottest() == "outer"
    assert "util.h:3" in box.sprof("report", "--lines", "perf.txt").stdout
    assert layout(box, "data address").function("touch")["self_value"] == 1


def test_gperftools_profile_has_the_counts_of_its_own_pprof(box):
    box.drop_privileges()
    program = box.build(SUBJECT, "-Wl,--no-as-needed", "-lprofiler")
    box.run(program, env={"CPUPROFILE": "cpu.prof", "CPUPROFILE_FREQUENCY": "1000"})
    text = box.run("google-pprof", "--text", program, "cpu.prof").stdout
    rows = [row.split() for row in text.splitlines()[1:]]
    theirs = {row[5]: (int(row[0]), int(row[3])) for row in rows if row[5].startswith("work")}
    report = box.report("cpu.prof")
    assert report.summary["samples"] == int(text.split()[1]) and theirs
    for name, (own, total) in theirs.items():
        function = report.function(name)
        assert (function["self_samples"], function["total_seconds"]) == (own, approx(total / 1000))
    assert report.function("second_half")["total_seconds"] > 0
    assert any("below 1000 Hz" in note for note in report.summary["notes"])


def test_gperftools_profile_of_a_32_bit_program(box):
    """Debian has no 32-bit libprofiler beside the 64-bit one, so this lays out the same records."""
    program = box.build(SUBJECT, "-m32")
    rows = [row.split() for row in box.run("nm", program).stdout.splitlines()]
    symbols = {row[-1]: row[0] for row in rows}
    leaf, caller = (0x56550000 + int(symbols[name], 16) for name in ("work3", "first_half"))
    words = [0, 3, 0, 10000, 0, 7, 3, leaf, leaf, caller + 1, 0, 1, 0]
    maps = f"build={program}\n56550000-56560000 r-xp 00000000 00:00 1    $build\n"
    (box.path / "cpu.prof").write_bytes(struct.pack("<13I", *words) + maps.encode())
    assert box.report("cpu.prof").stacks() == [(["first_half", "work3"], 0.07)]


SAMPLE = "app 7 1.000000: {} {}: {}\n"
FRAME = "     55d0c0001130 f (/opt/app)"
REFUSED = {
    "heap text": ("heap profile:  1: 8 [ 1: 8] @ heapprofile\n  1: 8 [ 1: 8] @ 0x4005d6\n",
                  "-proto"),
    "goroutines": ("goroutine profile: total 1\n1 @ 0x43a0c5 0x4068f3\n", "legacy"),
    "jemalloc": ("heap_v2/524288\n  t*: 1: 8 [0: 0]\n", "jeprof"),
    "dtrace": ("CPU     ID   FUNCTION:NAME\n  0  64091   :tick-60s\n\n"
               "              libc.so.1`read+0x15\n              app`main+0x2a\n"
               "               12\n", "stackcollapse.pl"),
    "bpftrace": ("Attaching 1 probe...\n\n@[\n    read+18\n    main+42\n]: 12\n", "-bpftrace.pl"),
    "flight recorder": ("FLR\0\0\2\0\1", "jfrconv"),
    "perf report": ("#\n# Samples: 75  of event 'cycles'\n#\n"
                    "    10.67%  sh                    bc    [.] main\n", "'perf report'"),
    "assembly": ("main:\n\tadd eax, ebx\n", "line 1 is not"),
    "no mappings": (struct.pack("<11Q", 0, 3, 0, 10000, 0, 1, 1, 16, 0, 1, 0).decode(), "-proto"),
    "no addresses": (SAMPLE.format(1, "cycles", ""), "-F +ip"),
    "huge periods": (SAMPLE.format(2**61, "cycles", FRAME) * 2, "2^62"),
    "many events": ("".join(SAMPLE.format(1, f"r{n}", FRAME) for n in range(300)), "254 kinds"),
    "long line": (SAMPLE.format(1, "cycles", FRAME) + "x" * (2 << 20), "line 2 is over the limit"),
    "deep stack": (SAMPLE.format(1, "cycles", "") + "\t10 f\n" * 100_001, "100000 frames"),
    "unfinished": (struct.pack("<8Q", 0, 3, 0, 10000, 0, 1, 1, 0x10).decode(), "cut short"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_what_cannot_be_read_is_named(box, kind):
    text, advice = REFUSED[kind]
    (box.path / "other").write_text(text)
    error = box.sprof("report", "other", status=1).stderr
    assert advice in error and error.count("\n") == 1


def test_a_profile_whose_bytes_look_like_other_tools_text(box):
    profile = MadeProfile()
    for name in "x\n@[", "x\n\tapp`main", "x\n# Samples: 1":
        profile.add([[name]], samples=1, cpu=1000)
    assert box.report(profile.save(box.path / "names.pb.gz")).summary["samples"] == 3
