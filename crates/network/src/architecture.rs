//! A network as a list of layers over tensors.
//!
//! A tensor is stored line by line, with the channels of a pixel together. A signal is an image of one line, and a
//! row of a table is one pixel. All the weights are one vector, with those of each layer in turn.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Activation, DenseShape};

/// This is the size of a tensor for one example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TensorShape {
    /// An image has this many lines, and a signal has one.
    pub height: usize,
    /// A line has this many pixels.
    pub width: usize,
    /// A pixel has this many values.
    pub channels: usize,
}

impl TensorShape {
    /// Returns the shape of one pixel with so many `channels`.
    pub const fn vector(channels: usize) -> Self {
        Self { height: 1, width: 1, channels }
    }

    /// Returns the number of pixels.
    pub const fn pixels(self) -> usize {
        self.height.saturating_mul(self.width)
    }

    /// Returns the number of values.
    pub const fn size(self) -> usize {
        self.pixels().saturating_mul(self.channels)
    }
}

/// A layer makes one tensor of another. Pairs of sizes are down and across.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Layer {
    /// Multiplies each value by a weight of its own. Only a [`DenseShape`] has it.
    Scale,
    /// Its weights are a matrix with a row for each value that it reads, and then the biases.
    Dense {
        /// It gives this many values.
        units: usize,
        /// Outside a [`DenseShape`] this can only be ReLU.
        activation: Option<Activation>,
    },
    /// Its weights are a matrix with a row for each value under the kernel, in their order in a tensor, and then any
    /// biases. The input is taken to be 0 beyond its edges.
    Convolution {
        /// It gives this many channels, which are a multiple of [`Layer::CHANNEL_BLOCK`].
        filters: usize,
        /// Both sides are odd, and the kernel is centred on a pixel.
        kernel: [usize; 2],
        /// The centres are this far apart, from the first pixel on. Only a first layer may skip any.
        stride: [usize; 2],
        /// Whether it has biases and a ReLU. If not, a normalisation supplies those.
        relu: bool,
    },
    /// Keeps the greatest value of each channel in windows that do not overlap. The last ones may be smaller.
    MaxPool {
        /// This is the size of a window.
        size: [usize; 2],
    },
    /// Gives the mean of each channel.
    GlobalAverage,
    /// Brings each channel to a mean of 0 and a variance of 1 over a [group](groups) of a batch's rows, adds a bias,
    /// and applies a ReLU. This is ghost batch normalisation (Hoffer, Hubara and Soudry, 2017), without a learned scale.
    ///
    /// Its weights are the biases, and then a place for each channel's mean and one for its variance. Those are not
    /// read. Their gradient is defined as the batch's statistic, so Adam's first moment is their running mean.
    Normalisation,
    /// Adds the input of an earlier layer.
    Residual {
        /// It skips this many layers.
        span: usize,
    },
}

impl Layer {
    /// Kernels work on this many channels at once.
    pub const CHANNEL_BLOCK: usize = 16;
    /// A normalisation takes its statistics over at most this many rows.
    pub const GROUP_ROWS: usize = 16;
    /// A normalisation adds this to each variance.
    pub const VARIANCE_FLOOR: f32 = 1e-5;

    /// Returns whether a ReLU ends it.
    pub fn has_relu(self) -> bool {
        matches!(
            self,
            Self::Dense { activation: Some(Activation::Relu), .. }
                | Self::Convolution { relu: true, .. }
                | Self::Normalisation
        )
    }

    fn output(self, input: TensorShape) -> TensorShape {
        let shrunk = |[down, across]: [usize; 2], channels| TensorShape {
            height: input.height.div_ceil(down),
            width: input.width.div_ceil(across),
            channels,
        };
        match self {
            Self::Dense { units, .. } => TensorShape::vector(units),
            Self::Convolution { filters, stride, .. } => shrunk(stride, filters),
            Self::MaxPool { size } => shrunk(size, input.channels),
            Self::GlobalAverage => TensorShape::vector(input.channels),
            Self::Scale | Self::Normalisation | Self::Residual { .. } => input,
        }
    }
}

/// Returns the groups of a batch of `rows` rows, which are of nearly equal size.
pub fn groups(rows: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    let size = rows.div_ceil(rows.div_ceil(Layer::GROUP_ROWS));
    (0..rows).step_by(size).map(move |first| first..rows.min(first + size))
}

