//! Formulas that are worth working on, though the archive may have no place for them.
//!
//! The archive goes by squared errors, so it drops a formula that is right on most rows and far out on a few. Most of a
//! law with a pole is such a formula. Leads go by the geometric mean of their errors, and they outlast restarts.

use evolute_core::{Expr, Rng, reference};
use serde::{Deserialize, Serialize};

use crate::config::TUNING;
use crate::sparse::Sample;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Lead {
    /// It is over the sample's variables.
    formula: Expr,
    /// The mean logarithm of its errors, with the prices of its size and its age.
    score: f64,
}

impl Lead {
    /// There is none if `formula` is not finite on some row.
    pub fn new(formula: &Expr, sample: &Sample<'_>) -> Option<Self> {
        let formula = sample.algebra.parametrise(formula)?;
        let log_error = |row: usize| {
            let target = sample.target[row];
            let error = (reference::value(&formula, &sample.point(row)) - target).abs();
            (error + f64::from(f32::EPSILON) * target.abs() + f64::MIN_POSITIVE).ln()
        };
        let mean = (0..sample.rows()).map(log_error).sum::<f64>() / sample.rows() as f64;
        let score = mean + TUNING.programs.lead_price * formula.size() as f64;
        score.is_finite().then_some(Self { formula, score })
    }
}

/// The best leads, in order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Leads(Vec<Lead>);

impl Leads {
    /// The better of two, if there are any. An island that has moved to another device may have a `sample` of fewer variables.
    pub fn draw(&self, sample: &Sample<'_>, rng: &mut Rng) -> Option<&Expr> {
        if self.0.is_empty() {
            return None;
        }
        let place = rng.below(self.0.len()).min(rng.below(self.0.len()));
        let formula = &self.0[place].formula;
        formula.variables().all(|variable| variable < sample.columns.len()).then_some(formula)
    }

    /// Ages them all by a generation, and takes in those `new` ones that are better.
    pub fn renew(&mut self, new: impl Iterator<Item = Lead>) {
        let tuning = &TUNING.programs;
        self.0.iter_mut().for_each(|lead| lead.score += tuning.lead_ageing);
        self.0.extend(new);
        self.0.sort_by(|a, b| a.score.total_cmp(&b.score));
        // These are one formula at other constants.
        self.0.dedup_by(|next, kept| {
            next.formula.size() == kept.formula.size() && next.score - kept.score < tuning.lead_ageing
        });
        self.0.truncate(tuning.leads);
    }
}
