"""What a scientist tells a search, in the engine's terms, and what it tells in return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from sklearn.utils import check_scalar

from evolute._native.search import Formula

Texts: TypeAlias = str | Sequence[str] | None

_REPEATED = ("ignore", "define", "no_nest", "require", "start", "rising", "falling")
_SINGLE = ("loss", "template")
_MAPPINGS = ("costs", "units")
_SWITCHES = ("strict_units", "positive")
PARAMETERS = _REPEATED + _SINGLE + _MAPPINGS + _SWITCHES


@dataclass(frozen=True, kw_only=True)
class Constant:
    """A constant of a formula that was fitted, or that carries a unit.

    Attributes
    ----------
    name : str or None
        Its name in the template, such as `k` or `peak[g]`.
    value : float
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
    return [
        Constant(name=name, value=value, standard_error=error, unit=unit)
        for name, value, error, unit in formula.constants
    ]


def pairs(estimator: Any) -> list[tuple[str, str]]:
    """Each parameter that is set, with its text, once for each of its values."""
    found = []
    for name in PARAMETERS:
        value = getattr(estimator, name, None)
        if value is None:
            continue
        if name in _SWITCHES:
            found += [(name, "")] if check_scalar(value, name, (bool, np.bool_)) else []
        elif name in _MAPPINGS and isinstance(value, Mapping):
            found.append((name, ", ".join(f"{key}={text}" for key, text in value.items())))
        else:
            several = name in _REPEATED and isinstance(value, list | tuple)
            found += [
                (name, check_scalar(text, name, str)) for text in (value if several else [value])
            ]
    return found