/// A stage is a layer in its place in a network.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stage {
    /// This is the layer.
    pub layer: Layer,
    /// It reads a tensor of this shape.
    pub input: TensorShape,
    /// It gives a tensor of this shape.
    pub output: TensorShape,
    /// A matrix has a column for each channel of the output. This is empty if the layer has none.
    pub matrix: Range<usize>,
    /// These follow the matrix at once.
    pub biases: Range<usize>,
    /// These are all its weights.
    pub weights: Range<usize>,
}

impl Stage {
    /// Returns the number of values that each output is a weighted sum of.
    pub fn fan_in(&self) -> usize {
        self.matrix.len() / self.output.channels
    }
}

/// An architecture is all of a network but the values of its weights.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Architecture {
    /// The first layer reads a tensor of this shape.
    pub input: TensorShape,
    /// The last of these is dense, and has no activation.
    pub layers: Vec<Layer>,
}

impl Architecture {
    const MOST_LAYERS: usize = 64;
    const MOST_WEIGHTS: usize = 1 << 24;
    /// The tensors of one example hold at most this many values in all.
    const MOST_VALUES: usize = 1 << 23;
    const MOST_PRODUCTS: usize = 1 << 32;
    const LARGEST_KERNEL: usize = 1 << 13;

    /// Returns the layers with their shapes and weights, first to last.
    pub fn stages(&self) -> Vec<Stage> {
        let mut input = self.input;
        let mut start: usize = 0;
        let mut stages = Vec::new();
        for &layer in &self.layers {
            let output = layer.output(input);
            let (fan_in, biases, others) = match layer {
                Layer::Scale => (0, 0, input.size()),
                Layer::Dense { units, .. } => (input.size(), units, 0),
                Layer::Convolution { filters, kernel: [down, across], relu, .. } => {
                    ((down * across).saturating_mul(input.channels), if relu { filters } else { 0 }, 0)
                }
                Layer::Normalisation => (0, input.channels, 2 * input.channels),
                Layer::MaxPool { .. } | Layer::GlobalAverage | Layer::Residual { .. } => (0, 0, 0),
            };
            let matrix = start..start.saturating_add(fan_in.saturating_mul(output.channels));
            let biases = matrix.end..matrix.end.saturating_add(biases);
            let weights = start..biases.end.saturating_add(others);
            start = weights.end;
            stages.push(Stage { layer, input, output, matrix, biases, weights });
            input = output;
        }
        stages
    }

    /// Returns the number of weights.
    pub fn size(&self) -> usize {
        self.stages().last().map_or(0, |stage| stage.weights.end)
    }

    /// Returns the number of outputs.
    pub fn outputs(&self) -> usize {
        self.stages().last().map_or(0, |stage| stage.output.size())
    }

    /// Returns the multiplications of a forward pass on one example.
    pub fn products(&self) -> usize {
        let stages = self.stages();
        let each = stages.iter().map(|stage| stage.matrix.len().saturating_mul(stage.output.pixels()));
        each.fold(0, usize::saturating_add)
    }

    /// Returns the same network as a stack of dense layers, if it is one. Trainers have a faster way with those.
    pub fn as_dense(&self) -> Option<DenseShape> {
        let [Layer::Scale, layers @ ..] = &self.layers[..] else { return None };
        let mut shape = DenseShape { widths: vec![self.input.size()], activation: Activation::Relu };
        for layer in layers {
            let Layer::Dense { units, activation } = *layer else { return None };
            shape.widths.push(units);
            shape.activation = activation.unwrap_or(shape.activation);
        }
        Some(shape)
    }

