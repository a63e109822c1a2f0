"""Each export, read by the tool that it is for."""

import json
import re
from xml.etree import ElementTree

import jsonschema
import pytest
from made_profiles import HOSTILE_NAMES, hostile_profile
from viewers import speedscope

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def hostile(box):
    return hostile_profile().save(box.path / "hostile.pb.gz")


def test_callgrind_annotate_gives_self_and_total_times(box, service, hostile):
    def milliseconds(*options):
        result = box.run("callgrind_annotate", "--auto=no", "--threshold=100", *options, "out")
        assert result.stderr == ""
        table = re.findall(r"^ *([\d,]+) \(.*?%\) +(?:\S+?:)?(.+?)(?: \[\S+\])?$",
                           result.stdout, re.M)
        return {name: int(cost.replace(",", "")) / 1e6 for cost, name in table}

    box.sprof("report", service, "--format", "callgrind", "-o", "out")
    assert milliseconds() == {"PROGRAM TOTALS": 1000, "solve": 350, "peek": 300, "memcpy": 200,
                              "parse": 100, "[lost samples]": 50}
    totals = milliseconds("--inclusive=yes")
    assert (totals["main"], totals["solve"], totals["parse"]) == (600, 550, 400)
    box.sprof("report", hostile, "--format", "callgrind", "-o", "out")
    assert sorted(milliseconds().values()) == [10] * 7 + [70]


def test_graphviz_draws_the_graph(box, service, hostile):
    def drawing(profile):
        text = box.sprof("report", profile, "--format", "dot").stdout
        result = box.run("dot", "-Tsvg", input=text)
        assert result.stderr == ""
        groups = list(ElementTree.fromstring(result.stdout).iter(f"{SVG}g"))
        return [[[label.text for label in group.iter(f"{SVG}text")]
                 for group in groups if group.get("class") == kind] for kind in ("node", "edge")]

    nodes, edges = drawing(service)
    assert ["solve", "self 0.350s (35.0%)", "total 0.550s (55.0%)"] in nodes
    assert (len(nodes), len(edges)) == (8, 7)
    assert {node[0] for node in drawing(hostile)[0]} >= set(HOSTILE_NAMES[:3])


def test_speedscope_has_a_profile_for_each_thread(box, service):
    document = json.loads(box.sprof("report", service, "--format", "speedscope").stdout)
    assert [(each["name"], sum(each["weights"]) / 1e6) for each in document["profiles"]] == [
        ("main 10", 600), ("worker 21", 350), ("not sampled", 50)]
    stack, = document["profiles"][1]["samples"]
    assert [document["shared"]["frames"][frame]["name"] for frame in stack] == ["run", "solve"]


def test_speedscope_files_follow_its_schema(box, service, hostile):
    schema = json.loads((speedscope(box) / "file-format-schema.json").read_text())
    for profile in (service, hostile):
        text = box.sprof("report", profile, "--format", "speedscope").stdout
        jsonschema.validate(json.loads(text), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(text.replace('"nanoseconds"', '"hours"')), schema)


def test_pprof_reads_our_export_and_we_read_its_rewrite(box, service):
    box.sprof("report", service, "--format", "pprof", "-o", "export")
    top = box.run("go", "tool", "pprof", "-top", "-unit=ms", "-tagfocus=thread=worker", "export")
    assert re.search(r"350ms .* solve", top.stdout) and "peek" not in top.stdout
    box.run("go", "tool", "pprof", "-proto", "-output=twice", "export", "export")
    report = box.report("twice")
    assert report.function("solve")["total_seconds"] == 1.1
    assert report.summary["unsampled_seconds"] == 0.1


def test_svg_frames_are_as_wide_as_their_time(box, service, hostile):
    def frames(profile):
        picture = ElementTree.fromstring(box.sprof("report", profile, "--format", "svg").stdout)
        assert {element.tag[len(SVG):] for element in picture.iter()} == {
            "svg", "style", "rect", "text", "g", "title"}
        return {group.find(f"{SVG}title").text: group.find(f"{SVG}rect")
                for group in picture.iter(f"{SVG}g")}

    boxes = frames(service)
    main, peek = boxes["main (0.600s, 60.0%)"], boxes["peek (0.300s, 30.0%)"]
    assert float(main.get("width")) == pytest.approx(2 * float(peek.get("width")), abs=1)
    assert float(peek.get("y")) < float(main.get("y"))
    assert {f"{name} (10.0ms, 14.3%)" for name in HOSTILE_NAMES[:3]} <= set(frames(hostile))
