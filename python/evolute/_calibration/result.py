"""A fitted model: its estimates, and what can be done with it."""

import copy
import html
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

import numpy as np

from evolute import _data, _native
from evolute._calibration import columns, figure
from evolute._calibration.function import ModelFunction
from evolute._data import Floats
from evolute._native.calibrate import Fitted, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Path: TypeAlias = str | PathLike[str]

# The matrices of so many parameters take 200 MB each.
_MOST_IN_MATRICES = 5000
_MOST_SHOWN = 40


class Solved(NamedTuple):
    """The input that gives each target, and the ends of its interval."""

    value: Floats
    lower: Floats
    upper: Floats


def _warn(remarks: Sequence[str]) -> None:
    """Warns the caller of a method."""
    for remark in remarks:
        warnings.warn(remark, stacklevel=3)


@dataclass(frozen=True, kw_only=True, repr=False)
class Calibration:
    """A model's parameters at their best fit, and all that is known of their errors.

    Its methods take `data` as `calibrate` does, where a single value serves for every row. A model
    of one input also takes a plain array. A model of several outputs needs a `target`.
    """

    __module__ = "evolute"

    parameters: dict[str, float]
    """One that differs by group has an entry for each label, such as `a[north]`."""
    standard_errors: dict[str, float | None]
    """`None` for a parameter that is at a bound, or that the data do not determine."""
    rss: float
    """The sum of the squared residuals, each times its row's weight."""
    r2: float
    formula: str
    """With every digit of the values in place of the parameters that all rows share."""
    target: str
    rows: int
    degrees_of_freedom: int
    warnings: list[str]
    """Reasons to doubt the values, such as parameters that the data cannot tell apart."""
    generations: int
    """With the seed, this count repeats the run."""
    stop: str
    """`converged`, `stalled`, `time`, `generations` or `interrupted`."""
    equation: str = ""
    """The model, with the names of its parameters."""
    derived: dict[str, float] = field(default_factory=dict)
    """Their errors and intervals stand with those of the parameters."""
    intervals: dict[str, tuple[float, float] | None] = field(default_factory=dict)
    """Each holds the truth with the probability `level`."""
    profiled: list[str] = field(default_factory=list)
    """These intervals follow the profile likelihood, since the standard error would mislead."""
    level: float = 0.95
    chi_squared: float | None = None
    """There is one if the noise is known, from error bars or for counts."""
    reduced_chi_squared: float | None = None
    p_value: float | None = None
    aic: float | None = None
    aicc: float | None = None
    bic: float | None = None
    loss: float | None = None
    """The mean of the loss, if one was given."""
    lack_of_fit: dict[str, Any] | None = None
    """The F test against replicates, if there are any."""
    noise: dict[str, Any] | None = None
    outputs: list[dict[str, Any]] = field(default_factory=list)
    weight: float = 1.0
    """Its share of the evidence among the candidates."""
    rivals: list["Calibration"] = field(default_factory=list)
    """The other candidates, of which the best comes first."""

    @classmethod
    def _of(
        cls,
        fitted: Fitted,
        table: Table | None = None,
        functions: Sequence[ModelFunction] = (),
        arguments: Mapping[str, str] | None = None,
    ) -> Self:
        """The rows, the functions and the `arguments` of the fit last until it is stored."""
        known = fitted.fields()
        known["rivals"] = [cls._of(rival, table, functions, arguments) for rival in fitted.rivals()]
        fit = cls(**{each.name: known[each.name] for each in fields(cls)})
        vars(fit).update(_fitted=fitted, _table=table, _functions=functions, _arguments=arguments)
        return fit

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a model file, which `save` or the command's `--out` wrote."""
        return cls._of(Fitted.load(path))

    def save(self, path: Path) -> None:
        """Write a model file, which the command's `predict` and `export` read too."""
        self._model().save(path)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Unlike a pickle, a copy keeps the rows and any function."""
        copied = copy.copy(self)
        for each in fields(self):
            vars(copied)[each.name] = copy.deepcopy(getattr(self, each.name), memo)
        return copied

    def __copy__(self) -> Self:
        copied = object.__new__(type(self))
        vars(copied).update(vars(self))
        return copied

    def __getstate__(self) -> dict[str, Any]:
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        return state | ({"model": self._model().to_json()} if "_fitted" in vars(self) else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "model" in state:
            vars(self)["_fitted"] = Fitted.from_json(state["model"])
        # A field that is newer than the pickle takes its default.
        given = {each.name: state[each.name] for each in fields(self) if each.name in state}
        vars(self).update(vars(type(self)(**given)))

    def _model(self, target: str | None = None) -> Fitted:
        fitted: Fitted | None = vars(self).get("_fitted")
        if fitted is None:
            raise ValueError("this calibration holds only its estimates: fit it again for more")
        return fitted if target is None else fitted.output(target)

    @property
    def covariance(self) -> Floats:
        """The covariances, in the order of `parameters`."""
        return self._matrix(range(len(self.parameters)), is_correlation=False)

    @property
    def correlation(self) -> Floats:
        """The correlations, in the order of `parameters`."""
        return self._matrix(range(len(self.parameters)), is_correlation=True)

    def covariance_of(self, *names: str) -> Floats:
        """The covariances of only these parameters."""
        places = {name: place for place, name in enumerate(self.parameters)}
        if unknown := [name for name in names if name not in places]:
            raise ValueError(f"`{unknown[0]}` is no parameter")
        return self._matrix([places[name] for name in names], is_correlation=False)

    def _matrix(self, places: Sequence[int], is_correlation: bool) -> Floats:
        if len(places) > _MOST_IN_MATRICES:
            raise ValueError(
                f"a matrix has at most {_MOST_IN_MATRICES} parameters, not {len(places)}: "
                "choose some with covariance_of()"
            )
        return self._model().matrix(places, is_correlation).reshape(len(places), len(places))

    def _read(self, data: Any, only: str | None = None) -> Table:
        """A plain array is the column `only`, or else the one input."""
        inputs = self._model().inputs()
        headers = list(dict.fromkeys(each.column for each in inputs))
        given = columns.by_header(data)
        if given is None:
            if len(headers) != 1:
                listed = ", ".join(f"`{header}`" for header in headers)
                raise TypeError(f"the model reads {listed}, so data must be a dict or a data frame")
            given = {only or headers[0]: data}
        rows = max((len(cells) for cells in given.values() if np.ndim(cells)), default=1)
        given = {name: cells if np.ndim(cells) else [cells] * rows for name, cells in given.items()}
        labelled = [each.column for each in inputs if each.label is not None]
        return Table(columns.read(given, [*headers, *([only] if only else [])], labelled))

    @contextmanager
    def _calling(self, may_fail: bool = False) -> Iterator[None]:
        with ExitStack() as calls:
            for function in vars(self).get("_functions", ()):
                calls.enter_context(function.in_use(may_fail))
            yield

    def predict(self, data: Any, *, target: str | None = None) -> Floats:
        """The model's value on each row. It is NaN for a group that the fit never saw."""
        with self._calling():
            values, remarks = self._model(target).predict(self._read(data))
        _warn(remarks)
        return values

    def band(
        self, data: Any, level: float | None = None, *, target: str | None = None
    ) -> tuple[Floats, Floats]:
        """The lower and upper bounds that hold the mean on each row, at the fit's own `level`."""
        return self._bounds(data, level, target, of_mean=True)

    def predict_interval(
        self, data: Any, level: float | None = None, *, target: str | None = None
    ) -> tuple[Floats, Floats]:
        """The same bounds for a new observation."""
        return self._bounds(data, level, target, of_mean=False)

    def _bounds(
        self, data: Any, level: float | None, target: str | None, of_mean: bool
    ) -> tuple[Floats, Floats]:
        level = self.level if level is None else level
        with self._calling():
            bounds = self._model(target).bounds(self._read(data), level, of_mean)
        return bounds[::2], bounds[1::2]

    def solve(
        self,
        data: Any,
        column: str | None = None,
        level: float | None = None,
        *,
        exact: bool = False,
        target: str | None = None,
    ) -> Solved:
        """The value of the input `column` at which the curve gives each row's target.

        Each target is a new observation, unless it is `exact`. A plain array holds the targets. A
        value is NaN, with a warning, where the curve never reaches its target or reaches it twice.
        """
        model = self._model(target)
        if column is None:
            numeric = [each.column for each in model.inputs() if each.label is None]
            if len(numeric) != 1:
                raise ValueError(f"name the column to solve for, which is one of {numeric}")
            column = numeric[0]
        table = self._read(data, only=target or self.target)
        level = self.level if level is None else level
        with self._calling(may_fail=True):
            (values, remarks), bounds = model.solve(table, column, level, exact)
        _warn(remarks)
        return Solved(values, bounds[::2], bounds[1::2])

    def simulate(self, data: Any, *, band: float | None = None) -> dict[str, Floats]:
        """Every state of its differential equations on each row, measured or not.

        A run starts from the states that its first row has, and otherwise from the model's own.
        With a `band` such as 0.95, each state `x` also has `x lower` and `x upper`.
        """
        states, remarks = self._model().simulate(self._read(data), band)
        _warn(remarks)
        simulated = {}
        for name, values, bounds in states:
            simulated[name] = values
            if band is not None:
                simulated |= {f"{name} lower": bounds[::2], f"{name} upper": bounds[1::2]}
        return simulated

    def _rows(self, data: Any) -> Table:
        table: Table | None = vars(self).get("_table") if data is None else self._read(data)
        if table is None:
            raise ValueError("a stored calibration does not hold its rows: pass them as data")
        return table

    def plot(self, data: Any = None, *, groups: Any = ()) -> "Figure":
        """Draw the rows with their error bars, the curve with its band, and the residuals.

        The rows are by default those of the fit. `groups` chooses some labels.
        """
        labels = [columns.label(group) for group in _data.array(groups).reshape(-1).tolist()]
        with self._calling(may_fail=True):
            outputs = self._model().figures(self._rows(data), labels)
        return figure.draw(outputs)

    def report(self, path: Path, data: Any = None) -> None:
        """Write one HTML file, which works offline, with the table and the figure."""
        rivals = [rival._model() for rival in self.rivals]
        with self._calling(may_fail=True):
            page = self._model().report(self._rows(data), self._code(), rivals)
        _native.write_file(path, page.encode())

    def _code(self) -> str | None:
        """The call that repeats the fit, if it was made in Python."""
        if (known := vars(self).get("_arguments")) is None:
            return None
        arguments = dict(known)
        if self.stop != "converged":
            arguments.pop("max_time", None)
            arguments["generations"] = max(self.generations, 1)
        words = [arguments.pop("formula"), arguments.pop("data")]
        words += [f"{name}={value}" for name, value in arguments.items()]
        return f"evolute.calibrate({', '.join(words)})"

    def latex(self, *, digits: int | None = None) -> str:
        """The equation above a table of the estimates. By default each error sets the digits."""
        if digits is not None and digits < 1:
            raise ValueError(f"digits must be at least 1, not {digits}")
        return self._model().latex(digits)

    def export(self, to: str, path: Path | None = None, *, target: str | None = None) -> Any:
        """The model as `c`, `rust`, `python`, `latex` or `excel` text, or as `onnx` bytes."""
        contents = self._model(target).export(to)
        if path is not None:
            _native.write_file(path, contents)
        return contents if to == "onnx" else contents.decode()

    def _shown(self) -> tuple[list[list[str]], list[str]]:
        """The rows of a table of the estimates under its header, and the lines that follow it."""
        rows = self._model().rounded()
        header = ["", "value", "standard error", f"{100 * self.level:g}% interval"]
        more = [f"And {len(rows) - _MOST_SHOWN} more."] if len(rows) > _MOST_SHOWN else []
        ranking = [
            f"Weight {fit.weight:.3f}, AICc {fit.aicc:.2f}: {fit.equation}"
            for fit in ([self, *self.rivals] if self.rivals else [])
        ]
        doubts = [f"Warning: {warning}." for warning in self.warnings]
        return [header, *rows[:_MOST_SHOWN]], more + self._model().remarks() + ranking + doubts

    def __repr__(self) -> str:
        if "_fitted" not in vars(self):
            return f"Calibration(formula={self.formula!r}, parameters={self.parameters!r})"
        rows, lines = self._shown()
        widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
        table = [
            f"{name:{widths[0]}}  {value:>{widths[1]}}  {error:>{widths[2]}}  {interval}".rstrip()
            for name, value, error, interval in rows
        ]
        return "\n".join([self.equation, *table, *lines])

    def _repr_html_(self) -> str | None:
        if "_fitted" not in vars(self):
            return None
        (header, *rows), lines = self._shown()
        cells = ["".join(f"<th>{html.escape(text)}</th>" for text in header)]
        cells += ["".join(f"<td>{html.escape(text)}</td>" for text in row) for row in rows]
        table = "".join(f"<tr>{row}</tr>" for row in cells)
        paragraphs = "".join(f"<p>{html.escape(line)}</p>" for line in lines)
        return f"<p><code>{html.escape(self.equation)}</code></p><table>{table}</table>{paragraphs}"
