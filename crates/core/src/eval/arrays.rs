//! Formulas over whole arrays, fused into one pass.
//!
//! A processor holds arrays and runs a [`Pass`] over them. Everything else is written once, here:
//! strides, conversion, chunks for arrays larger than the device, and the order of reductions.

use std::any::Any;

use crate::{BackendError, Floats, FloatsMut, Op, Precision, Steps, View};

/// A processor reduces each run of this many rows to one number, and [`Reduction::of`] does the
/// rest. So no result depends on threads, or on the memory that a device has free.
pub const REDUCED_ROWS: usize = 4096;

/// A reduction is a way to make one number of many. Each passes NaN on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// This is written `sum(...)`.
    Sum,
    /// This is written `min(...)`.
    Min,
    /// This is written `max(...)`.
    Max,
}

impl Reduction {
    /// Returns the operator that joins two values.
    pub const fn op(self) -> Op {
        match self {
            Reduction::Sum => Op::Add,
            Reduction::Min => Op::Min,
            Reduction::Max => Op::Max,
        }
    }

    /// Returns the result on no values.
    pub const fn identity(self) -> f64 {
        match self {
            Reduction::Sum => 0.0,
            Reduction::Min => f64::INFINITY,
            Reduction::Max => f64::NEG_INFINITY,
        }
    }

    /// Joins `values` in pairs, so that the error of a sum grows with the logarithm of their number.
    pub fn of(self, values: &[f64]) -> f64 {
        match values {
            [] => self.identity(),
            [only] => *only,
            _ => {
                let (left, right) = values.split_at(values.len() / 2);
                self.op().value([self.of(left), self.of(right), 0.0])
            }
        }
    }
}

/// A pass says what to compute on each row.
#[derive(Clone, Debug, PartialEq)]
pub struct Pass {
    /// Its columns are the input arrays and then the scalars. It has at least one output.
    pub steps: Steps,
    /// These numbers are the same on every row. They may change from call to call, so they never belong in
    /// compiled code, and they need not be finite.
    pub scalars: Vec<f64>,
    /// These say what becomes of each of the last outputs. Those before them are arrays.
    pub reductions: Vec<Reduction>,
    /// This is the type of every step and output array.
    pub precision: Precision,
}

impl Pass {
    /// Returns how many arrays it takes. There may be none, and some may never be read.
    pub fn inputs(&self) -> usize {
        self.steps.columns - self.scalars.len()
    }

    /// Returns how many arrays it gives.
    pub fn outputs(&self) -> usize {
        self.steps.outputs.len() - self.reductions.len()
    }

    /// Returns the result of each reduction, from its result on each run of [`REDUCED_ROWS`].
    pub fn totals(&self, partials: &[Vec<f64>]) -> Vec<f64> {
        self.reductions.iter().zip(partials).map(|(reduction, partials)| reduction.of(partials)).collect()
    }
}

/// This says why a processor could not work on arrays.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ArrayError {
    /// Fewer rows at a time might fit.
    #[error("the device has too little free memory for these arrays")]
    OutOfMemory,
    /// The processor failed for another reason.
    #[error(transparent)]
    Backend(#[from] BackendError),
}

/// A resident array lies in a processor's memory, and is freed when it is dropped. Its maker downcasts it
/// through [`Any`].
pub trait Resident: Any + Send + Sync {
    /// Copies it to `values`, which has its length and precision.
    fn download(&self, values: FloatsMut<'_>) -> Result<(), ArrayError>;
}

/// This is what [`Arrays::launch`] gives.
pub struct Launched {
    /// These are the output arrays.
    pub arrays: Vec<Box<dyn Resident>>,
    /// Each reduction has a result for each run of [`REDUCED_ROWS`], the last of which may be short. A sum
    /// adds at most 64 values in a row before it goes on in pairs or in float64.
    pub partials: Vec<Vec<f64>>,
}

/// A processor works on whole arrays through this trait. There is always at least one row.
pub trait Arrays: Send + Sync {
    /// Returns the bytes of arrays to try on the device at a time. Each may take all of them.
    fn room(&self) -> usize;

    /// Copies `values` to the device.
    fn upload(&self, values: Floats<'_>) -> Result<Box<dyn Resident>, ArrayError>;

    /// Runs `pass` on `inputs`, which this processor made, each with `rows` rows of the pass's precision.
    fn launch(&self, pass: &Pass, rows: usize, inputs: &[&dyn Resident]) -> Result<Launched, ArrayError>;

    /// Runs `pass` on arrays in the host's memory, a chunk at a time, and gives the reductions.
    /// Each of `outputs` has `rows` rows of the pass's precision.
    fn stream(
        &self,
        pass: &Pass,
        rows: usize,
        inputs: &[View<'_>],
        outputs: &mut [FloatsMut<'_>],
    ) -> Result<Vec<f64>, ArrayError> {
        /// This bounds the host's copy of a strided input, and the length of a launch.
        const MAX_RUNS: usize = 2048;
        let value = if pass.precision == Precision::F32 { size_of::<f32>() } else { size_of::<f64>() };
        let run = (inputs.len() + pass.steps.outputs.len()) * value * REDUCED_ROWS;
        let mut runs = (self.room() / run).clamp(1, MAX_RUNS);
        let mut first = 0;
        let mut partials = vec![Vec::new(); pass.reductions.len()];
        while first < rows {
            let chunk = first..rows.min(first + runs * REDUCED_ROWS);
            let mut attempt = || {
                let upload = |view: &View<'_>| view.packed(chunk.clone(), pass.precision, |v| self.upload(v));
                let uploaded = inputs.iter().map(upload).collect::<Result<Vec<_>, _>>()?;
                let uploaded: Vec<&dyn Resident> = uploaded.iter().map(AsRef::as_ref).collect();
                let launched = self.launch(pass, chunk.len(), &uploaded)?;
                for (array, output) in launched.arrays.iter().zip(outputs.iter_mut()) {
                    array.download(output.rows(chunk.clone()))?;
                }
                Ok(launched.partials)
            };
            match attempt() {
                Ok(more) => {
                    partials.iter_mut().zip(more).for_each(|(partials, more)| partials.extend(more));
                    first = chunk.end;
                }
                Err(ArrayError::OutOfMemory) if chunk.len() > REDUCED_ROWS => {
                    runs = chunk.len().div_ceil(REDUCED_ROWS) / 2;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(pass.totals(&partials))
    }
}
