//! Checks every CUDA and OpenCL device and measures its speed. `scripts/gpu-check` packs and runs it.
//!
//! It exits with status 1 if a check fails or there is no device. `--list` only names the devices, and
//! any other word picks the steps whose names hold it.

mod black_boxes;
#[path = "../../tests/support/checks.rs"]
mod checks;
mod compiling;
mod fitting;
mod generations;
#[path = "../../tests/support/learning.rs"]
mod learning;
#[path = "../../tests/support/searches.rs"]
mod searches;
mod sizes;
mod speed;

use std::process::ExitCode;
use std::time::Instant;

use evolute_core::Op;
use evolute_core::conformance::{Effort, measure_error};
use evolute_gpu::{Api, DeviceInfo, Options};

use sizes::{is_card, shrunk};

fn main() -> ExitCode {
    let mut devices = Vec::new();
    for api in Api::ALL {
        match evolute_gpu::devices(api) {
            Ok(found) => devices.extend(found),
            Err(why) => eprintln!("SKIPPED {}: {why}", api.name()),
        }
    }
    if std::env::args().any(|argument| argument == "--list") {
        devices.iter().for_each(|device| println!("{}:{}", device.api.name(), device.index));
        return ExitCode::SUCCESS;
    }
    let failures = devices.iter().filter(|device| !check(device)).count();
    println!("\n{} of {} devices passed", devices.len() - failures, devices.len());
    ExitCode::from(u8::from(failures > 0 || devices.is_empty()))
}

/// Goes on after a failure, to learn all that one visit to a machine can tell.
fn check(device: &DeviceInfo) -> bool {
    let kind = if is_card(device) { "GPU" } else { "not a GPU, so its speeds are no GPU figures" };
    println!("\n{device}: {} compute units, {} MiB, {kind}", device.compute_units, device.memory >> 20);
    let effort = sizes::effort(device);
    let plain = Options::default();
    let streamed = Options { memory_limit: Some(checks::SMALL_MEMORY), ..plain };
    let full = Options { free_memory: Some(4 * checks::SMALL_MEMORY), ..plain };
    let outcomes = [
        step("first use", || checks::open(device, plain).map(drop)),
        step("conformance", || checks::conforms(device, plain, effort)),
        step("conformance, streamed", || checks::conforms(device, streamed, effort)),
        step("conformance, short of memory", || checks::conforms(device, full, Effort::Light)),
        step("same bits in any batch and split", || {
            checks::ignores_batch_and_split(device, plain, shrunk(device, 13_000).max(4200))
        }),
        step("same bits compiled", || checks::compiles_to_the_same_bits(device, plain, shrunk(device, 200))),
        step("same searches as the host", || {
            searches::searches_as_the_host_does(
                &*checks::open(device, plain)?,
                searches::RESIDENT,
                shrunk(device, 1000),
                50,
            )
        }),
        step("screening", || checks::screens(device, plain, effort)),
        step("neighbours", || learning::finds_neighbours(device, plain, effort)),
        step("neighbours, streamed", || learning::finds_neighbours(device, streamed, effort)),
        step("networks", || learning::trains(device, plain, effort)),
        step("convolutions", || learning::convolves(device, plain, effort)),
        step("errors", || print_errors(device)),
        step("speed of scoring", || speed::measure(device)),
        step("speed of fitting", || fitting::measure(device)),
        step("speed of compiling", || compiling::measure(device)),
        step("speed on arrays", || compiling::measure_arrays(device)),
        step("speed of generations", || generations::measure(device)),
        step("speed of neighbours", || {
            black_boxes::measure_neighbours(device).map_err(|error| error.to_string())
        }),
        step("speed of networks", || {
            black_boxes::measure_training(device).map_err(|error| error.to_string())
        }),
        step("speed of convolutions", || {
            black_boxes::measure_convolutions(device).map_err(|error| error.to_string())
        }),
    ];
    outcomes.iter().all(|&passed| passed)
}

fn step(name: &str, run: impl FnOnce() -> Result<(), String>) -> bool {
    if std::env::args().nth(1).is_some_and(|word| !name.contains(&word)) {
        return true;
    }
    let started = Instant::now();
    let outcome = run();
    match &outcome {
        Ok(()) => println!("  ok      {name} ({:.1} s)", started.elapsed().as_secs_f64()),
        Err(fault) => println!("  FAILED  {name}: {fault}"),
    }
    outcome.is_ok()
}

/// The largest error found in each operator that has one, over its stated bound.
fn print_errors(device: &DeviceInfo) -> Result<(), String> {
    // With no self-test no function is turned off, so each figure is the device's own.
    let backend = checks::open(device, Options { without_self_test: true, ..Options::default() })?;
    for precision in checks::precisions(&*backend) {
        let mut line = format!("          {precision:?} ulp:");
        for &op in Op::ELEMENTARY.iter().filter(|&&op| backend.error_bound(op, precision) > 0.5) {
            let error = measure_error(&*backend, op, precision, shrunk(device, 100_000))?;
            line += &format!(" {} {error:.1}/{}", op.name(), backend.error_bound(op, precision));
        }
        println!("{line}");
    }
    Ok(())
}
