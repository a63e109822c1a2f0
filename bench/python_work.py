"""The script that bench/python.py profiles: a fixed amount of work, some calls deep."""

import json
import time
import zlib

DOCUMENT = json.dumps([{"key": n, "text": str(n) * 9} for n in range(2000)])


def arithmetic() -> None:
    [n * n % 7 for n in range(260_000)]


def compress() -> None:
    zlib.compress(DOCUMENT.encode() * 3)


def parse() -> None:
    sorted(DOCUMENT[:20_000])


def below(depth: int) -> None:
    if depth > 0:
        return below(depth - 1)
    for _ in range(60):
        arithmetic()
        compress()
        parse()


start = time.perf_counter()
below(15)
print("took", time.perf_counter() - start)
