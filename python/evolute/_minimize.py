"""Global minimisation: `minimize`, and `Optimizer` for those who evaluate the points themselves."""

import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from evolute import _checkpoint, _data, _interrupts
from evolute import _minimize_problem as problem
from evolute._minimize_calls import Calls, table
from evolute._minimize_problem import Array, Bounds, Numbers, Selection
from evolute._native import check_destination, write_file
from evolute._native import minimize as native

Objective = str | Callable[..., Any]


class OptimizeResult(dict[str, Any]):
    """The best that a search found. As in SciPy, each field is both a key and an attribute."""

    __module__ = "evolute"

    x: Array
    """The best point: the least violating if none is feasible; of a front, the best compromise."""
    fun: Any
    """The value at `x`, or an array if there are several objectives. NaN if none was finite."""
    variables: dict[str, float]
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
    pareto_x: Array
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


def _result(fields: dict[str, Any]) -> OptimizeResult:
    x, values, front = np.array(fields["x"]), np.array(fields["values"]), fields["front"]
    same = ("seed", "success", "message", "stop", "violation", "device")
    return OptimizeResult(
        x=x,
        fun=fields["value"] if len(values) == 1 else values,
        variables=fields["variables"],
        nfev=fields["evaluations"],
        nit=fields["generations"],
        pareto_x=np.array([point["x"] for point in front]).reshape(-1, len(x)),
        pareto_fun=np.array([point["values"] for point in front]).reshape(-1, len(values)),
        history=np.array(fields["history"], dtype=float).reshape(-1, 2),
        **{name: fields[name] for name in same},
    )


def _options(
    given: dict[str, Any], formulas: list[str], constraints: list[str], objectives: int
) -> dict[str, Any]:
    """From the arguments that `minimize` and `Optimizer` share."""
    counts = ("population", "max_evaluations", "generations")
    path, every = given.get("checkpoint"), given.get("checkpoint_every")
    checkpoint = _checkpoint.of(path, every, given.get("resume", False))
    # The run that resumes must have the same seed.
    seed = 0 if checkpoint and given["seed"] is None else problem.seed(given["seed"])
    return {
        "variables": problem.variables(
            *(given[name] for name in ("bounds", "x0", "step", "integer", "log"))
        ),
        "formulas": formulas,
        "constraints": constraints,
        "objectives": objectives,
        "max_time": problem.duration(given.get("max_time")),
        "seed": seed,
        "checkpoint": checkpoint,
        "device": given.get("device", "auto"),
        **{name: problem.count(name, given.get(name)) for name in counts},
        **{name: bool(given[name]) for name in ("maximize", "noisy")},
        **{name: given[name] for name in ("algorithm", "target", "tolerance")},
    }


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
    options = _options(given, formulas, texts, len(functions) * columns)
    if report is not None:
        check_destination(report, "the report", [] if checkpoint is None else [checkpoint])

    if functions or limits or callback:
        optimizer = native.Optimizer(options, n_jobs)
        deadline = time.monotonic() + optimizer.seconds()
        calls = Calls(
            functions, columns, limits, vectorized, executor, on_error == "skip", deadline
        )
        with _checkpoint.terminable(checkpoint):
            optimizer.check_resumed(calls.evaluate_or_raise)
            stop = _run(optimizer, calls, callback)
            fields, raised = optimizer.finish(stop, report is not None), calls.raised
        if calls.skipped:
            fields["notes"].append(
                f"skipped {calls.skipped} points that raised, the first {calls.first_skipped}"
            )
    else:
        with _checkpoint.terminable(checkpoint):
            fields, raised = native.run(options, n_jobs, report is not None)
    result = _result(fields)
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
        warnings.warn(note, stacklevel=2)
    if raised is not None:
        _interrupts.warn_or_raise(raised, stacklevel=2)
    return result


if minimize.__doc__:  # `python -OO` leaves none.
    _names = ", ".join(native.ALGORITHMS)
    minimize.__doc__ = minimize.__doc__.replace("the algorithms' names", _names)


def _run(
    optimizer: native.Optimizer,
    calls: Calls,
    callback: Callable[[OptimizeResult], object] | None,
) -> str | None:
    """Asks and tells on the caller's thread. Gives the reason for stopping, or None for its own."""
    if optimizer.is_done() or optimizer.seconds() == 0:
        # It has resumed with no budget left.
        return None if optimizer.is_done() else "time"
    try:
        while True:
            optimizer.tell(*calls.evaluate(optimizer.ask()))
            try:
                halted = calls.raised or (callback and callback(_result(optimizer.result())))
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
    """A search whose caller evaluates the points. It can be pickled at any moment.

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
        n_jobs: int | None = None,
    ) -> None:
        given = dict(locals())
        texts, functions = problem.constraints(constraints)
        if functions:
            raise TypeError("an Optimizer calls no functions: pass the constraints' values to tell")
        self._objectives = problem.count("n_objectives", n_objectives) or 1
        options = _options(given, [], texts, self._objectives)
        self._n_jobs = n_jobs
        self._native = native.Optimizer(options, n_jobs)

    def ask(self) -> Array:
        """The points to evaluate, a row each. Their number varies, and is 0 after the budget.

        They stay the same until they are told.
        """
        return self._native.ask()

    def tell(
        self,
        points: ArrayLike,
        values: ArrayLike,
        *,
        inequalities: ArrayLike | None = None,
        equalities: ArrayLike | None = None,
    ) -> None:
        """Takes all the asked points, in any order, and their values: NaN for one that failed.

        `inequalities` must be at most 0, and `equalities` 0. Each has a row for each point.
        """
        asked = self._native.asked()
        if not len(asked):
            raise ValueError("no points are waiting for values: ask first")
        order = _order(asked, _data.floats(points, "points"))
        tables = [table("the value", values, len(asked), self._objectives)]
        for name, given in (("inequalities", inequalities), ("equalities", equalities)):
            tables.append(
                np.empty((len(asked), 0)) if given is None else table(name, given, len(asked), None)
            )
        self._native.tell(*(each[order] for each in tables))

    @property
    def done(self) -> bool:
        """Whether the target or the budget is reached. With neither, whether restarts agree."""
        return self._native.is_done()

    @property
    def result(self) -> OptimizeResult:
        """The best so far."""
        return _result(self._native.result())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_native": self._native.to_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(
            state, _native=native.Optimizer.from_bytes(state["_native"], state["_n_jobs"])
        )


def _order(asked: Array, points: Array) -> slice | list[int]:
    """Where each asked point is among `points`."""
    if points.shape != asked.shape:
        raise ValueError(
            f"the points have the shape {points.shape}, and those asked for {asked.shape}"
        )
    if np.array_equal(points, asked):
        return slice(None)
    rows = defaultdict(list)
    for row, point in enumerate(points):
        rows[point.tobytes()].append(row)
    try:
        return [rows[point.tobytes()].pop() for point in asked]
    except IndexError:
        raise ValueError("the points are not those that were last asked for") from None
