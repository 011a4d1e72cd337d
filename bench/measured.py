"""Historical measurements: is the known law on the front?

A front member is the law if it is about as small and follows the law's least-squares fit over a
range wider than the data's. Rivals that fit the data as well part from the law out there.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import tables
from formula import Array, evaluate
from laws import widen
from problem import Answer, Formula, Problem, Verdict

SPARE_NODES = 4
TOLERANCE = 0.02
# Least squares says little about values far below the typical one, so the tolerance stops
# shrinking at this share of the target's RMS.
FLOOR = 0.05


@dataclass(frozen=True)
class KnownLaw:
    """`start` holds the constants that are always fitted, `given` those that theory supplies."""

    formula: str
    size: int
    start: dict[str, float]
    given: dict[str, float] = field(default_factory=dict)

    def fits(self, x: Array, y: Array) -> list[dict[str, float]]:
        """With the given constants held, and with them fitted too, as a search must fit them."""
        from scipy.optimize import least_squares

        def fit(free: dict[str, float]) -> dict[str, float]:
            def named(values: Array) -> dict[str, float]:
                return self.given | dict(zip(free, values.tolist(), strict=True))

            def residuals(values: Array) -> Array:
                return evaluate(self.formula, x, named(values)) - y

            return named(least_squares(residuals, list(free.values()), method="lm").x)

        return [fit(self.start), fit(self.start | self.given)]


KNOWN_LAWS = {
    "kepler": KnownLaw("a*x0**b", 5, {"a": 365}, {"b": 1.5}),
    "boyle": KnownLaw("a/x0", 3, {"a": 1400}),
    "hubble": KnownLaw("a*x0", 3, {"a": 500}),
    "balmer": KnownLaw("a*x0**2/(x0**2 - b)", 11, {"a": 3600}, {"b": 4}),
    "michaelis_menten": KnownLaw("a*x0/(b + x0)", 7, {"a": 200, "b": 0.1}),
    "mercury_vapour": KnownLaw("exp(a - b/(x0 + c))", 8, {"a": 18, "b": 7000}, {"c": 273.15}),
}


def problem(path: Path) -> Problem:
    x, y = tables.read(path)
    law = KNOWN_LAWS[path.stem]
    wide = np.linspace(*widen(x.min(axis=0), x.max(axis=0)), 1000)
    truths = np.array([evaluate(law.formula, wide, constants) for constants in law.fits(x, y)])
    allowed = TOLERANCE * np.maximum(np.abs(truths), FLOOR * np.sqrt(np.mean(y**2)))

    def share(member: Formula) -> float:
        return float(np.mean(np.abs(member(wide) - truths) <= allowed, axis=1).max())

    def judge(answer: Answer) -> Verdict:
        small = [member for member in answer.front if member.size <= law.size + SPARE_NODES]
        if not small:
            return Verdict(None, 0.0, False)
        best = max(small, key=share)
        return Verdict(best, share(best), share(best) == 1)

    return Problem(x, y, judge, law.formula)
