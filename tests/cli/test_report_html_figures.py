"""The page's figures are those of the command that it shows, under each kind of filter."""

import json
import re
import shlex

import pytest
from harness import FIRST_RELEASE, ROOT
from made_profiles import MS, MadeProfile, hostile_profile
from made_shop import SOURCE, ShopProfile
from python_tools import SPIN

UNITS = {"": 1, "s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "B": 1, "KiB": 2**10, "MiB": 2**20}
TIMED = {"Timed self": "self", "Timed total": "total", "Least": "min", "Median": "p50",
         "p90": "p90", "p99": "p99", "Most": "max"}
# Goes through every table, and the details of the first functions, in one request.
READ_ALL = """
const read = {lists: {}, details: []};
for (const title of all('#list-tabs button').map(textOf).reverse()) {
  all('#list-tabs button').find((tab) => textOf(tab) === title).click();
  while (title !== 'Slowest calls' && all('#list .show-more').length) {
    all('#list .show-more')[0].click();
  }
  read.lists[title] = rowsOf('#list');
}
const wanted = (row, at) => at < 4 || /^(handle|solve)$/.test(withoutTags(row.cells[0]));
for (const row of all('#list tbody tr').filter(wanted)) {
  row.click();
  const values = all('.facts dd').map(textOf);
  read.details.push({
    name: textOf(all('#chosen-name')[0]), callers: rowsOf('.callers'), callees: rowsOf('.callees'),
    source: rowsOf('.source'),
    facts: Object.fromEntries(all('.facts dt').map((title, at) => [textOf(title), values[at]]))});
}
find('#flame')?.scrollTo(0, 0);
return read;
"""


def is_shown_as(value, cell):
    """To the last digit that the cell has. An empty one stands for nothing."""
    if not cell:
        return not value
    number, unit = re.match(r"[~>±]?([-+]?[\d,.]+)([a-zA-Z]*)", cell).groups()
    step = UNITS[unit] / 10 ** len(number.partition(".")[2])
    return abs(float(number.replace(",", "")) * UNITS[unit] - (value or 0)) <= 0.501 * step


def bare(name):
    """Without what tells it from namesakes, which a filter may have left out of the report."""
    return re.sub(r" \([^()]*\)$", "", name)


def check_rows(shown, expected):
    """Both are dictionaries from headings, to cells and to values; in any order."""
    def fits(row, wanted):
        return all(bare(row.get(heading, value)) == bare(value) if isinstance(value, str)
                   else heading not in row or is_shown_as(value, row[heading])
                   for heading, value in wanted.items())

    assert [wanted for wanted in expected if not any(fits(row, wanted) for row in shown)] == []
    assert len(shown) == len(expected)


def amount(row, prefix=""):
    return row.get(f"{prefix}value", row[f"{prefix}seconds"])


def figures_of(function):
    figures = {"Self": amount(function, "self_"), "Total": amount(function, "total_"),
               "Waiting": function["waiting_seconds"], "Runnable": function["runnable_seconds"],
               "Kernel": function["kernel_seconds"], "Calls": function["calls"]}
    return {**figures, **{title: function[f"timed_{key}_seconds"] for title, key in TIMED.items()}}


def check_details(details, report):
    own = [f for f in report["functions"] if bare(f["display_name"]) == bare(details["name"])]
    if len(own) > 1:  # JSON's lines do not tell namesakes apart.
        return
    function = own[0]
    for title, value in figures_of(function).items():
        assert is_shown_as(value, details["facts"].get(title)), (details["name"], title)
    names = [f["display_name"] for f in report["functions"]]
    for title, near, far in [("Callers", "callee_id", "caller_id"),
                             ("Callees", "caller_id", "callee_id")]:
        arcs = [arc for arc in report["arcs"] if arc[near] == function["id"]]
        if len(arcs) <= 8:  # More are behind a button.
            check_rows(details[title.lower()], [
                {title: names[arc[far]], "Through the call": amount(arc), "Calls": arc["calls"]}
                for arc in arcs])
    check_rows([row for row in details["source"] if row.get("Total")], [
        {"Line": line["line"], "Self": amount(line, "self_"), "Total": amount(line, "total_")}
        for line in report["lines"] if line["function"] == function["name"] and line["file"]
        and line["line"] and amount(line, "total_")])


def run_shown_command(page, *more):
    command = f"{page.find('#command').get_attribute('textContent')} {shlex.join(more)}"
    script = f'sprof() {{ {shlex.quote(str(page.box.executable))} "$@"; }}; {command}'
    return json.loads(page.box.run("sh", "-c", script).stdout)


def check_against_command(page):
    shown = page.script(READ_ALL)
    lists = shown["lists"]
    slowest = lists.get("Slowest calls")
    report = run_shown_command(page, "--format=json", "--lines", *["--slowest"] * bool(slowest))
    functions = report["functions"]
    assert functions
    for title, wanted in [("Functions", functions),
                          ("Calls", [f for f in functions if f["calls"] is not None])]:
        check_rows(lists.get(title, []),
                   [{"Function": f["display_name"], **figures_of(f)} for f in wanted])
    check_rows(lists.get("Hot lines", []), [
        {"Self": amount(line, "self_"), "Total": amount(line, "total_")}
        for line in report["lines"] if line["file"] and line["line"] and amount(line, "self_")])
    check_rows(lists.get("Lock holders", []), [
        {"Waiting in": row["function"], "Waited": row["seconds"]}
        for row in report.get("lock_waits", [])])
    if slowest:
        assert len(slowest) == min(len(report["slow_calls"]), 60)
        for row, call in zip(slowest, report["slow_calls"]):
            assert is_shown_as(call["seconds"], row["Took"])
    for details in shown["details"]:
        check_details(details, report)
    summary = report["summary"]
    if page.texts("#graph"):
        whole = summary["value"] or summary["sampled_seconds"] + summary["unsampled_seconds"]
        assert is_shown_as(whole, page.text("#amount"))
        assert summary["totals_are_estimates"] or is_shown_as(whole, page.frame(0.5, 0))
        if summary["value_error"]:
            assert is_shown_as(summary["value_error"], page.text("#amount").split()[1])


def thread(name, **how):
    return lambda page: page.click(".thread .name", name, **how)


def state(title):
    return lambda page: page.choose("#state", title)


def measure(title):
    return lambda page: page.choose("#measure", title)


def between(start, end):
    return lambda page: page.type_range(start, end)


def act(action, name):
    return lambda page: page.act_on(name, action)


def switch(title):
    return lambda page: page.press_button(title)


def search_and_focus(page):
    page.click("#search").press("[ps][ao]*e").press_button("Focus on matches")


# Each goes on from the one before: pairs of a step and the flags that the command then has.
JOURNEYS = {
    "measures": [(measure("CPU time"), "--sample-type cpu"),
                 (measure("alloc_space"), "--sample-type alloc_space"),
                 (between("0.25", "1"), "--sample-type alloc_space --from 0.25s --to 1s"),
                 (measure("inuse_space"), "--sample-type inuse_space")],
    "threads": [(thread("janitor"), "--thread 11"),
                (thread("script", with_control=True), "--thread 11 --thread 20"),
                (lambda page: page.click(".process .name", "shop"), "--process 10"),
                (between("1020ms", "1.37"), "--process 10 --from 1.02s --to 1.37s")],
    "states": [(state("Running"), "--state running"), (state("Waiting"), "--state waiting"),
               (state("In user code"), "--state user"), (state("In the kernel"), "--state kernel"),
               (state("Waiting for a CPU"), "--state runnable")],
    "frames": [(between("0.93", "1.47"), "--from 0.93s --to 1.47s"),
               (switch("Kernel frames"), "--kernel --from 0.93s --to 1.47s"),
               (act("Focus", "vfs_write"), "--kernel --focus vfs_write --from 0.93s --to 1.47s")],
    "hiding": [(act("Hide", "handle"), "--hide handle"),
               (act("Hide module", "memcpy"), "--hide handle --hide '*@libc.so.6'"),
               (act("Ignore", "[syscall poll]"),
                r"--ignore '\[syscall poll]' --hide handle --hide '*@libc.so.6'")],
    "focus": [(search_and_focus, "--focus parse --focus solve"),
              (act("Focus", "memcpy"), "--focus parse --focus solve -o part1.pb.gz && "
               "sprof report part1.pb.gz --focus memcpy")],
}


@pytest.fixture
def shop(box):
    (box.path / "app.c").write_text(SOURCE)
    return ShopProfile().save(box.path / "shop").name


@pytest.mark.parametrize("journey", JOURNEYS)
def test_each_filter(page, shop, journey):
    page.open("report", shop)
    for step, flags in JOURNEYS[journey]:
        step(page)
        assert page.text("#command") == f"sprof report shop {flags} --no-inline"
        check_against_command(page)


def test_inlined_frames(page, shop):
    check_against_command(page.open("report", shop))
    assert "peek" not in page.click("[role=tab]", "Hot lines").column("#list", "Function")
    page.press_button("Inlined frames")
    assert "peek" in page.column("#list", "Function")
    check_against_command(page)
    page.act_on("parse", "Hide")
    assert page.text("#command") == "sprof report shop --hide parse --inline"
    check_against_command(page)


@pytest.mark.parametrize("given, step, flags", [
    ("--process shop --from 0.5 --hide solve", between("0.7", "1.3"),
     "--process shop --hide solve --from 0.7s --to 1.3s"),
    ("--focus main --no-inline", act("Focus", "solve"),
     "--focus main --no-inline -o part1.pb.gz && sprof report part1.pb.gz --focus solve"),
    ("--during handle --slower-than 60ms", state("Waiting"),
     "--during handle --slower-than 60ms --state waiting --no-inline"),
    ("--top 4", thread("janitor"),
     "--top 4 -o part1.pb.gz && sprof report part1.pb.gz --thread 11")])
def test_a_page_that_was_written_with_filters(page, shop, given, step, flags):
    step(page.open("report", shop, *given.split()))
    assert page.text("#command") == f"sprof report shop {flags}"
    check_against_command(page)


def test_ranks_whose_threads_have_the_same_ids(page, box):
    files = [ShopProfile(rank=rank).save(box.path / f"rank {rank}").name for rank in range(2)]
    page.open("report", *files).click(".process .name", "shop rank=1")
    assert page.text("#command") == (
        "sprof report 'rank 0' 'rank 1' --process 10 --label rank=1 --no-inline")
    check_against_command(page)


def test_names_that_a_shell_or_a_glob_would_misread(page, box):
    names = ["it's $(touch owned) `id`", "operator[]", "f*", "-x", "semi;colon and\nnewline 5"]
    profile = hostile_profile()
    for name in [*names[:-1], "fun", "operator]"]:
        profile.sample([["main"], [name]], 20, tid=1)
    page.open("report", profile.save(box.path / "-odd 'file'"))
    for name in names:
        page.choose_function(name.replace("\n", r"\x0a")).press("f")
        kept = run_shown_command(page, "--format=json")["functions"]
        assert {function["name"] for function in kept} == {"main", name}
        page.go(-1)
    assert not (box.path / "owned").exists()


def test_functions_of_one_name_go_together(page, box):
    profile = MadeProfile().sample("main;init", 10).sample("main;init@libz.so", 20)
    page.open("report", profile.sample("main;work", 40).save(box.path / "two"))
    page.act_on("init", "Focus")
    assert "other functions answer to the name init" in page.text("#caveats")
    check_against_command(page)


def test_a_recording_of_a_service(page, box):
    service = box.start_ready(box.build(ROOT / "examples" / "slow_requests.c"))
    box.sprof("attach", "-d", 0.5, "--wall", "--time", "handle", "--trace", service.pid)
    service.kill()
    check_against_command(page.open("report"))
    check_against_command(page.drag("janitor", 0.2, 0.8))
    page.click("#trail .step").click("[role=tab]", "Slowest calls").click("#list tbody tr")
    assert re.search(r"--thread \d+ --from \S+ --to ", page.text("#command"))
    check_against_command(page)


def test_a_focus_sees_the_interpreters_frames_as_the_command_does(page, box):
    box.sprof("run", "/usr/bin/python3", "-c", SPIN + "spin(0.2)")
    check_against_command(page.open("report"))
    assert "Python" in page.texts("#kind-legend li")

    # Where Python frames hide the interpreter's, only a sample without them shows one.
    profile = MadeProfile().sample("main;_PyEval_EvalFrameDefault@libpython3.so", 10)
    profile.sample("main;job@[python];_PyEval_EvalFrameDefault@libpython3.so", 30)
    page.open("report", profile.sample("main;other", 60).save(box.path / "made"))
    page.act_on("_PyEval_EvalFrameDefault", "Focus")
    assert page.text("#amount").startswith("40.0ms")
    check_against_command(page)


@pytest.mark.parametrize("file", ["rank0.out", "sum.pb.gz", "wall.out", "heap.pb.gz"])
def test_files_of_the_first_release(page, file):
    check_against_command(page.open("report", FIRST_RELEASE / file))


def test_a_gmon_file_has_gprofs_estimates_and_no_filters(page, box):
    box.run(box.build("reports/gprof_subject.c", "-pg", name="app"))
    check_against_command(page.open("report", "app", "gmon.out"))
    assert "the page cannot filter" in page.text("#caveats")
    assert page.texts(".actions button") == []


def test_counted_instructions(page, box):
    program = box.build("blocks/machine.c")
    box.sprof("run", "-F0", "--blocks", "-o", "less", program, 100_000)
    box.sprof("run", "--blocks", "--calls", "*", "-o", "more", program, 300_000)
    check_against_command(page.open("report", "less"))
    assert "but not its calls" in page.text("#list-legend")
    check_against_command(page.open("report", "more").choose("#measure", "instructions"))
    assert "as in gprof" in page.text("#caveats")
    check_diff_against_command(page.open("diff", "less", "more", "--measure", "blocks"))
    assert page.text("#amount").startswith("instructions went from")


def check_diff_against_command(page):
    while page.texts("#list .show-more"):
        page.click("#list .show-more")
    diff = run_shown_command(page, "--format=json")

    def verdict(change):
        if not change["significant"]:
            return "noise" if change["noise"] else ""
        words = ("faster", "slower") if diff["summary"]["unit"] == "seconds" else ("less", "more")
        return words[change["change"] > 0]

    check_rows(page.rows("#list"), [
        {"Function": f["display_name"], "Before": f["self"]["before"], "After": f["self"]["after"],
         "Change": f["self"]["change"], "Verdict": verdict(f["self"]),
         "Total change": f["total"]["change"], "Call change": f["calls"]["change"]}
        for f in diff["functions"]])
    headline = re.sub(r"\(.*?\)| in the means of .* runs", "", page.text("#amount"))
    figures = re.findall(r"[-+]?\d[\d.,]*(?:m?s)?", headline)
    total = diff["summary"]["total"]
    assert len(figures) == 3 + bool(total["noise"])
    for key, shown in zip(["before", "after", "change", "noise"], figures):
        assert is_shown_as(total[key], shown), key


def test_a_diff(page, box, shop):
    ShopProfile(is_slower=True).save(box.path / "slower")
    check_diff_against_command(page.open("diff", shop, "slower"))
    for step, flags in [
            (between("0.2", "1.8"), "--from 0.2s --to 1.8s"),
            (thread("shop"), "--thread shop --from 0.2s --to 1.8s"),
            (measure("CPU time"), "--sample-type cpu --thread shop --from 0.2s --to 1.8s"),
            (act("Hide", "audit"),
             "--sample-type cpu --thread shop --from 0.2s --to 1.8s --hide audit")]:
        step(page)
        assert page.text("#command") == f"sprof diff shop slower {flags} --no-inline"
        check_diff_against_command(page)
    check_diff_against_command(page.act_on("main", "Focus").act_on("solve", "Focus"))


def test_a_diff_of_calls_and_of_several_runs(page, box, shop):
    page.open("diff", shop, ShopProfile(is_slower=True).save(box.path / "slower").name,
              "--measure", "calls")
    check_diff_against_command(page)
    assert page.choose("#measure", "CPU time").text("#command") == (
        "sprof diff shop slower --sample-type cpu --no-inline")
    check_diff_against_command(page)

    # One run alone would call the growth of `shaky` real.
    for name, steady, shaky in [("a", 1000, 1000), ("b", 1010, 3000), ("c", 990, 2000),
                                ("x", 2000, 3500), ("y", 2020, 1700)]:
        profile = MadeProfile().sample("main;steady", steady).sample("main;shaky", shaky)
        profile.save(box.path / name)
    check_diff_against_command(page.open("diff", "a", "b", "c", "--vs", "x", "y"))
    assert page.text("#command") == "sprof diff a b c --vs x y"
    assert [(row["Function"], row["After"], row["Verdict"]) for row in page.rows("#list")[:2]] == [
        ("steady", "2.010s", "slower"), ("shaky", "2.600s", "noise")]
    assert "cannot filter" in page.text("#caveats") and page.texts(".actions button") == []


def test_amounts_keep_their_digits(page, box):
    """From one nanosecond to days, through the page's own way of writing numbers."""
    profile = MadeProfile()
    for power in range(0, 48, 3):
        profile.add(f"main;f{power}", samples=1, cpu=2**power * (MS if power < 20 else 1) + power)
    check_against_command(page.open("report", profile.save(box.path / "wide")))
