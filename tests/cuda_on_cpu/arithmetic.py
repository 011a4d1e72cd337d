"""The PTX instructions that compute a register from other registers, each as a C statement.

Their meaning is that of NVIDIA's "Parallel Thread Execution ISA". An approximate instruction gives
the correctly rounded value here, which a card need not. The longer ones are in `arithmetic.h`.
"""

from collections.abc import Callable

from operands import Operation, is_float
from ptx import UnsupportedError, width

Rule = Callable[[Operation], str]

INTEGER_RULES: dict[str, Rule] = {}
FLOAT_RULES: dict[str, Rule] = {}

DIRECTIONS = {"rz": "FE_TOWARDZERO", "rm": "FE_DOWNWARD", "rp": "FE_UPWARD"}
INTEGER_ROUNDINGS = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
LOGIC = {"and": "&", "or": "|", "xor": "^"}

# Each formula has the number of its sources, and its C with `t` for their type.
INTEGER_FORMULAS = {
    "and": (2, "{0} & {1}"),
    "or": (2, "{0} | {1}"),
    "xor": (2, "{0} ^ {1}"),
    "cnot": (1, "!{0}"),
    "neg": (1, "-{0}"),
    "abs": (1, "{0} < 0 ? -{0} : {0}"),
    "min": (2, "{0} < {1} ? {0} : {1}"),
    "max": (2, "{0} > {1} ? {0} : {1}"),
    "sad": (3, "{2} + ({0} < {1} ? {1} - {0} : {0} - {1})"),
    "div": (2, "quotient({0}, {1})"),
    "rem": (2, "{0} - quotient({0}, {1}) * {1}"),
    "prmt": (3, "permute({0}, {1}, {2})"),
    "lop3": (4, "look_up_logic({0}, {1}, {2}, {3})"),
}
EXACT_FORMULAS = {
    "neg": (1, "-{0}"),
    "abs": (1, "abs_{t}({0})"),
    "copysign": (2, "copysign_{t}({1}, {0})"),
}
ROUNDED_FORMULAS = {
    "add": (2, "{0} + {1}"),
    "sub": (2, "{0} - {1}"),
    "mul": (2, "{0} * {1}"),
    "div": (2, "{0} / {1}"),
    "fma": (3, "fma_{t}({0}, {1}, {2})"),
    "mad": (3, "fma_{t}({0}, {1}, {2})"),
    "rcp": (1, "1 / {0}"),
    "sqrt": (1, "sqrt_{t}({0})"),
}
APPROXIMATE_FORMULAS = {
    "div": (2, "approximate_quotient({0}, {1})"),
    "rcp": (1, "1 / {0}"),
    "sqrt": (1, "sqrt({0})"),
    "rsqrt": (1, "1 / sqrt({0})"),
    "sin": (1, "sin({0})"),
    "cos": (1, "cos({0})"),
    "ex2": (1, "exp2({0})"),
    "lg2": (1, "log2({0})"),
    "tanh": (1, "tanh({0})"),
}
# A comparison that ends in `u` is also true of a NaN.
COMPARISONS = {
    "eq": "{0} == {1}",
    "ne": "{0} < {1} | {0} > {1}",
    "lt": "{0} < {1}",
    "le": "{0} <= {1}",
    "gt": "{0} > {1}",
    "ge": "{0} >= {1}",
    "lo": "{0} < {1}",
    "ls": "{0} <= {1}",
    "hi": "{0} > {1}",
    "hs": "{0} >= {1}",
    "equ": "!({0} < {1} | {0} > {1})",
    "neu": "{0} != {1}",
    "ltu": "!({0} >= {1})",
    "leu": "!({0} > {1})",
    "gtu": "!({0} <= {1})",
    "geu": "!({0} < {1})",
    "num": "!isunordered({0}, {1})",
    "nan": "isunordered({0}, {1})",
}
PROPERTIES = {
    "finite": "isfinite({0})",
    "infinite": "isinf({0})",
    "number": "!isnan({0})",
    "notanumber": "isnan({0})",
    "normal": "isnormal({0}) || {0} == 0",
    "subnormal": "fpclassify({0}) == FP_SUBNORMAL",
}


def compute(op: Operation) -> str:
    rules = FLOAT_RULES if op.types and is_float(op.type) else INTEGER_RULES
    if op.name not in rules:
        raise UnsupportedError("the instruction is unknown")
    return rules[op.name](op)


def rule(*names: str, integers: bool = False, floats: bool = False) -> Callable[[Rule], Rule]:
    """Registers a function as the rule for these instructions, on sources of these kinds."""

    def register(function: Rule) -> Rule:
        if integers:
            INTEGER_RULES.update(dict.fromkeys(names, function))
        if floats:
            FLOAT_RULES.update(dict.fromkeys(names, function))
        return function

    return register


def formula(op: Operation, formulas: dict[str, tuple[int, str]]) -> str:
    if op.name not in formulas:
        raise UnsupportedError("it does not round in this way")
    count, text = formulas[op.name]
    return op.result(text.format(*op.alike_sources(count), t=op.type))


