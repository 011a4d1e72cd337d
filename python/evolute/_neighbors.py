"""Exact nearest neighbours, and the scikit-learn estimators that predict from them."""

import json
import os
import pathlib
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from evolute import _caller, _data, _features, _inputs, _options
from evolute._black_box import BlackBoxClassifier, BlackBoxEstimator, BlackBoxRegressor, training
from evolute._data import Floats
from evolute._estimator import Path, current, versioned
from evolute._native.learn import BlackBox, Index, run

if TYPE_CHECKING:
    from evolute._native.learn import Options

Found = tuple[Floats, NDArray[np.uintp], list[str]]

# The model file has this field if the fit left out rows of `X` for their missing values.
_LEFT_OUT = "left_out_rows"


class _Searchable(ABC):
    @abstractmethod
    def _search(self, X: Any, k: int) -> Found:
        """The `k` nearest to each row of `X`, or if that is None to each fitted row."""

    @abstractmethod
    def _usual_k(self) -> int: ...

    def _places(self, indices: NDArray[np.intp]) -> NDArray[np.intp]:
        """Where these fitted rows stood in the `X` of the fit."""
        return indices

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
            Positions in the `X` of the fit, which count any rows that it left out.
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
            warnings.warn(note, stacklevel=_caller.stacklevel())
        if X is None:
            others = indices != np.arange(len(indices))[:, None]
            # A row may have so many earlier copies that it is not among its own nearest.
            others[others.all(axis=1), -1] = False
            distances, indices = distances[others].reshape(-1, k), indices[others].reshape(-1, k)
        indices = self._places(indices)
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
            read = {name: _data.column(cells, f"the column {name!r}") for name, cells in pairs}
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
    # For each target's name, the rows of `X` that were left out for a missing value.
    _left_out: Mapping[str, list[int]] = {}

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
        self._left_out = self._incomplete_rows(X, y) if _data.is_frame(X) else {}
        return self

    def _incomplete_rows(self, frame: Any, y: ArrayLike) -> dict[str, list[int]]:
        """The engine says only how many rows it kept, so the frame is read again if some went."""
        found, targets = {}, _data.array(y).reshape(len(frame), -1).T
        for model, target in zip(self._models, targets, strict=True):
            if training(model)["rows"] < len(frame):
                given = _features.columns(self, frame, reset=False)
                rows = _inputs.rows(given, _features.headers(self), model.inputs, is_frame=True)
                has_gap = _data.rows_with_gaps(target)
                has_gap[rows.lacking()] = True
                found[model.target] = np.flatnonzero(has_gap).tolist()
        return found

    def _file(self) -> str:
        text = super()._file()
        if left_out := self._left_out.get(self._models[0].target):
            return json.dumps(json.loads(text) | {_LEFT_OUT: left_out}, indent=2) + "\n"
        return text

    @classmethod
    def load(cls, path: Path) -> Self:
        """A fitted estimator from a file that `save` or `evolute fit --out` wrote."""
        self = super().load(path)
        left_out = json.loads(pathlib.Path(path).read_bytes()).get(_LEFT_OUT, [])
        if not isinstance(left_out, list) or any(type(row) is not int for row in left_out):
            raise ValueError(f"{path} is damaged: `{_LEFT_OUT}` is not a list of rows")
        self._left_out = {self._models[0].target: left_out}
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
            rows = self._finite_rows(X)
            if len(lacking := rows.lacking()):
                raise ValueError(f"row {lacking[0]} of X has a missing value{rows.remark}")
            queries = rows.matrix.astype(np.float64, copy=False)
        return self._models[0].neighbours(queries, k, self.device, _options.jobs(self.n_jobs))

    def _places(self, indices: NDArray[np.intp]) -> NDArray[np.intp]:
        if not (left_out := self._left_out.get(self._models[0].target)):
            return indices
        every = np.arange(self.n_samples_fit_ + len(left_out))
        places: NDArray[np.intp] = np.setdiff1d(every, left_out, assume_unique=True)[indices]
        return places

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
