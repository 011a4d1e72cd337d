//! Starting points of general shape.
//!
//! By Buckingham's theorem, a law that holds in any units is a product of powers of the inputs
//! times a function of other such products. So the seeds are the best single power law, and that
//! times one function of a second power law. Their exponents are then fitted and rounded.
//! For tables that follow no law, there are also the best linear models of each size.

use evolute_core::{Expr, Fit, Fitter, Join, Loss, NormalEquations, Op, Probe, Rng};

use crate::Hurry;
use crate::child::parameters;
use crate::grammar::Grammar;
use crate::hurry::Step;
use crate::relaxation::power_law;
use crate::rows::Rows;

const MOST_VARIABLES: usize = 24;
const MOST_ROWS: usize = 512;

/// The product of powers of the positive variables that fits `|y|` best in log space.
pub(crate) fn best_power_law(grammar: &Grammar, rows: &Rows) -> Expr {
    let variables = &grammar.positive[..grammar.positive.len().min(MOST_VARIABLES)];
    let solution = fit_logarithm(rows, variables, f64::ln);
    let power =
        |product: Expr, (&column, &exponent): (&usize, &f64)| product * Expr::variable(column).pow(exponent);
    variables.iter().zip(&solution[1..]).fold(Expr::constant(solution[0].exp()), power)
}

/// The exponentials of each variable, of all, and of their reciprocals, that fit `|y|` best in log space.
///
/// A rate and its coefficient lie in a narrow, curved valley. Under the squared loss variable projection
/// follows that from afar, but under another a fit has to start near its floor.
pub(crate) fn exponentials(grammar: &Grammar, rows: &Rows) -> Vec<Expr> {
    let sign = rows.target.iter().sum::<f64>().signum();
    let mut found = Vec::new();
    for (variables, power) in [(&grammar.variables, 1), (&grammar.positive, -1)] {
        let variables = &variables[..variables.len().min(MOST_VARIABLES)];
        for chosen in variables.chunks(1).chain([variables]) {
            let solution = fit_logarithm(rows, chosen, |x| x.powi(power));
            let term = |(&column, &rate): (&usize, &f64)| Expr::variable(column).pow(power.into()) * rate;
            let sum =
                chosen.iter().zip(&solution[1..]).map(term).fold(Expr::constant(solution[0]), |a, b| a + b);
            found.push(sum.apply(Op::Exp, &[]) * sign);
        }
    }
    found
}

/// An offset, and a coefficient for `feature` of each of `variables`, that fit `log(|y|)`. Under a given
/// loss they are reweighted towards least absolute errors, since that loss may be there for outliers.
fn fit_logarithm(rows: &Rows, variables: &[usize], feature: impl Fn(f64) -> f64) -> Vec<f64> {
    let mut solution: Vec<f64> = Vec::new();
    for pass in 0..if matches!(rows.loss, Loss::Given(_)) { 12 } else { 1 } {
        let mut equations = NormalEquations::new(variables.len() + 1, f64::EPSILON);
        for (row, y) in rows.target.iter().enumerate().take(MOST_ROWS).filter(|(_, y)| **y != 0.0) {
            let features = variables.iter().map(|&column| feature(rows.columns[column][row]));
            let values: Vec<f64> = [1.0].into_iter().chain(features).chain([y.abs().ln()]).collect();
            let error = y.abs().ln() - values.iter().zip(&solution).map(|(a, b)| a * b).sum::<f64>();
            // Noise of a fixed size is large in the logarithm of a small value.
            let weight = if pass == 0 { y.abs() } else { error.abs().max(1e-3).recip() };
            let weight = weight * rows.weights.as_ref().map_or(1.0, |weights| weights[row]);
            for (index, a) in values.iter().enumerate() {
                for (other, b) in values[..=index].iter().enumerate() {
                    *equations.entry(index, other) += weight * a * b;
                }
            }
        }
        solution = equations.factor().step(variables.len() + 1);
    }
    solution
}

/// `outer` times a random function of a random power law.
pub(crate) fn two_power_laws(grammar: &Grammar, outer: &Expr, rng: &mut Rng) -> Expr {
    let inner = if rng.chance(0.5) {
        power_law(grammar, 0.5, rng)
    } else {
        grammar.monomial(rng) * power_law(grammar, 0.01, rng)
    };
    let outer = if rng.chance(0.7) { outer.clone() } else { power_law(grammar, 0.01, rng) };
    let consistent = grammar.products.as_ref().filter(|_| rng.chance(0.7)).and_then(|products| {
        let (product, size) = products.product(products.target, None, rng)?;
        Some(product / size * power_law(grammar, 0.01, rng))
    });
    let outer = consistent.unwrap_or(outer);
    match rng.below(8) {
        0 if grammar.products.is_some() => outer * (inner + 1.0),
        0 => outer + inner,
        1 | 2 => {
            let size = grammar.spread(&inner, rng).size();
            let bracket = inner * (*rng.pick(&[1.0, -0.2]) / size) + 1.0;
            outer * bracket.pow(*rng.pick(&[-1.0, -1.0, -0.5, 0.5, 2.0, -2.0, -0.9]))
        }
        3 => grammar.product(outer, grammar.wrap(inner, rng) + rng.sign(), rng),
        _ => outer * grammar.wrap(inner, rng),
    }
}

/// Linear models of 1 to `most` variables, by forward selection. In a hurry there are fewer.
pub(crate) fn linear_models(grammar: &Grammar, fitter: &dyn Fitter, most: usize, hurry: &Hurry) -> Vec<Expr> {
    let variables: Vec<Expr> = grammar.variables.iter().copied().map(Expr::variable).collect();
    let extend = |model: &Expr| {
        if model.size() > 1 && hurry.cuts(Step::Searching) {
            return None;
        }
        let probe = Probe {
            expr: model,
            parameters: parameters(model, &grammar.form),
            node: model.root(),
            join: Join::Add,
            features: 0..variables.len(),
        };
        let promises = fitter.probe(&[probe], &variables).swap_remove(0);
        let (variable, _) = variables
            .iter()
            .zip(promises)
            .filter(|(_, promise)| promise.gain > 0.0)
            .max_by(|a, b| a.1.gain.total_cmp(&b.1.gain))?;
        let longer = model.clone() + Expr::constant(0.0) * variable.clone();
        let parameters = parameters(&longer, &grammar.form);
        Some(fitter.fit_one(Fit::new(longer, parameters)).expr)
    };
    std::iter::successors(Some(Expr::constant(0.0)), extend).skip(1).take(most).collect()
}
