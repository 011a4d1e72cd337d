"""Published suites of laws, judged on ranges wider than the training data's, and by size."""

import csv
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from formula import Array, column_names, evaluate, size_of
from laws import NOISE, NOISY_TOLERANCE, REQUIRED_SHARE, TEST_ROWS, TRAINING_ROWS, renamed, widen
from problem import Answer, Formula, Problem, Verdict, random_stream

# Each suite's file, in the folder `formulas`.
FILES = {
    "fastsrb": "fastsrb.csv",
    "bonus": "feynman_bonus.csv",
    "livermore2": "livermore2.csv",
    "classic": "classic_gp.csv",
}
SUITES = [name + variant for name in FILES for variant in ("", "-noise", "-irrelevant")]

TOLERANCE = 1e-6
# A law that is finite on less of its own box than this is left out.
LEAST_VALID_SHARE = 0.2
IRRELEVANT_COLUMNS = 2
# The scale of such a column is within so many decades of 1.
IRRELEVANT_DECADES = 6


@dataclass(frozen=True)
class Variable:
    """`dist` is `uniform`, `loguniform`, `integer` or `grid`. The `sign` is applied after the draw.

    A grid is drawn as `uniform`: some have only 20 points, which 1,000 rows would merely repeat.
    """

    dist: str
    low: float
    high: float
    sign: str = "+"

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> Self:
        return cls(entry["dist"], entry["low"], entry["high"], entry.get("sign", "+"))

    def widened(self) -> Self:
        low, high = widen(np.array(self.low), np.array(self.high))
        return replace(self, low=float(low), high=float(high))

    def draw(self, random: np.random.Generator, count: int) -> Array:
        match self.dist:
            case "uniform" | "grid":
                values = random.uniform(self.low, self.high, count)
            case "loguniform":
                values = np.exp(random.uniform(np.log(self.low), np.log(self.high), count))
            case "integer":
                whole = random.integers(round(self.low), round(self.high), count, endpoint=True)
                values = whole.astype(np.float64)
            case _:
                raise ValueError(f"unknown distribution {self.dist!r}")
        signs: Array = random.choice({"+": [1.0], "-": [-1.0], "+-": [1.0, -1.0]}[self.sign], count)
        return values * signs


@dataclass(frozen=True)
class Law:
    name: str
    formula: str
    variables: list[Variable]

    def widened(self) -> Self:
        return replace(self, variables=[variable.widened() for variable in self.variables])

    def with_irrelevant_columns(self, random: np.random.Generator) -> Self:
        """The same law among more columns, which have random places and scales."""
        variables = list(self.variables)
        former_names = column_names(len(variables))
        for _ in range(IRRELEVANT_COLUMNS):
            place = int(random.integers(len(variables), endpoint=True))
            scale = 10 ** random.uniform(-IRRELEVANT_DECADES, IRRELEVANT_DECADES)
            variables.insert(place, Variable("uniform", 0, scale))
            former_names.insert(place, "")
        return replace(self, formula=renamed(self.formula, former_names), variables=variables)

    def draw(self, random: np.random.Generator, count: int) -> tuple[Array, Array]:
        """So many rows on which the law is finite, and its values there."""
        x = np.empty((0, len(self.variables)))
        while len(x) < count:
            more = np.column_stack([variable.draw(random, count) for variable in self.variables])
            x = np.vstack([x, more[np.isfinite(evaluate(self.formula, more))]])
        return x[:count], evaluate(self.formula, x[:count])


def read(path: Path) -> list[Law]:
    with path.open(encoding="utf-8") as file:
        return [
            Law(
                row["name"],
                row["formula"],
                json.loads(row["variables"], object_hook=Variable.from_json),
            )
            for row in csv.DictReader(file)
            if float(row["valid_share"]) >= LEAST_VALID_SHARE
        ]


def problem(law: Law, seed: int, variant: str) -> Problem:
    """`variant` is `noise`, in proportion to each target, `irrelevant`, or empty."""
    random = random_stream(law.name, seed)
    noisy = variant == "noise"
    if variant == "irrelevant":
        law = law.with_irrelevant_columns(random)
    x, y = law.draw(random, TRAINING_ROWS)
    wide, truth = law.widened().draw(random, TEST_ROWS)
    if noisy:
        y *= 1 + NOISE * random.normal(size=len(y))
    allowed = (NOISY_TOLERANCE if noisy else TOLERANCE) * np.abs(truth)
    largest = 1.5 * size_of(law.formula) + 6

    def share(formula: Formula) -> float:
        return float(np.mean(np.abs(formula(wide) - truth) <= allowed))

    def is_law(formula: Formula) -> bool:
        return formula.size <= largest and share(formula) >= REQUIRED_SHARE

    def judge(answer: Answer) -> Verdict:
        best = max(answer.formulas(), key=lambda formula: (is_law(formula), share(formula)))
        return Verdict(best, share(best), is_law(best))

    return Problem(x, y, judge, law.formula)
