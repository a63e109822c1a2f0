"""The text, JSON and folded views, and the filters, on profiles whose every figure is known."""

import json
import re
import unicodedata

import pytest
from made_profiles import (CALL_MEASURES, HOSTILE_NAMES, MEASURES, MS, MadeProfile,
                           format_one_profile, hostile_profile, service_profile)
from pytest import approx
from report_tools import VIEWS, on_terminal, rows, weights


def test_format_one_is_read_for_ever(box):
    """Never change this test: released files must stay readable."""
    path = format_one_profile().save(box.path / "one.pb.gz")
    box.sprof("report", path, "-o", "again.pb.gz")
    for file in (path, "again.pb.gz"):
        report = box.report(file, "--histogram")
        expected = dict(clock="ptrace", samples=1000, complete_stacks=900, lost_samples=3,
                        overflow_samples=7, saturated_samples=9, sampled_seconds=1.0,
                        unsampled_seconds=0.01, waiting_seconds=0.6, cpu_seconds=0.41,
                        measure="wall", frequency=1000, command="./app --fast",
                        labels={"rank": "7"})
        assert {key: report.summary[key] for key in expected} == expected
        assert report.summary["notes"][0] == "a note"
        expected = dict(module="app", file="app.c", line=1, self_seconds=0.4, total_seconds=0.4,
                        calls=2**33 + 40, recursive_calls=2**33, exits=39, calls_out=2,
                        returns_in=1, timed_total_seconds=0.4, timed_self_seconds=0.3,
                        timed_total_cycles=800_000_000, timed_is_estimate=True)
        assert {key: report.function("work")[key] for key in expected} == expected
        assert report.function("idle")["calls"] == 0
        assert report.function("main")["calls"] is None
        arc, = [a for a in report.json["arcs"] if (a["caller"], a["callee"]) == ("main", "work")]
        assert (arc["seconds"], arc["calls"], arc["timed_seconds"]) == (0.3, 40, 0.4)
        assert [(t["pid"], t["tid"], t["name"]) for t in report.json["threads"]] == [(5, 6, "io")]
        bins = report.json["regions"][0]["bins"]
        assert [tuple(each.values()) for each in bins] == [(8, 32, 36, 300), (10, 40, 44, 100)]


def test_calls_times_and_waiting_are_in_the_text_views(box):
    path = format_one_profile().save(box.path / "one.pb.gz")
    text = box.sprof("report", path, "-pq", "--histogram").stdout
    assert "1.000s of wall time (0.400s running, 0.600s waiting)" in text
    assert re.search(r" 8589934632 +~300ms +~400ms .* work ", text)
    assert re.search(r" 40\+8589934592 +~400ms +work ", text)
    assert re.search(r"^ +7 .* overflow$", text, re.M) and "saturated" in text
    assert weights(box, path, "--state", "waiting") == {"main;[syscall read]": 600}
    assert box.report(path, "--sample-type", "cpu").summary["sampled_seconds"] == 0.4


def test_waits_are_not_samples_of_cpu_time(box, service):
    path = format_one_profile().save(box.path / "one.pb.gz")
    assert box.report(path, "--sample-type", "cpu").summary["samples"] == 400
    assert box.report(path, service).summary["samples"] == 400 + 950
    assert "--wall" in box.sprof("report", service, "--state", "waiting", status=1).stderr


def test_a_newer_format_is_refused_by_name(box):
    path = MadeProfile(comments=["sprof.format=2"]).sample("main", 1).save(box.path / "new.pb.gz")
    assert "sprof.format=2" in box.sprof("report", path, status=1).stderr


def test_flat_view_counts_recursion_once_and_shows_gaps(box, service):
    table = rows(box.sprof("report", service).stdout)
    assert ["0.350s", "35.0%", "0.550s", "55.0%", "solve", "app"] in table
    assert ["0.100s", "10.0%", "0.400s", "40.0%", "parse", "app"] in table
    assert ["0.050s", "5.0%", "0.050s", "5.0%", "[lost", "samples]"] in table
    assert box.report(service).summary["sampled_seconds"] == 0.95


@pytest.mark.parametrize("view", VIEWS[:5])
def test_every_view_has_a_row_for_the_gap(box, service, view):
    assert re.search(r"0\.050s .*\[lost samples\]", box.sprof("report", service, view).stdout)


def test_graph_takes_callers_times_from_stacks(box, service):
    blocks = box.sprof("report", service, "-q", "-b").stdout.split("\n\n")
    assert [["0.350s", "35.0%", "from", "run", "app"],
            ["0.200s", "20.0%", "from", "main", "app"],
            ["0.550s", "55.0%", "0.350s", "solve", "app"],
            ["0.200s", "20.0%", "to", "memcpy", "libc.so.6"]] in map(rows, blocks)


