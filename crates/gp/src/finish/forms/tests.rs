use evolute_core::conformance::random_expr;
use evolute_core::{Algebra, Digits, Feature, Loss, Observations, Rng, print, reference};
use evolute_cpu::Cpu;

use super::*;
use crate::config::{Nesting, Rules, Settings};
use crate::finish::Polisher;
use crate::genome::Genome;
use crate::job::Overtime;
use crate::testing::{formula, text};

/// Rows from -2 to 5, at uneven steps.
fn uneven(rows: usize) -> Vec<f64> {
    let mut rng = Rng::stream(0, &[]);
    (0..rows).map(|_| rng.uniform(-2.0, 5.0)).collect()
}

/// What the finish makes of `found`, on rows at `x` that have its values and this much `noise`.
fn polished(found: &str, x: &[f64], noise: f64, settings: &Settings) -> Option<String> {
    let found = formula(found);
    let mut rng = Rng::stream(1, &[]);
    let target: Vec<f64> = x.iter().map(|&x| reference::value(&found, &[x]) + noise * rng.normal()).collect();
    let columns = [Feature::new(x, None)];
    let data = Observations { columns: &columns, target: &target, weights: None, loss: &Loss::Squared };
    let cpu = Cpu::best();
    let job = Job::new(settings, &[], &cpu, 1, Overtime::default());
    let domain = Domain::new(data, &Vec::from_iter(0..x.len()), settings);
    let candidate =
        Polisher::new(data, domain, &job).unwrap().polish(&found, crate::finish::Treatment::Usual)?;
    Some(print(&candidate.formula.shown, &["x"], Digits::Significant(4)))
}

/// Checks each pair of a formula that was found and the text that it must become, on exact rows at `x`.
fn check(pairs: &[(&str, &str)], x: &[f64], settings: &Settings) {
    let shown = Vec::from_iter(pairs.iter().map(|(found, _)| polished(found, x, 0.0, settings).unwrap()));
    assert_eq!(shown, Vec::from_iter(pairs.iter().map(|(_, usual)| *usual)));
}

#[test]
fn each_form_ends_in_its_usual_spelling() {
    let pairs = [
        ("3.17*1.913**(-x)", "3.17*exp(-0.6487*x)"),
        ("3.17*2**x", "3.17*2**x"),
        ("3.17*10**(x/20)", "3.17*10**(0.05*x)"),
        ("3.17 - 3.17*exp(-0.713*x)", "3.17*(1 - exp(-0.713*x))"),
        ("0.317*exp(2.13*x - 0.713*x**2)", "1.556*exp(-((x - 1.494)/1.184)**2)"),
        ("3.17/(0.713*x**2 - 2.13*x + 1.93)", "4.446/((x - 1.494)**2 + 0.4758)"),
        ("3.17*tanh(0.713*x - 1.13)", "3.17*tanh(0.713*(x - 1.585))"),
        ("3.17*tanh(0.713*x - 1.13) + 3.17", "6.34/(1 + exp(-1.426*(x - 1.585)))"),
        ("1/(1 + 7.13*exp(-1.37*x))", "1/(1 + exp(-1.37*(x - 1.434)))"),
        ("3.17*sqrt((x - 1.13)**2)", "3.17*abs(x - 1.13)"),
        ("3.17*max(0.713*x - 1.13, 0)", "2.26*max(x - 1.585, 0)"),
        ("3.17*max(x, 1.13) - 3.17*1.13", "3.17*max(x - 1.13, 0)"),
        ("3.17*(abs(x - 1.13) + x - 1.13)", "6.34*max(x - 1.13, 0)"),
        ("3.17*max(0.713*x - 1.13, 0) + 0.313", "2.26*max(x - 1.585, 0) + 0.313"),
        ("3.17*min(x, 1.13) + 0.713", "4.295 - 3.17*max(1.13 - x, 0)"),
        ("3.17*1.13 - 3.17*max(1.13 - x, 0)", "3.17*min(x, 1.13)"),
        ("3.17*where(x < 2.37, 1, 0) + 0.713", "where(x < 2.37, 3.883, 0.713)"),
        ("3.17*sin(1.37*x + 41*pi/2)", "3.17*cos(1.37*x)"),
        ("-3.17*sin(-1.37*x + 100*pi - 0.313)", "3.17*sin(1.37*x + 0.313)"),
        ("-3.17*sin(1.37*x + 0.313)", "3.17*cos(1.37*x + 1.884)"),
        ("sin(2*x + 1)", "sin(2*x + 1)"),
    ];
    for genome in [Genome::Tree, Genome::Registers] {
        check(&pairs, &uneven(40), &Settings { genome, ..Settings::default() });
    }
    let pairs = [
        ("3.17/(0.713 + 1.13/x)", "4.446*x/(x + 1.585)"),
        ("3.17/(x**1.37 + 7.13)", "0.4446/(1 + (x/4.195)**1.37)"),
        ("exp(0.713*x*log(x))", "x**(0.713*x)"),
    ];
    check(&pairs, &Vec::from_iter(uneven(40).iter().map(|x| x + 2.1)), &Settings::default());
}

