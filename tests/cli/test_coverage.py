"""Coverage of plain -g builds: the counts, the files, and what other tools make of them."""

import fcntl
import json
import os
import re
import shutil
import signal

import pytest
from coverage_tools import COUNTS, SOURCES, counts, cover, from_gcov, from_lcov, from_sprof, line_of
from harness import PROGRAMS, tell, wait_until

LLVM_COV = ("llvm-cov", "gcov")
FILL = line_of("ledger.c", "Runs 200 times.")
SERVE = line_of("server.c", "Serves.")


def ledger(box, *flags, **options):
    return box.build("coverage/ledger.c", "-O0", *flags, **options)


def lcov_info(box, directory="cov"):
    return from_lcov(box.path / directory / "lcov.info")


def data_files(box):
    return sorted((box.path / "cov").glob("*.gcda"))


def instrumented(box, *flags, compiler="gcc", name="ledger"):
    box.run(compiler, "--coverage", "-O0", *flags, f"-I{PROGRAMS}", "-c", SOURCES / f"{name}.c")
    box.run(compiler, "--coverage", *flags, f"{name}.o", "-o", "instrumented")
    box.run("./instrumented", input="3\n4\n")
    return box.path / f"{name}.gcda"


@pytest.mark.parametrize("mode", [[], [COUNTS], [COUNTS, "--probe", "breakpoint"]])
def test_lines_and_calls_equal_those_of_a_coverage_build(box, bits, mode):
    reference = instrumented(box, bits)
    assert cover(box, *mode, ledger(box, bits)).stdout == box.run("./instrumented").stdout
    reference.unlink()
    box.run("./instrumented")
    limit = 10**9 if mode else 1
    ours = lcov_info(box)
    by_gcov = from_gcov(box, reference)
    assert by_gcov["ledger.c"]
    for name, lines in by_gcov.items():
        text = ["", *(SOURCES / name).read_text().splitlines()]
        # Labels have no code; docs/coverage.md explains the other two.
        lines = {n: c for n, c in lines.items() if not text[n].endswith((":", "past.", "twice."))}
        assert {n: ours[name].get(n) for n in lines} == {n: min(c, limit) for n, c in lines.items()}
    theirs = json.loads(box.run("gcov", "--json-format", "--stdout", reference).stdout)["files"]
    calls = {f["name"]: min(f["execution_count"], limit) for e in theirs for f in e["functions"]}
    files = from_sprof(box, "cov").values()
    assert {f["name"]: f["calls"] for file in files for f in file["functions"]} == calls


def test_branches_equal_those_of_a_coverage_build(box):
    theirs = from_sprof(box, instrumented(box))["ledger.c"]["lines"]
    cover(box, COUNTS, ledger(box))
    ours = {line["line"]: line["branches"] for line in from_sprof(box, "cov")["ledger.c"]["lines"]}
    two_way = [line for line in theirs if len(line["branches"]) == 2]
    assert len(two_way) > 15
    assert [sorted(ours[line["line"]]) for line in two_way] == [
        sorted(line["branches"]) for line in two_way
    ]


@pytest.mark.parametrize("flags, compiler", [("-O0", "g++"), ("-O2", "g++"), ("-O0", "clang++")])
@pytest.mark.parametrize("mode", [[], [COUNTS]])
def test_templates_threads_children_exceptions_and_libraries(box, bits, flags, compiler, mode):
    library = box.build("coverage/plugin.c", bits, "-O0", "-shared", "-fPIC")
    cover(box, *mode, box.build("coverage/workers.cpp", bits, flags, compiler=compiler), library)
    files = lcov_info(box)
    assert set(files) == {"workers.cpp", "plugin.c", "ledger.h"} | set(files) & {"spin.h"}
    expected = {
        "In the template.": 4001,
        "In each thread.": 4,
        "In the child.": 1,
    }
    if flags == "-O0":
        expected["In the handler."] = 1
        assert files["workers.cpp"].get(line_of("workers.cpp", "After the throw."), 0) == 0
    for comment, count in expected.items():
        assert files["workers.cpp"][line_of("workers.cpp", comment)] == (
            count if mode else 1
        ), comment
    assert files["plugin.c"][line_of("plugin.c", "In the library.")] == (3 if mode else 1)


def test_optimised_code_keeps_its_inlined_functions(box, bits):
    cover(box, COUNTS, ledger(box, bits, "-O2"))
    files = from_sprof(box, "cov")
    assert counts(files["ledger.c"])[FILL] == 200
    assert "draw" not in box.run("nm", "ledger").stdout
    calls = {function["name"]: function["calls"] for function in files["ledger.c"]["functions"]}
    assert (calls["draw"], calls["check"], calls["by_amount"] > 200) == (478, 200, True)


