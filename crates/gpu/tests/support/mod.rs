//! What the test programs share.
#![allow(dead_code, reason = "each test program uses a part")]

pub mod checks;
pub mod skip;
