"""Cases for other kernels, which scripts/test-platforms runs. Emulated time says nothing about
speed, so they check outcomes, counts and memory."""

import functools

import pytest

pytest.register_assert_rewrite("harness", "guest", "machine")

from guest import Guest  # noqa: E402
from harness import Box  # noqa: E402
from initramfs import make_initramfs  # noqa: E402
from machine import CPUS, Machine  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--guest", action="append", default=[], metavar="NAME=KERNEL_IMAGE")


def pytest_configure(config):
    config.addinivalue_line("markers", "guests(*names): run there, not on each plain kernel")


@functools.cache  # pytest boots anew unless a parameter is the very same object.
def kernels_of(config):
    return dict(guest.split("=", 1) for guest in config.getoption("guest"))


def pytest_generate_tests(metafunc):
    metafunc.parametrize("machine", kernels_of(metafunc.config), indirect=True, scope="session")


def pytest_collection_modifyitems(items):
    def is_for_its_guest(item):
        name, marker = item.callspec.params["machine"], item.get_closest_marker("guests")
        return name in marker.args if marker else name not in CPUS

    items[:] = filter(is_for_its_guest, items)
    for item in items:
        item.add_marker(pytest.mark.timeout(0))  # A machine keeps the time itself.


@pytest.fixture(scope="session")
def initramfs(tmp_path_factory):
    return make_initramfs(tmp_path_factory.mktemp("initramfs"))


@pytest.fixture(scope="session")
def machine(request, initramfs):
    kernel = kernels_of(request.config)[request.param]
    machine = Machine(request.param, kernel, initramfs, initramfs.with_name(f"{request.param}.log"))
    yield machine
    machine.switch_off()


@pytest.fixture
def guest(machine, tmp_path):
    machine.boot_if_off()
    box = Box(tmp_path)
    guest = Guest(machine, box)
    yield guest
    guest.close()
    box.close()
