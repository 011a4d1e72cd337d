//! Terms that are too deep to enumerate, from islands of programs that evolve against what a sum leaves.

use evolute_core::islands::{Action, Code, Evolution, REFUSED, ROWS, Repertoire};
use evolute_core::{BackendError, Expr, Op, Regressand, Rng};

use super::pool::{narrowed, typical_size};
use super::scan::regressand;
use super::{Effort, Goal, Sample, Sum, Wide};
use crate::config::TUNING;

/// A variable whose typical size is within this factor of 1 stays in its own units, where it may need no constant.
const NATURAL_SIZES: f64 = 1e3;

/// What islands of programs start from.
pub(crate) struct Islands<'a> {
    /// Formulas to start from, beside the variables.
    pub seeds: &'a [Expr],
    /// What multiplies every program.
    pub factor: Option<&'a Expr>,
    /// Says whether time is up.
    pub is_cut: &'a (dyn Fn() -> bool + Sync),
}

impl Islands<'_> {
    /// The few programs that explain most of what `sum` leaves of `goal`, as formulas without the factor.
    pub fn evolve(
        &self,
        sum: &Sum<'_>,
        goal: &Goal,
        (sample, wide): (&Sample<'_>, &Wide),
        effort: &mut Effort,
        rng: &mut Rng,
    ) -> Result<Vec<Expr>, BackendError> {
        let tuning = &TUNING.programs;
        let rows = sample.screened_rows();
        let size = |column: &Vec<f64>| match typical_size(&column[..rows]) {
            size if (NATURAL_SIZES.recip()..NATURAL_SIZES).contains(&size) => 1.0,
            size => size,
        };
        let sizes = Vec::from_iter(sample.columns.iter().map(size));
        let leaf = |(column, size): (&Vec<f64>, &f64)| -> [f32; ROWS] {
            std::array::from_fn(|row| narrowed(column[row.min(rows - 1)] / size))
        };
        let over_leaves =
            |seed: &Expr| sample.algebra.simplify(&seed.substitute(|at| Expr::variable(at) * sizes[at]));
        let seeds = (0..sizes.len()).map(Expr::variable).chain(self.seeds.iter().map(over_leaves));
        let evolution = Evolution {
            leaves: &Vec::from_iter(sample.columns.iter().zip(&sizes).map(leaf)),
            regressand: &padded(regressand(sum.projection(), goal, self.factor, sample)?),
            seeds: &Vec::from_iter(seeds.filter_map(|seed| Code::compile(&seed))),
            repertoire: repertoire(sample),
            islands: wide.breadth.div_ceil(tuning.breadth_per_island),
            generations: tuning.generations,
            seed: rng.bits() as u32,
            price: tuning.price,
            heat: tuning.heat,
            is_cut: self.is_cut,
        };
        effort.screened += evolution.count();
        let mut elites = wide.screener.evolve(&evolution)?;
        elites.retain(|elite| elite.rank < REFUSED);
        elites.sort_by_key(|elite| elite.rank);
        // These are one formula in other spellings.
        elites.dedup_by_key(|elite| elite.rank);
        let formulas = elites.iter().take(tuning.elites).map(|elite| elite.code.formula());
        Ok(formulas.map(|formula| formula.substitute(|at| Expr::variable(at) / sizes[at])).collect())
    }
}

/// `regressand` with rows that do not count, up to as many as a program has.
fn padded(mut regressand: Regressand) -> Regressand {
    let Regressand { multipliers, basis, residual } = &mut regressand;
    basis.iter_mut().chain([multipliers, residual]).for_each(|vector| vector.resize(ROWS, 0.0));
    regressand
}

/// The actions that the user's operators allow. Sums, products and squares always are.
fn repertoire(sample: &Sample<'_>) -> Repertoire {
    let operators = sample.operators;
    let is_allowed = |action: &&Action| match action.op() {
        None | Some(Op::Add | Op::Sub | Op::Mul) => true,
        Some(Op::Div) => operators.divides(),
        Some(op) => operators.admit(sample.hole().apply(op, &[]).nodes()),
    };
    let allowed = |all: [Action; 8]| {
        let some = Vec::from_iter(all.iter().filter(is_allowed));
        std::array::from_fn(|place| *some[place % some.len()])
    };
    Repertoire { joins: allowed(Repertoire::USUAL.joins), functions: allowed(Repertoire::USUAL.functions) }
}
