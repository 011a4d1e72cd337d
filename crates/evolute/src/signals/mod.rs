//! Signals or images of one shape, which a convolutional network reads in place of a table.
//!
//! They come from memory, or from a [`folder`] of [`images`] or [`sounds`].

mod folder;
mod images;
mod sounds;

use std::sync::Arc;

use evolute_network::TensorShape;
use evolute_table::{Labels, MOST_LABELS};
use rayon::prelude::*;

use crate::Error;

/// One example has at most this many values, and all of them together this many.
const MOST_VALUES: usize = 1 << 22;
const MOST_VALUES_IN_ALL: usize = 1 << 30;

/// Examples of one shape in float32, which may have a class or a number each to learn from.
///
/// ```
/// use evolute::{Cnn, Device, Learner, Signals};
///
/// let wave = |index: usize| (0..64).map(move |at| ((at + index) as f32 * [0.3, 0.9][index % 2]).sin());
/// let signals = Signals::new((0..40).flat_map(wave).collect(), &[64])?
///     .with_labels("pitch", (0..40).map(|index| ["low", "high"][index % 2]))?;
/// let model = Learner::new(Cnn::default()).generations(30).run_signals(&signals)?.model;
/// let outputs = model.predict_signals(&Signals::new(wave(100).collect(), &[64])?, Device::Cpu)?;
/// assert_eq!(model.classes()[outputs.likeliest(2)[0] as usize], "low");
/// # Ok::<(), evolute::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Signals {
    pub(crate) shape: TensorShape,
    values: Arc<Vec<f32>>,
    /// Only sound files say this.
    pub(crate) sample_rate: Option<u32>,
    pub(crate) target: Option<Target>,
    pub(crate) weights: Option<Vec<f64>>,
    /// This is the path that they were read from.
    pub(crate) source: Option<String>,
    files: Vec<String>,
    notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub name: String,
    /// A regression has none.
    pub classes: Vec<String>,
    /// Each example has a value, or the position of its class.
    pub values: Vec<f64>,
}

impl Signals {
    /// Takes the `values` of one example after another. The `shape` of each is its samples, its height and width, or its
    /// height, width and channels. An image is stored line by line, with the channels of a pixel together.
    pub fn new(values: Vec<f32>, shape: &[usize]) -> Result<Self, Error> {
        Self::of(values, tensor_shape(shape)?)
    }

    pub(crate) fn of(values: Vec<f32>, shape: TensorShape) -> Result<Self, Error> {
        if values.is_empty() || !values.len().is_multiple_of(shape.size()) {
            return Err(Error::Table(format!(
                "{} numbers do not make examples of {}",
                values.len(),
                spelled(shape)
            )));
        }
        let values = Arc::new(values);
        Ok(Self {
            shape,
            values,
            sample_rate: None,
            target: None,
            weights: None,
            source: None,
            files: Vec::new(),
            notes: Vec::new(),
        })
    }

    /// Gives each example a class. `name` says what those are.
    pub fn with_labels(
        self,
        name: impl Into<String>,
        labels: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, Error> {
        let Labels { names, codes } =
            Labels::at_most(MOST_LABELS, labels.into_iter().map(Some)).ok_or_else(|| {
                Error::Table(format!("there are over {MOST_LABELS} classes, which is the limit"))
            })?;
        self.check_count("labels", codes.len())?;
        Ok(Self { target: Some(Target { name: name.into(), classes: names, values: codes }), ..self })
    }

    /// Gives each example a number to predict. `name` says what those are.
    pub fn with_targets(self, name: impl Into<String>, values: Vec<f64>) -> Result<Self, Error> {
        const LARGEST: f64 = 1e140;
        self.check_count("targets", values.len())?;
        if let Some(index) = values.iter().position(|value| value.is_nan() || value.abs() > LARGEST) {
            return Err(Error::Table(format!(
                "the target at index {index} is {:e}, and must be within {LARGEST:e} of 0",
                values[index]
            )));
        }
        Ok(Self { target: Some(Target { name: name.into(), classes: Vec::new(), values }), ..self })
    }

    /// Gives each example a weight in the loss.
    pub fn with_weights(self, weights: Vec<f64>) -> Result<Self, Error> {
        self.check_count("weights", weights.len())?;
        if let Some(index) = weights.iter().position(|weight| !(0.0..=f64::MAX).contains(weight)) {
            return Err(Error::Table(format!(
                "the weight at index {index} is {}, and must be 0 or above",
                weights[index]
            )));
        }
        Ok(Self { weights: Some(weights), ..self })
    }

    fn check_count(&self, what: &str, count: usize) -> Result<(), Error> {
        if count == self.count() {
            return Ok(());
        }
        Err(Error::Table(format!("there are {count} {what} for {} examples", self.count())))
    }

    /// Returns the number of examples.
    pub fn count(&self) -> usize {
        self.values.len() / self.shape.size()
    }

    /// Returns the path of each example within the folder that they were read from, if they were.
    pub fn files(&self) -> &[String] {
        &self.files
    }

    /// Returns a line for each thing that reading changed or left out.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    pub(crate) fn example(&self, index: usize) -> &[f32] {
        &self.values[index * self.shape.size()..][..self.shape.size()]
    }

    /// Returns what messages call an example.
    pub(crate) fn name_of(&self, index: usize) -> String {
        self.files.get(index).cloned().unwrap_or_else(|| format!("index {index}"))
    }

    /// Returns whether each example's values are all finite.
    pub(crate) fn are_finite(&self) -> Vec<bool> {
        let is_finite = |example: &[f32]| example.iter().fold(true, |all, value| all & value.is_finite());
        self.values.par_chunks(self.shape.size()).map(is_finite).collect()
    }
}

/// Reads a shape as [`Signals::new`] takes it.
pub(crate) fn tensor_shape(sides: &[usize]) -> Result<TensorShape, Error> {
    let shape = match *sides {
        [width] => TensorShape { height: 1, width, channels: 1 },
        [height, width] => TensorShape { height, width, channels: 1 },
        [height, width, channels] => TensorShape { height, width, channels },
        _ => {
            return Err(Error::Option(format!(
                "a shape has samples, or a height and a width and perhaps channels, and this has {} numbers",
                sides.len()
            )));
        }
    };
    if !(1..=MOST_VALUES).contains(&shape.size()) {
        return Err(Error::Option(format!(
            "an example must have from 1 to {MOST_VALUES} values, and its shape is {}",
            spelled(shape)
        )));
    }
    Ok(shape)
}

/// Returns the fewest numbers that [`tensor_shape`] reads as this `shape`.
pub(crate) fn sides(shape: TensorShape) -> Vec<usize> {
    match shape {
        TensorShape { height: 1, width, channels: 1 } => vec![width],
        TensorShape { height, width, channels: 1 } => vec![height, width],
        TensorShape { height, width, channels } => vec![height, width, channels],
    }
}

/// Returns a shape as the command takes it: `28x28`.
pub(crate) fn spelled(shape: TensorShape) -> String {
    Vec::from_iter(sides(shape).iter().map(usize::to_string)).join("x")
}
