"""What a person sees and can do in the HTML report, on a phone, a laptop and a desk."""

import re
from xml.etree import ElementTree

import pytest
from html_page import WIDTHS
from made_profiles import (CALL_MEASURES, HOSTILE_NAMES, MEASURES, MS, MadeProfile, hostile_profile,
                           message)
from made_shop import LONG_NAME, SOURCE, ShopProfile
from made_timeline import SECOND, changes, thread_message
from selenium.webdriver import Keys

at_each_width = pytest.mark.parametrize("width", WIDTHS)
VIEW = ("#amount, #trail button, #command, [aria-selected=true], [aria-pressed=true], #chosen-name,"
        "#matches, #list tbody tr, #tree tbody tr, [aria-sort], .tick, option:checked")
CUT_SHORT = """
return all(arguments[0]).filter((each) => each.scrollWidth > each.clientWidth).map(textOf)"""


def open_shop(page, width=1440):
    (page.box.path / "app.c").write_text(SOURCE)
    return page.resize(width).open("report", ShopProfile().save(page.box.path / "shop").name)


def tab(page, title):
    return page.click("[role=tab]", title)


def view_of(page):
    fields = page.script("return all('input, select').map(({value}) => value)")
    return page.texts(VIEW), fields, page.texts("#canvas") and page.frame_colour(0.5, 2)


@at_each_width
def test_names_come_first_and_numbers_give_way(page, width):
    open_shop(page, width)
    header = page.text("header")
    assert all(text in header for text in ["./shop", "wall time", "600 samples", "one note"])
    for title in ["Functions", "Calls", "Hot lines", "Slowest calls", "Lock holders"]:
        tab(page, title)
        assert page.script("return all('#list th')[0].offsetWidth") >= 120, title
        assert page.script(CUT_SHORT, "html, #list .number") == [], title
        # A scope or a directory may be cut, but neither a function's own name nor a line number.
        assert set(page.script(CUT_SHORT, "#list .end")) <= {"rebalance_after_removal"}, title
    tab(page, "Functions")
    assert page.script(CUT_SHORT, "#list .end") == []
    columns = page.texts("#list th")
    assert columns[:3] == ["Function", "Self", "Total"]
    assert ("Calls" in columns, "Running" in columns) == (width > 1024, width > 390)

    # What gave way can still be sorted by, and read in the details, as can a whole name.
    page.choose("#sort", "By calls")
    assert page.rows("#list")[0].items() >= {"Function": "solve", "Calls": "1,234,567"}.items()
    page.choose_function(LONG_NAME)
    assert page.text("#chosen-name") == LONG_NAME and page.script(CUT_SHORT, "#chosen-name") == []
    assert page.facts()["Running"] == "1.200s"


@at_each_width
def test_the_timeline_shows_states_and_one_selection_drives_every_view(page, width):
    open_shop(page, width)
    assert page.texts(".track .name") == ["heap", "shop", "shop", "janitor", "helper", "script"]
    janitor, heap = page.lane_of("janitor"), page.lane_of("heap")
    assert [page.colour_at(janitor, share, 10) for share in (0.3, 0.7, 0.9)] == [
        page.legend_colour(title) for title in ["Running", "Waiting for a CPU", "Waiting"]]
    assert [page.colour_at(heap, share, 10)[3] > 0 for share in (0.2, 0.5, 0.9)] == [
        False, True, False]
    assert page.text(".gauge .sum") == "peak 1024.0KiB"

    page.drag("janitor", 0.25, 0.7)
    start, end = map(float, re.search(r"--from (\S+)s --to (\S+)s", page.text("#command")).groups())
    assert (start, end) == pytest.approx((0.5, 1.4), abs=0.02)
    page.click("#trail .step").type_range("0.5", "1.4").click(".thread .name", "janitor")
    assert page.text("#amount") == "0.900s of wall time, 14.9% of the profile, 90 samples"
    assert page.frame(0.5, 3) == f"0.700s (77.8%) {LONG_NAME} in app"
    assert page.column("#list", "Function") == [LONG_NAME, "[waiting for CPU]", "compact", "sweep"]
    page.choose_function("compact")
    assert page.column(".callers", "Through the call") == ["0.900s 100.0%"]
    assert [(row["Line"], row["Total"][:6]) for row in page.rows(".source") if row["Total"]] == [
        ("22", "0.700s"), ("23", "0.200s")]
    assert tab(page, "Hot lines").column("#list", "Line") == ["app.c:24"]
    assert page.text("#caveats") == "calls are left out: they are not counted by thread"

    page.choose("#state", "Waiting for a CPU")
    assert page.colour_at(janitor, 0.3, 10) == page.legend_colour("Left out")
    page.choose("#state", "In the kernel")
    assert page.text("#graph-message") == "No sample is in this selection."
    assert page.press_button("Clear all").text("#amount") == "6.050s of wall time"


