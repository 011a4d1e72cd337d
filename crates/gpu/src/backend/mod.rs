//! Core's [`Backend`] over any driver. No result comes from a kernel that has not passed a self-test.
//!
//! 1. [`SelfTested`] runs a short conformance suite at the first use of each part and precision. It holds the
//!    device's functions to their published error [`bounds`].
//! 2. [`routing`] sends to the CPU the formulas that need a function which missed its bound.
//! 3. [`Gpu`] hands the rest to the folder that has their kernels.

mod bounds;
mod routing;

use std::sync::atomic::{
    AtomicBool,
    Ordering::{Acquire, Relaxed, Release},
};
use std::sync::{Arc, OnceLock};

use evolute_core::conformance::{self, Effort};
use evolute_core::islands::Screener;
use evolute_core::{
    ArrayError, Arrays, Backend, BackendError, BatchFitter, Data, Floats, Launched, Mode, Op, Pass,
    Population, Precision, Program, Resident, Scorer, Stages, check_arrays,
};

use crate::Options;
use crate::arrays::GpuArrays;
use crate::backend::routing::{Inexact, Routed};
use crate::drivers::Driver;
use crate::drivers::fault_injection::FaultInjector;
use crate::formulas::encode::Output;
use crate::formulas::fitter::GpuFitter;
use crate::formulas::launch::Request;
use crate::formulas::scorer::GpuScorer;
use crate::formulas::table::Table;
use crate::runtime::device::Device;
use crate::runtime::layout::Layout;
use crate::runtime::real::Real;
use crate::screening::GpuScreener;
use crate::swarm::GpuPopulation;

/// Fits that keep a GPU's compute unit busy: two waves of the groups that it holds.
const FITS_PER_COMPUTE_UNIT: usize = 32;

/// What a GPU's compute unit adds to its breadth. It holds this many groups of the evolution's kernel at once.
const BREADTH_PER_COMPUTE_UNIT: usize = 6;

pub(crate) fn open<D: Driver>(
    device: Arc<Device<FaultInjector<D>>>,
    options: Options,
) -> Result<Box<dyn Backend>, BackendError> {
    let info = &device.info;
    let units = if info.is_gpu { info.compute_units.max(1) } else { 0 };
    let backend = SelfTested {
        gpu: Gpu::new(&device, options.mode),
        width: options.width.unwrap_or((FITS_PER_COMPUTE_UNIT * units).max(1)),
        breadth: options.breadth.unwrap_or(BREADTH_PER_COMPUTE_UNIT * units),
        without_fitting: options.without_fitting,
        inexact: Default::default(),
        passed: Default::default(),
    };
    backend.passed.as_flattened().iter().for_each(|passed| passed.store(options.without_self_test, Relaxed));
    backend.require(Precision::F32, Part::Scoring)?;
    Ok(Box::new(backend))
}

struct Gpu<D: Driver> {
    device: Arc<Device<FaultInjector<D>>>,
    mode: Mode,
    arrays: GpuArrays<FaultInjector<D>>,
}

impl<D: Driver> Gpu<D> {
    fn new(device: &Arc<Device<FaultInjector<D>>>, mode: Mode) -> Self {
        Self { device: Arc::clone(device), mode, arrays: GpuArrays::new(device) }
    }

    fn values<T: Real>(
        &self,
        programs: &[Program],
        columns: &[&[f64]],
        rows: usize,
    ) -> Result<Vec<f64>, BackendError> {
        let used = &columns[..programs.iter().map(Program::columns).max().unwrap_or(0)];
        let layout = Layout::new(self.device.for_gpu, T::PRECISION, rows);
        let table = Table::<_, T>::new(&self.device, layout, rows, used.len(), |column, row| {
            used[column][row.min(rows - 1)]
        });
        let mut values = vec![0.0; programs.len() * rows];
        let request = Request { output: Output::Values, unit: 1.0, mode: self.mode };
        table.run(programs, request, &mut values, |values, first_row, results| {
            // The results run on into the padding.
            values[first_row..].iter_mut().zip(results).for_each(|(value, &result)| *value = result.into());
        })?;
        Ok(values)
    }
}

