//! Assembles a kernel's source: definitions generated from the Rust tables, then `kernels/`.
//!
//! CUDA and OpenCL compile the same text. Nothing but numbers and fixed names goes into it.

use std::fmt::Debug;

use evolute_core::{MAX_SLOTS, Op, Precision};

use crate::encode::{self, Flag, Output};
use crate::layout::{CHUNK_ROWS, Layout};

/// The name of the entry point.
pub(crate) const ENTRY: &str = "run_population";

/// One compiled form of the kernel. Variants with the same layout give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub layout: Layout,
    /// Whether it has the long library functions, which more than double the code even while unused.
    pub functions: bool,
}

impl Variant {
    pub fn new(layout: Layout, needs_functions: bool) -> Self {
        // On a CPU the functions cost nothing while unused, and a second compile costs seconds.
        Self { layout, functions: needs_functions || !layout.for_gpu }
    }

    pub fn source(self) -> String {
        let types = match self.layout.precision {
            Precision::F32 => include_str!("../kernels/float32.h"),
            Precision::F64 => include_str!("../kernels/float64.h"),
        };
        [
            &self.definitions(),
            include_str!("../kernels/prelude.h"),
            types,
            include_str!("../kernels/rows.h"),
            include_str!("../kernels/operators.h"),
            include_str!("../kernels/interpreter.h"),
            include_str!("../kernels/sums.h"),
            include_str!("../kernels/population.h"),
        ]
        .concat()
    }

    fn definitions(self) -> String {
        let layout = self.layout;
        let inline_functions = layout.for_gpu && layout.precision == Precision::F32;
        // The most groups that a CUDA multiprocessor can hold with no spills: 72 or 128 registers a thread.
        let resident_groups = if layout.precision == Precision::F32 { 14 } else { 8 };
        let numbers = [
            ("WARP", layout.warp()),
            ("MAX_THREADS", layout.max_threads()),
            ("RESIDENT_GROUPS", resident_groups),
            ("PACK", layout.pack),
            ("PACKS", layout.packs),
            ("PACKED_CELLS", usize::from(!layout.for_gpu)),
            ("CHUNK_ROWS", CHUNK_ROWS),
            ("MAX_SLOTS", MAX_SLOTS),
            ("REGISTER_SLOTS", layout.register_slots()),
            ("FUNCTIONS", self.functions.into()),
            ("INLINE_FUNCTIONS", inline_functions.into()),
            ("OP_MASK", u8::MAX.into()),
            ("FIELD_BITS", encode::FIELD_BITS as usize),
            ("STORE_SHIFT", encode::STORE_SHIFT as usize),
            ("EXTRA_SHIFT", encode::EXTRA_SHIFT as usize),
            ("FIRST_FLAG", encode::FIRST_FLAG as usize),
            ("OP_HALF_POWER", encode::OP_HALF_POWER as usize),
            ("OP_WHOLE_POWER", encode::OP_WHOLE_POWER as usize),
        ];
        [
            numbers.map(|(name, value)| format!("#define {name} {value}\n")).concat(),
            enumerate("OP", Op::ALL),
            enumerate("FLAG", Flag::ALL),
            enumerate("OUTPUT", Output::ALL),
        ]
        .concat()
    }
}

/// `#define PREFIX_VARIANT position` for each variant of an enum, given in the order of their values.
fn enumerate(prefix: &str, variants: &[impl Debug]) -> String {
    let define =
        |(value, variant)| format!("#define {prefix}_{} {value}\n", format!("{variant:?}").to_uppercase());
    variants.iter().enumerate().map(define).collect()
}

#[cfg(test)]
impl Variant {
    /// Every variant that a device of this kind can be asked for.
    pub fn all(for_gpu: bool, precision: Precision) -> Vec<Self> {
        let layouts = [1, CHUNK_ROWS].map(|rows| Layout::new(for_gpu, precision, rows));
        let mut all: Vec<_> =
            layouts.iter().flat_map(|&layout| [false, true].map(|needs| Self::new(layout, needs))).collect();
        all.dedup();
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
        for variant in [false, true].into_iter().flat_map(|for_gpu| Variant::all(for_gpu, Precision::F32)) {
            let source = variant.source();
            assert!(!source.contains("double") && !source.contains("fp64"), "{variant:?}");
            assert_eq!(float64_literal(&source), None, "{variant:?}");
        }
    }
}
