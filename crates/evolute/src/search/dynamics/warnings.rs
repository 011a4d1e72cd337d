//! The reasons to doubt a system: coarse sampling, a poor fit, and a region in which its rivals disagree with it.

use evolute_core::{Digits, Expr, Interval, Lowered, Rng, print_number, reference};
use evolute_gp::Series;

use crate::error::list;
use crate::model::StateSpace;
use crate::{OdeSystem, SystemModel, Table};

/// Sampling is coarse if a state moves by more than this share of its standard deviation from row to row. A wave does
/// so with six rows to a period.
const COARSE: f64 = 1.0;
/// A fit is poor if it leaves this share of the variance.
const POOR: f64 = 0.25;
/// Two systems disagree where their rates differ by this share of the rates on the data and at that point.
const DISAGREEMENT: f64 = 0.2;
/// They are compared on so many points within the data's ranges, and as many in ranges that are twice as wide.
const POINTS: usize = 500;

pub(super) fn of(model: &SystemModel, series: &Series, table: &Table) -> Vec<String> {
    let best = model.recommended();
    let mut warnings = Vec::new();
    let coarse =
        model.space.measured().iter().enumerate().filter(|(state, _)| roughness(series, *state) > COARSE);
    let coarse = Vec::from_iter(coarse.map(|(_, state)| &*state.column));
    if !coarse.is_empty() {
        warnings.push(format!(
            "the sampling is too coarse for the motion, or the noise too great: from one row to the next, {} changes by more than its standard deviation",
            list(coarse)
        ));
    }
    if best.loss > POOR {
        warnings.push(format!(
            "the simulations leave {:.0}% of the variance unexplained: a state or an input may be missing, or the equations may be of another order, which {} sets",
            100.0 * best.loss, table.option("derivative")
        ));
    }
    warnings.extend(undecided(model, series));
    warnings
}

/// Returns a note on the `outliers`, each of which is a measured state and a time.
pub(super) fn note_on_outliers(outliers: &[(usize, f64)], space: &StateSpace) -> Option<String> {
    let &(state, time) = outliers.first()?;
    let [clock, state] = [&space.columns[0], &space.measured()[state]];
    let first = format!("{} at {} = {}", list([&*state.column]), clock.name, clock.spell(time));
    Some(match outliers.len() {
        1 => format!("took {first} as an outlier, which counts for little"),
        count => format!("took {count} measurements as outliers, which count for little, such as {first}"),
    })
}

/// Returns the root mean square of a `state`'s change from row to row, over its standard deviation within a run. Its
/// extremes are clipped, since they may be outliers.
fn roughness(series: &Series, state: usize) -> f64 {
    let (mut changes, mut squares) = (0.0, 0.0);
    for run in &series.runs {
        let values = Vec::from_iter(run.states[state].iter().copied().filter(|value| !value.is_nan()));
        let mut sorted = values.clone();
        sorted.sort_by(f64::total_cmp);
        let clipped = values.len() / 50;
        let values = Vec::from_iter(
            values.iter().map(|value| value.clamp(sorted[clipped], sorted[values.len() - 1 - clipped])),
        );
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        changes += values.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum::<f64>();
        squares += values.iter().map(|value| (value - mean).powi(2)).sum::<f64>();
    }
    (changes / squares).sqrt()
}

/// Returns the variables on some rows of `series`. A velocity is a difference over a few rows.
fn visited(series: &Series) -> Vec<Vec<f64>> {
    let mut points = Vec::new();
    for run in &series.runs {
        let times = run.experiment.times();
        let span = if series.order == 2 { 3 } else { 0 };
        for row in (0..times.len() - span).step_by(series.rows().div_ceil(POINTS)) {
            let velocity =
                |values: &Vec<f64>| (values[row + span] - values[row]) / (times[row + span] - times[row]);
            let velocities = run.states.iter().filter(|_| span > 0).map(velocity);
            let inputs = run.experiment.inputs[1..].iter().map(|values| values[row]);
            points.push(Vec::from_iter(
                run.states.iter().map(|values| values[row]).chain(velocities).chain(inputs),
            ));
        }
    }
    points.retain(|point| point.iter().all(|value| value.is_finite()));
    points
}

/// Returns a warning that names the point at which the rivals disagree most, within the data's ranges if they do so there.
fn undecided(model: &SystemModel, series: &Series) -> Option<String> {
    let plain =
        |system: &OdeSystem| Vec::from_iter(system.parts.iter().map(|part| Lowered::inline(part).expr));
    let (best, rivals) = (plain(model.recommended()), Vec::from_iter(model.rivals.iter().map(plain)));
    let visited = visited(series);
    let ranges = Vec::from_iter(
        (0..visited.first()?.len()).map(|at| Interval::around(visited.iter().map(|point| point[at]))),
    );
    let size = |rate: &Expr| {
        (visited.iter().map(|point| reference::value(rate, point).powi(2)).sum::<f64>()
            / visited.len() as f64)
            .sqrt()
    };
    let sizes = Vec::from_iter(best.iter().map(size));
    let disagreement = |rival: &[Expr], point: &[f64]| {
        let of_equation = |((own, other), size): ((&Expr, &Expr), &f64)| {
            let [own, other] = [own, other].map(|rate| reference::value(rate, point));
            (own - other).abs() / own.abs().max(other.abs()).max(*size)
        };
        best.iter().zip(rival).zip(&sizes).map(of_equation).fold(0.0, f64::max)
    };
    let rng = &mut Rng::stream(0, &[]);
    let mut worst_within = |widening: f64| {
        let mut worst = (DISAGREEMENT, None);
        for _ in 0..POINTS {
            let draw = |&Interval { low, high }: &Interval| {
                let margin = widening * (high - low);
                let lowest =
                    if low >= 0.0 { (low - margin).max(low * (1.0 - widening)) } else { low - margin };
                rng.uniform(lowest, high + margin)
            };
            let point = Vec::from_iter(ranges.iter().map(draw));
            for (number, rival) in rivals.iter().enumerate() {
                let own = disagreement(rival, &point);
                if own > worst.0 {
                    worst = (own, Some((number + 1, point.clone())));
                }
            }
        }
        worst.1.map(|(number, point)| (worst.0, number, point))
    };
    let (region, (share, number, point)) = match worst_within(0.0) {
        Some(worst) => ("even within their ranges", worst),
        None => ("outside their ranges", worst_within(0.5)?),
    };
    let names = model.space.names(0);
    let place = names
        .iter()
        .zip(point)
        .map(|(name, value)| format!("{name} = {}", print_number(value, Digits::Significant(3))));
    Some(format!(
        "the data cover too little of the state space to decide the equations {region}: at {}, the rates of rival {number} differ from these by {:.0}%, so a run from there would tell them apart",
        Vec::from_iter(place).join(", "),
        100.0 * share
    ))
}
