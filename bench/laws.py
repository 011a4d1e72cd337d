"""Problems drawn from a known formula, judged on ranges wider than the training data's."""

import csv
import re
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from formula import Array, column_names, evaluate
from problem import Answer, Problem, Verdict, random_stream

TRAINING_ROWS = 1000
TEST_ROWS = 2000
NOISE = 0.01
# The share of rows that are outliers, and their scatter in standard deviations of the target.
OUTLIERS, OUTLIER_SCATTER = 0.1, 5.0
TOLERANCE = 1e-4
NOISY_TOLERANCE = 1e-2
REQUIRED_SHARE = 0.95


@dataclass(frozen=True)
class Law:
    name: str
    formula: str
    low: Array
    high: Array
    # As `--units` takes them, if they are known.
    units: str = ""

    @classmethod
    def over(cls, name: str, formula: str, ranges: dict[str, list[float]]) -> Self:
        """The law with its variables renamed x0, x1, ... in the order of `ranges`."""
        low, high = np.array(list(ranges.values()), dtype=np.float64).T
        return cls(name, renamed(formula, list(ranges)), low, high)


def renamed(formula: str, variables: list[str]) -> str:
    """The formula with x0, x1, ... for these variables."""
    columns = dict(zip(variables, column_names(len(variables)), strict=True))
    return re.sub(r"\b[A-Za-z]\w*", lambda word: columns.get(word[0], word[0]), formula)


def feynman(data: Path) -> list[Law]:
    laws = []
    with (data / "feynman" / "FeynmanEquations.csv").open(encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            # The file's own count of variables is wrong in places, so go by the names.
            ranges = {
                row[f"v{i}_name"]: [float(row[f"v{i}_low"]), float(row[f"v{i}_high"])]
                for i in range(1, 11)
                if row[f"v{i}_name"]
            }
            if ranges:
                law = Law.over(row["Filename"], row["Formula"], ranges)
                laws.append(replace(law, units=_units(law.name, [*ranges, row["Output"]])))
    return laws


def _units(law: str, quantities: list[str]) -> str:
    table = tomllib.loads(Path(__file__).with_name("feynman_units.toml").read_text())
    units = {name: unit for unit, names in table["names"].items() for name in names.split()}
    units |= table["laws"].get(law, {})
    columns = [*column_names(len(quantities) - 1), "y"]
    pairs = zip(columns, quantities, strict=True)
    return ", ".join(f"{column}={units[quantity]}" for column, quantity in pairs)


def other_laws() -> list[Law]:
    entries = tomllib.loads(Path(__file__).with_name("other_laws.toml").read_text())
    return [Law.over(name, law["formula"], law["ranges"]) for name, law in entries.items()]


def widen(low: Array, high: Array) -> tuple[Array, Array]:
    return low - 0.3 * np.abs(low), high + 0.5 * np.abs(high)


def problem(law: Law, seed: int, variant: str) -> Problem:
    """`variant` is `noise`, `outliers`, `units`, or anything else for the plain law."""
    random = random_stream(law.name, seed)
    x = random.uniform(law.low, law.high, (TRAINING_ROWS, len(law.low)))
    y = evaluate(law.formula, x)
    if not np.isfinite(y).all():
        raise ValueError(f"{law.name} is not finite on all of its own ranges")

    wide = random.uniform(*widen(law.low, law.high), (TEST_ROWS, len(law.low)))
    wide = wide[np.isfinite(evaluate(law.formula, wide))]
    truth = evaluate(law.formula, wide)
    allowed = (NOISY_TOLERANCE if variant in ("noise", "outliers") else TOLERANCE) * np.abs(truth)
    if variant == "noise":
        y += random.normal(0, NOISE * np.sqrt(np.mean(y**2)), len(y))
    if variant == "outliers":
        count = int(OUTLIERS * len(y))
        y[:count] = random.normal(y.mean(), OUTLIER_SCATTER * y.std(), count)

    def judge(answer: Answer) -> Verdict:
        models = [answer.model] if answer.model else answer.front
        shares = [float(np.mean(np.abs(model(wide) - truth) <= allowed)) for model in models]
        best = int(np.argmax(shares))
        return Verdict(models[best], shares[best], shares[best] >= REQUIRED_SHARE)

    return Problem(x, y, judge, law.formula, ("--units", law.units) if variant == "units" else ())
