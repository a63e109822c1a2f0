"""Real recordings: the two files under their real readers, and the views that need binaries."""

import http.server
import json
import os
import re
import shutil
import stat

import pytest
from harness import PROGRAMS, ROOT, wait_until
from pytest import approx
from report_tools import gprof_seconds


def record(box, *seconds, flags=(), options=()):
    program = box.build("reports/phases.c", *flags)
    return box.sprof("run", *options, program, *(seconds or (0.12, 0.06, 0.03)))


@pytest.mark.parametrize("linking", [["-pie"], ["-no-pie", "-fno-pie"]])
def test_gprof_and_pprof_read_the_two_files(box, bits, linking):
    record(box, flags=[bits, *linking])
    report = box.report()
    by_gprof = gprof_seconds(box, "phases", "gmon.out")
    top = box.run("go", "tool", "pprof", "-top", "-unit=ns", "gmon.out.pb.gz").stdout
    with_kernel = box.report("--kernel")  # pprof shows every frame that the file has.
    assert "File: phases" in top and "Type: cpu" in top
    for name, seconds in dict(parse=0.12, solve=0.06, render=0.03).items():
        ours = report.function(name)
        assert ours["self_seconds"] == approx(seconds, abs=0.03)
        assert by_gprof[name] == approx(ours["self_seconds"], abs=0.0062)  # Rounding and a tick.
        flat, total = re.search(rf"(\d+)ns .* (\d+)ns .* {name}$", top, re.M).groups()
        assert (int(flat) / 1e9, int(total) / 1e9) == approx(
            (with_kernel.function(name)["self_seconds"], ours["total_seconds"]))
    # Samples are not calls.
    assert not re.search(r"\d/\d", box.run("gprof", "-b", "-q", "phases").stdout)


def test_gmon_export_of_a_library(box, bits):
    box.build("reports/library.c", bits, "-shared", "-fPIC", name="libwork.so")
    box.run("gcc", bits, "-DCALLER", f"-I{PROGRAMS}", PROGRAMS / "reports/library.c",
            "./libwork.so", "-o", "caller")
    box.sprof("run", "./caller")
    box.sprof("report", "--format", "gmon", "--module", "libwork*", "-o", "library.out")
    seconds = box.report().function("library_work")["self_seconds"]
    assert seconds > 0.1
    assert gprof_seconds(box, "libwork.so", "library.out")["library_work"] == approx(
        seconds, abs=0.0062)


def test_a_pair_is_only_ever_its_own(box):
    record(box)
    record(box, 0.01, 0.01, 0.1)
    assert (box.report().hottest(), box.report("gmon.out.old").hottest()) == ("render", "parse")
    assert box.report("gmon.out", "gmon.out.pb.gz").summary == box.report().summary

    rebuilt = box.build("reports/phases.c", "-O1", name="rebuilt")
    assert "build id" in box.sprof("report", rebuilt, "gmon.out", status=1).stderr
    rebuilt.unlink()
    shutil.copy(box.path / "gmon.out.old.pb.gz", box.path / "gmon.out.pb.gz")
    report = box.report("phases", "gmon.out")
    assert report.hottest() == "render"
    assert any("another recording" in note for note in report.summary["notes"])
    (box.path / "phases").unlink()
    assert "another recording" in box.sprof("report", status=1).stderr


def test_a_checkpoint_is_found_unless_it_is_older(box):
    record(box, options=["-o", "other"])
    record(box, 0.01, 0.01, 0.1)
    checkpoint = shutil.copy(box.path / "other.pb.gz", box.path / "gmon.out.partial.pb.gz")
    assert (box.report().hottest(), box.report().summary["checkpoint"]) == ("parse", True)
    assert "newer than gmon.out" in box.sprof("report").stdout
    os.utime(checkpoint, (0, 0))
    assert box.report().hottest() == "render"
    (box.path / "gmon.out").unlink()
    assert box.report().hottest() == "parse"


def test_a_pipe_is_written_to_and_not_replaced(box):
    os.mkfifo(box.path / "pipe")
    reader = box.start("cat", "pipe")
    record(box, 0.01, 0, 0, options=["-o", "pipe"])
    assert reader.communicate(timeout=20)[0].startswith("gmon")
    assert stat.S_ISFIFO((box.path / "pipe").stat().st_mode)
    assert sorted(path.name for path in box.path.iterdir()) == ["phases", "pipe"]


