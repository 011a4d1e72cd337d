//! The activations without a branch or a call, so that loops over them are vectorised. Nothing is
//! fused, so every SIMD level gives the same bits.

macro_rules! functions {
    ($module:ident, $real:ident, terms: $terms:expr, floor: $floor:expr) => {
        pub(crate) mod $module {
            use crate::Activation;

            /// Returns `exp(x)`, for an `x` that is held between a floor and [`Activation::MISH_IS_LINEAR`].
            #[inline(always)]
            pub fn exp(x: $real) -> $real {
                const SHIFT: u32 = $real::MANTISSA_DIGITS - 1;
                /// Adding this rounds a small number to a whole one, which then stands in the low bits.
                const ROUNDER: $real = 1.5 * (1u64 << SHIFT) as $real;
                /// This is the logarithm of 2 in two parts. A small multiple of the first is exact.
                const LN_2: [$real; 2] = [355.0 / 512.0, -2.121_944_400_546_905_8e-4_f64 as $real];
                const TAYLOR: [$real; $terms] = {
                    let (mut terms, mut power) = ([1.0; $terms], 1);
                    while power < $terms {
                        terms[power] = terms[power - 1] / power as $real;
                        power += 1;
                    }
                    terms
                };
                let x = x.clamp($floor, Activation::MISH_IS_LINEAR as $real);
                let rounded = x * std::$real::consts::LOG2_E + ROUNDER;
                let rest = x - (rounded - ROUNDER) * LN_2[0] - (rounded - ROUNDER) * LN_2[1];
                let mut sum = TAYLOR[$terms - 1];
                for power in (0..$terms - 1).rev() {
                    sum = sum * rest + TAYLOR[power];
                }
                sum * $real::from_bits((1.0 as $real).to_bits().wrapping_add(rounded.to_bits() << SHIFT))
            }

            /// Returns the value and the slope at `z`. The value of NaN is NaN.
            #[inline(always)]
            pub fn activate(activation: Activation, z: $real) -> ($real, $real) {
                match activation {
                    Activation::Relu => {
                        if z <= 0.0 {
                            (0.0, 0.0)
                        } else {
                            (z, 1.0)
                        }
                    }
                    Activation::Tanh => {
                        let e = exp(-2.0 * z.abs());
                        let value = ((1.0 - e) / (1.0 + e)).copysign(z);
                        (value, 1.0 - value * value)
                    }
                    Activation::Mish => {
                        let e = exp(z);
                        let n = e * (e + 2.0);
                        let r = 1.0 / (n + 2.0);
                        (z * (n * r), n * r + 4.0 * z * (e * r) * ((e + 1.0) * r))
                    }
                }
            }
        }
    };
}

// The floors keep products clear of the subnormal numbers, which some processors crawl through.
functions!(single, f32, terms: 8, floor: -30.0);
functions!(double, f64, terms: 14, floor: -200.0);

/// Compiles the body once for each activation, so that no loop in it holds the choice.
macro_rules! specialized {
    ($activation:expr, |$fixed:ident| $body:expr) => {
        match $activation {
            Activation::Relu => specialized!(@ $fixed, Relu, $body),
            Activation::Tanh => specialized!(@ $fixed, Tanh, $body),
            Activation::Mish => specialized!(@ $fixed, Mish, $body),
        }
    };
    (@ $fixed:ident, $variant:ident, $body:expr) => {{
        let $fixed = Activation::$variant;
        $body
    }};
}
pub(crate) use specialized;

#[cfg(test)]
mod tests {
    use super::{double, single};
    use crate::Activation;

    #[test]
    fn activations_match_the_reference() {
        let far = [-1e6, -700.0, 700.0, 1e6];
        for z in (-4000..4000).map(|step| step as f32 / 97.0).chain(far) {
            for activation in Activation::ALL {
                let (value, slope) = activation.at(z.into());
                let close = |found: (f64, f64), tolerance: f64| {
                    (found.0 - value).abs().max((found.1 - slope).abs()) <= tolerance * value.abs().max(1.0)
                };
                let rough = single::activate(activation, z);
                assert!(close((rough.0.into(), rough.1.into()), 1e-6), "{activation:?} at {z}");
                assert!(close(double::activate(activation, z.into()), 2e-15), "{activation:?} at {z}");
            }
        }
        assert!(Activation::ALL.iter().all(|&activation| single::activate(activation, f32::NAN).0.is_nan()));
    }
}
