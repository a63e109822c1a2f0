"""The HTML report in a browser, used and read as a person would."""

from selenium.webdriver import ActionChains, Keys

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
const find = (selector, text) => all(selector).find((each) => !text || withoutTags(each) === text);
const rowsOf = (box) => all(`${box} tbody tr`).map((row) => Object.fromEntries([...row.cells].map(
    (cell, at) => [textOf(row.closest('table').rows[0].cells[at]), withoutTags(cell)])));
"""


class Page:
    def __init__(self, browser, box):
        self.browser, self.box, self.visits = browser, box, 0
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
        return self.visit("")

    def visit(self, fragment):
        """Loads the page anew, as a link to it would."""
        self.visits += 1
        self.browser.get(f"{(self.box.path / 'page.html').as_uri()}?{self.visits}#{fragment}")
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
            const canvas = find(arguments[0]);
            return [...canvas.getContext('2d').getImageData(
                canvas.width * arguments[1], arguments[2], 1, 1).data]""", canvas, share, y))

    def frame_colour(self, share, depth):
        return self.colour_at("#canvas", share, ROW_HEIGHT * depth + 3)

    def legend_colour(self, title):
        return tuple(self.script(r"""
            const swatch = find('.legend li', arguments[0]).firstChild;
            return [...getComputedStyle(swatch).backgroundColor.match(/\d+/g).map(Number), 255]""",
                                 title))

    # Acting. The mouse goes through DevTools, which is several times faster than WebDriver.

    def find(self, selector, text=None):
        found = self.script("return find(...arguments)", selector, text)
        assert found, f"no {text} among {self.texts(selector)}"
        return found

    def point_in(self, selector, text=None, share=0.5, y=None):
        """Scrolls to it, as far as is needed."""
        box = self.script("""
            const item = find(...arguments);
            item?.scrollIntoView({block: 'nearest'});
            return item?.getBoundingClientRect().toJSON()""", selector, text)
        assert box, f"no {text} among {self.texts(selector)}"
        return box["x"] + share * box["width"], box["y"] + (box["height"] / 2 if y is None else y)

    def mouse(self, action, point, **details):
        self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", dict(
            type=f"mouse{action}", x=point[0], y=point[1], **details))

    def click_at(self, point, button="left", times=1, with_control=False):
        for count in range(1, times + 1):
            for action in ["Pressed", "Released"]:
                self.mouse(action, point, button=button, clickCount=count,
                           modifiers=2 * with_control)
        return self

    def click(self, selector, text=None, **how):
        return self.click_at(self.point_in(selector, text), **how)

    def press_button(self, title):
        return self.click("button", title)

    def choose(self, menu, title):
        self.script("return [...find(arguments[0]).options].find("
                    "(option) => option.text === arguments[1])", menu, title).click()
        return self

    def choose_function(self, name):
        return self.click("#list .pieces", name)

    def act_on(self, name, action):
        return self.choose_function(name).click("#function-actions button", action)

    def press(self, *keys, holding=None):
        actions = ActionChains(self.browser)
        if holding:
            actions.key_down(holding).send_keys(*keys).key_up(holding).perform()
        else:
            actions.send_keys(*keys).perform()
        return self

    def type_range(self, start, end):
        for field, text in [("#from", start), ("#to", end)]:
            self.script("find(arguments[0]).focus(); find(arguments[0]).select()", field)
            self.browser.execute_cdp_cmd("Input.insertText", dict(text=text))
        return self.press(Keys.ENTER)

    def lane_of(self, name):
        """A selector for the canvas of the first thread or gauge with this name."""
        place = self.script("""
            const track = find('.track:not(.process) .name', arguments[0]).closest('.track');
            return [...track.parentNode.children].indexOf(track) + 1""", name)
        return f".track:nth-child({place}) canvas"

    def drag(self, name, *shares):
        lane = self.lane_of(name)
        start, end = (self.point_in(lane, share=share) for share in shares)
        for action, point in [("Pressed", start), ("Moved", end), ("Released", end)]:
            self.mouse(action, point, button="left", clickCount=1)
        return self

    def frame_point(self, share, depth):
        """The depth counts from the root, however far the graph is scrolled."""
        y = ROW_HEIGHT * (depth + 0.5) - self.script("return find('#flame').scrollTop")
        assert 0 < y < self.script("return find('#flame').clientHeight"), "it is out of sight"
        return self.point_in("#canvas", share=share, y=y)

    def click_frame(self, share, depth, **how):
        return self.click_at(self.frame_point(share, depth), **how)

    def frame(self, share, depth):
        """What the page says of the frame under the pointer."""
        self.mouse("Moved", self.frame_point(share, depth))
        return self.text("#status")
