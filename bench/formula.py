"""Formulas in Python syntax, evaluated by NumPy in float64.

Every method's answer is judged through this file, never by the method's own evaluator.
"""

import ast
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "ln": np.log,
    "min": np.minimum,
    "max": np.maximum,
    "erf": np.vectorize(math.erf, otypes=[float]),
}


def column_names(count: int) -> list[str]:
    return [f"x{i}" for i in range(count)]


def evaluate(formula: str, x: Array, parameters: Mapping[str, float] | None = None) -> Array:
    """The formula's value on each row of `x`, whose columns are x0, x1, ..."""
    names: dict[str, Any] = dict(zip(column_names(x.shape[1]), x.T, strict=True))
    names.update(parameters or {}, pi=math.pi, inf=math.inf, nan=math.nan)

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int(number) | float(number)):
                return float(number)
            case ast.Name(name):
                return names[name]
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](value(operand))
            case ast.BinOp(left, op, right):
                return _OPERATORS[type(op)](value(left), value(right))
            case ast.Compare(left, [comparison], [right]):
                return _OPERATORS[type(comparison)](value(left), value(right))
            case ast.Call(ast.Name(name), arguments):
                return (_FUNCTIONS.get(name) or getattr(np, name))(*map(value, arguments))
        raise ValueError(f"cannot evaluate {ast.unparse(node)!r} in {formula!r}")

    with np.errstate(all="ignore"):
        return np.full(len(x), value(ast.parse(formula, mode="eval").body), dtype=np.float64)
