"""`evolute.kernel` as a user calls it, judged by NumPy."""

import math
import os
import pickle
import random
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose, assert_array_equal

from evolute import DeviceArray, kernel
from evolute import __file__ as package

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
NUMPY = {
    "sin": np.sin,
    "tanh": np.tanh,
    "where": np.where,
    "sum": np.sum,
    "min": lambda a, b=None: np.min(a) if b is None else np.minimum(a, b),
    "max": lambda a, b=None: np.max(a) if b is None else np.maximum(a, b),
}


def random_script(stream):
    """Assignments that repeat subtrees, rename, overwrite names and feed reductions back in."""
    names, seen = ["x", "y", "p", "q"], []
    forms = "({}+{}) ({}-{}) tanh({}*{}) sin({}) min({},{}) where({}<{}+0.123,{},{})"
    forms += " sum({}+x)/sum(1+0*x) max({}+y) min({}*x)"

    def formula(depth):
        if seen and stream.random() < 0.15:
            return stream.choice(seen)
        if depth == 0:
            return stream.choice([*names, "0.5"])
        form = stream.choice(forms.split())
        seen.append(form.format(*(formula(stream.randrange(depth)) for _ in range(4))))
        return seen[-1]

    lines = []
    for _ in range(stream.randrange(6)):
        name = stream.choice("abcp")
        lines.append(f"{name} = {formula(stream.randrange(4))}")
        names.append(name)
    return lines, ", ".join(formula(3) for _ in range(2))


def test_random_scripts_mean_what_they_do_in_python(device, rng):
    values = {"x": rng.normal(size=4200), "y": rng.normal(size=4200), "p": 0.3, "q": -1.7}
    for seed in range(400 if device == "cpu" else 3):
        lines, outputs = random_script(random.Random(seed))
        scope = NUMPY | values
        exec("\n".join(lines), scope)
        compiled = kernel(["\n", "; "][seed % 2].join([*lines, outputs]), device=device)
        results = compiled(**{name: values[name] for name in compiled.arguments})
        for result, expected in zip(results, eval(outputs, scope), strict=True):
            assert np.ndim(result) >= np.ndim(expected)
            assert_allclose(result, expected, rtol=1e-11, atol=1e-11, err_msg=repr(compiled))


def test_outputs_are_arrays_floats_or_a_tuple():
    assert_array_equal(kernel("sqrt(x**2 + y**2)")(x=[3, 5], y=[4, 12]), [5, 13])
    doubled, constant, mean = kernel("2*x, a + 1, sum(x)/sum(1)")(x=[1, 2, 6], a=4)
    assert (doubled.tolist(), constant.tolist(), mean) == ([2, 4, 12], [5, 5, 5], 3)
    assert type(mean) is float
    assert kernel("a*b, sum(a)")(a=2, b=3) == (6, 2)


def test_text_may_have_comments_and_continue_in_brackets():
    text = """
        # Any name may be an argument.
        self = (self +   # even this (one
                device)

        self*größe;
    """
    assert kernel(text).arguments == ("self", "device", "größe")
    assert kernel(text)(self=[1], device=2, größe=3) == [9]


def test_named_values_are_not_unfolded():
    assert_array_equal(kernel("x = (x + x)/2\n" * 3000 + "x")(x=[1, 2]), [1, 2])


@pytest.mark.parametrize(
    ("x", "y", "dtype"),
    [
        (np.float32([1, 2]), 2.0, np.float32),
        (np.float32([1, 2]), np.float64(2), np.float64),
        (np.float32([1, 2]), np.float64([2, 3]), np.float64),
        (np.float32([1, 2]), np.int16([2, 3]), np.float32),
        (np.float32([1, 2]), np.int64([2, 3]), np.float64),
        (np.float16([1, 2]), 2, np.float32),
        (np.int8([100, 2]), np.int8([100, 3]), np.float64),
        (np.array([1, 2], ">f4"), True, np.float32),
        ([True, False], 10**30, np.float64),
    ],
)
def test_result_types_follow_numpy(x, y, dtype):
    result = kernel("x*y")(x=x, y=y)
    assert result.dtype == dtype
    assert_array_equal(result, np.asarray(x, dtype) * np.asarray(y, dtype))


def test_every_layout_keeps_its_shape(device, rng):
    cube = rng.normal(size=(5, 60, 70))
    records = np.zeros(70, [("flag", "u1"), ("value", "f8")])
    records["value"] = cube[0, 0]
    subtract = kernel("x - y", device=device)
    for x, y in [
        (cube, cube[::-1]),
        (cube.T, cube.T[::-1].copy(order="F")),
        (cube.T, cube.T[::-1].copy(order="C")),
        (cube[:, :, 3], cube[:, :, 69].astype(np.float32)),
        (cube[0, 0, ::-1], records["value"]),
        (cube[0, :, :1], cube[1, 0]),
        (np.broadcast_to(1.0, 70), cube[0, 0]),
        (cube[:0], 1.0),
    ]:
        assert_array_equal(subtract(x=x, y=y), x - y, strict=True)


