//! The results that are models: a front of formulas, a black box, a comparison and an export.

use std::time::Duration;

use serde::Serialize;

use super::Object;
use crate::{
    ChiSquared, ClassScore, Comparison, Constant, Dependence, Fit, Formula, Kind, Learned, NoiseModel, Trend,
    Yield,
};

#[derive(Serialize)]
pub(super) struct ConstantFields<'a> {
    #[serde(flatten)]
    constant: &'a Constant,
    /// The value and its error for reading, such as `-2.031 ± 0.012`.
    text: String,
}

impl<'a> ConstantFields<'a> {
    pub fn of(constant: &'a Constant) -> Self {
        let text = match constant.rounded() {
            (value, Some(error)) => format!("{value} ± {error}"),
            (value, None) => value,
        };
        Self { constant, text }
    }
}

#[derive(Serialize)]
struct FormulaFields<'a> {
    formula: String,
    size: usize,
    cost: usize,
    loss: f64,
    expected_loss: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    relative_error: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    accuracy: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parts: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    steps: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    constants: Option<Vec<ConstantFields<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    definitions: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    holes: Vec<String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    trends: &'a [Trend],
}

impl<'a> FormulaFields<'a> {
    fn of(formula: &'a Formula) -> Self {
        Self {
            formula: formula.text(),
            size: formula.size(),
            cost: formula.cost(),
            loss: formula.loss(),
            expected_loss: formula.expected_loss(),
            relative_error: formula.relative_error(),
            accuracy: formula.accuracy(),
            parts: formula.accuracy().is_some().then(|| formula.parts(None)),
            steps: (formula.schema.kind == Kind::LinearGp).then(|| formula.steps(None)),
            constants: formula
                .schema
                .classes
                .is_empty()
                .then(|| formula.constants().iter().map(ConstantFields::of).collect()),
            definitions: formula.definitions(),
            holes: formula.holes(None),
            trends: formula.trends(),
        }
    }
}

/// Describes one member of a front.
pub fn formula(formula: &Formula) -> impl Serialize {
    FormulaFields::of(formula)
}

/// Describes a search for formulas, whose table took this long in `reading`. The time of each stage and
/// the yield of each source are given only with `profile`.
pub fn fit(fit: &Fit, reading: Duration, profile: bool) -> impl Serialize {
    #[derive(Serialize)]
    struct Alias<'a> {
        column: &'a str,
        name: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        category: Option<&'a str>,
    }
    #[derive(Serialize)]
    struct Fields<'a> {
        #[serde(flatten)]
        recommended: FormulaFields<'a>,
        model: &'a str,
        classes: Option<&'a [String]>,
        class_scores: Option<&'a [ClassScore]>,
        r2: f64,
        held_out_rows: usize,
        noise: Option<&'a NoiseModel>,
        sigma: Option<&'a str>,
        chi_squared: Option<f64>,
        degrees_of_freedom: Option<usize>,
        reduced_chi_squared: Option<f64>,
        dependence: Dependence,
        target: &'a str,
        rows: usize,
        aliases: Vec<Alias<'a>>,
        device: &'a str,
        seed: u64,
        generations: u64,
        stop: &'a str,
        formulas_tried: u64,
        formulas_screened: u64,
        repeatable: bool,
        seconds: f64,
        read_seconds: f64,
        front: Vec<FormulaFields<'a>>,
        rivals: Vec<FormulaFields<'a>>,
        profile: Option<Object<'a, f64>>,
        yields: Option<Object<'a, &'a Yield>>,
    }
    let model = &fit.model;
    let training = model.training();
    let aliases = model.inputs().iter().filter(|input| input.name != input.column).map(|input| Alias {
        column: &input.column,
        name: &input.name,
        category: input.category.as_deref(),
    });
    let stages = fit.profile.iter().map(|(stage, time)| (*stage, time.as_secs_f64()));
    let yields = fit.yields.iter().map(|(source, counts)| (source.as_str(), counts));
    let chi_squared = model.noise().and_then(|noise| noise.chi_squared);
    Fields {
        recommended: FormulaFields {
            expected_loss: training.expected_loss,
            ..FormulaFields::of(model.recommended())
        },
        model: model.kind().name(),
        classes: unless_empty(model.classes()),
        class_scores: unless_empty(model.class_scores()),
        r2: training.r2(model.recommended().loss()),
        held_out_rows: training.held_out_rows,
        noise: model.noise(),
        sigma: training.sigma(),
        chi_squared: chi_squared.map(|chi_squared| chi_squared.value),
        degrees_of_freedom: chi_squared.map(|chi_squared| chi_squared.degrees_of_freedom),
        reduced_chi_squared: chi_squared.as_ref().and_then(ChiSquared::reduced),
        dependence: model.dependence(),
        target: model.target(),
        rows: training.rows,
        aliases: aliases.collect(),
        device: &training.device,
        seed: training.seed,
        generations: training.generations,
        stop: fit.stop.name(),
        formulas_tried: fit.formulas_tried,
        formulas_screened: fit.formulas_screened,
        repeatable: training.is_repeatable(),
        seconds: fit.elapsed.as_secs_f64(),
        read_seconds: reading.as_secs_f64(),
        front: model.front().iter().map(FormulaFields::of).collect(),
        rivals: model.rivals().iter().map(FormulaFields::of).collect(),
        profile: profile.then(|| Object(stages.collect())),
        yields: profile.then(|| Object(yields.collect())),
    }
}

