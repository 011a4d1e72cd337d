//! Chooses among values that fit equally well: a wave and its aliases, a width and its negative, a
//! phase and that phase half a turn later.

use evolute_core::{Expr, Fit, Halt};

use crate::model::waves::Phase;
use crate::search::chains::Chains;
use crate::search::starts::Starts;

/// Of two equally good fits, the one with the lesser tie-break is shown. The fields count in their order.
#[derive(PartialEq, PartialOrd)]
pub(crate) struct TieBreak {
    turns: u64,
    negative: usize,
    /// This says how far the values are from 1, so that `a*b` is not shown as 1e-30 times 1e30.
    extremity: f64,
}

impl TieBreak {
    pub fn of(starts: &Starts<'_>, expr: &Expr) -> Self {
        let values = starts.model.values(expr);
        Self {
            // The shift keeps a whole number of turns away from the step.
            turns: (starts.turns(expr).map(|(turns, _)| turns).sum::<f64>() + 0.37) as u64,
            negative: values.iter().filter(|value| **value < 0.0).count(),
            extremity: values.iter().map(|value| value.abs().ln().powi(2)).sum(),
        }
    }
}

/// Returns `fit` with positive frequencies, widths and amplitudes, wherever that costs nothing on the
/// search's rows.
pub(crate) fn canonicalise(chains: &Chains<'_>, mut fit: Fit, halt: &Halt) -> Fit {
    let Starts { model, rows, waves, .. } = &chains.starts;
    let negative = |expr: &Expr| {
        model
            .all()
            .filter(|&parameter| model.is_linear(parameter) && model.get(expr, parameter) < 0.0)
            .count()
    };
    // Takes the `changes` if they fit as well, and leave at most `most_negative` amplitudes negative.
    let attempt = |fit: &mut Fit, changes: &[(usize, f64)], most_negative: usize| {
        let mut changed = fit.expr.clone();
        changes.iter().for_each(|&(parameter, value)| model.set(&mut changed, parameter, value));
        if let Some(trial) = chains.fit_locally(vec![model.fit(changed, 0)], halt).pop()
            && !chains.tolerance.is_better(fit.loss, trial.loss)
            && negative(&trial.expr) <= most_negative
        {
            *fit = trial;
        }
    };
    let phases = Phase::all(model, &fit.expr, rows);
    for parameter in
        model.nonlinear().filter(|&parameter| phases.iter().all(|phase| phase.parameter != parameter))
    {
        let arguments = waves.all.iter().map(|wave| model.tree.below[wave.argument]);
        let beside = arguments.filter(|below| below >> parameter & 1 == 1).fold(0, |all, below| all | below);
        let values = model.values(&fit.expr);
        let mut changes = vec![(parameter, -values[parameter])];
        // A frequency is positive even at the price of a negative amplitude.
        let most_negative = if beside == 0 { negative(&fit.expr) } else { usize::MAX };
        if values[parameter] < 0.0 {
            attempt(&mut fit, &changes, most_negative);
        }
        let own_phases = phases.iter().map(|phase| phase.parameter).filter(|phase| beside >> phase & 1 == 1);
        changes.extend(own_phases.map(|phase| (phase, -values[phase])));
        if model.get(&fit.expr, parameter) < 0.0 && changes.len() > 1 {
            attempt(&mut fit, &changes, most_negative);
        }
    }
    for Phase { parameter, turn, home } in phases {
        let value = model.get(&fit.expr, parameter);
        if let Some(fewer) = negative(&fit.expr).checked_sub(1) {
            let nearer = value - (turn / 2.0).copysign(value - home);
            let opposite = if model.allows(parameter, nearer) { nearer } else { 2.0 * value - nearer };
            attempt(&mut fit, &[(parameter, opposite)], fewer);
        }
    }
    fit
}
