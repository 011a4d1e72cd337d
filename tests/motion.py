"""Time series for the tests of differential equations, which SciPy simulates."""

import io

import numpy as np
import pandas as pd
from conftest import by_numpy
from scipy.integrate import solve_ivp


def solved(rates, start, times, **options):
    options = {"method": "DOP853", "rtol": 1e-11, "atol": 1e-13} | options
    return solve_ivp(rates, (times[0], times[-1]), start, t_eval=times, **options).y


def predators(_, states):
    x, y = states
    return [1.1 * x - 0.4 * x * y, 0.1 * x * y - 0.5 * y]


def runs_of(rates, starts, times, names):
    each = [solved(rates, start, times) for start in starts]
    labels = np.repeat([f"run {number}" for number in range(len(starts))], len(times))
    states = dict(zip(names, np.hstack(each), strict=True))
    return {"run": labels, "t": np.tile(times, len(starts))} | states


def assert_agree(equations, laws, ranges, tolerance):
    """Each formula is its law, at points that need not be on the data."""
    rng = np.random.default_rng(1)
    points = {name: rng.uniform(*ends, 200) for name, ends in ranges.items()}
    assert list(equations) == list(laws)
    for state, law in laws.items():
        expected = by_numpy(law, points)
        error = np.abs(by_numpy(equations[state], points) - expected).max()
        assert error <= tolerance * np.abs(expected).max(), equations


def simulated(evolute, *words):
    done = evolute.run("simulate", *words)
    return pd.read_csv(io.StringIO(done.stdout)), done.stderr
