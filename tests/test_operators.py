"""Operators that the user defines."""

import numpy as np
import pytest
from conftest import NUMPY, size_of

GAUSS = "gauss(a) = exp(-a**2)"


@pytest.fixture
def peak(rng):
    x, z = rng.uniform(-3, 3, 200), rng.uniform(1, 4, 200)
    return {"x": x, "z": z, "y": 2.5 * z * np.exp(-((x - 1) ** 2))}


@pytest.mark.parametrize("model", ["tree", "linear-gp"])
def test_it_prints_by_name_and_counts_as_one_node(evolute, peak, model):
    fit = evolute.fit(peak, "--define", GAUSS, "--ops", "/", "--model", model, generations=100)
    assert fit["formula"] in ("2.5*z*gauss(x - 1)", "2.5*z*gauss(1 - x)")
    assert fit["size"] == size_of(fit["formula"]) == 8
    assert fit["definitions"] == [GAUSS]


def test_it_is_found_on_every_device(evolute, peak, device):
    fit = evolute.fit(peak, "--define", GAUSS, "--ops", "/", "--device", device, generations=30)
    assert "gauss(" in fit["formula"]
    assert fit["r2"] > 1 - 1e-9


def test_it_is_kept_in_the_model_and_its_exports(evolute, rng):
    x, z = rng.uniform(-3, 3, 200), rng.uniform(-3, 3, 200)
    y = np.sqrt(x**2 + (2 * z) ** 2)
    defined = ["--define", "norm(a, b) = sqrt(sq(a) + sq(b))", "--define", "sq(a) = a*a"]
    words = [*defined, "--ops", "norm", "--out", "m.json", "--report", "r.html"]
    fit = evolute.fit({"x": x, "z": z, "y": y}, *words, generations=100)
    assert [text.split("(")[0] for text in fit["definitions"]] == ["sq", "norm"]
    assert "sq(" not in "".join(member["formula"] for member in fit["front"])
    assert eval(fit["formula"], NUMPY | {"norm": np.hypot, "x": x, "z": z}) == pytest.approx(y)
    assert evolute.column("predict", "m.json", "data.csv")[1] == pytest.approx(y)
    code, module = evolute.run("export", "m.json", "--to", "python").stdout, {}
    exec(code, module)
    assert module["predict"](np.column_stack([x, z])) == pytest.approx(y)
    assert "sq(a) = a*a" in code
    assert (
        r"\mathrm{norm}\left(a, b\right) &="
        in evolute.run("export", "m.json", "--to", "latex").stdout
    )
    assert "--define" in (evolute.folder / "r.html").read_text()


def test_classes_take_them_too(evolute, rng):
    x = rng.uniform(-3, 3, 300)
    labels = np.where(
        rng.uniform(size=300) < 1 / (1 + np.exp(3 - 8 * np.exp(-(x**2)))), "in", "out"
    )
    words = ["--define", GAUSS, "--ops", "gauss", "--no-nest", "gauss(gauss)", "--costs", "*=3"]
    fit = evolute.fit({"x": x, "kind": labels}, *words, "--out", "m.json")
    assert "gauss(" in fit["formula"]
    assert fit["accuracy"] > 0.85
    assert len(evolute.json("predict", "m.json", "data.csv")["predictions"]) == 300


DOUBLING = ["f0(a) = a*a", *(f"f{i + 1}(a) = f{i}(f{i}(a))" for i in range(30))]


@pytest.mark.parametrize(
    ("definitions", "message"),
    [
        (["f(a) = f(a) + 1"], "`f` is recursive"),
        (["f(a) = g(a)", "g(a) = h(a)", "h(a) = f(a)"], "calls itself through `g`, `h`"),
        (["f(a) = a*x"], "unknown name `x`"),
        (["f(a) = g(a)"], "unknown function `g`"),
        (["f(a, b) = a"], "never reads its argument `b`"),
        (["f(a, b, c, d) = a*b*c*d"], "one, two or three arguments"),
        (["f(a, a) = a"], "a new name for an argument"),
        (["sin(a) = a"], "cannot use the name `sin`"),
        (["x(a) = 2*a"], "has such a column"),
        (["f(a) = a", "f(b) = b"], "defined twice"),
        (["exp(-a**2)"], "expected a"),
        (DOUBLING, "past the limit"),
    ],
)
def test_a_bad_definition_is_named(evolute, peak, definitions, message):
    words = [word for text in definitions for word in ("--define", text)]
    assert message in evolute.run("fit", evolute.table(peak), *words, status=2).stderr
