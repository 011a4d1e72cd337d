"""No member of a front breaks a stated limit, unit or trend, as its printed text shows."""

import ast
import itertools

import numpy as np
import pytest
from conftest import by_numpy, size_of

SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
LAWS = [
    "sin(3*sin(a))*b + 0.1*c",
    "exp(sin(a*b))/c",
    "a*b - 2*sqrt(c) + cos(4*a)",
    "log(1 + exp(3*(a - b)))*c",
    "(a - 2)**2*b - 1",
]


def paths(formula):
    """The names of the nodes on each way from the root to a leaf."""

    def walk(node):
        match node:
            case ast.Constant() | ast.Name(id="pi") | ast.UnaryOp(operand=ast.Constant()):
                return [["constant"]]
            case ast.Name(id=name):
                return [[name]]
            case ast.Call(func=ast.Name(id=name), args=below):
                pass
            case ast.BinOp(left=left, op=op, right=right):
                name, below = SYMBOLS[type(op)], [left, right]
            case ast.UnaryOp(operand=operand):
                name, below = "-", [operand]
        return [[name, *path] for child in below for path in walk(child)]

    return walk(ast.parse(formula, mode="eval").body)


def noisy_table(rng, law):
    table = {name: rng.uniform(1, 3, 150) for name in "abcd"}
    y = by_numpy(law, table)
    return table | {"y": y + rng.normal(0, 0.05 * y.std(), 150)}


@pytest.mark.parametrize("seed", range(10))
def test_limits_on_form_and_trends_hold(evolute, seed):
    rng = np.random.default_rng(seed)
    table = noisy_table(rng, LAWS[seed % len(LAWS)])
    table["y"] -= np.quantile(table["y"], 0.05)
    outer, inner = ({*rng.choice(["sin", "cos", "exp", "log", "sqrt", "/"], 3)} for _ in "12")
    required, rising, falling = rng.permutation(list("abcd"))[:3]
    words = ["--no-nest", f"{'|'.join(outer)}({'|'.join(inner)})", "--require", required]
    words += ["--costs", "sin=4, exp=2", "--max-size", 25, "--rising", rising, "--falling", falling]
    words += ["--positive"] * (seed % 2) + ["--model", "linear-gp"] * (seed == 9)
    front = evolute.fit(table, *words, "--seed", seed, generations=40)["front"]

    assert all(
        a["cost"] < b["cost"] and a["loss"] > b["loss"] for a, b in itertools.pairwise(front)
    )
    box = {name: rng.uniform(table[name].min(), table[name].max(), 20_000) for name in "abcd"}
    for member in front:
        formula, ways = member["formula"], paths(member["formula"])
        for way in ways:
            assert not any(a in outer and b in inner for a, b in itertools.combinations(way, 2))
        assert required in [way[-1] for way in ways]
        cost = size_of(formula) + 3 * formula.count("sin(") + formula.count("exp(")
        assert member["cost"] <= min(cost, 25)
        assert seed == 9 or member["cost"] == cost
        values = by_numpy(formula, box)
        for name, sign in ((rising, 1), (falling, -1)):
            later = box | {name: rng.uniform(box[name], table[name].max())}
            assert not np.any(sign * (by_numpy(formula, later) - values) < -1e-12), formula
        assert not (seed % 2 and np.any(values <= 0)), formula


def test_a_trend_says_how_it_is_known(evolute, rng):
    x = rng.uniform(0, 4, 200)
    words = ["--rising", "x", "--positive"]
    fit = evolute.fit({"x": x, "y": 1 + x / (2 + x)}, *words)
    assert fit["trends"] == [
        {"trend": "rising", "column": "x", "proved": True},
        {"trend": "positive", "column": None, "proved": True},
    ]
    # A slope says nothing of a jump.
    step = evolute.table({"x": x, "y": np.where(x < 2, 1, 3) + x})
    shown = evolute.run("fit", step, *words, "--template", "where(x < 2, a, b) + x").stdout
    assert "It is rising with x: only sampled." in shown


UNITS = {"a": "m", "b": "s", "c": "m/s", "d": "kg", "y": "kg m/s"}
EXPONENTS = {"a": (1, 0, 0), "b": (0, 1, 0), "c": (1, -1, 0), "d": (0, 0, 1), "y": (1, -1, 1)}
UNIT_LIST = ", ".join(f"{name}={unit}" for name, unit in UNITS.items())


def rescaled(table, factors):
    return {name: table[name] * np.prod(factors ** np.array(EXPONENTS[name])) for name in table}


@pytest.mark.parametrize("seed", range(6))
def test_under_strict_units_a_formula_holds_in_any_units(evolute, seed):
    rng = np.random.default_rng(seed)
    table = noisy_table(rng, [*LAWS, "d*c*(a/(b*c))**0.8"][seed])
    fit = evolute.fit(table, "--units", UNIT_LIST, "--strict-units", "--seed", seed)
    factors = rng.uniform(0.3, 3, 3)
    for member in fit["front"]:
        expected = rescaled({"y": by_numpy(member["formula"], table)}, factors)["y"]
        assert by_numpy(member["formula"], rescaled(table, factors)) == pytest.approx(expected)
        assert not any("unit" in constant for constant in member["constants"])
    assert seed < 5 or fit["r2"] > 0.99


