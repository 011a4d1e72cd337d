"""Test scores of the convolutional networks with their defaults, beside ridge regression."""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import RidgeClassifierCV, RidgeCV

import evolute
from signal_sets import SETS, Split
from summary import markdown


def linear_score(data: Split) -> float:
    kind = RidgeCV if data.y.dtype.kind == "f" else RidgeClassifierCV
    training, test = (each.reshape(len(each), -1).astype(float) for each in (data.X, data.X_test))
    model = kind(alphas=training.var() * np.logspace(-4, 5, 10)).fit(training, data.y)
    return float(model.score(test, data.y_test))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("DATA"))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    rows = [["Set", "Examples", "Accuracy or R2", "Lowest", "Seconds", "Epochs", "Ridge"]]
    for name in options.sets:
        data = SETS[name](options.data)
        kind = evolute.ConvRegressor if data.y.dtype.kind == "f" else evolute.ConvClassifier
        runs: list[tuple[Any, ...]] = []
        for seed in options.seeds:
            start = time.perf_counter()
            model = kind(random_state=seed).fit(data.X, data.y)
            seconds = time.perf_counter() - start
            runs.append((model.score(data.X_test, data.y_test), seconds, model.training_["chosen"]))
        scores, times, epochs = np.array(runs).T
        figures = f"{scores.mean():.4f} {scores.min():.4f} {times.max():.0f} {epochs.mean():.0f}"
        rows.append([name, str(len(data.y)), *figures.split(), f"{linear_score(data):.4f}"])
    print(markdown(rows))


if __name__ == "__main__":
    main()
