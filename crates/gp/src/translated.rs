//! Fitters as the search sees them: they take templates and defined operators, which backends know
//! nothing of, and give every loss as a squared error.

use std::mem::replace;

use evolute_core::{
    BackendError, BatchFitter, Expr, Fit, Fitter, Influence, Lowered, NormalEquations, Parameters,
    PredictedGain, Probe,
};
use rayon::prelude::*;

use crate::Form;
use crate::gauge::Gauge;

pub(crate) struct Translated<F: ?Sized> {
    pub inner: Box<F>,
    pub form: Form,
    pub gauge: Gauge,
}

impl<F: ?Sized> Translated<F> {
    fn lowered(&self, expr: &Expr, parameters: &Parameters) -> Option<(Expr, Parameters)> {
        let lowered = self.form.lower(expr)?;
        let parameters = lowered.parameters(parameters);
        Some((lowered.expr, parameters))
    }

    fn with<R>(&self, expr: &Expr, parameters: &Parameters, work: impl FnOnce(&Expr, &Parameters) -> R) -> R {
        match self.lowered(expr, parameters) {
            Some((expr, parameters)) => work(&expr, &parameters),
            None => work(expr, parameters),
        }
    }

    fn around<R>(&self, fits: &mut [Fit], run: impl FnOnce(&mut [Fit]) -> R) -> R
    where
        F: Sync,
    {
        let lower = |fit: &mut Fit| {
            let (bar, long) = (fit.cutoff, self.lowered(&fit.expr, &fit.parameters));
            fit.cutoff = self.gauge.loss(bar);
            (bar, long.map(|long| (replace(&mut fit.expr, long.0), replace(&mut fit.parameters, long.1))))
        };
        let set_aside: Vec<_> = fits.par_iter_mut().with_min_len(512).map(lower).collect();
        let result = run(fits);
        for (fit, (bar, short)) in fits.iter_mut().zip(set_aside) {
            (fit.cutoff, fit.loss) = (bar, self.gauge.squared(fit.loss));
            if let Some((mut expr, parameters)) = short {
                parameters.store(&mut expr, &fit.parameters.values(&fit.expr));
                (fit.expr, fit.parameters) = (expr, parameters);
            }
        }
        result
    }
}

impl BatchFitter for Translated<dyn BatchFitter + '_> {
    fn fit(&self, fits: &mut [Fit]) -> Result<(), BackendError> {
        self.around(fits, |fits| self.inner.fit(fits))
    }
}

impl Fitter for Translated<dyn Fitter> {
    fn fit(&self, fits: &mut [Fit]) {
        self.around(fits, |fits| self.inner.fit(fits));
    }

    /// The features are over the table's columns. A hole that is called twice is probed in its first call.
    fn probe(&self, probes: &[Probe<'_>], features: &[Expr]) -> Vec<Vec<PredictedGain>> {
        let lowered: Vec<Option<Lowered>> = probes.iter().map(|probe| self.form.lower(probe.expr)).collect();
        let long = probes.iter().zip(&lowered).map(|(probe, lowered)| match lowered {
            Some(lowered) => Probe {
                expr: &lowered.expr,
                parameters: lowered.parameters(&probe.parameters),
                node: lowered.places(probe.node).next().unwrap_or(lowered.expr.root()),
                join: probe.join,
                features: probe.features.clone(),
            },
            None => probe.clone(),
        });
        let plain =
            |feature: &Expr| Form::Tree.lower(feature).map_or_else(|| feature.clone(), |long| long.expr);
        self.inner.probe(&long.collect::<Vec<_>>(), &features.iter().map(plain).collect::<Vec<_>>())
    }

    /// In the loss's own measure.
    fn linearise(&self, expr: &Expr, parameters: &Parameters) -> NormalEquations {
        self.with(expr, parameters, |expr, parameters| self.inner.linearise(expr, parameters))
    }

    fn influence(&self, expr: &Expr, parameters: &Parameters) -> Vec<Influence> {
        self.with(expr, parameters, |expr, parameters| self.inner.influence(expr, parameters))
    }
}