@at_each_width
def test_the_flame_chart_and_the_call_tree(page, width):
    tab(open_shop(page, width).click(".thread .name", "janitor"), "Flame chart")
    assert [page.frame(share, 2).partition(" from ")[2] for share in (0.3, 0.9)] == [
        "0s compact in app", "1.5s [syscall nanosleep]"]
    page.click_frame(0.9, 2, times=2)
    assert page.column("#list", "Function")[0] == "[syscall nanosleep]"
    assert "--thread 11 --from 1.5s --to 2s" in page.text("#command")

    tab(page.press_button("Clear all").click(".thread .name", "shop"), "Call tree")
    assert page.column("#tree", "Function")[:4] == ["main", "handle", "parse", "solve"]
    page.click("#tree .pieces", "look_up").press(Keys.DOWN, Keys.RIGHT, Keys.RIGHT)
    assert page.focused().startswith("[syscall futex]0.050s")
    page.press(Keys.LEFT, Keys.LEFT)
    assert "[syscall futex]" not in page.column("#tree", "Function")
    page.press("i").click("#tree .pieces", "memcpy").press(Keys.DOWN, Keys.RIGHT)
    names = page.column("#tree", "Function")
    assert names[0] == "[syscall poll]"
    assert names[names.index("memcpy"):][:3] == ["memcpy", "solve", "handle"]


@at_each_width
def test_calls_their_times_the_slowest_and_lock_holders(page, width):
    tab(open_shop(page, width), "Calls")
    assert page.rows("#list")[0].items() >= {"Function": "handle", "Timed total": "1.05s"}.items()
    assert "Timed total: elapsed between entry and exit" in page.text("#list-legend")
    assert page.choose_function("handle").facts().items() >= {
        "Calls": "20", "Per call": "52.5ms", "Timed self": "650ms", "Least": "50.0ms",
        "Median": "50.1ms", "p99": "100ms"}.items()
    bars = page.script("return all('.histogram div').map((bar) => bar.offsetHeight)")
    assert bars[0] > bars[-1] > 0 and not any(bars[1:-1])

    assert tab(page, "Slowest calls").column("#list", "Took")[:2] == ["100ms", "50.0ms"]
    page.click("#list tbody tr")
    assert page.texts("#trail .step") == ["Thread shop 10", "Range 1s to 1.1s (100ms)"]
    assert {"1s", "1.1s"} <= set(page.texts(".axis .tick"))
    assert page.frame(0.25, 3) == "0.050s (50.0%) look_up in app"
    [wait] = tab(page, "Lock holders").rows("#list")
    assert (wait["Waiting in"], wait["Lock holder"]) == ("look_up", "janitor 11")
    assert wait.get("Holder was mostly in") == (LONG_NAME if width > 390 else None)
    page.click("#list tbody tr")
    assert page.texts("#trail .step") == ["Thread janitor 11", "Range 1.05s to 1.1s (50.0ms)"]
    assert page.column("#list", "Function")[0] == LONG_NAME


