//! The curves of one variable that measurements most often follow, each over a grid of its inner constants.
//!
//! A grid is laid over the variable's quantiles, so it suits values that span decades as well as even ones. It is
//! shifted at random, so a later scan sees what an earlier one missed.

use std::f64::consts::TAU;

use evolute_core::{Expr, Op, Rng};

use crate::config::{Operators, TUNING};
use crate::data::Spacing;

/// A family of curves.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::sources) enum Motif {
    /// `exp(k*x)`
    Exponential,
    /// `exp(k/x)`
    Arrhenius,
    /// `x**p`
    Power,
    /// `x**p*exp(-k*x)`
    Gamma,
    /// `u**p/(exp(k*u) - 1)`, where `u` is `x` or `1/x`
    BoseEinstein,
    /// `x/(x + c)`
    Saturation,
    /// `1/(x + c)`
    Hyperbola,
    /// `1/(1 + (x/c)**n)`
    Hill,
    /// `1/(1 + exp((x - c)/w))`
    Logistic,
    /// `tanh((x - c)/w)`
    Tanh,
    /// `exp(-((x - c)/w)**2)`
    Gaussian,
    /// `1/(1 + ((x - c)/w)**2)`
    Lorentzian,
    /// `max(x - c, 0)` and `max(c - x, 0)`
    Hinge,
    /// `max(x, c)` and `min(x, c)`, which beside an offset are hinges with fewer nodes
    Clamp,
    /// `abs(x - c)`
    Corner,
    /// `where(x < c, 1, 0)`
    Step,
    /// `sin(w*x)` and then `cos(w*x)`, for each frequency
    Wave,
}

/// A variable, and where its values lie.
pub(in crate::sources) struct Axis {
    pub column: usize,
    pub spacing: Spacing,
}

impl Motif {
    /// Each motif, with its odds in a random scan. Bends and sigmoids lead, since they serve any table.
    pub const ALL: [(Self, f64); 17] = [
        (Self::Exponential, 2.0),
        (Self::Arrhenius, 0.5),
        (Self::Power, 0.5),
        (Self::Gamma, 0.5),
        (Self::BoseEinstein, 0.25),
        (Self::Saturation, 1.0),
        (Self::Hyperbola, 1.0),
        (Self::Hill, 0.5),
        (Self::Logistic, 0.5),
        (Self::Tanh, 2.0),
        (Self::Gaussian, 2.0),
        (Self::Lorentzian, 1.0),
        (Self::Hinge, 1.0),
        (Self::Clamp, 4.0),
        (Self::Corner, 1.0),
        (Self::Step, 1.0),
        (Self::Wave, 2.0),
    ];

    /// Whether these `operators` can spell it.
    pub fn is_allowed(self, operators: &Operators) -> bool {
        let divides = operators.divides();
        match self {
            Self::Exponential | Self::Gaussian => operators.has(Op::Exp),
            Self::Arrhenius | Self::BoseEinstein | Self::Logistic => operators.has(Op::Exp) && divides,
            Self::Power | Self::Hill => operators.has(Op::Pow),
            Self::Gamma => operators.has(Op::Pow) && operators.has(Op::Exp),
            Self::Saturation | Self::Hyperbola | Self::Lorentzian => divides,
            Self::Tanh => operators.has(Op::Tanh),
            Self::Hinge => operators.has(Op::Max),
            Self::Clamp => operators.has(Op::Max) || operators.has(Op::Min),
            Self::Corner => operators.has(Op::Abs),
            Self::Step => operators.has(Op::Where),
            Self::Wave => operators.has(Op::Sin) || operators.has(Op::Cos),
        }
    }

