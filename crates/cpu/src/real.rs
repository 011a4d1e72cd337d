//! float32 and float64 behind one trait, with the constants of the elementary functions.
//!
//! Each polynomial is the Chebyshev interpolant of the function named, highest power first.
//! A constant split into parts is their sum, each part being what the ones before leave.

use evolute_core::{Floats, FloatsMut, Precision};
use fearless_simd::{Simd, SimdFloat, SimdFloatElement, f32x16, f64x8};

/// The widest vector of `T` at level `S`.
pub(crate) type Vector<S, T> = <T as SimdFloatElement>::Native<S>;

pub(crate) trait Real: SimdFloatElement + Copy + Send + Sync + 'static {
    /// 512 bits at every level. A function is one long chain of dependent steps, and on narrower
    /// hardware this interleaves several such chains.
    type Wide<S: Simd>: SimdFloat<S, Element = Self>;
    const PRECISION: Precision;
    /// Stored bits of the significand.
    const MANTISSA: u32;
    const BIAS: f64;
    /// `exp` of anything smaller in magnitude is a normal number.
    const EXP_NORMAL: f64;
    /// Up to here, three parts of pi reduce an angle to full precision.
    const SMALL_ANGLE: f64;
    /// `(exp(r) - 1 - r)/r**2` for `|r| <= log(2)/2`.
    const EXP: &'static [f64];
    /// `(2*atanh(s) - 2*s - 2*s**3/3)/s**5` in `s**2`, for `|s| <= 3 - sqrt(8)`.
    const LOG: &'static [f64];
    /// `(sin(r) - r)/r**3` in `r**2`, for `r**2 <= 2.6`.
    const SIN: &'static [f64];
    /// `(atan(r) - r)/r**3` in `r**2`, for `|r| <= sqrt(2) - 1`.
    const ATAN: &'static [f64];
    /// `erf(x)/x - 1` in `x**2`, for `|x| <= 1`.
    const ERF: &'static [f64];
    /// `(1 - erf(x))*exp(x**2)` in `(x - 2)/(x + 2)`, for `1 <= x <= 6`.
    const ERFC: &'static [f64];
    const LN_2: [f64; 2];
    const PI: [f64; 3];
    const TWO_THIRDS: [f64; 2];

    fn of(value: f64) -> Self;
    fn wide(self) -> f64;
    /// `values`, if they are of this type.
    fn among(values: Floats<'_>) -> Option<&[Self]>;
    fn floats(values: &[Self]) -> Floats<'_>;
    /// `values`, which must be of this type.
    fn room(values: FloatsMut<'_>) -> &mut [Self];
}

impl Real for f32 {
    type Wide<S: Simd> = f32x16<S>;
    const PRECISION: Precision = Precision::F32;
    const MANTISSA: u32 = 23;
    const BIAS: f64 = 127.0;
    const EXP_NORMAL: f64 = 86.0;
    const SMALL_ANGLE: f64 = 262_144.0;
    const EXP: &'static [f64] = &[0.0013926204, 0.008363195, 0.041666556, 0.16666576, 0.5];
    const LOG: &'static [f64] = &[0.23048232, 0.28562236, 0.40000015];
    const SIN: &'static [f64] = &[-2.4029005e-8, 2.7534193e-6, -0.00019841056, 0.008333333, -0.16666667];
    const ATAN: &'static [f64] = &[-0.06446719, 0.10742158, -0.1426381, 0.19999537, -0.3333333];
    const ERF: &'static [f64] =
        &[7.875875e-05, -0.00080168643, 0.0051890872, -0.026854211, 0.11283594, -0.37612626, 0.12837917];
    const ERFC: &'static [f64] =
        &[-0.0013484752, 0.006843287, 0.0038249968, -0.07897179, 0.24165393, -0.42718592, 0.2553957];
    const LN_2: [f64; 2] = [std::f64::consts::LN_2, -1.9046542e-9];
    const PI: [f64; 3] = [std::f64::consts::PI, -8.742278e-8, -3.430249e-15];
    const TWO_THIRDS: [f64; 2] = [2.0 / 3.0, -1.9868216e-8];

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn wide(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn among(values: Floats<'_>) -> Option<&[Self]> {
        if let Floats::F32(values) = values { Some(values) } else { None }
    }

    fn floats(values: &[Self]) -> Floats<'_> {
        Floats::F32(values)
    }

    fn room(values: FloatsMut<'_>) -> &mut [Self] {
        if let FloatsMut::F32(values) = values { values } else { panic!("an output of the wrong precision") }
    }
}

impl Real for f64 {
    type Wide<S: Simd> = f64x8<S>;
    const PRECISION: Precision = Precision::F64;
    const MANTISSA: u32 = 52;
    const BIAS: f64 = 1023.0;
    const EXP_NORMAL: f64 = 707.0;
    const SMALL_ANGLE: f64 = 4_294_967_296.0;
    const EXP: &'static [f64] = &[
        2.091470706961512e-09,
        2.510524515390137e-08,
        2.7557273594799403e-07,
        2.755725533255441e-06,
        2.480158732558584e-05,
        0.00019841269874873975,
        0.0013888888888883737,
        0.00833333333332612,
        0.04166666666666667,
        0.1666666666666667,
        0.5,
    ];
    const LOG: &'static [f64] = &[
        0.12913609606437132,
        0.13285958087797103,
        0.15385574776827135,
        0.18181808247814057,
        0.2222222227110069,
        0.2857142857133851,
        0.40000000000000024,
    ];
    const SIN: &'static [f64] = &[
        2.727207805432547e-15,
        -7.643621364767861e-13,
        1.6058966087319475e-10,
        -2.5052107439130453e-08,
        2.7557319217728072e-06,
        -0.00019841269841249512,
        0.008333333333333309,
        -0.16666666666666666,
    ];
    const ATAN: &'static [f64] = &[
        -0.019140021905694565,
        0.03920151873355892,
        -0.050844051701967326,
        0.05857949051651406,
        -0.06664488411798739,
        0.07692181553432291,
        -0.0909090450755384,
        0.11111111013517383,
        -0.14285714284644896,
        0.19999999999995416,
        -0.3333333333333333,
    ];
    const ERF: &'static [f64] = &[
        -7.795898827002142e-10,
        1.3720064546777686e-08,
        -1.6208483801871705e-07,
        1.6447424703317362e-06,
        -1.492473690741966e-05,
        0.00012055294904839707,
        -0.0008548325975389692,
        0.0052239776071164225,
        -0.02686617064323777,
        0.11283791670945006,
        -0.37612638903183543,
        0.12837916709551256,
    ];
    const ERFC: &'static [f64] = &[
        3.917059299925389e-06,
        1.820143195975009e-06,
        -1.4067532694582058e-05,
        -2.7647305443610053e-05,
        2.754312818566672e-05,
        0.00017436697232946864,
        4.3554202452705896e-05,
        -0.0009819773208131022,
        -0.0008471431980760424,
        0.006997461747753573,
        0.00373289240349224,
        -0.07897858101585253,
        0.24165819424246987,
        -0.4271858474139579,
        0.25539567631050575,
    ];
    const LN_2: [f64; 2] = [std::f64::consts::LN_2, 2.3190468138462996e-17];
    const PI: [f64; 3] = [std::f64::consts::PI, 1.2246467991473532e-16, -2.9947698097183397e-33];
    const TWO_THIRDS: [f64; 2] = [2.0 / 3.0, 3.700743415417188e-17];

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn wide(self) -> f64 {
        self
    }

    #[inline(always)]
    fn among(values: Floats<'_>) -> Option<&[Self]> {
        if let Floats::F64(values) = values { Some(values) } else { None }
    }

    fn floats(values: &[Self]) -> Floats<'_> {
        Floats::F64(values)
    }

    fn room(values: FloatsMut<'_>) -> &mut [Self] {
        if let FloatsMut::F64(values) = values { values } else { panic!("an output of the wrong precision") }
    }
}
