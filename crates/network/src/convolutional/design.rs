//! Chooses a network and its batches from the shape of the data and the work that there is time for.
//!
//! Each block convolves, pools and normalises, and then adds a residual convolution, as in the small networks that learn
//! CIFAR-10 fastest (Page, 2018; Jordan, 2024). A regression has no normalisation, whose noise would blur its predictions.

use serde::{Deserialize, Serialize};

use super::SignalSet;
use crate::{Architecture, Layer, TensorShape};

/// The first layer skips pixels until an image has at most this side, and a signal this length.
const LONGEST_SIDE: usize = 48;
const LONGEST_SIGNAL: usize = 512;
/// Blocks are added until an image has at most this side, and a signal this length.
const LAST_SIDE: usize = 4;
const LAST_LENGTH: usize = 16;
/// Each block has twice the filters of the last, up to this many times those of the first.
const MOST_WIDENING: usize = 4;
/// An example is shifted by at most its side over this.
const SIDES_TO_A_SHIFT: usize = 12;
const FILTERS: [usize; 4] = [16, 32, 48, 64];
/// A network is wider only if it can still have this share of the epochs that it could use.
const LEAST_SHARE_OF_EPOCHS: f64 = 0.5;
/// A network can use about this many steps, within these numbers of epochs.
const USEFUL_STEPS: usize = 5000;
const USEFUL_EPOCHS: [usize; 2] = [30, 100];
/// With fewer steps than this it has hardly begun, however many epochs they make.
const LEAST_STEPS: usize = 1000;

/// A design is a network to train, with the size of its steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Design {
    /// It passes its [check](Architecture::check).
    pub architecture: Architecture,
    /// A step has at most this many rows.
    pub batch: usize,
    /// Training tries to shift examples this far, down and across.
    pub most_shift: [usize; 2],
}

impl Design {
    /// Returns the widest design that `products` multiplications can train well, or else one whose first layer has
    /// these `filters`. The error says why there is none.
    pub fn new(
        set: &SignalSet,
        products: f64,
        filters: Option<usize>,
        batch: Option<usize>,
    ) -> Result<Self, String> {
        let rows = set.training_rows();
        let input = set.front_end.output();
        let usual_batch = match rows {
            0..4000 => 32,
            4000..20_000 => 64,
            _ => 128,
        };
        let batch = batch.unwrap_or(usual_batch).min(rows);
        let is_aligned = set.is_aligned();
        let most_shift =
            if is_aligned { [0, 0] } else { [input.height, input.width].map(|side| side / SIDES_TO_A_SHIFT) };
        let design =
            |filters| Self { architecture: architecture(set, filters, is_aligned), batch, most_shift };
        // Few rows have no use for many filters.
        let most_filters = match rows {
            0..1000 => 16,
            1000..5000 => 32,
            _ => usize::MAX,
        };
        let is_affordable = |design: &Self| {
            let epochs = LEAST_SHARE_OF_EPOCHS * design.useful_epochs(rows) as f64;
            design.architecture.check().is_ok()
                && 3.0 * design.architecture.products() as f64 * rows as f64 * epochs <= products
        };
        let widest = || {
            FILTERS
                .into_iter()
                .rev()
                .filter(|filters| *filters <= most_filters)
                .map(design)
                .find(is_affordable)
        };
        let chosen = filters.map(design).or_else(widest).unwrap_or_else(|| design(FILTERS[0]));
        chosen.architecture.check().map(|()| chosen)
    }

    /// Returns the epochs over so many `rows` after which more would bring little.
    pub fn useful_epochs(&self, rows: usize) -> u64 {
        let steps = rows.div_ceil(self.batch);
        (USEFUL_STEPS / steps).clamp(USEFUL_EPOCHS[0], USEFUL_EPOCHS[1]).max(LEAST_STEPS / steps) as u64
    }

    /// Returns the filters of its first layer.
    pub fn filters(&self) -> usize {
        self.architecture.stages()[0].output.channels
    }
}

fn architecture(set: &SignalSet, first_filters: usize, is_aligned: bool) -> Architecture {
    let input = set.front_end.output();
    let is_normalised = set.dataset.classes > 0;
    let is_image = input.height > 1;
    let (longest, last, reach) =
        if is_image { (LONGEST_SIDE, LAST_SIDE, 3) } else { (LONGEST_SIGNAL, LAST_LENGTH, 5) };
    let sides = |shape: TensorShape| [shape.height, shape.width];
    let convolution = |filters, shape, stride: [usize; 2]| {
        let kernel =
            [0, 1].map(|axis| if sides(shape)[axis] == 1 { 1 } else { reach.max(2 * stride[axis] - 1) });
        Layer::Convolution { filters, kernel, stride, relu: !is_normalised }
    };
    let normalisation = || is_normalised.then_some(Layer::Normalisation);
    let mut network = Architecture { input, layers: Vec::new() };
    let mut stride = sides(input).map(|side| side.div_ceil(longest));
    let mut filters = first_filters;
    let mut shape = input;
    loop {
        network.layers.push(convolution(filters, shape, stride));
        let size = [0, 1]
            .map(|axis| sides(shape)[axis].div_ceil(stride[axis]))
            .map(|side| if side > last { 2 } else { 1 });
        network
            .layers
            .extend([Layer::MaxPool { size }].into_iter().filter(|_| size != [1, 1]).chain(normalisation()));
        shape = network.stages().last().map_or(shape, |stage| stage.output);
        let branch = Vec::from_iter([convolution(filters, shape, [1, 1])].into_iter().chain(normalisation()));
        network.layers.extend(&branch);
        network.layers.push(Layer::Residual { span: branch.len() });
        if sides(shape).iter().all(|side| *side <= last) {
            break;
        }
        filters = (2 * filters).min(MOST_WIDENING * first_filters);
        stride = [1, 1];
    }
    // A class is known by a feature wherever that is, unless features have their places. A number may be a place itself.
    if is_normalised && !is_aligned {
        network.layers.push(Layer::GlobalAverage);
    }
    network.layers.push(Layer::Dense { units: set.dataset.classes.max(1), activation: None });
    network
}
