//! The two number types that cross to a device.

use evolute_core::Precision;

pub(crate) trait Real: bytemuck::Pod + Into<f64> + Send + Sync {
    const PRECISION: Precision;

    /// Returns the nearest number to `value`.
    fn round(value: f64) -> Self;
}

impl Real for f32 {
    const PRECISION: Precision = Precision::F32;

    #[inline]
    fn round(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    const PRECISION: Precision = Precision::F64;

    #[inline]
    fn round(value: f64) -> Self {
        value
    }
}
