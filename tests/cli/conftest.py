import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import CLOCKS, FULL, WORD_SIZES, Box  # noqa: E402
from skips import pytest_sessionfinish, pytest_terminal_summary  # noqa: E402, F401


@pytest.fixture
def box():
    with tempfile.TemporaryDirectory(prefix="sprof-test-") as directory:
        box = Box(Path(directory))
        yield box
        box.close()


@pytest.fixture(scope="module")
def browser():
    from viewers import start_chromium  # Selenium is slow to import.

    with start_chromium() as driver:
        yield driver


@pytest.fixture
def page(browser, box):
    from html_page import Page

    page = Page(browser, box)
    yield page
    assert page.errors() == []


@pytest.fixture(params=WORD_SIZES)
def bits(request):
    return request.param


# Clock, word size and rights. Each clock gets both word sizes; SPROF_FULL tries every combination.
SETUPS = [
    ("perf", "-m64", "invoker"),
    ("perf", "-m32", "user"),
    ("ptrace", "-m64", "user"),
    ("ptrace", "-m32", "container"),
    ("itimer", "-m64", "container"),
    ("itimer", "-m32", "invoker"),
]
if FULL:
    SETUPS = [
        (clock, size, rights)
        for clock in CLOCKS
        for size in WORD_SIZES
        for rights in ["invoker", "user", "container"]
        if (clock, rights) != ("perf", "container")
    ]


@pytest.fixture(params=SETUPS, ids="_".join)
def rig(request, box):
    """A box that builds for one word size, and records on one clock with one set of rights."""
    return Rig(box, *request.param)


class Rig:
    def __init__(self, box, clock, bits, rights):
        self.box, self.clock, self.bits = box, clock, bits
        if rights != "invoker":
            box.drop_privileges()
        if rights == "container":
            box.refuse_calls("perf_event_open,process_vm_readv")

    def build(self, source, *flags, **options):
        return self.box.build(source, self.bits, *flags, **options)

    def run(self, *arguments, **options):
        return self.box.sprof("run", "--clock", self.clock, *arguments, **options)

    def start_run(self, *arguments, **options):
        return self.box.start_sprof("run", "--clock", self.clock, *arguments, **options)

    def profile(self, *arguments, **options):
        self.run(*arguments, **options)
        return self.box.report()

    def attach(self, target, *options):
        return self.box.attach(target, "--clock", self.clock, *options)

    def attach_for(self, seconds, target, *options):
        self.box.sprof("attach", "--clock", self.clock, "-d", seconds, *options, target.pid)
        return self.box.report()
