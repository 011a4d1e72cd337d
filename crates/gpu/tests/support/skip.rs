//! How a test says that it could not run.

use std::io::Write;

/// Says so past the test harness's capture, so that the test does not pass in silence.
pub fn skip(what: &str, why: &str) {
    let _ = writeln!(std::io::stderr(), "SKIPPED {what}: {why}");
}

/// The same for something that CI installs, where its absence is a failure.
pub fn skip_outside_ci(what: &str, why: &str) {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "CI must run {what}: {why}");
    skip(what, why);
}
