//! Whether a formula blows up between neighbouring rows, where no loss would show it.

use evolute_core::{Expr, Interval, OwnedData};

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
