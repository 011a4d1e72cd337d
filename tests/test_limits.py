"""Input past a limit is refused by name and in little memory. `bench/limits.py` times it."""

import sys

import pytest
from conftest import BINARY, ROOT

sys.path.append(str(ROOT / "bench"))
import limits


@pytest.mark.parametrize("case", limits.CASES, ids=lambda case: case.name)
def test_it_is_refused(tmp_path, case):
    refusal = limits.refusal(case, BINARY, tmp_path)
    assert refusal.status == 2
    assert case.message in refusal.message
    assert len(refusal.message) < 1000
    assert refusal.megabytes < 200


def test_input_at_the_limits_is_read(evolute):
    names = [f"c{column}" for column in range(100_000)]
    table = evolute.file(",".join(names) + "\n" + "1," * 99_999 + "2\n")
    assert evolute.json("eval", "(" * 190 + "c99999" + ")" * 190, table)["values"] == [2]
    assert evolute.json("eval", "b", evolute.file(f"a,b\n{'x' * 1_000_000},3\n"))["values"] == [3]
