//! The forward and backward passes over one group of a batch's rows.

use fearless_simd::Level;

use super::aligned::Aligned;
use super::parts::{Cut, Part, parts};
use super::pointwise::{self, Tensor};
use super::product::{Offsets, Product, SLACK};
use crate::{Architecture, Examples, Layer, LossFunction, Placement, Shifts, Stage, TensorShape};

/// `Plan` holds the stages of a network and its tables of offsets, which no step changes.
pub(super) struct Plan {
    pub level: Level,
    pub stages: Vec<Stage>,
    /// Stage `i` reads tensor `i` of these, and writes the next.
    values: Vec<Layout>,
    /// These are the gradients by each stage's output.
    gradients: Vec<Layout>,
    products: Vec<Products>,
}

struct Layout {
    placement: Placement,
    pixels: Offsets,
}

/// These are the parts of a stage's products. One without a matrix has none.
#[derive(Default)]
struct Products {
    forward: Vec<Part>,
    /// These give the gradient by the matrix.
    gradient: Vec<Part>,
    /// These give the gradient by the input.
    backward: Vec<Part>,
}

/// `Tape` has room for the tensors of one group, and for their gradients once it has made a backward pass.
pub(super) struct Tape {
    values: Vec<Aligned>,
    gradients: Vec<Aligned>,
    rows: usize,
}

impl Layout {
    fn new(placement: Placement) -> Self {
        Self { placement, pixels: Offsets::new(placement.pixels(Layer::GROUP_ROWS)) }
    }

    fn room(&self) -> Aligned {
        Aligned::zeros(Layer::GROUP_ROWS * self.placement.size() + SLACK)
    }

    fn of<T>(&self, values: T, rows: usize) -> Tensor<'_, T> {
        Tensor {
            values,
            placement: self.placement,
            pixels: self.pixels.first(rows * self.placement.shape.pixels()),
        }
    }
}

impl Plan {
    pub fn new(level: Level, architecture: &Architecture) -> Self {
        let (stages, values, gradients) =
            (architecture.stages(), architecture.values(), architecture.gradients());
        let products = |(index, stage): (usize, &Stage)| {
            const ROWS: usize = Layer::GROUP_ROWS;
            if stage.matrix.is_empty() {
                return Products::default();
            }
            let (patches, filters) = (stage.patches(values[index], ROWS), stage.output.channels);
            let backward = |before: usize| {
                let (patches, pixels) =
                    (stage.patches(gradients[index], ROWS), stage.backward_rows(gradients[before], ROWS));
                parts(stage, &patches, &pixels, stage.fan_in() / stage.kernel_pixels(), Cut::Pixels)
            };
            Products {
                forward: parts(stage, &patches, &values[index + 1].pixels(ROWS), filters, Cut::Pixels),
                gradient: parts(stage, &patches, &gradients[index].pixels(ROWS), filters, Cut::Taps),
                backward: index.checked_sub(1).map(backward).unwrap_or_default(),
            }
        };
        Self {
            level,
            products: stages.iter().enumerate().map(products).collect(),
            values: values.into_iter().map(Layout::new).collect(),
            gradients: gradients.into_iter().map(Layout::new).collect(),
            stages,
        }
    }

    pub fn tape(&self) -> Tape {
        Tape { values: self.values.iter().map(Layout::room).collect(), gradients: Vec::new(), rows: 0 }
    }

    /// Copies the `rows` of the `inputs` to the tape, each with its shift.
    pub fn gather(&self, tape: &mut Tape, inputs: &[f32], rows: &[u32], shifts: Shifts) {
        let placement = self.values[0].placement;
        let TensorShape { height, width, channels } = placement.shape;
        tape.rows = rows.len();
        for (index, &row) in rows.iter().enumerate() {
            let example = &inputs[row as usize * placement.shape.size()..][..placement.shape.size()];
            let [down, across] = shifts.of(row);
            let moved = across.unsigned_abs().min(width - 1) * channels;
            for y in 0..height {
                let from = &example[y.saturating_add_signed(down).min(height - 1) * width * channels..]
                    [..width * channels];
                let to = &mut tape.values[0][placement.at(index, y, 0)..][..from.len()];
                let kept = from.len() - moved;
                let (gap, edge) = if across >= 0 {
                    to[..kept].copy_from_slice(&from[moved..]);
                    (&mut to[kept..], &from[from.len() - channels..])
                } else {
                    to[moved..].copy_from_slice(&from[..kept]);
                    (&mut to[..moved], &from[..channels])
                };
                gap.chunks_mut(channels).for_each(|pixel| pixel.copy_from_slice(edge));
            }
        }
    }

