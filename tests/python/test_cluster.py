"""Searches on a real Dask scheduler and worker processes, all on loopback."""

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.base import clone

import evolute as package
from evolute import SymbolicClassifier, SymbolicRegressor

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(package.__file__).parents[1])}
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None}


class Fleet:
    def __init__(self, client):
        self.client, self.processes = client, []

    def add(self):
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            self.client.scheduler.address,
        ]
        command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        self.processes.append(subprocess.Popen(command, env=ENVIRONMENT))

    def kill(self):
        """The oldest worker."""
        with self.processes.pop(0) as process:
            process.kill()

    def resize(self, count):
        while len(self.processes) != count:
            self.add() if len(self.processes) < count else self.kill()
        until(lambda: len(self.client.nthreads()) == count)
        return self.client

    @contextmanager
    def frozen(self):
        """The oldest worker, which is killed afterwards."""
        self.processes[0].send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.kill()

    def busy(self):
        return sum(map(bool, self.client.processing().values()))


def until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def fleet():
    options = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=0, **LOOPBACK, **options) as cluster, Client(cluster) as client:
        fleet = Fleet(client)
        yield fleet
        fleet.resize(0)


@pytest.fixture
def data(rng):
    X = rng.uniform(1, 3, (200, 3))
    return X, X[:, 0] * np.sin(X[:, 1] * X[:, 2]) + rng.normal(0, 0.1, len(X))


def result(model):
    return [member.formula for member in model.front_], model.training_["history"]


