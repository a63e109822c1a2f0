"""The interpreters to test, and the programs of tests/programs/python for each."""

import functools
import json
import os
import subprocess

from harness import PROGRAMS

# scripts/test-platforms names others, with colons between.
PYTHONS = os.environ.get("SPROF_TEST_PYTHONS", "/usr/bin/python3").split(":")
EVALUATOR = "_PyEval_EvalFrameDefault"
SPIN = """
import time
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for number in range(5000): number * number % 7
"""


@functools.cache
def configuration_of(python):
    code = "import json, sysconfig; print(json.dumps(sysconfig.get_config_vars(), default=str))"
    return json.loads(subprocess.check_output([python, "-c", code]))


class Python:
    """One interpreter, run by an ordinary user in a box that has the extension module."""

    def __init__(self, box, path):
        self.box, self.path, self.config = box, path, configuration_of(path)
        self.minor = int(self.config["VERSION"].split(".")[1])
        self.include = "-I" + self.config["INCLUDEPY"]
        box.build("python/native.c", "-shared", "-fPIC", self.include, name="native.so")
        box.drop_privileges()

    def program(self, name):
        return self.box.copy(PROGRAMS / "python" / name)

    def script(self, text, name="script.py"):
        """With the function spin(SECONDS)."""
        (self.box.path / name).write_text(SPIN + text, encoding="utf-8")
        return self.box.path / name

    def profile(self, text, *options):
        self.box.sprof("run", *options, self.path, self.script(text))
        return self.box.report()

    def qualified(self, name):
        return name if self.minor >= 11 else name.rsplit(".", 1)[-1]


def notes_of(report):
    return "\n".join(report.summary["notes"])


def kinds_of(report):
    return {function["kind"] for function in report.json["functions"]}


def seconds_through(report, *chain):
    """In the stacks that have these frames, one right after another."""
    wanted = f";{';'.join(chain)};"
    return sum(seconds for stack, seconds in report.stacks() if wanted in f";{';'.join(stack)};")
