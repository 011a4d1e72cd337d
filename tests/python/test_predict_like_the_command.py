"""A model predicts in Python what it does on the command line, and doubts the same rows."""

import datetime
import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from estimators import holding

import evolute as package

KINDS = {"tree": "Symbolic", "mlp": "MLP", "knn": "KNeighbors"}


def fitted(evolute, kind, table, *words, task="Regressor"):
    words = ["--model", kind, "--generations", 25, "--out", "model.json", *words]
    evolute.run("fit", table, *words)
    return getattr(package, KINDS[kind] + task).load(evolute.folder / "model.json")


def by_command(evolute, table):
    return evolute.json("predict", "model.json", table)["predictions"]


@pytest.mark.parametrize("kind", KINDS)
def test_dates_times_text_and_truth_values(evolute, rng, kind):
    days, minutes, laps = rng.integers(0, [[28], [1440], [200_000]], (3, 40))
    moments = [datetime.datetime(2024, 2, 1) + datetime.timedelta(hours=h) for h in range(40)]
    text = pd.DataFrame(
        {
            "day": [f"{day + 1:02}/03/2024" for day in days],
            "stamp": [f"{moment.isoformat()}+02:00" for moment in moments],
            "clock": [f"{minute // 60:02}:{minute % 60:02}:00" for minute in minutes],
            "lap": [f"{lap // 3600}:{lap // 60 % 60:02}:{lap % 60:02}" for lap in laps],
            "ok": rng.choice(["True", "False"], 40),
            "wet": rng.choice(["yes", "no"], 40),
            "site": rng.choice(["north", "south", "007"], 40),
        }
    )
    y = days + minutes / 60 + laps / 1e4 + np.arange(40) / 4 + 5 * (text["ok"] == "True")
    table = evolute.file(text.assign(y=y).to_csv(index=False))
    model, expected = fitted(evolute, kind, table), by_command(evolute, table)
    typed = text.assign(
        day=pd.to_datetime(text["day"], dayfirst=True).dt.date,
        stamp=pd.to_datetime(text["stamp"]).dt.tz_convert("Asia/Tokyo"),
        clock=pd.to_datetime(text["clock"], format="%H:%M:%S").dt.time,
        lap=pd.to_timedelta(laps, unit="s"),
        ok=(text["ok"] == "True").astype("boolean"),
        site=text["site"].astype("category"),
    )
    path = evolute.folder / table
    frames = [text, typed, pd.read_csv(path).drop(columns="y"), pl.read_csv(path).drop("y")]
    parsed = {"day": pl.Date, "clock": pl.Time, "stamp": pl.Datetime("ns", "Europe/Paris")}
    lapses = pl.Series("lap", laps.astype("m8[s]").astype("m8[ms]"))
    polars = pl.DataFrame(typed.drop(columns="lap").to_dict("list"), schema_overrides=parsed)
    for frame in [*frames, polars.with_columns(lapses)]:
        np.testing.assert_allclose(model.predict(frame), expected, rtol=1e-12)
    for wrong, message in [("noon", "cannot read the text `noon`"), ("2024-01-01", "holds dates")]:
        with pytest.raises(ValueError, match=message):
            model.predict(text.assign(clock=wrong))


def test_the_command_predicts_from_dates_with_a_model_that_python_fitted(evolute):
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=20)})
    y = 2.0 * np.arange(20)
    package.SymbolicRegressor(template="a*day + b").fit(frame, y).save(evolute.folder / "m.json")
    found = evolute.json("predict", "m.json", evolute.file(frame.to_csv(index=False)))
    assert (found["predictions"], found["warnings"]) == (pytest.approx(y, abs=1e-6), [])


