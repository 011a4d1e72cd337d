//! Trains a convolutional network, and predicts with it.
//!
//! A [`plan`] turns a step into tasks for one kernel, and the launches of many steps are queued at once. The examples stay on
//! the device if there is room. If not, those of each queue are sent before it, which changes no result.

mod plan;

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use evolute_core::{BackendError, Precision};
use evolute_network::{
    Adam, Architecture, Examples, Layer, LoadedNetwork, LossFunction, Parameters, Shifts, Step,
};

use super::{adam_definitions, explain};
use crate::drivers::{DeviceError, Driver, Grid, Launch};
use crate::formulas::codegen::literal;
use crate::runtime::device::Device;
use crate::runtime::source::{define, enumerate, tiled};
use crate::runtime::variant::Variant;
use plan::{Plan, TALL, THREADS, TaskKind, WIDE};

/// This many steps are queued before the host waits.
const QUEUED_STEPS: usize = 32;
/// A forward pass outside training has at most this many rows, and about this many multiplications.
const FORWARD_ROWS: usize = 1024;
const FORWARD_PRODUCTS: usize = 1 << 33;

/// This is an example's place among the inputs, its shift down and across, and the bits of its target and its weight.
type Pick = [u32; 5];

/// Returns the source of the one kernel that runs every task of a [`Plan`].
pub(crate) fn source() -> String {
    let definitions = [
        define(&[("TALL", TALL), ("WIDE", WIDE), ("BLOCK", Layer::CHANNEL_BLOCK)]),
        define(&[("VARIANCE_FLOOR", literal(Layer::VARIANCE_FLOOR.into(), Precision::F32))]),
        enumerate("KIND", TaskKind::ALL),
        adam_definitions(),
    ];
    tiled(
        THREADS,
        &definitions.concat(),
        concat!(include_str!("../kernels/learning.h"), include_str!("../kernels/layered.h")),
    )
}

pub(super) fn load<'a, D: Driver>(
    device: &Arc<Device<D>>,
    architecture: &Architecture,
    examples: Examples<'a>,
    adam: Adam<'_>,
) -> Result<Box<dyn LoadedNetwork + 'a>, DeviceError> {
    let (count, size) = (examples.targets.len(), architecture.input.size());
    assert!(
        architecture.check().is_ok()
            && examples.inputs.len() == count * size
            && examples.weights.len() == count
    );
    assert!(adam.learning_rates.len() == architecture.size() && adam.decays.len() == architecture.size());
    let limits = device.limits();
    let rows_within = |bytes: usize, row_size: usize| bytes / (row_size * size_of::<f32>());
    let forward_rows = rows_within(limits.segment, Plan::row_size(architecture))
        .min(FORWARD_PRODUCTS / architecture.products());
    let pass_rows = forward_rows.min(FORWARD_ROWS).min(count).max(adam.batch);
    // OpenCL promises one buffer only a quarter of the memory.
    let is_resident = count <= rows_within((limits.resident / 3) as usize, size);
    let queued_rows = QUEUED_STEPS * adam.batch;
    let queued_rows =
        if is_resident { queued_rows } else { queued_rows.min(rows_within(limits.segment, size)) };
    let new = |room| GpuNetwork::new(device, architecture, examples, adam, room);
    let loaded = match new(Room { pass_rows, queued_rows: queued_rows.max(pass_rows), is_resident }) {
        Err(DeviceError::OutOfMemory) => {
            new(Room { pass_rows: adam.batch, queued_rows: adam.batch, is_resident: false })
        }
        loaded => loaded,
    };
    Ok(Box::new(loaded?))
}

/// `Room` says how much a network keeps on the device.
#[derive(Clone, Copy)]
struct Room {
    /// The work buffer holds this many rows.
    pass_rows: usize,
    /// A queue of steps has at most this many rows.
    queued_rows: usize,
    /// Whether the device has all the examples, and not only those of a queue.
    is_resident: bool,
}

struct GpuNetwork<'a, D: Driver> {
    device: Arc<Device<D>>,
    kernel: Arc<D::Kernel>,
    plan: Plan,
    architecture: Architecture,
    examples: Examples<'a>,
    shifts: Shifts,
    room: Room,
    batch: usize,
    tasks: D::Buffer,
    tables: D::Buffer,
    picks: D::Buffer,
    inputs: D::Buffer,
    /// These are the learning rates and the decays.
    constants: [D::Buffer; 2],
    /// These are the weights, the means and the squares.
    parameters: [D::Buffer; 3],
    work: D::Buffer,
}

impl<'a, D: Driver> GpuNetwork<'a, D> {
    fn new(
        device: &Arc<Device<D>>,
        architecture: &Architecture,
        examples: Examples<'a>,
        adam: Adam<'_>,
        room: Room,
    ) -> Result<Self, DeviceError> {
        let driver = &device.driver;
        // The kernel counts these in 32 bits.
        let fits =
            |count: usize| if count <= i32::MAX as usize { Ok(()) } else { Err(DeviceError::OutOfMemory) };
        fits(room.pass_rows * Plan::row_size(architecture))?;
        let plan = Plan::new(architecture, examples.loss_function, room.pass_rows, adam.batch);
        fits(plan.work.max(plan.tables.len()))?;
        let floats = |count: usize| driver.allocate(count * size_of::<f32>());
        Ok(Self {
            kernel: device.kernel(Variant::LayeredNetwork)?,
            tasks: driver.upload(&plan.words())?,
            tables: driver.upload(&plan.tables)?,
            picks: driver.allocate(room.queued_rows * size_of::<Pick>())?,
            inputs: if room.is_resident {
                driver.upload(examples.inputs)
            } else {
                floats(room.queued_rows * architecture.input.size())
            }?,
            constants: [driver.upload(adam.learning_rates)?, driver.upload(adam.decays)?],
            parameters: [
                floats(architecture.size())?,
                floats(architecture.size())?,
                floats(architecture.size())?,
            ],
            // The borders stay 0.
            work: driver.upload(&vec![0.0_f32; plan.work])?,
            device: Arc::clone(device),
            architecture: architecture.clone(),
            shifts: Shifts::default(),
            batch: adam.batch,
            examples,
            room,
            plan,
        })
    }

