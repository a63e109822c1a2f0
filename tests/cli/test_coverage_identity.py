"""Coverage where paths, addresses or lines do not map one to one to files and functions."""

import json
import shutil

import pytest
from coverage_tools import COUNTS, SOURCES, counts, cover, from_gcov, from_lcov, from_sprof, line_of

ADDS = "int fa(int x) {\n  return x + 1;\n}\n"
MULTIPLIES = "int fb(int x) {\n  return x * 7;\n}\n"
CALLS_FA = "int fa(int), fb(int);\nint main(int c, char** v) { return c > 5 ? fb(1) : fa(-1); }\n"
HEADER = "static inline int shared(int x) {\n  if (x)\n    return 1;\n  return 0;\n}\n"


def write(box, files):
    for name, text in files.items():
        (box.path / name).parent.mkdir(parents=True, exist_ok=True)
        (box.path / name).write_text(text)


def compile_in(box, directory, source, *flags, mapped_to=None, compiler="gcc"):
    place = (box.path / directory).resolve()
    mapping = [f"-ffile-prefix-map={place}={mapped_to}"] if mapped_to else []
    box.run(compiler, "-g", "-fPIC", *mapping, *flags, "-c", source, cwd=place)
    return (place / source).with_suffix(".o")


def files_named(box, name, *paths):
    """For each such file in the report, the calls of its functions."""
    report = json.loads(box.sprof("report", "--format", "json", *(paths or ["cov"])).stdout)
    files = [file for file in report["coverage"] if file["file"].split("/")[-1] == name]
    if not paths:
        assert (box.path / "cov/lcov.info").read_text().count(f"{name}\n") == len(files)
    calls = [{f["name"]: f["calls"] for f in file["functions"]} for file in files]
    return sorted(calls, key=lambda each: sorted(each.items()))


def namesakes(box, mapped_to=".", *flags, **options):
    write(box, {"alpha/util.c": ADDS, "beta/util.c": MULTIPLIES, "main.c": CALLS_FA})
    return [
        compile_in(box, directory, "util.c", *flags, mapped_to=mapped_to, **options)
        for directory in ["alpha", "beta"]
    ]


@pytest.mark.parametrize(
    "mapped_to, flag, compiler",
    [(".", "-O0", "gcc"), ("/no/such", "-gdwarf-4", "gcc"), (".", "-O2", "clang")],
)
def test_two_files_with_one_path_stay_apart(box, mapped_to, flag, compiler):
    box.run("gcc", "main.c", *namesakes(box, mapped_to, flag, compiler=compiler), "-o", "app")
    assert "-ffile-prefix-map" in box.sprof("run", "-F", "0", "--coverage", "cov", "./app").stderr
    assert cover(box, "./app").stderr == ""
    assert files_named(box, "util.c") == [{"fa": 2}, {"fb": 0}]


def test_two_modules_with_one_path_stay_apart(box):
    alpha, beta = namesakes(box, box.path / "alpha")
    box.run("gcc", "-shared", beta, "-o", box.path / "libbeta.so")
    box.run("gcc", "main.c", alpha, box.path / "libbeta.so", "-o", "app")
    cover(box, "./app")
    assert files_named(box, "util.c") == [{"fa": 1}, {"fb": 0}]


def test_two_programs_with_one_path_stay_apart_and_a_shared_file_adds_up(box):
    alpha, beta = namesakes(box)
    for name, function, util in [("a", "fa", alpha), ("b", "fb", beta), ("c", "fb", beta)]:
        write(box, {"main.c": f"int {function}(int); int main() {{ {function}('{name}'); }}"})
        box.run("gcc", "main.c", util, "-o", name)
    for name in "abcab":
        assert "set aside" not in cover(box, f"./{name}").stderr
    assert files_named(box, "util.c") == [{"fa": 2}, {"fb": 3}]


def test_a_compilers_files_with_one_path_stay_apart(box):
    objects = namesakes(box, ".", "--coverage", compiler="clang")
    box.run("clang", "--coverage", "main.c", *objects, "-o", "app")
    box.run("./app")
    assert files_named(box, "util.c", "alpha", "beta") == [{"fa": 1}, {"fb": 0}]


def test_clangs_checksum_tells_apart_headers_of_one_shape(box):
    objects = []
    for name, result in [("fa", 0), ("fb", 1)]:
        header = f"static int get(void) {{\n  return {result};\n}}\n"
        source = f'#include "get.h"\nint {name}(int x) {{ return get(); }}\n'
        write(box, {f"{name}/get.h": header, f"{name}/{name}.c": source, "main.c": CALLS_FA})
        objects.append(compile_in(box, name, f"{name}.c", mapped_to=".", compiler="clang"))
    box.run("gcc", "main.c", *objects, "-o", "app")
    cover(box, "./app")
    assert files_named(box, "get.h") == [{"get": 0}, {"get": 1}]


