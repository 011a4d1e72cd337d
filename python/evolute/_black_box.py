"""What networks and neighbours share: the record of their training, predictions and the report."""

import json
from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evolute import _inputs, _native, _options
from evolute._data import Floats
from evolute._estimator import Estimator, Path
from evolute._native.learn import BlackBox
from evolute._targets import Classification, Regression


class BlackBoxEstimator(Estimator[BlackBox]):
    """Holds a network, or the rows of its neighbours, for each target."""

    _MODEL = BlackBox

    device: str
    n_jobs: int | None

    @abstractmethod
    def _predicts_on(self) -> str:
        """The device."""

    def _repeated(self) -> "BlackBoxEstimator":
        """An estimator whose parameters repeat the fit."""
        return self

    @property
    def training_(self) -> Any:
        """A dict of how it was fitted: `expected_score`, `chosen`, `history` and more."""
        return self._each(training)

    def report(self, X: Any, y: ArrayLike, path: Path) -> None:
        """Write one HTML file, which works offline, on how the model fits `X` and `y`."""
        model = self._only("report")
        (table,) = self._tables(X, y, None, reset=False)
        weights = ", sample_weight" if self.training_["weights"] else ""
        code = f"evolute.{self._repeated()!r}.fit(X, y{weights})"
        _native.write_file(path, model.report(table, code, self.n_jobs).encode())

    @classmethod
    def _holder(cls, model: BlackBox) -> str:
        (method,) = training(model)["method"]
        kind = {"mlp": "MLP", "cnn": "Conv", "knn": "KNeighbors"}[method]
        return kind + ("Classifier" if model.classes else "Regressor")

    def _evaluate(self, X: Any) -> list[Floats]:
        """For each target, a row of outputs for each row of `X`."""
        rows, inputs = self._finite_rows(X), self._models[0].inputs
        matrix = np.ascontiguousarray(rows.matrix, dtype=np.float64)
        device, n_jobs = self._predicts_on(), _options.jobs(self.n_jobs)
        outputs = [
            model.evaluate(matrix, device, n_jobs).reshape(len(matrix), -1)
            for model in self._models
        ]
        lacking = rows.lacking()
        for values in outputs:
            values[lacking] = np.nan
        rows.warn_of_gaps(len(lacking))
        _inputs.warn_of_extrapolation(matrix, inputs, range(len(inputs)))
        return outputs


class BlackBoxRegressor(Regression[BlackBox], BlackBoxEstimator):
    def predict(self, X: Any) -> Floats:
        """The prediction on each row, in float64, with as many dimensions as `y` had."""
        if self._inputs_differ():
            return np.column_stack([each.predict(X) for each in self.estimators_])
        return self._shaped(np.hstack(self._evaluate(X)).T)


class BlackBoxClassifier(Classification[BlackBox], BlackBoxEstimator):
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_` on each row."""
        return self._evaluate(X)[0][:, self._order()]

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row."""
        return self._likeliest(self.predict_proba(X))


def training(model: BlackBox) -> dict[str, Any]:
    record: dict[str, Any] = json.loads(model.training())
    return record
