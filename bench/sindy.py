"""PySINDy's weak and ensemble forms, set up to do well.

Each tries polynomials of the degrees 1 to 3, with and without sines and cosines, under six
thresholds. Of those 36 fits it takes the one whose simulation of the rows has the least BIC.
"""

from collections.abc import Iterator

import numpy as np
import pysindy

from trajectories import Rates, rates_of, solve

THRESHOLDS = [0.001, 0.01, 0.03, 0.1, 0.3, 1.0]
# The rows are simulated in so many stretches, so that chaos does not hide a right answer.
STRETCHES = 3


def candidates(times: np.ndarray, states: np.ndarray, form: str) -> Iterator[list[str]]:
    names = [f"x{state}" for state in range(states.shape[1])]
    for degree in (1, 2, 3):
        polynomials = pysindy.PolynomialLibrary(degree)
        for library in (polynomials, polynomials + pysindy.FourierLibrary(1)):
            terms = library.fit(states).get_feature_names(names)
            terms = [term.replace("^", "**").replace(" ", "*") for term in terms]
            np.random.seed(0)  # noqa: NPY002, since PySINDy draws from NumPy's own state
            if form == "weak":
                span = times[-1] - times[0]
                weak = pysindy.WeakPDELibrary(
                    library, spatiotemporal_grid=times, K=200, H_xt=span / 25
                )
                features = np.asarray(weak.fit(states).transform(states))
                rates = weak.convert_u_dot_integral(states)
            else:
                smoother = pysindy.SmoothedFiniteDifference(
                    order=4, smoother_kws={"window_length": 9, "polyorder": 4}
                )
                rates = smoother(states, times)
                features = np.asarray(library.transform(smoother.smoothed_x_))
            for threshold in THRESHOLDS:
                optimiser = pysindy.STLSQ(threshold, alpha=1e-6)
                if form == "ensemble":
                    optimiser = pysindy.EnsembleOptimizer(optimiser, bagging=True, n_models=20)
                rows = optimiser.fit(features, np.asarray(rates)).coef_
                yield [
                    " + ".join(
                        f"{value!r}*{term}" for value, term in zip(row, terms, strict=True) if value
                    )
                    or "0"
                    for row in rows.tolist()
                ]


def fit(times: np.ndarray, states: np.ndarray, form: str) -> tuple[Rates, str]:
    def criterion(equations: tuple[str, ...]) -> float:
        errors = []
        for rows in np.array_split(np.arange(len(times)), STRETCHES):
            first = rows[:7]
            start = np.polynomial.polynomial.polyfit(
                times[first] - times[first[0]], states[first], 3
            )[0]
            simulated = solve(rates_of(equations), start, times[rows], 1e-6, most_calls=3000)
            errors.append(simulated - states[rows])
        terms = sum(text.count(" + ") + 1 for text in equations)
        bic = len(times) * np.log(
            np.mean(np.concatenate(errors) ** 2, axis=0)
        ).sum() + terms * np.log(states.size)
        return float(bic) if np.isfinite(bic) else np.inf

    best = min(sorted({tuple(each) for each in candidates(times, states, form)}), key=criterion)
    return rates_of(best), " | ".join(best)
