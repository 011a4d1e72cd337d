"""What a fitted estimator gives: SymPy, LaTeX, exports, pictures, files and pickles."""

import copy
import pickle
import random
import sys
import warnings
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from conftest import NAMES
from estimators import SAMPLE, holding
from matplotlib.figure import Figure
from sklearn.exceptions import NotFittedError

from evolute import SymbolicClassifier, SymbolicRegressor

PICKLES = Path(__file__).resolve().parents[1] / "pickles"
COLUMNS = ["N", "E", "lambda", "sin", "flow rate (m3/s)", "gamma", "t1"]
ALIASES = ["N", "E", "lambda_", "sin_", "flow_rate_m3_s", "gamma", "t1"]
FORMS = [f"{name}({{}})" for name in [*NAMES.split(), "erf"] if name not in ("where", "pi")]
FORMS += [f"({{}}) {symbol} ({{}})" for symbol in ["+", "-", "*", "/", "**"]]
FORMS += [f"where({{}} {symbol} {{}}, {{}}, {{}})" for symbol in ["<", "<=", "==", "!=", ">", ">="]]
FORMS += ["min({}, {})", "max({}, {})", "-({})", "({})**2", "-0.37*({})", "pi/({})", "2.5e-3 - {}"]


def formula(draw, form, depth):
    def argument():
        return formula(draw, draw.choice(FORMS), depth - 1) if depth else draw.choice(ALIASES)

    return form.format(*(f"({argument()})" for _ in range(form.count("{}"))))


@pytest.mark.parametrize("form", FORMS)
def test_sympy_agrees_with_predict(form, rng, tmp_path):
    draw, compared = random.Random(form), 0
    table = pd.DataFrame(rng.uniform(-1, 2, (40, len(COLUMNS))), columns=COLUMNS)
    for depth in [0, 1, 1, 2]:
        text = formula(draw, form, depth)
        model = holding(tmp_path, text, columns=COLUMNS, names=ALIASES)
        function = sympy.lambdify(sympy.symbols(ALIASES), model.sympy(), ["scipy", "numpy"])
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            ours, theirs = model.predict(table), function(*table.to_numpy().T) + np.zeros(40)
        # SymPy has no NaN outside a domain, and its choices pass none on.
        both = np.isfinite(ours) & np.isfinite(theirs)
        np.testing.assert_allclose(theirs[both], ours[both], rtol=1e-7, atol=1e-9, err_msg=text)
        compared += both.sum()
    assert compared >= 20


def test_sympy_is_exact_where_the_formula_is_and_keeps_every_digit(tmp_path):
    a, b = sympy.symbols("x0 x1")
    front = ["x0 - 1700000000.1234567", "exp(x0 - 2000.5)", "2*pi*sqrt(x0/x1)"]
    model = holding(tmp_path, *front)
    assert model.sympy() == 2 * sympy.pi * sympy.sqrt(a / b)
    assert sympy.lambdify(a, model.sympy(size=3))(0.0) == -1700000000.1234567
    assert sympy.lambdify(a, model.sympy(size=4))(2001.5) == pytest.approx(np.e)
    scores = holding(tmp_path, ["0", "sin(x0*x1)", "sin(x0*x1)**2"], classes=["p", "q", "r"])
    assert scores.sympy() == [0, sympy.sin(a * b), sympy.sin(a * b) ** 2]


def test_latex_steps_and_exports(tmp_path, evolute):
    model = holding(tmp_path, "x0/1.23456789", "sin(x0 + x1)*cos(x0 + x1)")
    assert "1.235}" in model.latex(size=3)
    assert "1.23456789}" in model.latex(size=3, digits=None)
    assert model.steps() == ["t1 = x0 + x1", "sin(t1)*cos(t1)"]
    for to in ["c", "rust", "python", "latex", "excel", "onnx"]:
        evolute.run("export", "held.json", "--to", to, "--out", "theirs", "--size", 3)
        given = model.export(to, tmp_path / "ours", size=3)
        assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()
        assert (given if to == "onnx" else given.encode()) == (tmp_path / "ours").read_bytes()
    assert model.export("ONNX") == model.export("onnx")
    with pytest.raises(ValueError, match="fortran"):
        model.export("fortran")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_the_notebook_view_shows_the_front_and_keeps_names_as_text(tmp_path):
    name = "<script>alert(1)</script>"
    model = holding(tmp_path, "3", "1.23456*a", columns=[name], names=["a"], target="<img>")
    page = Page(model._repr_mimebundle_()["text/html"])
    assert {"math", "table"} <= page.tags
    assert not {"script", "img"} & page.tags
    assert "1.235*a" in page.text
    assert name in page.text
    assert "SymbolicRegressor" in SymbolicRegressor()._repr_mimebundle_()["text/html"]


