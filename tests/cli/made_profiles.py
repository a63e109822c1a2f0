"""Writes pprof files by hand, from sprof-files(5) alone, so that tests know every figure."""

import gzip
import zlib

MS = 1_000_000
MEASURES = [("samples", "count"), ("cpu", "nanoseconds")]
CALL_MEASURES = [("calls", "count"), ("entries", "count"), ("timed_arc", "cycles"),
                 ("exits", "count"), ("calls_out", "count"), ("returns_in", "count"),
                 ("timed_total", "cycles"), ("timed_self", "cycles")]


def varint(number):
    number &= 2**64 - 1
    encoded = b""
    while number >= 0x80:
        encoded += bytes([number & 0x7F | 0x80])
        number >>= 7
    return encoded + bytes([number])


def message(*fields):
    """Fields are pairs of a number and an integer, bytes, or a list of integers to pack."""
    parts = []
    for number, value in fields:
        if isinstance(value, list):
            value = b"".join(map(varint, value))
        if isinstance(value, int):
            parts += [varint(number << 3), varint(value)]
        else:
            parts += [varint(number << 3 | 2), varint(len(value)), value]
    return b"".join(parts)


class MadeProfile:
    """Frames are NAME[@MODULE][#LINE], root first; 'outer>inner' is an inlined call."""

    def __init__(self, measures=MEASURES, comments=("sprof.format=1",), source="app.c", base=0):
        self.measures, self.comments = list(measures), list(comments)
        self.source, self.base = source, base
        self.tables = []  # Comments that refer to modules and functions by number.
        self._strings, self._modules, self._functions, self._locations = {"": 0}, {}, {}, {}
        self._fields = []

    def _string(self, text):
        return self._strings.setdefault(text, len(self._strings))

    def _function(self, name, module):
        if (name, module) not in self._functions:
            number = self._functions[name, module] = len(self._functions) + 1
            source = self._string(self.source if module else "")
            self._fields.append((5, message((1, number), (2, self._string(name)),
                                            (3, self._string(name)), (4, source), (5, 1))))
        return self._functions[name, module]

    def _module(self, name):
        if name not in self._modules:
            number = self._modules[name] = len(self._modules) + 1
            self._fields.append((3, message((1, number), (2, self.base), (3, self.base + 2**24),
                                            (5, self._string(path_of(name))), (7, 1))))
        return self._modules[name]

    def location(self, frame):
        key = frame if isinstance(frame, str) else tuple(frame)
        if key not in self._locations:
            number = self._locations[key] = len(self._locations) + 1
            if isinstance(frame, str):
                rest, _, line = frame.partition("#")
                rest, _, module = rest.partition("@")
                names = rest.split(">")
                module = module or ("" if rest.startswith("[") else "app")
            else:  # A name that is to be taken as it is.
                names, module, line = list(frame), "app", "1"
            lines = [(4, message((1, self._function(name, module)), (2, int(line or 0))))
                     for name in reversed(names)]
            self._fields.append((4, message((1, number), (2, module and self._module(module) or 0),
                                            (3, self.base + 16 * number), *lines)))
        return self._locations[key]

    def add(self, frames, labels=None, **values):
        frames = frames.split(";") if isinstance(frames, str) else frames
        locations = [self.location(frame) for frame in frames][::-1]
        tags = [(3, message((1, self._string(key)),
                            (3, value) if isinstance(value, int) else (2, self._string(value))))
                for key, value in (labels or {}).items()]
        numbers = [values.get(name, 0) for name, _ in self.measures]
        self._fields.append((2, message((1, locations), (2, numbers), *tags)))
        return self

    def sample(self, frames, milliseconds, **labels):
        return self.add(frames, labels, samples=milliseconds, cpu=milliseconds * MS)

    def encode(self):
        names = [*map(path_of, self._modules)] + [name for name, _ in self._functions]
        numbering = zlib.crc32(b"".join(as_bytes(name) + b"\0" for name in names))
        tables = [f"#sprof.numbering={numbering}", "#sprof.module=1 8 1 0", *self.tables]
        comments = [self._string(text) for text in self.comments + (self.comments and tables)]
        types = [(1, message((1, self._string(name)), (2, self._string(unit))))
                 for name, unit in self.measures]
        strings = [(6, as_bytes(text)) for text in self._strings]
        return message(*types, *self._fields, (13, comments), *strings)

    def save(self, path):
        path.write_bytes(gzip.compress(self.encode(), 1))
        return path


