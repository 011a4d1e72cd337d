//! A convolutional network's step of training as tasks for `kernels/layered.h`, and the tables that find its tensors.
//!
//! The work buffer starts with the outputs. Then come the other tensors, their gradients, and the partial sums of the
//! gradients by the weights. A layer is updated as soon as the backward pass has gone through it.

use evolute_network::{Architecture, Layer, LossFunction, Placement, Stage, groups};

/// A group works out a tile of so many rows and columns.
pub(super) const TALL: usize = 128;
pub(super) const WIDE: usize = 32;
pub(super) const THREADS: usize = 256;
/// To fill a card, the sum over a batch's pixels is cut into at most so many slices, of at least this depth.
const MOST_SLICES: usize = 64;
const LEAST_SLICE: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum TaskKind {
    #[default]
    Gather,
    /// These three are the products: the output, the gradient by the input, and slices of the gradient by the weights.
    Forward,
    Backward,
    Gradient,
    /// Adds partial sums of a gradient, and takes a step of Adam.
    Update,
    MaxPool,
    MaxPoolBackward,
    Average,
    AverageBackward,
    Normalise,
    NormaliseBackward,
    ReluBackward,
    Copy,
    Add,
    Squared,
    CrossEntropy,
}

impl TaskKind {
    pub const ALL: &[Self] = &[
        Self::Gather,
        Self::Forward,
        Self::Backward,
        Self::Gradient,
        Self::Update,
        Self::MaxPool,
        Self::MaxPoolBackward,
        Self::Average,
        Self::AverageBackward,
        Self::Normalise,
        Self::NormaliseBackward,
        Self::ReluBackward,
        Self::Copy,
        Self::Add,
        Self::Squared,
        Self::CrossEntropy,
    ];
}

/// A task is one launch.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Task {
    kind: TaskKind,
    /// It works on this many pixels of each row, with so many channels. Those are the columns of a product.
    pixels: usize,
    channels: usize,
    /// These are the values of a patch, or the weights of an update.
    size: usize,
    has_biases: bool,
    has_relu: bool,
    /// These are the biases that it adds, or the first weight that it updates.
    weights: usize,
    /// Partial sums start here in the work buffer.
    sums: usize,
    /// The next eight are where tables start. These two have the pixels that it writes, and the pixels, patches or windows that it reads.
    output: usize,
    input: usize,
    taps: usize,
    /// This has the rows of a product's right factor, or the pixels of an addend.
    right: usize,
    /// These have the pixels of the gradient by the output, and the pixels or windows of that by the input.
    gradient: usize,
    target: usize,
    /// These have the sizes of the windows.
    heights: usize,
    widths: usize,
    /// This is the distance between the lines of a window, the columns of a right factor, or partial sums.
    line: usize,
    target_line: usize,
    /// Whether an update follows a normalisation, which has a partial sum for each group of rows. The kernel does not read it.
    is_by_group: bool,
}

pub(super) struct Plan {
    pub tasks: Vec<Task>,
    /// The first so many tasks are the forward pass.
    pub forward: usize,
    pub tables: Vec<u32>,
    /// The work buffer holds this many numbers.
    pub work: usize,
    rows: usize,
}

/// A tensor in the work buffer.
#[derive(Clone, Copy)]
struct Tensor {
    placement: Placement,
    start: usize,
    /// This is where the table of its pixels starts.
    pixels: usize,
}

/// The tensors around one stage.
#[derive(Clone, Copy)]
struct Tensors {
    input: Tensor,
    output: Tensor,
    /// This is the gradient by the output.
    gradient: Tensor,
}

impl Plan {
    /// Returns about how many numbers the work buffer holds for each row.
    pub fn row_size(architecture: &Architecture) -> usize {
        architecture.values().into_iter().chain(architecture.gradients()).map(Placement::size).sum()
    }

