"""Reads handwritten digits with a network and with neighbours, and draws their mistakes.

The 1,797 images of 8 x 8 pixels come with scikit-learn (Alpaydin and Kaynak, 1998).
"""

import argparse
import time

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import evolute

SHOWN = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", default="digits.png", help="the picture")
    out = parser.parse_args().out
    images, digits = load_digits(return_X_y=True)
    seen, new, seen_digits, new_digits = train_test_split(
        images, digits, stratify=digits, random_state=0
    )
    models = {
        "network": evolute.MLPClassifier(random_state=0),
        "neighbours": evolute.KNeighborsClassifier("auto"),
    }
    figure = Figure(figsize=(SHOWN, 3), layout="constrained")
    panels = figure.subfigures(len(models), squeeze=False)[:, 0]
    for (name, model), panel in zip(models.items(), panels, strict=True):
        start = time.perf_counter()
        read = model.fit(seen, seen_digits).predict(new)
        wrong = np.flatnonzero(read != new_digits)
        print(
            f"{name}: {1 - len(wrong) / len(new):.4f} right, in {time.perf_counter() - start:.2f} s"
        )
        panel.suptitle(f"{name}: {len(wrong)} of {len(new)} wrong")
        for place, axes in enumerate(panel.subplots(1, SHOWN)):
            axes.set_axis_off()
            for row in wrong[place : place + 1]:
                axes.imshow(new[row].reshape(8, 8), cmap="gray_r")
                axes.set_title(f"{new_digits[row]} as {read[row]}", fontsize=9)
    figure.savefig(out)


if __name__ == "__main__":
    main()
