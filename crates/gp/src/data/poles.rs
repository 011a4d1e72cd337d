//! Whether a formula blows up between neighbouring rows, where no loss would show it.

use evolute_core::{Expr, Interval, Node, Op, OwnedData};

use super::inputs;

/// Rows whose neighbours are looked for. The search for them is quadratic.
const MOST_ROWS: usize = 1000;
const NEIGHBOURS: usize = 3;
/// Halvings of a segment before a doubt counts as a pole.
const MOST_HALVINGS: usize = 12;

/// Segments that join rows to their nearest neighbours.
pub(crate) struct Neighbours<'a> {
    rows: &'a OwnedData,
    /// The range of each column over the whole table.
    ranges: &'a [Interval],
}

impl<'a> Neighbours<'a> {
    pub fn new(rows: &'a OwnedData, ranges: &'a [Interval]) -> Self {
        Self { rows, ranges }
    }

    /// True unless interval arithmetic proves `expr` finite, either on the whole box of the data or
    /// along each segment between rows that are neighbours in the columns that it reads.
    pub fn has_pole(&self, expr: &Expr) -> bool {
        if Interval::of(expr, self.ranges).is_some() {
            return false;
        }
        let read = inputs::read_by([expr]);
        let compact = inputs::narrowed(expr, &read);
        let point =
            |row: usize| read.iter().map(|&column| self.rows.columns[column][row]).collect::<Vec<f64>>();
        let mut points: Vec<Vec<f64>> = (0..self.rows.count().min(MOST_ROWS)).map(point).collect();
        points.sort_by(|a, b| a.partial_cmp(b).expect("the data is finite"));
        points.dedup();
        if read.len() <= 1 {
            return points
                .windows(2)
                .any(|pair| !finite_between(&compact, &pair[0], &pair[1], MOST_HALVINGS));
        }
        let scales: Vec<f64> =
            read.iter().map(|&column| (self.ranges[column].high - self.ranges[column].low).recip()).collect();
        let mut distances = Vec::with_capacity(points.len());
        points.iter().any(|from| {
            let distance = |to: &Vec<f64>| {
                from.iter().zip(to).zip(&scales).map(|((a, b), scale)| ((a - b) * scale).powi(2)).sum::<f64>()
            };
            distances.clear();
            distances.extend(points.iter().map(|to| (distance(to), to)));
            // The nearest of all is the row itself.
            let count = NEIGHBOURS.min(distances.len() - 1);
            distances.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0));
            distances[..=count].iter().any(|(_, to)| !finite_between(&compact, from, to, MOST_HALVINGS))
        })
    }
}

/// The roots of the subtrees whose zeros are those of a divisor, and whose signs it hides.
pub(crate) fn hidden_divisors(expr: &Expr) -> Vec<usize> {
    let nodes = expr.nodes();
    let left_of = |root: usize| expr.span(root - 1).start - 1;
    let divisor = |(root, node): (usize, &Node)| match node {
        Node::Op(Op::Div) => Some((root - 1, false)),
        Node::Op(Op::Pow) if expr.constant_at(root - 1)? < 0.0 => Some((root - 2, false)),
        _ => None,
    };
    let mut pending = Vec::from_iter(nodes.iter().enumerate().filter_map(divisor));
    let mut hidden = Vec::new();
    while let Some((root, is_hidden)) = pending.pop() {
        match nodes[root] {
            Node::Op(Op::Abs | Op::Sqrt) => pending.push((root - 1, true)),
            Node::Op(Op::Pow) if expr.constant_at(root - 1).is_some_and(|exponent| exponent > 0.0) => {
                pending.push((root - 2, true))
            }
            Node::Op(Op::Mul) => pending.extend([(left_of(root), is_hidden), (root - 1, is_hidden)]),
            Node::Const(_) => {}
            _ if is_hidden => hidden.push(root),
            _ => {}
        }
    }
    hidden
}

fn finite_between(expr: &Expr, from: &[f64], to: &[f64], halvings: usize) -> bool {
    let inputs: Vec<Interval> = from.iter().zip(to).map(|(&a, &b)| Interval::around([a, b])).collect();
    if Interval::of(expr, &inputs).is_some() {
        return true;
    }
    let middle: Vec<f64> = from.iter().zip(to).map(|(a, b)| a.midpoint(*b)).collect();
    halvings > 0
        && finite_between(expr, from, &middle, halvings - 1)
        && finite_between(expr, &middle, to, halvings - 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{formula, text};

    #[test]
    fn an_abs_or_a_power_hides_the_sign_of_a_divisor() {
        let hidden = |given: &str| {
            let expr = formula(given);
            Vec::from_iter(hidden_divisors(&expr).into_iter().map(|root| text(&expr.subtree(root))))
        };
        assert_eq!(hidden("1/abs(x - 2)"), ["x - 2"]);
        assert_eq!(hidden("y/(3*(x - y)**2)"), ["x - y"]);
        assert_eq!(hidden("abs(x)**(-0.5)"), ["x"]);
        assert!(hidden("abs(y)/(x - 2) + 1/(x**2 + 1)").is_empty());
    }
}
