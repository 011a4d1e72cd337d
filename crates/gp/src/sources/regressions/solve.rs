//! Solves an equation for one variable, by undoing the operators above it and by the quadratic formula.
//!
//! Where there are several solutions, as for a square or a wave, some points that satisfy the equation decide.

use std::f64::consts::{PI, TAU};

use evolute_core::{Algebra, Expr, Node, Op, reference};

use crate::sparse::terms;

/// A constant within this share of a multiple of a quarter is that multiple, so that like terms cancel.
const ROUNDING: f64 = 1e-9;

/// `left = right`, where only the left side reads the `unknown`.
pub(super) struct Equation {
    pub left: Expr,
    pub right: Expr,
    pub unknown: usize,
}

impl Equation {
    /// The unknown as a formula of the other variables, on the branch that these `points` are on.
    pub fn solve(mut self, points: &[Vec<f64>], algebra: &Algebra) -> Option<Expr> {
        self.left = algebra.parametrise(&without_rounding(&self.left))?;
        while self.left != Expr::variable(self.unknown) {
            let Node::Op(op) = self.left.nodes()[self.left.root()] else { return None };
            let roots = self.left.arguments()[self.left.root()];
            let arguments = Vec::from_iter(roots[..op.arity()].iter().map(|&root| self.left.subtree(root)));
            let (part, branches) =
                match Vec::from_iter((0..op.arity()).filter(|&at| self.is_open(&arguments[at])))[..] {
                    [] => return None,
                    [index] => (arguments[index].clone(), inverses(op, index, &arguments, self.right)?),
                    _ => self.roots_of_polynomial(algebra)?,
                };
            let is_angle = matches!(op, Op::Sin | Op::Cos);
            self.right = nearest(branches, &part, is_angle, points)?;
            self.left = part;
        }
        Some(self.right)
    }

    /// Whether `part` reads the unknown.
    fn is_open(&self, part: &Expr) -> bool {
        part.variables().any(|variable| variable == self.unknown)
    }

    /// A part in which the equation is linear or quadratic, and the values that it may then have.
    fn roots_of_polynomial(&self, algebra: &Algebra) -> Option<(Expr, Vec<Expr>)> {
        let mut part: Option<Expr> = None;
        let mut by_power = vec![(0.0, self.right.clone() * -1.0)];
        for term in terms::terms(&algebra.expand(&self.left)?) {
            let (open, known): (Vec<Expr>, Vec<Expr>) =
                terms::factors(&term).into_iter().partition(|factor| self.is_open(factor));
            let mut power = 0.0;
            for (base, exponent) in open.iter().map(terms::base_and_exponent) {
                if *part.get_or_insert_with(|| base.clone()) != base {
                    return None;
                }
                power += exponent;
            }
            let coefficient = terms::product(known) * terms::coefficient(&term);
            match by_power.iter_mut().find(|(own, _)| *own == power) {
                Some((_, sum)) => *sum = sum.clone() + coefficient,
                None => by_power.push((power, coefficient)),
            }
        }
        // A bracket that holds the unknown twice is no smaller than the sum that it came from.
        let part = part.filter(|part| part.size() + 2 < self.left.size())?;
        by_power.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        let (powers, coefficients): (Vec<f64>, Vec<Expr>) = by_power.into_iter().unzip();
        let step = powers.get(1)? - powers[0];
        let roots = match &coefficients[..] {
            [c, b] => vec![c.clone() / b.clone() * -1.0],
            [c, b, a] if powers[2] - powers[1] == step => {
                let middle = b.clone() / a.clone() * -0.5;
                let square = algebra.expand(&(middle.clone().pow(2.0) - c.clone() / a.clone()))?;
                Vec::from([1.0, -1.0].map(|sign| middle.clone() + square.clone().pow(0.5) * sign))
            }
            _ => return None,
        };
        Some((part, roots.into_iter().flat_map(|root| bases(root, step)).collect()))
    }
}

/// The values of the argument at `index` for which `op` may give `value`, apart from whole turns of an angle.
fn inverses(op: Op, index: usize, arguments: &[Expr], value: Expr) -> Option<Vec<Expr>> {
    let other = arguments[arguments.len() - 1 - index].clone();
    let under = |op: Op| value.clone().apply(op, &[]);
    Some(match (op, index) {
        (Op::Add, _) => vec![value - other],
        (Op::Mul, _) => vec![value / other],
        (Op::Div, 0) => vec![value * other],
        (Op::Div, _) => vec![other / value],
        (Op::Pow, 0) => bases(value, other.constant_at(other.root())?),
        (Op::Sqrt, _) => vec![value.pow(2.0)],
        (Op::Abs, _) => vec![value.clone(), value * -1.0],
        (Op::Exp, _) => vec![under(Op::Log)],
        (Op::Log, _) => vec![under(Op::Exp)],
        (Op::Tanh, _) => vec![((value.clone() + 1.0) / (value * -1.0 + 1.0)).apply(Op::Log, &[]) * 0.5],
        (Op::Sin, _) => vec![under(Op::Asin), under(Op::Asin) * -1.0 + PI],
        (Op::Cos, _) => vec![under(Op::Acos), under(Op::Acos) * -1.0],
        (Op::Asin, _) => vec![under(Op::Sin)],
        (Op::Acos, _) => vec![under(Op::Cos)],
        (Op::Atan, _) => vec![under(Op::Sin) / under(Op::Cos)],
        _ => return None,
    })
}

