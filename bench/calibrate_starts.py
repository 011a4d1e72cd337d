"""Fits random hard problems with no starts, beside curve_fit and lmfit's differential evolution.

The best known optimum of a problem is the least that any method finds, or a descent from the true
values. Differential evolution is given a box about the true values, which a user would not have.
"""

import argparse
import time
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import lmfit
import numpy as np
from scipy.optimize import curve_fit, least_squares

import evolute
from lab_models import function_of

# A sum of squares within this share of the best known has reached it.
TOLERANCE = 1e-4


@dataclass
class Problem:
    """It is built term by term. Each parameter has a true value, and a box that holds it."""

    x: np.ndarray
    terms: list[str] = field(default_factory=list)
    truth: dict[str, float] = field(default_factory=dict)
    box: dict[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def formula(self) -> str:
        return " + ".join(self.terms)

    def add(self, term: str, **parameters: float | tuple[float, float, float]) -> None:
        """A parameter is a value and its box, or a value that is known to a factor of ten."""
        names = {name: f"{name}{len(self.terms)}" for name in parameters}
        self.terms.append(term.format(**names))
        for name, given in parameters.items():
            value, *ends = given if isinstance(given, tuple) else (given, given / 10, given * 10)
            self.truth[names[name]] = value
            self.box[names[name]] = (min(ends), max(ends))


def decades(rng: np.random.Generator, low: float, high: float) -> float:
    return float(10 ** rng.uniform(low, high))


def exponentials(rng: np.random.Generator) -> Problem:
    span, height, rows = decades(rng, -3, 4), decades(rng, -3, 5), rng.integers(40, 200)
    count = rng.integers(2, 5)
    problem = Problem(
        span * (np.geomspace(1e-3, 1, rows) if count > 2 else np.linspace(0, 1, rows))
    )
    rate = rng.uniform(1.5, 4) / span
    for _ in range(count):
        sign = rng.choice([1, 1, -1])
        problem.add("{a}*exp(-{k}*x)", a=sign * height * rng.uniform(0.3, 1), k=rate)
        rate *= rng.uniform(3, 7)
    if rng.random() < 0.5:
        problem.add("{c}", c=height * rng.uniform(0.1, 1))
    return problem


def peaks(rng: np.random.Generator) -> Problem:
    span, height = decades(rng, -2, 3), decades(rng, -2, 4)
    low = span * rng.choice([0, -0.5, 3, 20])
    problem = Problem(np.linspace(low, low + span, rng.integers(150, 500)))
    shapes = ["{a}*exp(-(x - {m})**2/(2*{s}**2))", "{a}/(1 + ((x - {m})/{s})**2)"]
    shape = shapes[rng.integers(2)]
    for _ in range(rng.integers(2, 6)):
        centre = (low + span * rng.uniform(0.1, 0.9), low, low + span)
        width = span * decades(rng, -2, -1.1)
        problem.add(shape, a=height * rng.uniform(0.2, 1), m=centre, s=width)
    problem.add("{c}", c=height * rng.uniform(0.05, 0.5))
    if rng.random() < 0.5:
        problem.add("{b}*x", b=height / span * rng.uniform(-0.3, 0.3))
    return problem


def add_wave(problem: Problem, rng: np.random.Generator, height: float, most_turns: float) -> None:
    unit = 2 * np.pi / np.ptp(problem.x)
    frequency = (unit * 2 * (most_turns / 2) ** rng.random(), unit, unit * most_turns)
    phase = (rng.uniform(-np.pi, np.pi), -np.pi, np.pi)
    problem.add("{a}*sin({w}*x + {p})", a=height * rng.uniform(0.3, 1), w=frequency, p=phase)


def waves(rng: np.random.Generator) -> Problem:
    span, height, rows = decades(rng, -2, 4), decades(rng, -2, 3), rng.integers(50, 300)
    times = rng.uniform(0, 1, rows)
    if rng.random() < 0.5:
        # These come in five seasons, with gaps between them.
        times = (rng.integers(5, size=rows) + 0.5 * times) / 5
    problem = Problem(span * np.sort(times))
    for _ in range(rng.integers(1, 4)):
        add_wave(problem, rng, height, rows / 2)
    if rng.random() < 0.3:
        problem.terms[0] += "*exp(-g*x)"
        problem.truth["g"], problem.box["g"] = 2 / span, (0.2 / span, 20 / span)
    problem.add("{c}", c=height * rng.uniform(-3, 3))
    return problem


def dates(rng: np.random.Generator) -> Problem:
    """The input is in calendar years, days since 1970 or Unix seconds."""
    low, span = [(1985, 35), (19_000, 1200), (1.7e9, 6e7)][rng.integers(3)]
    height, rows = decades(rng, 0, 5), rng.integers(60, 250)
    problem = Problem(low + span * np.sort(rng.uniform(0, 1, rows)))
    moment = (low + span * rng.uniform(0.25, 0.75), low, low + span)
    rate, width = rng.uniform(1, 4) / span, span * rng.uniform(0.03, 0.12)
    match rng.integers(4):
        case 0:
            problem.add("{a}*exp({k}*x)", a=height * np.exp(-rate * (low + span)), k=rate)
        case 1:
            problem.add("{a}/(1 + exp(-(x - {m})/{s}))", a=height, m=moment, s=width)
        case 2:
            problem.add("{a}*exp(-((x - {m})/{s})**2)", a=height, m=moment, s=width)
        case _:
            problem.add("{b}*x", b=height / span)
    if len(problem.truth) == 1 or rng.random() < 0.6:
        add_wave(problem, rng, 0.3 * height, 30)
    problem.add("{c}", c=height * rng.uniform(0.2, 1) - problem.truth.get("b0", 0) * low)
    return problem


FAMILIES: list[Callable[[np.random.Generator], Problem]] = [exponentials, peaks, waves, dates]


@dataclass
class Outcome:
    seed: int
    formula: str
    rss: dict[str, float] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    stops: dict[str, str] = field(default_factory=dict)

    def reached(self, method: str) -> bool:
        return self.rss[method] <= min(self.rss.values()) * (1 + TOLERANCE)


def attempt(seed: int, methods: list[str]) -> Outcome:
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(seed)
    problem = FAMILIES[seed % len(FAMILIES)](rng)
    x, names, truth = problem.x, list(problem.truth), np.array(list(problem.truth.values()))
    function = function_of(problem.formula, names)
    clean = function(x, *truth)
    y = rng.normal(clean, np.ptp(clean) * decades(rng, -2.7, -1.5))
    outcome = Outcome(seed, problem.formula)

    def residuals(values: np.ndarray) -> Any:
        return np.nan_to_num(y - function(x, *values), nan=1e100).clip(-1e100, 1e100)

    def descend(values: np.ndarray) -> Any:
        tight = {"ftol": 1e-14, "xtol": 1e-14, "gtol": 1e-14, "x_scale": "jac"}
        return values * least_squares(lambda z: residuals(values * z), values**0, **tight).x

    def by_evolute(model: str | Callable[..., np.ndarray]) -> np.ndarray:
        fit = evolute.calibrate(model, {"x": x, "y": y}, n_jobs=1)
        outcome.stops["evolute" if isinstance(model, str) else "function"] = fit.stop
        return np.array([fit.parameters[name] for name in names])

    def by_evolution() -> Any:
        given = lmfit.Parameters()
        for name, (low, high) in problem.box.items():
            given.add(name, (low + high) / 2, min=low, max=high)
        found = lmfit.minimize(
            lambda given: residuals(np.array(given)),
            given,
            "differential_evolution",
            seed=seed,
            max_nfev=50_000,
        )
        return descend(np.array(found.params))

    known = {
        "truth": lambda: descend(truth),
        "evolute": lambda: by_evolute(problem.formula),
        # `partial` hides the function's arithmetic, so that it can only be called.
        "function": lambda: by_evolute(partial(function)),
        "curve_fit": lambda: curve_fit(function, x, y, maxfev=20_000)[0],
        "lmfit": by_evolution,
    }
    for method in ["truth", *methods]:
        start = time.perf_counter()
        try:
            outcome.rss[method] = float(np.sum(residuals(known[method]()) ** 2))
        except (ValueError, RuntimeError):
            outcome.rss[method] = np.inf
        outcome.seconds[method] = time.perf_counter() - start
    return outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the first seed; tune from 1000 on")
    parser.add_argument("--methods", default="evolute,curve_fit,lmfit", help="or `function` too")
    arguments = parser.parse_args()
    methods = arguments.methods.split(",")
    seeds = range(arguments.first, arguments.first + arguments.problems)
    with ProcessPoolExecutor() as pool:
        outcomes = list(pool.map(partial(attempt, methods=methods), seeds))
    print(f"| Method | {' | '.join(family.__name__ for family in FAMILIES)} | All | Median s |")
    print("|---|" + "--:|" * (len(FAMILIES) + 2))
    for method in methods:
        reached = Counter(each.seed % len(FAMILIES) for each in outcomes if each.reached(method))
        cells = " | ".join(str(reached[family]) for family in range(len(FAMILIES)))
        seconds = np.median([each.seconds[method] for each in outcomes])
        print(f"| {method} | {cells} | {reached.total() / len(outcomes):.1%} | {seconds:.2f} |")
    for method in sorted({"evolute", "function"} & set(methods)):
        stops = {each.seed: each.stops.get(method, "error") for each in outcomes}
        print(f"\nThe stops of {method}: {dict(Counter(stops.values()))}")
        for each in (each for each in outcomes if not each.reached(method)):
            excess = each.rss[method] / min(each.rss.values()) - 1
            print(f"Missed {each.seed} by {excess:.1e}, {stops[each.seed]}: {each.formula}")


if __name__ == "__main__":
    main()
