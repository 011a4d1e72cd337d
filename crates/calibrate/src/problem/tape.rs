//! Reverse-mode differentiation of a formula by its variables, a few rows at a time.
//!
//! A search's fitter sums normal equations over a whole table, for constants that are the same on every row. The
//! final fit needs the Jacobian itself, on groups of perhaps twenty rows with parameters of their own.

use std::ops::Range;

use evolute_core::{Expr, Node, Op};

use super::Variable;

const CHUNK: usize = 64;

type Lanes = [f64; CHUNK];

pub(super) struct Tape<'a> {
    nodes: &'a [Node],
    arguments: Vec<[usize; 3]>,
    inputs: usize,
    /// This says for each node whether its subtree reads no input, and so is the same on every row.
    is_uniform: Vec<bool>,
    /// These are the numbers of the variables that were wanted last.
    wanted: Vec<usize>,
    /// This says for each node whether its subtree reads one of those.
    is_wanted: Vec<bool>,
    /// They are kept from the last run, for the next field's number of rows.
    values: Vec<Lanes>,
    count: usize,
    /// This says for each node whether its values differ from those of the last run.
    has_changed: Vec<bool>,
    adjoints: Vec<Lanes>,
}

impl<'a> Tape<'a> {
    pub fn new(expr: &'a Expr, inputs: usize) -> Self {
        let nodes = expr.nodes();
        let arguments = expr.arguments();
        let mut is_uniform = Vec::with_capacity(nodes.len());
        for (&node, arguments) in nodes.iter().zip(&arguments) {
            is_uniform.push(match node {
                Node::Var(variable) => variable as usize >= inputs,
                _ => arguments[..node.arity()].iter().all(|&argument| is_uniform[argument]),
            });
        }
        let lanes = vec![[0.0; CHUNK]; nodes.len()];
        Self {
            nodes,
            arguments,
            inputs,
            is_uniform,
            wanted: Vec::new(),
            is_wanted: vec![false; nodes.len()],
            values: lanes.clone(),
            count: 0,
            has_changed: vec![true; nodes.len()],
            adjoints: lanes,
        }
    }

    /// Fills `values`, and adds to `slopes`, which has a column for each `wanted` variable.
    pub fn run(
        &mut self,
        inputs: &[Vec<f64>],
        rows: Range<usize>,
        parameters: &[f64],
        wanted: &[Variable],
        values: &mut [f64],
        slopes: &mut [f64],
    ) {
        let column = |variable: u32| wanted.iter().position(|wanted| wanted.number == variable as usize);
        let numbers = wanted.iter().map(|wanted| wanted.number);
        if !numbers.clone().eq(self.wanted.iter().copied()) {
            self.wanted = numbers.collect();
            for (position, &node) in self.nodes.iter().enumerate() {
                self.is_wanted[position] = match node {
                    Node::Var(variable) => column(variable).is_some(),
                    _ => self.arguments[position][..node.arity()]
                        .iter()
                        .any(|&argument| self.is_wanted[argument]),
                };
            }
        }
        let root = self.nodes.len() - 1;
        for first in (0..rows.len()).step_by(CHUNK) {
            let count = CHUNK.min(rows.len() - first);
            self.forward(inputs, rows.start + first, count, parameters);
            values[first..first + count].copy_from_slice(&self.values[root][..count]);
            self.adjoints[root][..count].fill(1.0);
            for position in (0..=root).rev() {
                match self.nodes[position] {
                    _ if !self.is_wanted[position] => {}
                    Node::Op(op) => self.backward(op, position, count),
                    Node::Var(variable) => {
                        let start = column(variable).expect("it is wanted") * rows.len() + first;
                        for (slope, part) in
                            slopes[start..start + count].iter_mut().zip(&self.adjoints[position])
                        {
                            // A branch that `where` did not take may hold NaN, too.
                            *slope += if part.is_finite() { *part } else { 0.0 };
                        }
                    }
                    Node::Const(_) => {}
                }
            }
        }
    }

    /// Computes each node that reads something new. A group is run many times, and groups often share their inputs.
    fn forward(&mut self, inputs: &[Vec<f64>], first: usize, count: usize, parameters: &[f64]) {
        let is_new = std::mem::replace(&mut self.count, count) != count;
        for (position, &node) in self.nodes.iter().enumerate() {
            let (known, rest) = self.values.split_at_mut(position);
            let out = &mut rest[0][..count];
            let op = match node {
                Node::Var(variable) if (variable as usize) < self.inputs => {
                    let input = &inputs[variable as usize][first..first + count];
                    self.has_changed[position] = is_new
                        || input
                            .iter()
                            .zip(&*out)
                            .fold(false, |any, (a, b)| any | (a.to_bits() != b.to_bits()));
                    out.copy_from_slice(input);
                    continue;
                }
                Node::Var(variable) => {
                    self.has_changed[position] =
                        refill(out, parameters[variable as usize - self.inputs], is_new);
                    continue;
                }
                Node::Const(value) => {
                    self.has_changed[position] = refill(out, value, is_new);
                    continue;
                }
                Node::Op(op) => op,
            };
            self.has_changed[position] =
                self.arguments[position][..op.arity()].iter().any(|&argument| self.has_changed[argument]);
            if !self.has_changed[position] {
                continue;
            }
            let [a, b, c] = self.arguments[position].map(|argument| &known[argument][..count]);
            match op {
                _ if self.is_uniform[position] => out.fill(op.value([a[0], b[0], c[0]])),
                Op::Add => each_row(out, |row| a[row] + b[row]),
                Op::Sub => each_row(out, |row| a[row] - b[row]),
                Op::Mul => each_row(out, |row| a[row] * b[row]),
                Op::Div => each_row(out, |row| a[row] / b[row]),
                Op::Neg => each_row(out, |row| -a[row]),
                Op::Exp => each_row(out, |row| a[row].exp()),
                Op::Pow if self.nodes[position - 1] == Node::Const(2.0) => {
                    each_row(out, |row| a[row] * a[row])
                }
                _ => each_row(out, |row| op.value([a[row], b[row], c[row]])),
            }
        }
    }

