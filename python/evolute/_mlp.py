"""The scikit-learn estimators that train a multilayer network."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from sklearn.utils import check_scalar

from evolute import _options
from evolute._black_box import BlackBoxClassifier, BlackBoxRegressor, training
from evolute._estimator import Path
from evolute._native.learn import BlackBox
from evolute._network import NetworkEstimator
from evolute._options import RandomState

_HIDDEN = (128, 128)
_RATE = 0.03


class MLPEstimator(NetworkEstimator):
    _SHARED_SECONDS = 10.0

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = _HIDDEN,
        activation: str = "mish",
        *,
        learning_rate: float = _RATE,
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
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.learning_rate = learning_rate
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
        sizes: Any = self.hidden_layer_sizes
        return {
            "hidden": [
                _options.whole(size, "each of hidden_layer_sizes", 1)
                for size in ([sizes] if isinstance(sizes, Integral) else sizes)
            ],
            "activation": check_scalar(self.activation, "activation", str),
            "rate": float(check_scalar(self.learning_rate, "learning_rate", Real)),
        }

    def _predicts_on(self) -> str:
        return "cpu"

    @classmethod
    def _parameters(cls, model: BlackBox) -> dict[str, Any]:
        method = training(model)["method"]["mlp"]
        return {
            "hidden_layer_sizes": tuple(method["hidden"]),
            "validation_fraction": method["validation"],
            **{name: method[name] for name in ("activation", "learning_rate", "batch_size")},
        }


class MLPRegressor(BlackBoxRegressor, MLPEstimator):
    """A multilayer network that predicts a number. It scales its inputs and its target itself.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default=(128, 128)
        The units in each hidden layer.
    activation : {"mish", "relu", "tanh"}, default="mish"
    learning_rate : float, default=0.03
        The highest rate of Adam. That of a matrix is divided by the root of its number of inputs.
    batch_size : int, optional
        The most rows in a step. By default it is from 32 to 256, by the size of the table.
    validation_fraction : float, optional
        The share of rows held out to choose the best epoch, from 0 to 0.5. By default it is a
        fifth of a small table, and less of a large one.
    max_time : float, optional
        Stop after this many seconds at most, for all targets together. The default is 10, or no
        limit if `epochs` is given. Training usually converges sooner.
    epochs : int, optional
        Stop after this many epochs at most.
    device : str, default="auto"
        Where it trains: `auto`, `cpu`, `cuda[:N]` or `opencl[:N]`. It predicts on the CPU.
    n_jobs, random_state, verbose, checkpoint, checkpoint_every, resume
        As for `SymbolicRegressor`.

    Attributes
    ----------
    training_ : dict
        How it was fitted, such as the R2 on the held-out rows, `expected_score`. Its `seed` and
        `generations` (epochs) repeat a run that the clock stopped.
    stop_ : {"converged", "diverged", "time", "generations", "interrupted"}
    estimators_ : list of MLPRegressor
        A regressor for each target. With several, `training_` and `stop_` are lists.
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-2, 2, (300, 2))
    >>> model = MLPRegressor((32, 32), random_state=0).fit(X, np.sin(X[:, 0] * X[:, 1]))
    >>> model.predict([[1.0, 1.5]]).round(1)
    array([1.])
    """

    # Pickles name the class by this, so they do not depend on the package's layout.
    __module__ = "evolute"


class MLPClassifier(BlackBoxClassifier, MLPEstimator):
    """A multilayer network that tells classes apart. It scales its inputs itself.

    Parameters
    ----------
    class_weight : dict or "balanced", optional
        A weight for each label, which multiplies `sample_weight`. With "balanced" every class
        counts alike.

    The others, and the attributes besides `classes_`, are as for `MLPRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    >>> y = np.where(X[:, 0] * X[:, 1] > 0, "same", "opposite")
    >>> MLPClassifier((32, 32), random_state=0).fit(X, y).predict([[0.5, 0.5]]).tolist()
    ['same']
    """

    __module__ = "evolute"

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = _HIDDEN,
        activation: str = "mish",
        *,
        learning_rate: float = _RATE,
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
            hidden_layer_sizes,
            activation,
            learning_rate=learning_rate,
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