/// The bases that to this `exponent` may give `power`.
fn bases(power: Expr, exponent: f64) -> Vec<Expr> {
    let root = |sign: f64| (power.clone() * sign).pow(exponent.recip());
    vec![root(1.0), root(1.0) * -1.0, root(-1.0) * -1.0]
}

/// Of some `branches`, the one whose values at `points` are nearest to those of `part`. An angle may gain whole turns.
fn nearest(branches: Vec<Expr>, part: &Expr, is_angle: bool, points: &[Vec<f64>]) -> Option<Expr> {
    let with_distance = |branch: Expr| {
        let gaps = Vec::from_iter(
            points.iter().map(|point| reference::value(part, point) - reference::value(&branch, point)),
        );
        let shift = if is_angle { TAU * (median(gaps.clone()) / TAU).round() } else { 0.0 };
        (median(gaps.iter().map(|gap| (gap - shift).abs()).collect()), branch + shift)
    };
    let finite = branches.into_iter().map(with_distance).filter(|(distance, _)| distance.is_finite());
    finite.min_by(|(a, _), (b, _)| a.total_cmp(b)).map(|(_, branch)| branch)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn without_rounding(formula: &Expr) -> Expr {
    let clean = |node: &Node| match *node {
        Node::Const(value) if ((4.0 * value).round() / 4.0 - value).abs() < ROUNDING * value.abs() => {
            Node::Const((4.0 * value).round() / 4.0)
        }
        other => other,
    };
    Expr::new(formula.nodes().iter().map(clean).collect())
}

#[cfg(test)]
mod tests {
    use evolute_core::Rng;

    use super::*;
    use crate::testing::formula;

    /// Solves `z = left` for `x`, from points in the box, and gives the largest error of the solution at others.
    fn error(left: &str, [low, high]: [f64; 2]) -> Option<f64> {
        let (left, rng) = (formula(left), &mut Rng::stream(0, &[]));
        let point = |_| {
            let (x, y) = (rng.uniform(low, high), rng.uniform(1.0, 1.2));
            vec![x, y, reference::value(&left, &[x, y])]
        };
        let points = Vec::from_iter((0..40).map(point));
        let equation = Equation { left, right: Expr::variable(2), unknown: 0 };
        let solution = equation.solve(&points[..15], &Algebra::default())?;
        assert!(solution.variables().all(|variable| variable != 0));
        let errors = points[15..].iter().map(|point| (reference::value(&solution, point) - point[0]).abs());
        errors.max_by(f64::total_cmp)
    }

    #[test]
    fn a_solution_is_on_the_branch_of_the_points() {
        let equations = [
            ("y*exp(-2*x)/(y + 1)", [0.0, 1.0]),
            ("1/sqrt(y + x**2)", [-3.0, -1.0]),
            ("y*x**3", [-3.0, -1.0]),
            ("2*y*cos(x - y)", [5.0, 7.0]),
            ("sin(x) + y", [8.0, 10.5]),
            ("y*tanh(y/x)", [1.0, 2.0]),
            ("atan(x/y)", [-2.0, 2.0]),
            ("x + 3*x*y + y", [-1.0, 1.0]),
            ("x**2 - 2.6*x*y + y", [-2.0, 1.0]),
            ("x**2 - 2.6*x*y + y", [2.0, 4.0]),
            ("y/x + 0.2*x", [3.0, 4.0]),
            ("x + y*sqrt(x)", [1.0, 4.0]),
            ("y*cos(x) + 0.1*cos(x)**2", [0.5, 2.5]),
        ];
        for (left, range) in equations {
            assert!(error(left, range).is_some_and(|error| error < 1e-9), "{left}");
        }
    }

    #[test]
    fn an_equation_with_no_closed_solution_has_none() {
        for left in ["x + exp(x)", "x**5 + y*x", "y + 1", "y/(x + sin(x))", "x*sin(x)"] {
            assert_eq!(error(left, [1.0, 2.0]), None, "{left}");
        }
    }
}