@rule(*INTEGER_FORMULAS, integers=True)
def integer_formula(op: Operation) -> str:
    return formula(op, INTEGER_FORMULAS)


@rule("not", integers=True)
def complement(op: Operation) -> str:
    (a,) = op.alike_sources(1)
    return op.result(f"!{a}" if op.type == "pred" else f"~{a}")


def sum_with_carry(op: Operation, a: str, sign: str, b: str, type_: str) -> str:
    """Adds or subtracts, and reads or sets the carry flag if the instruction says so."""
    carried = f" {sign} carry" if op.name in ("addc", "subc", "madc") else ""
    if not op.has("cc"):
        return op.result(f"{a} {sign} {b}{carried}", type_)
    bits = width(type_)
    total = f"(u128)(u{bits}){a} {sign} (u{bits}){b}{carried}"
    return f"{{ u128 total = {total}; carry = total >> {bits} & 1; {op.result('total', type_)} }}"


@rule("add", "addc", "sub", "subc", integers=True)
def integer_sum(op: Operation) -> str:
    a, b = op.alike_sources(2)
    return sum_with_carry(op, a, "+" if op.name.startswith("add") else "-", b, op.type)


@rule("mul", "mad", "madc", integers=True)
def integer_product(op: Operation) -> str:
    part = op.required("lo", "hi", "wide")
    double = f"{op.type[0]}{2 * op.width}"
    type_ = double if part == "wide" else op.type
    addend = [] if op.name == "mul" else [type_]
    a, b, *c = op.sources(op.type, op.type, *addend)
    product = f"({a} * {b})" if part == "lo" else f"(({double}){a} * {b})"
    if part == "hi":
        product = f"({product} >> {op.width})"
    return sum_with_carry(op, product, "+", c[0], type_) if c else op.result(product, type_)


@rule("mul24", "mad24", integers=True)
def product_of_24_bits(op: Operation) -> str:
    a, b, *c = op.alike_sources(2 if op.name == "mul24" else 3)
    shift = 16 if op.required("lo", "hi") == "hi" else 0
    product = f"((s64)({a} << 8 >> 8) * ({b} << 8 >> 8) >> {shift})"
    return op.result(" + ".join([product, *c]))


@rule("dp2a", "dp4a", integers=True)
def dot_product(op: Operation) -> str:
    """Multiplies the halves or the bytes of one word by bytes of another, and adds to a third."""
    a, b, c = op.sources("u32", "u32", "u32")
    count = 2 if op.name == "dp2a" else 4
    first = 2 if count == 2 and op.required("lo", "hi") == "hi" else 0
    bits = 32 // count
    left, right = f"{op.types[0][0]}{bits}", f"{op.types[1][0]}8"
    products = [
        f"({left})({a} >> {bits * at}) * ({right})({b} >> {8 * (first + at)})"
        for at in range(count)
    ]
    return op.result(" + ".join([c, *products]), "u32")


@rule("shl", "shr", integers=True)
def shift(op: Operation) -> str:
    a, count = op.sources(op.type, "u32")
    if op.type.startswith("s"):
        return op.result(f"{a} >> ({count} < {op.width} ? {count} : {op.width - 1})")
    return op.result(f"{count} < {op.width} ? {a} {'<<' if op.name == 'shl' else '>>'} {count} : 0")


@rule("shf", integers=True)
def funnel_shift(op: Operation) -> str:
    low, high, count = op.alike_sources(3)
    wraps = op.required("wrap", "clamp") == "wrap"
    count = f"({count} & 31)" if wraps else f"({count} < 32 ? {count} : 32)"
    both = f"((u64){high} << 32 | {low})"
    leftward = op.required("l", "r") == "l"
    return op.result(f"{both} << {count} >> 32" if leftward else f"{both} >> {count}")


@rule("popc", integers=True)
def count_ones(op: Operation) -> str:
    (a,) = op.alike_sources(1)
    return op.result(f"__builtin_popcountll({a})", "u32")


@rule("clz", integers=True)
def count_leading_zeros(op: Operation) -> str:
    (a,) = op.alike_sources(1)
    return op.result(f"{op.width} - bit_length({a})", "u32")


@rule("bfind", integers=True)
def find_highest_bit(op: Operation) -> str:
    (a,) = op.alike_sources(1)
    length = f"bit_length({a} < 0 ? ~{a} : {a})"
    if op.has("shiftamt"):
        return op.result(f"{length} ? {op.width} - {length} : -1", "u32")
    return op.result(f"{length} - 1", "u32")


@rule("brev", integers=True)
def reverse_bits(op: Operation) -> str:
    (a,) = op.alike_sources(1)
    return op.result(f"reverse_bits({a}) >> {64 - op.width}")


@rule("bfe", integers=True)
def extract_field(op: Operation) -> str:
    a, start, length = op.sources(op.type, "u32", "u32")
    return op.result(f"extract_field({a}, {start}, {length}, {int(op.type.startswith('s'))})")


