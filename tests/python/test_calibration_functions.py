"""Models that are Python functions: those that are traced, and those that can only be called."""

import copy
import functools
import itertools
import math
import pickle
import time

import numpy as np
import pytest
from scipy import integrate, special

from evolute import Calibration, calibrate

X = np.linspace(0.2, 6, 30)
DATA = {"x": X, "y": np.random.default_rng(0).normal(5e3 * np.exp(-X / 1.3) + 700, 30)}


def decay(x, a, tau, c):
    return a * np.exp(-x / tau) + c


def opaque(x, a, tau, c):
    return np.array([a * math.exp(-each / tau) + c for each in x])


@pytest.mark.filterwarnings("ignore:the function `opaque` failed")
@pytest.mark.parametrize("function", [decay, opaque, functools.partial(decay)])
def test_a_function_gives_the_formulas_fit(function):
    fit, expected = (calibrate(model, DATA) for model in (function, "a*exp(-x/tau) + c"))
    assert list(fit.parameters) == ["a", "tau", "c"]
    assert fit.parameters == pytest.approx(expected.parameters, rel=1e-7)
    assert fit.covariance == pytest.approx(expected.covariance, rel=1e-6)
    assert np.array(fit.band(X)) == pytest.approx(np.array(expected.band(X)), rel=1e-7)
    assert np.array(fit.solve(2000)) == pytest.approx(np.array(expected.solve(2000)), rel=1e-6)


def test_only_a_traced_function_is_saved(tmp_path):
    calibrate(decay, DATA).save(tmp_path / "fit.json")
    assert Calibration.load(tmp_path / "fit.json").equation == "y = a*exp(-x/tau) + c"
    fit = calibrate(functools.partial(decay), DATA)
    with pytest.raises(ValueError, match="only the fit of a formula can be saved"):
        fit.save(tmp_path / "fit.json")
    stored = pickle.loads(pickle.dumps(fit))
    assert stored == fit
    assert stored.covariance == pytest.approx(fit.covariance)
    with pytest.raises(ValueError, match="fitted to a function, which is not kept"):
        stored.predict(X)


def test_choices_and_special_functions_are_traced():
    def model(x, a, sigma, gamma):
        y = special.voigt_profile(x - 3, sigma, gamma)
        y *= a
        return np.where(x > 1, y, 0) + (x > 5) * np.pi

    fit = calibrate(
        model, {"x": X, "y": model(X, 4, 0.5, 0.3), "sigma": 0.1 + 0 * X}, "y", sigma="sigma"
    )
    assert "voigt(x - 3, sigma, gamma)" in fit.equation
    assert fit.parameters == pytest.approx({"a": 4, "sigma": 0.5, "gamma": 0.3})


def test_a_function_with_effects_sees_only_numbers_within_its_bounds():
    seen = []

    def logged(x, a, tau=2.0, c=0.0, *, label="run"):
        seen.append(tau)
        return decay(x, a, tau, c)

    fit = calibrate(logged, DATA, bounds={"tau": (0.5, 9)})
    assert fit.parameters["tau"] == pytest.approx(1.3, rel=0.02)
    assert all(isinstance(tau, float) and 0.5 <= tau <= 9 for tau in seen)
    assert 2.0 in seen


def test_a_function_gets_each_groups_rows_together_and_in_order():
    def running_total(x, a, p):
        return a * np.cumsum(x**p)

    x = np.repeat(X, 2)
    y = np.c_[running_total(X, 2, 0.7), running_total(X, 5, 0.7)].ravel()
    fit = calibrate(running_total, {"site": ["n", "s"] * 30, "x": x, "y": y}, by={"a": "site"})
    assert fit.parameters == pytest.approx({"a[n]": 2, "a[s]": 5, "p": 0.7})


@pytest.mark.parametrize("wrap", [lambda function: function, functools.partial])
def test_a_function_may_have_several_results(wrap):
    def both(x, a, k):
        return a * np.exp(-k * x), k * x

    data = dict(zip("xuv", (X, *both(X, 3, 0.4)), strict=True))
    fit = calibrate(wrap(both), data, ["u", "v"], sigma={"u": 0.1, "v": 0.1 + 0 * X})
    assert fit.parameters == pytest.approx({"a": 3, "k": 0.4})


