"""Translates a PTX module to the C of one thread, which `kernel.h` joins to the driver.

Functions, scopes and labels become their likes in C. Run as a program, this also compiles the C:

    translation.py MODULE.ptx LIBRARY.so COMPILER [OPTION...]
"""

import os
import sys
from pathlib import Path

from accesses import ACCESSES
from arithmetic import compute
from operands import Location, Operation, Parameter, Register, Scope, c_name, c_type, literal
from ptx import (
    Block,
    Function,
    Instruction,
    JumpTable,
    Label,
    Module,
    Registers,
    UnsupportedError,
    Variable,
    parse,
)

# These two are as in `kernel.h`.
VARIABLE_BITS = 24
MOST_VARIABLES = 255

# After one of these, the next instruction may be reached by other threads of the warp, or later.
CONTROL = ("bra", "brx", "call", "ret", "exit", "trap", "bar", "barrier")


def is_counted(instruction: Instruction) -> bool:
    """Moves and the passing of parameters are left out, since few of them reach machine code."""
    return not instruction.opcode.startswith(("mov.", "cvta.", "ld.param.", "st.param."))


class Translator:
    def __init__(self) -> None:
        self.code: list[str] = []
        self.storage: list[str] = []
        # These are the rows of the kernel's table of variables.
        self.variables: list[str] = []
        self.dynamic_shared: Location | None = None
        self.jump_tables: dict[str, list[str]] = {}
        self.defined: set[str] = set()
        self.in_kernel = False
        self.basic_blocks = 0
        # The open basic block has this line of the code for its count, and this many instructions.
        self.count_at = 0
        self.count = 0

    def module(self, module: Module) -> str:
        kernels = [function for function in module.functions if function.is_kernel]
        if len(kernels) != 1:
            raise UnsupportedError(f"the module has {len(kernels)} kernels, and not one")
        scope = Scope({variable.name: self.place(variable) for variable in module.variables})
        self.defined = {function.name for function in module.functions if function.body}
        for function in module.functions:
            self.function(function, scope.new_child())
        (kernel,) = kernels
        sizes = "".join(f"{parameter.size}, " for parameter in kernel.parameters)
        parts = [
            '#include "arithmetic.h"',
            *self.storage,
            f"static Tally tallies[{self.basic_blocks}];",
            *self.code,
            "const Kernel kernel = {",
            f'.name = "{kernel.name}",',
            f".run = {c_name(kernel.name)},",
            f".max_threads = {kernel.max_threads},",
            f".parameter_sizes = (const u32[]){{{sizes}0}},",
            f".variable_count = {len(self.variables)},",
            f".variables = (const Region[]){{{''.join(self.variables)}{{0}}}},",
            "};\n",
        ]
        return "\n".join(parts)

    def place(self, variable: Variable) -> Location:
        """Gives a variable storage, and a region of the address space to itself."""
        is_dynamic = variable.space == "shared" and variable.elements == 0
        if is_dynamic and self.dynamic_shared:
            return self.dynamic_shared
        number = len(self.variables) + 1
        if number > MOST_VARIABLES or variable.size + variable.alignment > 1 << VARIABLE_BITS:
            raise UnsupportedError(f"there is no room for the variable {variable.name}")
        # It is aligned no better than it asks, so an access that counts on more is caught.
        location = Location((number << VARIABLE_BITS) + variable.alignment)
        type_ = c_type(variable.type)
        elements = str(variable.elements)
        if is_dynamic:
            self.dynamic_shared = location
            elements = "MOST_SHARED_BYTES"
        elif variable.space == "local":
            elements += " * MOST_THREADS"
        values = ", ".join(literal(value, type_) for value in variable.initial) or "0"
        self.storage.append(f"static {type_} storage{number}[{elements}] = {{{values}}};")
        self.variables.append(
            f'{{"{variable.name}", {variable.space.upper()}, {location.address:#x}, '
            f"{variable.size}, (u8 *)storage{number}}},\n"
        )
        return location

    def function(self, function: Function, scope: Scope) -> None:
        parameters = function.results + function.parameters
        scope.update({parameter.name: Parameter(parameter.size) for parameter in parameters})
        pointers = [f"u8 *{c_name(parameter.name)}" for parameter in parameters]
        signature = "void **arguments" if function.is_kernel else ", ".join(pointers) or "void"
        self.code.append(f"static OUTLINED void {c_name(function.name)}({signature})")
        if function.body is None:
            self.code.append(";")
            return
        self.in_kernel = function.is_kernel
        self.code.append("{ pred carry = 0;")
        if function.is_kernel:
            self.code += [f"{pointer} = arguments[{at}];" for at, pointer in enumerate(pointers)]
        self.block(function.body, scope)
        self.end_basic_block()
        self.code.append("}")

    def block(self, block: Block, scope: Scope) -> None:
        self.code.append("{")
        tables = [each for each in block.statements if isinstance(each, JumpTable)]
        self.jump_tables |= {table.name: table.targets for table in tables}
        for statement in block.statements:
            match statement:
                case Instruction():
                    self.instruction(statement, scope)
                case Label(name):
                    self.end_basic_block()
                    self.code.append(f"{c_name(name)}:;")
                case Block():
                    self.block(statement, scope.new_child())
                case Registers(type_, names):
                    scope.update(dict.fromkeys(names, Register(c_type(type_))))
                    # PTX may read a register that was never set, which C does not allow.
                    declarators = ", ".join(f"{c_name(name)} = -1" for name in names)
                    self.code.append(f"{c_type(type_)} {declarators};")
                case Variable(space="param"):
                    scope[statement.name] = Parameter(statement.size)
                    self.code.append(f"_Alignas(16) u8 {c_name(statement.name)}[{statement.size}];")
                case Variable():
                    scope[statement.name] = self.place(statement)
        self.code.append("}")

    def instruction(self, instruction: Instruction, scope: Scope) -> None:
        op = Operation(instruction, scope)
        try:
            if op.name in CONTROL:
                statement = self.control(op)
            else:
                statement = ACCESSES.get(op.name, compute)(op)
            if op.modifiers:
                raise UnsupportedError(f"the modifier .{op.modifiers[0]} is unknown")
        except UnsupportedError as error:
            where = f"line {instruction.line}: cannot run `{instruction.opcode}`"
            raise UnsupportedError(f"{where}: {error}") from None
        if instruction.guard:
            statement = f"if ({op.read(instruction.guard, 'pred')}) {{ {statement} }}"
        if is_counted(instruction):
            if self.count == 0:
                self.count_at = len(self.code)
                self.code.append("")
            self.count += 1
        self.code.append(statement)
        if op.name in CONTROL:
            self.end_basic_block()

    def end_basic_block(self) -> None:
        if self.count > 0:
            self.code[self.count_at] = f"issue(&tallies[{self.basic_blocks}], {self.count});"
            self.basic_blocks += 1
            self.count = 0

    def control(self, op: Operation) -> str:
        op.ignore("uni")
        match op.name, op.operands:
            case "bra", [str(label)]:
                return f"goto {c_name(label)};"
            case "brx", [index, str(table)] if op.has("idx"):
                targets = enumerate(self.jump_tables[table])
                cases = "".join(f"case {at}: goto {c_name(label)}; " for at, label in targets)
                beyond = f'thread_fault({op.line}, "an index is past the end of a jump table");'
                return f"switch ({op.read(index, 'u32')}) {{ {cases}default: {beyond} }}"
            case "call", [tuple(results), str(callee), tuple(arguments)]:
                return self.call(callee, results + arguments)
            case "call", [str(callee), tuple(arguments)]:
                return self.call(callee, arguments)
            case "ret", []:
                return "return;"
            case "exit", [] if self.in_kernel:
                return "return;"
            case "trap", []:
                return f'thread_fault({op.line}, "the kernel trapped");'
            case "bar" | "barrier", ["0"] if op.has("sync"):
                op.ignore("cta", "aligned")
                return f"barrier({op.line});"
        raise UnsupportedError("this form of it is unknown")

    def call(self, callee: str, parameters: tuple[str, ...]) -> str:
        if callee not in self.defined:
            raise UnsupportedError(f"{callee} is not in the module")
        return f"{c_name(callee)}({', '.join(map(c_name, parameters))});"


def main(module: str, library: str, compiler: str, *options: str) -> None:
    try:
        code = Translator().module(parse(Path(module).read_text()))
    except UnsupportedError as error:
        sys.exit(f"cuda-on-cpu: {module}: {error}")
    source = Path(module).with_suffix(".c")
    source.write_text(code)
    include = f"-I{Path(__file__).parent}"
    os.execvp(compiler, [compiler, include, str(source), "-o", library, *options])


if __name__ == "__main__":
    main(*sys.argv[1:])
