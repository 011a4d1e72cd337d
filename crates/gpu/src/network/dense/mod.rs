//! Trains a stack of dense layers.
//!
//! A [`plan`] turns a step of training into tasks for one kernel. The examples, the weights and Adam's
//! moments stay on the device, and for an epoch the host sends only the order of the rows. Launches are
//! queued, so it does not wait for each. A row's outputs are the same in a batch of any size.

mod plan;

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use evolute_core::{BackendError, Precision};
use evolute_network::{
    Activation, Adam, DenseShape, Examples, LoadedNetwork, LossFunction, Parameters, Step,
};

use super::{adam_definitions, explain};
use crate::drivers::{DeviceError, Driver, Grid, Launch};
use crate::formulas::codegen::literal;
use crate::runtime::device::Device;
use crate::runtime::source::{define, enumerate, tiled};
use crate::runtime::variant::Variant;
use plan::{Plan, THREADS, TILE, TaskKind};

/// This many steps are queued before the host waits.
const QUEUED_STEPS: usize = 128;
/// These are the rows of a forward pass outside training, which are enough to fill a card.
const FORWARD_ROWS: usize = 8192;
/// These are the multiplications of such a pass, which keep its launches short on a small GPU.
const FORWARD_PRODUCTS: usize = 1 << 32;

/// Returns the source of the one kernel that runs every task of a [`Plan`].
pub(crate) fn source() -> String {
    let definitions = [
        define(&[("TILE", TILE)]),
        define(&[("MISH_IS_LINEAR", literal(Activation::MISH_IS_LINEAR, Precision::F32))]),
        enumerate("KIND", TaskKind::ALL),
        enumerate("ACTIVATION", &Activation::ALL),
        adam_definitions(),
    ];
    tiled(
        THREADS,
        &definitions.concat(),
        concat!(include_str!("../kernels/learning.h"), include_str!("../kernels/dense.h")),
    )
}

pub(super) fn load<D: Driver>(
    device: &Arc<Device<D>>,
    shape: &DenseShape,
    examples: Examples<'_>,
    adam: Adam<'_>,
) -> Result<Box<dyn LoadedNetwork>, DeviceError> {
    let (size, count) = (shape.size(), examples.targets.len());
    assert!(examples.inputs.len() == count * shape.inputs() && examples.weights.len() == count);
    assert!(adam.learning_rates.len() == size && adam.decays.len() == size);
    let roomy = device.limits().segment / (Plan::row_size(shape) * size_of::<f32>());
    let wanted = roomy.min(FORWARD_ROWS).min(FORWARD_PRODUCTS / size).min(count).max(adam.batch).max(1);
    // A pass gives the same bits in batches of any size.
    let loaded = match GpuNetwork::new(device, shape, examples, adam, wanted) {
        Err(DeviceError::OutOfMemory) => GpuNetwork::new(device, shape, examples, adam, adam.batch.max(1)),
        loaded => loaded,
    };
    Ok(Box::new(loaded?))
}

struct GpuNetwork<D: Driver> {
    device: Arc<Device<D>>,
    kernel: Arc<D::Kernel>,
    plan: Plan,
    shape: DenseShape,
    smoothing: f32,
    examples: usize,
    /// `work` has room for this many rows.
    batch: usize,
    tasks: D::Buffer,
    /// This is room for the rows of all the steps that are queued at once.
    order: D::Buffer,
    /// These are the inputs, the targets, the rows' weights, the learning rates and the decays.
    constants: [D::Buffer; 5],
    /// These are the weights, the means and the squares.
    parameters: [D::Buffer; 3],
    work: D::Buffer,
}

