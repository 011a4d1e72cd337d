"""The scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from evolute._arrays import Floats, target_names, weights_of
from evolute._estimator import SymbolicEstimator
from evolute._native.search import Model, Table
from evolute._options import RandomState


class SymbolicClassifier(ClassifierMixin, SymbolicEstimator):  # type: ignore[misc]
    """Finds short formulas that tell classes apart, under the log loss.

    With two classes the formula is the log odds of the second. With more it has a score for each,
    between commas, and their softmax gives the probabilities.

    Parameters
    ----------
    max_time, generations, model, operators, warm_start, device, n_jobs, random_state, verbose
        As for `SymbolicRegressor`.
    max_size : int, default=64
        The most operators, variables and constants in each class's score.
    class_weight : dict or "balanced", optional
        A weight for each label, which multiplies `sample_weight`. With "balanced" every class
        counts alike.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels that had any weight, sorted.
    formula_, front_, aliases_, training_, stop_, n_features_in_, feature_names_in_
        As for `SymbolicRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    >>> y = np.where(X[:, 0] * X[:, 1] > 0, "same", "opposite")
    >>> model = SymbolicClassifier(generations=10, random_state=0).fit(X, y)
    >>> model.predict([[0.5, 0.5], [-0.5, 0.5]]).tolist()
    ['same', 'opposite']
    """

    # Pickles name the class by this, so they do not depend on the package's layout.
    __module__ = "evolute"
    _CLASSIFIES = True

    classes_: NDArray[Any]
    # Each of `classes_` as the model spells it.
    _texts: list[str]

    def __init__(
        self,
        max_time: float | None = None,
        generations: int | None = None,
        *,
        model: str = "tree",
        operators: str | Sequence[str] | None = None,
        max_size: int = 64,
        class_weight: Mapping[Any, float] | str | None = None,
        warm_start: bool = False,
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int | None = None,
    ) -> None:
        self.max_time = max_time
        self.generations = generations
        self.model = model
        self.operators = operators
        self.max_size = max_size
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def decision_function(self, X: Any, *, size: int | None = None) -> Floats:
        """The formula's values: the log odds of the second class, or a column for each class."""
        scores = self._by_class(self._evaluate(X, size))
        return scores[1] - scores[0] if len(scores) == 2 else scores.T

    def predict_proba(self, X: Any, *, size: int | None = None) -> Floats:
        """The probability of each of `classes_` on each row.

        A row on which the formula is NaN gives NaN, and a `RuntimeWarning`.
        """
        scores = self._by_class(self._evaluate(X, size))
        top = scores.max(axis=0)
        # An infinite score is a certainty.
        odds = np.exp(np.subtract(scores, top, out=np.zeros_like(scores), where=scores != top))
        probabilities: Floats = (odds / odds.sum(axis=0)).T
        return probabilities

    def predict(self, X: Any, *, size: int | None = None) -> NDArray[Any]:
        """The likeliest class of each row.

        A row on which the formula is NaN gets a `RuntimeWarning`, and the class that the front's
        shortest formula gives it.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
        size : int, optional
            Use the most accurate formula of at most this size, and not the recommended one.
        """
        scores = self._evaluate(X, size)
        if (undefined := np.isnan(scores).any(axis=0)).any():
            scores[:, undefined] = self._evaluate(X, self.front_[0].size)[:, undefined]
        labels: NDArray[Any] = self.classes_[self._by_class(scores).argmax(axis=0)]
        return labels

    def _is_balanced(self) -> bool:
        return self.class_weight == "balanced"

    def _tables(self, X: Any, y: Any, sample_weight: Any, *, reset: bool) -> list[Table]:
        if y is not None and (given := np.asarray(y)).dtype == object:
            for row, label in enumerate(given.flat):
                if not isinstance(label, str) and str(label) in ("None", "nan", "<NA>"):
                    raise ValueError(f"y has a missing label, {label}, in row {row}")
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
        return [self._table(X, (name, positions.astype(np.float64)), sample_weight, named)]

    def _adopt(self, model: Model) -> None:
        self.classes_, order = np.unique(_labels(model.classes), return_index=True)
        self._texts = [model.classes[position] for position in order]
        self.class_weight = "balanced" if self.training_["balanced"] else None

    def _by_class(self, scores: Floats) -> Floats:
        """A row for each of `classes_`. A model puts "2" before "10", and NumPy does not."""
        if len(scores) == 1:
            scores = np.vstack([np.zeros_like(scores), scores])
        return scores[[self._models[0].classes.index(text) for text in self._texts]]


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
