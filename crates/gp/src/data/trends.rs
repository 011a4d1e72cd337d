//! Whether a formula rises, falls or stays positive over the box that the inputs' ranges span.
//!
//! The search samples lines through the box. The finish samples more, and then tries for a proof, by
//! halving the box until interval arithmetic bounds the formula or its slope on every piece.

use std::collections::VecDeque;
use std::ops::Range;

use evolute_core::{
    Algebra, Backend, BackendError, Expr, Interval, Lowered, Node, OwnedData, Precision, Program, Rng,
    reference,
};

use super::inputs;
use crate::config::Trend;

/// The points on a line. They come in close pairs, which show a wiggle between two far ones.
const POINTS: usize = 24;
/// The lines for each trend, in the search and in the finish.
const LINES: [usize; 2] = [40, 320];
const IN_SEARCH: usize = 0;
const IN_FINISH: usize = 1;
/// The pieces that a proof may look at.
const MOST_PIECES: usize = 600;

impl Trend {
    /// The column, and the sign that the slope must have.
    fn direction(self) -> Option<(usize, f64)> {
        match self {
            Trend::Rising(column) => Some((column, 1.0)),
            Trend::Falling(column) => Some((column, -1.0)),
            Trend::Positive => None,
        }
    }

    fn holds_on(self, line: &[f64]) -> bool {
        let values = line.iter().copied().filter(|value| !value.is_nan());
        let Some((_, sign)) = self.direction() else { return values.into_iter().all(|value| value > 0.0) };
        let allowed = |(a, b): (f64, f64)| sign * (b - a) >= -1e-13 * a.abs().min(b.abs()) || a == b;
        values.clone().zip(values.skip(1)).all(allowed)
    }
}

/// The user's trends, with the places at which they are checked.
pub(crate) struct Trends {
    trends: Vec<Trend>,
    /// For the search and for the finish, the columns of the points of each trend's lines in turn.
    lines: [Vec<Vec<f64>>; 2],
    /// The box, once for each combination of groups that the rows have.
    boxes: Vec<Vec<Interval>>,
}

impl Trends {
    /// The `indicators` of groups take only values that they have together on some row.
    pub fn new(trends: &[Trend], rows: &OwnedData, ranges: &[Interval], indicators: Range<usize>) -> Self {
        if trends.is_empty() {
            return Self { trends: Vec::new(), lines: Default::default(), boxes: Vec::new() };
        }
        let mut rng = Rng::stream(0, &[]);
        let mut boxes = Vec::new();
        for row in 0..if indicators.is_empty() { 1 } else { rows.count() } {
            let mut fixed = ranges.to_vec();
            indicators.clone().for_each(|at| fixed[at] = Interval::around([rows.columns[at][row]]));
            if !boxes.contains(&fixed) {
                boxes.push(fixed);
            }
        }
        let lines = LINES.map(|count| points_on_lines(trends, count, rows, &boxes, &mut rng));
        Self { trends: trends.to_vec(), lines, boxes }
    }

    /// For each formula, whether it keeps every trend on the search's lines.
    pub fn sample(&self, exprs: &[Expr], cpu: &dyn Backend) -> Result<Vec<bool>, BackendError> {
        self.hold_on(IN_SEARCH, exprs, cpu)
    }

    /// For each trend whether it is proved, or nothing if `expr` is seen to break one.
    pub fn judge(&self, expr: &Expr, cpu: &dyn Backend) -> Option<Vec<bool>> {
        if !self.hold_on(IN_FINISH, std::slice::from_ref(expr), cpu).ok()?[0] {
            return None;
        }
        self.trends.iter().map(|trend| self.prove(*trend, &Lowered::inline(expr).expr)).collect()
    }

    fn hold_on(&self, stage: usize, exprs: &[Expr], cpu: &dyn Backend) -> Result<Vec<bool>, BackendError> {
        if self.trends.is_empty() {
            return Ok(vec![true; exprs.len()]);
        }
        let columns: Vec<&[f64]> = self.lines[stage].iter().map(Vec::as_slice).collect();
        let programs: Vec<Program> = exprs.iter().map(Program::compile).collect();
        let values = cpu.evaluate(&programs, &columns, columns[0].len(), Precision::F64)?;
        let holds = |values: &[f64]| {
            let mut lines = values.chunks(POINTS).enumerate();
            lines.all(|(line, values)| self.trends[line / LINES[stage]].holds_on(values))
        };
        Ok(values.chunks(columns[0].len()).map(holds).collect())
    }

