//! What stays fixed during a search: the rows on each device, the limits, and how formulas are scored.

use evolute_core::{BackendError, BatchFitter, Expr, Fit, Fitter, Loss, Precision, Scorer, Target};

use crate::archive::Member;
use crate::domain::Domain;
use crate::finish::Finisher;
use crate::grammar::Grammar;
use crate::job::{Job, SEARCH_ROWS};
use crate::profile::Profile;
use crate::rows::{Rows, Units, rounding_loss, search_precision};
use crate::stress::Stress;
use crate::{Technique, child, choice, seeds};

const SCREEN_ROWS: usize = 256;
const PROBE_ROWS: usize = 1024;
/// Classes count as separated once the log loss of all rows together is below this.
const SEPARATED: f64 = 1.0;

pub(crate) struct Problem<'a> {
    pub job: Job<'a>,
    /// Which part of the formula is sought. It also names the random streams.
    pub part: usize,
    pub profile: &'a Profile,
    pub grammar: Grammar,
    pub units: Units,
    pub loss: Loss,
    /// A few rows, on which the device fits every child.
    pub screen: Box<dyn BatchFitter>,
    /// The same rows, on which it scores unfitted formulas.
    pub scorer: Box<dyn Scorer>,
    /// More rows, since a probe picks the best of many features and would pick noise.
    pub probe: Box<dyn Fitter>,
    /// The rows that decide the archive.
    pub confirm: Box<dyn BatchFitter>,
    pub power_law: Expr,
    pub linear_models: Vec<Expr>,
    /// The formulas to start from, in the search's units.
    pub start: Vec<Expr>,
    /// The largest formula in parametrised form.
    pub max_size: usize,
    pub most_constants: usize,
    /// The loss below which one formula is as good as another.
    pub floor: f64,
    /// The loss of the best constant.
    pub baseline: f64,
    /// The size of the changes in a prediction that matter, in the table's units.
    spread: f64,
    domain: &'a Domain,
    /// Judges whether a regression is exact.
    finisher: Option<&'a Finisher<'a>>,
    stress: Stress,
    precision: Precision,
    rows: usize,
    pub columns: usize,
}

impl<'a> Problem<'a> {
    pub fn new(
        mut rows: Rows,
        part: usize,
        domain: &'a Domain,
        finisher: Option<&'a Finisher<'a>>,
        job: Job<'a>,
        profile: &'a Profile,
    ) -> Result<Self, BackendError> {
        let Job { settings, device, cpu, .. } = job;
        let units = Units::convert(&mut rows);
        let rows = job.narrowed(rows);
        let grammar = Grammar::new(&rows, settings);
        let (count, precision, target) = (rows.count(), search_precision(&rows), rows.all(Target::of));
        let screened =
            if settings.uses(Technique::Sampling) { SCREEN_ROWS * job.scale().min(4) } else { count };
        let screen = rows.sample(screened);
        let precise = rows.sample(2 * SEARCH_ROWS).all(|data| cpu.fitter(data, Precision::F64));
        let most_constants = (count / 2).max(2);
        let (floor, baseline) = match rows.loss {
            Loss::Squared | Loss::Given(_) => (rounding_loss(&target, precision), target.variance()),
            Loss::Logistic => (SEPARATED / count as f64, entropy([target.mean(), 1.0 - target.mean()])),
        };
        Ok(Self {
            job,
            part,
            profile,
            loss: rows.loss.clone(),
            screen: screen.all(|data| device.load_for_fitting(data, precision))?,
            scorer: screen.all(|data| device.load(data, precision))?,
            probe: rows.sample(PROBE_ROWS).all(|data| cpu.fitter(data, precision)),
            confirm: rows.all(|data| device.load_for_fitting(data, precision))?,
            power_law: seeds::best_power_law(&grammar, &rows),
            linear_models: seeds::linear_models(
                &grammar,
                &*precise,
                (settings.max_size / 4).min(most_constants - 1),
            ),
            start: job.start.iter().map(|parts| units.adopt(&parts[part])).collect(),
            // A short formula has coefficients of 1 that its parametrised form writes out.
            max_size: settings.max_size.max((2 * settings.max_size + 2).min(24)),
            most_constants,
            floor,
            baseline,
            spread: finisher.map_or(1.0, |finisher| finisher.target.variance().sqrt()),
            domain,
            finisher,
            stress: Stress::new(&rows, settings),
            precision,
            rows: count,
            columns: rows.columns.len(),
            grammar,
            units,
        })
    }

    pub fn uses(&self, technique: Technique) -> bool {
        self.job.settings.uses(technique)
    }

    /// A loss as chi-squared for each row, up to a constant.
    pub fn level(&self, loss: f64) -> f64 {
        match self.loss {
            Loss::Squared | Loss::Given(_) => loss.ln(),
            Loss::Logistic => 2.0 * loss,
        }
    }

    /// The inverse of [`Problem::level`].
    pub fn loss_at(&self, level: f64) -> f64 {
        match self.loss {
            Loss::Squared | Loss::Given(_) => level.exp(),
            Loss::Logistic => level / 2.0,
        }
    }

    /// The size of a formula, and what it must save in its level to be worth its shape.
    pub fn charge(&self, fit: &Fit) -> (usize, f64) {
        let nodes = self.grammar.form.nodes(std::slice::from_ref(&fit.expr));
        let structure = choice::structure(&nodes, &fit.parameters, self.columns);
        (nodes.len(), (0.7 * structure + 0.7 * nodes.len() as f64) / self.rows as f64)
    }

    /// The factor for each fit's wild predictions.
    pub fn handicaps<'f>(&self, fits: impl Iterator<Item = &'f Fit>) -> Result<Vec<f64>, BackendError> {
        let formulas: Vec<(&Expr, f64)> = fits.map(|fit| (&fit.expr, fit.loss.max(self.floor))).collect();
        self.stress.handicaps(&formulas, self.job.cpu, self.precision)
    }

    /// The loss that counts in the archive. A formula with a pole is recommended only if it is
    /// exact, so it must earn its place twice over.
    pub fn handicapped(&self, fit: &Fit, handicap: f64) -> f64 {
        fit.loss.max(self.floor) * handicap * if fit.pole { 2.0 } else { 1.0 }
    }

    /// Whether `member` can be written in the table's own units.
    pub fn can_restore(&self, member: &Member) -> bool {
        self.domain.can_hold(&self.units.restore(&member.expr), self.spread)
    }

    /// Whether `member` separates the classes, or fits to rounding in float64, with too few
    /// constants to do so by interpolating.
    pub fn is_exact(&self, member: &Member) -> bool {
        let restored = || self.units.restore(&member.expr);
        self.rows >= child::parameters(&member.expr, self.grammar.form).count() + 2
            && match self.finisher {
                Some(finisher) => member.loss <= 100.0 * self.floor && finisher.is_exact(restored()),
                None => member.loss <= self.floor && !self.domain.has_pole(&restored()),
            }
    }
}

/// The log loss of always giving these probabilities to classes that come as often.
pub(crate) fn entropy(shares: impl IntoIterator<Item = f64>) -> f64 {
    shares.into_iter().filter(|share| *share > 0.0).map(|share| -share * share.ln()).sum()
}
