//! The predictions of a convolutional network, on signals or on the rows of a table.

use std::path::Path;

use evolute_core::{Backend, Feature, Halt, row_major};
use evolute_network::convolutional::ConvNetwork;
use evolute_network::{CpuTrainer, TensorShape};
use rayon::prelude::*;

use super::black_box::missing_note;
use crate::model::Estimator;
use crate::predict::values::softmax;
use crate::signals::spelled;
use crate::{BlackBox, Device, Error, Method, Signals, Table, Values};

/// A GPU repays its start from this many multiplications.
const WORTH_A_GPU: f64 = 2e11;
/// A batch has about this many multiplications on a CPU and on a GPU, and at most this many values.
const CPU_BATCH: usize = 1 << 33;
const GPU_BATCH: usize = 1 << 38;
const MOST_BATCH_VALUES: usize = 1 << 25;

impl BlackBox {
    pub(crate) fn convolutional(&self) -> Result<&ConvNetwork, Error> {
        match &*self.estimator {
            Estimator::Convolutional(network) => Ok(network),
            _ => Err(Error::Option(format!(
                "only a convolutional network reads signals and images, and this model is {}",
                self.kind()
            ))),
        }
    }

    /// Reads an image or a sound, or all that are in a folder, to the shape that this convolutional network takes.
    pub fn read_signals(&self, path: impl AsRef<Path>) -> Result<Signals, Error> {
        let sample_rate =
            if let Method::Cnn(method) = &self.training.method { method.sample_rate } else { None };
        let front_end = &self.convolutional()?.front_end;
        if !self.inputs().is_empty()
            && front_end.input.height == 1
            && front_end.log_mel.is_none()
            && sample_rate.is_none()
        {
            let path = path.as_ref().display();
            return Err(Error::Table(format!(
                "{path} is no table, and the model learned from rows that are neither images nor sounds"
            )));
        }
        Signals::read_like(path.as_ref(), front_end.input, sample_rate)
    }

    /// Returns a convolutional network's prediction for each of the `signals`, or with classes the probability of each. An example
    /// with a value that is not finite gives NaN.
    pub fn predict_signals(&self, signals: &Signals, device: Device) -> Result<Values, Error> {
        let network = self.network_for(signals)?;
        let are_finite = signals.are_finite();
        let examples = Vec::from_iter((0..signals.count()).map(|index| signals.example(index)));
        let mut computed = outputs(network, &examples, self.classes().len(), device, &Halt::default())?;
        let each = computed.values.chunks_mut(self.classes().len().max(1)).zip(&are_finite);
        let missing =
            each.filter(|(_, is_finite)| !**is_finite).map(|(values, _)| values.fill(f64::NAN)).count();
        computed.notes.extend(missing_note(missing, signals.count()));
        let complete = examples
            .iter()
            .zip(&are_finite)
            .filter(|(_, is_finite)| **is_finite)
            .map(|(example, _)| *example);
        computed.warnings.extend(other_scale(network, &Vec::from_iter(complete)));
        Ok(computed)
    }

    /// Returns its network, if that takes the shape of these `signals`.
    pub(crate) fn network_for(&self, signals: &Signals) -> Result<&ConvNetwork, Error> {
        let network = self.convolutional()?;
        if signals.shape != network.front_end.input {
            let [theirs, own] = [signals.shape, network.front_end.input].map(spelled);
            return Err(Error::Table(format!(
                "the examples have the shape {theirs}, and the network takes {own}"
            )));
        }
        Ok(network)
    }

