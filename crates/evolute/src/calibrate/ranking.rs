//! Puts the candidates in order by Akaike's criterion, with its correction for few rows (Burnham and Anderson, 2002).

use crate::Calibration;

/// Returns the best of some fits to the same rows, with the others as its rivals.
pub(super) fn best_of(mut fits: Vec<Calibration>) -> Option<Calibration> {
    let is_corrected = fits.iter().any(|fit| fit.aicc < f64::INFINITY);
    // Among exact fits the criterion is all rounding, and the fewest parameters win.
    let criterion = |fit: &Calibration| match fit.outputs.iter().all(|output| output.noise.is_exact) {
        true if fit.chi_squared.is_none() && fit.degrees_of_freedom > 0 => {
            -1e12 - 1e3 * fit.degrees_of_freedom as f64
        }
        _ if fit.chi_squared.is_none() && fit.degrees_of_freedom == 0 => f64::MAX,
        _ if is_corrected => fit.aicc.clamp(-1e11, f64::MAX),
        _ => fit.aic.clamp(-1e11, f64::MAX),
    };
    fits.sort_by(|a, b| criterion(a).total_cmp(&criterion(b)));
    let least = criterion(fits.first()?);
    let likelihoods: Vec<f64> = fits.iter().map(|fit| (0.5 * (least - criterion(fit))).exp()).collect();
    let total: f64 = likelihoods.iter().sum();
    fits.iter_mut().zip(likelihoods).for_each(|(fit, likelihood)| fit.weight = likelihood / total);
    let rivals = fits.split_off(1);
    Some(Calibration { rivals, ..fits.pop()? })
}
