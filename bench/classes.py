"""Held-out accuracy on real tables of classes, beside scikit-learn's models."""

import argparse
import csv
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import binary

COLUMNS = ["logistic", "tree", "forest", "evolute", "size"]


def split(path: Path, seed: int) -> tuple[list[str], NDArray[np.str_], NDArray[np.str_]]:
    """The header, the training rows and the held-out ones."""
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    labels = [row[-1] for row in rows]
    train, test = train_test_split(
        np.array(rows), test_size=0.25, random_state=seed, stratify=labels
    )
    return header, train, test


def run(path: Path, seed: int, options: argparse.Namespace) -> list[float]:
    """Each method's accuracy on one split, and the size of Evolute's classifier."""
    header, *parts = split(path, seed)
    (x, y), (new_x, new_y) = ((part[:, :-1].astype(float), part[:, -1]) for part in parts)
    peers = [
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=5000)),
        DecisionTreeClassifier(max_depth=5, random_state=seed),
        RandomForestClassifier(random_state=seed),
    ]
    scores = [float(peer.fit(x, y).score(new_x, new_y)) for peer in peers]
    with tempfile.TemporaryDirectory() as folder:
        train, test, model = (Path(folder, name) for name in ("train.csv", "test.csv", "model"))
        for table, part in zip((train, test), parts, strict=True):
            with table.open("w", newline="") as file:
                csv.writer(file).writerows([header, *part.tolist()])
        budget = ["--time", options.time, "--threads", options.threads, "--seed", seed]
        kind = ["--task", "classify", "--model", options.model, "--device", "cpu"]
        fit = binary.run([options.evolute, "fit", train, *budget, *kind, "--out", model])
        predicted = binary.run([options.evolute, "predict", model, test])["predictions"]
    return [*scores, float(np.mean(np.array(predicted) == new_y)), fit["size"]]


def show(name: str, values: list[list[float]]) -> None:
    *accuracies, size = np.mean(values, axis=0)
    print(f"{name:16}", *(f"{each:9.4f}" for each in accuracies), f"{size:9.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with classify/")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="a split for each")
    parser.add_argument("--time", type=float, default=10.0, help="seconds a run")
    parser.add_argument("--model", default="tree")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=1, help="runs side by side")
    parser.add_argument("--evolute", type=Path, default=binary.DEFAULT_PATH, help="the binary")
    options = parser.parse_args()
    binary.require(options.evolute)
    paths = sorted((options.data / "classify").glob("*.csv"))
    if not paths:
        parser.error(f"{options.data} has no classify/*.csv")
    print(" " * 16, *(f"{name:>9}" for name in COLUMNS))
    with ThreadPoolExecutor(options.jobs) as pool:
        runs = {p: [pool.submit(run, p, seed, options) for seed in options.seeds] for p in paths}
        for path, futures in runs.items():
            show(path.stem, [future.result() for future in futures])
    show("mean", [future.result() for futures in runs.values() for future in futures])


if __name__ == "__main__":
    main()
