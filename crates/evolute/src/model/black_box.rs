//! A fitted network or set of neighbours, and the record of its training.

use std::sync::Arc;

use evolute_network::convolutional::ConvNetwork;
use evolute_network::{Layer, Network, TensorShape};
use serde::{Deserialize, Serialize};

use super::{Input, KnnModel, Method, Schema};
use crate::Kind;

/// A model without a formula. A [`Learner`](crate::Learner) makes one.
#[derive(Clone, Debug)]
pub struct BlackBox {
    pub(crate) schema: Arc<Schema>,
    pub(crate) estimator: Arc<Estimator>,
    pub(crate) training: Learning,
}

#[derive(Debug)]
pub(crate) enum Estimator {
    Network(Network),
    Convolutional(ConvNetwork),
    Neighbours(KnnModel),
}

/// How a black box was fitted, and how well it should do.
///
/// A loss is the weighted mean squared error, or the log loss if there are classes. It is `None` if
/// it is not finite. A score is R2, or the weighted accuracy if there are classes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Learning {
    /// What was asked for. For a convolutional network, what was left open is filled in.
    pub method: Method,
    /// The rows that were kept.
    pub rows: usize,
    /// The loss of the best constant.
    pub baseline: f64,
    /// The loss is measured on the training rows, or on a sample of them if they are many.
    pub loss: Option<f64>,
    /// The score is measured on the same rows as the loss.
    pub score: Option<f64>,
    /// The expected loss is measured on the validation rows. They also chose the best epoch or number of
    /// neighbours, which flatters it a little.
    pub expected_loss: Option<f64>,
    /// The expected score is measured on the validation rows too.
    pub expected_score: Option<f64>,
    /// There were this many validation rows. Neighbours leave them out one at a time.
    pub held_out_rows: usize,
    /// Whether a second network was then trained on all rows, and is the model.
    pub refitted: bool,
    /// The epoch or the number of neighbours that did best, or the number that was asked for.
    pub chosen: u64,
    /// Some epochs or numbers of neighbours, each with its loss on those rows. Neighbours of classes
    /// are judged by the squared error of their probabilities. At most 200.
    pub history: Vec<(u64, f64)>,
    /// The source of every random choice.
    pub seed: u64,
    /// The epochs that it ran. With the seed and the device, they repeat it.
    pub generations: u64,
    /// Whether the clock also shaped a convolutional network's schedule, so that its epochs do not repeat it exactly.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paced: bool,
    /// Training shifted each example by up to so many pixels, down and across.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shift: Option<[usize; 2]>,
    /// The device that it ran on.
    pub device: String,
    /// The columns that were chosen as inputs by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    /// The columns that were left out of the inputs by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
    /// The column of weights, if there was one.
    pub weights: Option<String>,
    /// Whether the rows were weighted so that every class counts alike.
    pub balanced: bool,
}

impl BlackBox {
    /// Returns [`Kind::Mlp`], [`Kind::Cnn`] or [`Kind::Knn`].
    pub fn kind(&self) -> Kind {
        self.schema.kind
    }

    /// Returns the labels that it chooses among, in order. A regression has none.
    pub fn classes(&self) -> &[String] {
        &self.schema.classes
    }

    /// Returns the header of the column that it predicts.
    pub fn target(&self) -> &str {
        &self.schema.target
    }

    /// Returns the columns that it reads, in the table's order. A model of [`Signals`](crate::Signals) has none.
    pub fn inputs(&self) -> &[Input] {
        &self.schema.inputs
    }

    /// Returns how it was fitted.
    pub fn training(&self) -> &Learning {
        &self.training
    }

    /// Returns a network's weights, or the inputs and targets of the rows that neighbours are found among.
    pub fn size(&self) -> usize {
        match &*self.estimator {
            Estimator::Network(network) => network.weights.len(),
            Estimator::Convolutional(network) => network.weights.len(),
            Estimator::Neighbours(knn_model) => knn_model.points.len() + knn_model.targets.len(),
        }
    }

    /// Returns what it is, in a few words: `the 7 nearest of 342 rows`.
    pub fn description(&self) -> String {
        match &*self.estimator {
            Estimator::Network(Network { shape, weights, .. }) => {
                let widths: Vec<String> = shape.widths.iter().map(usize::to_string).collect();
                format!(
                    "a {} network of {} weights ({})",
                    widths.join("-"),
                    weights.len(),
                    shape.activation.name()
                )
            }
            Estimator::Convolutional(ConvNetwork { front_end, architecture, weights, .. }) => {
                let convolutions = architecture
                    .layers
                    .iter()
                    .filter(|layer| matches!(layer, Layer::Convolution { .. }))
                    .count();
                let input = match front_end.input {
                    TensorShape { width, .. } if front_end.log_mel.is_some() => {
                        format!("the log-mel spectrogram of {width} samples")
                    }
                    TensorShape { height: 1, width, .. } => format!("signals of {width} samples"),
                    TensorShape { height, width, .. } => format!("images of {height}x{width} pixels"),
                };
                format!("a network of {convolutions} convolutions and {} weights, on {input}", weights.len())
            }
            Estimator::Neighbours(KnnModel { k, targets, metric, scaling, .. }) => {
                let scaled = if scaling.is_some() { ", on scaled columns" } else { "" };
                format!("the {k} nearest of {} rows ({metric}{scaled})", targets.len())
            }
        }
    }
}
