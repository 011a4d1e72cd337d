//! Neuroevolution: a network whose weights are an optimiser's variables.

use evolute_network::DenseShape;

use crate::{Activation, Error};

/// The layers of a network, which runs for a whole population of weights at once, in float64.
///
/// A member's weights are each layer's matrix, with a row for each input, and then its biases. The
/// points that an [`Optimizer`](crate::Optimizer) asks for are such a population.
///
/// ```
/// use evolute::{Activation, Minimizer, Policy, Variable};
///
/// let policy = Policy::new([2, 3, 1], Activation::Tanh)?;
/// let weights = (0..policy.size()).map(|index| Variable::new(format!("w{index}"), -5.0, 5.0));
/// let mut optimizer = Minimizer::new(weights).max_evaluations(40_000).optimizer()?;
/// let (inputs, xor) = ([0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0], [0.0, 1.0, 1.0, 0.0]);
/// while optimizer.stop().is_none() {
///     let population = optimizer.ask();
///     let outputs = policy.outputs(population, &inputs.repeat(population.len() / policy.size()))?;
///     let error = |outputs: &[f64]| outputs.iter().zip(xor).map(|(f, y)| (f - y).powi(2)).sum();
///     optimizer.tell(outputs.chunks(4).map(error).collect::<Vec<f64>>())?;
/// }
/// assert!(optimizer.result().value < 0.01);
/// # Ok::<(), evolute::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Policy(DenseShape);

impl Policy {
    /// Makes a policy whose `widths` are the numbers of inputs, of units in each hidden layer, and of
    /// outputs. The outputs have no activation.
    pub fn new(widths: impl Into<Vec<usize>>, activation: Activation) -> Result<Self, Error> {
        activation.shape(widths.into()).map(Self)
    }

    /// Returns the number of weights in a member.
    pub fn size(&self) -> usize {
        self.0.size() - self.0.inputs()
    }

    /// Returns whether [`Policy::outputs`] does so many `inputs` on the caller's thread, and touches no pool.
    #[doc(hidden)]
    pub fn is_brief(&self, inputs: usize) -> bool {
        evolute_network::is_single_threaded(&self.0, inputs / self.0.inputs())
    }

    /// Returns the outputs on each row of `inputs`. `weights` has one member after another, and each reads
    /// the same number of rows: the first member the first of them, and so on.
    pub fn outputs(&self, weights: &[f64], inputs: &[f64]) -> Result<Vec<f64>, Error> {
        let size = self.size();
        let width = self.0.inputs();
        if !weights.len().is_multiple_of(size) {
            return Err(Error::Option(format!("{} weights do not make members of {size}", weights.len())));
        }
        let members = weights.len() / size;
        if !inputs.len().is_multiple_of(members * width) {
            return Err(Error::Option(format!(
                "{} inputs do not give each of {members} members the same number of rows of {width}",
                inputs.len()
            )));
        }
        Ok(evolute_network::population(&self.0, weights, inputs))
    }
}
