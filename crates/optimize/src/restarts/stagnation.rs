//! Decides from its scores alone when a population has nothing more to give.
//!
//! A run ends when its scores are level to rounding, so that a constant added to the objective
//! changes nothing that float64 can resolve. It ends much sooner if it is settling far behind an
//! earlier run, which leaves the evaluations to other starts.

use serde::{Deserialize, Serialize};

use crate::method::Context;
use crate::ranking::score::{EpsilonLevel, Score};

/// A run is abandoned once its scores gain only this share of their distance from the best.
pub(crate) const ABANDON_SHARE: f64 = 0.02;
/// A population is flat once its scores vary by only this share of that distance.
const FLAT_SHARE: f64 = 0.05;
/// A quadratic falls by about this factor while its variables converge to their last digit.
const RESOLVED: f64 = 1e-32;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Patience {
    /// Scores are compared over spans of this many generations.
    pub span: usize,
    /// So many spans without a better best or a better median end the run.
    pub spans: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Stagnation {
    /// These are the best and the median score of each generation of the present span.
    span: Vec<[Score; 2]>,
    /// These are the best score so far, and the best median of a span.
    records: Option<[Score; 2]>,
    idle_spans: usize,
    first_spread: Option<f64>,
    level: EpsilonLevel,
}

impl Stagnation {
    /// Takes a generation's scores, and says whether to end the run.
    pub fn observe(&mut self, context: &Context<'_>, patience: Patience, scores: &[Score]) -> bool {
        let level = context.level;
        if level != self.level {
            // Tighter constraints make values worse, which is no sign of stagnation.
            *self = Self { level, ..Self::default() };
        }
        self.span.push([scores[level.best(scores)], median(level, scores.to_vec())]);
        if self.span.len() < patience.span {
            return false;
        }
        let (bests, medians): (Vec<_>, Vec<_>) = self.span.drain(..).map(Into::into).unzip();
        let best = bests[level.best(&bests)];
        let highest = medians.iter().copied().max_by(|&a, &b| level.order(a, b)).unwrap_or(best);
        let typical = median(level, medians);

        let [record, typical_record] = self.records.get_or_insert([Score::WORST; 2]);
        let behind = level.gap(context.incumbent, best);
        self.idle_spans += 1;
        for (record, score) in [(record, best), (typical_record, typical)] {
            if level.beats(score, *record) && level.gap(score, *record) >= ABANDON_SHARE * behind {
                *record = score;
                self.idle_spans = 0;
            }
        }
        // A spread of violations says nothing about one of values.
        let alike = level.admits(best) == level.admits(highest);
        let spread = level.gap(best, highest);
        let flat = alike && (spread.is_finite()) && {
            let first = if level.admits(best) { *self.first_spread.get_or_insert(spread) } else { 0.0 };
            let size = if level.admits(best) { best.value.abs() } else { best.violation };
            spread <= (4.0 * f64::EPSILON * size).max(RESOLVED * first).max(FLAT_SHARE * behind)
        };
        flat || self.idle_spans >= patience.spans
    }
}

fn median(level: EpsilonLevel, mut scores: Vec<Score>) -> Score {
    let middle = scores.len() / 2;
    let (_, median, _) = scores.select_nth_unstable_by(middle, |&a, &b| level.order(a, b));
    *median
}
