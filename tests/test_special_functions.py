"""The special functions, judged by SciPy, and their slopes by mpmath."""

import json
import re

import mpmath
import numpy as np
import openpyxl
import pytest
import sympy
from conftest import NUMPY, SPECIAL, by_numpy
from export_cases import tool, write_model
from numpy.testing import assert_allclose
from scipy import special
from scipy.optimize import curve_fit
from test_export import STRICT_C, calculated, export, python_module, run

from evolute import SymbolicRegressor, calibrate, kernel

UNARY = [name for name in SPECIAL if name != "voigt"]
CALLS = [f"{name}(a)" for name in UNARY] + ["voigt(a, b, c)"]
ROWS = np.array([[0.3, 1.5, 0.2], [2.5, 0, 0.7], [7.25, -2, 0], [11, 0.5, -3], [-1.5, 1, 1]])
COLUMNS = dict(zip("abc", ROWS.T, strict=True))


@pytest.mark.parametrize("name", UNARY)
def test_values(name, rng):
    sizes = np.r_[10 ** rng.uniform(-300, 2.2, 300), rng.uniform(0, 30, 2000), 0, np.nan]
    a = np.r_[sizes, -sizes]
    # Near a zero, only the absolute error is small.
    floor = 1e-300 if name in ["erfc", "gamma"] else 2e-15
    assert_allclose(kernel(f"{name}(a)")(a=a), NUMPY[name](a), rtol=1e-12, atol=floor)


def test_voigt_has_scipys_values_and_limits_and_is_even(rng):
    near = rng.uniform(-12, 12, (3, 20_000)) * [[4], [0.1], [1]]
    far = 10 ** rng.uniform(-14, 12, (3, 20_000))
    edges = np.reshape(np.meshgrid(*[[0, 1e-9, -0.5, 3, 1e9, np.nan]] * 3), (3, -1))
    x, s, g = np.c_[near, near * [[1], [1], [1e-9]], far, edges]
    expected = special.voigt_profile(x, abs(s), abs(g))
    assert_allclose(kernel("voigt(x, s, g)")(x=x, s=s, g=g), expected, rtol=1e-12, atol=1e-300)


def exact_voigt(x, s, g):
    if s == 0:
        return abs(g) / mpmath.pi / (x**2 + g**2)
    u = (abs(g) - 1j * x) / (mpmath.sqrt(2) * abs(s))
    return (mpmath.exp(u**2) * mpmath.erfc(u)).real / (mpmath.sqrt(2 * mpmath.pi) * abs(s))


EXACT = {"erfc": mpmath.erfc, "gamma": mpmath.gamma, "voigt": exact_voigt}
EXACT |= {"lgamma": lambda a: mpmath.loggamma(a).real, "j0": mpmath.j0, "j1": mpmath.j1}
# A formula in one parameter, its value, and the range of x.
SLOPES = [
    ("erfc(x + p)", 1, (-3, 20)),
    ("gamma(x + p)", 1, (-0.9, 5)),
    ("gamma(x + p)", 1, (-4.9, -4.1)),
    ("lgamma(x + p)", 1, (0, 1e4)),
    ("j0(x + p)", 1, (-1, 40)),
    ("j1(x + p)", 1, (-1, 40)),
    *[
        (formula, value, ends)
        for formula, value in [
            ("voigt(x - p, 1, 0.3)", 0.1),
            ("voigt(x - p, 0, 0.3)", 0.1),
            ("voigt(x, p, 0.3)", 1),
            ("voigt(x, p, 1e-15)", 1),
            ("voigt(x, 1, p)", 0.3),
        ]
        for ends in [(0, 8), (8.6, 12), (1e3, 2e3)]
    ],
]


@pytest.mark.parametrize(("formula", "value", "ends"), SLOPES)
def test_a_standard_error_shows_the_exact_slope(formula, value, ends, rng):
    x = np.linspace(*ends, 12)
    y = by_numpy(formula, {"x": x, "p": value}) * (1 + 1e-12 * rng.normal(size=x.size))
    bounds = {"p": (0.99 * value, 1.01 * value)}
    fit = calibrate(formula, {"x": x, "y": y}, bounds=bounds, generations=3)

    def slope(x):
        return mpmath.diff(lambda p: eval(formula, EXACT | {"x": x, "p": p}), fit.parameters["p"])

    with mpmath.workdps(60):
        norm = float(mpmath.norm([slope(mpmath.mpf(each)) for each in x]))
    expected = (fit.rss / fit.degrees_of_freedom) ** 0.5 / norm
    assert fit.standard_errors["p"] == pytest.approx(expected, rel=1e-10, abs=0)


