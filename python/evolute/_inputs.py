"""What the columns of `X` mean to a model: numbers, dates, times or labels.

A fit decides that from their types. A fitted model has decided already, and reads each column as
the command's `predict` would.
"""

import math
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolute import _caller, _data
from evolute._data import Floats, Form
from evolute._features import Columns
from evolute._native.search import Input

_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_KINDS = {None: "numbers", "boolean": "truth values", "date": "dates", "time": "times or durations"}
# New rows from the same source pass the range of training by a little, and that is no news.
_MARGIN = 0.1
_MOST_WARNINGS = 10


class Column(NamedTuple):
    """Numbers, or positions among `labels`. NaN is a missing value."""

    values: NDArray[Any]
    form: Form = None
    labels: list[str] | None = None
    unread: list[str] | None = None
    """Text that the engine is to read as it would a file's. The values then only count the rows."""


class Rows(NamedTuple):
    """What a model predicts from."""

    matrix: NDArray[Any]
    """A column for each input, in float32 or float64."""
    missing: NDArray[np.bool_] | None = None
    """For a frame or a model with marks, the missing cells. The matrix has a stand-in there."""
    remark: str = ""
    """Ends a message on missing values, if some of them are labels that training never saw."""

    def lacking(self, inputs: Sequence[int] | slice = slice(None)) -> NDArray[np.intp]:
        """The rows in which one of these inputs is missing, or by default any input."""
        if self.missing is None:
            return np.empty(0, np.intp)
        return np.flatnonzero(self.missing[:, inputs].any(axis=1))

    def warn_of_gaps(self, count: int) -> None:
        """Says that `count` of the rows give NaN, if any do."""
        if count:
            message = f"{count} of {len(self.matrix)} rows have a missing value, and give NaN"
            warnings.warn(message + self.remark, RuntimeWarning, stacklevel=_caller.stacklevel())


def are_numbers(inputs: Sequence[Input]) -> bool:
    return all(each.label is None and each.form is None for each in inputs)


def for_fit(cells: NDArray[Any], header: str, template: str | None, ignore: list[str]) -> Column:
    """An array's column. As in scikit-learn text is an error, but for `template` or `ignore`."""
    if f"[{header}]" in (template or ""):
        is_truth = all(isinstance(cell, bool | np.bool_) for cell in cells)
        if is_truth or _data.holds_text(cells):
            return _as_labels(cells)
    try:
        return Column(*_data.column(cells, f"the column {header!r}"))
    except _data.NotNumbersError as error:
        if header in ignore or ((template or ignore) and _are_words(cells)):
            return _as_labels(cells)
        advice = "correct it, leave it out, or pass a data frame"
        raise _data.NotNumbersError(f"{error}: {advice}") from None


def for_frame(cells: NDArray[Any], header: str, is_labels: bool) -> Column:
    """A data frame's column for a fit. The engine decides what its text means."""
    if is_labels and not _data.holds_text(cells) and cells.dtype.kind == "f":
        # With a gap among them, whole numbers come as floats.
        is_whole = np.isnan(cells) | (np.abs(cells) < 2**53) & (cells == np.floor(cells))
        if is_whole.all():
            cells = np.array([None if np.isnan(cell) else int(cell) for cell in cells], object)
    if is_labels:
        return _as_labels(cells)
    if _data.holds_text(cells):
        return Column(np.zeros(len(cells)), unread=[text or "" for text in _texts(cells)])
    return Column(*_data.numbers(cells, f"the column {header!r}"))


def for_model(cells: NDArray[Any], inputs: Sequence[Input]) -> Column:
    """`inputs` are those that the model made of this column. Its own labels come first."""
    first = inputs[0]
    if first.label is not None:
        return _as_known_labels(cells, inputs)
    if _data.holds_text(cells):
        values = first.read([text or "" for text in _texts(cells)])
    else:
        values, form = _data.numbers(cells, f"the column {first.column!r}")
        check_form(first.column, form, first.form)
    if marks := first.missing_values:
        # A mark such as -999.9 may have passed through float32.
        with np.errstate(over="ignore"):
            marks += np.array(marks, np.float32).tolist()
        values = np.where(np.isin(values, marks), np.nan, values)
    return Column(values, None if first.form == "boolean" else first.form)


def by_header(inputs: Sequence[Input]) -> dict[str, list[Input]]:
    """The inputs that a model made of each column."""
    groups: dict[str, list[Input]] = {}
    for each in inputs:
        groups.setdefault(each.column, []).append(each)
    return groups


def rows(
    columns: Columns, headers: list[str], inputs: Sequence[Input], *, is_frame: bool = False
) -> Rows:
    """A matrix of floats that needs no reading is passed on where it lies."""
    has_marks = bool(inputs[0].marks)
    is_plain = not has_marks and [each.column for each in inputs if each.label is None] == headers
    if is_plain and isinstance(columns, np.ndarray) and columns.dtype.kind in _data.REAL_KINDS:
        has_gaps = is_frame and np.isnan(columns.min())
        if not has_gaps:
            return Rows(as_floats(columns.T))
    given = dict(zip(headers, columns, strict=True))
    read = {name: for_model(given[name], group) for name, group in by_header(inputs).items()}
    unseen = []
    for name, group in by_header(inputs).items():
        values, labels = read[name].values, read[name].labels
        if labels is not None and len(labels) > len(group):
            unseen.append(f"training saw no label {labels[len(group)]!r} in the column {name!r}")
            values[values >= len(group)] = np.nan
    matrix = np.empty((len(columns[0]), len(inputs)), order="F")
    for place, each in enumerate(inputs):
        values, labels = read[each.column].values, read[each.column].labels
        if labels is not None:
            values = np.where(np.isnan(values), np.nan, values == labels.index(each.label or ""))
        matrix[:, place] = values
    if not (has_marks or is_frame):
        if unseen:
            raise ValueError(unseen[0])
        return Rows(matrix)
    missing = np.isnan(matrix)
    np.copyto(matrix, [each.min / 2 + each.max / 2 for each in inputs], where=missing)
    return Rows(matrix, missing, "".join(f"; {each}, so it counts as missing" for each in unseen))


