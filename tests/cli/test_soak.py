import pytest
from soak import REFUSALS, soak


@pytest.mark.parametrize("kind", REFUSALS)
def test_short_soak(box, bits, kind):
    assert soak(box, bits, kind, rounds=40, seed=1) >= 5
