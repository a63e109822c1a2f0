"""--calls and --time as a user meets them: names, libraries, attaching, control and output."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import FULL, PROGRAMS, expected_calls, tell, wait_until

AS_IN_SHAPES = ["-O2", "-fomit-frame-pointer"]  # Saves a compilation.


def arcs_into(report, callee):
    return {arc["caller"]: arc for arc in report.json["arcs"]
            if arc["callee"] == callee and arc["calls"]}


def maps_of(pid):
    return Path(f"/proc/{pid}/maps").read_text().splitlines()


def code_of(pid):
    """Every executable mapping but the kernel's, with its bytes."""
    code = {}
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in maps_of(pid):
            if line.split()[1].startswith("r-x"):
                start, end = (int(word, 16) for word in line.split()[0].split("-"))
                code[start] = os.pread(memory.fileno(), end - start, start)
    return code


def attach(box, target, *options):
    before = code_of(target.pid)
    sprof = box.start_sprof("attach", "-F0", *options, target.pid)
    wait_until(lambda: sprof.poll() is not None or "sprof" in "".join(maps_of(target.pid))
               and box.sprof("ctl", target.pid, "resume", status=None).returncode == 0
               and code_of(target.pid) != before, "the probes are inserted")
    assert sprof.poll() is None, sprof.stderr.read()
    return sprof


def finish(sprof, how=signal.SIGINT):
    sprof.send_signal(how)
    return sprof.communicate(timeout=30)[1]


def test_arcs_name_their_callers_and_gprof_reads_them(box, bits):
    program = box.build("probes/shapes.c", bits)
    summary = box.sprof("run", "-F0", "--calls", "fibonacci", "--calls", "t*", program).stderr
    assert "probes: 3 jump, 0 breakpoint, 0 refused" in summary
    report = box.report()
    assert {caller: arc["calls"] for caller, arc in arcs_into(report, "fibonacci").items()} == {
        "main": 1, "fibonacci": 176}
    assert report.function("main")["calls"] is None
    if bits == "-m64":  # A tail call is credited to the function that it returns to.
        assert "tail_caller" not in arcs_into(report, "tiny")
    graph = box.run("gprof", "-b", "-q", program, "gmon.out").stdout
    assert re.search(r"1\+176 +fibonacci", graph), graph


@pytest.mark.parametrize("glob", ["shop::thrower", "shop::thrower(int)", "_ZN4shop7throwerEi",
                                  "*::thrower*", "shop::thrower@unwinding"])
def test_any_spelling_of_a_name_matches(box, glob):
    program = box.build("probes/unwinding.cpp", "-m64", *AS_IN_SHAPES, compiler="g++")
    box.sprof("run", "-F0", "--calls", glob, program)
    counted = [f for f in box.report().json["functions"] if f["calls"] is not None]
    assert [(f["name"], f["calls"]) for f in counted] == [("shop::thrower", 30)]


@pytest.mark.parametrize("glob, advice", [("fibonaci", "did you mean fibonacci"),
                                          ("printf", "try 'printf@*'"), ("f@", "GLOB@MODULE")])
def test_a_glob_that_matches_nothing_is_refused_before_the_program_runs(box, glob, advice):
    result = box.sprof("run", "--calls", glob, box.build("probes/shapes.c", "-m64"), status=125)
    assert advice in result.stderr and result.stdout == ""


def test_a_library_that_never_comes_is_a_warning(box):
    result = box.sprof("run", "--calls", "f@libabsent*", "--calls", "getpidd@libc.so*", "true")
    assert "no such module was loaded" in result.stderr and "did you mean getpid" in result.stderr


@pytest.mark.parametrize("probe", ["jump", "breakpoint"])
@pytest.mark.parametrize("flag", ["-Wl,-z,now", "-fno-plt", "-fcf-protection"])
def test_library_functions_and_ifuncs(box, bits, flag, probe):
    program = box.build("probes/library_calls.c", bits, flag)
    box.sprof("run", "-F0", "--probe", probe, "--calls", "getppid@libc.so*",
              "--time", "strrchr@libc*", program)
    report = box.report()
    for name in ["getppid", "strrchr"]:
        assert arcs_into(report, name)["main"]["calls"] == 1000
    assert report.function("getppid")["calls"] == 1000


@pytest.mark.parametrize("probe", ["jump", "breakpoint"])
def test_a_library_that_is_loaded_and_unloaded(box, bits, probe):
    plugin = box.build("probes/plugin.c", bits, "-shared", "-fPIC", name="libplugin.so")
    program = box.build("probes/library_calls.c", bits, "-fno-plt")
    box.sprof("run", "-F0", "--probe", probe, "--time", "plugin_*@libplugin.so",
              "--calls", "callback", program, plugin)
    report = box.report()
    assert report.function("plugin_helper")["calls"] == 6  # Its constructor calls it too.
    assert report.function("plugin_entry")["exits"] == 3
    assert arcs_into(report, "callback")["plugin_entry"]["calls"] == 3


