"""Global minimisation: `minimize`, and `Optimizer` for those who evaluate the points themselves."""

import functools
import os
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from evolute import _caller, _checkpoint, _data, _interrupts
from evolute import _minimize_problem as problem
from evolute._choices import Labels, Points
from evolute._minimize_calls import Calls, table
from evolute._minimize_problem import Array, Bounds, Numbers, Selection
from evolute._native import check_destination, write_file
from evolute._native import minimize as native

Objective = str | Callable[..., Any]


class OptimizeResult(dict[str, Any]):
    """The best that a search found. As in SciPy, each field is both a key and an attribute."""

    __module__ = "evolute"

    x: Points
    """The best point: the least violating if none is feasible; of a front, the best compromise."""
    fun: Any
    """The value at `x`, or an array if there are several objectives. NaN if none was finite."""
    variables: dict[str, Any]
    """`x` by name."""
    success: bool
    """Whether `x` is feasible, has a finite value and did not run away to infinity."""
    message: str
    """Why it is no success, or else why the search ended."""
    stop: str | None
    """`target`, `converged`, `evaluations`, `generations`, `time` or `interrupted`."""
    violation: float
    """The sum of the amounts by which `x` breaks the constraints."""
    nfev: int
    """The points evaluated."""
    nit: int
    """The generations. Passing it as `generations`, with `seed`, repeats the run."""
    pareto_x: Points
    """With several objectives, a row for each point of the Pareto front."""
    pareto_fun: Array
    """The objectives at those points."""
    history: Array
    """Rows of evaluations, and the best feasible value after them."""
    device: str
    seed: int

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __dir__(self) -> list[str]:
        return list(self)

    def __repr__(self) -> str:
        shown = ["message", "success", "fun", "x", "nfev", "nit"]
        shown += ["pareto_fun"] if len(self.pareto_fun) else []
        with np.printoptions(threshold=20):
            lines = (f"{name:>10}: {self[name]}".replace("\n", "\n" + " " * 12) for name in shown)
            return "\n".join(lines)


def _result(fields: dict[str, Any], labels: Labels) -> OptimizeResult:
    values, front, names = np.array(fields["values"]), fields["front"], list(fields["variables"])
    points = labels.decode(labels.encode([fields["x"], *(each["x"] for each in front)], len(names)))
    x = points[0]
    same = ("seed", "success", "message", "stop", "violation", "device")
    return OptimizeResult(
        x=x,
        fun=fields["value"] if len(values) == 1 else values,
        variables=dict(zip(names, x.tolist(), strict=True)),
        nfev=fields["evaluations"],
        nit=fields["generations"],
        pareto_x=points[1:],
        pareto_fun=np.array([point["values"] for point in front]).reshape(-1, len(values)),
        history=np.array(fields["history"], dtype=float).reshape(-1, 2),
        **{name: fields[name] for name in same},
    )


def _options(
    given: dict[str, Any], formulas: list[str], constraints: list[str], objectives: int
) -> tuple[dict[str, Any], Labels]:
    """From the arguments that `minimize` and `Optimizer` share."""
    counts = ("population", "max_evaluations", "generations")
    path, every = given.get("checkpoint"), given.get("checkpoint_every")
    checkpoint = _checkpoint.of(path, every, given.get("resume", False))
    # The run that resumes must have the same seed.
    is_kept = checkpoint or given["history"] is not None
    seed = 0 if is_kept and given["seed"] is None else problem.seed(given["seed"])
    variables, labels = problem.variables(
        *(given[name] for name in ("bounds", "x0", "step", "integer", "log"))
    )
    options = {
        "variables": variables,
        "workers": problem.count("workers", given.get("workers"))
        or _workers(given.get("executor")),
        "formulas": formulas,
        "constraints": constraints,
        "objectives": objectives,
        "tells_constraints": None,
        "max_time": problem.duration(given.get("max_time")),
        "seed": seed,
        "checkpoint": checkpoint,
        "device": given.get("device", "auto"),
        **{name: problem.count(name, given.get(name)) for name in counts},
        **{name: bool(given.get(name)) for name in ("maximize", "noisy", "vectorized")},
        **{name: given[name] for name in ("algorithm", "target", "tolerance", "history")},
    }
    return options, labels


