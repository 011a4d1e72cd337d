//! Compiled mode: a module of generated code takes the interpreter's place in the scoring kernel.

use evolute_core::{Mode, Precision, Program};

use crate::DeviceInfo;
use crate::formulas::codegen;
use crate::formulas::source::POPULATION;
use crate::runtime::layout::Layout;
use crate::runtime::source;

/// A module has at most this many programs. Modules compile side by side, so a batch should make several.
pub(crate) const MODULE_PROGRAMS: usize = 64;
/// A module has at most this many instructions, since compilers slow down on a long function.
const MODULE_INSTRUCTIONS: usize = 2048;

/// Returns whether to compile `programs` for one run over `rows` rows. `Auto` weighs the time that compiling
/// takes against what it saves, both from sizes alone.
pub(crate) fn is_chosen(
    mode: Mode,
    info: &DeviceInfo,
    precision: Precision,
    programs: &[Program],
    rows: usize,
) -> bool {
    /// It takes this many seconds to compile a module that holds nothing.
    const COMPILING_A_MODULE: f64 = 0.1;
    /// Each instruction in a module adds this many seconds.
    const COMPILING_AN_INSTRUCTION: f64 = 1e-3;
    /// A compute unit spends this many seconds on decoding, for each instruction and row of float32.
    const DECODING: f64 = 3e-11;
    match mode {
        Mode::Compile => true,
        Mode::Auto if info.is_gpu => {
            let instructions =
                programs.iter().map(|program| program.instructions().len()).sum::<usize>() as f64;
            let modules = programs.len().div_ceil(MODULE_PROGRAMS) as f64;
            // Half as many rows share the decoding of an instruction in float64.
            let decoding = if precision == Precision::F32 { DECODING } else { 2.0 * DECODING };
            let saved = decoding * instructions * rows as f64 / info.compute_units.max(1) as f64;
            saved > COMPILING_A_MODULE * modules + COMPILING_AN_INSTRUCTION * instructions
        }
        _ => false,
    }
}

/// Returns as many of the first programs as one module holds, unless the very first is too long.
pub(crate) fn module(programs: &[Program]) -> Option<&[Program]> {
    let mut instructions = 0;
    let fitting = programs.iter().take_while(|program| {
        instructions += program.instructions().len();
        instructions <= MODULE_INSTRUCTIONS
    });
    match fitting.count() {
        0 => None,
        count => Some(&programs[..count]),
    }
}

/// Returns the scoring kernel for exactly these programs.
pub(crate) fn source(layout: Layout, programs: &[Program], functions: bool) -> String {
    let mut source = source::preamble(layout, functions, 8);
    source +=
        "INLINE void run_program(GLOBAL const instruction *code, GLOBAL const real *strip, cell *acc) {\n";
    source += "switch (GROUP_X) {\ndefault:\n";
    for (index, program) in programs.iter().enumerate() {
        source += &format!("case {index}: ");
        let column = |column| format!("load_cells(in, strip + {column} * STRIP_ROWS); ");
        codegen::write_program(&mut source, program, layout.precision, column);
        source += "break;\n";
    }
    source + "}\n}\n" + POPULATION
}

#[cfg(test)]
mod tests {
    use evolute_core::conformance::random_expr;
    use evolute_core::{Op, Rng};

    use super::*;
    use crate::Api;

    #[test]
    fn auto_compiles_only_for_enough_rows_on_a_gpu() {
        let card = |compute_units, is_gpu| DeviceInfo {
            api: Api::Cuda,
            index: 0,
            name: String::new(),
            driver: String::new(),
            memory: 0,
            float64: true,
            compute_units,
            is_gpu,
            is_integrated: false,
        };
        let programs = [Program::compile(&random_expr(&mut Rng::stream(1, &[]), 201, &[Op::Add], 3))];
        let chosen = |mode, info, rows| is_chosen(mode, &info, Precision::F32, &programs, rows);
        assert!(!chosen(Mode::Auto, card(8, true), 100_000) && chosen(Mode::Compile, card(8, true), 1));
        assert!(chosen(Mode::Auto, card(8, true), 1 << 30) && !chosen(Mode::Auto, card(132, true), 1 << 30));
        assert!(
            !chosen(Mode::Auto, card(8, false), 1 << 30) && !chosen(Mode::Interpret, card(8, true), 1 << 30)
        );
    }
}
