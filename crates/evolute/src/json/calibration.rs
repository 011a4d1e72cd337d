//! The result of a calibration.

use serde::Serialize;

use super::Object;
use crate::{Calibration, Estimate, LackOfFit, NoiseModel};

/// With more parameters than this, the matrices are left out, since they grow as the square.
const MOST_IN_MATRICES: usize = 500;

#[derive(Serialize)]
struct OutputFields<'a> {
    target: &'a str,
    formula: &'a str,
    rows: usize,
    rss: f64,
    r2: f64,
    noise: &'a NoiseModel,
}

#[derive(Serialize)]
struct FitFields<'a> {
    equation: &'a str,
    parameters: Object<'a, f64>,
    derived: Object<'a, f64>,
    standard_errors: Object<'a, Option<f64>>,
    intervals: Object<'a, Option<[f64; 2]>>,
    profiled: Vec<&'a str>,
    rss: f64,
    r2: f64,
    loss: Option<f64>,
    degrees_of_freedom: usize,
    chi_squared: Option<f64>,
    reduced_chi_squared: Option<f64>,
    p_value: Option<f64>,
    aic: f64,
    aicc: f64,
    bic: f64,
    weight: f64,
    lack_of_fit: Option<LackOfFit>,
    formula: &'a str,
    stop: &'a str,
}

impl<'a> FitFields<'a> {
    /// Describes `fit`, with those of its estimates that are `listed`.
    fn of(fit: &'a Calibration, [parameters, derived]: [&'a [Estimate]; 2]) -> Self {
        let values = |estimates: &'a [Estimate]| {
            Object(estimates.iter().map(|each| (&*each.name, each.value)).collect())
        };
        let all = || parameters.iter().chain(derived);
        Self {
            equation: &fit.equation,
            parameters: values(parameters),
            derived: values(derived),
            standard_errors: Object(all().map(|each| (&*each.name, each.standard_error)).collect()),
            intervals: Object(all().map(|each| (&*each.name, each.interval)).collect()),
            profiled: all().filter(|each| each.is_profiled).map(|each| &*each.name).collect(),
            rss: fit.rss,
            r2: fit.r2,
            loss: fit.loss,
            degrees_of_freedom: fit.degrees_of_freedom,
            chi_squared: fit.chi_squared.map(|chi_squared| chi_squared.value),
            reduced_chi_squared: fit.chi_squared.and_then(|chi_squared| chi_squared.reduced()),
            p_value: fit.chi_squared.and_then(|chi_squared| chi_squared.p_value()),
            aic: fit.aic,
            aicc: fit.aicc,
            bic: fit.bic,
            weight: fit.weight,
            lack_of_fit: fit.lack_of_fit,
            formula: &fit.formula,
            stop: fit.stop.name(),
        }
    }
}

/// Describes a calibration. Unless it is to be `whole`, it lacks the fields that grow with the number of parameters,
/// which Python makes for itself.
pub fn calibration(fit: &Calibration, whole: bool) -> impl Serialize {
    #[derive(Serialize)]
    struct Fields<'a> {
        #[serde(flatten)]
        fit: FitFields<'a>,
        level: f64,
        covariance: Option<Vec<Vec<f64>>>,
        correlation: Option<Vec<Vec<f64>>>,
        target: &'a str,
        rows: usize,
        noise: Option<&'a NoiseModel>,
        outputs: Vec<OutputFields<'a>>,
        candidates: Vec<FitFields<'a>>,
        device: &'a str,
        seed: u64,
        generations: u64,
        repeatable: bool,
        seconds: f64,
    }
    let count = fit.parameters.len();
    let matrix = |entry: fn(&Calibration, usize, usize) -> f64| {
        (whole && count <= MOST_IN_MATRICES)
            .then(|| (0..count).map(|a| (0..count).map(|b| entry(fit, a, b)).collect()).collect())
    };
    fn listed(fit: &Calibration) -> FitFields<'_> {
        FitFields::of(fit, [&fit.parameters, &fit.derived])
    }
    let outputs = fit.outputs.iter().map(|output| OutputFields {
        target: &output.target,
        formula: &output.formula,
        rows: output.rows,
        rss: output.rss,
        r2: output.r2,
        noise: &output.noise,
    });
    let has_candidates = whole && !fit.rivals.is_empty();
    Fields {
        fit: if whole { listed(fit) } else { FitFields::of(fit, [&[], &[]]) },
        level: fit.level,
        covariance: matrix(Calibration::covariance),
        correlation: matrix(Calibration::correlation),
        target: &fit.target,
        rows: fit.rows,
        noise: if let [only] = &fit.outputs[..] { Some(&only.noise) } else { None },
        outputs: outputs.collect(),
        candidates: if has_candidates {
            [fit].into_iter().chain(&fit.rivals).map(listed).collect()
        } else {
            Vec::new()
        },
        device: &fit.device,
        seed: fit.options.seed(),
        generations: fit.generations,
        repeatable: fit.repeatable,
        seconds: fit.elapsed.as_secs_f64(),
    }
}
