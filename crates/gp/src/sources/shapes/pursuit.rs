//! Builds formulas of one variable a motif at a time, refitting every constant at each stage. It is matching
//! pursuit (Mallat and Zhang, 1993) with several formulas kept at each stage.

use evolute_core::{BackendError, Expr, Fit, Rng};

use super::motif::{Axis, Motif};
use super::scan::{Found, Host, Scan};
use crate::config::TUNING;
use crate::problem::{CandidateFilter, Problem};

/// A formula at its optimum on the screening rows.
struct Fitted {
    /// The motif that it got last.
    motif: Motif,
    expr: Expr,
    /// The Bayesian information criterion, roughly. Less is better.
    score: f64,
}

pub(super) struct Pursuit<'a> {
    pub problem: &'a Problem<'a>,
    pub filter: &'a CandidateFilter<'a>,
    /// The number of screening rows.
    pub rows: usize,
    /// The constant formula from which an offset starts.
    pub offset: &'a Expr,
}

impl Pursuit<'_> {
    /// The one of `axes` along which a single curve explains most, if that is enough to be worth pursuing.
    pub fn leading_axis<'x>(&self, axes: &[&'x Axis], rng: &mut Rng) -> Option<&'x Axis> {
        let tuning = &TUNING.shapes;
        let gain = |axis: &&'x Axis| {
            let mut scan = Scan::default();
            for motif in [Motif::Exponential, Motif::Gaussian, Motif::Wave] {
                scan.add(motif, &[axis], tuning.curves, &self.problem.job.settings.operators, rng);
            }
            let found = scan.run(&[Host::beside(self.offset)], self.problem);
            Some((*axis, found[0].first()?.gain))
        };
        let (axis, gain) = axes.iter().filter_map(gain).max_by(|(_, a), (_, b)| a.total_cmp(b))?;
        if gain > tuning.leading_gain { Some(axis) } else { None }
    }

    /// Each motif along `axis` alone, on an offset and on a line, and the best sums and products of a few.
    pub fn formulas(&self, axis: &Axis, rng: &mut Rng) -> Result<Vec<Expr>, BackendError> {
        let tuning = &TUNING.shapes;
        let mut scan = Scan::default();
        for (motif, _) in Motif::ALL {
            let count = match motif {
                Motif::Wave => 2 * tuning.pursued_frequencies,
                Motif::Gaussian | Motif::Lorentzian | Motif::Step => tuning.pursued_peaks,
                _ => tuning.curves,
            };
            scan.add(motif, &[axis], count, &self.problem.job.settings.operators, rng);
        }
        let line = Expr::variable(axis.column) * 1e-6 + self.offset.clone();
        let baselines = [&Expr::constant(0.0), self.offset, &line].map(Host::beside);
        let mut all = self.fitted(scan.run(&baselines, self.problem).into_iter().flatten())?;

        // A motif that is poor alone may be right in company, so each goes on.
        let best_of = |(motif, _): (Motif, f64)| all.iter().position(|fitted| fitted.motif == motif);
        let mut leaders: Vec<usize> = Motif::ALL.into_iter().filter_map(best_of).collect();
        for _ in 1..tuning.most_motifs {
            let first = all.len();
            let mut extended = self.extended(&scan, leaders.iter().map(|&leader| &all[leader].expr))?;
            let best_score = all.iter().map(|fitted| fitted.score).fold(f64::INFINITY, f64::min);
            extended.retain(|fitted| fitted.score < best_score);
            extended.truncate(tuning.kept_per_stage);
            all.extend(extended);
            leaders = (first..all.len()).take(tuning.leaders).collect();
        }
        Ok(all.into_iter().map(|fitted| fitted.expr).collect())
    }

    /// The `formulas` with one more motif, as a term or as a factor of the longest term.
    fn extended<'e>(
        &self,
        scan: &Scan,
        formulas: impl Iterator<Item = &'e Expr>,
    ) -> Result<Vec<Fitted>, BackendError> {
        let longest = |terms: &mut Vec<Expr>| {
            terms.sort_by_key(Expr::size);
            terms.remove(terms.len() - 1)
        };
        let hosts: Vec<Host> =
            formulas.flat_map(|formula| [Host::beside(formula), Host::within(formula, longest)]).collect();
        if hosts.is_empty() {
            return Ok(Vec::new());
        }
        let found = scan.run(&hosts, self.problem);
        self.fitted(found.into_iter().flat_map(|found| found.into_iter().take(TUNING.shapes.motifs_per_host)))
    }

    /// Those that pass the filter and have no pole, from the best score on and each optimum once.
    fn fitted(&self, found: impl Iterator<Item = Found>) -> Result<Vec<Fitted>, BackendError> {
        let tuning = &TUNING.shapes;
        let request = |found: Found| {
            let fit = self.filter.admit(&found.formula)?.fit;
            Some((found.motif, Fit { steps: tuning.steps, tolerance: tuning.tolerance, ..fit }))
        };
        let (motifs, mut fits): (Vec<Motif>, Vec<Fit>) = found.filter_map(request).unzip();
        self.problem.evaluator.screen.fit(&mut fits)?;
        let rows = self.rows as f64;
        let scored = |(motif, fit): (Motif, Fit)| {
            let loss = fit.loss.max(self.problem.evaluator.scale.floor);
            let score = rows * loss.ln() + rows.ln() * fit.parameters.count() as f64;
            (score.is_finite() && !fit.pole).then_some(Fitted { motif, expr: fit.expr, score })
        };
        let mut fitted: Vec<Fitted> = motifs.into_iter().zip(fits).filter_map(scored).collect();
        fitted.sort_by(|a, b| a.score.total_cmp(&b.score));
        fitted.dedup_by(|next, kept| next.expr.size() == kept.expr.size() && next.score - kept.score < 0.01);
        Ok(fitted)
    }
}