@at_each_width
def test_measures_and_kinds_of_frame(page, width):
    open_shop(page, width)
    assert page.script("return [...all('#measure')[0].options].map(textOf)") == [
        "CPU time", "wall time", "alloc_space", "inuse_space"]
    assert "Kernel" not in page.texts("#kind-legend li")
    page.press_button("Kernel frames")
    assert page.texts("#kind-legend li")[:7] == [
        "Program", "Library", "Python", "JIT", "Kernel", "Waiting for a CPU", "Waiting"]
    assert {"renderpy", "drawjit", "vfs_writekernel", "memcpy"} <= set(page.texts("#list .pieces"))

    page.choose("#measure", "CPU time").click(".thread .name", "script")
    colours = {page.frame(share, 1).split()[2]: page.frame_colour(share, 1) for share in (0.2, 0.7)}
    for name, title in [("serve", "Python"), ("draw", "JIT")]:
        assert colours[name] == pytest.approx(page.legend_colour(title), abs=20)
    # Without colour, a line under the frame tells them from the rest.
    assert page.colour_at("#canvas", 0.2, 38) != page.frame_colour(0.2, 1)

    page.click("#trail .step").choose("#measure", "inuse_space")
    assert page.text("#amount") == "552.0KiB of inuse_space"
    assert "has no ranges" in page.text("#caveats") and page.texts("#from") == []


@at_each_width
def test_focus_and_hide_from_the_graph_and_the_tables_and_undo_each(page, width):
    open_shop(page, width).click(".thread .name", "shop").click_frame(0.2, 2)
    page.click("#graph-actions button", "Focus")
    assert page.text("#amount").startswith("1.050s")
    page.click("#list .pieces", "memcpy", button="right")
    page.click("#menu button", "Hide module").choose_function("solve").press("h")
    assert page.texts("#trail .step")[1:] == ["Focus handle", "Hide solve", "Hide module libc.so.6"]
    assert page.column("#list", "Function") == [
        "handle", "parse", "[syscall futex]", "main", "look_up"]
    page.click("#trail .step", "Hide solve")
    assert "solve" in page.column("#list", "Function")
    assert "memcpy" not in page.column("#list", "Function")
    page.click("#trail .step", "Focus handle")
    assert page.text("#command") == "sprof report shop --thread 10 --hide '*@libc.so.6' --no-inline"
    page.click_frame(0.05, 3, button="right")
    assert page.press(Keys.ENTER).texts("#trail .step")[1].startswith("Focus ")


@at_each_width
def test_a_link_a_reload_back_and_forward_restore_the_view(page, width):
    views = [view_of(open_shop(page, width))]
    for step in [lambda: page.choose("#measure", "CPU time"),
                 lambda: page.drag("janitor", 0.1, 0.6),
                 lambda: page.press("z"),
                 lambda: page.act_on("parse", "Hide").choose_function("solve"),
                 lambda: page.click_frame(0.05, 2),
                 lambda: page.press("/", "so"),
                 lambda: page.click("#list th button", "Function"),
                 lambda: tab(page, "Call tree")]:
        step()
        views.append(view_of(page))
        assert views[-1] != views[-2]
    page.go(-4)
    assert view_of(page) == views[4]
    page.go(-4)
    assert view_of(page) == views[0]
    page.go(7)
    assert view_of(page) == views[7]
    page.browser.refresh()
    assert view_of(page) == views[7]
    assert view_of(page.visit(page.browser.current_url.partition("#")[2])) == views[7]


def test_an_address_that_asks_for_what_is_not_there(page):
    first = view_of(open_shop(page))
    assert view_of(page.visit(
        "measure=x&state=constructor&threads=99&range=9-1&window=5-7&focus=x&hide=x"
        "&hideModules=x&view=x&zoom=x.y&list=x&sort=x&chosen=x&line=x&widths=x&theme=x")) == first
    page.find("#from").send_keys("soon", Keys.ENTER)
    assert "such as 1.5 or 200ms" in page.find("#from").get_property("validationMessage")
    assert page.texts("#trail .step") == []


@at_each_width
def test_a_diff_is_the_same_page(page, box, width):
    files = [ShopProfile(is_slower).save(box.path / name).name
             for name, is_slower in [("before", False), ("after", True)]]
    page.resize(width).prefer("dark")
    page.open("diff", *files, "--sample-type", "cpu")
    assert page.text("#amount").startswith("CPU time went from 3.220s to 4.170s: +0.950s (+29.5%)")
    assert page.rows("#list")[0].items() >= {
        "Function": "audit", "Change": "+0.950s", "Verdict": "slower"}.items()
    assert page.facts().items() >= {"After": "0.950s", "%": "new"}.items()
    assert page.script(CUT_SHORT, "html, #list .number") == []
    assert page.texts(".process .name")[::2] == ["Before: shop", "After: shop"]
    page.click(".thread .name", "shop")
    assert page.frame(0.9, 2).startswith("0.000s to 0.950s: +0.950s slower, self +0.950s slower")
    assert page.frame_colour(0.9, 2) == page.legend_colour("▲ Self grew")
    assert page.frame_colour(0.4, 2) == page.legend_colour("Within noise")
    assert max(page.legend_colour("Within noise")[:3]) < 100
    assert "handle" in page.choose("#widths", "Widths: before").frame(0.9, 2)


