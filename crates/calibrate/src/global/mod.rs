//! The search for the values from which the final fit starts.
//!
//! - A [`formula`] without groups is searched by its structure.
//! - A [`function`] shows no structure, so its starts come from the sizes in the table.
//! - A trajectory is searched by [`shooting`], from sizes at which its terms [`balance`].
//! - With [`groups`], any of those searches a few groups at a time, whose rows [`pooling`] puts together. Of
//!   values that fit a group equally well, [`plainest`] takes the one that the other groups would be shown with.
//!
//! The user's own starts are followed to their nearest minimum as well, and stand unless the search beats them.

mod balance;
mod formula;
mod function;
mod groups;
mod plainest;
mod pooling;
mod shooting;

use std::ops::ControlFlow;

use evolute_core::{Interval, Progress, Stop};

use crate::solve::levenberg_marquardt::Domain;
use crate::solve::objective::Objective;
use crate::solve::partition::{Partition, cells};
use crate::{Curve, Failure, Recentred, Run};
use pooling::Pool;

/// After each generation it sees the least mean loss so far.
pub(crate) type Observer<'a> = dyn FnMut(Progress, f64) -> ControlFlow<()> + 'a;

/// This is what a search found.
#[derive(Clone)]
pub(crate) struct Found {
    pub values: Vec<f64>,
    pub stop: Stop,
    pub generations: u64,
    /// This says whether a divisor changes its sign over the rows.
    pub has_pole: bool,
    /// This is what was learnt by fitting from origins among the rows, if a column lies far from zero.
    pub origins: Option<FromOrigins>,
}

#[derive(Clone)]
pub(crate) struct FromOrigins {
    /// These parameters have other values there. Carrying them back correlates them, whatever the data.
    pub moved: Vec<usize>,
    /// Of those, these multiply an exponential or a power of such a column.
    pub factors: Vec<usize>,
    /// So many directions were redundant there, where rounding does not blur that.
    pub redundant: usize,
    /// This is the model with the origins, if rounding costs the given one a notable part of its fit.
    pub recentred: Option<Recentred>,
}

impl Found {
    fn at(values: Vec<f64>, stop: Stop, generations: u64) -> Self {
        Self { values, stop, generations, has_pole: false, origins: None }
    }

    /// Has the factors of `objective` move by ratios.
    pub fn prepare(&self, objective: &mut Objective<'_>) {
        for &factor in self.origins.iter().flat_map(|origins| &origins.factors) {
            objective.layout.places(factor).for_each(|place| objective.domains[place].by_ratio = true);
        }
    }
}

/// Returns the best values that it finds for `objective`, of which some may have `starts`.
pub(crate) fn search(
    objective: &Objective<'_>,
    starts: &[Option<f64>],
    run: &Run<'_>,
    observer: &mut Observer<'_>,
) -> Result<Found, Failure> {
    if starts.iter().all(Option::is_none) {
        return search_freely(objective, starts, run, observer);
    }
    let partition = Partition::by_groups(objective.outputs, objective.layout);
    let halt = run.halt.overtime(crate::FITTING_OVERTIME);
    let minimised = |found: Found| {
        let mut objective = objective.clone();
        found.prepare(&mut objective);
        let solution =
            objective.minimise(&partition, found.values, objective.to_convergence(&partition, &halt));
        (solution.loss, Found { values: solution.values, ..found })
    };
    let started = from_starts(objective, starts, run, observer).ok().map(minimised);
    let started = started.filter(|(loss, _)| loss.is_finite());
    match (search_freely(objective, starts, run, observer), started) {
        (Ok(found), Some((started_loss, started))) => {
            let (loss, found) = minimised(found);
            let rounding = 1e6 * objective.to_convergence(&partition, &halt).negligible;
            let is_better = loss * (1.0 + 1e-8) + rounding < started_loss;
            Ok(if is_better { found } else { Found { values: started.values, has_pole: false, ..found } })
        }
        (Err(Failure::NowhereFinite), Some((_, started))) => Ok(started),
        (found, _) => found,
    }
}

/// Returns the `starts`, with the best values for the others while those are held.
fn from_starts(
    objective: &Objective<'_>,
    starts: &[Option<f64>],
    run: &Run<'_>,
    observer: &mut Observer<'_>,
) -> Result<Found, Failure> {
    let mut held = objective.clone();
    for (domain, start) in held.domains.iter_mut().zip(starts) {
        *domain = start.map_or(*domain, |start| Domain::within(Interval::around([start])));
    }
    if held.domains.iter().all(|domain| domain.is_held) {
        return Ok(Found::at(
            held.domains.iter().map(|domain| domain.bounds.low).collect(),
            Stop::Converged,
            0,
        ));
    }
    search_freely(&held, starts, &run.with_share_of_time(0.3), observer)
}

fn search_freely(
    objective: &Objective<'_>,
    starts: &[Option<f64>],
    run: &Run<'_>,
    observer: &mut Observer<'_>,
) -> Result<Found, Failure> {
    if objective.layout.main_grouping().is_some() {
        return groups::search(objective, starts, run, observer);
    }
    search_pool(&Pool::of(objective, starts, &cells(objective.outputs, usize::MAX)), run, observer)
}

fn search_pool(pool: &Pool, run: &Run<'_>, observer: &mut Observer<'_>) -> Result<Found, Failure> {
    match pool.outputs[0].curve {
        Curve::Formula(_) => formula::search(&pool.stacked(), &pool.bounds, run, observer),
        Curve::Function(_) => function::search(pool, run, observer),
        Curve::Trajectory(_) => shooting::search(pool, run, observer),
    }
}
