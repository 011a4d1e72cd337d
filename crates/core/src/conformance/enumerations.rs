//! The part of the suite for an [`Enumerator`]: its best formulas are those that a plain float64 regression finds.

use super::Effort;
use crate::{Enumeration, Enumerator, Op, Operands, Outer, Regressand, Rng, Screened, dot};

/// The most by which a score may be off, as a share of its penalties.
const TOLERANCE: f64 = 2e-3;
const KEPT: usize = 12;

/// Runs the suite. The error describes the first wrong result.
pub fn check_enumeration(enumerator: &dyn Enumerator, effort: Effort) -> Result<(), String> {
    // Each is the rows, the left and the right operands, and the vectors of the basis.
    let shapes: &[[usize; 4]] = match effort {
        Effort::SelfTest => &[[64, 3, 17, 2]],
        Effort::Light => &[[64, 3, 17, 2], [9, 1, 1, 0], [70, 5, 15, 7]],
        Effort::Full => &[[64, 3, 17, 2], [9, 1, 1, 0], [70, 5, 15, 7], [257, 18, 33, 13], [16, 70, 300, 1]],
    };
    let functions = [Op::Sin, Op::Cos, Op::Exp, Op::Log, Op::Sqrt, Op::Tanh].map(Outer::Function);
    for (index, &[rows, lefts, rights, vectors]) in shapes.iter().enumerate() {
        let rng = &mut Rng::stream(index as u64, &[]);
        let [left, right] = [lefts, rights].map(|count| operands(rows, count, index as u64));
        let regressand = regressand(&left, vectors, rng);
        for join in [Op::Add, Op::Sub, Op::Mul, Op::Div] {
            let plain = [Outer::Plain, Outer::Reciprocal].into_iter().chain(functions);
            let logarithms = [(Outer::Plain, Some(0.0)), (Outer::Function(Op::Sin), Some(1.5))];
            for (outer, log_offset) in plain.map(|outer| (outer, None)).chain(logarithms) {
                let enumeration = Enumeration { left: &left, right: &right, join, outer, log_offset };
                let scale = if log_offset.is_some() { " in logs" } else { "" };
                check(enumerator, &enumeration, &regressand).map_err(|fault| {
                    format!(
                        "{outer:?}{scale} of {lefts} by {rights} operands joined by {join:?} on {rows} rows: {fault}"
                    )
                })?;
            }
        }
    }
    Ok(())
}

/// Operands of which a shorter set with the same `seed` is the start. Some have both signs, and some are not finite.
fn operands(rows: usize, count: usize, seed: u64) -> Operands {
    let rng = &mut Rng::stream(seed, &[1]);
    let mut operands = Operands::new(rows);
    for operand in 0..count {
        let mut values = Vec::from_iter((0..rows).map(|_| rng.uniform(0.5, 2.0) as f32));
        match operand % 7 {
            2 => values.iter_mut().for_each(|value| *value *= rng.sign() as f32),
            4 => values[rows - 1] = f32::NAN,
            6 => values.fill(0.0),
            _ => {}
        }
        operands.push(values, rng.uniform(1.0, 1.2) as f32);
    }
    operands
}

/// A regressand whose basis all but holds the square of the first of `operands`, which a difference of sums would lose.
fn regressand(operands: &Operands, vectors: usize, rng: &mut Rng) -> Regressand {
    let rows = operands.rows();
    let multipliers = Vec::from_iter((0..rows).map(|_| rng.uniform(-2.0, 2.0) as f32));
    let mut orthonormal: Vec<Vec<f64>> = Vec::new();
    let hidden = Vec::from_iter((0..rows).map(|_| rng.normal()));
    for index in 0..=vectors {
        let entry = |((value, multiplier), hidden): ((f32, &f32), &f64)| match index {
            _ if index == vectors => hidden + 0.1 * rng.normal(),
            0 => f64::from(value * value * multiplier) + 1e-3 * hidden,
            _ => rng.normal(),
        };
        let mut vector = Vec::from_iter(operands.values(0).zip(&multipliers).zip(&hidden).map(entry));
        for earlier in &orthonormal {
            let overlap = dot(earlier, &vector);
            vector.iter_mut().zip(earlier).for_each(|(value, other)| *value -= overlap * other);
        }
        let length = dot(&vector, &vector).sqrt();
        orthonormal.push(vector.iter().map(|value| value / length).collect());
    }
    let mut basis =
        Vec::from_iter(orthonormal.iter().map(|vector| vector.iter().map(|&x| x as f32).collect()));
    let residual = basis.remove(vectors);
    Regressand { multipliers, basis, residual }
}

