"""Small tables as a teaching laboratory gives them, judged by the form of the recommended formula.

A formula has a law's form when each can be made into the other by its constants alone. So neither
an imitation counts, nor the law with a term too many, nor a special case of it such as a line.
"""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from formula import Array, evaluate, with_named_constants
from laws import renamed
from problem import Answer, Formula, Problem, Verdict, random_stream

# Two formulas are one if they agree to this share of their RMS.
TOLERANCE = 1e-6
# New rows, on which intervals are checked.
NEW_ROWS = 200
NULL_TABLES = 200


@dataclass(frozen=True)
class LabLaw:
    """An entry of `lab_laws.toml`, whose header describes the fields."""

    formula: str
    constants: dict[str, float]
    ranges: dict[str, list[float]]
    rows: int
    noise: str
    level: float = 0.0
    log_spaced: bool = False

    def points(self, shares: Array) -> Array:
        """The inputs at these shares of their ranges."""
        ends = np.array(list(self.ranges.values()), dtype=np.float64).T
        low, high = np.log(ends) if self.log_spaced else ends
        points: Array = low + shares * (high - low)
        return np.exp(points) if self.log_spaced else points

    def value(self, x: Array, constants: dict[str, float] | None = None) -> Array:
        return evaluate(renamed(self.formula, list(self.ranges)), x, constants or self.constants)

    def measured(self, x: Array, random: np.random.Generator) -> Array:
        truth = self.value(x)
        if self.noise == "counts":
            return random.poisson(truth).astype(np.float64)
        scale = {"even": np.ones_like(truth), "proportional": truth}[self.noise]
        return truth + self.level * scale * random.normal(size=len(truth))


def read() -> dict[str, LabLaw]:
    entries = tomllib.loads(Path(__file__).with_name("lab_laws.toml").read_text())
    return {name: LabLaw(**entry) for name, entry in entries.items()}


def problem(name: str, law: LabLaw, seed: int) -> Problem:
    random = random_stream(name, seed)
    inputs = len(law.ranges)
    # Each input is set at even steps, and several are paired at random.
    steps = np.linspace(0, 1, law.rows)
    x = law.points(np.column_stack([steps, *map(random.permutation, [steps] * (inputs - 1))]))
    y = law.measured(x, random)
    new_x = law.points(random.uniform(size=(NEW_ROWS, inputs)))
    new_y = law.measured(new_x, random)

    def judge(answer: Answer) -> Verdict:
        formulas = answer.formulas()
        found = next((each for each in formulas if has_form(each, law, new_x)), None)
        coverage = None
        if answer.intervals:
            lower, upper = answer.intervals
            coverage = float(np.mean((lower <= new_y) & (new_y <= upper)))
        return Verdict(found or formulas[0], float(bool(found)), bool(found), coverage)

    return Problem(x, y, judge, renamed(law.formula, list(law.ranges)), new_rows=new_x)


def has_form(formula: Formula, law: LabLaw, x: Array) -> bool:
    def law_at(constants: dict[str, float]) -> Array:
        return law.value(x, constants)

    shape, own_constants = with_named_constants(formula.text, x)

    def formula_at(constants: dict[str, float]) -> Array:
        return evaluate(shape, x, constants)

    return can_match(law_at, law.constants, formula(x)) and can_match(
        formula_at, own_constants, law.value(x)
    )


def can_match(
    model: Callable[[dict[str, float]], Array], start: dict[str, float], target: Array
) -> bool:
    """Whether some constants, sought from `start`, make the model's values those of `target`."""
    from scipy.optimize import least_squares

    size = np.sqrt(np.mean(target**2))
    if not np.isfinite(size) or not size:
        return False
    units = np.array([abs(value) or 1.0 for value in start.values()])

    def errors(scaled: Array) -> Array:
        values = model(dict(zip(start, (scaled * units).tolist(), strict=True)))
        relative: Array = (values - target) / size
        return np.nan_to_num(relative, nan=1e6).clip(-1e6, 1e6)

    best = np.array(list(start.values())) / units
    if start:
        best = least_squares(errors, best, method="lm", xtol=1e-15, ftol=1e-15, gtol=1e-15).x
    return bool(np.sqrt(np.mean(errors(best) ** 2)) <= TOLERANCE)


def null_problem(number: int, seed: int) -> Problem:
    """A target that has nothing to do with its 1 to 5 inputs, on 8 to 300 rows."""
    random = random_stream(f"null-{number}", seed)
    rows = round(np.geomspace(8, 300, NULL_TABLES)[number])
    x = random.uniform(1, 10, (rows, random.integers(1, 5, endpoint=True)))
    y = random.normal(random.choice([0, 20]), 1, rows)

    def judge(answer: Answer) -> Verdict:
        formula = min(answer.formulas(), key=lambda each: each.size)
        is_constant = bool(np.ptp(formula(x)) == 0)
        return Verdict(formula, float(is_constant), is_constant)

    return Problem(x, y, judge, "a constant")
