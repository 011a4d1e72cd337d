//! Trains a network on the device, with Adam (Kingma and Ba, 2015).
//!
//! A stack of [`dense`] layers has one kernel, whose small tiles fill a card even with a small batch. Any other network of
//! [layers](layered) has a second. Each is tested before its first use.

pub(crate) mod dense;
pub(crate) mod layered;

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use evolute_core::conformance::Effort;
use evolute_core::{BackendError, Precision};
use evolute_network::{Adam, Architecture, Examples, LoadedNetwork, Parameters, Trainer, conformance};

use crate::Options;
use crate::drivers::fault_injection::FaultInjector;
use crate::drivers::{DeviceError, Driver};
use crate::formulas::codegen::literal;
use crate::runtime::device::Device;
use crate::runtime::source::define;

pub(crate) fn open_dense<D: Driver>(
    device: Arc<Device<FaultInjector<D>>>,
    options: Options,
) -> Result<Box<dyn Trainer>, BackendError> {
    open(device, options, conformance::check)
}

pub(crate) fn open_layered<D: Driver>(
    device: Arc<Device<FaultInjector<D>>>,
    options: Options,
) -> Result<Box<dyn Trainer>, BackendError> {
    open(device, options, conformance::check_convolutions)
}

fn open<D: Driver>(
    device: Arc<Device<FaultInjector<D>>>,
    options: Options,
    check: fn(&dyn Trainer, Effort) -> Result<(), String>,
) -> Result<Box<dyn Trainer>, BackendError> {
    let gpu = GpuTrainer { device };
    if !options.without_self_test {
        gpu.device.self_test(|| check(&gpu, Effort::SelfTest))?;
    }
    Ok(Box::new(gpu))
}

struct GpuTrainer<D: Driver> {
    device: Arc<Device<D>>,
}

impl<D: Driver> Trainer for GpuTrainer<D> {
    fn name(&self) -> String {
        self.device.info.to_string()
    }

    fn is_host(&self) -> bool {
        false
    }

    fn load<'a>(
        &self,
        architecture: &Architecture,
        examples: Examples<'a>,
        adam: Adam<'_>,
    ) -> Result<Box<dyn LoadedNetwork + 'a>, BackendError> {
        let loaded = match architecture.as_dense() {
            Some(shape) => dense::load(&self.device, &shape, examples, adam),
            None => layered::load(&self.device, architecture, examples, adam),
        };
        loaded.map_err(|error| explain(&self.device, error))
    }
}

/// Returns the constants of `kernels/learning.h`.
fn adam_definitions() -> String {
    let reals = [("BETA_1", Adam::BETA_1), ("BETA_2", Adam::BETA_2), ("ADAM_EPSILON", Adam::EPSILON)];
    define(&reals.map(|(name, value)| (name, literal(value.into(), Precision::F32))))
}

fn explain<D: Driver>(device: &Device<D>, error: DeviceError) -> BackendError {
    match error {
        DeviceError::Other(error) => error,
        DeviceError::OutOfMemory => BackendError::Failed(format!(
            "{} is out of memory for this network and its rows; close other programs that use it, or use the \
             device `cpu`",
            device.info
        )),
    }
}

/// Writes the weights, the means and the squares to their `buffers`, which each hold `size` numbers.
fn write_parameters<D: Driver>(
    driver: &D,
    buffers: &[D::Buffer; 3],
    parameters: &Parameters,
    size: usize,
) -> Result<(), DeviceError> {
    let Parameters { weights, means, squares } = parameters;
    buffers.iter().zip([weights, means, squares]).try_for_each(|(buffer, values)| {
        assert_eq!(values.len(), size);
        driver.write(buffer, cast_slice(values))
    })
}

fn read_parameters<D: Driver>(
    driver: &D,
    buffers: &[D::Buffer; 3],
    size: usize,
) -> Result<Parameters, DeviceError> {
    let mut all = Parameters::new(vec![0.0; size]);
    for (buffer, values) in buffers.iter().zip([&mut all.weights, &mut all.means, &mut all.squares]) {
        driver.read(buffer, cast_slice_mut(values))?;
    }
    Ok(all)
}
