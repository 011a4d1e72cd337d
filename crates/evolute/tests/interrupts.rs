//! A run that is interrupted before it begins still gives an answer that is true to itself.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use evolute::{Calibrate, Cities, Minimizer, Stop, Table, TourSearch, Variable};

const HOUR: Duration = Duration::from_secs(3600);

fn raised() -> Arc<AtomicBool> {
    Arc::new(AtomicBool::new(true))
}

#[test]
fn a_calibration_gives_the_sum_of_squares_of_its_values() {
    let x: Vec<f64> = (0..20_000).map(|row| f64::from(row) / 1000.0).collect();
    let y: Vec<f64> = x.iter().map(|x| (3.0 * x).sin() + x).collect();
    let table = Table::from_columns([("x", x.clone()), ("y", y.clone())]).unwrap();
    let fit = Calibrate::new("a*sin(w*x)").time(HOUR).interrupt(raised()).run(&table).unwrap();
    let [a, w] = [0, 1].map(|parameter| fit.parameters[parameter].value);
    let rss: f64 = x.iter().zip(&y).map(|(x, y)| (y - a * (w * x).sin()).powi(2)).sum();
    assert_eq!(fit.stop, Stop::Interrupted);
    assert!((fit.rss / rss - 1.0).abs() < 1e-9, "{} for {rss}", fit.rss);
}

#[test]
fn a_minimum_is_a_point_that_was_evaluated() {
    let minimizer = Minimizer::new([Variable::new("x", 1.0, 5.0).array(3)]).formula("sum(x)");
    let minimum = minimizer.time(HOUR).interrupt(raised()).run().unwrap();
    assert_eq!((minimum.stop, minimum.value), (Some(Stop::Interrupted), minimum.x.iter().sum()));
}

#[test]
fn a_tour_visits_every_city() {
    let along = |factor: u32| (0..500).map(|city| f64::from(city * factor % 499)).collect();
    let cities =
        Cities::from_table(&Table::from_columns([("x", along(7)), ("y", along(113))]).unwrap()).unwrap();
    let mut tour = TourSearch::new().time(HOUR).interrupt(raised()).run(&cities).unwrap();
    tour.order.sort_unstable();
    assert_eq!((tour.stop, tour.order), (Stop::Interrupted, (0..500).collect()));
}