    /// Returns the outputs, and leaves the statistics of each normalisation in their places in `gradient`.
    pub fn forward<'t>(&self, tape: &'t mut Tape, weights: &[f32], gradient: &mut [f32]) -> &'t [f32] {
        let (level, rows) = (self.level, tape.rows);
        for (index, stage) in self.stages.iter().enumerate() {
            let (earlier, later) = tape.values.split_at_mut(index + 1);
            let input = self.values[index].of(&earlier[index][..], rows);
            let output = self.values[index + 1].of(&mut later[0][..], rows);
            match stage.layer {
                Layer::Dense { .. } | Layer::Convolution { .. } => {
                    for part in &self.products[index].forward {
                        let product = Product {
                            left: input.values,
                            left_rows: part.starts.first(rows * part.count),
                            left_columns: part.taps.all(),
                            right: &weights[stage.matrix.start..],
                            right_rows: part.rows.all(),
                            columns: stage.output.channels,
                            biases: (!stage.biases.is_empty()).then(|| &weights[stage.biases.start..]),
                            relu: stage.layer.has_relu(),
                        };
                        product.write(level, output.values, part.pixels.first(rows * part.count));
                    }
                }
                Layer::MaxPool { size } => pointwise::max_pool(level, input, size, output),
                Layer::GlobalAverage => pointwise::average(level, input, output),
                Layer::Normalisation => {
                    let statistics = &mut gradient[stage.biases.end..stage.weights.end];
                    pointwise::normalise(level, input, &weights[stage.biases.clone()], statistics, output);
                }
                Layer::Residual { span } => {
                    let skipped = self.values[index - span].of(&earlier[index - span][..], rows);
                    pointwise::copy(level, input, Some(skipped), output);
                }
                Layer::Scale => unreachable!("only a stack of dense layers has scales"),
            }
        }
        let last = self.stages.len();
        &tape.values[last][..rows * self.values[last].placement.size()]
    }

    /// Writes the gradient of the loss by the outputs, for `rows` that are part of `batch` rows.
    pub fn differentiate(&self, tape: &mut Tape, examples: Examples<'_>, rows: &[u32], batch: usize) {
        if tape.gradients.is_empty() {
            tape.gradients = self.gradients.iter().map(Layout::room).collect();
        }
        let last = self.stages.len() - 1;
        let width = self.stages[last].output.channels;
        let each = tape.gradients[last].chunks_mut(width).zip(tape.values[last + 1].chunks(width));
        for ((slopes, outputs), &row) in each.zip(rows) {
            let (target, share) =
                (examples.targets[row as usize], examples.weights[row as usize] / batch as f32);
            match examples.loss_function {
                LossFunction::Squared => slopes[0] = share * (outputs[0] - target),
                LossFunction::CrossEntropy { smoothing } => {
                    let top = outputs.iter().copied().fold(f32::NEG_INFINITY, f32::max);
                    slopes.iter_mut().zip(outputs).for_each(|(odds, output)| *odds = (output - top).exp());
                    let total: f32 = slopes.iter().sum();
                    slopes
                        .iter_mut()
                        .for_each(|slope| *slope = share * (*slope / total - smoothing / width as f32));
                    slopes[target as usize] -= share * (1.0 - smoothing);
                }
            }
        }
    }

    /// Writes the `gradient` by every weight. `transposes` is laid out as the weights are.
    pub fn backward(&self, tape: &mut Tape, transposes: &[f32], gradient: &mut [f32]) {
        let (level, rows) = (self.level, tape.rows);
        for (index, stage) in self.stages.iter().enumerate().rev() {
            let [input, output] = [index, index + 1].map(|at| self.values[at].of(&tape.values[at][..], rows));
            let (earlier, later) = tape.gradients.split_at_mut(index);
            let biases = &mut gradient[stage.biases.clone()];
            if stage.layer.has_relu() {
                pointwise::relu_backward(
                    level,
                    output,
                    self.gradients[index].of(&mut later[0][..], rows),
                    biases,
                );
            } else {
                for (unit, bias) in biases.iter_mut().enumerate() {
                    *bias = (0..rows).map(|row| later[0][row * stage.output.channels + unit]).sum();
                }
            }
            let from = self.gradients[index].of(&later[0][..], rows);
            for part in &self.products[index].gradient {
                let product = Product {
                    left: input.values,
                    left_rows: part.taps.all(),
                    left_columns: part.starts.first(rows * part.count),
                    right: from.values,
                    right_rows: part.pixels.first(rows * part.count),
                    columns: stage.output.channels,
                    biases: None,
                    relu: false,
                };
                product.write(level, &mut gradient[stage.matrix.clone()], part.rows.all());
            }
            let Some(before) = earlier.last_mut() else { break };
            let to = self.gradients[index - 1].of(&mut before[..], rows);
            match stage.layer {
                Layer::Dense { .. } | Layer::Convolution { .. } => {
                    for part in &self.products[index].backward {
                        let product = Product {
                            left: from.values,
                            left_rows: part.starts.first(rows * part.count),
                            left_columns: part.taps.all(),
                            right: &transposes[stage.matrix.start..],
                            right_rows: part.rows.all(),
                            columns: stage.fan_in() / stage.kernel_pixels(),
                            biases: None,
                            relu: false,
                        };
                        product.write(level, to.values, part.pixels.first(rows * part.count));
                    }
                }
                Layer::MaxPool { size } => {
                    pointwise::max_pool_backward(level, [input, output, from], size, to)
                }
                Layer::GlobalAverage => pointwise::average_backward(level, from, to),
                Layer::Normalisation => {
                    let (biases, statistics) = gradient[stage.weights.clone()].split_at(stage.biases.len());
                    pointwise::normalise_backward(level, [input, from], biases, statistics, to);
                }
                Layer::Residual { .. } => pointwise::copy(level, from, None, to),
                Layer::Scale => unreachable!("only a stack of dense layers has scales"),
            }
            for (span, later) in later.iter().enumerate() {
                if self.stages[index + span].layer == (Layer::Residual { span }) {
                    let from = self.gradients[index + span].of(&later[..], rows);
                    pointwise::add(level, from, self.gradients[index - 1].of(&mut before[..], rows));
                }
            }
        }
    }
}
