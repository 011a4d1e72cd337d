"""Losses by name and as formulas, judged with NumPy and SciPy."""

import re

import numpy as np
import pytest
from conftest import by_numpy
from scipy import optimize, special

# Each loss of a prediction `p` for a target `y`, and its formula.
LOSSES = {
    "squared": (lambda p, y: (p - y) ** 2, "(target - prediction)**2"),
    "absolute": (lambda p, y: np.abs(p - y), "abs(target - prediction)"),
    "huber(0.5)": (
        lambda p, y: special.huber(0.5, p - y),
        "min(abs(prediction - y), 0.5)*(abs(prediction - y) - min(abs(prediction - y), 0.5)/2)",
    ),
    "relative": (lambda p, y: (p / y - 1) ** 2, "(prediction/target - 1)**2"),
    "logarithmic": (lambda p, y: np.log(p / y) ** 2, "(log(prediction) - log(target))**2"),
    "quantile(0.8)": (
        lambda p, y: np.where(y > p, 0.8, -0.2) * (y - p),
        "where(target > prediction, 0.8, -0.2)*(target - prediction)",
    ),
    "poisson": (
        lambda p, y: 2 * special.kl_div(y, p),
        "2*(target*log(target/prediction) - target + prediction)",
    ),
}


@pytest.fixture
def noisy(rng):
    x, z = rng.uniform(1, 4, 300), rng.uniform(1, 4, 300)
    return {"x": x, "z": z, "y": 2.37 * x**2 / z * rng.lognormal(0, 0.2, 300)}


@pytest.mark.parametrize("name", LOSSES)
def test_the_front_is_ranked_and_fitted_under_the_loss(evolute, noisy, name):
    loss, y = LOSSES[name][0], noisy["y"]
    fit = evolute.fit(noisy, "--loss", name, generations=15)
    losses = [loss(by_numpy(member["formula"], noisy), y).mean() for member in fit["front"]]
    assert [member["loss"] for member in fit["front"]] == pytest.approx(losses, rel=1e-9)
    assert losses == sorted(losses, reverse=True)
    shape = noisy["x"] ** 2 / noisy["z"]
    best = optimize.minimize_scalar(lambda c: loss(c * shape, y).mean(), bounds=(1, 4))
    assert fit["loss"] <= best.fun * (1 + 1e-4)


@pytest.mark.parametrize("name", LOSSES)
def test_a_template_s_constants_reach_the_loss_s_optimum(evolute, noisy, name):
    loss, formula = LOSSES[name]
    x, z, y = noisy.values()
    best = optimize.minimize(
        lambda c: loss(c[0] * x ** c[1] / z, y).mean(), [2, 2], method="Nelder-Mead", tol=1e-12
    )
    for given in (name, formula):
        fit = evolute.fit(noisy, "--loss", given, "--template", "a*x**b/z")
        assert fit["loss"] == pytest.approx(best.fun, rel=2e-5)


def test_scores_agree_by_name_and_by_formula_on_every_device(evolute, noisy, device):
    formulas = ["x", "2*x**2/z", "exp(x - z) + 0.1", "x - 3"]
    words = [evolute.file("\n".join(formulas), "f.txt"), evolute.table(noisy), "--device", device]
    for name, (loss, formula) in LOSSES.items():
        with np.errstate(all="ignore"):
            means = [loss(by_numpy(each, noisy), noisy["y"]).mean() for each in formulas]
        expected = [pytest.approx(mean, rel=1e-4) if np.isfinite(mean) else None for mean in means]
        for given in (name, formula):
            assert evolute.json("score", *words, "--loss", given)["losses"] == expected, given


@pytest.mark.parametrize("name", ["absolute", "huber"])
def test_a_robust_loss_sees_through_outliers(evolute, rng, name):
    z, t = rng.uniform(1, 4, 300), rng.uniform(0, 5, 300)
    law = 3 * z / (1 + t**2)
    table = {"z": z, "t": t, "y": np.where(np.arange(300) < 30, rng.normal(0, 20, 300), law)}
    fit = evolute.fit(table, "--loss", name, generations=60)
    assert by_numpy(fit["formula"], table) == pytest.approx(law, rel=5e-3)


