"""The PTX instructions that reach memory, each as a C statement.

One thread runs at a time, so an atomic is a plain update, and orderings and caches do not matter.
"""

from operands import Operation
from ptx import Operand

ORDERINGS = ("weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "cta", "gpu", "sys")
CACHE_HINTS = ("nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt")

UPDATES = {
    "add": "old + {0}",
    "and": "old & {0}",
    "or": "old | {0}",
    "xor": "old ^ {0}",
    "min": "old < {0} ? old : {0}",
    "max": "old > {0} ? old : {0}",
    "inc": "old >= {0} ? 0 : old + 1",
    "dec": "old == 0 || old > {0} ? {0} : old - 1",
    "exch": "{0}",
    "cas": "old == {0} ? {1} : old",
}


def elements(operand: Operand) -> tuple[Operand, ...]:
    return operand if isinstance(operand, tuple) else (operand,)


def access(op: Operation, address: Operand, count: int, statements: list[str]) -> str:
    """Returns a block in which the statements find `count` values at the pointer `at`."""
    op.ignore(f"v{count}", *ORDERINGS, *CACHE_HINTS)
    pointer = op.pointer(address, count * op.width // 8)
    return f"{{ {op.type} *at = {pointer}; {' '.join(statements)} }}"


def load(op: Operation) -> str:
    destination, address = op.operands
    registers = elements(destination)
    loads = [op.write(register, op.type, f"at[{at}]") for at, register in enumerate(registers)]
    return access(op, address, len(registers), loads)


def store(op: Operation) -> str:
    address, source = op.operands
    values = elements(source)
    stores = [f"at[{at}] = {op.read(value, op.type)};" for at, value in enumerate(values)]
    return access(op, address, len(values), stores)


def update(op: Operation) -> str:
    """Translates `atom`, and `red`, which is the same without a result."""
    destination, address, *sources = op.operands if op.name == "atom" else ["_", *op.operands]
    new = UPDATES[op.required(*UPDATES)].format(*[op.read(source, op.type) for source in sources])
    statements = [f"{op.type} old = *at;", f"*at = {new};", op.write(destination, op.type, "old")]
    return access(op, address, 1, statements)


def fence(op: Operation) -> str:
    op.ignore("sc", "gl", *ORDERINGS)
    return ";"


ACCESSES = {
    "ld": load,
    "ldu": load,
    "st": store,
    "atom": update,
    "red": update,
    "membar": fence,
    "fence": fence,
}
