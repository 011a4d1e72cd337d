//! Trains a convolutional network within the time that it is given.
//!
//! The width of the network follows from a nominal speed, so it does not depend on the machine. The number of epochs follows
//! from the measured speed, early enough that the run is the same as one that was given that number. Only if the machine then slows
//! down is the schedule shortened, so that the learning rate still ends at 0.

use std::time::{Duration, Instant};

use evolute_core::{Backend, BackendError, Halt, Observations, Rng};
use evolute_network::convolutional::{
    ConvNetwork, ConvRun, ConvState, Design, FrontEnd, Labelled, LogMel, SignalSet,
};
use evolute_network::{CpuTrainer, Layer};

use super::convolutional::outputs;
use super::learner::MethodResult;
use super::quality::{self, Quality};
use super::training::{RunContext, TrainingRecord, check_steps, history};
use crate::model::Estimator;
use crate::run::limits::{self, Limits};
use crate::signals::{sides, spelled};
use crate::{Cnn, Device, Error, LearnProgress, Signals, Stop};

/// These are the default times, for data of up to so many values and for more.
const USUAL_TIMES: [Duration; 2] = [Duration::from_secs(50), Duration::from_secs(150)];
const LARGE_DATA: usize = 20_000_000;
/// A design counts on this many multiplications a second, from a CPU and from a GPU.
const CPU_SPEED: f64 = 1e11;
const GPU_SPEED: f64 = 2e12;
/// A GPU repays its start from this many multiplications in a run.
const WORTH_A_GPU: f64 = 5e11;
/// A plan takes this share of the time that is left, and a shortened one this share.
const PLANNED: f64 = 0.92;
const SHORTENED: f64 = 0.97;
/// A plan of at least this many epochs is rounded down to whole ones, which can be asked for again.
const LEAST_ROUNDED: u64 = 4;
/// Signals whose rate is not known get the bands of this one.
const USUAL_SAMPLE_RATE: u32 = 8000;
/// A sound of fewer samples is convolved as it is.
const SHORTEST_SOUND: usize = 1024;
/// The loss in training is measured on at most this many examples, within this share of the overtime.
const MOST_MEASURED: usize = 2000;
const MEASURING: f64 = 0.5;

/// What a convolutional network has besides the result of any method. The fields are as in [`Learning`](crate::Learning).
pub(super) struct Particulars {
    pub method: Cnn,
    pub paced: bool,
    pub shift: [usize; 2],
    /// These are positions among the examples that were given.
    pub held_out: Vec<usize>,
}

