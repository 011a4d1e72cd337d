"""Trees in Operon's order: postfix, with an operator's first operand nearest to it."""

from collections.abc import Iterable

# An operator's name, or a leaf's text.
Token = str

BINARY = ["+", "-", "*", "/"]
UNARY = ["sin", "cos", "exp", "log", "sqrt", "square"]


def to_text(tokens: Iterable[Token]) -> str:
    stack: list[str] = []
    for token in tokens:
        if token in BINARY:
            stack.append(f"({stack.pop()} {token} {stack.pop()})")
        elif token in UNARY:
            stack.append(f"{token}({stack.pop()})")
        else:
            stack.append(token)
    (text,) = stack
    return text
