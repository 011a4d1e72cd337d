//! What training knows of a processor: it holds examples and weights, and runs many steps of Adam
//! (Kingma and Ba, 2015) in one call.
//!
//! Everything is float32. On one processor a result never depends on the number of threads, nor on
//! how the steps were split between calls.

use evolute_core::BackendError;
use serde::{Deserialize, Serialize};

use crate::Shape;

/// What a row's outputs `f` cost, given its target `y`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Objective {
    /// `(f[0] - y)**2 / 2`, for one output. Its slope is `f[0] - y`.
    Squared,
    /// `-sum(q*log(softmax(f)))`, where `y` is the position of a class and
    /// `q[j] = smoothing/outputs + (1 - smoothing)*(j == y)`. Its slope is `softmax(f) - q`.
    CrossEntropy {
        /// The share of a label that is spread over all the classes.
        smoothing: f32,
    },
}

/// Rows to learn from or to predict. There is at least one.
#[derive(Clone, Copy, Debug)]
pub struct Examples<'a> {
    /// The first row's inputs, then the next's.
    pub inputs: &'a [f32],
    /// One for each row.
    pub targets: &'a [f32],
    /// One for each row. A batch's loss is the sum of weight times cost, over its number of rows.
    pub weights: &'a [f32],
    /// The cost.
    pub objective: Objective,
}

/// What all the steps of a run share.
#[derive(Clone, Copy, Debug)]
pub struct Adam<'a> {
    /// For each weight, a factor on its learning rate.
    pub paces: &'a [f32],
    /// For each weight, its decoupled decay.
    pub decays: &'a [f32],
    /// The most rows in a step.
    pub batch: usize,
}

impl Adam<'_> {
    /// What a step keeps of the gradient's running mean.
    pub const BETA_1: f32 = 0.9;
    /// What it keeps of the running mean of its square.
    pub const BETA_2: f32 = 0.95;
    /// Keeps a step finite.
    pub const EPSILON: f32 = 1e-8;
}

/// One step. With `g` the slope of its batch's loss along a weight:
///
/// ```text
/// mean    = BETA_1*mean + (1 - BETA_1)*g
/// square  = BETA_2*square + (1 - BETA_2)*g*g
/// weight -= corrected*pace*mean/(sqrt(square) + EPSILON) + rate*decay*weight
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    /// How many rows its batch has, from 1 to [`Adam::batch`].
    pub rows: usize,
    /// The learning rate, times the present strength of the decay.
    pub rate: f32,
    /// The learning rate with Adam's correction for moments that start from 0.
    pub corrected: f32,
}

/// All that a step changes. Each vector has [`Shape::size`] numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Parameters {
    /// The weights.
    pub weights: Vec<f32>,
    /// The running mean of the gradient.
    pub means: Vec<f32>,
    /// The running mean of its square.
    pub squares: Vec<f32>,
}

impl Parameters {
    /// `weights` before their first step.
    pub fn new(weights: Vec<f32>) -> Self {
        Self { means: vec![0.0; weights.len()], squares: vec![0.0; weights.len()], weights }
    }
}

/// A processor that trains networks.
pub trait Trainer: Send + Sync {
    /// Starts with `cpu`, `cuda:N` or `opencl:N`, and goes on to describe the hardware.
    fn name(&self) -> String;

    /// Puts the examples where the processor can use them again and again. The CPU reads them in place.
    fn load<'a>(
        &self,
        shape: &Shape,
        examples: Examples<'a>,
        adam: Adam<'_>,
    ) -> Result<Box<dyn Loaded + 'a>, BackendError>;
}

/// Examples and a network that a processor holds. [`Loaded::write`] comes before all else.
///
/// Rows are named by their positions among the examples, in any order and as often as wanted.
pub trait Loaded: Send {
    /// Replaces the parameters.
    fn write(&mut self, parameters: &Parameters) -> Result<(), BackendError>;

    /// The parameters.
    fn read(&mut self) -> Result<Parameters, BackendError>;

    /// Runs `steps`, each on the next of `rows`. Together they use all of those.
    fn train(&mut self, rows: &[u32], steps: &[Step]) -> Result<(), BackendError>;

    /// The last layer's values on the first of `rows`, then on the next. There may be any number of rows.
    fn outputs(&mut self, rows: &[u32]) -> Result<Vec<f32>, BackendError>;
}
