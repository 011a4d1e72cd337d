"""What an estimator makes of `y`, whatever its kind of model: numbers, or classes."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from evolute._arrays import Floats, target_names, weights_of
from evolute._estimator import Estimator, M
from evolute._native.search import Table


class Regression(MultiOutputMixin, RegressorMixin, Estimator[M]):  # type: ignore[misc]
    @property
    def estimators_(self) -> list[Self]:
        """A fitted regressor for each target."""
        check_is_fitted(self)
        singles = [copy.copy(self) for _ in self._models]
        for index, (single, model) in enumerate(zip(singles, self._models, strict=True)):
            single._models = [model]
            single._adopt(model)
            if len(singles) > 1:
                single.stop_ = self.stop_[index]
        return singles

    def _tables(self, X: Any, y: Any, sample_weight: Any, *, reset: bool) -> list[Table]:
        X, texts = self._coded(X, reset=reset)
        X, values = validate_data(
            self, X, y, reset=reset, dtype=np.float64, multi_output=True, ensure_min_samples=2
        )
        values = check_array(values, dtype=np.float64, ensure_2d=False, input_name="y")
        targets = values.reshape(len(X), -1).T
        if reset:
            self._target_ndim = values.ndim
            names = target_names(y, len(targets))
        else:
            names = [model.target for model in self._models]
        if len(names) != len(targets):
            raise ValueError(f"y has {len(targets)} targets, but the model has {len(names)}")
        pairs = zip(names, targets, strict=True)
        return [self._table(X, pair, sample_weight, texts=texts) for pair in pairs]

    def _adopt(self, model: M) -> None:
        self._target_ndim = 1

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

    def _tables(self, X: Any, y: Any, sample_weight: Any, *, reset: bool) -> list[Table]:
        if y is not None and (given := np.asarray(y)).dtype == object:
            for row, label in enumerate(given.flat):
                if not isinstance(label, str) and str(label) in ("None", "nan", "<NA>"):
                    raise ValueError(f"y has a missing label, {label}, in row {row}")
        X, inputs = self._coded(X, reset=reset)
        X, labels = validate_data(self, X, y, reset=reset, dtype=np.float64, ensure_min_samples=2)
        check_classification_targets(labels)
        if sample_weight is not None:
            sample_weight = weights_of(sample_weight, len(X))
        if self.class_weight is not None and not self._is_balanced():
            by_class = compute_sample_weight(self.class_weight, labels)
            if not (by_class >= 0).all():
                raise ValueError(f"class_weight must be 0 or above, not {self.class_weight}")
            sample_weight = by_class if sample_weight is None else by_class * sample_weight
        present, positions = np.unique(labels, return_inverse=True)
        weighted = present[np.bincount(positions, sample_weight) > 0]
        if reset:
            if len(weighted) < 2:
                raise ValueError("y has only one class of any weight, and needs two or more")
            self.classes_, self._texts = weighted, [_text(label) for label in weighted.tolist()]
        name = target_names(y, 1)[0] if reset else self._models[0].target
        texts = dict(zip(self.classes_.tolist(), self._texts, strict=True))
        if unknown := [label for label in weighted.tolist() if label not in texts]:
            raise ValueError(f"y has classes that the model does not: {unknown}")
        named = [texts.get(label, _text(label)) for label in present.tolist()]
        return [self._table(X, (name, positions.astype(np.float64)), sample_weight, named, inputs)]

    def _adopt(self, model: M) -> None:
        self.classes_, order = np.unique(_labels(model.classes), return_index=True)
        self._texts = [model.classes[position] for position in order]
        self.class_weight = "balanced" if self.training_["balanced"] else None

    def _order(self) -> list[int]:
        """Where the model has each of `classes_`. It puts "2" before "10", and NumPy does not."""
        return [self._models[0].classes.index(text) for text in self._texts]


def _text(label: object) -> str:
    """A label as the command line would read it, for which 1.0 is 1."""
    return str(int(label) if isinstance(label, float) else label)


def _labels(texts: list[str]) -> NDArray[Any]:
    """A model file holds labels as text. They get the type that pandas would read them as."""
    truths = {"true": True, "false": False}
    for read in (int, float, lambda text: truths[text.lower()]):
        try:
            labels = [read(text) for text in texts]
        except (KeyError, ValueError):
            continue
        if len(set(labels)) == len(texts):
            return np.array(labels)
    return np.array(texts, dtype=object)
