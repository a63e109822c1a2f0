"""fault_sweep.py [POINTS]: makes each open, mmap, pipe, fork, memory write and large allocation of
sprof's worker fail in turn, in every mode. The target must end well, and the profile must either be
whole or say that it is not. With POINTS, only that many of each kind are tried, evenly spread."""

import itertools
import json
import multiprocessing
import shutil
import struct
import sys
import traceback

from harness import WORD_SIZES, is_left_alone, last_words, new_box, wait_until
from heap_tools import by_caller

KINDS = ["open", "mmap", "pipe", "fork", "write", "malloc"]
MODES = {
    "perf": ["--clock", "perf", "--wall"],
    "ptrace": ["--clock", "ptrace", "--wall"],
    "itimer": ["--clock", "itimer"],
    "calls": ["-F", 0, "--calls", "leaf"],
    "time": ["--clock", "ptrace", "--time", "leaf"],
    "breakpoints": ["-F", 0, "--time", "leaf", "--probe", "breakpoint"],
    "coverage": ["-F", 0, "--coverage", "out/lines"],
    "counts": ["--coverage", "out/lines", "--coverage-counts"],
    "blocks": ["-F", 0, "--blocks"],
    "heap": ["-F", 0, "--heap", "--heap-interval", 20],
}
LEAF_CALLS = 5000
ALLOCATED_BYTES = 15000  # In blocks so large that sampling misses none.
NEVER = 10**9


class Sweep:
    def __init__(self, box, bits, mode, command):
        self.box, self.mode, self.command = box, mode, command
        self.program = box.build("hazards/family.c", bits)
        self.library = box.build("hazards/fail_nth.c", "-shared", "-fPIC")
        self.counts = box.path / "counts"

    def record(self, kind, call, how):
        """Checks the target, and gives sprof's exit status and messages."""
        box = self.box
        shutil.rmtree(box.path / "out", ignore_errors=True)
        (box.path / "out").mkdir()
        self.counts.write_bytes(bytes(4))
        env = {"LD_PRELOAD": str(self.library), "SPROF_FAULT": f"{kind} {call} {how} {self.counts}"}
        # Dumps are what makes the worker fork.
        every = ["--every", 0.02] if kind in ("pipe", "fork") else []
        options = ["-q", "-o", "out/profile", *every, *MODES[self.mode]]
        if self.command == "run":
            # sprof's own failure hides the command's status. Probes need the real program.
            shell = ["sh", "-c", '"$0" varies && echo ended', self.program]
            words = [self.program, "varies"] if self.has_probes() else shell
            result = box.sprof("run", *options, *words, env=env, status=None, timeout=60)
            expected = "done\n" if self.has_probes() else "done\nended\n"
            never_began = result.returncode == 125 and not result.stdout and not self.profiles()
            assert never_began or result.stdout == expected, result
            assert result.returncode in (0, 125) and "failed: " not in result.stderr, result
            return result.returncode, result.stderr
        target = box.start_ready(self.program, "varies_on_demand")
        sprof = box.start_sprof("attach", *options, target.pid, env=env)
        wait_until(lambda: sprof.poll() is not None or self.is_recording(sprof), "it records")
        self.exercise(target)
        sprof.terminate()
        errors = sprof.communicate(timeout=60)[1]
        assert sprof.returncode in (0, 1), (sprof.returncode, errors)
        assert is_left_alone(target.pid)
        self.exercise(target)
        assert target.communicate(timeout=60) == ("", "") and target.returncode == 0
        return sprof.returncode, errors

    def has_probes(self):
        return self.mode not in ("perf", "ptrace", "itimer")

    def is_recording(self, sprof):
        return self.box.sprof("ctl", sprof.pid, "resume", status=None).returncode == 0

    def exercise(self, target):
        target.stdin.write("?")
        target.stdin.flush()
        assert target.stdout.readline() == "done\n", last_words(target)

    def profiles(self):
        return [p for p in (self.box.path / "out").glob("profile*") if p.suffix != ".gz"]

    def check_account(self, status, errors):
        if status != 0:
            assert errors.startswith("sprof: ") and "died" not in errors, errors
        assert "bad_alloc" not in errors, errors
        if not self.profiles():
            assert status != 0
            return "refused"
        text = self.box.sprof("report", "--format", "json", *self.profiles()).stdout
        report = json.loads(text)
        if report["summary"]["incomplete"]:
            return "incomplete"
        assert "ended early" not in errors or "cannot write" in errors, errors
        if "leaf" in MODES[self.mode] and status == 0:
            calls = [f["calls"] for f in report["functions"] if f["name"] == "leaf"]
            assert calls == [LEAF_CALLS], (calls, report["summary"])
        if "--blocks" in MODES[self.mode] and status == 0:
            counts = [f["instructions"] for f in report["functions"] if f["name"] == "leaf"]
            assert counts and counts[0] % LEAF_CALLS == 0, (counts, report["summary"])
        if "--heap" in MODES[self.mode] and status == 0:
            allocated = by_caller(self.box, "alloc_space", *self.profiles())["keep_block"]
            assert allocated == ALLOCATED_BYTES, (allocated, report["summary"])
        return "whole"

    def outcome(self, kind, call, how):
        try:
            return self.check_account(*self.record(kind, call, how))
        except BaseException as error:
            error.add_note(f"in {self.command} {self.mode}, {kind} {call} {how}")
            raise

    def calls_of(self, kind):
        assert self.outcome(kind, NEVER, "ONCE") == "whole"
        return struct.unpack("i", self.counts.read_bytes())[0]

    def run(self, kind, points=None):
        """Gives the outcomes. Memory that never comes back leaves nothing to let go with."""
        total = self.calls_of(kind)
        count = min(total, points or total)
        calls = [1 + total * (2 * index + 1) // (2 * count) for index in range(count)]
        ways = ["ONCE"] if kind == "malloc" else ["ONCE", "ONWARD"]
        return [self.outcome(kind, call, how) for call in calls for how in ways]


def sweep_all_kinds(bits, mode, command, points):
    with new_box() as box:
        try:
            sweep = Sweep(box, bits, mode, command)
            outcomes = [outcome for kind in KINDS for outcome in sweep.run(kind, points)]
        except Exception:
            traceback.print_exc()  # Now, since the pool tells only of one, at the very end.
            raise
    tally = ", ".join(f"{outcomes.count(each)} {each}" for each in sorted(set(outcomes)))
    print(f"{command} {mode} {bits}: {tally}", flush=True)
    return len(outcomes)


if __name__ == "__main__":
    points = int(sys.argv[1]) if sys.argv[1:] else None
    cases = itertools.product(WORD_SIZES, MODES, ["run", "attach"], [points])
    with multiprocessing.Pool(2) as pool:
        total = sum(pool.starmap(sweep_all_kinds, cases, chunksize=1))
    print(f"{total} faults: no target was harmed, and no profile hid a loss")
