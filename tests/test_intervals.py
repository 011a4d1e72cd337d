"""Prediction intervals and standard errors, on simulated data."""

import numpy as np
import pytest
from scipy import stats

NOISES = {
    "normal": lambda rng, law: law + rng.normal(0, 0.3, len(law)),
    "proportional": lambda rng, law: law * rng.normal(1, 0.1, len(law)),
    "heavy": lambda rng, law: law + 0.2 * rng.standard_t(3, len(law)),
    "skewed": lambda rng, law: law + rng.exponential(0.4, len(law)) - 0.4,
}


def draw(rng, noise, rows):
    x, z = rng.uniform(1, 4, rows), rng.uniform(1, 4, rows)
    return {"x": x, "z": z, "y": NOISES[noise](rng, 2.37 * x**2 / (z + 0.61))}


@pytest.mark.parametrize(
    ("noise", "loss"), [*((noise, "squared") for noise in NOISES), ("heavy", "absolute")]
)
def test_95_percent_intervals_cover_93_to_97_percent(evolute, rng, noise, loss):
    evolute.fit(draw(rng, noise, 2000), "--loss", loss, "--out", "m.json", generations=15)
    new = draw(rng, noise, 10_000)
    bounds = evolute.json("predict", "m.json", evolute.table(new), "--interval", 0.95)
    inside = (bounds["lower"] <= new["y"]) & (new["y"] <= bounds["upper"])
    assert 0.93 <= inside.mean() <= 0.97
    # They are right for small predictions too, and not only on average.
    assert 0.92 <= inside[bounds["predictions"] < np.median(bounds["predictions"])].mean() <= 0.98


def test_a_line_has_the_textbook_s_intervals(evolute, rng):
    x = np.linspace(0, 1, 8)
    y = 2 * x + 1 + rng.normal(0, 0.1, 8)
    evolute.fit({"x": x, "y": y}, "--template", "a*x + b", "--out", "m.json")
    new, line = np.array([0.5, 3.0]), np.polyfit(x, y, 1)
    scatter = np.sqrt(np.sum((np.polyval(line, x) - y) ** 2) / 6)
    leverage = 1 / 8 + (new - x.mean()) ** 2 / np.sum((x - x.mean()) ** 2)
    half = stats.t.ppf(0.95, 6) * scatter * np.sqrt(1 + leverage)
    path = evolute.file("x\n0.5\n3\nNA\n")
    header, *rows = evolute.run("predict", "m.json", path, "--interval", 0.9).stdout.splitlines()
    assert (header, rows[2]) == ("prediction,lower,upper", "nan,nan,nan")
    expected = np.polyval(line, new)[:, None] + half[:, None] * [0, -1, 1]
    assert np.loadtxt(rows[:2], delimiter=",") == pytest.approx(expected)
    assert (
        "between 0 and 1"
        in evolute.run("predict", "m.json", path, "--interval", 95, status=2).stderr
    )


@pytest.mark.parametrize(
    ("noise", "loss"),
    [("proportional", "squared"), ("heavy", "absolute"), ("proportional", "poisson")],
)
def test_standard_errors_match_the_scatter_between_samples(evolute, rng, noise, loss):
    words = ["--template", "a*x**2/(z + 0.61)", "--loss", loss]
    found = [evolute.fit(draw(rng, noise, 200), *words)["constants"][0] for _ in range(40)]
    scores = [(each["value"] - 2.37) / each["standard_error"] for each in found]
    assert 0.7 < np.sqrt(np.mean(np.square(scores))) < 1.35


def test_constants_that_undo_each_other_have_no_standard_error(evolute, rng):
    table = draw(rng, "normal", 100)
    fit = evolute.fit(table, "--template", "a*x + b*z + c*(x + z) + d*x**2")
    determined = [each["standard_error"] is not None for each in fit["constants"]]
    assert determined == [False, False, False, True]


@pytest.mark.parametrize(
    "words", [["--weights", "w"], ["--loss", "((prediction - target)/sigma)**2", "--ignore", "w"]]
)
def test_intervals_follow_a_row_s_own_error(evolute, rng, words):
    def rows(count):
        x, sigma = rng.uniform(1, 4, count), rng.choice([0.05, 1], count)
        return {"x": x, "sigma": sigma, "w": sigma**-2, "y": 2.37 * x + rng.normal(0, sigma)}

    evolute.fit(rows(1000), *words, "--template", "a*x", "--out", "m.json")
    new = rows(6000)
    bounds = evolute.json("predict", "m.json", evolute.table(new), "--interval", 0.95)
    inside = (bounds["lower"] <= new["y"]) & (new["y"] <= bounds["upper"])
    for sigma in (0.05, 1):
        assert 0.93 <= inside[new["sigma"] == sigma].mean() <= 0.97


def test_with_no_row_to_spare_there_is_a_fit_and_no_interval(evolute):
    table = {"x": [1, 2, 4], "y": [1.3, 0.2, 5.7]}
    fit = evolute.fit(table, "--template", "a*x**2 + b*x + c", "--out", "m.json")
    assert [each["standard_error"] for each in fit["constants"]] == [None] * 3
    done = evolute.run("predict", "m.json", "data.csv", "--interval", 0.9, status=2)
    assert "no row to spare" in done.stderr