def test_a_diff_without_calls_says_nothing_of_them(page, box):
    for name, time in [("old", 100), ("new", 300)]:
        MadeProfile().sample("main;work", time).save(box.path / name)
    page.open("diff", "old", "new")
    assert page.is_in_sight("#canvas") and "work" in page.frame(0.5, 2)
    assert not re.search(r"\bCalls\b", page.find("main").text)


def test_search_goes_by_the_names_that_are_shown(page, box):
    profile = MadeProfile().sample([["main"], ["app::sum(std::vector<int> const&)"]], 90)
    profile.sample([["main"], ["std::vector<int>::push_back(int)"]], 6)
    page.open("report", profile.sample("main;parse_line", 3).sample("main;reparse", 1).save(
        box.path / "names"))
    plain = page.frame_colour(0.5, 2)
    assert page.press("/", "VECTOR").text("#matches") == "0.006s (6.0%) in 1 function"
    assert page.column("#list", "Function") == ["std::vector::push_back"]
    assert page.frame_colour(0.5, 2) != plain
    for text, names in [("parse*", ["parse_line"]), ("*[xe]", ["parse_line", "reparse"]),
                        ("ma?n", ["main"]), ("*" * 30 + "q", [])]:
        page.click("h1").press("/", text)
        assert page.column("#list", "Function") == names
    assert page.text("#matches") == "No matches"
    page.click("h1").press("/", "parse", Keys.ENTER)
    assert page.text("#status") == "0.003s (3.0%) parse_line in app"
    assert page.press(Keys.ENTER).text("#status") == "0.001s (1.0%) reparse in app"
    assert "reparse" in page.frame(0.5, 2)  # It was too narrow to read.


def deep_profile(box):
    frames = [f"level_{number}" for number in range(300)]
    profile = MadeProfile().sample(frames, 60).sample([*frames[:200], "needle"], 30)
    return profile.sample(["other"], 10).save(box.path / "deep")


@at_each_width
def test_a_deep_graph_shows_its_root_its_matches_and_its_zoom(page, box, width):
    page.resize(width).open("report", deep_profile(box))
    assert page.frame(0.5, 1) == "0.090s (90.0%) level_0 in app"
    page.press("/", "needle")
    assert "needle" in page.frame(0.75, 201)
    page.click_frame(0.75, 201)
    page.browser.refresh()
    assert "needle" in page.frame(0.05, 201)

    # The zoom holds when the graph is inverted, and back again.
    page.press_button("Inverted")
    assert page.frame(0.5, 0) == "0.030s (30.0%) all stacks through needle"
    assert page.frame(0.5, 2) == "0.030s (30.0%) level_199 in app"
    page.press_button("Inverted")
    assert "needle" in page.frame(0.05, 201)
    assert "other" in page.press(Keys.ESCAPE).frame(0.95, 1)


@pytest.mark.parametrize("command", [["report"], ["diff", "deep"]])
def test_a_deep_svg_has_its_root_at_the_top(box, command):
    svg = ElementTree.fromstring(box.sprof(*command, deep_profile(box), "--format=svg").stdout)
    tops = {title.text.split()[0]: float(rectangle.get("y"))
            for title, rectangle, *_ in svg.iter("{http://www.w3.org/2000/svg}g")}
    assert tops["level_0"] < 150 and tops["level_299"] > 5000


