"""Sets of signals and images, split for training and testing. The made ones are model-written."""

import gzip
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits

Array = NDArray[Any]

FASHION = Path("/usr/share/datasets/fashion-mnist")


class Split(NamedTuple):
    """Targets that are floats are regressed on."""

    X: Array
    y: Array
    X_test: Array
    y_test: Array


def split(X: Array, y: Array, training: int) -> Split:
    return Split(X[:training], y[:training], X[training:], y[training:])


def fashion(_: Path) -> Split:
    def read(name: str, header: int) -> Array:
        packed = (FASHION / f"{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    def part(name: str) -> tuple[Array, Array]:
        images = read(f"{name}-images-idx3", 16).reshape(-1, 28, 28)
        return images, read(f"{name}-labels-idx1", 8)

    return Split(*part("train"), *part("t10k"))


def spoken_digits(data: Path) -> Split:
    """Each recording is padded with silence to the longest. Takes 0 to 4 are the test set."""
    stored = dict(np.load(data / "signals/fsdd.npz"))
    recordings = np.split(stored["samples"].astype(float), stored["offsets"][1:-1])
    X = np.zeros((len(recordings), max(map(len, recordings))), np.float32)
    for row, levels, peak in zip(X, recordings, stored["peak"], strict=True):
        row[: len(levels)] = peak * np.sign(levels) * (256 ** (abs(levels) / 127) - 1) / 255
    is_test = stored["take"] < 5
    return Split(X[~is_test], stored["digit"][~is_test], X[is_test], stored["digit"][is_test])


def small_digits(_: Path) -> Split:
    digits = load_digits()
    return split(digits.images, digits.target, 1200)


def outlines(_: Path) -> Split:
    """A polygon of 3 to 6 corners, of any colour, size, turn and place, on a blotchy ground."""
    rng = np.random.default_rng(0)
    down, across = np.mgrid[:40, :40]
    images, corners = [], rng.integers(3, 7, 4000)
    for count in corners:
        y, x = down - rng.uniform(11, 29), across - rng.uniform(11, 29)
        angles = rng.uniform(0, 7) + 2 * np.pi * np.arange(count) / count
        reach = np.max([y * np.sin(angle) + x * np.cos(angle) for angle in angles], axis=0)
        inside = np.clip(rng.uniform(5, 8) - reach, 0, 1)[..., None]
        ground = np.kron(rng.normal(0, 0.15, (8, 8, 3)), np.ones((5, 5, 1))) + rng.uniform(0, 1, 3)
        colour = rng.choice([-1, 1], 3) * rng.uniform(0.3, 0.7, 3)
        images.append(ground + inside * colour + rng.normal(0, 0.08, ground.shape))
    return split(np.array(images), corners, 2500)


def spectra(rng: np.random.Generator, amounts: Array, places: Array) -> Array:
    """Peaks of these heights at these places, on a large and drifting baseline."""
    channel = np.arange(700)
    peaks = amounts[..., None] / (1 + ((channel - places[..., None]) / 9) ** 2)
    drift = rng.normal(0, 0.3, (len(amounts), 3)) @ np.vander(channel / 700, 3).T
    baseline = 20 * np.sin(channel / 300) + drift
    measured: Array = peaks.sum(axis=1) + baseline + rng.normal(0, 0.02, drift.shape)
    return measured


def concentration(_: Path) -> Split:
    rng = np.random.default_rng(0)
    amounts = rng.uniform(0, 1, (1400, 5))
    places = np.array([120, 300, 312, 330, 560]) + rng.normal(0, 2, (1400, 1))
    return split(spectra(rng, amounts, places), amounts[:, 2], 400)


def peak_place(_: Path) -> Split:
    rng = np.random.default_rng(0)
    places = rng.uniform(280, 320, (1400, 1))
    return split(spectra(rng, rng.uniform(0.5, 1, (1400, 1)), places), places[:, 0], 400)


def compounds(_: Path) -> Split:
    """Six compounds, whose peaks are a few channels from one another's."""
    rng = np.random.default_rng(0)
    own = np.array([100, 250, 400, 600]) + rng.uniform(-4, 4, (6, 4))
    kinds = rng.integers(6, size=1300)
    places = own[kinds] + rng.normal(0, 1, (1300, 4))
    return split(spectra(rng, rng.uniform(0.05, 0.4, (1300, 4)), places), kinds, 300)


def cells(_: Path) -> Split:
    """The number of spots in an image."""
    rng = np.random.default_rng(0)
    down, across = np.mgrid[:64, :64]
    counts = rng.integers(0, 25, 1500)
    images = rng.normal(0, 0.15, (len(counts), 64, 64))
    for image, count in zip(images, counts, strict=True):
        for y, x, height in rng.uniform([2, 2, 0.6], [62, 62, 1.4], (count, 3)):
            image += height * np.exp(-((down - y) ** 2 + (across - x) ** 2) / 6)
    return split(images, counts.astype(float), 800)


SETS: dict[str, Callable[[Path], Split]] = {
    each.__name__: each
    for each in (
        *(fashion, spoken_digits, small_digits, outlines),
        *(compounds, concentration, peak_place, cells),
    )
}
