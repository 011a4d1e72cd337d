//! A law for one of the inputs, in the target and the other inputs, which is then solved for the target.
//!
//! A law is often written for another quantity than the one that was measured last. Solved for that one, a plain sum
//! becomes a nest of roots, quotients and inverse functions.

use evolute_core::{BackendError, Expr};

use super::completion::completed;
use super::solve::Equation;
use super::wrappers::all_wrappers;
use super::{Attempt, Strategy};
use crate::config::TUNING;
use crate::sources::{Generation, Stream};
use crate::sparse::{Effort, Found, Projection, Sample, exponents};

/// The rows on which the branch of an inverse is chosen.
const BRANCH_ROWS: usize = 15;

pub(in crate::sources) struct Inversion;

impl Strategy for Inversion {
    const NAME: &'static str = "inversion";
    const STREAM: Stream = Stream::Inversion;
    const SHARE: f64 = 0.25;
    const ADVANCE: f64 = 24.0;

    fn suits(generation: &Generation<'_>) -> bool {
        generation.may_follow_a_law()
    }

    fn attempt(attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
        let Attempt { generation, workspace, sample, number, .. } = *attempt;
        let count = sample.columns.len();
        let (rank, round) = turn(number as usize, count);
        let input = by_promise(sample)[rank];
        let (swapped, library) = &workspace.swapped(input)?;
        let rng = attempt.rng.clone();
        let effort =
            Effort { work: TUNING.sparse.work_per_library * if round == 0 { 1.2 } else { 0.2 }, screened: 0 };
        let mut inner =
            Attempt { generation, workspace, sample: swapped, library, number: 0, lead: None, rng, effort };
        let found = regress(round, &mut inner)?;
        attempt.effort = inner.effort;

        // The hole's variable stands for the input, whose own place the target has taken.
        let point = |row: usize| [swapped.point(row), vec![swapped.target[row]]].concat();
        let points = Vec::from_iter((0..BRANCH_ROWS).map(point));
        let solved = |found: Found| {
            let equation = Equation { left: found.formula.clone(), right: swapped.hole(), unknown: input };
            let solution = equation.solve(&points, &swapped.algebra)?;
            let formula = solution.substitute(|at| Expr::variable(if at == count { input } else { at }));
            Some(Found { formula: formula * sample.target_scale, ..found })
        };
        Ok(found.into_iter().filter(|found| found.is_close).filter_map(solved).collect())
    }
}

/// The rank of the input that has the attempt with this `number`, and how many it had before. Each round has one input more,
/// up to all `count`, so the first go furthest.
fn turn(number: usize, count: usize) -> (usize, usize) {
    let rounds =
        (0..).flat_map(|round: usize| (0..count.min(round + 1)).map(move |rank| (rank, round - rank)));
    rounds.take(number + 1).last().expect("the rounds never end")
}

/// The inputs, from the one of which a quadratic in the others and the target leaves least.
fn by_promise(sample: &Sample<'_>) -> Vec<usize> {
    let count = sample.columns.len();
    let terms = Vec::from_iter(
        (0..=2).flat_map(|degree| exponents(count, degree, false)).take(sample.screened_rows() / 2),
    );
    let unexplained = |input: usize| {
        let swapped = sample.swapped(input);
        let points = Vec::from_iter((0..sample.screened_rows()).map(|row| swapped.point(row)));
        let column = |exponents: &Vec<i32>| {
            Vec::from_iter(
                points
                    .iter()
                    .map(|point| point.iter().zip(exponents).map(|(x, &power)| x.powi(power)).product()),
            )
        };
        let mut fit = Projection::new(swapped.target[..points.len()].to_vec());
        fit.push(&column(&terms[0]));
        let variation = fit.squares();
        for exponents in &terms[1..] {
            fit.push(&column(exponents));
        }
        if variation > 0.0 { fit.squares() / variation } else { f64::INFINITY }
    };
    let mut inputs = Vec::from_iter((0..count).map(|input| (unexplained(input), input)));
    inputs.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    inputs.into_iter().map(|(_, input)| input).collect()
}

/// A regression for the input itself in the first rounds, then for its square, and later for any transform. Every other one
/// seeks two exact terms.
fn regress(round: usize, attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
    let sample = attempt.sample;
    let plain = attempt.wrapped_goal(sample.hole());
    let contexts = all_wrappers(&plain, sample);
    let turn = if round < 4 {
        round / 2
    } else {
        attempt.rng.below(contexts.len()).min(attempt.rng.below(contexts.len()))
    };
    let mut goal = attempt.wrapped_goal(contexts[turn % contexts.len()].clone());
    attempt.weigh_relatively(&mut goal);
    if sample.may_be_exact && round % 2 == 1 {
        completed(&goal, Vec::new(), round > 3 && attempt.rng.chance(0.5), attempt)
    } else {
        attempt.regress(&goal, &[], Vec::new())
    }
}
