use evolute_core::Parameters;

use super::{Description, Shape, lengths, shortest};
use crate::testing::formula;

/// A formula whose constants are all fitted, and which leaves this share of the variance in Gaussian errors.
fn described(text: &str, unexplained: f64) -> Description {
    let expr = formula(text);
    let constants = Parameters::of(&expr, |_, _| true);
    Description {
        shape: Shape::of(expr.nodes(), &constants, expr.size(), 3),
        unexplained,
        kurtosis: 3.0,
        reduced_chi_squared: None,
    }
}

/// The place of the recommended one, on so many rows.
fn chosen(descriptions: &[Description], rows: usize) -> usize {
    shortest(&lengths(descriptions, rows).lengths).unwrap()
}

#[test]
fn a_small_gain_needs_many_rows_to_pay_for_a_function() {
    let rivals = [described("2.1*x", 0.10), described("2.1*x + 0.3*sin(1.7*y)", 0.09)];
    assert_eq!([chosen(&rivals, 30), chosen(&rivals, 3000)], [0, 1]);
}

#[test]
fn on_any_number_of_rows_a_node_must_be_worth_reading() {
    let with_gain = |gain: f64| [described("2.1*x", 0.1), described("2.1*x + 0.3*y", 0.1 * (1.0 - gain))];
    assert_eq!([chosen(&with_gain(0.002), 10_000_000), chosen(&with_gain(0.01), 10_000_000)], [0, 1]);
}

#[test]
fn heavy_tails_make_the_same_gain_less_convincing() {
    let with_kurtosis = |kurtosis: f64| {
        [described("2.1*x", 0.10), described("2.1*x + 0.3*sin(1.7*y)", 0.09)]
            .map(|description| Description { kurtosis, ..description })
    };
    assert_eq!([chosen(&with_kurtosis(3.0), 800), chosen(&with_kurtosis(100.0), 800)], [1, 0]);
}

#[test]
fn error_bars_make_a_fit_that_is_too_close_earn_little() {
    let with_unit = |unit: Option<f64>| {
        [described("2.1*x", 0.1), described("2.1*x + 0.3*sin(1.7*y)", 0.01)].map(|description| Description {
            reduced_chi_squared: unit.map(|unit| description.unexplained / unit),
            ..description
        })
    };
    let choices = [None, Some(0.1), Some(0.01)].map(|unit| chosen(&with_unit(unit), 25));
    assert_eq!(choices, [1, 0, 1]);
}

#[test]
fn the_estimated_length_of_a_close_fit_gives_back_its_loss() {
    let shape = described("2.1*exp(0.3*x)", 0.0).shape;
    let length = shape.estimated_length(0.0004, 12);
    assert!((shape.unexplained_at(length, 12) / 0.0004 - 1.0).abs() < 1e-12);
}
