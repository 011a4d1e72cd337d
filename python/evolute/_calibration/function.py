"""A model that is a Python function: its signature, and its calls from the engine."""

import inspect
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np

from evolute import _data
from evolute._calibration import columns, tracing
from evolute._calibration.watchdog import TooSlow, Watchdog
from evolute._data import Floats

# A function that has raised on so many calls, and returned on none, is broken.
_MOST_FAILURES = 1000
_FLOAT = np.dtype(np.float64)


class ModelFunction:
    """Each argument that names a column is an input, and the others are parameters.

    An `ArithmeticError` or a `ValueError` says that the parameters are outside its domain. So does
    a result of the wrong shape, which is what a solver gives when it fails. Any other exception is
    kept, ends its calls, and is raised by `check`.
    """

    def __init__(
        self, function: Callable[..., Any], headers: Collection[str], targets: Sequence[str]
    ) -> None:
        self.function = function
        self.name: str = getattr(function, "__name__", type(function).__name__)
        self.targets = list(targets)
        self.inputs: list[str] = []
        self.parameters: list[str] = []
        self.starts: dict[str, float] = {}
        self.positional: list[str] = []
        self.notes: list[str] = []
        self.watchdog = Watchdog()
        known = {name for header in headers for name in columns.names_of(header)}
        for name, argument in inspect.signature(function).parameters.items():
            default = argument.default
            is_number = isinstance(default, Real) and not isinstance(default, bool)
            if argument.kind is argument.VAR_POSITIONAL:
                raise TypeError(f"the function `{self.name}` must name its parameters, not *{name}")
            if argument.kind is argument.VAR_KEYWORD:
                continue
            if argument.kind is argument.POSITIONAL_ONLY:
                self.positional.append(name)
            if name == "sigma" and name in known and self.inputs:
                known.remove(name)
                self.notes.append(
                    f"took `sigma` as a parameter of `{self.name}`, not as the column"
                )
            if name in known:
                self.inputs.append(name)
            elif default is argument.empty or (is_number and not self._is_bound(name)):
                self.parameters.append(name)
                if is_number:
                    self.starts[name] = float(default)
        if not self.inputs:
            raise ValueError(
                f"no argument of the function `{self.name}` is a column of the data, which has "
                + ", ".join(
                    f"`{header if header.isidentifier() else columns.identifier(header)}`"
                    for header in headers
                )
                + ": name its inputs as their columns are named"
            )
        if not self.parameters:
            raise ValueError(f"the function `{self.name}` has no parameter to fit")
        self.fault: Exception | None = None
        self.first_failure: Exception | None = None
        self.last_failure: Exception | None = None
        self.failures = 0
        self.has_returned = False

    def _is_bound(self, name: str) -> bool:
        """Whether `functools.partial` has given it a value."""
        return name in getattr(self.function, "keywords", {})

    def outputs(self, arguments: dict[str, Any]) -> Sequence[Any]:
        if self.positional:
            named = dict(arguments)
            positional = [named.pop(name) for name in self.positional if name in named]
            returned = self.function(*positional, **named)
        else:
            returned = self.function(**arguments)
        if len(self.targets) < 2:
            return [returned]
        if isinstance(returned, Mapping):
            return [returned[target] for target in self.targets]
        return list(returned) if np.iterable(returned) else [returned]

    def equations(self, read: Sequence[columns.Column]) -> str | None:
        """The same model as a formula, if it can be traced. That is checked on the columns."""
        values = {name: each.values for each in read for name in columns.names_of(each.header)}
        inputs = {name: values[name] for name in self.inputs}
        texts = tracing.formulas(self.function, self.outputs, inputs, self.parameters)
        if texts is None or len(texts) != max(len(self.targets), 1):
            return None
        sides = [f"{target} = " for target in self.targets] or [""]
        return "; ".join(side + text for side, text in zip(sides, texts, strict=True))

    def __call__(self, output: int, inputs: list[Floats], parameters: Floats) -> Floats | None:
        if self.fault is not None:
            return None
        arguments = dict(zip(self.inputs, inputs, strict=True))
        for place, name in enumerate(self.parameters):
            arguments[name] = parameters[place]

        def call() -> Floats:
            with np.errstate(all="ignore"):
                return self._checked(self.outputs(arguments), output, len(inputs[0]))

        try:
            values = self.watchdog.run(call, lambda values: math.isfinite(values[-1]))
        except TooSlow:
            return None
        except Exception as error:
            given = ", ".join(f"{name}={arguments[name]:.6g}" for name in self.parameters)
            error.add_note(f"the model function `{self.name}` raised this at {given}")
            self.first_failure = self.first_failure or error
            self.last_failure = error
            self.failures += 1
            if not isinstance(error, ArithmeticError | ValueError):
                self.fault = error
            elif self.failures >= _MOST_FAILURES and not self.has_returned:
                self.fault = self.first_failure
            return None
        self.has_returned = True
        return values

    def _checked(self, returned: Sequence[Any], output: int, rows: int) -> Floats:
        if len(returned) == max(len(self.targets), 1):
            values: Floats = returned[output]
            if type(values) is np.ndarray and values.shape == (rows,) and values.dtype == _FLOAT:
                return values
        what = f"the result of the function `{self.name}`"
        if len(returned) != max(len(self.targets), 1):
            wanted = f"one for each of the {len(self.targets)} targets"
            raise ValueError(f"{what} has {len(returned)} parts, and not {wanted}")
        values = _data.floats(returned[output], what)
        if values.shape != (rows,):
            raise ValueError(
                f"{what} has the shape {values.shape}, and not ({rows},), a value a row"
            )
        return values

    def check(self) -> None:
        if self.fault is not None:
            raise self.fault

    @contextmanager
    def in_use(self, may_fail: bool) -> Iterator[None]:
        """After the fit, raises what its calls have. Unless it `may_fail`, that is any failure."""
        self.fault = self.last_failure = None
        try:
            yield
        finally:
            if error := self.fault or (None if may_fail else self.last_failure):
                raise error

    def warnings(self) -> Iterator[str]:
        start = f"the function `{self.name}`"
        end = "those values were taken to be outside its domain"
        if (first := self.first_failure) is not None:
            yield f"{start} failed on {self.failures} calls, first with {first!r}; {end}"
        if self.watchdog.ended:
            yield f"{start} was stopped on {self.watchdog.ended} calls that took too long; {end}"