@pytest.mark.parametrize(
    "spelling, mapped_to",
    [
        ("../link/shared.h", None),
        ("../deep/../shared.h", None),
        ("../include/shared.h", "."),
    ],
)
@pytest.mark.parametrize("is_one_program", [True, False])
def test_one_header_with_two_paths_adds_up(box, spelling, mapped_to, is_one_program):
    user = '#include "{}"\nint {}(void) {{ return shared({}) * 0; }}\n'
    write(
        box,
        {
            "include/shared.h": HEADER,
            "include/below/empty": "",
            "a/a.c": user.format("../include/shared.h", "other" if is_one_program else "main", 0),
            "b/b.c": user.format(spelling, "main", 1),
        },
    )
    (box.path / "link").symlink_to("include")
    (box.path / "deep").symlink_to("include/below")
    objects = [compile_in(box, "a", "a.c"), compile_in(box, "b", "b.c", mapped_to=mapped_to)]
    for group in [objects] if is_one_program else [objects[:1], objects[1:]]:
        box.run("gcc", *group, "-o", group[0].with_suffix(""))
        assert cover(box, group[0].with_suffix("")).stderr == ""
    assert files_named(box, "shared.h") == [{"shared": 1 if is_one_program else 2}]
    real_path = box.path.resolve() / "include/shared.h"
    assert from_sprof(box, "cov")["shared.h"]["file"] == str(real_path)


def test_one_file_that_is_compiled_twice_stays_one(box):
    write(box, {"util.c": ADDS.replace("fa", "NAME"), "main.c": CALLS_FA})
    for name in ["fa", "fb"]:
        box.run("gcc", "-g", f"-DNAME={name}", "-c", "util.c", "-o", f"{name}.o")
    box.run("gcc", "main.c", "fa.o", "fb.o", "-o", "app")
    cover(box, "./app")
    assert files_named(box, "util.c") == [{"fa": 1, "fb": 0}]


def calls_in(file):
    return {function["name"]: function["calls"] for function in file["functions"]}


def folding_linker(name):
    if not shutil.which(f"ld.{name}"):
        pytest.skip(f"{name} is not installed")
    return ["-O0", "-ffunction-sections", f"-fuse-ld={name}", "-Wl,--icf=all"]


@pytest.mark.parametrize("folder", ["gcc", "gcc -flto", "lld", "gold", "mold"])
def test_folded_functions_are_left_out_and_named(box, bits, folder):
    flags = folder.split()[1:] if folder.startswith("gcc") else folding_linker(folder)
    program = box.build("coverage/twins.c", bits, *flags)
    mode = [COUNTS] if bits == "-m64" else []
    told = box.sprof("run", "-F", "0", "--coverage", "cov", *mode, program).stderr
    for text in [told, box.sprof("report", "cov").stderr]:
        assert "never | often" in text or "often | never" in text
        assert "single" not in text
    file = from_sprof(box, "cov")["twins.c"]
    lines, calls = counts(file), calls_in(file)
    for comment in ["Never runs.", "Never runs in public."]:
        assert lines.get(line_of("twins.c", comment), 0) == 0
    for comment in ["Runs often.", "Runs often in public."]:
        assert lines.get(line_of("twins.c", comment)) != 0
    assert "never" not in calls and calls.get("public_never", 0) == 0
    assert lines[line_of("twins.c", "Runs once.")] == 1


def test_functions_of_one_line_are_counted_apart(box, bits):
    cover(box, COUNTS, box.build("coverage/twins.c", bits, "-O0"))
    calls = calls_in(from_sprof(box, "cov")["twins.c"])
    assert (calls["unused_by_macro"], calls["used_by_macro"], calls["often"]) == (0, 1, 10)
    lines = from_lcov(box.path / "cov/lcov.info")
    for tool in [("gcov",), ("llvm-cov", "gcov")]:
        assert from_gcov(box, *(box.path / "cov").glob("*.gcda"), tool=tool) == lines


@pytest.mark.parametrize("is_folded", [False, True])
def test_instances_of_a_template_are_counted_apart_unless_folded(box, is_folded):
    flags = folding_linker("lld") if is_folded else ["-O0"]
    cover(box, COUNTS, box.build("coverage/nested.cpp", *flags))
    file = from_sprof(box, "cov")["nested.cpp"]
    calls = {frozenset(name.split(" | ")): n for name, n in calls_in(file).items()}
    used, twin = "twice<int>(int)", "twice<unsigned int>(unsigned int)"
    assert calls[frozenset([used, twin] if is_folded else [used])] == 1
    assert calls[frozenset(["twice<double>(double)"])] == 0
    assert counts(file)[line_of("nested.cpp", "In the template.")] == 1


def test_a_function_that_gcc_folded_without_trace_is_named(box):
    body = "(int x) {\n  for (int i = 0; i < x; ++i) " + "v *= x, v ^= 3, " * 20 + "v++;\n}\n"
    main = "int main(int c, char** a) { if (c > 5) never(c); often(c); }\n"
    write(box, {"t.c": f"volatile int v;\nstatic void never{body}static void often{body}{main}"})
    box.run("gcc", "-O2", "-g", "t.c", "-o", "t")
    told = box.sprof("run", "-F", "0", "--coverage", "cov", "./t").stderr
    assert "often" in told and "-fno-ipa-icf" in told


def test_a_directory_of_the_first_release_opens_and_takes_more_runs(box):
    shutil.copytree(SOURCES / "released", box.path / "cov")
    before = from_sprof(box, "cov")["nested.cpp"]
    stored = from_lcov(SOURCES / "released/lcov.info")["nested.cpp"]
    assert counts(before) == stored and before["runs"] == 2
    # The fixed build ID makes this the same build, whatever the compiler.
    flags = ["-O0", "-Wl,--build-id=0x5eed5eed", f"-ffile-prefix-map={SOURCES}=/released"]
    assert cover(box, COUNTS, box.build("coverage/nested.cpp", *flags)).stderr == ""
    after = from_sprof(box, "cov")["nested.cpp"]
    assert (after["runs"], calls_in(after)["main"]) == (3, 3)
    assert counts(after)[line_of("nested.cpp", "In the template.")] == 3
    assert len(files_named(box, "nested.cpp")) == 1
