"""What `fit` finds, on the kinds of table that trip up tools like it."""

import itertools

import numpy as np
import pytest
from conftest import ROOT, by_numpy, size_of


def test_the_bundled_example_gives_the_law(evolute, device):
    table = ROOT / "examples" / "pendulum.csv"
    fit = evolute.json("fit", table, "--generations", 30, "--device", device)
    factor, rest = fit["formula"].split("*sqrt")
    assert rest == "(length/gravity)"
    assert eval(factor, {"pi": np.pi}) == pytest.approx(2 * np.pi, rel=1e-3)
    assert fit["device"].startswith(device)
    assert fit["rows"] == 120


@pytest.mark.parametrize(
    "law",
    [
        "a**2",
        "130000*a",
        "2*pi*a*b",
        "b/(4*pi*c**2)",
        "c*sin(a) + 2",
        "sqrt(b**2 + c**2)",
        "a*log(b)",
    ],
)
def test_an_exact_law_is_written_as_a_person_would_and_ends_the_search(evolute, rng, law):
    x = {"a": rng.uniform(-3, 3, 200), "b": rng.uniform(1, 5, 200), "c": rng.uniform(100, 400, 200)}
    x["b"] *= 100 if "sqrt" in law else 1
    fit = evolute.fit({**x, "y": by_numpy(law, x)}, generations=2000)
    assert (fit["formula"], fit["stop"]) == (law, "exact")


def test_a_constant_target_is_that_constant(evolute, rng):
    fit = evolute.fit({"x": rng.normal(size=30), "y": np.full(30, 0.7)})
    assert (fit["formula"], fit["loss"]) == ("0.7", 0)


@pytest.mark.parametrize("unit", [1e23, 1e-20])
def test_extreme_units_give_the_same_formula(evolute, rng, unit):
    a, b = rng.uniform(1, 5, (2, 100))
    fit = evolute.fit({"a": a * 1e12, "b": b * 1e-15, "y": 1.7 * unit * a / b**2})
    factor, rest = fit["formula"].split("*", 1)
    assert rest == "a/b**2"
    assert float(factor) == pytest.approx(1.7 * unit * 1e-42, rel=1e-9, abs=0)


def test_a_column_far_from_zero_keeps_its_detail(evolute, rng):
    time = 1.7e9 + rng.uniform(0, 50, 100)
    fit = evolute.fit({"time": time, "y": 3e6 + 0.25 * (time - 1.7e9)})
    assert fit["size"] == 5
    assert fit["loss"] < 1e-12


def test_constants_are_at_their_least_squares_optimum(evolute, rng):
    x = rng.uniform(1, 20, 300)
    y = 3.3 * x**1.27 + rng.normal(0, 0.5, 300)
    fit = evolute.fit({"x": x, "y": y})
    powers = x ** np.linspace(1.26, 1.28, 4001)[:, None]
    scales = powers @ y / np.sum(powers**2, axis=1)
    assert fit["size"] == 5
    assert fit["loss"] <= np.mean((scales[:, None] * powers - y) ** 2, axis=1).min() * (1 + 1e-9)


def test_weights_reach_the_constants(evolute, rng):
    x, weight = rng.uniform(1, 5, 200), rng.choice([1e-4, 1.0], 200)
    y = 2.37 * x + rng.normal(0, 0.05, 200) / np.sqrt(weight)
    fit = evolute.fit({"x": x, "y": y, "w": weight}, "--weights", "w")
    slope = np.sum(weight * x * y) / np.sum(weight * x * x)
    assert float(fit["formula"].removesuffix("*x")) == pytest.approx(slope, rel=1e-9)
    assert fit["loss"] == pytest.approx(np.average((slope * x - y) ** 2, weights=weight), rel=1e-9)


@pytest.mark.parametrize("decay", [0.7, 1.0])
def test_few_rows_and_many_columns_do_about_as_well_as_ridge_regression(evolute, decay):
    ours, ridge = [], []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(2047, 13))
        y = x @ (rng.normal(size=13) * decay ** np.arange(13)) + rng.normal(0, 0.3, 2047)
        names = [f"x{column}" for column in range(13)]
        fit = evolute.fit({**dict(zip(names, x[:47].T, strict=True)), "y": y[:47]})
        predicted = by_numpy(fit["formula"], dict(zip(names, x[47:].T, strict=True)))
        slopes = np.linalg.solve(x[:47].T @ x[:47] + np.eye(13), x[:47].T @ y[:47])
        ours.append(1 - np.mean((predicted - y[47:]) ** 2) / y.var())
        ridge.append(1 - np.mean((x[47:] @ slopes - y[47:]) ** 2) / y.var())
    assert np.mean(ours) > np.mean(ridge) - 0.02


def test_noise_is_not_explained(evolute):
    for seed in range(3):
        a, b, c, y = np.random.default_rng(seed).normal(size=(4, 150))
        assert evolute.fit({"a": a, "b": b, "c": c, "y": y}, generations=100)["size"] == 1