LINES = "a*voigt(x - m, s, g) + b*voigt(x - n, t, h)"
TAILED = "a*exp(k*(m - x) + (k*s)**2/2)*erfc((m + k*s**2 - x)/(sqrt(2)*s))"
DENSITY = "x**(k - 1)*exp(-x/th)/(gamma(k)*th**k)"
# The formula, the range of x, and the true parameters.
MODELS = {
    "line": ("a*voigt(x - m, s, g) + c", (6540, 6590), "a=9 m=6562.8 s=0.25 g=0.2 c=3"),
    "tiny line": ("a*voigt(x - m, s, g) + c", (5e-7, 6e-7), "a=-2e-9 m=5.3e-7 s=2e-9 g=1e-9 c=1"),
    "two lines": (LINES, (5880, 5905), "a=4 m=5890 s=0.3 g=0.2 b=2 n=5896 t=0.2 h=0.4"),
    "drum": ("a*j0(k*x) + c", (0, 2e-3), "a=3 k=4e4 c=1"),
    "Airy": ("a*(2*j1(k*x)/(k*x))**2", (1e3, 5e5), "a=700 k=4e-5"),
    "front": ("a*erfc((x - m)/w)", (1e5, 1.1e5), "a=2e-6 m=104000 w=300"),
    "tailed peak": (TAILED, (0, 600), "a=50 k=0.02 m=200 s=12"),
    "density": (DENSITY, (1e-4, 0.03), "k=3.5 th=0.002"),
    "wide density": (DENSITY, (100, 2e5), "k=12 th=6000"),
}


def simulate(name, rng):
    formula, ends, truth = MODELS[name]
    truth = {key: float(value) for key, value in (pair.split("=") for pair in truth.split())}
    x = np.linspace(*ends, 300)
    clean = by_numpy(formula, {"x": x} | truth)
    noise = 0.02 * clean.std() * rng.normal(size=x.size)
    return formula, {"x": x, "y": clean + noise}, truth, noise @ noise


@pytest.mark.parametrize("name", MODELS)
def test_calibrate_needs_no_starting_values(name, rng):
    formula, columns, _, true_rss = simulate(name, rng)
    assert calibrate(formula, columns, generations=400).rss <= true_rss


def test_a_voigt_line_has_scipys_errors(rng):
    formula, columns, truth, _ = simulate("line", rng)
    fit = calibrate(formula, columns, generations=400)

    def line(x, *values):
        return by_numpy(formula, {"x": x} | dict(zip(truth, values, strict=True)))

    values, covariance = curve_fit(line, *columns.values(), list(truth.values()))
    assert list(fit.parameters.values()) == pytest.approx(values, rel=1e-5)
    assert list(fit.standard_errors.values()) == pytest.approx(np.diag(covariance) ** 0.5, 1e-3)


def test_a_parameter_or_a_column_may_share_a_functions_name(evolute):
    x = np.linspace(0.5, 4, 40)
    y = 3 * np.exp(-0.7 * x) * special.gamma(x)
    fit = calibrate("j0*exp(-gamma*x)*gamma(x)", {"x": x, "y": y}, generations=50)
    assert fit.parameters == pytest.approx({"j0": 3, "gamma": 0.7})
    assert_allclose(kernel("j1 = gamma(gamma); j1*j1(j1)")(gamma=[3]), 2 * special.j1(2))

    y = 2 * x * special.gamma(x)
    words = ["--template", "j0*gamma*gamma(gamma)", "--out", "m.json", "--report", "r.html"]
    evolute.fit({"gamma": x, "y": y}, *words, generations=3)
    model = SymbolicRegressor.load(evolute.folder / "m.json")
    column = sympy.Symbol("gamma")
    assert float(model.sympy() / (column * sympy.gamma(column))) == pytest.approx(2)
    assert r"\Gamma\left(\gamma\right)" in model.latex()
    assert_allclose(evolute.column("predict", "m.json", "data.csv")[1], y)
    assert_allclose(python_module(evolute, "m.json")["predict"](x[:, None]), y)


def test_a_definition_hides_a_special_function_in_any_order(evolute):
    texts = ["f(gamma) = erfc(gamma) + voigt(gamma)", "erfc(a) = 2*a", "voigt(a) = a**2 + j0(a)"]
    path = write_model(evolute.folder / "m.json", ["f(a) + erfc(b)"], definitions=texts)
    a, b, _ = ROWS.T
    expected = 2 * a + a**2 + special.j0(a) + 2 * b
    assert_allclose(evolute.column("predict", path, evolute.table(COLUMNS))[1], expected)
    assert_allclose(python_module(evolute, path)["predict"](ROWS), expected)
    table = evolute.table({"x": a, "y": 3 * a**2})
    words = ["--define", "gamma(a) = a*a", "--template", "k*gamma(x)", "--generations", 2]
    assert evolute.json("fit", table, *words)["r2"] == pytest.approx(1)


