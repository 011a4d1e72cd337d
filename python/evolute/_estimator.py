"""What every estimator shares: tables, a fit that is all or nothing, files and pickles."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any, ClassVar, Generic, Protocol, Self, TypeAlias, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from evolute import _inputs, _native
from evolute._arrays import Floats, unused, weights_of
from evolute._native.search import Table

Path: TypeAlias = str | PathLike[str]

_PICKLE_VERSION = 1


class NativeModel(Protocol):
    """What the engine fits for one target."""

    @property
    def target(self) -> str: ...
    @property
    def classes(self) -> list[str]: ...
    @property
    def inputs(self) -> list[_inputs.Input]: ...
    def to_json(self) -> str: ...


M = TypeVar("M", bound=NativeModel)
# Each target's model, why its run ended and its notes; and what was raised while they ran.
Outcome: TypeAlias = tuple[list[tuple[M, str, list[str]]], BaseException | None]


class Estimator(BaseEstimator, ABC, Generic[M]):  # type: ignore[misc]
    """Holds a model for each target. Wherever there are several, results are lists."""

    # The class of its models.
    _MODEL: ClassVar[Any]
    _models: list[M]

    @abstractmethod
    def _tables(self, X: Any, y: Any, sample_weight: Any, *, reset: bool) -> list[Table]:
        """Checks the data, and makes a table for each target."""

    @abstractmethod
    def _adopt(self, model: M) -> None:
        """Sets what `_tables` would have learned about the target."""

    @classmethod
    @abstractmethod
    def _holder(cls, model: M) -> str:
        """The name of the public class that holds such a model."""

    @classmethod
    @abstractmethod
    def _parameters(cls, model: M) -> dict[str, Any]:
        """The parameters that a model file remembers."""

    @classmethod
    def _columns(cls, model: M) -> list[str]:
        """The headers of the `X` that a model was fitted to."""
        return list(dict.fromkeys(column for _, column, _, _ in model.inputs))

    def _is_balanced(self) -> bool:
        return False

    def _coded(self, X: Any, *, reset: bool) -> tuple[Any, _inputs.Texts]:
        """`X` in numbers, and the labels that those of some columns stand for.

        Text is an error, as in scikit-learn, unless a parameter or the model gives it a meaning.
        """
        inputs = [] if reset else self._models[0].inputs
        template, ignore = getattr(self, "template", None), getattr(self, "ignore", None)
        if template is None and ignore is None and _inputs.are_numbers(inputs):
            _inputs.refuse_text(X)
            return X, {}
        return _inputs.coded(X, template or "", inputs)

    def _matrix(self, X: Any, **checks: Any) -> Any:
        """A column for each input of the model. `checks` apply if those are the columns of `X`."""
        check_is_fitted(self)
        inputs, headers = self._models[0].inputs, self._headers()
        if _inputs.are_numbers(inputs) and [column for _, column, _, _ in inputs] == headers:
            return validate_data(self, X, reset=False, **checks)
        X, texts = self._coded(X, reset=False)
        X = validate_data(self, X, reset=False, dtype=np.float64)
        return _inputs.matrix(X, texts, headers, inputs)

    def _fit(
        self,
        data: tuple[Any, Any, Any],
        run: Callable[[list[Table]], Outcome[M]],
        *,
        reset: bool = True,
    ) -> Self:
        """`data` is `X`, `y` and the weights. An error in `run` leaves the estimator as it was."""
        before = dict(vars(self))
        try:
            found, raised = run(self._tables(*data, reset=reset))
            self._models = [model for model, _, _ in found]
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise
        stops = [stop for _, stop, _ in found]
        self.stop_ = stops if len(stops) > 1 else stops[0]
        for note in dict.fromkeys(note for _, _, notes in found for note in notes):
            warnings.warn(note, stacklevel=3)
        if isinstance(raised, KeyboardInterrupt):
            warnings.warn("the search was interrupted; the best so far is kept", stacklevel=3)
        elif raised is not None:
            raise raised
        return self

    def save(self, path: Path) -> None:
        """Write the model file, which `load` and the command line read."""
        _native.write_file(path, self._only("save").to_json().encode())

    @classmethod
    def load(cls, path: Path) -> Self:
        """A fitted estimator from a file that `save` or `evolute fit --out` wrote."""
        model = cls._MODEL.load(path)
        if (holder := cls._holder(model)) not in (base.__name__ for base in cls.__mro__):
            raise ValueError(f"{path} holds another kind of model: use {holder}.load")
        self = cls(**cls._parameters(model))
        columns = cls._columns(model)
        self.n_features_in_ = len(columns)
        if columns != self._headers():
            self.feature_names_in_ = np.array(columns, dtype=object)
        self._models = [model]
        self._adopt(model)
        return self

    def _each(self, describe: Callable[[M], Any]) -> Any:
        check_is_fitted(self)
        described = [describe(model) for model in self._models]
        return described if len(described) > 1 else described[0]

    def _only(self, method: str) -> M:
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
        texts: _inputs.Texts | None = None,
    ) -> Table:
        headers = self._headers()
        name = unused(target[0], headers)
        weights = None
        if sample_weight is not None:
            weights = unused("sample_weight", [*headers, name]), weights_of(sample_weight, len(X))
        inputs = list(zip(headers, X.T, strict=True))
        return Table(inputs, (name, target[1]), weights, labels, texts)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_models")

    def __getstate__(self) -> dict[str, Any]:
        state = versioned(vars(self))
        if "_models" in state:
            state["_models"] = [model.to_json() for model in self._models]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = current(state)
        if "_models" in state:
            state["_models"] = [self._MODEL.from_json(text) for text in state["_models"]]
        # A parameter that is newer than the pickle takes its default.
        self.__dict__.update(vars(type(self)()), **state)


def versioned(state: Mapping[str, Any]) -> dict[str, Any]:
    return dict(state, _pickle_version=_PICKLE_VERSION)


def current(state: dict[str, Any]) -> dict[str, Any]:
    """A pickle's state without its version, which must be one that is known."""
    state = dict(state)
    if (version := state.pop("_pickle_version")) > _PICKLE_VERSION:
        raise ValueError(
            f"the pickle has version {version}, and this Evolute reads up to version "
            f"{_PICKLE_VERSION}: upgrade Evolute"
        )
    return state
