//! Training, an epoch at a time. The recipe follows RealMLP (Holzmüller, Grinsztajn and Steinwart, 2024).
//!
//! Each epoch is evaluated on the validation rows, and the best is kept. Training ends when a whole cycle of
//! the learning rate has brought little. A small table cannot spare those rows, so a second network is then
//! trained on all of it, for as many cycles as were best.

use evolute_core::{BackendError, Halt, Rng, Search, Stop};
use serde::{Deserialize, Serialize};

use crate::schedule::Schedule;
use crate::{
    Adam, Dataset, DenseShape, LoadedNetwork, Network, Parameters, Quality, Step, Trainer, reference,
};

/// A loss this many times that of a constant has diverged.
const DIVERGENCE_FACTOR: f64 = 1e3;
/// Training takes between these numbers of cycles of the learning rate.
const LEAST_CYCLES: u32 = 3;
const MOST_CYCLES: u32 = 6;
/// This is the share of the loss that a cycle must remove to earn another.
const LEAST_GAIN: f64 = 0.005;
/// A second network is trained only on tables of up to this many rows.
const MOST_REFITTED: usize = 5000;
/// This would be the decay of the matrices on a single row of which nothing is explained.
const WEIGHT_DECAY: f64 = 12.0;
/// A bias has this multiple of the configured learning rate.
const BIAS_LEARNING_RATE: f32 = 0.1;
/// The clock is read after each time that this many weights times rows have been worked through. A CPU takes
/// about a tenth of a second for them.
const SLICE: usize = 1 << 31;

/// `TrainingConfig` holds the hyperparameters of a training run.
#[derive(Clone, Debug)]
pub struct TrainingConfig {
    /// It has an output for each class, or one in a regression.
    pub shape: DenseShape,
    /// This is the highest learning rate. That of a matrix is divided by the root of its number of inputs.
    pub learning_rate: f64,
    /// A step has at most this many rows. By default it is chosen from the size of the table.
    pub batch: Option<usize>,
    /// This is the source of every random choice.
    pub seed: u64,
}

/// `State` is all that changes in training, as plain data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    parameters: Parameters,
    /// The network that is being trained has had this many epochs.
    epoch: u64,
    /// This says whether that is the second one, which learns from all rows.
    refitting: bool,
    /// These are the weights to hand over.
    kept: Vec<f32>,
    /// This is the best epoch, which is 0 for the constant that training starts from.
    best: (u64, Quality),
    /// This holds the loss after each epoch of the first network, from epoch 0.
    losses: Vec<f64>,
    ended: Option<Ending>,
}

impl State {
    fn best_epoch(&self) -> u64 {
        let (epoch, _) = self.best;
        epoch
    }

    fn best_loss(&self) -> f64 {
        let (_, quality) = self.best;
        quality.loss
    }
}

/// `PartialEpoch` holds the weights from a first epoch that was cut short, and how they did on some
/// validation rows.
struct PartialEpoch {
    weights: Vec<f32>,
    quality: Quality,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Ending {
    Converged,
    Diverged,
}

/// `TrainingRun` is a network in training. Each step of the search is an epoch.
pub struct TrainingRun<'a> {
    dataset: &'a Dataset,
    config: TrainingConfig,
    schedule: Schedule,
    validation_rows: Vec<u32>,
    loaded: Box<dyn LoadedNetwork + 'a>,
    state: State,
    halt: Halt,
    /// This says why an epoch was cut short, if one was. The state is then as it was before.
    cut: Option<Stop>,
    /// This is kept only if it beats the constant that training starts from.
    partial_epoch: Option<PartialEpoch>,
}

impl<'a> TrainingRun<'a> {
    /// Returns a run that is before its first epoch. Once `halt` is due, a long epoch is cut short, which
    /// ends the run.
    pub fn new(
        dataset: &'a Dataset,
        config: TrainingConfig,
        trainer: &dyn Trainer,
        halt: Halt,
    ) -> Result<Self, BackendError> {
        let schedule = Schedule::new(dataset.rows(), config.batch, config.learning_rate);
        let mut learning_rates = vec![1.0; config.shape.size()];
        let mut decays = vec![0.0; config.shape.size()];
        for layer in config.shape.layers() {
            learning_rates[layer.matrix.clone()].fill((layer.inputs as f32).sqrt().recip());
            decays[layer.matrix].fill(1.0);
            learning_rates[layer.biases].fill(BIAS_LEARNING_RATE);
        }
        let adam = Adam { learning_rates: &learning_rates, decays: &decays, batch: schedule.batch };
        let mut loaded = trainer.load(&(&config.shape).into(), dataset.examples(), adam)?;
        let parameters = initial_parameters(dataset, &config);
        let validation_rows = dataset.validation_rows();
        loaded.write(&parameters)?;
        // The network starts as a constant.
        let quality = dataset
            .quality(&validation_rows, &loaded.outputs(&validation_rows[..1])?.repeat(validation_rows.len()));
        let state = State {
            kept: parameters.weights.clone(),
            parameters,
            epoch: 0,
            refitting: false,
            best: (0, quality),
            losses: vec![quality.loss],
            ended: None,
        };
        Ok(Self {
            dataset,
            config,
            schedule,
            validation_rows,
            loaded,
            state,
            halt,
            cut: None,
            partial_epoch: None,
        })
    }

