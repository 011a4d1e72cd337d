//! The weak form of `x' = f(x)` or `x'' = f(x, x')` (Messenger and Bortz, 2021).
//!
//! Both sides are averaged over a window under the test function `(1 - u**2)**2`. By parts, the left side is then a
//! weighted sum of the measurements, so no derivative of them is taken. The right side is Gauss's quadrature for that
//! weight, at three places where a polynomial through the window gives the states. So it is a sum of three calls of the
//! formula, which every device can fit as it stands. Uneven times and missing values enter through that polynomial.

use std::ops::Range;

use evolute_core::{Interval, Loss, OwnedData};
use rayon::prelude::*;

use super::Smoother;
use super::smoothing::Polynomial;
use crate::data::{Stencil, mean, variance};

/// These are the places and the weights of the quadrature, which is exact to the fifth degree.
const QUADRATURE: [(f64, f64); 3] =
    [(0.0, 4.0 / 7.0), (-0.577_350_269_189_625_8, 3.0 / 14.0), (0.577_350_269_189_625_8, 3.0 / 14.0)];
/// So many windows of each width are looked at.
const MOST_TRIED: usize = 1024;
/// A short series gets up to so many windows, and one of more rows than the second number the third.
const FEW_WINDOWS: usize = 128;
const LONG_SERIES: usize = 600;
const MANY_WINDOWS: usize = 512;
/// No row is taken to be more accurate than this share of a typical rate, or a state at rest would be all the loss.
const LEAST_ERROR: f64 = 1e-4;

pub(crate) struct WeakForm {
    /// It has every variable at each place of the quadrature, of which the first is the window's centre.
    pub stencil: Stencil,
    /// For each equation, these are the averaged rates.
    pub targets: Vec<Vec<f64>>,
    pub weights: Vec<Vec<f64>>,
    /// For each equation, these are the rates at the centres alone.
    central_rates: Vec<Vec<f64>>,
    /// At a typical speed, the fastest state would make one turn of a circle as wide as its scatter in so many rows.
    pub rows_per_turn: f64,
}

struct Window {
    run: usize,
    rows: Range<usize>,
    /// There is one for each measured state, and then for each input.
    polynomials: Vec<Polynomial>,
}

impl WeakForm {
    pub fn new(smoother: &Smoother<'_>) -> Self {
        let series = smoother.series;
        let windows = windows(smoother);
        let (equations, order) = (series.equations(), series.order);
        let variable = |u: f64, variable: usize| {
            let (column, derivative) = match variable.checked_sub(series.dimension()) {
                Some(input) => (equations + input, 0),
                None => (variable % equations, variable / equations),
            };
            // A polynomial may dip below zero where the data do not, and would then bar `log` and `sqrt`.
            let least = Interval::around(series.values(column)).low;
            let floor = if derivative == 0 && least >= 0.0 { 0.5 * least } else { f64::NEG_INFINITY };
            Vec::from_iter(
                windows.iter().map(|window| window.polynomials[column].at(u, derivative).max(floor)),
            )
        };
        let columns: Vec<Vec<f64>> = QUADRATURE
            .iter()
            .flat_map(|&(u, _)| (0..series.variables()).map(move |at| (u, at)))
            .map(|(u, at)| variable(u, at))
            .collect();

        let mut form = Self {
            stencil: Stencil { factors: QUADRATURE.map(|(_, weight)| weight).to_vec(), columns },
            targets: Vec::new(),
            weights: Vec::new(),
            central_rates: Vec::new(),
            rows_per_turn: f64::INFINITY,
        };
        for state in 0..equations {
            let sums = |derivative| {
                Vec::from_iter(
                    windows.iter().map(|window| window.polynomials[state].sum(&QUADRATURE, derivative)),
                )
            };
            let size = |sums: &[(f64, f64)]| {
                let squares = mean(&Vec::from_iter(sums.iter().map(|(value, _)| value * value)));
                (squares - mean(&Vec::from_iter(sums.iter().map(|(_, variance)| *variance))))
                    .max(0.1 * squares)
                    .sqrt()
            };
            let spread = variance(&Vec::from_iter(series.values(state))).sqrt();
            let (rates, typical) = (sums(order), size(&sums(order)));
            // An error in the state enters the right side too, by about the ratio of the rate to the state.
            let weight = |((_, own), (_, of_state)): (&(f64, f64), (f64, f64))| {
                (own + of_state * (typical / spread).powi(2) + (LEAST_ERROR * typical).powi(2))
                    .recip()
                    .min(f64::MAX)
            };
            form.weights.push(rates.iter().zip(sums(0)).map(weight).collect());
            form.targets.push(rates.iter().map(|(rate, _)| *rate).collect());
            form.central_rates
                .push(windows.iter().map(|window| window.polynomials[state].at(0.0, order)).collect());

            let step = |(window, (velocity, variance)): (&Window, (f64, f64))| {
                let times = &series.runs[window.run].times()[window.rows.clone()];
                let gap = (times[times.len() - 1] - times[0]) / (times.len() - 1) as f64;
                (velocity * gap, variance * gap * gap)
            };
            let step = size(&Vec::from_iter(windows.iter().zip(sums(1)).map(step)));
            form.rows_per_turn = form.rows_per_turn.min(std::f64::consts::TAU * spread / step);
        }
        form
    }