    /// Up to about `count` of its curves along `axis`. There are none if it has no value on some of the axis.
    pub fn curves(self, axis: &Axis, count: usize, rng: &mut Rng) -> Vec<Expr> {
        let spacing = &axis.spacing;
        let (low, high) = (spacing.low(), spacing.high());
        let grid = Grid { spacing, shift: rng.uniform(0.05, 0.95) };
        let x = || Expr::variable(axis.column);
        let standard = |(centre, width): (f64, f64)| (x() - centre) * width.recip();
        let both_ways = |(centre, width): (f64, f64)| [(centre, width), (centre, -width)];
        match self {
            Self::Arrhenius | Self::BoseEinstein if low <= 0.0 => Vec::new(),
            Self::Power | Self::Gamma | Self::Saturation | Self::Hill if low < 0.0 => Vec::new(),
            Self::Exponential => {
                grid.decays(count, |x| x).map(|(end, rate)| exp((x() - end) * rate)).collect()
            }
            Self::Arrhenius => {
                grid.decays(count, f64::recip).map(|(end, rate)| exp((inverse(x()) - end) * rate)).collect()
            }
            Self::Power => {
                let least = if low > 0.0 { -4.0 } else { 0.0 };
                grid.even(count / 2, least, 5.0).map(|power| (x() / high).pow(power)).collect()
            }
            Self::Gamma => {
                let curve = |mode: f64, power: f64| (x() / mode).pow(power) * exp(x() * (-power / mode));
                let curves = |mode| grid.geometric(3, 0.4, 6.0).map(move |power| curve(mode, power));
                grid.knots(count / 3).flat_map(curves).collect()
            }
            Self::BoseEinstein => {
                let curve = |u: Expr, power: f64| u.clone().pow(power) / (exp(u * power) - 1.0);
                let powers = || grid.geometric(2, 1.5, 6.0);
                let curves = |mode: f64| {
                    powers()
                        .flat_map(move |power| [curve(x() / mode, power), curve(inverse(x() / mode), power)])
                };
                grid.knots(count / 4).flat_map(curves).collect()
            }
            Self::Saturation => {
                let halves = grid.geometric(count / 2, spacing.quantile(0.05) / 2.0, 4.0 * high);
                halves.map(|half| x() / (x() + half)).collect()
            }
            Self::Hyperbola => {
                let pole = |(end, rate): (f64, f64)| end + rate.recip();
                grid.decays(count, |x| x).map(|decay| inverse(x() - pole(decay))).collect()
            }
            Self::Hill => {
                let curve = |(centre, width): (f64, f64)| {
                    // On a grid of even ratios, a window's width over its centre is the sinh of its width in logs.
                    let power = (2.0 / (width / centre).asinh()).clamp(-8.1, 8.1);
                    inverse((x() / centre).pow(power) + 1.0)
                };
                grid.windows(count / 2).flat_map(both_ways).map(curve).collect()
            }
            Self::Logistic => {
                let curve = |window| inverse(exp(standard(window) * 2.0) + 1.0);
                grid.windows(count / 2).flat_map(both_ways).map(curve).collect()
            }
            Self::Tanh => grid.windows(count).map(|window| standard(window).apply(Op::Tanh, &[])).collect(),
            Self::Gaussian => {
                grid.windows(count).map(|window| exp(standard(window).pow(2.0) * -1.0)).collect()
            }
            Self::Lorentzian => {
                grid.windows(count).map(|window| inverse(standard(window).pow(2.0) + 1.0)).collect()
            }
            Self::Hinge => {
                let curve = |window| standard(window).apply(Op::Max, &[&Expr::constant(0.0)]);
                grid.knots(count / 2).flat_map(|knot| both_ways((knot, 1.0))).map(curve).collect()
            }
            Self::Clamp => {
                let curves = |knot| [Op::Max, Op::Min].map(|op| x().apply(op, &[&Expr::constant(knot)]));
                grid.knots(count / 2).flat_map(curves).collect()
            }
            Self::Corner => grid.knots(count / 2).map(|knot| (x() - knot).apply(Op::Abs, &[])).collect(),
            Self::Step => {
                let [one, zero] = [1.0, 0.0].map(Expr::constant);
                let curve =
                    |knot| x().apply(Op::Less, &[&Expr::constant(knot)]).apply(Op::Where, &[&one, &zero]);
                grid.knots(count).map(curve).collect()
            }
            Self::Wave => {
                let angle = |frequency: f64| (x() - low.midpoint(high)) * frequency;
                let curves = |frequency| [Op::Sin, Op::Cos].map(|op| angle(frequency).apply(op, &[]));
                grid.frequencies(count / 2, rng).flat_map(curves).collect()
            }
        }
    }
}

