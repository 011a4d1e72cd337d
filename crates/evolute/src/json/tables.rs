//! The results that describe a table, or that have a number for each of its rows.

use std::time::Duration;

use serde::Serialize;

use super::Object;
use crate::{Inspection, Scores, Solved, Values};

/// Describes how a table was understood, which took this long in `reading`.
pub fn inspection(inspection: &Inspection, reading: Duration) -> impl Serialize {
    #[derive(Serialize)]
    struct Fields<'a> {
        #[serde(flatten)]
        inspection: &'a Inspection,
        read_seconds: f64,
    }
    Fields { inspection, read_seconds: reading.as_secs_f64() }
}

#[derive(Serialize)]
struct RowValues<'a> {
    #[serde(flatten)]
    numbers: Object<'a, &'a [f64]>,
    device: &'a str,
}

/// Describes the values of the user's own formula.
pub fn values(values: &Values) -> impl Serialize {
    RowValues { numbers: Object::field("values", &values.values), device: &values.device }
}

/// Describes the predictions of a regression.
pub fn predictions(predicted: &Values) -> impl Serialize {
    RowValues { numbers: Object::field("predictions", &predicted.values), device: &predicted.device }
}

#[derive(Serialize)]
struct Bounded<'a> {
    predictions: &'a [f64],
    #[serde(skip_serializing_if = "Option::is_none")]
    lower: Option<Vec<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    upper: Option<Vec<f64>>,
    device: &'a str,
}

impl<'a> Bounded<'a> {
    fn of(predicted: &'a Values, bounds: Option<&[[f64; 2]]>) -> Self {
        let [lower, upper] =
            [0, 1].map(|side| bounds.map(|bounds| bounds.iter().map(|ends| ends[side]).collect()));
        Self { predictions: &predicted.values, lower, upper, device: &predicted.device }
    }
}

/// Describes the predictions of a regression, with the `bounds` of each row's interval or band.
pub fn intervals<'a>(predicted: &'a Values, bounds: &[[f64; 2]]) -> impl Serialize + use<'a> {
    Bounded::of(predicted, Some(bounds))
}

/// Describes the inputs that give each row's target. They stand where predictions do.
pub fn solved(solved: &Solved) -> impl Serialize {
    #[derive(Serialize)]
    struct Fields<'a> {
        solved: &'a str,
        #[serde(flatten)]
        values: Bounded<'a>,
    }
    Fields { solved: &solved.column, values: Bounded::of(&solved.values, Some(&solved.bounds)) }
}

/// Describes the predictions of several outputs, each after its target and before its bounds, if it has any.
pub fn outputs<'a>(
    outputs: impl Iterator<Item = (&'a str, &'a Values, Option<&'a [[f64; 2]]>)>,
) -> impl Serialize {
    Object::field(
        "outputs",
        Object(outputs.map(|(target, values, bounds)| (target, Bounded::of(values, bounds))).collect()),
    )
}

/// Describes the `probabilities` of these `classes`, with each row's likeliest label if it has one.
pub fn classes<'a>(classes: &'a [String], probabilities: &'a Values) -> impl Serialize {
    #[derive(Serialize)]
    struct Fields<'a> {
        predictions: Vec<Option<&'a str>>,
        classes: &'a [String],
        probabilities: Vec<&'a [f64]>,
        device: &'a str,
    }
    let label = |class: f64| if class.is_nan() { None } else { Some(&*classes[class as usize]) };
    Fields {
        predictions: probabilities.likeliest(classes.len()).into_iter().map(label).collect(),
        classes,
        probabilities: probabilities.values.chunks(classes.len()).collect(),
        device: &probabilities.device,
    }
}

/// Adds the names of the `files` that some `predictions` are for.
pub fn of_files(files: &[String], predictions: impl Serialize) -> impl Serialize {
    #[derive(Serialize)]
    struct Fields<'a, T> {
        files: &'a [String],
        #[serde(flatten)]
        predictions: T,
    }
    Fields { files, predictions }
}

/// Describes the losses of the user's own formulas.
pub fn scores(scores: &Scores) -> impl Serialize {
    #[derive(Serialize)]
    struct Fields<'a> {
        losses: &'a [Option<f64>],
        rows: usize,
        device: &'a str,
        seconds: f64,
    }
    Fields {
        losses: &scores.losses,
        rows: scores.rows,
        device: &scores.device,
        seconds: scores.elapsed.as_secs_f64(),
    }
}
