"""Formulas in Python syntax, evaluated by NumPy in float64.

Every method's answer is judged through this file, never by the method's own evaluator.
"""

import ast
import math
import re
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


def size_of(formula: str) -> int:
    """Its operators, variables and numbers, with each part that reads no column as one number."""

    def size(node: ast.expr) -> int:
        if not reads_a_column(node):
            return 1
        parts = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
        return 1 + sum(size(part) for part in parts if isinstance(part, ast.expr))

    return size(ast.parse(formula, mode="eval").body)


def with_named_constants(formula: str, x: Array) -> tuple[str, dict[str, float]]:
    """The formula with a name for each number, and their values.

    An exponent stays a number if its base is not positive on `x`, since it could not be varied.
    """
    values: dict[str, float] = {}

    class Naming(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            if isinstance(node, ast.expr) and not reads_a_column(node):
                name = f"c{len(values)}"
                values[name] = float(evaluate(ast.unparse(node), x)[0])
                return ast.Name(name)
            match node:
                case ast.Call():
                    node.args = [self.visit(argument) for argument in node.args]
                    return node
                case ast.BinOp(base, ast.Pow()) if not (evaluate(ast.unparse(base), x) > 0).all():
                    node.left = self.visit(base)
                    return node
            return self.generic_visit(node)

    return ast.unparse(Naming().visit(ast.parse(formula, mode="eval").body)), values


def reads_a_column(node: ast.expr) -> bool:
    names = (part.id for part in ast.walk(node) if isinstance(part, ast.Name))
    return any(re.fullmatch(r"x\d+", name) for name in names)
