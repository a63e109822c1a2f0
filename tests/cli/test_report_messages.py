"""Notes, hints and names must send people the right way."""

import json
import re

import pytest
from made_profiles import CALL_MEASURES, MEASURES, MS, MadeProfile, service_profile
from report_tools import VIEWS, weights

INCOMPLETE = "incomplete: out of descriptors"


def with_notes(*notes, more=()):
    comments = ["sprof.format=1", *more, *(f"sprof.note={note}" for note in notes)]
    return service_profile(comments=comments)


@pytest.mark.parametrize("options, hint", [
    (["--focus", "memcmp"], "try '__memcmp_evex_movbe'"),
    (["--focus", "PARS"], "try 'parse'"),
    (["--annotate", "memcmp"], "try '__memcmp_evex_movbe'"),
    (["--focus", "absent"], "too brief to be sampled"),
    (["--ignore", "*"], "every stack has a function that --ignore drops"),
    (["--module", "libc"], "try 'libc.so.6'"),
    (["--thread", "99"], "try 'main' or 'worker'"),
    (["--process", "chi"], "try 'child'"),
    (["--label", "rank=1"], "rank is '0'"),
    (["--label", "host=a"], "record with --label host=VALUE"),
    (["--focus", "parse", "--thread", "worker"], "no sample matches all of them"),
])
def test_a_filter_that_keeps_nothing_says_why(box, options, hint):
    profile = with_notes(more=["sprof.label=rank=0"])
    profile.sample("main;__memcmp_evex_movbe@libc.so.6", 5).save(box.path / "made")
    assert hint in box.sprof("report", "made", *options, status=1).stderr


def test_a_near_miss_is_noted_when_something_is_left(box):
    service_profile().save(box.path / "made")
    for options in (["--ignore", "memc"], ["--focus", "memc", "--focus", "parse"]):
        assert "no function matches 'memc'; try 'memcpy'" in box.report(
            "made", *options).summary["notes"]


def test_merged_functions_answer_to_each_of_their_names(box):
    profile = MadeProfile().sample([["main"], ["int ns::a<int>(int) | int ns::b<int>(int)"]], 3)
    profile.sample("main", 1).save(box.path / "made")
    for glob in ("ns::a", "ns::b", "int ns::b<int>(int)"):
        assert weights(box, "made", "--focus", glob) == {"main;ns::a | ns::b": 3}


def test_without_sampling_no_time_is_called_sampled(box):
    summary = box.sprof("run", "-F", "0", "true").stderr
    for text in summary, box.sprof("report").stdout:
        assert "by the kernel's count (sampling was off)" in text and "time sampled" not in text


def test_a_note_comes_once_and_with_its_files(box):
    with_notes("common", "thrice", "thrice", "thrice").save(box.path / "a")
    with_notes("common").save(box.path / "b")
    assert box.report("a").summary["notes"][:2] == ["common", "thrice"]
    assert box.sprof("report", "a").stdout.count("thrice") == 1
    assert box.report("a", "b").summary["notes"][1:3] == ["common", "thrice (in a)"]


@pytest.mark.parametrize("gap, remedy", [
    ("[lost samples]", "lower -F"), ("[unsampled]", "raise -F"),
    ("[unsampled system time]", "--clock ptrace")])
def test_a_large_gap_gets_a_remedy(box, gap, remedy):
    for milliseconds in (5, 200):
        profile = MadeProfile().sample("main", 800)
        profile.add(gap, {"sprof.kind": "gap"}, cpu=milliseconds * MS).save(box.path / "made")
        assert (remedy in box.sprof("report", "made").stdout) == (milliseconds == 200)


def test_a_suffix_never_gets_another_format(box):
    service_profile().save(box.path / "made")
    for command, name in [("report", "x.png"), ("report", "x.PDF"), ("report", "x.csv"),
                          ("report", "x.svg.gz"), ("diff", "x.pb.gz"),
                          ("diff", "x.speedscope.json")]:
        refusal = box.sprof(command, "made", "made", "-o", name, status=2).stderr
        assert "does not write" in refusal and not (box.path / name).exists()
    for name, options, start in [("x.txt", [], "0.950s"), ("x.1", [], "0.950s"),
                                 ("x.HTM", [], "<!DOCTYPE"), ("x.md", ["--format=text"], "0.950s")]:
        box.sprof("report", "made", "-o", name, *options)
        assert (box.path / name).read_text().startswith(start)


