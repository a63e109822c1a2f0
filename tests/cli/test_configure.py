"""A library that is too old is refused by name, before anything is compiled."""

from harness import ROOT

OLD_FILES = {
    "include/Zydis/Zydis.h": "#define ZYDIS_VERSION (ZyanU64)0x0003000200010000\n",
    "include/linux/version.h": f"#define LINUX_VERSION_CODE {0x05049c}\n",
    "lib/pkgconfig/libdw.pc": "Name: libdw\nDescription: old\nVersion: 0.170\n",
}
OLD_PACKAGES = {"fmt": "7.1.3", "CLI11": "1.9.1", "nlohmann_json": "3.7.3"}


def test_every_old_library_is_named_in_one_run(box):
    files = dict(OLD_FILES)
    for name, version in OLD_PACKAGES.items():
        files[f"lib/cmake/{name}/{name}Config.cmake"] = ""
        files[f"lib/cmake/{name}/{name}ConfigVersion.cmake"] = f"set(PACKAGE_VERSION {version})"
    prefix = box.path / "old"
    for name, text in files.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text(text)
    errors = box.run("cmake", "-S", ROOT, "-B", "build", "-G", "Ninja", "-DSPROF_TESTS=OFF",
                     f"-DCMAKE_PREFIX_PATH={prefix}", status=1).stderr
    assert [line.strip() for line in errors.splitlines() if "sprof needs" in line] == [
        "sprof needs Linux headers 5.13 or later, and found 5.4.",
        "sprof needs Zydis 4.0 or later, and found 3.2.",
        "sprof needs fmt 8.0 or later, and found 7.1.3.",
        "sprof needs CLI11 2.1 or later, and found 1.9.1.",
        "sprof needs nlohmann_json 3.9 or later, and found 3.7.3.",
        "sprof needs libdw (elfutils) 0.171 or later, and found 0.170.",
    ]
    assert not (box.path / "build" / "build.ninja").exists()
