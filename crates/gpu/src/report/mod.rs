//! Runs every self-test of a device and a short benchmark, for a report that a user can pass on.

mod rates;

use std::time::{Duration, Instant};

use evolute_core::{Backend, BackendError, Data, Floats, Loss, Precision};

use crate::{DeviceInfo, Options, open_convolutions, open_neighbours, open_trainer, open_with};

/// A check is one self-test or one measurement.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Check {
    /// This says what was checked.
    pub name: String,
    /// This says whether the device passed.
    pub passed: bool,
    /// This is a rate, a limit of the device, or why it failed. It may be empty.
    pub remark: String,
    /// The check took this long, with any compiling.
    pub time: Duration,
}

impl Check {
    fn of(name: &str, check: impl FnOnce() -> Result<String, BackendError>) -> Self {
        let started = Instant::now();
        let outcome = check();
        let passed = outcome.is_ok();
        let remark = outcome.unwrap_or_else(|error| error.to_string());
        Self { name: name.to_owned(), passed, remark, time: started.elapsed() }
    }
}

/// Checks `device`. It goes on after a failure, so that one report tells all.
pub fn check(device: &DeviceInfo) -> Vec<Check> {
    let (api, index, options) = (device.api, device.index, Options::default());
    let mut backend = None;
    let mut checks = vec![Check::of("opening", || {
        backend = Some(open_with(api, index, options)?);
        Ok(device.driver.clone())
    })];
    if let Some(backend) = &backend {
        checks.extend(self_tests(&**backend, Precision::F32));
        if device.float64 {
            checks.extend(self_tests(&**backend, Precision::F64));
        }
        checks.push(Check::of("screening", || {
            Ok(backend.screener()?.map_or("it is turned off".to_owned(), |_| String::new()))
        }));
    }
    checks.push(Check::of("neighbours", || open_neighbours(api, index, options).map(|_| String::new())));
    checks.push(Check::of("networks", || open_trainer(api, index, options).map(|_| String::new())));
    checks.push(Check::of("convolutions", || open_convolutions(api, index, options).map(|_| String::new())));
    if let Some(backend) = &backend {
        let units = if device.is_gpu { device.compute_units.max(1) } else { 1 };
        checks.push(Check::of("speed of scoring", || rates::scoring(&**backend, units)));
        if let Ok(Some(screener)) = backend.screener() {
            checks.push(Check::of("speed of enumerating", || rates::enumerating(&*screener, units)));
            checks.push(Check::of("speed of evolving", || rates::evolving(&*screener, units)));
        }
    }
    checks
}

/// A backend tests each part at its first use, so the least use of each is its test.
fn self_tests(backend: &dyn Backend, precision: Precision) -> [Check; 3] {
    let (type_name, array) = match precision {
        Precision::F32 => ("float32", Floats::F32(&[0.0])),
        Precision::F64 => ("float64", Floats::F64(&[0.0])),
    };
    let data = Data { columns: &[], target: &[0.0], weights: None, loss: &Loss::Squared };
    let scoring = || {
        backend.load(data, precision)?;
        let inexact = Vec::from_iter(backend.inexact_functions(precision).iter().map(|op| op.name()));
        Ok(if inexact.is_empty() {
            String::new()
        } else {
            format!("the CPU computes {}", inexact.join(", "))
        })
    };
    let fitting = || backend.load_for_fitting(data, precision).map(|_| String::new());
    let arrays = || match backend.arrays()?.upload(array) {
        Ok(_) => Ok(String::new()),
        Err(error) => Err(BackendError::Failed(error.to_string())),
    };
    [
        Check::of(&format!("scoring in {type_name}"), scoring),
        Check::of(&format!("fitting in {type_name}"), fitting),
        Check::of(&format!("arrays in {type_name}"), arrays),
    ]
}
