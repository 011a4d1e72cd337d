"""The scikit-learn estimators that find formulas: a regressor and a classifier.

scikit-learn reads parameters from a signature, so each is written out. A test compares them with
the engine's table of options.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils import assert_all_finite, check_scalar
from sklearn.utils.validation import check_is_fitted

from evolute import _auxiliary, _constants, _data, _features, _inputs
from evolute._checkpoint import Path
from evolute._data import Bounds, Floats
from evolute._native.search import Model
from evolute._options import RandomState
from evolute._progress import Callback
from evolute._symbolic import SymbolicEstimator, chosen
from evolute._targets import Classification, Regression

Texts: TypeAlias = str | Sequence[str] | None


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
        The operators to use besides `+ - *`. The default is
        `"/,**,sqrt,exp,log,sin,cos,asin,acos,atan,tanh,abs,min,max,where"`.
        The others are `log10 tan sinh cosh erf sign`, and the special functions
        `erfc gamma lgamma j0 j1 voigt`, which run on the CPU only.
    max_size : int, default=64
        The most operators, variables and constants in a formula.
    ignore : str or list of str, optional
        Columns of `X` that are no inputs. A loss may still read them.
    define : str or list of str, optional
        Operators of your own, such as `"gauss(a) = exp(-a**2)"`.
    noise : {"auto", "even", "proportional", "counts"}, default="auto"
        How the scatter of `y` grows with the prediction. By default the search finds that out.
    loss : str, optional
        `squared`, `absolute`, `huber`, `huber(0.5)`, `relative`, `logarithmic`, `quantile(0.9)`,
        `poisson`, or a formula over `prediction`, `target` and the columns of `X`. It takes the
        place of a model of the noise, so `squared` gives plain least squares.
    costs : dict or str, optional
        What nodes count towards the size if not 1, such as `{"sin": 3, "constant": 2}`.
    no_nest : str or list of str, optional
        Nestings to forbid, such as `"sin(sin)"` or `"exp|log(exp|log)"`.
    require : str or list of str, optional
        Columns that every formula must read.
    start : str or list of str, optional
        Formulas to start from.
    template : str, optional
        The shape of every formula, such as `"f(x, z)*exp(-k*t) + c[site]"`: `f` is searched for,
        `k` is fitted, and `c` is fitted for each site. A data frame's `site` may hold text.
    bounds : dict, optional
        `(low, high)` for any of the template's constants, such as `{"k": (0, None)}`. One number
        fixes it.
    units : dict or str, optional
        The unit of each column and of `y`, such as `{"v": "m/s", "y": "J"}`, or `"headers"` to
        read them from names such as `v (m/s)`. A series `y` goes by its own name.
    strict_units : bool, default=False
        Allow no constant that has a unit.
    rising, falling : str or list of str, optional
        Columns with which every formula must rise or fall, or at least stay level.
    positive : bool, default=False
        Whether every formula must stay above 0 within the ranges of the inputs.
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
    rivals_ : list of FrontMember
        Other short formulas that the data cannot tell from the recommended one.
    noise_ : dict
        The noise that was found: its `kind`, `scale`, `floor` and `outliers`, and with `sigma`
        its `chi_squared`.
    dependence_ : dict
        Its `kind` is `independent`, `repeats`, `batches`, `serial`, `groups` or `ordered`.
    constants_ : list of Constant
        The recommended formula's fitted constants, with their standard errors and units.
    holes_ : list of str
        What it has for each unknown function of the template, such as `f(x, z) = x/z`.
    trends_ : dict
        For each trend, such as `("rising", "x")`, whether it is proved and not only sampled.
    aliases_ : dict
        The columns whose names are no safe identifiers, by their names in formulas.
        An indicator has a test, such as `"site == 'north'"`.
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
        ignore: Texts = None,
        define: Texts = None,
        noise: str = "auto",
        loss: str | None = None,
        costs: Mapping[str, int] | str | None = None,
        no_nest: Texts = None,
        require: Texts = None,
        start: Texts = None,
        template: str | None = None,
        bounds: Bounds | None = None,
        units: Mapping[str, str] | str | None = None,
        strict_units: bool = False,
        rising: Texts = None,
        falling: Texts = None,
        positive: bool = False,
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
        self.ignore = ignore
        self.define = define
        self.noise = noise
        self.loss = loss
        self.costs = costs
        self.no_nest = no_nest
        self.require = require
        self.start = start
        self.template = template
        self.bounds = bounds
        self.units = units
        self.strict_units = strict_units
        self.rising = rising
        self.falling = falling
        self.positive = positive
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

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        sigma: ArrayLike | str | None = None,
        groups: ArrayLike | None = None,
        order: ArrayLike | None = None,
        callback: Callback | None = None,
    ) -> Self:
        """Search for formulas that predict `y` from the columns of `X`.

        Ctrl-C ends the search with a warning, and keeps the best formulas so far. So does the
        failure of a device, which raises `RuntimeError`. Any other error leaves the estimator
        as it was.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            Formulas use a data frame's column names, and otherwise `x0`, `x1` and so on.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), optional
            Each row's weight in the loss. Only their ratios matter.
        sigma : array-like, float or str, optional
            The standard deviation of `y` on each row, taken as absolute. A string is a column of
            `X`, or a formula such as `"0.05*y"`.
        groups : array-like of shape (n_samples,), optional
            Each row's batch, patient or site, as labels of any type. Whole groups are held out,
            so the choice and the stated error hold for new groups.
        order : array-like of shape (n_samples,), optional
            Each row's time, as numbers or dates. The last rows are held out.
        callback : callable, optional
            Is given the front so far, as a list of `Leader`, up to five times a second. If it
            returns True, the search ends with the best that it has.
        """
        return self._search((X, y, sample_weight), sigma, groups, order, callback=callback)

    def refit(
        self,
        formula: str,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        sigma: ArrayLike | str | None = None,
        groups: ArrayLike | None = None,
        order: ArrayLike | None = None,
    ) -> Self:
        """A new regressor that holds an edited `formula`, fitted with this one's noise and loss.

        A number with a decimal point or an exponent is refitted from its value, and a whole one
        stays as it is. A name that is no column is a constant, which needs no start. The other
        arguments are those of `fit`.
        """
        check_scalar(formula, "formula", str)
        new: Self = clone(self)
        new._search((X, y, sample_weight), sigma, groups, order, refit=formula)
        return new

    def predict(self, X: Any, *, size: int | None = None, rival: int | None = None) -> Floats:
        """The formula's value on each row, in float64, with as many dimensions as `y` had.

        A row outside the formula's domain gives NaN or an infinity, and a `RuntimeWarning`.
        An input that is well outside its range in training gets a `UserWarning`.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
        size : int, optional
            Use the most accurate formula of at most this size, and not the recommended one.
        rival : int, optional
            Use this one of `rivals_`, counted from 1 as by the command's `--rival`.
        """
        if self._inputs_differ():
            singles = self.estimators_
            return np.column_stack([each.predict(X, size=size, rival=rival) for each in singles])
        return self._shaped(self._evaluate(self._rows(X), size, rival=rival))

    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        *,
        size: int | None = None,
        sigma: ArrayLike | None = None,
        rival: int | None = None,
    ) -> tuple[Floats, Floats]:
        """The lower and upper bounds that hold a new observation with the chance `level`.

        They allow for the rows' scatter and the doubt in the constants, but take the formula's
        shape to be right. Each is shaped as the result of `predict` is.

        If `fit` was given numbers as `sigma`, pass those of the new rows here. Without them a row
        scatters as a typical one did in training.
        """
        check_is_fitted(self)
        if sigma is not None and not self._sigma_was_array(self._models[0]):
            raise ValueError("sigma is only for a model that was fitted with numbers as its sigma")
        given = _features.columns(self, X, reset=False)
        rows, headers = len(given[0]), _features.headers(self)
        # A row's scatter may follow a column that is no input, so the engine gets them all.
        target = _inputs.Column(np.zeros(rows))
        sigmas = _auxiliary.for_targets(_auxiliary.read(sigma), rows, len(self._models))
        bounds = np.empty((len(self._models), 2 * rows))
        for out, model, own in zip(bounds, self._models, sigmas, strict=True):
            formula, inputs = chosen(model, size, rival), model.inputs
            read = _inputs.rows(given, headers, inputs, is_frame=_data.is_frame(X))
            assert_all_finite(read.matrix, input_name="X")
            read.warn_of_gaps(len(read.lacking(formula.reads)))
            _inputs.warn_of_extrapolation(read.matrix, inputs, formula.reads)
            columns = self._interpreted(X, given, inputs)
            header = json.loads(model.to_json())["training"]["sigma"] if own else ""
            table = self._table(columns, model.target, target, None, own, sigma_header=header)
            out[:] = formula.intervals(table, level, self.n_jobs)
        return self._shaped(bounds[:, 0::2]), self._shaped(bounds[:, 1::2])

    @property
    def noise_(self) -> Any:
        """A dict of the noise that was found or given, as `fit --json` has it."""
        return self._each(lambda model: json.loads(model.to_json()).get("noise"))

    @property
    def constants_(self) -> Any:
        """A list of `Constant`: those that were fitted, and any others that carry a unit."""
        return self._each(lambda model: _constants.constants(model.formula()))

    @property
    def holes_(self) -> Any:
        """A definition for each unknown function of the template."""
        return self._each(lambda model: model.formula().fields().get("holes", []))

    @property
    def trends_(self) -> Any:
        """For each trend and its column, whether it is proved and not only sampled."""
        return self._each(
            lambda model: {
                (each["trend"], each["column"]): each["proved"]
                for each in model.formula().fields().get("trends", [])
            }
        )

    @classmethod
    def _columns(cls, model: Model) -> list[str]:
        listed: list[str] | None = json.loads(model.to_json())["training"].get("headers")
        return listed or super()._columns(model)


class SymbolicClassifier(Classification[Model], SymbolicEstimator):
    """Finds short formulas that tell classes apart, under the log loss.

    With two classes the formula is the log odds of the second. With more it has a score for each,
    between commas, and their softmax gives the probabilities.

    Parameters
    ----------
    max_time, generations, model, operators, warm_start, device, n_jobs, random_state, verbose
        As for `SymbolicRegressor`.
    define, costs, no_nest, checkpoint, checkpoint_every, resume, islands, repeatable, client
        As for `SymbolicRegressor`.
    max_size : int, default=64
        The most operators, variables and constants in each class's score.
    class_weight : dict or "balanced", optional
        A weight for each label, which multiplies `sample_weight`. With "balanced" every class
        counts alike.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels that had any weight, sorted.
    class_scores_ : list of dict
        For each of `classes_`, its `rows`, its `recall`, and the mean `probability` that it gets
        on its own rows.
    formula_, front_, dependence_, aliases_, training_, stop_, n_features_in_, feature_names_in_
        As for `SymbolicRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    >>> y = np.where(X[:, 0] * X[:, 1] > 0, "same", "opposite")
    >>> model = SymbolicClassifier(generations=10, random_state=0).fit(X, y)
    >>> model.predict([[0.5, 0.5], [-0.5, 0.5]]).tolist()
    ['same', 'opposite']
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
        define: Texts = None,
        costs: Mapping[str, int] | str | None = None,
        no_nest: Texts = None,
        class_weight: Mapping[Any, float] | str | None = None,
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
        self.define = define
        self.costs = costs
        self.no_nest = no_nest
        self.class_weight = class_weight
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

    @property
    def class_scores_(self) -> list[dict[str, Any]]:
        """How the recommended formula does on the training rows of each of `classes_`."""
        check_is_fitted(self)
        scores = json.loads(self._models[0].to_json()).get("class_scores")
        return [scores[place] for place in self._order()] if scores else []

    def decision_function(self, X: Any, *, size: int | None = None) -> Floats:
        """The formula's values: the log odds of the second class, or a column for each class."""
        scores = self._by_class(self._evaluate(self._rows(X), size))
        return scores[1] - scores[0] if len(scores) == 2 else scores.T

    def predict_proba(self, X: Any, *, size: int | None = None) -> Floats:
        """The probability of each of `classes_` on each row.

        A row on which the formula is NaN gives NaN, and a `RuntimeWarning`.
        """
        scores = self._by_class(self._evaluate(self._rows(X), size))
        top = scores.max(axis=0)
        # An infinite score is a certainty.
        odds = np.exp(np.subtract(scores, top, out=np.zeros_like(scores), where=scores != top))
        probabilities: Floats = (odds / odds.sum(axis=0)).T
        return probabilities

    def predict(self, X: Any, *, size: int | None = None) -> NDArray[Any]:
        """The likeliest class of each row.

        A row on which the formula is NaN gets its class from the most accurate of the shorter
        formulas that is a number there, and a `RuntimeWarning` that says so.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
        size : int, optional
            Use the most accurate formula of at most this size, and not the recommended one.
        """
        rows = self._rows(X)
        scores = self._evaluate(rows, size, "; where it is NaN, a shorter formula gives the class")
        model = self._models[0]
        first = chosen(model, size)
        undefined = np.flatnonzero(np.isnan(scores).any(axis=0))
        undefined = np.setdiff1d(undefined, rows.lacking(first.reads))
        for formula in reversed(model.front()):
            if len(undefined) and formula.fields()["cost"] < first.fields()["cost"]:
                others = np.empty((len(scores), len(undefined)))
                self._compute(formula, rows.matrix[undefined], [], others)
                others[:, np.isin(undefined, rows.lacking(formula.reads))] = np.nan
                scores[:, undefined] = others
                undefined = undefined[np.isnan(others).any(axis=0)]
        return self._likeliest(self._by_class(scores).T)

    def _by_class(self, scores: Floats) -> Floats:
        """A row for each of `classes_`."""
        if len(scores) == 1:
            scores = np.vstack([np.zeros_like(scores), scores])
        return scores[self._order()]
