"""Runs PySR in its own environment, and stays alive so that Julia compiles only once.

The argument is the number of threads. Each line of input is a JSON object with `x`, `y`, `seed`,
`seconds` and `iterations`, and is answered by a line with the Pareto `front` or an `error`.
"""

import json
import os
import sys
from typing import Any, TextIO

import numpy as np
from pysr import PySRRegressor

WAVES = {"sin": 0, "cos": 0}


def search(
    x: list[list[float]], y: list[float], seed: int, seconds: float, iterations: int, threads: int
) -> Any:
    model = PySRRegressor(
        binary_operators=["+", "-", "*", "/"],
        unary_operators=["sqrt", "square", "exp", "log", "sin", "cos"],
        # Laws seldom nest these, and PySR's manual advises ruling that out.
        nested_constraints={"sin": WAVES, "cos": WAVES, "exp": {"exp": 0}, "log": {"log": 0}},
        maxsize=35,
        turbo=True,
        niterations=iterations,
        timeout_in_seconds=float(seconds),
        procs=threads if threads > 1 else 0,
        multithreading=threads > 1,
        deterministic=threads == 1,
        random_state=seed,
        print_precision=9,
        temp_equation_file=True,
        progress=False,
        verbosity=0,
    )
    model.fit(np.array(x), np.array(y))
    return model.equations_[["equation", "complexity"]].to_numpy().tolist()


def private_pipes() -> tuple[TextIO, TextIO]:
    """Takes standard input and output away from Julia, which reads the one and writes the other."""
    requests = os.fdopen(os.dup(0))
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(os.pipe()[0], 0)
    os.dup2(2, 1)
    return requests, replies


def main() -> None:
    requests, replies = private_pipes()
    for line in requests:
        try:
            reply = {"front": search(**json.loads(line), threads=int(sys.argv[1]))}
        except Exception as error:
            reply = {"error": repr(error)}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
