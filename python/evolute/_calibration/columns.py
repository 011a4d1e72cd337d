"""The columns of a dict or a data frame, as the table that a calibration reads."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolute import _data

UNITS = {"date": "days since 1970-01-01", "time": "seconds"}


class Column(NamedTuple):
    """With `labels`, its values are positions among those."""

    header: str
    values: NDArray[Any]
    form: str | None = None
    labels: list[str] | None = None


def by_header(data: Any) -> dict[str, Any] | None:
    """The columns of a dict or a frame, or else None."""
    keys = list(data) if isinstance(data, Mapping) else _data.column_names(data)
    return None if keys is None else {str(key): data[key] for key in keys}


def identifier(header: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", header))


def names_of(header: str) -> set[str]:
    """What a formula may call a column."""
    return {header, identifier(header), identifier(header) + "_"}


def read(
    given: Mapping[str, Any], needed: Collection[str], groupings: Collection[str]
) -> list[Column]:
    """The columns that can be read. One that cannot is an error if its name is `needed`.

    Those that are named among the `groupings`, and those whose indicators are needed, keep their
    text as labels.
    """
    columns = []
    for header, values in given.items():
        names = names_of(header)
        try:
            cells = _vector(values)
            if (names & set(groupings) and _holds_labels(cells)) or _is_indicated(
                header, cells, needed
            ):
                columns.append(labelled(header, cells))
            else:
                columns.append(Column(header, *_data.column(cells, "it")))
        except (TypeError, ValueError) as error:
            if used := names & {*needed, *groupings}:
                message = f"the column `{header}` cannot be used as `{used.pop()}`: {error}"
                raise ValueError(message) from error
    return columns


def labelled(header: str, cells: NDArray[Any]) -> Column:
    """A column of labels, in the order in which they first appear."""
    positions: dict[str, int] = {}
    codes = [
        np.nan if _data.is_missing(cell) else positions.setdefault(label(cell), len(positions))
        for cell in cells.tolist()
    ]
    return Column(header, np.array(codes, dtype=np.float64), None, list(positions))


def label(cell: Any) -> str:
    """A whole number is one label, whatever its type."""
    is_whole = isinstance(cell, float | np.floating) and float(cell).is_integer()
    return str(int(cell) if is_whole else cell)


def _vector(values: Any) -> NDArray[Any]:
    cells = _data.array(values)
    if cells.ndim != 1:
        raise ValueError(f"it has the shape {cells.shape}, and not a number a row")
    return cells


def _holds_labels(cells: NDArray[Any]) -> bool:
    return cells.dtype.kind == "b" or _data.holds_text(cells)


def _is_indicated(header: str, cells: NDArray[Any], needed: Collection[str]) -> bool:
    """Whether a name such as `site_north` stands for one of its labels."""
    start = identifier(header) + "_"
    if not any(name.startswith(start) for name in needed) or not _data.holds_text(cells):
        return False
    labels = {cell for cell in cells.tolist() if isinstance(cell, str)}
    return any(identifier(f"{header} {text}") in needed for text in labels)
