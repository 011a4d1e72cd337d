//! Assembles a kernel's source: definitions generated from the Rust tables, then `kernels/`.
//!
//! CUDA and OpenCL compile the same text. Nothing but numbers and fixed names goes into it.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};
use std::fmt::{Debug, Display};

use evolute_core::{GivenLoss, Loss, MAX_SLOTS, Op, Precision};
use evolute_network::{Activation, Adam};

use crate::formulas::codegen::literal;
use crate::formulas::encode::{self, Flag, Output};
use crate::formulas::fitter::{Kind, Stage};
use crate::formulas::tape::{self, TapeFlag};
use crate::knn;
use crate::network::plan;
use crate::runtime::layout::{CHUNK_ROWS, Layout};

/// The scoring kernel, which follows a definition of `run_program`.
pub(crate) const POPULATION: &str =
    concat!(include_str!("../formulas/kernels/sums.h"), include_str!("../formulas/kernels/population.h"));

/// One compiled form of a fixed kernel. Forms of one kernel with the same layout give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Variant {
    Interpreter {
        layout: Layout,
        /// Whether it has the long library functions, which more than double the code even while unused.
        functions: bool,
    },
    Fitter {
        layout: Layout,
        /// Whether tapes are in local memory.
        local_tape: bool,
    },
    Sieve {
        manhattan: bool,
    },
    Selection,
    Network,
}

impl Variant {
    pub fn interpreter(layout: Layout, needs_functions: bool) -> Self {
        // On a CPU the functions cost nothing while unused, and a second compile costs seconds.
        Self::Interpreter { layout, functions: needs_functions || !layout.for_gpu }
    }

    pub fn source(self) -> String {
        match self {
            Self::Interpreter { layout, functions } => interpreter(layout, functions),
            Self::Fitter { layout, local_tape } => fitter(layout, local_tape),
            Self::Sieve { manhattan } => {
                let numbers = [("TILE", knn::TILE), ("STRIDE", knn::STRIDE), ("MANHATTAN", manhattan.into())];
                tiled(knn::THREADS, &define(&numbers), include_str!("../knn/kernels/sieve.h"))
            }
            Self::Selection => {
                let numbers = define(&[("MINUS_INFINITY_BITS", format!("{}u", f32::NEG_INFINITY.to_bits()))]);
                tiled(knn::SELECTION_THREADS, &numbers, include_str!("../knn/kernels/selection.h"))
            }
            Self::Network => network(),
        }
    }
}

/// What every kernel starts with: the types, the rows of a thread and the operators. CUDA gives each thread
/// as many registers as let a multiprocessor hold `resident_groups`.
pub(crate) fn preamble(layout: Layout, functions: bool, resident_groups: usize) -> String {
    let types = match layout.precision {
        Precision::F32 => include_str!("kernels/float32.h"),
        Precision::F64 => include_str!("kernels/float64.h"),
    };
    let numbers = define(&[
        ("WARP", layout.warp()),
        ("MAX_THREADS", layout.max_threads()),
        ("RESIDENT_GROUPS", resident_groups),
        ("PACK", layout.pack),
        ("PACKS", layout.packs),
        ("PACKED_CELLS", usize::from(!layout.for_gpu)),
        ("CHUNK_ROWS", CHUNK_ROWS),
        ("FUNCTIONS", functions.into()),
    ]);
    [
        &numbers,
        &enumerate("OP", Op::ALL),
        &enumerate("OUTPUT", Output::ALL),
        include_str!("kernels/prelude.h"),
        types,
        include_str!("kernels/rows.h"),
        include_str!("kernels/operators.h"),
    ]
    .concat()
}

fn interpreter(layout: Layout, functions: bool) -> String {
    let inline_functions = layout.for_gpu && layout.precision == Precision::F32;
    // The most groups with no spills: 72 or 128 registers a thread.
    let resident_groups = if layout.precision == Precision::F32 { 14 } else { 8 };
    let numbers = define(&[
        ("MAX_SLOTS", MAX_SLOTS as u32),
        ("REGISTER_SLOTS", layout.register_slots() as u32),
        ("INLINE_FUNCTIONS", inline_functions.into()),
        ("OP_MASK", u8::MAX.into()),
        ("FIELD_BITS", encode::FIELD_BITS),
        ("STORE_SHIFT", encode::STORE_SHIFT),
        ("EXTRA_SHIFT", encode::EXTRA_SHIFT),
        ("FIRST_FLAG", encode::FIRST_FLAG),
        ("OP_HALF_POWER", encode::OP_HALF_POWER),
        ("OP_WHOLE_POWER", encode::OP_WHOLE_POWER),
    ]);
    let start = preamble(layout, functions, resident_groups);
    [
        &start,
        &numbers,
        &enumerate("FLAG", Flag::ALL),
        include_str!("../formulas/kernels/interpreter.h"),
        POPULATION,
    ]
    .concat()
}

