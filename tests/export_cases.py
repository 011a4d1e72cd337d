"""Model files with random formulas over every operator, and what `predict` gives for them."""

import ast
import json
import os
import random
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from conftest import NUMPY, ROOT, SPECIAL

FUNCTIONS = [name for name in NUMPY if name not in ["pi", "min", "max", "where", *SPECIAL]]
CONSTANTS = [
    "0",
    "1",
    "2",
    "3",
    "-2",
    "0.5",
    "pi",
    "(-pi)",
    "(-0.731)",
    "1.25e-7",
    "12.3456789012345",
]
COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]
OPERATORS = {"Add": np.add, "Sub": np.subtract, "Mult": np.multiply, "Div": np.divide}
OPERATORS |= {"Pow": np.power, "Lt": np.less, "LtE": np.less_equal, "Gt": np.greater}
OPERATORS |= {"GtE": np.greater_equal, "Eq": np.equal, "NotEq": np.not_equal}
# Each is wrong in some language if it is copied as it stands.
TRAPS = [
    *["-a**2", "(-a)**2", "a**b**c", "(a**b)**c", "2**-a", "a - (b - c)", "a/(b*c)", "a/b*c"],
    *["-(-a)", "a*-b", "a - -2*b", "1/2*a", "2*(1/3)", "1e-7**a", "(-2)**a", "a**0", "1**a"],
    *["7", "a + 1/0", "a + (-8)**0.5", "a + 10**400", "1e300*a", "where(a < a, 1, 2)"],
    *["min(a, log(b))", "min(log(b), a)", "max(a, log(b))", "max(log(b), a)", "sign(log(a))"],
    *["where(a > 0, log(a), 5)", "where(log(a) < 0, 1, 2)", "sin(a + b)*sin(a + b) + (a + b)"],
    " + ".join(f"{k}.5*sin({k}*a)" for k in range(1, 40)),
    "sin(" * 60 + "a" + ")" * 60,
    # In float32 each of these constants is 1 or 0.
    *["(a*1.00000002 - a)*1e8", "(a/0.99999999 - a)*1e8", "(1e-50*a + 1e-50)*1e50"],
    *["(1e-50*a - 1e-50)*1e50", "(a*(1 + 0.5**26) - a)*1e8", "(1.00000002/b*a - 1/b*a)*1e5"],
]
HOSTILE = [
    "</script><script>alert(1)</script>",
    "*/ int x = /*",
    "=1+1",
    r"\input{x} $&#%^_~|`",
    "ends in \\",
    "trigraph ??/",
    '"""quoted\'',
    "two\nlines\r\tand \x017",
    "\u202etempérature 温度 \U0001f600",
    "{{ 7*7 }} {% x",
    "double",
    "fn",
    "np",
    "t1",
    "1",
    "long " * 80,
]


def tool(name):
    return shutil.which(name) or (pytest.fail if os.environ.get("CI") else pytest.skip)(
        f"{name} is not installed"
    )


def random_formula(rng, depth):
    def part():
        return random_formula(rng, depth - 1)

    if depth == 0 or rng.random() < 0.1:
        return rng.choice(CONSTANTS) if rng.random() < 0.3 else rng.choice("abc")
    match rng.choices(["infix", "function", "choice", "where", "minus"], [9, 7, 1, 1, 1])[0]:
        case "infix":
            return f"({part()} {rng.choice([*'+-*/', '**'])} {part()})"
        case "function":
            return f"{rng.choice(FUNCTIONS)}({part()})"
        case "choice":
            return f"{rng.choice(['min', 'max'])}({part()}, {part()})"
        case "where":
            return f"where({part()} {rng.choice(COMPARISONS)} {part()}, {part()}, {part()})"
    return f"(-{part()})"


def write_model(path, parts, headers="abc", **fields):
    """The first three inputs are called a, b and c, and the rest x3, x4 and so on."""
    model = json.loads((ROOT / "tests" / "models" / "version-1.json").read_text())
    names = [*"abc", *(f"x{index}" for index in range(3, len(headers)))]
    inputs = [
        {"column": header, "name": name, "position": position, "min": -2.0, "max": 2.0}
        for position, (header, name) in enumerate(zip(headers, names, strict=False))
    ]
    front = [{"parts": parts, "loss": 0.5}]
    model |= {"target": "y", "inputs": inputs, "front": front, "recommended": 0} | fields
    path.write_text(json.dumps(model))
    return path


def rows():
    """Whole numbers, for ties and powers of negative numbers; fractions; and missing values."""
    rng = np.random.default_rng(0)
    missing = np.where(np.eye(3) == 1, np.nan, 0.5)
    fractions = rng.uniform(-1.5, 2, (20, 3)).round(9)
    return np.vstack([rng.integers(-2, 3, (12, 3)), fractions, missing])


