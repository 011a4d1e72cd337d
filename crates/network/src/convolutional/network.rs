//! A trained convolutional network.

use evolute_core::BackendError;

use super::FrontEnd;
use crate::{Adam, Architecture, Examples, Layer, LossFunction, Parameters, TargetScaling, Trainer};

/// A trained network applies its front end and then its layers, in float32.
#[derive(Clone, Debug, PartialEq)]
pub struct ConvNetwork {
    /// This prepares an example.
    pub front_end: FrontEnd,
    /// It is [folded](Architecture::folded).
    pub architecture: Architecture,
    /// They are laid out as the architecture says.
    pub weights: Vec<f32>,
    /// This takes the last layer's values to the target's units.
    pub target: TargetScaling,
}

impl ConvNetwork {
    /// Returns the prediction, or the score of each class, on each of the `examples`. There is at least one.
    pub fn outputs(&self, examples: &[&[f32]], trainer: &dyn Trainer) -> Result<Vec<f64>, BackendError> {
        let inputs = self.front_end.apply(examples);
        let unused = vec![0.0; examples.len().max(self.weights.len())];
        let (targets, weights) = (&unused[..examples.len()], &unused[..self.weights.len()]);
        let examples =
            Examples { inputs: &inputs, targets, weights: targets, loss_function: LossFunction::Squared };
        let adam = Adam { learning_rates: weights, decays: weights, batch: Layer::GROUP_ROWS };
        let mut loaded = trainer.load(&self.architecture, examples, adam)?;
        loaded.write(&Parameters::new(self.weights.clone()))?;
        let outputs = loaded.outputs(&Vec::from_iter(0..targets.len() as u32))?;
        Ok(outputs
            .into_iter()
            .map(|output| self.target.centre + self.target.spread * f64::from(output))
            .collect())
    }
}