@rule("bfi", integers=True)
def insert_field(op: Operation) -> str:
    return op.result(f"insert_field({', '.join(op.sources(op.type, op.type, 'u32', 'u32'))})")


@rule(*EXACT_FORMULAS, floats=True)
def exact_formula(op: Operation) -> str:
    return formula(op, EXACT_FORMULAS)


@rule("min", "max", floats=True)
def float_extreme(op: Operation) -> str:
    a, b = op.alike_sources(2)
    extreme = f"{op.name}_{op.type}({a}, {b})"
    return op.result(f"isunordered({a}, {b}) ? NAN : {extreme}" if op.has("NaN") else extreme)


@rule(*ROUNDED_FORMULAS, *APPROXIMATE_FORMULAS, floats=True)
def rounded_formula(op: Operation) -> str:
    rounding = op.choice("rn", "full", "approx", *DIRECTIONS)
    if rounding == "approx" and op.type == "f64" and op.flushes:
        (a,) = op.alike_sources(1)
        _, text = APPROXIMATE_FORMULAS[op.name]
        return op.result(f"upper_word({text.format(f'upper_word({a})')})")
    if rounding == "approx":
        return formula(op, APPROXIMATE_FORMULAS)
    if rounding in DIRECTIONS and op.name in ROUNDED_FORMULAS:
        count, _ = ROUNDED_FORMULAS[op.name]
        arguments = [DIRECTIONS[rounding], *op.alike_sources(count), *["0"] * (3 - count)]
        return op.result(
            f"directed_{op.name.replace('mad', 'fma')}_{op.type}({', '.join(arguments)})"
        )
    return formula(op, ROUNDED_FORMULAS)


@rule("testp", floats=True)
def test_property(op: Operation) -> str:
    return op.result(PROPERTIES[op.required(*PROPERTIES)].format(*op.alike_sources(1)), "pred")


@rule("setp", "set", integers=True, floats=True)
def compare(op: Operation) -> str:
    comparison = COMPARISONS[op.required(*COMPARISONS)]
    logic = op.choice(*LOGIC)
    a, b, *c = op.sources(op.type, op.type, *(["pred"] if logic else []))
    holds = f"({comparison.format(a, b)})"
    joined = f" {LOGIC[logic]} {c[0]}" if logic else ""
    if op.name == "set":
        true = "1" if is_float(op.types[0]) else "-1"
        return op.result(f"({holds}{joined}) ? {true} : 0", op.types[0])
    if isinstance(op.operands[0], tuple):
        first, second = op.operands[0]
        writes = op.write(first, "pred", "first") + op.write(second, "pred", "second")
        return f"{{ pred first = {holds}{joined}, second = !{holds}{joined}; {writes} }}"
    return op.result(holds + joined, "pred")


@rule("selp", integers=True, floats=True)
def select(op: Operation) -> str:
    a, b, condition = op.sources(op.type, op.type, "pred")
    return op.result(f"{condition} ? {a} : {b}")


@rule("mov", integers=True, floats=True)
def move(op: Operation) -> str:
    destination, source = op.operands
    if isinstance(destination, tuple):
        bits = op.width // len(destination)
        whole = op.read(source, op.type)
        parts = enumerate(destination)
        return "".join(op.write(part, f"u{bits}", f"{whole} >> {bits * at}") for at, part in parts)
    if isinstance(source, tuple):
        bits = op.width // len(source)
        values = [f"({op.type}){op.read(part, f'u{bits}')}" for part in source]
        return op.result(" | ".join(f"{value} << {bits * at}" for at, value in enumerate(values)))
    return op.result(op.read(source, op.type))


@rule("cvta", integers=True)
def convert_address(op: Operation) -> str:
    # The spaces do not overlap here, so an address in one is already a generic address.
    op.ignore("to", "global", "const", "shared", "local")
    return op.result(*op.alike_sources(1))


@rule("cvt", integers=True, floats=True)
def convert(op: Operation) -> str:
    if len(op.types) != 2:
        raise UnsupportedError("one of its types is unknown")
    target, source = op.types
    (value,) = op.alike_sources(1)
    if to_integer := op.choice(*INTEGER_ROUNDINGS):
        value = f"{INTEGER_ROUNDINGS[to_integer]}({value})"
    if is_float(target):
        rounding = op.choice("rn", *DIRECTIONS)
        if rounding in DIRECTIONS:
            value = f"directed_cvt_{target}({DIRECTIONS[rounding]}, {value}, 0, 0)"
        return op.result(value, target)
    bits = width(target)
    lowest = -(2 ** (bits - 1)) if target.startswith("s") else 0
    limits = f"{lowest}.0L, {lowest + 2**bits - 1}.0L"
    if is_float(source):
        op.ignore("sat")
        of_nan = 2 ** (bits - 1) if source == "f64" or bits == 64 else 0
        value = f"isnan({value}) ? ({target}){of_nan}u : ({target})clamp({value}, {limits})"
    elif op.has("sat"):
        value = f"clamp({value}, {limits})"
    return op.result(value, target)
