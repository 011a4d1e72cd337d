//! Fits the parameters of a given formula without starting values.
//!
//! [`calibrate`] takes a [`Model`] through these stages:
//!
//! 1. `sample` picks the rows for the search, and `blocks` makes the passes over all of them.
//! 2. `origins` measures columns that lie far from zero from an origin among the rows.
//! 3. `search` restarts Levenberg-Marquardt from values that the formula and the data suggest, until independent
//!    chains keep ending at one optimum.
//! 4. `finish` refines that optimum by QR on every row, and gives its [`Uncertainty`].
//! 5. `origins` carries the values back to the formula as it was given, by numerical continuation.
//!
//! All of it is in float64, and nothing depends on the number of threads. The search for formulas takes its
//! standard errors from the same [`Covariance`].

mod blocks;
mod finish;
mod model;
mod origins;
mod sample;
mod search;

use std::ops::ControlFlow;

use evolute_core::{
    BackendError, Budget, Data, Differentiator, Expr, Halt, Outcome, Progress, Stop, TargetSummary, run,
};

use blocks::Blocks;
pub use finish::covariance::{Covariance, propagated_error};
use finish::qr::Factor;
use finish::refine;
pub use finish::uncertainty::{ParameterWarning, Uncertainty};
use model::waves::Phase;
pub use model::{MAX_NODES, MAX_PARAMETERS, Model};
use origins::Centred;
use sample::Sample;
use search::GlobalSearch;

/// These are the shares of a halt's overtime by which a generation, the fits to all rows, their refinement
/// and the way back from the origins must have ended. One evaluation on all rows may follow.
const GENERATION_OVERTIME: f64 = 0.4;
const FITTING_OVERTIME: f64 = 0.52;
const REFINING_OVERTIME: f64 = 0.62;
const CONTINUATION_OVERTIME: f64 = 0.68;
/// Rounding in the formula as it was given is worth a warning once it adds this share to the sum of
/// squares, and is refused once it adds the second.
const NOTABLE_ROUNDING: f64 = 0.02;
const MAX_ROUNDING: f64 = 0.5;
/// This share of the target's variance does not matter even in an exact fit.
const IMMATERIAL: f64 = 1e-10;
/// For this many generations the search looks for a fit that is as good as one that could not be carried
/// back.
const FALLBACK_GENERATIONS: u64 = 12;

/// These are the best parameters that were found.
#[derive(Clone, Debug)]
pub struct Calibrated {
    /// This is the formula with the values in it.
    pub expr: Expr,
    /// These are each parameter's value.
    pub values: Vec<f64>,
    /// This is the weighted sum of squared residuals.
    pub rss: f64,
    /// This says how well the data determine the values.
    pub uncertainty: Uncertainty,
    /// This says whether a divisor changes its sign over the rows.
    pub pole: bool,
    /// This says whether a halt left the values unrefined, and the standard errors resting on a part of the
    /// rows.
    pub unfinished: bool,
    /// This is the same model with origins, if rounding costs the given one a notable part of its fit.
    pub recentred: Option<Recentred>,
    /// This says why the search ended.
    pub outcome: Outcome,
}

/// A recentred model measures the columns that lie far from zero from an origin among the rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Recentred {
    /// It reads the same variables as the formula that was given to [`Model::new`].
    pub formula: Expr,
    /// These parts of it differ, such as `year - 2008`.
    pub measures: Vec<Expr>,
    /// These parameters have other values in it.
    pub moved: Vec<usize>,
    /// This is the weighted sum of squared residuals that it reaches.
    pub rss: f64,
}

/// This says why there is no fit.
#[derive(Debug)]
pub enum Failure {
    /// No values were found at which the formula is finite on every row.
    NowhereFinite,
    /// The best fit needs values or digits that float64 lacks, unless it is written in this way.
    BeyondFloat64(Recentred),
    /// The processor failed.
    Backend(BackendError),
}

/// Fits `model` to `data`. After each generation `observer` sees the least mean squared error so far.
/// Past `halt`, the generation and the finish that are under way are cut short.
pub fn calibrate(
    model: &Model,
    data: Data<'_>,
    seed: u64,
    budget: Budget,
    halt: &Halt,
    processor: &dyn Differentiator,
    mut observer: impl FnMut(Progress, f64) -> ControlFlow<()>,
) -> Result<Calibrated, Failure> {
    let table = Blocks::new(data, processor);
    let immaterial = IMMATERIAL * TargetSummary::of(data).variance() * table.total_weight;
    let job = Job { table, sample: Sample::draw(data, seed), processor, seed, halt, immaterial };
    let Some(centred) = Centred::new(model, &job.sample, seed, &halt.overtime(FITTING_OVERTIME)) else {
        return job.fit(model, budget, &mut observer);
    };
    let (found, sample) = job.fit_with_sample(&centred.model, budget, &mut observer)?;
    let formula = centred.model.formula.clone();
    let measures = centred.origins.iter().map(|origin| formula.subtree(origin.place + 1)).collect();
    let recentred = Recentred { formula, measures, moved: centred.moved.clone(), rss: found.rss };
    let late = halt.overtime(CONTINUATION_OVERTIME);
    if let Some(values) = origins::continuation::carry_back(&centred, &found.expr, sample, &late) {
        let Some(expr) = job.within_bounds(model, &values) else {
            return job.fit(model, budget, &mut observer);
        };
        let mut given = job.restated(model, expr, &centred, &found);
        if given.rss <= found.rss * (1.0 + MAX_ROUNDING) + immaterial {
            if given.rss > found.rss * (1.0 + NOTABLE_ROUNDING) + immaterial {
                given.recentred = Some(recentred);
            }
            return Ok(given);
        }
    } else if late.is_due() {
        return job.fit(model, budget, &mut observer);
    }
    // Other values may fit as well, as when the parameters are redundant or a term has nothing to explain.
    let noise = 4.0 * found.rss / found.uncertainty.degrees_of_freedom.max(1) as f64;
    match job.fit(model, Budget { generations: Some(FALLBACK_GENERATIONS), ..budget }, &mut observer) {
        Ok(given) if given.rss <= found.rss + noise.min(MAX_ROUNDING * found.rss) + immaterial => {
            Ok(Calibrated { outcome: found.outcome, ..given })
        }
        _ => Err(Failure::BeyondFloat64(recentred)),
    }
}