pub(super) fn overlap(vector: &[f32], values: &[f64]) -> f64 {
    vector.iter().zip(values).map(|(&entry, value)| f64::from(entry) * value).sum()
}

/// What the orthonormal `vectors` leave of `values`.
pub(super) fn without(mut values: Vec<f64>, vectors: &[Vec<f32>]) -> Vec<f64> {
    for vector in vectors {
        let along = overlap(vector, &values);
        values.iter_mut().zip(vector).for_each(|(value, &entry)| *value -= along * f64::from(entry));
    }
    values
}

/// The score of one formula in float64, unless it must be passed over.
fn score(enumeration: &Enumeration<'_>, regressand: &Regressand, left: usize, right: usize) -> Option<f64> {
    let value = |((a, b), multiplier): ((f32, f32), &f32)| {
        let joined = f64::from(enumeration.join.value([a.into(), b.into(), 0.0]) as f32);
        let value = match enumeration.outer {
            Outer::Plain => joined,
            Outer::Reciprocal => joined.recip(),
            Outer::Function(op) => op.value([joined, 0.0, 0.0]),
        };
        f64::from(*multiplier)
            * enumeration.log_offset.map_or(value, |offset| {
                ((value + f64::from(offset)).abs() + f64::from(f32::MIN_POSITIVE)).ln()
            })
    };
    let pairs = enumeration.left.values(left).zip(enumeration.right.values(right));
    let column = Vec::from_iter(pairs.zip(&regressand.multipliers).map(value));
    let squares = dot(&column, &column);
    let rest = without(column, &regressand.basis);
    let new = dot(&rest, &rest);
    let unexplained = 1.0 - overlap(&regressand.residual, &rest).powi(2) / new;
    let penalty = enumeration.left.penalty(left) * enumeration.right.penalty(right);
    (new > f64::from(Regressand::LEAST_NEW_SHARE) * squares)
        .then(|| unexplained.max(Regressand::LEAST_UNEXPLAINED.into()) * f64::from(penalty))
}

fn check(
    enumerator: &dyn Enumerator,
    enumeration: &Enumeration<'_>,
    regressand: &Regressand,
) -> Result<(), String> {
    let pairs = Vec::from_iter(
        (0..enumeration.left.count())
            .flat_map(|left| (0..enumeration.right.count()).map(move |right| (left, right))),
    );
    let mut expected =
        Vec::from_iter(pairs.iter().filter_map(|&(left, right)| score(enumeration, regressand, left, right)));
    expected.sort_by(f64::total_cmp);
    expected.truncate(KEPT);

    let found = enumerator.screen(enumeration, regressand, KEPT).map_err(|error| error.to_string())?;
    let mut ordered = found.clone();
    Screened::keep_best(&mut ordered, KEPT);
    ordered.dedup();
    if found != ordered || found.len() != expected.len() {
        return Err(format!("{found:?} are not {} different formulas in order", expected.len()));
    }
    for (formula, of_its_rank) in found.iter().zip(expected) {
        let is_near = |score: f64| (score - f64::from(formula.score)).abs() <= TOLERANCE;
        let is_enumerated = pairs.contains(&(formula.left, formula.right));
        let own =
            is_enumerated.then(|| score(enumeration, regressand, formula.left, formula.right)).flatten();
        if !own.is_some_and(is_near) || !is_near(of_its_rank) {
            return Err(format!("{formula:?} should score {own:?}, and the one of its rank {of_its_rank}"));
        }
    }
    Ok(())
}
