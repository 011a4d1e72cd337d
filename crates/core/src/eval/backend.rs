//! What algorithms know of a processor: it runs batches of programs over rows.
//!
//! On one backend a program's result depends on the program and the data alone: never on the
//! number of threads, the rest of the batch, or how the work was split.

use crate::{Arrays, Fit, Loss, Op, Population, Program, Scaling, Stages};

/// The floating-point type in which programs run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    /// float32
    F32,
    /// float64
    F64,
}

impl Precision {
    /// The gap between 1 and the next number.
    pub const fn epsilon(self) -> f64 {
        match self {
            Precision::F32 => f32::EPSILON as f64,
            Precision::F64 => f64::EPSILON,
        }
    }

    /// The smallest positive number that has all its digits.
    pub const fn smallest_normal(self) -> f64 {
        match self {
            Precision::F32 => f32::MIN_POSITIVE as f64,
            Precision::F64 => f64::MIN_POSITIVE,
        }
    }

    /// The nearest number of this precision.
    pub const fn round(self, value: f64) -> f64 {
        match self {
            Precision::F32 => value as f32 as f64,
            Precision::F64 => value,
        }
    }
}

/// Rows to score against. There is at least one, and every slice has the target's length.
#[derive(Clone, Copy, Debug)]
pub struct Data<'a> {
    /// A slice for each input, of which there may be none, and then for each column of the loss.
    pub columns: &'a [&'a [f64]],
    /// The finite values to predict.
    pub target: &'a [f64],
    /// A positive, finite weight for each row, if the rows do not count alike.
    pub weights: Option<&'a [f64]>,
    /// What a wrong prediction costs.
    pub loss: &'a Loss,
}

impl<'a> Data<'a> {
    /// The columns, without those that only the loss reads.
    pub fn inputs(&self) -> &'a [&'a [f64]] {
        &self.columns[..self.columns.len() - self.loss.columns()]
    }
}

/// How a GPU runs the formulas that it scores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Whichever should be faster for the batch.
    #[default]
    Auto,
    /// One kernel reads each formula's instructions.
    Interpret,
    /// The formulas become kernel source, which is compiled.
    Compile,
}

/// Why a backend could not do its work.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum BackendError {
    /// The device is not there, or cannot do what was asked. The text says how to get it.
    #[error("{0}")]
    Unavailable(String),
    /// The device or its driver failed.
    #[error("{0}")]
    Failed(String),
}

/// A processor.
///
/// Programs read only columns that the data has; a backend may panic otherwise.
pub trait Backend: Send + Sync {
    /// Starts with `cpu`, `cuda:N` or `opencl:N`, and goes on to describe the hardware.
    fn name(&self) -> String;

    /// Whether it computes on the caller's own cores. Only the CPU backend does: a device is not the host even
    /// where its driver runs on the CPU, or passes some formulas to it.
    fn is_host(&self) -> bool {
        false
    }

    /// Whether it can compute in `precision`.
    fn supports(&self, precision: Precision) -> bool;

    /// The stated bound on the error of `op`, in units of the last place of its result.
    fn error_bound(&self, op: Op, precision: Precision) -> f64;

    /// Whether it may take a subnormal argument or result for zero.
    fn may_flush_subnormals(&self) -> bool {
        false
    }

    /// The functions that missed their bounds when it was first used in `precision`. It passes
    /// every formula that needs one of them to the CPU.
    fn inexact_functions(&self, _precision: Precision) -> Vec<Op> {
        Vec::new()
    }

    /// The value of each program on each of `rows` rows: all of the first program's, then the next's.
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

    /// How many formulas it takes to keep the processor busy fitting: 1 for a CPU, whatever its
    /// threads. A search sizes itself by this, so it depends on the hardware alone.
    fn width(&self) -> usize {
        1
    }

    /// A population between the bounds `low` and `high` that stays in the processor's own memory,
    /// if it has any, and on which it computes `stages` in float64.
    fn population(
        &self,
        _stages: &Stages,
        _low: &[f64],
        _high: &[f64],
    ) -> Result<Option<Box<dyn Population>>, BackendError> {
        Ok(None)
    }

    /// Its work on whole arrays.
    fn arrays(&self) -> Result<&dyn Arrays, BackendError> {
        Err(BackendError::Unavailable(format!("{} cannot run kernels on arrays", self.name())))
    }
}

/// Data that a backend holds. A program that is not finite on every row has an infinite loss.
pub trait Scorer: Send + Sync {
    /// Each program's weighted mean loss.
    fn losses(&self, programs: &[Program]) -> Result<Vec<f64>, BackendError>;

    /// Each program's least-squares scale and offset, and the squared error with them.
    fn scalings(&self, programs: &[Program]) -> Result<Vec<Scaling>, BackendError>;
}

/// Data that a backend holds, to which it fits the constants of many formulas at once.
pub trait BatchFitter: Send + Sync {
    /// Runs each fit. No formula holds a defined operator.
    fn fit(&self, fits: &mut [Fit]) -> Result<(), BackendError>;
}
