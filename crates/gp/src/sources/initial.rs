//! The initial population, which is offered again after each restart.

use evolute_core::{BackendError, Expr, Op, OwnedData};

use super::linear_ratio::best_ratio;
use super::log_linear::LogLinear;
use super::{Generation, Source};
use crate::config::Technique;
use crate::problem::{Child, Problem};

pub(super) struct Initial {
    genotypes: Vec<Expr>,
}

impl Source for Initial {
    const NAME: &'static str = "initial";
    type State = ();

    fn prepare(problem: &Problem<'_>, rows: &OwnedData) -> Self {
        let mut genotypes = Vec::new();
        if problem.uses(Technique::Seeds) {
            genotypes.extend(problem.initial_population().cloned());
            if problem.objective.loss_traits().predicts_the_target && problem.genome().takes_any_formula() {
                genotypes.extend(best_ratio(rows, &problem.grammar().variables));
            }
            if problem.objective.loss_traits().needs_close_starts && problem.genome().takes_any_formula() {
                genotypes.extend(exponentials(problem, rows));
            }
        }
        Self { genotypes }
    }

    fn propose(&self, generation: &Generation<'_>, (): &mut ()) -> Result<Vec<Child>, BackendError> {
        if generation.has_parents() {
            return Ok(Vec::new());
        }
        Ok(self.genotypes.iter().filter_map(|genotype| generation.filter.admit(genotype)).collect())
    }
}

/// The exponentials of each variable, of all, and of their reciprocals, that fit `|y|` best in log space.
///
/// A rate and its coefficient lie in a narrow, curved valley. Under the squared loss variable projection
/// follows that from afar, but under another a fit has to start near its floor.
fn exponentials(problem: &Problem<'_>, rows: &OwnedData) -> Vec<Expr> {
    let grammar = problem.grammar();
    let sign = rows.target.iter().sum::<f64>().signum();
    let mut found = Vec::new();
    for (variables, power) in [(&grammar.variables, 1), (&grammar.positive, -1)] {
        let variables = LogLinear::affordable(variables);
        for chosen in variables.chunks(1).chain([variables]) {
            let fit = LogLinear::fit(problem, rows, chosen, |x| x.powi(power));
            let mut exponent = Expr::constant(fit.offset);
            for (&column, rate) in chosen.iter().zip(fit.slopes) {
                exponent = exponent + Expr::variable(column).pow(power.into()) * rate;
            }
            found.push(exponent.apply(Op::Exp, &[]) * sign);
        }
    }
    found
}