    /// Returns what [`TrainingRun::restore`] goes on from.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// Takes the state of a run with the same dataset and configuration, or gives false if it cannot be one.
    pub fn restore(&mut self, state: State) -> Result<bool, BackendError> {
        let Parameters { weights, means, squares } = &state.parameters;
        let sized =
            [weights, means, squares, &state.kept].iter().all(|all| all.len() == self.config.shape.size());
        let evaluated = state.losses.len() as u64;
        let counted = if state.refitting {
            state.epoch < evaluated
        } else {
            evaluated.checked_sub(1) == Some(state.epoch)
        };
        if !(sized && counted && state.best_epoch() < evaluated) {
            return Ok(false);
        }
        self.loaded.write(&state.parameters)?;
        self.state = state;
        Ok(true)
    }

    /// Returns the best epoch, and how it did on the validation rows.
    pub fn best(&self) -> (u64, Quality) {
        let (epoch, quality) = self.state.best;
        let quality = self.partial_epoch.as_ref().map_or(quality, |partial| partial.quality);
        (epoch, Quality { loss: self.in_units(quality.loss), ..quality })
    }

    /// Returns whether the last epoch was cut short, and so does not count.
    pub fn was_cut(&self) -> bool {
        self.cut.is_some()
    }

    /// Returns the validation loss after each epoch, from epoch 1.
    pub fn losses(&self) -> impl Iterator<Item = f64> {
        self.state.losses[1..].iter().map(|&loss| self.in_units(loss))
    }

    fn in_units(&self, loss: f64) -> f64 {
        loss * self.dataset.target.spread.powi(2)
    }

    /// Returns whether the network has learned from the held-out rows too.
    pub fn is_refitted(&self) -> bool {
        self.state.refitting && self.state.ended == Some(Ending::Converged)
    }

    /// Returns the best network so far. Each of its weights is a float32.
    pub fn network(&self) -> Network {
        let kept = self.partial_epoch.as_ref().map_or(&self.state.kept, |partial| &partial.weights);
        let (scales, weights) = kept.split_at(self.config.shape.inputs());
        let mut weights = weights.to_vec();
        for (row, scale) in weights.chunks_mut(self.config.shape.widths[1]).zip(scales) {
            row.iter_mut().for_each(|weight| *weight = (*weight * scale).clamp(f32::MIN, f32::MAX));
        }
        Network {
            shape: self.config.shape.clone(),
            scaling: self.dataset.scaling.clone(),
            weights: reference::widen(&weights),
            target: self.dataset.target,
        }
    }

    /// Returns the decay of the matrices in `epoch`. Like a Bayesian's prior, it counts for more the fewer
    /// the rows are, and the more of the loss was still unexplained by then.
    fn decay(&self, epoch: u64) -> f64 {
        let losses = &self.state.losses[..self.state.losses.len().min(epoch as usize)];
        let least = losses.iter().copied().fold(f64::INFINITY, f64::min);
        let unexplained = if losses[0] > 0.0 { least / losses[0] } else { 0.0 };
        WEIGHT_DECAY * unexplained.powf(0.75) / (self.dataset.rows() as f64).sqrt()
    }

    /// Returns whether the first network has had all the epochs that it deserves.
    fn has_converged(&self) -> bool {
        let State { epoch, losses, .. } = &self.state;
        let cycles = self.schedule.cycles_before(*epoch) + 1;
        let before = &losses[..=self.schedule.end(cycles - 1) as usize];
        let gained = self.state.best_loss()
            < (1.0 - LEAST_GAIN) * before.iter().copied().fold(f64::INFINITY, f64::min);
        *epoch == self.schedule.end(cycles) && (cycles >= MOST_CYCLES || (cycles >= LEAST_CYCLES && !gained))
    }

    /// Takes `steps` over the rows in `order`, and gives the outputs on the validation rows. It gives
    /// none if it is cut short.
    fn train(&mut self, mut order: &[u32], steps: &[Step]) -> Result<Option<Vec<f32>>, BackendError> {
        let rows_in_slice = SLICE.div_ceil(self.config.shape.size());
        let slices = steps.chunks(rows_in_slice.div_ceil(self.schedule.batch));
        for (index, steps) in slices.enumerate() {
            if index > 0 && self.is_halted() {
                return Ok(None);
            }
            let rows;
            (rows, order) = order.split_at(steps.iter().map(|step| step.rows).sum());
            self.loaded.train(rows, steps)?;
        }
        let mut outputs = Vec::new();
        for first in (0..self.validation_rows.len()).step_by(2 * rows_in_slice) {
            if first > 0 && self.is_halted() {
                return Ok(None);
            }
            let rows =
                &self.validation_rows[first..self.validation_rows.len().min(first + 2 * rows_in_slice)];
            outputs.extend(self.loaded.outputs(rows)?);
        }
        Ok(Some(outputs))
    }

