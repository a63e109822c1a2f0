"""Comparisons of times that tell a wrong result from the doing of a virtual machine's host.

The host takes a CPU away in two ways. The guest usually knows, and counts steal time: a thread's
CPU clock stands still, but perf's clock and the wall clock run on. Sometimes it does not know, and
charges the pause to the running thread, which gets no samples meanwhile. BURN in spin.h logs those.
"""

import enum
import os
import tempfile
from pathlib import Path

import pytest

PAUSE_LOG_VARIABLE = "SPROF_TEST_PAUSES"
MOST_STEAL_ALLOWED = 0.05  # Of the expected figure.


class Steal(enum.Enum):
    """What steal time does to a figure."""

    RAISES = enum.auto()
    LOWERS = enum.auto()
    LEAVES = enum.auto()


def steal_seconds_since_boot():
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


class HostNoise:
    """What the host has taken since this object was made."""

    def __init__(self):
        self._steal_before = steal_seconds_since_boot()
        self.pause_log = tempfile.NamedTemporaryFile("r", prefix="sprof-test-pauses-")
        os.chmod(self.pause_log.name, 0o666)

    def steal_seconds(self):
        return steal_seconds_since_boot() - self._steal_before

    def paused_seconds(self):
        return sum(map(float, Path(self.pause_log.name).read_text().split()))


class About:
    """Equal to a time within the tolerance, and a bounded allowance for steal time on one side.

    A miss skips the test only if the host took enough to explain it.
    """

    def __init__(self, seconds, tolerance, steal, stolen, paused):
        self._seconds, self._tolerance = seconds, tolerance
        self._steal, self._stolen, self._paused = steal, stolen, paused
        self._allowed = min(stolen, MOST_STEAL_ALLOWED * seconds)

    def _range(self, stolen, paused=0):
        low = self._seconds - self._tolerance - paused - stolen * (self._steal is Steal.LOWERS)
        high = self._seconds + self._tolerance + paused + stolen * (self._steal is Steal.RAISES)
        return low, high

    def __eq__(self, measured):
        low, high = self._range(self._allowed)
        if low <= measured <= high:
            return True
        low, high = self._range(self._stolen, self._paused)
        if low <= measured <= high:
            pytest.skip(f"measured {measured:.3f} s, not {self}, while the virtual machine's host "
                        f"stole {self._stolen:.2f} s and paused the target {self._paused:.2f} s")
        return False

    def __repr__(self):
        return "{:.3f} to {:.3f} s".format(*self._range(self._allowed))
