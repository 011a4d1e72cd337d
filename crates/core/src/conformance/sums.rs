//! The fused sums, against two float64 passes over the backend's own values, which the other
//! checks hold to the reference.

use super::programs::batch;
use super::{Effort, Suite, compile, describe, given_loss, random_columns, row_of, slices};
use crate::{Data, Expr, Loss, Op, Rng, Scaling};

pub(super) fn check(suite: &Suite<'_>) -> Result<(), String> {
    for &(rows, count) in suite.shapes() {
        let mut rng = Rng::stream(3, &[rows as u64]);
        let mut columns = random_columns(&mut rng, 4, rows);
        columns[3][rows - 1] = 0.0;
        let [a, b, _, d] = [0, 1, 2, 3].map(Expr::variable);
        let mut exprs = batch(&mut rng, count);
        // Far from zero for its spread; constant; infinite on the last row alone; infinite on padding of zeros.
        exprs.extend([a.clone() + 4096.0, Expr::constant(3.0), a / d, b.apply(Op::Log, &[])]);
        let target: Vec<f64> = (0..rows)
            .map(|row| suite.precision.round(100.0 + 3.0 * columns[0][row] + rng.normal()))
            .collect();
        let weights: Vec<f64> = (0..rows).map(|_| rng.uniform(0.1, 50.0)).collect();
        for weights in [None, Some(&weights[..])] {
            compare(suite, &exprs, &columns, &target, weights)?;
        }
        let probabilities: Vec<f64> = (0..rows).map(|_| *rng.pick(&[0.0, 1.0, 0.25])).collect();
        // Sure of itself, and wrong on half the rows.
        exprs.push(Expr::variable(0) * 1e6);
        let data = Data {
            columns: &slices(&columns),
            target: &probabilities,
            weights: Some(&weights),
            loss: &Loss::Logistic,
        };
        // A loss that needs a function which is turned off is worked out from another processor's values.
        let turned_off = suite.backend.inexact_functions(suite.precision);
        if !turned_off.contains(&Op::Exp) && !turned_off.contains(&Op::Log) {
            compare_losses(suite, &exprs, &columns, data)?;
        }
        if !turned_off.contains(&Op::Sqrt) {
            compare_losses(suite, &exprs, &columns, Data { loss: &given_loss(), ..data })?;
        }
        if rows == 65 && suite.effort > Effort::SelfTest {
            for factor in [2f64.powi(80), 2f64.powi(-70)] {
                let target: Vec<f64> = target.iter().map(|y| y * factor).collect();
                compare(suite, &[Expr::variable(0) * factor], &columns, &target, None)?;
            }
            compare(suite, &[Expr::constant(3.0)], &[], &target, None)?;
            compare(suite, &[], &columns, &target, None)?;
        }
    }
    Ok(())
}

fn compare_losses(
    suite: &Suite<'_>,
    exprs: &[Expr],
    columns: &[Vec<f64>],
    data: Data<'_>,
) -> Result<(), String> {
    let rows = data.target.len();
    let weights = data.weights.expect("the caller gives weights");
    let losses = suite.backend.load(data, suite.precision).and_then(|scorer| scorer.losses(&compile(exprs)));
    let losses = losses.map_err(|error| error.to_string())?;
    let slack = 500.0 * suite.precision.epsilon() + 4.0 * rows as f64 * f64::EPSILON;
    for (index, values) in suite.evaluate(exprs, columns, rows)?.iter().enumerate() {
        let expand =
            |row| data.loss.expand(values[row], data.target[row], &row_of(columns, row), suite.precision);
        let each = (0..rows).map(|row| weights[row] * expand(row).value);
        let got = losses[index];
        let total = each.sum::<f64>();
        let expected = total / weights.iter().sum::<f64>();
        let overflowed = got == f64::INFINITY && !total.lt(&(suite.precision.largest() / 4.0));
        if !(overflowed || (got - expected).abs() / (0.1 + expected) <= slack) {
            let text = describe(&exprs[index]);
            return Err(format!("{text} on {rows} rows has the loss {got:e}, not {expected:e}"));
        }
    }
    Ok(())
}

