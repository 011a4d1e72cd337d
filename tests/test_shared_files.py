"""A file that people pass on names no folder of the machine that made it."""

import pytest


@pytest.fixture
def private(evolute):
    folder = evolute.folder / "home-of-alex"
    folder.mkdir()
    return folder


@pytest.mark.parametrize("kind", ["tree", "mlp", "knn"])
def test_a_report_and_a_model_have_the_tables_name_alone(evolute, private, rng, kind):
    x = rng.uniform(1, 2, 40)
    table = evolute.table({"x": x, "y": x * x}, private / "-trial 1.csv")
    words = ["--model", kind, "--report", "report.html", "--out", "model.json"]
    if kind != "knn":
        words += ["--generations", 2, "--checkpoint", private / "run.ckpt", "--resume"]
    evolute.run("fit", table, *words)
    page, model = ((evolute.folder / name).read_text() for name in ["report.html", "model.json"])
    assert "-trial 1.csv" in page
    assert private.name not in page + model


def test_the_notes_in_a_report_have_the_checkpoints_name_alone(evolute, private):
    words = ["--generations", 2, "--checkpoint", private / "run.ckpt", "--resume"]
    done = evolute.run("minimize", "x*x", "--var", "x=-1:1", *words, "--report", "report.html")
    page = (evolute.folder / "report.html").read_text()
    assert private.name in done.stderr
    assert "run.ckpt" in page
    assert private.name not in page