@pytest.mark.parametrize("model", ["tree", "linear-gp"])
def test_a_search_uses_them_when_told_to(evolute, rng, model):
    x = rng.uniform(0.1, 12, 100)
    words = ["--ops", ",".join(SPECIAL), "--model", model]
    assert evolute.fit({"x": x, "y": 3 * special.j0(x)}, *words)["formula"] == "3*j0(x)"


@pytest.mark.parametrize(("call", "proof"), [("erfc(-x)", True), ("lgamma(x)", False)])
def test_a_trend_is_proved_only_by_a_slope_that_has_a_formula(evolute, call, proof):
    x = np.linspace(2, 3, 30)
    table = evolute.table({"x": x, "y": 2 * by_numpy(call, {"x": x})})
    words = ["--template", f"k*{call}", "--rising", "x", "--generations", 2]
    assert ("proved" in evolute.run("fit", table, *words).stdout) == proof


def test_a_loss_needs_a_slope_that_has_a_formula(evolute):
    table = evolute.table({"x": [1, 2, 3], "y": [2, 3, 4]})
    loss = ["--loss", "lgamma(prediction) - prediction*log(target)"]
    assert "slopes have no formula" in evolute.run("fit", table, *loss, status=2).stderr


def test_every_device_gives_the_right_values_or_says_why_not(evolute, device):
    formula = " + ".join(CALLS)
    expected = by_numpy(formula, COLUMNS)
    table = evolute.table(COLUMNS | {"y": expected})
    assert_allclose(evolute.column("eval", formula, table, "--device", device)[1], expected)
    assert_allclose(kernel(formula, device=device)(**COLUMNS), expected)
    words = ["score", evolute.file(formula, "formulas.txt"), table, "--device", device]
    if device == "cpu":
        assert json.loads(evolute.run(*words, "--json").stdout)["losses"][0] < 1e-12
    else:
        assert "only the CPU scores and fits" in evolute.run(*words, status=2).stderr


@pytest.mark.parametrize("call", CALLS)
def test_python_and_sympy(evolute, call):
    path, expected = write_model(evolute.folder / "m.json", [call]), by_numpy(call, COLUMNS)
    assert_allclose(python_module(evolute, path)["predict"](ROWS), expected)
    assert ("scipy" in export(evolute, path, "python")) == (call != "erfc(a)")
    expression = SymbolicRegressor.load(path).sympy()
    values = [expression.subs(dict(zip("abc", row, strict=True))) for row in ROWS]
    assert_allclose([float(value) for value in values], expected, rtol=1e-10)


def test_c_rust_excel_and_latex(evolute):
    formula = "erfc(a) + 2*gamma(a) + 3*lgamma(a) + 4*j0(a) + 5*j1(a)"
    path = write_model(evolute.folder / "m.json", [formula], "a")
    expected = pytest.approx(by_numpy(formula, {"a": np.array([2.5])})[0], rel=1e-12)

    main = '#include <stdio.h>\nint main(void) { double x = 2.5; printf("%.17g", predict(&x)); }\n'
    source = evolute.file(export(evolute, path, "c") + main, "main.c")
    run(evolute, tool("cc"), *STRICT_C, source, "-lm", "-o", "main")
    assert float(run(evolute, "./main")) == expected

    main = 'fn main() { print!("{}", predict(&[2.5])); }'
    source = evolute.file(export(evolute, path, "rust") + main, "main.rs")
    run(evolute, tool("rustc"), "--edition=2024", "-Dwarnings", source)
    assert float(run(evolute, "./main")) == expected

    book = openpyxl.Workbook()
    book.active.append(["a"])
    # In a file, the functions that came after Excel 2007 have a prefix.
    cell = export(evolute, path, "excel").strip().replace("GAMMA(", "_xlfn.GAMMA(")
    book.active.append([2.5, cell])
    assert float(calculated(evolute, book)[1][1]) == expected

    names = re.findall(r"(\S+)\\left", export(evolute, path, "latex"))
    assert names == [r"\operatorname{erfc}", r"\Gamma", r"\operatorname{lgamma}", "J_{0}", "J_{1}"]


@pytest.mark.parametrize(
    ("call", "language"),
    [(CALLS[-1], each) for each in ["C", "Rust", "Excel"]] + [(call, "ONNX") for call in CALLS],
)
def test_an_export_names_the_function_that_it_lacks(evolute, call, language):
    path = write_model(evolute.folder / "m.json", [call])
    done = evolute.run("export", path, "--to", language.lower(), "--out", "exported", status=2)
    assert f"{language} has no `{call.split('(')[0]}`" in done.stderr
