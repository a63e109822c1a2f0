import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import WORD_SIZES, Box  # noqa: E402


@pytest.fixture
def box():
    with tempfile.TemporaryDirectory(prefix="sprof-test-") as directory:
        box = Box(Path(directory))
        yield box
        box.close()


@pytest.fixture(params=WORD_SIZES)
def bits(request):
    return request.param