@pytest.mark.parametrize("mode", [[], [COUNTS]])
def test_a_line_in_the_middle_of_an_instruction_is_refused_and_listed(box, bits, mode):
    (box.path / "odd.s").write_text(
        '.file 1 "odd.c"\n.globl main\n.type main, @function\nmain:\n'
        ".loc 1 1\nnop\n.loc 1 2\n.byte 0xb8\n.loc 1 3\nnop; nop; nop; nop\n"
        ".loc 1 4\nsub $0x90909090, %eax\nret\n.size main, . - main\n"
    )
    box.run("gcc", bits, "-g", "-Wa,--noexecstack", "odd.s", "-o", "odd")
    assert "odd.c:3" in box.sprof("run", "--coverage", "cov", *mode, "./odd").stderr
    lines = lcov_info(box)["odd.c"]
    assert 3 not in lines and lines[1] == lines[4] == 1


def test_globs_choose_the_sources(box):
    cover(box, "--coverage-exclude", "*.h", ledger(box))
    assert set(lcov_info(box)) == {"ledger.c"}
    cover(box, "--coverage", "headers", "--coverage-include", "ledger.h", ledger(box))
    assert set(lcov_info(box, "headers")) == {"ledger.h"}
    assert (
        "--coverage-include"
        in cover(box, "--coverage-include", "x", ledger(box), status=125).stderr
    )


def test_real_tools_read_the_same_counts(box):
    cover(box, COUNTS, ledger(box))
    expected = lcov_info(box)
    assert expected["ledger.c"][FILL] == 200
    assert from_gcov(box, *data_files(box)) == expected
    assert from_gcov(box, *data_files(box), tool=LLVM_COV) == expected

    box.run("lcov", "--capture", "--directory", "cov", "--output-file", "captured.info")
    assert from_lcov(box.path / "captured.info") == expected
    every = [count for lines in expected.values() for count in lines.values()]
    for tracefile in ["captured.info", "cov/lcov.info"]:
        page = box.run("genhtml", "--branch-coverage", "-o", "html", tracefile)
        assert f"({sum(count > 0 for count in every)} of {len(every)} lines)" in page.stdout

    box.run("gcovr", "--root", box.path, "--filter", SOURCES, "--json", "gcovr.json", "cov")
    files = json.loads((box.path / "gcovr.json").read_text())["files"]
    assert {
        os.path.basename(file["file"]): {
            line["line_number"]: line["count"]
            for line in file["lines"]
            if not line.get("gcovr/noncode")
        }
        for file in files
    }["ledger.c"].items() <= expected["ledger.c"].items()
    assert any(line["count"] == 200 for file in files for line in file["lines"])


@pytest.mark.parametrize("version", ["402*", "404*", "408*", "B11*"])
def test_older_layouts(box, version):
    for _ in range(2):
        assert cover(box, COUNTS, "--gcov-version", version, ledger(box)).stderr == ""
    assert data_files(box)[0].read_bytes()[4:8] == version.encode()[::-1]
    assert from_gcov(box, *data_files(box), tool=LLVM_COV) == lcov_info(box)
    assert lcov_info(box)["ledger.c"][FILL] == 400


def test_version_follows_the_installed_gcov(box):
    (box.path / "gcov").write_text(
        "#!/bin/sh\necho 'gcov (GCC) 14.2.1 20240912 (Red Hat 14.2.1-3)'\n"
    )
    (box.path / "gcov").chmod(0o755)
    cover(box, ledger(box), env={"PATH": f"{box.path}:{os.environ['PATH']}"})
    assert data_files(box)[0].read_bytes()[:8] == b"adcg*24B"
    assert "12.2" in cover(box, "--gcov-version", "new", ledger(box), status=125).stderr


def test_sixteen_runs_at_once_add_up(box):
    program = ledger(box)
    cover(box, "--coverage", "once", COUNTS, program)
    runs = [
        box.start_sprof(
            "run", "-q", "-F", "0", "-o", f"{n}.out", "--coverage", "a/b", COUNTS, program
        )
        for n in range(16)
    ]
    assert [run.communicate(timeout=100)[1] for run in runs] == [""] * 16
    once = lcov_info(box, "once")
    assert lcov_info(box, "a/b") == {
        name: {n: 16 * c for n, c in once[name].items()} for name in once
    }
    assert from_sprof(box, "a/b")["ledger.c"]["runs"] == 16


