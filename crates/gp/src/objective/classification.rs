//! Formulas that tell classes apart: a search for each class against the rest, under the log loss, and then
//! one joint fit of what they found.

use std::time::Duration;

use evolute_core::{Backend, BackendError, Expr, Loss, Observations, OwnedData, Stop, TargetSummary};

use super::evaluator::LossScale;
use super::{Loaded, LossTraits, Objective};
use crate::config::{NoiseKind, TUNING};
use crate::data::{Domain, ExtrapolationPenalty, LossTransform, Sampling, SearchRows, Split, entropy};
use crate::finish::classes::{join, one_against_the_rest, starts};
use crate::finish::{Dependence, Finalists, SearchResult};
use crate::job::Job;

/// The objective of predicting each row's class. Each class is a part, but of two only the second is.
pub struct Classification<'a> {
    job: &'a Job<'a>,
    data: Observations<'a>,
    classes: usize,
    sampling: Sampling<'a>,
    split: Split,
    domain: Domain,
}

impl<'a> Classification<'a> {
    /// The classification into so many `classes`, at least two. The target of `data` is each row's class,
    /// from 0, and every class has a row.
    pub fn new(data: Observations<'a>, classes: usize, sampling: Sampling<'a>, job: &'a Job<'a>) -> Self {
        let data = Observations { loss: &Loss::Logistic, ..data };
        job.profile.time("prepare", || {
            let mut split = Split::new(data, sampling, job);
            for class in (0..classes).map(|class| class as f64) {
                if split.searched.iter().all(|&row| data.target[row] != class) {
                    let first = data.target.iter().position(|label| *label == class);
                    split.force_into_search(first.expect("every class has a row"));
                }
            }
            let domain = Domain::new(data, &split.sample(), job.settings);
            Self { job, data, classes, sampling, split, domain }
        })
    }

    /// The log loss of always giving each class its weighted share of the rows.
    fn baseline(&self) -> f64 {
        let mut weights = vec![0.0; self.classes];
        for (row, &label) in self.data.target.iter().enumerate() {
            weights[label as usize] += self.data.weights.map_or(1.0, |weights| weights[row]);
        }
        let total: f64 = weights.iter().sum();
        entropy(weights.iter().map(|weight| weight / total))
    }
}

impl Objective for Classification<'_> {
    fn job(&self) -> &Job<'_> {
        self.job
    }

    fn domain(&self) -> &Domain {
        &self.domain
    }

    fn parts(&self) -> usize {
        if self.classes == 2 { 1 } else { self.classes }
    }

    fn load(&self, part: usize, device: &dyn Backend) -> Result<Loaded, BackendError> {
        let class = (self.classes - self.parts() + part) as f64;
        let mut rows = OwnedData::from_observations(self.data, &self.split.searched);
        for label in &mut rows.target {
            *label = f64::from(*label == class);
        }
        let rows = SearchRows::new(rows, NoiseKind::Even, self.job, device);
        let share = rows.confirming.with_data(TargetSummary::of).mean();
        let scale = LossScale {
            transform: LossTransform::IDENTITY,
            floor: TUNING.exactness.separated / rows.confirming.count() as f64,
            baseline: entropy([share, 1.0 - share]),
            spread: 1.0,
        };
        let extrapolation = ExtrapolationPenalty::of_log_odds(&rows.confirming, self.job.settings);
        Loaded::new(rows, scale, extrapolation, self.job, device)
    }

    fn loss_traits(&self) -> LossTraits {
        LossTraits { is_least_squares: false, predicts_the_target: false, needs_close_starts: false }
    }

    fn deviance(&self, loss: f64) -> f64 {
        2.0 * loss
    }

    fn loss_at(&self, deviance: f64) -> f64 {
        deviance / 2.0
    }

    /// It is exact if it separates its class from the rest, without a pole.
    fn is_exact(&self, genotype: &Expr, loss: f64, floor: f64) -> bool {
        loss <= floor && !self.domain.has_pole(genotype)
    }

    /// The joint fits pass over their rows and factor a Hessian, and then each classifier is scored on every row.
    fn finish_time(&self) -> Duration {
        let coefficients = (self.parts() * (self.data.columns.len().min(40) + 6)) as f64;
        let joint_rows = self.domain.sample.count().min(TUNING.rows.joint_fit) as f64;
        let scores = (self.classes * self.data.rows()) as f64;
        Duration::from_secs_f64(
            3e-6 * coefficients * joint_rows + 1e-8 * coefficients.powi(3) + 3e-6 * scores,
        )
    }

    fn finish(&self, finalists: &[Finalists], stop: Stop) -> Result<SearchResult, BackendError> {
        let Self { job, data, classes, sampling, ref split, ref domain } = *self;
        let starts = starts(finalists, split.searched.len(), job);
        let unjoined = || one_against_the_rest(finalists, split.searched.len(), domain, job.settings);
        let joined = join(&starts, unjoined, data, classes, domain, split.training.len(), job)?;
        // The searches may have separated their rows with formulas that the finish could not use.
        let errs = joined.front.get(joined.recommended).is_none_or(|best| best.accuracy < Some(1.0));
        Ok(SearchResult {
            front: joined.front,
            recommended: joined.recommended,
            baseline: self.baseline(),
            expected_loss: joined.expected_loss,
            held_out: joined.held_out,
            rivals: Vec::new(),
            noise: None,
            dependence: Dependence::given(sampling),
            with_pole: None,
            recentred: None,
            stop: if stop == Stop::Exact && errs { Stop::Converged } else { stop },
        })
    }
}