def as_floats(matrix: NDArray[Any]) -> NDArray[Any]:
    """The engine reads float32 and float64."""
    return matrix if matrix.dtype == np.float32 else matrix.astype(np.float64, copy=False)


def bounds(inputs: Sequence[Input], read: Iterable[int]) -> list[tuple[int, float, float]]:
    """For each input that is `read`, its place, and how low and how high it goes unremarked."""
    ranges = ((place, inputs[place].min, inputs[place].max) for place in sorted(set(read)))
    return [
        (place, low - _MARGIN * (high - low), high + _MARGIN * (high - low))
        for place, low, high in ranges
    ]


def warn_of_extrapolation(
    matrix: NDArray[Any], inputs: Sequence[Input], read: Iterable[int]
) -> None:
    """Names those of the inputs that are `read` which pass their `bounds`."""
    messages, least, greatest = [], matrix.min(axis=0).tolist(), matrix.max(axis=0).tolist()
    for place, low, high in bounds(inputs, read):
        if least[place] < low or greatest[place] > high:
            each = inputs[place]
            values = matrix[:, place].astype(np.float64)
            outside = np.flatnonzero((values < each.min) | (values > each.max))
            messages.append(
                f"`{each.column}` is outside its range in training ({each.spell(each.min)} to "
                f"{each.spell(each.max)}) on {len(outside)} of {len(values)} rows, first at index "
                f"{outside[0]} with {each.spell(values[outside[0]])}; the model extrapolates there"
            )
    if (more := len(messages) - _MOST_WARNINGS) > 0:
        messages[_MOST_WARNINGS:] = [f"{more} more columns go outside their range in training"]
    for message in messages:
        warnings.warn(message, stacklevel=_caller.stacklevel())


def check_form(header: str, form: Form, trained: str | None) -> None:
    """Plain numbers suit any input, since they may be its days or its seconds."""
    if form is not None and form != trained:
        raise ValueError(
            f"the column {header!r} holds {_KINDS[form]}, and the model was fitted to "
            f"{_KINDS[trained]} there: convert it as it was for the fit, or fit again"
        )


def _texts(cells: NDArray[Any]) -> list[str | None]:
    def text(cell: Any) -> str | None:
        if _data.is_missing(cell):
            return None
        return cell.decode() if isinstance(cell, bytes) else str(cell)

    return [text(cell) for cell in cells]


def _as_labels(cells: NDArray[Any]) -> Column:
    if cells.dtype.kind in "biufU" and (cells == cells).all():
        distinct, positions = np.unique(cells, return_inverse=True)
        return Column(positions.astype(float), labels=[str(label) for label in distinct.tolist()])
    texts = _texts(cells.astype(np.float64) if cells.dtype.kind == "f" else cells)
    labels = sorted({text for text in texts if text is not None})
    places: dict[str | None, float] = {label: place for place, label in enumerate(labels)}
    return Column(np.array([places.get(text, np.nan) for text in texts], float), labels=labels)


def _as_known_labels(cells: NDArray[Any], inputs: Sequence[Input]) -> Column:
    """pandas reads `007` as 7 and `TRUE` as True, so a label may also be known by its meaning."""
    first, labels = inputs[0], [each.label or "" for each in inputs]
    if first.form in ("date", "time") and not _data.holds_text(cells):
        moments = _as_labels(_data.floats(cells, f"the column {first.column!r}"))
        found = moments._replace(labels=[first.spell(float(each)) for each in moments.labels or []])
    else:
        found = _as_labels(cells)
    meanings = [_meaning(label) for label in labels]
    marks = [_meaning(mark) for mark in first.marks]
    places: list[float] = []
    for label in found.labels or []:
        if label in labels:
            places.append(labels.index(label))
        elif meanings.count(meaning := _meaning(label)) == 1:
            places.append(meanings.index(meaning))
        elif meaning in marks:
            places.append(np.nan)
        else:
            places.append(len(labels))
            labels.append(label)
    positions = np.nan_to_num(found.values, nan=len(places)).astype(np.intp)
    values: Floats = np.array([*places, np.nan])[positions]
    return Column(values, labels=labels)


def _meaning(label: str) -> float | str:
    text = unicodedata.normalize("NFC", label.strip())
    try:
        number = _TRUTHS[text.lower()] if text.lower() in _TRUTHS else float(text)
    except ValueError:
        return text
    # A longer code has more digits than a float can tell apart.
    return number if math.isfinite(number) and abs(number) < 2**53 else text


def _are_words(cells: NDArray[Any]) -> bool:
    """Whether it is a column of labels, and not one of numbers with a few bad cells."""
    texts = [text for text in _texts(cells) if text is not None]
    words = [text for text in texts if not _spells_a_number(text)]
    is_one_mark = len(set(words)) == 1 and len(words) < len(texts)
    return 2 * len(words) > len(texts) and not is_one_mark


def _spells_a_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