def test_every_function_of_the_c_library_and_loader_can_be_timed(box, bits):
    program = box.build("probes/unwinding.cpp", bits, *AS_IN_SHAPES, compiler="g++")
    result = box.sprof("run", "-F0", "--time", "*@*", program)
    assert result.stdout == box.run(program).stdout
    assert box.report().function("shop::thrower")["exits"] == 30


@pytest.mark.parametrize("features", ["", "-AVX512VL,-AVX2,-SSE4_2,-SSSE3,-SSE2"])
def test_hand_written_string_functions_can_be_timed(box, bits, features):
    program = box.build("probes/strings.c", bits, "-fno-builtin")
    box.sprof("run", "-F0", "--time", "*@libc.so*", program,
              env={"GLIBC_TUNABLES": f"glibc.cpu.hwcaps={features}"})
    report = box.report()
    calls = sum(arc["calls"] or 0 for arc in report.json["arcs"] if arc["caller"] == "check_wide")
    assert calls >= 3 * 16 * 70


def test_an_ifunc_is_counted_whole_or_refused(box, bits):
    library = box.build("probes/ifuncs.c", bits, "-shared", "-fPIC", name="libplugin.so")
    program = box.build("probes/library_calls.c", bits, "-fno-plt")
    result = box.sprof("run", "-F0", "--calls", "through_*@libplugin.so", program, library)
    assert box.report().function("through_got")["calls"] == 3
    assert re.search("picks from a table.*through_table|through_table.*picks from", result.stderr)


@pytest.mark.parametrize("flags", [["-pie"], ["-no-pie", "-fno-pie"]], ids=" ".join)
def test_an_ifunc_that_may_leave_its_module_is_refused(box, bits, flags):
    program = box.build("probes/borrowed_ifunc.c", bits, *flags)
    summary = box.sprof("run", "-F0", "--calls", "number", program).stderr
    assert "refused number: its ifunc resolver may pick another module's function" in summary


def test_patching_a_library_is_not_charged_to_the_function_that_loads_it(box):
    program = box.build("probes/library_calls.c", "-m64", "-fno-plt")
    plugin = box.build("probes/plugin.c", "-m64", "-shared", "-fPIC", "-Wl,--no-as-needed",
                       "-lstdc++", name="libplugin.so")
    box.sprof("run", "-F0", "--time", "dlopen@libc.so*", "--calls", "*@libstdc++*", program, plugin)
    dlopen = box.report().function("dlopen")
    assert dlopen["exits"] == 3 and dlopen["timed_is_estimate"]


def test_times_agree_with_the_programs_own(box, bits):
    """The program reads the clock inside and around its calls; ours must lie between, to 2%."""
    program = box.build("probes/self_timed.c", bits)
    result = box.sprof("run", "-F0", "--time", "leaf", "--time", "parent", "--time", "recurses",
                       program)
    assert "probe cost" in result.stderr and "estimates" not in result.stderr
    own = {line.split()[1]: float(line.split()[2]) for line in result.stdout.splitlines()}
    report = box.report()
    leaf, parent, recurses = (report.function(name) for name in ["leaf", "parent", "recurses"])
    assert leaf["timed_total_seconds"] >= 0.98 * own["leaf"]
    assert parent["timed_self_seconds"] >= 0.98 * own["parent"]
    assert parent["timed_total_seconds"] <= 1.02 * own["around_parent"]
    assert parent["timed_total_cycles"] == pytest.approx(
        parent["timed_self_cycles"] + leaf["timed_total_cycles"])
    assert arcs_into(report, "leaf")["parent"]["timed_seconds"] == pytest.approx(
        leaf["timed_total_seconds"])
    assert (parent["calls_out"], parent["returns_in"], leaf["calls_out"]) == (400, 400, 0)
    assert (recurses["calls"], recurses["exits"]) == (20001, 20001)
    assert recurses["timed_total_cycles"] == pytest.approx(recurses["timed_self_cycles"])
    assert recurses["timed_total_seconds"] >= 0.98 * own["recurses"]


def test_times_through_breakpoints_are_labelled(box):
    program = box.build("probes/self_timed.c", "-m64")
    result = box.sprof("run", "-F0", "--probe", "breakpoint", "--time", "leaf", program)
    assert "estimates" in result.stderr


def test_abandoned_frames_stop_at_the_jump(box, bits):
    program = box.build("probes/stack_switches.c", bits, *AS_IN_SHAPES, compiler="gcc")
    box.sprof("run", "-F0", "--time", "depth_*", program, 0.3)
    function = box.report().function("depth_one")
    assert function["exits"] == 1000 and function["timed_total_seconds"] < 0.15


