"""Finds ODEBench's systems from one trajectory, beside PySINDy's weak and ensemble forms.

A system counts when its simulation from the second initial condition has a variance-weighted R2
above 0.9. SciPy makes the data, and simulates every method's answer.
"""

import argparse
import csv
import json
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import binary
import sindy
from trajectories import Rates, rates_of, score, solve

ROWS = 150
ENOUGH = 0.9


@dataclass(frozen=True)
class Case:
    number: int
    equations: list[str]
    starts: list[list[float]]
    end: float
    noise: float
    seed: int

    def times(self) -> np.ndarray:
        return np.linspace(0, self.end, ROWS)

    def truth(self, start: int) -> np.ndarray:
        return solve(rates_of(self.equations), self.starts[start], self.times(), tolerance=1e-10)

    def measured(self) -> Any:
        clean = self.truth(0)
        rng = np.random.default_rng([self.number, self.seed])
        return clean * (1 + self.noise * rng.normal(size=clean.shape))


def by_evolute(case: Case, arguments: argparse.Namespace) -> tuple[Rates, str]:
    header = ",".join(["t", *(f"x{state}" for state in range(len(case.equations)))])
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        rows = np.column_stack([case.times(), case.measured()])
        np.savetxt(file.name, rows, delimiter=",", header=header, comments="")
        words = ["dynamics", file.name, "--along", "t", "--json", "--seed", case.seed]
        words += [
            "--time",
            arguments.time,
            "--threads",
            arguments.threads,
            *arguments.flags.split(),
        ]
        done = subprocess.run(
            [arguments.binary, *map(str, words)], capture_output=True, check=False
        )
    result = json.loads(done.stdout) if done.returncode == 0 else {}
    if result.get("derivative") != 1:
        return rates_of(["0"] * len(case.equations)), f"failed: {done.stderr.decode()[-200:]}"
    equations = list(result["equations"].values())
    return rates_of(equations), " | ".join(equations)


def by_sindy(case: Case, _: argparse.Namespace, form: str) -> tuple[Rates, str]:
    return sindy.fit(case.times(), case.measured(), form)


METHODS: dict[str, Callable[[Case, argparse.Namespace], tuple[Rates, str]]] = {
    "evolute": by_evolute,
    "weak": partial(by_sindy, form="weak"),
    "ensemble": partial(by_sindy, form="ensemble"),
}


def attempt(case: Case, method: str, arguments: argparse.Namespace) -> tuple[bool, float]:
    warnings.simplefilter("ignore")
    start = time.perf_counter()
    rates, text = METHODS[method](case, arguments)
    seconds = time.perf_counter() - start
    r2 = score(case.truth(1), solve(rates, case.starts[1], case.times(), tolerance=1e-9))
    if arguments.verbose:
        verdict = "ok" if r2 > ENOUGH else "MISS"
        print(f"{case.number} {case.noise} {verdict} {r2:.3f} {seconds:.1f} s: {text}", flush=True)
    return r2 > ENOUGH, seconds


def cases(arguments: argparse.Namespace, noise: float) -> list[Case]:
    with arguments.file.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    parities = {"tuning": {1}, "held-out": {0}, "all": {0, 1}}[arguments.part]
    only = {int(number) for number in arguments.only.split(",") if number}
    return [
        Case(
            int(row["id"]),
            row["equations"].split(" | "),
            [[float(word) for word in row[start].split()] for start in ("init_1", "init_2")],
            float(row["t_end"]),
            noise,
            arguments.seed,
        )
        for row in rows
        if int(row["id"]) % 2 in parities and (not only or int(row["id"]) in only)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="ODEBench, with a system on each row")
    parser.add_argument("--methods", default=",".join(METHODS))
    parser.add_argument("--noise", default="0,0.05", help="shares of each value")
    parser.add_argument(
        "--part",
        choices=["tuning", "held-out", "all"],
        default="all",
        help="tune on odd numbers only",
    )
    parser.add_argument("--only", default="", help="the numbers of some systems")
    parser.add_argument("--seed", type=int, default=0, help="of the noise and the search")
    parser.add_argument("--time", type=float, default=8, help="seconds for a system")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=1, help="systems at a time")
    parser.add_argument("--flags", default="", help="further flags of evolute dynamics")
    parser.add_argument("--binary", type=Path, default=binary.DEFAULT_PATH)
    parser.add_argument("--verbose", action="store_true", help="show each answer")
    arguments = parser.parse_args()
    lines = [
        "| Method | Noise | Found | Odd numbers | Even numbers | Mean s | Most s |",
        "|---|" + "--:|" * 6,
    ]
    for method in arguments.methods.split(","):
        for noise in map(float, arguments.noise.split(",")):
            chosen = cases(arguments, noise)
            with ProcessPoolExecutor(arguments.jobs) as pool:
                outcomes = list(
                    pool.map(partial(attempt, method=method, arguments=arguments), chosen)
                )
            found, seconds = map(np.array, zip(*outcomes, strict=True))
            is_odd = np.array([case.number % 2 == 1 for case in chosen])
            halves = " | ".join(f"{found[own].sum()} of {own.sum()}" for own in (is_odd, ~is_odd))
            times = f"{seconds.mean():.1f} | {seconds.max():.1f}"
            lines.append(f"| {method} | {noise:.0%} | {found.mean():.0%} | {halves} | {times} |")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
