"""Processes that write titles over their arguments are recorded under those titles."""

import pytest


@pytest.mark.parametrize("clock, size", [("perf", "-m64"), ("ptrace", "-m32")])
def test_titles_are_recorded(box, clock, size):
    box.drop_privileges()
    program = box.build("titles/server.c", size, name="my server")
    box.sprof("run", "--clock", clock, program, "room for a title")
    threads = box.report("--focus", "spin").json["threads"]
    assert {thread["process_title"] for thread in threads} == {
        "server: log writer", "worker-2", None}
