//! The options of each kind of black box.

use evolute_neighbours::Metric;
use evolute_network::DenseShape;
use serde::{Deserialize, Serialize};

use crate::Kind;

const MOST_HIDDEN_LAYERS: usize = 32;
/// Training holds about ten copies of the weights.
const MOST_WEIGHTS: usize = 1 << 24;

/// A kind of black box, with its options.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// A multilayer network.
    Mlp(Mlp),
    /// A convolutional network.
    Cnn(Cnn),
    /// The nearest rows.
    Knn(Knn),
}

/// The options of a network. The defaults are meant to need no tuning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Mlp {
    /// The units in each hidden layer: two layers of 128.
    pub hidden: Vec<usize>,
    /// What follows each of them: Mish.
    pub activation: Activation,
    /// The highest learning rate: 0.03. That of a matrix is divided by the root of its number of inputs.
    pub learning_rate: f64,
    /// The most rows in a step. By default it is from 32 to 256, by the size of the table.
    pub batch_size: Option<usize>,
    /// The share of the rows that is held out to choose the best epoch, from 0 to 0.5. By default it is
    /// a fifth of a small table, and less of a large one.
    pub validation: Option<f64>,
}

/// The options of a convolutional network, for signals and images. The defaults are meant to need no tuning.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Cnn {
    /// What the inputs of a table's row make, as in [`Signals::new`](crate::Signals::new). By default they are one signal.
    pub shape: Vec<usize>,
    /// The samples in a second, if the signals are sounds. WAV files say it themselves.
    pub sample_rate: Option<u32>,
    /// Whether the network reads a log-mel spectrogram. By default it does for sounds and other long waveforms.
    pub log_mel: Option<bool>,
    /// The filters of the first layer, which are a multiple of 16. By default they are chosen from the data and the time.
    pub filters: Option<usize>,
    /// The most examples in a step. By default it is from 32 to 128, by their number.
    pub batch_size: Option<usize>,
    /// The share of the examples that is held out, from 0 to 0.5. By default it is a tenth, and at most 2,000 of them.
    pub validation: Option<f64>,
}

/// The options of a model that predicts from the nearest training rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Knn {
    /// How many rows vote. By default it is the number with the least leave-one-out error.
    pub neighbours: Option<usize>,
    /// How far apart rows are: Euclidean.
    pub metric: Metric,
    /// Whether each column is first divided by its standard deviation, as it is by default.
    pub scaled: bool,
    /// Whether a vote counts as 1 over its distance. By default all count alike.
    pub by_distance: bool,
}

/// The function that follows each hidden layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Activation {
    /// It computes `z*tanh(log(1 + exp(z)))`.
    #[default]
    Mish,
    /// It computes `max(z, 0)`.
    Relu,
    /// It computes `tanh(z)`.
    Tanh,
}

impl Method {
    /// Returns the kind of model that it gives.
    pub fn kind(&self) -> Kind {
        match self {
            Method::Mlp(_) => Kind::Mlp,
            Method::Cnn(_) => Kind::Cnn,
            Method::Knn(_) => Kind::Knn,
        }
    }
}

impl From<Mlp> for Method {
    fn from(options: Mlp) -> Self {
        Method::Mlp(options)
    }
}

impl From<Cnn> for Method {
    fn from(options: Cnn) -> Self {
        Method::Cnn(options)
    }
}

impl From<Knn> for Method {
    fn from(options: Knn) -> Self {
        Method::Knn(options)
    }
}

impl Default for Mlp {
    fn default() -> Self {
        let activation = Activation::default();
        Self { hidden: vec![128; 2], activation, learning_rate: 0.03, batch_size: None, validation: None }
    }
}

impl Default for Knn {
    fn default() -> Self {
        Self { neighbours: None, metric: Metric::Euclidean, scaled: true, by_distance: false }
    }
}

impl Activation {
    /// Returns `mish`, `relu` or `tanh`.
    pub const fn name(self) -> &'static str {
        self.inner().name()
    }

    pub(crate) const fn inner(self) -> evolute_network::Activation {
        match self {
            Activation::Mish => evolute_network::Activation::Mish,
            Activation::Relu => evolute_network::Activation::Relu,
            Activation::Tanh => evolute_network::Activation::Tanh,
        }
    }
}

/// Refuses a shape that is no network, or one too large to train.
pub(crate) fn checked_shape(shape: DenseShape) -> Result<DenseShape, String> {
    let widths = &shape.widths;
    if !(2..=MOST_HIDDEN_LAYERS + 2).contains(&widths.len()) {
        Err(format!(
            "a network has inputs, outputs, and at most {MOST_HIDDEN_LAYERS} hidden layers between them"
        ))
    } else if widths.contains(&0) {
        Err(format!("every layer of a network needs a unit or more, and its widths are {widths:?}"))
    } else if widths.iter().any(|&width| width > MOST_WEIGHTS) || shape.size() > MOST_WEIGHTS {
        Err(format!(
            "a network of the widths {widths:?} has over {MOST_WEIGHTS} weights: make its layers narrower"
        ))
    } else {
        Ok(shape)
    }
}
