"""The function `calibrate`, which puts its arguments in the engine's terms."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from evolute import _data, _interrupts
from evolute._calibration import columns
from evolute._calibration.function import ModelFunction
from evolute._calibration.result import Calibration
from evolute._native import calibrate as native

Model: TypeAlias = str | Callable[..., Any]
Texts: TypeAlias = str | Sequence[str]

_USUAL_SECONDS = 10
# In these arguments a list holds no value for each row.
_LISTS = {"formula", "target", "bounds", "derive", "define"}


def calibrate(
    formula: Model | Sequence[Model],
    data: Any,
    target: Texts | None = None,
    *,
    sigma: Any = None,
    x_sigma: Mapping[str, Any] | None = None,
    weights: Any = None,
    noise: str | None = None,
    loss: str | None = None,
    by: Mapping[str, str] | None = None,
    groups: Any = None,
    order: Any = None,
    along: str | None = None,
    runs: Any = None,
    bounds: _data.Bounds | None = None,
    start: Mapping[str, float] | None = None,
    derive: Texts | Mapping[str, str] = (),
    define: Texts = (),
    level: float = 0.95,
    max_time: float | None = None,
    generations: int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Calibration:
    """Fits each name in a model that is no column of `data`, with no starting values.

    Args:
        formula: The model, such as `"a[site]*exp(-t/tau) + c"`, or a function such as
            `lambda t, a, tau: a*np.exp(-t/tau)`. A list of models is ranked on the same rows.
        data: A dict of arrays, or a pandas or Polars frame. Rows with a missing value are left out.
            A date counts in days since 1970-01-01, and a duration in seconds.
        target: The column to fit. By default it is the last that is not another's error. A function
            with several results takes a list.
        sigma: The target's error bars, as one standard deviation: a column, a formula, a number or
            an array. Several targets take a dict. By default a column named as its error serves.
        x_sigma: The same for any inputs, by name. The fit is then one of orthogonal distances.
        weights: A column or an array with each row's weight, where only the ratios are known.
        noise: `even`, which is the default, `proportional`, `counts` or `auto`.
        loss: What a wrong prediction costs, such as `absolute` or `huber`, if not its square.
        by: For a function, the column by whose labels a parameter differs, as in `{"a": "site"}`.
        groups: A column or an array that names each row's batch, whose rows may share an error.
        order: One that puts the rows in order, along which errors may persist.
        along: The column of the time, for differential equations such as `"x' = -k*x"`.
        runs: A column or an array that names each row's run of those. By default the groups serve.
        bounds: `(low, high)` for any parameters. `None` leaves an end open, and a number fixes it.
        start: Values from which to start, which the search may better. A function's defaults serve.
        derive: Quantities to derive with their errors, such as `"half = tau*log(2)"`.
        define: Operators of your own, such as `"gauss(a) = exp(-a**2)"`.
        level: The probability with which each interval holds the truth.
        max_time: The most seconds of search. By default 10, or no limit with `generations`.
        generations: The most generations of search.
        seed: The source of every random choice.
        n_jobs: The number of threads. By default one for each core.
    """
    arguments = dict(locals())
    given = columns.by_header(data)
    if given is None:
        raise TypeError(f"data must be a dict of arrays or a data frame, not {type(data).__name__}")
    if seed < 0 or (generations is not None and generations < 1):
        raise ValueError("seed must be at least 0, and generations at least 1")
    targets = [] if target is None else _texts(target, "target")
    models = list(formula) if isinstance(formula, list | tuple) else [formula]
    if not all(isinstance(model, str) or callable(model) for model in models):
        raise TypeError("the model must be a formula, a function, or a list of those")

    headers = [header for header in given if not (isinstance(sigma, str) and header == sigma)]
    several = targets if len(targets) > 1 else []
    functions = [ModelFunction(model, headers, several) for model in models if callable(model)]
    texts = [model for model in models if isinstance(model, str)]
    words = {word for text in texts for word in re.findall(r"\w+", text)}
    words |= {name for function in functions for name in function.inputs}
    parameters = {name for function in functions for name in function.parameters}
    if unknown := sorted((by or {}).keys() - parameters):
        name = unknown[0]
        raise ValueError(f"`{name}` in `by` is no function's parameter; a formula has {name}[COL]")

    described = _Described(given, taken=(words - {"group"}) | parameters)
    if isinstance(derive, Mapping):
        derive = [f"{name} = {text}" for name, text in derive.items()]
    batches = described.text(groups, "group")
    labelled = described.text(runs, "run")
    options = {
        "target": targets[0] if len(targets) == 1 else None,
        "sigma": described.sigma(sigma),
        "x_sigma": [
            f"{name}={described.text(errors, f'{columns.identifier(name)}_sigma')}"
            for name, errors in (x_sigma or {}).items()
        ],
        "weights": described.text(weights, "weights"),
        "groups": batches,
        "order": described.text(order, "order"),
        "along": described.text(along, "time"),
        "runs": labelled,
        "noise": noise,
        "loss": loss,
        "bounds": _data.range_texts(bounds),
        "starts": _starts(start or {}, functions, _data.ranges(bounds)),
        "derive": _texts(derive, "derive"),
        "define": _texts(define, "define"),
        "level": level,
        "generations": generations,
        "seed": seed,
    }
    groupings = {name.strip() for text in texts for name in re.findall(r"\[([^]]*)]", text)}
    groupings |= {*(by or {}).values(), *filter(None, [batches, labelled])}
    unnamed = [header for header in given if header not in groupings | described.named]
    last = unnamed[-1:] if not targets and not any("=" in text for text in texts) else []
    needed = {*targets, *last, *words, *described.named, *described.read}
    read = columns.read(given | described.added, needed, groupings)
    table = native.Table(read)

    waiting = iter(functions)
    candidates: list[Any] = [
        (model, []) if isinstance(model, str) else _candidate(next(waiting), by or {}, read)
        for model in models
    ]
    fitted = _run(candidates, functions, table, options, max_time, n_jobs)
    fit = Calibration._of(fitted, table, functions, _spelled(arguments))
    notes = fitted.notes() + [note for function in functions for note in function.notes]
    notes += [
        f"took `{column.header}` as {columns.UNITS[column.form]}"
        for column in read
        if column.form and columns.names_of(column.header) & needed
    ]
    fit.warnings.extend(warning for function in functions for warning in function.warnings())
    for note in notes + fit.warnings:
        warnings.warn(note, stacklevel=2)
    return fit


def _run(
    candidates: Sequence[Any],
    functions: Sequence[ModelFunction],
    table: native.Table,
    options: dict[str, Any],
    max_time: float | None,
    n_jobs: int | None,
) -> native.Fitted:
    """Runs the engine, and raises what a function or Ctrl-C has."""

    def check() -> None:
        for function in functions:
            function.check()

    with ExitStack() as watchdogs:
        # A fit that only its generations limit must not depend on the clock.
        if max_time is not None or options["generations"] is None:
            for function in functions:
                watchdogs.enter_context(function.watchdog.watching(max_time or _USUAL_SECONDS))
        try:
            fitted, raised = native.run(candidates, table, options, max_time, n_jobs, check)
        except ValueError as error:
            check()
            failures = [function.first_failure for function in functions if function.first_failure]
            if failures and str(error).startswith("found no values"):
                raise failures[0] from None
            raise
    check()
    if isinstance(raised, KeyboardInterrupt):
        _interrupts.warn_or_raise(raised, stacklevel=3)
    elif raised is not None:
        raise raised
    return fitted


class _Described:
    """What the arguments say of the rows. Each array among them is `added` as a column."""

    def __init__(self, given: Mapping[str, Any], taken: set[str]) -> None:
        self.taken = taken | {name for header in given for name in columns.names_of(header)}
        self.rows = next((len(cells) for cells in given.values() if np.ndim(cells) == 1), 0)
        self.added: dict[str, Any] = {}
        self.named: set[str] = set()
        self.read: set[str] = set()

    def text(self, value: Any, name: str) -> str | None:
        """The text that stands for the value of the argument `name`."""
        if value is None:
            return None
        if isinstance(value, str):
            self.named.add(value)
            self.read.update(re.findall(r"\w+", value))
            return value
        if np.ndim(value) == 0 and name.endswith("sigma"):
            return repr(float(_data.floats(value, name)))
        if np.shape(value) != (self.rows,):
            raise ValueError(
                f"{name} has the shape {np.shape(value)}, but data has {self.rows} rows"
            )
        while name in self.taken:
            name += "_values"
        self.added[name] = value
        self.named.add(name)
        return name

    def sigma(self, sigma: Any) -> str | None:
        if not isinstance(sigma, Mapping):
            return self.text(sigma, "sigma")
        return "; ".join(
            f"{target} = {self.text(errors, f'{columns.identifier(target)}_sigma')}"
            for target, errors in sigma.items()
        )


def _texts(given: Any, name: str) -> list[str]:
    texts = list(given) if isinstance(given, list | tuple) else [given]
    if not all(isinstance(text, str) for text in texts):
        raise TypeError(f"{name} must be a string or a list of strings")
    return texts


def _starts(
    given: Mapping[str, float],
    functions: Sequence[ModelFunction],
    ranges: Mapping[str, tuple[float, float]],
) -> list[str]:
    """A function's default is a start too, unless a bound rules it out."""
    starts = {name: value for function in functions for name, value in function.starts.items()}
    for name, (low, high) in ranges.items():
        parameter = name.partition("[")[0]
        if parameter in starts and not low <= starts[parameter] <= high:
            del starts[parameter]
    starts = {name: value for name, value in starts.items() if np.isfinite(value)}
    starts |= {name: float(_data.floats(given[name], f"the start of `{name}`")) for name in given}
    return [f"{name}={value!r}" for name, value in starts.items()]


def _candidate(
    function: ModelFunction, by: Mapping[str, str], read: Sequence[columns.Column]
) -> Any:
    declared = [f"{name}[{by[name]}]" if name in by else name for name in function.parameters]
    equations = function.equations(read)
    if equations is not None:
        return equations, declared
    return function.name, [function.inputs, declared, function.targets], function


def _spelled(arguments: Mapping[str, Any]) -> dict[str, str]:
    """Each argument that was given, as code. An array stands there by the name of its argument."""

    def spelled(value: Any, name: str) -> str:
        if isinstance(value, Mapping) and name != "data":
            return "{" + ", ".join(f"{key!r}: {spelled(value[key], name)}" for key in value) + "}"
        if isinstance(value, list | tuple) and name in _LISTS:
            return "[" + ", ".join(spelled(item, name) for item in value) + "]"
        if isinstance(value, str | Real | None):
            return repr(value) if isinstance(value, str) else str(value)
        return getattr(value, "__name__", name) if name == "formula" else name

    defaults = {"target": None} | (calibrate.__kwdefaults__ or {})
    return {
        name: spelled(value, name)
        for name, value in arguments.items()
        if name not in defaults or spelled(value, name) != spelled(defaults[name], name)
    }
