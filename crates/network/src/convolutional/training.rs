//! Training, a slice of an epoch at a time.
//!
//! Shifts help where the target does not depend on position, and ruin one that does, such as the place of a peak. So the
//! first part of training has none. The network then shows how far examples can be shifted before its loss suffers.

use evolute_core::{BackendError, Rng, dot, mix};
use serde::{Deserialize, Serialize};

use super::schedule::{PILOT, Schedule};
use super::whitening::whiten;
use super::{ConvNetwork, Design, SignalSet};
use crate::{Adam, Examples, Layer, LoadedNetwork, Parameters, Quality, Shifts, Step, Trainer};

/// A matrix has this learning rate, over the root of the number of values that each output sums.
const LEARNING_RATE: f64 = 0.05;
const UNNORMALISED_LEARNING_RATE: f64 = 0.03;
/// The last matrix has this multiple of it, over that number itself.
const LAST_LEARNING_RATE: f32 = 6.0;
const BIAS_LEARNING_RATE: f32 = 0.1;
/// At the highest learning rate a matrix decays by a factor of e in this many epochs, or in so many steps if that is longer.
const DECAY_EPOCHS: f64 = 5.0;
const LEAST_DECAY_STEPS: f64 = 1000.0;
/// From this share of the steps on, examples are no longer shifted.
const SHIFTS_END: f64 = 0.9;
/// A shift may lose this share of what a classifier has learned, and raise a regression's loss by this factor.
const TOLERATED_SHARE: f64 = 0.25;
const TOLERATED_FACTOR: f64 = 1.25;
/// In a regression, an earlier epoch is kept in place of the last if its loss is at most this share of the last one's.
const CLEARLY_BETTER: f64 = 0.7;
/// A slice has about this many multiplications, which a CPU makes in a tenth of a second.
const SLICE: usize = 1 << 33;
/// Epochs are judged on at most this many training rows, if none are held out.
const MOST_JUDGED: usize = 256;

/// `ConvState` is all that changes in training, as plain data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConvState {
    design: Design,
    schedule: Schedule,
    /// This many steps have been taken.
    step: u64,
    parameters: Parameters,
    /// This is how far examples are shifted, once that is known.
    shift: Option<[usize; 2]>,
    /// This is the epoch with the least loss, or the constant that training starts from.
    best: Candidate,
    /// This holds the loss after each epoch, from epoch 0.
    losses: Vec<f64>,
}

/// A candidate is the folded network of some epoch, with its quality on the validation rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Candidate {
    epoch: u64,
    quality: Quality,
    weights: Vec<f32>,
}

impl ConvState {
    /// Returns the state before the first of so many `epochs`.
    pub fn new(set: &SignalSet, design: Design, epochs: u64, seed: u64) -> Self {
        let constant = set.dataset.best_constant();
        let with_constant = |mut weights: Vec<f32>| {
            weights.splice(weights.len() - constant.len().., constant.iter().copied());
            weights
        };
        let mut rng = Rng::stream(seed, &[0]);
        let mut weights = vec![0.0; design.architecture.size()];
        let stages = design.architecture.stages();
        // The last matrix is 0, so the network starts as the best constant.
        for (stage, next) in stages.iter().zip(&stages[1..]) {
            let is_branch = matches!(next.layer, Layer::Residual { .. });
            let bound = (if is_branch { 1.0 } else { 6.0 } / stage.fan_in() as f64).sqrt();
            weights[stage.matrix.clone()].fill_with(|| rng.uniform(-bound, bound) as f32);
        }
        if stages[0].input.height > 1 {
            whiten(&mut weights[stages[0].matrix.clone()], &stages[0], set, &mut rng);
        }
        let rows = judged_rows(set);
        let quality = set.dataset.quality(&rows, &constant.repeat(rows.len()));
        Self {
            schedule: Schedule::new(epochs.saturating_mul(set.training_rows().div_ceil(design.batch) as u64)),
            step: 0,
            parameters: Parameters::new(with_constant(weights)),
            shift: None,
            best: Candidate {
                epoch: 0,
                quality,
                weights: with_constant(vec![0.0; design.architecture.folded().size()]),
            },
            losses: vec![quality.loss],
            design,
        }
    }

