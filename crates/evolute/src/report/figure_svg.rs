//! Draws the figure of a fit for a page.

use evolute_core::Interval;
use minijinja::{Value, context};

use super::figure::{Figure, Panel, Series};
use crate::chart::{Axis, Chart, Ink, number};

/// Beyond so many rows, error bars would hide them.
const MOST_BARS: usize = 400;
/// This leaves room for the labels of any axis, so that the residuals stand under their rows.
const MARGIN: f64 = 74.0;

impl Figure {
    /// Returns what `figure.html` shows.
    pub(super) fn drawn(&self) -> Value {
        let is_small = self.panels.len() > 1;
        let panel = |panel: &Panel| {
            let labels =
                panel.series.iter().enumerate().filter_map(|(index, series)| {
                    Some((series.label.as_ref()?, Ink::Colour(index).colour()))
                });
            let [fit, residuals] =
                self.charts(panel, if is_small { [330, 200, 120] } else { [720, 360, 160] });
            context! { fit, residuals, legend => labels.collect::<Vec<_>>() }
        };
        let series = || self.panels.iter().flat_map(|panel| &panel.series);
        context! {
            panels => self.panels.iter().map(panel).collect::<Vec<_>>(),
            target => self.y_label,
            has_curve => self.has_curve,
            has_bars => series().any(|series| (1..=MOST_BARS).contains(&series.y_errors.len())),
            band => series().any(|series| !series.lower.is_empty()).then(|| number(100.0 * self.level, 4)),
            hidden_rows => self.hidden_rows,
            hidden_series => self.hidden_series,
        }
    }

    fn charts(&self, panel: &Panel, [width, height, residual_height]: [u32; 3]) -> [Value; 2] {
        let axis = |label: &str, is_log: bool| if is_log { Axis::log(label) } else { Axis::linear(label) };
        let sideways = |series: &Series| {
            let ends = series.x.iter().zip(&series.x_errors).flat_map(|(x, error)| [x - error, x + error]);
            Vec::from_iter(
                series.x.iter().copied().chain(ends).filter(|x| x.is_finite() && (*x > 0.0 || !panel.x_log)),
            )
        };
        let Interval { low, high } = Interval::around(panel.series.iter().flat_map(sideways));
        let up = axis(&self.y_label, panel.y_log).range(panel.y_range[0], panel.y_range[1]);
        let residuals =
            panel.series.iter().flat_map(|series| &series.residuals).filter(|residual| residual.is_finite());
        let largest = residuals.fold(0.0, |largest: f64, residual| largest.max(residual.abs()));
        // A round end gives even a low chart a label on each side of zero.
        let decade = 10.0_f64.powf(largest.log10().floor());
        let largest = [1.0, 2.0, 5.0, 10.0]
            .map(|step| step * decade)
            .into_iter()
            .find(|end| *end >= largest)
            .unwrap_or(largest);
        let chart = |label: &str, up: Axis, height| {
            Chart::new(axis(label, panel.x_log).range(low, high), up).size(width, height).margin(MARGIN)
        };
        let mut above = chart("", up, height);
        let mut below = chart(
            &self.x_label,
            Axis::linear(&self.residual_label).range(-largest, largest),
            residual_height,
        )
        .line([(low, 0.0), (high, 0.0)], Ink::Guide);
        for (index, series) in panel.series.iter().enumerate() {
            let ink = Ink::Colour(index);
            let pairs =
                |across: &[f64], up: &[f64]| Vec::from_iter(across.iter().copied().zip(up.iter().copied()));
            // A logarithmic axis has no place for an end below zero, which is then drawn far below the frame.
            let shown =
                |value: f64, is_log: bool| if is_log && value <= 0.0 { f64::MIN_POSITIVE } else { value };
            let lower = Vec::from_iter(series.lower.iter().map(|&lower| shown(lower, panel.y_log)));
            let rows = || series.x.iter().zip(&series.y).filter(|_| series.x.len() <= MOST_BARS);
            let upright =
                rows().zip(&series.y_errors).map(|((&x, y), error)| [(x, y - error), (x, y + error)]);
            let level = rows()
                .zip(&series.x_errors)
                .map(|((x, &y), error)| [(shown(x - error, panel.x_log), y), (x + error, y)]);
            above = above
                .band(pairs(&series.grid, &lower), pairs(&series.grid, &series.upper), ink)
                .line(pairs(&series.grid, &series.curve), ink)
                .bars(upright.chain(level), ink)
                .dots(pairs(&series.x, &series.y), ink);
            below = below.dots(pairs(&series.x, &series.residuals), ink);
        }
        [above.svg(), below.svg()]
    }
}
