"""Each folder includes only the rooms that it may use, and keeps its libraries to itself."""

import re

import pytest
from harness import ROOT

MEASURING = {"arch", "symbols", "histogram", "profile", "unwind", "tracer", "probes"}
MAY_USE = {
    "src/base": set(),
    "arch/x86": set(),
    "src/symbols": set(),
    "src/histogram": set(),
    "src/profile": {"histogram"},
    "src/unwind": {"arch", "symbols"},
    "src/tracer": {"arch"},
    "src/probes": {"tracer", "arch", "symbols"},
    "src/record": MEASURING,
    "src/formats": {"profile", "histogram"},
    "src/report": {"profile", "histogram"},
}


def sources(folder):
    return {path: path.read_text() for path in (ROOT / folder).rglob("*.[ch]pp")}


def test_every_room_is_listed():
    assert {f"src/{path.name}" for path in (ROOT / "src").iterdir()} | {"arch/x86"} == set(MAY_USE)


@pytest.mark.parametrize("folder", MAY_USE)
def test_includes(folder):
    allowed = MAY_USE[folder] | {"base", "generated", *folder.split("/")}
    for path, text in sources(folder).items():
        assert set(re.findall(r'^#include "(\w+)/', text, re.MULTILINE)) <= allowed, path


@pytest.mark.parametrize(
    "pattern, owner",
    [
        (r"#include <(elfutils/|libelf|gelf|dwarf\.h)", "src/symbols"),
        (r"(?<![\w.\"])(ptrace|waitid|waitpid|wait4)\(", "src/tracer"),
        (r"#include <CLI/", "cmd"),
    ],
)
def test_only_one_room_uses(pattern, owner):
    folders = [*MAY_USE, "cmd"]
    users = {f for f in folders if any(re.search(pattern, text) for text in sources(f).values())}
    assert users == {owner}
