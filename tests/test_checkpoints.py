"""Checkpoints of the command: kills, signals, larger budgets, and files that must be refused."""

import json
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from conftest import BINARY, ROOT

KEEP = ["--checkpoint", "run.ckpt"]
RESUME = [*KEEP, "--resume"]
RASTRIGIN = "sum((x[i] - 1)**2 - 10*cos(2*pi*(x[i] - 1)) for i in range(20))"
MINIMIZE = ["minimize", RASTRIGIN, "--var", "x[20]=-5:5"]
NETWORK = ["--model", "mlp", "--hidden", 16, "--validation", 0]
# Each command, and a number of generations that takes it some tenths of a second.
RUNS = {
    "search": (["fit", "data.csv", "--target", "y"], 40),
    "classes": (["fit", "data.csv", "--target", "kind", "--max-size", 12], 16),
    "islands": (["fit", "data.csv", "--target", "y", "--islands", 3, "--model", "linear-gp"], 24),
    "defined": (["fit", "data.csv", "--define", "hill(a, b) = a/(a + b)", "--loss", "huber"], 24),
    "optimizer": (MINIMIZE, 4000),
    "network": (["fit", "data.csv", "--target", "y", *NETWORK], 2000),
}


@pytest.fixture
def file(evolute):
    """Also writes the table, which is the same to the last bit on every machine."""
    row = np.arange(200)
    a, b, noise = (1 + row * step % 101 / 50 for step in (7, 31, 59))
    y = a / (b * b + a) + noise * noise % 0.125
    evolute.table({"a": a, "b": b, "kind": [f"c{int(9 * each) % 3}" for each in y], "y": y})
    return evolute.folder / "run.ckpt"


def outcome(evolute, *words):
    """All of the result that does not depend on the clock."""
    if words[0] == "minimize":
        return evolute.json(*words) | {"seconds": None}
    evolute.run(*words, "--out", "model.json")
    return json.loads((evolute.folder / "model.json").read_text())


def start(evolute, *words, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([BINARY, *map(str, words)], cwd=evolute.folder, **pipes, **options)


def contents(file):
    return file.read_bytes() if file.exists() else None


def wait_for_a_write(file, process, before=None):
    while contents(file) == before:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.001)


@pytest.mark.parametrize("kind", RUNS)
def test_a_run_that_is_killed_again_and_again_ends_as_an_unbroken_one(evolute, file, rng, kind):
    words, generations = RUNS[kind]
    words = [*words, "--generations", generations]
    unbroken = outcome(evolute, *words)
    for _ in range(6):
        before = contents(file)
        with start(evolute, *words, *RESUME, "--checkpoint-every", 0.001) as process:
            wait_for_a_write(file, process, before)
            time.sleep(rng.uniform(0, 0.01))
            process.kill()
    assert outcome(evolute, *words, *RESUME) == unbroken
    assert {path.name for path in evolute.folder.glob("[!.]*")} <= {
        file.name,
        "data.csv",
        "model.json",
    }


