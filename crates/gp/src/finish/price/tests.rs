use evolute_core::Algebra;

use super::shape_price;
use crate::genome::Genome;
use crate::testing::formula;

fn price(text: &str) -> f64 {
    let normal = Algebra::new(vec![true; 3]).parametrise(&formula(text)).unwrap();
    shape_price(normal.nodes(), &Genome::Tree.searched_constants(&normal), 3)
}

#[test]
fn a_price_does_not_depend_on_the_spelling() {
    for [one, other] in [
        ["x*(y + 2.1)", "(3*y + 1)*x/7"],
        ["2.1*exp(-0.3*x)", "exp(x)"],
        ["x*x/(y*z)", "x**2*y**(-1)/z"],
        ["sqrt(x*y)", "x**0.5*sqrt(y)"],
        ["2.1/(3*x + 4)", "1/(x + 1.3)"],
    ] {
        assert!((price(one) - price(other)).abs() < 1e-12, "{one} and {other}");
    }
}

#[test]
fn a_rarer_form_costs_more() {
    for chain in [
        &["x", "x**2", "x**3", "x**5", "x**21"][..],
        &["x", "1/x", "1/x**2"],
        &["exp(x)", "exp(x)*log(y)", "exp(x*log(y))"],
    ] {
        assert!(chain.is_sorted_by(|cheap, dear| price(cheap) < price(dear)), "{chain:?}");
    }
}

#[test]
fn an_exponent_that_comes_again_costs_less() {
    let first = price("x**2*y") - price("x*y");
    let again = price("x**2*y**2") - price("x**2*y");
    assert!(0.0 < again && again < first / 2.0, "{again} and {first}");
}
