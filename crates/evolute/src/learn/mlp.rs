//! Trains a network under the run loop: its budget, its observer and its checkpoint.

use std::ops::ControlFlow;

use evolute_core::{Backend, Halt, Observations, Outcome, Progress, Rng};
use evolute_network::{CpuTrainer, Dataset, Network, State, Trainer, TrainingConfig, TrainingRun};

use super::batches;
use super::learner::MethodResult;
use super::quality::{self, Quality};
use super::training::{RunContext, TrainingRecord, check_steps, history};
use crate::model::Estimator;
use crate::predict::values::softmax;
use crate::run::limits;
use crate::{Device, Error, LearnProgress, Mlp, Stop};

/// A GPU repays its start from this many weights times rows in an epoch.
const EPOCH_WORTH_A_GPU: f64 = 1e9;
/// It repays its launches from this many in a step.
const STEP_WORTH_A_GPU: f64 = 5e6;
/// The rows in a step times the units may not pass this.
const MOST_ACTIVATIONS: usize = 1 << 27;
/// The loss in training is measured on a sample, whose rows times the weights come to this.
const MEASURING_WORK: usize = 1 << 29;
const LEAST_MEASURED_ROWS: usize = 1000;
/// The shares of the overtime after which an epoch is cut short, and the measuring.
const CUTTING: f64 = 0.2;
const MEASURING: f64 = 0.5;

pub(super) fn fit(
    options: &Mlp,
    data: Observations<'_>,
    classes: usize,
    run: RunContext<'_, State>,
) -> Result<MethodResult, Error> {
    let RunContext { seed, device, limits, started, halt, mut writer, stored, observer } = run;
    let plan = plan(options, data, classes, seed)?;
    let mut notes = Vec::new();
    let preparation = started.elapsed();
    let mut trainer = trainer(device, &plan, data.target.len(), &mut notes)?;
    let (from, state) = stored.map_or_else(Default::default, |(record, state)| (record, Some(state)));
    let (limits, began) = (limits.or(from.limits), limits::began(from.elapsed + preparation));
    let halt = halt(limits, limits::began(preparation), from.elapsed);
    let budget = limits.budget(began)?;
    let dataset = Dataset::new(data, classes, options.validation, seed);
    let mut training_run = match start(&dataset, &plan, &*trainer, &halt, state.as_ref()) {
        Ok(training_run) => training_run,
        Err(error) => {
            trainer = Box::new(CpuTrainer { name: device.fall_back(&*trainer, error, &mut notes)?.name() });
            start(&dataset, &plan, &*trainer, &halt, state.as_ref())?
        }
    };

    let baseline = quality::constant(data, classes).1;
    let mut generations = from.generations;
    let record = |generations| TrainingRecord { generations, elapsed: began.elapsed(), limits };
    let outcome = loop {
        let progress = Progress { generations, elapsed: from.elapsed };
        let outcome = evolute_core::resume(&mut training_run, progress, budget, |training_run, progress| {
            if training_run.was_cut() {
                return ControlFlow::Break(());
            }
            generations = progress.generations;
            if writer.is_due() {
                writer.save(&(record(generations), training_run.state()));
            }
            let (_, best) = training_run.best();
            let score = quality::score(best.loss, best.accuracy, classes, baseline);
            let flow =
                observer(LearnProgress { generations, share: limits.share(began, generations), score });
            if halt.reason() == Some(Stop::Interrupted) { ControlFlow::Break(()) } else { flow }
        });
        let Err(error) = &outcome else { break outcome };
        let Ok(cpu) = device.fall_back(&*trainer, Error::backend(error.clone()), &mut notes) else {
            break outcome;
        };
        trainer = Box::new(CpuTrainer { name: cpu.name() });
        training_run = start(&dataset, &plan, &*trainer, &halt, Some(training_run.state()))?;
    };
    writer.save(&(record(generations), training_run.state()));
    writer.close(&mut notes);
    let (stop, failure) = match outcome {
        Ok(outcome @ Outcome { stop, .. }) => {
            notes.extend(limits::spent_already(from.generations, outcome));
            (stop, None)
        }
        Err(error) if generations == 0 => return Err(Error::backend(error)),
        Err(error) => (Stop::Interrupted, Some(error.to_string())),
    };

    let (chosen, best) = training_run.best();
    let network = training_run.network();
    if generations == 0 {
        notes.push("training ended within its first epoch: give it more time, or fewer units".to_owned());
    }
    if stop == Stop::Diverged {
        let kept =
            if chosen == 0 { "the constant that it began as".to_owned() } else { format!("epoch {chosen}") };
        notes.push(format!(
            "training diverged in epoch {generations}, and its best is kept, which is {kept}: lower the learning rate from {}",
            options.learning_rate
        ));
    }
    Ok(MethodResult {
        training: measure(&network, data, classes, seed, &halt.overtime(MEASURING))?,
        estimator: Estimator::Network(network),
        expected: (dataset.held_out() > 0).then_some((best.loss, best.accuracy)),
        held_out_rows: dataset.held_out(),
        refitted: training_run.is_refitted(),
        chosen,
        history: history(training_run.losses(), chosen),
        generations,
        device: trainer.name(),
        stop,
        earlier: from.elapsed,
        notes,
        failure,
        halt,
    })
}

