"""What the regressor and the classifier share: the search, the front, files and pickles."""

import json
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from evolute import _front, _native, _options, _sympy
from evolute._arrays import Floats, span, unused, weights_of
from evolute._native.search import Formula, Model, Table, run
from evolute._progress import Progress

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Path: TypeAlias = str | PathLike[str]

_PICKLE_VERSION = 1
_FLOATS = (np.float64, np.float32)


class SymbolicEstimator(BaseEstimator, ABC):  # type: ignore[misc]
    """Holds a model for each target. Wherever there are several, results are lists."""

    _CLASSIFIES: ClassVar[bool]
    _models: list[Model]

    max_time: float | None
    generations: int | None
    model: str
    operators: str | Sequence[str] | None
    max_size: int
    warm_start: bool
    device: str
    n_jobs: int | None
    random_state: _options.RandomState
    verbose: int | None

    @abstractmethod
    def _tables(self, X: Any, y: Any, sample_weight: Any, *, reset: bool) -> list[Table]:
        """Checks the data, and makes a table for each target."""

    @abstractmethod
    def _adopt(self, model: Model) -> None:
        """Sets what `_tables` would have learned about the target."""

    def _is_balanced(self) -> bool:
        return False

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Search for formulas that predict `y` from the columns of `X`.

        Ctrl-C ends the search with a warning, and keeps the best formulas so far. So does the
        failure of a device, which raises `RuntimeError`. Any other error leaves the estimator
        as it was.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            Formulas use a data frame's column names, and otherwise `x0`, `x1` and so on.
        y : array-like of shape (n_samples,), or (n_samples, n_targets) in a regression
        sample_weight : array-like of shape (n_samples,), optional
            Each row's weight in the loss, such as 1 over its variance.
        """
        options = _options.of(self)
        starts = self._models if self.warm_start and self.__sklearn_is_fitted__() else []
        before = dict(vars(self))
        try:
            tables = self._tables(X, y, sample_weight, reset=not starts)
            with Progress(self.verbose) as progress:
                found, raised = run(tables, starts, options, progress)
            self._models = [model for model, _, _ in found]
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise
        stops = [stop for _, stop, _ in found]
        self.stop_ = stops if len(stops) > 1 else stops[0]
        for note in dict.fromkeys(note for _, _, notes in found for note in notes):
            warnings.warn(note, stacklevel=2)
        if isinstance(raised, KeyboardInterrupt):
            warnings.warn("the search was interrupted; the best so far is kept", stacklevel=2)
        elif raised is not None:
            raise raised
        return self

    @property
    def formula_(self) -> Any:
        """The recommended formula, as a string in Python's syntax with every digit."""
        return self._each(lambda model: ", ".join(model.formula().parts()))

    @property
    def front_(self) -> Any:
        """A list of `FrontMember`, shortest first, each more accurate than the one before."""
        return self._each(_front.members)

    @property
    def aliases_(self) -> dict[str, str]:
        """The columns that go by another name in formulas, by that name."""
        check_is_fitted(self)
        return _front.aliases(self._models[0])

    @property
    def training_(self) -> Any:
        """A dict of how it was fitted: `seed`, `generations`, `expected_loss` and more."""
        return self._each(lambda model: json.loads(model.to_json())["training"])

    def sympy(self, *, size: int | None = None) -> Any:
        """The formula as a SymPy expression, or a list of scores for three classes or more.

        `size` picks the most accurate formula of at most that size, as in `predict`.
        """
        return self._each(lambda model: _sympy.expression(_formula(model, size).steps()))

    def latex(self, *, size: int | None = None, digits: int | None = 4) -> Any:
        """The formula in LaTeX, with constants to `digits` significant digits, or all if None."""
        digits = _options.count(digits, "digits")
        return self._each(lambda model: _formula(model, size).latex(digits))

    def steps(self, *, size: int | None = None, digits: int | None = None) -> Any:
        """The formula as a list of lines, with an assignment for each value that is used again."""
        digits = _options.count(digits, "digits")
        return self._each(lambda model: _formula(model, size).steps(digits))

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Plot the front, error against size, on `ax` or in a new figure, and return the axes."""
        check_is_fitted(self)
        return _front.plot(self._models, ax)

    def export(self, to: str, path: Path | None = None, *, size: int | None = None) -> Any:
        """The formula in a form that runs without Evolute: a string, or bytes for ONNX.

        Parameters
        ----------
        to : {"c", "rust", "python", "latex", "excel", "onnx"}
        path : path-like, optional
            Also write it to this file.
        size : int, optional
            Export the most accurate formula of at most this size.
        """
        contents = _formula(self._only("export"), size).export(to)
        if path is not None:
            _native.write_file(path, contents)
        return contents if to == "onnx" else contents.decode()

    def report(self, X: Any, y: ArrayLike, path: Path) -> None:
        """Write one HTML file, which works offline, on how the front fits `X` and `y`."""
        model = self._only("report")
        (table,) = self._tables(X, y, None, reset=False)
        training = self.training_
        again = clone(self).set_params(
            max_time=None, generations=training["generations"], random_state=training["seed"]
        )
        weights = ", sample_weight" if training["weights"] else ""
        code = f"evolute.{again!r}.fit(X, y{weights})"
        _native.write_file(path, model.report(table, code, self.n_jobs).encode())

    def save(self, path: Path) -> None:
        """Write the model file, which `load` and the command line read."""
        _native.write_file(path, self._only("save").to_json().encode())

    @classmethod
    def load(cls, path: Path) -> Self:
        """A fitted estimator from a file that `save` or `evolute fit --out` wrote."""
        model = Model.load(path)
        if bool(model.classes) != cls._CLASSIFIES:
            other = "SymbolicClassifier" if model.classes else "SymbolicRegressor"
            raise ValueError(f"{path} holds another kind of model: use {other}.load")
        file = json.loads(model.to_json())
        training = file["training"]
        self = cls(
            model=file["kind"], operators=training["operators"], max_size=training["max_size"]
        )
        columns = [column for _, column in model.inputs]
        self.n_features_in_ = len(columns)
        if columns != self._headers():
            self.feature_names_in_ = np.array(columns, dtype=object)
        self._models = [model]
        self._adopt(model)
        return self

    def _each(self, describe: Callable[[Model], Any]) -> Any:
        check_is_fitted(self)
        described = [describe(model) for model in self._models]
        return described if len(described) > 1 else described[0]

    def _only(self, method: str) -> Model:
        check_is_fitted(self)
        if len(self._models) > 1:
            raise ValueError(f"there are several targets: call {method} on each of estimators_")
        return self._models[0]

    def _headers(self) -> list[str]:
        numbered = (f"x{column}" for column in range(self.n_features_in_))
        return [str(name) for name in getattr(self, "feature_names_in_", numbered)]

    def _table(
        self,
        X: Floats,
        target: tuple[str, Floats],
        sample_weight: Any,
        labels: list[str] | None = None,
    ) -> Table:
        headers = self._headers()
        name = unused(target[0], headers)
        weights = None
        if sample_weight is not None:
            weights = unused("sample_weight", [*headers, name]), weights_of(sample_weight, len(X))
        return Table(list(zip(headers, X.T, strict=True)), (name, target[1]), weights, labels)

    def _evaluate(self, X: Any, size: int | None) -> Floats:
        """A row of values for each part of each target's formula."""
        check_is_fitted(self)
        formulas = [_formula(model, size) for model in self._models]
        # The engine looks for NaN in the pass that computes the formula.
        X = validate_data(self, X, reset=False, dtype=_FLOATS, ensure_all_finite=False)
        memory, strides = span(X)
        values = np.empty((len(formulas), len(formulas[0].parts()), len(X)))
        if sum(
            formula.evaluate(memory, strides, out, self.device, self.n_jobs)
            for formula, out in zip(formulas, values, strict=True)
        ):
            rows = np.count_nonzero(~np.isfinite(values).all(axis=(0, 1)))
            message = f"the formula is not finite on {rows} of {len(X)} rows"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return values.reshape(-1, len(X))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_models")

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self), _pickle_version=_PICKLE_VERSION)
        if "_models" in state:
            state["_models"] = [model.to_json() for model in self._models]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (version := state.pop("_pickle_version")) > _PICKLE_VERSION:
            raise ValueError(
                f"the pickle has version {version}, and this Evolute reads up to version "
                f"{_PICKLE_VERSION}: upgrade Evolute"
            )
        if "_models" in state:
            state["_models"] = [Model.from_json(text) for text in state["_models"]]
        # A parameter that is newer than the pickle takes its default.
        self.__dict__.update(vars(type(self)()), **state)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)
        if "text/html" in bundle:
            bundle["text/html"] = self._repr_html_inner()
        return bundle

    def _repr_html_inner(self) -> str:
        if not self.__sklearn_is_fitted__():
            return str(super()._repr_html_inner())
        return "".join(map(_front.html, self._models))


def _formula(model: Model, size: int | None) -> Formula:
    return model.formula(_options.count(size, "size"))
