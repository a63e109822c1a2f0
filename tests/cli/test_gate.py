"""diff as a gate: other measures, each function, and several runs a side."""

import json
import random
import re

import pytest
from made_profiles import CALL_MEASURES, MEASURES, MadeProfile


def save(box, name, **milliseconds):
    profile = MadeProfile()
    for function, time in milliseconds.items():
        profile.sample(f"main;{function}", time)
    return profile.save(box.path / name)


def gate(box, *arguments, status):
    return box.sprof("diff", "--fail-above", *arguments, status=status).stderr


def test_each_function_is_judged_alone(box):
    save(box, "a", parse=5000, solve=4950, rare=50)
    save(box, "b", parse=4000, solve=5900, rare=90)
    gate(box, 10, "a", "b", status=0)
    failure = gate(box, 10, "a", "b", "--each", status=1)
    assert "solve went from 4.950s to 5.900s: +0.950s (+19.2%)" in failure
    assert "parse" not in failure and "rare" not in failure
    gate(box, 20, "a", "b", "--each", status=0)
    save(box, "c", parse=4000, solve=4950, added=200)
    assert "added went from 0.000s to 0.200s" in gate(box, 50, "a", "c", "--each", status=1)
    save(box, "flat", **{f"f{number}": 10 for number in range(200)})
    assert "nothing to compare" in gate(box, 5, "flat", "flat", "--each", status=2)


def test_a_failure_of_the_total_names_what_grew(box):
    save(box, "a", parse=100, solve=100, render=100)
    save(box, "b", parse=110, solve=200, render=90)
    assert re.search(r"allows 5%\n.* solve .*\+0.100s.*\n.* parse .*\n$",
                     gate(box, 5, "a", "b", status=1))


def test_sampling_noise_alone_is_allowed_for_with_one_run(box):
    for name, time in dict(a=100, b=120, c=200).items():
        save(box, name, parse=time)
    gate(box, 5, "a", "b", status=1)
    assert "--vs" in gate(box, 5, "a", "b", "--beyond-noise", status=0)
    gate(box, 5, "a", "c", "--beyond-noise", status=1)


def runs(box, name, *times):
    return [save(box, f"{name}{number}", parse=time, solve=50000)
            for number, time in enumerate(times)]


def test_several_runs_give_means_and_their_spread(box):
    steady = runs(box, "steady", 99000, 100000, 101000)
    slower = runs(box, "slower", 119000, 121000)
    shaky = runs(box, "shaky", 90000, 120000, 150000)
    document = json.loads(box.sprof("diff", *steady, "--vs", *slower, "--format", "json").stdout)
    parse = document["functions"][0]["self"]
    assert (parse["before"], parse["after"], parse["significant"]) == (100, 120, True)
    assert parse["noise"] == pytest.approx(5.841 * (4 / 3 * (1 / 3 + 1 / 2)) ** 0.5)
    assert (document["summary"]["before_runs"], document["summary"]["after_runs"]) == (3, 2)
    for options in ([], ["--each"]):
        gate(box, 5, *steady, "--vs", *slower, "--beyond-noise", *options, status=1)
        assert "passes only because noise" in gate(
            box, 5, *steady, "--vs", *shaky, "--beyond-noise", *options, status=0)
        assert "noise" not in gate(
            box, 50, *steady, "--vs", *shaky, "--beyond-noise", *options, status=0)
        gate(box, 5, *steady, "--vs", *shaky, *options, status=1)
    # A file belongs to the side that it stands on, whatever options come between.
    text = box.sprof("diff", steady[0], "--vs", slower[0], "--brief", slower[1]).stdout
    assert "in the means of 1 and 2 runs" in text
    folded = box.sprof("diff", *steady, "--vs", *slower, "--format", "folded").stdout
    assert "main;parse 100000000 120000000\n" in folded


def test_noise_is_rarely_taken_for_change(box):
    """With a chance of 0.005 each, more than 2 of 60 would come up for one seed in 300."""
    generator = random.Random(1)
    failures = 0
    for _ in range(60):
        before, after = (runs(box, side, *(round(generator.gauss(1e6, 3e4)) for _ in range(3)))
                         for side in "ab")
        failures += box.sprof("diff", *before, "--vs", *after, "--fail-above", 0, "--beyond-noise",
                              status=None).returncode
    assert failures <= 2


