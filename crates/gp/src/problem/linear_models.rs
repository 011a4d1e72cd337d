//! The best linear model of each size. For a table that follows no law, these are what a formula has to beat.

use evolute_core::{Expr, Fitter, Join, Probe};

use crate::job::{Overtime, Step};
use crate::variation::Grammar;

/// Linear models of 1 to `most` variables, each with the variable that adds most to the last. In overtime
/// there are fewer.
pub(super) fn by_forward_selection(
    grammar: &Grammar,
    fitter: &dyn Fitter,
    most: usize,
    overtime: &Overtime,
) -> Vec<Expr> {
    let variables: Vec<Expr> = grammar.variables.iter().copied().map(Expr::variable).collect();
    let extend = |model: &Expr| {
        if model.size() > 1 && overtime.cuts(Step::Searching) {
            return None;
        }
        let probe = Probe {
            expr: model,
            parameters: grammar.genome.searched_constants(model),
            node: model.root(),
            join: Join::Add,
            features: 0..variables.len(),
        };
        let predictions = fitter.probe(&[probe], &variables).swap_remove(0);
        let (variable, _) = variables
            .iter()
            .zip(predictions)
            .filter(|(_, predicted)| predicted.gain > 0.0)
            .max_by(|(_, a), (_, b)| a.gain.total_cmp(&b.gain))?;
        let longer = model.clone() + Expr::constant(0.0) * variable.clone();
        Some(fitter.fit_one(grammar.genome.fit_of(longer)).expr)
    };
    std::iter::successors(Some(Expr::constant(0.0)), extend).skip(1).take(most).collect()
}
