//! Real exponents for the terms of a sum, and their rounding.
//!
//! Over a narrow range of positive values, monomials are so alike that picking them one by one seldom gives the right
//! set. With real exponents a wrong one can slide to the right one, once the others are there.

use evolute_core::{Data, Expr, Fit, Loss, Op, Parameters, Precision};

use super::{Goal, Sample, Sum, terms};
use crate::config::TUNING;
use crate::genome::is_round;

/// An exponent within this of a half is rounded to it, and any other to a whole number.
const NEAR_A_HALF: f64 = 0.12;
/// A fit that takes an exponent further than this has followed a few rows.
const FURTHEST: f64 = 8.0;

/// The terms of `sum`, each times the powers of the positive `variables` that together fit `goal` best. Those
/// whose exponents run away are left out.
pub(super) fn relaxed(sum: &Sum<'_>, goal: &Goal, variables: &[usize], sample: &Sample<'_>) -> Vec<Expr> {
    let logs =
        Vec::from_iter(variables.iter().map(|&at| Vec::from_iter(sample.columns[at].iter().map(|x| x.ln()))));
    let means = Vec::from_iter(logs.iter().map(|logs| crate::data::mean(logs)));
    let centred =
        logs.iter().zip(means).map(|(logs, mean)| Vec::from_iter(logs.iter().map(|log| log - mean)));
    let centred = Vec::from_iter(centred);
    let linear = goal.slopes().chain(sum.terms().iter().map(|term| &term.column));
    let columns = Vec::from_iter(centred.iter().chain(linear).map(Vec::as_slice));

    // The columns are those of the weighted problem, so each term is its own column times `exp(e*log(x) + ...)`.
    let first_term = columns.len() - sum.terms().len();
    let power_law = || terms::sum((0..logs.len()).map(|log| Expr::variable(log) * 0.0)).apply(Op::Exp, &[]);
    let term = |(column, coefficient): (usize, f64)| {
        let scaled = Expr::variable(column) * coefficient;
        if column < first_term { scaled } else { scaled * power_law() }
    };
    let model = terms::sum((logs.len()..).zip(sum.projection().coefficients()).map(term));
    let parameters = Parameters::of(&model, |_, _| true);
    let fit = Fit { steps: TUNING.sparse.relaxed_steps, tolerance: 1e-3, ..Fit::new(model, parameters) };
    let data = Data { columns: &columns, target: &goal.target, weights: None, loss: &Loss::Squared };
    let fit = sample.cpu.fitter(data, Precision::F64).fit_one(fit);

    let constants =
        Vec::from_iter((0..fit.expr.size()).filter_map(|position| fit.expr.constant_at(position)));
    let with_powers = |(term, constants): (&super::sum::Term, &[f64])| {
        let exponents = &constants[1..];
        let powers = variables
            .iter()
            .zip(exponents)
            .map(|(&variable, &exponent)| Expr::variable(variable).pow(exponent));
        let is_sound = exponents.iter().all(|exponent| exponent.abs() < FURTHEST);
        is_sound.then(|| sample.algebra.simplify(&terms::product(powers.chain([term.formula.clone()]))))
    };
    sum.terms()
        .iter()
        .zip(constants[first_term - logs.len()..].chunks(1 + logs.len()))
        .filter_map(with_powers)
        .collect()
}

/// `term` with round powers of its variables.
pub(crate) fn with_round_powers(term: &Expr) -> Expr {
    let round = |factor: Expr| match terms::power_of_variable(&factor) {
        Some((variable, exponent)) if !is_round(exponent) => {
            let half = (2.0 * exponent).round() / 2.0;
            Expr::variable(variable).pow(if (half - exponent).abs() < NEAR_A_HALF {
                half
            } else {
                exponent.round()
            })
        }
        _ => factor,
    };
    terms::product(terms::factors(term).into_iter().map(round))
}
