//! The derivative of a formula, as a formula: the chain rule over the slopes in the operator table.

use crate::{Expr, Lowered, Node, Op};

impl Expr {
    /// Returns the derivative by a variable wherever the formula has one, or nothing if that is 0 everywhere.
    /// Its size is at most in proportion to the square of the formula's, but for `min` and `max`.
    /// It [holds NaN](Expr::holds_nan) where it needs a function that the language lacks.
    pub fn derivative(&self, variable: usize) -> Option<Expr> {
        let slope = |node: Node, arguments: Vec<(Expr, Option<Expr>)>| {
            let (values, slopes): (Vec<Expr>, Vec<Option<Expr>>) = arguments.into_iter().unzip();
            let whole = Expr::new(values.iter().flat_map(Expr::nodes).copied().chain([node]).collect());
            let slope = match node {
                Node::Op(op) if slopes.iter().any(Option::is_some) => chain(op, &values, &whole, slopes),
                Node::Var(read) if read as usize == variable => Some(Expr::constant(1.0)),
                _ => None,
            };
            (whole, slope)
        };
        Lowered::inline(self).expr.fold(slope).1
    }

    /// Says whether one of its constants is NaN. A derivative then has no formula, as that of `gamma` has none.
    pub fn holds_nan(&self) -> bool {
        self.nodes().iter().any(|node| matches!(node, Node::Const(value) if value.is_nan()))
    }
}

/// Gives the derivative of `whole`, which is `op` of `values`, from their `slopes`.
fn chain(op: Op, values: &[Expr], whole: &Expr, slopes: Vec<Option<Expr>>) -> Option<Expr> {
    let zero = Expr::constant(0.0);
    let one = Expr::constant(1.0);
    // A branch that is not taken may be NaN, so it is selected and not multiplied by 0.
    let select = |test: Expr, branches: [usize; 2]| {
        test.apply(Op::Where, &branches.map(|branch| slopes[branch].as_ref().unwrap_or(&zero)))
    };
    match op {
        Op::Where => return Some(select(values[0].clone(), [1, 2])),
        Op::Min | Op::Max => return Some(select(bound(&op.slope(0), values, whole), [0, 1])),
        _ => {}
    }
    let term = |(argument, slope): (usize, Option<Expr>)| {
        let slope = slope?;
        let partial = op.slope(argument);
        if partial == zero {
            return None;
        }
        let partial = bound(&partial, values, whole);
        Some(if slope == one {
            partial
        } else if partial == one {
            slope
        } else {
            partial * slope
        })
    };
    slopes.into_iter().enumerate().filter_map(term).reduce(|sum, term| sum + term)
}

/// Binds the variables of an operator's `slope` to its arguments' `values` and to its own, the `whole`.
///
/// An exponent such as `3 - 1` is worked out, so that a backend still sees a small power.
fn bound(slope: &Expr, values: &[Expr], whole: &Expr) -> Expr {
    slope.fold(|node, mut operands: Vec<Expr>| match node {
        Node::Const(value) => Expr::constant(value),
        Node::Var(variable) if variable as usize == Op::VALUE_IN_SLOPE => whole.clone(),
        Node::Var(argument) => values[argument as usize].clone(),
        Node::Op(op) => {
            let first = operands.remove(0);
            match (op, first.nodes(), operands.first().map(Expr::nodes)) {
                (Op::Sub, [Node::Const(a)], Some([Node::Const(b)])) => Expr::constant(a - b),
                (Op::Pow, _, Some([Node::Const(1.0)])) => first,
                _ => first.apply(op, &Vec::from_iter(&operands)),
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use crate::conformance::random_expr;
    use crate::{Node, Op, Rng, reference};

    #[test]
    fn it_agrees_with_reverse_accumulation() {
        let mut rng = Rng::stream(0, &[]);
        let mut compared = 0;
        for _ in 0..3000 {
            let size = 2 + rng.below(14);
            let expr = random_expr(&mut rng, size, Op::ALL, 2);
            let row = [rng.uniform(0.1, 0.9), rng.uniform(-2.0, 2.0)];
            let by_node = expr.nodes().iter().zip(reference::derivatives(&expr, &row));
            let parts: Vec<f64> =
                by_node.filter(|(node, _)| **node == Node::Var(0)).map(|pair| pair.1).collect();
            let got = expr.derivative(0).map_or(0.0, |slope| reference::value(&slope, &row));
            if (got + parts.iter().sum::<f64>()).is_finite() && reference::value(&expr, &row).is_finite() {
                let size: f64 = parts.iter().map(|part| part.abs()).sum();
                assert!((got - parts.iter().sum::<f64>()).abs() <= 1e-7 * size + 1e-12, "{expr:?}");
                compared += usize::from(got != 0.0);
            }
        }
        assert!(compared > 500, "{compared}");
    }
}
