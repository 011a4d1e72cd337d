"""The estimators of convolutional networks."""

import doctest
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    estimator_checks_generator,
)

from evolute import ConvClassifier, ConvRegressor, MLPClassifier


def spots(rng, count, side=24):
    """Images of one spot, with how far across it is."""
    down, across = np.mgrid[:side, :side]
    y, x = rng.uniform(6, side - 6, (2, count, 1, 1))
    return np.exp(-((down - y) ** 2 + (across - x) ** 2) / 8), x.ravel()


@pytest.mark.filterwarnings("ignore:left out", "ignore:the values are on")
@pytest.mark.parametrize(
    "estimator", [ConvRegressor(epochs=30), ConvClassifier(epochs=30)], ids=str
)
def test_check_estimator(estimator, monkeypatch):
    # Without this the check under array API dispatch skips itself.
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    for each, check in estimator_checks_generator(estimator):
        check(each)
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("kind", [ConvRegressor, ConvClassifier])
def test_the_example_in_the_docstring(kind):
    example = doctest.DocTestParser().get_doctest(kind.__doc__, {kind.__name__: kind}, "", "", 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)


def test_examples_are_shifted_only_where_the_target_does_not_depend_on_it(rng):
    images, places = spots(rng, 400)
    model = ConvRegressor(epochs=20, random_state=0).fit(images[:300], places[:300])
    assert model.training_["shift"] == [0, 0]
    assert model.score(images[300:], places[300:]) > 0.995
    heights = rng.integers(1, 3, 400)
    model = ConvClassifier(epochs=20, random_state=0).fit(images * heights[:, None, None], heights)
    assert model.training_["shift"] == [2, 2]


def test_waveforms_get_a_spectrogram_and_long_spectra_do_not(rng):
    at = np.arange(4000)
    labels = np.arange(12) % 2
    burst = np.exp(-(((at - 300) / 100) ** 2)) * np.sin(
        np.outer(labels + 1, at) + rng.normal(size=(12, 1))
    )
    peaks = np.exp(-(((at % 400 - 50 * labels[:, None]) / 3) ** 2)) + rng.normal(
        0, 0.02, (12, 4000)
    )
    smooth = np.sin(at / 900 + labels[:, None]) + rng.normal(0, 0.02, (12, 4000))
    centred = peaks - peaks.mean(axis=1, keepdims=True)
    models = [ConvClassifier(epochs=1).fit(X, labels) for X in (burst, peaks, centred, smooth)]
    assert [model.training_["method"]["cnn"]["log_mel"] for model in models] == [
        True,
        False,
        False,
        False,
    ]


def test_any_unit_and_layout_give_the_same_network(rng):
    images, places = spots(rng, 40, 14)

    def predictions(X, **options):
        return (
            ConvRegressor(
                epochs=10, random_state=0, validation_fraction=0, batch_size=40, **options
            )
            .fit(X, places)
            .predict(X)
        )

    plain = predictions(images)
    assert predictions(images * 2.0**-80) == pytest.approx(plain, rel=1e-3)
    flat = images.reshape(40, -1)
    frame = pd.DataFrame(flat).add_prefix("pixel")
    for X, shape in [
        (images[..., None], None),
        (np.asfortranarray(images), None),
        (list(images), None),
        (flat, (14, 14)),
        (frame, (14, 14)),
    ]:
        assert predictions(X, shape=shape) == pytest.approx(plain, rel=1e-6)


def test_a_rare_class_is_learned_and_copies_do_not_flatter(rng):
    images, _ = spots(rng, 204, 14)
    labels = np.arange(204) < 4
    images[labels] *= -1
    with pytest.warns(UserWarning, match="1 of the 2 classes have too few examples"):
        model = ConvClassifier(epochs=30, random_state=0).fit(images, labels)
    assert model.predict(images).tolist() == labels.tolist()
    noise, labels = rng.normal(size=(200, 6, 6)), rng.integers(2, size=200)
    model.fit(noise.repeat(5, axis=0), labels.repeat(5))
    assert model.training_["expected_score"] < 0.8 < model.training_["score"]


def test_bad_examples_are_refused(rng):
    images, places = spots(rng, 6, 14)
    model = ConvRegressor(epochs=1).fit(images, places)
    for call, message in [
        (
            lambda: model.predict(images[:, 1:]),
            r"shape \(13, 14\), and the network takes \(14, 14\)",
        ),
        (lambda: model.predict(images[0]), "14 features"),
        (lambda: model.fit(images[:, None], places), "channels first"),
        (lambda: model.fit(images[..., None, None], places), "has 4 numbers"),
        (lambda: model.fit([np.ones(9), np.ones(8)], [1, 2]), r"\(8,\) at index 1: pad"),
        (lambda: model.fit(images * 1e50, places), "too large for .*float32"),
        (lambda: model.fit(images * 1e-60, places), "all the examples are the same"),
        (lambda: model.fit(np.ma.masked_less(images, 0.1), places), "NaN"),
        (lambda: ConvRegressor(front_end="mel").fit(images, places), "front_end must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert model.predict(images).shape == (6,)


def test_a_model_is_saved_pickled_and_reported(tmp_path, rng):
    images, places = spots(rng, 60, 14)
    labels = np.where(rng.random(60) < 0.5, "<b>", "10")
    model = ConvClassifier(epochs=2).fit(images, labels)
    model.save(tmp_path / "model.json")
    for again in (ConvClassifier.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(again.predict_proba(images), model.predict_proba(images))
    with pytest.raises(ValueError, match=r"use ConvClassifier\.load"):
        MLPClassifier.load(tmp_path / "model.json")
    model.report(images, labels, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.count("data:image/png") == 12 and "<b><b>" not in page and "filters=16" in page
    both = ConvRegressor(epochs=1).fit(images, np.c_[places, -places])
    assert both.predict(images).shape == (60, 2)


def test_the_stored_pickle_predicts():
    model = pickle.loads(
        (Path(__file__).parents[1] / "pickles" / "convolutional-1.pickle").read_bytes()
    )
    waves = np.sin(np.outer([1, 2], np.arange(12)) + 0.5)
    assert model.predict(waves).tolist() == ["slow", "quick"]
