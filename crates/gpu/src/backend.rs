//! Core's `Backend` over any driver, behind a self-test of each precision at its first use.

use std::sync::{Arc, OnceLock};

use evolute_core::conformance::{self, Effort};
use evolute_core::{Backend, BackendError, BatchFitter, Data, Op, Precision, Program, Scorer};

use crate::device::Device;
use crate::driver::Driver;
use crate::encode::Output;
use crate::real::Real;
use crate::scorer::GpuScorer;
use crate::table::Table;
use crate::{DeviceInfo, Options, bounds};

pub(crate) fn open<D: Driver>(
    driver: D,
    mut info: DeviceInfo,
    options: Options,
) -> Result<Box<dyn Backend>, BackendError> {
    info.float64 &= !options.without_float64;
    let memory = driver.memory().min(options.memory_limit.unwrap_or(u64::MAX));
    let rounds_exactly = driver.rounds_exactly();
    let device = Arc::new(Device::new(driver, &info, memory, info.is_gpu || options.gpu_layout));
    let backend = Tested { gpu: Gpu { device, info, rounds_exactly }, verdicts: Default::default() };
    backend.require(Precision::F32)?;
    Ok(Box::new(backend))
}

struct Gpu<D: Driver> {
    device: Arc<Device<D>>,
    info: DeviceInfo,
    rounds_exactly: bool,
}

impl<D: Driver> Gpu<D> {
    fn values<T: Real>(
        &self,
        programs: &[Program],
        columns: &[&[f64]],
        rows: usize,
    ) -> Result<Vec<f64>, BackendError> {
        let used = &columns[..programs.iter().map(Program::columns).max().unwrap_or(0)];
        let table =
            Table::<D, T>::new(&self.device, rows, used.len(), |column, row| used[column][row.min(rows - 1)]);
        let mut values = vec![0.0; programs.len() * rows];
        table.run(programs, Output::Values, 1.0, &mut values, |values, first_row, results| {
            // The results run on into the padding.
            values[first_row..].iter_mut().zip(results).for_each(|(value, &result)| *value = result.into());
        })?;
        Ok(values)
    }
}

impl<D: Driver> Backend for Gpu<D> {
    fn name(&self) -> String {
        self.info.to_string()
    }

    fn supports(&self, precision: Precision) -> bool {
        precision == Precision::F32 || self.info.float64
    }

    fn error_bound(&self, op: Op, precision: Precision) -> f64 {
        bounds::error_bound(self.info.api, self.rounds_exactly, op, precision)
    }

    fn evaluate(
        &self,
        programs: &[Program],
        columns: &[&[f64]],
        rows: usize,
        precision: Precision,
    ) -> Result<Vec<f64>, BackendError> {
        match precision {
            Precision::F32 => self.values::<f32>(programs, columns, rows),
            Precision::F64 => self.values::<f64>(programs, columns, rows),
        }
    }

    fn load_for_fitting(&self, _: Data<'_>, _: Precision) -> Result<Box<dyn BatchFitter>, BackendError> {
        Err(BackendError::Unavailable(format!("{} cannot fit constants", self.name())))
    }

    fn load(&self, data: Data<'_>, precision: Precision) -> Result<Box<dyn Scorer>, BackendError> {
        Ok(match precision {
            Precision::F32 => Box::new(GpuScorer::<D, f32>::new(&self.device, data)),
            Precision::F64 => Box::new(GpuScorer::<D, f64>::new(&self.device, data)),
        })
    }
}

/// A device that works only in the precisions that it has, and has passed the self-test in.
struct Tested<D: Driver> {
    gpu: Gpu<D>,
    verdicts: [OnceLock<Result<(), String>>; 2],
}

impl<D: Driver> Tested<D> {
    fn require(&self, precision: Precision) -> Result<&Gpu<D>, BackendError> {
        if !self.supports(precision) {
            return Err(BackendError::Unavailable(format!(
                "{} cannot compute in float64; use float32, or the device `cpu`",
                self.name()
            )));
        }
        let verdict = &self.verdicts[usize::from(precision == Precision::F64)];
        // The test uses rayon, so waiting for another caller's test could wait for this very thread.
        let outcome = verdict.get().cloned();
        let outcome = outcome.unwrap_or_else(|| conformance::check(&self.gpu, precision, Effort::SelfTest));
        match verdict.get_or_init(|| outcome) {
            Ok(()) => Ok(&self.gpu),
            Err(fault) => Err(BackendError::Failed(format!(
                "the self-test failed on {fault}\nUpdate the device's driver, or use another device."
            ))),
        }
    }
}

impl<D: Driver> Backend for Tested<D> {
    fn name(&self) -> String {
        self.gpu.name()
    }

    fn supports(&self, precision: Precision) -> bool {
        self.gpu.supports(precision)
    }

    fn error_bound(&self, op: Op, precision: Precision) -> f64 {
        self.gpu.error_bound(op, precision)
    }

    fn evaluate(
        &self,
        programs: &[Program],
        columns: &[&[f64]],
        rows: usize,
        precision: Precision,
    ) -> Result<Vec<f64>, BackendError> {
        self.require(precision)?.evaluate(programs, columns, rows, precision)
    }

    fn load_for_fitting(&self, _: Data<'_>, _: Precision) -> Result<Box<dyn BatchFitter>, BackendError> {
        Err(BackendError::Unavailable(format!("{} cannot fit constants", self.name())))
    }

    fn load(&self, data: Data<'_>, precision: Precision) -> Result<Box<dyn Scorer>, BackendError> {
        self.require(precision)?.load(data, precision)
    }
}
