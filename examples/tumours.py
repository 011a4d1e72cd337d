"""What does a formula cost against a black box, in telling malignant tumours from benign ones?

The 30 measurements of cell nuclei in each of 569 breast masses come with scikit-learn (Wolberg,
Street and Mangasarian, 1995).
"""

import argparse
import re

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import StratifiedKFold, cross_val_score

import evolute


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generations", type=int, default=30, help="of each search for a formula")
    generations = parser.parse_args().generations
    tumours = load_breast_cancer()
    X, y = tumours.data, tumours.target_names[tumours.target]
    formula = evolute.SymbolicClassifier(generations=generations, random_state=0)
    models = {
        "formula": formula,
        "network": evolute.MLPClassifier(random_state=0),
        "neighbours": evolute.KNeighborsClassifier("auto", scale=True),
    }
    for name, model in models.items():
        scores = cross_val_score(model, X, y, cv=StratifiedKFold(shuffle=True, random_state=0))
        print(f"{name:10} accuracy {np.mean(scores):.3f}, spread {np.std(scores, ddof=1):.3f}")
    print(f"\nlog odds of malignant = {formula.fit(X, y).steps(digits=3)[-1]}")
    for column, name in enumerate(tumours.feature_names):
        if re.search(rf"\bx{column}\b", formula.formula_):
            print(f"  x{column} is the {name}")


if __name__ == "__main__":
    main()
