//! The checks of neighbours and networks, shared by the tests and by `gpu-check`.

use evolute_core::conformance::Effort;
use evolute_core::{BackendError, Rng};
use evolute_gpu::{DeviceInfo, Options};
use evolute_neighbours::check_neighbours;
use evolute_network::{
    Activation, Adam, DenseShape, Examples, LoadedNetwork, LossFunction, Parameters, Step, Trainer,
    conformance,
};

pub fn neighbours(
    device: &DeviceInfo,
    options: Options,
) -> Result<Box<dyn evolute_neighbours::Accelerator>, String> {
    evolute_gpu::open_neighbours(device.api, device.index, options).map_err(|error| error.to_string())
}

pub fn trainer(device: &DeviceInfo, options: Options) -> Result<Box<dyn Trainer>, String> {
    evolute_gpu::open_trainer(device.api, device.index, options).map_err(|error| error.to_string())
}

/// Searches equal a float64 brute force.
pub fn finds_neighbours(device: &DeviceInfo, options: Options, effort: Effort) -> Result<(), String> {
    check_neighbours(&*neighbours(device, options)?, effort)
}

/// Outputs equal the reference, gradients match finite differences, and steps follow Adam.
pub fn trains(device: &DeviceInfo, options: Options, effort: Effort) -> Result<(), String> {
    conformance::check(&*trainer(device, options)?, effort)
}

/// The same holds for every kind of layer.
pub fn convolves(device: &DeviceInfo, options: Options, effort: Effort) -> Result<(), String> {
    let trainer = evolute_gpu::open_convolutions(device.api, device.index, options)
        .map_err(|error| error.to_string())?;
    conformance::check_convolutions(&*trainer, effort)
}

pub fn normal(seed: u64, count: usize) -> Vec<f32> {
    let mut rng = Rng::stream(seed, &[]);
    (0..count).map(|_| rng.normal() as f32).collect()
}

/// A network that learns the product of its first two inputs.
pub struct Training {
    loaded: Box<dyn LoadedNetwork>,
    targets: &'static [f32],
    rows: Vec<u32>,
    steps: Vec<Step>,
}

impl Training {
    pub fn new(
        trainer: &dyn Trainer,
        widths: &[usize],
        rows: usize,
        batch: usize,
    ) -> Result<Self, BackendError> {
        let shape = DenseShape { widths: widths.to_vec(), activation: Activation::Mish };
        let (inputs, size) = (normal(1, rows * shape.inputs()), shape.size());
        let targets: &[f32] = Vec::from_iter(inputs.chunks(shape.inputs()).map(|row| row[0] * row[1])).leak();
        // A trainer may read the examples in place, so they must outlive it.
        let (inputs, weights) = (inputs.leak(), vec![1.0; rows].leak());
        let examples = Examples { inputs, targets, weights, loss_function: LossFunction::Squared };
        let (mut weights, mut learning_rates) = (normal(2, size), vec![1.0; size]);
        weights[..shape.inputs()].fill(1.0);
        for layer in shape.layers() {
            let (span, scale) = (layer.matrix.start..layer.biases.end, (layer.inputs as f32).sqrt().recip());
            weights[span.clone()].iter_mut().for_each(|weight| *weight *= scale);
            learning_rates[span].fill(scale);
        }
        let mut loaded = trainer.load(
            &(&shape).into(),
            examples,
            Adam { learning_rates: &learning_rates, decays: &vec![0.0; size], batch },
        )?;
        loaded.write(&Parameters::new(weights))?;
        let rows: Vec<u32> = (0..rows as u32).collect();
        let steps =
            rows.chunks(batch).map(|rows| Step { rows: rows.len(), decay: 0.03, step_size: 0.03 }).collect();
        Ok(Self { loaded, targets, rows, steps })
    }

    pub fn epoch(&mut self) -> Result<(), BackendError> {
        self.loaded.train(&self.rows, &self.steps)
    }

    /// The mean squared error. That of a constant is 1.
    pub fn loss(&mut self) -> Result<f32, BackendError> {
        let errors =
            self.loaded.outputs(&self.rows)?.into_iter().zip(self.targets).map(|(f, y)| (f - y).powi(2));
        Ok(errors.sum::<f32>() / self.rows.len() as f32)
    }
}
