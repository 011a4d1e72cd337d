//! Checks a path that a flag names for a result.

use std::path::{Path, PathBuf};

use evolute::Error;

use super::data::is_stdin;

/// Finds out before the work whether `what` can be saved as `out`. It may not be one of `others`, or the file
/// that standard output is sent to.
pub fn check(out: &Path, what: &str, others: &[&Path]) -> Result<(), Error> {
    let others = others.iter().map(|&other| if is_stdin(other) { Path::new("/dev/stdin") } else { other });
    evolute::check_destination(out, what, &Vec::from_iter(others.chain([Path::new("/dev/stdout")])))
}

/// Checks each of the `results` that has a path against the `source` and against those before it.
pub fn check_all(source: &Path, results: &[(&Option<PathBuf>, &str)]) -> Result<(), Error> {
    let mut taken = vec![source];
    for (path, what) in results {
        if let Some(path) = path {
            check(path, what, &taken)?;
            taken.push(path);
        }
    }
    Ok(())
}
