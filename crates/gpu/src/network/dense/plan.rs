//! A dense network's step of training as tasks for `kernels/dense.h`, and where they keep their numbers.
//!
//! Each layer's input has two matrices in the work buffer, with a row for each row of the batch: its values
//! and its slopes. The forward pass leaves the activation's slopes there, and the backward pass turns them
//! into those of the loss. The outputs come first in the buffer, and their slopes replace them.

use std::ops::Range;

use evolute_network::{DenseShape, LossFunction};

/// This is the side of the tile that a group works out.
pub(crate) const TILE: usize = 32;
pub(crate) const THREADS: usize = 256;

/// `TaskKind` says what becomes of each element of a task's product.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum TaskKind {
    /// Copies the batch's inputs, and scales them. There is no product.
    #[default]
    Gather,
    Hidden,
    Output,
    /// This and the next give the slopes of a row's loss. There is no product.
    Squared,
    CrossEntropy,
    Backward,
    /// The product is the gradient, and Adam follows it.
    Update,
}

impl TaskKind {
    pub const ALL: &[Self] = &[
        Self::Gather,
        Self::Hidden,
        Self::Output,
        Self::Squared,
        Self::CrossEntropy,
        Self::Backward,
        Self::Update,
    ];
}

/// `Task` is a product with `width` columns. An update has a row for each input and one for the biases, and
/// its depth is the batch. Any other has a row for each row of the batch.
#[derive(Clone, Copy, Debug, Default)]
struct Task {
    kind: TaskKind,
    /// These are the inputs of an update, or the outputs of a loss.
    height: usize,
    width: usize,
    depth: usize,
    /// The left factor starts here in the work buffer.
    left: usize,
    /// The right factor starts here: in the work buffer for an update, and else among the weights.
    right: usize,
    values: usize,
    slopes: usize,
    /// This is the first weight that is updated, or the biases that are added.
    weights: usize,
}

pub(crate) struct Plan {
    tasks: Vec<Task>,
    layers: usize,
    /// The work buffer holds this many numbers.
    pub work: usize,
}

impl Plan {
    /// Returns the numbers in the work buffer for each row.
    pub fn row_size(shape: &DenseShape) -> usize {
        2 * shape.widths.iter().sum::<usize>() - shape.outputs()
    }

    /// Plans a step on batches of up to `rows` rows.
    pub fn new(shape: &DenseShape, loss_function: LossFunction, rows: usize) -> Self {
        let layers = shape.layers();
        let none = Task::default();
        let mut work = rows * shape.outputs();
        let mut take = |width: usize| {
            work += rows * width;
            work - rows * width
        };
        let mut places: Vec<_> =
            layers.iter().map(|layer| (take(layer.inputs), take(layer.inputs))).collect();
        places.push((0, 0));

        let (values, slopes) = places[0];
        let mut tasks = vec![Task { kind: TaskKind::Gather, width: shape.inputs(), values, slopes, ..none }];
        // The scales are like the biases of a layer without inputs.
        let mut updates = vec![Task { kind: TaskKind::Update, width: shape.inputs(), right: slopes, ..none }];
        let mut backward = Vec::new();
        for (index, layer) in layers.iter().enumerate() {
            let ((left, left_slopes), (values, slopes)) = (places[index], places[index + 1]);
            let (inputs, width, matrix) = (layer.inputs, layer.outputs, layer.matrix.start);
            let kind = if index + 1 < layers.len() { TaskKind::Hidden } else { TaskKind::Output };
            let weights = layer.biases.start;
            tasks.push(Task {
                kind,
                width,
                depth: inputs,
                left,
                right: matrix,
                values,
                slopes,
                weights,
                ..none
            });
            backward.push(Task {
                kind: TaskKind::Backward,
                width: inputs,
                depth: width,
                left: slopes,
                right: matrix,
                slopes: left_slopes,
                ..none
            });
            let kind = TaskKind::Update;
            updates.push(Task { kind, height: inputs, width, left, right: slopes, weights: matrix, ..none });
        }
        let kind = match loss_function {
            LossFunction::Squared => TaskKind::Squared,
            LossFunction::CrossEntropy { .. } => TaskKind::CrossEntropy,
        };
        tasks.push(Task { kind, height: shape.outputs(), width: 1, ..none });
        tasks.extend(backward.into_iter().rev().chain(updates));
        Self { tasks, layers: layers.len(), work }
    }

    /// Returns the tasks as the kernel reads them. Every number must fit in 32 bits.
    pub fn words(&self) -> Vec<u32> {
        let fields = |t: &Task| {
            [t.kind as usize, t.height, t.width, t.depth, t.left, t.right, t.values, t.slopes, t.weights]
        };
        self.tasks.iter().flat_map(fields).map(|field| field as u32).collect()
    }

    /// Returns the tasks of each launch of a forward pass.
    pub fn forward(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        (0..=self.layers).map(|task| task..task + 1)
    }

    /// Returns the tasks of each launch of a step. The updates wait for the backward pass, and share one
    /// launch.
    pub fn step(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let updates = 2 * self.layers + 2..self.tasks.len();
        (0..updates.start).map(|task| task..task + 1).chain([updates])
    }

    /// Returns the groups of a launch of `tasks` on a batch of `rows` rows.
    pub fn groups(&self, tasks: Range<usize>, rows: usize) -> [usize; 2] {
        let tiles = |task: &Task| {
            let height = if matches!(task.kind, TaskKind::Update) { task.height + 1 } else { rows };
            height.div_ceil(TILE) * task.width.div_ceil(TILE)
        };
        [self.tasks[tasks.clone()].iter().map(tiles).max().unwrap_or(1), tasks.len()]
    }
}
