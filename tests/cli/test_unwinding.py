"""Stacks are whole, whatever built the code and wherever it is."""

import collections
import re

import pytest
from harness import FULL, PROGRAMS

ONLY_IN_FULL = pytest.mark.skipif(not FULL, reason="set SPROF_FULL=1")


def profile(box, *command, clock="auto", options=()):
    box.sprof("run", "-q", "--clock", clock, *options, "--", *command)
    return box.report("gmon.out")


def stacks_through(report, name):
    found = [frames for frames, _ in report.stacks() if name in frames]
    assert found, f"no stack passes through {name}: {report.stacks()}"
    return found


def assert_whole(report, share=0.99):
    cut = [stack for stack in report.stacks() if stack[0][0] == "[truncated]"]
    assert report.whole_share() >= share, cut


def busiest_vdso_function(report, caller):
    """Under one caller only: on i386, a handler's time lies under __kernel_vsyscall as well."""
    in_vdso = {f["name"] for f in report.json["functions"] if "vdso" in (f["module"] or "")}
    seconds = collections.Counter()
    for frames, weight in report.stacks():
        if caller in frames:
            seconds.update({name: weight for name in frames if name in in_vdso})
    return seconds.most_common(1)[0][0]


@pytest.mark.parametrize("clock", ["perf", "ptrace"])
def test_vdso_plt_signal_handler_thread_coroutine_and_assembly(box, bits, clock):
    program = box.build("unwinding/places.c", bits, "-fno-builtin")
    places = ["vdso", "plt", "handler", "thread", "coroutine", "assembly"]
    report = profile(box, program, *places, clock=clock, options=["-F", "3000"])
    assert_whole(report)
    for leaf, caller in dict(in_plt="in_plt", handler="in_handler", by_hand="in_assembly").items():
        for frames in stacks_through(report, leaf):
            assert frames[0] == "_start" and frames[frames.index("main") + 1] == caller
    assert busiest_vdso_function(report, "in_vdso").startswith("__vdso_clock_gettime")
    for first in ["coroutine", "thread_main"]:
        assert all("main" not in frames for frames in stacks_through(report, first))


@pytest.mark.parametrize(
    "flags",
    [
        "-fuse-ld=bfd -no-pie -fcf-protection -Wl,-z,now,-z,ibtplt",
        "-fuse-ld=gold",
        "-fuse-ld=lld",
        "-fuse-ld=mold",
        "-fuse-ld=mold -no-pie",
        "-static",
        "-static-pie",
        "-fno-asynchronous-unwind-tables -gz",
    ],
)
def test_every_way_of_linking(box, bits, flags):
    program = box.build("unwinding/places.c", bits, "-fno-builtin", *flags.split())
    report = profile(box, program, "plt", "handler", options=["-F", "3000"])
    assert_whole(report)
    for leaf in ["spin", "in_plt"]:
        assert all(
            frames[0] == "_start" and "main" in frames for frames in stacks_through(report, leaf)
        )


def test_libunwind_and_frame_pointers_reach_the_start(box):
    program = box.build("unwinding/places.c", "-O0")
    for method in ["libunwind", "fp"]:
        report = profile(box, program, "handler", "thread", options=["--unwind", method])
        assert_whole(report, 0.9)
        assert report.share("thread_main") == pytest.approx(0.5, abs=0.15)


def test_frame_pointers_admit_their_absence_and_none_gives_leaves(box, bits):
    program = box.build("unwinding/places.c", bits)
    assert profile(box, program, "assembly", options=["--unwind", "fp"]).whole_share() < 0.1
    report = profile(box, program, "handler", options=["--unwind", "none"])
    assert report.hottest() == "spin"
    assert not any("handler" in frames and "spin" in frames for frames, _ in report.stacks())


@pytest.mark.parametrize(
    "machine, link_flags, clock",
    [
        ("amd64", "", "perf"),
        ("amd64", "-s -w", "ptrace"),
        pytest.param("386", "", "ptrace", marks=ONLY_IN_FULL),
    ],
)
def test_go(box, machine, link_flags, clock):
    box.build_go(PROGRAMS / "unwinding/busy.go", f"-ldflags={link_flags}", machine=machine)
    report = profile(box, "./busy", clock=clock)
    assert_whole(report, 0.97)
    assert report.hottest() == "main.fibonacci"
    assert report.share("main.work") >= 0.9 * report.share("main.fibonacci")


@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust(box, mangling):
    box.run(
        "rustc", "-O", "-Cprefer-dynamic", "-Crpath", *mangling, PROGRAMS / "unwinding" / "busy.rs"
    )
    report = profile(box, "./busy")
    assert_whole(report, 0.97)
    assert re.fullmatch("<?busy::Counter.*::churn", report.hottest())
    assert report.share("busy::main") > 0.7
