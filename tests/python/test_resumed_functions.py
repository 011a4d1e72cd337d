"""A run of `minimize` resumes only with the functions that its checkpoint was made with."""

import numpy as np
import pytest

from evolute import minimize

pytestmark = pytest.mark.filterwarnings("ignore:.*reached the limit")


def bowl(x):
    return ((x - 1) ** 2).sum(axis=-1)


def at_most(limit):
    return {"type": "ineq", "fun": lambda x: limit - x[0]}


@pytest.fixture
def run(tmp_path):
    def run(objective, evaluations=600, **options):
        options |= {"checkpoint": tmp_path / "run", "resume": (tmp_path / "run").exists()}
        return minimize(objective, [(-5, 5)] * 2, max_evaluations=evaluations, **options)

    return run


@pytest.mark.parametrize("evaluations", [600, 900])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_another_objective_is_refused_and_the_file_stays(run, tmp_path, evaluations, offset):
    first = run(lambda x: offset + bowl(x))
    stored, calls = (tmp_path / "run").read_bytes(), []

    def same(x):
        calls.append(x)
        return offset + bowl(x)

    # The exceptions are kept, as a notebook keeps them, and must not keep the file locked.
    with pytest.raises(ValueError, match="from another objective") as _refused:
        run(lambda x: offset + bowl(x - 0.05), evaluations)
    with pytest.raises(ZeroDivisionError) as _raised:
        run(lambda x: 1 / 0, evaluations)
    assert (tmp_path / "run").read_bytes() == stored
    assert run(same, evaluations).nfev == evaluations
    assert calls[0].tolist() == first.x.tolist()
    assert evaluations > 600 or len(calls) == 1


@pytest.mark.parametrize("objective", [bowl, "sum((x - 1)**2)"])
@pytest.mark.parametrize("changed", [[], [at_most(0.75)], [at_most(0.25)], [at_most(0.5)] * 2])
def test_other_constraints_are_refused(run, objective, changed):
    run(objective, constraints=at_most(0.5))
    with pytest.raises(ValueError, match=r"another constraint|gave 1 inequalities"):
        run(objective, 900, constraints=changed)
    assert run(objective, 900, constraints=at_most(0.5)).x == pytest.approx([0.5, 1], abs=1e-4)


def test_rounding_is_no_other_objective(run):
    run(lambda x: bowl(x) + 0.3)
    assert run(lambda x: np.float32(bowl(x) + 0.3), 700).nfev == 700


@pytest.mark.parametrize("noisy", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_noise_is_no_other_objective_whether_or_not_it_is_declared(run, noisy, seed):
    rng = np.random.default_rng(seed)
    run(lambda x: bowl(x) + rng.normal(0, 0.1), noisy=noisy)
    with pytest.raises(ValueError, match="from another objective"):
        run(lambda x: bowl(x + 2) + rng.normal(0, 0.1), 700, noisy=noisy)
    assert run(lambda x: bowl(x) + rng.normal(0, 0.1), 700, noisy=noisy).nfev == 700


def test_each_of_several_objectives_counts(run):
    options = {"vectorized": True, "maximize": True}
    run([bowl, lambda x: x[:, 0]], **options)
    with pytest.raises(ValueError, match="from another objective"):
        run([bowl, lambda x: x[:, 0] + 1], 900, **options)
    assert run([bowl, lambda x: x[:, 0]], 900, **options).nfev == 900
