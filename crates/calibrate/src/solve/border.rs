//! The fit of the border, for each value of which every block is fitted anew.

use std::ops::Range;

use evolute_core::{Halt, dot};
use rayon::prelude::*;

use super::block::BlockFitter;
use super::levenberg_marquardt::{Domain, Minimiser, Stopping, System};
use super::objective::Objective;
use super::partition::Partition;
use super::triangle::Triangle;

/// One thread takes blocks of about this many rows at a time.
const TASK_ROWS: usize = 2048;
/// The triangles of at most this many tasks are held at once.
const BATCH: usize = 64;
const MAX_STEPS: usize = 300;
const MAX_BLOCK_STEPS: usize = 100;
/// This is all that float64 can show. Past so many blocks, the next tolerance leaves each value within a
/// ten-thousandth of its standard error, and saves a third of the time. A solver's error hides any less.
const FULL_TOLERANCE: f64 = 1e-16;
const MANY_BLOCKS: usize = 500;
const TOLERANCE_OF_MANY: f64 = 1e-10;

/// A solution is a set of values, and the factor of the Jacobian there.
#[derive(Clone, Default)]
pub(crate) struct Solution {
    pub values: Vec<f64>,
    /// It is infinite if the start had no finite loss, and then nothing below is set.
    pub loss: f64,
    /// This is the factor of what the blocks' own values leave of the border's columns.
    pub border: Triangle,
    /// This is the loss and the factor of each block, if blocks have values of their own.
    pub blocks: Vec<(f64, Triangle)>,
    /// This is the Gauss-Newton step of the border from there.
    pub step: Vec<f64>,
    /// It promises this fall in the loss.
    pub remaining_gain: f64,
    /// This says whether a halt left rows out, so that the rest were scaled up to stand for all.
    pub is_partial: bool,
}

/// This is the loss as a function of the border alone.
pub(crate) struct BorderSystem<'a> {
    objective: &'a Objective<'a>,
    partition: &'a Partition,
    /// This ends the fit of each block.
    stopping: Stopping<'a>,
    tasks: Vec<Range<usize>>,
    accepted: Solution,
    trial: Solution,
}

/// This is what a task makes of its blocks.
#[derive(Default)]
struct Part {
    border: Triangle,
    loss: f64,
    own: Vec<f64>,
    blocks: Vec<(f64, Triangle)>,
}

impl<'a> Objective<'a> {
    /// Returns how a final fit ends.
    pub fn to_convergence<'h>(&self, partition: &Partition, halt: &'h Halt) -> Stopping<'h> {
        let has_many = !partition.own.is_empty() && partition.blocks.len() > MANY_BLOCKS;
        let tolerance = if has_many || self.is_trajectory() { TOLERANCE_OF_MANY } else { FULL_TOLERANCE };
        let negligible = partition.blocks.iter().map(|block| self.rounding(&block.cells)).sum();
        Stopping { steps: MAX_STEPS, tolerance, negligible, halt }
    }

    /// Returns the nearest minimum to `values`.
    pub fn minimise(&self, partition: &Partition, values: Vec<f64>, stopping: Stopping<'_>) -> Solution {
        let mut border: Vec<f64> = partition.border.iter().map(|&place| values[place]).collect();
        let mut system = BorderSystem::new(self, partition, values, stopping);
        let mut minimiser = Minimiser::default();
        let domains = system.domains();
        // The border's few values are known far better than a share of the whole loss would say.
        let share = if partition.own.is_empty() { 1.0 } else { (partition.blocks.len() as f64).recip() };
        let stopping =
            Stopping { tolerance: (stopping.tolerance * share.max(1e-2)).max(FULL_TOLERANCE), ..stopping };
        let minimum = minimiser.minimise(&mut system, &mut border, &domains, self.resolution(), stopping);
        Solution {
            loss: minimum.loss,
            remaining_gain: minimum.remaining_gain,
            border: minimiser.triangle,
            step: minimiser.changes,
            ..system.accepted
        }
    }
}

impl<'a> BorderSystem<'a> {
    pub fn new(
        objective: &'a Objective<'a>,
        partition: &'a Partition,
        values: Vec<f64>,
        stopping: Stopping<'a>,
    ) -> Self {
        let mut tasks = Vec::new();
        let mut start = 0;
        let mut rows = 0;
        for (index, block) in partition.blocks.iter().enumerate() {
            rows += block.rows;
            if rows >= TASK_ROWS || index + 1 == partition.blocks.len() {
                tasks.push(start..index + 1);
                start = index + 1;
                rows = 0;
            }
        }
        let stopping = Stopping {
            steps: stopping.steps.min(MAX_BLOCK_STEPS),
            negligible: stopping.negligible / partition.blocks.len() as f64,
            ..stopping
        };
        let accepted = Solution { values, loss: f64::INFINITY, ..Solution::default() };
        Self { objective, partition, stopping, tasks, accepted, trial: Solution::default() }
    }

