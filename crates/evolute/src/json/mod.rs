//! The fields of every result, as `--json` prints them and as the Python package reads them.
//!
//! Each function takes a result, with whatever only its caller knows, and returns a value to serialise. The
//! values are structs and not JSON trees, so fields keep their order, and NaN reaches Python as NaN although
//! JSON makes it `null`. The command adds the `notes` and `warnings` that it has shown.
//!
//! Programs rely on these fields. One may be added, but none may be renamed or removed.

mod calibration;
mod dynamics;
mod models;
mod optima;
mod tables;

pub use calibration::calibration;
pub use dynamics::{dynamics, invariant, simulation};
pub use models::{comparison, export, fit, formula, learned};
pub use optima::{minimum, tour};
use serde::{Serialize, Serializer};
pub use tables::{classes, inspection, intervals, of_files, outputs, predictions, scores, solved, values};

use crate::DeviceStatus;

/// An object whose keys are known only at run time. They keep their order.
struct Object<'a, T>(Vec<(&'a str, T)>);

impl<'a, T> Object<'a, T> {
    /// Makes an object of one field, which is meant to be flattened into a struct.
    fn field(key: &'a str, value: T) -> Self {
        Self(vec![(key, value)])
    }
}

impl<T: Serialize> Serialize for Object<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

/// Describes the devices of this machine.
pub fn devices(devices: &[DeviceStatus]) -> impl Serialize {
    #[derive(Serialize)]
    struct Fields<'a> {
        name: &'a str,
        available: bool,
        description: &'a str,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        checks: Vec<CheckFields<'a>>,
    }
    #[derive(Serialize)]
    struct CheckFields<'a> {
        name: &'a str,
        passed: bool,
        remark: &'a str,
        seconds: f64,
    }
    let listed = devices.iter().map(|device| Fields {
        name: &device.name,
        available: device.available,
        description: &device.description,
        checks: Vec::from_iter(device.checks.iter().map(|check| CheckFields {
            name: &check.name,
            passed: check.passed,
            remark: &check.remark,
            seconds: check.time.as_secs_f64(),
        })),
    });
    Object::field("devices", Vec::from_iter(listed))
}
