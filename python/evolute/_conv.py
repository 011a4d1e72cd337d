"""The scikit-learn estimators that train a convolutional network on signals or images.

A data frame is a table, whose columns the model knows by name. An array goes to the engine whole.
"""

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import Tags, assert_all_finite, check_array
from sklearn.utils.validation import check_is_fitted

from evolute import _caller, _data, _features, _options
from evolute._auxiliary import Auxiliary
from evolute._black_box import BlackBoxClassifier, BlackBoxEstimator, BlackBoxRegressor, training
from evolute._data import Floats
from evolute._estimator import Path
from evolute._inputs import Column
from evolute._native.learn import BlackBox, Signals
from evolute._network import NetworkEstimator
from evolute._options import RandomState

_LOG_MEL = {"auto": None, "log-mel": True, "none": False}
# An axis of at most this length may be the channels of an image.
_MOST_COLOURS = 4


class ConvEstimator(NetworkEstimator):
    def __init__(
        self,
        *,
        shape: Sequence[int] | None = None,
        sample_rate: int | None = None,
        front_end: str = "auto",
        filters: int | None = None,
        batch_size: int | None = None,
        validation_fraction: float | None = None,
        max_time: float | None = None,
        epochs: int | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int | None = None,
        checkpoint: Path | None = None,
        checkpoint_every: float | None = None,
        resume: bool = False,
    ) -> None:
        self.shape = shape
        self.sample_rate = sample_rate
        self.front_end = front_end
        self.filters = filters
        self.batch_size = batch_size
        self.validation_fraction = validation_fraction
        self.max_time = max_time
        self.epochs = epochs
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.checkpoint = checkpoint
        self.checkpoint_every = checkpoint_every
        self.resume = resume

    def _method(self) -> dict[str, Any]:
        if self.front_end not in list(_LOG_MEL):
            raise ValueError(f"front_end must be one of {list(_LOG_MEL)}, not {self.front_end!r}")
        rate = _options.count(self.sample_rate, "sample_rate")
        if rate is not None and rate >= 2**32:
            raise ValueError(f"sample_rate must be under 2**32, not {rate}")
        return {
            "shape": self._given_shape(),
            "sample_rate": rate,
            "log_mel": _LOG_MEL[self.front_end],
            "filters": _options.count(self.filters, "filters"),
        }

    def _given_shape(self) -> list[int]:
        given: Any = () if self.shape is None else self.shape
        sides = [given] if isinstance(given, Integral) else given
        return [_options.whole(side, "each of shape", 1) for side in sides]

    def _is_table(self, X: Any, *, reset: bool) -> bool:
        if not reset:
            return bool(self._models[0].inputs) and len(getattr(X, "shape", ())) <= 2
        return any(isinstance(name, str) for name in _data.column_names(X) or ())

    def _read(self, X: Any, *, reset: bool) -> list[Column]:
        """Unless `X` is a table, it is one column whose cells are the examples."""
        if self._is_table(X, reset=reset):
            return super()._read(X, reset=reset)
        return [Column(self._examples(X, reset=reset))]

    def _examples(self, X: Any, *, reset: bool) -> NDArray[np.float32]:
        """`X` in the network's shape, where the first axis counts the examples."""
        if isinstance(X, str | os.PathLike):
            raise TypeError("X must be an array: only the command `evolute` reads folders of files")
        if reset and isinstance(X, list | tuple):
            _refuse_ragged(X)
        cells = X if issparse(X) else _data.array(X)
        if cells.ndim <= 2:
            _features.columns(self, X, reset=reset, least_rows=2 if reset else 1)
        with np.errstate(over="ignore"):
            examples: NDArray[np.float32] = check_array(
                cells, dtype=np.float32, allow_nd=True, estimator=self, input_name="X"
            )
        found = list(examples.shape[1:])
        if reset:
            _refuse_channels_first(found)
            self.n_features_in_ = math.prod(found)
            self.__dict__.pop("feature_names_in_", None)
        wanted = (self._given_shape() or found) if reset else _shape(self._models[0])
        if _padded(found) != _padded(wanted) and found != [math.prod(wanted)]:
            raise ValueError(
                f"X has examples of the shape {tuple(found)}, and the network takes {tuple(wanted)}"
            )
        return examples.reshape(len(examples), *wanted)

    def _table(
        self,
        columns: list[Column],
        name: str,
        target: Column,
        weights: Floats | None,
        auxiliary: Auxiliary,
        sigma_header: str = "",
    ) -> Any:
        if columns[0].values.ndim == 1:
            return super()._table(columns, name, target, weights, auxiliary, sigma_header)
        return Signals(columns[0].values).with_target(name, target.values, target.labels, weights)

    def _evaluate(self, X: Any) -> list[Floats]:
        check_is_fitted(self)
        lacking = np.empty(0, np.intp)
        if self._is_table(X, reset=False):
            rows = self._finite_rows(X)
            with np.errstate(over="ignore"):
                examples = np.array(rows.matrix, dtype=np.float32)
            assert_all_finite(examples, input_name="X")
            lacking = rows.lacking()
            rows.warn_of_gaps(len(lacking))
            examples = examples.reshape(len(examples), *_shape(self._models[0]))
        else:
            examples = self._examples(X, reset=False)
        signals, n_jobs = Signals(examples), _options.jobs(self.n_jobs)
        results = [model.predict_signals(signals, self.device, n_jobs) for model in self._models]
        for remark in dict.fromkeys(remark for _, remarks in results for remark in remarks):
            warnings.warn(remark, stacklevel=_caller.stacklevel())
        outputs = [values.reshape(len(examples), -1) for values, _ in results]
        for values in outputs:
            values[lacking] = np.nan
        return outputs

    def _predicts_on(self) -> str:
        return self.device

    def _repeated(self) -> BlackBoxEstimator:
        again = super()._repeated()
        again.set_params(filters=self.training_["method"]["cnn"]["filters"])
        return again

    @classmethod
    def _columns(cls, model: BlackBox) -> list[str]:
        return super()._columns(model) or [f"x{at}" for at in range(math.prod(_shape(model)))]

    @classmethod
    def _parameters(cls, model: BlackBox) -> dict[str, Any]:
        method = training(model)["method"]["cnn"]
        return {
            "shape": tuple(method["shape"]),
            "front_end": "log-mel" if method["log_mel"] else "none",
            "validation_fraction": method["validation"],
            **{name: method[name] for name in ("sample_rate", "filters", "batch_size")},
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _shape(model: BlackBox) -> list[int]:
    shape: list[int] = training(model)["method"]["cnn"]["shape"]
    return shape


def _padded(shape: list[int]) -> list[int]:
    """A shape as a height, a width and channels."""
    return {1: [1, *shape, 1], 2: [*shape, 1]}.get(len(shape), shape)


def _refuse_ragged(examples: Sequence[Any]) -> None:
    shapes = [np.shape(example) for example in examples]
    for index, shape in enumerate(shapes):
        if shape != shapes[0]:
            raise ValueError(
                f"X has the shape {shapes[0]} at index 0 and {shape} at index {index}: pad "
                "signals with zeros to one length, or resize images to one size"
            )


def _refuse_channels_first(shape: list[int]) -> None:
    if len(shape) != 3 or min(shape[1:]) <= _MOST_COLOURS:
        return
    if shape[0] == 3 or (shape[0] == 1 and shape[1] == shape[2]):
        raise ValueError(
            f"X has examples of the shape {tuple(shape)}, which seem to have their channels "
            "first: put them last, with numpy.moveaxis(X, 1, -1)"
        )


class ConvRegressor(BlackBoxRegressor, ConvEstimator):
    """A convolutional network that predicts a number from a signal or an image.

    It chooses its layers and its schedule from the data and the time, and scales both its inputs
    and its target. `X` has the shape (n, samples), (n, height, width) or
    (n, height, width, channels). Several signals side by side are (n, 1, samples, channels).

    Parameters
    ----------
    shape : sequence of int, optional
        The shape of one example, if `X` has each as a flat row.
    sample_rate : int, optional
        The samples in a second, if the signals are sounds.
    front_end : {"auto", "log-mel", "none"}, default="auto"
        By default the network reads a log-mel spectrogram of sounds and other long waveforms, and
        a short signal or a spectrum as it is.
    filters : int, optional
        The filters of the first layer, a multiple of 16.
    batch_size : int, optional
        The most examples in a step. By default it is from 32 to 128, by their number.
    validation_fraction : float, optional
        The share that is held out, from 0 to 0.5. By default a tenth, and at most 2,000 examples.
    max_time : float, optional
        Training is planned to end within this many seconds, for all targets together. By default
        each target has 50, or 150 for large data, or no limit if `epochs` is given.
    epochs : int, optional
        The passes over the data, if there is time for them.
    device : str, default="auto"
        Where it trains and predicts: `auto`, `cpu`, `cuda[:N]` or `opencl[:N]`.
    n_jobs, random_state, verbose, checkpoint, checkpoint_every, resume
        As for `SymbolicRegressor`.

    Attributes
    ----------
    training_ : dict
        How it was fitted, such as the R2 on the held-out examples, `expected_score`.
    stop_ : {"converged", "diverged", "time", "generations", "interrupted"}
    estimators_ : list of ConvRegressor
        A regressor for each target. With several, `training_` and `stop_` are lists.
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> import numpy as np
    >>> def spectra(places):
    ...     return np.exp(-(((np.arange(64) - np.c_[places]) / 3) ** 2))
    >>> places = np.random.default_rng(0).uniform(10, 54, 300)
    >>> model = ConvRegressor(epochs=40, random_state=0).fit(spectra(places), places)
    >>> model.predict(spectra([20, 40])).round()
    array([20., 40.])
    """

    # Pickles name the class by this, so they do not depend on the package's layout.
    __module__ = "evolute"


class ConvClassifier(BlackBoxClassifier, ConvEstimator):
    """A convolutional network that tells classes of signals or images apart.

    Parameters
    ----------
    class_weight : dict or "balanced", optional
        A weight for each label, which multiplies `sample_weight`. With "balanced" every class
        counts alike.

    The others, and the attributes besides `classes_`, are as for `ConvRegressor`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits()
    >>> model = ConvClassifier(epochs=5, random_state=0).fit(digits.images[3:], digits.target[3:])
    >>> model.predict(digits.images[:2])
    array([0, 1])
    """

    __module__ = "evolute"

    def __init__(
        self,
        *,
        shape: Sequence[int] | None = None,
        sample_rate: int | None = None,
        front_end: str = "auto",
        filters: int | None = None,
        batch_size: int | None = None,
        validation_fraction: float | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        max_time: float | None = None,
        epochs: int | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int | None = None,
        checkpoint: Path | None = None,
        checkpoint_every: float | None = None,
        resume: bool = False,
    ) -> None:
        super().__init__(
            shape=shape,
            sample_rate=sample_rate,
            front_end=front_end,
            filters=filters,
            batch_size=batch_size,
            validation_fraction=validation_fraction,
            max_time=max_time,
            epochs=epochs,
            device=device,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
            checkpoint=checkpoint,
            checkpoint_every=checkpoint_every,
            resume=resume,
        )
        self.class_weight = class_weight
