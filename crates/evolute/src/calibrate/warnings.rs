//! The words for what is doubtful in a calibration, and for why there is none.

use evolute_calibrate::{Calibrated, Failure, MAX_DEPENDENT_VALUES, Recentred, Warning};
use evolute_core::{Digits, Stop, print, print_number};

use super::equations::Candidate;
use super::plan::Plan;
use crate::error::list;
use crate::options::Options;
use crate::parameters::range::beyond_float64;
use crate::{ChiSquared, Error, Table};

/// Of each kind of warning that groups can repeat, so many are written out.
const MOST_ALIKE: usize = 5;
/// Below this probability a lack of fit is worth a warning.
const IMPROBABLE: f64 = 1e-3;

/// Returns the names of the variables of a plan's formulas.
fn variables(plan: &Plan<'_>) -> Vec<String> {
    let symbols = plan.symbols.iter().map(|symbol| match symbol.grouping {
        Some(grouping) => format!("{}[{}]", symbol.name, plan.groupings[grouping].input.name),
        None => symbol.name.clone(),
    });
    plan.inputs.iter().map(|input| input.name.clone()).chain(symbols).collect()
}

/// Returns a warning for each reason to doubt what was `found`.
pub(super) fn of(plan: &Plan<'_>, found: &Calibrated) -> Vec<String> {
    let listed = |places: &[usize]| list(places.iter().map(|&place| plan.names[place].as_str()));
    let worded = |warning: &Warning| {
        Some(match warning {
            Warning::Redundant(places) if places.len() == 1 => {
                format!("the data do not determine {}: a small change in it has no effect on the fit", listed(places))
            }
            Warning::Redundant(places) => {
                format!("the data cannot tell {} apart: other values fit as well, so fix or remove one of them", listed(places))
            }
            Warning::Correlated(places) => format!(
                "the data can hardly tell {} apart: they are strongly correlated, and their errors rival their values",
                listed(places)
            ),
            Warning::AtBound(place) => format!("{} is at its bound", listed(&[*place])),
            Warning::Pole => "a divisor in the fitted formula reaches zero within the rows' range, so it may have a pole there".to_owned(),
            Warning::Rounding(Recentred { formula, rss, .. }) if plan.exprs.len() == 1 => format!(
                "rounding adds to the residuals, because a column lies far from zero; `{}` gives the same curve with a sum of squares of {}",
                print(formula, &variables(plan), Digits::All),
                print_number(*rss, Digits::Significant(4))
            ),
            Warning::Rounding(recentred) => format!("rounding adds to the residuals, because a column lies far from zero; write {}", measures(plan, recentred)),
            Warning::Unfinished => "the finish was cut short, so the values may rest on a sample and the standard errors do; a limit on generations alone leaves time for it".to_owned(),
            Warning::TakenAsIndependent => format!("the standard errors take the rows as independent, since the model has over {MAX_DEPENDENT_VALUES} values"),
            Warning::NotProfiled => return None,
        })
    };
    let mut warnings = Vec::new();
    for alike in found.warnings.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b)) {
        warnings.extend(alike.iter().take(MOST_ALIKE).filter_map(worded));
        if alike.len() > MOST_ALIKE {
            warnings.push(format!(
                "the same goes for {} more, which have no standard error or a vast one",
                alike.len() - MOST_ALIKE
            ));
        }
    }
    if found.freedom == Some(0) {
        warnings
            .push("there are only as many rows as parameters, so there are no standard errors".to_owned());
    }
    let chi_squared =
        found.chi_squared.map(|value| ChiSquared { value, degrees_of_freedom: found.degrees_of_freedom });
    warnings.extend(chi_squared.and_then(|chi_squared| chi_squared.warning()));
    if let Some(test) = found.lack_of_fit.filter(|test| test.p_value < IMPROBABLE) {
        let p_value = print_number(test.p_value, Digits::Significant(2));
        warnings.push(format!("the rows lie further from the curve than their replicates explain (p = {p_value}), so the model misses something"));
    }
    let derived =
        plan.derived.iter().flat_map(|quantity| std::iter::repeat_n(&*quantity.name, quantity.exprs.len()));
    let mut undefined: Vec<&str> =
        derived.zip(&found.derived).filter(|(_, own)| !own.value.is_finite()).map(|(name, _)| name).collect();
    undefined.dedup();
    warnings.extend(undefined.into_iter().map(|name| format!("`{name}` is not finite at the fitted values")));
    match found.stop {
        Stop::Time => warnings.push("the time ran out before the restarts agreed, so a longer search may find a better fit".to_owned()),
        Stop::Stalled => warnings.push(
            "the fit is no optimum: its slopes promise a better one that the search could not reach, as when a parameter runs off to infinity or to the edge of the formula's domain".to_owned(),
        ),
        _ => {}
    }
    warnings
}

/// Returns a note on each thing that the user might rather have had otherwise.
pub(super) fn notes(plan: &Plan<'_>, found: &Calibrated, options: &Options) -> Vec<String> {
    let mut notes = Vec::new();
    for (rows, summary) in plan
        .rows
        .outputs
        .iter()
        .zip(&found.outputs)
        .filter(|_| options.noise.is_none() && options.loss.is_none())
    {
        notes.extend(summary.likelier_kind.map(|kind| {
            format!(
                "the residuals of {} grow with the prediction, but all rows counted alike; the noise `{}` would suit them better",
                list([rows.selection.target]),
                kind.name()
            )
        }));
    }
    if found.warnings.contains(&Warning::NotProfiled) {
        notes.push(
            "some intervals come from their standard errors alone, since their profiles would take too long"
                .to_owned(),
        );
    }
    notes
}

fn measures(plan: &Plan<'_>, recentred: &Recentred) -> String {
    let mut measures = Vec::from_iter(
        recentred.measures.iter().map(|measure| print(measure, &variables(plan), Digits::All)),
    );
    measures.sort_unstable();
    measures.dedup();
    list(measures.iter().map(String::as_str))
}

/// Returns the error for a `failure` to fit `plan` to `table`.
pub(super) fn refusal(plan: &Plan<'_>, failure: Failure, table: &Table) -> Error {
    let variables = variables(plan);
    match (failure, &plan.model.candidate) {
        (Failure::Backend(error), _) => Error::backend(error),
        (Failure::NowhereFinite, Candidate::Function(function)) => Error::Formula(format!(
            "found no values of {} at which the function `{}` gives a finite value for every row of {}: give starts or bounds",
            plan.model.listed(),
            function.name,
            table.name()
        )),
        (Failure::NowhereFinite, _) if plan.motion.is_some() => Error::Formula(format!(
            "found no values of {} at which the simulation reaches the last row of {}: it blows up, stalls or meets a rate that has no value, so check the equations, or give starts or bounds",
            plan.model.listed(),
            table.name()
        )),
        (Failure::NowhereFinite, _) => Error::Formula(format!(
            "found no values of {} at which the formula is finite on every row of {}: look for a divisor of zero, or a logarithm or root of a negative number",
            plan.model.listed(),
            table.name()
        )),
        (Failure::BeyondFloat64(recentred), _) if plan.exprs.len() == 1 => {
            beyond_float64(&recentred, &Vec::from_iter(&variables), &variables[plan.inputs.len()..])
        }
        (Failure::BeyondFloat64(recentred), _) => Error::Formula(format!(
            "the best fit needs more range or digits than float64 has, because a column lies far from zero; measure that from an origin among its rows, as {}",
            measures(plan, &recentred)
        )),
    }
}
