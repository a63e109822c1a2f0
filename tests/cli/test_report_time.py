"""The views and exports that show when things happened, on one recording of a known program."""

import json
import re

import pytest
from harness import FIRST_RELEASE, new_box, wait_until
from made_timeline import TimedProfile
from pytest import approx
from report_tools import on_terminal
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from viewers import firefox_profiler, speedscope

WITHOUT_TIMES = FIRST_RELEASE / "rank0.out"
PERCENTILES = [f"timed_{name}_seconds" for name in ["min", "p50", "p90", "p99", "max"]]

# Gives each track's spans as Chromium's Performance panel nests them, without the resampled ones.
READ_IN_CHROMIUM = """
const [text, done] = arguments;
import('./models/trace/trace.js').then(async trace => {
  const model = trace.TraceModel.Model.createWithAllHandlers();
  await model.parse(JSON.parse(text).traceEvents);
  const parsed = model.parsedTrace();
  const spans = nodes => [...nodes].flatMap(({entry, children}) =>
    entry.name === 'ProfileCall' ? spans(children) : [[entry.name, entry.dur, spans(children)]]);
  return [...(parsed.data ?? parsed).Renderer.processes.values()].flatMap(process =>
    [...process.threads.values()].map(thread => [thread.name, spans(thread.tree?.roots ?? [])]));
}).then(done, error => done(String(error)));
"""


@pytest.fixture(scope="module")
def cast():
    with new_box() as box:
        box.drop_privileges()
        program = box.build("timeline/cast.c")
        box.sprof("run", "--wall", "--time", "play", "--time", "*_act", program)
        yield box.path / "gmon.out"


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
    assert len(re.findall(r"^extra \d+ .*\.", text, re.M)) == 200


def test_the_timeline_zooms(box, cast):
    second, = [call for call in box.report(cast, "--slowest").json["slow_calls"]
               if call["function"] == "second_act"]
    start = round(second["start_seconds"] + 0.01, 3)
    text = box.sprof("report", cast, "--timeline", "--from", start, "--to",
                     f"{start * 1000 + 100}ms", "--thread", "actor", "--no-inline").stdout
    first_tick, unit = re.search(r"\|([\d.]+)(m?s)", text).groups()
    assert float(first_tick) / (1000 if unit == "ms" else 1) == approx(start)
    assert "second_act" in text and "first_act" not in text and "A column is 1.00ms" in text


@pytest.mark.parametrize("columns", [40, 80, 200])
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
    assert re.search(r"running +second_act.*\n(.*\n)*.*timed +second_act, 1 call", text)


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
    text = box.sprof("report", "sum.pb.gz").stdout
    row = re.search(r"least +median +p90 +p99 +most.*\n(.*)", text)
    assert float(row[1].split()[5].removesuffix("ms")) == approx(long * 1000, rel=0.01)

    changes = json.loads(box.sprof("diff", "long", "short", "--format", "json").stdout)
    median, = filter(None, (each["timed_p50_seconds"] for each in changes["functions"]))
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
    # When a thread waited for a CPU is known only to within a few samples.
    ran = [stack for stack in actor["samples"] if not names[stack[-1]].startswith("[")]
    acts = [names[frame] for stack in ran for frame in stack if "_act" in names[frame]]
    assert acts == sorted(acts) and len(set(acts)) == 2
    # A rival runs and queues by turns, so its few stacks come up again and again.
    rival = next(each for each in document["profiles"] if each["name"].startswith("rival"))
    assert len(rival["samples"]) > len(set(map(tuple, rival["samples"])))
    summary = box.report(cast).summary
    assert sum(sum(each["weights"]) for each in document["profiles"]) / 1e9 == approx(
        summary["sampled_seconds"] + summary["unsampled_seconds"])


