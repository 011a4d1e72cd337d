"""Counts how often the 95% intervals of `calibrate` hold the truth, over simulated tables."""

import argparse
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import evolute
from lab_models import MODELS, NAMES

BY_NAME = {model.name: model for model in MODELS}


@dataclass(frozen=True)
class Case:
    """The noise is a share of the curve's range, or of its value if it is `proportional`."""

    model: str
    rows: int
    noise: float
    derived: str
    unknown: float
    errors: str = "unknown"


CASES = [
    Case("line", 8, 0.05, "-a/b", 6),
    Case("decay", 8, 0.03, "log(2)/k", 12),
    Case("decay", 8, 0.03, "log(2)/k", 12, "known"),
    Case("decay", 30, 0.05, "log(2)/k", 12),
    Case("saturation", 8, 0.08, "v/K", 0.08),
    Case("dose-response", 8, 0.03, "c*9**(1/n)", 5),
    Case("dose-response", 24, 0.05, "c*9**(1/n)", 5, "proportional"),
    Case("Arrhenius", 8, 0.05, "A*exp(-E/298)", 340, "proportional"),
    Case("power law", 8, 0.02, "2**n", 10, "in x too"),
]


def trial(case: Case, seed: int) -> dict[str, bool]:
    warnings.simplefilter("ignore")
    rng = np.random.default_rng([seed, CASES.index(case)])
    model = BY_NAME[case.model]
    # The last row is the unknown sample.
    x = np.append(model.inputs(case.rows), case.unknown)
    y = model.function(x, *model.truth.values())
    sigma = case.noise * (y if case.errors == "proportional" else np.ptp(y))
    y = rng.normal(y, sigma)
    settings: dict[str, dict[str, Any]] = {
        "known": {"sigma": sigma},
        "proportional": {"noise": "proportional"},
        "in x too": {"sigma": sigma, "x_sigma": {"x": 0.05 * x[:-1]}},
    }
    options = settings.get(case.errors, {})
    if case.errors == "in x too":
        x = rng.normal(x, 0.05 * x)
    table = {"x": x[:-1], "y": y[:-1]}
    fit = evolute.calibrate(model.formula, table, derive={"d": case.derived}, n_jobs=1, **options)
    intervals = dict(fit.intervals)
    try:
        solved = fit.solve(y[-1])
        intervals["solved"] = (solved.lower[0], solved.upper[0])
    except ValueError:
        intervals["solved"] = None
    truth = model.truth | {"d": eval(case.derived, NAMES | model.truth), "solved": case.unknown}
    return {
        name: ends is not None and bool(ends[0] <= truth[name] <= ends[1])
        for name, ends in intervals.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=1000, help="tables for each case")
    parser.add_argument("--first", type=int, default=0, help="the first table's seed")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.tables)
    print("| Model | Rows | Errors | Parameters, % | Derived | Solved input |")
    print("|---|--:|---|---|--:|--:|")
    with ProcessPoolExecutor() as pool:
        for case in CASES:
            held = Counter[str]()
            for outcome in pool.map(partial(trial, case), seeds, chunksize=20):
                held.update(outcome)
            shares = {name: f"{100 * count / len(seeds):.1f}" for name, count in held.items()}
            others = f"{shares.pop('d')} | {shares.pop('solved')}"
            cells = f"{case.model} | {case.rows} | {case.errors} | {', '.join(shares.values())}"
            print(f"| {cells} | {others} |", flush=True)


if __name__ == "__main__":
    main()