ROWS = rows()


def evaluate(formula, error=0):
    """The formula on ROWS with every function off by up to `error`, and the rows on which a
    spreadsheet, which has no NaN, infinity or power of 0, can follow each step."""
    rng, plain = np.random.default_rng(0), np.isfinite(ROWS).all(axis=1)

    def value(node):
        match node:
            case ast.Constant(value=number):
                return np.full(len(ROWS), float(number))
            case ast.Name(id=name):
                return ROWS[:, "abc".index(name)] if name != "pi" else np.full(len(ROWS), np.pi)
            case ast.Call(func=ast.Name(id=name), args=arguments):
                result = NUMPY[name](*map(value, arguments))
                rounds = name not in ["min", "max", "where", "abs", "sign"]
            case ast.UnaryOp(operand=operand):
                return -value(operand)
            case ast.BinOp(left=a, op=op, right=b) | ast.Compare(left=a, ops=[op], comparators=[b]):
                a, b, rounds = value(a), value(b), isinstance(op, ast.Pow)
                result = OPERATORS[type(op).__name__](a, b)
                plain[rounds & (a == 0)] = False
        plain[~np.isfinite(result)] = False
        return result * (1 + error * rng.uniform(-1, 1, len(ROWS))) if rounds else result

    with np.errstate(all="ignore"):
        return value(ast.parse(formula, mode="eval").body), plain


@dataclass
class Case:
    path: Path
    parts: list[str]
    classes: list[str]
    # A value for each of ROWS, or the position of a class.
    predicted: np.ndarray
    probabilities: np.ndarray | None

    def __post_init__(self):
        # Maths libraries differ in the last digit, and on a few rows that decides the answer.
        self.steady, self.plain = np.ones((2, len(ROWS)), dtype=bool)
        for part in self.parts:
            exact, plain = evaluate(part)
            self.plain &= plain
            for error in [1e-14, -1e-14]:
                nudged = evaluate(part, error)[0]
                self.steady &= np.isclose(nudged, exact, rtol=1e-9, atol=1e-12, equal_nan=True)

    def check(self, predicted, probabilities=None, where=True):
        kept = self.steady & where
        options = {"rtol": 1e-9, "atol": 1e-12, "err_msg": str(self.parts)}
        np.testing.assert_allclose(predicted[kept], self.predicted[kept], **options)
        if probabilities is not None:
            np.testing.assert_allclose(probabilities[kept], self.probabilities[kept], **options)


def build(evolute):
    rng = random.Random(0)
    singles = [f"{name}(a)" for name in FUNCTIONS] + [f"where(a {c} b, c, 5)" for c in COMPARISONS]
    formulas = singles + TRAPS + [random_formula(rng, rng.randint(2, 4)) for _ in range(70)]
    models = [([formula], {}) for formula in formulas]
    models += [([f"{text}*{text} + c"], {"kind": "linear-gp"}) for text in formulas[-5:]]
    scores = [["a - b"], ["3"], ["1/a"], ["a", "b", "0"], ["1/a", "-1/b", "where(c < 0, 1, 800)"]]
    scores += [[random_formula(rng, 2) for _ in range(count)] for count in [1, 1, 3, 4, 5]]
    models += [(parts, {"classes": list("pqrst"[: max(2, len(parts))])}) for parts in scores]
    # No formula may run where a header or a label has broken out of its quotes.
    hostile = [f"{index}*a - {index * index / 8}" for index in range(len(HOSTILE))]
    for first in range(0, len(HOSTILE), 3):
        headers = (HOSTILE * 2)[first : first + 3]
        fields = {"headers": headers, "target": headers[0]}
        models.append(
            (hostile, fields | {"classes": HOSTILE}) if first == 0 else (["a*b + c"], fields)
        )

    table = evolute.table(dict(zip("abc", ROWS.T, strict=True)))

    def values(part):
        path = write_model(evolute.folder / "part.json", [part])
        return evolute.column("predict", path, table)[1]

    for index, (parts, fields) in enumerate(models):
        path = write_model(evolute.folder / f"{index}.json", parts, **fields)
        classes = fields.get("classes", [])
        if not classes:
            yield Case(path, parts, classes, values(parts[0]), None)
            continue
        scores = np.column_stack([values(part) for part in ["0", *parts][-len(classes) :]])
        top = scores.max(axis=1, keepdims=True)
        with np.errstate(all="ignore"):
            odds = np.where(scores == top, 1, np.exp(scores - top))
        probabilities = odds / odds.sum(axis=1, keepdims=True)
        positions = np.where(np.isnan(top[:, 0]), np.nan, probabilities.argmax(axis=1))
        yield Case(path, parts, classes, positions, probabilities)
