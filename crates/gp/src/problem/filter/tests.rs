use std::collections::HashSet;

use evolute_core::{Loss, Op, OwnedData, reference};

use super::{CandidateFilter, Child};
use crate::config::{Costs, Nesting, Operators, Rules, Settings};
use crate::dimensions::{Dimension, Dimensions};
use crate::genome::Genome;
use crate::testing::formula;
use crate::variation::Grammar;

/// A filter's limits, over three positive columns.
struct Limits {
    settings: Settings,
    size_limit: usize,
    most_constants: usize,
    seen: HashSet<u64>,
}

impl Limits {
    fn loose() -> Self {
        Self { settings: Settings::default(), size_limit: 64, most_constants: 10, seen: HashSet::new() }
    }

    fn with_rules(rules: Rules) -> Self {
        Self { settings: Settings { rules, ..Settings::default() }, ..Self::loose() }
    }

    fn admit(&self, text: &str) -> Option<Child> {
        let columns = vec![vec![1.0, 2.0]; 3];
        let rows = OwnedData { columns, target: vec![0.0, 1.0], weights: None, loss: Loss::Squared };
        let filter = CandidateFilter {
            settings: &self.settings,
            grammar: &Grammar::new(&rows, &self.settings),
            size_limit: self.size_limit,
            most_constants: self.most_constants,
            seen: &self.seen,
        };
        filter.admit(&formula(text))
    }

    fn admits(&self, text: &str) -> bool {
        self.admit(text).is_some()
    }
}

fn fingerprint(text: &str) -> u64 {
    Limits::loose().admit(text).unwrap().fingerprint
}

#[test]
fn a_child_keeps_its_value_and_gains_the_coefficients_that_can_matter() {
    let text = "x*y + sin(z) + x*y";
    let fit = Limits::loose().admit(text).unwrap().fit;
    let row = [1.3, 0.7, 2.1];
    assert!((reference::value(&fit.expr, &row) - reference::value(&formula(text), &row)).abs() < 1e-12);
    // There is one for each of the two terms, and one inside the sine.
    assert_eq!((fit.parameters.count(), fit.parameters.linear()), (3, 2));
}

#[test]
fn a_round_exponent_is_structure_and_another_is_fitted() {
    let constants = |text: &str| Limits::loose().admit(text).unwrap().fit.parameters.count();
    assert_eq!([constants("x**2"), constants("x**1.5"), constants("x**1.37")], [1, 1, 2]);
    assert_ne!(fingerprint("x**2"), fingerprint("x**3"));
}

#[test]
fn order_and_linear_coefficients_make_no_new_formula() {
    assert_eq!(fingerprint("2*x*y + z"), fingerprint("-700*z + y*x"));
    assert_ne!(fingerprint("x*y + z"), fingerprint("x*z + y"));
}

#[test]
fn a_far_start_of_an_inner_constant_makes_a_new_formula() {
    assert_eq!(fingerprint("tanh(2.2*x)"), fingerprint("tanh(5*x)"));
    assert_ne!(fingerprint("tanh(2.2*x)"), fingerprint("tanh(90*x)"));
    // A frequency has an optimum in every octave.
    assert_ne!(fingerprint("sin(2.2*x)"), fingerprint("sin(5*x)"));
}

#[test]
fn a_formula_that_was_fitted_is_refused() {
    let limits = Limits { seen: [fingerprint("x*y")].into(), ..Limits::loose() };
    assert!(!limits.admits("3*y*x"));
    assert!(limits.admits("x*z"));
}

#[test]
fn size_is_counted_in_parametrised_form_at_the_users_costs() {
    let within = |size_limit| Limits { size_limit, ..Limits::loose() };
    // This becomes `c*sin(c*x)`.
    assert!(within(6).admits("sin(x)") && !within(5).admits("sin(x)"));
    let costs = Costs { operators: vec![(Op::Sin, 3)], ..Costs::default() };
    let dear = Limits { size_limit: 7, ..Limits::with_rules(Rules { costs, ..Rules::default() }) };
    assert!(dear.admits("cos(x)") && !dear.admits("sin(x)"));
}

#[test]
fn a_register_program_pays_once_for_a_reused_value() {
    let text = "sin(x*y + z)/(x*y + z) + exp(x*y + z)";
    let least_limit = |genome: Genome| {
        let settings = Settings { genome, ..Settings::default() };
        (1..64).find(|&size_limit| {
            Limits { settings: settings.clone(), size_limit, ..Limits::loose() }.admits(text)
        })
    };
    assert!(least_limit(Genome::Registers).unwrap() < least_limit(Genome::Tree).unwrap());
}

#[test]
fn too_many_constants_are_refused() {
    let limits = Limits { most_constants: 2, ..Limits::loose() };
    assert!(limits.admits("x + y") && !limits.admits("x + y + z"));
}

#[test]
fn operators_and_nestings_that_the_user_forbade_are_refused() {
    let operators = Operators::parse(Some("exp"), &[]).unwrap();
    let few = Limits { settings: Settings { operators, ..Settings::default() }, ..Limits::loose() };
    assert!(few.admits("exp(x)*y**2") && !few.admits("sin(x)") && !few.admits("x**1.37"));

    let nestings = vec![Nesting(vec![vec![Op::Sin], vec![Op::Tanh]])];
    let nested = Limits::with_rules(Rules { nestings, ..Rules::default() });
    assert!(nested.admits("tanh(sin(x))") && !nested.admits("sin(y + tanh(x))"));
}

#[test]
fn wrong_dimensions_are_refused_only_where_they_are_a_rule() {
    let limits = |strict| {
        let inputs = [1.0, 1.0, 2.0].map(Dimension::of_first).into();
        let dimensions = Some(Dimensions { inputs, target: Dimension::of_first(2.0), strict });
        Limits::with_rules(Rules { dimensions, ..Rules::default() })
    };
    assert!(limits(true).admits("x*y + z") && !limits(true).admits("x + z"));
    assert!(limits(false).admits("x + z"));
}

#[test]
fn a_formula_that_lacks_a_required_column_may_still_be_a_parent() {
    assert!(Limits::with_rules(Rules { required: vec![2], ..Rules::default() }).admits("x*y"));
}
