"""Runs the `evolute` command as a user would, and judges its formulas with NumPy."""

import ast
import csv
import json
import math
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy import special

ROOT = Path(__file__).resolve().parents[1]
BINARY = Path(os.environ.get("EVOLUTE_BINARY", ROOT / "target" / "debug" / "evolute"))
NAMES = "sin cos tan asin acos atan sinh cosh tanh exp log log10 sqrt abs sign where pi"
NUMPY = {name: getattr(np, name) for name in NAMES.split()}
NUMPY |= {"min": np.minimum, "max": np.maximum, "erf": np.vectorize(math.erf)}
SPECIAL = {name: getattr(special, name) for name in ["erfc", "gamma", "j0", "j1"]}
SPECIAL["lgamma"] = special.gammaln
SPECIAL["voigt"] = lambda x, sigma, gamma: special.voigt_profile(x, abs(sigma), abs(gamma))
NUMPY |= SPECIAL


def by_numpy(formula, columns):
    with np.errstate(all="ignore"):
        return eval(formula, dict(NUMPY), columns) + np.zeros(len(next(iter(columns.values()))))


def size_of(formula):
    """Operators, variables and constants, by Python's own parser. A sign is part of a number."""

    def count(node):
        match node:
            case ast.UnaryOp(operand=ast.Constant() | ast.Name(id="pi")):
                return 1
            case ast.Call(args=arguments):
                return 1 + sum(map(count, arguments))
        children = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
        return 1 + sum(map(count, children))

    return count(ast.parse(formula, mode="eval").body)


class Evolute:
    def __init__(self, folder):
        self.folder = folder

    def table(self, columns, name="data.csv"):
        with (self.folder / name).open("w", newline="", encoding="utf-8") as file:
            rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
            csv.writer(file).writerows([list(columns), *rows])
        return name

    def file(self, text, name="data.csv"):
        (self.folder / name).write_text(text, encoding="utf-8")
        return name

    def run(self, *words, stdin=None, status=0, fault=None):
        command = [BINARY, *map(str, words)]
        env = os.environ | ({"EVOLUTE_FAULT": fault} if fault else {})
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == status, done.stderr
        return done

    def json(self, *words, **options):
        return json.loads(self.run(*words, "--json", **options).stdout)

    def fit(self, columns, *words, generations=40):
        return self.json("fit", self.table(columns), "--generations", generations, *words)

    def column(self, *words):
        header, *values = self.run(*words).stdout.splitlines()
        return header, np.array(values, dtype=float)


@pytest.fixture
def evolute(tmp_path):
    return Evolute(tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["cpu", "opencl"])
def device(request, evolute):
    usable = [each["name"] for each in evolute.json("devices")["devices"] if each["available"]]
    if not any(name.startswith(request.param) for name in usable):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no OpenCL driver")
    return request.param
