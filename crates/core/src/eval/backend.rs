//! What algorithms know of a processor: it runs batches of programs over rows.
//!
//! On one backend a program's result depends on the program and the data alone: never on the
//! number of threads, the rest of the batch, or how the work was split.

use crate::islands::Screener;
use crate::{Arrays, Data, Fit, Op, Population, Program, Scaling, Stages};

/// A precision is the floating-point type in which programs run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    /// This is float32.
    F32,
    /// This is float64.
    F64,
}

impl Precision {
    /// Returns the gap between 1 and the next number.
    pub const fn epsilon(self) -> f64 {
        match self {
            Precision::F32 => f32::EPSILON as f64,
            Precision::F64 => f64::EPSILON,
        }
    }

    /// Returns the smallest positive number that has all its digits.
    pub const fn smallest_normal(self) -> f64 {
        match self {
            Precision::F32 => f32::MIN_POSITIVE as f64,
            Precision::F64 => f64::MIN_POSITIVE,
        }
    }

    /// Returns the largest finite number.
    pub const fn largest(self) -> f64 {
        match self {
            Precision::F32 => f32::MAX as f64,
            Precision::F64 => f64::MAX,
        }
    }

    /// Returns the nearest number of this precision.
    pub const fn round(self, value: f64) -> f64 {
        match self {
            Precision::F32 => value as f32 as f64,
            Precision::F64 => value,
        }
    }
}

/// A mode says how a GPU runs the formulas that it scores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// The GPU takes whichever way should be faster for the batch.
    #[default]
    Auto,
    /// One kernel reads each formula's instructions.
    Interpret,
    /// The formulas become kernel source, which is compiled.
    Compile,
}

/// This says why a backend could not do its work.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum BackendError {
    /// The device is not there, or cannot do what was asked. The text says how to get it.
    #[error("{0}")]
    Unavailable(String),
    /// The device or its driver failed.
    #[error("{0}")]
    Failed(String),
}

/// A backend is a processor that runs batches of programs over rows.
///
/// Programs read only columns that the data has; a backend may panic otherwise.
pub trait Backend: Send + Sync {
    /// Starts with `cpu`, `cuda:N` or `opencl:N`, and goes on to describe the hardware.
    fn name(&self) -> String;

    /// Says whether it computes on the caller's own cores. Only the CPU backend does: a device is not the
    /// host even where its driver runs on the CPU, or passes some formulas to it.
    fn is_host(&self) -> bool {
        false
    }

    /// Says whether it can compute in `precision`.
    fn supports(&self, precision: Precision) -> bool;

    /// Returns the stated bound on the error of `op`, in units of the last place of its result.
    fn error_bound(&self, op: Op, precision: Precision) -> f64;

    /// Says whether it may take a subnormal argument or result for zero.
    fn may_flush_subnormals(&self) -> bool {
        false
    }

    /// Returns the functions that missed their bounds when it was first used in `precision`. It passes every
    /// formula that needs one of them to the CPU.
    fn inexact_functions(&self, _precision: Precision) -> Vec<Op> {
        Vec::new()
    }

    /// Returns the value of each program on each of `rows` rows: all of the first program's, then the next's.
    fn evaluate(
        &self,
        programs: &[Program],
        columns: &[&[f64]],
        rows: usize,
        precision: Precision,
    ) -> Result<Vec<f64>, BackendError>;

    /// Copies `data` to where the processor can score programs on it again and again.
    fn load(&self, data: Data<'_>, precision: Precision) -> Result<Box<dyn Scorer>, BackendError>;

    /// Copies `data` to where the processor can fit constants to it again and again.
    fn load_for_fitting(
        &self,
        data: Data<'_>,
        precision: Precision,
    ) -> Result<Box<dyn BatchFitter>, BackendError>;

    /// Returns how many formulas it takes to keep the processor busy fitting: 1 for a CPU, whatever its
    /// threads. A search sizes itself by this, so it depends on the hardware alone.
    fn width(&self) -> usize {
        1
    }

    /// Returns how many [islands of programs](crate::islands) it evolves at once. It is 0 for a CPU, which has no time to
    /// spare for them. It too depends on the hardware alone.
    fn breadth(&self) -> usize {
        0
    }

    /// Returns what screens formulas on it by the million, unless it cannot be trusted with that.
    fn screener(&self) -> Result<Option<Box<dyn Screener>>, BackendError> {
        Ok(None)
    }

    /// Makes a population between the bounds `low` and `high` that stays in the processor's own memory, if it
    /// has any, and on which it computes `stages` in float64.
    fn population(
        &self,
        _stages: &Stages,
        _low: &[f64],
        _high: &[f64],
    ) -> Result<Option<Box<dyn Population>>, BackendError> {
        Ok(None)
    }

    /// Returns its work on whole arrays.
    fn arrays(&self) -> Result<&dyn Arrays, BackendError> {
        Err(BackendError::Unavailable(format!("{} cannot run kernels on arrays", self.name())))
    }
}

/// A scorer holds data on a backend. A program that is not finite on every row has an infinite loss.
pub trait Scorer: Send + Sync {
    /// Returns each program's weighted mean loss.
    fn losses(&self, programs: &[Program]) -> Result<Vec<f64>, BackendError>;

    /// Returns each program's least-squares scale and offset, and the squared error with them.
    fn scalings(&self, programs: &[Program]) -> Result<Vec<Scaling>, BackendError>;
}

/// A batch fitter holds data on a backend, and fits the constants of many formulas to it at once.
pub trait BatchFitter: Send + Sync {
    /// Runs each fit. No formula holds a defined operator.
    fn fit(&self, fits: &mut [Fit]) -> Result<(), BackendError>;
}