@pytest.mark.parametrize("kind", ["search", "optimizer"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_writes_the_last_generation(evolute, file, kind, number):
    words = RUNS[kind][0]
    with start(evolute, *words, *KEEP, "--time", 1000, "--json") as process:
        wait_for_a_write(file, process)
        time.sleep(0.1)
        process.send_signal(number)
        stopped = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, stopped["stop"]) == (0, "interrupted")
    done = evolute.run(*words, *RESUME, "--generations", 1, "--json")
    assert json.loads(done.stdout)["generations"] == stopped["generations"]
    assert "give a larger one" in done.stderr


@pytest.mark.parametrize("kind", ["search", "optimizer"])
def test_a_larger_budget_goes_on(evolute, file, kind):
    words, generations = RUNS[kind]
    assert "began afresh" in evolute.run(*words, *RESUME, "--generations", 7).stderr
    assert evolute.json(*words, *RESUME)["generations"] == 7
    longer = [*words, "--generations", generations // 2]
    assert outcome(evolute, *longer, *RESUME, "--threads", 1) == outcome(evolute, *longer)


@pytest.mark.parametrize("kind", ["search", "optimizer"])
def test_time_counts_from_the_first_run(evolute, file, kind):
    words = RUNS[kind][0]
    first = evolute.json(*words, *KEEP, "--time", 0.3)
    assert evolute.json(*words, *RESUME, "--time", 0.1)["generations"] == first["generations"]
    assert evolute.json(*words, *RESUME, "--generations", first["generations"] + 1)["seconds"] > 0.2


def test_a_budget_that_ends_within_a_generation_does_not_end_the_method(evolute, device):
    words = [*MINIMIZE, "--algorithm", "swarm", "--device", device, "--max-evaluations"]
    evolute.run(*words, 1013, *KEEP)
    assert evolute.json(*words, 1013, *RESUME)["evaluations"] == 1013
    assert outcome(evolute, *words, 3000, *RESUME) == outcome(evolute, *words, 3000)


@pytest.mark.parametrize("device", ["opencl"], indirect=True)
@pytest.mark.parametrize("algorithm", ["swarm", "l-shade"])
def test_a_population_moves_between_devices(evolute, device, algorithm):
    # Sums of squares of few terms, so that the devices round alike.
    words = ["minimize", "(x - 1)**2 + (y + 2)**2", "--var", "x=-5:5", "--var", "y=-5:5"]
    words += ["--algorithm", algorithm, "--generations"]
    for generations, place in [(8, "cpu"), (16, device), (24, "cpu"), (32, device)]:
        moved = evolute.json(*words, generations, *RESUME, "--device", place)
        assert moved["device"].startswith(place)
    assert moved["x"] == pytest.approx(evolute.json(*words, 32)["x"], rel=1e-9)


@pytest.mark.parametrize("device", ["opencl"], indirect=True)
def test_a_search_moves_between_devices(evolute, file, device):
    words = [*RUNS["search"][0], *RESUME, "--generations"]
    first = evolute.json(*words, 20)
    wider = evolute.json(*words, 21, "--device", device, fault="width=512")
    back = evolute.json(*words, 22, "--device", "cpu")
    for later in (wider, back):
        assert later["front"][-1]["loss"] < 1.05 * first["front"][-1]["loss"]
        assert later["formulas_tried"] > first["formulas_tried"]
        assert device in later["device"]
        assert not later["repeatable"]


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 2]) + data[at + 1 :]


@pytest.mark.parametrize("kind", ["search", "optimizer", "network"])
def test_a_damaged_file_is_refused_and_left(evolute, file, kind):
    words = RUNS[kind][0]
    evolute.run(*words, *KEEP, "--generations", 2)
    good = file.read_bytes()
    for data, message in [
        (b"", "truncated"),
        (good[:-1], "truncated"),
        (good + b"\n", "altered"),
        (flipped(good, len(good) // 2), "altered"),
        (flipped(good, good.index(b"\n") + 1), "has version 3"),
        (b"a,b\n1,2\n", "not a checkpoint"),
    ]:
        file.write_bytes(data)
        done = evolute.run(*words, *RESUME, status=2)
        assert message in done.stderr
        assert file.name in done.stderr
        assert file.read_bytes() == data


def test_another_run_is_refused_and_the_file_left(evolute, file):
    words = RUNS["search"][0]
    evolute.run(*words, *KEEP, "--generations", 2)
    good, text = file.read_bytes(), (evolute.folder / "data.csv").read_text()
    altered = evolute.file(text.replace("\n1.0,", "\n1.01,", 1), "altered.csv")
    shorter = evolute.file("\n".join(text.splitlines()[:-1]), "shorter.csv")
    for other, message in [
        ([*words, *KEEP], "exists already"),
        (["fit", altered, *RESUME], "other data, which differs in column 1"),
        (["fit", shorter, *RESUME], "other data, with 200 rows"),
        ([*words, *RESUME, "--seed", 4], "`seed` was 0 and here it is 4"),
        ([*words, *RESUME, "--ops", "sin"], "`operators` was not set"),
        ([*RUNS["classes"][0], *RESUME], "other options"),
        ([*MINIMIZE, *RESUME], "is of a search for formulas"),
        ([*words, *RESUME, "--out", file.name], "would overwrite"),
    ]:
        assert message in evolute.run(*other, status=2).stderr
        assert file.read_bytes() == good
    evolute.run("fit", "data.csv", "--max-size", 64, *RESUME)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--resume"], "--checkpoint"),
        ([*KEEP, "--checkpoint-every", 0], "above 0"),
        (["--checkpoint", "missing/run.ckpt"], "no folder"),
        (["--checkpoint", "."], "not a plain file"),
        (["--checkpoint", "data.csv"], "data.csv"),
    ],
)
def test_bad_flags(evolute, file, words, message):
    assert message in evolute.run("fit", "data.csv", *words, status=2).stderr
    assert message in evolute.run(*MINIMIZE, *words, status=2).stderr


