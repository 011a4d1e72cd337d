"""What every estimator of a network shares: its training, its limits and its exports."""

from abc import abstractmethod
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import check_scalar

from evolute import _checkpoint, _native, _options
from evolute._black_box import BlackBoxEstimator
from evolute._estimator import Outcome, Path
from evolute._native.learn import BlackBox, run
from evolute._native.search import Table
from evolute._options import RandomState
from evolute._progress import Progress

if TYPE_CHECKING:
    from evolute._native.learn import Options


class NetworkEstimator(BlackBoxEstimator):
    # Several targets share this time if no limit is given. With None, each has the default.
    _SHARED_SECONDS: ClassVar[float | None] = None

    batch_size: int | None
    validation_fraction: float | None
    max_time: float | None
    epochs: int | None
    random_state: RandomState
    verbose: int | None
    checkpoint: Path | None
    checkpoint_every: float | None
    resume: bool

    @abstractmethod
    def _method(self) -> dict[str, Any]:
        """The engine's options that only this kind of network has."""

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train a network to predict `y` from `X`, which needs no scaling.

        Ctrl-C and divergence end training with a warning, and keep the best epoch. So does the
        failure of a device, which raises `RuntimeError`. Any other error leaves the estimator
        as it was.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            A convolutional network also takes images: (n_samples, height, width), or
            (n_samples, height, width, channels).
        y : array-like of shape (n_samples,), or (n_samples, n_targets) in a regression
        sample_weight : array-like of shape (n_samples,), optional
            Each row's weight in the loss.
        """

        def train(tables: list[Table]) -> Outcome[BlackBox]:
            options = self._engine_options(len(tables))
            with _checkpoint.terminable(options["checkpoint"]), Progress(self.verbose) as progress:
                return run(tables, options, progress.show)

        return self._fit((X, y, sample_weight), train)

    def export(self, to: str, path: Path | None = None) -> Any:
        """The network in a form that runs without Evolute: a string for C, or bytes for ONNX.

        Parameters
        ----------
        to : {"c", "onnx"}
        path : path-like, optional
            Also write it to this file.
        """
        contents = self._only("export").export(to)
        if path is not None:
            _native.write_file(path, contents)
        return contents if to.lower() == "onnx" else contents.decode()

    def _engine_options(self, targets: int) -> "Options":
        share = self.validation_fraction
        if share is not None:
            share = float(check_scalar(share, "validation_fraction", Real))
        checkpoint = _checkpoint.of(self.checkpoint, self.checkpoint_every, self.resume)
        seconds, epochs = _options.time(self.max_time), _options.count(self.epochs, "epochs")
        if seconds is None and epochs is None and targets > 1 and not self.resume:
            seconds = self._SHARED_SECONDS
        batch = _options.count(self.batch_size, "batch_size")
        return {
            "method": self._method() | {"batch": batch, "validation": share},
            "seconds": seconds,
            "epochs": epochs,
            "seed": _options.seed(self.random_state, self.checkpoint),
            "device": check_scalar(self.device, "device", str),
            "balanced": self._is_balanced(),
            "checkpoint": checkpoint,
            "n_jobs": _options.jobs(self.n_jobs),
        }

    def _repeated(self) -> BlackBoxEstimator:
        record = self.training_
        again: BlackBoxEstimator = clone(self).set_params(
            max_time=None, epochs=record["generations"], random_state=record["seed"]
        )
        again.set_params(checkpoint=None, checkpoint_every=None, resume=False)
        return again