    /// Refuses a convolutional network that the trainers cannot run, or that is too large.
    pub fn check(&self) -> Result<(), String> {
        if self.layers.len() > Self::MOST_LAYERS || !(1..=Self::MOST_VALUES).contains(&self.input.size()) {
            return Err("its network has too many layers, or an input that is empty or too large".to_owned());
        }
        let is_side = |side: &usize| (1..=Self::MOST_VALUES).contains(side);
        let is_sound = |index: usize| match self.layers[index] {
            Layer::Scale => false,
            Layer::Convolution { filters, kernel, stride, .. } => {
                is_side(&filters)
                    && filters.is_multiple_of(Layer::CHANNEL_BLOCK)
                    && kernel.iter().all(|side| side % 2 == 1 && *side < Self::LARGEST_KERNEL)
                    && stride.iter().all(|step| *step == 1 || (index == 0 && is_side(step)))
            }
            _ if index == 0 => false,
            Layer::Dense { units, activation } => {
                let is_last = index + 1 == self.layers.len();
                let is_hidden =
                    activation == Some(Activation::Relu) && units.is_multiple_of(Layer::CHANNEL_BLOCK);
                // The gradient of a convolution's output has a border, which a dense layer cannot write around.
                let follows_convolution = matches!(self.layers[index - 1], Layer::Convolution { .. });
                is_side(&units)
                    && !follows_convolution
                    && if is_last { activation.is_none() } else { is_hidden }
            }
            Layer::MaxPool { size } => size.iter().all(is_side),
            Layer::Residual { span } => (1..index).contains(&span),
            Layer::GlobalAverage | Layer::Normalisation => true,
        };
        if let Some(index) = (0..self.layers.len()).find(|&index| !is_sound(index)) {
            return Err(format!("layer {} of its network is not one that can stand there", index + 1));
        }
        let stages = self.stages();
        let is_matched = |(index, stage): (usize, &Stage)| match stage.layer {
            Layer::Residual { span } => stages[index - span].input == stage.input,
            _ => true,
        };
        if !matches!(self.layers.last(), Some(Layer::Dense { .. }))
            || !stages.iter().enumerate().all(is_matched)
        {
            return Err("the layers of its network do not fit together".to_owned());
        }
        let values = self.values().iter().map(|placement| placement.size()).fold(0, usize::saturating_add);
        if self.size() > Self::MOST_WEIGHTS
            || values > Self::MOST_VALUES
            || self.products() > Self::MOST_PRODUCTS
        {
            return Err(format!(
                "its network is too large: the limits are {} weights, and for one example {} values and {} multiplications",
                Self::MOST_WEIGHTS,
                Self::MOST_VALUES,
                Self::MOST_PRODUCTS
            ));
        }
        Ok(())
    }

    /// Returns the network to predict with, in which each normalisation has become part of the convolution before it.
    /// Only pooling may stand between the two, which commutes with a positive scale, a bias and a ReLU.
    pub fn folded(&self) -> Self {
        let is_kept = |layer: &&Layer| **layer != Layer::Normalisation;
        let fold = |(index, layer): (usize, &Layer)| match *layer {
            Layer::Normalisation => None,
            Layer::Convolution { filters, kernel, stride, .. } => {
                Some(Layer::Convolution { filters, kernel, stride, relu: true })
            }
            Layer::Residual { span } => Some(Layer::Residual {
                span: self.layers[index - span..index].iter().filter(is_kept).count(),
            }),
            layer => Some(layer),
        };
        Self { input: self.input, layers: self.layers.iter().enumerate().filter_map(fold).collect() }
    }

    /// Returns the weights of the [folded](Self::folded) network. `statistics` is laid out as the `weights` are, and has the
    /// means and the variances in their places.
    pub fn folded_weights(&self, weights: &[f32], statistics: &[f32]) -> Vec<f32> {
        let mut folded: Vec<f32> = Vec::new();
        let mut last_matrix = 0;
        for Stage { layer, output, matrix, biases, weights: all, .. } in self.stages() {
            if layer != Layer::Normalisation {
                if !matrix.is_empty() {
                    last_matrix = folded.len();
                }
                folded.extend(&weights[all]);
                continue;
            }
            let (means, variances) = statistics[biases.end..all.end].split_at(output.channels);
            let scales = Vec::from_iter(
                variances.iter().map(|variance| (variance + Layer::VARIANCE_FLOOR).sqrt().recip()),
            );
            for row in folded[last_matrix..].chunks_mut(output.channels) {
                row.iter_mut().zip(&scales).for_each(|(weight, scale)| *weight *= scale);
            }
            folded.extend(
                weights[biases]
                    .iter()
                    .zip(means)
                    .zip(&scales)
                    .map(|((bias, mean), scale)| bias - mean * scale),
            );
        }
        folded
    }
}

impl From<&DenseShape> for Architecture {
    fn from(shape: &DenseShape) -> Self {
        let last = shape.widths.len() - 1;
        let dense = |index: usize| Layer::Dense {
            units: shape.widths[index],
            activation: (index < last).then_some(shape.activation),
        };
        let layers = [Layer::Scale].into_iter().chain((1..=last).map(dense)).collect();
        Self { input: TensorShape::vector(shape.inputs()), layers }
    }
}
