"""--hide, --show, --tree --inverted and --spread, and the ranks that --spread compares."""

import json
import re
import shutil

import pytest
from harness import FIRST_RELEASE
from made_profiles import MadeProfile, service_profile
from pytest import approx


def folded(box, profile, *options):
    path = profile.save(box.path / "made.pb.gz")
    return {";".join(frames): round(seconds * 1000)
            for frames, seconds in box.report(path, *options).stacks()}


@pytest.fixture
def layered():
    profile = MadeProfile()
    profile.sample("main;sort>swap;memcpy@libc.so.6", 40)
    profile.sample("main;qsort@libc.so.6;compare", 30)
    profile.sample("main;qsort@libc.so.6;[syscall read]", 20)
    profile.sample(["main", ("puts@plt",)], 7)
    profile.sample("[truncated];memcpy@libc.so.6", 3)
    return profile


def test_hidden_frames_give_their_time_to_callers(box, layered):
    assert folded(box, layered, "--hide", "*@libc*") == {
        "main;sort;swap": 40, "main;compare": 30, "main;[syscall read]": 20, "main;puts@plt": 7,
        "[truncated];[hidden]": 3}
    report = box.report("made.pb.gz", "--hide", "*@libc*")
    assert report.summary["complete_stacks"] == 97
    assert "credits 0.043s to callers" in report.summary["notes"][0]


def test_inlined_frames_are_hidden_one_by_one(box, layered):
    assert "main;swap;memcpy" in folded(box, layered, "--hide", "sort")
    assert "main;sort;memcpy" in folded(box, layered, "--hide", "swap")
    assert "main;memcpy" in folded(box, layered, "--hide", "sort", "--no-inline")


def test_a_whole_name_wins_over_a_module(box, layered):
    layered.sample("main;odd@plt", 5)
    stacks = folded(box, layered, "--hide", "*@plt")
    assert stacks["main"] == 7 and stacks["main;odd"] == 5


def test_show_keeps_only_what_matches(box, layered):
    assert folded(box, layered, "--show", "qsort", "--show", "s*@app", "--hide", "swap") == {
        "sort": 40, "qsort": 30, "qsort;[syscall read]": 20, "[hidden]": 7,
        "[truncated];[hidden]": 3}


def test_other_filters_see_hidden_frames(box, layered):
    assert folded(box, layered, "--focus", "qsort", "--hide", "qsort", "--hide", "[[]sys*") == {
        "main;compare": 30, "main": 20}


def test_patterns_that_match_nothing_are_named(box, layered):
    path = layered.save(box.path / "made.pb.gz")
    assert "no function matches 'memc'; try 'memcpy'" in box.sprof("report", path, "--hide",
                                                                   "memc").stdout
    refusal = box.sprof("report", path, "--show", "memc", status=1)
    assert "--show leaves no frame" in refusal.stderr


def test_diff_hides_on_both_sides(box, layered):
    before = layered.save(box.path / "before.pb.gz")
    after = layered.sample("main;sort>swap;memmove@libc.so.6", 500).save(box.path / "after.pb.gz")
    diff = json.loads(box.sprof("diff", before, after, "--hide", "@libc*", "--format",
                                "json").stdout)
    changes = {row["name"]: row["self"]["change"] for row in diff["functions"]}
    assert {name: change for name, change in changes.items() if change} == {"swap": approx(0.5)}


def test_calls_of_a_hidden_function_go_with_it(box):
    (box.path / "chain.c").write_text("""
        __attribute__((noipa)) int inner(int x) { return x + 1; }
        __attribute__((noipa)) int middle(int x) { return inner(x) + inner(x); }
        int main(void) { return middle(1) + middle(2) - 10; }""")
    box.run("gcc", "-O1", "-g", "chain.c", "-o", "chain")
    box.sprof("run", "--calls", "inner", "--time", "middle", "./chain")
    report = box.report("--hide", "middle")
    assert "middle" not in [row["name"] for row in report.json["functions"]]
    assert [(arc["caller"], arc["callee"], arc["calls"]) for arc in report.json["arcs"]
            if arc["calls"]] == [("[hidden]", "inner", 4)]
    (box.path / "gmon.out.pb.gz").unlink()
    assert "without stacks" in box.sprof("report", "chain", "gmon.out", "--hide", "middle",
                                         status=1).stderr


