//! Writes programs as C, for kernels that are compiled for particular formulas.
//!
//! The source holds nothing but operators, generated names and numbers, so no text of a user's can reach
//! a compiler. It does the interpreter's operations in the interpreter's order, and gives the same bits.

use std::fmt::Write;

use evolute_core::{Instr, Operand, Precision, Program};

use crate::formulas::operators::{apply, is_function};

/// Writes `value` as a `real`. It goes by its bits, so that no compiler rounds it, and it need not be finite.
pub(crate) fn literal(value: f64, precision: Precision) -> String {
    let bits = value.to_bits();
    match precision {
        Precision::F32 => format!("FLOAT_FROM_BITS({:#x}u)", (value as f32).to_bits()),
        Precision::F64 => format!("REAL_FROM_WORDS({:#x}u, {:#x}u)", bits as u32, bits >> 32),
    }
}

/// Returns whether the code of `program` needs a preamble with the library functions.
pub(crate) fn has_functions(program: &Program) -> bool {
    program.instructions().iter().any(|instruction| match *instruction {
        Instr::Unary(op) | Instr::Binary(op, _) | Instr::Reversed(op, _) => is_function(op),
        _ => false,
    })
}

/// Appends a block that leaves the values of `program` in `cell acc[CELLS]`. `column(n)` is a
/// statement that puts the values of column `n` in `cell in[CELLS]`.
pub(crate) fn write_program(
    source: &mut String,
    program: &Program,
    precision: Precision,
    column: impl Fn(usize) -> String,
) {
    source.push_str("{\n    MAYBE_UNUSED cell in[CELLS]");
    source.extend((0..program.slots()).map(|slot| format!(", slot{slot}[CELLS]")));
    source.push_str(";\n");
    for &instruction in program.instructions() {
        source.push_str("    ");
        let mut read = |operand| match operand {
            Operand::Const(value) => format!("(cell)({})", literal(value, precision)),
            Operand::Slot(slot) => format!("slot{slot}[i]"),
            Operand::Var(number) => {
                source.push_str(&column(number as usize));
                "in[i]".to_owned()
            }
        };
        let assign = |value: &str| format!("EACH_CELL acc[i] = {value};");
        let statement = match instruction {
            Instr::Load(operand) => assign(&read(operand)),
            Instr::Store(slot) => format!("EACH_CELL slot{slot}[i] = acc[i];"),
            Instr::Unary(op) => assign(&apply(op, "acc[i]", "ZERO")),
            Instr::Binary(op, operand) => assign(&apply(op, "acc[i]", &read(operand))),
            Instr::Reversed(op, operand) => assign(&apply(op, &read(operand), "acc[i]")),
            Instr::Root => assign("half_power(acc[i])"),
            Instr::Select(first, second) => {
                assign(&format!("acc[i] != ZERO ? slot{first}[i] : slot{second}[i]"))
            }
            Instr::Ternary(..) => unreachable!("a special function never reaches a kernel"),
            Instr::Power(n) => {
                let mut power = if n < 0 { assign("ONE / acc[i]") } else { String::new() };
                let n = n.unsigned_abs();
                if n > 1 {
                    power += &format!("whole_power(acc, {n}, {});", 1 << n.ilog2());
                }
                power
            }
        };
        writeln!(source, "{statement}").expect("a string takes any text");
    }
    source.push_str("}\n");
}
