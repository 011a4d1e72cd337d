"""Estimators that hold any formulas, by way of the model file."""

import json
from pathlib import Path

from evolute import SymbolicClassifier, SymbolicRegressor

SAMPLE = Path(__file__).resolve().parents[1] / "models" / "version-1.json"


def holding(folder, *front, columns=("x0", "x1", "x2"), names=None, classes=(), target="y"):
    """The last of `front` is recommended. A formula of several parts is a list."""
    file = json.loads(SAMPLE.read_text())
    file["inputs"] = [
        {"column": column, "name": name, "position": position, "min": -1, "max": 1}
        for position, (column, name) in enumerate(zip(columns, names or columns, strict=True))
    ]
    file["front"] = [
        {"parts": [parts] if isinstance(parts, str) else parts, "loss": 1 / (2 + position)}
        for position, parts in enumerate(front)
    ]
    file |= {"recommended": len(front) - 1, "classes": classes, "target": target}
    path = folder / "held.json"
    path.write_text(json.dumps(file))
    return (SymbolicClassifier if classes else SymbolicRegressor).load(path)
