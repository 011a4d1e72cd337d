//! The speed of a population that stays on the device.

use std::time::Instant;

use evolute_gpu::{DeviceInfo, Options};

use crate::{checks, searches, sizes};

const POINTS: usize = 10_000;
const VARIABLES: usize = 100;
const STEPS: u32 = 50;

/// A whole generation, with the host's share.
pub fn measure(device: &DeviceInfo) -> Result<(), String> {
    let backend = checks::open(device, Options::default())?;
    if !device.float64 {
        return Ok(());
    }
    let points = sizes::shrunk(device, POINTS);
    for &algorithm in searches::RESIDENT {
        let mut optimizer = searches::optimizer(algorithm, VARIABLES, points);
        let mut population = searches::population(&*backend, &optimizer)?;
        let mut step =
            || optimizer.advance_on(&mut *population, |columns, outputs| outputs.objectives = columns);
        step().map_err(|error| error.to_string())?;
        let started = Instant::now();
        (0..STEPS).try_for_each(|_| step()).map_err(|error| error.to_string())?;
        println!(
            "          {algorithm}, {points} points x {VARIABLES}: {:.2?} a step",
            started.elapsed() / STEPS
        );
    }
    Ok(())
}