/// Trains on the `rows` of the `signals`, whose targets and weights are in `data`.
pub(super) fn fit(
    options: &Cnn,
    signals: &Signals,
    rows: &[usize],
    data: Observations<'_>,
    classes: usize,
    context: RunContext<'_, ConvState>,
) -> Result<(MethodResult, Particulars), Error> {
    let RunContext { seed, device, limits, started, halt, mut writer, stored, observer } = context;
    check(options, signals)?;
    let mut notes = Vec::new();
    let examples = Vec::from_iter(rows.iter().map(|&row| signals.example(row)));
    if examples.iter().all(|example| example == &examples[0]) {
        return Err(Error::Table(
            "all the examples are the same in float32, so there is nothing to learn from".to_owned(),
        ));
    }
    let labelled = Labelled {
        shape: signals.shape,
        examples: &examples,
        targets: data.target,
        weights: data.weights,
        classes,
    };
    let sample_rate = signals.sample_rate.or(options.sample_rate);
    let spectrogram_rate = |examples: &[&[f32]]| {
        let is_sound = sample_rate.is_some()
            && signals.shape.size() == signals.shape.width
            && signals.shape.width >= SHORTEST_SOUND;
        let is_wanted =
            options.log_mel.unwrap_or_else(|| is_sound || FrontEnd::are_waveforms(signals.shape, examples));
        is_wanted.then(|| sample_rate.unwrap_or(USUAL_SAMPLE_RATE))
    };
    let set = SignalSet::new(labelled, spectrogram_rate, options.validation, seed);

    let (from, state) = stored.map_or_else(Default::default, |(record, state)| (record, Some(state)));
    let usual_time =
        USUAL_TIMES[usize::from(set.training_rows() * set.front_end().output().size() > LARGE_DATA)];
    let mut limits = limits.or(from.limits);
    if limits.generations.is_none() {
        limits.time = limits.time.or(Some(usual_time));
    }
    let design = |speed: f64| {
        let products = speed * limits.time.unwrap_or(usual_time).as_secs_f64();
        Design::new(&set, products, options.filters, options.batch_size).map_err(|fault| {
            Error::Option(format!(
                "examples of the shape {} cannot be learned from: {fault}",
                spelled(signals.shape)
            ))
        })
    };
    let epochs =
        |design: &Design| limits.generations.unwrap_or_else(|| design.useful_epochs(set.training_rows()));
    let for_the_cpu = design(CPU_SPEED)?;
    let work = 3.0
        * for_the_cpu.architecture.products() as f64
        * set.training_rows() as f64
        * epochs(&for_the_cpu) as f64;
    let preparation = started.elapsed();
    let mut trainer = device.open_for_convolutions(work >= WORTH_A_GPU, &mut notes)?;
    let began = limits::began(from.elapsed + preparation);
    let halt = halt(limits, limits::began(preparation), from.elapsed);
    let deadline = limits.budget(began)?.deadline;
    let mut state = match state {
        Some(state) if state.suits(&set) => state,
        Some(_) => {
            return Err(Error::Checkpoint(
                "the checkpoint cannot be resumed: it holds another network".to_owned(),
            ));
        }
        None => {
            let design = if trainer.is_host() { for_the_cpu } else { design(GPU_SPEED)? };
            let epochs = epochs(&design);
            ConvState::new(&set, design, epochs, seed)
        }
    };
    let wanted_epochs = epochs(state.design());

    let baseline = quality::constant(data, classes).1;
    let record = |run: &ConvRun<'_>| TrainingRecord {
        generations: epochs_done(run),
        elapsed: began.elapsed(),
        limits,
    };
    // `state` follows the run from epoch to epoch, so that the CPU can take over from there.
    let mut train = |run: &mut ConvRun<'_>, state: &mut ConvState| -> Result<Stop, BackendError> {
        let pace = Pace::new(run, wanted_epochs, deadline);
        let stop = loop {
            if let Some(stop) = pace.ending(run, limits) {
                break stop;
            }
            let has_ended_epoch = run.advance()?;
            pace.plan(run);
            let is_due = writer.is_due();
            if has_ended_epoch || is_due {
                state.clone_from(run.state()?);
            }
            if is_due {
                writer.save(&(record(run), &*state));
            }
            let ((done, steps), best) = (run.steps(), run.best());
            let score = quality::score(best.loss, best.accuracy, classes, baseline);
            let progress = LearnProgress {
                generations: done / run.epoch_steps(),
                share: done as f64 / steps as f64,
                score,
            };
            let reason = if observer(progress).is_break() {
                Some(Stop::Interrupted)
            } else {
                halt.overtime(0.1).reason()
            };
            if let Some(stop) = reason.filter(|_| done < steps) {
                break stop;
            }
        };
        state.clone_from(run.state()?);
        Ok(stop)
    };
    let mut failure = None;
    let (mut run, stop) = loop {
        let outcome = ConvRun::new(&set, state.clone(), seed, &*trainer).and_then(|mut run| {
            if run.steps().0 == run.steps().1 {
                notes.push("the checkpoint had ended its training already: to train for longer, start afresh with a larger limit".to_owned());
            }
            let stop = if failure.is_some() { Stop::Interrupted } else { train(&mut run, &mut state)? };
            Ok((run, stop))
        });
        let error = match outcome {
            Ok(ended) => break ended,
            Err(error) => error,
        };
        match device.fall_back(&*trainer, Error::backend(error.clone()), &mut notes) {
            Ok(_) => {}
            Err(error) if trainer.is_host() || !state.has_begun() => return Err(error),
            Err(_) => failure = Some(error.to_string()),
        }
        trainer = Box::new(CpuTrainer { name: evolute_cpu::Cpu::best().name() });
    };
    writer.save(&(record(&run), &state));
    writer.close(&mut notes);

    let (network, chosen, expected) = run.finish();
    let generations = epochs_done(&run);
    if stop == Stop::Diverged {
        notes.push(format!("training diverged in epoch {generations}, and the best before it is kept: look for extreme values in the data"));
    } else if stop == Stop::Time && run.steps().0 < run.epoch_steps() {
        notes.push("there was no time for one whole epoch: give it more".to_owned());
    }
    let held_out = Vec::from_iter(set.held_out().iter().map(|&row| row as usize));
    let unjudged = classes
        - std::collections::HashSet::<usize>::from_iter(
            held_out.iter().map(|&row| data.target[row] as usize),
        )
        .len()
        .min(classes);
    if unjudged > 0 && !held_out.is_empty() {
        notes.push(format!("{unjudged} of the {classes} classes have too few examples to hold one out, so the held-out accuracy says nothing of them"));
    }
    let particulars = Particulars {
        method: Cnn {
            shape: sides(signals.shape),
            sample_rate,
            log_mel: Some(network.front_end.log_mel.is_some()),
            filters: Some(state.design().filters()),
            batch_size: Some(state.design().batch),
            validation: options.validation,
        },
        paced: !run.is_repeatable(),
        shift: run.shift(),
        held_out: held_out.iter().map(|&row| rows[row]).collect(),
    };
    let result = MethodResult {
        training: measure(&network, &examples, &held_out, data, classes, &halt.overtime(MEASURING))?,
        estimator: Estimator::Convolutional(network),
        expected: (!held_out.is_empty()).then_some((expected.loss, expected.accuracy)),
        held_out_rows: held_out.len(),
        refitted: false,
        chosen,
        history: history(run.losses(), chosen),
        generations,
        device: trainer.name(),
        stop,
        earlier: from.elapsed,
        notes,
        failure,
        halt,
    };
    Ok((result, particulars))
}

