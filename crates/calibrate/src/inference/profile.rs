//! The ends of a profile-likelihood interval (Bates and Watts, 1988).
//!
//! A quantity's profile is the least loss at which it has each value, and an end is where that has risen by a set
//! amount. The quantity is drawn toward a goal by one more row in the least squares. Wherever it then settles is
//! exactly a point of its profile, so any function of the values has one, with no change of variables.

use evolute_core::{Expr, Halt, Node, reference};

use crate::solve::levenberg_marquardt::{Domain, Minimiser, Stopping, System};
use crate::solve::triangle::{Matrix, Triangle};

/// The row that draws the quantity is so many times as stiff as the loss, over the distance to the goal.
const STIFFNESS: f64 = 200.0;
/// A point is near enough to an end to interpolate once the root of its rise is within this share.
const NEAR: f64 = 0.003;
const MAX_POINTS: usize = 30;
/// An interval that has not ended within so many of its linear half-widths has no end.
const ENDLESS: f64 = 1e4;

/// Returns the slopes of a `quantity` by the values that it reads.
pub(super) fn gradient(quantity: &Expr, values: &[f64]) -> Vec<(usize, f64)> {
    let slope = |(node, slope): (&Node, f64)| {
        if let Node::Var(place) = node { Some((*place as usize, slope)) } else { None }
    };
    quantity.nodes().iter().zip(reference::derivatives(quantity, values)).filter_map(slope).collect()
}

/// A profile follows one quantity through a system.
pub(super) struct Profile<'a, S> {
    pub system: S,
    /// The system moves the values at these places.
    pub places: &'a [usize],
    pub domains: Vec<Domain>,
    /// It reads the values by their places.
    pub quantity: &'a Expr,
    /// These are all the values at the optimum.
    pub optimum: &'a [f64],
    /// This is the loss there.
    pub least: f64,
    /// The loss has risen by this much at an end.
    pub rise: f64,
    pub resolution: f64,
    /// A fit ends when it can gain less than this share of that rise.
    pub precision: f64,
    pub halt: &'a Halt,
}

/// This is a system with the further row.
struct Drawn<'p, 'a, S> {
    profile: &'p mut Profile<'a, S>,
    /// This is the quantity over the system's own values.
    quantity: &'p Expr,
    goal: f64,
    stiffness: f64,
    row: Matrix,
}

impl<S: System> System for Drawn<'_, '_, S> {
    fn linearise(&mut self, values: &[f64], triangle: &mut Triangle) -> f64 {
        let loss = self.profile.system.linearise(values, triangle);
        let residual = self.stiffness * (self.goal - reference::value(self.quantity, values));
        if !(loss + residual).is_finite() {
            return f64::INFINITY;
        }
        self.row.reset(1, triangle.width());
        for (index, slope) in
            gradient(self.quantity, values).into_iter().filter(|(_, slope)| slope.is_finite())
        {
            self.row.column_mut(index)[0] += self.stiffness * slope;
        }
        self.row.column_mut(triangle.width() - 1)[0] = residual;
        triangle.absorb(&mut self.row, 0);
        loss + residual * residual
    }

    fn accept(&mut self) {
        self.profile.system.accept();
    }
}

/// A point of the profile lies at a distance from the optimum, and has a height: the root of its share of the rise.
#[derive(Clone, Copy)]
struct Point {
    distance: f64,
    height: f64,
}

impl Point {
    /// Returns the distance at which the line through it and `other` has the height 1.
    fn toward_end(self, other: Self) -> f64 {
        self.distance + (1.0 - self.height) * (other.distance - self.distance) / (other.height - self.height)
    }
}

impl<S: System> Profile<'_, S> {
    /// Returns the end that a linear model would put at `offset` from the optimum, unless it is halted.
    pub fn end(&mut self, offset: f64) -> Option<f64> {
        let own = |place: usize| self.places.iter().position(|own| *own == place);
        let quantity = self
            .quantity
            .substitute(|place| own(place).map_or(Expr::constant(self.optimum[place]), Expr::variable));
        let centre = reference::value(self.quantity, self.optimum);
        let sign = offset.signum();
        let domains = self.domains.clone();
        let Self { resolution, halt, least, rise, .. } = *self;
        let stopping = Stopping { steps: 100, tolerance: 0.0, negligible: self.precision * rise, halt };
        let mut minimiser = Minimiser::default();

        let mut inside = Point { distance: 0.0, height: 0.0 };
        let mut inside_values: Vec<f64> = self.places.iter().map(|&place| self.optimum[place]).collect();
        let mut outside: Option<Point> = None;
        let mut wanted = offset.abs();
        for _ in 0..MAX_POINTS {
            // The loss holds the quantity back by about one part in the stiffness.
            let goal = centre + sign * wanted * (1.0 + 1.0 / STIFFNESS);
            let stiffness = (STIFFNESS * rise).sqrt() / wanted;
            let mut values = inside_values.clone();
            let mut drawn =
                Drawn { profile: self, quantity: &quantity, goal, stiffness, row: Matrix::default() };
            let total = minimiser.minimise(&mut drawn, &mut values, &domains, resolution, stopping).loss;
            if halt.is_due() || !total.is_finite() {
                return None;
            }
            let reached = reference::value(&quantity, &values);
            let loss = total - (stiffness * (goal - reached)).powi(2);
            let point = Point {
                distance: sign * (reached - centre),
                height: ((loss - least) / rise).max(0.0).sqrt(),
            };
            let has_advanced = point.distance - inside.distance > 0.01 * (wanted - inside.distance);
            if (point.height - 1.0).abs() < NEAR {
                let other =
                    outside.filter(|outside| outside.height - 1.0 < 1.0 - inside.height).unwrap_or(inside);
                let distance =
                    point.toward_end(other).clamp(0.98 * point.distance.abs(), 1.02 * point.distance.abs());
                return Some(centre + sign * if distance.is_nan() { point.distance } else { distance });
            } else if point.height > 1.0 {
                outside = Some(point);
            } else if !has_advanced && outside.is_none() {
                // A bound or the edge of the formula's domain has stopped it.
                return Some(reached);
            } else if point.distance > ENDLESS * offset.abs() {
                return Some(sign * f64::INFINITY);
            } else {
                let extrapolated = point.toward_end(inside);
                wanted =
                    if extrapolated > point.distance { extrapolated.min(4.0 * wanted) } else { 4.0 * wanted };
                inside = point;
                inside_values = values;
            }
            if let Some(outside) = outside {
                let width = outside.distance - inside.distance;
                if width <= 1e-4 * outside.distance {
                    break;
                }
                wanted = inside
                    .toward_end(outside)
                    .clamp(inside.distance + 0.02 * width, outside.distance - 0.02 * width);
            }
        }
        Some(centre + sign * outside.map_or(f64::INFINITY, |outside| inside.toward_end(outside)))
    }
}