fn exp(argument: Expr) -> Expr {
    argument.apply(Op::Exp, &[])
}

fn inverse(divisor: Expr) -> Expr {
    Expr::constant(1.0) / divisor
}

/// Values of inner constants that suit one variable.
#[derive(Clone, Copy)]
struct Grid<'a> {
    spacing: &'a Spacing,
    /// Where in each of its cells the grid's point lies, between 0 and 1.
    shift: f64,
}

impl Grid<'_> {
    fn even(self, count: usize, low: f64, high: f64) -> impl Iterator<Item = f64> {
        (0..count).map(move |cell| low + (high - low) * (cell as f64 + self.shift) / count as f64)
    }

    fn geometric(self, count: usize, low: f64, high: f64) -> impl Iterator<Item = f64> {
        self.even(count, low.ln(), high.ln()).map(f64::exp)
    }

    /// Points at even quantiles, and at most one between two neighbouring values.
    fn knots(self, count: usize) -> impl Iterator<Item = f64> {
        self.even(count.min(self.spacing.count() - 1), 0.0, 1.0)
            .map(move |share| self.spacing.quantile(share))
    }

    /// The centres and half widths of windows that overlap by half, from wide ones to those that hold two values.
    fn windows(self, count: usize) -> impl Iterator<Item = (f64, f64)> {
        let spacing = self.spacing;
        let levels = (1..count.max(4).ilog2()).map(|level| 1 << level);
        levels.take_while(move |cells| *cells <= spacing.count()).flat_map(move |cells| {
            let reach = 1.0 / cells as f64;
            self.even(cells, 0.0, 1.0).map(move |share| {
                let width = spacing.quantile(share + reach) - spacing.quantile(share - reach);
                (spacing.quantile(share), width / 2.0)
            })
        })
    }

    /// The ends of the range of `feature`, each with rates at which a curve may die away from it: from nearly
    /// straight to one that only the nearest tenth of the values show.
    fn decays(self, count: usize, feature: fn(f64) -> f64) -> impl Iterator<Item = (f64, f64)> {
        [[0.0, 0.1, 1.0], [1.0, 0.9, 0.0]].into_iter().flat_map(move |shares| {
            let [end, near, far] = shares.map(|share| feature(self.spacing.quantile(share)));
            let rates = self.geometric(count / 4, 0.2 / (far - end).abs(), 4.0 / (near - end).abs());
            rates.map(move |rate| (end, rate.copysign(end - far)))
        })
    }

    /// Frequencies from half a cycle over the range up to Nyquist's. If there are more than `count`, it is a band.
    fn frequencies(self, count: usize, rng: &mut Rng) -> impl Iterator<Item = f64> + use<> {
        let range = self.spacing.high() - self.spacing.low();
        let step = TAU / range / TUNING.shapes.frequencies_per_cycle;
        let (slowest, fastest) = (TAU / 2.0 / range, TAU / 2.0 / self.spacing.typical_gap());
        let all = ((fastest - slowest) / step) as usize;
        // Slow waves are the likelier, so the first of a band is drawn evenly in its logarithm.
        let skipped = ((all.saturating_sub(count) + 1) as f64).powf(rng.uniform(-1.0, 1.0)) as usize;
        let first = slowest + (skipped as f64 + self.shift) * step;
        (0..count.min(all.saturating_sub(skipped))).map(move |cell| first + cell as f64 * step)
    }
}
