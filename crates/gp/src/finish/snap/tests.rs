use evolute_core::{Algebra, Data, Differentiator, Expr, Loss, Precision, Rng, TargetSummary, reference};
use evolute_cpu::Cpu;

use super::{Snapper, Spread};
use crate::data::LossTransform;
use crate::genome::Genome;
use crate::job::Overtime;
use crate::testing::{formula, text};

const ROWS: usize = 200;

/// The text of `start` once it is fitted and snapped, on rows that follow `law` with Gaussian `noise`.
fn snapped_within_rules(
    law: &str,
    noise: f64,
    start: &str,
    seed: u64,
    keeps_rules: &dyn Fn(&Expr) -> bool,
) -> String {
    let mut rng = Rng::stream(seed, &[]);
    let [x, y] = [(); 2].map(|()| Vec::from_iter((0..ROWS).map(|_| rng.uniform(0.5, 3.0))));
    let law = formula(law);
    let target: Vec<f64> =
        x.iter().zip(&y).map(|(&x, &y)| reference::value(&law, &[x, y]) + noise * rng.normal()).collect();
    let data = Data { columns: &[&x, &y], target: &target, weights: None, loss: &Loss::Squared };
    let algebra = Algebra::new(vec![true; 2]);
    let snapper = Snapper {
        fitter: &*Cpu::best().fitter(data, Precision::F64),
        smooth: None,
        transform: LossTransform::IDENTITY,
        algebra: &algebra,
        genome: &Genome::Tree,
        keeps_rules,
        overtime: &Overtime::default(),
        rows: ROWS,
        floor: 1e-26,
        spread: &Spread::of(data, &TargetSummary::of(data)),
    };
    let start = formula(start);
    let parameters = Genome::Tree.searched_constants(&start);
    let mut fit = snapper.refit(start, parameters, 100);
    fit.parameters = Genome::Tree.free_constants(&fit.expr);
    text(&algebra.present(&snapper.snap(fit).expr))
}

fn snapped(law: &str, noise: f64, start: &str, seed: u64) -> String {
    snapped_within_rules(law, noise, start, seed, &|_| true)
}

/// On how many of 20 tables `holds` of what is snapped.
fn count_of_20(law: &str, noise: f64, start: &str, holds: impl Fn(&str) -> bool) -> usize {
    (0..20).filter(|&seed| holds(&snapped(law, noise, start, seed))).count()
}

#[test]
fn a_term_that_does_nothing_goes_and_a_faint_real_one_stays() {
    let has_y = |text: &str| text.contains('y');
    assert_eq!(count_of_20("2.37*x", 0.05, "2.1*x + 0.1*y", has_y), 0);
    assert_eq!(count_of_20("2.37*x + 0.043*y", 0.05, "2.1*x + 0.1*y", has_y), 20);
}

#[test]
fn an_exponent_becomes_round_only_if_the_data_allow() {
    let is_round = |text: &str| text.ends_with("x**1.5");
    assert!(count_of_20("2.37*x**1.5", 0.05, "2.1*x**1.3", is_round) >= 18);
    assert_eq!(count_of_20("2.37*x**1.54", 0.05, "2.1*x**1.3", is_round), 0);
}

#[test]
fn a_coefficient_becomes_1_only_if_it_is_well_known() {
    let is_bare = |text: &str| text == "x";
    assert!(count_of_20("x", 0.05, "1.3*x", is_bare) >= 18);
    assert_eq!(count_of_20("x", 3.0, "1.3*x", is_bare), 0);
}

#[test]
fn a_closed_form_needs_precise_data() {
    assert_eq!(snapped("2*pi*x*y", 0.0, "6.1*x*y", 0), "2*pi*x*y");
    assert_eq!(count_of_20("2*pi*x*y", 3.0, "6.1*x*y", |text| text.contains("pi")), 0);
}

#[test]
fn an_exact_constant_near_a_round_one_keeps_its_digits() {
    let snapped = formula(&snapped("2.00001*x", 0.0, "2.1*x", 0));
    assert!((reference::value(&snapped, &[1.0]) - 2.00001).abs() < 1e-12);
}

#[test]
fn a_move_that_breaks_a_rule_is_not_made() {
    let reads_y = |expr: &Expr| expr.variables().any(|column| column == 1);
    assert!(snapped_within_rules("2.37*x", 0.05, "2.1*x + 0.1*y", 0, &reads_y).contains('y'));
}
