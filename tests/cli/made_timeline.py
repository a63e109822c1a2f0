"""A pprof file with a timeline, written from sprof-files(5) alone."""

from made_profiles import CALL_MEASURES, MEASURES, MS, MadeProfile, message

SECOND = 1000 * MS
WALL = 2  # Among the sample types.


def changes(numbers):
    steps = [after - before for before, after in zip([0, *numbers], numbers)]
    return [2 * step if step >= 0 else -2 * step - 1 for step in steps]


def thread_message(profile, labels):
    return message(*((3, message((1, profile._string(key)), (3, value) if isinstance(value, int)
                                 else (2, profile._string(value))))
                     for key, value in labels.items()))


def durations_message(function, lengths, complete_from):
    shifts = [max(length.bit_length() - 7, 0) for length in lengths]
    buckets = [64 * shift + (length >> shift) for length, shift in zip(lengths, shifts)]
    counts = [buckets.count(bucket) for bucket in range(min(buckets), max(buckets) + 1)]
    return message((1, function), (2, min(lengths)), (3, max(lengths)), (4, min(buckets)),
                   (5, counts), (6, complete_from))


class TimedProfile(MadeProfile):
    """For a second, `server` parses for 10 ms in every 100. Its request at 500 ms then waits 40 ms
    for a lock of `cleaner`, which runs throughout. Only calls of 20 ms or more were kept."""

    def __init__(self, start=1_700_000_000 * SECOND, comments=()):
        super().__init__([*MEASURES, ("wall", "nanoseconds"), *CALL_MEASURES],
                         ["sprof.format=1", "sprof.clock=perf", "sprof.frequency=100",
                          "sprof.cycles_per_second=1e9", *comments])
        server, cleaner = (dict(pid=7, tid=tid, thread=name)
                           for tid, name in [(7, "server"), (8, "cleaner")])
        self.add("main;handle;parse", server, samples=10, cpu=100 * MS, wall=100 * MS)
        self.add("main;handle;[syscall futex]", {**server, "sprof.state": "waiting"}, samples=4,
                 wall=40 * MS)
        self.add("sweep", cleaner, samples=100, cpu=SECOND, wall=SECOND)
        self.add("handle", {"sprof.kind": "timed"}, entries=10, exits=10, timed_total=140 * MS)

        events = sorted([*((100_000 * n + 5000, 0, 10 * MS, 1) for n in range(10)),
                         (510_000, 1, 40 * MS, WALL),
                         *((10_000 * n + 5000, 2, 10 * MS, 1) for n in range(100))])
        times, samples, amounts, types = map(list, zip(*events))
        amounts = [0 if now == before else now for before, now in zip([0, *amounts], amounts)]
        call = [(1, [0]), (2, [self.location("handle")]), (3, changes([500 * MS])),
                (4, [2 * 50 * MS])]
        timeline = message(
            (1, SECOND), (3, thread_message(self, server)), (3, thread_message(self, cleaner)),
            (4, message((1, changes(times)), (2, samples), (3, amounts), (4, types))),
            (5, [1, 1]), (6, message(*call)),
            (7, message(*call, (5, [1, self.location("parse"), 1, 10 * MS]))),
            (8, durations_message(0, [10 * MS] * 9 + [50 * MS], complete_from=20 * MS)),
            (9, message((1, self._string("heap")), (2, self._string("bytes")), (3, 0),
                        (4, changes([0, 500_000])), (5, changes([4096, 1024])))))
        self._fields += [(9, start), (10, SECOND), (1000, timeline)]
