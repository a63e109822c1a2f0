"""The tests' own checks can fail, and what they skip shows."""

import os
import sys

import pytest
from harness import ROOT
from host_noise import About, Steal


def outcome(measured, steal, stolen, paused):
    try:
        return "pass" if measured == About(1, 0.1, steal, stolen, paused) else "fail"
    except pytest.skip.Exception:
        return "skip"


@pytest.mark.parametrize("measured, steal, stolen, paused, expected", [
    (1.09, Steal.RAISES, 0, 0, "pass"),
    (1.11, Steal.RAISES, 0, 0, "fail"),
    (1.14, Steal.RAISES, 0.5, 0, "pass"),
    (1.16, Steal.RAISES, 0.5, 0, "skip"),
    (1.61, Steal.RAISES, 0.5, 0, "fail"),
    (0.89, Steal.RAISES, 0.5, 0, "fail"),
    (0.89, Steal.LOWERS, 0.5, 0, "pass"),
    (1.11, Steal.LOWERS, 0.5, 0, "fail"),
    (1.11, Steal.LEAVES, 0.5, 0, "fail"),
    (0.8, Steal.RAISES, 0, 0.2, "skip"),
    (0.6, Steal.RAISES, 0, 0.2, "fail"),
])
def test_the_host_excuses_only_what_it_can_explain(measured, steal, stolen, paused, expected):
    assert outcome(measured, steal, stolen, paused) == expected


def test_a_jump_of_the_cpu_clock_is_logged(box):
    box.run(box.build("clock_jump.c"))
    assert box.host_noise.paused_seconds() >= 0.05


@pytest.mark.parametrize("other_case, status", [("pytest.skip()", 77), ("pass", 0), ("1 / 0", 1)])
def test_only_a_file_of_skipped_cases_counts_as_skipped(box, other_case, status):
    (box.path / "test_it.py").write_text(
        f"import pytest\ndef test_a(): pytest.skip('no tool')\ndef test_b(): {other_case}\n")
    environment = {"PYTHONPATH": os.fspath(ROOT / "tests/cli"), "PYTHONDONTWRITEBYTECODE": "1",
                   "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = box.run(sys.executable, "-m", "pytest", "-p", "skips", env=environment, status=status)
    assert "\nskipped: test_it.py::test_a: no tool\n" in done.stdout