    /// Returns whether it can be the state of a run on this `set`.
    pub fn suits(&self, set: &SignalSet) -> bool {
        let Self {
            design: Design { architecture, batch, .. },
            parameters: Parameters { weights, means, squares },
            ..
        } = self;
        architecture.check().is_ok()
            && architecture.input == set.front_end.output()
            && architecture.outputs() == set.dataset.classes.max(1)
            && (1..=set.training_rows()).contains(batch)
            && [weights, means, squares].iter().all(|all| all.len() == architecture.size())
            && self.best.weights.len() == architecture.folded().size()
            && self.schedule.holds(self.step)
            && !self.losses.is_empty()
    }

    /// Returns whether it has had a step.
    pub fn has_begun(&self) -> bool {
        self.step > 0
    }

    /// Returns what is being trained.
    pub fn design(&self) -> &Design {
        &self.design
    }
}

/// `ConvRun` is a convolutional network in training. It never sees a clock.
pub struct ConvRun<'a> {
    set: &'a SignalSet,
    seed: u64,
    /// Its parameters are as old as the last call of [`ConvRun::state`].
    state: ConvState,
    loaded: Box<dyn LoadedNetwork + 'a>,
    /// This holds the folded network, and only the rows that judge it.
    judge: Box<dyn LoadedNetwork + 'a>,
    /// This is an epoch, counted from 0, with the order of its rows.
    order: (u64, Vec<u32>),
}

impl<'a> ConvRun<'a> {
    /// Goes on from a `state` that [suits](ConvState::suits) the set.
    pub fn new(
        set: &'a SignalSet,
        state: ConvState,
        seed: u64,
        trainer: &dyn Trainer,
    ) -> Result<Self, BackendError> {
        let Design { architecture, batch, .. } = &state.design;
        let mut learning_rates = vec![0.0; architecture.size()];
        let mut decays = vec![0.0; architecture.size()];
        let stages = architecture.stages();
        for (index, stage) in stages.iter().enumerate() {
            let fan_in = stage.fan_in() as f32;
            // The inputs of the last layer are all positive, so its steps add up.
            let rate = if index + 1 == stages.len() {
                LAST_LEARNING_RATE / fan_in.max(64.0)
            } else {
                fan_in.sqrt().recip()
            };
            learning_rates[stage.matrix.clone()].fill(rate);
            // A decay of the first layer would undo its whitening.
            decays[stage.matrix.clone()].fill(if index == 0 && stage.input.height > 1 { 0.0 } else { 1.0 });
            learning_rates[stage.biases.clone()].fill(BIAS_LEARNING_RATE);
        }
        let examples = set.dataset.examples();
        let mut loaded = trainer.load(
            architecture,
            examples,
            Adam { learning_rates: &learning_rates, decays: &decays, batch: *batch },
        )?;
        loaded.write(&state.parameters)?;

        let rows = judged_rows(set);
        let rows = rows[0] as usize..rows[0] as usize + rows.len();
        let size = architecture.input.size();
        let judged = Examples {
            inputs: &examples.inputs[rows.start * size..rows.end * size],
            targets: &examples.targets[rows.clone()],
            weights: &examples.weights[rows],
            ..examples
        };
        let unused = vec![0.0; state.best.weights.len()];
        let judge = trainer.load(
            &architecture.folded(),
            judged,
            Adam { learning_rates: &unused, decays: &unused, batch: *batch },
        )?;
        Ok(Self { set, seed, state, loaded, judge, order: (u64::MAX, Vec::new()) })
    }

    /// Returns what a new run goes on from.
    pub fn state(&mut self) -> Result<&ConvState, BackendError> {
        self.state.parameters = self.loaded.read()?;
        Ok(&self.state)
    }

    /// Returns the steps in an epoch.
    pub fn epoch_steps(&self) -> u64 {
        self.set.training_rows().div_ceil(self.state.design.batch) as u64
    }

    /// Returns the steps that are done, and those that it is to have in all.
    pub fn steps(&self) -> (u64, u64) {
        (self.state.step, self.state.schedule.steps)
    }

    /// Returns whether it is so early that the number of steps has had no effect.
    pub fn is_open(&self) -> bool {
        self.state.schedule.is_open(self.state.step)
    }

