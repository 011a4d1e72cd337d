//! An axis: its range, its scale and its ticks, which fall on 1, 2 or 5 times a power of ten.

use evolute_core::{Digits, print_number};

use super::typeset;

/// Beyond this, the width of a range could overflow.
const LARGEST: f64 = 1e300;

#[derive(Clone, Copy, PartialEq)]
enum AxisKind {
    Linear,
    Counts,
    Log,
    Auto,
}

/// How one direction of a chart is labelled and scaled.
#[derive(Clone)]
pub(crate) struct Axis {
    pub(super) label: String,
    kind: AxisKind,
    range: Option<(f64, f64)>,
}

impl Axis {
    pub fn linear(label: impl Into<String>) -> Self {
        Self { label: label.into(), kind: AxisKind::Linear, range: None }
    }

    /// Makes a linear axis with ticks on whole numbers only.
    pub fn counts(label: impl Into<String>) -> Self {
        Self { kind: AxisKind::Counts, ..Self::linear(label) }
    }

    /// Makes a logarithmic axis, which leaves out points that are not above 0.
    pub fn log(label: impl Into<String>) -> Self {
        Self { kind: AxisKind::Log, ..Self::linear(label) }
    }

    /// Makes an axis that is logarithmic if all values are above 0 and span a factor of 100, and otherwise
    /// linear.
    pub fn auto(label: impl Into<String>) -> Self {
        Self { kind: AxisKind::Auto, ..Self::linear(label) }
    }

    /// Shows this range and not that of the points. What lies outside it is cut off.
    pub fn range(self, low: f64, high: f64) -> Self {
        Self { range: Some((low, high)), ..self }
    }

    /// Returns the scale that shows `values` with a margin.
    pub(super) fn fit(&self, values: impl Iterator<Item = f64>) -> Scale {
        let values: Vec<f64> = self.range.map_or_else(|| values.collect(), |(low, high)| vec![low, high]);
        let shown = values.iter().filter(|v| v.abs() < LARGEST && (self.kind != AxisKind::Log || **v > 0.0));
        let ends = shown.map(|&value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = ends.unwrap_or((1.0, 1.0));
        let log =
            self.kind == AxisKind::Log || (self.kind == AxisKind::Auto && low > 0.0 && high >= 100.0 * low);
        let (low, high) = if log { (low.log10(), high.log10()) } else { (low, high) };
        let size = low.abs().max(high.abs());
        let margin = match self.kind {
            _ if high - low > (1e-12 * size).max(LARGEST.recip()) => 0.04 * (high - low),
            AxisKind::Counts => size.mul_add(1e-9, 1.0),
            _ if log || size < LARGEST.recip() => 1.0,
            _ => 0.1 * size,
        };
        Scale { low: low - margin, high: high + margin, log, whole: self.kind == AxisKind::Counts }
    }
}

/// A range that is not empty. On a logarithmic scale its ends are logarithms.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    low: f64,
    high: f64,
    log: bool,
    whole: bool,
}

impl Scale {
    pub fn width(self) -> f64 {
        self.high - self.low
    }

    pub fn widened(self, width: f64) -> Self {
        let margin = 0.5 * (width - self.width());
        Self { low: self.low - margin, high: self.high + margin, ..self }
    }

    /// Returns where `value` lies, from 0 at the low end to 1 at the high end.
    pub fn place(self, value: f64) -> f64 {
        (if self.log { value.log10() } else { value } - self.low) / self.width()
    }

    /// Returns the value and the label of each of about `count` ticks.
    pub fn ticks(self, count: f64) -> Vec<(f64, String)> {
        if !self.log {
            return even_ticks(self.low, self.high, count, self.whole);
        }
        if self.width() < 1.0 {
            return even_ticks(10f64.powf(self.low), 10f64.powf(self.high), count, false);
        }
        let mantissas: &[u8] = if 3.0 * self.width() <= count + 2.0 { &[1, 2, 5] } else { &[1] };
        let stride = (self.width() / (count + 1.0)).ceil() as i32;
        let decades = (self.low.floor() as i32..=self.high.ceil() as i32).filter(|power| power % stride == 0);
        let texts = decades.flat_map(|power| mantissas.iter().map(move |first| format!("{first}e{power}")));
        let tick = |text: String| {
            let value = text.parse().ok().filter(|&value| (0.0..=1.0).contains(&self.place(value)))?;
            let plain = self.low > -4.0 && self.high < 6.0;
            Some((value, typeset(&if plain { print_number(value, Digits::All) } else { text })))
        };
        texts.filter_map(tick).collect()
    }
}

fn even_ticks(low: f64, high: f64, count: f64, whole: bool) -> Vec<(f64, String)> {
    let rough = ((high - low) / count).max(if whole { 1.0 } else { 0.0 });
    let power = rough.log10().floor() as i32;
    let (first, power) = match rough / 10f64.powi(power) {
        ..1.5 => (1, power),
        ..3.2 => (2, power),
        ..7.0 => (5, power),
        _ => (1, power + 1),
    };
    let step = first as f64 * 10f64.powi(power);
    let plain = (1e-3..1e6).contains(&low.abs().max(high.abs()));
    let tick = |multiple: i64| {
        // Through decimal text, so that 3 steps of 0.1 are 0.3.
        let value: f64 = format!("{}e{power}", multiple * first).parse().expect("it is a number");
        let text = match multiple {
            0 => "0".to_owned(),
            _ if plain => format!("{value:.*}", (-power).max(0) as usize),
            _ => format!("{value:e}"),
        };
        (value, typeset(&text))
    };
    ((low / step).ceil() as i64..=(high / step).floor() as i64).map(tick).collect()
}

#[cfg(test)]
mod tests {
    use super::Axis;

    fn labels(axis: Axis, low: f64, high: f64) -> String {
        let ticks = axis.fit([low, f64::NAN, high].into_iter()).ticks(4.0);
        ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_numbers() {
        assert_eq!(labels(Axis::linear(""), -0.1, 0.3), "−0.1 0 0.1 0.2 0.3");
        assert_eq!(labels(Axis::linear(""), 0.0, 4e-7), "0 10⁻⁷ 2×10⁻⁷ 3×10⁻⁷ 4×10⁻⁷");
        assert_eq!(labels(Axis::counts(""), 1.0, 2.0), "1 2");
        assert_eq!(labels(Axis::auto(""), 0.01, 10.0), "0.01 0.1 1 10");
        assert_eq!(labels(Axis::log(""), 1e-15, 1.0), "10⁻¹² 10⁻⁸ 10⁻⁴ 10⁰");
    }

    #[test]
    fn every_range_has_a_few_ticks() {
        let ends = [0.0, 5e-324, 1e-290, -1.0, 1.0, 1.0 + 1e-11, 9.0, 1e17, 1e299, f64::MAX, f64::INFINITY];
        for axis in [Axis::linear(""), Axis::counts(""), Axis::log(""), Axis::auto("")] {
            for (a, b) in ends.iter().flat_map(|&a| ends.map(|b| (a, b))) {
                let scale = axis.fit([a, b].into_iter());
                assert!(scale.width() > 0.0 && (1..=9).contains(&scale.ticks(4.0).len()), "{a:e} to {b:e}");
            }
        }
    }
}
