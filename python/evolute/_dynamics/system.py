"""The estimator `Dynamics`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from evolute import _data, _native, _options
from evolute._calibration import columns, figure
from evolute._checkpoint import Path
from evolute._constants import Constant, of_fields
from evolute._data import Floats
from evolute._dynamics import search
from evolute._dynamics.search import Names
from evolute._native.calibrate import Table
from evolute._native.dynamics import System, Systems, find_system

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Dynamics(BaseEstimator):  # type: ignore[misc]
    """Finds the differential equations of time series, with nothing to tune.

    Its methods that take `size` or `rival` use the best system of at most that size, or the rival
    of that number from 1, in place of the recommended one.

    Args:
        along: The column of the time, as numbers or dates. By default one named `t` or `time`.
        states: The columns that get an equation. By default every other column of numbers.
        inputs: Columns that drive the states, such as a force or the time itself.
        runs: A column that names each row's run.
        derivative: The order of the equations. By default 1, or 2 for a lone state that turns back.
        ignore: Columns to leave out of the states.
        max_time: The most seconds. By default 10, or no limit with `generations`.
        generations: The most generations of search.
        operators: Those to use besides `+ - *`. By default `/,**,sqrt,exp,log,sin,cos,tanh,abs`.
        max_size: The most operators, variables and constants in each equation.
        define: Operators of your own, such as `"hill(a) = a**2/(1 + a**2)"`.
        no_nest: Nestings to forbid, such as `"sin(sin)"`.
        costs: What nodes count towards the size if not 1, such as `{"sin": 3}`.
        units: The columns' units, such as `{"x": "m", "t": "s"}`.
        device: Where the search runs: `auto`, `cpu`, `cuda` or `opencl`.
        n_jobs: The number of threads. By default one for each core.
        random_state: The source of every random choice.
        verbose: Whether to show the progress. By default only where someone is watching.
        checkpoint: A file that keeps the search's state.
        checkpoint_every: The seconds between writes of it.
        resume: Whether to go on from it.
    """

    __module__ = "evolute"

    def __init__(
        self,
        along: str | None = None,
        *,
        states: Names = None,
        inputs: Names = None,
        runs: str | None = None,
        derivative: int | None = None,
        ignore: Names = None,
        max_time: float | None = None,
        generations: int | None = None,
        operators: Names = None,
        max_size: int = 64,
        define: Names = None,
        no_nest: Names = None,
        costs: str | Mapping[str, int] | None = None,
        units: str | Mapping[str, str] | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: _options.RandomState = 0,
        verbose: int | None = None,
        checkpoint: Path | None = None,
        checkpoint_every: float | None = None,
        resume: bool = False,
    ) -> None:
        self.along = along
        self.states = states
        self.inputs = inputs
        self.runs = runs
        self.derivative = derivative
        self.ignore = ignore
        self.max_time = max_time
        self.generations = generations
        self.operators = operators
        self.max_size = max_size
        self.define = define
        self.no_nest = no_nest
        self.costs = costs
        self.units = units
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.checkpoint = checkpoint
        self.checkpoint_every = checkpoint_every
        self.resume = resume

    def fit(self, data: Any) -> Self:
        """Search a dict of arrays or a data frame, or a list of those with a run each.

        Ctrl-C ends the search with a warning, and keeps the best so far.
        """
        parameters = self.get_params()
        parameters["seed"] = _options.seed(parameters.pop("random_state"), self.checkpoint)
        parameters["runs"] = search.runs_column(data, self.runs)
        rows = search.table(data, parameters["runs"], [self.along, self.states, self.inputs])
        self._systems = search.run(find_system, rows, parameters)
        self._table: Table | None = rows
        fields = self._fields()
        search.warn(fields["notes"] + fields["warnings"])
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_systems" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model file's text, and not the rows."""
        state: dict[str, Any] = self.get_params()
        return state | ({"model": self._systems.to_json()} if self.__sklearn_is_fitted__() else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A parameter that is newer than the pickle takes its default.
        self.__dict__.update(
            vars(type(self)(**{key: state[key] for key in state.keys() - {"model"}}))
        )
        if "model" in state:
            self._systems = Systems.from_json(state["model"])
            self._table = None

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a model file, which `save` or the command's `--out` wrote."""
        systems = Systems.load(path)
        model = cls(systems.fields()["along"])
        model._systems = systems
        model._table = None
        return model

    def save(self, path: Path) -> None:
        """Write a model file, which the command's `simulate` and `export` read too."""
        self._fitted().save(path)

    def _fitted(self) -> Systems:
        check_is_fitted(self)
        return self._systems

    def _fields(self) -> dict[str, Any]:
        return self._fitted().fields()

    def _system(self, size: int | None, rival: int | None) -> System:
        return self._fitted().system(_options.count(size, "size"), _options.count(rival, "rival"))

    @property
    def equations_(self) -> dict[str, str]:
        """The formula for each measured state's derivative, of the order `derivative_`."""
        return dict(self._fields()["equations"])

    @property
    def derivative_(self) -> int:
        """The order of the equations: 1 or 2."""
        return int(self._fields()["derivative"])

    @property
    def states_(self) -> list[str]:
        """The names of the states in formulas, and then any velocities, such as `x_dot`."""
        return list(self._fields()["states"])

    @property
    def constants_(self) -> list[Constant]:
        """The constants that were fitted, with their standard errors."""
        return of_fields(self._fields())

    @property
    def front_(self) -> list[dict[str, Any]]:
        """The best system of each size: its `equations`, `size`, `r2` and more."""
        return list(self._fields()["front"])

    @property
    def rivals_(self) -> list[dict[str, Any]]:
        """Other systems that the data cannot tell from the recommended one."""
        return list(self._fields()["rivals"])

    @property
    def warnings_(self) -> list[str]:
        """Reasons to doubt the equations, such as a region in which the data do not decide them."""
        return list(self._fields()["warnings"])

    def simulate(
        self,
        start: Mapping[str, float] | ArrayLike,
        times: ArrayLike,
        inputs: Mapping[str, ArrayLike] | None = None,
        *,
        size: int | None = None,
        rival: int | None = None,
    ) -> Floats:
        """The states at each of the `times`: a row for each, in the order of `states_`.

        `start` has the states at the first time, by name or in that order. Each of the `inputs` is
        a number, or has a value at each time. After a breakdown the states are NaN, with a warning.
        """
        states, remarks = self._system(size, rival).simulate(self._run(start, times, inputs), None)
        search.warn(remarks)
        return np.column_stack([values for _, values, _ in states])

    def band(
        self,
        start: Mapping[str, float] | ArrayLike,
        times: ArrayLike,
        inputs: Mapping[str, ArrayLike] | None = None,
        *,
        level: float = 0.95,
        size: int | None = None,
        rival: int | None = None,
    ) -> tuple[Floats, Floats]:
        """The lower and upper bounds of that simulation, from the doubt in the constants."""
        states, remarks = self._system(size, rival).simulate(self._run(start, times, inputs), level)
        search.warn(remarks)
        bounds = np.column_stack([bounds for _, _, bounds in states])
        return bounds[::2], bounds[1::2]

    def _run(self, start: Any, times: ArrayLike, inputs: Mapping[str, Any] | None) -> Table:
        """One run, as the table that the command would be given."""
        fields = self._fields()
        if np.ndim(times) != 1 or not (rows := np.size(times)):
            raise ValueError(
                f"times must be a list of times, and not have the shape {np.shape(times)}"
            )
        given: dict[str, Any] = {fields["along"]: times}
        for name, value in _by_name(start, fields["states"], list(fields["equations"])).items():
            given[name] = np.r_[
                _data.floats(value, f"the start of `{name}`"), np.full(rows - 1, np.nan)
            ]
        for name, values in (inputs or {}).items():
            if name not in fields["inputs"]:
                raise ValueError(f"`{name}` is no input of the model, which has {fields['inputs']}")
            given[name] = values if np.ndim(values) else [values] * rows
        return Table(columns.read(given, given.keys(), []))

    def _rows(self, data: Any) -> Table:
        if data is not None:
            inputs = self._fitted().inputs()
            runs = next((each.column for each in inputs if each.label is not None), None)
            return search.table(data, runs, [each.column for each in inputs if each.label is None])
        check_is_fitted(self)
        if self._table is None:
            raise ValueError("a stored model does not hold its rows: pass them as data")
        return self._table

    def plot(
        self, data: Any = None, *, size: int | None = None, rival: int | None = None
    ) -> "Figure":
        """Draw each state of the fit's rows with its simulation, and the residuals."""
        return figure.draw(self._system(size, rival).figures(self._rows(data)))

    def report(self, path: Path, data: Any = None) -> None:
        """Write one HTML file, which works offline, with the trajectories and a phase portrait."""
        fields = self._fields()
        again = type(self)(**self.get_params()).set_params(
            max_time=None, generations=max(fields["generations"], 1), random_state=fields["seed"]
        )
        page = self._systems.report(self._rows(data), f"evolute.{again!r}.fit(data)")
        _native.write_file(path, page.encode())

    def text(
        self, *, digits: int | None = 4, size: int | None = None, rival: int | None = None
    ) -> str:
        """The equations, a line each. `calibrate` reads the same notation."""
        return "\n".join(self._system(size, rival).lines(_options.count(digits, "digits")))

    def latex(
        self, *, digits: int | None = 4, size: int | None = None, rival: int | None = None
    ) -> str:
        """The equations in LaTeX, with constants to `digits` significant digits, or all if None."""
        return self._system(size, rival).latex(_options.count(digits, "digits"))

    def export(
        self,
        to: str,
        path: Path | None = None,
        *,
        size: int | None = None,
        rival: int | None = None,
    ) -> str:
        """The right sides as `python` for SciPy, as `c`, or as `latex`."""
        contents = self._system(size, rival).export(to)
        if path is not None:
            _native.write_file(path, contents)
        return contents.decode()


def _by_name(start: Any, states: Sequence[str], headers: Sequence[str]) -> dict[str, Any]:
    """`start` as a dict. A row of a data frame may hold other columns too."""
    if hasattr(start, "keys"):
        return {name: start[name] for name in map(str, start.keys()) if name in {*states, *headers}}
    values = np.atleast_1d(start)
    if values.shape != (len(states),):
        raise ValueError(
            f"start needs a value for each of {list(states)}, not the shape {values.shape}"
        )
    return dict(zip(states, values, strict=True))