    /// Plans forward passes on up to `rows` rows, and steps on up to `batch` of them.
    pub fn new(architecture: &Architecture, loss_function: LossFunction, rows: usize, batch: usize) -> Self {
        let mut plan = Self { tasks: Vec::new(), forward: 0, tables: Vec::new(), work: 0, rows };
        let stages = architecture.stages();
        let mut values =
            Vec::from_iter(architecture.values().into_iter().rev().map(|placement| plan.tensor(placement)));
        values.reverse();
        let gradients =
            Vec::from_iter(architecture.gradients().into_iter().map(|placement| plan.tensor(placement)));
        let tensors = |index: usize| Tensors {
            input: values[index],
            output: values[index + 1],
            gradient: gradients[index],
        };
        let most_slices =
            |stage: &Stage| (batch * stage.output.pixels()).div_ceil(LEAST_SLICE).min(MOST_SLICES);
        let slices =
            plan.take(stages.iter().map(|stage| most_slices(stage) * stage.weights.len()).max().unwrap_or(0));

        plan.gather(values[0]);
        for (index, stage) in stages.iter().enumerate() {
            let mut task = plan.forward_task(stage, tensors(index));
            if let Layer::Residual { span } = stage.layer {
                task.right = values[index - span].pixels;
            }
            plan.tasks.push(task);
        }
        plan.forward = plan.tasks.len();
        let kind = match loss_function {
            LossFunction::Squared => TaskKind::Squared,
            LossFunction::CrossEntropy { .. } => TaskKind::CrossEntropy,
        };
        plan.tasks.push(Task { kind, ..plan.tasks[plan.forward - 1] });
        for (index, stage) in stages.iter().enumerate().rev() {
            let target = index.checked_sub(1).map(|before| gradients[before]);
            plan.backward(stage, plan.tasks[index + 1], tensors(index), target, slices);
            let skips = (index..stages.len())
                .filter(|later| stages[*later].layer == Layer::Residual { span: later - index });
            for (later, target) in skips.zip(target.into_iter().cycle()) {
                let task = Task {
                    input: target.pixels,
                    right: gradients[later].pixels,
                    output: target.pixels,
                    ..plan.tasks[later + 1]
                };
                plan.tasks.push(task);
            }
        }
        plan
    }

    fn take(&mut self, count: usize) -> usize {
        self.work += count;
        self.work - count
    }

    /// Stores the `offsets` from `start`, and returns where their table is.
    fn table(&mut self, start: usize, offsets: impl IntoIterator<Item = u32>) -> usize {
        let place = self.tables.len();
        self.tables.extend(offsets.into_iter().map(|offset| offset.wrapping_add(start as u32)));
        place
    }

    fn tensor(&mut self, placement: Placement) -> Tensor {
        let start = self.take(self.rows * placement.size());
        Tensor { placement, start, pixels: self.table(start, placement.pixels(self.rows)) }
    }

    fn gather(&mut self, input: Tensor) {
        let shape = input.placement.shape;
        let task = Task {
            kind: TaskKind::Gather,
            pixels: shape.pixels(),
            channels: shape.channels,
            size: shape.height,
            line: shape.width,
            output: input.pixels,
            heights: self.table(0, (0..shape.pixels()).map(|pixel| (pixel / shape.width) as u32)),
            widths: self.table(0, (0..shape.pixels()).map(|pixel| (pixel % shape.width) as u32)),
            ..Task::default()
        };
        self.tasks.push(task);
    }

    fn forward_task(&mut self, stage: &Stage, Tensors { input, output, gradient }: Tensors) -> Task {
        let channels = stage.output.channels;
        let task = Task {
            pixels: stage.output.pixels(),
            channels,
            weights: stage.biases.start,
            input: input.pixels,
            output: output.pixels,
            gradient: gradient.pixels,
            ..Task::default()
        };
        match stage.layer {
            Layer::Dense { .. } | Layer::Convolution { .. } => {
                let patches = stage.patches(input.placement, self.rows);
                Task {
                    kind: TaskKind::Forward,
                    size: stage.fan_in(),
                    has_biases: !stage.biases.is_empty(),
                    has_relu: stage.layer.has_relu(),
                    input: self.table(input.start, patches.starts),
                    taps: self.table(0, patches.taps),
                    right: self.table(stage.matrix.start, (0..stage.matrix.len() as u32).step_by(channels)),
                    line: 1,
                    ..task
                }
            }
            Layer::MaxPool { .. } | Layer::GlobalAverage => {
                let [down, across] = window(stage);
                let (rows, pixels) = (self.rows, stage.output.pixels());
                let each = || {
                    (0..rows * pixels).map(|at| [at % pixels / stage.output.width, at % stage.output.width])
                };
                Task {
                    kind: if stage.layer == Layer::GlobalAverage {
                        TaskKind::Average
                    } else {
                        TaskKind::MaxPool
                    },
                    input: self.table(input.start, input.placement.every(rows, [down, across])),
                    heights: self
                        .table(0, each().map(|[y, _]| down.min(stage.input.height - y * down) as u32)),
                    widths: self
                        .table(0, each().map(|[_, x]| across.min(stage.input.width - x * across) as u32)),
                    line: input.placement.line(),
                    ..task
                }
            }
            Layer::Normalisation => {
                let sums = self.take(self.rows.div_ceil(Layer::GROUP_ROWS) * KEPT * channels);
                Task { kind: TaskKind::Normalise, sums, ..task }
            }
            Layer::Residual { .. } => Task { kind: TaskKind::Add, ..task },
            Layer::Scale => unreachable!("only a stack of dense layers has scales"),
        }
    }

