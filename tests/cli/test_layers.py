"""Each component includes only those that it may use, and keeps its libraries to itself."""

import re
from collections import Counter

import pytest
from harness import ROOT

RECORDING = {"arch", "os", "symbols", "histogram", "profile", "unwind", "tracer", "sampling"}
MAY_USE = {
    "src/base": set(),
    "src/languages": set(),
    "arch/x86": set(),
    "src/os": {"arch"},
    "src/symbols": {"languages"},
    "src/histogram": set(),
    "src/profile": {"histogram", "languages"},
    "src/unwind": {"arch", "symbols"},
    "src/tracer": {"arch", "os"},
    "src/sampling": {"arch", "os", "tracer"},
    "src/probes": {"arch", "os", "tracer", "symbols", "languages"},
    "src/runtimes": {"os", "symbols"},
    "src/record": RECORDING | {"runtimes"},
    "src/calls": RECORDING | {"probes", "record"},
    "src/coverage": RECORDING | {"probes", "record"},
    "src/heap": RECORDING | {"probes", "record"},
    "src/formats": {"profile", "histogram"},
    "src/report": {"profile", "histogram"},
    "src/load": {"arch", "symbols", "unwind", "profile", "record", "formats", "report"},
    "src/feedback": {"symbols", "profile", "probes", "load"},
    "src/worker": RECORDING | {"record", "coverage", "formats", "report"},
}


def sources(folder):
    return {path: path.read_text() for path in (ROOT / folder).rglob("*.[ch]pp")}


def test_every_component_is_listed():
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
        # Reading a stopped thread's memory changes nothing about its stop.
        (r"(?<![\w.\"])ptrace\((?!PTRACE_PEEKDATA|PTRACE_POKEDATA)", "src/tracer"),
        # A report has no tracer, whose stops it could take when it waits for `perf script`.
        (r"(?<![\w.\"])(waitid|waitpid|wait4)\(", "src/tracer src/load"),
        (r"#include <CLI/", "cmd"),
    ],
)
def test_only_one_component_uses(pattern, owner):
    folders = [*MAY_USE, "cmd"]
    users = {f for f in folders if any(re.search(pattern, text) for text in sources(f).values())}
    assert users == set(owner.split())


def test_no_two_types_share_a_name():
    """The linker would keep one of their destructors, without a word."""
    headers = [path for top in ["src", "cmd", "arch"] for path in (ROOT / top).rglob("*.hpp")]
    definition = re.compile(r"^(?:class|struct) (\w+)(?: final)? [:{]", re.MULTILINE)
    names = Counter(name for path in headers for name in definition.findall(path.read_text()))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []


def test_no_folder_outgrows_a_glance():
    files = [path for top in ["src", "cmd", "arch"] for path in (ROOT / top).rglob("*.cpp")]
    counts = Counter(path.parent for path in files)
    assert {folder: count for folder, count in counts.items() if count > 20} == {}
