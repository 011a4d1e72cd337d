"""Writes a plain NumPy function as a formula, by calling it with names in place of numbers.

A formula has exact slopes, is searched by its structure, and can be saved and typeset. Only a
function that can have no effect but its result is traced, and its formula is checked against it.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from numbers import Real
from types import FunctionType, ModuleType
from typing import Any, NoReturn, TypeAlias

import numpy as np

from evolute._kernel import kernel

Operand: TypeAlias = "Traced | float"

_MOST_CHARACTERS = 4000
_PURE_MODULES = {"math", "numpy", "scipy", "scipy.special"}
_PURE_BUILTINS = {"abs", "enumerate", "len", "pow", "range", "reversed", "sum", "tuple", "zip"}
_AS_NAMED = (
    "sqrt exp log log10 sin cos tan arcsin arccos arctan sinh cosh tanh absolute fabs sign erf"
    " erfc gamma j0 j1"
)
# These are ufuncs of NumPy and of `scipy.special`, by name.
_FORMS = {name: name + "({})" for name in _AS_NAMED.split()} | {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({}*{})",
    "divide": "({}/{})",
    "power": "({}**{})",
    "float_power": "({}**{})",
    "negative": "(-{})",
    "positive": "{}",
    "square": "({}**2)",
    "reciprocal": "(1/{})",
    "hypot": "sqrt({}**2 + {}**2)",
    "exp2": "(2**{})",
    "log2": "(log({})/log(2))",
    "deg2rad": "({}*pi/180)",
    "radians": "({}*pi/180)",
    "minimum": "min({}, {})",
    "maximum": "max({}, {})",
    "expit": "(1/(1 + exp(-{})))",
    "gammaln": "lgamma({})",
    "voigt_profile": "voigt({}, {}, {})",
}
_COMPARISONS = {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
_COMPARISONS |= {"equal": "==", "not_equal": "!="}


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """An array that is known by its formula. A comparison also keeps its `condition`."""

    def __init__(self, text: str, condition: str | None = None) -> None:
        if len(text) > _MOST_CHARACTERS:
            raise TypeError("the formula is too long")
        self.text = text
        self.condition = condition

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **more: Any) -> Any:
        # `y += 1` comes with `out`, and Python binds the result to the name.
        if method != "__call__" or more.keys() - {"out"}:
            return NotImplemented
        texts = [_text(operand) for operand in operands]
        if ufunc.__name__ in _COMPARISONS:
            condition = f" {_COMPARISONS[ufunc.__name__]} ".join(texts)
            return Traced(f"where({condition}, 1, 0)", condition)
        return Traced(_FORMS[ufunc.__name__].format(*texts))

    def __array_function__(
        self, function: Any, _: Any, operands: Sequence[Any], more: dict[str, Any]
    ) -> Any:
        if function is np.where and operands[0].condition:
            condition, chosen, other = operands
            return Traced(f"where({condition.condition}, {_text(chosen)}, {_text(other)})")
        return {np.zeros_like: 0.0, np.ones_like: 1.0}[function]

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("it has no values")

    def __bool__(self) -> NoReturn:
        raise TypeError("it has no values")


def _text(operand: Any) -> str:
    if isinstance(operand, Traced):
        return operand.text
    if not isinstance(operand, Real) or not math.isfinite(operand):
        raise TypeError("only finite numbers can stand in a formula")
    return "pi" if operand == math.pi else f"({float(operand)!r})"


def _is_pure(value: Any, seen: set[Any]) -> bool:
    """Whether all that it reads from outside is numbers, mathematics and such functions."""
    if isinstance(value, ModuleType):
        return value.__name__ in _PURE_MODULES
    if not isinstance(value, FunctionType):
        return isinstance(value, Real | np.ufunc) or value is np.where
    if value in seen:
        return True
    seen.add(value)
    names, codes = set[str](), [value.__code__]
    while codes:
        code = codes.pop()
        names.update(code.co_names)
        codes.extend(filter(inspect.iscode, code.co_consts))
    builtins: dict[str, Any] = value.__builtins__
    outside = [value.__globals__[name] for name in names & value.__globals__.keys()]
    outside += [cell.cell_contents for cell in value.__closure__ or ()]
    # A name such as `abs` may be one of NumPy's too.
    has_pure_builtins = all(
        name in _PURE_BUILTINS or hasattr(np, name) for name in names & builtins.keys()
    )
    return has_pure_builtins and all(_is_pure(each, seen) for each in outside)


def formulas(
    function: Callable[..., Any],
    outputs: Callable[[dict[str, Any]], Sequence[Any]],
    names: Sequence[str],
) -> list[str] | None:
    """A formula for each of the `outputs` of a function of these `names`, if it can be traced."""
    try:
        if not _is_pure(function, set()):
            return None
        texts = [_text(output) for output in outputs({name: Traced(name) for name in names})]
        compiled = [kernel(text, device="cpu") for text in texts]
        if {name for each in compiled for name in each.arguments} != set(names):
            return None
        rng = np.random.default_rng(0)
        values = {name: rng.uniform(0.2, 2, 64) for name in names}
        with np.errstate(all="ignore"):
            expected = outputs({name: column.copy() for name, column in values.items()})
        for each, wanted in zip(compiled, expected, strict=True):
            got = each(**{name: values[name] for name in each.arguments})
            if not np.isfinite(got).any() or not np.allclose(got, wanted, 1e-9, 0, equal_nan=True):
                return None
    except Exception:
        # Whatever the cause, the function can still be called with numbers.
        return None
    return texts
