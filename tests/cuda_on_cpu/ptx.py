"""Parses PTX, NVIDIA's virtual instruction set, into variables and functions.

This knows the syntax only. What an instruction means is in `arithmetic` and `translation`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

TOKEN = re.compile(r'\.\w+|[\w$%][\w$.]*(?:::[\w.]+)*|"[^"]*"|\S')
TYPE = re.compile(r"[bsu](?:8|16|32|64)|f32|f64|pred")
SPACES = (".global", ".const", ".shared", ".local", ".param")
LINKAGES = (".visible", ".extern", ".weak")

Item = TypeVar("Item")


class UnsupportedError(Exception):
    """The PTX holds something that the stand-in cannot run."""


@dataclass
class Address:
    """An operand in square brackets."""

    base: str
    offset: int


# A string is a name or a literal. A tuple is a vector, the arguments of a call, or `p|q`.
Operand = str | Address | tuple[str, ...]


@dataclass
class Instruction:
    line: int
    guard: str | None
    opcode: str
    operands: list[Operand]


@dataclass
class Registers:
    type: str
    names: list[str]


@dataclass
class Variable:
    """Memory with a name. Shared memory whose size is given at the launch has no elements."""

    space: str
    type: str
    name: str
    alignment: int
    elements: int
    initial: list[str]

    @property
    def size(self) -> int:
        return self.elements * width(self.type) // 8


@dataclass
class Label:
    name: str


@dataclass
class JumpTable:
    name: str
    targets: list[str]


@dataclass
class Block:
    statements: list["Statement"]


Statement = Instruction | Registers | Variable | Label | JumpTable | Block


@dataclass
class Function:
    """A kernel, or a function that one calls. One that is only declared has no body."""

    name: str
    is_kernel: bool
    results: list[Variable]
    parameters: list[Variable]
    max_threads: int
    body: Block | None


@dataclass
class Module:
    variables: list[Variable] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)


def width(type_: str) -> int:
    """Returns the bits of a type such as `u32`."""
    return int(type_[1:])


def parse(text: str) -> Module:
    return Parser(text).module()


class Parser:
    """A recursive descent parser, with a method for each rule of the grammar."""

    def __init__(self, text: str) -> None:
        self.tokens: list[str] = []
        self.lines: list[int] = []
        self.position = 0
        for number, line in enumerate(text.splitlines(), 1):
            tokens = TOKEN.findall(line.partition("//")[0])
            self.tokens += tokens
            self.lines += [number] * len(tokens)

    def peek(self) -> str:
        if self.position == len(self.tokens):
            raise UnsupportedError("the PTX ends too early")
        return self.tokens[self.position]

    def take(self) -> str:
        token = self.peek()
        self.position += 1
        return token

    def accept(self, token: str) -> bool:
        if self.peek() != token:
            return False
        self.position += 1
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected()

    def unexpected(self) -> UnsupportedError:
        return UnsupportedError(f"line {self.lines[self.position]}: unexpected `{self.peek()}`")

    def list_until(self, end: str, item: Callable[[], Item]) -> list[Item]:
        items: list[Item] = []
        while not self.accept(end):
            if items:
                self.expect(",")
            items.append(item())
        return items

    def module(self) -> Module:
        module = Module()
        while self.position < len(self.tokens):
            token = self.peek()
            if token in (".version", ".target", ".address_size"):
                self.position += 2
            elif token in LINKAGES:
                self.take()
            elif token in (".entry", ".func"):
                module.functions.append(self.function())
            else:
                module.variables.append(self.variable())
                self.expect(";")
        return module

    def function(self) -> Function:
        is_kernel = self.take() == ".entry"
        results = self.list_until(")", self.variable) if self.accept("(") else []
        name = self.take()
        parameters = self.list_until(")", self.variable) if self.accept("(") else []
        max_threads = 1024
        while self.peek() not in ("{", ";"):
            if self.accept(".maxntid"):
                max_threads = int(self.take())
                while self.accept(","):
                    max_threads *= int(self.take())
            elif self.accept(".minnctapersm") or self.accept(".maxnreg"):
                self.take()
            else:
                self.expect(".noreturn")
        body = None if self.accept(";") else self.block()
        return Function(name, is_kernel, results, parameters, max_threads, body)

    def type(self) -> str:
        if not TYPE.fullmatch(self.peek()[1:]):
            raise self.unexpected()
        return self.take()[1:]

    def variable(self) -> Variable:
        if self.peek() not in SPACES:
            raise self.unexpected()
        space = self.take()[1:]
        alignment = int(self.take()) if self.accept(".align") else 0
        type_ = self.type()
        # A pointer may say where it points, which is only a hint.
        if self.accept(".ptr"):
            if self.peek() in SPACES:
                self.take()
            if self.accept(".align"):
                self.take()
        name = self.take()
        elements = 1
        if self.accept("["):
            elements = 0 if self.peek() == "]" else int(self.take())
            self.expect("]")
        initial = []
        if self.accept("="):
            initial = self.list_until("}", self.word) if self.accept("{") else [self.word()]
        return Variable(space, type_, name, alignment or width(type_) // 8, elements, initial)

    def block(self) -> Block:
        self.expect("{")
        statements = []
        while not self.accept("}"):
            if self.accept(".pragma"):
                self.list_until(";", self.take)
            else:
                statements.append(self.statement())
        return Block(statements)

    def statement(self) -> Statement:
        if self.peek() == "{":
            return self.block()
        if self.accept(".reg"):
            type_ = self.type()
            ranges = self.list_until(";", self.register_names)
            return Registers(type_, [name for names in ranges for name in names])
        if self.peek().startswith("."):
            variable = self.variable()
            self.expect(";")
            return variable
        line = self.lines[self.position]
        guard = self.word() if self.accept("@") else None
        name = self.take()
        if not self.accept(":"):
            return Instruction(line, guard, name, self.list_until(";", self.operand))
        if self.accept(".branchtargets"):
            return JumpTable(name, self.list_until(";", self.take))
        return Label(name)

    def register_names(self) -> list[str]:
        name = self.take()
        if not self.accept("<"):
            return [name]
        count = int(self.take())
        self.expect(">")
        return [f"{name}{index}" for index in range(count)]

    def operand(self) -> Operand:
        if self.accept("["):
            base = self.take()
            offset = int(self.word(), 0) if self.accept("+") else 0
            self.expect("]")
            return Address(base, offset)
        if self.accept("{"):
            return tuple(self.list_until("}", self.word))
        if self.accept("("):
            return tuple(self.list_until(")", self.word))
        word = self.word()
        return (word, self.word()) if self.accept("|") else word

    def word(self) -> str:
        """Returns a name or a literal, with the `-` or `!` before it."""
        token = self.take()
        return token + self.take() if token in ("-", "!") else token
