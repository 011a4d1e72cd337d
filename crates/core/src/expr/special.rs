//! What the special functions need beyond a call of a library: the Voigt profile's limits, and the slopes that no
//! formula of the language can spell.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, PI, SQRT_2};

use errorfunctions::ComplexErrorFunctions;
use num_complex::Complex64;

/// Returns the slope of `lgamma`. Between two poles it only rises.
pub(crate) fn digamma(mut x: f64) -> f64 {
    /// These are the Bernoulli numbers `B(2k)/2k`, which are the coefficients of the asymptotic series.
    const SERIES: [f64; 6] =
        [1.0 / 12.0, -1.0 / 120.0, 1.0 / 252.0, -1.0 / 240.0, 1.0 / 132.0, -691.0 / 32760.0];
    const ASYMPTOTIC_FROM: f64 = 12.0;
    if x < 0.0 {
        return digamma(1.0 - x) - PI / (PI * (x - x.round())).tan();
    }
    let mut steps = 0.0;
    while x < ASYMPTOTIC_FROM {
        steps += x.recip();
        x += 1.0;
    }
    let tail = SERIES.iter().rfold(0.0, |sum, coefficient| (sum + coefficient) / (x * x));
    x.ln() - 0.5 / x - tail - steps
}

/// Returns a normal density of deviation `|sigma|`, convolved with a Cauchy density of half-width `|gamma|`.
pub(super) fn voigt(x: f64, sigma: f64, gamma: f64) -> f64 {
    /// So many deviations from the centre, the profile is the Cauchy density to float64.
    const CAUCHY_FROM: f64 = 1e9;
    let (sigma, gamma) = (sigma.abs(), gamma.abs());
    let distance = x.hypot(gamma);
    if x.is_nan() || sigma.is_nan() || gamma.is_nan() {
        f64::NAN
    } else if distance.is_infinite() {
        0.0
    } else if distance > CAUCHY_FROM * sigma {
        gamma / distance / PI / distance
    } else if sigma == 0.0 {
        f64::INFINITY
    } else {
        (Complex64::new(x, gamma) / sigma * FRAC_1_SQRT_2).w().re / (2.0 * PI).sqrt() / sigma
    }
}

/// Returns the slopes of [`voigt`] by its three arguments. At `gamma = 0` it takes the side of positive widths.
///
/// The profile is the real part of an analytic function of `x + i*gamma`, whose first derivative gives two of the
/// slopes. It obeys the heat equation, so the second derivative gives the slope by `sigma`.
pub(super) fn voigt_slopes([x, sigma, gamma]: [f64; 3]) -> [f64; 3] {
    /// Beyond this `|z|` the recurrence cancels, and the continued fraction has converged.
    const WINGS_FROM: f64 = 6.0;
    if x.is_nan() || sigma.is_nan() || gamma.is_nan() {
        return [f64::NAN; 3];
    }
    let distance = x.hypot(gamma);
    let width = SQRT_2 * sigma.abs();
    // Lengths are taken in this unit, so that no power of one overflows.
    let unit = distance.max(width);
    if unit.is_infinite() {
        return [0.0; 3];
    }
    let point = Complex64::new(x, gamma.abs()) / unit;
    let [first, second] = if unit == 0.0 {
        return [f64::NAN; 3];
    } else if distance < WINGS_FROM * width {
        derivatives_by_recurrence(point, width / unit, |z| z.w(), FRAC_2_SQRT_PI)
    } else {
        derivatives_in_the_wings(point, width / unit)
    };
    let by_gamma = if gamma < 0.0 { first.im } else { -first.im };
    [first.re, sigma / unit * second.re, by_gamma].map(|slope| slope / unit / unit)
}

/// Returns two derivatives of `w(point/width)/(sqrt(pi)*width)`, where `w'(z) = i*source - 2*z*w(z)`.
fn derivatives_by_recurrence(
    point: Complex64,
    width: f64,
    w: impl Fn(Complex64) -> Complex64,
    source: f64,
) -> [Complex64; 2] {
    let z = point / width;
    let value = w(z);
    let first = Complex64::new(0.0, source) - 2.0 * z * value;
    let second = -2.0 * (value + z * first);
    let factor = PI.sqrt().recip() / (width * width);
    [first * factor, second * factor / width]
}

/// Returns the same for the Faddeeva function, far from the centre. Each level of Laplace's continued fraction is
/// the ratio of one derivative to the one before, so nothing cancels.
fn derivatives_in_the_wings(point: Complex64, width: f64) -> [Complex64; 2] {
    const LEVELS: u8 = 20;
    /// The fraction lacks the term `exp(-z**2)`, which counts only this near to the real axis.
    const NEAR_AXIS: f64 = 0.1;
    /// Beyond this `|z|` that term is zero in float64.
    const UNDERFLOW: f64 = 28.0;
    let mut ratios = [point.inv(); 3];
    for level in (1..=LEVELS).rev() {
        let ratio = (point - 0.5 * f64::from(level) * width * width * ratios[0]).inv();
        ratios = [ratio, ratios[0], ratios[1]];
    }
    let first = -Complex64::i() / PI * ratios[0] * ratios[1];
    let second = -2.0 * first * ratios[2];
    if point.im < NEAR_AXIS * width && point.re.abs() < UNDERFLOW * width {
        let gaussian = derivatives_by_recurrence(point, width, |z| (-z * z).exp(), 0.0);
        return [first + gaussian[0], second + gaussian[1]];
    }
    [first, second]
}
