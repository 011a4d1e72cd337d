"""Data frames as they are: with categories, text, dates and gaps."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from estimators import SAMPLE
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from evolute import (
    ConvRegressor,
    KNeighborsClassifier,
    KNeighborsRegressor,
    MLPClassifier,
    MLPRegressor,
    NearestNeighbors,
    SymbolicClassifier,
    SymbolicRegressor,
    SymbolicTransformer,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")


@pytest.fixture
def frame(rng):
    days = rng.integers(0, 300, 90)
    site = rng.choice(["north", "south", "east end"], 90)
    dose = rng.uniform(1, 3, 90).round(3)
    frame = pd.DataFrame(
        {
            "name": [f"plot {each}" for each in rng.permutation(90)],
            "site": pd.Categorical(site),
            "sown": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "dose": [f"{each} mg" for each in dose],
            "rain": rng.uniform(0, 1, 90).round(3),
            "y": (dose**2 + 4 * (site == "north") + days / 64).round(9),
        }
    )
    for row, column in [(3, "site"), (5, "sown"), (8, "dose"), (13, "rain"), (21, "y")]:
        frame.loc[row, column] = None
    return frame


def in_polars(frame):
    def cells(column):
        return [None if pd.isna(cell) else cell for cell in column.astype(object)]

    columns = {name: cells(column) for name, column in frame.items()}
    return pl.DataFrame(columns, schema_overrides={"site": pl.Categorical})


@pytest.mark.parametrize("kind", [pd.DataFrame, in_polars])
def test_a_frame_gives_the_formula_that_its_csv_does(evolute, frame, kind):
    frame.to_csv(evolute.folder / "data.csv", index=False)
    expected = evolute.json("fit", "data.csv", "--generations", 25, "--out", "model.json")
    given = kind(frame)
    X = given[["name", "site", "sown", "dose", "rain"]]
    with pytest.warns(UserWarning, match="left out 5 of 90 rows for missing values"):
        model = SymbolicRegressor(generations=25, random_state=0).fit(X, given["y"])
    assert model.formula_ == expected["formula"]
    assert all(name in model.formula_ for name in ("site_north", "sown", "dose"))
    by_command = np.array(evolute.json("predict", "model.json", "data.csv")["predictions"], float)
    with pytest.warns(RuntimeWarning, match="3 of 90 rows have a missing value"):
        np.testing.assert_allclose(model.predict(X), by_command, rtol=1e-12)
    with pytest.warns(UserWarning, match="left out 4 of 90 rows of the score"):
        assert model.score(X, given["y"]) > 0.999


@pytest.mark.parametrize(
    "estimator",
    [
        MLPRegressor(16),
        KNeighborsRegressor(scale=True),
        MLPClassifier(16),
        SymbolicClassifier(generations=5),
    ],
    ids=str,
)
def test_every_estimator_is_cross_validated_on_it(frame, estimator):
    y = frame.pop("y")
    if hasattr(estimator, "class_weight"):
        y = pd.cut(y, [0, y.median(), np.inf], labels=["poor", "rich"])
    assert (
        cross_val_score(
            estimator, frame, y, cv=[(np.arange(30, 90), np.arange(30))], error_score="raise"
        )[0]
        > 0.6
    )


def test_categories_that_are_numbers_are_labels(rng):
    batch = pd.Series(rng.choice([1, 2, 3], 60), dtype="category")
    y = np.where(batch == 2, 7.0, 1.0)
    batch[0] = None
    model = SymbolicRegressor(generations=10, random_state=0).fit(pd.DataFrame({"batch": batch}), y)
    assert model.aliases_["batch_2"] == "batch == '2'"
    assert model.predict(pd.DataFrame({"batch": [3, 2]})) == pytest.approx([1, 7])


@pytest.mark.parametrize("kind", [KNeighborsRegressor, KNeighborsClassifier])
def test_neighbours_are_counted_among_all_the_rows_of_the_frame(tmp_path, kind):
    X = pd.DataFrame({"x": [None, 1, 2, 3, 4.0]})
    fitted = kind(1).fit(X, [0, 1, np.nan, 3, 4])
    fitted.save(tmp_path / "model")
    for model in (fitted, pickle.loads(pickle.dumps(fitted)), kind.load(tmp_path / "model")):
        assert model.kneighbors(X[3:], return_distance=False).tolist() == [[3], [4]]
        # The rows 1, 3 and 4 were kept, and none is its own neighbour.
        assert model.kneighbors(return_distance=False).tolist() == [[3], [4], [3]]


def test_a_stored_model_of_neighbours_keeps_its_gaps():
    model = KNeighborsRegressor.load(SAMPLE.with_name("version-1-knn-gaps.json"))
    assert model.kneighbors(return_distance=False).tolist() == [[3], [4], [3]]
    assert model.predict(pd.DataFrame({"x": [1.2, 3.9]})).tolist() == [1, 4]


def test_each_target_of_neighbours_has_its_own_gaps():
    X = pd.DataFrame({"x": [0, 1, 2, 3, 4.0]})
    y = pd.DataFrame({"u": [0, 1, 2, 3, 4], "v": [None, None, 2, 3, 4]})
    for each in KNeighborsRegressor(1).fit(X, y).estimators_:
        assert each.kneighbors(X[3:], return_distance=False).tolist() == [[3], [4]]


@pytest.mark.parametrize("label", ["west", "", "?"])
def test_a_label_that_training_never_saw_counts_as_missing(frame, label):
    frame = frame.dropna(ignore_index=True).astype({"site": str})
    X, y = frame[["site", "rain"]].copy(), frame.y.copy()
    X.loc[0, "site"], y[0] = label, np.nan
    assert SymbolicTransformer(generations=1).fit(X, y).formulas_
    model = KNeighborsRegressor(1).fit(X, y)
    with pytest.warns(RuntimeWarning, match="1 of 85 rows .*; training saw no label"):
        assert np.flatnonzero(np.isnan(model.predict(X))).tolist() == [0]
    with pytest.warns(UserWarning, match="left out 1 of 85 rows .*; training saw no label"):
        assert model.score(X, frame.y) == model.score(X[1:], y[1:])
    with pytest.raises(ValueError, match="none can be scored; training saw no label"):
        model.score(X[:1], frame.y[:1])
    with pytest.raises(ValueError, match="row 0 of X has a missing value; training saw no label"):
        model.kneighbors(X)
    with pytest.raises(ValueError, match="training saw no label"):
        model.predict(X.to_numpy())


@pytest.mark.parametrize(
    "estimator",
    [
        SymbolicRegressor(generations=1, random_state=0),
        SymbolicClassifier(generations=1, random_state=0),
        MLPClassifier(4, epochs=1),
        KNeighborsClassifier(),
        ConvRegressor(epochs=1),
        make_pipeline(SymbolicTransformer(generations=1, random_state=0), "passthrough"),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_warnings_point_at_the_users_line(estimator):
    X = pd.DataFrame({"x": np.r_[np.nan, np.linspace(1, 2, 39)]})
    y = np.linspace(1, 2, 40) ** 2
    y = y > 2 if hasattr(estimator, "class_weight") else y
    method = "predict" if hasattr(estimator, "predict") else "transform"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        getattr(estimator.fit(X, y), method)(9 * X)
        getattr(estimator, method)(X[1:].to_numpy())
        if method == "predict":
            estimator.score(9 * X, y)
    assert {each.filename for each in caught} == {__file__}
    of_gaps = [each for each in caught if "rows have a missing" in str(each.message)]
    assert {each.category for each in of_gaps} == {RuntimeWarning}


@pytest.mark.parametrize(
    "y",
    [
        pd.Series([None, *[True, False] * 10], dtype="boolean"),
        pl.Series([None, *[True, False] * 10]),
        pd.DataFrame({"y": pd.Categorical([1, 2, 3] * 7)}),
    ],
)
def test_the_transformer_classifies_truth_values_with_gaps_and_a_frame_of_categories(y):
    fitted = SymbolicTransformer(generations=1).fit(pd.DataFrame({"x": np.arange(21.0)}), y)
    assert isinstance(fitted.estimator_, SymbolicClassifier)


def test_text_where_numbers_are_needed_gets_advice_that_helps():
    X = pd.DataFrame({"site": ["north", "south"] * 3})
    with pytest.raises(ValueError, match="use a classifier"):
        SymbolicRegressor().fit(X, X.site)
    with pytest.raises(ValueError, match="'site' holds text") as caught:
        NearestNeighbors().fit(X)
    assert "pass a data frame" not in str(caught.value)


def test_a_class_goes_with_its_incomplete_rows(rng):
    X = pd.DataFrame({"x": np.r_[np.nan, rng.normal(size=40)]})
    model = SymbolicClassifier(generations=2).fit(
        X, np.select([X.x > 0, X.x <= 0], ["up", "down"], "lost")
    )
    assert model.classes_.tolist() == ["down", "up"]
    assert model.predict_proba(X[1:]).shape == (40, 2)


def test_numbers_among_words_and_gaps_in_an_array_are_refused(frame):
    y = frame.pop("y")
    typed = frame.assign(rain=frame.rain.astype(object).where(frame.index != 4, "lots"))
    with pytest.raises(ValueError, match=r"`rain`.*`lots`"):
        SymbolicRegressor(generations=1).fit(typed, y)
    with pytest.raises(ValueError, match="NaN"):
        SymbolicRegressor(generations=1).fit(frame[["rain"]].to_numpy(), y.fillna(0))
