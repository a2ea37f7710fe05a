"""The example for scientific users. The others are tested with networks, plugins and the peers."""

import numpy as np

from examples.find_spots import find_spots, simulated


def test_each_spot_is_found_once():
    volume, centres = simulated(64, sigma=2)
    distances = np.abs(find_spots(volume, sigma=2).asnumpy()[:, None] - centres).max(-1)
    assert sorted(distances.argmin(1)) == list(range(8))
    assert distances.min(1).max() <= 1