def dimension(node, constants):
    """The exponents of m, s and kg, where each listed number takes the next unit that it has."""
    match node:
        case ast.Constant(value=value) | ast.UnaryOp(operand=ast.Constant(value=value)):
            listed = next((each for each in constants if abs(each["value"]) == value), {})
            unit = listed.get("unit", "1").replace("^", "**")
            return [
                np.log(eval(unit, {"m": 1, "s": 1, "kg": 1, base: np.e}))
                for base in ("m", "s", "kg")
            ]
        case ast.Name(id=name):
            return EXPONENTS.get(name, (0, 0, 0))
        case ast.UnaryOp(operand=operand):
            return dimension(operand, constants)
        case ast.Call(func=ast.Name(id="sqrt"), args=[argument]):
            return np.divide(dimension(argument, constants), 2)
        case ast.Call(func=ast.Name(id="abs" | "min" | "max"), args=arguments):
            first, *others = (dimension(argument, constants) for argument in arguments)
            assert all(other == pytest.approx(first, abs=0.02) for other in others)
            return first
        case ast.Call(args=[argument]):
            assert dimension(argument, constants) == pytest.approx([0, 0, 0], abs=0.02)
            return (0, 0, 0)
    left, right = (np.array(dimension(side, constants)) for side in (node.left, node.right))
    if isinstance(node.op, ast.Pow):
        assert right == pytest.approx([0, 0, 0], abs=0.02)
        if any(isinstance(part, ast.Name) for part in ast.walk(node.right)):
            assert left == pytest.approx([0, 0, 0], abs=0.02)
            return left
        return left * eval(ast.unparse(node.right))
    if isinstance(node.op, ast.Add | ast.Sub):
        assert left == pytest.approx(right, abs=0.02)
        return left
    return left + right if isinstance(node.op, ast.Mult) else left - right


@pytest.mark.parametrize("seed", range(5))
def test_the_units_of_the_constants_make_every_formula_right(evolute, seed):
    table = noisy_table(np.random.default_rng(seed), LAWS[seed])
    checked = 0
    for member in evolute.fit(table, "--units", UNIT_LIST, "--seed", seed)["front"]:
        tree = ast.parse(member["formula"], mode="eval").body
        numbers = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
        # Constants are listed by value, which cannot tell two of the same apart.
        if all(numbers.count(abs(each["value"])) == 1 for each in member["constants"]):
            assert dimension(tree, member["constants"]) == pytest.approx(EXPONENTS["y"], abs=0.02)
            checked += 1
    assert checked >= 3


def test_units_come_from_headers_and_a_constant_shows_its_own(evolute, rng):
    length = rng.uniform(0.1, 2, 50)
    table = {"length [m]": length, "period (ms)": 2006.4 * np.sqrt(length)}
    (constant,) = evolute.fit(table, "--units", "headers")["constants"]
    assert (constant["value"], constant["unit"]) == (pytest.approx(2006.4), "ms/m^0.5")


def test_units_shrink_the_search(evolute, rng):
    table = {name: rng.uniform(1, 3, 200) for name in ("q", "V", "k", "T", "I0")}
    table["I"] = by_numpy("I0*(exp(q*V/(k*T)) - 1)", table)
    units = "q=C, V=V, k=J/K, T=K, I0=A, I=A"
    fit = evolute.fit(table, "--units", units, "--strict-units", generations=30)
    assert (fit["stop"], fit["size"]) == ("exact", 12)


def test_a_formula_to_start_from_is_refitted(evolute, rng):
    table = {name: rng.uniform(1, 3, 200) for name in "abc"}
    table["y"] = by_numpy("sin(2.3*a*b + cos(1.7*c))*exp(-0.4*a/c)", table)
    fit = evolute.fit(table, "--start", "sin(2.2*a*b + cos(1.6*c))*exp(-a/c)", generations=1)
    assert fit["r2"] > 1 - 1e-12


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--rising", "a", "--falling", "a"], "both rise and fall with `a`"),
        (["--require", "a,b,c", "--max-size", 4], "would have the size 5, and the limit is 4"),
        (["--require", "a", "--costs", "variable=70"], "would have the size 70"),
        (
            ["--require", "a", "--ignore", "a"],
            "`a` is named for the required columns, but is no input",
        ),
        (["--require", "fixed"], "has one value on every row"),
        (["--rising", "w"], "no column `w`"),
        (["--positive"], "`y` never is"),
        (["--costs", "sin=0"], "`sin=0` is no cost"),
        (["--costs", "sine=2"], "unknown operator `sine`"),
        (["--no-nest", "sin"], "must be written as sin(sin)"),
        (["--no-nest", "sin(+)"], "constants enter through"),
        (["--start", "tan(a)"], "not among"),
        (["--start", "log(a - 2)"], "not finite at data.csv, line 2"),
        (["--start", "sin(sin(a))", "--no-nest", "sin(sin)"], "holds the nesting `sin(sin)`"),
        (["--units", "a=furlong"], "unknown unit `furlong`"),
        (["--units", "a=J/kg K"], "ambiguous"),
        (["--units", "w=m"], "no column `w`"),
        (["--units", "a=m, a=s"], "two units"),
        (["--units", "headers"], "no input has a unit"),
        (["--strict-units"], "need the columns' units"),
        (["--units", "a=m, y=s", "--strict-units"], "no product of powers of the inputs"),
        (["--units", "a=m, b=s, y=s", "--strict-units", "--require", "a"], "cancel its unit"),
        (["--task", "classify", "--loss", "absolute"], "only a regression takes a loss"),
        (["--model", "knn", "--positive"], "--positive is only for"),
    ],
)
def test_what_nothing_can_satisfy_is_refused_before_the_search(evolute, words, message):
    table = {"a": [1, 2, 3, 4], "b": [2, 1, 5, 3], "c": [1, 4, 2, 8], "fixed": [1] * 4}
    path = evolute.table(table | {"y": [-1, -2, -4, -3]})
    assert message in evolute.run("fit", path, "--time", 1000, *words, status=2).stderr
