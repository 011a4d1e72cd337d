"""An option of `fit` reaches the model file, the checkpoint and the report's command line."""

import html
import json
import re
import shlex

import numpy as np
import pytest

MANY = {
    "priors": "--target y --weights w --ignore 'n, raw' --model linear-gp --ops=-,/,exp,bump "
    "--max-size 21 --seed 5 --islands 2 --repeatable --define 'bump(u) = exp(-u*u)' --loss huber "
    "--costs exp=2 --no-nest 'exp(exp)' --no-nest 'bump(bump)' --require a,b --start=-a*b+9*a*b "
    "--rising a --falling c --positive --without probes,crossover --missing -999 --device cpu",
    "template": "--target y --template 'k[site]*f(a, b)/c' --units a=m,b=s,c=kg,y=m*s/kg",
    "units": "--target y --columns a,b,c --units a=m,b=s,c=kg,y=m*s/kg --strict-units",
    "plain": "--target y --loss squared --order n_raw",
    "error bars": "--target y --sigma 0.03*y --groups site",
    "classes": "--target site --task classify --balanced --columns 'a,n, raw' --max-size 12",
}


@pytest.fixture
def data(evolute, rng):
    a, b, c, w, n = rng.uniform(1, 3, (5, 120))
    site = np.where(a + n + rng.normal(0, 0.3, 120) > 4.5, "north", "south")
    y = a * b / c * rng.normal(1, 0.03, 120)
    return evolute.table({"a": a, "b": b, "c": c, "w": w, "n, raw": n, "site": site, "y": y})


def saved(evolute, *words):
    evolute.run(*words, "--out", "model.json")
    return json.loads((evolute.folder / "model.json").read_text())


@pytest.mark.parametrize("name", MANY)
def test_the_command_in_the_report_gives_the_same_model(evolute, data, name):
    words = ["fit", data, "--generations", 6, *shlex.split(MANY[name]), "--report", "report.html"]
    first = saved(evolute, *words)
    page = (evolute.folder / "report.html").read_text()
    command = html.unescape(re.search(r'id="command"[^>]*>([^<]*)<', page)[1])
    program, *again = shlex.split(command.replace("\\\n", ""))
    assert program == "evolute"
    assert saved(evolute, *again) == first


def test_techniques_that_are_turned_off_are_recorded(evolute, data):
    fit = ["fit", data, "--generations", 3]
    usual = saved(evolute, *fit)
    assert "without" not in usual["training"]
    assert saved(evolute, *fit, "--without", "") == usual

    ablated = saved(evolute, *fit, "--without", "constants,seeds", "--checkpoint", "run")
    assert ablated["training"]["without"] == ["constants", "seeds"]
    assert ablated["front"] != usual["front"]
    refusal = evolute.run(*fit, "--checkpoint", "run", "--resume", status=2).stderr
    assert '`without` was ["constants","seeds"] and here it is not set' in refusal
    assert "`luck`" in evolute.run(*fit, "--without", "luck", status=2).stderr