impl<D: Driver> Backend for Gpu<D> {
    fn name(&self) -> String {
        self.device.info.to_string()
    }

    fn supports(&self, precision: Precision) -> bool {
        precision == Precision::F32 || self.device.info.float64
    }

    fn error_bound(&self, op: Op, precision: Precision) -> f64 {
        bounds::error_bound(
            self.device.info.api,
            self.device.driver.properties().rounds_exactly,
            op,
            precision,
        )
    }

    fn may_flush_subnormals(&self) -> bool {
        true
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

    fn load_for_fitting(
        &self,
        data: Data<'_>,
        precision: Precision,
    ) -> Result<Box<dyn BatchFitter>, BackendError> {
        Ok(match precision {
            Precision::F32 => Box::new(GpuFitter::<_, f32>::new(&self.device, data)),
            Precision::F64 => Box::new(GpuFitter::<_, f64>::new(&self.device, data)),
        })
    }

    fn arrays(&self) -> Result<&dyn Arrays, BackendError> {
        Ok(&self.arrays)
    }

    fn population(
        &self,
        stages: &Stages,
        low: &[f64],
        high: &[f64],
    ) -> Result<Option<Box<dyn Population>>, BackendError> {
        GpuPopulation::open(&self.device, stages, low, high)
    }

    fn load(&self, data: Data<'_>, precision: Precision) -> Result<Box<dyn Scorer>, BackendError> {
        Ok(match precision {
            Precision::F32 => Box::new(GpuScorer::<_, f32>::new(&self.device, data, self.mode)),
            Precision::F64 => Box::new(GpuScorer::<_, f64>::new(&self.device, data, self.mode)),
        })
    }
}

/// `SelfTested` is a device that works only in the precisions that it has, and has passed the self-test in.
struct SelfTested<D: Driver> {
    gpu: Gpu<D>,
    width: usize,
    breadth: usize,
    without_fitting: bool,
    /// There is one for each precision, which is set once its first self-test has measured the functions.
    inexact: [OnceLock<Inexact>; 2],
    /// The flags are indexed by part, and then by precision. A test that failed is run again, as it may only
    /// have lacked memory.
    passed: [[AtomicBool; 2]; 4],
}

/// `Part` is a part with kernels of its own. Each is tested apart, so that a run compiles only what it uses.
#[derive(Clone, Copy)]
enum Part {
    Scoring,
    Fitting,
    Arrays,
    Screening,
}

impl<D: Driver> SelfTested<D> {
    fn require(&self, precision: Precision, part: Part) -> Result<Routed<'_>, BackendError> {
        if !self.supports(precision) {
            return Err(BackendError::Unavailable(format!(
                "{} cannot compute in float64; use float32, or the device `cpu`",
                self.name()
            )));
        }
        // The test uses rayon, so waiting for another caller's test could wait for this very thread.
        let passed = &self.passed[part as usize][usize::from(precision == Precision::F64)];
        if !passed.load(Acquire) {
            self.gpu.device.self_test(|| self.test(precision, part))?;
            passed.store(true, Release);
        }
        Ok(self.routed(&self.gpu, precision))
    }

    fn test(&self, precision: Precision, part: Part) -> Result<(), String> {
        // Compiling the test's own formulas would take seconds, and it is the device's functions that go wrong.
        let gpu = Gpu::new(&self.gpu.device, Mode::Interpret);
        let inexact = &self.inexact[usize::from(precision == Precision::F64)];
        if inexact.get().is_none() {
            let measured = Inexact::among(conformance::inexact_operators(&gpu, precision)?);
            inexact.get_or_init(|| measured);
        }
        let routed = self.routed(&gpu, precision);
        match part {
            Part::Scoring => conformance::check_scoring(&routed, precision, Effort::SelfTest),
            Part::Fitting if self.without_fitting => {
                Err(format!("{}: it cannot fit (an injected fault)", self.name()))
            }
            Part::Fitting => conformance::check_fitting(&routed, precision, Effort::SelfTest),
            Part::Arrays => check_arrays(&routed, precision, Effort::SelfTest),
            Part::Screening => {
                let screener = GpuScreener { device: Arc::clone(&gpu.device) };
                conformance::check_enumeration(&screener, Effort::SelfTest)
                    .and_then(|()| conformance::check_evolution(&screener, Effort::SelfTest))
                    .map_err(|fault| format!("{}: {fault}", self.name()))
            }
        }
    }

