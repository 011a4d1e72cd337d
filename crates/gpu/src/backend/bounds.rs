//! Each operator's error bound, in units of the last place (ulp).
//!
//! The functions are the device's own, so the figures are those of the OpenCL specification
//! ("Relative Error as ULPs") and of the CUDA C++ Programming Guide ("Mathematical Functions").

use evolute_core::{Op, Precision};

use crate::Api;

/// CUDA counts whole ulp from the rounded result, where Evolute measures from the exact one.
const CUDA_ROUNDING: f64 = 1.0;

/// A float64 function is judged against the host's, which is not exact either.
const REFERENCE_ERROR: f64 = 2.0;

/// `rounds_exactly` tells whether the device's float32 division and square root are correctly rounded.
pub(crate) fn error_bound(api: Api, rounds_exactly: bool, op: Op, precision: Precision) -> f64 {
    let exact = rounds_exactly || precision == Precision::F64;
    let (opencl, cuda32, cuda64) = match op {
        Op::Min | Op::Max | Op::Less | Op::LessEqual | Op::Equal => return 0.0,
        Op::Neg | Op::Abs | Op::Sign | Op::Where => return 0.0,
        Op::Add | Op::Sub | Op::Mul => return 0.5,
        Op::Div => return if exact { 0.5 } else { 2.5 },
        Op::Sqrt => return if exact { 0.5 } else { 3.0 },
        // The CPU computes these.
        Op::Erfc | Op::Gamma | Op::LogGamma | Op::J0 | Op::J1 | Op::Voigt => return 0.5,
        Op::Defined(_) => return f64::INFINITY,
        Op::Pow => (16.0, 4.0, 2.0),
        Op::Exp => (3.0, 2.0, 1.0),
        Op::Log => (3.0, 1.0, 1.0),
        Op::Log10 => (3.0, 2.0, 1.0),
        Op::Sin | Op::Cos | Op::Asin | Op::Acos => (4.0, 2.0, 2.0),
        Op::Tan => (5.0, 4.0, 2.0),
        Op::Atan => (5.0, 2.0, 2.0),
        Op::Sinh => (4.0, 3.0, 2.0),
        Op::Cosh => (4.0, 2.0, 1.0),
        Op::Tanh => (5.0, 2.0, 1.0),
        Op::Erf => (16.0, 2.0, 2.0),
    };
    match (api, precision) {
        (Api::OpenCl, Precision::F32) => opencl,
        (Api::OpenCl, Precision::F64) => opencl + REFERENCE_ERROR,
        (Api::Cuda, Precision::F32) => cuda32 + CUDA_ROUNDING,
        (Api::Cuda, Precision::F64) => cuda64 + CUDA_ROUNDING + REFERENCE_ERROR,
    }
}
