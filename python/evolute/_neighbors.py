"""Exact nearest neighbours, and the scikit-learn estimators that predict from them."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from evolute import _data, _features, _inputs, _options
from evolute._black_box import BlackBoxClassifier, BlackBoxEstimator, BlackBoxRegressor, training
from evolute._data import Floats
from evolute._estimator import current, versioned
from evolute._native.learn import BlackBox, Index, run

if TYPE_CHECKING:
    from evolute._native.learn import Options

Found = tuple[Floats, NDArray[np.uintp], list[str]]


class _Searchable(ABC):
    @abstractmethod
    def _search(self, X: Any, k: int) -> Found:
        """The `k` nearest to each row of `X`, or if that is None to each fitted row."""

    @abstractmethod
    def _usual_k(self) -> int: ...

    n_samples_fit_: int

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The nearest fitted rows to each row of `X`, by distance and then by index.

        Parameters
        ----------
        X : array-like or data frame of shape (n_queries, n_features), optional
            By default each fitted row, which is then not its own neighbour.
        n_neighbors : int, optional
            In place of the estimator's.
        return_distance : bool, default=True

        Returns
        -------
        distances : ndarray of float64 and shape (n_queries, n_neighbors)
            Only with `return_distance`.
        indices : ndarray of shape (n_queries, n_neighbors)
        """
        check_is_fitted(self)
        k = _options.count(n_neighbors, "n_neighbors") or self._usual_k()
        if X is None and k >= self.n_samples_fit_:
            most = self.n_samples_fit_ - 1
            raise ValueError(f"{k} neighbours were asked for, but each point has {most} others")
        reach = k + (X is None)
        distances, unsigned, notes = self._search(X, reach)
        distances, indices = distances.reshape(-1, reach), unsigned.view(np.intp).reshape(-1, reach)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        if X is None:
            others = indices != np.arange(len(indices))[:, None]
            # A row may have so many earlier copies that it is not among its own nearest.
            others[others.all(axis=1), -1] = False
            distances, indices = distances[others].reshape(-1, k), indices[others].reshape(-1, k)
        return (distances, indices) if return_distance else indices


