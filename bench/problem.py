"""What a method is given, what it hands back, and how that is judged."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from formula import Array, evaluate


@dataclass(frozen=True)
class Formula:
    text: str
    size: int

    def __call__(self, x: Array) -> Array:
        return evaluate(self.text, x)


@dataclass(frozen=True)
class Answer:
    """`model` is what the method recommends. None leaves the choice from `front` to the judge."""

    model: Callable[[Array], Array] | None
    front: list[Formula] = field(default_factory=list)
    details: dict[str, object] = field(default_factory=dict)
    # The lower and upper ends of a 95% interval on each of the problem's new rows.
    intervals: tuple[Array, Array] | None = None

    def formulas(self) -> list[Formula]:
        """The formulas that may count: the recommended one, or else the whole front."""
        return [self.model] if isinstance(self.model, Formula) else self.front


@dataclass(frozen=True)
class Verdict:
    """`score` is None where a prediction is not finite; `solved` is None where no law is known."""

    model: Callable[[Array], Array] | None
    score: float | None
    solved: bool | None = None
    # The share of new measurements that lie within the answer's intervals.
    coverage: float | None = None


@dataclass(frozen=True)
class Problem:
    x: Array
    y: Array
    judge: Callable[[Answer], Verdict]
    law: str | None = None
    # What Evolute is told besides the table.
    flags: tuple[str, ...] = ()
    # Inputs for which Evolute is asked for intervals.
    new_rows: Array | None = None


def random_stream(problem: str, seed: int) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(problem.encode()), seed])


def r2(y: Array, predicted: Array) -> float:
    """The coefficient of determination; minus infinity if any prediction is not finite."""
    with np.errstate(all="ignore"):
        score = float(1 - np.mean((y - predicted) ** 2) / np.var(y))
    return score if np.isfinite(score) else -np.inf
