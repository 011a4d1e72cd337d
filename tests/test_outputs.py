"""The files that commands write: links, modes, what is never replaced, and locks."""

import json
import os
import signal
import stat
import subprocess
import time

import numpy as np
import pytest
from conftest import BINARY, ROOT

import evolute as package

FEW = ["--generations", 1]
LONG = ["--time", 1000, "--json"]
FIT = ["fit", "data.csv"]
MINIMIZE = ["minimize", "sum(x[i]**2 - cos(9*x[i]) for i in range(30))", "--var", "x[30]=-5:5"]
# Each command line ends in the flag that takes the file.
WRITERS = {
    "model": [*FIT, *FEW, "--out"],
    "report": [*FIT, *FEW, "--report"],
    "checkpoint": [*FIT, *FEW, "--resume", "--checkpoint"],
    "neighbours": [*FIT, "--model", "knn", "--out"],
    "export": ["export", ROOT / "tests/models/version-1.json", "--to", "c", "--out"],
    "comparison": ["compare", "data.csv", "--models", "linear", "--report"],
    "optimum": [*MINIMIZE, *FEW, "--report"],
    "picture": ["tour", ROOT / "examples/stops.csv", *FEW, "--picture"],
}


@pytest.fixture
def folder(evolute, rng):
    a, b = rng.uniform(1, 3, (2, 300))
    evolute.table({"a": a, "b": b, "y": np.sin(a * b) + rng.normal(0, 0.1, 300)})
    (evolute.folder / "kept").mkdir()
    return evolute.folder


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_link_stays_and_its_target_is_replaced_with_its_mode(evolute, folder, kind):
    link, target = folder / "link", folder / "kept" / "target"
    (folder / "kept" / "step").symlink_to("target")
    link.symlink_to("kept/step")
    evolute.run(*WRITERS[kind], "link")
    assert not mode(target) & stat.S_IXOTH
    target.chmod(0o640)
    # A second name holds on to the old file, so that the new one cannot take its number.
    (folder / "old").hardlink_to(target)
    evolute.run(*WRITERS[kind], "link")
    assert (link.is_symlink(), mode(target), target.samefile(folder / "old")) == (
        True,
        0o640,
        False,
    )
    assert sorted(path.name for path in target.parent.iterdir()) == ["step", "target"]


@pytest.mark.parametrize("kind", WRITERS)
def test_what_cannot_be_written_stops_the_command_before_its_work(evolute, folder, kind):
    (folder / "precious").write_text("kept")
    (folder / "precious").chmod(0o444)
    (folder / "link").symlink_to("precious")
    (folder / "loop").symlink_to("loop")
    (folder / "astray").symlink_to("nowhere/file")
    os.mkfifo(folder / "pipe")
    causes = {
        "precious": "read-only",
        "link": "read-only",
        "pipe": "not a plain file",
        "kept": "not a plain file",
        "loop": "symbolic links",
        "astray": "no folder",
        "new/": "no name",
        "x" * 252: "too long",
        "/proc/file": "no file can be made",
    }
    for path, cause in causes.items():
        done = evolute.run(*WRITERS[kind], path, status=2)
        assert (cause in done.stderr, done.stdout) == (True, ""), done.stderr
    assert (folder / "precious").read_text() == "kept"
    assert (folder / "pipe").is_fifo()


@pytest.mark.parametrize("other", ["kept/../model", "link", "here/model"])
def test_two_outputs_may_not_be_one_file(evolute, folder, other):
    (folder / "link").symlink_to("model")
    (folder / "here").symlink_to(".")
    for flag in ["--report", "--checkpoint"]:
        assert (
            "would overwrite" in evolute.run(*FIT, "--out", "model", flag, other, status=2).stderr
        )
    assert not (folder / "model").exists()


def test_an_output_may_not_be_where_the_results_are_printed(folder):
    with (folder / "model").open("w") as printed:
        command = [BINARY, *FIT, "--out", "model"]
        done = subprocess.run(command, cwd=folder, stdout=printed, stderr=subprocess.PIPE)
    assert (done.returncode, b"would overwrite" in done.stderr) == (2, True)


def test_python_writes_files_in_the_same_way(folder, rng):
    X = rng.uniform(1, 2, (30, 1))
    model = package.SymbolicRegressor(generations=1).fit(X, 2 * X[:, 0])
    writers = [
        model.save,
        lambda to: model.export("c", to),
        lambda to: model.report(X, X[:, 0], to),
    ]
    (folder / "link").symlink_to("target")
    os.mkfifo(folder / "pipe")
    for write in writers:
        (folder / "target").write_text("old")
        (folder / "target").chmod(0o400)
        for path in ["link", "pipe"]:
            with pytest.raises(OSError, match=r"read-only|not a plain file"):
                write(folder / path)
        (folder / "target").chmod(0o600)
        write(folder / "link")
        assert (folder / "target").read_text() != "old"
        assert ((folder / "link").is_symlink(), mode(folder / "target")) == (True, 0o600)


def running(folder, *words, **options):
    """The command, once it has written its checkpoint."""
    command = [BINARY, *map(str, words), "--checkpoint", "run.ckpt"]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, **options)
    while not (folder / "run.ckpt").exists():
        assert process.poll() is None
        time.sleep(0.005)
    return process


@pytest.mark.parametrize("words", [FIT, MINIMIZE], ids=["fit", "minimize"])
def test_a_checkpoint_serves_one_run_at_a_time(evolute, folder, words):
    (folder / "link").symlink_to("run.ckpt")
    with running(folder, *words, *LONG, "--checkpoint-every", 0.01) as first:
        try:
            for path in ["run.ckpt", "link"]:
                second = evolute.run(*words, *FEW, "--checkpoint", path, "--resume", status=2)
                assert "in use by another run" in second.stderr
        finally:
            first.kill()
    assert evolute.json(*words, *FEW, "--checkpoint", "link", "--resume")["generations"] > 0
    assert not list(folder.glob(".*lock"))


def test_a_closed_terminal_keeps_the_best_so_far(folder):
    def hear():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    with running(folder, *FIT, *LONG, "--out", "model", preexec_fn=hear) as process:
        process.send_signal(signal.SIGHUP)
        assert json.loads(process.communicate(timeout=60)[0])["stop"] == "interrupted"
    assert json.loads((folder / "model").read_text())["front"]


def test_under_nohup_the_run_goes_on(folder):
    def ignore():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    with running(folder, *FIT, "--generations", 60, "--json", preexec_fn=ignore) as process:
        process.send_signal(signal.SIGHUP)
        assert json.loads(process.communicate(timeout=60)[0])["stop"] == "generations"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_a_network_whatever_driver_is_loaded(evolute, folder, rng, device, number):
    columns = {f"x{at}": rng.normal(size=20_000) for at in range(4)}
    words = ["fit", evolute.table(columns), "--model", "mlp", "--hidden", "300,300", *LONG]
    command = [BINARY, *map(str, words), "--device", "auto" if device == "cpu" else device]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        time.sleep(1.5)
        process.send_signal(number)
        assert json.loads(process.communicate(timeout=120)[0])["stop"] == "interrupted"
