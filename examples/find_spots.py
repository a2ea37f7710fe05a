"""Find bright spots in a large, noisy volume, such as beads in a microscope's stack, without leaving dpnp."""

import time
from typing import Annotated, Any

import dpnp
import numpy as np
import typer

import selector_core as ks


def blurred(volume: Any, sigma: float) -> Any:
    """As `scipy.ndimage.gaussian_filter`: a 1-D filter along each axis of [channel, z, y, x] in turn."""
    radius = round(4 * sigma)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    for shape in (-1, 1, 1), (1, -1, 1), (1, 1, -1):
        volume = ks.conv(volume, (taps / taps.sum()).reshape(1, 1, *shape), padding="same", padding_mode="symmetric")
    return volume


def find_spots(volume: Any, sigma: float) -> Any:
    """The [z, y, x] of each strong peak in the difference of two Gaussians, which removes noise and background."""
    response = blurred(volume[None], sigma) - blurred(volume[None], 1.6 * sigma)
    nearby = ks.max_pool(response[None], 5, stride=1, padding=2)[0]
    return dpnp.argwhere(((response == nearby) & (response > response.max() / 2))[0])


def simulated(size: int, sigma: float) -> tuple[Any, np.ndarray]:
    """A volume with a spot somewhere in each cube of 32 voxels a side, and where those are."""
    rng = np.random.default_rng(0)
    corners = 32 * np.argwhere(np.ones([size // 32] * 3))
    centres = corners + rng.integers(8, 24, corners.shape)
    points = np.zeros([size] * 3, np.float32)
    points[*centres.T] = 4 * (2 * np.pi * sigma**2) ** 1.5  # for peaks of four times the noise
    noise = dpnp.asarray(rng.standard_normal(points.shape, np.float32))
    return blurred(dpnp.asarray(points)[None], sigma)[0] + noise + 100, centres


def main(size: Annotated[int, typer.Option(min=32, help="Voxels along each axis.")] = 256) -> None:
    volume, centres = simulated(size, sigma=2)
    find_spots(volume, sigma=2)  # selects and compiles
    start = time.perf_counter()
    spots = find_spots(volume, sigma=2)
    seconds = time.perf_counter() - start
    print(f"Found {len(spots)} of {len(centres)} spots in {volume.size:,} voxels, in {seconds:.2f} s")


if __name__ == "__main__":
    typer.run(main)
