"""Reads the text views, and what gprof prints."""

import fcntl
import os
import pty
import re
import struct
import termios

VIEWS = ["--flat", "--graph", "--tree", "--lines", "--threads", "--histogram"]


def rows(text):
    return [line.split() for line in text.splitlines()]


def weights(box, *arguments):
    stacks = box.report(*arguments).stacks()
    return {";".join(frames): round(seconds * 1000) for frames, seconds in stacks}


def on_terminal(box, columns, *arguments, **environment):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
    settings = {"TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": "", **environment}
    process = box.start_sprof(*arguments, stdout=theirs, env=settings)
    os.close(theirs)
    output = b""
    try:
        while chunk := os.read(ours, 65536):
            output += chunk
    except OSError:  # How a terminal says that the other side is closed.
        pass
    os.close(ours)
    assert process.wait(timeout=20) == 0, process.stderr.read()
    return output.decode().replace("\r", "")


def gprof_seconds(box, *files):
    text = box.run("gprof", "-b", "-p", *files).stdout
    table = re.findall(r"^ *[\d.]+ +[\d.]+ +([\d.]+) +(\S+)$", text, re.M)
    return {name: float(seconds) for seconds, name in table}
