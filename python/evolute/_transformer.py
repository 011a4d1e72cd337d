"""Formulas as features for another model."""

import ast
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from evolute import _caller, _data, _options
from evolute._data import Floats
from evolute._estimator import current, versioned
from evolute._formulas import SymbolicClassifier, SymbolicRegressor
from evolute._kernel import kernel
from evolute._options import RandomState

# Features are chosen on at most this many rows.
_MOST_ROWS = 20_000
# A term adds nothing if the chosen ones leave less than this share of its variance.
_LEAST_NEW_SHARE = 1e-6


class SymbolicTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Finds formulas that explain `y`, and gives their terms as features.

    It runs the search of `SymbolicRegressor`, or of `SymbolicClassifier` if `y` holds text, truth
    values or categories. The terms of the recommended formula come first. Then come those of the
    front that most improve a linear model of `y`.

    Parameters
    ----------
    n_components : int, default=8
        The most features. There are fewer if the front has fewer different terms.
    max_time, generations, operators, max_size, device, n_jobs, random_state, verbose
        As for `SymbolicRegressor`.

    Attributes
    ----------
    formulas_ : list of str
        The formula of each feature.
    estimator_ : SymbolicRegressor or SymbolicClassifier
        The search that found them.
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(1, 2, (100, 3))
    >>> y = 3 * X[:, 0] * X[:, 1] + 5 / X[:, 2]
    >>> sorted(SymbolicTransformer(2, random_state=0).fit(X, y).formulas_)
    ['1/x2', 'x0*x1']
    """

    # Pickles name the class by this, so they do not depend on the package's layout.
    __module__ = "evolute"

    def __init__(
        self,
        n_components: int = 8,
        *,
        max_time: float | None = None,
        generations: int | None = None,
        operators: str | Sequence[str] | None = None,
        max_size: int = 64,
        device: str = "auto",
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.max_time = max_time
        self.generations = generations
        self.operators = operators
        self.max_size = max_size
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Search for formulas that predict `y` from the columns of `X`, and choose their terms."""
        options = self.get_params()
        count = _options.whole(options.pop("n_components"), "n_components", 1)
        targets = _data.array(y)
        if targets.ndim == 2 and targets.shape[1] > 1:
            raise ValueError(f"y must be one column, and has {targets.shape[1]}")
        has_classes = _has_classes(y, targets)
        search = (SymbolicClassifier if has_classes else SymbolicRegressor)(**options).fit(X, y)

        model, rows = search._models[0], search._rows(X)
        is_complete = ~_data.rows_with_gaps(targets)
        is_complete[rows.lacking()] = False
        kept = np.flatnonzero(is_complete)[:: -(-is_complete.sum() // _MOST_ROWS)]
        if has_classes:
            labels, codes = np.unique(targets[kept].astype(str).ravel(), return_inverse=True)
            wanted = np.eye(len(labels))[codes]
        else:
            wanted = _data.column(targets[kept].ravel(), "y").values[:, None]
        leading = _terms(model.formula().parts())
        others = [term for formula in model.front() for term in _terms(formula.parts())]
        names = [each.name for each in model.inputs]
        terms = list(dict.fromkeys(leading + others)) or names[:1]
        values = _values(terms, dict(zip(names, rows.matrix[kept].T, strict=True)), self.n_jobs)
        chosen = _forward_selection(values, wanted, len(leading), count)
        self.formulas_ = [terms[place] for place in chosen or [0]]
        self.estimator_ = search
        return self

    def transform(self, X: Any) -> Floats:
        """A column for each of `formulas_`. A row that lacks one of its inputs has NaN there."""
        check_is_fitted(self)
        rows, inputs = self.estimator_._finite_rows(X), self.estimator_._models[0].inputs
        matrix = (
            rows.matrix if rows.missing is None else np.where(rows.missing, np.nan, rows.matrix)
        )
        names = [each.name for each in inputs]
        values = _values(self.formulas_, dict(zip(names, matrix.T, strict=True)), self.n_jobs)
        is_undefined = _data.rows_with_gaps(np.where(np.isinf(values), np.nan, values))
        lacking = rows.lacking()
        rows.warn_of_gaps(int(is_undefined[lacking].sum()))
        if count := np.delete(is_undefined, lacking).sum():
            message = f"a feature is not finite on {count} of {len(values)} rows"
            warnings.warn(message, RuntimeWarning, stacklevel=_caller.stacklevel())
        return values

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[Any]:
        """The formula of each feature."""
        check_is_fitted(self)
        if input_features is not None:
            given = list(np.asarray(input_features))
            if given != list(getattr(self, "feature_names_in_", given)):
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(given) != self.n_features_in_:
                raise ValueError(
                    f"input_features should have length equal to {self.n_features_in_}"
                )
        return np.array(self.formulas_, dtype=object)

    @property
    def n_features_in_(self) -> int:
        """The number of columns of `X`."""
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """Their names, if they had any."""
        return np.asarray(self.estimator_.feature_names_in_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return versioned(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(vars(type(self)()), **current(state))


def _has_classes(y: Any, targets: NDArray[Any]) -> bool:
    """Whether `y`, whose values are the `targets`, holds categories, text or truth values."""
    is_categorical = type(getattr(y, "dtype", None)).__name__.startswith("Categorical")
    if is_categorical or (_data.is_frame(y) and _data.categorical_places(y)):
        return True
    # With a gap among them, truth values come as objects.
    if targets.dtype == object and any(isinstance(cell, bool | np.bool_) for cell in targets.flat):
        return True
    return targets.dtype == bool or _data.holds_text(targets)


def _terms(parts: list[str]) -> list[str]:
    """The different summands of some formulas that read an input, without their coefficients."""
    trees = (ast.parse(part, mode="eval").body for part in parts)
    texts = (ast.unparse(term) for tree in trees for term in _summands(tree))
    tight = (text.replace(" ** ", "**").replace(" * ", "*").replace(" / ", "/") for text in texts)
    return list(dict.fromkeys(tight))


def _summands(node: ast.expr) -> Iterator[ast.expr]:
    match node:
        case _ if _is_number(node):
            return
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            yield from _summands(left)
            yield from _summands(right)
        case _:
            bare = _without_coefficient(node)
            yield from _summands(bare) if bare is not node else [node]


def _without_coefficient(node: ast.expr) -> ast.expr:
    """The same `node`, if it has none."""
    match node:
        case ast.UnaryOp(operand=operand):
            return operand
        case ast.BinOp(left, ast.Mult() | ast.Div(), right) if _is_number(right):
            return left
        case ast.BinOp(left, ast.Mult(), right) if _is_number(left):
            return right
        case ast.BinOp(ast.Constant(1), ast.Div()):
            return node
        case ast.BinOp(left, ast.Mult() | ast.Div() as operator, right):
            bare = ast.Constant(1) if _is_number(left) else _without_coefficient(left)
            return node if bare is left else ast.BinOp(bare, operator, right)
    return node


def _is_number(node: ast.expr) -> bool:
    functions = {id(each.func) for each in ast.walk(node) if isinstance(each, ast.Call)}
    names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
    return all(name.id == "pi" or id(name) in functions for name in names)


def _values(formulas: list[str], inputs: dict[str, NDArray[Any]], n_jobs: int | None) -> Floats:
    kernels = (kernel(formula, device="cpu", n_jobs=n_jobs) for formula in formulas)
    return np.column_stack(
        [each(**{name: inputs[name].astype(float) for name in each.arguments}) for each in kernels]
    )


def _forward_selection(values: Floats, wanted: NDArray[Any], leading: int, count: int) -> list[int]:
    """The columns that in turn explain most of what is `wanted`, the `leading` ones first."""
    with np.errstate(all="ignore"):
        rest = values / np.abs(values).max(axis=0)
        rest -= rest.mean(axis=0)
        rest = np.nan_to_num(rest / np.linalg.norm(rest, axis=0), posinf=0, neginf=0)
    wanted = wanted / (np.abs(wanted).max() or 1)
    chosen: list[int] = []
    while len(chosen) < count:
        shares = (rest**2).sum(axis=0)
        candidates = np.flatnonzero(shares > _LEAST_NEW_SHARE)
        if not len(candidates):
            break
        if candidates[0] < leading:
            candidates = candidates[candidates < leading]
        gains = ((wanted.T @ rest[:, candidates]) ** 2).sum(axis=0) / shares[candidates]
        chosen.append(int(candidates[gains.argmax()]))
        direction = rest[:, chosen[-1]] / np.sqrt(shares[chosen[-1]])
        rest -= np.outer(direction, direction @ rest)
    return chosen
