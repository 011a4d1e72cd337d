"""Checkpoints in Python."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from conftest import ROOT

import evolute


def formulas(model):
    return [member.formula for member in model.front_]


@pytest.fixture
def data(rng):
    X = rng.uniform(1, 3, (200, 2))
    return X, X[:, 0] * np.sin(X[:, 1]) + rng.normal(0, 0.1, len(X))


def bowl(x):
    return float(((x - np.arange(len(x))) ** 2 * 10.0 ** np.arange(len(x))).sum())


def test_a_regressor_resumes_and_never_overwrites(data, tmp_path):
    model = evolute.SymbolicRegressor(generations=4, checkpoint=tmp_path / "run").fit(*data)
    with pytest.raises(ValueError, match="exists already"):
        model.fit(*data)
    with pytest.raises(ValueError, match="other data"):
        model.set_params(resume=True).fit(data[0], data[1] + 1)
    with pytest.warns(UserWarning, match="reached the limit"):
        assert model.set_params(generations=None).fit(*data).training_["generations"] == 4
    unbroken = evolute.SymbolicRegressor(generations=9, random_state=0).fit(*data)
    assert formulas(model.set_params(generations=9).fit(*data)) == formulas(unbroken)


def test_each_target_has_a_checkpoint(data, tmp_path):
    X, y = data
    model = evolute.SymbolicRegressor(generations=2, checkpoint=tmp_path / "run", device="all")
    model.fit(X, np.c_[y, y**2]).set_params(resume=True, generations=3).fit(X, np.c_[y, y**2])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run", "run.1"]
    assert model.predict(X).shape == (200, 2)


@pytest.mark.parametrize(
    "options",
    [{"resume": True}, {"checkpoint": 3}, {"checkpoint": "run", "checkpoint_every": 0}],
)
def test_bad_parameters(data, options):
    with pytest.raises((TypeError, ValueError), match="checkpoint"):
        evolute.SymbolicRegressor(**options).fit(*data)
    with pytest.raises((TypeError, ValueError), match="checkpoint"):
        evolute.minimize(bowl, [(0, 1)], **options)


def test_a_function_that_raises_within_a_generation_loses_nothing(tmp_path):
    problem = {"bounds": [(-5, 5)] * 4, "algorithm": "cma-es", "max_evaluations": 600}
    calls = []

    def fragile(x):
        calls.append(x)
        if len(calls) == 301:
            raise OSError("the simulator crashed")
        return bowl(x)

    with pytest.raises(OSError, match="crashed"):
        evolute.minimize(fragile, **problem, checkpoint=tmp_path / "run")
    resumed = evolute.minimize(fragile, **problem, checkpoint=tmp_path / "run", resume=True)
    unbroken = evolute.minimize(bowl, **problem, seed=0)
    assert (resumed.x.tolist(), resumed.nfev) == (unbroken.x.tolist(), 600)
    assert len(calls) < 610
    with pytest.warns(UserWarning, match="reached the limit"):
        again = evolute.minimize(bowl, **problem, checkpoint=tmp_path / "run", resume=True)
    assert again.fun == unbroken.fun


def test_sigterm_writes_the_checkpoint_and_exits(tmp_path):
    file, formula = tmp_path / "run", "sin(9*x[0]) + x[0]**2"
    code = (
        f"import evolute; evolute.minimize({formula!r}, [(-5, 5)], max_time=99, checkpoint='run')"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT / "python"), *sys.path])}
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, env=environment) as process:
        while not file.exists() and process.poll() is None:
            time.sleep(0.01)
        first = file.read_bytes()
        time.sleep(0.1)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert file.read_bytes() != first
    with pytest.warns(UserWarning, match="reached the limit"):
        assert (
            evolute.minimize(formula, [(-5, 5)], generations=1, checkpoint=file, resume=True).nit
            > 1
        )
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