@pytest.mark.parametrize("task", ["Regressor", "Classifier"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_mark_for_a_missing_value_gives_nan(evolute, rng, kind, task):
    frame = pd.DataFrame({"a": rng.uniform(1, 2, 60).round(2), "b": rng.uniform(1, 2, 60).round(2)})
    y = frame["a"] * frame["b"]
    frame["y"] = y if task == "Regressor" else np.where(y > 2.2, "high", "low")
    frame.loc[1, "a"], frame.loc[4, "b"] = -999, -99.9
    table, X = evolute.file(frame.to_csv(index=False)), frame[["a", "b"]]
    model = fitted(evolute, kind, table, "--missing=-999", "--missing=-99.9", task=task)
    expected = by_command(evolute, table)
    assert [row for row, value in enumerate(expected) if value is None] == [1, 4]
    for given in (X, X.astype("float32"), X.mask(X < 0), X.astype(str)):
        with pytest.warns(RuntimeWarning, match="2 of 60 rows have a missing value"):
            found = [None if pd.isna(value) else value for value in model.predict(given)]
        pd.testing.assert_series_equal(pd.Series(found), pd.Series(expected), rtol=1e-5)
    if hasattr(model, "predict_interval"):
        assert np.flatnonzero(np.isnan(model.predict_interval(X)[0])).tolist() == [1, 4]
    model.report(X, frame["y"], evolute.folder / "page.html")
    assert "58" in re.findall(r"(\d+) rows", (evolute.folder / "page.html").read_text())


def test_marks_that_are_dates_or_labels(evolute):
    rows = [f"2024-01-{day:02},{'ab'[day % 2]},{day + 50 * (day % 2)}" for day in range(1, 21)]
    table = evolute.file("\n".join(["day,site,y", *rows, "1900-01-01,a,1", "2024-01-05,XX,1"]))
    model = fitted(evolute, "knn", table, "--missing", "1900-01-01", "--missing", "XX")
    frame = pd.read_csv(evolute.folder / table, parse_dates=["day"]).drop(columns="y")
    with pytest.warns(RuntimeWarning, match="2 of 22 rows"):
        found = model.predict(frame)
    np.testing.assert_array_equal(found, np.array(by_command(evolute, table), dtype=float))


@pytest.mark.parametrize(
    "model",
    [
        package.SymbolicRegressor(template="k*a"),
        package.SymbolicClassifier(generations=3, random_state=0),
        package.MLPRegressor(4, epochs=2),
        package.KNeighborsClassifier(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_rows_far_outside_the_range_of_training_warn(model):
    a = np.linspace(1, 3, 30)
    model.fit(pd.DataFrame({"a": a}), (a > 2).astype(int))
    message = r"`a` is outside its range in training \(1 to 3\) on 2 of 3 rows, first at index 1"
    for method in {"predict", "predict_proba", "predict_interval"} & set(dir(model)):
        with pytest.warns(UserWarning, match=message):
            getattr(model, method)(pd.DataFrame({"a": [2, 40, -1]}))
        with warnings.catch_warnings(action="error"):
            getattr(model, method)(pd.DataFrame({"a": [0.99, 3.05]}))


@pytest.mark.filterwarnings("error")
def test_a_column_that_the_formula_does_not_read_may_have_any_value(tmp_path):
    assert holding(tmp_path, "2*x0").predict([[0.5, 1e9, -1e9]]) == [1]


@pytest.mark.parametrize(
    "labels", [["007", "012"], ["1", "2"], ["True", "False"], ["1_0", "1e3"], [1, 2]], ids=str
)
@pytest.mark.parametrize("kind", [package.SymbolicClassifier, package.KNeighborsClassifier])
def test_labels_come_back_from_a_file_as_they_were(kind, labels, tmp_path):
    X, y = np.arange(12.0)[:, None], np.repeat(labels, 6)
    options = {"generations": 2} if kind is package.SymbolicClassifier else {}
    kind(**options).fit(X, y).save(tmp_path / "first.json")
    kind.load(tmp_path / "first.json").save(tmp_path / "second.json")
    assert kind.load(tmp_path / "second.json").predict(X).tolist() == y.tolist()


def test_codes_in_a_file_of_the_command_stay_text(tmp_path):
    assert holding(tmp_path, "x0", classes=["007", "12"]).classes_.tolist() == ["007", "12"]


def test_a_class_outside_the_domain_comes_from_the_best_formula_that_has_one(tmp_path):
    front = ["-1", "3 - x0", "sqrt(x0) - 9", "log(x0) - 9*x1"]
    model = holding(tmp_path, *front, classes=["no", "yes"])
    with pytest.warns(RuntimeWarning, match="on 1 of 2 rows; .* a shorter formula gives the class"):
        assert model.predict([[-0.5, 0, 0], [0.5, 0, 0]]).tolist() == ["yes", "no"]
