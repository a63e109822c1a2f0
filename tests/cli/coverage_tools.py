"""Reads coverage as other tools give it: each result maps a file's name to {line: count}."""

import json
from pathlib import Path

from harness import PROGRAMS

COUNTS = "--coverage-counts"
SOURCES = PROGRAMS / "coverage"


def cover(box, *command, **options):
    return box.sprof("run", "-q", "-F", "0", "--coverage", "cov", *command, **options)


def line_of(source, comment):
    lines = (SOURCES / source).read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith(comment))


def from_lcov(path):
    files = {}
    for row in Path(path).read_text().splitlines():
        key, _, value = row.partition(":")
        if key == "SF":
            lines = files.setdefault(Path(value).name, {})
        elif key == "DA":
            number, count = map(int, value.split(",")[:2])
            lines[number] = lines.get(number, 0) + count
    return files


def from_gcov_text(text):
    files = {}
    for row in text.splitlines():
        count, number, rest = ([field.strip() for field in row.split(":", 2)] + ["", ""])[:3]
        if number == "0" and rest.startswith("Source:"):
            lines = files.setdefault(Path(rest[7:]).name, {})
        elif number.isdigit() and count != "-":
            lines.setdefault(int(number), int(count.rstrip("*")) if count[0].isdigit() else 0)
    return files


def from_gcov(box, *data_files, tool=("gcov",)):
    result = box.run(*tool, "--stdout", *data_files)
    assert result.stderr == ""
    return from_gcov_text(result.stdout)


def from_sprof(box, *paths):
    files = json.loads(box.sprof("report", "--format", "json", *paths).stdout)["coverage"]
    return {Path(file["file"]).name: file for file in files}


def counts(file):
    return {line["line"]: line["count"] for line in file["lines"]}
