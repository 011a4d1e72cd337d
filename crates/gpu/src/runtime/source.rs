//! The parts from which every kernel's source is assembled: definitions that are generated from the Rust
//! tables, and the headers in `kernels/`.
//!
//! CUDA and OpenCL compile the same text. Nothing but numbers and fixed names goes into it.

use std::fmt::{Debug, Display};

use evolute_core::{Op, Precision};

use crate::formulas::encode::Output;
use crate::formulas::operators;
use crate::runtime::layout::{CHUNK_ROWS, Layout};

/// Returns what every kernel starts with: the types, the rows of a thread and the operators. CUDA gives each
/// thread as many registers as let a multiprocessor hold `resident_groups`.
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
        &enumerate("OP", Op::ELEMENTARY),
        &operators::value_macros(),
        &enumerate("OUTPUT", Output::ALL),
        include_str!("kernels/prelude.h"),
        types,
        include_str!("kernels/rows.h"),
        include_str!("kernels/operators.h"),
    ]
    .concat()
}

/// Returns a kernel in float32 that runs no formulas, and has one layout for all devices.
pub(crate) fn tiled(threads: usize, definitions: &str, body: &str) -> String {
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

pub(crate) fn define(numbers: &[(&str, impl Display)]) -> String {
    numbers.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect()
}

/// Returns `#define PREFIX_VARIANT position` for each variant of an enum, given in the order of their values.
pub(crate) fn enumerate(prefix: &str, variants: &[impl Debug]) -> String {
    let define =
        |(value, variant)| format!("#define {prefix}_{} {value}\n", format!("{variant:?}").to_uppercase());
    variants.iter().enumerate().map(define).collect()
}
