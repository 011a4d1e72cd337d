"""Fits a peer to the published laws, whose scales and tolerance are beyond float32.

The peer searches on columns of magnitude near 1. Its formulas then have their constants refitted in
float64, and are rewritten in the table's own units. No constant that this needs counts in a size.
"""

import ast
import re
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from formula import Array, evaluate, reads_a_column, with_named_constants
from peers import Search
from problem import Answer, Formula
from results import Settings

# A magnitude within this factor of 1 is left alone: to scale an angle would turn sin(x) into a
# formula with a frequency to find.
ORDINARY_MAGNITUDE = 30
# A formula is refitted if its error is under this share of the target, both as RMS. That is three
# times the noise, and a formula that is further off is not the law.
REFITTED_ERROR = 0.03
REFIT_STEPS = 15


def search(peer: Search, x: Array, y: Array, seed: int, settings: Settings) -> Answer:
    x_scales = [_scale(float(np.median(np.abs(column)))) for column in x.T]
    y_scale = _scale(_rms(y))
    x = x / x_scales
    y = y / y_scale
    answer = peer(x, y, seed, settings)

    texts = [ast.unparse(_parse(member.text)) for member in answer.front]
    # Linear scaling leaves an offset, and however small it is, it swamps the smallest targets.
    texts += [ast.unparse(_without_offset(_parse(text))) for text in texts]
    errors = {text: _rms(evaluate(text, x) - y) for text in texts}
    front = []
    # Of formulas that miss alike the judge reports the first, so the most accurate lead.
    for text in sorted(errors, key=errors.__getitem__):
        fitted = _refitted(text, x, y) if errors[text] <= REFITTED_ERROR * _rms(y) else text
        own_units = _in_own_units(fitted, x_scales, y_scale)
        front.append(Formula(own_units, size_without_scaling(text)))
    return replace(answer, front=front)


def size_without_scaling(formula: str) -> int:
    """Its size, less every constant factor or divisor, and less a constant added to the whole."""

    def size(node: ast.expr) -> int:
        match node:
            case _ if not reads_a_column(node):
                return 1
            case ast.BinOp(left, ast.Mult() | ast.Div(), right) if not reads_a_column(right):
                return size(left)
            case ast.BinOp(left, ast.Mult(), right) if not reads_a_column(left):
                return size(right)
        parts = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
        return 1 + sum(size(part) for part in parts if isinstance(part, ast.expr))

    return size(_without_offset(_parse(formula)))


def _refitted(formula: str, x: Array, y: Array) -> str:
    """The formula with the constants of least relative error, by which laws are judged."""
    template, start = with_named_constants(formula, x)
    if not start or not np.isfinite(list(start.values())).all():
        return formula
    x, y = x[y != 0], y[y != 0]

    def named(values: Array) -> dict[str, float]:
        return dict(zip(start, values.tolist(), strict=True))

    def errors(values: Array) -> Array:
        relative: Array = evaluate(template, x, named(values)) / y - 1
        return np.nan_to_num(relative, nan=1e6).clip(-1e6, 1e6)

    with np.errstate(all="ignore"):
        fit = least_squares(
            errors, list(start.values()), x_scale="jac", xtol=1e-15, gtol=None, max_nfev=REFIT_STEPS
        )
    constants = named(fit.x)
    return re.sub(r"\bc\d+", lambda name: f"({constants[name[0]]!r})", template)


def _in_own_units(formula: str, x_scales: list[float], y_scale: float) -> str:
    def scaled(column: re.Match[str]) -> str:
        scale = x_scales[int(column[1])]
        return column[0] if scale == 1 else f"({column[0]} / {scale!r})"

    formula = re.sub(r"\bx(\d+)", scaled, formula)
    return formula if y_scale == 1 else f"{y_scale!r} * ({formula})"


def _without_offset(node: ast.expr) -> ast.expr:
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub(), right) if not reads_a_column(right):
            return left
        case ast.BinOp(left, ast.Add(), right) if not reads_a_column(left):
            return right
    return node


def _parse(formula: str) -> ast.expr:
    return ast.parse(formula, mode="eval").body


def _scale(magnitude: float) -> float:
    if magnitude == 0 or 1 / ORDINARY_MAGNITUDE <= magnitude <= ORDINARY_MAGNITUDE:
        return 1.0
    return magnitude


def _rms(values: Array) -> float:
    """Some targets are so large that their squares overflow, which `hypot` avoids."""
    if not np.isfinite(values).all():
        return np.inf
    return float(np.hypot.reduce(values / np.sqrt(len(values))))
