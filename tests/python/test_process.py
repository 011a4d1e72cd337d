"""The package among threads, signals, forks, terminals and notebooks."""

import json
import os
import pty
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from jupyter_client.manager import start_new_kernel

import evolute as package
from evolute import SymbolicRegressor

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(package.__file__).parents[1])}
COMMAND = [sys.executable, "-m", "evolute"]
NOISE = """
import numpy as np, evolute
X, y = np.random.default_rng(0).normal(size=(2, 80, 3))
model = evolute.SymbolicRegressor(max_time=600, random_state=0)
"""


def start(words, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.Popen(words, env=ENVIRONMENT, text=True, **streams)


def finish(process):
    try:
        return process.communicate(timeout=120)
    finally:
        process.kill()


def python(code, **variables):
    environment = {name: value for name, value in (ENVIRONMENT | variables).items() if value}
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def interrupted_on_a_terminal(words):
    """The status and output of a process that gets Ctrl-C once it has shown progress."""
    ours, theirs = pty.openpty()
    process, shown = start(words, stderr=theirs), b""
    os.close(theirs)
    while b"formulas tried" not in shown:
        shown += os.read(ours, 1024)
    process.send_signal(signal.SIGINT)
    output, _ = finish(process)
    os.close(ours)
    return process.returncode, output


def test_importing_loads_nothing_heavy_and_every_name_resolves():
    heavy = "{'numpy', 'sklearn', 'pandas', 'sympy', 'matplotlib'}"
    assert python(f"import sys, evolute; print({heavy} & set(sys.modules))") == "set()"
    assert all(getattr(package, name).__doc__ for name in package.__all__)
    assert not hasattr(package, "absent")


def test_nvrtc_is_found_where_pip_puts_it(tmp_path):
    folder = tmp_path / "nvidia" / "cuda_nvrtc" / "lib"
    folder.mkdir(parents=True)
    code = f"import os, sys; sys.path.append({str(tmp_path)!r}); import evolute; "
    code += "print(os.environ['EVOLUTE_NVRTC'])"
    assert str(folder) in python(code, EVOLUTE_NVRTC=None).split(os.pathsep)
    assert python(code, EVOLUTE_NVRTC="mine") == "mine"


def test_fits_in_threads_run_beside_python_and_each_other(rng):
    x, y = rng.normal(size=(80, 3)), rng.normal(size=80)
    long = threading.Thread(target=SymbolicRegressor(max_time=2).fit, args=(x, y))
    long.start()
    turns = 0
    while long.is_alive():
        time.sleep(0.001)
        turns += 1
    # With the GIL held there would be only the turns during the checks of the data.
    assert turns > 100

    def front(_):
        return SymbolicRegressor(generations=3, random_state=0).fit(x, y).front_

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(front, range(3))) == [front(0)] * 3


def test_a_forked_child_fits_and_predicts():
    code = """
import multiprocessing, threading
def work(_):
    return model.set_params(generations=3).fit(X, y[:, 0]).predict(np.tile(X, (2000, 1))).sum()
expected = work(0)
threading.Thread(target=evolute.SymbolicRegressor(max_time=0.5, n_jobs=1).fit, args=(X, y)).start()
work(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map_async(work, range(2)).get(60) == [expected] * 2)
"""
    assert python(NOISE + code) == "True"


@pytest.mark.parametrize("device", ["opencl"], indirect=True)
def test_a_forked_child_keeps_off_its_parent_s_driver(device):
    code = """
import multiprocessing, evolute
evolute.kernel("x + 1", device="opencl")(x=[1])
def work(device):
    try:
        return evolute.kernel("x + 1", device=device)(x=[1]).tolist()
    except RuntimeError as error:
        return "spawn" in str(error)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map_async(work, ["opencl", "auto"]).get(60))
"""
    assert python(code) == "[True, [2.0]]"