def path_of(module):
    return module if module.startswith("[") else f"/opt/{module}"


def as_bytes(text):
    return text.encode(errors="surrogateescape")


def service_profile(**options):
    """One second on two threads of two processes, with a library, inlining and recursion."""
    main = dict(pid=10, tid=10, thread="main", process="app")
    worker = dict(pid=20, tid=21, thread="worker", process="child")
    profile = MadeProfile(**options)
    profile.sample("main#2;parse#5;lex>peek#8", 300, **main)
    profile.sample("main#2;parse#6;parse#6;parse#5", 100, **main)
    profile.sample("main#3;solve#11;memcpy@libc.so.6", 200, **main)
    profile.sample("run#14;solve#12", 350, **worker)
    profile.add("[lost samples]", {"sprof.kind": "gap"}, cpu=50 * MS)
    return profile


def format_one_profile():
    """Everything that sprof.format=1 can hold. Never change this."""
    profile = MadeProfile(
        measures=[*MEASURES, ("wall", "nanoseconds"), *CALL_MEASURES],
        comments=["sprof.format=1", "sprof.run_id=sprfabcdefgh", "sprof.command=./app --fast",
                  "sprof.clock=ptrace", "sprof.unwinder=cfi", "sprof.frequency=1000",
                  "sprof.kernel_cpu=410000000", "sprof.lost_samples=3",
                  "sprof.cycles_per_second=2000000000", "sprof.label=rank=7",
                  "sprof.note=a note", "sprof.later_addition=ignored"])
    thread = {"pid": 5, "tid": 6, "thread": "io", "process": "app", "rank": "7"}
    profile.add("main;work", thread, samples=300, cpu=300 * MS, wall=300 * MS)
    profile.add("[truncated];work", {**thread, "sprof.state": "kernel"},
                samples=100, cpu=100 * MS, wall=100 * MS)
    profile.add("main;[syscall read]", {**thread, "sprof.state": "waiting"},
                samples=600, wall=600 * MS)
    profile.add("main;work", {"sprof.kind": "timed_arc"}, calls=40, timed_arc=800_000_000)
    profile.add("work;work", {"sprof.kind": "arc"}, calls=2**33)
    profile.add("work", {"sprof.kind": "timed_estimate"}, entries=2**33 + 40, exits=39,
                calls_out=2, returns_in=1, timed_total=800_000_000, timed_self=600_000_000)
    profile.add("idle", {"sprof.kind": "counted"})
    profile.add("[lost samples]", {"sprof.kind": "gap"}, cpu=10 * MS, wall=10 * MS)
    profile.tables = ["#sprof.function_starts=16 32", "#sprof.histogram=16 7 9",
                      "#sprof.region=1 0 4096 32768 8 300 2 100"]
    return profile


HOSTILE_NAMES = [
    "</script><script>document.title='owned'</script>",
    "<img src=x onerror=\"document.title='owned'\">",
    "quote\" backslash\\N &amp; ]]> <!--",
    "semi;colon and\nnewline 5",
    "\x1b[2J\x9b31m\u202eevil",
    "bad \udcff\udcfe bytes",
    "größe_関数",
]


def hostile_profile(source="app.c"):
    profile = MadeProfile(comments=["sprof.format=1", f"sprof.command={HOSTILE_NAMES[0]}",
                                    f"sprof.note={HOSTILE_NAMES[1]}{HOSTILE_NAMES[4]}"],
                          source=source)
    for index, name in enumerate(HOSTILE_NAMES):
        profile.sample([["main"], [name]], 10, tid=index + 1, thread=name)
    return profile