fn compare(
    suite: &Suite<'_>,
    exprs: &[Expr],
    columns: &[Vec<f64>],
    target: &[f64],
    weights: Option<&[f64]>,
) -> Result<(), String> {
    let rows = target.len();
    let programs = compile(exprs);
    let scorer = suite
        .backend
        .load(Data { columns: &slices(columns), target, weights, loss: &Loss::Squared }, suite.precision)
        .map_err(|error| error.to_string())?;
    let losses = scorer.losses(&programs).map_err(|error| error.to_string())?;
    let scalings = scorer.scalings(&programs).map_err(|error| error.to_string())?;
    if (losses.len(), scalings.len()) != (exprs.len(), exprs.len()) {
        return Err(format!(
            "{} losses and {} scalings for {} programs",
            losses.len(),
            scalings.len(),
            exprs.len()
        ));
    }
    if let Some(last) = programs.len().checked_sub(1)
        && (scorer.losses(&programs[last..]) != Ok(vec![losses[last]])
            || scorer.scalings(&programs[last..]) != Ok(vec![scalings[last]]))
    {
        return Err(format!("on {rows} rows a program's sums depend on the rest of its batch"));
    }
    let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
    let total: f64 = (0..rows).map(weight).sum();
    let mean =
        |term: &dyn Fn(usize) -> f64| (0..rows).map(|row| weight(row) * term(row)).sum::<f64>() / total;
    let slack = 500.0 * suite.precision.epsilon() + 4.0 * rows as f64 * f64::EPSILON;
    let centre = mean(&|row| target[row]);
    let variance = mean(&|row| (target[row] - centre).powi(2));
    for (index, values) in suite.evaluate(exprs, columns, rows)?.iter().enumerate() {
        let fault = |what: String| {
            Err(format!(
                "{} on {rows} rows (weights: {}): {what}",
                describe(&exprs[index]),
                weights.is_some()
            ))
        };
        let loss = losses[index];
        let Scaling { scale, offset, loss: scaled_loss } = scalings[index];
        if !values.iter().all(|value| value.is_finite()) {
            if loss != f64::INFINITY || scaled_loss != f64::INFINITY {
                return fault(format!("not finite, but the losses are {loss} and {scaled_loss}"));
            }
            continue;
        }
        let largest = values.iter().fold(0.0, |most, value| value.abs().max(most));
        if largest / centre.abs() > suite.precision.largest().powf(0.25) {
            continue; // The squares may overflow.
        }
        let expected = mean(&|row| (values[row] - target[row]).powi(2));
        if !((loss - expected).abs() / expected).le(&slack) {
            return fault(format!("the loss is {loss:e}, not {expected:e}"));
        }
        let average = mean(&|row| values[row]);
        let spread = mean(&|row| (values[row] - average).powi(2));
        let constant = values.iter().all(|value| *value == values[0]);
        if !constant
            && spread
                < (100.0 * suite.precision.epsilon() * average).powi(2)
                    + suite.precision.smallest_normal().sqrt()
        {
            continue; // The variation is lost in rounding or underflow.
        }
        let best_scale = if constant {
            0.0
        } else {
            mean(&|row| (values[row] - average) * (target[row] - centre)) / spread
        };
        let best = variance - best_scale * best_scale * spread;
        let reached = mean(&|row| (offset + scale * values[row] - target[row]).powi(2));
        let rounding = 8.0 * f64::EPSILON * (centre.abs() + (scale * largest).abs());
        let tolerance = slack * variance + rounding * (rounding + variance.sqrt());
        if !((scaled_loss - best).abs() <= tolerance && (reached - best).abs() <= tolerance) {
            return fault(format!(
                "scaling claims {scaled_loss:e} and reaches {reached:e}, but the best is {best:e}"
            ));
        }
    }
    Ok(())
}
