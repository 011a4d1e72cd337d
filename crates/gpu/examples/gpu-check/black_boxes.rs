//! The speed of neighbours and networks, for whole calls with their copies.

use std::error::Error;
use std::time::Instant;

use evolute_core::{BackendError, Floats};
use evolute_gpu::{DeviceInfo, Options};
use evolute_neighbours::{Index, Metric, Points};
use evolute_network::convolutional::{ConvRun, ConvState, Design, Labelled, SignalSet};
use evolute_network::{CpuTrainer, TensorShape, Trainer};

use crate::learning::{self, Training, normal};
use crate::sizes::{is_card, shrunk};
use crate::speed::median_time;

const K: usize = 10;
const WIDTHS: [usize; 5] = [32, 256, 256, 256, 1];

/// Beside the CPU on all of this machine's cores, whose answers the device's must equal.
pub fn measure_neighbours(device: &DeviceInfo) -> Result<(), Box<dyn Error>> {
    let gpu = learning::neighbours(device, Options::default())?;
    let (rows, count) = if is_card(device) { (100_000, 10_000) } else { (shrunk(device, 10_000), 128) };
    println!("          ms for {K} of {rows} points, {count} queries");
    println!("          metric     dimensions    device       cpu");
    let cases = [8, 48, 128].map(|dimensions| (Metric::Euclidean, dimensions));
    for (metric, dimensions) in cases.into_iter().chain([(Metric::Manhattan, 48), (Metric::Cosine, 48)]) {
        let values = normal(3, (rows + count) * dimensions);
        let all = Points::new(Floats::F32(&values), dimensions)?;
        let (points, queries) = (all.part(0..rows), all.part(rows..rows + count));
        let expected = Index::new(points, metric, None)?.search(points, queries, K)?;
        let time = |device| -> Result<f64, Box<dyn Error>> {
            let index = Index::new(points, metric, device)?;
            let search = |()| {
                index.search(points, queries, K).map_err(|error| BackendError::Failed(error.to_string()))
            };
            Ok(1e3 * median_time(|| (), search, |found| *found == expected)?)
        };
        println!(
            "          {:<10} {dimensions:>10} {:>9.1} {:>9.1}",
            metric.name(),
            time(Some(&*gpu))?,
            time(None)?
        );
    }
    Ok(())
}

pub fn measure_training(device: &DeviceInfo) -> Result<(), Box<dyn Error>> {
    let trainer = learning::trainer(device, Options::default())?;
    let widths = WIDTHS.map(|width| shrunk(device, width).max(width.min(32)));
    let runs: &[(usize, usize)] = if is_card(device) { &[(256, 1000), (4096, 250)] } else { &[(32, 100)] };
    for &(batch, steps) in runs {
        let mut training = Training::new(&*trainer, &widths, batch * steps, batch)?;
        let (before, started) = (training.loss()?, Instant::now());
        training.epoch()?;
        let (time, after) = (started.elapsed() / steps as u32, training.loss()?);
        println!(
            "          {widths:?}, batches of {batch}: {time:.2?} a step; loss {before:.3} to {after:.3}"
        );
        if after.is_nan() || after > before / 2.0 {
            return Err("the network did not learn".into());
        }
    }
    Ok(())
}

/// Beside the CPU, on images of noise whose class is its strength.
pub fn measure_convolutions(device: &DeviceInfo) -> Result<(), Box<dyn Error>> {
    const EPOCHS: u64 = 8;
    let gpu = evolute_gpu::open_convolutions(device.api, device.index, Options::default())?;
    let (side, filters, count, batch) = if is_card(device) { (32, 64, 8192, 128) } else { (4, 16, 32, 4) };
    let shape = TensorShape { height: side, width: side, channels: 3 };
    let mut values = normal(4, count * shape.size());
    values.chunks_mut(shape.size()).step_by(2).flatten().for_each(|value| *value *= 4.0);
    let examples = Vec::from_iter(values.chunks(shape.size()));
    let targets = Vec::from_iter((0..count).map(|index| (index % 2) as f64));
    let data = Labelled { shape, examples: &examples, targets: &targets, weights: None, classes: 2 };
    let set = SignalSet::new(data, |_| None, Some(0.0), 0);
    let design = Design::new(&set, 0.0, Some(filters), Some(batch))?;
    for trainer in [&*gpu as &dyn Trainer, &CpuTrainer { name: "cpu".to_owned() }] {
        let mut run = ConvRun::new(&set, ConvState::new(&set, design.clone(), EPOCHS, 0), 0, trainer)?;
        let started = Instant::now();
        while run.steps().0 < run.steps().1 {
            run.advance()?;
        }
        let (time, accuracy) = (started.elapsed() / EPOCHS as u32, run.best().accuracy);
        let name = trainer.name();
        println!(
            "          {count} images of {side}x{side}x3, {filters} filters: {time:.2?} an epoch on {name}"
        );
        if accuracy < 0.8 {
            return Err(format!("the network did not learn on {name}").into());
        }
    }
    Ok(())
}
