"""The time of an epoch beside scikit-learn's MLP, at the same shape, activation and batch size."""

import argparse
import time
import warnings
from typing import Any

import numpy as np
from sklearn import neural_network
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import evolute

ROWS = 20_000
# Inputs, hidden layers, classes (0 in a regression), rows in a batch, and epochs that are timed.
CASES = [
    (20, (100,), 0, 200, 16),
    (20, (64, 64), 0, 32, 8),
    (64, (128, 128), 10, 200, 8),
    (20, (128, 128, 128), 0, 256, 8),
    (50, (256, 256, 256), 0, 256, 4),
    (784, (512, 256), 10, 256, 2),
]
# The epochs that both fits of a method have, so that their difference is of epochs alone.
FIRST = 2


def data(inputs: int, classes: int) -> tuple[Any, Any]:
    """In float32, in which scikit-learn is about twice as fast."""
    rng = np.random.default_rng(0)
    causes = rng.standard_normal((ROWS + 2000, 8), dtype=np.float32)
    x = causes @ rng.standard_normal((8, inputs), dtype=np.float32) / 3
    scores = np.abs(causes) @ rng.standard_normal((8, classes or 1), dtype=np.float32)
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    return x, scores.argmax(axis=1) if classes else scores[:, 0]


def seconds(model: Any, x: Any, y: Any) -> float:
    start = time.perf_counter()
    model.fit(x[:ROWS], y[:ROWS])
    return time.perf_counter() - start


def compare(case: tuple[int, tuple[int, ...], int, int, int], threads: int, turns: int) -> float:
    inputs, hidden, classes, batch, timed = case
    x, y = data(inputs, classes)
    name = "MLPClassifier" if classes else "MLPRegressor"
    shared = {"activation": "relu", "batch_size": batch, "random_state": 0}
    # A hundred more rows are predicted after each epoch, to judge it.
    ours = getattr(evolute, name)(
        hidden, validation_fraction=0.005, n_jobs=threads, device="cpu", verbose=False, **shared
    )
    theirs = getattr(neural_network, name)(hidden_layer_sizes=hidden, tol=0, **shared)
    # Its small products are often faster on one thread, so it gets the better of the two.
    entries = [(ours, "epochs", threads), *((theirs, "max_iter", each) for each in {1, threads})]
    epochs = []
    for model, limit, count in entries:
        with threadpool_limits(count):
            short, long = (
                min(seconds(model.set_params(**{limit: total}), x, y) for _ in range(turns))
                for total in (FIRST, FIRST + timed)
            )
        epochs.append((long - short) / timed)
    assert ours.training_["generations"] == theirs.n_iter_ == FIRST + timed
    scores = [model.score(x[ROWS:], y[ROWS:]) for model in (ours, theirs)]
    assert min(scores) > 0.5, scores
    ratio = min(epochs[1:]) / epochs[0]
    shape = "-".join(map(str, (inputs, *hidden, classes or 1)))
    print(
        f"{shape:18}{batch:6}{1e3 * min(epochs[1:]):12.1f}{1e3 * epochs[0]:12.1f}{ratio:7.1f}x"
        f"{scores[1]:9.3f}{scores[0]:9.3f}",
        flush=True,
    )
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=3, help="the fastest of these counts")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    print(f"{'layers':18} batch  sklearn ms  evolute ms   ratio  held-out scores")
    ratios = [compare(case, options.threads, options.turns) for case in CASES]
    print(f"geometric mean {np.exp(np.mean(np.log(ratios))):.1f}x, least {min(ratios):.1f}x")


if __name__ == "__main__":
    main()
