//! The frequencies at which residuals hold a wave, on rows that may be spaced in any way.
//!
//! A loss has a narrow valley at each frequency, so no local fit finds the right one from afar.
//! The residuals are spread onto an even grid, whose Fourier transform shows all frequencies at once
//! (Press and Rybicki, 1989). Its peaks are then ranked by a least-squares fit of a sinusoid and a
//! constant (Zechmeister and Kürster, 2009).

use std::f64::consts::TAU;

use evolute_core::{Halt, NormalEquations};

use crate::model::waves::alias_penalty;

/// On uneven rows it looks for up to this many turns a row, and this many in all.
const TURNS_PER_ROW: f64 = 500.0;
const MAX_UNEVEN_TURNS: f64 = 65_536.0;
/// Beyond that, it looks as far as even rows could show, up to this many turns.
const MAX_TURNS: f64 = 1_048_576.0;
/// This is the number of frequencies for each turn across the rows.
const OVERSAMPLING: f64 = 3.0;
/// This is the least number of the grid's cells in a turn of the fastest wave.
const CELLS_PER_TURN: f64 = 2.6;
/// Past this many rows, the transform ranks its peaks as well as a fit would.
const MAX_FITTED_ROWS: usize = 8192;
/// A fit may leave this share of the variance because a peak's frequency is only approximate.
const DETUNING: f64 = 0.02;
const PEAKS: usize = 8;

/// A peak is a wave that the residuals may hold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Peak {
    /// It is measured in turns for each unit of the abscissa.
    pub frequency: f64,
    /// This is the share of the residuals' variance that it explains.
    pub share: f64,
}

/// Returns the likeliest waves, best first. There are none once `halt` is due.
pub(crate) fn peaks(abscissa: &[f64], residuals: &[f64], weights: Option<&[f64]>, halt: &Halt) -> Vec<Peak> {
    let Some(series) = Series::new(abscissa, residuals, weights) else { return Vec::new() };
    let (even_turns, most_turns) = series.reach();
    let Some(spectrum) = series.spectrum(most_turns, halt) else { return Vec::new() };

    // Aliases of one wave could fill the list, so each octave past the even rows' limit has its own.
    let mut octaves: Vec<Vec<(f64, f64)>> = Vec::new();
    for (index, three) in spectrum.windows(3).enumerate() {
        let [before, top, after] = [three[0], three[1], three[2]];
        if top > before && top >= after {
            let offset = 0.5 * (before - after) / (before - 2.0 * top + after);
            let turns = (index as f64 + 1.0 + offset) / OVERSAMPLING;
            let octave = (turns / even_turns).log2().ceil().max(0.0) as usize;
            octaves.resize_with(octaves.len().max(octave + 1), Vec::new);
            octaves[octave].push((turns, 2.0 * top * top));
        }
    }
    let rows = series.places.len();
    let kept = (2 * MAX_FITTED_ROWS / rows).clamp(PEAKS, 128);
    let mut ranked = Vec::new();
    for mut octave in octaves {
        octave.sort_unstable_by(|(_, power), (_, other)| other.total_cmp(power));
        for &(turns, power) in octave.iter().take(kept) {
            let share = if rows > MAX_FITTED_ROWS { power.min(1.0) } else { series.explained(turns) };
            let loss = (1.0 - share + DETUNING) * alias_penalty(turns, even_turns, rows);
            ranked.push((loss, Peak { frequency: turns / series.range, share }));
        }
    }
    ranked.sort_by(|(loss, _), (other, _)| loss.total_cmp(other));
    ranked.into_iter().take(PEAKS).map(|(_, peak)| peak).collect()
}

/// A series has places from 0 to 1, with values of mean 0 and variance 1 under weights that sum to 1.
struct Series {
    places: Vec<f64>,
    values: Vec<f64>,
    weights: Vec<f64>,
    /// This is the range of the abscissa.
    range: f64,
}

impl Series {
    /// Normalises a series, unless the abscissa or the residuals are not finite or do not vary.
    fn new(abscissa: &[f64], residuals: &[f64], weights: Option<&[f64]>) -> Option<Self> {
        let least = abscissa.iter().copied().fold(f64::INFINITY, f64::min);
        let range = abscissa.iter().copied().fold(least, f64::max) - least;
        let total = weights.map_or(abscissa.len() as f64, |weights| weights.iter().sum());
        let weights: Vec<f64> =
            (0..abscissa.len()).map(|row| weights.map_or(1.0, |weights| weights[row]) / total).collect();
        let weighted = || residuals.iter().zip(&weights);
        let mean: f64 = weighted().map(|(value, weight)| weight * value).sum();
        let deviation = weighted().map(|(value, weight)| weight * (value - mean).powi(2)).sum::<f64>().sqrt();
        if !range.is_normal() || !deviation.is_normal() || abscissa.iter().any(|place| place.is_nan()) {
            return None;
        }
        Some(Self {
            places: abscissa.iter().map(|place| (place - least) / range).collect(),
            values: residuals.iter().map(|value| (value - mean) / deviation).collect(),
            weights,
            range,
        })
    }