@at_each_width
def test_the_keyboard_keeps_its_place_and_a_hot_line_comes_into_sight(page, box, width):
    (box.path / "app.c").write_text("".join(f"statement_{line};\n" for line in range(1, 400)))
    profile = MadeProfile().sample("main;big#390", 300)
    for number in range(80):
        profile.sample(f"main;f{number:02}#1", 100 - number).sample(f"main;big#{4 * number + 2}", 1)
    page.resize(width).open("report", profile.save(box.path / "many"))
    page.choose_function("big").press(Keys.END, Keys.DOWN, *[Keys.PAGE_UP] * 2, Keys.UP)
    assert page.focused().startswith("f28") and page.text("#chosen-name") == "f28"
    assert page.is_in_sight("#list tr:focus")
    page.press("i", "d")
    assert page.focused().startswith("f28")
    assert page.press(Keys.TAB).focused() == "Focus"
    assert page.press(Keys.TAB, holding=Keys.SHIFT).focused().startswith("f28")

    page.click("#list th button", "Function")
    assert page.is_in_sight("#list tbody tr") and page.column("#list", "Function")[0] == "big"
    assert page.press(Keys.ENTER).column("#list", "Function")[0] == "main"

    tab(page, "Hot lines").click("#list .pieces", "app.c:390")
    assert page.text(".source [aria-current] .code") == "statement_390;"
    assert page.is_in_sight(".source [aria-current]")


def test_everything_by_keyboard(page):
    open_shop(page)
    page.find("#to").send_keys("1", Keys.ENTER)
    page.press(Keys.TAB, Keys.TAB, Keys.DOWN, Keys.ENTER)
    assert page.texts("#trail .step") == ["Thread shop 10", "Range 0s to 1s (1.00s)"]
    page.press(Keys.DOWN).press(Keys.ENTER, holding=Keys.CONTROL)
    assert page.text("#trail .step").startswith("Process shop 10")
    assert page.press(Keys.TAB).focused() == "Flame graph"
    assert page.press(Keys.RIGHT).text("#graph [aria-selected=true]") == "Flame chart"
    page.press(Keys.LEFT, Keys.TAB, Keys.TAB, Keys.HOME, Keys.DOWN, Keys.RIGHT)
    assert page.text("#status") == "1.000s (50.0%) sweep in app"
    assert page.press(Keys.LEFT, Keys.DOWN, Keys.ENTER).text("#chosen-name") == "handle"
    assert "handle" in page.frame(0.95, 2)
    assert "poll" in page.press(Keys.BACKSPACE).frame(0.95, 2)
    assert "Focus handle" in page.press("f").texts("#trail .step")
    assert "Hide the function" in page.press("?").text("#help")
    assert page.press(Keys.ESCAPE).texts("#help") == []


def luminance(colour):
    linear = [part / 3294 if part < 11 else (part / 269 + 0.0521) ** 2.4 for part in colour[:3]]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def contrast(*colours):
    darker, lighter = sorted(map(luminance, colours))
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_text_is_legible_and_states_differ_without_colour(page, theme):
    page.prefer(theme)
    open_shop(page).press("k")

    def colour(selector, name):
        return [*map(int, re.findall(r"\d+", page.find(selector).value_of_css_property(name)))]

    background = colour("#graph", "background-color")
    assert (luminance(background) < 0.1) == (theme == "dark")
    for selector in ["h1", "#figures li", "#notes li", "#command", "#list th"]:
        assert contrast(colour(selector, "color"), background) > 4.5, selector
    for title in ["Program", "Library", "Python", "JIT", "Kernel"]:
        assert contrast(colour("h1", "color"), page.legend_colour(title)) > 4.5, title
    states = sorted(map(page.legend_colour, page.texts("#state-legend li")), key=luminance)
    assert len(states) == 4 and all(contrast(*pair) > 1.4 for pair in zip(states, states[1:]))
    page.press("d").browser.refresh()
    assert contrast(colour("#graph", "background-color"), background) > 10


def test_calls_alone_have_no_graph(page, box):
    profile = MadeProfile(measures=MEASURES + CALL_MEASURES[:2])
    profile.add("main#3;solve", {"sprof.kind": "arc"}, calls=12345)
    page.open("report", profile.save(box.path / "counted"))
    assert page.texts("#graph, #timeline") == []
    assert page.rows("#list") == [{"Function": "solve", "Calls": "12,345", "Module": "app"}]
    assert page.rows(".callers") == [{"Callers": "main", "Calls": "12,345"}]


