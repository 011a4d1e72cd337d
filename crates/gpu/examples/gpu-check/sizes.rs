//! How much work a device is given. The stand-in for CUDA calls itself a GPU, and is far slower than any CPU.

use evolute_core::conformance::Effort;
use evolute_gpu::DeviceInfo;

fn is_stand_in(device: &DeviceInfo) -> bool {
    device.name == "CUDA on the CPU"
}

pub fn is_card(device: &DeviceInfo) -> bool {
    device.is_gpu && !is_stand_in(device)
}

/// Returns `count`, or a small part of it for the stand-in.
pub fn shrunk(device: &DeviceInfo, count: usize) -> usize {
    if is_stand_in(device) { count.div_ceil(50) } else { count }
}

pub fn effort(device: &DeviceInfo) -> Effort {
    if is_stand_in(device) { Effort::Light } else { Effort::Full }
}
