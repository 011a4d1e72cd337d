//! Assembles the source of the interpreter and of the fitter.

use std::f64::consts::LN_2;

use evolute_core::{GivenLoss, Loss, MAX_SLOTS, Precision};

use crate::formulas::codegen::literal;
use crate::formulas::encode::{self, Flag};
use crate::formulas::fitter::{LossKind, Stage};
use crate::formulas::operators;
use crate::formulas::tape::{self, TapeFlag};
use crate::runtime::layout::Layout;
use crate::runtime::source::{define, enumerate, preamble};

/// This is the scoring kernel, which follows a definition of `run_program`.
pub(crate) const POPULATION: &str =
    concat!(include_str!("kernels/sums.h"), include_str!("kernels/population.h"));

pub(crate) fn interpreter(layout: Layout, functions: bool) -> String {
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
    [&start, &numbers, &enumerate("FLAG", Flag::ALL), include_str!("kernels/interpreter.h"), POPULATION]
        .concat()
}

pub(crate) fn fitter(layout: Layout, local_tape: bool) -> String {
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
    ];
    [
        &preamble(layout, true, resident_groups),
        &numbers,
        &define(&reals.map(|(name, value)| (name, literal(value, layout.precision)))),
        &operators::slope_macro(layout.precision),
        &enumerate("TAPE", TapeFlag::ALL),
        &enumerate("STAGE", Stage::ALL),
        &enumerate("LOSS", LossKind::ALL),
        include_str!("kernels/tape.h"),
        include_str!("kernels/normal_equations.h"),
        include_str!("kernels/levenberg_marquardt.h"),
        include_str!("kernels/fitting.h"),
    ]
    .concat()
}
