"""`evolute.calibrate`. The search itself is tested through the command."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import ROOT
from matplotlib import pyplot

from evolute import calibrate

T = np.arange(30)
DATA = {"name": [f"row {t}" for t in T], "t": T, "y": 4e5 * np.exp(-T / 7) + 3}


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_reads_dicts_and_frames(frame):
    fit = calibrate("a*exp(-t/tau) + c", frame(DATA))
    assert fit.parameters == pytest.approx({"a": 4e5, "tau": 7, "c": 3})
    assert (fit.target, fit.rows, fit.stop) == ("y", 30, "converged")
    assert pickle.loads(pickle.dumps(fit)) == fit


def test_options_reach_the_fit():
    data = {"y": [1, 5, None], "w": [3, 1, 1], "t": [1, 1, 1]}
    with pytest.warns(UserWarning, match="left out 1 of 3 rows"):
        fit = calibrate(
            "a*t + b", data, "y", weights="w", bounds={"a": (None, 9), "b": (1, 1)}, generations=2
        )
    assert fit.parameters == pytest.approx({"a": 1, "b": 1})
    assert (fit.rss, fit.generations) == (pytest.approx(12), 2)


def test_a_label_has_an_indicator():
    data = DATA | {"y": 2.0 + 5 * (np.arange(30) == 3)}
    assert calibrate("a*name_row_3 + b", data).parameters == pytest.approx({"a": 5, "b": 2})


def test_warns_of_redundant_parameters():
    with pytest.warns(UserWarning, match="cannot tell `a`, `b` apart"):
        fit = calibrate("a*b*t", DATA)
    assert fit.standard_errors == {"a": None, "b": None}


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("a*name", DATA, {}, "`name` cannot be used"),
        ("a*t_s", {"t (s)": [1, 2, "ND"], "y": [1, 2, 3]}, {}, "cannot be used as `t_s`"),
        ("a*t", DATA | {"t": T * 1j}, {}, "`t` cannot be used"),
        ("a*t", DATA | {"t": T[:5]}, {}, "30 values, but the first column has 5"),
        ("a*t", DATA, {"bounds": {"a": (1, 2, 3)}}, "must be a pair"),
        ("a*t", DATA, {"max_time": -1}, "max_time"),
        ("a*sqrt(-1 - t)", DATA, {}, "finite"),
    ],
)
def test_bad_input(formula, data, options, message):
    with pytest.raises(ValueError, match=message):
        calibrate(formula, data, **options)


def test_stored_pickles_open():
    plain, whole = (
        pickle.loads((ROOT / "tests" / "pickles" / f"{name}-1.pickle").read_bytes())
        for name in ("calibration", "calibration-with-model")
    )
    assert (
        plain.parameters == whole.parameters == pytest.approx({"a": 1.0381, "b": 1.9914}, abs=1e-4)
    )
    assert (plain.derived, plain.rows) == ({}, 6)
    assert "1.99" in repr(plain)
    with pytest.raises(ValueError, match="holds only its estimates"):
        plain.predict([0])
    assert whole.solve(0, exact=True).value == pytest.approx(whole.derived["zero"])
    assert whole.rivals[0].equation == "y = a*x"


@pytest.mark.parametrize(("groups", "panels"), [((), 9), (["$2$", "$5$"], 1)])
def test_the_plot_has_each_groups_rows_above_its_residuals(groups, panels):
    site, x = np.repeat([f"${each}$" for each in range(9)], 8), np.tile(np.geomspace(1, 1e4, 8), 9)
    data = {"site": site, "x": x, "y": 3 * x**0.7 * np.random.default_rng(0).normal(1, 0.02, 72)}
    figure = calibrate("a[site]*x**n", data, sigma="0.06*x**0.7").plot(groups=groups)
    figure.canvas.draw()
    pyplot.close(figure)
    above, below, *others = figure.axes
    assert len(others) == 2 * panels - 2
    assert (above.get_xscale(), above.get_yscale()) == ("log", "log")
    rows = data["y"][site == (groups or ["$0$"])[0]]
    assert above.containers[0].has_yerr
    assert list(above.containers[0].lines[0].get_ydata()) == list(rows)
    assert below.get_ylabel() == "residual / \N{GREEK SMALL LETTER SIGMA}"
