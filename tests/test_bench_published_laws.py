"""The benchmark's suites of published laws, on a small file of the same layout."""

import csv
import json
import re
import sys

import numpy as np
import pytest
from conftest import ROOT

sys.path.append(str(ROOT / "bench"))
import published_laws
import suites
from formula import evaluate, size_of
from problem import Answer, Formula


def variable(dist, low, high, **more):
    return {"dist": dist, "low": low, "high": high, **more}


SIGNED = variable("uniform", -10, 10, rows=1000)
LAWS = {
    "decades": (
        "x0 * x1 / x2",
        [
            variable("loguniform", 1e-9, 1e-6, name="q", sign="+-"),
            variable("integer", 1, 9, name="n", sign="+"),
            variable("uniform", 1, 2, name="r", sign="-"),
        ],
    ),
    "crosses zero": ("0.3 * x0 * sin(2 * pi * x0)", [variable("grid", -1, 1, points=21)]),
    "partly defined": ("sqrt(x0 + x1) * log(x1)", [SIGNED, SIGNED]),
    "from zero": ("log(x0) + x1", [variable("uniform", 0, 2), variable("uniform", -3, -1)]),
    "ten columns": ("x1 * x9 + x8", [SIGNED] * 10),
}


@pytest.fixture
def data(tmp_path):
    (tmp_path / "formulas").mkdir()
    for name in published_laws.FILES.values():
        with (tmp_path / "formulas" / name).open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["name", "formula", "variables", "valid_share"])
            table.writerow(["seldom defined", "sqrt(x0 - 9)", json.dumps([SIGNED]), 0.05])
            for law, (formula, variables) in LAWS.items():
                table.writerow([law, formula, json.dumps(variables), 0.25])
    return tmp_path


def is_solved(problem, text):
    return problem.judge(Answer(Formula(text, size_of(text)))).solved


@pytest.mark.parametrize("suite", published_laws.SUITES)
def test_each_law_passes_its_own_judge_and_a_near_miss_does_not(data, suite):
    makers = suites.problems(suite, data)
    assert list(makers) == list(LAWS)
    for make in makers.values():
        problem = make(0)
        assert problem.y.shape == (1000,)
        assert np.isfinite(problem.y).all()
        assert is_solved(problem, problem.law)
        assert is_solved(problem, f"1.001 * ({problem.law})") == suite.endswith("-noise")
        assert not is_solved(problem, f"1.02 * ({problem.law})")


def test_a_padded_law_is_too_large(data):
    problem = suites.problems("bonus", data)["decades"](0)
    assert not is_solved(problem, problem.law + " + 0 * x0" * 3)


@pytest.mark.parametrize(
    ("bounds", "wider"),
    [((-10, 10), (-13, 15)), ((0, 2), (0, 3)), ((-2, 0), (-2.6, 0)), ((-3, -1), (-3.9, -0.5))],
)
def test_a_range_is_widened_outwards(bounds, wider):
    widened = published_laws.Variable("uniform", *bounds).widened()
    assert (widened.low, widened.high) == pytest.approx(wider)


def test_the_noise_is_in_proportion(data):
    exact, noisy = (suites.problems(s, data)["decades"](0) for s in ["classic", "classic-noise"])
    assert np.array_equal(exact.x, noisy.x)
    assert np.std(noisy.y / exact.y) == pytest.approx(0.01, rel=0.1)


def test_irrelevant_columns_take_any_place_and_scale(data):
    make = suites.problems("livermore2-irrelevant", data)["decades"]
    places, scales = set(), []
    for seed in range(30):
        problem = make(seed)
        assert problem.x.shape == (1000, 5)
        assert np.array_equal(problem.x, make(seed).x)
        assert np.array_equal(problem.y, evaluate(problem.law, problem.x))
        first, second, third = map(int, re.findall(r"x(\d)", problem.law))
        assert np.abs(problem.x[:, first]).max() < 1e-6
        unread = set(range(5)) - {first, second, third}
        places |= unread
        scales += [problem.x[:, column].max() for column in unread]
    assert places == set(range(5))
    assert 0.9e-6 < min(scales) < 1e-4
    assert 1e4 < max(scales) < 1e6


def test_every_variant_holds_out_the_same_laws(data):
    for suite in published_laws.SUITES:
        assert list(suites.problems(suite, data, "held-out")) == ["partly defined"]
