"""`refit` takes a formula as `fit` printed it, and names what is wrong with one."""

import pytest
from conftest import ROOT

TABLE = ROOT / "examples" / "pendulum.csv"


@pytest.fixture
def model(evolute):
    evolute.run("fit", TABLE, "--generations", 1, "--out", "model.json")
    return "model.json"


def test_the_formula_may_keep_its_left_side(evolute, model):
    bare, whole = (
        evolute.json("refit", model, left + "6.0*sqrt(length/gravity)", TABLE)["formula"]
        for left in ("", "period = ")
    )
    assert bare == whole and "sqrt(length/gravity)" in bare


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("2.0*length*exp(-0.3*T)", "the formula has the name `T`, which is no column"),
        ("2.0*period", "the formula reads `period`, which is the target"),
        ("k*log(-length)", "no constants were found with which the formula is finite"),
        ("gravity = 2.0*length", "in the formula: expected an operator"),
    ],
)
def test_a_fault_is_named(evolute, model, formula, message):
    assert message in evolute.run("refit", model, formula, TABLE, status=2).stderr