@pytest.mark.parametrize("clock", ["perf", "ptrace"])
@pytest.mark.parametrize("options, calls", [(["--time", "work"], 1500000),
                                            (["--probe", "breakpoint", "--calls", "work"], 3000)])
def test_samples_show_no_stub(box, bits, clock, options, calls):
    program = box.build("probes/on_command.c", bits)
    box.sprof("run", "--clock", clock, "-F4999", *options, program, input=f"{calls}\n")
    stacks = [(stack, seconds) for stack, seconds in box.report().stacks() if len(stack) > 1]
    inside = [stack for stack, _ in stacks if "work" in stack]
    assert inside or "breakpoint" in options  # There, nearly all of the time is the kernel's.
    assert all(stack[-3:] == ["main", "serve", "work"] for stack in inside), inside
    assert not [stack for stack, _ in stacks if "[generated]" in stack or "[unknown]" in stack]


@pytest.mark.parametrize("how", ["threads", "forks", "clones", "late"])
def test_no_call_is_lost_between_callers_that_count_at_once(box, bits, how):
    program = box.build("probes/contended.c", bits)
    expected = expected_calls(box.sprof("run", "-F0", "--calls", "counted", program, how).stdout)
    assert box.report().function("counted")["calls"] == expected["counted"]


def test_counts_survive_a_crash(box, bits):
    program = box.build("probes/on_command.c", bits)
    box.sprof("run", "--time", "*", program, input="1234\ncrash\n", status=-signal.SIGABRT)
    report = box.report()
    work, serve = report.function("work"), report.function("serve")
    assert (work["calls"], work["exits"], serve["calls"], serve["exits"]) == (1234, 1234, 1, 0)
    assert serve["timed_total_cycles"] > work["timed_total_cycles"]


def test_control_applies_to_counts_and_open_frames(box, bits):
    program = box.build("probes/on_command.c", bits)
    sprof = box.start_ready(box.executable, "run", "-F0", "-o", "out.%n", "--time", "*", program)

    def after(*steps):
        for step in steps:
            tell(sprof, step) if isinstance(step, int) else box.sprof("ctl", sprof.pid, step)
        box.sprof("ctl", sprof.pid, "dump")
        return box.report(max(box.path.glob("out.*.pb.gz"), key=os.path.getmtime))

    report = after(100)
    assert report.function("work")["calls"] == 100
    assert report.function("serve")["exits"] == 0 < report.function("serve")["timed_total_cycles"]
    report = after("clear", 7, "pause", 1000, "resume", 5)
    assert report.function("work")["calls"] == report.function("work")["exits"] == 12


@pytest.mark.parametrize("probe", ["jump", "breakpoint"])
def test_detach_restores_every_byte_again_and_again(box, bits, probe):
    target = box.start_ready(box.build("probes/busy_server.c", bits))
    before = code_of(target.pid)
    for _ in range(200 if FULL else 8):
        box.sprof("attach", "-F0", "-d0.02", "--probe", probe, "--time", "*", target.pid)
        assert target.poll() is None
        assert code_of(target.pid) == before
        assert not [line for line in maps_of(target.pid) if "memfd" in line]
    target.communicate("", timeout=30)
    assert target.returncode == 0


def test_killing_sprof_takes_the_breakpoints_out(box):
    target = box.start_ready(box.build("probes/busy_server.c", "-m64"))
    before = code_of(target.pid)
    finish(attach(box, target, "--probe", "breakpoint", "--calls", "mix"), signal.SIGKILL)
    wait_until(lambda: "memfd" not in "".join(maps_of(target.pid)), "the probes are out")
    assert code_of(target.pid) == before
    target.communicate("", timeout=30)
    assert target.returncode == 0


def test_jump_probes_outlive_the_tracer(box, bits):
    target = box.start_ready(box.build("probes/on_command.c", bits))
    attach(box, target, "--time", "work")
    status = Path(f"/proc/{target.pid}/status")
    os.kill(int(re.search(r"TracerPid:\s*(\d+)", status.read_text())[1]), signal.SIGKILL)
    wait_until(lambda: "TracerPid:\t0" in status.read_text(), "the tracer is dead")
    tell(target, 100000)
    again = box.sprof("attach", "--calls", "work", target.pid, status=1)
    assert "differs from the file" in again.stderr
    tell(target, 1)