    /// Sends what the kernel must know of these `rows`.
    fn send(&self, rows: &[u32]) -> Result<(), DeviceError> {
        assert!(rows.len() <= self.room.queued_rows);
        let Examples { inputs, targets, weights, .. } = self.examples;
        let pick = |(&row, place): (&u32, u32)| -> Pick {
            let [down, across] = self.shifts.of(row).map(|shift| (shift as i32).cast_unsigned());
            let [target, weight] = [targets, weights].map(|all| all[row as usize].to_bits());
            [if self.room.is_resident { row } else { place }, down, across, target, weight]
        };
        self.device.driver.write(&self.picks, cast_slice(&Vec::from_iter(rows.iter().zip(0..).map(pick))))?;
        if !self.room.is_resident {
            let size = self.architecture.input.size();
            let sent =
                Vec::from_iter(rows.iter().map(|&row| &inputs[row as usize * size..][..size])).concat();
            self.device.driver.write(&self.inputs, cast_slice(&sent))?;
        }
        Ok(())
    }

    /// For each of `steps` in turn, launches the first so many `tasks` on the next of `rows`.
    fn run(&self, rows: &[u32], steps: &[Step], tasks: usize) -> Result<(), DeviceError> {
        let smoothing = match self.examples.loss_function {
            LossFunction::Squared => 0.0,
            LossFunction::CrossEntropy { smoothing } => smoothing,
        };
        let most_rows = if tasks == self.plan.forward { self.room.pass_rows } else { self.batch };
        let mut first_row = 0;
        let mut calls = Vec::new();
        for step in steps {
            assert!((1..=most_rows).contains(&step.rows));
            calls.extend(self.plan.tasks[..tasks].iter().enumerate().map(|(index, task)| {
                let (groups, part) = task.launch(step.rows);
                let [index, first_row, rows, part] =
                    [index, first_row, step.rows, part].map(|number| number as u32);
                let [smoothing, decay, step_size] = [smoothing, step.decay, step.step_size].map(f32::to_bits);
                (
                    Grid { groups, threads: THREADS, local_bytes: 0 },
                    [index, first_row, rows, part, smoothing, decay, step_size],
                )
            }));
            first_row += step.rows;
        }
        assert_eq!(first_row, rows.len());
        self.send(rows)?;
        let launches: Vec<_> = calls.iter().map(|(grid, numbers)| Launch { grid: *grid, numbers }).collect();
        let buffers =
            [&self.tasks, &self.tables, &self.picks, &self.inputs].into_iter().chain(&self.constants);
        let buffers: Vec<_> = buffers.chain(&self.parameters).chain([&self.work]).collect();
        // SAFETY: these are the arguments of `kernels/layered.h`, in order. The architecture passed its check, so the plan stays
        // inside the weights, and inside `work` for batches of these sizes. Every row has a pick, whose example is in `inputs`.
        #[allow(unsafe_code)]
        unsafe {
            self.device.driver.launch_all(&self.kernel, &buffers, &launches)
        }
    }

    fn explained<T>(&self, outcome: Result<T, DeviceError>) -> Result<T, BackendError> {
        outcome.map_err(|error| explain(&self.device, error))
    }
}

impl<D: Driver> LoadedNetwork for GpuNetwork<'_, D> {
    fn write(&mut self, parameters: &Parameters) -> Result<(), BackendError> {
        self.explained(super::write_parameters(
            &self.device.driver,
            &self.parameters,
            parameters,
            self.architecture.size(),
        ))
    }

    fn read(&mut self) -> Result<Parameters, BackendError> {
        self.explained(super::read_parameters(
            &self.device.driver,
            &self.parameters,
            self.architecture.size(),
        ))
    }

    fn shift(&mut self, shifts: Shifts) {
        self.shifts = shifts;
    }

    fn train(&mut self, mut rows: &[u32], steps: &[Step]) -> Result<(), BackendError> {
        steps.chunks(QUEUED_STEPS.min(self.room.queued_rows / self.batch)).try_for_each(|steps| {
            let taken;
            (taken, rows) = rows.split_at(steps.iter().map(|step| step.rows).sum());
            self.explained(self.run(taken, steps, self.plan.tasks.len()))
        })
    }

    fn outputs(&mut self, rows: &[u32]) -> Result<Vec<f32>, BackendError> {
        let (width, most) = (self.architecture.outputs(), self.room.pass_rows);
        let mut outputs = vec![0.0; rows.len() * width];
        for (rows, outputs) in rows.chunks(most).zip(outputs.chunks_mut(most * width)) {
            let pass = Step { rows: rows.len(), decay: 0.0, step_size: 0.0 };
            self.explained(self.run(rows, &[pass], self.plan.forward))?;
            self.explained(self.device.driver.read(&self.work, cast_slice_mut(outputs)))?;
        }
        Ok(outputs)
    }
}
