"""The distribution's own programs: stripped, optimised, and without frame pointers."""

import random
import socket

import pytest
from harness import CLOCKS, is_left_alone, wait_until
from pytest import approx

QUERY = """
WITH RECURSIVE numbers(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM numbers WHERE x < 2500000)
SELECT count(*), sum(x * x % 7) FROM numbers;
"""
PERL = 'my %h; $h{$_ % 5000} .= "x" for 1 .. 4e6; my $n = grep { /x{9}/ } sort values %h; print $n'
SOURCE = "#include <regex>\nint main() { return std::regex_match(\"a\", std::regex(\"a\")); }\n"


def workload(box, name):
    if name == "xz":
        words = [f"{word:x}" for word in random.Random(1).choices(range(5000), k=600_000)]
        (box.path / "words").write_text(" ".join(words))
    (box.path / "source.cpp").write_text(SOURCE)
    return {
        "sqlite3": ["sqlite3", ":memory:", QUERY],
        "perl": ["perl", "-e", PERL],
        "xz": ["xz", "-T2", "--block-size=1MiB", "words"],
        "g++": ["g++", "-c", "source.cpp"],
    }[name]


@pytest.mark.parametrize("clock", ["perf", "ptrace"])
@pytest.mark.parametrize("name", ["sqlite3", "perl", "xz", "g++"])
def test_stacks_are_whole(box, name, clock):
    box.sprof("run", "--clock", clock, *workload(box, name))
    report = box.report()
    assert report.summary["samples"] > 100 and report.whole_share() >= 0.99


def test_hottest_function_of_sqlite_agrees_with_perf(box):
    command = [*workload(box, "sqlite3"), QUERY]
    # Both take some 5,000 samples of one run, so 5 points are five standard errors.
    perf = ["perf", "record", "-N", "-e", "task-clock:u", "-F", 3000, "-o", "perf.data"]
    box.run(*perf, box.executable, "run", "-F", 3000, *command)
    rows = box.run(*"perf report -i perf.data --stdio -q -n --comm=sqlite3 -s sym".split()).stdout
    counts = [(int(row.split()[1]), row.split()[3]) for row in rows.splitlines() if row.strip()]
    count, name = max(counts)
    report = box.report()
    assert report.hottest() == name
    assert report.share(name, "self_seconds") == approx(count / sum(c for c, _ in counts), abs=0.05)


@pytest.mark.parametrize("clock", CLOCKS)
def test_redis_under_load(box, clock):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = box.start("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "")
    address = ["-h", "127.0.0.1", "-p", port]
    wait_until(lambda: box.run("redis-cli", *address, "ping", status=None).stdout == "PONG\n", "up")
    sprof = box.attach(server, "--clock", clock)
    load = box.run("redis-benchmark", *address, "-q", "-n", 25000, "-t", "set,get,lpush")
    sprof.terminate()
    assert sprof.wait(20) == 0 and is_left_alone(server.pid)
    assert load.stdout.count("requests per second") == 3 and not load.stderr
    assert "total_error_replies:0" in box.run("redis-cli", *address, "info", "stats").stdout
    assert box.report().summary["samples"] > 30 and box.report().whole_share() >= 0.99
