import pytest

pytest.register_assert_rewrite("harness", "coverage_tools", "heap_tools", "report_tools")

from harness import CLOCKS, FULL, WORD_SIZES, Rig, new_box  # noqa: E402
from made_profiles import service_profile  # noqa: E402
from skips import pytest_sessionfinish, pytest_terminal_summary  # noqa: E402, F401


@pytest.fixture
def box():
    with new_box() as box:
        yield box


@pytest.fixture
def user(box):
    """The box, for an ordinary user."""
    box.drop_privileges()
    return box


@pytest.fixture
def service(box):
    return service_profile().save(box.path / "service.pb.gz")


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
    return Rig(box, *request.param)
