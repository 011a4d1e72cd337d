"""Losses as formulas beside their names, prediction intervals, and one template for two bands."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy import optimize

import binary
from formula import Array, evaluate
from summary import markdown

Rows = Iterator[list[str]]

# Each as a user might write it, which is not how its name is defined.
LOSSES = {
    "squared": "(target - prediction)**2",
    "absolute": "abs(target - prediction)",
    "huber(0.5)": "where(abs(target - prediction) <= 0.5, (target - prediction)**2/2,"
    " 0.5*abs(target - prediction) - 0.125)",
    "relative": "(prediction/target - 1)**2",
    "logarithmic": "(log(prediction) - log(target))**2",
    "quantile(0.8)": "where(target > prediction, 0.8, -0.2)*(target - prediction)",
    "poisson": "2*(target*log(target/prediction) - target + prediction)",
}
LAWS = ["2.37*x0**2/(x1 + 0.61)", "3.1*exp(-0.4*x0) + 1.3*x1", "5 + x0*sin(1.3*x1)"]
NOISES: dict[str, Callable[[np.random.Generator, Array], Array]] = {
    "normal": lambda random, y: y + random.normal(0, 0.3, len(y)),
    "proportional": lambda random, y: y * random.normal(1, 0.1, len(y)),
    "heavy-tailed": lambda random, y: y + 0.2 * random.standard_t(3, len(y)),
    "skewed": lambda random, y: y + random.exponential(0.4, len(y)) - 0.4,
}
BAZIN = "A[band]*exp(-(t - t0[band])/fall[band])/(1 + exp(-(t - t0[band])/rise[band]))"


def losses(options: argparse.Namespace, table: Path) -> Rows:
    """Thousands of formulas fitted in a second of search, in the best of three seeds."""
    random = np.random.default_rng(0)
    x = random.uniform(1, 4, (5000, 5))
    y = evaluate("x0**2/(x1 + x2) + exp(-x3)*x4", x) * random.lognormal(0, 0.1, len(x))
    binary.write_table(table, x, y)

    def run(loss: str, seed: int) -> tuple[float, float]:
        words = ["--loss", loss, "--generations", 60, "--seed", seed, "--device", "cpu"]
        fit = binary.run([options.evolute, "fit", table, *words])
        return fit["formulas_tried"] / fit["seconds"] / 1000, fit["front"][0]["loss"]

    yield ["Loss", "By name, 1000/s", "As a formula", "Ratio"]
    for name, formula in LOSSES.items():
        runs = np.array([[run(loss, seed) for loss in (name, formula)] for seed in range(3)])
        np.testing.assert_allclose(runs[:, 0, 1], runs[:, 1, 1], rtol=1e-6)
        named, written = runs[:, :, 0].max(axis=0)
        yield [name, f"{named:.1f}", f"{written:.1f}", f"{written / named:.0%}"]


def intervals(options: argparse.Namespace, table: Path) -> Rows:
    """The share of new rows inside 95% intervals, where the formula is searched for too."""
    sizes, model = (30, 200, 2000), table.with_suffix(".json")

    def coverage(noise: str, rows: int, seed: int) -> float:
        random = np.random.default_rng([rows, seed])
        x = random.uniform(1, 4, (rows + 2000, 2))
        y = NOISES[noise](random, evaluate(LAWS[seed % len(LAWS)], x))
        binary.write_table(table, x[:rows], y[:rows])
        binary.run([options.evolute, "fit", table, "--generations", 30, "--out", model])
        binary.write_table(table, x[rows:], y[rows:])
        bounds = binary.run([options.evolute, "predict", model, table, "--interval", 0.95])
        lower, upper = (np.array(bounds[end], dtype=np.float64) for end in ("lower", "upper"))
        return float(np.mean((lower <= y[rows:]) & (y[rows:] <= upper)))

    yield ["Noise", *(f"{rows} rows" for rows in sizes)]
    for noise in NOISES:
        found = [[coverage(noise, rows, seed) for seed in range(options.seeds)] for rows in sizes]
        yield [noise, *(f"{np.mean(each):.1%} ± {100 * np.std(each):.1f}" for each in found)]


def supernova(options: argparse.Namespace, table: Path) -> Rows:
    """One template for both bands, beside SciPy's fit of each from a good guess."""
    paths = {band: options.data / "laws" / f"supernova_z{band}.csv" for band in "gr"}
    bands = {band: np.loadtxt(path, delimiter=",", skiprows=1) for band, path in paths.items()}
    lines = [f"{band},{t},{flux}" for band, rows in bands.items() for t, flux in rows]
    table.write_text("\n".join(["band,t,flux", *lines]))

    def scores(predicted: Array) -> list[str]:
        parts = zip(np.split(predicted, [len(bands["g"])]), bands.values(), strict=True)
        return [f"{1 - np.mean((p - y[:, 1]) ** 2) / np.var(y[:, 1]):.4f}" for p, y in parts]

    def bazin(t: Array, height: float, t0: float, fall: float, rise: float) -> Array:
        return np.asarray(height * np.exp(-(t - t0) / fall) / (1 + np.exp(-(t - t0) / rise)))

    yield ["Fit", "R2 in g", "R2 in r"]
    peer = [
        bazin(t, *optimize.curve_fit(bazin, t, y, [1.5, -5, 20, 3])[0])
        for t, y in (rows.T for rows in bands.values())
    ]
    yield ["SciPy, Bazin's function on each band", *scores(np.concatenate(peer))]
    model = table.with_suffix(".json")
    for template in (BAZIN, "A[band]*f((t - t0[band])/s[band])"):
        binary.run(
            [options.evolute, "fit", table, "--template", template, "--time", 5, "--out", model]
        )
        predicted = binary.run([options.evolute, "predict", model, table])["predictions"]
        yield [f"`{template}`", *scores(np.array(predicted))]


def main() -> None:
    parts = {part.__name__: part for part in (losses, intervals, supernova)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, help="the folder with laws/, for supernova")
    parser.add_argument("--seeds", type=int, default=12, help="tables for each cell of intervals")
    parser.add_argument("--evolute", type=Path, default=binary.DEFAULT_PATH, help="the binary")
    options = parser.parse_args()
    if options.part == "supernova" and not options.data:
        parser.error("supernova needs --data")
    binary.require(options.evolute)
    with tempfile.TemporaryDirectory() as folder:
        print(markdown(list(parts[options.part](options, Path(folder, "table.csv")))))


if __name__ == "__main__":
    main()
