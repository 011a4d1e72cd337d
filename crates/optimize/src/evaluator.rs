//! The values of formulas on a whole population, through any backend.
//!
//! A stage runs once for a block of points, on all of their rows together. So vectors run along a
//! loop as well as across the population, and are full even for 10 points.

use std::borrow::Cow;

use evolute_core::{Backend, BackendError, Halt, Op, Precision, Program, Stage, StageInput, Stages};
use rayon::prelude::*;

/// A block of points has this many table entries: what stays in a core's cache, and what fills a GPU.
const CPU_BLOCK: usize = 1 << 12;
const GPU_BLOCK: usize = 1 << 23;
/// A stage outside the loops has one row for each point, and fewer would leave its vectors empty.
const LEAST_POINTS: usize = 32;
/// Fewer blocks than this are not worth waking a thread for.
const TASK: usize = 4;

/// `Evaluator` holds compiled [`Stages`], and the backend that runs them.
pub struct Evaluator {
    stages: Stages,
    /// Each stage has these: its program, and for each column whether its cells follow one another.
    compiled: Vec<(Program, Vec<bool>)>,
    backend: Box<dyn Backend>,
    /// These are the points in a block, and the least blocks in a task.
    block: usize,
    task: usize,
}

impl Evaluator {
    /// Compiles `stages`.
    pub fn new(stages: Stages, backend: Box<dyn Backend>) -> Self {
        let is_run = |column: &StageInput| match column {
            StageInput::Cells(cells) => cells.is_sorted_by(|a, b| a + 1 == *b),
            StageInput::Numbers(_) => false,
        };
        let compile =
            |stage: &Stage| (Program::sharing(&stage.body), stage.columns.iter().map(is_run).collect());
        let entries: usize =
            stages.stages.iter().map(|stage| stage.rows() * stage.columns.len().max(1)).sum();
        let entries = entries.max(1);
        let (block, task) = if backend.is_host() {
            ((CPU_BLOCK / entries).max(LEAST_POINTS.min(GPU_BLOCK / 16 / entries)), TASK)
        } else {
            (GPU_BLOCK / entries, usize::MAX)
        };
        Self {
            compiled: stages.stages.iter().map(compile).collect(),
            stages,
            backend,
            block: block.max(1),
            task,
        }
    }

    /// Returns the backend that the formulas run on.
    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    /// Returns a column for each formula, of its values at `points`.
    pub fn evaluate(&self, points: &[f64]) -> Result<Vec<Vec<f64>>, BackendError> {
        self.evaluate_until(points, &Halt::default())
    }

    /// Evaluates the first of the `points`: as many as there is time for before `halt`, and at least one.
    pub fn evaluate_until(&self, points: &[f64], halt: &Halt) -> Result<Vec<Vec<f64>>, BackendError> {
        let block = self.block * self.stages.variables;
        if points.len() <= block {
            return self.run(points);
        }
        let run = |(index, points): (usize, &[f64])| (index == 0 || !halt.is_due()).then(|| self.run(points));
        let blocks: Vec<_> = points.par_chunks(block).enumerate().with_min_len(self.task).map(run).collect();
        let blocks = blocks.into_iter().map_while(|block| block).collect::<Result<Vec<_>, _>>()?;
        let column = |output: usize| blocks.iter().flat_map(|block| &block[output]).copied().collect();
        Ok((0..self.stages.outputs.len()).map(column).collect())
    }

    fn run(&self, points: &[f64]) -> Result<Vec<Vec<f64>>, BackendError> {
        let Stages { variables, stages, outputs } = &self.stages;
        let count = points.len() / variables;
        // The cells past the variables, point by point.
        let width: usize = stages.iter().map(|stage| stage.ends.len()).sum();
        let mut later = vec![0.0; count * width];
        let mut filled = 0;
        for (stage, (program, runs)) in stages.iter().zip(&self.compiled) {
            let rows = stage.rows();
            let gather = |(column, &is_run): (&StageInput, &bool)| match column {
                StageInput::Numbers(numbers) => Cow::Owned(numbers.repeat(count)),
                StageInput::Cells(cells) if (cells[0] as usize) < *variables => {
                    gather(points, *variables, cells, 0, is_run)
                }
                StageInput::Cells(cells) => gather(&later, width, cells, *variables, is_run),
            };
            let mut values = Vec::new();
            if rows * count > 0 {
                let columns: Vec<Cow<'_, [f64]>> = stage.columns.iter().zip(runs).map(gather).collect();
                let columns: Vec<&[f64]> = columns.iter().map(AsRef::as_ref).collect();
                values = self.backend.evaluate(
                    std::slice::from_ref(program),
                    &columns,
                    count * rows,
                    Precision::F64,
                )?;
            }
            for (point, cells) in later.chunks_exact_mut(width).enumerate() {
                let values = &values[point * rows..];
                let mut start = 0;
                for (cell, &end) in cells[filled..].iter_mut().zip(&stage.ends) {
                    *cell = join(stage, &values[start..end as usize]);
                    start = end as usize;
                }
            }
            filled += stage.ends.len();
        }
        let column =
            |&cell: &u32| later.chunks_exact(width).map(|cells| cells[cell as usize - variables]).collect();
        Ok(outputs.iter().map(column).collect())
    }
}

/// Returns those `cells` of each row of `source`, whose `width` cells are numbered from `first`.
fn gather<'a>(source: &'a [f64], width: usize, cells: &[u32], first: usize, is_run: bool) -> Cow<'a, [f64]> {
    if is_run && cells.len() == width {
        return Cow::Borrowed(source);
    }
    let mut column = Vec::with_capacity(source.len() / width * cells.len());
    for row in source.chunks_exact(width) {
        if is_run && cells.len() > 1 {
            column.extend_from_slice(&row[cells[0] as usize - first..][..cells.len()]);
        } else {
            column.extend(cells.iter().map(|&cell| row[cell as usize - first]));
        }
    }
    Cow::Owned(column)
}

fn join(stage: &Stage, values: &[f64]) -> f64 {
    if stage.join != Op::Add {
        return values.iter().fold(stage.identity(), |joined, &value| stage.join.value([joined, value, 0.0]));
    }
    // Four chains of additions, which the compiler makes vectors of.
    let (fours, rest) = values.as_chunks::<4>();
    let [a, b, c, d] =
        fours.iter().fold([0.0; 4], |sums, four| std::array::from_fn(|at| sums[at] + four[at]));
    rest.iter().fold((a + c) + (b + d), |sum, value| sum + value)
}
