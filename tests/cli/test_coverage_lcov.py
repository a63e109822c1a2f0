"""lcov.info: its exclusion markers, and the rules of consistency that lcov 2 enforces."""

import re
import signal

import pytest
from coverage_tools import COUNTS, cover, from_lcov, line_of

MARKED = """#include <stdlib.h>
void unused(void) { abort(); }  // LCOV_EXCL_LINE
int main(int c, char** v) {
  if (c > 4)  // LCOV_EXCL_BR_LINE
    abort();  // LCOV_EXCL_LINE
  if (c > 5) c++;  // LCOV_EXCL_START
  if (c > 6) c++;
  if (c > 7) c++;  // LCOV_EXCL_STOP
  if (c > 8) c++;  // LCOV_EXCL_BR_START
  if (c > 9) c++;  // LCOV_EXCL_BR_STOP
  if (c > 10) c++;
  return 0;
}
"""


def records(path, key):
    return [row.split(",") for row in re.findall(rf"^{key}:(.*)$", path.read_text(), re.M)]


def check_rules(box):
    """With genhtml, and by lcov 2's rules in case this genhtml is older."""
    box.run("genhtml", "--branch-coverage", "-o", "html", "cov/lcov.info")
    files = (box.path / "cov/lcov.info").read_text().split("end_of_record")[:-1]
    assert files
    for text in files:
        (info := box.path / "one.info").write_text(text)
        lines = {int(line): int(count) for line, count in records(info, "DA")}
        calls = {name: int(count) for count, name in records(info, "FNDA")}
        starts = {}
        for line, name in records(info, "FN"):
            assert int(line) in lines
            if "{lambda(" not in name:
                starts[int(line)] = starts.get(int(line), 0) + calls[name]
        for start, end in zip(sorted(starts), [*sorted(starts)[1:], max(lines) + 1]):
            own = [count for line, count in lines.items() if start <= line < end]
            assert own and any(own) == (starts[start] > 0), (start, text)
        taken = {}
        for line, _, _, count in records(info, "BRDA"):
            taken[int(line)] = taken.get(int(line), False) or count not in ("-", "0")
        assert taken == {line: lines[line] > 0 for line in taken}


def test_markers_exclude_what_lcov_excludes(box):
    (box.path / "a.c").write_text(MARKED)
    box.run("gcc", "-g", "a.c", "-o", "a")
    cover(box, COUNTS, "./a")
    ours, theirs = box.path / "cov/lcov.info", box.path / "theirs.info"
    box.run("lcov", "--rc", "lcov_branch_coverage=1", "-c", "-d", "cov", "-o", theirs)
    assert from_lcov(ours) == from_lcov(theirs) == {"a.c": dict.fromkeys([3, 4, *range(8, 14)], 1)}
    branches = [{row[0] for row in records(info, "BRDA")} for info in (ours, theirs)]
    assert branches == [{"8", "10", "11"}] * 2
    assert records(ours, "FN") == [["3", "main"]]
    check_rules(box)


@pytest.mark.parametrize("compiler, level", [("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O0")])
def test_functions_inside_functions_meet_the_rules(box, compiler, level):
    cover(box, COUNTS, box.build("coverage/nested.cpp", level, compiler=compiler))
    check_rules(box)
    info = box.path / "cov/lcov.info"
    assert from_lcov(info)["nested.cpp"][line_of("nested.cpp", "never called.")] == 0
    assert ["1", "main"] in records(info, "FNDA")
    if level == "-O0":
        inner = sorted(int(n) for n, name in records(info, "FNDA") if "{lambda(" in name)
        assert inner == [0, 0, 0, 1]


def test_a_function_that_was_entered_before_the_attach_meets_the_rules(box):
    server = box.start_ready(box.build("coverage/server.c", "-O0"))
    attach = box.attach(server, "-F", "0", "--coverage", "cov", COUNTS)
    print(3, file=server.stdin, flush=True)
    assert server.stdout.readline() == "ready\n"
    attach.send_signal(signal.SIGINT)
    assert attach.wait(60) == 0
    check_rules(box)
    assert ["1", "main"] in records(box.path / "cov/lcov.info", "FNDA")
