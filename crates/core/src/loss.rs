//! What a wrong prediction costs.

/// The cost of a prediction `f` of a target `y`. A formula's loss is its weighted mean over rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Loss {
    /// `(y - f)**2`
    #[default]
    Squared,
    /// The log loss `log(1 + exp(f)) - y*f`, where `y` is a probability and `f` is log odds.
    Logistic,
}

/// One row's loss, which near the prediction is `value - 2*residual*root*d + (root*d)**2` for a
/// change `d`. So every loss is fitted as least squares on a Jacobian times `root`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Expansion {
    /// The loss. It is not finite if the prediction is not.
    pub value: f64,
    /// The root of half the curvature.
    pub root: f64,
    /// Minus half the slope, over `root`.
    pub residual: f64,
}

impl Loss {
    /// The log loss is flat far from its boundary. Its curvature counts as at least this.
    pub const LEAST_CURVATURE: f64 = 1e-5;

    /// The float64 reference for one row.
    pub fn expand(self, prediction: f64, target: f64) -> Expansion {
        match self {
            Loss::Squared => {
                let residual = target - prediction;
                Expansion { value: residual * residual, root: 1.0, residual }
            }
            Loss::Logistic => {
                // In terms of the less likely class, so that nothing overflows or cancels.
                let odds = (-prediction.abs()).exp();
                let chance = odds / (1.0 + odds);
                let (seen, sign) = if prediction > 0.0 { (1.0 - target, -1.0) } else { (target, 1.0) };
                let root = (0.5 * (chance / (1.0 + odds)).max(Self::LEAST_CURVATURE)).sqrt();
                Expansion {
                    value: prediction.abs() * seen + odds.ln_1p(),
                    root,
                    residual: 0.5 * sign * (seen - chance) / root,
                }
            }
        }
    }
}