/// Describes the fit of a network or neighbours, whose table took this long in `reading`.
pub fn learned(learned: &Learned, reading: Duration) -> impl Serialize {
    #[derive(Serialize)]
    struct Fields<'a> {
        model: &'a str,
        description: String,
        // These two are always empty. They let one program read the result of any kind of model.
        formula: Option<&'a str>,
        front: Vec<FormulaFields<'a>>,
        size: usize,
        loss: Option<f64>,
        #[serde(flatten)]
        score: Object<'a, Option<f64>>,
        expected_loss: Option<f64>,
        #[serde(flatten)]
        expected_score: Object<'a, Option<f64>>,
        held_out_rows: usize,
        #[serde(flatten)]
        chosen: Object<'a, u64>,
        classes: Option<&'a [String]>,
        target: &'a str,
        rows: usize,
        device: &'a str,
        seed: u64,
        generations: u64,
        stop: &'a str,
        seconds: f64,
        read_seconds: f64,
    }
    let model = &learned.model;
    let training = model.training();
    let [score, expected_score] =
        if model.classes().is_empty() { ["r2", "expected_r2"] } else { ["accuracy", "expected_accuracy"] };
    let chosen = if model.kind() == Kind::Knn { "k" } else { "best_epoch" };
    Fields {
        model: model.kind().name(),
        description: model.description(),
        formula: None,
        front: Vec::new(),
        size: model.size(),
        loss: training.loss,
        score: Object::field(score, training.score),
        expected_loss: training.expected_loss,
        expected_score: Object::field(expected_score, training.expected_score),
        held_out_rows: training.held_out_rows,
        chosen: Object::field(chosen, training.chosen),
        classes: unless_empty(model.classes()),
        target: model.target(),
        rows: training.rows,
        device: &training.device,
        seed: training.seed,
        generations: training.generations,
        stop: learned.stop.name(),
        seconds: learned.elapsed.as_secs_f64(),
        read_seconds: reading.as_secs_f64(),
    }
}

/// Describes a comparison that was made with this `seed`.
pub fn comparison(comparison: &Comparison, seed: u64) -> impl Serialize {
    #[derive(Serialize)]
    struct Contender<'a> {
        name: &'a str,
        score: f64,
        spread: f64,
        scores: &'a [f64],
        size: usize,
        seconds: f64,
        device: &'a str,
    }
    #[derive(Serialize)]
    struct Fields<'a> {
        models: Vec<Contender<'a>>,
        measure: String,
        target: &'a str,
        classes: Option<&'a [String]>,
        rows: usize,
        folds: usize,
        groups: Option<&'a str>,
        order: Option<&'a str>,
        device: Option<&'a str>,
        seed: u64,
    }
    let models = comparison.models.iter().map(|model| Contender {
        name: model.name,
        score: model.score(),
        spread: model.spread(),
        scores: &model.scores,
        size: model.size,
        seconds: model.time.as_secs_f64(),
        device: &model.device,
    });
    Fields {
        models: models.collect(),
        measure: comparison.measure().to_lowercase(),
        target: &comparison.target,
        classes: unless_empty(&comparison.classes),
        rows: comparison.rows,
        folds: comparison.folds,
        groups: comparison.groups.as_deref(),
        order: comparison.order.as_deref(),
        device: comparison.models.last().map(|model| &*model.device),
        seed,
    }
}

/// Describes the export of a model of this `size`. A black box has no `formula`, and ONNX has no `text`.
pub fn export<'a>(formula: Option<&'a str>, size: usize, text: Option<&'a str>) -> impl Serialize {
    #[derive(Serialize)]
    struct Fields<'a> {
        formula: Option<&'a str>,
        size: usize,
        text: Option<&'a str>,
    }
    Fields { formula, size, text }
}

fn unless_empty<T>(items: &[T]) -> Option<&[T]> {
    if items.is_empty() { None } else { Some(items) }
}