@pytest.mark.parametrize("work", ["kernel", "kneighbors", "policy", "calibrate"])
def test_ctrl_c_ends_a_call_that_would_take_minutes(work, rng):
    """The signal comes after some time of computing, so it finds the call under way."""
    X = rng.normal(size=(400_000, 16))
    steps = "; ".join(["x = sin(x + sum(x))"] * 2000)
    waves = " + ".join(f"a{k}*sin(b{k}*t + c{k})" for k in range(10))
    calls = {
        "kernel": lambda rows: package.kernel(f"{steps}; sum(x)")(x=X[:rows]),
        "kneighbors": lambda rows: (
            package.NearestNeighbors(2, metric="manhattan").fit(X[:rows]).kneighbors()
        ),
        "policy": lambda rows: package.Policy((16, 2000, 2000, 1))(X[:rows]),
        "calibrate": lambda rows: package.calibrate(
            waves, {"t": X[:rows, 0], "y": X[:rows, 1]}, generations=rows**2
        ),
    }
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.5)
    try:
        if work == "calibrate":
            with pytest.warns(UserWarning, match="interrupted"):
                assert calls[work](2000).stop == "interrupted"
        else:
            with pytest.raises(KeyboardInterrupt):
                calls[work](len(X))
            assert np.isfinite(calls[work](3)).all()
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def test_ctrl_c_on_a_terminal_leaves_a_formula_for_every_target():
    code = NOISE + "model.fit(X, y); print(model.stop_, model.predict(X).shape)"
    status, output = interrupted_on_a_terminal([sys.executable, "-c", code])
    assert (status, output) == (0, f"{['interrupted'] * 3} (80, 3)\n")


def test_ctrl_c_ends_a_whole_cross_validation():
    code = """
from sklearn.model_selection import cross_val_score
try:
    cross_val_score(model, X, y[:, 0])
except KeyboardInterrupt:
    print("ended")
"""
    assert interrupted_on_a_terminal([sys.executable, "-c", NOISE + code]) == (0, "ended\n")


def test_another_signals_exception_is_raised_with_the_best_so_far(rng):
    def expire(*_):
        raise TimeoutError

    model, before = SymbolicRegressor(max_time=60), signal.signal(signal.SIGVTALRM, expire)
    x, y = rng.normal(size=(80, 3)), rng.normal(size=80)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.5)
    with pytest.raises(TimeoutError):
        model.fit(x, y)
    signal.signal(signal.SIGVTALRM, before)
    assert model.stop_ == "interrupted"


def test_a_notebook_shows_progress_and_its_stop_button_keeps_the_best():
    manager, client = start_new_kernel(env=ENVIRONMENT, startup_timeout=120)
    seen = []

    def watch(message):
        seen.append(message["content"].get("data", {}).get("text/html", ""))
        if message["msg_type"] == "display_data":
            manager.interrupt_kernel()

    try:
        code = NOISE + "model.fit(X, y[:, 0])"
        reply = client.execute_interactive(code, output_hook=watch, timeout=120)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok"
    first, *_, last = filter(None, seen)
    assert "<progress" in first
    assert "<math" in last


def test_the_example_notebook_runs_and_shows_the_live_front():
    examples = Path(__file__).parents[2] / "examples"
    cells = json.loads((examples / "notebook.ipynb").read_text())["cells"]
    manager, client = start_new_kernel(env=ENVIRONMENT, cwd=examples, startup_timeout=120)
    seen = []

    def watch(message):
        seen.append(message["content"].get("data", {}).get("text/html", ""))

    try:
        for cell in cells:
            if cell["cell_type"] == "code":
                code = "".join(cell["source"])
                reply = client.execute_interactive(code, output_hook=watch, timeout=120)
                assert reply["content"]["status"] == "ok", reply["content"]["evalue"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert any("<progress" in each and "so far" in each and "<svg" in each for each in seen)
    assert any("<math" in each for each in seen)
    assert "extra" in "".join(seen)
    assert "+ 0\n" not in "".join(seen)


def test_the_command_keeps_the_best_on_ctrl_c(evolute, rng):
    name = evolute.table({"x": rng.normal(size=80), "y": rng.normal(size=80)})
    words = ["fit", evolute.folder / name, "--time", "600", "--json"]
    status, output = interrupted_on_a_terminal([*COMMAND, *words])
    assert status == 0
    assert '"stop":"interrupted"' in output


def test_the_command_has_its_statuses_and_takes_a_closed_pipe_calmly(evolute):
    process = start([*COMMAND, "fit", "absent.csv"])
    assert "absent.csv" in finish(process)[1]
    assert process.returncode == 2
    process = start([*COMMAND, "eval", "x", evolute.folder / evolute.table({"x": range(100_000)})])
    assert process.stdout.readline() == "value\n"
    process.stdout.close()
    assert (process.stderr.read(), process.wait(60)) == ("", 0)
