"""`evolute.calibrate`. The search itself is tested through the command."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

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


def test_warns_of_redundant_parameters():
    with pytest.warns(UserWarning, match="cannot tell `a`, `b` apart"):
        fit = calibrate("a*b*t", DATA)
    assert fit.standard_errors == {"a": None, "b": None}


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("a*name", DATA, {}, "`name` cannot be used"),
        ("a*name_row_3 + b", DATA, {}, "`name` cannot be used as `name_row_3`"),
        ("a*t_s", {"t (s)": [1, 2, "ND"], "y": [1, 2, 3]}, {}, "cannot be used as `t_s`"),
        ("a*t", DATA | {"t": T * 1j}, {}, "`t` cannot be used"),
        ("a*t", DATA | {"t": T[:5]}, {}, "30 values, but the first column has 5"),
        ("a*t", DATA, {"bounds": {"a": 3}}, "must be a pair"),
        ("a*t", DATA, {"max_time": -1}, "max_time"),
        ("a*sqrt(-1 - t)", DATA, {}, "finite"),
    ],
)
def test_bad_input(formula, data, options, message):
    with pytest.raises(ValueError, match=message):
        calibrate(formula, data, **options)
