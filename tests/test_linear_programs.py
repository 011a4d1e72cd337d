"""`--model linear-gp`."""

import numpy as np
import pytest
from conftest import NUMPY, by_numpy, size_of


def by_steps(steps, columns):
    names = dict(columns)
    exec("\n".join(steps[:-1]), dict(NUMPY), names)
    return by_numpy(steps[-1], names)


def test_a_reused_value_is_one_step_with_one_set_of_constants(evolute, rng, device):
    x = dict(zip("ab", rng.uniform(0.5, 6, (2, 400)), strict=True))
    inner = x["a"] + 0.731 * x["b"]
    y = np.sin(inner) / inner
    words = ["--model", "linear-gp", "--device", device, "--out", "model.json"]
    fit = evolute.fit(x | {"y": y}, *words, generations=150)
    assert (fit["stop"], len(fit["steps"])) == ("exact", 2)
    assert fit["size"] < size_of(fit["formula"])
    for member in fit["front"]:
        values = by_steps(member["steps"], x)
        np.testing.assert_allclose(values, by_numpy(member["formula"], x), rtol=1e-12)
        assert member["loss"] == pytest.approx(np.mean((values - y) ** 2), rel=1e-9, abs=1e-20)
        assert member["size"] == sum(size_of(step.split(" = ")[-1]) for step in member["steps"])
    predicted = evolute.column("predict", "model.json", "data.csv", "--device", device)[1]
    np.testing.assert_allclose(predicted, y, atol=1e-9)


def test_the_limits_hold_and_the_thread_count_changes_nothing(evolute, rng):
    a, b = rng.uniform(1, 3, (2, 600))
    columns = {"a": a, "t1": b, "y": np.abs(a * b - 3) + rng.normal(0, 0.05, 600)}
    words = ["--model", "linear-gp", "--ops", "/,where,exp", "--max-size", 20]
    one, three = (evolute.fit(columns, *words, "--threads", threads) for threads in (1, 3))
    assert one["front"] == three["front"]
    assert one["r2"] > 0.95
    for member in one["front"]:
        assert member["size"] <= 20
        assert not any(name in member["formula"] for name in ["**", "sin", "log", "sqrt"])
        assert not any(step.startswith("t1 =") for step in member["steps"])