def _workers(executor: Executor | None) -> int:
    """The standard library's executors know their size, though under no public name."""
    return 1 if executor is None else getattr(executor, "_max_workers", os.cpu_count() or 1)


def minimize(
    objective: Objective | Sequence[Objective],
    bounds: Bounds = None,
    algorithm: str = "auto",
    max_evaluations: int | None = None,
    max_time: float | None = None,
    target: float | None = None,
    seed: int | np.random.Generator | None = None,
    vectorized: bool = False,
    *,
    x0: Numbers = None,
    step: Numbers = None,
    integer: Selection = False,
    log: Selection = False,
    constraints: Any = (),
    tolerance: float | None = None,
    n_objectives: int = 1,
    maximize: bool = False,
    noisy: bool = False,
    population: int | None = None,
    generations: int | None = None,
    callback: Callable[[OptimizeResult], object] | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
    history: str | PathLike[str] | None = None,
    on_error: Literal["raise", "skip"] = "raise",
    report: str | PathLike[str] | None = None,
    device: str = "auto",
    n_jobs: int | None = None,
    checkpoint: str | PathLike[str] | None = None,
    checkpoint_every: float | None = None,
    resume: bool = False,
) -> OptimizeResult:
    """Finds the global minimum of a formula or a function.

    >>> minimize("(x - 1)**2 + abs(y)", {"x": (-5, 5), "y": (2, 9)}).x.round(6)
    array([1., 2.])

    With no budget it ends once its restarts keep agreeing, or after 10 seconds. Ctrl-C ends it
    with the best so far. An exception from a function is passed on, with that as its `result`.

    Parameters
    ----------
    objective : a formula, a function of a 1-D array, or a list of either for a Pareto front.
    bounds : a (low, high) pair for each variable, which a formula reads as `x[0]`, `x[1]`...
        Or a dict of names and pairs, where `"w[10]"` is an array. None is no bound, and needs `x0`.
        A `Choice` may stand for a pair.
    algorithm : one of the algorithms' names.
    max_evaluations, max_time, generations : budgets of points, seconds and batches.
    target : stop at a feasible point whose value is this good.
    seed : the source of every random choice. None draws one.
    vectorized : functions take an array of (points, variables), and return a value for each point.
    x0, step : where to begin, and about how far the optimum is from there.
    integer, log : the variables that are whole, or searched by their logarithm: True for all, a
        boolean for each, or a list of names.
    constraints : texts such as `"x + y <= 1"`, or constraints in any of SciPy's forms.
    tolerance : how far from 0 an equality still holds. None is 1e-8 of its own scale, or less.
    n_objectives : how many values the function returns for each point.
    maximize : look for the largest value instead.
    noisy : the objective gives another value each time. `fun` is then a mean of repeats.
    population : the points in a generation. By default the algorithm chooses.
    callback : gets the best so far after each generation, and ends the search by returning True.
    executor : a `concurrent.futures` executor, which evaluates a generation's points side by side.
    workers : how many points models propose at a time. None is the executor's size, or else 1.
    history : a CSV file that keeps each evaluation as it arrives. If it exists, the search goes on
        from its rows, which count toward the budget. A `seed` of None is then 0.
    on_error : "skip" makes a point at which a function raises lose to all others, with a warning.
    report : where to write an HTML page with the convergence and the Pareto front.
    device, n_jobs : where formulas are evaluated, and on how many threads. None is all cores.
    checkpoint, checkpoint_every : keep the state in this file, every 30 seconds by default and when
        the run ends or is stopped. A `seed` of None is then 0.
    resume : go on from the checkpoint, if it exists. Budgets count from the start of the first run.
        The functions are first called at the stored best point, and must give what they gave then.
    """
    given = dict(locals())
    every = list(objective) if isinstance(objective, list | tuple) else [objective]
    formulas = [each for each in every if isinstance(each, str)]
    functions = [each for each in every if callable(each)]
    texts, limits = problem.constraints(constraints)
    columns = problem.count("n_objectives", n_objectives) or 1
    if len(every) not in (len(formulas), len(functions)):
        raise TypeError(
            f"the objective must be a formula, a function or a list of either, not {objective!r}"
        )
    if len(functions) != 1 and columns not in (1, len(every)):
        raise ValueError(f"n_objectives is {columns}, and {len(every)} objectives are given")
    if on_error not in ("raise", "skip"):
        raise ValueError(f'on_error must be "raise" or "skip", not {on_error!r}')
    if executor is not None and (vectorized or not (functions or limits)):
        raise ValueError(
            "an executor takes functions of one point, not vectorized ones or formulas"
        )
    if report is not None and not Path(report).parent.is_dir():
        raise FileNotFoundError(f"there is no folder {Path(report).parent} for the report")
    columns = columns if len(functions) == 1 else 1
    options, labels = _options(given, formulas, texts, len(functions) * columns)
    options["tells_constraints"] = bool(limits)
    if report is not None:
        check_destination(report, "the report", [each for each in (checkpoint, history) if each])

    if functions or limits or callback:
        optimizer = native.Optimizer(options, n_jobs)
        deadline = time.monotonic() + optimizer.seconds()
        calls = Calls(
            functions, columns, limits, vectorized, executor, on_error == "skip", deadline, labels
        )
        with _checkpoint.terminable(checkpoint):
            optimizer.check_resumed(calls.evaluate_or_raise)
            stop = _run(
                optimizer, calls, callback, history is not None and bool(functions or limits)
            )
            fields, raised = optimizer.finish(stop, report is not None), calls.raised
        if calls.skipped:
            fields["notes"].append(
                f"skipped {calls.skipped} points that raised, the first {calls.first_skipped}"
            )
    else:
        with _checkpoint.terminable(checkpoint):
            fields, raised = native.run(options, n_jobs, report is not None)
    result = _result(fields, labels)
    if report is not None and isinstance(raised, KeyboardInterrupt | None):
        try:
            write_file(report, fields["report"].encode())
        except OSError as error:
            raised = error
    if raised is not None and not isinstance(raised, KeyboardInterrupt):
        vars(raised)["result"] = result
        if not np.isnan(result.violation):
            raised.add_note(f"The best so far was {result.fun} at {result.x}: see `.result`.")
        raise raised
    for note in fields["notes"]:
        warnings.warn(note, stacklevel=_caller.stacklevel())
    if raised is not None:
        _interrupts.warn_or_raise(raised, stacklevel=_caller.stacklevel())
    return result


