"""Variables that take one of a list of values, and their numbers in the engine."""

import itertools
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evolute import _data


class Choice:
    """A variable of `minimize` that is one of some values.

    >>> Choice(["steel", "brass"])
    Choice(['steel', 'brass'])

    Numbers keep their order, and formulas can read them. Any other values have none. A point then
    has the dtype `object`, and holds the values themselves.
    """

    __module__ = "evolute"

    values: tuple[Any, ...]

    def __init__(self, values: Iterable[Any]) -> None:
        if isinstance(values, str | bytes):
            raise TypeError(f"a Choice takes a list of values, not the text {values!r}")
        # A set's order changes from one process to the next, and a seed must repeat a run.
        is_set = isinstance(values, set | frozenset)
        self.values = tuple(sorted(values, key=label) if is_set else values)

    def __repr__(self) -> str:
        return f"Choice({list(self.values)!r})"


def label(value: Any) -> str:
    """What a history and a report call a choice."""
    return str(getattr(value, "__name__", value))


def is_numeric(choice: Choice) -> bool:
    return all(
        isinstance(each, numbers.Real) and not isinstance(each, bool) for each in choice.values
    )


def domain(choice: Choice) -> list[float] | list[str]:
    """The choices as the engine takes them."""
    if is_numeric(choice):
        return [float(each) for each in choice.values]
    return [label(each) for each in choice.values]


def position(name: str, choice: Choice, value: Any) -> float:
    """The engine's number for `value`, which may also be its label."""
    if is_numeric(choice):
        return float(value)
    for at, each in enumerate(choice.values):
        if each is value or label(each) == label(value):
            return at
    raise ValueError(
        f"`{name}` is {value!r}, which is not among its choices, {list(choice.values)!r}"
    )


Points: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Labels:
    """The name and the choices at each position, if any variable's choices are not numbers."""

    variables: Mapping[int, tuple[str, Choice]]

    def decode(self, points: NDArray[np.float64]) -> Points:
        """Puts each choice in the place of its position."""
        if not self.variables:
            return points
        decoded = points.astype(object)
        for at, (_, choice) in self.variables.items():
            places = dict(zip(domain(choice), itertools.count())) if is_numeric(choice) else {}
            for row, number in enumerate(points[:, at]):
                if not np.isnan(number):
                    place = places[number] if places else int(number)
                    decoded[row, at] = choice.values[place]
        return decoded

    def encode(self, rows: Any, width: int) -> NDArray[np.float64]:
        """The engine's numbers for some points, which have `width` variables each."""
        if self.variables:
            rows = [list(row) for row in rows]
            for row in rows:
                if len(row) != width:
                    raise ValueError(f"points must have {width} values each, unlike {row!r}")
                for at, (name, choice) in self.variables.items():
                    if not (isinstance(row[at], float) and np.isnan(row[at])):
                        row[at] = position(name, choice, row[at])
        points = _data.floats(rows, "points")
        if points.shape[1:] != (width,) and len(points):
            raise ValueError(
                f"the points have the shape {points.shape}, and each must have {width} values"
            )
        return points.reshape(-1, width)
