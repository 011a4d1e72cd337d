"""Linear regression and gradient boosting, with scikit-learn's defaults."""

from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from threadpoolctl import threadpool_limits

from problem import Answer, Problem
from results import Settings


def fit(problem: Problem, seed: int, settings: Settings) -> Answer:
    linear = settings.method == "linear"
    model = LinearRegression() if linear else HistGradientBoostingRegressor(random_state=seed)
    with threadpool_limits(settings.threads):
        return Answer(model.fit(problem.x, problem.y).predict)