if minimize.__doc__:  # `python -OO` leaves none.
    _names = ", ".join(native.ALGORITHMS)
    minimize.__doc__ = minimize.__doc__.replace("the algorithms' names", _names)


def _run(
    optimizer: native.Optimizer,
    calls: Calls,
    callback: Callable[[OptimizeResult], object] | None,
    keeps_history: bool,
) -> str | None:
    """Asks and tells on the caller's thread. Gives the reason for stopping, or None for its own."""
    if optimizer.is_done() or optimizer.seconds() == 0:
        # It has resumed with no budget left.
        return None if optimizer.is_done() else "time"
    try:
        while True:
            if keeps_history and not calls.vectorized:
                for point, told in calls.one_by_one(optimizer.ask()):
                    optimizer.tell_points(point[: len(told[0])], told)
            else:
                optimizer.tell(*calls.evaluate(optimizer.ask()))
            try:
                halted = calls.raised or (
                    callback and callback(_result(optimizer.result(), calls.labels))
                )
            except StopIteration:
                halted = True
            if halted or optimizer.is_done():
                return "interrupted" if halted else None
            if time.monotonic() >= calls.deadline:
                return "time"
    except BaseException as error:
        calls.raised = error
        return "interrupted"


class Optimizer:
    """A search whose caller evaluates the points. It can be pickled, or keep a history.

    >>> optimizer = Optimizer([(-5, 5)] * 2, max_evaluations=1000)
    >>> while not optimizer.done:
    ...     points = optimizer.ask()
    ...     optimizer.tell(points, ((points - 1) ** 2).sum(axis=1))
    >>> optimizer.result.x.round(6)
    array([1., 1.])

    The arguments are those of `minimize`, but `constraints` takes only texts. Tell it the values of
    any others.
    """

    __module__ = "evolute"

    _labels = Labels({})
    _keeps_history = False

    def __init__(
        self,
        bounds: Bounds = None,
        algorithm: str = "auto",
        *,
        max_evaluations: int | None = None,
        target: float | None = None,
        seed: int | np.random.Generator | None = None,
        x0: Numbers = None,
        step: Numbers = None,
        integer: Selection = False,
        log: Selection = False,
        constraints: str | Sequence[str] = (),
        tolerance: float | None = None,
        n_objectives: int = 1,
        maximize: bool = False,
        noisy: bool = False,
        population: int | None = None,
        history: str | PathLike[str] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        given = dict(locals())
        texts, functions = problem.constraints(constraints)
        if functions:
            raise TypeError("an Optimizer calls no functions: pass the constraints' values to tell")
        self._objectives = problem.count("n_objectives", n_objectives) or 1
        options, self._labels = _options(given, [], texts, self._objectives)
        self._keeps_history = history is not None
        self._n_jobs = n_jobs
        self._native = native.Optimizer(options, n_jobs)
        self._warn()

    def ask(self, count: int | None = None) -> Points:
        """Points to evaluate, a row each. There are none once the budget is spent.

        With a `count` they are so many new ones, or as many as the budget has room for, whether or
        not earlier ones have been told. With none they are those that wait for their values, or
        else as many as the method takes next.
        """
        wanted = problem.count("count", count)
        points = self._native.ask() if wanted is None else self._native.ask_new(wanted)
        if not len(points) and not self.done:
            warnings.warn(
                "no new point can be asked for until those that wait are told: `ask()` gives them, "
                "and NaN is the value of one that is lost",
                stacklevel=2,
            )
        return self._labels.decode(points)

    def tell(
        self,
        points: ArrayLike,
        values: ArrayLike,
        *,
        inequalities: ArrayLike | None = None,
        equalities: ArrayLike | None = None,
    ) -> None:
        """Takes points and their values, with NaN for one that failed. One point may stand alone.

        They may be any of those that were asked for, in any order and however late, or points that
        were not. One that had to be rounded takes the place of the asked point that it is near.
        `inequalities` must be at most 0, and `equalities` 0. Each has a row for each point.
        """
        rows = _in_order(points, self._names)
        told: list[Any] = [values, inequalities, equalities]
        if len(rows) and all(np.ndim(cell) == 0 for cell in rows[:2]):
            rows = [rows]
            told = [None if each is None else [each] for each in told]
        known = self._labels.encode(rows, len(self._names))
        objectives = table("the value", told[0], len(known), self._objectives)
        above, beside = (
            np.empty((len(known), 0)) if each is None else table(name, each, len(known), None)
            for name, each in zip(("inequalities", "equalities"), told[1:], strict=True)
        )
        self._native.tell_points(known, (objectives, above, beside))
        if self._keeps_history:
            self._warn()

    @functools.cached_property
    def _names(self) -> list[str]:
        return self._native.names()

    def _warn(self) -> None:
        for note in self._native.take_notes():
            warnings.warn(note, stacklevel=3)

    @property
    def done(self) -> bool:
        """Whether the target or the budget is reached. With neither, whether restarts agree."""
        return self._native.is_done()

    @property
    def result(self) -> OptimizeResult:
        """The best so far."""
        return _result(self._native.result(), self._labels)

    def __getstate__(self) -> dict[str, Any]:
        if self._keeps_history:
            raise TypeError(
                "an Optimizer with a history is not pickled: make a new one from that file"
            )
        return vars(self) | {"_native": self._native.to_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(
            state, _native=native.Optimizer.from_bytes(state["_native"], state["_n_jobs"])
        )


def _in_order(points: Any, names: list[str]) -> Any:
    """One point or several, with their variables in order. Those that have names go by them."""
    columns = _data.column_names(points)
    keys = list(columns or (points.keys() if hasattr(points, "keys") else []))
    if set(names) <= set(keys):
        values = [points[name] for name in names]
        return list(zip(*values, strict=True)) if columns or np.ndim(values[0]) else values
    if any(isinstance(key, str) for key in keys) and names[0] != "x[0]":
        raise ValueError(f"the points have the names {keys}, and the variables are {names}")
    return points if isinstance(points, list | tuple) else np.asanyarray(points)