#[test]
fn a_noisy_rise_starts_from_zero_only_if_the_rows_allow() {
    let x = Vec::from_iter((0..30).map(|step| 0.2 * f64::from(step)));
    let shown = |found| polished(found, &x, 0.03, &Settings::default()).unwrap();
    assert!(shown("3.17 - 3.16*exp(-0.713*x)").contains("*(1 - exp("));
    assert!(!shown("3.17 - 2.87*exp(-0.713*x)").contains("*(1 - exp("));
}

#[test]
fn a_form_gives_way_to_the_users_operators_rules_and_size() {
    let x = uneven(40);
    let operators = Operators::parse(Some("**,sqrt,sin"), &[]).unwrap();
    let pairs = [
        ("3.17*1.913**x", "3.17*1.913**x"),
        ("sqrt((x - 1.13)**2)", "sqrt((x - 1.13)**2)"),
        ("sin(1.37*x + 1.53)", "sin(1.37*x + 1.53)"),
    ];
    check(&pairs, &x, &Settings { operators, ..Settings::default() });

    let rules = Rules { nestings: vec![Nesting(vec![vec![Op::Exp], vec![Op::Div]])], ..Rules::default() };
    let peak = [("3.17*exp(-0.713*(x - 1.13)**2)", "3.17*exp(-0.713*(x - 1.13)**2)")];
    check(&peak, &x, &Settings { rules, ..Settings::default() });
    check(&peak, &x, &Settings { max_size: 10, ..Settings::default() });
}

#[test]
fn a_wave_on_a_grid_with_gaps_becomes_its_slowest_alias() {
    let steps = (0..60).filter(|step| step % 5 == 0 || step % 5 == 2);
    let x = Vec::from_iter(steps.map(|step| 0.25 * f64::from(step)));
    check(&[("3.17*sin((16*pi - 1.37)*x - 0.313)", "3.17*cos(1.37*x + 1.884)")], &x, &Settings::default());
}

#[test]
fn a_wave_too_fast_for_uneven_rows_stands_only_on_strong_evidence() {
    let shown = |found, noise| polished(found, &uneven(30), noise, &Settings::default());
    assert!(shown("7.13*x + sin(213.7*x)", 0.01).is_some_and(|text| text.contains("213.7")));
    assert_eq!(shown("7.13*x + sin(213.7*x)", 0.4), None);
    assert!(shown("7.13*x + sin(2.137*x)", 0.4).is_some_and(|text| text.contains("sin")));
}

#[test]
fn a_threshold_needs_a_few_rows_beyond_it() {
    let x = Vec::from_iter((0..20).map(f64::from));
    let shown = |found| polished(found, &x, 0.01, &Settings::default());
    assert_eq!(shown("3.17*min(x, 18.37)"), None);
    assert!(shown("3.17*min(x, 16.37)").is_some());
}

#[test]
fn every_rule_keeps_the_values() {
    let before_snapping: [Rule; 3] = [waves::smallest_phase, waves::usual_phase, exponentials::natural_base];
    let rules = FORMS.iter().map(|(rule, _)| rule).chain(SPELLINGS).chain(&before_snapping);
    let ops = [Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Pow, Op::Exp, Op::Exp, Op::Log, Op::Sqrt];
    let ops = [&ops[..], &[Op::Sin, Op::Cos, Op::Tanh, Op::Abs, Op::Min, Op::Max]].concat();
    let operators = Operators::default();
    let mut rng = Rng::stream(0, &[]);
    let mut compared = 0;
    for _ in 0..20_000 {
        let size = 3 + rng.below(8);
        let genotype = Algebra::default().simplify(&random_expr(&mut rng, size, &ops, 2));
        let Some((op, arguments)) = terms::split(&genotype) else { continue };
        let site = Site { genotype: &genotype, root: genotype.root(), op, arguments, operators: &operators };
        let row = [rng.uniform(-2.0, 3.0), rng.uniform(0.1, 3.0)];
        let values = reference::node_values(&genotype, &row);
        if !values.iter().all(|value| value.abs() < 100.0) {
            continue;
        }
        for rewritten in rules.clone().filter_map(|rule| rule(&site)) {
            let error = reference::value(&rewritten, &row) - values[genotype.root()];
            // A whole base stands for any rate that is very near its logarithm.
            let is_whole_base = exponentials::whole_base(&site).as_ref() == Some(&rewritten);
            let tolerance = if is_whole_base { 1e-3 * values[genotype.root()] } else { 1e-7 };
            assert!(error.abs() <= tolerance, "{} is not {} at {row:?}", text(&rewritten), text(&genotype));
            compared += 1;
        }
    }
    assert!(compared > 2000, "{compared}");
}
