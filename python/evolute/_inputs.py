"""From a data frame with text, truth values or dates to the inputs of a model."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evolute._arrays import Floats

# An input's name in formulas, its header, the label that it stands for, and the form of its cells.
Input: TypeAlias = tuple[str, str, str | None, str | None]
# The labels that the numbers in some columns stand for.
Texts: TypeAlias = dict[int, list[str]]

_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def are_numbers(inputs: Sequence[Input]) -> bool:
    return all(label is None and form is None for _, _, label, form in inputs)


def refuse_text(X: Any) -> None:
    """Names a data frame's column of words, as scikit-learn's own error does not."""
    for name, dtype in zip(getattr(X, "columns", ()), getattr(X, "dtypes", ()), strict=False):
        if str(dtype).lower().startswith(("object", "str", "categor")):
            try:
                np.asarray(X[name]).astype(np.float64)
            except ValueError as error:
                advice = "leave it out, or encode it as `pandas.get_dummies` does"
                raise ValueError(f"the column {name!r} holds text ({error}): {advice}") from None


def coded(X: Any, template: str, inputs: Sequence[Input]) -> tuple[Any, Texts]:
    """A data frame in numbers, with positions in place of text, and the labels of such columns."""
    if not hasattr(X, "columns"):
        return X, {}
    forms = {column: form for _, column, label, form in inputs if form and label is None}
    columns, texts = {name: np.asarray(X[name]) for name in X.columns}, {}
    for place, (name, values) in enumerate(columns.items()):
        if name in forms and values.dtype.kind not in "bfiu":
            columns[name] = _numbers(name, values, forms[name])
        # Truth values are numbers, unless they name groups.
        elif values.dtype.kind in ("OUSb" if f"[{name}]" in template else "OUS"):
            if any(not isinstance(v, str) and str(v) in ("None", "nan", "<NA>") for v in values):
                raise ValueError(f"the column {name!r} has a missing label")
            labels, columns[name] = np.unique(values.astype(str), return_inverse=True)
            texts[place] = labels.tolist()
    return type(X)(columns), texts


def _numbers(name: str, values: NDArray[Any], form: str) -> Any:
    """As the command line would have read the column."""
    try:
        if form == "boolean":
            return np.array([_TRUTHS[str(value).strip().lower()] for value in values])
        if form == "date":
            return (values.astype("M8[us]") - np.datetime64(0, "D")) / np.timedelta64(1, "D")
        return values.astype("m8[us]") / np.timedelta64(1, "s")
    except (KeyError, TypeError, ValueError) as error:
        wanted = {"boolean": "truth values", "date": "datetimes or ISO dates", "time": "timedeltas"}
        raise ValueError(f"the column {name!r} must hold {wanted[form]}: {error}") from None


def matrix(X: Floats, texts: Texts, headers: list[str], inputs: Sequence[Input]) -> Floats:
    """A column for each input, from the coded columns that have these `headers`."""
    places = {header: place for place, header in enumerate(headers)}
    columns, known = [], dict[str, Any]()
    for _, header, label, _ in inputs:
        values, labels = X[:, places[header]], texts.get(places[header])
        if label is not None:
            values = values == _code(label, labels)
            known[header] = known.get(header, False) | values
        elif labels is not None:
            raise ValueError(f"the column {header!r} holds text, and the model needs numbers")
        columns.append(values)
    for header, is_known in known.items():
        if not is_known.all():
            code, labels = X[is_known.argmin(), places[header]], texts.get(places[header])
            label = labels[int(code)] if labels else f"{code:g}"
            raise ValueError(f"training saw no label {label!r} in the column {header!r}")
    return np.column_stack(columns).astype(np.float64, copy=False)


def _code(label: str, labels: list[str] | None) -> float:
    """What stands for `label` in a column of these `labels`, or in one of numbers."""
    if labels is not None:
        return labels.index(label) if label in labels else np.nan
    try:
        return _TRUTHS[label.lower()] if label.lower() in _TRUTHS else float(label)
    except ValueError:
        return np.nan
