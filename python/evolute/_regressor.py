"""The scikit-learn regressor."""

from collections.abc import Sequence
from typing import Any

from evolute._arrays import Floats
from evolute._checkpoint import Path
from evolute._native.search import Model
from evolute._options import RandomState
from evolute._symbolic import SymbolicEstimator
from evolute._targets import Regression


class SymbolicRegressor(Regression[Model], SymbolicEstimator):
    """Finds a short formula that predicts a number.

    Parameters
    ----------
    max_time : float, optional
        Stop after this many seconds, for all targets together. The default is 10, or no limit
        if `generations` is given. An exact fit ends the search early.
    generations : int, optional
        Stop after this many generations. With a whole `random_state` and no limit on time, the
        result is the same on any number of threads.
    model : {"tree", "linear-gp"}, default="tree"
        Breed formulas as trees, or as register programs, in which a value can be used again.
    operators : str or list of str, optional
        The operators to use besides `+ - *`. The default is `"/,**,sqrt,exp,log,sin,cos,tanh"`.
        The others are `log10 tan asin acos atan sinh cosh erf abs sign min max where`.
    max_size : int, default=64
        The most operators, variables and constants in a formula.
    warm_start : bool, default=False
        Start from the formulas of the last fit, which must have had the same columns.
    device : str, default="auto"
        Where formulas run: `auto`, `cpu`, `cuda[:N]` or `opencl[:N]`. Several between commas, or
        `all`, each run islands.
    n_jobs : int, optional
        The number of threads. None and -1 are all cores, and -2 is all but one.
    random_state : int, RandomState or Generator, optional
        The source of every random choice. None draws a seed from NumPy's global state.
    verbose : bool, optional
        Whether to show progress. By default it shows in a notebook or a terminal.
    checkpoint : path-like, optional
        Keep the search's state in this file, at intervals and when it ends or is stopped. A
        `random_state` of None is then 0.
    checkpoint_every : float, optional
        The seconds between checkpoints, 30 by default.
    resume : bool, default=False
        Go on from the checkpoint, if it exists. Limits count from the start of the first run.
    islands : int, optional
        Populations that evolve apart and pass on their best. Each device or worker has one by
        default.
    repeatable : bool, default=False
        Make islands wait for each other, so that the seed and the generations decide the result.
    client : dask.distributed.Client or str, optional
        Run the islands on this cluster, or on that of the scheduler at this address. `device`
        then names the workers' devices.

    Attributes
    ----------
    formula_ : str
        The recommended formula, in Python's syntax. With several targets this is a list, as are
        `front_`, `training_`, `stop_` and the results of `sympy`, `latex` and `steps`.
    front_ : list of FrontMember
        The formulas that are more accurate than every shorter one.
    aliases_ : dict
        The columns whose names are no safe identifiers, by their names in formulas.
    training_ : dict
        How it was fitted. Its `seed` and `generations` repeat a run that the clock stopped.
    stop_ : {"exact", "converged", "time", "generations", "interrupted"}
        Why the search ended. A model file does not hold it.
    estimators_ : list of SymbolicRegressor
        A regressor for each target.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Present if `X` had column names.

    Examples
    --------
    >>> import numpy as np
    >>> side = np.arange(1.0, 21.0).reshape(-1, 1)
    >>> model = SymbolicRegressor(random_state=0).fit(side, 6 * side[:, 0] ** 2)
    >>> model.formula_
    '6*x0**2'
    >>> model.predict([[100.0]])
    array([60000.])
    """

    # Pickles name the class by this, so they do not depend on the package's layout.
    __module__ = "evolute"

    def __init__(
        self,
        max_time: float | None = None,
        generations: int | None = None,
        *,
        model: str = "tree",
        operators: str | Sequence[str] | None = None,
        max_size: int = 64,
        warm_start: bool = False,
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int | None = None,
        checkpoint: Path | None = None,
        checkpoint_every: float | None = None,
        resume: bool = False,
        islands: int | None = None,
        repeatable: bool = False,
        client: Any = None,
    ) -> None:
        self.max_time = max_time
        self.generations = generations
        self.model = model
        self.operators = operators
        self.max_size = max_size
        self.warm_start = warm_start
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.checkpoint = checkpoint
        self.checkpoint_every = checkpoint_every
        self.resume = resume
        self.islands = islands
        self.repeatable = repeatable
        self.client = client

    def predict(self, X: Any, *, size: int | None = None) -> Floats:
        """The formula's value on each row, in float64, with as many dimensions as `y` had.

        A row outside the formula's domain gives NaN or an infinity, and a `RuntimeWarning`.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
        size : int, optional
            Use the most accurate formula of at most this size, and not the recommended one.
        """
        return self._shaped(self._evaluate(X, size))
