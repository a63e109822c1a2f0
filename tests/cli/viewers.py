"""Other projects' programs that open what sprof writes."""

import os
import shutil
import tarfile

import pytest
from harness import BUILD
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

CHROMIUM_FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                  "--disable-background-networking", "--disable-component-update",
                  "--disable-sync", "--disable-dev-shm-usage", "--window-size=1300,1000",
                  "--host-resolver-rules=MAP * ~NOTFOUND",
                  # Drawing the browser's own controls and keeping old pages would double the cost.
                  "--kiosk", "--disable-features=BackForwardCache,RenderDocument,InitialWebUI,"
                  "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIReloadButton"]


def start_chromium():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in CHROMIUM_FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


def npm_package(box, name, version):
    """Unpacks it in the box. The download is kept in the build directory."""
    archive = BUILD / f"{name.lstrip('@').replace('/', '-')}-{version}.tgz"
    if not archive.exists() and shutil.which("npm"):
        box.run("npm", "pack", f"{name}@{version}", "--fetch-retries=0", "--fetch-timeout=30000",
                status=None)
        if (box.path / archive.name).exists():
            box.copy(box.path / archive.name, f"{archive}.{os.getpid()}").rename(archive)
    if not archive.exists():
        pytest.skip(f"needs the npm package {name}, which is out of reach")
    with tarfile.open(archive) as package:
        package.extractall(box.path)
    return box.path / "package"


def speedscope(box):
    return npm_package(box, "speedscope", "1.25.0") / "dist" / "release"


def firefox_profiler(box):
    return npm_package(box, "@firefox-devtools/profiler-cli", "0.10.0") / "dist" / "profiler-cli.js"