    fn is_halted(&mut self) -> bool {
        self.cut = self.halt.reason();
        self.was_cut()
    }

    /// Keeps what an epoch that was cut short has learned, if no other has learned anything.
    fn keep_partial_epoch(&mut self) -> Result<(), BackendError> {
        if self.state.best_epoch() > 0 {
            return Ok(());
        }
        let rows =
            &self.validation_rows[..self.validation_rows.len().min(SLICE.div_ceil(self.config.shape.size()))];
        let quality = self.dataset.quality(rows, &self.loaded.outputs(rows)?);
        let weights = self.loaded.read()?.weights;
        if quality.loss < self.state.best_loss() && weights.iter().all(|weight| weight.is_finite()) {
            self.partial_epoch = Some(PartialEpoch { weights, quality });
        }
        Ok(())
    }

    /// Keeps the present weights if they are the best so far. Once the first network has converged, this ends
    /// training or starts the second network.
    fn validate(&mut self, quality: Quality) -> Result<(), BackendError> {
        if quality.loss < self.state.best_loss() {
            self.state.kept.clone_from(&self.state.parameters.weights);
            self.state.best = (self.state.epoch, quality);
        }
        if !self.has_converged() {
            return Ok(());
        }
        let has_learned = self.state.best_epoch() > 0;
        if has_learned && self.dataset.held_out() > 0 && self.dataset.rows() <= MOST_REFITTED {
            let parameters = initial_parameters(self.dataset, &self.config);
            self.loaded.write(&parameters)?;
            self.state.parameters = parameters;
            self.state.epoch = 0;
            self.state.refitting = true;
        } else {
            self.state.ended = Some(Ending::Converged);
        }
        Ok(())
    }

    /// Returns the last epoch of the second network, which ends with the cycle that held the best epoch.
    fn last_epoch(&self) -> u64 {
        self.schedule.end(self.schedule.cycles_before(self.state.best_epoch().max(1)) + 1)
    }
}

impl Search for TrainingRun<'_> {
    /// If the device fails, the state is as it was.
    fn step(&mut self) -> Result<(), BackendError> {
        let dataset = self.dataset;
        let epoch = self.state.epoch + 1;
        let refitting = self.state.refitting;
        let rows = dataset.rows() - if refitting { 0 } else { dataset.held_out() };
        let order = Rng::stream(self.config.seed, &[1, epoch]).sample(rows, self.schedule.rows(rows));
        let order: Vec<u32> = order.into_iter().map(|row| row as u32).collect();
        let steps = self.schedule.steps(epoch, order.len(), self.decay(epoch));
        let Some(outputs) = self.train(&order, &steps)? else { return self.keep_partial_epoch() };
        let quality = dataset.quality(&self.validation_rows, &outputs);
        let last_epoch = self.last_epoch();

        let state = &mut self.state;
        state.parameters = self.loaded.read()?;
        state.epoch = epoch;
        let finite = state.parameters.weights.iter().fold(true, |finite, weight| finite & weight.is_finite());
        let is_stable = finite && quality.loss <= DIVERGENCE_FACTOR * state.losses[0].max(1.0);
        if !refitting {
            state.losses.push(quality.loss);
        }
        if !is_stable {
            state.ended = Some(Ending::Diverged);
        } else if !refitting {
            self.validate(quality)?;
        } else if epoch == last_epoch {
            state.kept.clone_from(&state.parameters.weights);
            state.ended = Some(Ending::Converged);
        }
        Ok(())
    }

    fn solved(&self) -> bool {
        self.state.ended.is_some() || self.was_cut()
    }

    fn reason(&self) -> Stop {
        let has_diverged = self.state.ended == Some(Ending::Diverged);
        self.cut.unwrap_or(if has_diverged { Stop::Diverged } else { Stop::Converged })
    }
}

/// The last matrix is 0, so the network starts as the best constant.
fn initial_parameters(dataset: &Dataset, config: &TrainingConfig) -> Parameters {
    let mut rng = Rng::stream(config.seed, &[0]);
    let mut weights = vec![0.0; config.shape.size()];
    weights[..config.shape.inputs()].fill(1.0);
    let mut layers = config.shape.layers();
    let last = layers.pop().expect("a network has a layer");
    for layer in layers {
        let bound = (3.0 / layer.inputs as f64).sqrt();
        weights[layer.matrix].fill_with(|| rng.uniform(-bound, bound) as f32);
        weights[layer.biases].fill_with(|| rng.uniform(-1.0, 1.0) as f32);
    }
    weights[last.biases].copy_from_slice(&dataset.best_constant());
    Parameters::new(weights)
}
