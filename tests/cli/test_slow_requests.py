"""One attach and one report say which requests of the example service were slow, and why."""

import re
import signal
from collections import Counter

from harness import ROOT, is_left_alone

LOG_LINE = re.compile(r"slow request \((?P<reason>.*)\): thread (?P<tid>\d+) at (?P<start>\S+) "
                      r"took (?P<inside>\S+) ms, (?P<outside>\S+) ms with dispatch")
CULPRITS = {"lock": "look_up", "page faults": "build_report", "write": "write_audit_log"}
MILLISECOND = 1e-3


def record_service(box, bits):
    """Gives the service's log of the slow requests that it began while it was recorded."""
    box.drop_privileges()
    service = box.start_ready(box.build(ROOT / "examples" / "slow_requests.c", bits))
    sprof = box.attach(service, "--wall", "--time", "handle")
    began = float(box.run("date", "+%s.%N").stdout)
    log, counts = [], Counter()
    while min(counts[reason] for reason in CULPRITS) < 2:
        entry = LOG_LINE.match(service.stdout.readline())
        # On a busy machine a worker can reach the lock late, and hardly wait.
        if float(entry["start"]) > began and float(entry["inside"]) > 10:
            log.append(entry)
            counts[entry["reason"]] += 1
    sprof.send_signal(signal.SIGINT)
    assert sprof.wait(timeout=60) == 0
    assert is_left_alone(service.pid)
    return log, sprof.stderr.read()


def test_each_slow_request_is_named_with_its_cause(box, bits):
    log, summary = record_service(box, bits)
    assert "--slowest" in summary
    report = box.report("--slowest").json
    calls = report["slow_calls"]
    assert [call["seconds"] for call in calls] == sorted(
        (call["seconds"] for call in calls), reverse=True)
    blocks = re.split(r"^\d+\. ", box.sprof("report", "--slowest").stdout, flags=re.M)[1:]
    assert len(blocks) == len(calls) >= 100
    janitor, = {thread["tid"] for thread in report["threads"] if thread["name"] == "janitor"}

    for entry in log:
        # The service reads its clock just inside the function and just outside it. The two differ
        # only if the thread was preempted in between.
        inside, outside = float(entry["inside"]) / 1000, float(entry["outside"]) / 1000
        start = float(entry["start"]) - report["summary"]["start_unix_seconds"]
        index = min((index for index, call in enumerate(calls) if call["tid"] == int(entry["tid"])),
                    key=lambda index: abs(calls[index]["start_seconds"] - start))
        call, text = calls[index], blocks[index]
        assert call["function"] == "handle"
        assert abs(call["start_seconds"] - start) < MILLISECOND + outside - inside
        assert inside - MILLISECOND < call["seconds"] < outside + MILLISECOND
        assert text.startswith(
            f"handle took {call['seconds'] * 1000:.2f}ms on worker {entry['tid']},")

        # How long a thread queues for a CPU is up to the machine's other work.
        heaviest = next(stack for stack in call["stacks"] if stack["state"] != "runnable")
        culprit = CULPRITS[entry["reason"]]
        assert heaviest["frames"][0] == culprit, text
        assert re.search(rf"{heaviest['state']} +{culprit}", text)
        assert (heaviest["state"] == "waiting") == (entry["reason"] != "page faults"), text
        holder = heaviest["lock_holder"]
        if entry["reason"] == "lock":
            assert holder["tid"] == janitor
            assert "compact_cache" in holder["stacks"][0]["frames"]
            assert re.search(rf"held by janitor {janitor}.*\n.*compact_cache", text)
        else:
            assert holder is None

    waits = box.sprof("report", "--state", "waiting").stdout
    assert re.search(rf"look_up .* janitor {janitor} .*compact_cache", waits)
    assert [(row["function"], row["holder_tid"]) for row in report["lock_waits"]][0] == (
        "look_up", janitor)
    # The holder's own samples are not among those that this filter keeps.
    only_slow = ["--during", "handle", "--slower-than", "10ms"]
    narrowed = box.sprof("report", "--slowest", *only_slow).stdout
    assert "compact_cache" in narrowed
    assert min(map(float, re.findall(r"handle took (\S+)ms", narrowed))) >= 10
