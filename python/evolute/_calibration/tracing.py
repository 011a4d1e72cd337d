"""Writes a plain NumPy function as a formula, by calling it with names in place of numbers.

A formula has exact slopes, is searched by its structure, and can be saved and typeset. Only a
function that can have no effect but its result is traced, and its formula is checked against it.
"""

import builtins
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from types import FunctionType, ModuleType
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evolute._kernel import Kernel, kernel

Outputs: TypeAlias = Callable[[dict[str, Any]], Sequence[Any]]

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
        if method != "__call__" or more.keys() - {"out"}:
            return NotImplemented
        name, texts = ufunc.__name__, [_text(operand) for operand in operands]
        if name in _COMPARISONS:
            condition = f" {_COMPARISONS[name]} ".join(texts)
            result = Traced(f"where({condition}, 1, 0)", condition)
        elif name != "multiply" and all(getattr(each, "condition", None) for each in operands):
            raise TypeError("NumPy does not add truth values as numbers")
        else:
            result = Traced(_FORMS[name].format(*texts))
        # `y += 1` changes the array under each of its names.
        for out in more.get("out", ()):
            out.text, out.condition = result.text, result.condition
            return out
        return result

    def __array_function__(
        self, function: Any, _: Any, operands: Sequence[Any], more: dict[str, Any]
    ) -> Any:
        if function is np.where and operands[0].condition:
            condition, chosen, other = operands
            return Traced(f"where({condition.condition}, {_text(chosen)}, {_text(other)})")
        return Traced({np.zeros_like: "0", np.ones_like: "1"}[function])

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
    outside = [value.__globals__[name] for name in names & value.__globals__.keys()]
    outside += [cell.cell_contents for cell in value.__closure__ or ()]
    # A name such as `abs` may be one of NumPy's too.
    has_pure_builtins = all(
        name in _PURE_BUILTINS or hasattr(np, name) for name in names & vars(builtins).keys()
    )
    return has_pure_builtins and all(_is_pure(each, seen) for each in outside)


def formulas(
    function: Callable[..., Any],
    outputs: Outputs,
    inputs: Mapping[str, NDArray[Any]],
    parameters: Sequence[str],
) -> list[str] | None:
    """A formula for each of the `outputs` of a function, if it can be traced."""
    names = [*inputs, *parameters]
    try:
        if not _is_pure(function, set()):
            return None
        texts = [_text(output) for output in outputs({name: Traced(name) for name in names})]
        compiled = [kernel(text, device="cpu") for text in texts]
        reads_all = {name for each in compiled for name in each.arguments} == set(names)
        return texts if reads_all and _agree(compiled, outputs, inputs, parameters) else None
    except Exception:
        # Whatever the cause, the function can still be called with numbers.
        return None


def _agree(
    compiled: Sequence[Kernel],
    outputs: Outputs,
    inputs: Mapping[str, NDArray[Any]],
    parameters: Sequence[str],
) -> bool:
    """Whether they give the function's values, on some of the rows and on inputs near 1."""
    rng = np.random.default_rng(0)
    rows = rng.integers(min(map(len, inputs.values())), size=64)
    given = {name: np.r_[cells[rows], rng.uniform(0.2, 2, 64)] for name, cells in inputs.items()}
    sizes = np.abs(np.concatenate(list(given.values())))
    sizes = sizes[(sizes > 0) & np.isfinite(sizes)]
    has_values = False
    for _ in range(8):
        values = {name: rng.choice(sizes) ** rng.choice([1, 1, -1]) for name in parameters}
        with np.errstate(all="ignore"):
            expected = outputs({name: cells.copy() for name, cells in given.items()} | values)
        for each, wanted in zip(compiled, expected, strict=True):
            got = each(**{name: (given | values)[name] for name in each.arguments})
            is_known = np.isfinite(got) & np.isfinite(wanted)
            got, wanted = (np.where(is_known, array, 0) for array in (got, wanted))
            if not np.allclose(got, wanted, 1e-6, 1e-9 * np.median(np.abs(wanted)) + 1e-290):
                return False
            has_values |= bool(wanted.any())
    return has_values
