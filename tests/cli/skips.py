"""A pytest plugin that keeps skipped cases from passing for successes under CTest."""

import pytest

ALL_SKIPPED = 77  # SKIP_RETURN_CODE in tests/CMakeLists.txt.


def pytest_terminal_summary(terminalreporter):
    """scripts/test collects these lines."""
    for report in terminalreporter.stats.get("skipped", []):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        terminalreporter.write_line(f"skipped: {report.nodeid}: {reason}")


def pytest_sessionfinish(session, exitstatus):
    stats = session.config.pluginmanager.get_plugin("terminalreporter").stats
    is_clean = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
    if is_clean and "skipped" in stats and "passed" not in stats:
        session.exitstatus = ALL_SKIPPED