def test_tree_nests_callees_and_folds_recursion(box, service):
    text = box.sprof("report", service, "--tree").stdout
    assert re.search(r"0\.400s +40\.0% +0\.100s +\+ parse \(recursive\)", text)
    assert text.index("main") < text.index("| ` lex") < text.index("|   ` peek")
    assert "peek" not in box.sprof("report", service, "--tree", "--min-percent", "31").stdout


def test_lines_and_threads(box, service):
    table = rows(box.sprof("report", service, "--lines", "--threads").stdout)
    assert ["0.100s", "10.0%", "0.400s", "40.0%", "app.c:5", "parse", "app"] in table
    assert ["0.350s", "35.0%", "350", "20", "21", "child", "worker", "solve"] in table


def test_stacks_ten_thousand_deep_work_in_every_view(box):
    deep = MadeProfile().sample(["main"] + ["even", "odd"] * 5000, 100).save(box.path / "deep")
    assert box.report(deep).function("odd")["total_seconds"] == 0.1
    assert len(box.sprof("report", deep, *VIEWS).stdout) < 3_000_000
    for form in ("svg", "html", "dot", "callgrind", "speedscope"):
        assert "odd" in box.sprof("report", deep, "--format", form).stdout


@pytest.mark.parametrize("options, expected", [
    (["--focus", "sol*"], {"main;solve;memcpy": 200, "run;solve": 350}),
    (["--focus", "peek", "--focus", "run"], {"main;parse;lex;peek": 300, "run;solve": 350}),
    (["--ignore", "main"], {"run;solve": 350}),
    (["--focus", "solve", "--ignore", "memcpy"], {"run;solve": 350}),
    (["--module", "libc*"], {"main;solve;memcpy": 200}),
    (["--thread", "work*"], {"run;solve": 350}),
    (["--thread", "21"], {"run;solve": 350}),
    (["--process", "20"], {"run;solve": 350}),
    (["--process", "child"], {"run;solve": 350}),
    (["--top", "2"], {"run;solve": 350, "main;parse;lex;peek": 300}),
    (["--focus", "peek", "--no-inline"], {"main;parse;lex": 300}),
])
def test_filters(box, service, options, expected):
    assert weights(box, service, *options) == expected
    box.sprof("report", service, *options, "-o", "kept.pb.gz")
    assert weights(box, "kept.pb.gz") == expected


def test_a_filter_says_what_it_kept_or_that_nothing_matches(box, service):
    assert "keeps 55.0%" in box.sprof("report", service, "--focus", "solve").stdout
    assert "--focus solv" in box.sprof("report", service, "--focus", "solv", status=1).stderr


def test_part_of_the_time_is_never_divided_by_all_the_calls(box):
    profile = service_profile(measures=MEASURES + CALL_MEASURES[:2])
    profile.add("main;solve", {"sprof.kind": "arc"}, calls=10).save(box.path / "all")
    assert "55.0ms" in box.sprof("report", "all").stdout
    box.sprof("report", "all", "--ignore", "run", "-o", "part.pb.gz")
    for arguments in (["all", "--ignore", "run"], ["part.pb.gz"]):
        assert "per call" not in box.sprof("report", "-b", *arguments).stdout


def test_sort_and_top(box, service):
    def names(*options):
        return [function["name"] for function in box.report(service, *options).json["functions"]]
    assert names("-n", "2") == ["solve", "peek"]
    assert names("-n", "2", "--sort", "total") == ["main", "solve"]
    assert names("--sort", "name") == sorted(names())
    assert names("--module", "libc.so.6") == ["memcpy"]


def test_names_are_short_unless_that_is_ambiguous(box):
    full = ["ns::Box<std::pair<int, int> >::get(int) const", "area(Circle)", "area(Square)",
            "pick<int>(int*)", "pick<char>(int*)"]
    profile = MadeProfile()
    for name in full:
        profile.sample([[name]], 1)
    path = profile.save(box.path / "names")
    assert set(weights(box, path)) == {"ns::Box::get", *full[1:]}
    assert set(weights(box, path, "--full-names")) == set(full)
    assert set(weights(box, path, "--focus", "area")) == set(full[1:3])