    /// Adds the tasks that take the gradient back through a stage to the `target`, and that update its weights.
    fn backward(
        &mut self,
        stage: &Stage,
        forward: Task,
        tensors: Tensors,
        target: Option<Tensor>,
        slices: usize,
    ) {
        let gradient = tensors.gradient;
        if stage.layer.has_relu() {
            self.tasks.push(Task { kind: TaskKind::ReluBackward, ..forward });
        }
        let mut update = Task {
            kind: TaskKind::Update,
            size: stage.weights.len(),
            weights: stage.weights.start,
            ..forward
        };
        if !stage.matrix.is_empty() {
            self.tasks.push(Task {
                kind: TaskKind::Gradient,
                has_relu: false,
                right: gradient.pixels,
                sums: slices,
                ..forward
            });
            update = Task { sums: slices, line: stage.weights.len(), ..update };
        } else {
            update = Task { line: KEPT * forward.channels, is_by_group: true, ..update };
        }
        if let Some(target) = target {
            let task = match forward.kind {
                TaskKind::Forward => self.transposed_product(stage, gradient, target),
                TaskKind::Normalise => {
                    Task { kind: TaskKind::NormaliseBackward, target: target.pixels, ..forward }
                }
                TaskKind::Add => {
                    Task { kind: TaskKind::Copy, input: gradient.pixels, output: target.pixels, ..forward }
                }
                pool => Task {
                    kind: if pool == TaskKind::Average {
                        TaskKind::AverageBackward
                    } else {
                        TaskKind::MaxPoolBackward
                    },
                    target: self.table(target.start, target.placement.every(self.rows, window(stage))),
                    target_line: target.placement.line(),
                    ..forward
                },
            };
            self.tasks.push(task);
        }
        if !stage.weights.is_empty() {
            self.tasks.push(update);
        }
    }

    /// The gradient goes back through the kernel turned half round, with the channels of each of its pixels transposed.
    fn transposed_product(&mut self, stage: &Stage, gradient: Tensor, target: Tensor) -> Task {
        let patches = stage.patches(gradient.placement, self.rows);
        let (filters, size) = (stage.output.channels, stage.matrix.len() / stage.kernel_pixels());
        let rows = (0..stage.kernel_pixels())
            .rev()
            .flat_map(|pixel| (0..filters).map(move |filter| (pixel * size + filter) as u32));
        Task {
            kind: TaskKind::Backward,
            pixels: stage.output.pixels(),
            channels: size / filters,
            size: patches.taps.len(),
            output: self.table(target.start, stage.backward_rows(target.placement, self.rows)),
            input: self.table(gradient.start, patches.starts),
            taps: self.table(0, patches.taps),
            right: self.table(stage.matrix.start, rows),
            line: filters,
            ..Task::default()
        }
    }

    /// Returns the tasks as the kernel reads them. Every number must fit in 32 bits.
    pub fn words(&self) -> Vec<u32> {
        let fields = |t: &Task| {
            let sizes = [
                t.kind as usize,
                t.pixels,
                t.channels,
                t.size,
                t.has_biases.into(),
                t.has_relu.into(),
                t.weights,
                t.sums,
            ];
            let tables = [t.output, t.input, t.taps, t.right, t.gradient, t.target, t.heights, t.widths];
            sizes.into_iter().chain(tables).chain([t.line, t.target_line])
        };
        self.tasks.iter().flat_map(fields).map(|field| field as u32).collect()
    }
}

/// A normalisation keeps this many numbers for each channel of a group.
const KEPT: usize = 5;

fn window(stage: &Stage) -> [usize; 2] {
    match stage.layer {
        Layer::MaxPool { size } => size,
        _ => [stage.input.height, stage.input.width],
    }
}

impl Task {
    /// Returns the groups of its launch on a batch of `rows` rows, and the kernel's argument `part`.
    pub fn launch(&self, rows: usize) -> ([usize; 2], usize) {
        let pixels = rows * self.pixels;
        let slice = pixels.div_ceil(MOST_SLICES).max(LEAST_SLICE);
        let tiles = |height: usize| height.div_ceil(TALL) * self.channels.div_ceil(WIDE);
        let blocks = self.channels / Layer::CHANNEL_BLOCK;
        let group_count = groups(rows).len();
        match self.kind {
            TaskKind::Gather => ([self.pixels.div_ceil(THREADS), rows], 0),
            TaskKind::Forward | TaskKind::Backward => ([tiles(pixels), 1], 0),
            TaskKind::Gradient => {
                ([tiles(self.size + usize::from(self.has_biases)), pixels.div_ceil(slice)], slice)
            }
            TaskKind::Update => (
                [self.size.div_ceil(THREADS), 1],
                if self.is_by_group { group_count } else { pixels.div_ceil(slice) },
            ),
            TaskKind::Normalise | TaskKind::NormaliseBackward => {
                ([group_count, blocks], groups(rows).next().map_or(0, |group| group.len()))
            }
            TaskKind::Squared | TaskKind::CrossEntropy => ([rows.div_ceil(THREADS), 1], 0),
            _ => ([pixels.div_ceil(THREADS / Layer::CHANNEL_BLOCK), blocks], 0),
        }
    }
}
