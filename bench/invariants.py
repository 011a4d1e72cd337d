"""Finds invariants in simulated runs with noise, over several seeds.

A formula counts if it is no larger than the law by more than a few nodes, and its gradient is
within 3 degrees of the law's on nine rows of ten.
"""

import argparse
import warnings
from typing import Any, NamedTuple

import numpy as np

import evolute
from trajectories import FUNCTIONS, rates_of, solve

ROWS = 200
SPARE_NODES = 4
DEGREES = 3


class Law(NamedTuple):
    name: str
    invariant: str
    size: int
    equations: list[str]
    # Each run starts within this box.
    box: list[tuple[float, float]]
    runs: int
    span: float


PENDULUM = ("x1**2 - 19.62*cos(x0)", 8, ["x1", "-9.81*sin(x0)"])
PREDATORS = ("x0 + 4*x1 - 4*log(x0) - 11*log(x1)", 15, ["1.1*x0 - 0.4*x0*x1", "0.1*x0*x1 - 0.4*x1"])
ELLIPSE = ["0.6*x0 + 2*x1 - 1", "-x0 - 0.6*x1 + 2"]
LAWS = [
    Law("Pendulum, 3 runs", *PENDULUM, [(0.5, 2.6), (-1, 1)], 3, 6),
    Law("Pendulum, 1 run", *PENDULUM, [(1.8, 2.6), (-1, 1)], 1, 6),
    Law("Lotka-Volterra, 3 runs", *PREDATORS, [(6, 11), (2, 4.5)], 3, 25),
    Law("Lotka-Volterra, 1 run", *PREDATORS, [(8, 11), (3.5, 4.5)], 1, 25),
    Law(
        "Tilted ellipse",
        "x0**2 + 1.2*x0*x1 + 2*x1**2 - 4*x0 - 2*x1",
        23,
        ELLIPSE,
        [(4, 6), (0, 1)],
        1,
        10,
    ),
    Law(
        "Duffing",
        "x1**2 - x0**2 + 0.5*x0**4",
        13,
        ["x1", "x0 - x0**3"],
        [(0.3, 1.8), (-0.5, 0.5)],
        3,
        15,
    ),
    Law(
        "Epidemic",
        "x0 + x1 - 2*log(x0)",
        8,
        ["-0.5*x0*x1", "0.5*x0*x1 - x1"],
        [(4, 6), (0.1, 0.5)],
        3,
        3,
    ),
]


def directions(formula: str, points: np.ndarray) -> Any:
    """The unit gradient on each row, with each column in its own standard deviation."""
    function = eval(f"lambda x0, x1: {formula}", dict(FUNCTIONS))
    steps = 1e-6 * np.diag(points.std(axis=0))
    slopes = np.array(
        [function(*(points + step).T) - function(*(points - step).T) for step in steps]
    )
    return slopes / np.linalg.norm(slopes, axis=0)


def is_found(law: Law, seed: int, arguments: argparse.Namespace) -> bool:
    rng = np.random.default_rng(seed)
    times = np.linspace(0, law.span, ROWS)
    starts = [[rng.uniform(*ends) for ends in law.box] for _ in range(law.runs)]
    clean = np.vstack([solve(rates_of(law.equations), start, times, 1e-10) for start in starts])
    noisy = clean + arguments.noise * clean.std(axis=0) * rng.normal(size=clean.shape)
    data = {"run": np.repeat(np.arange(law.runs), ROWS), "x0": noisy[:, 0], "x1": noisy[:, 1]}
    found = evolute.invariant(data, "run", max_time=arguments.time, seed=seed)
    cosines = np.abs(
        np.sum(directions(found.formula, clean) * directions(law.invariant, clean), axis=0)
    )
    is_close = np.quantile(cosines, 0.1) > np.cos(np.radians(DEGREES))
    if is_close and found.front[-1]["size"] <= law.size + SPARE_NODES:
        return True
    print(f"Missed {law.name} with the seed {seed}: {found.formula}")
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--noise", type=float, default=0.01, help="of each column's deviation")
    parser.add_argument("--time", type=float, default=2, help="seconds for each")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    counts = [
        sum(is_found(law, seed, arguments) for seed in range(arguments.seeds)) for law in LAWS
    ]
    for law, count in zip(LAWS, counts, strict=True):
        print(f"{law.name}: {count} of {arguments.seeds}")


if __name__ == "__main__":
    main()
