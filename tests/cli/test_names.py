"""Names, lines and inline frames, from every form of debug data; never another binary's."""

import re
import shutil

import pytest
from harness import PROGRAMS

SHAPES = PROGRAMS / "names" / "shapes.cpp"


def profile(box, *command, view=()):
    box.sprof("run", "-q", "-F", "3000", *command)
    return box.report("gmon.out", *view)


def line_marked(comment):
    return next(n for n, text in enumerate(SHAPES.read_text().splitlines(), 1) if comment in text)


def assert_full_detail(box, program):
    report = profile(box, program, view=["--inline", "--full-names"])
    stacks = [frames[frames.index("main"):] for frames, _ in report.stacks() if "main" in frames]
    polish = [f for f in stacks if len(f) == 3 and f[1] == "geometry::Shape::draw(int) const"]
    assert any(frames[2].startswith("geometry::polish") for frames in polish), stacks
    assert ["main", "geometry::Shape::draw(char const*) const"] in stacks
    assert any(re.match(r"main.*(lambda|\$_0).*::operator\(\)", frames[-1]) for frames in stacks)
    assert report.function("main")["file"] == str(SHAPES)
    lines = box.sprof("report", "--lines", "--inline").stdout
    assert f"shapes.cpp:{line_marked('In polish.')}" in lines


def split_off_debug_file(box, program, *options):
    debug = box.path / "shapes.debug"
    box.run("objcopy", "--only-keep-debug", *options, program, debug)
    box.run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
    return debug


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("g++", "-gdwarf-5"),
        ("g++", "-gdwarf-4 -gz=zlib-gnu"),
        ("g++", "-gz -flto"),
        ("clang++", "-g"),
    ],
)
def test_inline_frames_and_lines(box, bits, compiler, flags):
    assert_full_detail(box, box.build("names/shapes.cpp", bits, *flags.split(), compiler=compiler))


@pytest.mark.parametrize("compiler, version", [("g++", 4), ("g++", 5), ("clang++", 5)])
def test_split_dwarf(box, compiler, version):
    flags = ["-O2", f"-gdwarf-{version}", "-gsplit-dwarf", f"-I{PROGRAMS}"]
    box.run(compiler, *flags, "-c", SHAPES)
    box.run(compiler, "shapes.o", "-o", "shapes")
    assert (box.path / "shapes.dwo").exists()
    assert_full_detail(box, "./shapes")


@pytest.mark.parametrize("build_id, compression", [("sha1", "zstd"), ("none", "zlib")])
def test_debug_link(box, bits, build_id, compression):
    program = box.build("names/shapes.cpp", bits, f"-Wl,--build-id={build_id}")
    debug = split_off_debug_file(box, program, f"--compress-debug-sections={compression}")
    (box.path / ".debug").mkdir()
    shutil.move(debug, box.path / ".debug")
    assert_full_detail(box, program)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debug_file_of_another_build_is_not_used(box, build_id):
    program = box.build("names/shapes.cpp", f"-Wl,--build-id={build_id}")
    debug = split_off_debug_file(box, program)
    box.run("objcopy", "--only-keep-debug", box.build("names/exports.c"), debug)
    assert re.fullmatch(r"shapes\+0x[0-9a-f]+", profile(box, program).hottest())


def test_debuginfod_is_used_only_when_asked_for(box):
    program = box.build("names/shapes.cpp")
    build_id = re.search(r"Build ID: (\w+)", box.run("readelf", "-n", program).stdout)[1]
    served = box.path / "server" / "buildid" / build_id
    served.mkdir(parents=True)
    shutil.move(split_off_debug_file(box, program), served / "debuginfo")
    env = {"DEBUGINFOD_URLS": f"file://{box.path}/server", "DEBUGINFOD_CACHE_PATH": "cache"}
    for option, start in [([], "shapes+0x"), (["--debuginfod"], "geometry::")]:
        box.sprof("run", *option, program, env=env)
        assert box.report("gmon.out", "--no-inline").hottest().startswith(start)


def test_dwz(box):
    program, twin = box.build("names/shapes.cpp"), box.build("names/shapes.cpp", name="twin")
    box.run("dwz", "-m", "shared.debug", program, twin)
    assert_full_detail(box, program)


def test_system_library_is_named_through_its_build_id_by_its_public_names(box):
    report = profile(box, box.build("unwinding/places.c", "-fno-builtin"), "malloc")
    assert report.function("malloc")["file"].endswith("malloc.c")
    assert report.share("free") > 0.05 and report.share("__libc_start_call_main") > 0.9


def test_mini_debug_info(box, bits):
    program = box.build("names/exports.c", bits)
    box.run("objcopy", "--only-keep-debug", program, "mini")
    box.run("objcopy", "--strip-debug", "mini")
    box.run("xz", "mini")
    box.run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", program)
    assert profile(box, program).hottest() == "private_worker"


def test_stripped_code_is_never_given_the_nearest_export(box, bits):
    program = box.build("names/exports.c", bits, "-rdynamic", "-fno-toplevel-reorder")
    symbols = {
        row.split()[-1]: row.split()[0] for row in box.run("nm", program).stdout.splitlines()
    }
    assert symbols["exported_entry"] < symbols["private_worker"]
    box.run("strip", program)
    report = profile(box, program)
    assert report.hottest() == f"exports+{int(symbols['private_worker'], 16):#x}"
    assert report.share(report.hottest(), "self_seconds") > 0.7
    assert report.share("exported_entry", "self_seconds") < 0.05 < report.share("exported_entry")


def test_clones_are_credited_to_their_originals(box, bits):
    program = box.build("names/clones.c", bits)
    symbols = box.run("nm", program).stdout
    report = profile(box, program)
    clones = [
        "with_cold_half.cold",
        "with_constant.constprop",
        "with_member.isra",
        "with_part.part",
    ]
    for clone in clones:
        assert clone in symbols or (bits, clone) == ("-m32", "with_member.isra")
        assert report.share(clone.split(".")[0], "self_seconds") == pytest.approx(0.25, abs=0.12)


def test_binary_overwritten_in_place_keeps_its_own_names(box):
    for name in ["first", "second"]:
        box.build("names/exports.c", f"-DHIDDEN={name}_worker", name=name)
    script = "cp first app; ./app; sleep .3; cat second > app; ./app; sleep .3; : > app"
    report = profile(box, "sh", "-c", script)
    for name in ["first_worker", "second_worker"]:
        assert report.function(name)["self_seconds"] == pytest.approx(0.08, abs=0.04)
