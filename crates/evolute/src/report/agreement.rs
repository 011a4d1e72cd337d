//! How a model's predictions agree with what was observed.

use evolute_core::Halt;
use minijinja::{Value, context};

use super::predictor::Predictor;
use super::rows::ReportRows;
use crate::Error;
use crate::chart::{Axis, Chart, Ink};

/// A sample would hide the outliers, so this many of the worst rows are always drawn.
const WORST_ROWS: usize = 20;
const CONFIDENCE_BINS: usize = 10;

pub(super) fn of(model: &dyn Predictor, rows: &ReportRows, halt: &Halt) -> Result<Value, Error> {
    let outputs = model.outputs(&rows.features(&rows.examined), halt)?;
    let classes = model.schema().classes.len();
    let observed: Vec<f64> = rows.examined.iter().map(|&row| rows.observed[row]).collect();
    let charts = match classes {
        0 => regression(&model.schema().target, rows, &outputs, &observed),
        _ => classification(classes, &outputs, &observed),
    };
    let examined = outputs.len() / classes.max(1);
    Ok(context! { examined, sampled => rows.sample.len().min(examined), ..charts })
}

/// Draws the predictions and the residuals. `predicted` and `observed` are of the examined rows.
pub(super) fn regression(target: &str, rows: &ReportRows, predicted: &[f64], observed: &[f64]) -> Value {
    let span = rows.span(|row| rows.observed[row]);
    // Over decades, plain differences would show only the largest rows.
    let is_ratio = span.log && rows.is_proportional;
    let residual = |row: usize| observed[row] - predicted[row];
    let misfit = |row: usize| {
        (residual(row) / if is_ratio { observed[row].min(predicted[row].abs()) } else { 1.0 }).abs()
    };
    let mut worst: Vec<usize> = (0..predicted.len()).filter(|&row| predicted[row].is_finite()).collect();
    let undefined = predicted.len() - worst.len();
    if worst.len() > WORST_ROWS {
        worst.select_nth_unstable_by(WORST_ROWS, |&a, &b| misfit(b).total_cmp(&misfit(a)));
    }
    let drawn = || (0..rows.sample.len().min(predicted.len())).chain(worst.iter().take(WORST_ROWS).copied());

    let axis = |kind: &str| span.axis(format!("{kind} {target}"));
    let fit = Chart::new(axis("observed"), axis("predicted"))
        .dots(drawn().map(|row| (observed[row], predicted[row])), Ink::Colour(0))
        .line([(span.low, span.low), (span.high, span.high)], Ink::Guide);
    let (up, level) = if is_ratio {
        (Axis::log("observed / predicted"), 1.0)
    } else {
        (Axis::linear("observed − predicted"), 0.0)
    };
    let height = |row: usize| if is_ratio { observed[row] / predicted[row] } else { residual(row) };
    let residuals = Chart::new(axis("predicted"), up)
        .dots(drawn().map(|row| (predicted[row], height(row))), Ink::Colour(0))
        .line([(span.low, level), (span.high, level)], Ink::Guide);
    // A logarithmic axis has no place for these.
    let off_axis = predicted.iter().filter(|prediction| span.log && **prediction <= 0.0).count();
    context! { fit => fit.svg(), residuals => residuals.svg(), undefined, off_axis }
}

pub(super) fn classification(classes: usize, probabilities: &[f64], observed: &[f64]) -> Value {
    let mut counts = vec![vec![0usize; classes]; classes];
    let mut undefined = 0;
    // The rows, the sum of their confidence, and those that are right.
    let mut bins = [[0.0; 3]; CONFIDENCE_BINS];
    for (row, observed) in probabilities.chunks(classes).zip(observed.iter().map(|&class| class as usize)) {
        let best = (1..classes).fold(0, |best, class| if row[class] > row[best] { class } else { best });
        if row[best].is_nan() {
            undefined += 1;
            continue;
        }
        counts[observed][best] += 1;
        let bin = &mut bins[((row[best] * CONFIDENCE_BINS as f64) as usize).min(CONFIDENCE_BINS - 1)];
        *bin = [bin[0] + 1.0, bin[1] + row[best], bin[2] + f64::from(best == observed)];
    }

    let share =
        |class: usize, total: usize| (total > 0).then(|| percent(counts[class][class] as f64 / total as f64));
    let line = |class: usize| {
        let total: usize = counts[class].iter().sum();
        let cells = counts[class].iter().map(|count| (count, (100 * count).div_ceil(total.max(1))));
        let precision = share(class, counts.iter().map(|line| line[class]).sum());
        context! { cells => cells.collect::<Vec<_>>(), recall => share(class, total), precision }
    };
    let points = bins.iter().filter(|bin| bin[0] > 0.0).map(|[rows, sum, right]| (sum / rows, right / rows));
    let axis = |label| Axis::linear(label).range(0.0, 1.0);
    let calibration = Chart::new(axis("probability of the predicted class"), axis("share that is right"))
        .line([(0.0, 0.0), (1.0, 1.0)], Ink::Guide)
        .line(points.clone(), Ink::Colour(0))
        .dots(points, Ink::Colour(0));
    let confusion: Vec<Value> = (0..classes).map(line).collect();
    context! { confusion, calibration => calibration.svg(), undefined }
}

/// Writes a share as a percentage. Only a share of exactly 1 becomes 100%.
pub(super) fn percent(share: f64) -> String {
    format!("{:.1}%", if share < 1.0 { (100.0 * share).min(99.9) } else { 100.0 })
}
