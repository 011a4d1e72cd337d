"""Operon's `EvaluateTrees` on trees built node for node from postfix tokens."""

import time
from typing import Any

import numpy as np
import pyoperon

from formula import Array, column_names
from postfix import Token

# Trees a call. Fewer pay more for each call; more write to a buffer that outgrows the cache.
BATCHES = [4, 16, 64, 256]
TUNING_TREES = 256

_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div"}


class OperonScorer:
    def __init__(self, trees: list[list[Token]], x: Array) -> None:
        self._rows = len(x)
        # The dataset may be a view of this array, so the array has to outlive it.
        self._columns = np.asfortranarray(x, dtype=np.float32)
        self._dataset = pyoperon.Dataset(self._columns)
        variables = sorted(self._dataset.Variables, key=lambda variable: variable.Index)
        self._hashes = dict(zip(column_names(x.shape[1]), (v.Hash for v in variables), strict=True))
        self._trees = [pyoperon.Tree(list(map(self._node, tree))).UpdateNodes() for tree in trees]

    def seconds(self) -> float:
        """The time for every tree on one thread, at the batch size that suits Operon best here."""
        sample = self._trees[:TUNING_TREES]
        # Each size gets two tries, lest one slow moment rule out the best.
        batch = min(BATCHES * 2, key=lambda batch: self._time(sample, batch))
        return self._time(self._trees, batch)

    def values(self, index: int) -> Array:
        values = np.empty(self._rows, dtype=np.float32)
        rows = pyoperon.Range(0, self._rows)
        pyoperon.EvaluateTrees([self._trees[index]], self._dataset, rows, values, 1)
        return values.astype(np.float64)

    def _time(self, trees: list[Any], batch: int) -> float:
        rows = pyoperon.Range(0, self._rows)
        # Ones, not zeros, so that the pages are mapped before the clock starts.
        output = np.ones(batch * self._rows, dtype=np.float32)
        start = time.perf_counter()
        for first in range(0, len(trees), batch):
            part = trees[first : first + batch]
            pyoperon.EvaluateTrees(part, self._dataset, rows, output[: len(part) * self._rows], 1)
        return time.perf_counter() - start

    def _node(self, token: Token) -> Any:
        if token in self._hashes:
            # Each of Operon's variables has a weight. At 1 the tree is the same formula.
            node = pyoperon.Node(pyoperon.NodeType.Variable, self._hashes[token])
            node.Value = 1.0
            return node
        if token[0].isdigit():
            return pyoperon.Node.Constant(float(token))
        return getattr(pyoperon.Node, _OPERATORS.get(token, token.capitalize()))()