def test_calls_and_timed_calls(box):
    for name, calls, cycles in ("a", 1000, 5e8), ("b", 1020, 5e8), ("c", 1000, 6e8):
        profile = MadeProfile(MEASURES + CALL_MEASURES,
                              ["sprof.format=1", "sprof.cycles_per_second=1e9"])
        profile.add("lookup", {"sprof.kind": "timed"}, entries=calls, timed_self=int(cycles))
        profile.add("main", {"sprof.kind": "counted"}, entries=1)
        profile.location("write@libc.so.6")
        profile.save(box.path / name)
    failure = gate(box, 1, "a", "b", "--measure", "calls", status=1)
    assert "lookup went from 1000 to 1020: +20 (+2.0%)" in failure
    assert "nothing was counted in libc.so.6" in gate(box, 0, "a", "c", "--measure=calls", status=0)
    gate(box, 0, "a", "b", "--measure", "timed", status=0)
    assert "from 0.500s to 0.600s" in gate(box, 10, "a", "c", "--measure=timed", status=1)
    assert "give several" in gate(box, 10, "a", "c", "--measure=timed", "--beyond-noise", status=2)
    assert "no samples" in gate(box, 10, "a", "b", "--measure", "time", status=2)


def test_instructions_have_no_noise(box, bits):
    program = box.build("blocks/machine.c", bits)
    for name, rounds in dict(a1=100000, a2=100000, a3=100000, more=101000).items():
        box.sprof("run", "--blocks", "-o", name, program, rounds)
    strictly = [0, "--measure", "blocks", "--each"]
    pattern = sorted(box.path.glob("a[12]*"))  # As a shell gives them, with their companions.
    note = gate(box, *strictly, *pattern, "--vs", program, "a3", status=0)
    assert re.search(r"nothing was counted in .*libc\.so\.6", note)
    failure = gate(box, 0.5, "--measure", "blocks", "--beyond-noise", "a1", "more", status=1)
    assert re.search(r"instructions went from \d+ to \d+: \+\d+ \(\+1.0%\)", failure)
    assert "depth_of went from" in failure


def test_what_is_no_longer_counted_is_no_saving(box):
    program = box.build("blocks/machine.c")
    box.sprof("run", "-F0", "--blocks", "--blocks-library", "libc.so*", "-o", "a", program, 1000)
    box.sprof("run", "-F0", "--blocks", "-o", "b", program, 1000)
    assert "a has counts in libc.so.6, and b has none" in gate(box, 1, "a", "b", status=2)


def test_allocated_bytes(box):
    for name, size in dict(a=100000, b=100000, c=200000).items():
        box.sprof("run", "--heap", "--heap-interval", 1, "-o", name, "dd", "if=/dev/zero",
                  "of=/dev/null", f"bs={size}", "count=1")
    gate(box, 0, "--measure", "alloc_space", "a", "b", status=0)
    assert "alloc_space went" in gate(box, 10, "--measure", "alloc_space", "a", "c", status=1)


@pytest.mark.parametrize("arguments, message", [
    ("a b --measure blocks", "record with --blocks"), ("a b --measure calls", "with --calls"),
    ("a b --measure timed", "record with --time"), ("a b --measure alloc_space", "--heap"),
    ("a b --each", "add --fail-above"), ("a b --beyond-noise", "add --fail-above"),
    ("a b --vs", "none after"), ("--vs a b", "none before"), ("a --vs b --vs a", "once"),
    ("a b a", "--vs"), ("a b --measure cpu --sample-type wall", "give one"),
    ("a --vs b empty --fail-above 5", "empty has no time")])
def test_nothing_to_compare_is_an_error(box, arguments, message):
    save(box, "a", parse=100)
    save(box, "b", parse=100)
    MadeProfile().sample("main", 0).save(box.path / "empty")
    assert message in box.sprof("diff", *arguments.split(), status=2).stderr
