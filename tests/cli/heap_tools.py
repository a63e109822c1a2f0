"""Builds the programs in tests/programs/heap, and compares heap profiles with what they declare."""

import subprocess
from collections import Counter
from pathlib import Path

import pytest

DECLARED = ["alloc_space", "alloc_objects", "inuse_space", "inuse_objects"]
EXACT = ["-F", 0, "--heap", "--heap-interval", 1]


def build(box, name, *flags, **options):
    return box.build(f"heap/{name}", "-fno-builtin", *flags, **options)


def require_library(bits, name):
    """Debian's amd64 archive has most allocators for one word size only."""
    found = subprocess.check_output(["gcc", bits, f"-print-file-name={name}"], text=True).strip()
    if not Path(found).is_absolute():
        pytest.skip(f"there is no {name} for {bits}")


def declared(output):
    """For each function, the four figures that it says are true of it."""
    rows = [line.split() for line in output.splitlines()]
    assert rows
    return {name: [int(figure) for figure in figures] for name, *figures in rows}


def stacks(box, measure, *arguments):
    """Pairs of frames, root first, and an amount."""
    folded = box.sprof("report", "--sample-type", measure, "--format", "folded", *arguments).stdout
    rows = [line.rsplit(" ", 1) for line in folded.splitlines()]
    return [(stack.split(";"), int(amount)) for stack, amount in rows]


def by_caller(box, measure, *arguments):
    """Amounts by the function that called the allocator."""
    amounts = Counter()
    for frames, amount in stacks(box, measure, *arguments):
        amounts[frames[-1]] += amount
    return amounts


def recorded(box, names, *arguments):
    columns = [by_caller(box, measure, *arguments) for measure in DECLARED]
    return {name: [column[name] for column in columns] for name in names}


def check_exact(box, *command, options=()):
    result = box.sprof("run", *EXACT, *options, *command)
    truth = declared(result.stdout)
    assert recorded(box, truth) == truth
    return result