/// Says whether a calibration that has just ended under `halt` is sure to have had no step cut short.
pub fn is_repeatable(halt: &Halt) -> bool {
    !halt.overtime(GENERATION_OVERTIME).is_due()
}

/// A job holds what every fit to one table shares.
struct Job<'a> {
    table: Blocks<'a>,
    sample: Sample,
    processor: &'a dyn Differentiator,
    seed: u64,
    halt: &'a Halt,
    /// Sums of squares that differ by less than this count as equal.
    immaterial: f64,
}

impl Job<'_> {
    /// Searches, refines and assesses `model` as it is written.
    fn fit(
        &self,
        model: &Model,
        budget: Budget,
        observer: &mut impl FnMut(Progress, f64) -> ControlFlow<()>,
    ) -> Result<Calibrated, Failure> {
        self.fit_with_sample(model, budget, observer).map(|(found, _)| found)
    }

    /// Works as [`Job::fit`], and also returns the sample as the search left it. Every term of the fit shows
    /// on its rows.
    fn fit_with_sample(
        &self,
        model: &Model,
        budget: Budget,
        observer: &mut impl FnMut(Progress, f64) -> ControlFlow<()>,
    ) -> Result<(Calibrated, Sample), Failure> {
        let Self { table, halt, .. } = self;
        let cut = halt.overtime(GENERATION_OVERTIME);
        let mut search = GlobalSearch::new(model, table, self.sample.clone(), self.processor, self.seed, cut);
        let mut outcome =
            run(&mut search, budget, |search, progress| observer(progress, search.chains.least_loss()))
                .map_err(Failure::Backend)?;
        outcome.progress.generations = search.generations;

        let best = search.winner(&halt.overtime(FITTING_OVERTIME)).ok_or(Failure::NowhereFinite)?;
        let (mut expr, factor) = refine::refine(model, best, table.data, &halt.overtime(REFINING_OVERTIME));
        Phase::wrap_all(model, &mut expr, &self.sample);
        let values = model.values(&expr);
        let rss = self.rss(&expr, &factor);
        if !rss.is_finite() {
            return Err(Failure::NowhereFinite);
        }
        let uncertainty = Uncertainty::of(model, &values, &factor, rss, table.data.target.len(), None);
        if outcome.stop == Stop::Converged {
            // Noise alone promises about one variance for each parameter, where the formula has a corner.
            let variances = (10 + 2 * values.len()) as f64 * rss / uncertainty.degrees_of_freedom as f64;
            if !factor.is_whole {
                outcome.stop = halt.reason().unwrap_or(Stop::Time);
            } else if refine::remaining_gain(model, &expr, &factor) > variances + self.immaterial {
                outcome.stop = Stop::Stalled;
            }
        }
        let pole = search.chains.has_pole(&expr);
        let unfinished = !factor.is_whole;
        let found = Calibrated { expr, values, rss, uncertainty, pole, unfinished, recentred: None, outcome };
        Ok((found, search.chains.starts.rows))
    }

    fn rss(&self, expr: &Expr, factor: &Factor) -> f64 {
        if factor.is_whole {
            return factor.rss();
        }
        self.table.loss(expr, &Halt::default()).expect("nothing halts it") * self.table.total_weight
    }

    /// Returns the formula of `model` at `values`, if whole turns of its phases can bring them within their
    /// bounds.
    fn within_bounds(&self, model: &Model, values: &[f64]) -> Option<Expr> {
        let mut expr = model.expr.clone();
        for (places, &value) in model.places.iter().zip(values) {
            places.iter().for_each(|&place| expr.set_constant(place, value));
        }
        Phase::wrap_all(model, &mut expr, &self.sample);
        model.all().all(|parameter| model.allows(parameter, model.get(&expr, parameter))).then_some(expr)
    }

    /// Restates what was `found` for the `centred` model as a fit of the given `model`, whose formula is
    /// `expr`.
    fn restated(&self, model: &Model, expr: Expr, centred: &Centred, found: &Calibrated) -> Calibrated {
        let data = self.table.data;
        let factor = Factor::of(model, &expr, data, &self.halt.overtime(CONTINUATION_OVERTIME));
        let values = model.values(&expr);
        let rows = data.target.len();
        // These slopes are too nearly parallel to show how many of them are independent.
        let rank = rows - found.uncertainty.degrees_of_freedom;
        let errors = Uncertainty::of(model, &values, &factor, found.rss, rows, Some(rank)).standard_errors;
        let mut uncertainty = found.uncertainty.clone();
        for &parameter in &centred.moved {
            uncertainty.standard_errors[parameter] =
                uncertainty.standard_errors[parameter].and(errors[parameter]);
        }
        let rss = self.rss(&expr, &factor);
        let unfinished = found.unfinished || !factor.is_whole;
        Calibrated { expr, values, rss, uncertainty, unfinished, ..found.clone() }
    }
}
