//! The wide and cheap stages of a search for formulas, in float32: [`enumeration`] and [`evolution`].
//!
//! In both, a thread has one formula and runs over all its few rows, four at a time. So no sum crosses threads, and one
//! layout serves every device. Only the best formulas come back.

pub(crate) mod enumeration;
pub(crate) mod evolution;

use std::sync::Arc;

use evolute_core::{BackendError, Precision, Regressand};

use crate::drivers::Driver;
use crate::formulas::codegen::literal;
use crate::runtime::device::Device;
use crate::runtime::layout::Layout;
use crate::runtime::source::{define, preamble};
use crate::runtime::variant::Variant;

/// A group has this many threads.
const THREADS: usize = 128;
/// A thread holds this many rows at a time.
const CELLS: usize = 4;

pub(crate) struct GpuScreener<D: Driver> {
    pub device: Arc<Device<D>>,
}

impl<D: Driver> GpuScreener<D> {
    /// Says whether the device allows each kernel a whole group.
    pub fn has_room(&self) -> Result<bool, BackendError> {
        let device = &self.device;
        let enumerations = enumeration::VECTORS.map(|vectors| Variant::Enumeration { vectors });
        for variant in enumerations.into_iter().chain([Variant::Evolution]) {
            let kernel = device.within_memory(|_| device.kernel(variant))?;
            if device.driver.most_threads(&kernel) < THREADS {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Returns a kernel's source, with room in a multiprocessor's registers for so many `resident_groups`.
fn source(resident_groups: usize, definitions: &str, body: &str) -> String {
    let layout = Layout::for_arrays(true, Precision::F32);
    assert_eq!([layout.max_threads(), layout.pack * layout.packs], [THREADS, CELLS]);
    let limits = reals(&[
        ("LEAST_SQUARES", Regressand::LEAST_SQUARES),
        ("LEAST_NEW_SHARE", Regressand::LEAST_NEW_SHARE),
    ]);
    [&preamble(layout, true, resident_groups), &limits, definitions, body].concat()
}

/// Returns the vectors of `regressand` in the order in which both kernels read them.
fn vectors_of(regressand: &Regressand) -> impl Iterator<Item = &Vec<f32>> {
    [&regressand.multipliers, &regressand.residual].into_iter().chain(&regressand.basis)
}

fn reals(numbers: &[(&str, f32)]) -> String {
    define(&Vec::from_iter(
        numbers.iter().map(|&(name, value)| (name, literal(value.into(), Precision::F32))),
    ))
}
