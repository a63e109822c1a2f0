"""The HTML report in a browser, used and read as a person would."""

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

WIDTHS = [390, 1024, 1440]
ROW_HEIGHT = 20
HELPERS = r"""
const all = (selector) => [...document.querySelectorAll(selector)]
    .filter((each) => each.checkVisibility());
const textOf = (each) => each.textContent.trim().replace(/\s+/g, ' ');
const withoutTags = (cell) => {
  const copy = cell.cloneNode(true);
  for (const extra of copy.querySelectorAll('.tag, .depth')) extra.remove();
  return textOf(copy);
};
const rowsOf = (box) => all(`${box} tbody tr`).map((row) => Object.fromEntries([...row.cells].map(
    (cell, at) => [textOf(row.closest('table').rows[0].cells[at]), withoutTags(cell)])));
"""


class Page:
    def __init__(self, browser, box):
        self.browser, self.box = browser, box
        self.resize(1440)
        self.prefer("light")

    def resize(self, width):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", dict(
            width=width, height=900, deviceScaleFactor=1, mobile=False))
        return self

    def prefer(self, theme):
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", dict(
            features=[dict(name="prefers-color-scheme", value=theme)]))

    def open(self, *arguments):
        self.box.sprof(*arguments, "-o", "page.html")
        return self.visit((self.box.path / "page.html").as_uri())

    def visit(self, address):
        self.browser.get("about:blank")
        self.browser.get(address)
        return self

    def go(self, steps):
        """Back or Forward, and returns once the page has drawn that."""
        self.browser.execute_async_script(
            "addEventListener('popstate', () => arguments[1](), {once: true});"
            "history.go(arguments[0])", steps)

    def script(self, code, *arguments):
        return self.browser.execute_script(HELPERS + code, *arguments)

    def errors(self):
        return [entry for entry in self.browser.get_log("browser") if entry["level"] == "SEVERE"]

    # Reading. What is not displayed is not there.

    def texts(self, selector):
        return self.script("return all(arguments[0]).map(textOf)", selector)

    def text(self, selector):
        return " ".join(self.texts(selector))

    def rows(self, box):
        """Each a dictionary from headings to cells."""
        return self.script("return rowsOf(arguments[0])", box)

    def column(self, box, heading):
        return [row[heading] for row in self.rows(box)]

    def facts(self):
        return dict(zip(self.texts(".facts dt"), self.texts(".facts dd")))

    def focused(self):
        return self.script("return textOf(document.activeElement)")

    def is_in_sight(self, selector):
        """Whether it is in the window, and neither scrolled out of its box nor covered."""
        return self.script("""
            const [item] = all(arguments[0]);
            const {left, top, bottom} = item.getBoundingClientRect();
            return [top + 2, bottom - 2].every(
                (y) => item.contains(document.elementFromPoint(left + 8, y)))""", selector)

    def colour_at(self, canvas, share, y):
        return tuple(self.script("""
            const canvas = arguments[0];
            return [...canvas.getContext('2d').getImageData(
                canvas.width * arguments[1], arguments[2], 1, 1).data]""", canvas, share, y))

    def frame_colour(self, share, depth):
        return self.colour_at(self.find("#canvas"), share, ROW_HEIGHT * depth + 3)

    def legend_colour(self, title):
        return tuple(self.script(r"""
            const swatch = all('.legend li').find((item) => textOf(item) === arguments[0]).firstChild;
            return [...getComputedStyle(swatch).backgroundColor.match(/\d+/g).map(Number), 255]""",
                                 title))

    # Acting.

    def find(self, selector, text=None):
        if text is None:
            return self.browser.find_element(By.CSS_SELECTOR, selector)
        found = self.script("return all(arguments[0]).find("
                            "(each) => withoutTags(each) === arguments[1])", selector, text)
        assert found, f"no {text} among {self.texts(selector)}"
        return found

    def actions(self):
        return ActionChains(self.browser, duration=0)

    def pointer_at(self, item, share=0.5, y=None):
        left, top, width, height = self.script("""
            arguments[0].scrollIntoView({block: 'nearest'});
            const {left, top, width, height} = arguments[0].getBoundingClientRect();
            return [left, top, width, height]""", item)
        actions = self.actions()
        actions.w3c_actions.pointer_action.move_to_location(
            round(left + share * width), round(top + (height / 2 if y is None else y)))
        actions.w3c_actions.key_action.pause()
        return actions

    def click(self, selector, text=None, holding=None):
        actions = self.pointer_at(self.find(selector, text))
        if holding:
            actions.key_down(holding).click().key_up(holding).perform()
        else:
            actions.click().perform()
        return self

    def press_button(self, title):
        return self.click("button", title)

    def choose(self, menu, title):
        Select(self.find(menu)).select_by_visible_text(title)
        return self

    def choose_function(self, name):
        return self.click("#list .pieces", name)

    def act_on(self, name, action):
        return self.choose_function(name).click("#function-actions button", action)

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()
        return self

    def type_range(self, start, end):
        self.find("#from").send_keys(start, Keys.ENTER)
        self.find("#to").send_keys(Keys.BACKSPACE * 14, end, Keys.ENTER)
        return self

    def lane_of(self, name):
        return self.find(".track:not(.process) .name", name).find_element(
            By.XPATH, "../../div/canvas")

    def drag(self, name, start, end):
        lane = self.lane_of(name)
        self.pointer_at(lane, start).click_and_hold().move_by_offset(
            round((end - start) * lane.size["width"]), 0).release().perform()
        return self

    def at_frame(self, share, depth):
        return self.pointer_at(self.find("#canvas"), share, ROW_HEIGHT * (depth + 0.5))

    def frame(self, share, depth):
        """What the page says of the frame under the pointer."""
        self.at_frame(share, depth).perform()
        return self.text("#status")
