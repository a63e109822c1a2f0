"""What --time and --trace keep of single calls, against the program's own clock."""

import json
import math
import os
from collections import defaultdict, namedtuple

import pytest
from harness import tell

Request = namedtuple("Request", "pid tid before first last after")
QUANTILES = {"min": 0, "p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1}


def quantile(values, fraction):
    return sorted(values)[max(math.ceil(fraction * len(values)) - 1, 0)]


def record(box, bits, *options):
    """Gives the program's own log, in seconds."""
    box.drop_privileges()
    program = box.build("timing/requests.cpp", bits, compiler="g++")
    result = box.sprof("run", "-F0", "--time", "handle", "--time", "step", *options, program)
    rows = [[int(word) for word in line.split()] for line in result.stdout.splitlines()]
    assert len(rows) == 1200
    return [Request(*row[:2], *(time / 1e9 for time in row[2:])) for row in rows]


def traced(box, *files):
    """The start and length of each traced call in seconds, by function and thread."""
    events = json.loads(box.sprof("report", "--format", "chrome", *files).stdout)["traceEvents"]
    calls = defaultdict(lambda: defaultdict(list))
    for event in sorted((e for e in events if e["ph"] == "X"), key=lambda event: event["ts"]):
        calls[event["name"]][event["tid"]].append((event["ts"] / 1e6, event["dur"] / 1e6))
    return calls


def lengths(by_thread):
    return [length for calls in by_thread.values() for _, length in calls]


def test_percentiles_agree_with_the_trace_and_the_programs_own_clock(box, bits):
    """The program reads its clock inside and around each call; ours must lie between, to 2%."""
    log = record(box, bits, "--trace")
    calls = traced(box)
    assert (len(lengths(calls["handle"])), len(lengths(calls["step"]))) == (1200, 2400)
    handle = box.report().function("handle")
    for name, fraction in QUANTILES.items():
        ours = handle[f"timed_{name}_seconds"]
        assert ours == pytest.approx(quantile(lengths(calls["handle"]), fraction), rel=0.02)
        assert ours >= 0.98 * quantile([each.last - each.first for each in log], fraction)
        assert ours <= 1.02 * quantile([each.after - each.before for each in log], fraction)

    # One origin must put every start, in both processes, between the program's two readings.
    pairs = [(start, own) for tid, spans in calls["handle"].items()
             for (start, _), own in zip(spans, (e for e in log if e.tid == tid), strict=True)]
    assert (max(own.before - start for start, own in pairs)
            <= min(own.first - start for start, own in pairs) + 100e-6)


def test_the_slowest_calls_are_kept_by_default(box, bits):
    log = record(box, bits)
    report = box.report("--slowest", "--top", "0").json
    slow = [call for call in report["slow_calls"] if call["function"] == "handle"]
    assert len(slow) == 100
    for own in (each for each in log if each.last - each.first >= 0.03):  # Also those that throw.
        assert any((call["pid"], call["tid"]) == (own.pid, own.tid)
                   and own.last - own.first - 1e-4 <= call["seconds"]
                   and call["seconds"] <= own.after - own.before + 1e-4
                   for call in slow), own


def test_the_flight_recorder_keeps_slow_calls_and_what_is_in_them(box, bits):
    log = record(box, bits, "--time", "main", "--trace", "--slower-than", "25ms")
    calls = traced(box)
    surely = sum(each.last - each.first > 0.0251 for each in log)
    possibly = sum(each.after - each.before > 0.0249 for each in log)
    slow = [(tid, start, start + length) for tid, spans in calls["handle"].items()
            for start, length in spans if length >= 0.025]
    assert 12 <= surely <= len(slow) <= possibly
    for tid, start, end in slow:
        assert sum(start <= inner <= end for inner, _ in calls["step"][tid]) == 2
    assert len(lengths(calls["step"])) <= 2 * len(slow) + 100  # The slowest are always kept.
    assert box.report().function("step")["calls"] == 2400


def test_calls_that_move_between_threads_while_the_logs_are_read(box, bits):
    program = box.build("timing/relay.c", bits)
    box.sprof("run", "-F0", "--time", "hop", "--time", "tick", "--trace", "--slower-than", "200ns",
              program)
    hops = sorted(call for calls in traced(box)["hop"].values() for call in calls)
    assert len(hops) == 4000
    assert not [hop for hop, (next_start, _) in zip(hops, hops[1:]) if sum(hop) > next_start + 5e-6]
    assert not [note for note in box.report().summary["notes"] if "of the timed calls" in note]


def test_control_applies_to_single_calls(box):
    program = box.build("probes/on_command.c", "-m64")
    sprof = box.start_ready(box.executable, "run", "-F0", "-o", "out.%n", "--time", "work",
                            "--time", "serve", "--trace", program)

    def traced_after(*steps):
        for step in [*steps, "dump"]:
            if isinstance(step, str):
                box.sprof("ctl", sprof.pid, step)
            else:
                tell(sprof, step)
        calls = traced(box, max(box.path.glob("out.*.pb.gz"), key=os.path.getmtime))
        return len(lengths(calls["work"])), len(lengths(calls["serve"]))

    assert traced_after(300) == (300, 1)
    assert traced_after(200) == (500, 1)
    assert traced_after(50, "clear", 7, "pause", 1000, "resume", 5) == (12, 1)


@pytest.mark.parametrize("options, advice", [(["--trace", "--calls", "f"], "--time"),
                                             (["--time", "f", "--slower-than", "1ms"], "--trace")])
def test_an_option_without_its_partner_is_refused(box, options, advice):
    assert f"add {advice}" in box.sprof("run", *options, "true", status=125).stderr
