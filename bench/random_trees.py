"""Seeded random trees for the scoring benchmarks."""

import random
from collections.abc import Iterator

import postfix
from formula import column_names
from postfix import Token

COLUMNS = 10
MIN_NODES = 5
MAX_NODES = 55
FUNCTIONS = ["sin", "cos", "exp", "log"]
UNARY_SHARE = 0.3
CONSTANT_SHARE = 0.4

_VARIABLES = column_names(COLUMNS)


def sizes(stream: random.Random, functions: list[str]) -> Iterator[int]:
    """A tree of binary operators alone has an odd number of nodes."""
    while True:
        yield stream.randrange(MIN_NODES, MAX_NODES + 1, 1 if functions else 2)


def tree(stream: random.Random, size: int, functions: list[str]) -> list[Token]:
    """Exactly `size` nodes. Every operator has a variable below it, so none can be folded away."""
    if size == 1:
        return [stream.choice(_VARIABLES)]
    if functions and (size == 2 or stream.random() < UNARY_SHARE):
        return [*tree(stream, size - 1, functions), stream.choice(functions)]
    part = stream.randrange(1, size - 1, 1 if functions else 2)
    operands = [tree(stream, nodes, functions) for nodes in (part, size - 1 - part)]
    leaves = [operand for operand in operands if len(operand) == 1]
    if leaves and stream.random() < CONSTANT_SHARE:
        stream.choice(leaves)[0] = f"{stream.uniform(0.1, 3):.3f}"
    return [*operands[0], *operands[1], stream.choice(postfix.BINARY)]
