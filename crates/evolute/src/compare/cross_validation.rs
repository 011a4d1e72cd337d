//! Fits every model to one fold after another, for as long as there is time.
//!
//! Only folds that every model has finished count, so that the scores can be compared. The first fold always
//! counts, even if its fits had to be cut short.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use evolute_core::{Halt, Stop};

use super::candidate::{Candidate, FitSettings, Predictions};
use super::folds::{Fold, Folds};
use super::{Compare, CompareProgress, Contender};
use crate::data::selection::Selection;
use crate::learn::quality::{self, Quality};
use crate::run::limits::Limits;
use crate::{Error, Table};

/// The share of the overtime after which no fit begins.
const LAST_START: f64 = 0.45;
/// On a table of more cells even a fit that is cut short is slow, so none begins after an interruption.
const QUICK_CELLS: usize = 5_000_000;
/// A fit gets this long even when no time is left.
const LEAST_SHARE: Duration = Duration::from_millis(10);
/// In the first fold, this much time is kept back for each fit that is still to come.
const KEPT_BACK: Duration = Duration::from_millis(700);
/// A search goes on for at least this long after the deadline of its halt, before a round is cut short.
const SEARCH_GRACE: Duration = Duration::from_millis(150);

pub(super) struct CrossValidation<'a> {
    pub compare: &'a Compare,
    pub table: &'a Table,
    pub selection: &'a Selection<'a>,
    pub folds: &'a Folds,
    pub candidates: &'a [Candidate],
    pub deadline: Option<Instant>,
    pub halt: Halt,
}

/// How one model did on one fold.
struct FoldScore {
    score: f64,
    time: Duration,
    /// Whether there was time for only some of the held-out rows.
    is_sampled: bool,
    predictions: Predictions,
}

impl CrossValidation<'_> {
    pub fn run(
        &self,
        notes: &mut Vec<String>,
        observer: &mut dyn FnMut(CompareProgress) -> ControlFlow<()>,
    ) -> Result<Vec<Contender>, Error> {
        let folds = self.folds.count;
        let all = self.selection;
        let mut finished = Vec::<Vec<FoldScore>>::new();
        let mut interrupted = false;
        let is_large = all.rows() * all.inputs.len() > QUICK_CELLS;
        'folds: for number in 0..folds {
            let fold = self.folds.get(all, number);
            let mut results = Vec::new();
            for (index, &candidate) in self.candidates.iter().enumerate() {
                let is_late = self.halt.overtime(LAST_START).is_due()
                    || (is_large && self.halt.reason() == Some(Stop::Interrupted));
                if is_late && number > 0 {
                    break 'folds;
                } else if is_late && index > 0 {
                    let names: Vec<&str> =
                        self.candidates[index..].iter().map(|candidate| candidate.name()).collect();
                    notes.push(format!("no time was left for {}", names.join(", ")));
                    break;
                }
                let share =
                    (number * self.candidates.len() + index) as f64 / (folds * self.candidates.len()) as f64;
                let mut watch = || {
                    let flow =
                        observer(CompareProgress { fold: number, folds, model: candidate.name(), share });
                    interrupted |= flow.is_break() || self.halt.reason() == Some(Stop::Interrupted);
                    if interrupted { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
                };
                let (_, began) = (watch(), Instant::now());
                let predictions =
                    candidate.fit_and_predict(&fold, &self.fit_settings(number, index), &mut watch)?;
                if interrupted && number > 0 {
                    break 'folds;
                }
                results.push(self.scored(predictions, &fold, began.elapsed()));
            }
            let is_whole = results.len() == self.candidates.len();
            finished.push(results);
            if interrupted {
                notes.push("the first fold was interrupted, so its scores are of unfinished fits".to_owned());
            }
            if interrupted || !is_whole || self.halt.is_due() {
                break;
            }
        }
        if finished.len() < folds {
            let cause = if interrupted || self.halt.reason() == Some(Stop::Interrupted) {
                "interrupted"
            } else {
                "out of time"
            };
            notes.push(format!("{cause}: the scores are of {} of the {folds} folds", finished.len()));
        }
        Ok((0..finished[0].len()).map(|index| self.contender(&finished, index, notes)).collect())
    }

    /// Returns the settings for the model at `index` in the fold `number`. It shares the time that is left
    /// with the searches and networks still to come.
    fn fit_settings(&self, number: usize, index: usize) -> FitSettings<'_> {
        let &Compare { device, ref options, .. } = self.compare;
        let folds = self.folds.count;
        let limits = Limits::of(options);
        let seed = options.seed();
        let timed =
            |candidates: &[Candidate]| candidates.iter().filter(|candidate| candidate.is_timed()).count();
        let now = Instant::now();
        let later = &self.candidates[index + 1..];
        let sharers = 1 + timed(later) + (folds - 1 - number) * timed(self.candidates).max(1);
        let share =
            |deadline: Instant| (deadline.saturating_duration_since(now) / sharers as u32).max(LEAST_SHARE);
        let time = self.deadline.map(share);
        let halt = match self.deadline.zip(time) {
            Some((deadline, time)) if number == 0 => {
                let own = deadline.checked_sub(KEPT_BACK * later.len() as u32).unwrap_or(now);
                self.halt.until(Some(own.max(now + time - SEARCH_GRACE)))
            }
            _ => self.halt.clone(),
        };
        FitSettings { table: self.table, limits: Limits { time, ..limits }, halt, seed, device }
    }

    fn scored(&self, mut predictions: Predictions, fold: &Fold<'_>, time: Duration) -> FoldScore {
        let classes = self.selection.classes.len();
        let outputs = std::mem::take(&mut predictions.outputs);
        let rows = &fold.held_out[..outputs.len() / classes.max(1)];
        let score = self.selection.with_observations(|data| {
            let Quality { loss, accuracy, .. } = Quality::of(data, rows, &outputs);
            quality::score(loss, accuracy, classes, quality::constant(data, classes).1)
        });
        FoldScore { score, time, is_sampled: rows.len() < fold.held_out.len(), predictions }
    }

    fn contender(&self, finished: &[Vec<FoldScore>], index: usize, notes: &mut Vec<String>) -> Contender {
        let name = self.candidates[index].name();
        let results = || finished.iter().map(|results| &results[index]);
        for (number, FoldScore { predictions, .. }) in (1..).zip(results()) {
            notes.extend(predictions.notes.iter().map(|note| format!("{name} in fold {number}: {note}")));
        }
        let late = results().filter(|scored| scored.predictions.cut_short).count();
        if late > 0 {
            notes.push(format!("{name} ran out of time in {late} of the folds, and may gain from more"));
        }
        let sampled = results().filter(|scored| scored.is_sampled).count();
        if sampled > 0 {
            notes.push(format!(
                "{name} had time for only a sample of the held-out rows in {sampled} of the folds"
            ));
        }
        let mut sizes: Vec<usize> = results().map(|scored| scored.predictions.size).collect();
        sizes.sort_unstable();
        Contender {
            name,
            scores: results().map(|scored| scored.score).collect(),
            size: sizes[sizes.len() / 2],
            time: results().map(|scored| scored.time).sum::<Duration>().div_f64(sizes.len() as f64),
            device: finished[0][index].predictions.device.clone(),
        }
    }
}
