//! The singular value decomposition of a small Jacobian, by one-sided Jacobi rotations. Its columns
//! are first scaled to length 1, so that the units of the parameters do not matter.

use crate::finish::qr::{dot, norm};

/// A singular value below this is rounding: the data say nothing about its direction.
const NULL: f64 = 1e-12;
const MAX_SWEEPS: usize = 60;

pub(crate) struct Svd {
    /// This is the length of each column before it was scaled.
    pub lengths: Vec<f64>,
    pub directions: Vec<Direction>,
}

/// A direction is one way in which the scaled parameters can move together.
pub(crate) struct Direction {
    /// This is the right singular vector.
    pub vector: Vec<f64>,
    /// The image is what that move does to the predictions: the left singular vector times the singular
    /// value.
    pub image: Vec<f64>,
}

impl Direction {
    pub fn squared_value(&self) -> f64 {
        dot(&self.image, &self.image)
    }

    pub fn is_null(&self) -> bool {
        self.squared_value() < NULL * NULL
    }
}

/// This is a least-squares step.
pub(crate) struct Step {
    /// Each parameter changes by this much, in its own units.
    pub changes: Vec<f64>,
    /// This is the fall in the sum of squares that the slopes promise.
    pub predicted_gain: f64,
}

impl Svd {
    /// Decomposes the `columns` that belong to `parameters`.
    pub fn of(columns: &[Vec<f64>], parameters: &[usize]) -> Self {
        let count = parameters.len();
        let lengths: Vec<f64> =
            parameters.iter().map(|&parameter| norm(&columns[parameter]).max(f64::MIN_POSITIVE)).collect();
        let unit = |index: usize| Direction {
            vector: (0..count).map(|other| f64::from(other == index)).collect(),
            image: columns[parameters[index]].iter().map(|entry| entry / lengths[index]).collect(),
        };
        let mut directions: Vec<Direction> = (0..count).map(unit).collect();
        for _ in 0..MAX_SWEEPS {
            let mut moved = false;
            for index in 1..count {
                let (earlier, later) = directions.split_at_mut(index);
                earlier.iter_mut().for_each(|first| moved |= rotate(first, &mut later[0]));
            }
            if !moved {
                break;
            }
        }
        Self { lengths, directions }
    }

    /// Returns the directions that are more than rounding.
    pub fn determined(&self) -> impl Iterator<Item = &Direction> {
        self.directions.iter().filter(|direction| !direction.is_null())
    }

    /// Returns the step that best explains `residuals`, under Marquardt's `damping`.
    pub fn solve(&self, residuals: &[f64], damping: f64) -> Step {
        let mut changes = vec![0.0; self.lengths.len()];
        let mut predicted_gain = 0.0;
        for direction in self.determined() {
            let slope = dot(&direction.image, residuals);
            let distance = slope / (direction.squared_value() + damping);
            predicted_gain += slope * distance;
            changes.iter_mut().zip(&direction.vector).for_each(|(change, share)| *change += distance * share);
        }
        changes.iter_mut().zip(&self.lengths).for_each(|(change, length)| *change /= length);
        Step { changes, predicted_gain }
    }

    /// Returns the part of `residuals` that no step explains.
    pub fn unexplained(&self, residuals: &[f64]) -> Vec<f64> {
        let mut rest = residuals.to_vec();
        for direction in self.determined() {
            let distance = dot(&direction.image, &rest) / direction.squared_value();
            rest.iter_mut().zip(&direction.image).for_each(|(rest, image)| *rest -= distance * image);
        }
        rest
    }
}

/// Makes the two images orthogonal, and says whether they were not.
fn rotate(first: &mut Direction, second: &mut Direction) -> bool {
    let a = first.squared_value();
    let b = second.squared_value();
    let product = dot(&first.image, &second.image);
    let oblique = product.abs() > 1e-15 * (a * b).sqrt();
    if oblique {
        let ratio = (b - a) / (2.0 * product);
        let tangent = ratio.signum() / (ratio.abs() + ratio.hypot(1.0));
        let cosine = tangent.hypot(1.0).recip();
        let pairs = first.vector.iter_mut().zip(&mut second.vector);
        for (x, y) in pairs.chain(first.image.iter_mut().zip(&mut second.image)) {
            (*x, *y) = (cosine * (*x - tangent * *y), cosine * (*y + tangent * *x));
        }
    }
    oblique
}
