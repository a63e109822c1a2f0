"""The HTML page of a million samples: its size, and how fast Chromium opens it and answers."""

import importlib
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from measure import ROOT, SPROF, Figure, Row, interleave, run

SAMPLES, STACKS, THREADS = 1_000_000, 100_000, 64

# Waits for the frame after the one that shows the change, so that painting counts.
TIME_TO_PAINT = """
const [action, done] = arguments;
const find = (selector) => document.querySelector(selector);
const type = (selector, text, event) => {
  find(selector).value = text;
  find(selector).dispatchEvent(new Event(event));
};
const start = performance.now();
new Function('find', 'type', action)(find, type);
requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
"""
CHANGES = {
    "a range": "find('#from').value = '2'; type('#to', '14', 'change')",
    "a process": "find('.track.process button').click()",
    "a focus": "find('#list tbody tr').dispatchEvent("
               "new KeyboardEvent('keydown', {key: 'f', bubbles: true}))",
    "a hidden module": "find('#function-actions [data-key=m]').click()",
    "a search": "type('#search', 'function_1', 'input')",
    "inverting": "find('#invert').click()",
}


def measure(scratch: Path) -> list[Row]:
    sys.path.append(str(ROOT / "tests" / "cli"))
    made_busy, viewers = map(importlib.import_module, ["made_busy", "viewers"])
    made_busy.BusyProfile(SAMPLES, STACKS, THREADS).save(scratch / "busy.pb.gz")
    run(SPROF, "report", "busy.pb.gz", "-o", "busy.html", cwd=scratch)
    page = scratch / "busy.html"

    def open_page(browser: Any) -> float:
        browser.get("about:blank")
        start = time.perf_counter()
        browser.get(page.as_uri())
        browser.execute_async_script(TIME_TO_PAINT, "find('#list tbody tr').textContent")
        return time.perf_counter() - start

    def answer(browser: Any, action: str) -> float:
        """The first change after opening, when the browser has compiled least."""
        open_page(browser)
        milliseconds = browser.execute_async_script(TIME_TO_PAINT, action)
        if not browser.current_url.partition("#")[2]:
            raise RuntimeError(f"{action} changed nothing")
        return float(milliseconds)

    with viewers.start_chromium() as browser:
        times = interleave({"opening": partial(open_page, browser),
                            **{name: partial(answer, browser, action)
                               for name, action in CHANGES.items()}})
    title = f"HTML page of {SAMPLES:,} samples, {STACKS:,} stacks and {THREADS} threads"
    return [
        Row(title, "MB", Figure([page.stat().st_size / 1e6]), "the limit", Figure([15]), 1),
        Row("That page: opening", "s", times["opening"], "the limit", Figure([2]), 1),
        *(Row(f"That page: answering {name}", "ms", times[name], "the limit", Figure([200]), 1)
          for name in CHANGES)]
