use evolute_core::Rng;

use super::{Standing, front_around_first, recommended, rivals};

/// Formulas of two constants under even noise, each given as its size, its loss and its length.
fn ranked(formulas: &[(usize, f64, f64)]) -> Vec<Standing> {
    let standing = |&(size, loss, length)| Standing {
        size,
        constants: 2,
        loss,
        weighted_loss: loss,
        left_out: loss,
        length,
    };
    formulas.iter().map(standing).collect()
}

#[test]
fn a_smaller_and_better_formula_is_recommended_if_it_is_likely_and_else_is_a_rival() {
    assert_eq!(recommended(&ranked(&[(7, 2.0, 0.0), (5, 1.9, 0.5)])), 1);
    let with_unlikely = ranked(&[(7, 2.0, 0.0), (5, 1.9, 100.0)]);
    assert_eq!(recommended(&with_unlikely), 0);
    assert_eq!(rivals(&with_unlikely, 20.0), [1]);
}

#[test]
fn a_rival_fits_about_as_well_is_likely_and_is_no_other_spelling() {
    let formulas =
        ranked(&[(5, 1.0, 0.0), (7, 1.0, 1.0), (7, 1.1, 2.0), (5, 3.0, 9.0), (60, 0.9, 9.0), (9, 0.9, 99.0)]);
    assert_eq!(rivals(&formulas, 20.0), [2]);
    assert_eq!(rivals(&formulas, 2000.0), []);
}

#[test]
fn a_gain_within_rounding_earns_no_place() {
    assert_eq!(front_around_first(&ranked(&[(3, 1.0, 0.0), (5, 1.0 - 1e-12, 1.0)])), (vec![0], 0));
}

#[test]
fn every_front_falls_by_both_losses_as_it_grows_and_holds_the_recommended_formula() {
    for seed in 0..200 {
        let mut rng = Rng::stream(seed, &[]);
        let random = |_| {
            let loss = rng.uniform(0.0, 1.0);
            Standing {
                size: 1 + rng.below(15),
                constants: 1,
                loss,
                weighted_loss: loss * rng.uniform(0.5, 2.0),
                left_out: 0.0,
                length: 0.0,
            }
        };
        let formulas: Vec<Standing> = (0..20).map(random).collect();
        let (places, first) = front_around_first(&formulas);
        assert_eq!(places[first], 0);
        assert!(places.iter().map(|&place| formulas[place]).is_sorted_by(|a, b| {
            a.size < b.size && a.loss > b.loss && a.weighted_loss > b.weighted_loss
        }));
    }
}
