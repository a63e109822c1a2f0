from soak import soak


def test_short_soak(box, bits):
    soak(box, bits, rounds=100, seed=1)
