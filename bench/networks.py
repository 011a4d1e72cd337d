"""Held-out scores of the default network on real tables, beside scikit-learn's MLP and boosting."""

import argparse
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import ensemble, neural_network
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import classes
import evolute
import tables

SUITES = ["tables", "classify"]


def scaled_mlp(classifies: bool, seed: int, _: int) -> Any:
    """The target of a regression is standardised too, without which it often fails."""
    if classifies:
        return make_pipeline(StandardScaler(), neural_network.MLPClassifier(random_state=seed))
    network = make_pipeline(StandardScaler(), neural_network.MLPRegressor(random_state=seed))
    return TransformedTargetRegressor(network, transformer=StandardScaler())


def boosting(classifies: bool, seed: int, _: int) -> Any:
    if classifies:
        return ensemble.HistGradientBoostingClassifier(random_state=seed)
    return ensemble.HistGradientBoostingRegressor(random_state=seed)


def ours(classifies: bool, seed: int, threads: int) -> Any:
    kind = evolute.MLPClassifier if classifies else evolute.MLPRegressor
    return kind(random_state=seed, n_jobs=threads, device="cpu", verbose=False)


METHODS: dict[str, Callable[[bool, int, int], Any]] = {
    "evolute": ours,
    "sklearn": scaled_mlp,
    "boosting": boosting,
}


def split(path: Path, seed: int) -> Sequence[Any]:
    """The training inputs and target, and then the held-out ones, as the formulas get them."""
    if path.parent.name != "classify":
        return tables.split(path, seed)
    _, *parts = classes.split(path, seed)
    return [each for part in parts for each in (part[:, :-1].astype(float), part[:, -1])]


def run(path: Path, seed: int, method: str, threads: int) -> tuple[float, float]:
    """R2 or accuracy, and the seconds of the fit."""
    x, y, new_x, new_y = split(path, seed)
    model = METHODS[method](path.parent.name == "classify", seed, threads)
    with threadpool_limits(threads), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", ".*outside its range in training")
        start = time.perf_counter()
        model.fit(x, y)
        seconds = time.perf_counter() - start
        return float(model.score(new_x, new_y)), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="with tables/ and classify/")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="a split for each")
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    for suite in options.suites:
        paths = sorted((options.data / suite).glob("*.csv"))
        if not paths:
            parser.error(f"{options.data} has no {suite}/*.csv")
        print(f"\n{suite:20}", *(f"{name:>9}" for name in METHODS))
        results = []
        for path in paths:
            runs = [[run(path, s, m, options.threads) for m in METHODS] for s in options.seeds]
            results.append(np.mean(runs, axis=0))
            print(f"{path.stem:20}", *(f"{score:9.4f}" for score, _ in results[-1]), flush=True)
        scores, seconds = np.moveaxis(np.array(results), 2, 0)
        print(f"{'mean':20}", *(f"{score:9.4f}" for score in scores.mean(axis=0)))
        print(f"{'median':20}", *(f"{score:9.4f}" for score in np.median(scores, axis=0)))
        wins = (scores[:, :1] > scores[:, 1:]).sum(axis=0)
        print(f"{'evolute is ahead on':30}", *(f"{count:9}" for count in wins))
        print(f"{'mean seconds':20}", *(f"{each:9.2f}" for each in seconds.mean(axis=0)))


if __name__ == "__main__":
    main()
