"""Turns a printed formula into SymPy's terms.

`sympify` would take columns named `N`, `E` or `gamma` for its own, so `ast` reads the text.
"""

import ast
import operator
from collections.abc import Callable
from typing import Any

from evolute._native import SYMPY_FORMS
from evolute._optional import require

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
}
_RELATIONS: dict[type[ast.AST], str] = {ast.Lt: "Lt", ast.LtE: "Le", ast.Eq: "Eq"}
_LARGEST_FACTORED_EXPONENT = 30


def expression(steps: list[str]) -> Any:
    """The expression that `Formula.steps` spells out, or a list if it has several parts."""
    sympy = require("sympy", "sympy()")
    named = {"pi": sympy.pi}

    def call(function: str, arguments: list[Any]) -> Any:
        if function == "exp":
            # SymPy takes a float out of exp(x - 2000.5) as a factor, which float64 cannot hold.
            constant, rest = arguments[0].as_coeff_Add()
            if constant.is_Float and abs(constant) > _LARGEST_FACTORED_EXPONENT:
                arguments = [rest + sympy.Rational(str(constant))]
        return sympy.parse_expr(SYMPY_FORMS[function], dict(zip("abc", arguments, strict=False)))

    def convert(node: ast.AST) -> Any:
        match node:
            case ast.Constant(value=int(value)):
                return sympy.Integer(value)
            case ast.Constant(value=float(value)):
                return sympy.Float(repr(value))
            case ast.Name(id=name):
                return named.get(name, sympy.Symbol(name))
            case ast.UnaryOp(op=op, operand=operand):
                return _OPERATORS[type(op)](convert(operand))
            case ast.BinOp(left=left, op=op, right=right):
                return _OPERATORS[type(op)](convert(left), convert(right))
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                return getattr(sympy, _RELATIONS[type(op)])(convert(left), convert(right))
            case ast.Call(func=ast.Name(id=function), args=arguments):
                return call(function, [convert(argument) for argument in arguments])
        raise ValueError(f"SymPy has no form for {ast.unparse(node)}")

    parts = []
    for statement in ast.parse("\n".join(steps)).body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                named[name] = convert(value)
            case ast.Expr(value=value):
                parts.append(convert(value))
    return parts if len(parts) > 1 else parts[0]