    /// Sets the steps that it is to have in all, which are more than it has had.
    pub fn plan(&mut self, steps: u64) {
        if steps != self.state.schedule.steps {
            self.state.schedule = self.state.schedule.with_steps(self.state.step, steps);
        }
    }

    /// Returns whether it has ended, and is the same as a run that was given its number of epochs from the start.
    pub fn is_repeatable(&self) -> bool {
        let ConvState { schedule, step, .. } = self.state;
        !schedule.was_changed() && step == schedule.steps && step.is_multiple_of(self.epoch_steps())
    }

    /// Returns whether its loss is no longer finite.
    pub fn has_diverged(&self) -> bool {
        self.state.losses.last().is_some_and(|loss| !loss.is_finite())
    }

    /// Returns how far examples were shifted, down and across.
    pub fn shift(&self) -> [usize; 2] {
        self.state.shift.unwrap_or_default()
    }

    /// Returns the validation loss after each epoch, from epoch 1.
    pub fn losses(&self) -> impl Iterator<Item = f64> {
        self.state.losses[1..].iter().map(|loss| loss * self.set.dataset.target.spread.powi(2))
    }

    /// Returns how the best epoch did.
    pub fn best(&self) -> Quality {
        self.in_units(self.state.best.quality)
    }

    fn in_units(&self, quality: Quality) -> Quality {
        Quality { loss: quality.loss * self.set.dataset.target.spread.powi(2), ..quality }
    }

    /// Takes the next slice of its steps. Returns whether that ended an epoch.
    pub fn advance(&mut self) -> Result<bool, BackendError> {
        let ConvState { schedule, step: first, .. } = self.state;
        if self.state.shift.is_none() && schedule.share(first) >= PILOT {
            self.state.shift = Some(self.harmless_shift()?);
        }
        let (rows, epoch_steps) = (self.set.training_rows(), self.epoch_steps());
        let epoch = first / epoch_steps;
        if self.order.0 != epoch {
            let order = Rng::stream(self.seed, &[1, epoch]).sample(rows, rows);
            self.order = (epoch, order.into_iter().map(|row| row as u32).collect());
        }
        let Design { architecture, batch, .. } = &self.state.design;
        let most = SLICE.div_ceil(3 * architecture.products().max(1 << 20) * batch) as u64;
        let is_shifted = |step: u64| (PILOT..SHIFTS_END).contains(&schedule.share(step));
        let limit = (first + most).min((epoch + 1) * epoch_steps).min(schedule.steps);
        let end = (first..limit).find(|&step| is_shifted(step) != is_shifted(first)).unwrap_or(limit);

        let row_of = |step: u64| (rows as u64 * (step - epoch * epoch_steps) / epoch_steps) as usize;
        let decay_steps = (DECAY_EPOCHS * epoch_steps as f64).max(LEAST_DECAY_STEPS);
        let learning_rate =
            if self.set.dataset.classes > 0 { LEARNING_RATE } else { UNNORMALISED_LEARNING_RATE };
        let step = |step: u64| {
            let [first, second] = [Adam::BETA_1, Adam::BETA_2].map(|beta| moment_share(beta, step + 1));
            Step {
                rows: row_of(step + 1) - row_of(step),
                decay: (schedule.rate(step, epoch_steps) / decay_steps) as f32,
                step_size: (learning_rate * schedule.rate(step, epoch_steps) * second.sqrt() / first) as f32,
            }
        };
        let most = if is_shifted(first) { self.shift() } else { [0, 0] };
        self.loaded.shift(Shifts { most, seed: mix(self.seed, epoch) });
        self.loaded
            .train(&self.order.1[row_of(first)..row_of(end)], &Vec::from_iter((first..end).map(step)))?;
        self.state.step = end;

        let ends_epoch = end.is_multiple_of(epoch_steps) || end == schedule.steps;
        if ends_epoch {
            let candidate = self.candidate()?;
            self.state.losses.push(candidate.quality.loss);
            if candidate.quality.loss < self.state.best.quality.loss {
                self.state.best = candidate;
            }
        }
        Ok(ends_epoch)
    }

