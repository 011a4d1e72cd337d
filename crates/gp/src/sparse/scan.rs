//! One screening of enumerated terms against what a sum leaves.

use evolute_core::{BackendError, Enumeration, Expr, Family, Op, Outer, Regressand};

use super::pool::{narrowed, typical_size};
use super::{Effort, Goal, Pool, Projection, Sample, terms};
use crate::config::TUNING;

/// The phases at which a wave is tried. With the other of `sin` and `cos`, one is within 0.4 of any.
const PHASES: [f64; 3] = [0.0, 0.77, -0.77];

/// The terms `factor*outer(left join right)`.
#[derive(Clone, Copy)]
pub(crate) struct Scan<'a> {
    pub left: &'a Pool,
    pub right: &'a Pool,
    pub join: Op,
    pub outer: Outer,
    pub factor: Option<&'a Expr>,
}

impl<'a> Scan<'a> {
    pub fn products(left: &'a Pool, right: &'a Pool) -> Self {
        Self { left, right, join: Op::Mul, outer: Outer::Plain, factor: None }
    }

    /// The few terms that explain most of what `fit` leaves of `goal`, to judge by the screened rows.
    pub(super) fn best_terms(
        &self,
        fit: &Projection,
        goal: &Goal,
        sample: &Sample<'_>,
        effort: &mut Effort,
    ) -> Result<Vec<Expr>, BackendError> {
        let tuning = &TUNING.sparse;
        let Self { left, right, join, outer, .. } = *self;
        let in_logs = goal.is_product();
        let enumeration = Enumeration { left: &left.operands, right: &right.operands, join, outer, in_logs };
        let per_fit = if outer == Outer::Plain && !in_logs { tuning.products_per_fit } else { tuning.functions_per_fit };
        effort.screened += enumeration.count();
        let passes = (fit.basis().len() + 8) as f64 / 12.0 * sample.screened_rows() as f64
            / tuning.screened_rows as f64;
        effort.work += passes * (tuning.work_per_scan + enumeration.count() as f64 / per_fit);

        let best =
            sample.cpu.screen(&enumeration, &self.regressand(fit, goal, sample)?, tuning.confirmed_terms)?;
        Ok(best.iter().flat_map(|screened| self.terms(screened.left, screened.right)).collect())
    }

    fn regressand(
        &self,
        fit: &Projection,
        goal: &Goal,
        sample: &Sample<'_>,
    ) -> Result<Regressand, BackendError> {
        let rows = sample.screened_rows();
        let mut projection = Projection::new(fit.residual()[..rows].to_vec());
        for vector in fit.basis() {
            projection.push(&vector[..rows]);
        }
        let multipliers = match self.factor {
            Some(factor) => goal.column(sample.values([factor], rows)?.remove(0)),
            None => goal.multipliers[..rows].to_vec(),
        };
        let over =
            |values: &[f64], size: f64| Vec::from_iter(values.iter().map(|value| narrowed(value / size)));
        Ok(Regressand {
            multipliers: over(&multipliers, typical_size(&multipliers)),
            basis: projection.basis().iter().map(|vector| over(vector, 1.0)).collect(),
            residual: over(projection.residual(), projection.squares().sqrt()),
        })
    }

    /// The term of a pair of operands, and for a wave the same at other phases.
    fn terms(&self, left: usize, right: usize) -> Vec<Expr> {
        let joined = self.left.formula(left).clone().apply(self.join, &[self.right.formula(right)]);
        let bare = match self.outer {
            Outer::Plain => vec![joined],
            Outer::Reciprocal => vec![joined.pow(-1.0)],
            Outer::Function(op) if op.family() == Family::Periodic => {
                PHASES.map(|phase| (joined.clone() + phase).apply(op, &[])).to_vec()
            }
            Outer::Function(op) => vec![joined.apply(op, &[])],
        };
        bare.into_iter().map(|term| terms::product(self.factor.cloned().into_iter().chain([term]))).collect()
    }
}