    /// Whether there is a proof, or nothing if the search for one meets a point against it.
    fn prove(&self, trend: Trend, expr: &Expr) -> Option<bool> {
        let (bounded, least) = match trend.direction() {
            None => (expr.clone(), f64::MIN_POSITIVE),
            Some((column, _)) if expr.variables().all(|read| read != column) => return Some(true),
            Some((column, sign)) => {
                let slope = expr.derivative(column).unwrap_or(Expr::constant(0.0));
                if slope.holds_nan() {
                    return Some(false);
                }
                (Algebra::default().simplify(&(slope * sign)), 0.0)
            }
        };
        let read = inputs::read_by([expr]);
        let mut pieces: VecDeque<_> = self.boxes.iter().map(|whole| (whole.clone(), 0)).collect();
        for _ in 0..MOST_PIECES + self.boxes.len() {
            let Some((piece, turn)) = pieces.pop_front() else {
                // A slope says nothing of a jump.
                let jumps = expr
                    .nodes()
                    .iter()
                    .any(|node| matches!(node, Node::Op(op) if op.properties().monotonicity.jumps()));
                return Some(trend == Trend::Positive || !jumps);
            };
            let bounds = Interval::of(expr, &piece).and_then(|_| Interval::of(&bounded, &piece));
            if bounds.is_some_and(|bounds| bounds.low >= least) {
                continue;
            }
            let middle: Vec<f64> = piece.iter().map(|range| range.low.midpoint(range.high)).collect();
            if reference::value(&bounded, &middle) < least && reference::value(expr, &middle).is_finite() {
                return None;
            }
            let mut turns = (turn..turn + read.len()).map(|turn| (turn, read[turn % read.len()]));
            let Some((turn, at)) = turns.find(|&(_, at)| piece[at].low < piece[at].high) else { break };
            let mut lower = piece.clone();
            lower[at].high = middle[at];
            let mut upper = piece;
            upper[at].low = middle[at];
            pieces.extend([(lower, turn + 1), (upper, turn + 1)]);
        }
        Some(false)
    }
}

/// The columns of the points on `count` lines for each trend in turn. A line runs along the trend's column. For a
/// trend that has none, it is as many separate points.
fn points_on_lines(
    trends: &[Trend],
    count: usize,
    rows: &OwnedData,
    boxes: &[Vec<Interval>],
    rng: &mut Rng,
) -> Vec<Vec<f64>> {
    let mut columns = vec![Vec::new(); boxes[0].len()];
    for trend in trends {
        for line in 0..count {
            let ranges = &boxes[line / 4 % boxes.len()];
            let mut point = Vec::new();
            for step in 0..POINTS {
                if step == 0 || *trend == Trend::Positive {
                    point = some_point(line, rows, ranges, rng);
                }
                if let Some((column, _)) = trend.direction() {
                    point[column] = along(ranges[column], step, point[column], rng);
                }
                for (column, value) in columns.iter_mut().zip(&point) {
                    column.push(*value);
                }
            }
        }
    }
    columns
}

/// A row, a corner of the box, or any point in it, according to the line's number.
fn some_point(line: usize, rows: &OwnedData, ranges: &[Interval], rng: &mut Rng) -> Vec<f64> {
    let row = rng.below(rows.count());
    let value = |(range, column): (&Interval, &Vec<f64>)| match line % 4 {
        0 => column[row].clamp(range.low, range.high),
        1 => *rng.pick(&[range.low, range.high]),
        _ => range.low + rng.uniform(0.0, 1.0) * (range.high - range.low),
    };
    ranges.iter().zip(&rows.columns).map(value).collect()
}

/// The place of a line's point, after one at `last`. The first and the last are the ends of the range.
fn along(range: Interval, step: usize, last: f64, rng: &mut Rng) -> f64 {
    let gap = (range.high - range.low) / (POINTS / 2 - 2) as f64;
    match step {
        0 => range.low,
        _ if step == POINTS - 1 => range.high,
        _ if step == POINTS - 2 => range.high - 1e-3 * gap,
        _ if step % 2 == 1 => last + 1e-3 * gap,
        _ => range.low + gap * ((step / 2 - 1) as f64 + rng.uniform(0.002, 0.997)),
    }
}
