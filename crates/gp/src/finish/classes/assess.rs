//! The loss and the accuracy of a classifier, on every row.

use evolute_core::{BackendError, Data, Expr, Observations, Precision, Program, softmax_log_loss};

use crate::data::Blocks;
use crate::finish::Solution;
use crate::job::Job;

/// The classifier with these `parts`, measured on `data`.
pub(super) fn assess(
    parts: Vec<Expr>,
    data: Observations<'_>,
    classes: usize,
    job: &Job<'_>,
) -> Result<Solution, BackendError> {
    let blocks = Blocks::new(data, &parts, classes, &job.overtime);
    let programs: Vec<Program> = parts.iter().map(|part| Program::compile(&blocks.narrowed(part))).collect();
    let mut loss = 0.0;
    let mut errors = 0.0;
    for (share, means) in blocks.map(|block| means(&programs, block, classes, job)) {
        let (block_loss, block_errors) = means?;
        loss += share * block_loss;
        errors += share * block_errors;
    }
    let cost = job.settings.rules.costs.of(&job.settings.genome.nodes_of_all(&parts));
    Ok(Solution { parts, cost, loss, accuracy: Some(1.0 - errors), ..Solution::default() })
}

/// The weighted mean loss on `block`, and the weighted share of its rows that are classified wrongly.
fn means(
    programs: &[Program],
    block: Data<'_>,
    classes: usize,
    job: &Job<'_>,
) -> Result<(f64, f64), BackendError> {
    let rows = block.target.len();
    let values = job.cpu.evaluate(programs, block.columns, rows, Precision::F64)?;
    let mut scores = vec![0.0; classes];
    let mut probabilities = vec![0.0; classes];
    let mut loss = 0.0;
    let mut wrong = 0.0;
    let mut total = 0.0;
    for (row, &label) in block.target.iter().enumerate() {
        let label = label as usize;
        let weight = block.weights.map_or(1.0, |weights| weights[row]);
        // Of two classes the first has no formula, and its score stays 0.
        for (score, part) in scores.iter_mut().skip(classes - programs.len()).zip(values.chunks(rows)) {
            *score = part[row];
        }
        let likeliest = (0..classes).rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b]));
        loss += weight * softmax_log_loss(&scores, label, &mut probabilities);
        wrong += weight * f64::from(likeliest != Some(label));
        total += weight;
    }
    Ok((loss / total, wrong / total))
}
