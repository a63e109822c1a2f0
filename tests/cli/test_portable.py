"""The archive of scripts/package needs nothing of the system that it is unpacked in.
SPROF_TEST_ROOT names the root of another system to try as well."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, NOBODY, ROOT

pytestmark = pytest.mark.skipif(not shutil.which("dpkg-query"), reason="needs Debian's packages")

OTHER_ROOTS = [Path(path) for path in [os.environ.get("SPROF_TEST_ROOT")] if path]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return subprocess.run([ROOT / "scripts/package", tmp_path_factory.mktemp("archive")],
                          env={**os.environ, "SPROF_BUILD": str(BUILD)}, check=True, timeout=100,
                          stdout=subprocess.PIPE, text=True).stdout.strip()


def unpack(box, archive, name):
    (box.path / name).mkdir()
    box.run("tar", "-xf", archive, "--strip-components=1", "-C", f"./{name}")
    return box.path / name


def enter(box, root, user):
    """From here on sprof runs in that root, and sees the box as /mnt."""
    if os.geteuid() != 0 or box.run("unshare", "--mount", "true", status=None).returncode != 0:
        pytest.skip("needs root, with mount namespaces")
    box.path.chmod(0o777)
    script = ('mount -t proc proc "$1/proc" && mount --bind . "$1/mnt" && '
              f'exec unshare --root "$1" --wd /mnt --setuid {user} --setgid {user} "${{@:2}}"')
    box.prefix = ["unshare", "--mount", "bash", "-c", script, "-", root]
    box.executable = "/mnt/unpacked/bin/sprof"


@pytest.mark.parametrize("user", [0, NOBODY])
@pytest.mark.parametrize("root", [None, *OTHER_ROOTS], ids=lambda root: root and root.name)
def test_it_profiles_and_writes_a_page_in_another_root(box, archive, root, user, bits):
    unpack(box, archive, "unpacked")
    box.build("reports/phases.c", bits, "-static")
    if root is None:
        root = box.path / "empty"
        for name in ("proc", "mnt"):
            (root / name).mkdir(parents=True)
    enter(box, root, user)
    box.sprof("run", "--calls", "parse", "./phases", 0.1, 0, 0)
    assert box.report().function("parse")["calls"] == 1
    assert box.report().share("parse") > 0.5
    box.sprof("report", "-o", "profile.html")
    page = (box.path / "profile.html").read_text()
    assert '"name":"parse"' in page and "class FlameGraph" in page


def test_the_target_gets_nothing_of_it(box, archive):
    (box.path / "link").symlink_to(unpack(box, archive, "spaces, and: a colon") / "bin/sprof")
    box.drop_privileges()
    box.executable = box.path / "link"
    assert box.sprof("run", "-q", "env").stdout == box.run("env").stdout
    assert "lib/sprof" not in box.sprof("run", "-q", "cat", "/proc/self/maps").stdout
    words = ["", "two words", "--library-path"]
    echo = "import json, sys; print(json.dumps(sys.argv[1:]))"
    assert json.loads(box.sprof("run", "/usr/bin/python3", "-c", echo, *words).stdout) == words
    box.sprof("run", "sh", "-c", "exit 7", status=7)


def test_it_has_the_manual_and_every_licence(box, archive):
    unpacked = unpack(box, archive, "unpacked")
    assert (unpacked / "share/man/man1/sprof-run.1").is_file()
    licences = unpacked / "share/doc/sprof/licences"
    packages = [line.split("\t")[0] for line in (licences / "SOURCES").read_text().splitlines()
                if "\t" in line]
    assert {"libc6", "libstdc++6", "libcli11-dev"} <= set(packages)
    assert all((licences / f"{package}.txt").stat().st_size > 0 for package in packages)
    assert (licences / "common-licenses/LGPL-2.1").is_file()


def test_the_launcher_alone_says_what_is_missing(box, archive):
    box.executable = box.copy(unpack(box, archive, "unpacked") / "bin/sprof")
    assert "side by side" in box.sprof("--version", status=125).stderr