def test_names_and_source_stay_text_and_nothing_is_loaded(page, box):
    (box.path / "app.c").write_text(HOSTILE_NAMES[0] + HOSTILE_NAMES[1])
    path = hostile_profile().save(box.path / HOSTILE_NAMES[1])
    for command in [["diff", path, path], ["report", path]]:
        page.open(*command).click(".thread .name", HOSTILE_NAMES[1])
        page.choose_function(HOSTILE_NAMES[1]).press("f")
        page.browser.refresh()
        assert page.texts("#trail b")[1] == HOSTILE_NAMES[1]
        assert page.text(".source td.code") == HOSTILE_NAMES[0] + HOSTILE_NAMES[1]
        page.press_button("Clear all")
        assert set(page.column("#list", "Function")) >= {*HOSTILE_NAMES[:3], HOSTILE_NAMES[6]}
        assert page.script("""return [
            document.querySelectorAll('img, script, [src], [href]').length,
            performance.getEntriesByType('resource')]""") == [2, []]
    assert page.browser.title == HOSTILE_NAMES[0] + " - sprof"


def test_a_page_holds_nothing_that_its_filters_dropped(box):
    (box.path / "app.c").write_text(SOURCE)
    ShopProfile().save(box.path / "shop")
    text = box.sprof("report", "shop", "--focus", "sweep", "--format=html").stdout
    assert LONG_NAME in text and "look_up" not in text and "statement_70" not in text


def test_beyond_its_limits_a_page_thins_and_says_so(page, box):
    samples, calls = 1_300_000, 200_010
    profile = MadeProfile([*MEASURES, *CALL_MEASURES],
                          ["sprof.format=1", "sprof.frequency=1000", "sprof.cycles_per_second=1e9"])
    for stack in ["main;early", "main;late"]:
        profile.sample(stack, samples // 2, tid=1)
    profile.add("early", {"sprof.kind": "timed"}, entries=calls, exits=calls)

    def repeated(number, count):
        return message((1, [number]))[2:] * count

    events = message((1, repeated(changes([1000])[0], samples)),
                     (2, repeated(0, samples // 2) + repeated(1, samples // 2)),
                     (3, repeated(MS, 1) + repeated(0, samples - 1)), (4, repeated(1, samples)))
    trace = message((1, repeated(0, calls)), (2, repeated(profile.location("early"), calls)),
                    (3, repeated(changes([MS])[0], calls)),
                    (4, repeated(2 * 100, 20) + repeated(2 * 5000, calls - 20)))
    profile._fields.append((1000, message((1, 1301 * SECOND), (4, events), (6, trace),
                                          (3, thread_message(profile, dict(tid=1))))))
    page.open("report", profile.save(box.path / "long"))
    notes = page.text("#notes")
    assert "the timeline is thinned to a resolution of" in notes and "1,300,000 samples" in notes
    assert "of 200,010 traced calls, the page has only those of 101ns or more" in notes
    assert page.column("#list", "Self")[:2] == ["650.0s 50.0%"] * 2
    page.type_range("600", "800")
    assert page.column("#list", "Self")[:2] == ["150.0s 75.0%", "50.0s 25.0%"]
    assert "the figures of a range are estimates" in page.text("#caveats")


def test_thousands_of_threads_and_functions_make_a_small_document(page, box):
    profile = MadeProfile()
    for number in range(3000):
        profile.sample(f"main;f{number}", 1, pid=1, tid=number + 1)
    page.open("report", profile.save(box.path / "crowd"))
    assert page.script("return document.querySelectorAll('*').length") < 3000
    assert page.text("#timeline-title") == "Threads"
    page.press_button("Show 2,801 more tracks").press(Keys.ENTER)
    assert page.column("#list", "Function") == ["f199", "main"]


def test_coverage_points_to_genhtml(box):
    box.sprof("run", "--coverage", "cov", box.build("reports/phases.c"), 0, 0, 0)
    refusal = box.sprof("report", "cov", "-o", "page.html", status=2).stderr
    assert "genhtml -o html DIRECTORY/lcov.info" in refusal
    assert (box.path / "cov" / "lcov.info").exists() and not (box.path / "page.html").exists()
