//! What stays fixed during a search: the rows on each device, the limits, and how formulas are scored.

use evolute_core::{Backend, BackendError, Differentiator, Expr, Fit, Fitter, Precision, Scorer, Target};

use crate::archive::Member;
use crate::grammar::Grammar;
use crate::rows::{Rows, rounding_loss, search_precision};
use crate::{Settings, Technique, knob, search, seeds};

pub(crate) struct Problem<'a> {
    pub settings: &'a Settings,
    /// A few rows, on which every child is fitted.
    pub screen: Box<dyn Fitter>,
    /// The same rows, on the device that scores unfitted formulas.
    pub scorer: Box<dyn Scorer>,
    /// More rows, since a probe picks the best of many features and would pick noise.
    pub probe: Box<dyn Fitter>,
    /// The rows that decide the archive.
    pub confirm: Box<dyn Fitter>,
    /// The same rows in float64, which decide whether a fit is exact.
    precise: Box<dyn Fitter>,
    pub power_law: Expr,
    /// The largest formula in parametrised form.
    pub max_size: usize,
    pub max_parameters: usize,
    /// The loss that the search's rounding leaves.
    pub floor: f64,
    exact_loss: f64,
    /// How much worse than its rival's a child's score on the few rows may be.
    pub slack: f64,
    node_charge: f64,
    rows: usize,
}

impl<'a> Problem<'a> {
    pub fn new(
        rows: &Rows,
        grammar: &Grammar,
        settings: &'a Settings,
        device: &dyn Backend,
        host: &dyn Differentiator,
    ) -> Result<Self, BackendError> {
        let precision = search_precision(rows);
        let fitter = |count: usize| rows.first(count, |data| host.fitter(data, precision));
        let screened =
            if settings.uses(Technique::Sampling) { knob!("SCREEN", 256.0) as usize } else { rows.count() };
        let count = rows.count();
        Ok(Self {
            settings,
            screen: fitter(screened),
            scorer: rows.first(screened, |data| device.load(data, precision))?,
            probe: fitter(knob!("PROBEROWS", 512.0) as usize),
            confirm: fitter(count),
            precise: rows.all(|data| host.fitter(data, Precision::F64)),
            power_law: seeds::best_power_law(grammar, rows),
            // A small formula has constants of 1 and 0 that its parametrised form writes out.
            max_size: settings.max_size.max((2 * settings.max_size + 4).min(24)),
            max_parameters: (count / 2).max(2),
            floor: rows.all(|data| rounding_loss(data, precision)),
            exact_loss: rows
                .all(|data| rounding_loss(data, Precision::F64).max(1e-20 * Target::of(data).variance())),
            slack: if count > screened { knob!("SLACK", 0.0) } else { 0.0 },
            node_charge: (knob!("CHARGE", 3.0) / count as f64).max(knob!("MINCHARGE", 1e-4)),
            rows: count,
        })
    }

    pub fn score(&self, fit: &Fit) -> f64 {
        self.score_of(fit.loss, fit.expr.size(), fit.pole)
    }

    /// A formula with a pole is recommended only if it is exact, so it must earn its place twice over.
    pub fn score_of(&self, loss: f64, size: usize, pole: bool) -> f64 {
        loss.max(self.floor).ln() + self.node_charge * size as f64 + if pole { 0.7 } else { 0.0 }
    }

    /// Whether `member` fits to rounding in float64, with too few constants to do so by interpolating.
    pub fn is_exact(&self, member: &Member) -> bool {
        let parameters = search::parameters(&member.expr);
        if member.loss > 100.0 * self.floor || self.rows < parameters.count() + 2 {
            return false;
        }
        let mut fits = [Fit { steps: 20, ..Fit::new(member.expr.clone(), parameters) }];
        self.precise.fit(&mut fits);
        fits[0].loss <= self.exact_loss
    }
}