def test_a_writer_waits_for_the_runtimes_lock(box):
    cover(box, ledger(box))
    with open(data_files(box)[0], "r+b") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        run = box.start_sprof("run", "-F", "0", "--coverage", "cov", box.path / "ledger")
        inode = f":{os.fstat(file.fileno()).st_ino} "
        wait_until(
            lambda: any("->" in row and inode in row for row in open("/proc/locks")), "it waits"
        )
    assert run.wait(60) == 0
    assert lcov_info(box)["ledger.c"][FILL] == 2


@pytest.mark.parametrize("mode", [[], [COUNTS]])
def test_a_program_that_dies_leaves_what_it_covered(box, mode):
    cover(box, *mode, ledger(box), "abort", status=-signal.SIGABRT)
    lines = lcov_info(box)["ledger.c"]
    assert lines[FILL] > 0 and lines[line_of("ledger.c", "After the abort.")] == 0


def served(box):
    return lcov_info(box)["server.c"][SERVE] if (box.path / "cov/lcov.info").exists() else None


def start_server(box, bits="-m64"):
    program = box.build("coverage/server.c", bits, "-O0")
    run = box.start_sprof("run", "-q", "-F", "0", "--coverage", "cov", COUNTS, program)
    assert run.stdout.readline() == "ready\n"
    return run


def test_a_killed_sprof_leaves_what_it_covered(box):
    run = start_server(box)
    tell(run, 7)
    run.kill()
    wait_until(lambda: served(box) == 7, "the coverage is saved")


@pytest.mark.parametrize("is_blocked", [False, True])
def test_a_directory_that_was_removed_is_made_again_or_a_copy_is_saved(box, is_blocked):
    program = box.build("coverage/server.c", "-O0")
    command = ["run", "-q", "-F", "0", "--coverage", "cov", COUNTS, program]
    run = box.start_sprof(*command, env={"TMPDIR": str(box.path)})
    assert run.stdout.readline() == "ready\n"
    tell(run, 5)
    box.sprof("ctl", run.pid, "dump")
    shutil.rmtree(box.path / "cov")
    if is_blocked:
        (box.path / "cov").touch()
    told = run.communicate(timeout=60)[1]
    place = re.search(r"saved in (\S+) instead", told)[1] if is_blocked else "cov"
    assert lcov_info(box, place)["server.c"][SERVE] == 5
    assert run.returncode == (125 if is_blocked else 0)


def test_dump_flushes_and_clear_resets(box, bits):
    run = start_server(box, bits)
    tell(run, 5)
    for _ in range(2):
        box.sprof("ctl", run.pid, "dump")
        assert served(box) == 5
    tell(run, 100)
    box.sprof("ctl", run.pid, "clear")
    tell(run, 20)
    run.communicate(timeout=60)
    assert served(box) == 25
    assert from_sprof(box, "cov")["server.c"]["runs"] == 1


@pytest.mark.parametrize("mode", [[], [COUNTS]])
def test_attach_covers_only_what_runs_meanwhile(box, bits, mode):
    server = box.start(box.build("coverage/server.c", bits, "-O0"))
    assert server.stdout.readline() == "ready\n"
    attach = box.start_sprof("attach", "-F", "0", "--coverage", "cov", *mode, server.pid)
    wait_until(
        lambda: box.sprof("ctl", attach.pid, "clear", status=None).returncode == 0, "it is attached"
    )
    tell(server, 9)
    attach.send_signal(signal.SIGINT)
    assert attach.wait(60) == 0
    tell(server, 1)
    assert served(box) == (9 if mode else 1)
    assert lcov_info(box)["server.c"][line_of("server.c", "int main(int argc, char** argv) {")] == 0


@pytest.mark.parametrize("mode", [[], [COUNTS]])
@pytest.mark.parametrize("is_probed_elsewhere", [False, True])
def test_a_library_that_cannot_be_probed_is_not_shown_as_unused(box, mode, is_probed_elsewhere):
    library = box.build("coverage/plugin.c", "-O0", "-shared", "-fPIC")
    command = [box.build("coverage/patched.c", "-O0"), library, "plugin"]
    box.drop_privileges()
    others = [box.start_ready(*command).pid] if is_probed_elsewhere else []
    server = box.start_ready(*command, "patch")
    attach = box.attach(server, "-F", "0", "--coverage", "cov", *mode, *others)
    tell(server, "")
    attach.send_signal(signal.SIGINT)
    words = "may be too low" if is_probed_elsewhere else "leaves out plugin"
    assert words in attach.communicate(timeout=60)[1]
    assert words in box.sprof("report", "cov").stderr
    assert ("plugin.c" in lcov_info(box)) == is_probed_elsewhere
    assert lcov_info(box)["patched.c"][line_of("patched.c", "Serves.")] == 1


