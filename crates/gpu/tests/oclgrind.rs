//! The kernels in their GPU layout under Oclgrind, a simulator that reports data races, access out of
//! bounds, uninitialised values and misuse of the API. Run it with `--ignored`.

mod support;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use evolute_core::Precision;
use evolute_core::conformance::{Effort, check_fitting};
use evolute_gpu::{Api, Options};
use support::checks::{compiles_to_the_same_bits, conforms, open};
use support::skip::skip_outside_ci;

/// Set in the process that runs under the simulator.
const INSIDE: &str = "EVOLUTE_INSIDE_OCLGRIND";

const FOLDERS: [&str; 4] = ["/usr/lib/oclgrind", "/usr/lib", "/usr/lib64", "/usr/local/lib"];

#[test]
#[ignore = "the simulator is slow"]
fn oclgrind_reports_nothing() {
    if env::var_os(INSIDE).is_some() {
        let device = &evolute_gpu::devices(Api::OpenCl).unwrap()[0];
        assert!(device.name.contains("Oclgrind") && device.float64, "{device:?}");
        let options = Options { gpu_layout: true, ..Options::default() };
        conforms(device, options, Effort::Light).unwrap();
        compiles_to_the_same_bits(device, options, 2).unwrap();
        // The fitter's other kernel, whose tapes are not in local memory.
        let backend = open(device, Options { local_memory: Some(0), ..options }).unwrap();
        return check_fitting(&*backend, Precision::F32, Effort::SelfTest).unwrap();
    }
    let libraries = FOLDERS.map(|folder| Path::new(folder).join("liboclgrind-rt-icd.so"));
    let Some(library) = libraries.iter().find(|library| library.exists()) else {
        return skip_outside_ci("the Oclgrind test", "Oclgrind is not installed");
    };

    // A loader opened at run time bypasses the `oclgrind` launcher, so the simulator is made the only driver.
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("oclgrind.icd"), format!("{}\n", library.display())).unwrap();
    let checks = ["DATA_RACES", "UNIFORM_WRITES", "UNINITIALIZED", "CHECK_API"];
    let output = Command::new(env::current_exe().unwrap())
        .args(["--ignored", "--exact", "oclgrind_reports_nothing"])
        .env(INSIDE, "1")
        .env("OCL_ICD_VENDORS", folder.path())
        .env("OCLGRIND_MAX_ERRORS", "3")
        .env_remove("OCLGRIND_LOG")
        .envs(checks.map(|check| (format!("OCLGRIND_{check}"), "1")))
        .output()
        .unwrap();

    // The simulator reports on standard error and carries on, so the exit status alone proves little.
    let (results, reports) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(reports.trim().is_empty(), "Oclgrind reported:\n{reports}");
    assert!(output.status.success() && results.contains("1 passed"), "{results}");
}
