"""`SymbolicClassifier`: labels, probabilities and weights."""

import numpy as np
import pandas as pd
import pytest
from estimators import holding
from sklearn.metrics import log_loss, recall_score

from evolute import SymbolicClassifier


def quick(**options):
    return SymbolicClassifier(**{"generations": 3, "random_state": 0} | options)


@pytest.fixture
def x(rng):
    return rng.uniform(0, 1, (150, 2))


@pytest.mark.parametrize(
    "labels",
    [
        ["yes", "no"],
        [True, False],
        [10, 2, -1],
        [3.0, 1.0],
        ["10", "2"],
        ["10", "9", "8"],
        ["", "NA", " a,b "],
    ],
    ids=str,
)
def test_labels_keep_their_type_and_their_probabilities(labels, x, rng):
    bands = np.clip(x[:, 0] + rng.normal(0, 0.03, 150), 0, 0.99) * len(labels)
    y = np.array(labels)[bands.astype(int)]
    model = quick().fit(x, y)
    np.testing.assert_array_equal(model.classes_, np.unique(y), strict=True)
    (member,) = (member for member in model.front_ if member.recommended)
    assert model.score(x, y) == pytest.approx(member.accuracy)
    assert member.accuracy > 0.9
    assert log_loss(y, model.predict_proba(x)) == pytest.approx(member.loss)


@pytest.mark.parametrize("labels", [["b", "a"], [10, 2, 3], [True, False]], ids=str)
def test_the_command_line_and_python_read_each_other(labels, x, evolute):
    y = np.array(labels)[(x[:, 0] * len(labels)).astype(int)]
    table = pd.DataFrame({"u": x[:, 0], "v": x[:, 1]})
    evolute.fit({**table, "y": y}, "--task", "classify", "--out", "cli.json", generations=3)
    loaded = SymbolicClassifier.load(evolute.folder / "cli.json")
    assert loaded.classes_.tolist() == sorted(labels)
    assert loaded.score(table, y) > 0.95
    loaded.set_params(warm_start=True, generations=1).fit(table, y).save(evolute.folder / "py.json")
    lines = evolute.run("predict", "py.json", "data.csv").stdout.splitlines()[1:]
    assert [line.split(",")[0] for line in lines] == list(map(str, loaded.predict(table)))


@pytest.mark.parametrize("class_weight", ["balanced", {"rare": 9}], ids=str)
def test_class_weights_find_the_rare_class(class_weight, rng):
    y = np.repeat(["common", "rare"], [270, 30])
    x = rng.normal(size=(300, 1)) + (y == "rare")[:, None]

    def recall(model):
        return recall_score(y, model.fit(x, y).predict(x), pos_label="rare")

    assert recall(quick()) < 0.35
    assert recall(quick(class_weight=class_weight)) > 0.55


def test_a_class_of_no_weight_is_left_out(x):
    y = np.array(["a", "b", "c"])[(3 * x[:, 0]).astype(int)]
    model = quick().fit(x, y, sample_weight=y != "a")
    assert model.classes_.tolist() == ["b", "c"]
    assert model.score(x[y != "a"], y[y != "a"]) > 0.95


def test_scores_that_are_not_finite(tmp_path):
    front = [["0", "1", "0"], ["0", "log(x0)", "exp(x0)"]]
    model, x = holding(tmp_path, *front, columns=["x0"], classes=["a", "b", "c"]), [[1e3], [-1]]
    with pytest.warns(RuntimeWarning, match="not finite on 2 of 2 rows"):
        np.testing.assert_array_equal(model.predict_proba(x), [[0, 0, 1], [np.nan] * 3])
        assert model.predict(x).tolist() == ["c", "b"]


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (["a"] * 150, {}, "one class"),
        (np.linspace(0, 1, 150), {}, "Unknown label type"),
        (["a", "b"] * 75, {"class_weight": "even"}, "class_weight"),
        (["a", "b"] * 75, {"class_weight": {"c": 2}}, "not in class_weight"),
        (["a", "b"] * 75, {"class_weight": {"a": -1}}, "0 or above"),
    ],
)
def test_bad_classes(y, options, message, x):
    with pytest.raises(ValueError, match=message):
        quick(**options).fit(x, y)


def test_numbers_among_words_are_words():
    assert quick().fit(np.eye(4), ["a", 1, "a", 1]).classes_.tolist() == ["1", "a"]


def test_a_missing_label_is_named():
    with pytest.raises(ValueError, match="missing label, None, in row 2"):
        quick().fit(np.eye(4), ["a", "b", None, "a"])