    /// The rows of one `equation` at the windows' centres, for what takes a formula to predict each row by itself.
    pub fn central_rows(&self, equation: usize) -> OwnedData {
        OwnedData {
            columns: self.stencil.at_first_place().to_vec(),
            target: self.central_rates[equation].clone(),
            weights: Some(self.weights[equation].clone()),
            loss: Loss::Squared,
        }
    }
}

/// The smooth windows, and the narrowest ones. If there are too many, those that lie within wider ones go first.
fn windows(smoother: &Smoother<'_>) -> Vec<Window> {
    let series = smoother.series;
    let longest = series.runs.iter().map(|run| run.times().len()).max().unwrap_or(0);
    let widths = Vec::from_iter(Smoother::widths(longest));
    // Each row has the number of widths at which it lies well within a smooth window.
    let mut depths = Vec::from_iter(series.runs.iter().map(|run| vec![0_u8; run.times().len()]));
    let mut windows: Vec<(u8, Window)> = Vec::new();
    for &width in widths.iter().rev() {
        let mut places = Vec::new();
        for (number, run) in series.runs.iter().enumerate() {
            let Some(last) = run.times().len().checked_sub(width) else { continue };
            places.extend(
                (0..last).step_by(width / 4).chain([last]).map(|first| (number, first..first + width)),
            );
        }
        let window = |(run, rows): (usize, Range<usize>)| {
            let columns = 0..smoother.scatters.len();
            let polynomials: Vec<Polynomial> =
                columns.map(|column| smoother.fit(run, column, rows.clone())).collect::<Option<_>>()?;
            Some(Window { run, rows, polynomials })
        };
        let found: Vec<Window> = thinned(places, MOST_TRIED).into_par_iter().filter_map(window).collect();
        // Where values are so sparse that no window is smooth, the narrowest that has enough of them must serve.
        let is_needed = |window: &Window| {
            width == widths[0]
                || smoother.scatters.iter().enumerate().any(|(column, _)| {
                    let values = &series.runs[window.run].column(column)[window.rows.clone()];
                    values.iter().filter(|value| !value.is_nan()).count() <= widths[0] + 1
                })
        };
        let kept = found
            .into_iter()
            .filter(|window| window.polynomials.iter().all(|own| own.is_smooth) || is_needed(window));
        let kept =
            Vec::from_iter(kept.map(|window| (depths[window.run][window.rows.start + width / 2], window)));
        for (depth, Window { run, rows, .. }) in &kept {
            depths[*run][rows.start + width / 4..rows.end - width / 4]
                .iter_mut()
                .for_each(|own| *own = (depth + 1).max(*own));
        }
        windows.extend(kept);
    }
    let most = if series.rows() > LONG_SERIES { MANY_WINDOWS } else { FEW_WINDOWS };
    let mut chosen = Vec::new();
    for depth in 0..=widths.len() as u8 {
        let own = Vec::from_iter(windows.extract_if(.., |(own, _)| *own == depth).map(|(_, window)| window));
        let room = most - chosen.len();
        chosen.extend(thinned(own, room));
    }
    chosen
}

/// At most so many of `all`, evenly spread, with the first among them.
fn thinned<T>(all: Vec<T>, most: usize) -> Vec<T> {
    let count = all.len();
    all.into_iter()
        .enumerate()
        .filter(|(at, _)| count <= most || at * most % count < most)
        .map(|(_, own)| own)
        .collect()
}
