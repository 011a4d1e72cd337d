//! The conformance suite in the GPU layout on Intel's OpenCL runtime for CPUs, which has another vectoriser
//! and another library of functions than PoCL. `scripts/test` installs it. Run this with `--ignored`.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod support;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use evolute_core::conformance::Effort;
use evolute_gpu::{Api, Options};
use support::checks::{conforms, screens};
use support::learning::{convolves, finds_neighbours, trains};
use support::skip::skip_outside_ci;

/// This is set in a process whose only OpenCL driver is Intel's.
const INSIDE: &str = "EVOLUTE_INSIDE_INTEL_OPENCL";

fn check_device() -> Result<(), String> {
    let device = &evolute_gpu::devices(Api::OpenCl).map_err(|error| error.to_string())?[0];
    let options = Options { gpu_layout: true, without_cache: true, ..Options::default() };
    conforms(device, options, Effort::Full)?;
    screens(device, options, Effort::Full)?;
    finds_neighbours(device, options, Effort::Full)?;
    trains(device, options, Effort::Full)?;
    convolves(device, options, Effort::Full)
}

#[test]
#[ignore = "compiling the kernels is slow"]
fn intel_opencl_conforms() {
    if env::var_os(INSIDE).is_some() {
        return check_device().unwrap_or_else(|fault| panic!("{fault}"));
    }
    let library = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.venv/lib/libintelocl.so");
    if !library.exists() {
        return skip_outside_ci("the suite on Intel's OpenCL", "intel-opencl-rt is not installed in .venv");
    }

    // The loader reads its list of drivers once, from the environment, so the suite needs a new process.
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("intel.icd"), format!("{}\n", library.display())).unwrap();
    let output = Command::new(env::current_exe().unwrap())
        .args(["--ignored", "--exact", "intel_opencl_conforms"])
        .env(INSIDE, "1")
        .env("OCL_ICD_VENDORS", folder.path())
        .output()
        .unwrap();
    let (results, errors) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && results.contains("1 passed"), "{}\n{results}{errors}", output.status);
}