@pytest.mark.parametrize("kind", ["search", "optimizer", "network"])
def test_on_a_full_disk_the_last_good_checkpoint_stays(evolute, file, kind):
    words = [*RUNS[kind][0], *RESUME, "--checkpoint-every", 0.001, "--json", "--generations"]
    evolute.run(*words, 3)
    good, names = file.read_bytes(), set(evolute.folder.iterdir())

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    with start(evolute, *words, 12, preexec_fn=fill) as process:
        printed, told = process.communicate(timeout=60)
    assert process.returncode == 0, told
    assert json.loads(printed)["generations"] == 12
    assert told.count("warning: cannot write the checkpoint run.ckpt") == 1
    assert "lacks the end of this run" in told
    assert (file.read_bytes(), set(evolute.folder.iterdir())) == (good, names)


@pytest.mark.parametrize("kind", ["search", "optimizer", "network"])
def test_a_stored_checkpoint_of_version_1_goes_on(evolute, file, kind):
    """Each was written with `--generations 3`."""
    shutil.copy(ROOT / "tests" / "checkpoints" / f"{kind}-1.ckpt", file)
    words = [*RUNS[kind][0], *RESUME]
    stored, longer = evolute.json(*words), evolute.json(*words, "--generations", 30)
    assert (stored["generations"], longer["generations"]) == (3, 30)
    if kind == "optimizer":
        assert longer["value"] < stored["value"]
    elif kind == "network":
        assert longer["loss"] < stored["loss"]
    else:
        assert stored["r2"] > 0.5
        assert longer["r2"] > stored["r2"] - 0.05


@pytest.mark.parametrize(("kind", "more"), [("search", []), ("network", NETWORK)])
def test_a_resumed_run_keeps_the_inputs_of_its_checkpoint(evolute, kind, more):
    """Each sample took the identifier as an input, and was written with `--generations 3`."""
    row = np.arange(60)
    x = 1 + row * 7 % 31 / 8
    table = evolute.table({"patient_id": 100 + row, "x": x, "y": x * x + row * 5 % 8 / 16})
    words = ["fit", table, *more, *RESUME, "--out", "model.json"]

    def inputs(generations):
        assert evolute.json(*words, "--generations", generations)["generations"] == generations
        model = json.loads((evolute.folder / "model.json").read_text())
        return [each["column"] for each in model["inputs"]]

    assert [inputs(3), inputs(4)] == [["x"]] * 2
    sample = ROOT / "tests" / "checkpoints" / f"{kind}-identifier-1.ckpt"
    shutil.copy(sample, evolute.folder / "run.ckpt")
    assert [inputs(4), inputs(5)] == [["patient_id", "x"]] * 2
