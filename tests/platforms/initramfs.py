"""A guest's only file system: busybox, sprof, the test programs, and the libraries they need."""

import re
import shutil
import subprocess
from pathlib import Path

from harness import BUILD, WORD_SIZES, compile_program

# Sources in tests/programs, each with any flags of its own. Every one is built for both word sizes.
SOURCES = {
    "cpus/moves.c": [],
    "deny.c": [],
    "endings.c": ["-O0"],
    "hazards/closed.c": [],
    "hazards/family.c": [],
    "hazards/memory.c": [],
    "hazards/sandboxed.c": [],
    "hazards/tracers.c": [],
    "lifecycle.c": [],
    "own_timer.c": [],
    "phases.c": [],
    "shapes.c": [],
    "sleepers.c": [],
    "sockets.c": [],
    "transfers.c": [],
    "waits.c": [],
    "probes/family.c": [],
    "probes/interrupted.c": [],
    "probes/on_command.c": [],
    "probes/own_traps.c": [],
    "probes/shapes.c": [],
    "probes/unwinding.cpp": [],
}


def program_path(source, bits):
    assert source in SOURCES, f"add {source} to SOURCES in {__file__}"
    return f"/programs/{bits.removeprefix('-m')}/{Path(source).with_suffix('')}"


def libraries_of(programs):
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    return set(re.findall(r"(/\S+) \(0x", listing))


def make_initramfs(directory):
    files = {
        "/init": Path(__file__).with_name("init"),
        "/bin/sh": shutil.which("busybox"),
        "/bin/busybox": shutil.which("busybox"),
        "/programs/setpriv": shutil.which("setpriv"),  # busybox's own cannot change the user.
        "/programs/sprof": BUILD / "sprof",
    }
    for source, flags in SOURCES.items():
        for bits in WORD_SIZES:
            files[program_path(source, bits)] = compile_program(source, bits, *flags)
    files.update({library: library for library in libraries_of(files.values())})

    root, image = directory / "root", directory / "initramfs.cpio"
    for inside, outside in files.items():
        copy = root / inside.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(outside, copy)
    pack = "chmod -R a+rX . && find . | cpio --quiet --create --format=newc --owner=0:0"
    with image.open("wb") as output:
        subprocess.run(pack, shell=True, cwd=root, stdout=output, check=True)
    return image
