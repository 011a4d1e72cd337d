//! The quantiles and tails of the distributions that a fit's statistics follow.

use statrs::distribution::{ChiSquared, ContinuousCDF, FisherSnedecor, Normal, StudentsT};

/// Returns the bound within which Student's t lies with the probability `level`. With no degrees of `freedom`
/// given, it is the normal distribution's.
pub fn student(level: f64, freedom: Option<usize>) -> f64 {
    /// From here on the first correction to the normal quantile leaves less than a millionth.
    const MANY: usize = 5000;
    let below = 0.5 + level / 2.0;
    let normal = Normal::standard().inverse_cdf(below);
    match freedom {
        None => normal,
        Some(freedom @ MANY..) => normal + (normal.powi(3) + normal) / (4.0 * freedom as f64),
        Some(freedom) => {
            StudentsT::new(0.0, 1.0, freedom.max(1) as f64).map_or(f64::NAN, |t| t.inverse_cdf(below))
        }
    }
}

/// Returns the probability of a chi-squared above `value`, or NaN if there are no degrees of `freedom`.
pub fn chi_squared_tail(value: f64, freedom: usize) -> f64 {
    ChiSquared::new(freedom as f64).map_or(f64::NAN, |distribution| distribution.sf(value))
}

/// Returns the probability of a ratio of two variances above `value`.
pub(crate) fn variance_ratio_tail(value: f64, [above, below]: [usize; 2]) -> f64 {
    FisherSnedecor::new(above as f64, below as f64).map_or(f64::NAN, |distribution| distribution.sf(value))
}

#[cfg(test)]
mod tests {
    #[test]
    fn student_agrees_with_the_tables() {
        for (freedom, expected) in [(1, 12.706), (2, 4.303), (10, 2.228), (4999, 1.9604), (1 << 30, 1.960)] {
            assert!((super::student(0.95, Some(freedom)) - expected).abs() < 6e-4, "{freedom}");
        }
    }
}