    pub fn domains(&self) -> Vec<Domain> {
        self.partition.border.iter().map(|&place| self.objective.domains[place]).collect()
    }

    /// Fits the blocks of a `task` at the border of `values`, which has moved by these `changes`.
    fn run(&self, task: Range<usize>, values: &[f64], changes: &[f64], fitter: &mut BlockFitter<'_>) -> Part {
        let Self { objective, partition, stopping, accepted, .. } = self;
        let count = partition.own.len();
        let mut part = Part::default();
        part.border.reset(partition.border.len(), partition.border.len() + 1);
        let mut own = vec![0.0; count];
        for index in task {
            let block = &partition.blocks[index];
            let places = partition.places(objective.layout, block);
            let earlier = accepted.blocks.get(index);
            // Each of its own values follows the border as the last factor predicts.
            own.fill(0.0);
            if let Some((_, triangle)) = earlier {
                for (row, change) in own.iter_mut().enumerate() {
                    *change =
                        triangle.at(row, triangle.width() - 1) - dot(&triangle.row(row)[count..], changes);
                }
                triangle.solve(&mut own);
            }
            for (value, place) in own.iter_mut().zip(places.clone()) {
                *value = objective.domains[place].moved(values[place], *value);
            }
            let mut loss = fitter.fit(block, values, &mut own, *stopping);
            if earlier.is_some_and(|(earlier, _)| loss > 2.0 * earlier) {
                // The prediction throws a value far off if the block hardly determines it.
                let mut unmoved: Vec<f64> = places.map(|place| values[place]).collect();
                if fitter.fit(block, values, &mut unmoved, *stopping) < loss {
                    own = unmoved;
                }
                loss = fitter.fit(block, values, &mut own, Stopping { steps: 0, ..*stopping });
            }
            part.loss += loss;
            if !loss.is_finite() {
                break;
            }
            part.border.absorb(&mut fitter.workspace.matrix, count);
            if count > 0 {
                part.own.extend(&own);
                part.blocks.push((loss, fitter.minimiser.triangle.clone()));
            }
        }
        part
    }
}

impl System for BorderSystem<'_> {
    fn linearise(&mut self, border: &[f64], triangle: &mut Triangle) -> f64 {
        let Self { objective, partition, .. } = *self;
        let mut trial = Solution { values: self.accepted.values.clone(), ..Solution::default() };
        let mut changes = Vec::with_capacity(border.len());
        for (&place, &value) in partition.border.iter().zip(border) {
            changes.push(objective.domains[place].change(trial.values[place], value));
            trial.values[place] = value;
        }
        let may_skip = partition.own.is_empty();
        if !may_skip {
            trial.blocks.resize(partition.blocks.len(), Default::default());
        }
        triangle.reset(border.len(), border.len() + 1);
        // Each batch is spread over the table, so the tasks that are done before a halt are a fair sample.
        let batches = self.tasks.len().div_ceil(BATCH);
        let mut done = 0;
        for first in 0..batches {
            let run = |fitter: &mut BlockFitter<'_>, task: usize| {
                let is_skipped = may_skip && task > 0 && self.stopping.halt.is_due();
                (!is_skipped)
                    .then(|| (task, self.run(self.tasks[task].clone(), &trial.values, &changes, fitter)))
            };
            let batch = (first..self.tasks.len()).into_par_iter().step_by(batches);
            let parts: Vec<_> = batch.map_init(|| BlockFitter::new(objective, partition), run).collect();
            for (task, part) in parts.into_iter().flatten() {
                trial.loss += part.loss;
                if !trial.loss.is_finite() {
                    return f64::INFINITY;
                }
                done += 1;
                triangle.join(&part.border);
                let mut own = part.own.into_iter();
                for (index, fitted) in self.tasks[task].clone().zip(part.blocks) {
                    let places = partition.places(objective.layout, &partition.blocks[index]);
                    places.zip(own.by_ref()).for_each(|(place, value)| trial.values[place] = value);
                    trial.blocks[index] = fitted;
                }
            }
        }
        trial.is_partial = done < self.tasks.len();
        if trial.is_partial {
            if self.accepted.loss.is_finite() {
                return f64::INFINITY;
            }
            let factor = self.tasks.len() as f64 / done as f64;
            trial.loss *= factor;
            triangle.scale(factor.sqrt());
        }
        self.trial = trial;
        self.trial.loss
    }

    fn accept(&mut self) {
        self.accepted = std::mem::take(&mut self.trial);
    }
}

impl Solution {
    /// Says whether its slopes promise more than noise would. `immaterial` is a loss too small to matter.
    pub fn is_stalled(&self, rows: usize, immaterial: f64) -> bool {
        // Where the curve has a corner, noise alone promises about one variance for each value.
        let variance = self.loss / rows.saturating_sub(self.values.len()) as f64;
        self.remaining_gain > (10 + 2 * self.border.count()) as f64 * variance + immaterial
    }
}
