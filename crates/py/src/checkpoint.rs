//! A checkpoint, as `evolute._checkpoint.of` describes it.

use std::path::PathBuf;
use std::time::Duration;

use pyo3::prelude::*;

#[derive(FromPyObject)]
pub struct Checkpoint(PathBuf, Option<f64>, bool);

impl Checkpoint {
    /// Returns the checkpoint of a target. Each target but the first has its number after the file's name.
    pub fn get(&self, target: usize) -> evolute::Checkpoint {
        let mut path = self.0.clone().into_os_string();
        if target > 0 {
            path.push(format!(".{target}"));
        }
        let checkpoint = evolute::Checkpoint::new(path).resume(self.2).on_warning(warn);
        let every = self.1.map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
        every.into_iter().fold(checkpoint, evolute::Checkpoint::every)
    }
}

/// Raises a Python warning. A filter that makes it an error must not end the run, and the notes repeat it
/// afterwards.
fn warn(message: &str) {
    Python::try_attach(|py| {
        drop(py.import("warnings").and_then(|module| module.call_method1("warn", (message,))))
    });
}
