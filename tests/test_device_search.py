"""A search on a device of its own, with faults injected."""

import json

import numpy as np
import pytest

pytestmark = pytest.mark.parametrize("device", ["opencl"], indirect=True)


@pytest.fixture
def words(evolute, rng, device):
    a, b = rng.uniform(1, 3, (2, 3000))
    table = evolute.table({"a": a, "b": b, "y": a * np.sin(b) + rng.normal(0, 0.05, len(a))})
    return ["fit", table, "--device", device]


def test_a_device_that_fails_gives_an_error_and_the_best_so_far(evolute, words):
    words += ["--generations", 5000, "--json", "--out", "model.json"]
    done = evolute.run(*words, fault="fail-after=150", status=1)
    fit = json.loads(done.stdout)
    assert f"failed after generation {fit['generations']}" in done.stderr
    assert fit["stop"] == "interrupted"
    assert fit["r2"] > 0.9
    assert len(evolute.column("predict", "model.json", "data.csv")[1]) == 3000


def test_a_device_that_fails_at_once_gives_only_an_error(evolute, words):
    done = evolute.run(*words, "--out", "model.json", fault="fail-after=1", status=1)
    assert done.stdout == ""
    assert not (evolute.folder / "model.json").exists()


def test_little_memory_changes_nothing(evolute, words):
    words += ["--generations", 6]
    assert evolute.json(*words, fault="memory=2000000")["front"] == evolute.json(*words)["front"]


def test_the_population_grows_with_the_device(evolute, words):
    def tried(fault):
        printed = evolute.run(*words, "--generations", 4, fault=fault).stdout
        return int(printed.split("Tried ")[1].split()[0])

    assert tried("width=2048") > 3 * tried(None)


def test_the_profile_names_the_stages(evolute, words):
    fit = evolute.json(*words, "--generations", 5, "--profile")
    assert {"variation", "screen", "finish"} <= fit["profile"].keys()
    assert all(0 < seconds < fit["seconds"] for seconds in fit["profile"].values())
    assert sum(counts["fitted"] for counts in fit["yields"].values()) == fit["formulas_tried"]
    told = evolute.run(*words, "--generations", 2, "--profile").stderr
    assert "profile: finish" in told and "yield: variation" in told


# As a follower, which evolves one island of programs.
FOLLOWER = "breadth=1"


def test_a_gpu_works_beside_the_cpu_and_goes_on_from_a_checkpoint(evolute, words):
    def fit(generations, *more):
        return evolute.json(
            *words, "--profile", "--generations", generations, *more, fault=FOLLOWER
        )

    whole = fit(34)
    assert whole["device"].startswith("cpu") and " + opencl" in whole["device"]
    assert whole["yields"]["programs"]["screened"] > 100_000
    assert whole["yields"]["wide-scan"]["screened"] > 10_000
    fit(20, "--checkpoint", "run")
    resumed = fit(34, "--checkpoint", "run", "--resume")
    assert (resumed["front"], resumed["yields"]) == (whole["front"], whole["yields"])
    assert resumed["repeatable"]


def test_the_cpu_does_not_wait_for_a_follower(evolute, rng, device):
    a, b = rng.uniform(1, 3, (2, 300))
    table = evolute.table({"a": a, "b": b, "y": a * np.sin(a * b - b**2) + b / (a + 1.7)})
    # An evolution of 13 million programs takes this device far longer than the law takes the CPU.
    words = ["fit", table, "--device", device, "--time", 300, "--profile"]
    fit = evolute.json(*words, fault="breadth=200")
    assert (fit["stop"], fit["repeatable"]) == ("exact", False)
    assert fit["yields"].get("programs", {"screened": 0})["screened"] == 0


def test_a_search_outlives_its_follower(evolute, words):
    fit = evolute.json(*words, "--generations", 40, fault=f"{FOLLOWER},fail-after=3")
    assert any("the search went on without it" in note for note in fit["notes"])
    assert (fit["generations"], fit["r2"] > 0.9) == (40, True)


def test_a_follower_that_alone_is_named_must_pass_its_self_tests(evolute, words):
    done = evolute.run(*words, fault=f"{FOLLOWER},no-fitting", status=1)
    assert "the self-test failed" in done.stderr
