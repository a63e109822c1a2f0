"""What is installed works on its own, away from the source and build trees."""

import os
import shutil

import pytest
from harness import BUILD, FULL, ROOT

INSTALLED = ["bin/sprof", "share/man/man1/sprof.1", "share/man/man1/sprof-report.1",
             "share/man/man5/sprof-files.5", "share/bash-completion/completions/sprof",
             "share/zsh/site-functions/_sprof", "share/doc/sprof/LICENSE"]


def check_installation(box, prefix):
    assert [name for name in INSTALLED if not (prefix / name).is_file()] == []
    box.executable = prefix / "bin/sprof"
    box.sprof("run", box.build("reports/phases.c"), 0.1, 0, 0)
    box.sprof("report", "-o", "profile.html")
    page = (box.path / "profile.html").read_text()
    assert '"name":"parse"' in page and "class FlameGraph" in page


def test_cmake_install(box):
    box.run("cmake", "--install", BUILD, "--prefix", box.path / "prefix")
    check_installation(box, box.path / "prefix")


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="needs dpkg-dev")
def test_the_package_has_its_dependencies_and_keeps_out_of_glibcs_way(box):
    box.run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", box.path)
    package, = box.path.glob("sprof_*.deb")
    depends = box.run("dpkg-deb", "--field", package, "Depends").stdout
    for library in ("libc6", "libdw1", "libfmt", "libncursesw", "libzydis", "libdeflate"):
        assert library in depends
    box.run("dpkg-deb", "--extract", package, "root")
    assert list(box.path.glob("root/*/*")) == [box.path / "root/usr/local"]
    check_installation(box, box.path / "root/usr/local")


@pytest.mark.skipif(not FULL, reason="builds everything again")
@pytest.mark.timeout(1800)
def test_installing_from_a_clone_that_is_then_deleted(box):
    box.run("git", "clone", ROOT.as_uri(), "clone")
    box.run("cmake", "-S", "clone", "-B", "clone/build", "-DSPROF_TESTS=OFF",
            "-DCMAKE_BUILD_TYPE=None", "-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0")
    box.run("cmake", "--build", "clone/build", "--parallel", os.cpu_count(), timeout=1700)
    box.run("cmake", "--install", "clone/build", "--prefix", box.path / "prefix")
    shutil.rmtree(box.path / "clone")
    check_installation(box, box.path / "prefix")
