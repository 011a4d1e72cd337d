"""What an estimator makes of `y`, whatever its kind of model: numbers, or classes."""

import copy
import json
import pathlib
import re
from collections.abc import Mapping
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from evolute import _auxiliary, _data
from evolute._auxiliary import Auxiliary
from evolute._data import Floats
from evolute._estimator import Estimator, M, Path
from evolute._inputs import Column
from evolute._native.search import Table

# The model file has this field if its labels would otherwise be loaded as numbers or truth values.
_CLASSES_ARE_TEXT = "classes_are_text"


class Regression(MultiOutputMixin, RegressorMixin, Estimator[M]):  # type: ignore[misc]
    @property
    def estimators_(self) -> list[Self]:
        """A fitted regressor for each target."""
        check_is_fitted(self)
        singles = [copy.copy(self) for _ in self._models]
        for index, (single, model) in enumerate(zip(singles, self._models, strict=True)):
            single._models, single._target_ndim = [model], 1
            if len(singles) > 1:
                single.stop_ = self.stop_[index]
        return singles

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The R2 of the predictions for `X`. With several targets it is the mean of theirs."""
        check_is_fitted(self)
        values = self._values(y, may_lack=_data.is_frame(X))
        self._refuse_marks(values)
        return self._score_complete(r2_score, X, values, _weights(sample_weight, len(values)))

    def _values(self, y: Any, *, may_lack: bool) -> Floats:
        _require(self, y)
        cells = _data.array(y)
        check_array(cells, dtype=None, ensure_2d=False, ensure_all_finite=False, input_name="y")
        try:
            read = [_data.column(each, "y").values for each in cells.reshape(len(cells), -1).T]
        except _data.NotNumbersError as error:
            if not _data.holds_text(cells):
                raise
            raise _data.NotNumbersError(f"{error}: to predict labels, use a classifier") from None
        values = np.column_stack(read).reshape(cells.shape)
        finite = "allow-nan" if may_lack else True
        checked: Floats = check_array(
            values, dtype=np.float64, ensure_2d=False, ensure_all_finite=finite, input_name="y"
        )
        return checked

    def _tables(
        self, X: Any, y: Any, sample_weight: Any, *, reset: bool, auxiliary: Auxiliary | None = None
    ) -> list[Table]:
        columns = self._read(X, reset=reset)
        values = self._values(y, may_lack=_data.is_frame(X))
        check_consistent_length(columns[0].values, values)
        if not reset:
            self._refuse_marks(values)
        targets = values.reshape(len(values), -1).T
        if reset:
            self._target_ndim = values.ndim
            names = _target_names(y, len(targets))
        else:
            names = [model.target for model in self._models]
        if len(names) != len(targets):
            raise ValueError(f"y has {len(targets)} targets, but the model has {len(names)}")
        weights = _weights(sample_weight, len(values))
        further = _auxiliary.for_targets(auxiliary or {}, len(values), len(targets))
        return [
            self._table(columns, name, Column(target), weights, own)
            for name, target, own in zip(names, targets, further, strict=True)
        ]

    def _adopt(self, model: M, path: Path) -> None:
        self._target_ndim = 1

    def _inputs_differ(self) -> bool:
        """Whether a column is an input for one target, and holds errors for another."""
        check_is_fitted(self)
        return len({tuple(each.name for each in model.inputs) for model in self._models}) > 1

    def _refuse_marks(self, values: Floats) -> None:
        marks = [mark for each in self._models[0].inputs for mark in each.missing_values]
        if marks and (found := values[np.isin(values, marks)]).size:
            raise ValueError(f"y holds {found[0]:g}, which marks a missing value for this model")

    def _shaped(self, values: Floats) -> Floats:
        """A row of predictions for each target, with as many dimensions as `y` had."""
        return values[0] if self._target_ndim == 1 else values.T


class Classification(ClassifierMixin, Estimator[M]):  # type: ignore[misc]
    class_weight: Mapping[Any, float] | str | None
    classes_: NDArray[Any]
    # Each of `classes_` as the model spells it.
    _texts: list[str]

    def _is_balanced(self) -> bool:
        return self.class_weight == "balanced"

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the rows of `X` whose predicted class is that in `y`."""
        labels, has_label = self._labels_with_gaps(X, y)
        given = labels
        if not has_label.all():
            given = np.full(len(has_label), None)
            given[has_label] = labels
        return self._score_complete(accuracy_score, X, given, _weights(sample_weight, len(given)))

    def _labels_with_gaps(self, X: Any, y: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """The labels that there are, and which rows have one. Beside an array, all must."""
        _require(self, y)
        cells = _data.array(y)
        if _data.is_frame(X) and cells.ndim and (has_gap := _data.rows_with_gaps(cells)).any():
            return self._labels(cells[~has_gap]), ~has_gap
        labels = self._labels(y)
        return labels, np.full(len(labels), True)

    def _labels(self, y: Any) -> NDArray[Any]:
        _require(self, y)
        labels: NDArray[Any] = column_or_1d(_data.array(y), warn=True)
        if labels.dtype == object:
            for row, label in enumerate(labels):
                if _data.is_missing(label):
                    raise ValueError(f"y has a missing label, {label}, in row {row}")
            if not _data.holds_text(labels):
                labels = _data.array(labels.tolist())
            elif not all(isinstance(label, str) for label in labels):
                labels = labels.astype(str)
        elif (missing := np.flatnonzero(labels != labels)).size:
            raise ValueError(f"y has a missing label, NaN, in row {missing[0]}")
        check_array(labels, dtype=None, ensure_2d=False, input_name="y")
        return labels

    def _tables(
        self, X: Any, y: Any, sample_weight: Any, *, reset: bool, auxiliary: Auxiliary | None = None
    ) -> list[Table]:
        columns = self._read(X, reset=reset)
        labels, has_label = self._labels_with_gaps(X, y)
        check_consistent_length(columns[0].values, has_label)
        check_classification_targets(labels)
        sample_weight = _weights(sample_weight, len(has_label))
        if self.class_weight is not None and not self._is_balanced():
            by_class = np.ones(len(has_label))
            by_class[has_label] = compute_sample_weight(self.class_weight, labels)
            if not (by_class >= 0).all():
                raise ValueError(f"class_weight must be 0 or above, not {self.class_weight}")
            sample_weight = by_class if sample_weight is None else by_class * sample_weight
        present, codes = np.unique(labels, return_inverse=True)
        positions = np.full(len(has_label), np.nan)
        positions[has_label] = codes
        weights = None if sample_weight is None else sample_weight[has_label]
        weighted = present[np.bincount(codes, weights) > 0]
        if reset:
            if len(weighted) < 2:
                raise ValueError("y has only one class of any weight, and needs two or more")
            self.classes_, self._texts = weighted, [_text(label) for label in weighted.tolist()]
        name = _target_names(y, 1)[0] if reset else self._models[0].target
        texts = dict(zip(self.classes_.tolist(), self._texts, strict=True))
        if unknown := [label for label in weighted.tolist() if label not in texts]:
            raise ValueError(f"y has classes that the model does not: {unknown}")
        named = [texts.get(label, _text(label)) for label in present.tolist()]
        (further,) = _auxiliary.for_targets(auxiliary or {}, len(positions), 1)
        return [self._table(columns, name, Column(positions, labels=named), sample_weight, further)]

    def _keep(self, models: list[M]) -> None:
        """A class goes if each of its rows had a missing value."""
        super()._keep(models)
        is_kept = np.isin(self._texts, models[0].classes)
        self.classes_, self._texts = self.classes_[is_kept], list(compress(self._texts, is_kept))

    def _file(self) -> str:
        text = super()._file()
        if _data.holds_text(self.classes_) and not _data.holds_text(_typed(self._texts)):
            return json.dumps(json.loads(text) | {_CLASSES_ARE_TEXT: True}, indent=2) + "\n"
        return text

    def _adopt(self, model: M, path: Path) -> None:
        labels = _typed(model.classes)
        if json.loads(pathlib.Path(path).read_bytes()).get(_CLASSES_ARE_TEXT):
            labels = np.array(model.classes, dtype=object)
        self.classes_, order = np.unique(labels, return_index=True)
        self._texts = [model.classes[position] for position in order]
        self.class_weight = "balanced" if self.training_["balanced"] else None

    def _order(self) -> list[int]:
        """Where the model has each of `classes_`. It puts "2" before "10", and NumPy does not."""
        return [self._models[0].classes.index(text) for text in self._texts]

    def _likeliest(self, scores: Floats) -> NDArray[Any]:
        """From a column of scores for each of `classes_`. A row without scores gives NaN."""
        labels: NDArray[Any] = self.classes_[scores.argmax(axis=1)]
        if (unknown := np.isnan(scores).any(axis=1)).any():
            labels = labels.astype(object)
            labels[unknown] = np.nan
        return labels


def _require(estimator: object, y: Any) -> None:
    if y is None:
        kind = type(estimator).__name__
        raise ValueError(f"{kind} requires y to be passed, but the target y is None.")


def _weights(sample_weight: Any, rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    given = _data.floats(sample_weight, "sample_weight")
    weights: Floats = check_array(
        given if given.ndim else np.full(rows, given),
        ensure_2d=False,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, but X has {rows} rows")
    if not weights.any():
        raise ValueError("every sample weight is zero")
    return weights


def _target_names(y: Any, count: int) -> list[str]:
    """The names of a series or of a data frame's columns, or else `y`, or `y0`, `y1` and so on."""
    names: list[Any] = _data.column_names(y) or [getattr(y, "name", None)]
    if len(names) == count and all(isinstance(name, str) and name for name in names):
        return names
    return [f"y{target}" for target in range(count)] if count > 1 else ["y"]


def _text(label: object) -> str:
    """A label as the command line would read it, for which 1.0 is 1."""
    return str(int(label) if isinstance(label, float) else label)


def _typed(texts: list[str]) -> NDArray[Any]:
    """A model file holds labels as text. Plain numbers and truth values get their types back."""
    labels: list[Any] = texts
    if all(re.fullmatch(r"0|-?[1-9][0-9]*", text) for text in texts):
        labels = [int(text) for text in texts]
    elif all(re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?", text) for text in texts):
        labels = [float(text) for text in texts]
    elif all(text.lower() in ("true", "false") for text in texts):
        labels = [text.lower() == "true" for text in texts]
    if labels is texts or len(set(labels)) < len(texts):
        return np.array(texts, dtype=object)
    return np.array(labels)