def command(evolute, *words):
    words = [sys.executable, "-m", "evolute", *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(words, cwd=evolute.folder, env=ENVIRONMENT, **pipes)


def holds_a_table(client):
    names = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
    return any(name.startswith("evolute") for each in names for name in each)


def test_with_no_worker_the_time_runs_out(fleet, data):
    with pytest.raises(RuntimeError, match="no worker"):
        SymbolicRegressor(0.3, client=fleet.resize(0)).fit(*data)


def test_a_repeatable_run_is_the_same_on_any_workers(fleet, data, tmp_path):
    model = SymbolicRegressor(generations=45, islands=3, repeatable=True, random_state=1)
    model.set_params(max_size=20, client=fleet.client)
    with ThreadPoolExecutor() as thread:
        waiting = thread.submit(clone(model).fit, *data)
        fleet.resize(1)
        on_one = result(waiting.result())

        fleet.resize(2)
        model.set_params(checkpoint=tmp_path / "run", generations=25).fit(*data)
        assert result(model.set_params(resume=True, generations=45).fit(*data))[0] == on_one[0]

        running = thread.submit(model.set_params(checkpoint=None, resume=False).fit, *data)
        until(lambda: fleet.busy() == 2)
        fleet.kill()
        assert result(running.result()) == on_one
    assert pickle.loads(pickle.dumps(model)).client == fleet.client.scheduler.address


def test_workers_join_and_die_and_the_command_goes_on(fleet, evolute, data):
    client, (X, y) = fleet.resize(1), data
    words = ["fit", evolute.table({"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "y": y}), "--json"]
    words += ["--checkpoint", "run", "--resume"]
    with command(
        evolute, *words, "--scheduler", client.scheduler.address, "--time", 999
    ) as process:
        fleet.add()
        until(lambda: fleet.busy() == 2 and (evolute.folder / "run").exists())
        fleet.kill()
        until(lambda: len(client.nthreads()) == 1)
        process.terminate()
        printed, told = process.communicate(timeout=60)
    assert process.returncode == 0, told
    fit = json.loads(printed)
    assert (fit["stop"], fit["repeatable"]) == ("interrupted", False)
    assert fit["r2"] > 0.95
    assert not holds_a_table(client)
    here = evolute.json(*words[:2], *words[3:], "--generations", fit["generations"] + 1)
    assert here["formulas_tried"] > fit["formulas_tried"]
    assert here["r2"] > 0.95


def hold_up(client, after=0):
    """Makes the workers hang `after` so many units, and gives a test of whether one does."""

    def patch(dask_worker):
        search = __import__("evolute._dask")._dask._Search
        run, dask_worker.units = search.run, 0

        def counted(*arguments):
            dask_worker.units += 1
            return run(*arguments) if dask_worker.units <= after else time.sleep(600)

        search.run = counted

    client.run(patch)
    return lambda: max(client.run(lambda dask_worker: dask_worker.units).values()) > after


@pytest.mark.parametrize("units", [0, 3], ids=["first unit", "later unit"])
def test_the_search_survives_the_loss_of_every_worker(fleet, data, units):
    model = SymbolicRegressor(generations=45, islands=2, repeatable=True, random_state=1)
    model.set_params(max_size=12, client=fleet.resize(1))
    expected, hangs = result(clone(model).fit(*data)), hold_up(fleet.client, units)
    with ThreadPoolExecutor() as thread:
        running = thread.submit(model.fit, *data)
        until(hangs)
        fleet.resize(0)
        fleet.resize(1)
        assert result(running.result(60)) == expected


def test_a_task_that_dask_gives_up_on_is_sent_again(fleet, data):
    def allow(failures, dask_scheduler):
        dask_scheduler.allowed_failures = failures

    client = fleet.resize(1)
    hangs = hold_up(client)
    client.run_on_scheduler(allow, 0)
    with ThreadPoolExecutor() as thread:
        running = thread.submit(SymbolicRegressor(generations=3, client=client).fit, *data)
        until(hangs)
        fleet.add()
        fleet.kill()
        assert running.result(60).stop_ == "generations"
    client.run_on_scheduler(allow, 3)


def test_a_frozen_worker_s_leg_goes_to_another(fleet, data, monkeypatch):
    monkeypatch.setattr("evolute._dask._OVERDUE_SECONDS", 0.5)
    model = SymbolicRegressor(generations=3, client=fleet.resize(2))
    with fleet.frozen(), ThreadPoolExecutor() as thread:
        assert thread.submit(model.fit, *data).result(60).stop_ == "generations"


def test_the_time_limit_holds_when_the_only_worker_is_frozen(fleet, data):
    model = SymbolicRegressor(0.3, client=fleet.resize(1))
    with fleet.frozen(), pytest.warns(UserWarning, match="no worker answered in time"):
        assert model.fit(*data).stop_ == "time"
    assert model.score(*data) > 0


def test_a_signal_gives_the_best_so_far_when_no_worker_comes_back(fleet, evolute, data):
    client, table = fleet.resize(1), evolute.table({"a": data[0][:, 0], "y": data[1]})
    words = ["--scheduler", client.scheduler.address, "--time", 999, "--checkpoint", "run"]
    with command(evolute, "fit", table, *words, "--json") as process:
        until((evolute.folder / "run").exists)
        fleet.resize(0)
        process.send_signal(signal.SIGINT)
        printed, told = process.communicate(timeout=60)
    assert process.returncode == 0, told
    assert json.loads(printed)["stop"] == "interrupted"


def test_a_search_that_is_killed_leaves_no_table_on_the_workers(fleet, evolute, data):
    client, table = fleet.resize(1), evolute.table({"a": data[0][:, 0], "y": data[1]})
    with command(evolute, "fit", table, "--scheduler", client.scheduler.address) as process:
        until(lambda: holds_a_table(client))
        process.kill()
    until(lambda: not holds_a_table(client))


def test_classes_and_an_exact_fit(fleet, data):
    client, X = fleet.resize(1), data[0]
    labels = np.array(["low", "middle", "high"])[np.digitize(X[:, 0] * X[:, 1], [3, 5])]
    assert SymbolicClassifier(generations=8, client=client).fit(X, labels).score(X, labels) > 0.95
    exact = SymbolicRegressor(60, client=client, random_state=0).fit(X, X[:, 0] / X[:, 2])
    assert (exact.formula_, exact.stop_) == ("x0/x2", "exact")


def test_workers_get_the_operators_and_the_template(fleet, evolute, data):
    a, b, _ = data[0].T
    words = ["fit", evolute.table({"a": a, "b": b, "y": b * np.sin(a) / (1 + a**2)}), "--json"]
    words += [
        "--define",
        "damped(u) = sin(u)/(1 + u**2)",
        "--template",
        "f(a)*b",
        "--generations",
        20,
    ]
    with command(evolute, *words, "--scheduler", fleet.resize(1).scheduler.address) as process:
        printed, told = process.communicate(timeout=60)
    assert process.returncode == 0, told
    assert json.loads(printed)["r2"] > 0.999999


@pytest.mark.parametrize("device", ["opencl"], indirect=True)
def test_a_worker_whose_device_fails_goes_on_with_its_cpu(fleet, data, device):
    model = SymbolicRegressor(generations=12, device=device, client=fleet.resize(1))
    fleet.client.run(lambda: os.environ.update(EVOLUTE_FAULT="fail-after=20"))
    try:
        with pytest.warns(UserWarning, match="its CPU took over"):
            assert model.fit(*data).training_["generations"] == 12
    finally:
        fleet.client.run(lambda: os.environ.pop("EVOLUTE_FAULT"))


def test_a_device_that_a_worker_lacks_is_an_error(fleet, data):
    with pytest.raises(RuntimeError, match="CUDA"):
        SymbolicRegressor(device="cuda:99", client=fleet.resize(1)).fit(*data)


def test_a_worker_with_another_version_is_an_error(fleet, data):
    def pretend(version):
        __import__("evolute").__version__ = version

    fleet.resize(1).run(pretend, "0.0.1")
    try:
        with pytest.raises(RuntimeError, match=r"the worker tcp://127.0.0.1:\d+ has Evolute 0.0.1"):
            SymbolicRegressor(client=fleet.client).fit(*data)
    finally:
        fleet.client.run(pretend, package.__version__)


def test_an_unreachable_scheduler_is_an_error(evolute):
    table = evolute.table({"a": [1, 2, 3], "y": [2, 4, 6]})
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
    with command(evolute, "fit", table, "--scheduler", address) as process:
        told = process.communicate(timeout=60)[1]
    assert process.returncode == 2
    assert told.startswith(f"error: cannot reach a Dask scheduler at {address}")
