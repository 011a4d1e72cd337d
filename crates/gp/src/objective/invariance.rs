//! A formula that stays constant along each run.
//!
//! A search for a constant finds identities. So each part has one variable as its *pivot*, and searches for a formula of
//! the others that changes between two rows of a run as the pivot does, or its square. The finish takes their terms.

use std::time::Duration;

use evolute_core::{Backend, BackendError, Expr, Interval, Loss, OwnedData, Rng, Stop};

use super::{Loaded, LossTraits, Objective};
use crate::config::TUNING;
use crate::data::{Domain, Stencil, mean};
use crate::finish::{Finalists, SearchResult, invariants};
use crate::job::Job;
use crate::series::LevelSets;

/// The objective of finding what is conserved on some [`LevelSets`].
pub struct Invariance<'a> {
    job: &'a Job<'a>,
    sample: LevelSets,
    pivots: Vec<usize>,
    domain: Domain,
}

impl<'a> Invariance<'a> {
    /// The invariance of these `sets`, in which at least two variables vary within a run.
    pub fn new(sets: &LevelSets, job: &'a Job<'a>) -> Self {
        let sample = sets.sample(TUNING.invariants.rows, &mut Rng::stream(job.settings.seed, &[0]));
        let pivots = sample
            .spreads()
            .iter()
            .enumerate()
            .filter(|(_, spread)| **spread > 0.0)
            .map(|(at, _)| at)
            .collect();
        let domain = Domain::of_all(&rows(sample.columns.clone(), sample.columns[0].clone()), job.settings);
        Self { job, sample, pivots, domain }
    }

    /// The value at which a `pivot` is held in its own search.
    fn held(&self, pivot: usize) -> f64 {
        self.sample.columns[pivot][0]
    }
}

fn rows(columns: Vec<Vec<f64>>, target: Vec<f64>) -> OwnedData {
    OwnedData { columns, target, weights: None, loss: Loss::Squared }
}

impl Objective for Invariance<'_> {
    fn job(&self) -> &Job<'_> {
        self.job
    }

    fn domain(&self) -> &Domain {
        &self.domain
    }

    fn parts(&self) -> usize {
        self.pivots.len()
    }

    fn load(&self, part: usize, device: &dyn Backend) -> Result<Loaded, BackendError> {
        let pivot = self.pivots[part];
        let mut columns = self.sample.columns.clone();
        let own = std::mem::replace(&mut columns[pivot], vec![self.held(pivot); self.sample.rows()]);
        let Interval { low, high } = Interval::around(own.iter().copied());
        let mut target =
            Vec::from_iter(own.iter().map(|value| if low * high < 0.0 { value * value } else { *value }));
        let level = mean(&target);
        self.sample.centre(&mut target);
        target.iter_mut().for_each(|value| *value += level);

        let next =
            Vec::from_iter(self.sample.runs.iter().flat_map(|run| run.clone().skip(1).chain([run.start])));
        let of_next = |values: &Vec<f64>| Vec::from_iter(next.iter().map(|&row| values[row]));
        let changes = Vec::from_iter(target.iter().zip(of_next(&target)).map(|(own, next)| own - next));
        let stencil = Stencil {
            factors: vec![1.0, -1.0],
            columns: columns.iter().cloned().chain(columns.iter().map(of_next)).collect(),
        };
        Loaded::of_stencil(rows(columns, target), &stencil, &changes, self.job, device)
    }

    fn loss_traits(&self) -> LossTraits {
        LossTraits {
            is_least_squares: true,
            predicts_the_target: self.sample.runs.len() == 1,
            needs_close_starts: false,
        }
    }

    fn deviance(&self, loss: f64) -> f64 {
        loss.ln()
    }

    fn loss_at(&self, deviance: f64) -> f64 {
        deviance.exp()
    }

    fn is_exact(&self, _: &Expr, loss: f64, floor: f64) -> bool {
        loss <= floor
    }

    fn finish_time(&self) -> Duration {
        Duration::from_secs(2)
    }

    fn finish(&self, finalists: &[Finalists], stop: Stop) -> Result<SearchResult, BackendError> {
        let pivots = Vec::from_iter(self.pivots.iter().map(|&pivot| (pivot, self.held(pivot))));
        invariants::choose(&self.sample, &pivots, finalists, self.job, stop)
    }
}
