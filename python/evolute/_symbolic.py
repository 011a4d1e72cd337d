"""What the symbolic regressor and classifier share: the search, the front and its exports."""

import copy
import json
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from evolute import (
    _auxiliary,
    _caller,
    _data,
    _features,
    _front,
    _inputs,
    _native,
    _options,
    _running,
    _sympy,
)
from evolute._data import Floats
from evolute._estimator import Estimator, Outcome, Path
from evolute._native.search import Formula, Model, Table, run
from evolute._progress import Callback, Progress

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class SymbolicEstimator(Estimator[Model]):
    """Holds a front of formulas for each target."""

    _MODEL = Model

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
    checkpoint: Path | None
    checkpoint_every: float | None
    resume: bool
    islands: int | None
    repeatable: bool
    client: Any

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        order: ArrayLike | None = None,
        callback: Callback | None = None,
    ) -> Self:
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
        groups : array-like of shape (n_samples,), optional
            Each row's batch, patient or site, as labels of any type. Whole groups are held out,
            so the choice and the stated error hold for new groups.
        order : array-like of shape (n_samples,), optional
            Each row's time, as numbers or dates. The last rows are held out.
        callback : callable, optional
            Is given the front so far, as a list of `Leader`, up to five times a second. If it
            returns True, the search ends with the best that it has.
        """
        return self._search((X, y, sample_weight), None, groups, order, callback=callback)

    def _search(
        self,
        data: tuple[Any, Any, Any],
        sigma: Any,
        groups: Any,
        order: Any,
        *,
        callback: Callback | None = None,
        refit: str | None = None,
    ) -> Self:
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a function of the front, not {callback!r}")
        options = _options.of(self)
        if isinstance(sigma, str):
            options["sigma"] = sigma
        auxiliary = _auxiliary.read(sigma, groups, order)
        starts = self._models if self.warm_start and self.__sklearn_is_fitted__() else []

        def search(tables: list[Table]) -> Outcome[Model]:
            with Progress(self.verbose) as progress, _running.running(self) as running:
                running |= {"refit": refit, "watch": progress.watcher(callback)}
                return run(tables, starts, options, running, progress)

        return self._fit(data, search, reset=not starts, auxiliary=auxiliary)

    def select(self, size: int | None = None, *, rival: int | None = None) -> Self:
        """A copy that uses another formula: in `formula_`, `predict`, the exports and the report.

        Parameters
        ----------
        size : int, optional
            Choose the most accurate formula of at most this size.
        rival : int, optional
            Choose this one of `rivals_`, counted from 1.
        """
        check_is_fitted(self)
        if (size is None) == (rival is None):
            raise ValueError("give one of size and rival, to choose the formula")
        selected = copy.copy(self)
        selected.client = self.client
        selected._models = [
            model.select(_options.whole(size, "size", 1))
            if rival is None
            else model.select_rival(_options.whole(rival, "rival", 1))
            for model in self._models
        ]
        return selected

    @property
    def formula_(self) -> Any:
        """The recommended formula, as a string in Python's syntax with every digit."""
        return self._each(lambda model: model.formula().fields()["formula"])

    @property
    def front_(self) -> Any:
        """A list of `FrontMember`, shortest first, each more accurate than the one before."""
        return self._each(_front.members)

    @property
    def rivals_(self) -> Any:
        """A list of `FrontMember`: short formulas that the data cannot tell from `formula_`."""
        return self._each(_front.rivals)

    @property
    def dependence_(self) -> Any:
        """A dict whose `kind` says how the rows depend on each other, as given or as noticed."""
        return self._each(lambda model: json.loads(model.to_json())["dependence"])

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
        return self._each(lambda model: _sympy.expression(chosen(model, size).expanded().steps()))

    def latex(self, *, size: int | None = None, digits: int | None = 4) -> Any:
        """The formula in LaTeX, with constants to `digits` significant digits, or all if None."""
        digits = _options.count(digits, "digits")
        return self._each(lambda model: chosen(model, size).latex(digits))

    def steps(self, *, size: int | None = None, digits: int | None = None) -> Any:
        """The formula as a list of lines, with an assignment for each value that is used again."""
        digits = _options.count(digits, "digits")
        return self._each(lambda model: chosen(model, size).steps(digits))

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Plot the front, error against size, on `ax` or in a new figure, and return the axes."""
        check_is_fitted(self)
        return _front.plot(self._models, ax)

    def export(
        self,
        to: str,
        path: Path | None = None,
        *,
        size: int | None = None,
        rival: int | None = None,
    ) -> Any:
        """The formula in a form that runs without Evolute: a string, or bytes for ONNX.

        Parameters
        ----------
        to : {"c", "rust", "python", "latex", "excel", "onnx"}
        path : path-like, optional
            Also write it to this file.
        size : int, optional
            Export the most accurate formula of at most this size.
        rival : int, optional
            Export this one of `rivals_`, counted from 1 as by the command's `--rival`.
        """
        contents = chosen(self._only("export"), size, rival).export(to)
        if path is not None:
            _native.write_file(path, contents)
        return contents if to.lower() == "onnx" else contents.decode()

    def report(self, X: Any, y: ArrayLike, path: Path) -> None:
        """Write one HTML file, which works offline, on how the front fits `X` and `y`."""
        model = self._only("report")
        (table,) = self._tables(X, y, None, reset=False)
        training = self.training_
        again = clone(self).set_params(
            max_time=None, generations=training["generations"], random_state=training["seed"]
        )
        again.set_params(checkpoint=None, checkpoint_every=None, resume=False)
        arguments = ["X", "y", *(["sample_weight"] if training["weights"] else [])]
        if "sigma" in training:
            is_array = self._sigma_was_array(model)
            arguments.append("sigma=sigma" if is_array else f"sigma={training['sigma']!r}")
        arguments += [f"{name}={name}" for name in ("groups", "order") if name in training]
        code = f"evolute.{again!r}.fit({', '.join(arguments)})"
        if training.get("is_edited"):
            code = f"evolute.{self!r}.refit({training['template']!r}, {', '.join(arguments)})"
        elif training.get("is_selected"):
            code += "\n# The formula was then chosen with select()."
        _native.write_file(path, model.report(table, code, self.n_jobs).encode())

    def _sigma_was_array(self, model: Model) -> bool:
        """Whether the model's error bars came neither from a formula nor from a column of `X`."""
        sigma: str = json.loads(model.to_json())["training"].get("sigma", "")
        return sigma.isidentifier() and sigma not in _features.headers(self)

    @classmethod
    def _holder(cls, model: Model) -> str:
        return "SymbolicClassifier" if model.classes else "SymbolicRegressor"

    @classmethod
    def _parameters(cls, model: Model) -> dict[str, Any]:
        file = json.loads(model.to_json())
        recorded = _options.SYNTAX.keys() & file["training"].keys() & cls().get_params().keys()
        # These two say how the run went, and not what was asked for.
        names = recorded - {"generations", "device"}
        if file["training"].get("is_edited"):
            names -= {"template", "max_size"}
        return {"model": file["kind"], **{name: file["training"][name] for name in names}}

    def _evaluate(
        self, rows: _inputs.Rows, size: int | None, consequence: str = "", rival: int | None = None
    ) -> Floats:
        """A row of values for each part of each target's formula.

        The warning of rows on which a formula is not finite ends with the `consequence`.
        """
        formulas = [chosen(model, size, rival) for model in self._models]
        values = np.empty((len(formulas), len(formulas[0].parts()), len(rows.matrix)))
        inputs, read = self._models[0].inputs, [place for each in formulas for place in each.reads]
        is_finite = is_within = True
        for formula, out in zip(formulas, values, strict=True):
            bounds = _inputs.bounds(inputs, formula.reads)
            finite, within = self._compute(formula, rows.matrix, bounds, out)
            is_finite, is_within = is_finite and finite, is_within and within
            out[:, rows.lacking(formula.reads)] = np.nan
        lacking = rows.lacking(read)
        rows.warn_of_gaps(len(lacking))
        if not is_within:
            _inputs.warn_of_extrapolation(rows.matrix, inputs, read)
        if not is_finite:
            undefined = np.delete(~np.isfinite(values).all(axis=(0, 1)), lacking)
            if count := np.count_nonzero(undefined):
                message = f"the formula is not finite on {count} of {len(rows.matrix)} rows"
                warnings.warn(
                    message + consequence, RuntimeWarning, stacklevel=_caller.stacklevel()
                )
        return values.reshape(-1, len(rows.matrix))

    def _compute(
        self,
        formula: Formula,
        matrix: NDArray[Any],
        bounds: list[tuple[int, float, float]],
        out: Floats,
    ) -> tuple[bool, bool]:
        """Fills `out`. Gives whether all of it is finite, and whether the inputs keep `bounds`.

        The same pass over the matrix refuses NaN and infinity in it.
        """
        memory, (down, across) = _data.strided(matrix)
        device = _running.device_for_predicting(self)
        return formula.evaluate(memory, (down, across), bounds, out, device, self.n_jobs)

    def __sklearn_clone__(self) -> Self:
        # A connection cannot be copied, so clones share it.
        twin: Self = super(SymbolicEstimator, copy.copy(self)).__sklearn_clone__()
        twin.client = self.client
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return dict(super().__getstate__(), client=_running.address(self.client))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)
        if "text/html" in bundle:
            bundle["text/html"] = self._repr_html_inner()
        return bundle

    def _repr_html_inner(self) -> str:
        if not self.__sklearn_is_fitted__():
            return str(super()._repr_html_inner())
        return "".join(map(_front.html, self._models))


def chosen(model: Model, size: int | None, rival: int | None = None) -> Formula:
    if rival is None:
        return model.formula(_options.count(size, "size"))
    if size is not None:
        raise ValueError("size and rival both choose the formula: give only one of them")
    rivals, number = model.rivals(), _options.whole(rival, "rival", 1)
    if number > len(rivals):
        raise ValueError(f"the model has no rival {number}; it has {len(rivals)}, counted from 1")
    return rivals[number - 1]