/// Returns a training run on `trainer`, which goes on from `state` if there is one.
fn start<'a>(
    dataset: &'a Dataset,
    plan: &TrainingConfig,
    trainer: &dyn Trainer,
    halt: &Halt,
    state: Option<&State>,
) -> Result<TrainingRun<'a>, Error> {
    let mut training_run =
        TrainingRun::new(dataset, plan.clone(), trainer, halt.overtime(CUTTING)).map_err(Error::backend)?;
    if let Some(state) = state
        && !training_run.restore(state.clone()).map_err(Error::backend)?
    {
        return Err(Error::Checkpoint(
            "the checkpoint cannot be resumed: it holds another network".to_owned(),
        ));
    }
    Ok(training_run)
}

fn plan(options: &Mlp, data: Observations<'_>, classes: usize, seed: u64) -> Result<TrainingConfig, Error> {
    let Mlp { hidden, activation, learning_rate: rate, batch_size: batch, validation } = options.clone();
    let shape = activation.shape([vec![data.columns.len()], hidden, vec![classes.max(1)]].concat())?;
    let units: usize = shape.widths.iter().sum();
    if !(rate > 0.0 && rate.is_finite()) {
        return Err(Error::Option(format!("the learning rate must be above 0, not {rate}")));
    }
    check_steps(batch, validation)?;
    if batch.unwrap_or(256).min(data.target.len()) * units > MOST_ACTIVATIONS {
        return Err(Error::Option(format!(
            "a batch of {units} units can have at most {} rows: lower the batch size",
            MOST_ACTIVATIONS / units
        )));
    }
    Ok(TrainingConfig { shape, learning_rate: rate, batch, seed })
}

fn trainer(
    device: Device,
    plan: &TrainingConfig,
    rows: usize,
    notes: &mut Vec<String>,
) -> Result<Box<dyn Trainer>, Error> {
    let work = |rows: usize| plan.shape.size() as f64 * rows as f64;
    let large =
        work(rows) >= EPOCH_WORTH_A_GPU && work(plan.batch.unwrap_or(256).min(rows)) >= STEP_WORTH_A_GPU;
    device.open_trainer(large, notes)
}

/// Measures the loss in float64, as `predict` would have it.
fn measure(
    network: &Network,
    data: Observations<'_>,
    classes: usize,
    seed: u64,
    halt: &Halt,
) -> Result<Quality, Error> {
    let count = data.target.len();
    let most = (MEASURING_WORK / network.weights.len()).max(LEAST_MEASURED_ROWS);
    // In random order, any batches are a fair sample.
    let rows = Rng::stream(seed, &[]).sample(count, most.min(count));
    let mut outputs = Vec::new();
    let done = batches::in_batches(
        data.columns,
        &rows,
        batches::for_network(network.weights.len()),
        halt,
        |inputs| {
            outputs.extend(network.outputs(inputs));
            Ok(())
        },
    )?;
    if classes > 0 {
        outputs.chunks_mut(classes).for_each(softmax);
    }
    Ok(Quality::of(data, &rows[..done], &outputs))
}

#[cfg(test)]
mod tests {
    use super::{State, TrainingRecord};
    use crate::run::checkpoint::samples::assert_opens_whole;

    #[test]
    fn the_stored_checkpoints_open_whole() {
        assert_opens_whole::<(TrainingRecord, State)>("network-1.ckpt");
        assert_opens_whole::<(TrainingRecord, State)>("network-identifier-1.ckpt");
    }
}
