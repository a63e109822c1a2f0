"""sprof diff, on profiles whose every figure is known."""

import json
import re
from xml.etree import ElementTree

import pytest
from made_profiles import CALL_MEASURES, MEASURES, MS, MadeProfile


def save(box, name, module="app", **milliseconds):
    profile = MadeProfile()
    for function, time in milliseconds.items():
        profile.sample(f"main@{module};{function}@{module}", time)
    return profile.save(box.path / name)


def changes(box, *files):
    document = json.loads(box.sprof("diff", "--format", "json", *files).stdout)
    return {function["name"]: function for function in document["functions"]}


@pytest.fixture
def pair(box):
    return (save(box, "before", parse=300, solve=300, render=200, gone=100),
            save(box, "after", "app2", parse=310, solve=600, render=190, added=100))


def test_changes_are_in_seconds_and_noise_is_marked(box, pair):
    functions = changes(box, *pair)
    real = {name: f["self"]["change"] for name, f in functions.items() if f["self"]["significant"]}
    assert real == {"solve": 0.3, "gone": -0.1, "added": 0.1}
    assert functions["main"]["total"]["change"] == 0.3
    text = box.sprof("diff", *pair).stdout
    assert "from 0.900s to 1.200s: +0.300s (+33.3%), beyond" in text
    assert re.search(r"0\.300s +0\.600s +\+0\.300s +\+100\.0% +slower .* solve", text)
    assert re.search(r"\+0\.010s +\+3\.3% +noise .* parse", text)
    assert text.index("solve") < text.index("gone") < text.index("parse")


def test_clones_match_across_builds_and_calls_are_compared(box):
    for name, function, calls in (("a", "work.constprop.0", 10), ("b", "work.isra.1", 25)):
        profile = MadeProfile(measures=MEASURES + CALL_MEASURES[:2])
        profile.add(f"main;{function}", {"sprof.kind": "arc"}, calls=calls).save(box.path / name)
    assert changes(box, "a", "b")["work"]["calls"] == {"before": 10, "after": 25, "change": 15}
    assert re.search(r"25 +\+15 +work", box.sprof("diff", "a", "b").stdout)
    assert "no samples" in box.sprof("diff", "a", "b", "--fail-above", "5", status=2).stderr


@pytest.mark.parametrize("calls", [0, 7])
def test_what_only_one_side_measured_is_not_a_change(box, pair, calls):
    unsampled = MadeProfile(measures=MEASURES + CALL_MEASURES[:2])
    unsampled.location("main")
    if calls:
        unsampled.add("main;solve", {"sprof.kind": "arc"}, calls=calls)
    unsampled.save(box.path / "unsampled")
    text = box.sprof("diff", "before", "unsampled").stdout
    assert "Time is not compared" in text and not re.search("faster|gone|new", text)
    assert changes(box, "before", "unsampled")["solve"]["self"]["change"] is None


def test_fail_above(box, pair):
    assert "+33.3%" in box.sprof("diff", *pair, "--fail-above", "33", status=1).stderr
    box.sprof("diff", *pair, "--fail-above", "34")
    box.sprof("diff", *pair[::-1], "--fail-above", "0")
    box.sprof("diff", pair[0], pair[0], "--fail-above", "0")
    box.sprof("diff", *pair, "--fail-above", "5", "--focus", "parse")


def unseen(frames, milliseconds, kind=None):
    profile = MadeProfile().sample("main;parse", 100)
    return profile.add(frames, kind and {"sprof.kind": kind}, cpu=milliseconds * MS)


def commented(comment):
    return MadeProfile(comments=["sprof.format=1", comment]).sample("main;parse", 100)


@pytest.mark.parametrize("after, options, reason", [
    (MadeProfile().sample("main;parse2", 900), ["--focus", "parse"], "try 'parse2'"),
    (unseen("main;solve2", 900), ["--focus", "parse", "--focus", "solve"], "--focus solve;"),
    (MadeProfile().sample("main@app2", 900), ["--module", "app"], "try 'app2'"),
    (MadeProfile().sample("main;solve", 900), ["--ignore", "solve"], "--ignore drops"),
    (MadeProfile().sample("main", 0), [], "after has no time"),
    (unseen("[lost samples]", 900, "gap"), ["--focus", "parse"], "90.0% of after is unsampled"),
    (unseen("[truncated];parse", 900), ["--focus", "main"], "in cut stacks"),
    (commented("sprof.note=incomplete: no memory"), [], "after is incomplete"),
    (commented("sprof.checkpoint=1"), [], "after is a checkpoint"),
    (commented("sprof.filtered=1"), [], "after was filtered"),
    (commented("sprof.unwinder=none"), [], "after is a gmon file"),
])
def test_a_gate_does_not_pass_for_want_of_data(box, after, options, reason):
    save(box, "before", parse=300, solve=300)
    after.save(box.path / "after")
    box.sprof("diff", "before", "after", *options)
    result = box.sprof("diff", "before", "after", "--fail-above", "10", *options, status=2)
    assert "--fail-above cannot pass" in result.stderr and reason in result.stderr


def test_a_gate_still_judges_what_it_can(box):
    save(box, "before", parse=50, rare=2)
    commented("sprof.note=incomplete: no memory").save(box.path / "cut")
    box.sprof("diff", "before", "cut", "--fail-above", "10", status=1)
    save(box, "after", parse=50)
    box.sprof("diff", "before", "after", "--fail-above", "10", "--focus=parse", "--focus=rare")


@pytest.mark.parametrize("arguments", [
    ["before"], ["before", "missing"], ["before", "after", "--fail-above", "-1"],
    ["before", "after", "--focus", "nothing"], ["before", "after", "--format", "dot"]])
def test_every_error_is_status_two(box, pair, arguments):
    assert box.sprof("diff", *arguments, status=2).stderr.count("\n") == 1


def test_the_flame_graph_colours_only_real_changes(box, pair):
    picture = ElementTree.fromstring(box.sprof("diff", *pair, "--format", "svg").stdout)
    redness = {}
    for title, rectangle, *_ in picture.iter("{http://www.w3.org/2000/svg}g"):
        red, _, blue = bytes.fromhex(rectangle.get("fill")[1:])
        redness[title.text.split()[0]] = round((red - blue) / 100)
    assert redness == {"main": 0, "parse": 0, "render": 0, "solve": 1, "added": 1, "gone": -1}
    assert "main;solve 300000 600000\n" in box.sprof("diff", *pair, "--format", "folded").stdout
