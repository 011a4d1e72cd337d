//! What training knows of a processor: it holds examples and weights, and runs many steps of Adam
//! (Kingma and Ba, 2015) in one call.
//!
//! Everything is float32. On one processor a result never depends on the number of threads, nor on
//! how the steps were split between calls.

use evolute_core::{BackendError, mix};
use serde::{Deserialize, Serialize};

use crate::Architecture;

/// `LossFunction` is the loss of a row's outputs `f`, given its target `y`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LossFunction {
    /// This is `(f[0] - y)**2 / 2`, for one output. Its gradient is `f[0] - y`.
    Squared,
    /// This is `-sum(q*log(softmax(f)))`, where `y` is the position of a class and `q[j] = smoothing/outputs
    /// + (1 - smoothing)*(j == y)`. Its gradient is `softmax(f) - q`.
    CrossEntropy {
        /// This is the share of a label that is spread over all the classes.
        smoothing: f32,
    },
}

/// `Examples` holds rows to learn from or to predict. There is at least one.
#[derive(Clone, Copy, Debug)]
pub struct Examples<'a> {
    /// The inputs are stored row by row.
    pub inputs: &'a [f32],
    /// Each row has a target, which in a classification is the position of its class.
    pub targets: &'a [f32],
    /// Each row has a weight. A batch's loss is the sum of weight times loss, over its number of rows.
    pub weights: &'a [f32],
    /// Training minimises this.
    pub loss_function: LossFunction,
}

/// `Adam` holds the settings of Adam that all the steps of a run share.
#[derive(Clone, Copy, Debug)]
pub struct Adam<'a> {
    /// Each weight has a learning rate of its own, which multiplies [`Step::step_size`].
    pub learning_rates: &'a [f32],
    /// Each weight has a decay of its own, which multiplies [`Step::decay`].
    pub decays: &'a [f32],
    /// A step has at most this many rows.
    pub batch: usize,
}

impl Adam<'_> {
    /// A step keeps this share of the gradient's running mean.
    pub const BETA_1: f32 = 0.9;
    /// A step keeps this share of the running mean of the squared gradient.
    pub const BETA_2: f32 = 0.95;
    /// This keeps a step finite where the gradient is 0.
    pub const EPSILON: f32 = 1e-8;
}

/// `Step` is one step of Adam with decoupled weight decay. With `g` the gradient of its batch's loss by
/// weight `i`:
///
/// ```text
/// mean    = BETA_1*mean + (1 - BETA_1)*g
/// square  = BETA_2*square + (1 - BETA_2)*g*g
/// weight -= step_size*learning_rates[i]*mean/(sqrt(square) + EPSILON) + decay*decays[i]*weight
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    /// Its batch has this many rows, from 1 to [`Adam::batch`].
    pub rows: usize,
    /// This is the learning rate, times the present strength of the decay.
    pub decay: f32,
    /// This is the learning rate with Adam's correction for moments that start from 0.
    pub step_size: f32,
}

/// `Parameters` is all that a step changes. Each vector has [`Architecture::size`] numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Parameters {
    /// The weights are laid out as their [`Architecture`] says.
    pub weights: Vec<f32>,
    /// Adam's first moments are the running means of the gradient.
    pub means: Vec<f32>,
    /// Adam's second moments are the running means of the squared gradient.
    pub squares: Vec<f32>,
}

impl Parameters {
    /// Returns `weights` as they are before their first step, with moments of 0.
    pub fn new(weights: Vec<f32>) -> Self {
        Self { means: vec![0.0; weights.len()], squares: vec![0.0; weights.len()], weights }
    }
}

/// `Shifts` moves each example by a few pixels at random, and repeats its edge in the gap.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shifts {
    /// An example moves at most this far up or down, and this far to either side.
    pub most: [usize; 2],
    /// With the example's position, this decides how far.
    pub seed: u64,
}

impl Shifts {
    /// Returns how far from each pixel of `row` the one lies that takes its place.
    pub fn of(self, row: u32) -> [isize; 2] {
        [0, 1].map(|axis| {
            let most = self.most[axis];
            let draw = mix(mix(self.seed, axis as u64), row.into()) % (2 * most as u64 + 1);
            draw as isize - most as isize
        })
    }
}

/// `Trainer` is a processor that trains networks.
pub trait Trainer: Send + Sync {
    /// Returns a name for the user, which starts with `cpu`, `cuda:N` or `opencl:N` and describes the
    /// hardware.
    fn name(&self) -> String;

    /// Returns whether this is the host's own processor, which takes over when a GPU fails.
    fn is_host(&self) -> bool;

    /// Puts the examples where the processor can use them again and again. The CPU reads them in place. The
    /// architecture is a [dense](Architecture::as_dense) one, or passes its [check](Architecture::check).
    fn load<'a>(
        &self,
        architecture: &Architecture,
        examples: Examples<'a>,
        adam: Adam<'_>,
    ) -> Result<Box<dyn LoadedNetwork + 'a>, BackendError>;
}

/// `LoadedNetwork` holds examples and a network that a processor holds. [`LoadedNetwork::write`] comes before
/// all else.
///
/// Rows are named by their positions among the examples, in any order and as often as wanted.
pub trait LoadedNetwork: Send {
    /// Replaces the parameters.
    fn write(&mut self, parameters: &Parameters) -> Result<(), BackendError>;

    /// Returns the present parameters.
    fn read(&mut self) -> Result<Parameters, BackendError>;

    /// Sets the shifts of all that follows. At first there are none, and a row of a table is one pixel and has none.
    fn shift(&mut self, _shifts: Shifts) {}

    /// Runs `steps`, each on the next of `rows`. Together they use all of those.
    fn train(&mut self, rows: &[u32], steps: &[Step]) -> Result<(), BackendError>;

    /// Returns the last layer's values on the first of `rows`, then on the next. There may be any number of
    /// rows. The network must have no normalisation.
    fn outputs(&mut self, rows: &[u32]) -> Result<Vec<f32>, BackendError>;
}