    /// Carries the adjoint of the operator at `position` down to its wanted arguments.
    fn backward(&mut self, op: Op, position: usize, count: usize) {
        let (below, above) = self.adjoints.split_at_mut(position);
        let from = &above[0][..count];
        let own = &self.values[position][..count];
        let arguments = &self.arguments[position][..op.arity()];
        let [a, b, c] = self.arguments[position].map(|argument| &self.values[argument][..count]);
        for (index, &argument) in arguments.iter().enumerate().filter(|(_, at)| self.is_wanted[**at]) {
            let out = &mut below[argument][..count];
            let partial = |row: usize| op.partials([a[row], b[row], c[row]], own[row])[index];
            match (op, index) {
                (Op::Add, _) | (Op::Sub, 0) => out.copy_from_slice(from),
                (Op::Sub | Op::Neg, _) => each_row(out, |row| -from[row]),
                (Op::Mul, 0) => each_row(out, |row| from[row] * b[row]),
                (Op::Mul, _) => each_row(out, |row| from[row] * a[row]),
                (Op::Div, 0) => each_row(out, |row| from[row] / b[row]),
                (Op::Div, _) => each_row(out, |row| -from[row] * own[row] / b[row]),
                (Op::Exp, _) => each_row(out, |row| from[row] * own[row]),
                (Op::Pow, 0) if self.nodes[position - 1] == Node::Const(2.0) => {
                    each_row(out, |row| 2.0 * from[row] * a[row])
                }
                _ if self.is_uniform[position] => {
                    let partial = partial(0);
                    each_row(out, |row| from[row] * partial);
                }
                _ => each_row(out, |row| from[row] * partial(row)),
            }
        }
    }
}

/// Gives `out` one `value` on every row, unless it has that and is not new. It says whether it had to.
fn refill(out: &mut [f64], value: f64, is_new: bool) -> bool {
    let has_changed = is_new || out[0].to_bits() != value.to_bits();
    if has_changed {
        out.fill(value);
    }
    has_changed
}

#[inline(always)]
fn each_row(out: &mut [f64], value: impl Fn(usize) -> f64) {
    out.iter_mut().enumerate().for_each(|(row, out)| *out = value(row));
}

#[cfg(test)]
mod tests {
    use evolute_core::conformance::random_expr;
    use evolute_core::{Node, Op, Rng, reference};

    use crate::{Curve, Evaluator, Variable};

    #[test]
    fn it_agrees_with_the_reference() {
        let mut rng = Rng::stream(0, &[]);
        let mut compared = 0;
        for _ in 0..400 {
            let size = 2 + rng.below(14);
            let expr = random_expr(&mut rng, size, Op::ALL, 3);
            let inputs = [Vec::from_iter((0..70).map(|_| rng.uniform(0.1, 0.9)))];
            let parameters = [rng.uniform(0.1, 2.0), rng.uniform(-2.0, 2.0)];
            let curve = Curve::Formula(expr.clone());
            let mut evaluator = Evaluator::new(&curve, 1);
            // What an earlier run left must not show.
            let earlier = [parameters[0], *rng.pick(&[parameters[1], 0.5])];
            evaluator.run(&inputs, rng.pick(&[3..67, 0..64, 0..9]).clone(), &earlier, &[Variable::new(1)]);
            evaluator.run(&inputs, 3..70, &parameters, &[2, 0].map(Variable::new));
            for row in [0, 66] {
                let point = [inputs[0][row + 3], parameters[0], parameters[1]];
                let value = reference::value(&expr, &point);
                let derivatives = reference::derivatives(&expr, &point);
                if !value.is_finite() || derivatives.iter().any(|slope| !slope.is_finite()) {
                    continue;
                }
                assert!((evaluator.values[row] - value).abs() <= 1e-9 * value.abs(), "{expr:?}");
                for (index, variable) in [2, 0].into_iter().enumerate() {
                    let nodes = expr.nodes().iter().zip(&derivatives);
                    let parts =
                        nodes.filter(|(node, _)| **node == Node::Var(variable)).map(|(_, part)| *part);
                    let error = evaluator.slopes(index)[row] - parts.clone().sum::<f64>();
                    assert!(error.abs() <= 1e-9 * parts.map(f64::abs).sum::<f64>(), "{expr:?}");
                    compared += usize::from(evaluator.slopes(index)[row] != 0.0);
                }
            }
        }
        assert!(compared > 200, "{compared}");
    }
}
