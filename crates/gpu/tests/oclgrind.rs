//! The kernels in their GPU layout under Oclgrind, a simulator that reports data races, access out of
//! bounds, uninitialised values and misuse of the API. Run it with `--ignored`.

mod support;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use evolute_core::conformance::{Effort, check_scoring};
use evolute_core::{Expr, Mode, Precision, check_arrays};
use evolute_gpu::{Api, DeviceInfo, Options};
use rayon::prelude::*;
use support::checks::{Work, conforms_in, open, screens};
use support::learning::{Training, convolves, finds_neighbours, trainer, trains};
use support::searches::searches_as_the_host_does;
use support::skip::skip_outside_ci;

/// In a process under the simulator, the name of its run.
const INSIDE: &str = "EVOLUTE_INSIDE_OCLGRIND";

const FOLDERS: [&str; 4] = ["/usr/lib/oclgrind", "/usr/lib", "/usr/lib64", "/usr/local/lib"];

/// The simulator always checks bounds. These checks make it many times slower, so few formulas run under them.
const WATCHED: &[&str] = &["DATA_RACES", "UNIFORM_WRITES", "UNINITIALIZED", "CHECK_API"];

/// Each run has a process of its own: in a buffer that takes the place of a freed one, Oclgrind can take
/// what a kernel has written for uninitialised.
const RUNS: [(&str, &[&str]); 12] = [
    ("screening", WATCHED),
    ("float32 suite", &["CHECK_API"]),
    ("float64 suite", &["CHECK_API"]),
    ("scoring", WATCHED),
    ("neighbours", WATCHED),
    ("networks", WATCHED),
    ("convolutions", WATCHED),
    ("a wide network", WATCHED),
    ("local tape", WATCHED),
    ("global tape", WATCHED),
    ("swarm", WATCHED),
    ("l-shade", WATCHED),
];

fn simulate(device: &DeviceInfo, run: &str) -> Result<(), String> {
    let options =
        Options { gpu_layout: true, without_self_test: true, without_cache: true, ..Options::default() };
    let work = |rows| {
        let mut work = Work::new(rows, 0);
        work.exprs.push(Expr::variable(0) * 0.5 / (Expr::variable(1) + 1.0) + 1.0);
        work
    };
    let outcome = match run {
        "float32 suite" => return conforms_in(&*open(device, options)?, Precision::F32, Effort::Light),
        "float64 suite" => return conforms_in(&*open(device, options)?, Precision::F64, Effort::Light),
        "swarm" | "l-shade" => {
            return searches_as_the_host_does(&*open(device, options)?, &[run.parse()?], 5, 4);
        }
        "screening" => return screens(device, options, Effort::SelfTest),
        "neighbours" => return finds_neighbours(device, options, Effort::SelfTest),
        "networks" => return trains(device, options, Effort::SelfTest),
        "convolutions" => return convolves(device, options, Effort::SelfTest),
        // Several tiles, and more depth than local memory holds at once.
        "a wide network" => {
            let training = Training::new(&*trainer(device, options)?, &[2, 65, 1], 33, 33);
            return training.and_then(|mut training| training.epoch()).map_err(|error| error.to_string());
        }
        "scoring" => {
            let backend = open(device, Options { mode: Mode::Interpret, ..options })?;
            check_scoring(&*backend, Precision::F32, Effort::SelfTest)?;
            check_arrays(&*backend, Precision::F32, Effort::SelfTest)?;
            work(257).scores(&*open(device, Options { mode: Mode::Compile, ..options })?, Precision::F64)
        }
        // On two chunks, and on one.
        "local tape" => work(1025).fits(&*open(device, options)?, Precision::F32),
        _ => work(65).fits(&*open(device, Options { local_memory: Some(0), ..options })?, Precision::F64),
    };
    outcome.map(drop).map_err(|error| error.to_string())
}

#[test]
#[ignore = "the simulator is slow"]
fn oclgrind_reports_nothing() {
    if let Ok(run) = env::var(INSIDE) {
        let device = &evolute_gpu::devices(Api::OpenCl).unwrap()[0];
        assert!(device.name.contains("Oclgrind") && device.float64, "{device:?}");
        return simulate(device, &run).unwrap();
    }
    let libraries = FOLDERS.map(|folder| Path::new(folder).join("liboclgrind-rt-icd.so"));
    let Some(library) = libraries.iter().find(|library| library.exists()) else {
        return skip_outside_ci("the Oclgrind test", "Oclgrind is not installed");
    };

    // A loader opened at run time bypasses the `oclgrind` launcher, so the simulator is made the only driver.
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("oclgrind.icd"), format!("{}\n", library.display())).unwrap();
    // They start in order, so that the longest do not come last.
    RUNS.into_iter().par_bridge().for_each(|(run, checks)| {
        let output = Command::new(env::current_exe().unwrap())
            .args(["--ignored", "--exact", "oclgrind_reports_nothing"])
            .env(INSIDE, run)
            .env("OCL_ICD_VENDORS", folder.path())
            .env("OCLGRIND_NUM_THREADS", "1")
            .env("OCLGRIND_MAX_ERRORS", "3")
            .env_remove("OCLGRIND_LOG")
            .envs(checks.iter().map(|check| (format!("OCLGRIND_{check}"), "1")))
            .output()
            .unwrap();

        // The simulator reports on standard error and carries on, so the exit status alone proves little.
        let (results, reports) =
            (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(reports.trim().is_empty(), "Oclgrind reported on the {run} run:\n{reports}");
        assert!(output.status.success() && results.contains("1 passed"), "{results}");
        println!("{run}: {}", results.trim().rsplit("; ").next().unwrap_or_default());
    });
}
