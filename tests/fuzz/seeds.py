"""Writes a few valid files of each format below corpus/, for the fuzzers to start from."""

import gzip
import struct
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "cli"))

from made_perf_text import LAYOUTS  # noqa: E402
from made_profiles import format_one_profile, hostile_profile, service_profile  # noqa: E402
from made_timeline import TimedProfile  # noqa: E402


def gmon_seeds():
    for bits, word in (("32", "I"), ("64", "Q")):
        subprocess.run(["gcc", f"-m{bits}", "-O2", "-g", "-pg", f"-I{TESTS / 'programs'}", "-o",
                        f"app{bits}", TESTS / "programs/reports/gprof_subject.c"], check=True)
        subprocess.run([f"./app{bits}"], check=True)
        yield Path("gmon.out").read_bytes()
        span = struct.pack(f"<2{word}", 0x1200, 0x1210)
        bins = struct.pack("<4H", 1, 2, 3, 4)
        arc = struct.pack(f"<3{word}", 0x1210, 0x1100, 7)
        yield span + struct.pack("<I", len(span) + 12) + bins + arc
        yield span + struct.pack("<3I12x", len(span) + 32, 0x51879, 100) + bins + arc
        yield (struct.pack(f"<4sI12xI2{word}2I16x", b"gmon", 0x1FFFF, 0, 0x1000, 0x2000, 4, 100)
               + bins + struct.pack(f"<2I2{word}I", 1, 1, 0, 0x100, 7))


def gcov_seeds():
    Path("tiny.c").write_text("int main(int n) { for (; n < 9;) if (n++ & 1)\nn += 2; return 0; }")
    for compiler in (["gcc"], ["clang"], ["clang", "-Xclang", "-coverage-version=B11*"]):
        Path("tiny.gcda").unlink(missing_ok=True)
        subprocess.run([*compiler, "-w", "--coverage", "-c", "tiny.c"], check=True)
        subprocess.run([compiler[0], "--coverage", "tiny.o", "-o", "tiny"], check=True)
        subprocess.run(["./tiny"], check=True)
        notes = Path("tiny.gcno").read_bytes()
        yield struct.pack("<H", len(notes)) + notes + Path("tiny.gcda").read_bytes()


def gperftools_seeds():
    words = [0, 3, 0, 10000, 0, 5, 2, 0x1010, 0x2020, 1, 3, 0x1010, 0x1010, 0x9000, 0, 1, 0]
    maps = (b"build=/app\n1000-2000 r-xp 1000 00:00 7 $build\n"
            b"2000-3000 r-xp 0 00:00 8 /lib/libc.so.6\n9000-a000 r-xp 0 00:00 0 [vdso]\n")
    return [struct.pack(f"<{len(words)}{word}", *words) + maps for word in "IQ"]


def jitdump_seeds():
    def record(kind, body):
        return struct.pack("<2IQ", kind, 16 + len(body), 1000 + kind) + body

    for padding, bias in (0, 0), (0xdeadbeef, 64):
        lines = b"".join(struct.pack("<Q2I", 0x1000 + bias + 4 * n, 7 + n, 0) + file + b"\0"
                         for n, file in enumerate([b"/a.js", b"\xff", b"\1\0\2"]))
        yield (struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, padding, 1, 0, 0)
               + record(2, struct.pack("<2Q", 0x1000, 3) + lines)
               + record(0, struct.pack("<2I4Q", 1, 1, 0x1000, 0x1000, 16, 5) + b"f\0" + bytes(16))
               + record(1, struct.pack("<2I5Q", 1, 1, 0x2000, 0x1000, 0x2000, 16, 5)))
    yield b"1000 40 JS:*f /a.js:1:2\n0x1020 0x40\tlong A.b(int)\r\n\n1000 8 g"


pprof = [profile.encode() for profile in (format_one_profile(), hostile_profile(),
                                          service_profile(), service_profile(comments=[]),
                                          TimedProfile())]
folded = [b"main;a::b<c>(d) const;parse 10\r\n\r\n# comment\nmain;main;[unknown] 2.5\n"]
gmon = list(gmon_seeds())
perf_script = [text.encode() for text in LAYOUTS.values()]
gperftools = gperftools_seeds()
detect = [*pprof, *folded, *gmon, *perf_script, *gperftools, gzip.compress(pprof[0])]
corpora = dict(pprof=pprof, folded=folded, gmon=gmon, detect=detect, gcov=gcov_seeds(),
               perf_script=perf_script, gperftools=gperftools, jitdump=jitdump_seeds())
for name, seeds in corpora.items():
    Path("corpus", name).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        Path("corpus", name, f"seed{number}").write_bytes(seed)
