//! A network for tables: a stack of dense layers, which a list of widths describes and stores.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// `Activation` is the function that follows each hidden layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    /// This is `max(z, 0)`.
    Relu,
    /// This is `tanh(z)`.
    Tanh,
    /// This is `z*tanh(log(1 + exp(z)))`, after Misra (2019).
    Mish,
}

impl Activation {
    /// This lists every activation.
    pub const ALL: [Self; 3] = [Self::Relu, Self::Tanh, Self::Mish];
    /// From here on `mish(z)` is `z` to rounding, so `exp` need see nothing larger.
    pub const MISH_IS_LINEAR: f64 = 20.0;

    /// Returns `relu`, `tanh` or `mish`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Relu => "relu",
            Self::Tanh => "tanh",
            Self::Mish => "mish",
        }
    }

    /// Returns the value and the slope at `z`.
    pub fn at(self, z: f64) -> (f64, f64) {
        match self {
            Self::Relu if z <= 0.0 => (0.0, 0.0),
            Self::Relu => (z, 1.0),
            Self::Tanh => {
                let value = z.tanh();
                (value, 1.0 - value * value)
            }
            Self::Mish => {
                let e = z.min(Self::MISH_IS_LINEAR).exp();
                let n = e * (e + 2.0);
                let r = (n + 2.0).recip();
                (z * (n * r), n * r + 4.0 * z * (e * r) * ((e + 1.0) * r))
            }
        }
    }
}

/// A network multiplies each input by a scale, and then applies its layers in turn. All but the
/// last are followed by the activation.
///
/// Its weights are one vector: the scales, then each layer's matrix and biases.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DenseShape {
    /// These are the numbers of inputs, of units in each hidden layer, and of outputs. There are at least
    /// two, and none is 0.
    pub widths: Vec<usize>,
    /// The activation follows each hidden layer.
    pub activation: Activation,
}

/// `DenseLayer` says where a layer lies among the weights. It computes `z[j] = bias[j] + sum(a[i]*matrix[i*outputs
/// + j])`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DenseLayer {
    /// The layer reads this many values.
    pub inputs: usize,
    /// The layer gives this many values.
    pub outputs: usize,
    /// This holds a row for each input.
    pub matrix: Range<usize>,
    /// These follow the matrix at once, like the row of an input that is always 1.
    pub biases: Range<usize>,
}

impl DenseShape {
    /// Returns the number of inputs, whose scales are the first weights.
    pub fn inputs(&self) -> usize {
        self.widths[0]
    }

    /// Returns the number of outputs.
    pub fn outputs(&self) -> usize {
        self.widths[self.widths.len() - 1]
    }

    /// Returns the layers, first to last.
    pub fn layers(&self) -> Vec<DenseLayer> {
        let mut end = self.inputs();
        let layer = |pair: &[usize]| {
            let matrix = end..end + pair[0] * pair[1];
            end = matrix.end + pair[1];
            DenseLayer { inputs: pair[0], outputs: pair[1], biases: matrix.end..end, matrix }
        };
        self.widths.windows(2).map(layer).collect()
    }

    /// Returns the number of weights.
    pub fn size(&self) -> usize {
        self.inputs() + self.widths.windows(2).map(|pair| (pair[0] + 1) * pair[1]).sum::<usize>()
    }
}
