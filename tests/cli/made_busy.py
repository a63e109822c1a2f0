"""A large recording of a busy server, for bench/page.py."""

import random

from made_profiles import MS, MadeProfile, message, varint
from made_timeline import changes, thread_message

FUNCTIONS = 5000


class BusyProfile(MadeProfile):
    """Each thread is sampled about once a millisecond, on any of the stacks with equal chance, so
    nearly every sample is a row of its own. Stacks are 20 deep, and rarely share their last ten."""

    def __init__(self, samples, stacks, threads):
        super().__init__(comments=["sprof.format=1", "sprof.clock=perf", "sprof.frequency=1000",
                                   "sprof.command=./server"])
        generator = random.Random(1)
        all_stacks = self._distinct_stacks(stacks, generator)
        rows, times, amounts, event_rows = {}, [], [], []
        for number in range(samples):
            thread = number % threads
            stack = number if number < stacks else generator.randrange(stacks)
            row = rows.setdefault((thread, stack), [len(rows), 0, 0])
            amounts.append(MS + generator.randrange(-20_000, 20_000))
            times.append(1000 + 1000 * number // threads + generator.randrange(1000 // threads))
            event_rows.append(row[0])
            row[1] += 1
            row[2] += amounts[-1]

        labels = [thread_message(self, dict(pid=100 + thread // 16, tid=1000 + thread,
                                            process="server", thread=f"worker-{thread}"))
                  for thread in range(threads)]
        for (thread, stack), (_, count, cpu) in rows.items():
            values = varint(count) + varint(cpu)
            self._fields.append(
                (2, all_stacks[stack] + bytes([2 << 3 | 2, len(values)]) + values + labels[thread]))
        elapsed = 1000 * (times[-1] + 1)
        events = message((1, changes(times)), (2, event_rows), (3, amounts), (4, [1] * samples))
        self._fields += [(10, elapsed), (1000, message((1, elapsed), (4, events)))]

    def _distinct_stacks(self, count, generator):
        locations = [self.location(f"function_{number}@{'libwork.so' if number % 5 else 'app'}"
                                   f"#{number + 1}") for number in range(FUNCTIONS)]
        stacks = {}
        while len(stacks) < count:
            function, frames = 0, []
            for depth in range(20):
                function = (function * 31 + 1 + generator.randrange(2 if depth < 10 else 5))
                function %= FUNCTIONS
                frames.append(locations[function])
            stacks[message((1, frames[::-1]))] = None
        return list(stacks)