def test_speedscope_opens_our_file(box, cast, browser):
    box.sprof("report", cast, "--thread", "actor", "-o", "actor.speedscope.json")
    browser.get((speedscope(box) / "index.html").as_uri())
    chooser = wait_until(lambda: browser.find_elements(By.CSS_SELECTOR, "input[type=file]"),
                         "speedscope has started")[0]
    chooser.send_keys(str(box.path / "actor.speedscope.json"))
    wait_until(lambda: "cast" in browser.title, "speedscope has read the file")
    ActionChains(browser).send_keys("3").perform()
    row = wait_until(lambda: re.search(r"([\d.]+)(m?s) \(.*\n.*\nuse_cpu_until\n",
                                       browser.find_element(By.TAG_NAME, "body").text),
                     "speedscope lists the functions")
    total = box.report(cast, "--thread", "actor", "--inline").function("use_cpu_until")
    shown = float(row[1]) / (1000 if row[2] == "ms" else 1)
    assert shown == approx(total["total_seconds"], rel=0.01)


def test_chromium_nests_calls_and_samples(box, cast, browser):
    browser.get("devtools://devtools/bundled/trace_app.html")

    def tracks_of(*arguments):
        trace = box.sprof("report", *arguments, "--format", "chrome").stdout
        tracks = browser.execute_async_script(READ_IN_CHROMIUM, trace)
        assert isinstance(tracks, list), tracks
        return dict(tracks)

    def seconds_in(spans, name):
        return sum(length / 1e6 if own == name else seconds_in(inner, name)
                   for own, length, inner in spans)

    calls = tracks_of(cast, "--thread", "actor")["actor"]
    assert [(name, [each[0] for each in inner]) for name, _, inner in calls] == [
        ("play", ["first_act", "second_act"])]
    for call in box.report(cast, "--slowest").json["slow_calls"]:
        assert seconds_in(calls, call["function"]) == approx(call["seconds"], abs=2e-6)
    chart = tracks_of(TimedProfile().save(box.path / "made.pb.gz"))["server 7 (samples)"]
    assert [seconds_in(chart, name) for name in ["main", "parse", "[syscall futex]"]] == approx(
        [0.135, 0.095, 0.04])  # Half of the first sample lies before the start.


def test_machines_that_share_a_pid_keep_their_own_heaps(box):
    files = [TimedProfile(comments=[f"sprof.label=host={host}"]).save(box.path / host)
             for host in "ab"]
    events = json.loads(box.sprof("report", *files, "--format", "chrome").stdout)["traceEvents"]
    named = {event["pid"] for event in events if event["name"] == "process_name"}
    assert len(named) == 2 and {event["pid"] for event in events if event["ph"] == "C"} == named


def test_the_firefox_profiler_has_calls_and_samples(box):
    program = firefox_profiler(box)
    env = {"PROFILER_CLI_SESSION_DIR": str(box.path), "PROFILER_CLI_NO_SYMBOLICATE": "1"}

    def ask(*arguments, **options):
        return box.run("node", program, *arguments, "--session", "s", env=env, **options).stdout

    if int(box.run("node", "-p", "parseInt(process.versions.node)").stdout) < 20:
        pytest.skip("the Firefox Profiler's tool needs Node 20")
    box.sprof("report", TimedProfile().save(box.path / "made.pb.gz"), "-o", "made.trace.json")
    # Its own "load" gives the daemon only half a second to start.
    box.start("node", program, "--daemon", box.path / "made.trace.json", "--session", "s", env=env)
    wait_until(lambda: "server" in ask("thread", "list", status=None), "the profile is loaded", 60)
    threads = json.loads(ask("thread", "list", "--json"))["threads"]
    server, = [each["threadHandle"] for each in threads if each["name"] == "server"]
    markers = json.loads(ask("thread", "markers", "--thread", server, "--json"))["byType"]
    assert {each["markerName"]: each["durationStats"]["max"] for each in markers} == {"handle": 50}
    functions = json.loads(ask("thread", "functions", "--thread", server, "--json"))["functions"]
    milliseconds = {each["name"]: each["totalSamples"] for each in functions}
    assert [milliseconds[name] for name in ["main", "parse", "[syscall futex]"]] == approx(
        [135, 95, 40], abs=1)  # One step.