    /// Returns the most turns that as many even rows could show, and the most that are worth looking for.
    fn reach(&self) -> (f64, f64) {
        let mut sorted = self.places.clone();
        sorted.sort_unstable_by(f64::total_cmp);
        sorted.dedup();
        let even_turns = sorted.len() as f64 / 2.0;
        let gap = sorted.windows(2).map(|pair| pair[1] - pair[0]).fold(1.0, f64::min);
        let cells = gap.recip().round();
        let is_lattice = sorted.iter().all(|place| (place * cells - (place * cells).round()).abs() < 1e-3);
        let uneven_turns = (TURNS_PER_ROW * sorted.len() as f64).min(MAX_UNEVEN_TURNS).max(even_turns);
        // On a lattice every faster wave is an alias of a slower one.
        let most_turns = if is_lattice { uneven_turns.min(cells / 2.0 + 1.0) } else { uneven_turns };
        (even_turns, most_turns.min(MAX_TURNS))
    }

    /// Returns the size of the transform at each frequency, from 0 up to `most_turns`.
    fn spectrum(&self, most_turns: f64, halt: &Halt) -> Option<Vec<f64>> {
        let length = ((OVERSAMPLING * CELLS_PER_TURN * most_turns) as usize).max(4096).next_power_of_two();
        let cells = length as f64 / OVERSAMPLING;
        let mut grid = vec![[0.0; 2]; length];
        for ((place, value), weight) in self.places.iter().zip(&self.values).zip(&self.weights) {
            let cell = (place * cells) as usize;
            let beyond = (place * cells).fract();
            grid[cell][0] += weight * value * (1.0 - beyond);
            grid[cell + 1][0] += weight * value * beyond;
        }
        let grid = transform(grid, halt)?;
        let sizes = grid[..(OVERSAMPLING * most_turns) as usize + 2]
            .iter()
            .map(|[real, imaginary]| (real * real + imaginary * imaginary).sqrt());
        Some(sizes.collect())
    }

    /// Returns the share of the variance that a constant and a sinusoid of so many `turns` explain.
    fn explained(&self, turns: f64) -> f64 {
        let mut equations = NormalEquations::new(3, f64::EPSILON);
        for ((place, &value), weight) in self.places.iter().zip(&self.values).zip(&self.weights) {
            let (sine, cosine) = (TAU * turns * place).sin_cos();
            let row = [1.0, sine, cosine, value];
            for (index, entry) in row.iter().enumerate() {
                (0..=index).for_each(|other| *equations.entry(index, other) += weight * entry * row[other]);
            }
        }
        equations.factor().gain(3).min(1.0)
    }
}

/// Returns the discrete Fourier transform of complex numbers, whose count is a power of two, by Cooley and
/// Tukey's method. There is none once `halt` is due.
fn transform(mut values: Vec<[f64; 2]>, halt: &Halt) -> Option<Vec<[f64; 2]>> {
    let length = values.len();
    for index in 0..length {
        let reversed = index.reverse_bits() >> (usize::BITS - length.ilog2());
        if index < reversed {
            values.swap(index, reversed);
        }
    }
    let times = |[a, b]: [f64; 2], [c, d]: [f64; 2]| [a * c - b * d, a * d + b * c];
    let mut roots = vec![[1.0, 0.0]];
    loop {
        if halt.is_due() {
            return None;
        }
        let half = roots.len();
        for block in values.chunks_exact_mut(2 * half) {
            let (evens, odds) = block.split_at_mut(half);
            for ((even, odd), &root) in evens.iter_mut().zip(odds).zip(&roots) {
                let turned = times(*odd, root);
                *odd = [even[0] - turned[0], even[1] - turned[1]];
                *even = [even[0] + turned[0], even[1] + turned[1]];
            }
        }
        if 2 * half == length {
            return Some(values);
        }
        let (sine, cosine) = (-TAU / (4 * half) as f64).sin_cos();
        roots = roots.iter().flat_map(|&root| [root, times(root, [cosine, sine])]).collect();
    }
}

#[cfg(test)]
mod tests {
    use evolute_core::Rng;

    use super::*;

    #[test]
    fn the_first_peak_is_the_wave_on_rows_of_any_spacing() {
        let mut rng = Rng::stream(0, &[]);
        for (rows, is_even, most_turns) in [(40, false, 9e3), (300, true, 140.0), (9000, false, 6e4)] {
            for _ in 0..3 {
                let place =
                    |row: usize| if is_even { row as f64 / rows as f64 } else { rng.uniform(0.0, 1.0) };
                let places: Vec<f64> = (0..rows).map(place).collect();
                let frequency = rng.uniform(2.0, most_turns);
                let wave = |place: &f64| 5.0 + (TAU * frequency * place + 1.0).sin() + 0.2 * rng.normal();
                let values: Vec<f64> = places.iter().map(wave).collect();
                let first = peaks(&places, &values, None, &Halt::default())[0];
                assert!((first.frequency - frequency).abs() < 0.2, "{first:?} for {frequency}");
            }
        }
    }
}
