"""A recording with one of everything that the HTML page shows, and known figures."""

from collections import Counter, defaultdict

from made_profiles import CALL_MEASURES, MEASURES, MS, MadeProfile, message
from made_timeline import SECOND, changes, durations_message, thread_message

THREADS = [dict(pid=10, tid=10, process="shop", thread="shop"),
           dict(pid=10, tid=11, process="shop", thread="janitor"),
           dict(pid=20, tid=20, process="helper", thread="script")]
SHOP, JANITOR, SCRIPT = range(3)
HEAP_MEASURES = [("alloc_space", "bytes"), ("alloc_space_samples", "count"),
                 ("alloc_space_error", "bytes"), ("inuse_space", "bytes"),
                 ("inuse_space_samples", "count")]
LONG_NAME = "storage::index::BalancedTree::rebalance_after_removal"
SOURCE = "".join(f"statement_{line};\n" for line in range(1, 100))
HANDLE = "main#2;handle#5"
REQUEST = [(f"{HANDLE};parse#8", ""), (f"{HANDLE};parse>peek#9", ""),
           ("main#2;handle#6;solve#11;memcpy@libc.so.6", ""),
           ("main#2;handle#6;write@libc.so.6;vfs_write@[kernel]", "kernel"),
           ("main#2;handle#6;solve#12;solve#70", "")]


class ShopProfile(MadeProfile):
    """Two seconds, sampled every 10 ms.

    `shop` handles a request for 50 ms of every 100, and polls in between. At 1 s, the request goes
    on to wait 50 ms for a lock. `janitor` holds that: it runs until 1.2 s, waits for a CPU until
    1.5 s, and then sleeps. `script` runs Python for 0.5 s, generated code for 0.5 s, and then
    reads. Every call of handle() and parse() is in the trace. With `is_slower`, `shop` runs
    audit() in place of polling."""

    def __init__(self, is_slower=False, rank=None):
        super().__init__([*MEASURES, ("wall", "nanoseconds"), *CALL_MEASURES, *HEAP_MEASURES],
                         ["sprof.format=1", "sprof.clock=perf", "sprof.unwinder=cfi",
                          "sprof.frequency=100", "sprof.cycles_per_second=1e9",
                          "sprof.command=./shop", "sprof.level=inuse_space", "sprof.note=one note",
                          *([f"sprof.label=rank={rank}"] if rank is not None else [])])
        self.location("main#2")  # The first module is the program.
        self._rows, self._events = defaultdict(Counter), []
        calls = []
        for start in range(0, 2000, 100):
            for step, (stack, state) in enumerate(REQUEST):
                self._run(SHOP, stack, start + 10 * step, 10, state)
            if start == 1000:
                self._wait(SHOP, "main#2;handle#7;look_up#14;pthread_mutex_lock@libc.so.6;"
                           "[syscall futex]", 1050, 50)
            elif is_slower:
                self._run(SHOP, "main#3;audit#30", start + 50, 50)
            else:
                self._wait(SHOP, "main#3;poll@libc.so.6;[syscall poll]", start + 50, 50)
            calls += [("handle", start, 100 if start == 1000 else 50), ("parse", start, 20)]
            self._allocate(SHOP, f"{HANDLE};parse#8", start + 5, 4096)
        self._run(JANITOR, f"sweep#20;compact#22;{LONG_NAME}#24", 0, 1200)
        self._wait(JANITOR, "sweep#20;compact#23;[waiting for CPU]", 1200, 300, "runnable")
        self._wait(JANITOR, "sweep#21;[syscall nanosleep]", 1500, 500)
        self._allocate(JANITOR, "sweep#20;compact#22", 600, 2**20)
        self._run(SCRIPT, "serve@[python]#40;render@[python]#41", 0, 500)
        self._run(SCRIPT, "draw@[generated]", 500, 500)
        self._wait(SCRIPT, "clone@libc.so.6;[syscall read]", 1000, 1000)
        self._write(calls)

    def _note(self, row, measure, milliseconds, amount, **values):
        self._rows[row].update(values)
        types = [name for name, _ in self.measures]
        self._events.append(
            (1000 * milliseconds, list(self._rows).index(row), amount, types.index(measure)))

    def _run(self, thread, stack, start, length, state=""):
        for end in range(start + 10, start + length + 1, 10):
            self._note((thread, stack, state), "cpu", end - 1, 10 * MS, samples=1, cpu=10 * MS,
                       wall=10 * MS)

    def _wait(self, thread, stack, start, length, state="waiting"):
        self._note((thread, stack, state), "wall", start, length * MS, samples=length // 10,
                   wall=length * MS)

    def _allocate(self, thread, stack, time, size):
        self._note((thread, stack, ""), "alloc_space", time, size, alloc_space=size,
                   alloc_space_samples=1, alloc_space_error=size // 8, inuse_space=size // 2,
                   inuse_space_samples=1)

    def _write(self, calls):
        for (thread, stack, state), values in self._rows.items():
            self.add(stack, {**THREADS[thread], **({"sprof.state": state} if state else {})},
                     **values)
        self.add("[unsampled]", {"sprof.kind": "gap"}, cpu=20 * MS, wall=50 * MS)
        lengths = {name: [MS * length for each, _, length in calls if each == name]
                   for name in ["handle", "parse"]}
        for name, inside in [("handle", sum(lengths["parse"])), ("parse", 0)]:
            self.add(name, {"sprof.kind": "timed"}, entries=20, exits=20,
                     timed_total=sum(lengths[name]), timed_self=sum(lengths[name]) - inside)
        self.add("solve", {"sprof.kind": "counted"}, entries=1_234_567)
        self.add("compact", {"sprof.kind": "counted"}, entries=3)
        for arc, count in [("main#2;handle", 20), ("handle#5;parse", 20), ("handle#6;solve", 40),
                           ("solve#12;solve", 1_234_527), ("sweep#20;compact", 3)]:
            self.add(arc, {"sprof.kind": "arc"}, calls=count)

        times, rows, amounts, types = map(list, zip(*sorted(self._events)))
        lock_wait = next(at for at, row in enumerate(self._rows) if "futex" in row[1])
        names, starts, spans = zip(*calls)
        self._fields += [(9, 1_700_000_000 * SECOND), (10, 2 * SECOND), (1000, message(
            (1, 2 * SECOND), *((3, thread_message(self, thread)) for thread in THREADS),
            (4, message((1, changes(times)), (2, rows), (3, amounts), (4, types))),
            (5, [lock_wait, JANITOR]),
            (6, message((1, [SHOP] * len(calls)), (2, [*map(self.location, names)]),
                        (3, changes([MS * start for start in starts])),
                        (4, [2 * MS * span for span in spans]))),
            *((8, durations_message(at, each, 0)) for at, each in enumerate(lengths.values())),
            (9, message((1, self._string("heap")), (2, self._string("bytes")), (3, 0),
                        (4, changes([0, 600_000, 1_400_000])),
                        (5, changes([2**16, 2**20, 2**18]))))))]
