//! What one run of a search is to find, and with which settings.

use evolute_core::{BackendError, Expr, Feature};
use evolute_gp::{
    Classification, Dynamics, Invariance, Job, LevelSets, Objective, Regression, Series, Settings,
    SystemDimensions,
};

use crate::data::selection::Selection;
use crate::options::Options;
use crate::run::checkpoint::Identity;
use crate::{Devices, Table};

pub(crate) struct Assignment<'a> {
    /// These have their defaults written out.
    pub options: &'a Options,
    pub devices: Devices,
    pub settings: &'a Settings,
    /// These are the parts of each formula to start from. A resumed run puts back those that it began with.
    pub start: &'a mut Vec<Vec<Expr>>,
    pub goal: Goal<'a>,
}

pub(crate) enum Goal<'a> {
    Prediction(&'a Selection<'a>),
    Dynamics(&'a Series, Option<&'a SystemDimensions>),
    Invariant(&'a LevelSets),
}

impl Assignment<'_> {
    /// What a checkpoint of this search over `table` must agree with.
    pub fn identity(&self, table: &Table) -> Identity {
        let identity = match self.goal {
            Goal::Prediction(selection) => Identity::new("a search for formulas", self.options)
                .leaving_out(&selection.doubtful, &selection.errors),
            Goal::Dynamics(..) => Identity::new("a search for differential equations", self.options),
            Goal::Invariant(_) => Identity::new("a search for an invariant", self.options),
        };
        identity.with_table(table)
    }

    /// Makes its objective for `job`, and gives that to `search`.
    pub fn with_objective<T>(
        &self,
        job: &Job<'_>,
        search: impl FnOnce(&dyn Objective) -> Result<T, BackendError>,
    ) -> Result<T, BackendError> {
        match self.goal {
            Goal::Prediction(selection) => search(&*prediction(selection, &selection.features(), job)?),
            Goal::Dynamics(series, dimensions) => match Dynamics::new(series, dimensions, job) {
                Some(objective) => search(&objective),
                None => Err(BackendError::Unavailable(
                    "too few stretches of rows have values of every state".to_owned(),
                )),
            },
            Goal::Invariant(sets) => search(&Invariance::new(sets, job)),
        }
    }
}

/// The objective of predicting the target of `selection` from its `features`.
pub(super) fn prediction<'a>(
    selection: &'a Selection<'a>,
    features: &'a [Feature<'a>],
    job: &'a Job<'a>,
) -> Result<Box<dyn Objective + 'a>, BackendError> {
    let data = selection.observations(features);
    let sampling = selection.sampling.borrowed();
    Ok(match selection.classes.len() {
        0 => Box::new(Regression::new(data, sampling, job)?),
        classes => Box::new(Classification::new(data, classes, sampling, job)),
    })
}
