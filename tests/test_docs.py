"""The examples in the docs run, and their links lead somewhere."""

import itertools
import os
import re
import shutil
import subprocess
import sys

import pytest
from conftest import BINARY, ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
# A block that cannot run here says why in a comment just above it.
BLOCK = re.compile(r"(<!-- Not run: [^\n]+ -->\n)?```(\w*)\n(.*?)```", re.S)
# What the examples take for the reader's own.
THEIRS = """
import numpy, pandas, evolute
X, X_new = numpy.random.default_rng(0).uniform(1, 2, (2, 60, 2))
xs, ys = X.T
y, labels = xs * ys, xs > ys
times = numpy.linspace(0, 3, 20)
positions = numpy.exp(-times)
def simulate(point): return float(sum(point**2))
"""
SHOWN = {
    "groups.md": r"fall\[red\] +25\.8",
    "calibration-curve.md": r"half +4\.09 +0\.16",
    "calibrate.md": r"tau +16\.96",
    "growth.md": r"0\.03131\*population - 0\.0001577(?s:.*)168 to 203(?s:.*)cleared +0\.903",
    "dynamics.md": r"hares' = 1\.09\d*\*hares - 0\.39\d*\*hares\*foxes",
    "tutorial.md": r"accuracy (0\.9|1\.0)",
}


def examples(page):
    for reason, language, code in BLOCK.findall(page.read_text()):
        if language == "console":
            language, code = "sh", "".join(re.findall(r"^\$ (.*\n)", code, re.M))
        if language not in ("", "latex") and not reason:
            yield language, code


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name
)
def test_the_examples_run(page, evolute, rng):
    shutil.copytree(ROOT / "examples", evolute.folder / "examples")
    for name in ("dnase.csv", "penguins.csv", "census.csv", "indometacin.csv"):
        shutil.copy(ROOT / "examples" / name, evolute.folder)
    a, b, sigma = rng.uniform(1, 2, (3, 60))
    evolute.table({"a": a, "b": b, "sigma": sigma, "y": a * b})
    env = os.environ | {
        "PATH": f"{BINARY.parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "python"),
        "MPLBACKEND": "Agg",
    }
    runners = {"sh": (["bash", "-ec"], ""), "python": ([sys.executable, "-c"], THEIRS)}
    shown = ""
    for language, blocks in itertools.groupby(examples(page), lambda block: block[0]):
        runner, start = runners[language]
        command = [*runner, start + "".join(code for _, code in blocks)]
        done = subprocess.run(
            command, cwd=evolute.folder, env=env, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr
        shown += done.stdout
    if page.name in SHOWN:
        assert re.search(SHOWN[page.name], shown), shown


def test_cargo_run_knows_which_program_to_run():
    """The README's first command is such a one, in a release build."""
    command = ["cargo", "run", "--locked", "--target-dir", "target", "--", "--version"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.startswith("evolute "), done.stderr


@pytest.mark.parametrize("page", [*PAGES, ROOT / "bench" / "README.md"], ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in anchors, f"{path}#{anchor}"