class NearestNeighbors(_Searchable, BaseEstimator):  # type: ignore[misc]
    """Finds nearest neighbours. The answer is that of a brute force in float64, on every device.

    Parameters
    ----------
    n_neighbors : int, default=5
    metric : {"euclidean", "manhattan", "cosine"}, default="euclidean"
    device : str, default="auto"
        `auto`, `cpu`, `cuda[:N]` or `opencl[:N]`.
    n_jobs : int, optional
        The number of threads. None and -1 are all cores, and -2 is all but one.

    Attributes
    ----------
    n_samples_fit_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> NearestNeighbors(2).fit([[0, 0], [3, 4], [6, 8]]).kneighbors([[6, 8]])
    (array([[0., 5.]]), array([[2, 1]]))
    """

    # Pickles name the class by this, so they do not depend on the package's layout.
    __module__ = "evolute"

    # The columns that held dates or times in the fit.
    _forms: Mapping[str, _data.Form] = {}

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        metric: str = "euclidean",
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.device = device
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: object = None) -> Self:
        """Keep a copy of the rows of `X` to search among. `y` is ignored."""
        self._usual_k()
        before = dict(vars(self))
        try:
            self._points = np.array(self._rows(X, reset=True), order="C")
            self.n_samples_fit_ = len(self._points)
            self._opened: tuple[object, Index] | None = None
            self._index()
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise
        return self

    def _rows(self, X: Any, *, reset: bool) -> NDArray[Any]:
        """The engine looks for NaN, and says where it is."""
        given, forms = _features.columns(self, X, reset=reset), {}
        if isinstance(given, np.ndarray) and given.dtype.kind in _data.REAL_KINDS:
            rows = given.T
        else:
            pairs = zip(_features.headers(self), given, strict=True)
            read = {header: _inputs.for_fit(cells, header, None, []) for header, cells in pairs}
            rows = np.column_stack([column.values for column in read.values()])
            forms = {header: column.form for header, column in read.items() if column.form}
        if reset:
            self._forms = forms
        for header, form in forms.items():
            _inputs.check_form(header, form, self._forms.get(header))
        return _inputs.as_floats(rows)

    def _index(self) -> Index:
        """It is kept, since a GPU is slow to open and load."""
        metric = check_scalar(self.metric, "metric", str)
        key = metric, check_scalar(self.device, "device", str), os.getpid()
        if self._opened is None or self._opened[0] != key:
            self._opened = key, Index(self._points, metric, self.device, _options.jobs(self.n_jobs))
        return self._opened[1]

    def _usual_k(self) -> int:
        return _options.whole(self.n_neighbors, "n_neighbors", 1)

    def _search(self, X: Any, k: int) -> Found:
        queries = self._points if X is None else self._rows(X, reset=False)
        return self._index().search(self._points, queries, k, _options.jobs(self.n_jobs))

    def __getstate__(self) -> dict[str, Any]:
        return versioned(vars(self)) | ({"_opened": None} if "_opened" in vars(self) else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(vars(type(self)()), **current(state))


class NeighborsEstimator(_Searchable, BlackBoxEstimator):
    # The places in `X` of the rows that it keeps, if some had a missing value.
    _kept: NDArray[np.uintp] | None = None

    def __init__(
        self,
        n_neighbors: int | str = 5,
        *,
        weights: str = "uniform",
        metric: str = "euclidean",
        scale: bool = False,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.scale = scale
        self.device = device
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Keep the rows of `X` and their `y`, and pick the number of neighbours if it is "auto"."""
        if self.weights not in ("uniform", "distance"):
            raise ValueError(f'weights must be "uniform" or "distance", not {self.weights!r}')
        given = self.n_neighbors
        options: Options = {
            "method": {
                "k": None if given == "auto" else _options.whole(given, "n_neighbors", 1),
                "metric": check_scalar(self.metric, "metric", str),
                "scaled": bool(check_scalar(self.scale, "scale", (bool, np.bool_))),
                "by_distance": self.weights == "distance",
            },
            "seconds": None,
            "epochs": None,
            "seed": 0,
            "device": check_scalar(self.device, "device", str),
            "balanced": False,
            "checkpoint": None,
            "n_jobs": _options.jobs(self.n_jobs),
        }
        self._fit((X, y, None), lambda tables: run(tables, options, lambda *_: None))
        self._kept = None
        if _data.is_frame(X) and self.n_samples_fit_ < len(X):
            has_gap = _data.rows_with_gaps(_data.array(y).reshape(len(X), -1)[:, :1])
            has_gap[self._rows(X).lacking(range(len(self._models[0].inputs)))] = True
            self._kept = np.flatnonzero(~has_gap).astype(np.uintp)
        return self

    @property
    def n_neighbors_(self) -> Any:
        """The number of neighbours that vote."""
        return self._each(lambda model: training(model)["chosen"])

    @property
    def n_samples_fit_(self) -> int:  # type: ignore[override]
        """The number of rows that it keeps."""
        check_is_fitted(self)
        return int(training(self._models[0])["rows"])

    def _predicts_on(self) -> str:
        return self.device

    def _usual_k(self) -> int:
        return int(np.max(self.n_neighbors_))

    def _search(self, X: Any, k: int) -> Found:
        queries = None
        if X is not None:
            matrix, missing = self._finite_rows(X)
            if missing is not None and missing.any():
                raise ValueError(f"row {missing.any(axis=1).argmax()} of X has a missing value")
            queries = matrix.astype(np.float64, copy=False)
        n_jobs = _options.jobs(self.n_jobs)
        distances, indices, notes = self._models[0].neighbours(queries, k, self.device, n_jobs)
        return distances, indices if self._kept is None else self._kept[indices], notes

    @classmethod
    def _parameters(cls, model: BlackBox) -> dict[str, Any]:
        method = training(model)["method"]["knn"]
        return {
            "n_neighbors": method["neighbours"] or "auto",
            "weights": "distance" if method["by_distance"] else "uniform",
            "metric": method["metric"],
            "scale": method["scaled"],
        }


class KNeighborsRegressor(BlackBoxRegressor, NeighborsEstimator):
    """Predicts the mean of the nearest rows' targets.

    The defaults are scikit-learn's. `evolute fit --model knn` is `n_neighbors="auto", scale=True`.

    Parameters
    ----------
    n_neighbors : int or "auto", default=5
        With "auto", the number up to 100 with the least leave-one-out error.
    weights : {"uniform", "distance"}, default="uniform"
        Whether all votes count alike, or each as 1 over its distance.
    metric : {"euclidean", "manhattan", "cosine"}, default="euclidean"
    scale : bool, default=False
        Whether each column is first divided by its standard deviation.
    device, n_jobs
        As for `NearestNeighbors`.

    Attributes
    ----------
    n_neighbors_ : int
    training_ : dict
        How it was fitted, such as the R2 on rows that were left out, `expected_score`.
    estimators_ : list of KNeighborsRegressor
        A regressor for each target. With several, `n_neighbors_` and `training_` are lists.
    n_samples_fit_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> KNeighborsRegressor(2).fit([[0], [1], [2], [3]], [0, 0, 1, 1]).predict([[1.5]])
    array([0.5])
    """

    __module__ = "evolute"


class KNeighborsClassifier(BlackBoxClassifier, NeighborsEstimator):
    """Predicts the commonest class of the nearest rows.

    A tie goes to the class with the nearer neighbour, whose probability is raised by one bit to
    say so. The parameters, and the attributes besides `classes_`, are as for `KNeighborsRegressor`.

    Examples
    --------
    >>> KNeighborsClassifier(2).fit([[0], [1], [3]], ["a", "b", "a"]).predict([[0.9]]).tolist()
    ['b']
    """

    __module__ = "evolute"

    class_weight = None