@pytest.mark.parametrize("columns", [50, 80, 120])
def test_text_fits_the_terminal(box, columns):
    profile = format_one_profile().sample([["main"], ["関数" * 100]], 5, thread="x" * 200)
    profile.add([[f"level_{level}"] for level in range(100)], wall=500 * MS)
    path = profile.save(box.path / "wide")
    shown = on_terminal(box, columns, "report", path, *VIEWS, NO_COLOR="1")
    assert "関数" in shown and "level_" in shown
    for line in shown.splitlines():
        wide = sum(unicodedata.east_asian_width(letter) == "W" for letter in line)
        assert len(line) + wide <= columns, line


def test_colour_is_only_for_terminals(box, service):
    assert "\x1b[" in on_terminal(box, 80, "report", service)
    assert "\x1b" not in on_terminal(box, 80, "report", service, NO_COLOR="1")
    assert "\x1b" not in box.sprof("report", service, *VIEWS).stdout


def test_names_stay_text(box):
    path = hostile_profile().save(box.path / "hostile")
    shown = on_terminal(box, 200, "report", path, *VIEWS, "--annotate", "*", NO_COLOR="1")
    assert all(letter.isprintable() for letter in shown.replace("\n", ""))
    assert "größe_関数" in shown
    names = {function["name"] for function in box.report(path).json["functions"]}
    assert names >= {name for name in HOSTILE_NAMES if "bad" not in name}
    assert [len(frames) for frames, _ in box.report(path).stacks()] == [2] * len(HOSTILE_NAMES)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_annotate_finds_source_that_has_moved(box, newline):
    profile = MadeProfile(source="/build/src/app.c").sample("main#2;work#3", 75)
    path = profile.sample("main#3", 25).save(box.path / "moved")
    assert "--source-map" in box.sprof("report", path, "--annotate", "main").stdout

    source = ["int main() {", "\twork();", "\tfinish();", "}", "int unrelated;"]
    (box.path / "app.c").write_bytes(("\ufeff" + newline.join(source)).encode())
    text = box.sprof("report", path, "--annotate", "ma*", "--source-map", "/build/src/=.").stdout
    assert ["1", "int", "main()", "{"] in rows(text)
    assert ["0.075s", "2", "work();"] in rows(text)
    assert ["0.025s", "25.0%", "25", "0.025s", "3", "finish();"] in rows(text)
    assert "unrelated" not in text
    assert "nothing" in box.sprof("report", path, "--annotate", "nothing", status=1).stderr


def test_profiles_add_up_whatever_their_rates_and_load_addresses(box):
    for name, base, samples in (("a", 0x5500_0000_0000, 10), ("b", 0x7F00_0000_0000, 1000)):
        profile = MadeProfile(comments=[], base=base)
        profile.add("main;work#4", samples=samples, cpu=100 * MS).save(box.path / name)
    report = box.report("a", "b", "--lines")
    assert [f["total_seconds"] for f in report.json["functions"]] == approx([0.2, 0.2])
    assert (report.summary["samples"], len(report.json["lines"])) == (1010, 2)


def test_labels_tell_machines_apart(box):
    for rank in range(3):
        comments = ["sprof.format=1", "sprof.label=job=solver", f"sprof.label=rank={rank}"]
        MadeProfile(comments=comments).sample("main", 10 + rank, tid=1).save(box.path / f"r{rank}")
    box.sprof("report", "r0", "r1", "r2", "-o", "all.pb.gz")
    for files in (["r0", "r1", "r2"], ["all.pb.gz"]):
        report = box.report(*files)
        assert report.summary["labels"] == {"job": "solver"}
        assert [t["labels"]["rank"] for t in report.json["threads"]] == ["2", "1", "0"]
        assert weights(box, *files, "--label", "rank=[01]") == {"main": 21}


def test_output_goes_to_a_file_in_the_format_of_its_suffix(box, service):
    assert box.sprof("report", service, "-o", "out.json").stdout == ""
    assert json.loads((box.path / "out.json").read_text())["version"] == 1
    before = service.read_bytes()
    assert "would replace" in box.sprof("report", service, "-o", service, status=2).stderr
    assert service.read_bytes() == before
    assert "No such file" in box.sprof("report", service, "-o", "no/x", status=1).stderr
    with open("/dev/full", "w") as full:
        assert "No space" in box.sprof("report", service, stdout=full, status=1).stderr


@pytest.mark.parametrize("options", [
    ["--top", "-1"], ["--sort", "size"], ["--format", "pdf"], ["--label", "rank"], ["--rate", "0"],
    ["--source-map", "src"], ["--min-percent", "nan"], ["--disassemble"],
    ["--inline", "--no-inline"], ["--annotate", "main", "--format", "svg"]])
def test_wrong_usage_gets_one_line_and_status_two(box, service, options):
    result = box.sprof("report", service, *options, status=2)
    assert result.stderr.count("\n") == 1 and result.stdout == ""
