//! The results that are optima: a minimum and a tour.

use std::time::Duration;

use serde::Serialize;

use super::Object;
use crate::{Minimum, Stop, Tour};

/// Describes an optimisation, with the time that has `elapsed` if its caller kept a clock.
pub fn minimum(minimum: &Minimum, elapsed: Option<Duration>) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(untagged)]
    enum Setting<'a> {
        Number(f64),
        Label(&'a str),
    }
    #[derive(Serialize)]
    struct Point<'a> {
        x: Vec<Setting<'a>>,
        values: &'a [f64],
    }
    #[derive(Serialize)]
    struct Fields<'a> {
        x: Vec<Setting<'a>>,
        variables: Object<'a, Setting<'a>>,
        value: f64,
        values: &'a [f64],
        feasible: bool,
        violation: f64,
        success: bool,
        message: &'a str,
        stop: Option<&'a str>,
        evaluations: u64,
        generations: u64,
        algorithm: String,
        device: &'a str,
        seed: u64,
        seconds: Option<f64>,
        front: Vec<Point<'a>>,
    }
    let setting = |(at, &value): (usize, &f64)| {
        minimum.problem.label(at, value).map_or(Setting::Number(value), Setting::Label)
    };
    let settings = |x: &[f64]| Vec::from_iter(x.iter().enumerate().map(setting));
    let variables = minimum.names().iter().map(String::as_str).zip(settings(&minimum.x));
    Fields {
        x: settings(&minimum.x),
        variables: Object(variables.collect()),
        value: minimum.value,
        values: &minimum.values,
        feasible: minimum.violation == 0.0,
        violation: minimum.violation,
        success: minimum.success,
        message: &minimum.message,
        stop: minimum.stop.map(Stop::name),
        evaluations: minimum.evaluations,
        generations: minimum.generations,
        algorithm: minimum.algorithm.to_string(),
        device: &minimum.device,
        seed: minimum.seed,
        seconds: elapsed.map(|time| time.as_secs_f64()),
        front: minimum
            .front
            .iter()
            .map(|point| Point { x: settings(&point.x), values: &point.values })
            .collect(),
    }
}

/// Describes a tour that was found with this `seed`. Its cities are numbered from 1.
pub fn tour(tour: &Tour, seed: u64) -> impl Serialize {
    /// TSPLIB's lengths are whole numbers, and are published as such.
    #[derive(Serialize)]
    #[serde(untagged)]
    enum Length {
        Whole(u64),
        Real(f64),
    }
    #[derive(Serialize)]
    struct Fields {
        length: Length,
        tour: Vec<usize>,
        device: &'static str,
        seed: u64,
        generations: u64,
        stop: &'static str,
        seconds: f64,
    }
    let whole = tour.length as u64;
    Fields {
        length: if whole as f64 == tour.length { Length::Whole(whole) } else { Length::Real(tour.length) },
        tour: tour.order.iter().map(|city| city + 1).collect(),
        device: "cpu",
        seed,
        generations: tour.generations,
        stop: tour.stop.name(),
        seconds: tour.elapsed.as_secs_f64(),
    }
}
