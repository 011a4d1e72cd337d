"""The checks of scikit-learn's `check_estimator`, and the docstrings' examples."""

import doctest

import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from evolute import SymbolicClassifier, SymbolicRegressor

ESTIMATORS = [SymbolicRegressor(generations=2), SymbolicClassifier(generations=2)]
EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": "a repeated row is more evidence than a "
    "heavy one, and rows are sampled, so the search takes another path"
}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=lambda _: EXCEPTIONS)
def test_check_estimator(estimator, check, monkeypatch):
    # Without this the check under array API dispatch skips itself.
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("kind", [SymbolicRegressor, SymbolicClassifier])
def test_the_example_in_the_docstring(kind):
    example = doctest.DocTestParser().get_doctest(kind.__doc__, {kind.__name__: kind}, "", "", 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted > 0
    assert failed == 0