@pytest.mark.parametrize("change", ["rebuild", "mode", "truncate", "garbage", "no notes"])
def test_foreign_and_damaged_files_are_set_aside(box, change):
    cover(box, COUNTS, ledger(box))
    data = data_files(box)[0]
    if change in ("truncate", "garbage"):
        data.write_bytes(data.read_bytes()[:-20] if change == "truncate" else b"\xff" * 99)
    if change == "no notes":
        data.with_suffix(".gcno").unlink()
    before = data.read_bytes()
    program = ledger(box, "-Wl,--build-id=md5") if change == "rebuild" else ledger(box)
    assert data.name in cover(box, *([] if change == "mode" else [COUNTS]), program).stderr
    assert data.with_suffix(".gcda.stale").read_bytes() == before
    assert lcov_info(box)["ledger.c"][FILL] == (1 if change == "mode" else 200)


def test_programs_that_share_a_source_add_up(box):
    for name, build_id in [("one", "sha1"), ("two", "md5")]:
        assert cover(box, COUNTS, ledger(box, f"-Wl,--build-id={build_id}", name=name)).stderr == ""
    assert lcov_info(box)["ledger.c"][FILL] == 400


def test_a_compilers_files_are_left_alone(box):
    cover(box, ledger(box))
    data, theirs = data_files(box)[0], instrumented(box)
    for suffix in [".gcno", ".gcda"]:
        data.with_suffix(suffix).write_bytes(theirs.with_suffix(suffix).read_bytes())
    cover(box, ledger(box))
    for suffix in [".gcno", ".gcda"]:
        assert data.with_suffix(suffix).read_bytes() == theirs.with_suffix(suffix).read_bytes()
    assert lcov_info(box)["ledger.c"][FILL] == 1


def test_gcov_prefix_moves_the_counts(box):
    levels = str(len(box.path.parts) - 1)
    cover(
        box, ledger(box), env={"GCOV_PREFIX": str(box.path / "moved"), "GCOV_PREFIX_STRIP": levels}
    )
    assert data_files(box) == [] and len(list((box.path / "cov").glob("*.gcno"))) == 2
    assert counts(from_sprof(box, "moved/cov")["ledger.c"])[FILL] == 1


def test_refusals_come_before_the_program_starts(box):
    for command, words in [
        ([ledger(box, "-g0", name="bare")], ["-g", "/usr/lib/debug/.build-id/"]),
        (["--coverage", "/dev/null/cov", ledger(box)], ["/dev/null/cov"]),
    ]:
        result = cover(box, *command, status=125)
        assert result.stdout == "" and all(word in result.stderr for word in words)
    assert "--coverage DIR" in box.sprof("run", COUNTS, "true", status=125).stderr


@pytest.mark.parametrize("compiler, tool", [("gcc", ("gcov",)), ("clang", LLVM_COV)])
def test_report_reads_a_compilers_files_as_its_own_tool_does(box, bits, compiler, tool):
    # llvm-cov miscounts around longjmp and in statements of several lines, which ledger.c has.
    data = instrumented(
        box, bits, compiler=compiler, name="ledger" if compiler == "gcc" else "server"
    )
    files = from_sprof(box, data)
    assert {name: counts(file) for name, file in files.items()} == from_gcov(box, data, tool=tool)


@pytest.mark.parametrize("compiler, tool", [("gcc", ("gcov",)), ("clang", LLVM_COV)])
def test_report_reads_fork_and_exec_as_the_compilers_tool_does(box, bits, compiler, tool):
    data = instrumented(box, bits, compiler=compiler, name="spawner")
    ours = counts(from_sprof(box, data)["spawner.c"])
    assert ours == from_gcov(box, data, tool=tool)["spawner.c"]


def test_report_tables_annotation_and_errors(box):
    data = instrumented(box)
    rows = [row.split() for row in box.sprof("report", ".").stdout.splitlines()]
    assert any(row[-1:] == ["ledger.h"] and row[:2] == ["4/4", "100.0%"] for row in rows), rows
    assert any(row[:2] == ["0", "0/3"] and "never_called" in row for row in rows)
    source = box.sprof("report", "--annotate", "ledger.c", data).stdout.splitlines()
    assert [row.split()[0] for row in source if "Never runs." in row or "200 times" in row] == [
        "#####",
        "200",
    ]
    assert "Never runs." not in box.sprof("report", "--annotate", "fill", data).stdout

    data.write_bytes(data.read_bytes()[:50])
    assert "cut short" in box.sprof("report", data, status=1).stderr
    data.with_suffix(".gcno").unlink()
    assert "ledger.gcno" in box.sprof("report", data, status=1).stderr
