"""Differential equations in Python: those of `calibrate`, `Dynamics`, and `invariant`."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import ROOT
from motion import assert_agree, predators, runs_of, solved
from scipy.optimize import least_squares
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from evolute import Calibration, Dynamics, calibrate, invariant

TIMES = np.linspace(0, 4, 20)
DECAY = {"t": TIMES, "x": 5 * np.exp(-0.7 * TIMES)}
DOSES = "gut' = -ka[who]*gut; conc' = ka[who]*gut/V - ke*conc; gut(0) = dose; conc(0) = 0"

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_a_hidden_state_gives_what_scipy_does_from_the_truth(rng):
    days = np.arange(16.0)

    def ill(b, g, first):
        rates = lambda _, x: [-b * x[0] * x[1], b * x[0] * x[1] - g * x[1]]  # noqa: E731
        return solved(rates, [first, 2], days)[1]

    truth = np.array([2e-3, 0.45, 800])
    counts = rng.normal(ill(*truth), 6)
    model = "dS/dt = -b*S*I\nI\u2032 = b*S*I - g*I\nR' = g*I\nI(0) = 2\nill = I"
    fit = calibrate(model, {"year": 1990 + days, "ill": counts}, along="year")
    peer = least_squares(lambda z: ill(*z * truth) - counts, np.ones(3), "3-point", xtol=1e-13)
    assert list(fit.parameters) == ["b", "g", "S_0"]
    assert list(fit.parameters.values()) == pytest.approx(peer.x * truth, rel=1e-5)
    covariance = np.linalg.inv(peer.jac.T @ peer.jac) * 2 * peer.cost / 13 * np.outer(truth, truth)
    assert fit.covariance == pytest.approx(covariance, rel=1e-3)
    states = fit.simulate({"year": 1990 + days})
    assert states["S"] + states["ill"] + states["R"] == pytest.approx(fit.parameters["S_0"] + 2)


def test_groups_are_runs_that_start_before_their_first_row(tmp_path):
    hours = np.tile([0.25, 0.5, 1, 2, 4, 8, 12], 3)
    ka, dose = np.repeat([[0.9, 1.7, 3.1], [4, 5, 3]], 7, axis=1)
    conc = dose / 0.5 * ka / (ka - 0.1) * (np.exp(-0.1 * hours) - np.exp(-ka * hours))
    data = pd.DataFrame({"who": np.repeat([*"abc"], 7), "t": hours, "dose": dose, "conc": conc})
    data = data.sort_values("t", kind="stable")
    data.loc[data.index[4], "conc"] = np.nan
    fit = calibrate(DOSES, data)
    assert list(fit.parameters.values()) == pytest.approx([0.9, 1.7, 3.1, 0.5, 0.1], rel=1e-6)
    fit.save(tmp_path / "m.json")
    for model in (Calibration.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(fit))):
        doubled = model.predict(data.assign(dose=2 * data["dose"]))
        assert doubled == pytest.approx(2 * conc[data.index], rel=1e-6)
    exported = {}
    exec(fit.export("python"), exported)
    assert exported["INPUTS"] == ["ka"]
    assert exported["rates"](0, [2, 1], [3]) == pytest.approx([-6, 11.9])
    assert len(fit.plot().axes[0].get_legend().get_texts()) == 3
    with pytest.raises(ValueError, match="cannot be solved"):
        fit.solve(data, "t")


def test_many_swings_of_a_driven_oscillator_need_no_start(rng):
    times = np.linspace(0, 30, 400)
    force = np.sign(np.sin(times / 2))
    rates = lambda t, x: [x[1], 3 * np.interp(t, times, force) - 23 * x[0] - 0.2 * x[1]]  # noqa: E731
    x = rng.normal(solved(rates, [1, -2], times, rtol=1e-8, max_step=0.04)[0], 0.02)
    fit = calibrate("x'' = g*force - k*x - c*x'", {"t": times, "force": force, "x": x})
    truth = {"g": 3, "k": 23, "c": 0.2, "x_0": 1, "x_dot_0": -2}
    assert fit.parameters == pytest.approx(truth, rel=0.03)


def test_a_stiff_system_with_two_outputs():
    times = np.r_[0, np.geomspace(1e-5, 1e3, 25)]

    def rates(_, s):
        return [2e4 * (s[1] - 3 * s[0]), 2e4 * (3 * s[0] - s[1]) - 0.01 * s[1]]

    a, b = solved(rates, [1, 0], times, method="Radau", rtol=1e-9)
    model = "flow = on*A - off*B; A' = -flow; B' = flow - k*B; A(0) = 1; B(0) = 0"
    fit = calibrate(model, {"t": times, "A": a, "B": b}, generations=8)
    assert fit.parameters == pytest.approx({"on": 6e4, "off": 2e4, "k": 0.01}, rel=1e-5)


def test_the_stored_calibration_opens_whole():
    fit = Calibration.load(ROOT / "tests" / "models" / "version-1-motion.json")
    states = fit.simulate({"subject": 1, "time": [0, 1, 8]}, band=0.95)
    assert states["conc"] == pytest.approx(fit.predict({"subject": 1, "time": [0, 1, 8]}))
    with pytest.raises(ValueError, match="before the model's initial values, which are at 0"):
        fit.simulate({"subject": 1, "time": [-1, 1]})
    assert states["conc"][0] == pytest.approx(1.98721, rel=1e-5)
    assert 0 < states["tissue lower"][1] < states["tissue"][1] < states["tissue upper"][1] < 1


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        ("x' = -k*x; z(0) = 1", {}, "an initial value is given, but `z` is no state"),
        ("x' = -k*z'", {}, "reads `z'`, but `z_dot` is no state"),
        ("z' = -k*z", {}, "no state is a column.*`COLUMN = z`"),
        ("dx/dz = -k*x", {}, "taken by `z`, but the time is `t`"),
        ("x' =", {}, "has no right side"),
        ("x' = -k*x; x' = k", {}, "`x` has two equations"),
        ("x''' = k", {}, "of the order 3"),
        ("x' = -k*x; x = 2", {}, r"`x` is a state.*x\(0\)"),
        ("x' = -k*x; k*x", {}, "needs a left side"),
        ("x' = y; y' = k; y(0) = x", {}, "an initial value reads the state `x`"),
        ("x' = y; y' = k; y(0) = 1; x(1) = 2", {}, "must be at one time"),
        ("x' = -k*x; x(2) = 1", {}, "at the time 2, but `t` begins earlier"),
        ("x' = -a; a = b*x; b = k", {}, "`b` is read by an abbreviation before it is defined"),
        ("x' = -k*x", {"t": [0, *TIMES[:-1]]}, "the time 0 repeats"),
        ("x' = -k[g]*x - c[h]", {"g": [*"ab"] * 10, "h": [*"uuvv"] * 5}, "changes within a run"),
        ("x' = x**2 + k**2; x(0) = 9", {}, "at which the simulation reaches the last row"),
    ],
)
def test_bad_equations(model, change, message):
    with pytest.raises(ValueError, match=message):
        calibrate(model, DECAY | change, generations=1)


def test_a_time_needs_a_differential_equation():
    with pytest.raises(ValueError, match="the model has none"):
        calibrate("a*t", DECAY, along="t")


def test_dynamics_takes_a_list_of_runs_and_travels(tmp_path):
    times = np.linspace(0, 12, 60)
    runs = [
        pl.DataFrame(runs_of(predators, [start], times, "xy")).drop("run")
        for start in ([10, 5], [6, 2])
    ]
    model = Dynamics(along="t", generations=1).fit(runs)
    laws = {"x": "1.1*x - 0.4*x*y", "y": "0.1*x*y - 0.5*y"}
    assert_agree(model.equations_, laws, {"x": (0, 30), "y": (0, 12)}, 1e-6)
    model.save(tmp_path / "m.json")
    for each in (model, pickle.loads(pickle.dumps(model)), Dynamics.load(tmp_path / "m.json")):
        for start in ([3, 1], {"y": 1, "x": 3}, pd.Series({"t": 7, "x": 3, "y": 1})):
            states = each.simulate(start, times)
            assert states == pytest.approx(solved(predators, [3, 1], times).T, rel=1e-5)
    assert len(model.plot().axes) == 4
    each.report(tmp_path / "r.html", runs)
    assert "evolute.Dynamics(along=" in (tmp_path / "r.html").read_text()
    assert calibrate(model.text().replace("1.1", "a"), runs[0]).parameters["a"] == pytest.approx(
        1.1
    )
    with pytest.raises(ValueError, match="needs a finite value of `y`"):
        model.simulate({"x": 3}, times)
    with pytest.raises(ValueError, match="a value for each of"):
        model.simulate([3], times)
    with pytest.raises(NotFittedError):
        clone(model).simulate([3, 1], times)


def test_dynamics_takes_dates_and_says_what_it_leaves_out():
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(TIMES, unit="D")
    data = pd.DataFrame({"when": dates, "x": DECAY["x"], "remark": ["fine", "dull"] * 10})
    with pytest.warns(UserWarning, match="left out `remark`"):
        model = Dynamics("when", generations=1).fit(data)
    assert model.text() == "x' = -0.7*x"
    assert model.simulate([5], dates)[:, 0] == pytest.approx(DECAY["x"])
    with pytest.raises(ValueError, match="`remark`"):
        Dynamics("when", states="remark").fit(data)


def test_the_band_holds_the_truth(rng):
    held = 0
    for _ in range(30):
        model = Dynamics(generations=1, operators="/").fit(
            DECAY | {"x": rng.normal(DECAY["x"], 0.05)}
        )
        lower, upper = model.band([2], [0, 2], level=0.8)
        held += lower[1, 0] < 2 * np.exp(-1.4) < upper[1, 0]
    assert 18 <= held <= 29


def test_the_stored_pickles_open():
    model, conserved = pickle.loads((ROOT / "tests" / "pickles" / "dynamics-1.pickle").read_bytes())
    assert model.simulate([5], [0, 1])[1, 0] == pytest.approx(5 * np.exp(-0.7))
    assert conserved.latex() == r"\mathrm{invariant} = x^{2} + 4 \, y^{2}"


def test_invariant():
    angles = np.linspace(0, 6, 30)
    runs = [
        {"t": angles, "x": 2 * size * np.cos(angles), "y": size * np.sin(angles)} for size in (1, 2)
    ]
    found = invariant(runs, generations=1)
    assert found.formula == "x**2 + 4*y**2"
    assert [level["mean"] for level in found.levels] == pytest.approx([4, 16])