def test_the_inverted_tree_starts_from_the_leaves(box):
    profile = service_profile().sample("run#14;solve#12;memcpy@libc.so.6", 50)
    text = box.sprof("report", profile.save(box.path / "made.pb.gz"), "--tree", "--inverted").stdout
    rows = re.findall(r"^ *([\d.]+)s +[\d.]+%  (.*?)(?: +app| +libc.so.6)?$", text, re.M)
    assert [(round(float(amount) * 1000), name) for amount, name in rows] == [
        (350, "solve"), (350, "` run"),
        (300, "peek"), (300, "` lex"), (300, "  ` parse"), (300, "    ` main"),
        (250, "memcpy"), (250, "` solve"), (200, "  + main"), (50, "  ` run"),
        (100, "parse (recursive)"), (100, "` main"), (50, "[lost samples]")]
    assert "--tree" in box.sprof("report", "made.pb.gz", "--inverted", status=2).stderr


def spread(box, *arguments):
    return {row["function"]: row for row in box.report("--spread", *arguments).json["spread"]}


def test_spread_compares_processes_or_the_threads_of_one(box):
    profile = MadeProfile()
    profile.sample("main;work;work", 100, pid=1, tid=1, process="a")
    profile.sample("main;work", 300, pid=1, tid=2, process="a")
    profile.sample("main;work", 100, pid=3, tid=3, process="b")
    profile.sample("main;wait", 60, pid=4, tid=4, process="c")
    path = profile.save(box.path / "made.pb.gz")
    rows = spread(box, path)
    assert (rows["work"]["across"], rows["work"]["count"]) == ("processes", 3)
    assert rows["work"]["self"] == rows["work"]["total"] == {
        "least": 0, "mean": approx(0.5 / 3), "most": 0.4, "most_in": "pid 1"}
    assert rows["main"]["total"]["least"] == 0.06
    assert spread(box, path, "--focus", "work")["work"]["count"] == 3

    work = spread(box, path, "--process", "a")["work"]
    assert work["across"] == "threads"
    assert work["self"] == {"least": 0.1, "mean": 0.2, "most": 0.3, "most_in": "a 2"}
    rows = r".*\[all\]\n *0.100s +0.200s +0.300s +1.50 +a 2 +work"
    assert re.search(rf"Self across 2 threads:\n.*\n{rows}",
                     box.sprof("report", path, "--spread", "--process", "a").stdout)
    assert "only one thread" in box.sprof("report", path, "--spread", "--process", "b",
                                          status=1).stderr


def test_spread_reads_the_ranks_of_released_files(box):
    rows = spread(box, FIRST_RELEASE / "sum.pb.gz")
    assert {row["across"] for row in rows.values()} == {"ranks"}


@pytest.fixture
def uneven(box):
    box.drop_privileges()
    return box.build("reports/uneven_ranks.c")


@pytest.mark.skipif(not shutil.which("mpiexec.hydra"), reason="needs MPICH's launcher")
@pytest.mark.parametrize("is_outside", [True, False], ids=["one-file", "a-file-each"])
def test_processes_under_mpirun_are_labelled_with_their_ranks(box, uneven, is_outside):
    mpirun = ["mpiexec.hydra", "-launcher", "fork", "-localhost", "127.0.0.1", "-n", "3"]
    if is_outside:
        box.sprof("run", "-o", "rank-all", *mpirun, uneven)
    else:
        box.run(*mpirun, box.executable, "run", "-q", "-o", "rank-%p", uneven)
    files = sorted(box.path.glob("rank-*.pb.gz"))
    row = spread(box, *files)["main"]
    assert (row["across"], row["count"], row["total"]["most_in"]) == ("ranks", 3, "rank 2")
    # Rank N computes for (N + 1) tenths of a second. Tolerance: a fifth.
    assert row["total"]["least"] == approx(0.1, rel=0.2)
    assert box.report(*files, "--label", "rank=1").function("main")["total_seconds"] == approx(
        0.2, rel=0.2)


@pytest.mark.parametrize("variables, options, labels", [
    (["OMPI_COMM_WORLD_RANK=12", "SLURM_PROCID=0", "SLURM_STEP_ID=0"], [], {"rank": "12"}),
    (["SLURM_PROCID=5", "SLURM_STEP_ID=0"], [], {"rank": "5"}),
    (["SLURM_PROCID=0"], [], {}),
    (["MY_PMI_RANK=1", "PMIX_RANK=1x"], [], {}),
    (["PMIX_RANK=1"], ["--label", "rank=mine"], {"rank": "mine"})])
def test_where_a_rank_comes_from(box, uneven, variables, options, labels):
    box.prefix = ["env", *variables]
    box.sprof("run", *options, uneven)
    report = box.report()
    assert report.summary["labels"] == labels
    assert [thread["labels"] for thread in report.json["threads"]] == [{}]
