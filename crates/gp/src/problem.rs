//! What stays fixed during a search: the rows on each device, the limits, and how formulas are scored.

use evolute_core::{Backend, BackendError, Expr, Fit, Fitter, Precision, Scorer, Target};

use crate::archive::Member;
use crate::finish::Finisher;
use crate::grammar::Grammar;
use crate::rows::{Rows, Units, rounding_loss, search_precision};
use crate::stress::Stress;
use crate::{Host, Settings, Technique, child, choice, seeds};

const SCREEN_ROWS: usize = 256;
const PROBE_ROWS: usize = 1024;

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
    pub power_law: Expr,
    pub linear_models: Vec<Expr>,
    /// The largest formula in parametrised form.
    pub max_size: usize,
    pub most_constants: usize,
    /// The loss that the search's rounding leaves.
    pub floor: f64,
    pub variance: f64,
    units: &'a Units,
    finisher: &'a Finisher<'a>,
    stress: Stress,
    cpu: &'a dyn Host,
    precision: Precision,
    rows: usize,
    pub columns: usize,
}

impl<'a> Problem<'a> {
    pub fn new(
        rows: &Rows,
        units: &'a Units,
        finisher: &'a Finisher<'a>,
        grammar: &Grammar,
        settings: &'a Settings,
        device: &dyn Backend,
        cpu: &'a dyn Host,
    ) -> Result<Self, BackendError> {
        let (count, precision) = (rows.count(), search_precision(rows));
        let fitter = |count: usize, precision| rows.first(count, |data| cpu.fitter(data, precision));
        let screened = if settings.uses(Technique::Sampling) { SCREEN_ROWS } else { count };
        let (precise, target) = (fitter(count, Precision::F64), rows.all(Target::of));
        let most_constants = (count / 2).max(2);
        // Unfitted formulas are only ranked, for which float32 will do on a device without float64.
        let ranking = if device.supports(precision) { precision } else { Precision::F32 };
        Ok(Self {
            settings,
            screen: fitter(screened, precision),
            scorer: rows.first(screened, |data| device.load(data, ranking))?,
            probe: fitter(PROBE_ROWS, precision),
            confirm: fitter(count, precision),
            power_law: seeds::best_power_law(grammar, rows),
            linear_models: seeds::linear_models(
                grammar,
                &*precise,
                (settings.max_size / 4).min(most_constants - 1),
            ),
            // A short formula has coefficients of 1 that its parametrised form writes out.
            max_size: settings.max_size.max((2 * settings.max_size + 2).min(24)),
            most_constants,
            floor: rounding_loss(&target, precision),
            variance: target.variance(),
            units,
            finisher,
            stress: Stress::new(rows, settings),
            cpu,
            precision,
            rows: count,
            columns: rows.columns.len(),
        })
    }

    /// What a formula must save to be worth its shape, in the log of the loss.
    pub fn charge(&self, fit: &Fit) -> f64 {
        let structure = choice::structure(&fit.expr, &fit.parameters, self.columns);
        (0.7 * structure + 0.7 * fit.expr.size() as f64) / self.rows as f64
    }

    /// The factor for each fit's wild predictions.
    pub fn handicaps(&self, fits: &[Fit]) -> Result<Vec<f64>, BackendError> {
        let formulas: Vec<(&Expr, f64)> =
            fits.iter().map(|fit| (&fit.expr, fit.loss.max(self.floor))).collect();
        self.stress.handicaps(&formulas, self.cpu, self.precision)
    }

    /// The loss that counts in the archive. A formula with a pole is recommended only if it is
    /// exact, so it must earn its place twice over.
    pub fn handicapped(&self, fit: &Fit, handicap: f64) -> f64 {
        fit.loss.max(self.floor) * handicap * if fit.pole { 2.0 } else { 1.0 }
    }

    /// Whether `member` can be written in the table's own units.
    pub fn can_restore(&self, member: &Member) -> bool {
        self.finisher.can_hold(&self.units.restore(&member.expr))
    }

    /// Whether `member` fits to rounding in float64, with too few constants to do so by interpolating.
    pub fn is_exact(&self, member: &Member) -> bool {
        member.loss <= 100.0 * self.floor
            && self.rows >= child::parameters(&member.expr).count() + 2
            && self.finisher.is_exact(self.units.restore(&member.expr))
    }
}
