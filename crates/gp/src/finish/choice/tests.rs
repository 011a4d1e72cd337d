use evolute_core::{Parameters, Rng};

use super::{Description, Standing, front_around_first, lengths};
use crate::testing::formula;

/// A formula whose constants are all fitted, and which leaves this share of the variance in Gaussian errors.
fn described(text: &str, unexplained: f64) -> Description<'static> {
    let expr = formula(text);
    Description {
        nodes: expr.nodes().to_vec().into(),
        size: expr.size(),
        surcharge: 0.0,
        constants: Parameters::of(&expr, |_, _| true),
        unexplained,
        kurtosis: 3.0,
        linear: false,
    }
}

/// The place of the recommended one, on so many rows of three columns.
fn chosen(descriptions: &[Description<'_>], rows: usize) -> usize {
    let lengths = lengths(descriptions, rows, 3);
    (0..lengths.len()).min_by(|&a, &b| lengths[a].total_cmp(&lengths[b])).unwrap()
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
    assert_eq!([chosen(&with_kurtosis(3.0), 1000), chosen(&with_kurtosis(100.0), 1000)], [1, 0]);
}

#[test]
fn a_linear_model_pays_only_for_its_set_of_variables() {
    let text = "2.1*x + 0.3*y + 1.7*z";
    assert_eq!(chosen(&[described(text, 0.1), Description { linear: true, ..described(text, 0.1) }], 100), 1);
}

#[test]
fn a_surcharge_decides_between_formulas_that_fit_alike() {
    let surcharged = Description { surcharge: 8.0, ..described("2.1*x", 0.099) };
    assert_eq!(chosen(&[surcharged, described("2.1*y", 0.1)], 100), 1);
}

#[test]
fn a_smaller_and_better_formula_wins_despite_its_price_unless_it_has_a_wave() {
    let cheap = || described("2.1*x*x + 0.3", 0.100);
    assert_eq!(chosen(&[cheap(), described("2.1*tanh(x)", 0.099)], 30), 1);
    assert_eq!(chosen(&[cheap(), described("2.1*sin(x)", 0.099)], 30), 0);
    assert_eq!(chosen(&[cheap(), described("2.1*tanh(x)", 0.101)], 30), 0);
}

fn front(ranked: &[(usize, f64)]) -> (Vec<(usize, f64)>, usize) {
    front_around_first(ranked.to_vec(), |&(size, loss)| Standing { size, loss })
}

#[test]
fn the_recommended_formula_stays_on_the_front_even_where_another_dominates_it() {
    assert_eq!(
        front(&[(7, 2.0), (5, 1.0), (1, 9.0), (7, 1.5), (9, 0.5)]),
        (vec![(1, 9.0), (7, 2.0), (9, 0.5)], 1)
    );
}

#[test]
fn a_gain_within_rounding_earns_no_place() {
    assert_eq!(front(&[(3, 1.0), (5, 1.0 - 1e-12)]), (vec![(3, 1.0)], 0));
}

#[test]
fn every_front_falls_as_it_grows_and_holds_the_recommended_formula() {
    for seed in 0..200 {
        let mut rng = Rng::stream(seed, &[]);
        let ranked: Vec<(usize, f64)> = (0..20).map(|_| (1 + rng.below(15), rng.uniform(0.0, 1.0))).collect();
        let (front, place) = front(&ranked);
        assert_eq!(front[place], ranked[0]);
        assert!(
            front.is_sorted_by(|(size, loss), (next_size, next_loss)| size < next_size && loss > next_loss)
        );
    }
}
