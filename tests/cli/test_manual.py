"""The man pages and the shells' completions agree with the program."""

import re
import shutil

import pytest
from harness import ROOT, wait_until

COMMANDS = ["run", "attach", "report", "diff", "top", "ctl", "doctor"]


def options_of(box, command):
    starts = re.findall(r"^ {1,10}(-\S*(?: +--\S+)?)", box.sprof(command, "--help").stdout, re.M)
    return {name for start in starts for name in re.split("[, ]+", start)}


def choices_of(box, command, option):
    refusal = box.sprof(command, option, "?", status=None).stderr
    return set(re.search(r"is not one of (.*?);", refusal)[1].split(", "))


def test_man_pages_are_clean(box):
    assert box.run("mandoc", "-Tlint", *(ROOT / "man").iterdir()).stdout == ""


def test_every_command_has_a_page(box):
    listed = re.findall(r"^ {1,10}([a-z]+)(?:, \w+)?  ", box.sprof("--help").stdout, re.M)
    assert sorted(listed) == sorted(COMMANDS)
    assert {page.name for page in (ROOT / "man").glob("sprof-*.1")} == {
        f"sprof-{command}.1" for command in COMMANDS}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_documented(box, command):
    # attach's page leaves the options that it shares to run's.
    pages = [command, "run"] if command == "attach" else [command]
    text = "".join((ROOT / "man" / f"sprof-{page}.1").read_text() for page in pages)
    plain = re.sub(r"\\f.", " ", text).replace("\\-", "-")
    words = set(re.findall(r"(?<![\w-])--?\w[\w-]*", plain))
    assert "--help" in options_of(box, command)
    assert options_of(box, command) - words - {"-h", "--help"} == set()


@pytest.mark.parametrize("command, heading, option", [
    ("run", "Sampling", "--clock"), ("run", "Heap", "--heap-interval"),
    ("attach", "Coverage", "--gcov-dump"), ("report", "Views", "--graph"),
    ("report", "Filters", "--focus"), ("diff", "A gate for CI", "--each")])
def test_help_groups_options_by_job(box, command, heading, option):
    text = box.sprof(command, "--help").stdout
    groups = dict(re.findall(r"^(\w[\w ]*):\n((?: .*\n)+)", text, re.M))
    assert option in groups[heading]


def bash_offers(box, *words):
    script = ('source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
              '_sprof "$1" "${COMP_WORDS[COMP_CWORD]}"; echo "${COMPREPLY[*]}"')
    result = box.run("bash", "-c", script, "bash", ROOT / "packaging/completion.bash",
                     box.executable, *words)
    assert result.stderr == ""
    return set(result.stdout.split())


def test_bash_completion(box):
    assert bash_offers(box, "") >= set(COMMANDS)
    for command in COMMANDS:
        assert bash_offers(box, command, "--") == {
            option for option in options_of(box, command) if option.startswith("--")}
    assert "sleep" in bash_offers(box, "run", "-o", "x", "--label", "a", "=", "b", "-q", "slee")
    assert bash_offers(box, "run", "sleep", "--cl") == set()
    assert bash_offers(box, "ctl", "1", "re") == {"resume"}
    sleeper = box.start("sleep", "100")
    assert str(sleeper.pid) in bash_offers(box, "attach", "-d", "5", "")


@pytest.mark.parametrize("command, option", [
    ("run", "--clock"), ("run", "--unwind"), ("run", "--counter-bits"), ("run", "--probe"),
    ("report", "--format"), ("report", "--sort"), ("report", "--state"), ("diff", "--format")])
def test_completions_offer_the_values_that_are_accepted(box, command, option):
    choices = choices_of(box, command, option)
    assert bash_offers(box, command, option, "") == choices
    if option == "--format":  # The only values that --help does not spell out in this place.
        lists = re.findall(r"--format\W+\((.*?)\)", (ROOT / "packaging/completion.zsh").read_text())
        assert choices in [set(each.split()) for each in lists]


def test_zsh_completion(box):
    shutil.copy(ROOT / "packaging/completion.zsh", box.path / "_sprof")
    (box.path / "my-profile").touch()
    (box.path / ".zshrc").write_text(
        f"fpath=({box.path} $fpath); path=({box.executable.parent} $path); PS1='ready> '\n"
        "autoload compinit; compinit -u -D\n")
    tmux = ["tmux", "-S", box.path / "tmux", "-f", "/dev/null"]
    box.run(*tmux, "new-session", "-d", "-x", "120", "zsh -d", env=dict(ZDOTDIR=str(box.path)))

    def wait_for(text):
        wait_until(lambda: text in box.run(*tmux, "capture-pane", "-p").stdout, text)

    try:
        wait_for("ready>")
        for typed, completed in [("repo", "report"), ("report --anno", "report --annotate"),
                                 ("report -n 5 --format spee", "report -n 5 --format speedscope"),
                                 ("diff my-", "diff my-profile"), ("ctl 1 du", "ctl 1 dump"),
                                 ("run -F 99 --unw", "run -F 99 --unwind"),
                                 ("run --clock pt", "run --clock ptrace"),
                                 ("run -o x slee", "run -o x sleep")]:
            box.run(*tmux, "send-keys", "C-u", f"sprof {typed}", "Tab")
            wait_for(f"ready> sprof {completed}")
    finally:
        box.run(*tmux, "kill-server")
