//! The fit of one block's own values, while the border is held.

use evolute_core::dot;

use super::levenberg_marquardt::{Domain, Minimiser, Stopping, System};
use super::objective::{Objective, Workspace};
use super::partition::{Block, Partition};
use super::triangle::Triangle;

/// This is one block as a function of its own values. A linearisation leaves in the workspace's matrix what those
/// cannot explain of the border's columns.
pub(crate) struct BlockSystem<'s, 'a> {
    pub workspace: &'s mut Workspace<'a>,
    pub partition: &'s Partition,
    pub block: &'s Block,
    /// These are all the values, of which it reads the border's.
    pub values: &'s [f64],
    /// There is one for each of its own values.
    pub domains: &'s [Domain],
}

impl System for BlockSystem<'_, '_> {
    fn linearise(&mut self, own: &[f64], triangle: &mut Triangle) -> f64 {
        let Self { partition, values, domains, .. } = *self;
        let objective = self.workspace.objective;
        let loss =
            self.workspace.linearise(partition, &self.block.cells, |place| match partition.columns[place] {
                column if column < own.len() => (own[column], domains[column]),
                _ => (values[place], objective.domains[place]),
            });
        let matrix = &mut self.workspace.matrix;
        for (column, (&value, domain)) in own.iter().zip(domains).enumerate() {
            // A value that is pressed against its bound cannot follow the border.
            let descent = || dot(matrix.column(column), matrix.column(partition.width() - 1));
            if domain.is_at_bound(value) && domain.blocks(value, descent()) {
                matrix.column_mut(column).fill(0.0);
            }
        }
        triangle.factorise(matrix, own.len(), partition.width(), objective.resolution());
        loss
    }
}

/// A block fitter holds one thread's memory for one block after another.
pub(crate) struct BlockFitter<'a> {
    pub workspace: Workspace<'a>,
    pub minimiser: Minimiser,
    partition: &'a Partition,
    domains: Vec<Domain>,
}

impl<'a> BlockFitter<'a> {
    pub fn new(objective: &'a Objective<'a>, partition: &'a Partition) -> Self {
        Self {
            workspace: Workspace::new(objective),
            minimiser: Minimiser::default(),
            partition,
            domains: Vec::new(),
        }
    }

    /// Fits a block's `own` values at the border that `values` have, and returns its loss. The minimiser's triangle
    /// and the workspace's matrix are then those of the result.
    pub fn fit(&mut self, block: &Block, values: &[f64], own: &mut [f64], stopping: Stopping<'_>) -> f64 {
        self.set_domains(block);
        let Self { workspace, minimiser, partition, domains } = self;
        let resolution = workspace.objective.resolution();
        let mut system = BlockSystem { workspace, partition, block, values, domains };
        let minimum = minimiser.minimise(&mut system, own, domains, resolution, stopping);
        if !minimum.is_latest {
            system.linearise(own, &mut minimiser.triangle);
        }
        minimum.loss
    }

    /// Solves for those of a block's `own` values that are `linear`, and returns the loss that this promises.
    pub fn solve_linear(
        &mut self,
        block: &Block,
        values: &[f64],
        own: &mut [f64],
        linear: &[bool],
        stopping: Stopping<'_>,
    ) -> f64 {
        self.set_domains(block);
        let Self { workspace, minimiser, partition, domains } = self;
        for ((domain, value), &is_linear) in domains.iter_mut().zip(&mut *own).zip(linear) {
            // From 0 the residuals cannot cancel, however far off the value was.
            *value = domain.clamp(if is_linear { 0.0 } else { *value });
            *domain = Domain { is_held: domain.is_held || !is_linear, is_linear, by_ratio: false, ..*domain };
        }
        let resolution = workspace.objective.resolution();
        let mut system = BlockSystem { workspace, partition, block, values, domains };
        let minimum =
            minimiser.minimise(&mut system, own, domains, resolution, Stopping { steps: 0, ..stopping });
        if minimum.loss.is_finite() {
            (0..own.len()).for_each(|at| own[at] = domains[at].moved(own[at], minimiser.changes[at]));
        }
        minimum.loss - minimum.remaining_gain
    }

    fn set_domains(&mut self, block: &Block) {
        let objective = self.workspace.objective;
        self.domains.clear();
        self.domains
            .extend(self.partition.places(objective.layout, block).map(|place| objective.domains[place]));
    }
}
