//! The SIMD levels, detected at run time.

use fearless_simd::{Fallback, Simd};

/// The token of a level.
pub(crate) trait Isa: Simd {
    /// Whether multiply-add rounds once. Without that, functions come from the standard library.
    const FUSED: bool = true;
}

#[cfg(target_arch = "x86_64")]
impl Isa for fearless_simd::Avx512 {}
#[cfg(target_arch = "x86_64")]
impl Isa for fearless_simd::Avx2 {}
#[cfg(target_arch = "aarch64")]
impl Isa for fearless_simd::Neon {}
impl Isa for Fallback {
    const FUSED: bool = false;
}

/// Proof that the processor has an instruction set.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
    Portable(Fallback),
}

impl Level {
    /// Widest first.
    pub fn available() -> Vec<Self> {
        let levels = [
            #[cfg(target_arch = "x86_64")]
            if cfg!(feature = "without-avx512") {
                None
            } else {
                fearless_simd::Level::new().as_avx512().map(Self::Avx512)
            },
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::new().as_avx2().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            fearless_simd::Level::new().as_neon().map(Self::Neon),
            Some(Self::Portable(Fallback::new())),
        ];
        levels.into_iter().flatten().collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "AVX-512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "AVX2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "NEON",
            Self::Portable(_) => "portable",
        }
    }
}

/// Evaluates the body with the level's token.
macro_rules! at_level {
    ($level:expr, |$simd:ident| $body:expr) => {
        match $level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2($simd) => $body,
            #[cfg(target_arch = "aarch64")]
            Level::Neon($simd) => $body,
            Level::Portable($simd) => $body,
        }
    };
}
pub(crate) use at_level;

/// Evaluates the body with the level's token and the precision's type.
macro_rules! dispatch {
    ($level:expr, $precision:expr, |$simd:ident, $real:ident| $body:expr) => {
        $crate::level::at_level!($level, |$simd| dispatch!($precision, $real, $body))
    };
    ($precision:expr, $real:ident, $body:expr) => {
        match $precision {
            Precision::F32 => {
                type $real = f32;
                $body
            }
            Precision::F64 => {
                type $real = f64;
                $body
            }
        }
    };
}
pub(crate) use dispatch;

/// Compiles the body for the token's instruction set. Whatever it calls on vectors must be
/// `#[inline(always)]`, closures included, or it is compiled for the baseline and crawls.
macro_rules! vectorized {
    ($simd:expr, move $body:expr) => {
        $simd.vectorize(
            #[inline(always)]
            move || $body,
        )
    };
    ($simd:expr, $body:expr) => {
        $simd.vectorize(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorized;
