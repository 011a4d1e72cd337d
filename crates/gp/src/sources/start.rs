//! The formulas that the user gave to start from, which are offered in the very first generation.

use evolute_core::{BackendError, Expr, Fit, Fitter, OwnedData, Precision};

use super::{Generation, Source};
use crate::config::TUNING;
use crate::data::{LoweringFitter, stratified_sample};
use crate::problem::{Child, Problem};

pub(super) struct Start {
    /// The formulas, over the rescaled columns.
    formulas: Vec<Expr>,
}

impl Source for Start {
    const NAME: &'static str = "start";
    type State = ();

    fn prepare(problem: &Problem<'_>, rows: &OwnedData) -> Self {
        // Alternatives are searches for one and the same formula.
        let part = if problem.objective.has_alternatives() { 0 } else { problem.part };
        let rescaled = |parts: &Vec<Expr>| problem.evaluator.rescaling.rescale(&parts[part]);
        let mut formulas: Vec<Expr> = problem.job.start.iter().map(rescaled).collect();
        if !formulas.is_empty() && problem.objective.loss_traits().needs_close_starts {
            formulas = fitted(&formulas, problem, rows);
        }
        Self { formulas }
    }

    fn propose(&self, generation: &Generation<'_>, (): &mut ()) -> Result<Vec<Child>, BackendError> {
        if generation.number > 0 {
            return Ok(Vec::new());
        }
        Ok(self.formulas.iter().filter_map(|formula| generation.filter.admit(formula)).collect())
    }
}

/// The formulas with their constants at an optimum, to which a child's few steps would not carry rough values.
fn fitted(formulas: &[Expr], problem: &Problem<'_>, rows: &OwnedData) -> Vec<Expr> {
    let parametrised = formulas.iter().filter_map(|formula| problem.grammar().parametrise(formula));
    let long_fit = |formula| Fit { steps: TUNING.fitting.start_steps, ..problem.genome().fit_of(formula) };
    let mut fits: Vec<Fit> = parametrised.map(long_fit).collect();
    let sample = stratified_sample(rows, TUNING.rows.probing);
    LoweringFitter::on_host(&sample, Precision::F64, problem.evaluator.scale.transform, problem.job)
        .fit(&mut fits);
    fits.into_iter().map(|fit| fit.expr).collect()
}
