"""Released options keep working, and the words of a profiled command are never taken for ours."""

import pytest

# As the first release's man pages list them.
SAMPLING = ["-F 99", "--frequency 99", "--wall",
            *(f"--clock {name}" for name in ["auto", "perf", "ptrace", "itimer"])]
RECORDING = [
    *SAMPLING, "-o x", "--output x", "--label a=b", "-q", "--quiet", "-d 1.5", "--duration 1.5",
    "--delay 1", "--paused", "--every 1", "--no-follow", "--region 0x1000-0x2000:65536@app",
    "--debuginfod", "--calls f@lib*", "--time f", "--counter-bits 16", "--counter-bits 32",
    *(f"--unwind {name}" for name in ["cfi", "fp", "libunwind", "none"]),
    *(f"--probe {name}" for name in ["auto", "jump", "breakpoint"]),
    "--coverage dir", "--coverage-counts", "--coverage-include *.c", "--coverage-exclude *.h",
    "--coverage-library libz*", "--gcov-version 12.2"]
VIEWING = [
    "-b", "--brief", "--focus f", "--ignore f", "--module m", "--thread 1", "--process p",
    "--label a=b", "--state running", "--state waiting", "-n 3", "--top 3", "--inline",
    "--no-inline", "--full-names", "--short-names", "-o x", "--output x", "--sample-type cpu",
    "--rate 99", "--debuginfod", *(f"--sort {key}" for key in ["self", "total", "calls", "name"]),
    *(f"--format {name}" for name in ["text", "json", "folded", "html", "svg"])]
RELEASED = {
    "run": RECORDING,
    "record": RECORDING,
    "attach": [*RECORDING, "--gcov-dump"],
    "top": SAMPLING,
    "diff": [*VIEWING, "--fail-above 10"],
    "report": [
        *VIEWING, "-p", "--flat", "-q", "--graph", "-c", "--call-pairs", "--tree", "-l", "--lines",
        "--min-percent 1", "--threads", "--histogram", "--annotate f", "--disassemble", "-s",
        "--sum", "--source-map a=b", "-pqb",
        *(f"--format {name}" for name in ["pprof", "gmon", "callgrind", "speedscope", "dot"])],
}


@pytest.mark.parametrize("command", RELEASED)
def test_every_released_option_is_accepted(box, command):
    # With nothing to work on, each fails: but after parsing, whose errors point to --help.
    def is_parsed(option):
        return "--help'" not in box.sprof(command, *option.split(), status=None).stderr

    assert [option for option in RELEASED[command] if not is_parsed(option)] == []
    assert not is_parsed("--no-such-option")


@pytest.mark.parametrize("ours", [[], ["--"], ["-qo", "out"], ["--label", "a=b"], ["-F99", "--"]])
def test_words_from_the_command_on_are_the_commands(box, ours):
    words = ["--help", "-o", "x", "[a,b]", "--", "++", "", "-q", "report", '"quoted"', "--wall=1"]
    printed = box.sprof("run", *ours, "printf", "%s\\n", *words).stdout
    assert printed.splitlines() == words


@pytest.mark.parametrize("name", ["++", "[a,b]", "report", "-"])
def test_a_command_may_have_any_name(box, name):
    (box.path / name).symlink_to("/bin/sh")
    run = box.sprof("run", "-q", name, "-c", "echo ran", env={"PATH": str(box.path)})
    assert run.stdout == "ran\n"


def test_an_unknown_option_is_not_taken_for_the_command(box):
    refusal = box.sprof("run", "--walll", "true", status=125).stderr
    assert "not expected: --walll; see 'sprof run --help'" in refusal


def test_an_empty_value_is_not_an_absent_option(box):
    assert "makes no sense" in box.sprof("run", "-d", "", "true", status=125).stderr
