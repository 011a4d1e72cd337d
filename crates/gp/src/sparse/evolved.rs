//! Terms that are too deep to enumerate, from islands of programs that evolve against what a sum leaves.

use evolute_core::islands::{Action, Code, Evolution, Evolver, Habitat, REFUSED, ROWS, Ranked, Repertoire};
use evolute_core::{BackendError, Expr, Node, Op, Regressand, reference};

use super::pool::{narrowed, typical_size};
use super::scan::regressand;
use super::{Goal, Sample, Sum};
use crate::config::TUNING;

/// A variable whose typical size is within this factor of 1 stays in its own units, where it may need no constant.
const NATURAL_SIZES: f64 = 1e3;

/// Islands of programs over the variables of a sample.
pub(crate) struct Islands<'a> {
    sample: &'a Sample<'a>,
    /// What each variable is divided by to make a leaf.
    sizes: Vec<f64>,
}

/// What an evolution gave.
pub(crate) struct Evolved {
    /// For each habitat, the best programs of its islands as formulas, from the best down.
    pub elites: Vec<Vec<Expr>>,
    /// The programs that were scored, or 0 if it ended early.
    pub count: u64,
}

impl<'a> Islands<'a> {
    pub fn over(sample: &'a Sample<'a>) -> Self {
        let size = |column: &Vec<f64>| match typical_size(&column[..sample.screened_rows()]) {
            size if (NATURAL_SIZES.recip()..NATURAL_SIZES).contains(&size) => 1.0,
            size => size,
        };
        Self { sample, sizes: sample.columns.iter().map(size).collect() }
    }

    /// The habitat of programs that are multiplied by `factor`, and explain what `terms` leave of `goal`. They start from
    /// the variables and the `seeds`.
    pub fn habitat(
        &self,
        goal: &Goal,
        terms: &[Expr],
        factor: Option<&Expr>,
        seeds: &[Expr],
    ) -> Result<Habitat, BackendError> {
        let Self { sample, sizes } = self;
        let over_leaves =
            |seed: &Expr| sample.algebra.simplify(&seed.substitute(|at| Expr::variable(at) * sizes[at]));
        let seeds = (0..sizes.len()).map(Expr::variable).chain(seeds.iter().map(over_leaves));
        Ok(Habitat {
            regressand: padded(regressand(
                Sum::new(sample, goal, terms)?.projection(),
                goal,
                factor,
                sample,
            )?),
            seeds: seeds.filter_map(|seed| Code::compile(&seed)).collect(),
        })
    }

    /// Evolves the `habitats` together on a processor of this `breadth`, unless `is_cut` ends that early.
    pub fn evolve(
        &self,
        habitats: &[Habitat],
        (evolver, breadth): (&dyn Evolver, usize),
        seed: u32,
        is_cut: &(dyn Fn() -> bool + Sync),
    ) -> Result<Evolved, BackendError> {
        let Self { sample, sizes } = self;
        let tuning = &TUNING.programs;
        let leaf = |(column, size): (&Vec<f64>, &f64)| -> [f32; ROWS] {
            std::array::from_fn(|row| narrowed(column[row.min(sample.screened_rows() - 1)] / size))
        };
        // Where there are more habitats than it takes islands, each island is shorter.
        let islands = breadth.max(habitats.len());
        let evolution = Evolution {
            leaves: &Vec::from_iter(sample.columns.iter().zip(sizes).map(leaf)),
            habitats,
            repertoire: repertoire(sample),
            islands,
            generations: (tuning.generations * breadth / islands) as u32,
            seed,
            price: tuning.price,
            heat: tuning.heat,
            is_cut,
        };
        let all = evolver.evolve(&evolution)?;
        let of_habitat = |habitat: usize| {
            let own = all.iter().skip(habitat).step_by(habitats.len());
            let mut elites: Vec<&Ranked> = own.filter(|elite| elite.rank < REFUSED).collect();
            elites.sort_by_key(|elite| elite.rank);
            // These are one formula in other spellings.
            elites.dedup_by_key(|elite| elite.rank);
            let formula = |elite: &Ranked| {
                with_known_signs(elite.code.formula().substitute(|at| Expr::variable(at) / sizes[at]), sample)
            };
            elites.into_iter().take(tuning.elites).map(formula).collect()
        };
        Ok(Evolved {
            elites: (0..habitats.len()).map(of_habitat).collect(),
            count: if is_cut() { 0 } else { evolution.count() },
        })
    }
}

/// `formula` without each magnitude whose argument has one sign on every row of `sample`. Where the operators have
/// none, the others are the roots of squares.
fn with_known_signs(mut formula: Expr, sample: &Sample<'_>) -> Expr {
    let points = Vec::from_iter((0..sample.rows()).map(|row| sample.point(row)));
    // From the root down, a replacement leaves the earlier positions as they are.
    for position in (0..formula.size()).rev() {
        if formula.nodes().get(position) != Some(&Node::Op(Op::Abs)) {
            continue;
        }
        let argument = formula.subtree(position - 1);
        let negatives = points.iter().filter(|point| reference::value(&argument, point) < 0.0).count();
        let plain = match negatives {
            0 => argument,
            _ if negatives == points.len() => argument * -1.0,
            _ if sample.operators.has(Op::Abs) => continue,
            _ => argument.pow(2.0).pow(0.5),
        };
        formula = formula.replace(position, &plain);
    }
    formula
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
