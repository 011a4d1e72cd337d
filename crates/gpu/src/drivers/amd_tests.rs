//! What clang can show of AMD's cards with none: that each fixed kernel's OpenCL source compiles for them
//! with no spills, against AMD's own library of functions. Run it with `--ignored`.
//!
//! With `--nocapture` it prints each variant's registers.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use evolute_core::Precision;
use rayon::prelude::*;

use crate::drivers::{ENTRY, skip};
use crate::runtime::variant::Variant;

/// Debian's `rocm-device-libs` is bitcode for this version.
const CLANG: &str = "clang-15";

/// One is a card for computing, with 64 threads to a wave, and one a card for graphics, with 32.
/// Debian 12's library has nothing for `gfx1100` or later.
const TARGETS: [&str; 2] = ["gfx90a", "gfx1030"];

/// These are the options that the driver is given on a device that can round exactly, as AMD's can.
const OPTIONS: [&str; 2] = ["-cl-std=CL1.2", "-cl-fp32-correctly-rounded-divide-sqrt"];

fn device_library() -> PathBuf {
    format!("/usr/lib/{}-linux-gnu/amdgcn/bitcode", std::env::consts::ARCH).into()
}

fn assembly(source: &str, target: &str) -> Result<String, String> {
    let file = tempfile::Builder::new().suffix(".cl").tempfile().unwrap();
    fs::write(&file, source).unwrap();
    let output = Command::new(CLANG)
        .args(["--target=amdgcn-amd-amdhsa", &format!("-mcpu={target}"), "-O3", "-S", "-o", "-"])
        .arg(format!("--rocm-device-lib-path={}", device_library().display()))
        .args(OPTIONS)
        .arg(file.path())
        .output()
        .unwrap();
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into())
    }
}

/// Returns a number from the kernel's metadata.
fn figure(assembly: &str, key: &str) -> usize {
    let value = assembly.lines().find_map(|line| line.trim().strip_prefix(key)?.strip_prefix(':'));
    value.and_then(|value| value.trim().parse().ok()).unwrap_or_else(|| panic!("there is no {key}"))
}

/// Returns a symbol that the code refers to and that has no label, which only a linker would complain of.
fn undefined_symbol(assembly: &str) -> Option<&str> {
    let references = assembly.split_whitespace().filter(|word| word.contains("rel32@"));
    let mut symbols = references.filter_map(|reference| reference.split('@').next());
    symbols.find(|symbol| !assembly.contains(&format!("\n{symbol}:")))
}

#[test]
#[ignore = "compiling the kernels is slow"]
fn every_fixed_kernel_compiles_for_amd() {
    if !device_library().exists() || Command::new(CLANG).arg("--version").output().is_err() {
        return skip::skip_outside_ci("compiling for AMD", "clang-15 or rocm-device-libs is not installed");
    }
    let variants = [Precision::F32, Precision::F64].map(|precision| Variant::all(true, precision)).concat();
    let jobs = variants.iter().flat_map(|&variant| TARGETS.map(|target| (variant, target)));
    jobs.par_bridge().for_each(|(variant, target)| {
        let name = format!("{target}, {variant:?}");
        let assembly = assembly(&variant.source(), target).unwrap_or_else(|log| panic!("{name}: {log}"));
        assert!(assembly.contains(&format!(".amdhsa_kernel {ENTRY}")), "{name}");
        assert_eq!(undefined_symbol(&assembly), None, "{name}");
        assert_eq!(figure(&assembly, ".vgpr_spill_count"), 0, "{name} spills registers");
        println!("{name}: {} registers", figure(&assembly, ".vgpr_count"));
    });

    let unlinked = "float absent(float); __kernel void run(__global float *x) { *x = absent(*x); }";
    assert_eq!(undefined_symbol(&assembly(unlinked, TARGETS[0]).unwrap()), Some("absent"));
}