impl<D: Driver> GpuNetwork<D> {
    fn new(
        device: &Arc<Device<D>>,
        shape: &DenseShape,
        examples: Examples<'_>,
        adam: Adam<'_>,
        batch: usize,
    ) -> Result<Self, DeviceError> {
        let driver = &device.driver;
        let plan = Plan::new(shape, examples.loss_function, batch);
        // The kernel counts these in 32 bits.
        if plan.work.max(shape.size()).max(batch * QUEUED_STEPS) > i32::MAX as usize {
            return Err(DeviceError::OutOfMemory);
        }
        let room = |count: usize| driver.allocate(count * size_of::<f32>());
        Ok(Self {
            kernel: device.kernel(Variant::DenseNetwork)?,
            smoothing: match examples.loss_function {
                LossFunction::Squared => 0.0,
                LossFunction::CrossEntropy { smoothing } => smoothing,
            },
            examples: examples.targets.len(),
            tasks: driver.upload(&plan.words())?,
            order: room(batch.max(adam.batch * QUEUED_STEPS))?,
            constants: [
                driver.upload(examples.inputs)?,
                driver.upload(examples.targets)?,
                driver.upload(examples.weights)?,
                driver.upload(adam.learning_rates)?,
                driver.upload(adam.decays)?,
            ],
            parameters: [room(shape.size())?, room(shape.size())?, room(shape.size())?],
            work: room(plan.work)?,
            device: Arc::clone(device),
            shape: shape.clone(),
            batch,
            plan,
        })
    }

    /// For each of `steps` in turn, makes the launches of `tasks` on the next of `rows`.
    fn run<I>(&self, rows: &[u32], steps: &[Step], tasks: impl Fn(&Plan) -> I) -> Result<(), DeviceError>
    where
        I: Iterator<Item = Range<usize>>,
    {
        assert!(rows.iter().all(|&row| (row as usize) < self.examples));
        let mut first_row = 0;
        let mut calls = Vec::new();
        for step in steps {
            assert!((1..=self.batch).contains(&step.rows));
            calls.extend(tasks(&self.plan).map(|tasks| {
                let [task, first_row, rows] = [tasks.start, first_row, step.rows].map(|number| number as u32);
                let [smoothing, decay, step_size] =
                    [self.smoothing, step.decay, step.step_size].map(f32::to_bits);
                let grid =
                    Grid { groups: self.plan.groups(tasks, step.rows), threads: THREADS, local_bytes: 0 };
                (grid, [task, first_row, rows, self.shape.activation as u32, smoothing, decay, step_size])
            }));
            first_row += step.rows;
        }
        assert_eq!(first_row, rows.len());
        let launches: Vec<_> = calls.iter().map(|(grid, numbers)| Launch { grid: *grid, numbers }).collect();
        let buffers = [&self.tasks, &self.order].into_iter().chain(&self.constants).chain(&self.parameters);
        let buffers: Vec<_> = buffers.chain([&self.work]).collect();
        self.device.driver.write(&self.order, cast_slice(rows))?;
        // SAFETY: these are the arguments of `kernels/dense.h`, in order. The plan stays inside the weights,
        // and inside `work` for batches of these sizes. `order` has every batch's rows, and each is an example.
        #[allow(unsafe_code)]
        unsafe {
            self.device.driver.launch_all(&self.kernel, &buffers, &launches)
        }
    }

    fn explained<T>(&self, outcome: Result<T, DeviceError>) -> Result<T, BackendError> {
        outcome.map_err(|error| explain(&self.device, error))
    }
}

impl<D: Driver> LoadedNetwork for GpuNetwork<D> {
    fn write(&mut self, parameters: &Parameters) -> Result<(), BackendError> {
        self.explained(super::write_parameters(
            &self.device.driver,
            &self.parameters,
            parameters,
            self.shape.size(),
        ))
    }

    fn read(&mut self) -> Result<Parameters, BackendError> {
        self.explained(super::read_parameters(&self.device.driver, &self.parameters, self.shape.size()))
    }

    fn train(&mut self, mut rows: &[u32], steps: &[Step]) -> Result<(), BackendError> {
        steps.chunks(QUEUED_STEPS).try_for_each(|steps| {
            let taken;
            (taken, rows) = rows.split_at(steps.iter().map(|step| step.rows).sum());
            self.explained(self.run(taken, steps, Plan::step))
        })
    }

    fn outputs(&mut self, rows: &[u32]) -> Result<Vec<f32>, BackendError> {
        let width = self.shape.outputs();
        let mut outputs = vec![0.0; rows.len() * width];
        for (rows, outputs) in rows.chunks(self.batch).zip(outputs.chunks_mut(self.batch * width)) {
            let pass = Step { rows: rows.len(), decay: 0.0, step_size: 0.0 };
            self.explained(self.run(rows, &[pass], Plan::forward))?;
            self.explained(self.device.driver.read(&self.work, cast_slice_mut(outputs)))?;
        }
        Ok(outputs)
    }
}
