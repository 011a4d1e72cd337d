//! Fitters as the search sees them: they take templates and defined operators, which backends know
//! nothing of, and give every loss as a squared error.

use std::convert::Infallible;
use std::mem::{replace, take};

use evolute_core::{
    BackendError, BatchFitter, Expr, Fit, Fitter, Influence, Lowered, NormalEquations, OwnedData, Parameters,
    Precision, PredictedGain, Probe,
};
use rayon::prelude::*;

use super::LossTransform;
use crate::genome::Genome;
use crate::job::Job;

/// A fitter of genotypes, around one of formulas in built-in operators.
pub(crate) struct LoweringFitter<F: ?Sized> {
    inner: Box<F>,
    genome: Genome,
    transform: LossTransform,
}

/// What a fit had before it was lowered.
struct Original {
    cutoff: f64,
    /// Its genotype and that one's constants, unless the inner fitter takes them as they are.
    genotype: Option<(Expr, Parameters)>,
}

impl LoweringFitter<dyn Fitter> {
    /// A fitter to `rows` on the job's host.
    pub fn on_host(rows: &OwnedData, precision: Precision, transform: LossTransform, job: &Job<'_>) -> Self {
        Self::new(rows.with_data(|data| job.cpu.fitter(data, precision)), transform, job)
    }
}

impl<F: ?Sized> LoweringFitter<F> {
    pub fn new(inner: Box<F>, transform: LossTransform, job: &Job<'_>) -> Self {
        Self { inner, genome: job.settings.genome.clone(), transform }
    }

    fn lowered(&self, expr: &Expr, parameters: &Parameters) -> Option<(Expr, Parameters)> {
        let lowered = self.genome.lower(expr)?;
        let parameters = lowered.parameters(parameters);
        Some((lowered.expr, parameters))
    }

    fn with<R>(&self, expr: &Expr, parameters: &Parameters, work: impl FnOnce(&Expr, &Parameters) -> R) -> R {
        match self.lowered(expr, parameters) {
            Some((expr, parameters)) => work(&expr, &parameters),
            None => work(expr, parameters),
        }
    }

    /// Runs the fits by `run`. That knows no bounds, so constants that end beyond theirs are held there while the
    /// rest are fitted again.
    fn within_bounds<E>(&self, fits: &mut [Fit], run: &impl Fn(&mut [Fit]) -> Result<(), E>) -> Result<(), E>
    where
        F: Sync,
    {
        self.around(fits, run)?;
        let beyond = fits
            .iter()
            .enumerate()
            .filter_map(|(place, fit)| Some((place, self.genome.held_at_bounds(fit)?)));
        let (places, mut again): (Vec<usize>, Vec<Fit>) = beyond.unzip();
        if !again.is_empty() {
            self.within_bounds(&mut again, run)?;
        }
        for (place, fit) in places.into_iter().zip(again) {
            fits[place] = Fit { parameters: take(&mut fits[place].parameters), ..fit };
        }
        Ok(())
    }

    /// Calls `run` with the fits lowered, and then carries the fitted values back to the genotypes.
    fn around<R>(&self, fits: &mut [Fit], run: impl FnOnce(&mut [Fit]) -> R) -> R
    where
        F: Sync,
    {
        let lower = |fit: &mut Fit| {
            let cutoff = fit.cutoff;
            fit.cutoff = self.transform.loss(cutoff);
            let genotype = self.lowered(&fit.expr, &fit.parameters).map(|(expr, parameters)| {
                (replace(&mut fit.expr, expr), replace(&mut fit.parameters, parameters))
            });
            Original { cutoff, genotype }
        };
        let originals: Vec<Original> = fits.par_iter_mut().with_min_len(512).map(lower).collect();
        let result = run(fits);
        for (fit, original) in fits.iter_mut().zip(originals) {
            fit.cutoff = original.cutoff;
            fit.loss = self.transform.squared(fit.loss);
            if let Some((mut genotype, parameters)) = original.genotype {
                parameters.store(&mut genotype, &fit.parameters.values(&fit.expr));
                fit.expr = genotype;
                fit.parameters = parameters;
            }
        }
        result
    }
}

impl BatchFitter for LoweringFitter<dyn BatchFitter + '_> {
    fn fit(&self, fits: &mut [Fit]) -> Result<(), BackendError> {
        self.within_bounds(fits, &|fits| self.inner.fit(fits))
    }
}

impl Fitter for LoweringFitter<dyn Fitter> {
    fn fit(&self, fits: &mut [Fit]) {
        let Ok(()) = self.within_bounds::<Infallible>(fits, &|fits| {
            self.inner.fit(fits);
            Ok(())
        });
    }

    /// The features are over the table's columns. A hole that is called twice is probed in its first call.
    fn probe(&self, probes: &[Probe<'_>], features: &[Expr]) -> Vec<Vec<PredictedGain>> {
        let lowered: Vec<Option<Lowered>> =
            probes.iter().map(|probe| self.genome.lower(probe.expr)).collect();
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
            |feature: &Expr| Genome::Tree.lower(feature).map_or_else(|| feature.clone(), |long| long.expr);
        self.inner.probe(&long.collect::<Vec<_>>(), &features.iter().map(plain).collect::<Vec<_>>())
    }

    /// The equations are in the loss's own measure, not transformed.
    fn linearise(&self, expr: &Expr, parameters: &Parameters) -> NormalEquations {
        self.with(expr, parameters, |expr, parameters| self.inner.linearise(expr, parameters))
    }

    fn influence(&self, expr: &Expr, parameters: &Parameters) -> Vec<Influence> {
        self.with(expr, parameters, |expr, parameters| self.inner.influence(expr, parameters))
    }
}
