"""Islands on several devices of one machine."""

import json

import numpy as np
import pytest

on_opencl = pytest.mark.parametrize("device", ["opencl"], indirect=True)


@pytest.fixture
def words(evolute, rng):
    a, b = rng.uniform(1, 3, (2, 6000))
    table = evolute.table({"a": a, "b": b, "y": a * np.sin(b) + rng.normal(0, 0.05, len(a))})
    return ["fit", table, "--generations"]


def test_islands_differ_and_do_not_depend_on_the_threads(evolute, words):
    alone = evolute.json(*words, 12)
    one, three = (evolute.json(*words, 12, "--islands", 3, "--threads", n) for n in (1, 3))
    assert (one["front"], one["repeatable"]) == (three["front"], True)
    assert 2 < one["formulas_tried"] / alone["formulas_tried"] != 3


@on_opencl
def test_the_cpu_takes_the_islands_of_a_device_that_fails(evolute, words, device):
    both = ["--device", f"{device},cpu", "--islands", 4, "--repeatable", "--json"]
    done = evolute.run(*words, 15, *both, fault="fail-after=60,width=512")
    fit = json.loads(done.stdout)
    assert "failed, and the other devices took its islands" in done.stderr
    assert (fit["stop"], fit["generations"], fit["repeatable"]) == ("generations", 15, False)
    assert fit["r2"] > 0.99
    assert fit["formulas_tried"] > 3 * evolute.json(*words, 15)["formulas_tried"]


@on_opencl
def test_devices_in_step_are_repeatable(evolute, words, device):
    words += [11, "--device", f"cpu,{device}"]
    first, second = (evolute.json(*words, "--repeatable", fault="width=512") for _ in range(2))
    assert (first["front"], first["repeatable"]) == (second["front"], True)
    assert [name[:3] for name in first["device"].split(" + ")] == ["cpu", "ope"]
    words[3] = 2
    assert not evolute.json(*words)["repeatable"]


def test_the_report_names_the_islands(evolute, words):
    evolute.run(*words, 1, "--islands", 2, "--report", "page.html")
    assert "--islands 2 \\\n  --repeatable" in (evolute.folder / "page.html").read_text()


def test_all_has_the_cpu(evolute, words):
    assert "cpu" in evolute.json(*words, 2, "--device", "all")["device"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--device", "cpu,cuda:99"], "CUDA"),
        (["--device", "cpu,cpu"], "named twice"),
        (["--device", "cpu,auto"], "name each"),
        (["--device", "cpu,"], "unknown device"),
        (["--islands", 0], "from 1 to 4096"),
        (["--islands", 2, "--model", "mlp"], "only for a search for formulas"),
        (["--scheduler", "unused"], "evolute[dask]"),
    ],
)
def test_bad_flags(evolute, words, flags, message):
    assert message in evolute.run(*words, 1, *flags, status=2).stderr


def test_other_commands_take_one_device(evolute, words):
    assert "one device" in evolute.run("eval", "a", "data.csv", "--device", "all", status=2).stderr
