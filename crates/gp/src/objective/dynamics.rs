//! A system of differential equations. Each equation is a part, which is searched for under the weak form.

use std::time::Duration;

use evolute_core::{Backend, BackendError, Expr, Stop};

use super::{Loaded, LossTraits, Objective};
use crate::data::Domain;
use crate::finish::systems::{self, SystemDimensions};
use crate::finish::{Finalists, SearchResult};
use crate::job::Job;
use crate::series::{Series, Smoother, WeakForm};

/// The objective of explaining how the states of a [`Series`] change. Its formulas read the series' variables.
pub struct Dynamics<'a> {
    job: &'a Job<'a>,
    series: &'a Series,
    dimensions: Option<&'a SystemDimensions>,
    form: WeakForm,
    domain: Domain,
}

impl<'a> Dynamics<'a> {
    /// The dynamics of `series`, each state of which varies. It gives nothing if too few stretches have values of
    /// every state.
    pub fn new(
        series: &'a Series,
        dimensions: Option<&'a SystemDimensions>,
        job: &'a Job<'a>,
    ) -> Option<Self> {
        job.profile.time("prepare", || {
            let form = WeakForm::new(&Smoother::new(series));
            let has_rows = form.targets[0].len() >= 2
                && form.stencil.columns.iter().flatten().all(|value| value.is_finite());
            has_rows.then(|| Self {
                job,
                series,
                dimensions,
                domain: Domain::of_all(&form.central_rows(0), job.settings),
                form,
            })
        })
    }
}

impl Objective for Dynamics<'_> {
    fn job(&self) -> &Job<'_> {
        self.job
    }

    fn domain(&self) -> &Domain {
        &self.domain
    }

    fn parts(&self) -> usize {
        self.series.equations()
    }

    fn load(&self, part: usize, device: &dyn Backend) -> Result<Loaded, BackendError> {
        Loaded::of_stencil(
            self.form.central_rows(part),
            &self.form.stencil,
            &self.form.targets[part],
            self.job,
            device,
        )
    }

    fn loss_traits(&self) -> LossTraits {
        LossTraits { is_least_squares: true, predicts_the_target: true, needs_close_starts: false }
    }

    fn deviance(&self, loss: f64) -> f64 {
        loss.ln()
    }

    fn loss_at(&self, deviance: f64) -> f64 {
        deviance.exp()
    }

    /// Only a simulation can show a system to be exact, so this asks no more than that nothing could fit better.
    fn is_exact(&self, _: &Expr, loss: f64, floor: f64) -> bool {
        loss <= floor
    }

    /// Most of the choice is made in the finish.
    fn finish_time(&self) -> Duration {
        Duration::from_secs_f64(1.5 * (1 + self.series.dimension()) as f64)
    }

    fn finish(&self, finalists: &[Finalists], stop: Stop) -> Result<SearchResult, BackendError> {
        systems::choose(self.series, &self.form, self.dimensions, finalists, self.job, stop)
    }
}