def test_counts_that_grow_exponentially(evolute, rng):
    x = rng.uniform(0, 5, 1000)
    table = {"x": x, "y": rng.poisson(0.37 * np.exp(0.81 * x))}
    fit = evolute.fit(table, "--loss", "poisson", "--out", "m.json")
    assert fit["size"] <= 6
    assert min(evolute.json("predict", "m.json", "data.csv", "--interval", 0.95)["lower"]) == 0


def test_a_rate_over_many_decades(evolute, rng):
    heat = rng.uniform(280, 420, 100)
    table = {"T": heat, "k": 3.1e11 * np.exp(-9021 / heat) * rng.lognormal(0, 0.03, 100)}
    fit = evolute.fit(table, "--loss", "logarithmic", generations=10)
    assert re.fullmatch(r"[\d.e]+\*exp\(-90[\d.]+/T\)", fit["formula"])


def test_a_search_under_a_formula_runs_on_every_device(evolute, noisy, device):
    loss = "abs(prediction - target)/z"
    fit = evolute.fit(noisy, "--loss", loss, "--device", device, generations=5)
    errors = np.abs(by_numpy(fit["formula"], noisy) - noisy["y"])
    assert fit["loss"] == pytest.approx(np.mean(errors / noisy["z"]), rel=1e-9)
    assert fit["r2"] > 0.7


def test_a_loss_may_read_a_column_that_is_no_input(evolute, rng):
    x, sigma = rng.uniform(1, 4, 200), rng.lognormal(-2, 1.5, 200)
    table = {"x": x, "sigma": sigma, "y": 1.7 * x + 0.37 + sigma * rng.normal(size=200)}
    words = ["--loss", "((prediction - target)/sigma)**2", "--ignore", "sigma", "--out", "m.json"]
    fit = evolute.fit(table, *words, generations=10)
    line = np.polyval(np.polyfit(x, table["y"], 1, w=1 / sigma), x)
    assert fit["loss"] == pytest.approx(np.mean(((line - table["y"]) / sigma) ** 2), rel=1e-6)
    assert evolute.column("predict", "m.json", evolute.table({"x": x}))[1] == pytest.approx(line)


def test_a_loss_need_not_be_least_at_the_target(evolute, rng):
    x = rng.uniform(0, 2, 400)
    table = {"x": x, "y": rng.poisson(np.exp(0.8 * x - 0.3))}
    loss = "exp(prediction) - target*prediction"
    fit = evolute.fit(table, "--loss", loss, "--template", "a*x + b")
    best = optimize.minimize(
        lambda c: np.mean(np.exp(p := c[0] * x + c[1]) - table["y"] * p), [0, 0]
    )
    assert fit["loss"] == pytest.approx(best.fun, abs=1e-6)
    assert [each["value"] for each in fit["constants"]] == pytest.approx(best.x, abs=5e-3)


@pytest.mark.parametrize("scale", [1e-20, 1e23])
def test_a_target_of_any_magnitude(evolute, noisy, scale):
    table = noisy | {"y": scale * noisy["x"] / noisy["z"]}
    for name in ("absolute", "poisson"):
        fit = evolute.fit(table, "--loss", name, generations=20)
        assert by_numpy(fit["formula"], table) == pytest.approx(table["y"], rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        ("mae", "unknown loss `mae`: the names are squared, absolute"),
        ("quantile(2)", "between 0 and 1"),
        ("huber(-1)", "a number above 0"),
        ("abs(prediction - w)", "unknown name `w`"),
        ("sign(prediction)", "no slope"),
        ("prediction - target", "no least value"),
        ("-abs(prediction - target)", "no least value"),
        ("logarithmic", "line 3, column `y`: where the target is 0"),
        ("relative", "line 3, column `y`: where the target is 0"),
        ("poisson", "line 4, column `y`: where the target is -1"),
    ],
)
def test_a_bad_loss_is_named(evolute, loss, message):
    table = evolute.table({"x": [1, 2, 3, 4], "y": [2, 0, -1, 5]})
    assert message in evolute.run("fit", table, "--loss", loss, status=2).stderr