def test_a_pole_between_rows_is_kept_only_if_the_fit_is_exact(evolute, rng):
    x = np.concatenate([np.linspace(0, 1.7, 30), np.linspace(2.3, 4, 30)])
    assert evolute.fit({"x": x, "y": 1 / (x - 2)}, generations=200)["formula"] == "1/(x - 2)"
    noisy = evolute.fit({"x": x, "y": 1 / (x - 2) + rng.normal(0, 0.05, 60)}, generations=100)
    between = by_numpy(noisy["formula"], {"x": np.linspace(0, 4, 400_001)})
    assert np.abs(between).max() < 1000


def test_a_good_formula_with_a_pole_is_mentioned(evolute, rng):
    x = rng.uniform(0.05, 1, 300) * rng.choice([-1, 1], 300)
    table = evolute.table({"x": x, "y": 1 / x + rng.normal(0, 0.05, 300)})
    assert "/x fits well" in evolute.run("fit", table, "--generations", 10).stderr
    assert evolute.fit({"x": x, "y": np.round(1 / x, 4)})["formula"] == "1/x"


def test_growth_over_calendar_years_is_found(evolute, rng):
    year = np.arange(2000.0, 2025)
    y = np.exp((year - 2000) / 5) * rng.normal(1, 0.01, 25)
    assert evolute.fit({"year": year, "y": y}, generations=300)["r2"] > 0.999


def test_a_target_far_from_zero_keeps_its_signal(evolute, rng):
    x = rng.uniform(0, 10, 100)
    assert evolute.fit({"x": x, "y": 1e12 + 0.1 * x + rng.normal(0, 0.01, 100)})["r2"] > 0.99


def test_one_odd_row_in_a_large_table_does_not_cost_the_fit(evolute, rng):
    x, z = rng.uniform(1, 5, (2, 40_000))
    y = x * np.sqrt(z) + rng.normal(0, 0.01, 40_000)
    z[12_345] = -1
    assert evolute.fit({"x": x, "z": z, "y": y})["r2"] > 0.99


def test_a_law_too_large_for_the_limit_is_not_called_exact(evolute):
    x = np.arange(1.0, 30)
    assert evolute.fit({"x": x, "y": 3 * x}, "--max-size", 2)["stop"] == "generations"


def test_the_expected_error_is_honest(evolute, rng):
    a, b = rng.uniform(1, 3, (2, 4000))
    fit = evolute.fit({"a": a, "b": b, "y": a * b + rng.normal(0, 0.5, 4000)})
    assert fit["held_out_rows"] == 400
    assert fit["expected_loss"] == pytest.approx(0.25, rel=0.2)


@pytest.mark.parametrize(
    ("ops", "absent"),
    [
        ("+,-,*", ["**", "/", "sqrt", "exp", "log", "sin", "cos", "tanh"]),
        ("/,sqrt,sin", ["**", "exp", "log", "cos", "tanh"]),
        ("pow", ["/", "sqrt", "exp", "log", "sin", "cos", "tanh"]),
        ("where min max abs sign erf atan asin tan log10", ["**", "/", "sqrt", "exp", "cos"]),
        ("/,**,sqrt,exp,log,sin,cos,tanh", []),
    ],
)
def test_every_member_of_the_front_keeps_the_limits_and_agrees_with_numpy(
    evolute, rng, ops, absent
):
    x = {"a": rng.uniform(0.5, 3, 150), "b": rng.uniform(0.5, 3, 150)}
    y = x["a"] ** 2.5 / (1 + x["b"]) + np.sin(3 * x["b"]) + rng.normal(0, 0.05, 150)
    fit = evolute.fit({**x, "y": y}, "--ops", ops, "--max-size", 25, "--out", "model.json")
    assert len(fit["front"]) > 3
    for smaller, larger in itertools.pairwise(fit["front"]):
        assert smaller["size"] < larger["size"]
        assert smaller["loss"] > larger["loss"]
    for member in fit["front"]:
        assert not [op for op in absent if op in member["formula"]]
        assert member["size"] == size_of(member["formula"]) <= 25
        expected = by_numpy(member["formula"], x)
        _, predicted = evolute.column("predict", "model.json", "data.csv", "--size", member["size"])
        np.testing.assert_allclose(predicted, expected, rtol=1e-9, atol=1e-9)
        assert member["loss"] == pytest.approx(np.mean((expected - y) ** 2), rel=1e-9)


def test_awkward_names_get_aliases(evolute, rng):
    headers = ["N", "E", "lambda", "sin", "flow rate (m3/s)"]
    x = dict(zip(headers, rng.uniform(1, 2, (5, 80)), strict=True))
    y = np.prod(list(x.values()), axis=0)
    fit = evolute.fit({**x, "y": y}, "--out", "model.json")
    assert fit["formula"] == "N*E*lambda_*sin_*flow_rate_m3_s"
    assert [alias["column"] for alias in fit["aliases"]] == headers[2:]
    reordered = evolute.table(dict(reversed(x.items())), "new.csv")
    np.testing.assert_allclose(evolute.column("predict", "model.json", reordered)[1], y, rtol=1e-12)


def test_a_square_spelled_as_a_product_is_no_pole(evolute, rng):
    x = rng.normal(size=200)
    fit = evolute.fit({"x": x, "y": np.abs(x) + rng.normal(0, 0.02, 200)}, "--ops", "sqrt")
    assert fit["r2"] > 0.99
