"""The HTML report, used in headless Chromium."""

import random

import pytest
from made_profiles import CALL_MEASURES, HOSTILE_NAMES, MEASURES, hostile_profile, service_profile
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select


class Page:
    def __init__(self, browser, box):
        self.browser, self._box = browser, box

    def open(self, *arguments):
        self._box.sprof(*arguments, "-o", "page.html")
        self.browser.get((self._box.path / "page.html").as_uri())
        return self

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def rows(self, table):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0] + ' tbody tr')].map("
            "row => [...row.cells].map(cell => cell.textContent.trim().replace(/ +/g, ' ')))",
            table)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()
        return self.find("#status").text

    def click_frame(self, share, depth):
        canvas = self.find("#canvas")
        ActionChains(self.browser).move_to_element_with_offset(
            canvas, int((share - 0.5) * canvas.size["width"]),
            20 * depth + 10 - canvas.size["height"] // 2).click().perform()
        return self.find("#status").text

    def colour_at(self, share, depth):
        return self.browser.execute_script(
            "const canvas = document.getElementById('canvas');"
            "return [...canvas.getContext('2d').getImageData("
            "canvas.width * arguments[0], 20 * arguments[1] + 4, 1, 1).data]", share, depth)


@pytest.fixture
def page(browser, box):
    yield Page(browser, box)
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


@pytest.fixture
def service(page, box):
    (box.path / "app.c").write_text("".join(f"statement_{line};\n" for line in range(1, 20)))
    profile = service_profile(
        measures=MEASURES + CALL_MEASURES[:2],
        comments=["sprof.format=1", "sprof.clock=perf", "sprof.unwinder=cfi",
                  "sprof.kernel_cpu=1000000000", "sprof.note=one note"])
    profile.add("main#3;solve", {"sprof.kind": "arc"}, calls=12345)
    return page.open("report", "--inline", profile.save(box.path / "service"))


def test_figures_table_neighbours_and_source(service):
    header = service.find("header").text
    for figure in ("the kernel counted 1.000s", "950 samples", "100.0% whole stacks", "one note"):
        assert figure in header
    hottest = service.rows("#functions")[0]
    assert hottest == ["0.350s 35.0%", "0.550s 55.0%", "12345", "solve", "app"]
    assert service.rows(".callers") == [["0.350s 35.0%", "", "run", "app"],
                                        ["0.200s 20.0%", "12345", "main", "app"]]
    assert service.rows(".callees") == [["0.200s 20.0%", "memcpy", "libc.so.6"]]
    assert ["0.350s 35.0%", "12", "statement_12;"] in service.rows(".source")
    assert service.rows("#lines")[1] == ["0.300s 30.0%", "app.c:8", "peek", "statement_8;"]
    service.find(".callers tbody tr").click()
    assert service.find("#selected-name").text == "run"


def test_sorting(service):
    service.find("#functions th:nth-child(2) button").click()
    assert [row[3] for row in service.rows("#functions")[:2]] == ["main", "solve"]
    service.find("#functions th.name button").click()
    names = [row[3] for row in service.rows("#functions")]
    assert names == sorted(names)
    service.press(Keys.ENTER)
    assert [row[3] for row in service.rows("#functions")] == names[::-1]


def test_zoom_invert_and_threads(service):
    assert service.click_frame(0.5, 2) == "0.200s (20.0%) solve in app"
    assert service.click_frame(0.05, 3) == "0.200s (20.0%) memcpy in libc.so.6"
    service.find("#reset").click()
    assert service.click_frame(0.05, 3) == "0.300s (30.0%) lex in app"
    service.find("#invert").click()
    assert service.click_frame(0.5, 1) == "0.300s (30.0%) peek in app"
    assert service.click_frame(0.5, 4) == "0.300s (30.0%) main in app"
    service.find("#invert").click()
    Select(service.find("#thread")).select_by_visible_text("worker 21 (35.0%)")
    assert service.click_frame(0.05, 1) == "0.350s (100.0%) run in app"


def test_keyboard_search_and_theme(service):
    plain = service.colour_at(0.35, 2)
    service.press("/", "PARS")
    assert service.find("#matches").text == "0.400s (40.0%) matches"
    assert [row[3] for row in service.rows("#functions")] == ["parse"]
    assert service.colour_at(0.35, 2) != plain
    assert "solve" in service.press(Keys.ENTER, Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert service.find("#selected-name").text == "solve"
    service.press(Keys.ENTER)
    assert service.find("#reset").is_enabled()
    assert service.press(Keys.ESCAPE) == "1.000s (100.0%) all"
    assert service.press("i", Keys.DOWN) == "0.350s (35.0%) solve in app"

    light = service.find("body").value_of_css_property("background-color")
    service.press("d")
    assert service.find("body").value_of_css_property("background-color") != light


def test_names_and_source_stay_text(page, box):
    (box.path / "app.c").write_text(HOSTILE_NAMES[0] + HOSTILE_NAMES[1])
    path = hostile_profile().save(box.path / "hostile")
    page.open("report", path)
    assert {row[2] for row in page.rows("#functions")} >= {*HOSTILE_NAMES[:3], HOSTILE_NAMES[6]}
    assert page.rows(".source")[0][-1] == HOSTILE_NAMES[0] + HOSTILE_NAMES[1]
    assert page.browser.title == HOSTILE_NAMES[0] + " - sprof"
    assert len(page.browser.find_elements(By.CSS_SELECTOR, "img, script, [src], [href]")) == 2

    page.open("diff", path, path)
    assert HOSTILE_NAMES[1] in page.find("pre").text
    assert page.browser.find_elements(By.CSS_SELECTOR, "img, script") == []


def test_a_hundred_thousand_stacks_make_a_small_document(page, box):
    generator = random.Random(1)
    (box.path / "large").write_text("".join(
        "".join(f"f{generator.randrange(3**level)};" for level in range(9)) + f"leaf{n % 500} 10\n"
        for n in range(100_000)))
    page.open("report", "large")
    assert page.click_frame(0.5, 1) == "1.000s (100.0%) f0"
    assert page.press("i", Keys.DOWN).startswith("0.002s (0.2%) leaf")
    page.press("/", "leaf4")
    assert page.find("#matches").text == "0.222s (22.2%) matches"
    assert page.browser.execute_script("return document.querySelectorAll('*').length") < 3000
