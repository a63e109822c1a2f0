"""sprof top, used through tmux."""

import os
import re
import shlex
import signal

import pytest
from harness import is_left_alone, wait_until


class Pane:
    """A shell in its own tmux server, which runs sprof top and then reports on the terminal."""

    def __init__(self, box, *options):
        self._box = box
        self._tmux = ["tmux", "-u", "-S", box.path / "tmux", "-f", "/dev/null"]
        self.target = box.start_ready(box.build("reports/phases.c"), 0.05, 0.015, 0.005, "for ever")
        top = shlex.join([str(box.executable), "top", *options, str(self.target.pid)])
        (box.path / "session").write_text(
            "trap : INT QUIT; stty -g > before; echo the old screen\n"
            f"sh -c {shlex.quote('echo $$ > pid; exec ' + top)}; status=$?\n"
            "stty -g > after; echo \"ended with $status\"; read line\n")
        self.tmux("new-session", "-d", "-x", "100", "-y", "20", "sh session")

    def tmux(self, *arguments, **options):
        return self._box.run(*self._tmux, *arguments, **options).stdout

    def wait_for(self, pattern):
        wait_until(lambda: re.search(pattern, self.tmux("capture-pane", "-p"), re.M), pattern)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def pid(self):
        return int((self._box.path / "pid").read_text())

    def check_target_is_free(self):
        wait_until(lambda: is_left_alone(self.target.pid), "the target runs untraced")

    def check_terminal_is_restored(self):
        self.wait_for("the old screen")
        assert (self._box.path / "after").read_text() == (self._box.path / "before").read_text()
        assert self.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"


@pytest.fixture
def start_pane(box):
    panes = []

    def start(*options):
        panes.append(Pane(box, *options))
        panes[-1].wait_for(r"function.*\n.* parse ")
        return panes[-1]

    yield start
    for pane in panes:
        pane.tmux("kill-server", status=None)


def test_sorting_callers_and_resizing(start_pane):
    pane = start_pane()
    pane.wait_for(r"\d+% CPU, [\d,]+ samples")
    pane.press("Enter")
    pane.wait_for(r"from main .*\n.* parse ")
    pane.press("Enter")
    pane.wait_for(r"to parse .*\n.* to solve ")
    pane.press("Left", "Left", "t")
    pane.wait_for(r"\*total%.*\n +0\.0% ")
    pane.press("s", "Space")
    pane.wait_for(r"\[frozen\]")
    pane.tmux("resize-window", "-x", "40", "-y", "8")
    pane.wait_for(r"function\n.* parse$")
    pane.press("q")
    pane.wait_for("ended with 0")
    pane.check_terminal_is_restored()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_detaches(start_pane, ending):
    pane = start_pane("--clock", "ptrace")
    if ending == signal.SIGINT:
        pane.press("C-c")
    else:
        os.kill(pane.pid(), ending)
    pane.wait_for(f"ended with {128 + ending}")
    pane.check_target_is_free()
    if ending != signal.SIGKILL:
        pane.check_terminal_is_restored()


def test_closing_the_terminal_detaches(start_pane):
    pane = start_pane("--clock", "ptrace")
    pane.tmux("kill-server")
    pane.check_target_is_free()


def test_the_end_of_the_target_ends_top(start_pane):
    pane = start_pane()
    pane.target.kill()
    pane.wait_for(r"has ended\nended with 0")
    pane.check_terminal_is_restored()


def test_top_needs_a_terminal(box):
    target = box.start("sleep", "100")
    assert "sprof attach" in box.sprof("top", target.pid, status=1).stderr