def test_rows_without_a_target_still_reach_the_function():
    def dosed(dose, gain, kept):
        return np.array(list(itertools.accumulate(gain * dose, lambda y, new: kept * y + new)))

    dose = np.repeat(np.arange(15) % 5 == 0, 2) * 1.0
    y = np.c_[dosed(dose[::2], 2, 0.7), dosed(dose[::2], 3, 0.7)].ravel()
    y[[0, 11]] = np.nan
    with pytest.warns(UserWarning, match="left out 2 of 30 rows"):
        fit = calibrate(dosed, {"g": [1, 2] * 15, "dose": dose, "y": y}, by={"gain": "g"})
    assert fit.parameters == pytest.approx({"gain[1]": 2, "gain[2]": 3, "kept": 0.7})
    with pytest.raises(ValueError, match="depends on the other rows"):
        fit.solve({"g": 1, "y": 1})


def test_an_array_that_is_changed_in_place_is_traced_as_numpy_has_it():
    def stepped(x, a, k):
        y = alias = a * np.exp(-k * x)
        alias *= np.where(x > 5, 2, 1)
        return y + ((x > 3) + (x > 4))

    def doubled(x, a, k):
        y = alias = a * np.exp(-k * x)
        alias *= np.where(x > 5, 2, 1)
        return y

    for model in (stepped, doubled):
        fit = calibrate(model, {"x": X, "y": model(X, 3, 0.3)})
        assert fit.parameters == pytest.approx({"a": 3, "k": 0.3})
    assert "where" in fit.equation


@pytest.mark.filterwarnings("ignore:the function `solved`")
def test_a_differential_equation_is_fitted_and_solved():
    def solved(x, a, k):
        found = integrate.solve_ivp(lambda _, y: -k * y, (0, x[-1]), [a], t_eval=x, rtol=1e-8)
        return found.y[0]

    data = {"x": X, "y": np.random.default_rng(0).normal(5 * np.exp(-0.4 * X), 0.02)}
    fit = calibrate(solved, data, bounds={"k": (0, 2)}, generations=1)
    expected = calibrate("a*exp(-k*x)", data)
    assert np.array(copy.deepcopy(fit).solve(2)) == pytest.approx(
        np.array(expected.solve(2)), rel=1e-4
    )


def test_a_call_that_grinds_on_is_stopped():
    calls = itertools.count()

    def stiff(x, a):
        if next(calls) == 20:
            while True:
                time.sleep(0.01)
        return a * x

    with pytest.warns(UserWarning, match="`stiff` was stopped on .* calls that took too long"):
        assert calibrate(stiff, {"x": X, "y": 2 * X}).parameters == pytest.approx({"a": 2})


def test_values_outside_its_domain_are_passed_over():
    def picky(x, a, tau, c):
        return decay(x, a, math.sqrt(tau) ** 2, c)

    with pytest.warns(UserWarning, match="`picky` failed on .* first with ValueError"):
        assert calibrate(picky, DATA).parameters["tau"] == pytest.approx(1.3, rel=0.02)


@pytest.mark.parametrize("kind", [RuntimeError, ValueError])
def test_its_own_exception_comes_back_with_the_values(kind):
    def broken(x, a):
        raise kind("the solver gave up")

    with pytest.raises(
        kind, match=r"solver gave up\nthe model function `broken` raised this at a="
    ):
        calibrate(broken, DATA)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, a: a * x[1:], r"`<lambda>` has the shape \(29,\), and not \(30,\)"),
        (lambda x, a: np.sum(a * x), r"has the shape \(\)"),
        (lambda x, a: None, "must hold real numbers, not None"),
        (lambda x, a: a * x * 1j, "must hold real numbers, not complex"),
        (lambda t, a: a * t, "no argument of the function `<lambda>` is a column"),
        (lambda x: x, "has no parameter to fit"),
        (lambda x, *p: x, r"must name its parameters, not \*p"),
    ],
)
def test_a_wrong_function_is_named(function, message):
    with pytest.raises((TypeError, ValueError), match=message):
        calibrate(function, DATA)