def test_the_plot_shows_the_front(tmp_path):
    figure = Figure()
    axes = holding(tmp_path, "3", "2*x0", target=r"$\bad$").plot(ax=figure.subplots())
    figure.savefig(tmp_path / "front.png")
    front, recommended, _ = axes.lines
    np.testing.assert_allclose(front.get_xydata(), [[1, (1 / 2) ** 0.5], [3, (1 / 3) ** 0.5]])
    assert list(recommended.get_xdata()) == [3]


@pytest.mark.parametrize("kind", [SymbolicRegressor, SymbolicClassifier])
def test_the_report_has_the_code_that_repeats_the_fit(kind, rng, tmp_path):
    x = rng.uniform(size=(50, 2))
    y = (3 * x[:, 0]).astype(int)
    model = kind(max_time=0.05, max_size=9).fit(x, y)
    model.report(x, y, tmp_path / "report.html")
    training = model.training_
    code = (
        f"evolute.{kind.__name__}(generations={training['generations']},max_size=9,"
        f"random_state={training['seed']}).fit(X,y)"
    )
    assert code in "".join(Page((tmp_path / "report.html").read_text()).text.split())


@pytest.mark.parametrize(("method", "package"), [("sympy", "sympy"), ("plot", "matplotlib.pyplot")])
def test_a_missing_package_is_named(method, package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=f"pip install {package.split('.')[0]}`"):
        getattr(SymbolicRegressor.load(SAMPLE), method)()


def test_nothing_is_given_before_fit():
    model = SymbolicRegressor()
    assert not hasattr(model, "formula_")
    for method in [model.sympy, model.latex, model.plot, lambda: model.export("c")]:
        with pytest.raises(NotFittedError):
            method()


def test_the_command_line_finds_the_same_model_and_shares_its_file(rng, evolute):
    table = pd.DataFrame(rng.uniform(1, 2, (50, 2)), columns=["a b", "c"])
    y = pd.Series(table["a b"] ** 3 + rng.normal(0, 0.1, 50), name="out")
    evolute.fit({**table, "out": y}, "--seed", 7, "--out", "cli.json", generations=5)
    model = SymbolicRegressor(generations=5, random_state=7).fit(table, y)
    model.save(evolute.folder / "py.json")
    assert (evolute.folder / "py.json").read_text() == (evolute.folder / "cli.json").read_text()
    loaded = SymbolicRegressor.load(evolute.folder / "cli.json")
    _, predicted = evolute.column("predict", "py.json", "data.csv")
    np.testing.assert_array_equal(loaded.predict(table), predicted)


def test_bad_files(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.json"):
        SymbolicRegressor.load(tmp_path / "absent.json")
    with pytest.raises(FileNotFoundError, match="absent"):
        SymbolicRegressor.load(SAMPLE).save(tmp_path / "absent" / "model.json")
    with pytest.raises(ValueError, match="not an Evolute model"):
        SymbolicRegressor.load(__file__)
    with pytest.raises(ValueError, match=r"use SymbolicRegressor\.load"):
        SymbolicClassifier.load(SAMPLE)


def test_pickles_of_version_1_open():
    regressor, classifier = pickle.loads((PICKLES / "version-1.pickle").read_bytes())
    rows = pd.DataFrame({"side (m)": [1.0, 10.0], "colour": [0.0, 0.0]})
    np.testing.assert_allclose(regressor.predict(rows), [[6, 1], [600, 1000]])
    assert regressor.get_params()["generations"] == 10
    assert classifier.predict(rows).tolist() == ["small", "large"]


def test_pickles_of_other_versions():
    model = SymbolicRegressor.load(SAMPLE)
    state, blank = model.__getstate__(), SymbolicRegressor.__new__(SymbolicRegressor)
    with pytest.raises(ValueError, match="upgrade Evolute"):
        blank.__setstate__(state | {"_pickle_version": 2})
    del state["device"]
    blank.__setstate__(state)
    assert blank.device == "auto"
    assert blank.front_ == copy.deepcopy(model).front_ == model.front_