def test_annotate_shows_source_and_instructions(box, bits):
    record(box, flags=[bits])
    text = box.sprof("report", "--annotate", "parse").stdout
    assert re.search(r"^ *[\d.]+m?s +[\d.]+% +\d+ .* // The hot line of parse", text, re.M)
    assert "instruction " not in text

    text = box.sprof("report", "--annotate", "parse", "--disassemble").stdout
    rows = re.findall(r"^(?: *[\d.]+m?s +[\d.]+% +(\d+))?.*? (0x\w+)  [a-z]", text, re.M)
    listing = box.run("objdump", "--disassemble=parse", "--no-show-raw-insn", "phases").stdout
    assert [int(address, 16) for _, address in rows] == [
        int(address, 16) for address in re.findall(r"^ +(\w+):\t", listing, re.M)]
    assert sum(int(count or 0) for count, _ in rows) == box.report(
        "--no-inline").function("parse")["self_samples"]

    box.build("reports/phases.c", bits, "-O1")
    assert "another build id" in box.sprof("report", "--annotate", "parse", "--disassemble").stdout


def test_annotate_disassembles_where_there_is_no_source(box):
    record(box, flags=["-g0"])
    assert re.search(r"% +\d+ .* 0x\w+  [a-z]", box.sprof("report", "--annotate", "parse").stdout)


def test_regions_and_the_overflow_bin(box):
    program = box.build("reports/phases.c")
    start, size = (int(word, 16) for word in
                   re.search(r"(\w+) (\w+) t solve", box.run("nm", "-S", program).stdout).groups())
    record(box, options=["--region", f"{start:x}-{start + size:x}:8192", "--counter-bits", "16"])
    report = box.report("--histogram", "--no-inline")
    region, = report.json["regions"]
    inside = report.function("solve")["self_samples"]
    assert sum(each["samples"] for each in region["bins"]) == inside > 0
    assert report.summary["overflow_samples"] == report.summary["samples"] - inside
    text = box.sprof("report", "--histogram").stdout
    assert re.search(rf"8192 +16 +{start:#x}-{start + size:#x} +phases", text) and "solve" in text


def test_diff_of_a_rebuild_flags_the_function_that_doubled_and_no_other(box):
    record(box, 0.25, 0.25, 0.25, options=["-o", "before"])
    record(box, 0.25, 0.5, 0.25, flags=["-O1"], options=["-o", "after"])
    document = json.loads(box.sprof("diff", "before", "after", "--format", "json").stdout)
    flagged, = [f for f in document["functions"] if f["self"]["significant"]]
    assert (flagged["name"], flagged["self"]["change"]) == ("solve", approx(0.25, abs=0.06))


def test_recordings_at_different_rates_add_up(box):
    for rank, frequency in enumerate((250, 2000)):
        record(box, options=["-F", frequency, "-o", f"rank{rank}", "--label", f"rank={rank}"])
    files = sorted(box.path.glob("rank*"))
    parts = [box.report(f"rank{rank}").function("parse")["self_seconds"] for rank in (0, 1)]
    assert box.report(*files).function("parse")["self_seconds"] == approx(sum(parts))
    respelled = box.report("rank0", "./rank0.pb.gz")
    assert respelled.function("parse")["self_seconds"] == approx(parts[0])
    assert box.report(*files, "--label", "rank=1").function("parse")["self_seconds"] == parts[1]


def test_the_documented_loop_uploads_each_interval(box):
    uploads = []

    class Store(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            uploads.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    page = (ROOT / "docs" / "many-machines.md").read_text()
    loop = re.search(r"```sh\n(while .*?)```", page, re.S)[1]
    (box.path / "spool").mkdir()
    record(box, 0.5, 0, 0, options=["--every", "0.2", "-o", "spool/app.%n"])
    written = len(list(box.path.glob("spool/*.pb.gz")))
    with http.server.HTTPServer(("127.0.0.1", 0), Store) as server:
        server.timeout = 20
        box.start("sh", "-c", loop, env=dict(PYROSCOPE=f"http://127.0.0.1:{server.server_port}",
                                             no_proxy="127.0.0.1"))
        for _ in range(written):
            server.handle_request()
    wait_until(lambda: not os.listdir(box.path / "spool"), "the spool is empty")

    assert len(uploads) == written >= 2
    for number, (path, body) in enumerate(uploads):
        assert re.fullmatch(r"/ingest\?name=app&format=pprof&from=\d+&until=\d+", path)
        (box.path / f"upload{number}").write_bytes(body)
    top = box.run("go", "tool", "pprof", "-top", "-unit=ns", *box.path.glob("upload*")).stdout
    assert int(re.search(r"(\d+)ns .* parse$", top, re.M)[1]) / 1e9 == approx(0.5, abs=0.1)
