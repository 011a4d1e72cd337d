//! The search of one formula without groups, from origins among the rows if a column lies far from zero.

use evolute_core::{Budget, Expr, Halt, Interval, Stop, run};

use super::pooling::formula;
use super::{Found, FromOrigins, Observer};
use crate::all_rows::AllRows;
use crate::model::Model;
use crate::model::waves::Phase;
use crate::origins::{Centred, continuation};
use crate::sample::Sample;
use crate::search::GlobalSearch;
use crate::solve::objective::Objective;
use crate::solve::partition::Partition;
use crate::solve::svd::Svd;
use crate::{
    CONTINUATION_OVERTIME, Curve, FITTING_OVERTIME, Failure, GENERATION_OVERTIME, IMMATERIAL, Layout, Output,
    Recentred, Run,
};

/// Rounding in the formula as it was given is worth a warning once it adds this share to the loss, and is refused
/// once it adds the second.
const NOTABLE_ROUNDING: f64 = 0.02;
const MAX_ROUNDING: f64 = 0.5;
/// For this many generations the search looks for a fit that is as good as one that could not be carried back.
const FALLBACK_GENERATIONS: u64 = 12;

pub(super) fn search(
    output: &Output,
    bounds: &[Interval],
    run: &Run<'_>,
    observer: &mut Observer<'_>,
) -> Result<Found, Failure> {
    let model = Model::new(formula(output), output.inputs().len(), bounds.to_vec());
    output.data.with_data(|data| {
        let job = Job {
            output,
            table: AllRows::new(data, run.processor),
            sample: Sample::draw(data, run.seed),
            run,
        };
        match Centred::new(&model, &job.sample, run.seed, &run.halt.overtime(FITTING_OVERTIME)) {
            Some(centred) => job.search_from_origins(&model, &centred, observer),
            None => job.search(&model, run.budget, observer),
        }
    })
}

/// A job holds what every search of one table shares.
struct Job<'a> {
    output: &'a Output,
    table: AllRows<'a>,
    sample: Sample,
    run: &'a Run<'a>,
}

impl Job<'_> {
    /// Searches `model` as it is written.
    fn search(&self, model: &Model, budget: Budget, observer: &mut Observer<'_>) -> Result<Found, Failure> {
        self.search_with_sample(model, budget, observer).map(|(found, _)| found)
    }

    /// Works as [`Job::search`], and also returns the sample as the search left it. Every term of the fit shows on
    /// its rows.
    fn search_with_sample(
        &self,
        model: &Model,
        budget: Budget,
        observer: &mut Observer<'_>,
    ) -> Result<(Found, Sample), Failure> {
        let Run { seed, halt, processor, .. } = *self.run;
        let cut = halt.overtime(GENERATION_OVERTIME);
        let mut search = GlobalSearch::new(model, &self.table, self.sample.clone(), processor, seed, cut);
        let outcome =
            run(&mut search, budget, |search, progress| observer(progress, search.chains.least_loss()));
        let stop = outcome.map_err(Failure::Backend)?.stop;
        let best = search.winner(&halt.overtime(FITTING_OVERTIME)).ok_or(Failure::NowhereFinite)?;
        let found = Found::at(model.values(&best), stop, search.generations);
        Ok((Found { has_pole: search.chains.has_pole(&best), ..found }, search.chains.starts.rows))
    }

    /// Searches the `centred` form of `model`, and carries the values back.
    fn search_from_origins(
        &self,
        model: &Model,
        centred: &Centred,
        observer: &mut Observer<'_>,
    ) -> Result<Found, Failure> {
        let budget = self.run.budget;
        let immaterial = IMMATERIAL * self.output.total_squares();
        let (mut found, sample) = self.search_with_sample(&centred.model, budget, observer)?;
        let redundant = self.refine(&centred.model, &mut found, immaterial);
        let best = centred.model.at(&found.values);
        let rss = self.loss(&best);
        if !rss.is_finite() {
            return Err(Failure::NowhereFinite);
        }
        let formula = centred.model.formula.clone();
        let measures = centred.origins.iter().map(|origin| formula.subtree(origin.place + 1)).collect();
        let recentred = Recentred { formula, measures, moved: centred.moved.clone(), rss };

        let late = self.run.halt.overtime(CONTINUATION_OVERTIME);
        if let Some(values) = continuation::carry_back(centred, &best, sample, &late) {
            let Some(expr) = self.within_bounds(model, &values) else {
                return self.search(model, budget, observer);
            };
            let loss = self.loss(&expr);
            if loss <= rss * (1.0 + MAX_ROUNDING) + immaterial {
                let factors = centred
                    .moved
                    .iter()
                    .copied()
                    .filter(|&moved| model.scales_an_exponential(moved))
                    .collect();
                let is_notable = loss > rss * (1.0 + NOTABLE_ROUNDING) + immaterial;
                let recentred = if is_notable { Some(recentred) } else { None };
                let origins =
                    Some(FromOrigins { moved: centred.moved.clone(), factors, redundant, recentred });
                return Ok(Found { values: model.values(&expr), origins, ..found });
            }
        } else if late.is_due() {
            return self.search(model, budget, observer);
        }
        // Other values may fit as well, as when the parameters are redundant or a term has nothing to explain.
        let noise =
            4.0 * rss / self.output.rows().saturating_sub(model.free.count() - redundant).max(1) as f64;
        match self.search(model, Budget { generations: Some(FALLBACK_GENERATIONS), ..budget }, observer) {
            Ok(given)
                if self.loss(&model.at(&given.values))
                    <= rss + noise.min(MAX_ROUNDING * rss) + immaterial =>
            {
                Ok(Found { stop: found.stop, generations: found.generations, ..given })
            }
            _ => Err(Failure::BeyondFloat64(recentred)),
        }
    }

    /// Gives what was `found` for `model` its last digits, and returns the number of redundant directions there.
    fn refine(&self, model: &Model, found: &mut Found, immaterial: f64) -> usize {
        let outputs = [Output { curve: Curve::Formula(model.formula.clone()), ..self.output.clone() }];
        let layout = Layout::shared(model.bounds.len());
        let objective = Objective::new(&outputs, &layout, &model.bounds);
        let partition = Partition::all_border(&outputs, &layout);
        let halt = self.run.halt.overtime(FITTING_OVERTIME);
        let solution =
            objective.minimise(&partition, found.values.clone(), objective.to_convergence(&partition, &halt));
        if !solution.loss.is_finite() {
            return 0;
        }
        if found.stop == Stop::Converged
            && !halt.is_due()
            && solution.is_stalled(objective.rows(), immaterial)
        {
            found.stop = Stop::Stalled;
        }
        let free: Vec<usize> =
            model.all().filter(|&at| !model.is_at_bound(at, solution.values[at])).collect();
        let rank = Svd::of_triangle(&solution.border, &free).rank(objective.resolution());
        found.values = solution.values;
        free.len() - rank
    }

    fn loss(&self, expr: &Expr) -> f64 {
        self.table.loss(expr, &Halt::default()).expect("nothing halts it") * self.table.total_weight
    }

    /// Returns the formula of `model` at `values`, if whole turns of its phases can bring them within their bounds.
    fn within_bounds(&self, model: &Model, values: &[f64]) -> Option<Expr> {
        let mut expr = model.at(values);
        Phase::wrap_all(model, &mut expr, &self.sample);
        model.all().all(|parameter| model.allows(parameter, model.get(&expr, parameter))).then_some(expr)
    }
}
