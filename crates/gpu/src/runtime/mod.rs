//! What every kind of work needs of an open device: compiled kernels, memory and the size of a launch.

pub(crate) mod cache;
pub(crate) mod device;
pub(crate) mod layout;
pub(crate) mod memory;
pub(crate) mod modules;
pub(crate) mod pace;
pub(crate) mod real;
pub(crate) mod source;