def test_columns_and_transposes_are_not_copied(rng):
    matrix = rng.normal(size=(100_000, 4))
    for x, y in [(matrix[:, 0], matrix[:, 3]), (matrix.T, matrix.T), (matrix, np.float32(matrix))]:
        tracemalloc.start()
        kernel("sum(x*y)")(x=x, y=y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 100_000


def test_reductions_are_accurate_in_float32_and_pass_nan_on(device, rng):
    x = rng.uniform(1, 2, 3_000_001).astype(np.float32)
    reduce = kernel("sum(x), min(x), max(x)", device=device)
    assert reduce(x=x) == (pytest.approx(x.sum(dtype=np.float64), rel=1e-7), x.min(), x.max())
    x[1_234_567] = np.nan
    assert all(map(math.isnan, reduce(x=x)))


def test_results_do_not_depend_on_threads(rng):
    x = rng.normal(size=1_000_003)
    assert len({kernel("sum(sin(x))", n_jobs=n_jobs)(x=x) for n_jobs in [1, 2, 5]}) == 1


def test_arrays_stay_on_their_device(device, rng):
    start, push = rng.normal(size=(2, 3, 2000)).astype(np.float32)
    x = DeviceArray(start, device=device)
    step = kernel("moved = x + dt*push; moved, max(moved)")
    for dt in [0.5, np.float64(0.25)]:
        x, top = step(x=x, push=push, dt=dt)
    assert (type(x), x.shape, x.dtype) == (DeviceArray, (3, 2000), np.float32)
    assert x.device.startswith(device)
    assert_allclose(np.asarray(x), start + 0.75 * push, atol=1e-6)
    assert top == np.asarray(x).max() == kernel("max(x)", device=device)(x=x)
    assert np.asarray(kernel("x + 1")(x=DeviceArray([], device=device))).shape == (0,)
    with pytest.raises(ValueError, match=r"`x` is 6000 values of float32 .* runs in float64"):
        step(x=x, push=DeviceArray(np.float64(push), device=device), dt=1)
    if device != "cpu":
        with pytest.raises(ValueError, match=r"on opencl.* runs in float32 on cpu"):
            kernel("x", device="cpu")(x=x)


def test_a_kernel_can_be_pickled():
    again = pickle.loads(pickle.dumps(kernel("x + 1", device="cpu", n_jobs=1)))
    assert repr(again) == "evolute.kernel('x + 1', device='cpu')"
    assert again(x=1) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected a number, a name or `(` at character 1"),
        ("sine(x)", "unknown function `sine`"),
        ("a = x\nb = a +* 2\nb", "line 2: expected a number, a name or `(` at character 8"),
        ("a = x", "expected the outputs after the last assignment"),
        ("x + 1\nx", "line 1: expected `name = ...`"),
        ("pi = 3; x", "expected an operator"),
        ("sum(x, y)", "expected an operator or `)` at character 6"),
        ("min(x, y, z)", "`min` takes 2 arguments"),
        ("a = x + 1\n" * 7000 + "a", "past the limit of 20000"),
        ("sum(" * 300 + "x" + ")" * 300, "past the limit of 200"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_text_is_pointed_at(text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        kernel(text)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"x": [1, 2, 3], "y": [1, 2]}, ValueError, "`x` has (3,), `y` has (2,)"),
        ({"x": [1]}, ValueError, "no value is given for `y`; the kernel takes `x`, `y`"),
        ({"x": [1], "y": 1, "z": 1}, ValueError, "there is no argument `z`"),
        ({"x": [], "y": 1}, ValueError, "the arrays are empty"),
        ({"x": [[1], [1, 2]], "y": 1}, ValueError, "`x` is not an array"),
        ({"x": ["1"], "y": 1}, TypeError, "`x` must hold real numbers"),
        ({"x": [1], "y": 1j}, TypeError, "`y` must hold real numbers, not complex128"),
        ({"x": None, "y": 1}, TypeError, "`x` must hold real numbers"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=re.escape(message)):
        kernel("min(x + y)")(**arguments)


def test_bad_calls_and_devices():
    with pytest.raises(TypeError, match=re.escape("by name: (x=..., y=...)")):
        kernel("x + y")([1], [2])
    with pytest.raises(ValueError, match="unknown device `gpu`"):
        kernel("x", device="gpu")
    with pytest.raises(RuntimeError, match=r"(?i)cuda"):
        kernel("x", device="cuda:99")(x=[1])


def example(name, folder, device):
    words = [EXAMPLES / f"{name}.py", "--width", "120", "--device", device, "--out", "out.png"]
    found = os.environ | {"PYTHONPATH": str(Path(package).parents[1])}
    done = subprocess.run(
        [sys.executable, *words], cwd=folder, env=found, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout, imread(folder / "out.png")


def test_the_ray_tracer_draws_its_spheres(tmp_path, device):
    _, picture = example("ray_tracer", tmp_path, device)
    assert picture.shape[:2] == (60, 120)
    red, blue = picture[31, 24], picture[37, 95]
    assert red[0] > 1.5 * red[2]
    assert blue[2] > 1.5 * blue[0]


def test_the_pair_energy_finds_the_hydrogen_bond(tmp_path, device):
    said, picture = example("pair_energy", tmp_path, device)
    energy, apart = map(float, re.findall(r"-?\d\.\d+", said))
    assert (energy, apart) == (pytest.approx(-6.5, abs=0.1), pytest.approx(2.75, abs=0.06))
    assert picture.std() > 0.1