fn fitter(layout: Layout, local_tape: bool) -> String {
    // Local memory holds the tapes of about 16 groups, but in the registers of so many the others spill.
    let resident_groups = if local_tape && layout.precision == Precision::F32 { 16 } else { 8 };
    let numbers = define(&[
        ("LOCAL_TAPE", local_tape.into()),
        ("SLOT_PACKS", layout.slot_packs() as u32),
        ("SEED_SLOT", tape::SEED_SLOT),
        ("RESIDUAL_SLOT", tape::RESIDUAL_SLOT),
        ("LOSS_SLOT", tape::LOSS_SLOT),
        ("DISTANCE_SLOT", tape::DISTANCE_SLOT),
        ("TAPE_FIRST_FLAG", tape::TAPE_FIRST_FLAG),
        ("POWER_SHIFT", tape::POWER_SHIFT),
        ("OP_MASK", u8::MAX.into()),
        ("OP_WHOLE_POWER", encode::OP_WHOLE_POWER),
        ("OP_LOAD", tape::OP_LOAD),
        ("OP_NUDGE", tape::OP_NUDGE),
    ]);
    let reals = [
        ("EPSILON", layout.precision.epsilon()),
        ("LEAST_CURVATURE", Loss::LEAST_CURVATURE),
        ("NEAREST", GivenLoss::nearest(layout.precision)),
        ("OUTSIDE", GivenLoss::OUTSIDE),
        ("LN_2", LN_2),
        ("LN_10", LN_10),
        ("TWO_OVER_ROOT_PI", FRAC_2_SQRT_PI),
    ];
    [
        &preamble(layout, true, resident_groups),
        &numbers,
        &define(&reals.map(|(name, value)| (name, literal(value, layout.precision)))),
        &enumerate("TAPE", TapeFlag::ALL),
        &enumerate("STAGE", Stage::ALL),
        &enumerate("LOSS", Kind::ALL),
        include_str!("../formulas/kernels/tape.h"),
        include_str!("../formulas/kernels/normal_equations.h"),
        include_str!("../formulas/kernels/levenberg_marquardt.h"),
        include_str!("../formulas/kernels/fitting.h"),
    ]
    .concat()
}

/// A kernel in float32 that runs no formulas, and has one layout for all devices.
fn tiled(threads: usize, definitions: &str, body: &str) -> String {
    // Two groups of 256 threads leave each 128 registers.
    let numbers = define(&[
        ("WARP", 32),
        ("MAX_THREADS", threads),
        ("RESIDENT_GROUPS", 2),
        ("PACK", 4),
        ("PACKS", 1),
        ("PACKED_CELLS", 0),
    ]);
    let headers = concat!(
        include_str!("kernels/prelude.h"),
        include_str!("kernels/float32.h"),
        include_str!("kernels/rows.h")
    );
    [&numbers, definitions, headers, body].concat()
}

fn network() -> String {
    let reals = [
        ("BETA_1", Adam::BETA_1.into()),
        ("BETA_2", Adam::BETA_2.into()),
        ("ADAM_EPSILON", Adam::EPSILON.into()),
        ("MISH_IS_LINEAR", Activation::MISH_IS_LINEAR),
    ];
    let definitions = [
        define(&[("TILE", plan::TILE)]),
        define(&reals.map(|(name, value)| (name, literal(value, Precision::F32)))),
        enumerate("KIND", plan::Kind::ALL),
        enumerate("ACTIVATION", &Activation::ALL),
    ];
    tiled(plan::THREADS, &definitions.concat(), include_str!("../network/kernels/network.h"))
}

pub(crate) fn define(numbers: &[(&str, impl Display)]) -> String {
    numbers.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect()
}

/// `#define PREFIX_VARIANT position` for each variant of an enum, given in the order of their values.
pub(crate) fn enumerate(prefix: &str, variants: &[impl Debug]) -> String {
    let define =
        |(value, variant)| format!("#define {prefix}_{} {value}\n", format!("{variant:?}").to_uppercase());
    variants.iter().enumerate().map(define).collect()
}

#[cfg(test)]
impl Variant {
    pub const TILED: [Self; 4] =
        [Self::Sieve { manhattan: false }, Self::Sieve { manhattan: true }, Self::Selection, Self::Network];

    /// Every variant that a device of this kind can be asked for.
    pub fn all(for_gpu: bool, precision: Precision) -> Vec<Self> {
        let layouts = [1, CHUNK_ROWS].map(|rows| Layout::new(for_gpu, precision, rows));
        let mut all: Vec<_> = layouts
            .iter()
            .flat_map(|&layout| [false, true].map(|needs| Self::interpreter(layout, needs)))
            .collect();
        all.dedup();
        let layout = Layout::for_fitting(for_gpu, precision);
        all.extend([true, false].map(|local_tape| Self::Fitter { layout, local_tape }));
        if precision == Precision::F32 {
            all.extend(Self::TILED);
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first number in `source` that C would read as a float64.
    fn float64_literal(source: &str) -> Option<&str> {
        let code = source.lines().map(|line| line.split("//").next().unwrap_or(line));
        code.flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '_')).find(
            |token| {
                let number = token.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit());
                let marks: &[char] = if token.starts_with("0x") { &['p', 'P'] } else { &['.', 'e', 'E'] };
                number && token.contains(marks) && !token.ends_with('f')
            },
        )
    }

    #[test]
    fn float32_source_holds_no_float64() {
        assert_eq!(float64_literal("a = b.x * 0.5f + 0x7e - .5; // 1.0"), Some(".5"));
        assert_eq!(float64_literal(include_str!("../arrays/kernels/arrays.h")), None);
        for variant in [false, true].into_iter().flat_map(|for_gpu| Variant::all(for_gpu, Precision::F32)) {
            let source = variant.source();
            assert!(!source.contains("double") && !source.contains("fp64"), "{variant:?}");
            assert_eq!(float64_literal(&source), None, "{variant:?}");
        }
    }
}
