//! A peak by its centre and its width.

use evolute_core::{Expr, Node, Op};

use super::Site;
use super::terms::{Sum, Term, is_free, shifted, tidied};

/// The coefficients of 1, `x` and `x**2`.
type Quadratic = [f64; 3];

/// `b*(x - c)**2 + g` for a quadratic in `x` that makes a peak: in an `exp`, or in a divisor with no zero.
pub(super) fn completed_square(site: &Site<'_>) -> Option<Expr> {
    match (site.op, &site.arguments[..]) {
        (Op::Exp, [argument]) => {
            Some(completed(argument, |curvature, _| curvature < 0.0)?.apply(Op::Exp, &[]))
        }
        (Op::Div, [numerator, divisor]) => {
            let mut divisor = Term::of(divisor);
            let has_no_zero = |curvature: f64, rest: f64| curvature * rest > 0.0;
            let (base, square) = divisor.factors.iter_mut().find_map(|(base, _)| {
                let square = completed(base, has_no_zero)?;
                Some((base, square))
            })?;
            *base = square;
            Some(numerator.clone() / divisor.expr())
        }
        _ => None,
    }
}

/// `exp(-((x - c)/w)**2)` for `exp(-k*(x - c)**2)`.
pub(super) fn by_width(site: &Site<'_>) -> Option<Expr> {
    if site.op != Op::Exp || !site.operators.has(Op::Div) {
        return None;
    }
    let mut sum = Sum::of(&site.arguments[0]);
    let mut has_peak = false;
    for term in &mut sum.terms {
        let Some((distance, 2.0)) = term.only_factor() else { continue };
        if term.coefficient < 0.0 && is_free(term.coefficient) && Sum::of(distance).constant != 0.0 {
            let width = tidied((-term.coefficient).sqrt().recip());
            *term = Term { coefficient: -1.0, factors: vec![(distance.clone() / width, 2.0)] };
            has_peak = true;
        }
    }
    has_peak.then(|| sum.expr().apply(Op::Exp, &[]))
}

/// `expr` with the square completed in one variable that its terms read more than once. The curvature and the
/// constant that is left must make `is_peak` true.
fn completed(expr: &Expr, is_peak: impl Fn(f64, f64) -> bool) -> Option<Expr> {
    expr.variables().find_map(|variable| {
        let mut sum = Sum::of(expr);
        let mut total = [sum.constant, 0.0, 0.0];
        let mut reads = 0;
        sum.terms.retain(|term| {
            let term = term.expr();
            let Some(part) = quadratic(&term, variable) else { return true };
            total = std::array::from_fn(|power| total[power] + part[power]);
            reads += term.variables().count();
            false
        });
        let [constant, slope, curvature] = total;
        let centre = -slope / (2.0 * curvature);
        sum.constant = constant - curvature * centre * centre;
        if reads < 2 || !is_peak(curvature, sum.constant) {
            return None;
        }
        Some(shifted(Expr::variable(variable), -centre).pow(2.0) * curvature + sum.expr())
    })
}

/// `expr` as a polynomial in `variable`, if it is one of at most the second degree.
fn quadratic(expr: &Expr, variable: usize) -> Option<Quadratic> {
    expr.fold(|node, arguments: Vec<Option<Quadratic>>| {
        let arguments: Vec<Quadratic> = arguments.into_iter().collect::<Option<_>>()?;
        match (node, &arguments[..]) {
            (Node::Const(value), _) => Some([value, 0.0, 0.0]),
            (Node::Var(column), _) if column as usize == variable => Some([0.0, 1.0, 0.0]),
            (Node::Op(Op::Neg), [a]) => Some(a.map(|value| -value)),
            (Node::Op(Op::Add), [a, b]) => Some(std::array::from_fn(|power| a[power] + b[power])),
            (Node::Op(Op::Sub), [a, b]) => Some(std::array::from_fn(|power| a[power] - b[power])),
            (Node::Op(Op::Mul), [a, b]) => product(*a, *b),
            (Node::Op(Op::Div), [a, [divisor, 0.0, 0.0]]) => Some(a.map(|value| value / divisor)),
            (Node::Op(Op::Pow), [a, [2.0, 0.0, 0.0]]) => product(*a, *a),
            _ => None,
        }
    })
}

fn product(a: Quadratic, b: Quadratic) -> Option<Quadratic> {
    let degree = |polynomial: Quadratic| polynomial.iter().rposition(|value| *value != 0.0).unwrap_or(0);
    let low = [a[0] * b[0], a[0] * b[1] + a[1] * b[0], a[0] * b[2] + a[1] * b[1] + a[2] * b[0]];
    if degree(a) + degree(b) <= 2 { Some(low) } else { None }
}