    /// Returns the present network, and leaves it with the judge.
    fn candidate(&mut self) -> Result<Candidate, BackendError> {
        let Parameters { weights, means, .. } = self.loaded.read()?;
        let share = moment_share(Adam::BETA_1, self.state.step) as f32;
        let statistics = Vec::from_iter(means.iter().map(|mean| mean / share));
        let weights = self.state.design.architecture.folded_weights(&weights, &statistics);
        self.judge.write(&Parameters::new(weights.clone()))?;
        let mut quality = self.judged(Shifts::default())?;
        if !weights.iter().all(|weight| weight.is_finite()) {
            quality.loss = f64::INFINITY;
        }
        Ok(Candidate { epoch: self.state.step.div_ceil(self.epoch_steps()), quality, weights })
    }

    fn judged(&mut self, shifts: Shifts) -> Result<Quality, BackendError> {
        let rows = judged_rows(self.set);
        self.judge.shift(shifts);
        Ok(self.set.dataset.quality(&rows, &self.judge.outputs(&Vec::from_iter(0..rows.len() as u32))?))
    }

    /// Halves the design's shift until it does the present network little harm.
    fn harmless_shift(&mut self) -> Result<[usize; 2], BackendError> {
        let loss = self.candidate()?.quality.loss;
        let tolerated = match self.set.dataset.classes {
            0 => TOLERATED_FACTOR * loss,
            _ => loss + TOLERATED_SHARE * (self.state.losses[0] - loss).abs(),
        };
        let mut most = self.state.design.most_shift;
        if self.set.dataset.classes == 0 && self.follows(Shifts { most, seed: self.seed })? {
            return Ok([0, 0]);
        }
        while most != [0, 0] && self.judged(Shifts { most, seed: self.seed })?.loss > tolerated {
            most = most.map(|side| side / 2);
        }
        Ok(most)
    }

    /// Returns whether the judge's prediction moves with the `shifts` along either axis, as that of a position does.
    fn follows(&mut self, shifts: Shifts) -> Result<bool, BackendError> {
        const LEAST_CORRELATION: f64 = 0.4;
        let rows = Vec::from_iter(0..judged_rows(self.set).len() as u32);
        let mut outputs = |shifts| {
            self.judge.shift(shifts);
            self.judge.outputs(&rows)
        };
        let (plain, shifted) = (outputs(Shifts::default())?, outputs(shifts)?);
        let changes =
            Vec::from_iter(shifted.iter().zip(plain).map(|(shifted, plain)| f64::from(shifted - plain)));
        Ok([0, 1].into_iter().any(|axis| {
            let moves = Vec::from_iter(rows.iter().map(|&row| shifts.of(row)[axis] as f64));
            dot(&moves, &changes).abs()
                > LEAST_CORRELATION * (dot(&moves, &moves) * dot(&changes, &changes)).sqrt()
        }))
    }

    /// Returns the network to hand over, with its epoch and its quality. That is the present one, unless an earlier one was
    /// clearly better: the least of many noisy losses would choose by chance.
    pub fn finish(&mut self) -> (ConvNetwork, u64, Quality) {
        let last = if self.state.step > 0 { self.candidate().ok() } else { None };
        let best = &self.state.best;
        // Label smoothing keeps a classifier's loss up, and the held-out rows may lack a rare class. So a low loss proves nothing.
        let limit =
            if self.set.dataset.classes > 0 { f64::INFINITY } else { best.quality.loss / CLEARLY_BETTER };
        let chosen = last.as_ref().filter(|last| last.quality.loss < limit).unwrap_or(best);
        let network = ConvNetwork {
            front_end: self.set.front_end.clone(),
            architecture: self.state.design.architecture.folded(),
            weights: chosen.weights.clone(),
            target: self.set.dataset.target,
        };
        (network, chosen.epoch, self.in_units(chosen.quality))
    }
}

/// Returns the rows that judge an epoch, which follow one another.
fn judged_rows(set: &SignalSet) -> Vec<u32> {
    let mut rows = set.dataset.validation_rows();
    if set.dataset.held_out() == 0 {
        rows.truncate(MOST_JUDGED);
    }
    rows
}

/// Returns the share of its true value that a moment has after so many `steps`, since it started from 0.
fn moment_share(beta: f32, steps: u64) -> f64 {
    1.0 - f64::from(beta).powf(steps as f64)
}
