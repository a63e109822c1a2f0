"""`attach --gcov-dump` on programs that gcc and clang instrumented."""

import os

import pytest
from coverage_tools import SOURCES, counts, from_gcov, from_sprof, line_of
from harness import PROGRAMS, tell

SERVE = line_of("server.c", "Serves.")
TOOLS = {"gcc": ("gcov",), "clang": ("llvm-cov", "gcov")}


def build(box, compiler, *flags, extra=""):
    """`extra` is C that runs before main."""
    box.run(compiler, "--coverage", *flags, f"-I{PROGRAMS}", "-c", SOURCES / "server.c")
    (box.path / "extra.c").write_text(
        "#include <sys/prctl.h>\nvoid __gcov_dump(void);\n"
        f"__attribute__((constructor(200))) static void early(void) {{ {extra} }}\n"
    )
    box.run(compiler, *flags[:1], "-c", "extra.c")
    box.run(compiler, "--coverage", *flags[:1], "server.o", "extra.o", "-o", "server")


def start(box, compiler, *flags, arguments=()):
    build(box, compiler, *flags)
    return box.start_ready("./server", *arguments)


@pytest.mark.parametrize("compiler", TOOLS)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_nothing_is_counted_twice(box, bits, compiler, level):
    server = start(box, compiler, bits, level)
    for requests, total in [(5, 5), (0, 5), (7, 12)]:
        tell(server, requests)
        box.sprof("attach", "--gcov-dump", server.pid)
        assert from_gcov(box, "server.gcda", tool=TOOLS[compiler])["server.c"][SERVE] == total
    assert server.communicate("30\n", timeout=20)[1] == "" and server.returncode == 0
    file = from_sprof(box, "server.gcda")["server.c"]
    assert (counts(file)[SERVE], file["runs"]) == (42, 1)


@pytest.mark.parametrize("compiler", TOOLS)
def test_dumps_in_the_middle_of_increments_lose_and_repeat_nothing(box, bits, compiler):
    server = start(box, compiler, bits, "-O0", arguments=[200_000_000])
    for _ in range(8):
        box.sprof("attach", "--gcov-dump", server.pid)
    server.communicate(timeout=60)
    assert counts(from_sprof(box, "server.gcda")["server.c"])[SERVE] == 200_000_000


def test_the_targets_prefix_and_user_apply(box):
    privileged = os.geteuid()
    build(box, "gcc", "-m64")
    box.drop_privileges()
    server = box.start_ready("./server", env={"GCOV_PREFIX": "out/x", "GCOV_PREFIX_STRIP": "99"})
    owner, box.user = box.user or privileged, None
    box.sprof("attach", "--gcov-dump", server.pid)
    assert (box.path / "out/x/server.gcda").stat().st_uid == owner


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change groups")
def test_the_targets_groups_apply_and_not_roots(box):
    group = 4242
    build(box, "gcc", "-m64")
    (box.path / "out").mkdir()
    os.chown(box.path / "out", 0, group)
    (box.path / "out").chmod(0o775)
    box.drop_privileges()
    prefix = {"GCOV_PREFIX": "out", "GCOV_PREFIX_STRIP": "99"}
    outsider = box.start_ready("./server", env=prefix)
    member = box.start_ready("./server", env=prefix, extra_groups=[group])
    box.user = None
    refusal = box.sprof("attach", "--gcov-dump", outsider.pid, extra_groups=[group], status=1)
    assert "Permission denied" in refusal.stderr and not (box.path / "out/server.gcda").exists()
    box.sprof("attach", "--gcov-dump", member.pid)
    assert (box.path / "out/server.gcda").exists()


@pytest.mark.parametrize("compiler", TOOLS)
def test_an_ordinary_user_can_dump(box, compiler):
    build(box, compiler, "-m64")
    box.drop_privileges()
    server = box.start_ready("./server")
    tell(server, 4)
    box.sprof("attach", "--gcov-dump", server.pid)
    assert counts(from_sprof(box, "server.gcda")["server.c"])[SERVE] == 4


@pytest.mark.parametrize(
    "extra, refused_call, words",
    [
        ("prctl(PR_SET_DUMPABLE, 0);", None, "memory cannot be read"),
        ("", "ptrace", "cannot dump"),
    ],
)
def test_a_dump_that_is_refused_loses_and_repeats_nothing(box, extra, refused_call, words):
    build(box, "gcc", "-m64", extra=extra)
    if refused_call:
        box.refuse_calls(refused_call)
    box.drop_privileges()
    server = box.start_ready("./server")
    tell(server, 4)
    assert words in box.sprof("attach", "--gcov-dump", server.pid, status=1).stderr
    box.prefix = []
    assert counts(from_sprof(box, "server.gcno")["server.c"])[SERVE] == 0
    assert server.communicate("3\n", timeout=20)[1] == ""
    file = from_sprof(box, "server.gcda")["server.c"]
    assert (counts(file)[SERVE], file["runs"]) == (7, 1)


def test_counters_that_the_program_has_dumped_itself_are_refused(box):
    build(box, "gcc", "-m64", extra="__gcov_dump();")
    server = box.start_ready("./server")
    assert "__gcov_reset" in box.sprof("attach", "--gcov-dump", server.pid, status=1).stderr


def test_a_file_of_another_build_is_set_aside(box):
    server = start(box, "gcc", "-m64")
    (box.path / "server.gcda").write_text("older")
    assert "server.gcda.stale" in box.sprof("attach", "--gcov-dump", server.pid).stderr
    assert (box.path / "server.gcda.stale").read_text() == "older"
    assert from_gcov(box, "server.gcda")["server.c"][SERVE] == 0


def test_unknown_versions_and_plain_builds_are_refused(box):
    start(box, "gcc", "-m64").kill()
    program = box.path / "server"
    version = (box.path / "server.gcno").read_bytes()[4:8]
    future = box.copy(program, "future")
    future.write_bytes(program.read_bytes().replace(version, b"*19C"))
    for path, words in [
        (future, "C91*"),
        (box.build("coverage/server.c", name="plain"), "--coverage"),
    ]:
        server = box.start_ready(path)
        assert words in box.sprof("attach", "--gcov-dump", server.pid, status=1).stderr
        tell(server, 1)
    assert not (box.path / "server.gcda").exists()
