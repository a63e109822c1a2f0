"""The views and exports that show when things happened, on one recording of a known program."""

import json
import re
import shutil
import tarfile
import tempfile
from pathlib import Path

import pytest
from harness import ROOT, Box, wait_until
from pytest import approx
from test_report_exports import npm_archive, speedscope_archive
from test_report_html import browser  # noqa: F401
from test_report_views import on_terminal

WITHOUT_TIMES = ROOT / "tests" / "data" / "first_release" / "rank0.out"
PERCENTILES = [f"timed_{name}_seconds" for name in ["min", "p50", "p90", "p99", "max"]]
FIREFOX_PROFILER = "@firefox-devtools/profiler-cli", "0.10.0"


@pytest.fixture(scope="module")
def cast():
    with tempfile.TemporaryDirectory(prefix="sprof-test-") as directory:
        box = Box(Path(directory))
        box.drop_privileges()
        box.sprof("run", "--wall", "--time", "play", "--time", "*_act", box.build("timeline/cast.c"))
        yield box.path / "gmon.out"
        box.close()


def chart(text, thread):
    """A thread's row of activity, and the hottest function in each of its columns."""
    lines = text.splitlines()
    margin = next(line for line in lines if line.startswith("thread ")).index("|")
    row = next(index for index, line in enumerate(lines) if line.startswith(thread))
    key = dict(re.findall(r"^([a-z]) +[\d.]+m?s +(\S+)", text, re.M))
    letters = lines[row + 1] if lines[row + 1].startswith(" ") else ""
    return lines[row][margin:], [key.get(letter) for letter in letters[margin:]]


def test_the_timeline_shows_running_waiting_and_queueing(box, cast):
    text = box.sprof("report", cast, "--timeline").stdout
    assert text.isascii() and "\x1b" not in text
    acts = [name for name in chart(text, "actor")[1] if name in ("first_act", "second_act")]
    assert acts == sorted(acts) and len(set(acts)) == 2
    locked_out = [column for column, glyph in enumerate(chart(text, "waiter")[0]) if glyph == "L"]
    assert len(locked_out) > len(acts) / 2
    rival = chart(text, "rival")[0]
    assert rival.index("Q") >= locked_out[-1]
    assert len(re.findall(r"^extra \d+ +\S*\.{20}", text, re.M)) == 200


def test_the_timeline_zooms(box, cast):
    second, = [call for call in box.report(cast, "--slowest").json["slow_calls"]
               if call["function"] == "second_act"]
    start = round(second["start_seconds"] + 0.01, 3)
    text = box.sprof("report", cast, "--timeline", "--from", start, "--to",
                     f"{start * 1000 + 100}ms", "--thread", "actor").stdout
    first_tick, unit = re.search(r"\|([\d.]+)(m?s)", text).groups()
    assert float(first_tick) / (1000 if unit == "ms" else 1) == approx(start)
    assert "second_act" in text and "first_act" not in text and "A column is 1.00ms" in text


@pytest.mark.parametrize("columns", [30, 80, 200])
@pytest.mark.parametrize("view", ["--timeline", "--slowest"])
def test_time_views_fit_the_terminal(box, cast, view, columns):
    coloured = on_terminal(box, columns, "report", cast, view)
    plain = on_terminal(box, columns, "report", cast, view, NO_COLOR="1", LC_ALL="C")
    assert "\x1b[" in coloured and "\x1b" not in plain and plain.isascii()
    for text in re.sub(r"\x1b\[\d+m", "", coloured), plain:
        assert max(map(len, text.splitlines())) <= columns
    if view == "--timeline":
        assert "193 quieter threads" in plain and "·" in coloured


def test_slowest_lists_timed_callees(box, cast):
    play, *acts = box.report(cast, "--slowest").json["slow_calls"]
    assert play["function"] == "play"
    assert {callee["function"]: callee["seconds"] for callee in play["callees"] if callee["calls"]
            } == {act["function"]: approx(act["seconds"], rel=0.01) for act in acts}
    text = box.sprof("report", cast, "--slowest", "--top", "1").stdout
    assert "Every timed call was kept" in text and "2 shorter calls not shown" in text
    assert re.search(r"running +second_act\n(.*\n)*.*timed +second_act, 1 call", text)


def test_percentiles_are_in_text_json_and_diff(box, cast):
    box.sprof("run", "-F", "0", "--time", "nanosleep@libc*", "-o", "long", "sleep", "0.2")
    box.sprof("run", "-F", "0", "--time", "nanosleep@libc*", "-o", "short", "sleep", "0.002")
    box.sprof("report", "long", "short", "short", "-o", "sum.pb.gz")
    lengths = {}
    for name in "long", "short":
        call, = box.report(name, "--slowest").json["slow_calls"]
        lengths[name] = call["seconds"]
    short, long = sorted(lengths.values())
    summed = box.report("sum.pb.gz").function(call["function"])
    assert [summed[key] for key in PERCENTILES] == approx(
        [short, lengths["short"], long, long, long], rel=0.01)
    row = re.search(r"least +median +p90 +p99 +most.*\n(.*)", box.sprof("report", "sum.pb.gz").stdout)
    assert float(row[1].split()[5].removesuffix("ms")) == approx(long * 1000, rel=0.01)

    changes = json.loads(box.sprof("diff", "long", "short", "--format", "json").stdout)
    median, = [each["timed_p50_seconds"] for each in changes["functions"] if each["timed_p50_seconds"]]
    assert [median["before"], median["after"]] == approx(list(lengths.values()), rel=0.01)
    change = re.search(r"^change +([+-]\d+)%", box.sprof("diff", "long", "short").stdout, re.M)
    assert int(change[1]) == approx(100 * median["change"] / median["before"], abs=1)
    assert box.report(cast).function("main")["timed_p50_seconds"] is None


def test_diff_takes_the_time_filters(box, cast):
    text = box.sprof("diff", cast, cast, "--during", "first_act", "--slower-than", "1ms").stdout
    assert "first_act" in text and "second_act" not in text.partition("timed calls")[0]


@pytest.mark.parametrize("arguments, status, cause", [
    ("--timeline", 1, "has only totals"), ("--format chrome", 1, "has only totals"),
    ("--slowest", 1, "--time"), ("--from 1min", 2, "'1min' is not a duration"),
    ("--from 2 --to 1", 2, "later than --from"), ("--slower-than 1ms", 2, "--during"),
    ("--timeline --format json", 2, "text view"), ("--slowest -o x.svg", 2, "text or json")])
def test_what_cannot_be_shown_is_refused_with_the_cause(box, arguments, status, cause):
    assert cause in box.sprof("report", WITHOUT_TIMES, *arguments.split(), status=status).stderr


def test_speedscope_is_in_order_of_time_and_keeps_the_totals(box, cast):
    document = json.loads(box.sprof("report", cast, "--format", "speedscope").stdout)
    names = [frame["name"] for frame in document["shared"]["frames"]]
    actor, = [each for each in document["profiles"] if each["name"].startswith("actor")]
    acts = [names[frame] for stack in actor["samples"] for frame in stack if "_act" in names[frame]]
    assert acts == sorted(acts) and len(set(acts)) == 2
    # A rival runs and queues by turns, so its few stacks come up again and again.
    rival = next(each for each in document["profiles"] if each["name"].startswith("rival"))
    assert len(rival["samples"]) > len(set(map(tuple, rival["samples"])))
    summary = box.report(cast).summary
    assert sum(sum(each["weights"]) for each in document["profiles"]) / 1e9 == approx(
        summary["sampled_seconds"] + summary["unsampled_seconds"])