fn check(options: &Cnn, signals: &Signals) -> Result<(), Error> {
    check_steps(options.batch_size, options.validation)?;
    let shape = signals.shape;
    let fault = match *options {
        Cnn { filters: Some(filters), .. }
            if !(1..=1024).contains(&filters) || !filters.is_multiple_of(Layer::CHANNEL_BLOCK) =>
        {
            format!("the filters must be a multiple of {} up to 1024, not {filters}", Layer::CHANNEL_BLOCK)
        }
        Cnn { sample_rate: Some(0), .. } => "the sample rate must be above 0".to_owned(),
        Cnn { sample_rate: Some(rate), .. } if signals.sample_rate.is_some_and(|own| own != rate) => {
            format!("the sample rate is given as {rate}, and the files say another: leave it out")
        }
        Cnn { log_mel: Some(true), .. }
            if shape.size() != shape.width || shape.width < LogMel::LEAST_SAMPLES =>
        {
            format!(
                "a log-mel spectrogram needs one signal of at least {} samples, and the shape is {}",
                LogMel::LEAST_SAMPLES,
                spelled(shape)
            )
        }
        _ => return Ok(()),
    };
    Err(Error::Option(fault))
}

/// Counts an epoch that was begun as one.
fn epochs_done(run: &ConvRun<'_>) -> u64 {
    run.steps().0.div_ceil(run.epoch_steps())
}

/// Fits a run's steps to its time.
struct Pace {
    /// It would have this many steps with all the time in the world.
    wanted: u64,
    deadline: Option<Instant>,
    /// The speed is measured from this moment and this step.
    start: (Instant, u64),
}

impl Pace {
    fn new(run: &ConvRun<'_>, epochs: u64, deadline: Option<Instant>) -> Self {
        Self {
            wanted: epochs.saturating_mul(run.epoch_steps()),
            deadline,
            start: (Instant::now(), run.steps().0),
        }
    }

    fn plan(&self, run: &mut ConvRun<'_>) {
        let (done, steps) = run.steps();
        let speed = (done - self.start.1) as f64 / self.start.0.elapsed().as_secs_f64();
        let left = self
            .deadline
            .map_or(f64::INFINITY, |end| end.saturating_duration_since(Instant::now()).as_secs_f64());
        let within = |share: f64| done.saturating_add((share * left * speed) as u64).min(self.wanted);
        if done == steps {
            return;
        }
        if run.is_open() {
            let epochs = within(PLANNED) / run.epoch_steps();
            run.plan(
                if epochs >= LEAST_ROUNDED { epochs * run.epoch_steps() } else { within(PLANNED) }
                    .max(done + 1),
            );
        } else if within(1.0) < steps {
            run.plan(within(SHORTENED).max(done + 1));
        }
    }

    /// Says why the run is over, if it is.
    fn ending(&self, run: &ConvRun<'_>, limits: Limits) -> Option<Stop> {
        match run.steps() {
            _ if run.has_diverged() => Some(Stop::Diverged),
            (done, steps) if done < steps => None,
            (done, _) if done < self.wanted => Some(Stop::Time),
            _ if limits.generations.is_some() => Some(Stop::Generations),
            _ => Some(Stop::Converged),
        }
    }
}

/// Measures the loss on a sample of the examples that were learned from.
fn measure(
    network: &ConvNetwork,
    examples: &[&[f32]],
    held_out: &[usize],
    data: Observations<'_>,
    classes: usize,
    halt: &Halt,
) -> Result<Quality, Error> {
    let held_out = std::collections::HashSet::<&usize>::from_iter(held_out);
    let mut rows =
        Rng::stream(0, &[]).sample(examples.len(), examples.len().min(MOST_MEASURED + held_out.len()));
    rows.retain(|row| !held_out.contains(row));
    let sample = Vec::from_iter(rows.iter().take(MOST_MEASURED).map(|&row| examples[row]));
    let outputs = outputs(network, &sample, classes, Device::Cpu, halt)?.values;
    Ok(Quality::of(data, &rows[..outputs.len() / classes.max(1)], &outputs))
}

#[cfg(test)]
mod tests {
    use super::{ConvState, TrainingRecord};
    use crate::run::checkpoint::samples::assert_opens_whole;

    #[test]
    fn the_stored_checkpoint_opens_whole() {
        assert_opens_whole::<(TrainingRecord, ConvState)>("convolutional-1.ckpt");
    }
}