def test_a_stopped_target_stays_stopped(box, bits):
    target = box.start_ready(box.build("probes/busy_server.c", bits))
    sprof = attach(box, target, "--time", "mix*")
    target.send_signal(signal.SIGSTOP)
    tasks = Path(f"/proc/{target.pid}/task")

    def all_are(states):
        return all(re.search(r"State:\s*(.)", (task / "status").read_text())[1] in states
                   for task in tasks.iterdir())

    wait_until(lambda: "\tt " in (tasks / str(target.pid) / "status").read_text(), "it stops")
    finish(sprof)
    box.sprof("attach", "-d0.02", "--time", "mix*", target.pid)
    wait_until(lambda: all_are("T"), "every thread is stopped")
    target.send_signal(signal.SIGCONT)
    target.communicate("", timeout=30)
    assert target.returncode == 0


def test_a_sandboxed_target_is_never_made_to_break_its_rules(box):
    box.drop_privileges()
    program = box.build("probes/on_command.c", "-m64")
    box.sprof("run", "-F0", "--time", "work", program, input="sandbox\n500000\n")
    assert box.report().function("work")["exits"] == 500000
    target = box.start_ready(program)
    tell(target, "sandbox")
    assert "seccomp" in box.sprof("attach", "-F0", "--calls", "work", target.pid, status=1).stderr
    tell(target, 1)


def test_go_is_refused_before_it_runs(box):
    (box.path / "main.go").write_text('package main\nfunc main() { println("ran") }\n')
    result = box.sprof("run", "--time", "main.main", box.build_go(box.path / "main.go"), status=125)
    assert "Go" in result.stderr and "ran\n" not in result.stderr


def test_a_library_with_text_relocations_is_refused(box):
    plugin = box.build("probes/plugin.c", "-m32", "-shared", "-fno-pic", "-Wl,-z,notext",
                       name="libplugin.so")
    program = box.build("probes/library_calls.c", "-m32", "-fno-plt")
    result = box.sprof("run", "--calls", "plugin_entry@libplugin*", program, plugin)
    assert "refused plugin_entry: the loader rewrites its code" in result.stderr


def is_direct_jump(box, file, address):
    span = [f"--start-address={address}", f"--stop-address={address + 5}"]
    listing = box.run("objdump", "-d", "--no-show-raw-insn", *span, file).stdout
    return bool(re.search(rf"{address:x}:\s+j\w+ +\w+ <[^>]*(?<!@plt)>", listing))


def callgrind_calls(box, path, module):
    """How often each function of a module was called, from a profile without compression.

    To callgrind, a function's jump to its own start may be a call. To sprof it is a loop.
    """
    calls, own, callee_module = {}, "", None
    lines = iter(path.read_text().splitlines())
    for key, _, value in (line.partition("=") for line in lines):
        if key == "ob":
            own = value
        elif key == "fn":
            caller = value.split("'")[0]
        elif key == "cob":
            callee_module = value
        elif key == "cfn":
            callee = value.split("'")[0]
        elif key == "calls":
            site = int(next(lines).split()[0], 16)
            if module in (callee_module or own) and not (
                callee == caller and is_direct_jump(box, own, site)
            ):
                calls[callee] = calls.get(callee, 0) + int(value.split()[0])
            callee_module = None
    return calls


def test_sqlite_agrees_with_callgrind(box):
    command, script = ["sqlite3", ":memory:"], (PROGRAMS / "probes" / "workload.sql").read_text()
    result = box.sprof("run", "-F0", "--calls", "sqlite3*@libsqlite3*", *command, input=script)
    assert result.stdout == box.run(*command, input=script).stdout
    jumps, breakpoints = map(int, re.search(r"(\d+) jump, (\d+) break", result.stderr).groups())
    assert jumps >= 0.97 * (jumps + breakpoints)

    box.run("valgrind", "--tool=callgrind", "--callgrind-out-file=oracle", "--compress-strings=no",
            "--compress-pos=no", "--dump-instr=yes", *command, input=script,
            env={"LD_BIND_NOW": "1"})
    oracle = callgrind_calls(box, box.path / "oracle", "libsqlite3")
    ours = {f["name"]: f["calls"] for f in box.report().json["functions"]
            if f["calls"] or f["name"].startswith("sqlite3") and oracle.get(f["name"])}
    differences = {name: (calls, oracle.get(name)) for name, calls in ours.items()
                   if calls != oracle.get(name)}
    assert len(ours) > 300 and differences == {}


@pytest.mark.parametrize("option", ["--calls", "--time"])
def test_every_function_of_python(box, option):
    script = "import json, re; print(sum(len(re.sub('1', '', json.dumps([n]))) for n in range(99)))"
    command = ["/usr/bin/python3", "-c", script]
    result = box.sprof("run", option, "*", *command)
    assert result.stdout == subprocess.check_output(command, text=True)
    assert int(re.search(r"(\d+) jump", result.stderr)[1]) > 1000
    assert box.report().function("Py_RunMain")["calls"] == 1
