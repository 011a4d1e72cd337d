//! What the test programs share.
#![allow(dead_code, reason = "each test program uses a part")]

pub mod checks;
pub mod learning;
pub mod searches;
pub mod skip;

use evolute_gpu::{Api, DeviceInfo};

/// Runs `test` on the first OpenCL device.
pub fn on_opencl(test: impl FnOnce(&DeviceInfo) -> Result<(), String>) {
    match evolute_gpu::devices(Api::OpenCl) {
        Ok(devices) => test(&devices[0]).unwrap_or_else(|fault| panic!("{fault}")),
        Err(why) => {
            skip::skip_outside_ci(std::thread::current().name().unwrap_or("OpenCL"), &why.to_string())
        }
    }
}
