//! Trains a network on the device. The examples, the weights and Adam's moments stay there, and for an epoch
//! the host sends only the order of the rows. Launches are queued, so it does not wait for each.

pub(crate) mod plan;

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use evolute_core::BackendError;
use evolute_core::conformance::Effort;
use evolute_network::{Adam, Examples, Loaded, Objective, Parameters, Shape, Step, Trainer, conformance};

use crate::Options;
use crate::drivers::faults::Faulty;
use crate::drivers::{Driver, Fault, Grid, Launch};
use crate::network::plan::{Plan, THREADS};
use crate::runtime::device::Device;
use crate::runtime::source::Variant;

/// The steps that are queued before the host waits.
const QUEUED_STEPS: usize = 128;
/// The rows of a forward pass outside training, which are enough to fill a card.
const FORWARD_ROWS: usize = 8192;
/// The multiplications of such a pass, which keep its launches short on a small GPU.
const FORWARD_PRODUCTS: usize = 1 << 32;

pub(crate) fn open<D: Driver>(
    device: Arc<Device<Faulty<D>>>,
    options: Options,
) -> Result<Box<dyn Trainer>, BackendError> {
    let gpu = GpuTrainer(device);
    if !options.without_self_test {
        gpu.0.self_test(|| conformance::check(&gpu, Effort::SelfTest))?;
    }
    Ok(Box::new(gpu))
}

struct GpuTrainer<D: Driver>(Arc<Device<D>>);

impl<D: Driver> Trainer for GpuTrainer<D> {
    fn name(&self) -> String {
        self.0.info.to_string()
    }

    fn load(
        &self,
        shape: &Shape,
        examples: Examples<'_>,
        adam: Adam<'_>,
    ) -> Result<Box<dyn Loaded>, BackendError> {
        let (size, count) = (shape.size(), examples.targets.len());
        assert!(examples.inputs.len() == count * shape.inputs() && examples.weights.len() == count);
        assert!(adam.paces.len() == size && adam.decays.len() == size);
        let roomy = self.0.limits().segment / (Plan::row_size(shape) * size_of::<f32>());
        let wanted = roomy.min(FORWARD_ROWS).min(FORWARD_PRODUCTS / size).min(count).max(adam.batch).max(1);
        // A pass gives the same bits in batches of any size.
        let loaded = match Network::new(&self.0, shape, examples, adam, wanted) {
            Err(Fault::OutOfMemory) => Network::new(&self.0, shape, examples, adam, adam.batch.max(1)),
            loaded => loaded,
        };
        Ok(Box::new(loaded.map_err(|fault| explain(&self.0, fault))?))
    }
}

fn explain<D: Driver>(device: &Device<D>, fault: Fault) -> BackendError {
    match fault {
        Fault::Other(error) => error,
        Fault::OutOfMemory => BackendError::Failed(format!(
            "{} is out of memory for this network and its rows; close other programs that use it, or use the \
             device `cpu`",
            device.info
        )),
    }
}

struct Network<D: Driver> {
    device: Arc<Device<D>>,
    kernel: Arc<D::Kernel>,
    plan: Plan,
    shape: Shape,
    smoothing: f32,
    examples: usize,
    /// The most rows that `work` has room for.
    batch: usize,
    tasks: D::Buffer,
    /// Room for the rows of all the steps that are queued at once.
    order: D::Buffer,
    /// The inputs, the targets, the rows' weights, the paces and the decays.
    constants: [D::Buffer; 5],
    /// The weights, the means and the squares.
    parameters: [D::Buffer; 3],
    work: D::Buffer,
}

fn upload<D: Driver, T: Pod>(driver: &D, values: &[T]) -> Result<D::Buffer, Fault> {
    let buffer = driver.allocate(size_of_val(values))?;
    driver.write(&buffer, cast_slice(values))?;
    Ok(buffer)
}

