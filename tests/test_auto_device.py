"""Under `auto` and `all` no fault of a GPU fails a job that the CPU can do.

The fault `gpu` makes the OpenCL device pass for a GPU that is worth taking for any job.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import by_numpy

import evolute as package

pytestmark = [
    pytest.mark.parametrize("device", ["opencl"], indirect=True),
    pytest.mark.usefixtures("device"),
]


@pytest.fixture
def columns(rng):
    a, b = rng.uniform(1, 3, (2, 300))
    return {"a": a, "b": b, "y": a * np.exp(-b) + rng.normal(0, 0.01, len(a))}


def took_over(result):
    return any("the CPU took over" in note for note in result["notes"])


@pytest.fixture
def slow_search(evolute, rng):
    a, b, c = rng.uniform(1, 3, (3, 300))
    table = evolute.table({"a": a, "b": b, "c": c, "y": 5 * a + np.sin(np.exp(a * b + c))})
    return ["fit", table, "--max-size", 12, "--generations", 113, "--profile"]


def test_a_discrete_gpu_joins_a_search_that_is_slow_to_find_a_law(evolute, slow_search):
    fault = "gpu,breadth=1,width=512"
    whole = evolute.json(*slow_search, fault=fault)
    assert " + opencl" in whole["device"] and whole["yields"]["programs"]["screened"] > 0
    stored = [*slow_search, "--checkpoint", "run"]
    evolute.run(*[105 if word == 113 else word for word in stored], fault=fault)
    # The second time it only looks at the result.
    for _ in range(2):
        resumed = evolute.json(*stored, "--resume", fault=fault)
        assert (resumed["front"], resumed["yields"]) == (whole["front"], whole["yields"])
        assert resumed["repeatable"]


@pytest.mark.parametrize(("fault", "is_noted"), [("integrated", False), ("no-fitting", True)])
def test_a_search_passes_over_a_gpu_that_is_of_no_use(evolute, slow_search, fault, is_noted):
    fit = evolute.json(*slow_search, fault=f"gpu,breadth=1,{fault}")
    assert "opencl" not in fit["device"]
    assert any("is passed over" in note for note in fit["notes"]) == is_noted
    assert fit["front"] == evolute.json(*slow_search, "--device", "cpu")["front"]


@pytest.mark.parametrize(("noise", "generations"), [(0, 99), (5, 113)])
def test_a_short_search_or_a_loose_fit_opens_no_gpu(evolute, columns, rng, noise, generations):
    columns["y"] = np.round(columns["y"] + rng.normal(0, noise, 300), 4)
    words = ["fit", evolute.table(columns), "--generations", generations, "--without", "settling"]
    fit = evolute.json(*words, fault="gpu,breadth=1")
    assert fit["generations"] == generations and "opencl" not in fit["device"]


@pytest.mark.parametrize("fault", ["no-fitting", "fail-after=1", "fail-after=30"])
def test_a_search_on_all_devices_outlives_its_gpu(evolute, columns, fault):
    words = ["fit", evolute.table(columns), "--generations", 12, "--device", "all", "--repeatable"]
    fit = evolute.json(*words, fault=f"gpu,{fault}")
    assert any("took its islands" in note for note in fit["notes"])
    assert (fit["generations"], fit["r2"] > 0.9) == (12, True)


@pytest.mark.parametrize(("command", "field"), [("eval", "values"), ("score", "losses")])
def test_formulas_go_to_the_cpu_when_the_gpu_is_lost(evolute, columns, command, field):
    formula = "a*exp(-b)" if command == "eval" else evolute.file("a*exp(-b)\nb", "formulas.txt")
    words = [command, formula, evolute.table(columns)]
    assert evolute.json(*words, fault="gpu")["device"].startswith("opencl")
    rescued, plain = evolute.json(*words, fault="gpu,fail-after=1"), evolute.json(*words)
    assert took_over(rescued)
    assert (rescued[field], rescued["device"]) == (plain[field], plain["device"])
    evolute.run(*words, "--device", "opencl", fault="fail-after=1", status=1)


@pytest.mark.parametrize("launch", [1, 20])
def test_an_optimisation_goes_on_with_the_cpu(evolute, launch):
    words = ["minimize", "(x - 1)**2 + y*y", "--var", "x=-5:5", "--var", "y=-5:5"]
    words += ["--algorithm", "swarm", "--generations", 40]
    rescued, plain = evolute.json(*words, fault=f"gpu,fail-after={launch}"), evolute.json(*words)
    assert took_over(rescued)
    assert (rescued["x"], rescued["evaluations"]) == (plain["x"], plain["evaluations"])


@pytest.mark.parametrize("launch", [1, 200])
def test_a_network_goes_on_with_the_cpu(evolute, columns, launch):
    words = ["fit", evolute.table(columns), "--model", "mlp", "--hidden", 8, "--generations", 12]
    rescued, plain = evolute.json(*words, fault=f"gpu,fail-after={launch}"), evolute.json(*words)
    assert took_over(rescued)
    assert rescued["generations"] == 12
    assert rescued["loss"] == pytest.approx(plain["loss"], rel=0.01)


def test_neighbours_are_found_by_the_cpu(evolute, columns):
    words = ["fit", evolute.table(columns), "--model", "knn"]
    rescued = evolute.json(*words, fault="gpu,fail-after=1")
    assert took_over(rescued)
    assert rescued["expected_loss"] == evolute.json(*words)["expected_loss"]


def test_a_kernel_goes_on_with_the_cpu_when_its_gpu_is_full():
    script = """
import numpy as np, pytest
from evolute import DeviceArray, kernel

small = DeviceArray(np.ones(100_000, "f4"))
assert small.device.startswith("opencl")
with pytest.warns(UserWarning, match="the CPU took over"):
    doubled = kernel("2*x")(x=small)
crowded_out = DeviceArray(np.ones(100_000, "f4"))
assert doubled.device == crowded_out.device != small.device
assert kernel("sum(x + y + z)")(x=doubled, y=small, z=crowded_out) == 400_000
"""
    path = str(Path(package.__file__).parents[1])
    env = os.environ | {"EVOLUTE_FAULT": "gpu,memory=700000", "PYTHONPATH": path}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_search_on_a_device_keeps_the_function_that_it_gets_wrong(evolute, columns):
    columns["y"] = by_numpy("3*a*exp(-b)", columns)
    words = ["fit", evolute.table(columns), "--device", "opencl", "--generations", 40]
    fit = evolute.json(*words, fault="inexact=exp")
    assert any("computes `exp` inexactly" in note for note in fit["notes"])
    assert (fit["device"].startswith("opencl"), fit["stop"]) == (True, "exact")
