"""Fitting the parameters of the user's formula."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evolute import _data, _interrupts
from evolute._native import calibrate as native

_UNITS = {"date": "days since 1970-01-01", "time": "seconds"}


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """A formula's parameters at their least-squares optimum."""

    __module__ = "evolute"

    parameters: dict[str, float]
    standard_errors: dict[str, float | None]
    """`None` for a parameter that is at a bound, or that the data do not determine."""
    rss: float
    """The sum of the squared residuals, each times its row's weight."""
    r2: float
    formula: str
    """With every digit of the values in place of the parameters."""
    target: str
    rows: int
    degrees_of_freedom: int
    warnings: list[str]
    """Reasons to doubt the values, such as parameters that the data cannot tell apart."""
    generations: int
    """With the seed, this count repeats the run."""
    stop: str
    """`converged`, `stalled`, `time`, `generations` or `interrupted`."""


def calibrate(
    formula: str,
    data: Any,
    target: str | None = None,
    *,
    weights: str | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    max_time: float | None = None,
    generations: int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Calibration:
    """Fits each name in `formula` that is no column of `data`, with no starting values.

    Args:
        formula: The model, such as `"a*exp(-t/tau) + c"`.
        data: A dict of arrays, or a pandas or Polars frame. Rows with a missing value are left out.
            A date counts in days since 1970-01-01, and a duration in seconds.
        target: The column to fit. By default it is the last that is not another's error.
        weights: A column with each row's weight, such as 1 over its variance.
        bounds: `(low, high)` for any parameters. `None` leaves an end open, and equal ends fix it.
        max_time: The most seconds of search. By default 10, or no limit with `generations`.
        generations: The most generations of search.
        seed: The source of every random choice.
        n_jobs: The number of threads. By default one for each core.
    """
    keys = list(data) if isinstance(data, Mapping) else _data.column_names(data)
    if keys is None:
        raise TypeError(f"data must be a dict of arrays or a data frame, not {type(data).__name__}")
    if not isinstance(target, str | None) or not isinstance(weights, str | None):
        raise TypeError("target and weights must be the names of columns of data")
    if seed < 0 or (generations is not None and generations < 1):
        raise ValueError("seed must be at least 0, and generations at least 1")
    last = next((str(key) for key in reversed(keys) if key != weights), None)
    needed = {last if target is None else target, weights, *re.findall(r"\w+", formula)}
    columns = []
    for key in keys:
        try:
            columns.append((str(key), *_numbers(data[key])))
        except (TypeError, ValueError) as error:
            if used := _names_for(str(key), data[key]) & needed:
                message = f"the column `{key}` cannot be used as `{used.pop()}`: {error}"
                raise ValueError(message) from error
    ranges = [(name, *_range(name, ends)) for name, ends in (bounds or {}).items()]
    options = {"target": target, "weights": weights, "generations": generations, "seed": seed}
    fields, raised = native.run(formula, columns, ranges, options, max_time, n_jobs)
    if isinstance(raised, KeyboardInterrupt):
        _interrupts.warn_or_raise(raised, stacklevel=2)
    elif raised is not None:
        raise raised
    for name, _, form in columns:
        if form and {name, _identifier(name)} & needed:
            fields["notes"].append(f"took `{name}` as {_UNITS[form]}")
    for note in fields["notes"] + fields["warnings"]:
        warnings.warn(note, stacklevel=2)
    return Calibration(**{name: fields[name] for name in Calibration.__annotations__})


def _numbers(column: Any) -> _data.Numbers:
    cells = _data.array(column)
    if cells.ndim != 1:
        raise ValueError(f"it has the shape {cells.shape}, and not a number a row")
    return _data.column(cells, "it")


def _names_for(header: str, column: Any) -> set[str]:
    """What the command would call a column and its indicators. None may pass for a parameter."""
    labels = {cell for cell in column if isinstance(cell, str)} if np.iterable(column) else set()
    indicators = {_identifier(f"{header} {label}") for label in labels}
    return {header, _identifier(header), _identifier(header) + "_", *indicators}


def _identifier(header: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", header))


def _range(name: str, ends: Any) -> tuple[float, float]:
    if np.shape(ends) != (2,):
        raise ValueError(f"the bounds of `{name}` must be a pair (low, high), not {ends!r}")
    return _data.interval(ends, f"the bounds of `{name}`")
