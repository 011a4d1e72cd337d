"""Data frames as they are: with categories, text, dates and gaps."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import cross_val_score

from evolute import (
    KNeighborsRegressor,
    MLPClassifier,
    MLPRegressor,
    SymbolicClassifier,
    SymbolicRegressor,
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


def test_neighbours_are_counted_among_all_the_rows_of_the_frame():
    X = pd.DataFrame({"x": [None, 1, 2, 3, 4.0]})
    model = KNeighborsRegressor(1).fit(X, [0, 1, np.nan, 3, 4])
    assert model.kneighbors(X[3:], return_distance=False).tolist() == [[3], [4]]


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
