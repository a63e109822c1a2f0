"""Code that is not in a mapping of a file that we can open, and programs that are not the exe."""

import os
import re
import struct

import pytest

LOADERS = {"-m64": "/lib64/ld-linux-x86-64.so.2", "-m32": "/lib/ld-linux.so.2"}
MUSL_LOADER = "/lib/ld-musl-x86_64.so.1"


def assert_named(report, function, caller):
    assert report.hottest() == function
    assert report.share(caller) > 0.8 and report.whole_share() > 0.8
    assert "[generated]" not in [f["name"] for f in report.json["functions"]]


def calls_of(box, function):
    return box.report().function(function)["calls"]


def test_moved_text_keeps_its_names(rig):
    how = {"-m64": "overmap", "-m32": "memfd"}[rig.bits]
    program = rig.build("code/moves_text.c")
    assert_named(rig.profile(program, how, 0.1), "hot", "outer")
    target = rig.box.start_ready(program, how, 100)
    assert_named(rig.attach_for(0.2, target), "hot", "outer")


@pytest.mark.parametrize(
    "how, flags",
    [
        ("remap", "-m32 -no-pie"),
        ("remap", "-m64 -fuse-ld=lld"),
        ("memfd", "-m64 -Wl,-z,noseparate-code"),
        ("everything", "-m64"),
    ],
)
def test_calls_in_moved_text(box, how, flags):
    box.drop_privileges()
    program = box.build("code/moves_text.c", *flags.split())
    box.sprof("run", "-F", "0", "--calls", "hot", program, how, 0.05)
    assert calls_of(box, "hot") == 10
    target = box.start_ready(program, how, 100)
    box.sprof("attach", "-F", "0", "--calls", "hot", "-d", 0.2, target.pid)
    assert calls_of(box, "hot") > 0 and target.poll() is None


@pytest.mark.parametrize("kind, descriptor, clock", [("memfd", "open", "perf"),
                                                     ("memfd", "closed", "ptrace"),
                                                     ("deleted", "closed", "perf")])
def test_library_without_a_path(box, bits, kind, descriptor, clock):
    box.drop_privileges()
    plugin = box.build("code/plugin.c", bits, "-shared", "-fPIC")
    program = box.build("code/loads_plugin.c", bits)
    target = box.start_ready(program, plugin, kind, descriptor, 100)
    result = box.sprof("attach", "--clock", clock, "-d", 0.2, target.pid)
    report = box.report()
    assert_named(report, "plug", "main")
    is_open = descriptor == "open"
    assert (report.function("plug")["file"] or "").endswith("plugin.c") == is_open
    assert ("read from the process's memory" in result.stderr) != is_open
    result = box.sprof("attach", "-F", "0", "--calls", "plug@*", "-d", 0.1, target.pid, status=None)
    assert calls_of(box, "plug") > 0 if is_open else "only root can read it" in result.stderr


def test_program_without_section_headers_keeps_its_exports(box, bits):
    program = box.build("code/no_return.c", bits, "-rdynamic")
    with open(program, "r+b") as file:
        for offset, field in {"-m64": [(40, "Q"), (60, "I")], "-m32": [(32, "I"), (48, "I")]}[bits]:
            os.pwrite(file.fileno(), struct.pack(field, 0), offset)
    box.sprof("run", program)
    assert box.report().share("main") > 0.5


def test_unreadable_debug_file_is_named(box):
    program = box.build("names/shapes.cpp")
    box.run("objcopy", "--only-keep-debug", program, "shapes.debug")
    box.run("strip", program)
    (box.path / "shapes.debug").chmod(0)
    box.drop_privileges()
    assert "shapes.debug: Permission denied" in box.sprof("run", program).stderr


@pytest.mark.parametrize("compiler, flag, loader", [*(("gcc", *each) for each in LOADERS.items()),
                                                    ("musl-gcc", "-m64", MUSL_LOADER)])
def test_program_started_through_the_loader(box, compiler, flag, loader):
    box.drop_privileges()
    program = box.build("code/moves_text.c", flag, compiler=compiler)
    command = [loader, "--library-path", "/nowhere", program, "remap"]
    result = box.sprof("run", "--calls", "hot", "--coverage", "lines", *command, 0.05)
    assert calls_of(box, "hot") == 10
    assert "gmon.out (for moves_text)" in result.stderr
    assert re.search(r"coverage: [1-9]\d* of", result.stderr)

    target = box.start_ready(*command, 100)
    box.sprof("attach", "-F", "0", "--calls", "hot", "-d", 0.2, target.pid)
    assert calls_of(box, "hot") > 0
    assert re.search(r"lines and coverage +yes", box.sprof("doctor", target.pid).stdout)


def test_stripped_name_can_be_copied_from_a_report(box, bits):
    plugin = box.build("code/plugin.c", bits, "-shared", "-fPIC")
    program = box.build("code/loads_plugin.c", bits, "-s")
    (box.path / "link").symlink_to(program)
    command = ["./link", plugin, "memfd", "open"]
    box.sprof("run", *command, 0.05)
    frames = max(box.report().stacks(), key=lambda stack: stack[1])[0]
    main = frames[frames.index("plug") - 1]
    assert main.startswith("loads_plugin+0x")
    box.sprof("run", "-F", "0", "--calls", main, *command, 0.01)
    assert calls_of(box, main) == 1
    target = box.start_ready(*command, 100)
    result = box.sprof("attach", "-F", "0", "--calls", main, "-d", 0.05, target.pid)
    assert "probes: 1 jump" in result.stderr


def test_function_of_a_library_is_offered(box, bits):
    program = box.build("code/moves_text.c", bits)
    refusal = box.sprof("run", "--calls", "malloc", program, status=125).stderr
    assert "try 'malloc@libc.so*'" in refusal and "inlined" not in refusal
    target = box.start_ready(program, "remap", 100)
    refusal = box.sprof("attach", "--calls", "malloc", target.pid, status=None).stderr
    assert "try 'malloc@libc.so*'" in refusal
    box.sprof("run", "-F", "0", "--calls", "malloc@libc.so*", program, "remap", 0.01)
    assert calls_of(box, "malloc") > 0