def test_processes_go_by_their_titles(box):
    profile = MadeProfile()
    for pid, title in enumerate(["postgres: walwriter", "postgres: checkpointer"], 1):
        profile.sample("main", pid, pid=pid, tid=pid, thread="postgres", process="postgres",
                       **{"sprof.title": title})
    box.sprof("report", profile.save(box.path / "made"), "-o", "again.pb.gz")
    text = box.sprof("report", "again.pb.gz", "--threads").stdout
    assert re.search(r" 1 +1 +postgres +postgres: walwriter ", text)
    assert box.report("made").json["threads"][0]["process_title"] == "postgres: checkpointer"
    for option in ("--process", "--thread"):
        assert weights(box, "made", option, "*checkpointer") == {"main": 2}
        assert weights(box, "made", option, "postgres") == {"main": 3}


def test_files_of_one_name_are_told_apart(box):
    paths = {"/w/src/lexer/mod.rs": "lexer/mod.rs", "/w/src/main.rs": "main.rs",
             "/w/a/util/mod.rs": "a/util/mod.rs", "/w/b/util/mod.rs": "b/util/mod.rs",
             "/w/src/domain.rs": "domain.rs", "lib.rs": "lib.rs", "/w/src/lib.rs": "src/lib.rs"}
    profile = MadeProfile()
    for number, profile.source in enumerate(paths):
        profile.sample(f"f{number}#7", 100 - number)
    text = box.sprof("report", profile.save(box.path / "made"), "--lines").stdout
    assert re.findall(r"(\S+):7 ", text) == list(paths.values())


def test_a_label_keeps_the_calls_and_gaps_of_its_files(box):
    for rank in range(3):
        comments = ["sprof.format=1", "sprof.label=job=x", f"sprof.label=rank={rank}"]
        profile = MadeProfile(measures=MEASURES + CALL_MEASURES[:2], comments=comments)
        profile.sample("main;work", 10, pid=rank + 1, tid=1).sample("main", 1, pid=rank + 1, tid=2)
        profile.add("main;work", {"sprof.kind": "arc"}, calls=10**rank)
        profile.add("work", {"sprof.kind": "counted"}, entries=10**rank)
        profile.add("[unsampled]", {"sprof.kind": "gap"}, cpu=10**rank * MS)
        profile.save(box.path / f"r{rank}")
    box.sprof("report", "r0", "r1", "-o", "two.pb.gz")
    for files in (["r0", "r1", "r2"], ["two.pb.gz", "r2"]):
        for labels, amount in ([], 111), (["--label=rank=1"], 10), (["--label=rank=[02]"], 101):
            report = box.report(*files, *labels)
            assert report.function("work")["calls"] == report.json["arcs"][0]["calls"] == amount
            assert weights(box, *files, *labels)["[unsampled]"] == amount
        assert box.report(*files, "--process", "3").function("work")["calls"] == 100
        part = box.report(*files, "--label", "rank=1", "--thread", "1")
        assert part.function("work")["calls"] is None


def test_an_incomplete_profile_says_so_everywhere(box):
    with_notes(*range(60)).save(box.path / "whole")
    with_notes("first", INCOMPLETE).save(box.path / "cut")
    assert not box.report("whole").summary["incomplete"]
    box.sprof("report", "whole", "cut", "-o", "sum.pb.gz")
    for files in (["cut"], ["whole", "cut"], ["sum.pb.gz", "--focus", "main"]):
        summary = box.report(*files).summary
        assert summary["incomplete"] and summary["notes"][0].startswith(INCOMPLETE)
    assert f"INCOMPLETE recording\n{INCOMPLETE}\n" in box.sprof("report", "cut", *VIEWS).stdout
    for form in ("html", "svg"):
        assert INCOMPLETE in box.sprof("report", "cut", "--format", form).stdout
    for form in ("folded", "pprof", "gmon", "callgrind", "speedscope", "dot"):
        assert INCOMPLETE in box.sprof("report", "cut", "--format", form).stderr
    for form in ("text", "svg", "html", "folded"):
        result = box.sprof("diff", "whole", "cut", "--format", form)
        assert "incomplete: a recording lacks" in result.stdout + result.stderr
    assert json.loads(box.sprof("diff", "cut", "whole", "--format=json").stdout)["summary"][
        "incomplete"]


def test_a_gmon_file_is_incomplete_without_its_pprof_file(box):
    box.sprof("run", "-q", box.build("reports/phases.c"), 0.01, 0, 0)
    with_notes(INCOMPLETE).save(box.path / "cut")
    box.sprof("report", "gmon.out", "cut", "--format", "gmon", "--module", "phases", "-o", "lone")
    assert box.report("phases", "lone").summary["incomplete"]
