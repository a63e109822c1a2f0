"""Names that the recording lacked, from a debuginfod store in a directory, or from a named file."""

import json
import re
import shutil

import pytest


@pytest.fixture
def store(box, bits):
    """Records a stripped program, and gives the directory where its files would be served."""
    program = box.build("reports/phases.c", bits, name="whole")
    box.run("objcopy", "--only-keep-debug", program, "debuginfo")
    box.run("strip", program, "-o", "phases")
    box.sprof("run", "-q", "./phases", 0.05, 0, 0)
    build_id = re.search(r"Build ID: (\w+)", box.run("readelf", "-n", program).stdout)[1]
    directory = box.path / "server" / "buildid" / build_id
    directory.mkdir(parents=True)
    return directory


def sprof(box, *arguments, cache="cache"):
    settings = dict(DEBUGINFOD_URLS=f"file://{box.path}/server",
                    DEBUGINFOD_CACHE_PATH=str(box.path / cache))
    return box.sprof(*arguments, env=settings).stdout


def hottest(text):
    function = next(f for f in json.loads(text)["functions"] if not f["name"].startswith("["))
    return function["name"], (function.get("file") or "").rpartition("/")[2]


def test_names_come_from_the_server_only_when_asked_for(box, store):
    report = ["report", "--format", "json"]
    notes = json.loads(sprof(box, *report, "--debuginfod", cache="first"))["summary"]["notes"]
    assert any(re.match("debuginfod gave no debug data for .*phases", note) for note in notes)

    shutil.copy(box.path / "debuginfo", store)
    assert hottest(sprof(box, *report))[0].startswith("phases+0x")
    assert hottest(sprof(box, *report, "--debuginfod")) == ("parse", "phases.c")
    assert " parse " in sprof(box, "diff", "gmon.out", "gmon.out", "--debuginfod")

    shutil.move(box.path / "phases", box.path / "elsewhere")
    assert hottest(sprof(box, *report, "--debuginfod")) == ("parse", "phases.c")
    shutil.copy(box.path / "elsewhere", store / "executable")
    text = sprof(box, "report", "--debuginfod", "--annotate", "parse", "--disassemble",
                 cache="second")
    assert "The hot line of parse" in text and re.search(r"% +\d+ .* 0x\w+  [a-z]", text)

    for named in ("whole", "debuginfo"):
        assert hottest(sprof(box, *report, named, "gmon.out")) == ("parse", "phases.c")

    box.run("objcopy", "--only-keep-debug", box.build("reports/phases.c", "-O1", name="other"),
            store / "debuginfo")
    assert hottest(sprof(box, *report, "--debuginfod", cache="third"))[0].startswith("phases+0x")


def test_no_server_is_no_answer(box):
    (box.path / "stacks").write_text("main 1\n")
    result = box.sprof("report", "stacks", "--debuginfod", env=dict(DEBUGINFOD_URLS=""), status=1)
    assert "set DEBUGINFOD_URLS" in result.stderr