    fn routed<'a>(&self, gpu: &'a Gpu<D>, precision: Precision) -> Routed<'a> {
        let inexact = self.inexact[usize::from(precision == Precision::F64)].get();
        Routed::new(gpu, inexact.cloned().unwrap_or_default())
    }
}

impl<D: Driver> Backend for SelfTested<D> {
    fn name(&self) -> String {
        self.gpu.name()
    }

    fn supports(&self, precision: Precision) -> bool {
        self.gpu.supports(precision)
    }

    fn error_bound(&self, op: Op, precision: Precision) -> f64 {
        self.routed(&self.gpu, precision).error_bound(op, precision)
    }

    fn may_flush_subnormals(&self) -> bool {
        self.gpu.may_flush_subnormals()
    }

    fn inexact_functions(&self, precision: Precision) -> Vec<Op> {
        self.routed(&self.gpu, precision).inexact_functions(precision)
    }

    fn evaluate(
        &self,
        programs: &[Program],
        columns: &[&[f64]],
        rows: usize,
        precision: Precision,
    ) -> Result<Vec<f64>, BackendError> {
        self.require(precision, Part::Scoring)?.evaluate(programs, columns, rows, precision)
    }

    fn load_for_fitting(
        &self,
        data: Data<'_>,
        precision: Precision,
    ) -> Result<Box<dyn BatchFitter>, BackendError> {
        self.require(precision, Part::Fitting)?.load_for_fitting(data, precision)
    }

    fn arrays(&self) -> Result<&dyn Arrays, BackendError> {
        Ok(self)
    }

    fn population(
        &self,
        stages: &Stages,
        low: &[f64],
        high: &[f64],
    ) -> Result<Option<Box<dyn Population>>, BackendError> {
        self.require(Precision::F64, Part::Scoring)?.population(stages, low, high)
    }

    fn width(&self) -> usize {
        self.width
    }

    fn breadth(&self) -> usize {
        self.breadth
    }

    fn screener(&self) -> Result<Option<Box<dyn Screener>>, BackendError> {
        let screener = GpuScreener { device: Arc::clone(&self.gpu.device) };
        // Its kernels choose their own formulas, so none could be sent to the CPU.
        if !self.inexact_functions(Precision::F32).is_empty() || !screener.has_room()? {
            return Ok(None);
        }
        self.require(Precision::F32, Part::Screening)?;
        Ok(Some(Box::new(screener)))
    }

    fn load(&self, data: Data<'_>, precision: Precision) -> Result<Box<dyn Scorer>, BackendError> {
        self.require(precision, Part::Scoring)?.load(data, precision)
    }
}

impl<D: Driver> Arrays for SelfTested<D> {
    fn room(&self) -> usize {
        self.gpu.arrays.room()
    }

    fn upload(&self, values: Floats<'_>) -> Result<Box<dyn Resident>, ArrayError> {
        // The self-test comes before these arrays fill the device.
        let precision = if matches!(values, Floats::F32(_)) { Precision::F32 } else { Precision::F64 };
        self.require(precision, Part::Arrays)?.upload(values)
    }

    fn launch(&self, pass: &Pass, rows: usize, inputs: &[&dyn Resident]) -> Result<Launched, ArrayError> {
        self.require(pass.precision, Part::Arrays)?.launch(pass, rows, inputs)
    }
}
