//! The two enumerated terms that together make a fit exact, found by meeting in the middle.
//!
//! Take a fit's columns and its residual out of two such terms, and what is left of them is parallel. So each term is
//! reduced to the direction of what is left, and sorting brings the two side by side. That tries every pair for the cost
//! of a few screenings, and no imitation can lead it astray. It needs data that are exact to about ten digits.

use evolute_core::{BackendError, Expr, Op, Outer, Precision, Program, Rng};

use super::scan::multipliers;
use super::{Effort, Goal, Projection, Sample, Scan};
use crate::config::TUNING;

/// The rows that are used beyond one for each column of the fit.
const SPARE_ROWS: usize = 8;
/// Each term is compared with so many that follow it in order.
const NEIGHBOURS: usize = 4;
/// A pair is tried if it seems to leave less than this share of the residual's squares.
const MOST_UNEXPLAINED: f64 = 1e-11;
/// Below this share, the penalties decide.
const LEAST_UNEXPLAINED: f64 = 1e-17;
/// Two terms are the same one if their parts along the residual differ by less than this share.
const SAME: f64 = 1e-6;

/// What is left of a term, scaled so that its part along one random direction is 1.
#[derive(Clone, Copy)]
struct Point {
    /// Its parts along two more random directions.
    across: [f64; 2],
    /// Its part along the residual.
    along: f64,
    scan: u16,
    operands: [u16; 2],
}

/// The pairs of terms of `scans` that seem to explain all that `fit` leaves of `goal`, from the likeliest on.
pub(super) fn exact_pairs(
    scans: &[Scan<'_>],
    fit: &Projection,
    goal: &Goal,
    sample: &Sample<'_>,
    effort: &mut Effort,
) -> Result<Vec<[Expr; 2]>, BackendError> {
    let rows = (fit.basis().len() + SPARE_ROWS).min(sample.screened_rows()) / 2 * 2;
    let Some(directions) = directions(fit, rows) else { return Ok(Vec::new()) };
    let mut points = Vec::with_capacity(scans.iter().map(Scan::count).sum());
    for (index, scan) in scans.iter().enumerate() {
        let multipliers = multipliers(goal, scan.factor, sample, rows)?;
        let weighted = |row: usize| directions.each_ref().map(|direction| direction[row] * multipliers[row]);
        add_points(
            (index, scan),
            &Vec::from_iter((0..rows).map(weighted)),
            goal.is_product(),
            sample,
            &mut points,
        )?;
        let count = scan.count();
        let is_plain = scan.outer == Outer::Plain && !goal.is_product();
        let per_fit = TUNING.sparse.paired_per_fit[usize::from(!is_plain)];
        effort.screened += count as u64;
        effort.work += TUNING.sparse.work_per_scan + count as f64 / per_fit;
    }
    // Each key is the bits of a float32 in their order, and then a place, since numbers sort far sooner than points.
    let key =
        |(place, point): (usize, &Point)| u64::from((point.across[0] as f32).to_bits()) << 32 | place as u64;
    let mut order = Vec::from_iter(points.iter().enumerate().map(key));
    order.sort_unstable();
    let sorted = Vec::from_iter(order.into_iter().map(|key| points[key as u32 as usize]));

    let penalty = |point: &Point| scans[usize::from(point.scan)].penalty(point.operands.map(usize::from));
    let mut pairs = Vec::new();
    for (place, first) in sorted.iter().enumerate() {
        for second in sorted[place + 1..].iter().take(NEIGHBOURS) {
            let along = first.along - second.along;
            let across =
                (first.across[0] - second.across[0]).powi(2) + (first.across[1] - second.across[1]).powi(2);
            if across < MOST_UNEXPLAINED * along * along && along.abs() > SAME * (1.0 + first.along.abs()) {
                let unexplained = (across / (along * along)).max(LEAST_UNEXPLAINED);
                pairs.push((unexplained * penalty(first) * penalty(second), [first, second]));
            }
        }
    }
    pairs.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    let term = |point: &Point| scans[usize::from(point.scan)].term(point.operands.map(usize::from), 0.0);
    Ok(pairs.iter().take(TUNING.sparse.confirmed_terms).map(|(_, pair)| pair.map(term)).collect())
}

/// The residual of `fit` on its first so many `rows`, and three random directions. All are orthonormal, and orthogonal to
/// its columns there.
fn directions(fit: &Projection, rows: usize) -> Option<[Vec<f64>; 4]> {
    let mut projection = Projection::new(vec![0.0; rows]);
    for vector in fit.basis() {
        projection.push(&vector[..rows]);
    }
    let rng = &mut Rng::stream(0, &[]);
    let mut random = || Vec::from_iter((0..rows).map(|_| rng.normal()));
    let is_new = projection.push(&fit.residual()[..rows]) && (0..3).all(|_| projection.push(&random()));
    if is_new { projection.basis().last_chunk().cloned() } else { None }
}

/// Adds to `points` one for each finite term of the scan that has this `index`. `directions` has them row by row.
fn add_points(
    (index, scan): (usize, &Scan<'_>),
    directions: &[[f64; 4]],
    in_logs: bool,
    sample: &Sample<'_>,
    points: &mut Vec<Point>,
) -> Result<(), BackendError> {
    let rows = directions.len();
    let outer = scan.outer_of(Expr::variable(0));
    let outer =
        if in_logs { (outer.apply(Op::Abs, &[]) + f64::MIN_POSITIVE).apply(Op::Log, &[]) } else { outer };
    let program = (outer.size() > 1).then(|| [Program::compile(&outer)]);
    let rights =
        Vec::from_iter((0..scan.right.count()).flat_map(|right| &scan.right.values(right)[..rows]).copied());
    let mut values = rights.clone();
    for left in 0..scan.left.count() {
        for (values, right) in values.chunks_exact_mut(rows).zip(rights.chunks_exact(rows)) {
            let pairs = values.iter_mut().zip(scan.left.values(left).iter().zip(right));
            match scan.join {
                Op::Add => pairs.for_each(|(value, (a, b))| *value = a + b),
                Op::Sub => pairs.for_each(|(value, (a, b))| *value = a - b),
                Op::Div => pairs.for_each(|(value, (a, b))| *value = a / b),
                _ => pairs.for_each(|(value, (a, b))| *value = a * b),
            }
        }
        if let Some(program) = &program {
            values = sample.cpu.evaluate(program, &[&values], values.len(), Precision::F64)?;
        }
        for (right, values) in values.chunks_exact(rows).enumerate() {
            let [along, unit, first, second] = parts(values, directions);
            let scale = unit.recip();
            if (along * scale).is_finite() {
                let (across, operands) = ([first * scale, second * scale], [left as u16, right as u16]);
                points.push(Point { across, along: along * scale, scan: index as u16, operands });
            }
        }
    }
    Ok(())
}

/// The part of `values` along each of four `directions`. Even and odd rows are summed apart, so that no sum waits.
fn parts(values: &[f64], directions: &[[f64; 4]]) -> [f64; 4] {
    let mut sums = [[0.0; 4]; 2];
    for (values, entries) in values.as_chunks::<2>().0.iter().zip(directions.as_chunks::<2>().0) {
        for row in 0..2 {
            for direction in 0..4 {
                sums[row][direction] += values[row] * entries[row][direction];
            }
        }
    }
    [0, 1, 2, 3].map(|direction| sums[0][direction] + sums[1][direction])
}
