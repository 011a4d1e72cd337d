"""The scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolute._checkpoint import Path
from evolute._data import Floats
from evolute._knowledge import Texts
from evolute._native.search import Model
from evolute._options import RandomState
from evolute._symbolic import SymbolicEstimator, chosen
from evolute._targets import Classification


class SymbolicClassifier(Classification[Model], SymbolicEstimator):
    """Finds short formulas that tell classes apart, under the log loss.

    With two classes the formula is the log odds of the second. With more it has a score for each,
    between commas, and their softmax gives the probabilities.

    Parameters
    ----------
    max_time, generations, model, operators, warm_start, device, n_jobs, random_state, verbose
        As for `SymbolicRegressor`.
    define, costs, no_nest, checkpoint, checkpoint_every, resume, islands, repeatable, client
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

    def __init__(
        self,
        max_time: float | None = None,
        generations: int | None = None,
        *,
        model: str = "tree",
        operators: str | Sequence[str] | None = None,
        max_size: int = 64,
        define: Texts = None,
        costs: Mapping[str, int] | str | None = None,
        no_nest: Texts = None,
        class_weight: Mapping[Any, float] | str | None = None,
        warm_start: bool = False,
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int | None = None,
        checkpoint: Path | None = None,
        checkpoint_every: float | None = None,
        resume: bool = False,
        islands: int | None = None,
        repeatable: bool = False,
        client: Any = None,
    ) -> None:
        self.max_time = max_time
        self.generations = generations
        self.model = model
        self.operators = operators
        self.max_size = max_size
        self.define = define
        self.costs = costs
        self.no_nest = no_nest
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.checkpoint = checkpoint
        self.checkpoint_every = checkpoint_every
        self.resume = resume
        self.islands = islands
        self.repeatable = repeatable
        self.client = client

    def decision_function(self, X: Any, *, size: int | None = None) -> Floats:
        """The formula's values: the log odds of the second class, or a column for each class."""
        scores = self._by_class(self._evaluate(self._rows(X), size))
        return scores[1] - scores[0] if len(scores) == 2 else scores.T

    def predict_proba(self, X: Any, *, size: int | None = None) -> Floats:
        """The probability of each of `classes_` on each row.

        A row on which the formula is NaN gives NaN, and a `RuntimeWarning`.
        """
        scores = self._by_class(self._evaluate(self._rows(X), size))
        top = scores.max(axis=0)
        # An infinite score is a certainty.
        odds = np.exp(np.subtract(scores, top, out=np.zeros_like(scores), where=scores != top))
        probabilities: Floats = (odds / odds.sum(axis=0)).T
        return probabilities

    def predict(self, X: Any, *, size: int | None = None) -> NDArray[Any]:
        """The likeliest class of each row.

        A row on which the formula is NaN gets its class from the most accurate of the shorter
        formulas that is a number there, and a `RuntimeWarning` that says so.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
        size : int, optional
            Use the most accurate formula of at most this size, and not the recommended one.
        """
        rows = self._rows(X)
        scores = self._evaluate(rows, size, "; where it is NaN, a shorter formula gives the class")
        model = self._models[0]
        first = chosen(model, size)
        undefined = np.flatnonzero(np.isnan(scores).any(axis=0))
        undefined = np.setdiff1d(undefined, rows.lacking(first.reads))
        for formula in reversed(model.front()):
            if len(undefined) and formula.cost < first.cost:
                others = np.empty((len(scores), len(undefined)))
                self._compute(formula, rows.matrix[undefined], [], others)
                others[:, np.isin(undefined, rows.lacking(formula.reads))] = np.nan
                scores[:, undefined] = others
                undefined = undefined[np.isnan(others).any(axis=0)]
        return self._likeliest(self._by_class(scores).T)

    def _by_class(self, scores: Floats) -> Floats:
        """A row for each of `classes_`."""
        if len(scores) == 1:
            scores = np.vstack([np.zeros_like(scores), scores])
        return scores[self._order()]
