"""The same numbers give the same result at every entry point, whatever holds them."""

import datetime
import decimal
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import Bounds, NonlinearConstraint

import evolute
from evolute import _native

ROWS = 24


def strided(values):
    wide = np.full([3 * length for length in values.shape], 99, values.dtype)
    view = wide[(slice(None, None, -3),) * values.ndim]
    view[...] = values
    return view


def field(values):
    """A field of a structured array, whose stride is no multiple of its size."""
    records = np.zeros(values.shape, [("value", values.dtype), ("flag", "S3")])
    records["value"] = values
    return records["value"]


def unaligned(values):
    return np.frombuffer(b"." + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


def masked(values):
    """What lies under the mask is an ordinary number."""
    return np.ma.array(np.nan_to_num(values, nan=2), mask=np.isnan(values))


def cells(values, convert=lambda value: value):
    flat = [None if value != value else convert(value) for value in values.ravel().tolist()]
    return np.array(flat, dtype=object).reshape(values.shape)


def nullable(values):
    holder = pd.Series if values.ndim == 1 else pd.DataFrame
    return holder(cells(values), dtype="Int64" if values.dtype.kind == "i" else "Float64")


def polars(values):
    if values.ndim == 1:
        return pl.Series(cells(values).tolist())
    return pl.DataFrame([polars(each).alias(f"x{place}") for place, each in enumerate(values.T)])


CONTAINERS = {
    "strided": strided,
    "field": field,
    "unaligned": unaligned,
    "fortran": np.asfortranarray,
    "big-endian": lambda values: values.astype(values.dtype.newbyteorder(">")),
    "masked": masked,
    "masked field": lambda values: np.ma.array(field(masked(values).data), mask=np.isnan(values)),
    "list of masked": lambda values: list(masked(values)),
    "lists": lambda values: cells(values).tolist(),
    "object": cells,
    "decimal": lambda values: cells(values, lambda v: v if type(v) is int else decimal.Decimal(v)),
    "pandas": lambda values: (pd.Series if values.ndim == 1 else pd.DataFrame)(values),
    "nullable": nullable,
    "nullable objects": lambda values: nullable(values).astype(object),
    "polars": polars,
}


def estimator_outputs(model, hold, data, folder, target, weighted=True):
    X, y, weights = hold(data.X), hold(target), [hold(data.weights)] * weighted
    model.fit(X, y, *weights).report(X, y, folder / "page.html")
    methods = ("predict", "predict_proba", "predict_interval", "kneighbors")
    outputs = [getattr(model, name)(hold(data.new)) for name in methods if hasattr(model, name)]
    # NumPy holds no NaN equal to another in an array of objects.
    outputs[0] = outputs[0].tolist()
    return [*outputs, model.score(X, y, hold(data.weights)), (folder / "page.html").read_text()]


def symbolic_regressor(hold, data, folder):
    model = evolute.SymbolicRegressor(generations=1, max_size=9, random_state=0)
    return estimator_outputs(model, hold, data, folder, data.y)


def with_knowledge(hold, data, folder):
    model = evolute.SymbolicRegressor(generations=1, template="a*x0 + b*x2", ignore="x1")
    return estimator_outputs(model.set_params(random_state=0), hold, data, folder, data.y)


def symbolic_classifier(hold, data, folder):
    model = evolute.SymbolicClassifier(generations=1, max_size=7, random_state=0)
    return estimator_outputs(model, hold, data, folder, data.labels)


def network_regressor(hold, data, folder):
    model = evolute.MLPRegressor(4, epochs=2, random_state=0)
    return estimator_outputs(model, hold, data, folder, data.y)


def network_classifier(hold, data, folder):
    model = evolute.MLPClassifier(4, epochs=2, random_state=0)
    return estimator_outputs(model, hold, data, folder, data.labels)


def neighbours_regressor(hold, data, folder):
    return estimator_outputs(evolute.KNeighborsRegressor(), hold, data, folder, data.y, False)


def neighbours_classifier(hold, data, folder):
    return estimator_outputs(evolute.KNeighborsClassifier(), hold, data, folder, data.labels, False)


def several_targets(hold, data, _):
    targets = np.column_stack([data.y, data.weights])
    return evolute.KNeighborsRegressor().fit(hold(data.X), hold(targets)).predict(hold(data.new))


def nearest_neighbours(hold, data, _):
    return evolute.NearestNeighbors().fit(hold(data.X)).kneighbors(hold(data.new))


def kernel(hold, data, _):
    on_device = evolute.DeviceArray(hold(data.y), device="cpu")
    return [
        evolute.kernel("a*b, sum(a)")(a=hold(data.y), b=hold(data.weights)),
        evolute.kernel("a + b")(a=hold(data.X), b=hold(data.new[0])),
        np.asarray(evolute.kernel("a - b")(a=on_device, b=hold(data.weights))),
    ]


def calibrate(hold, data, _):
    columns = {"t": hold(data.X[:, 0]), "w": hold(data.weights), "y": hold(data.y)}
    fit = evolute.calibrate("a*t + b", columns, weights="w", generations=1)
    return fit.parameters, fit.rows


def minimize(hold, data, _):
    def failing(values):
        """Some points fail if the data have gaps."""
        return hold(np.where(values % 1 < 0.2, values + 0 * data.y.sum(), values))

    options = {"algorithm": "cma-es", "max_evaluations": 40, "seed": 0}
    options["x0"] = hold(data.new[0])
    limit = NonlinearConstraint(lambda x: hold(x[..., :2]), 0, hold(np.array([2.5, 2.75])))
    box = np.array([[0.5, 4], [0.25, 5], [1, 6]])
    results = [
        evolute.minimize(
            lambda x: failing(x.sum(axis=1)),
            hold(box),
            vectorized=True,
            constraints=limit,
            **options,
        ),
        evolute.minimize(
            lambda x: hold(x[:1] * x[1:2]),
            Bounds(box[:, 0], box[:, 1]),
            constraints=limit,
            step=hold(np.array([0.5, 1, 0.25])),
            **options,
        ),
    ]
    return [(result.x, result.fun) for result in results]


def ask_and_tell(hold, data, _):
    optimizer = evolute.Optimizer([(0, 4)] * 2, "swarm", population=ROWS, seed=0, tolerance=0.5)
    for _ in range(2):
        points = optimizer.ask()
        limits = {"inequalities": hold(data.X - 2.9), "equalities": hold(data.weights - 2)}
        optimizer.tell(hold(points), hold(data.y * points[:, 0]), **limits)
    return optimizer.result.x, optimizer.result.fun, optimizer.result.violation, optimizer.ask()


def evolve(hold, data, _):
    def reward(population):
        outputs = np.array([member(hold(data.X))[:, 0] for member in population])
        return hold(-np.nansum((outputs - data.y) ** 2, axis=1))

    start = evolute.Policy((3, 1), hold(np.array([0.5, -1, 2, 0.25])))
    return start(hold(data.new)), evolute.evolve(reward, start, generations=2, seed=0).x


ENTRY_POINTS = [
    symbolic_regressor,
    with_knowledge,
    symbolic_classifier,
    network_regressor,
    network_classifier,
    neighbours_regressor,
    neighbours_classifier,
    several_targets,
    nearest_neighbours,
    kernel,
    calibrate,
    minimize,
    ask_and_tell,
    evolve,
]


def sample(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.uniform(1, 3, (ROWS, 3)), rng.uniform(1, 3, ROWS)
    y = X[:, 0] * X[:, 2] + rng.normal(0, 0.1, ROWS)
    labels = np.where(y > np.median(y), 7, -2)
    return SimpleNamespace(X=X, y=y, labels=labels, weights=weights, new=rng.uniform(1, 3, (5, 3)))


def outcome(entry_point, hold, data, folder):
    with warnings.catch_warnings(action="ignore"):
        try:
            return entry_point(hold, data, folder)
        except ValueError as error:
            assert "NaN" in str(error) or "missing" in str(error)
            return "refused"


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_every_container_gives_the_same_result(entry_point, tmp_path):
    data = sample(ENTRY_POINTS.index(entry_point))
    expected = entry_point(np.array, data, tmp_path)
    for name, hold in CONTAINERS.items():
        np.testing.assert_equal(outcome(entry_point, hold, data, tmp_path), expected, name)


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_a_masked_or_null_value_is_nan(entry_point, tmp_path, rng):
    with_gaps = ["masked", "masked field", "list of masked", "object", "nullable", "polars"]
    for part in ("X", "y", "weights", "new"):
        data = sample(0)
        if part == "y":
            data.labels = np.where(np.arange(ROWS) == 3, np.nan, data.labels)
        values = getattr(data, part)
        values[rng.integers(len(values))] = np.nan
        as_array = outcome(entry_point, np.array, data, tmp_path)
        as_frame = outcome(entry_point, CONTAINERS["pandas"], data, tmp_path)
        for name in with_gaps:
            found = outcome(entry_point, CONTAINERS[name], data, tmp_path)
            expected = as_frame if name in ("nullable", "polars") else as_array
            np.testing.assert_equal(found, expected, f"{name}, in {part}")


@pytest.mark.parametrize("hold", [strided, field, unaligned, np.asfortranarray])
def test_the_native_module_reads_any_layout_by_itself(hold):
    data = sample(0)
    model = evolute.SymbolicRegressor(template="a*x0").fit(data.X[:, :1], data.y)._models[0]

    def outputs(hold):
        columns = [("t", hold(data.X[:, 0].copy()), None), ("y", hold(data.y), None)]
        options = {"generations": 1, "seed": 0}
        table = _native.search.Table([("x0", hold(data.weights))], ("y", hold(data.y)), None, None)
        index = _native.learn.Index(hold(data.X), "euclidean", "cpu", None)
        optimizer = evolute.Optimizer([(0, 1)], "swarm", population=ROWS, seed=0)
        optimizer.ask()
        optimizer._native.tell(hold(data.y[:, None]), hold(data.X - 2.5), np.empty((ROWS, 0)))
        rows = _native.calibrate.Table([(*column, None) for column in columns])
        calibration, _ = _native.calibrate.run([("a*t", [])], rows, options, None, None, tuple)
        return [
            calibration.fields()["parameters"],
            model.formula().intervals(table, 0.9, None),
            index.search(hold(data.X), hold(data.new), 3, None),
            (optimizer.result.x, optimizer.result.fun),
        ]

    np.testing.assert_equal(outputs(hold), outputs(np.array))


def test_a_structured_array_is_a_table_with_names():
    data = sample(0)
    frame = pd.DataFrame({"flag": data.labels > 0, "a": data.X[:, 0], "y": 2 * data.X[:, 0]})
    records = frame.to_records(index=False)
    model = evolute.SymbolicRegressor(generations=3).fit(records[["flag", "a"]], records["y"])
    assert model.formula_ == "2*a"
    assert evolute.calibrate("k*a", records).parameters == pytest.approx({"k": 2})


@pytest.mark.parametrize("kind", [evolute.KNeighborsRegressor, evolute.NearestNeighbors])
def test_polars_columns_are_matched_by_name(kind):
    data = sample(0)
    frame = pl.DataFrame(data.X * [1, 10, 100], schema=["a", "b", "c"])
    model = kind().fit(frame, data.y)
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    np.testing.assert_equal(model.kneighbors(frame["c", "a", "b"]), model.kneighbors(frame))
    with pytest.raises(ValueError, match="unseen at fit time:\n- d"):
        model.kneighbors(frame.rename({"c": "d"}))


def test_neighbours_are_those_of_the_fit_when_the_array_changes():
    points = sample(0).X
    model, queries = evolute.NearestNeighbors().fit(points), points.copy()
    before = model.kneighbors(queries)
    points[:] = points[::-1] * 3
    np.testing.assert_equal(model.kneighbors(queries), before)


@pytest.mark.parametrize("options", [{"ignore": "note"}, {"template": "k*a"}], ids=str)
def test_numbers_stay_numbers_beside_a_column_of_text(options):
    a = np.tile([1.5, 2.0, 4.0], 8)
    frame = pd.DataFrame({"a": a.astype(str), "note": "seen"})
    model = evolute.SymbolicRegressor(generations=3, **options).fit(frame, 3 * a)
    assert model.predict(pd.DataFrame({"a": [3.0], "note": "new"})) == pytest.approx([9])
    frame.loc[5, "a"] = "ND"
    with pytest.raises(ValueError, match=r"the column `a` .* also `ND`"):
        model.fit(frame, 3 * a)


@pytest.mark.parametrize(
    "groups",
    [
        np.float32([0.1, 0.2]),
        np.array([True, False]),
        np.array(["2024-01-01", "2024-02-01"], "M8[ns]"),
    ],
    ids=lambda groups: str(groups.dtype),
)
def test_groups_of_any_type_are_known_again(groups):
    frame = pd.DataFrame({"g": np.tile(groups, 6), "a": np.arange(12.0)})
    y = frame["a"] * np.tile([2, 5], 6)
    model = evolute.SymbolicRegressor(template="k[g]*a").fit(frame, y)
    np.testing.assert_allclose(model.predict(frame), y)


MOMENTS = np.datetime64("2024-03-01T06:00", "s") + np.arange(ROWS) * np.timedelta64(90_001, "s")
DAYS = (MOMENTS - np.datetime64(0, "s")).astype(float) / 86_400
LAPSES = MOMENTS - MOMENTS[5]
EAST = datetime.timezone(datetime.timedelta(hours=5, minutes=30))
IN_UTC = pd.Series(MOMENTS).dt.tz_localize("UTC")
DATES = [
    *(MOMENTS.astype(unit) for unit in ("M8[s]", "M8[ms]", ">M8[us]", "M8[ns]")),
    MOMENTS.tolist(),
    IN_UTC.dt.tz_convert("America/New_York"),
    IN_UTC.dt.tz_convert(EAST).astype(object),
    [each.replace(tzinfo=datetime.UTC).astimezone(EAST) for each in MOMENTS.tolist()],
    pl.Series(MOMENTS.astype("M8[ms]")).dt.convert_time_zone("Asia/Tokyo"),
]
DURATIONS = [
    *(LAPSES.astype(unit) for unit in ("m8[s]", "m8[ns]")),
    LAPSES.tolist(),
    pd.Series(LAPSES).astype(object),
    pl.Series(LAPSES.astype("m8[us]")),
]


def beside_numbers(column):
    holder = pl.DataFrame if isinstance(column, pl.Series) else pd.DataFrame
    if isinstance(column, np.ndarray) and not column.dtype.isnative:
        return np.rec.fromarrays([column, np.arange(ROWS) % 3], names="t,k")
    return holder({"t": column, "k": np.arange(ROWS) % 3})


@pytest.mark.filterwarnings("ignore:took `t` as")
@pytest.mark.parametrize(("columns", "numbers"), [(DATES, DAYS), (DURATIONS, LAPSES.astype(float))])
def test_dates_are_days_and_durations_are_seconds_in_any_unit(columns, numbers):
    y = 3 * (numbers - numbers[0])
    models = [evolute.SymbolicRegressor(template="a*t + b"), evolute.KNeighborsRegressor(1)]
    models = [model.fit(beside_numbers(columns[-2]), y) for model in models]
    index = evolute.NearestNeighbors(1).fit(beside_numbers(columns[0]))
    for column in columns:
        frame = beside_numbers(column)
        np.testing.assert_array_equal(evolute.kernel("t")(t=column), numbers)
        for model in models:
            np.testing.assert_allclose(model.predict(frame), y, atol=1e-6)
        assert not index.kneighbors(frame)[0].any()
        fit = evolute.calibrate("a*t + b", {"t": column, "y": y}, generations=1)
        assert fit.parameters["a"] == pytest.approx(3)
        as_target = evolute.KNeighborsRegressor(1).fit(y[:, None], column)
        np.testing.assert_array_equal(as_target.predict(y[:, None]), numbers)
        assert as_target.score(y[:, None], column) == 1


def test_dates_are_never_taken_for_other_numbers():
    ticks = MOMENTS.astype("M8[ns]").astype(float)
    for model in (evolute.KNeighborsRegressor(), evolute.NearestNeighbors()):
        with pytest.raises(ValueError, match="holds dates, and the model was fitted to numbers"):
            model.fit(ticks[:, None], DAYS).kneighbors(MOMENTS[:, None])
        with pytest.raises(ValueError, match="durations, and the model was fitted to dates"):
            model.fit(MOMENTS[:, None], DAYS).kneighbors(LAPSES[:, None])
        with pytest.raises(ValueError, match="NaN"):
            model.kneighbors(np.array([["NaT"]], "M8[ns]"))
    with pytest.raises(TypeError, match=r'divide those by numpy.timedelta64\(1, "D"\)'):
        evolute.kernel("t + dt")(t=MOMENTS, dt=LAPSES)
    later = evolute.kernel("t + dt")(t=MOMENTS[5], dt=LAPSES / np.timedelta64(1, "D"))
    np.testing.assert_allclose(later, DAYS, rtol=1e-15)
    for odd, message in [([MOMENTS[0], 5], "dates and numbers"), (np.ones(2, "m8[M]"), "length")]:
        with pytest.raises(TypeError, match=message):
            evolute.kernel("t")(t=odd)
