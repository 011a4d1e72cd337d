//! Runs a search on an outside program, with several calls at a time.
//!
//! A worker that is free gets a new point at once, so none waits for a slower one. Each value is told as it arrives.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use evolute_core::{Halt, Stop};
use evolute_optimize::Outputs;

use super::program::{self, Call, Program};
use super::{MinimizeProgress, Minimum, Optimizer};
use crate::Error;
use crate::error::list;

/// If so many calls fail before any gives a number, the fault is not in their points.
const MOST_FIRST_FAILURES: usize = 10;
/// The calls are looked at after a tenth of the time that the youngest has run, within these limits.
const PAUSES: [Duration; 2] = [Duration::from_micros(200), Duration::from_millis(20)];

#[derive(Default)]
struct Tally {
    calls: usize,
    failures: usize,
    /// This says how the first of those failed.
    first_failure: String,
}

pub(super) fn run(
    mut optimizer: Optimizer,
    program: &Program,
    interrupt: Option<Arc<AtomicBool>>,
    mut observer: impl FnMut(MinimizeProgress<'_>) -> ControlFlow<()>,
) -> Result<Minimum, Error> {
    optimizer.open(false)?;
    optimizer.notes.extend(note_on_unread(&optimizer, program));
    let began = Instant::now();
    let halt = Halt::new(optimizer.time().and_then(|time| began.checked_add(time)), interrupt);
    let has_succeeded = !optimizer.result().violation.is_nan();
    let mut calls: Vec<Call> = Vec::new();
    let mut tally = Tally::default();
    let stop = loop {
        for mut call in std::mem::take(&mut calls) {
            match program.poll(&mut call) {
                Some(result) => tally.tell(&mut optimizer, program, &call, result)?,
                None => calls.push(call),
            }
        }
        let is_broken = !has_succeeded && tally.failures == tally.calls && tally.calls >= MOST_FIRST_FAILURES;
        let is_ended =
            observer(MinimizeProgress { optimizer: &optimizer, elapsed: began.elapsed() }).is_break();
        if let Some(stop) =
            optimizer.stop().or(halt.reason()).or((is_ended || is_broken).then_some(Stop::Interrupted))
        {
            break stop;
        }
        // One point at a time, so that a worker starts while the models choose the next.
        if calls.len() < optimizer.workers {
            let point = optimizer.ask_new(1)?;
            if !point.is_empty() {
                calls.push(program.start(&optimizer.state.problem, &point).map_err(Error::Option)?);
                continue;
            }
        }
        let Some(youngest) = calls.last() else { break Stop::Converged };
        std::thread::sleep((youngest.began.elapsed() / 10).clamp(PAUSES[0], PAUSES[1]));
    };
    program::end(&mut calls);
    let Tally { calls: ended, failures, first_failure } = tally;
    if !has_succeeded && failures > 0 && failures == ended {
        return Err(Error::Option(format!(
            "the program failed in all of its {ended} calls. The first, {first_failure}"
        )));
    }
    if failures > 0 {
        optimizer.notes.push(format!(
            "{failures} of {ended} calls failed, and lose to all others. The first, {first_failure}"
        ));
    }
    if let (Some(oldest), true) = (calls.first(), stop != Stop::Target) {
        let seconds = oldest.began.elapsed().as_secs_f64();
        optimizer.notes.push(format!(
            "stopped {} of the calls unfinished. The oldest, `{}`, had run for {seconds:.1} s",
            calls.len(),
            oldest.line
        ));
    }
    Ok(optimizer.finish(Some(stop)))
}

impl Tally {
    fn tell(
        &mut self,
        optimizer: &mut Optimizer,
        program: &Program,
        call: &Call,
        result: Result<Vec<f64>, String>,
    ) -> Result<(), Error> {
        let (numbers, failure) = match result {
            Ok(numbers) if numbers.iter().any(|number| number.is_finite()) => (numbers, String::new()),
            Ok(numbers) => (numbers, "printed no finite number".to_owned()),
            Err(failure) => (vec![f64::NAN; program.outputs()], failure),
        };
        self.calls += 1;
        if !failure.is_empty() {
            self.failures += 1;
            if self.failures == 1 {
                self.first_failure = format!("`{}`, {failure}", call.line);
            }
        }
        let mut outputs = Outputs::default();
        outputs.objectives = numbers.into_iter().map(|number| vec![number]).collect();
        optimizer.tell_with_failure(&call.point, outputs, &failure)
    }
}

fn note_on_unread(optimizer: &Optimizer, program: &Program) -> Option<String> {
    let names = optimizer.state.problem.names.iter().enumerate();
    let unread: Vec<&str> =
        names.filter(|&(at, _)| !program.reads(at)).map(|(_, name)| name.as_str()).collect();
    (!unread.is_empty())
        .then(|| format!("the command does not pass {} to the program", list(unread.into_iter())))
}