impl<D: Driver> Network<D> {
    fn new(
        device: &Arc<Device<D>>,
        shape: &Shape,
        examples: Examples<'_>,
        adam: Adam<'_>,
        batch: usize,
    ) -> Result<Self, Fault> {
        let (driver, plan) = (&device.driver, Plan::new(shape, examples.objective, batch));
        // The kernel counts these in 32 bits.
        if plan.work.max(shape.size()).max(batch * QUEUED_STEPS) > i32::MAX as usize {
            return Err(Fault::OutOfMemory);
        }
        let (copy, room) =
            (|values| upload::<D, f32>(driver, values), |count: usize| driver.allocate(4 * count));
        Ok(Self {
            kernel: device.kernel(Variant::Network)?,
            smoothing: match examples.objective {
                Objective::Squared => 0.0,
                Objective::CrossEntropy { smoothing } => smoothing,
            },
            examples: examples.targets.len(),
            tasks: upload(driver, &plan.words())?,
            order: room(batch.max(adam.batch * QUEUED_STEPS))?,
            constants: [
                copy(examples.inputs)?,
                copy(examples.targets)?,
                copy(examples.weights)?,
                copy(adam.paces)?,
                copy(adam.decays)?,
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
    fn run<I>(&self, rows: &[u32], steps: &[Step], tasks: impl Fn(&Plan) -> I) -> Result<(), Fault>
    where
        I: Iterator<Item = Range<usize>>,
    {
        assert!(rows.iter().all(|&row| (row as usize) < self.examples));
        let (mut first_row, mut calls) = (0, Vec::new());
        for step in steps {
            assert!((1..=self.batch).contains(&step.rows));
            calls.extend(tasks(&self.plan).map(|tasks| {
                let [task, first_row, rows] = [tasks.start, first_row, step.rows].map(|number| number as u32);
                let [smoothing, rate, corrected] =
                    [self.smoothing, step.rate, step.corrected].map(f32::to_bits);
                let grid =
                    Grid { groups: self.plan.groups(tasks, step.rows), threads: THREADS, local_bytes: 0 };
                (grid, [task, first_row, rows, self.shape.activation as u32, smoothing, rate, corrected])
            }));
            first_row += step.rows;
        }
        assert_eq!(first_row, rows.len());
        let launches: Vec<_> = calls.iter().map(|(grid, numbers)| Launch { grid: *grid, numbers }).collect();
        let buffers = [&self.tasks, &self.order].into_iter().chain(&self.constants).chain(&self.parameters);
        let buffers: Vec<_> = buffers.chain([&self.work]).collect();
        self.device.driver.write(&self.order, cast_slice(rows))?;
        // SAFETY: these are the arguments of `kernels/network.h`, in order. The plan stays inside the weights,
        // and inside `work` for batches of these sizes. `order` has every batch's rows, and each is an example.
        #[allow(unsafe_code)]
        unsafe {
            self.device.driver.launch_all(&self.kernel, &buffers, &launches)
        }
    }

    fn explained<T>(&self, outcome: Result<T, Fault>) -> Result<T, BackendError> {
        outcome.map_err(|fault| explain(&self.device, fault))
    }
}

impl<D: Driver> Loaded for Network<D> {
    fn write(&mut self, Parameters { weights, means, squares }: &Parameters) -> Result<(), BackendError> {
        self.parameters.iter().zip([weights, means, squares]).try_for_each(|(buffer, values)| {
            assert_eq!(values.len(), self.shape.size());
            self.explained(self.device.driver.write(buffer, cast_slice(values)))
        })
    }

    fn read(&mut self) -> Result<Parameters, BackendError> {
        let mut all = Parameters::new(vec![0.0; self.shape.size()]);
        for (buffer, values) in
            self.parameters.iter().zip([&mut all.weights, &mut all.means, &mut all.squares])
        {
            self.explained(self.device.driver.read(buffer, cast_slice_mut(values)))?;
        }
        Ok(all)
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
            let pass = Step { rows: rows.len(), rate: 0.0, corrected: 0.0 };
            self.explained(self.run(rows, &[pass], Plan::forward))?;
            self.explained(self.device.driver.read(&self.work, cast_slice_mut(outputs)))?;
        }
        Ok(outputs)
    }
}