    /// Returns the rows of a `table` as signals. A model that knows no columns reads all but its target, in order.
    pub(crate) fn signals_in(&self, table: &Table, notes: &mut Vec<String>) -> Result<Signals, Error> {
        let shape = self.convolutional()?.front_end.input;
        let numbers = if self.inputs().is_empty() {
            let columns =
                Vec::from_iter(table.headers().enumerate().filter(|(_, header)| *header != self.target()));
            if columns.len() != shape.size() {
                return Err(Error::Table(format!(
                    "{} has {} columns besides `{}`, and the network takes the {} values of the shape {}",
                    table.name(),
                    columns.len(),
                    self.target().escape_debug(),
                    shape.size(),
                    spelled(shape)
                )));
            }
            columns
                .iter()
                .map(|(column, _)| Ok(table.numbers(*column)?.into()))
                .collect::<Result<Vec<_>, Error>>()?
        } else {
            let columns = self.schema.columns_in(table, &Vec::from_iter(0..self.inputs().len()), notes)?;
            let numbers =
                |(input, column): (&crate::Input, usize)| Ok(input.without_marks(table.numbers(column)?));
            self.inputs().iter().zip(columns).map(numbers).collect::<Result<_, Error>>()?
        };
        signals_of(&Vec::from_iter(numbers.iter().map(|column| Feature::new(column, None))), shape)
    }
}

/// Makes an example of each row of the `columns`.
pub(super) fn signals_of(columns: &[Feature<'_>], shape: TensorShape) -> Result<Signals, Error> {
    const ROWS_AT_ONCE: usize = 64;
    let mut values = vec![0.0; columns[0].rows() * columns.len()];
    values.par_chunks_mut(ROWS_AT_ONCE * columns.len()).enumerate().for_each(|(block, values)| {
        let rows = Vec::from_iter((block * ROWS_AT_ONCE..).take(values.len() / columns.len()));
        values.iter_mut().zip(row_major(columns, &rows)).for_each(|(to, from)| *to = from as f32);
    });
    Signals::of(values, shape)
}

/// Returns the prediction or the probabilities on each of the `examples`, or on those that are done when `halt` is due.
pub(crate) fn outputs(
    network: &ConvNetwork,
    examples: &[&[f32]],
    classes: usize,
    device: Device,
    halt: &Halt,
) -> Result<Values, Error> {
    let products = network.architecture.products();
    let mut notes = Vec::new();
    let mut trainer =
        device.open_for_convolutions(products as f64 * examples.len() as f64 >= WORTH_A_GPU, &mut notes)?;
    let batch = if trainer.is_host() { CPU_BATCH } else { GPU_BATCH } / products;
    let mut values = Vec::new();
    for batch in examples.chunks(batch.min(MOST_BATCH_VALUES / network.front_end.input.size()).max(32)) {
        if !values.is_empty() && halt.is_due() {
            break;
        }
        values.extend(match network.outputs(batch, &*trainer) {
            Ok(outputs) => outputs,
            Err(error) => {
                trainer = Box::new(CpuTrainer {
                    name: device.fall_back(&*trainer, Error::backend(error), &mut notes)?.name(),
                });
                network.outputs(batch, &*trainer).map_err(Error::backend)?
            }
        });
    }
    if classes > 0 {
        values.chunks_mut(classes).for_each(softmax);
    }
    Ok(Values { values, device: trainer.name(), notes, warnings: Vec::new() })
}

/// Returns a warning if the `examples` seem to be in another unit, such as pixels from 0 to 1 for a network that had 0 to 255.
/// In training, what the front end gave had a mean of 0 and a standard deviation of 1.
fn other_scale(network: &ConvNetwork, examples: &[&[f32]]) -> Option<String> {
    const MOST_EXAMPLES: usize = 64;
    const USUAL_SIZES: std::ops::Range<f64> = 0.15..4.5;
    if examples.is_empty() {
        return None;
    }
    let sample = Vec::from_iter(examples.iter().copied().step_by(examples.len().div_ceil(MOST_EXAMPLES)));
    let values = network.front_end.apply(&sample);
    let mean_of = |of: &dyn Fn(f64) -> f64| {
        values.iter().map(|&value| of(value.into())).sum::<f64>() / values.len() as f64
    };
    let (mean, square) = (mean_of(&|value| value), mean_of(&|value| value * value));
    // Once a common baseline is gone, a typical spectrum is nearly flat.
    let may_be_flat = network.front_end.centres.len() > network.front_end.factors.len();
    let is_usual =
        square.sqrt() < USUAL_SIZES.end && (may_be_flat || (square - mean * mean).sqrt() > USUAL_SIZES.start);
    (!is_usual).then(|| "the values are on a very different scale from those in training: check that they are in the same unit".to_owned())
}
