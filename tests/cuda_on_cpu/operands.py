"""Turns the operands and the modifiers of a PTX instruction into C expressions.

A register is a C variable. PTX lets an instruction read it as another type, which keeps its bits.
"""

import math
import struct
from collections import ChainMap
from dataclasses import dataclass

from ptx import TYPE, Address, Instruction, Operand, UnsupportedError, width

SPECIAL_REGISTERS = {"%laneid": "position.lane"} | {
    f"%{name}.{axis}": f"position.{name}.{axis}"
    for name in ("tid", "ntid", "ctaid", "nctaid")
    for axis in "xyz"
}


@dataclass
class Register:
    type: str


@dataclass
class Parameter:
    """The bytes of an argument or a result. Their name is a C pointer."""

    size: int


@dataclass
class Location:
    """Where a variable lies in the device's address space."""

    address: int


Scope = ChainMap[str, Register | Parameter | Location]


def c_name(name: str) -> str:
    return "v" + name.replace("%", "_").replace("$", "S")


def c_type(type_: str) -> str:
    """Returns the name in `kernel.h` of a PTX type. Untyped bits are unsigned."""
    return type_.replace("b", "u")


def is_float(type_: str) -> bool:
    return type_.startswith("f")


def reinterpret(value: str, source: str, target: str) -> str:
    if source == target:
        return value
    if is_float(source):
        value = f"bits_of_{source}({value})"
    return f"{target}_of_bits({value})" if is_float(target) else f"({target}){value}"


def literal(text: str, type_: str) -> str:
    if text[:2].lower() not in ("0f", "0d"):
        if is_float(type_) or not text.lstrip("-")[:1].isdigit():
            raise UnsupportedError(f"`{text}` is no literal of type {type_}")
        return f"({type_}){int(text.removesuffix('U'), 0) % 2**64:#x}u"
    own_type, layout = ("f32", ">f") if text[1] in "fF" else ("f64", ">d")
    if not is_float(type_):
        return f"({type_})0x{text[2:]}u"
    (value,) = struct.unpack(layout, bytes.fromhex(text[2:]))
    if math.isfinite(value):
        return f"({type_}){value.hex()}"
    return f"({type_}){own_type}_of_bits(0x{text[2:]}u)"


class Operation:
    """An instruction that is being translated.

    Asking for a modifier uses it up. One that is left at the end was not understood, and the
    instruction is refused, so that no modifier is ever ignored by accident.
    """

    def __init__(self, instruction: Instruction, scope: Scope) -> None:
        self.name, *suffixes = instruction.opcode.split(".")
        self.types = [c_type(suffix) for suffix in suffixes if TYPE.fullmatch(suffix)]
        self.modifiers = [suffix for suffix in suffixes if not TYPE.fullmatch(suffix)]
        self.operands = instruction.operands
        self.line = instruction.line
        self.scope = scope
        self.flushes = self.has("ftz")

    @property
    def type(self) -> str:
        """The type of the sources, which is the last that the opcode names."""
        if not self.types:
            raise UnsupportedError("its type is unknown")
        return self.types[-1]

    @property
    def width(self) -> int:
        return width(self.type)

    def choice(self, *options: str) -> str | None:
        for modifier in self.modifiers:
            if modifier in options:
                self.modifiers.remove(modifier)
                return modifier
        return None

    def required(self, *options: str) -> str:
        modifier = self.choice(*options)
        if modifier is None:
            raise UnsupportedError(f"it has none of the modifiers {', '.join(options)}")
        return modifier

    def has(self, modifier: str) -> bool:
        return self.choice(modifier) is not None

    def ignore(self, *hints: str) -> None:
        self.modifiers = [modifier for modifier in self.modifiers if modifier not in hints]

    def read(self, operand: Operand, type_: str) -> str:
        if not isinstance(operand, str):
            raise UnsupportedError("an operand is not a single value")
        if operand.startswith("!"):
            return "!" + self.read(operand[1:], type_)
        match self.scope.get(operand):
            case Register(own_type):
                return reinterpret(c_name(operand), own_type, type_)
            case Location(address):
                return f"({type_}){address:#x}u"
            case Parameter():
                raise UnsupportedError("it takes the address of a parameter")
        if operand in SPECIAL_REGISTERS:
            return f"({type_}){SPECIAL_REGISTERS[operand]}"
        return literal(operand, type_)

    def write(self, operand: Operand, type_: str, value: str) -> str:
        """Returns the statement that puts `value` in a register, extended as its type says."""
        if operand == "_":
            return ""
        register = self.scope.get(operand) if isinstance(operand, str) else None
        if not (isinstance(operand, str) and isinstance(register, Register)):
            raise UnsupportedError("its destination is not a register")
        return f"{c_name(operand)} = {reinterpret(f'({type_})({value})', type_, register.type)};"

    def sources(self, *types: str) -> list[str]:
        """Returns all the operands after the destination, which have these types."""
        if len(self.operands) != 1 + len(types):
            raise UnsupportedError(f"it should have {1 + len(types)} operands")
        return [
            self.flushed(self.read(operand, type_), type_)
            for operand, type_ in zip(self.operands[1:], types, strict=True)
        ]

    def alike_sources(self, count: int) -> list[str]:
        return self.sources(*[self.type] * count)

    def result(self, value: str, type_: str | None = None) -> str:
        type_ = type_ or self.type
        if type_ == "f32" and self.has("sat"):
            value = f"saturate({value})"
        return self.write(self.operands[0], type_, self.flushed(value, type_))

    def flushed(self, value: str, type_: str) -> str:
        return f"flush_f32({value})" if self.flushes and type_ == "f32" else value

    def pointer(self, operand: Operand, size: int) -> str:
        """Returns a host pointer to the `size` bytes at an address, which the driver checks."""
        if not isinstance(operand, Address):
            raise UnsupportedError("an operand is not an address")
        space = self.choice("global", "const", "shared", "local", "param") or "generic"
        base = self.scope.get(operand.base)
        if space == "param":
            if not (isinstance(base, Parameter) and 0 <= operand.offset <= base.size - size):
                raise UnsupportedError("its address is not a fixed place in a parameter")
            return f"(void *)({c_name(operand.base)} + {operand.offset})"
        # An address in a register of 32 bits wraps around at that width.
        type_ = base.type if isinstance(base, Register) else "u64"
        address = f"({type_})({self.read(operand.base, type_)} + {operand.offset})"
        return f"locate({address}, {size}, {space.upper()}, {self.line})"
