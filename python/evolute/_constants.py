"""The constants of a formula, with their standard errors and units."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evolute._native.search import Formula


@dataclass(frozen=True, kw_only=True)
class Constant:
    """A constant of a formula that was fitted, or that carries a unit.

    Attributes
    ----------
    name : str or None
        Its name in the template, such as `k` or `peak[g]`.
    value : float
        With the sign of its term, so that of `a - 2*x` is -2.
    standard_error : float or None
        Given the formula's shape. None if other constants can undo a change in it, or if no row
        is to spare.
    unit : str or None
        In the units of the columns, if those were given and it has one.
    """

    __module__ = "evolute"

    name: str | None
    value: float
    standard_error: float | None
    unit: str | None


def constants(formula: Formula) -> list[Constant]:
    return of_fields(formula.fields())


def of_fields(fields: Mapping[str, Any]) -> list[Constant]:
    return [
        Constant(
            name=each.get("name"),
            value=each["value"],
            standard_error=each["standard_error"],
            unit=each.get("unit"),
        )
        for each in fields.get("constants", [])
    ]
