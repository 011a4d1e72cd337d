"""What every estimator shares: tables, a fit that is all or nothing, files and pickles."""

import json
import pathlib
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from os import PathLike
from typing import Any, ClassVar, Generic, Protocol, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite, check_consistent_length
from sklearn.utils.validation import check_is_fitted

from evolute import _caller, _data, _features, _inputs, _interrupts, _native
from evolute._auxiliary import Auxiliary
from evolute._data import Floats
from evolute._inputs import Column
from evolute._native.search import Input, Table

Path: TypeAlias = str | PathLike[str]

_PICKLE_VERSION = 1
# The model file has this field if `X` had columns that are no inputs, such as error bars.
_FEATURE_NAMES = "feature_names"


class NativeModel(Protocol):
    """What the engine fits for one target."""

    @property
    def target(self) -> str: ...
    @property
    def classes(self) -> list[str]: ...
    @property
    def inputs(self) -> list[Input]: ...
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
    def _tables(
        self, X: Any, y: Any, sample_weight: Any, *, reset: bool, auxiliary: Auxiliary | None = None
    ) -> list[Table]:
        """Checks the data, and makes a table for each target."""

    @abstractmethod
    def _adopt(self, model: M, path: Path) -> None:
        """Sets what `_tables` would have learned about the target of the model in this file."""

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
        return list(dict.fromkeys(each.column for each in model.inputs))

    def _is_balanced(self) -> bool:
        return False

    def _read(self, X: Any, *, reset: bool) -> list[Column]:
        """Every column of `X`, for a table. Unless it is `reset`, as the model has read them."""
        given = _features.columns(self, X, reset=reset, least_rows=2)
        columns = self._interpreted(X, given, [] if reset else self._models[0].inputs)
        is_bad = np.isinf if _data.is_frame(X) else lambda values: ~np.isfinite(values)
        for header, (values, _, labels, _) in zip(_features.headers(self), columns, strict=True):
            if is_bad(values).any():
                row = int(is_bad(values).argmax())
                value = "NaN or another missing value" if np.isnan(values[row]) else "infinity"
                found = "a missing label" if labels is not None else value
                raise ValueError(f"X has {found} at index {row} of the column {header!r}")
        return columns

    def _interpreted(
        self, X: Any, given: _features.Columns, inputs: Sequence[Input]
    ) -> list[Column]:
        known, template = _inputs.by_header(inputs), getattr(self, "template", None)
        ignore = getattr(self, "ignore", None) or []
        ignore = [ignore] if isinstance(ignore, str) else list(ignore)
        is_frame, categorical = _data.is_frame(X), _data.categorical_places(X)

        def read(place: int, header: str, cells: NDArray[Any]) -> Column:
            if header in known:
                return _inputs.for_model(cells, known[header])
            if is_frame and header not in ignore and f"[{header}]" not in (template or ""):
                return _inputs.for_frame(cells, header, place in categorical)
            return _inputs.for_fit(cells, header, template, ignore)

        pairs = enumerate(zip(_features.headers(self), given, strict=True))
        return [read(place, header, cells) for place, (header, cells) in pairs]

    def _rows(self, X: Any) -> _inputs.Rows:
        """What the models predict from. The caller refuses NaN and infinity."""
        check_is_fitted(self)
        given = _features.columns(self, X, reset=False)
        headers, inputs = _features.headers(self), self._models[0].inputs
        return _inputs.rows(given, headers, inputs, is_frame=_data.is_frame(X))

    def _score_complete(
        self, measure: Callable[..., float], X: Any, y: NDArray[Any], weights: Floats | None
    ) -> float:
        """What `measure` makes of the predictions, on a frame's rows that have one and a target."""
        check_consistent_length(X, y)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*rows have a missing value, and give NaN")
            predicted = self.predict(X)
        kept, remark = ~_data.rows_with_gaps(y), ""
        is_nan = _data.rows_with_gaps(predicted)
        # A prediction is also NaN outside a formula's domain, and such a row is not left out.
        if is_nan.any() and _data.is_frame(X) and self._models[0].inputs:
            rows = self._rows(X)
            lacking, remark = rows.lacking(), rows.remark
            kept[lacking] &= ~is_nan[lacking]
        if not kept.any():
            raise ValueError(f"every row has a missing value, so none can be scored{remark}")
        if not kept.all():
            message = f"left out {np.sum(~kept)} of {len(y)} rows of the score for missing values"
            warnings.warn(message + remark, stacklevel=_caller.stacklevel())
            y, predicted = (np.array(each[kept].tolist()) for each in (y, predicted))
        return float(
            measure(y, predicted, sample_weight=None if weights is None else weights[kept])
        )

    def _finite_rows(self, X: Any) -> _inputs.Rows:
        rows = self._rows(X)
        assert_all_finite(rows.matrix, input_name="X")
        return rows

    def _fit(
        self,
        data: tuple[Any, Any, Any],
        run: Callable[[list[Table]], Outcome[M]],
        *,
        reset: bool = True,
        auxiliary: Auxiliary | None = None,
    ) -> Self:
        """`data` is `X`, `y` and the weights. An error in `run` leaves the estimator as it was."""
        before = dict(vars(self))
        try:
            tables = self._tables(*data, reset=reset, auxiliary=auxiliary)
            found, raised = run(tables)
            self._keep([model for model, _, _ in found])
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise
        stops = [stop for _, stop, _ in found]
        self.stop_ = stops if len(stops) > 1 else stops[0]
        on_reading = getattr(tables[0], "notes", [])
        for note in dict.fromkeys(on_reading + [note for _, _, notes in found for note in notes]):
            warnings.warn(note, stacklevel=_caller.stacklevel())
        if isinstance(raised, KeyboardInterrupt):
            _interrupts.warn_or_raise(raised, stacklevel=_caller.stacklevel())
        elif raised is not None:
            raise raised
        return self

    def _keep(self, models: list[M]) -> None:
        self._models = models

    def save(self, path: Path) -> None:
        """Write the model file, which `load` and the command line read."""
        _native.write_file(path, self._file().encode())

    def _file(self) -> str:
        model, headers = self._only("save"), _features.headers(self)
        text = model.to_json()
        if headers == self._columns(model):
            return text
        return json.dumps(json.loads(text) | {_FEATURE_NAMES: headers}, indent=2) + "\n"

    @classmethod
    def load(cls, path: Path) -> Self:
        """A fitted estimator from a file that `save` or `evolute fit --out` wrote."""
        model = cls._MODEL.load(path)
        if (holder := cls._holder(model)) not in (base.__name__ for base in cls.__mro__):
            raise ValueError(f"{path} holds another kind of model: use {holder}.load")
        self = cls(**cls._parameters(model))
        needed = cls._columns(model)
        columns = json.loads(pathlib.Path(path).read_bytes()).get(_FEATURE_NAMES, needed)
        if not isinstance(columns, list) or any(name not in columns for name in needed):
            raise ValueError(f"{path} is damaged: `{_FEATURE_NAMES}` lacks some of its inputs")
        self.n_features_in_ = len(columns)
        if columns != _features.headers(self):
            self.feature_names_in_ = np.array(columns, dtype=object)
        self._models = [model]
        self._adopt(model, path)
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

    def _table(
        self,
        columns: list[Column],
        name: str,
        target: Column,
        weights: Floats | None,
        auxiliary: Auxiliary,
        sigma_header: str = "",
    ) -> Table:
        headers = _features.headers(self)
        name = _unused(name, headers)
        named = {option: _unused(option, [*headers, name]) for option in auxiliary}
        if sigma_header:
            named["sigma"] = sigma_header
        return Table(
            [(header, column.values) for header, column in zip(headers, columns, strict=True)],
            (name, target.values),
            None if weights is None else (_unused("sample_weight", [*headers, name]), weights),
            target.labels,
            {place: column.labels for place, column in enumerate(columns) if column.labels},
            {place: column.form for place, column in enumerate(columns) if column.form},
            {option: (named[option], values) for option, values in auxiliary.items()},
            {place: column.unread for place, column in enumerate(columns) if column.unread},
        )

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


def _unused(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name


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
