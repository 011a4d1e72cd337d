//! Reads what the user says of single parameters: bounds such as `k=0:5`, and starts such as `k=2`.
//!
//! A parameter's name stands for all its values, and `k[north]` for that of one group.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use evolute_core::Interval;

use crate::Error;

/// These are ranges by the names that they were given for. A start is a range of one value.
pub(crate) struct Ranges {
    /// This completes "cannot ... `k`" in a message.
    verb: &'static str,
    names: Vec<String>,
    ranges: HashMap<String, Interval>,
}

/// Returns the text that keeps a `parameter` within a `range`.
pub(crate) fn text(parameter: &str, range: RangeInclusive<f64>) -> String {
    format!("{parameter}={:?}:{:?}", range.start(), range.end())
}

impl Ranges {
    pub fn bounds(texts: &[String]) -> Result<Self, Error> {
        Self::read(texts, "bound", "a range, such as k=0:5, k=0: or k=2", |range| {
            let end = |text: &str, open: f64| {
                if text.trim().is_empty() { Some(open) } else { text.trim().parse().ok() }
            };
            let (low, high) = range.split_once(':').unwrap_or((range, range));
            Some(Interval { low: end(low, f64::NEG_INFINITY)?, high: end(high, f64::INFINITY)? })
        })
    }

    pub fn starts(texts: &[String]) -> Result<Self, Error> {
        Self::read(texts, "start", "a finite value, such as k=2", |value| {
            value
                .trim()
                .parse()
                .ok()
                .filter(|value: &f64| value.is_finite())
                .map(|value| Interval::around([value]))
        })
    }

    fn read(
        texts: &[String],
        verb: &'static str,
        form: &str,
        range: impl Fn(&str) -> Option<Interval>,
    ) -> Result<Self, Error> {
        let mut all = Self { verb, names: Vec::new(), ranges: HashMap::new() };
        for text in texts {
            let parts = text.rsplit_once('=').filter(|(_, range)| !range.trim().is_empty());
            let Some((name, Interval { low, high })) =
                parts.and_then(|(name, text)| Some((name.trim(), range(text)?)))
            else {
                return Err(all.refusal(text, &format!("write a name and {form}")));
            };
            if low.is_nan() || high.is_nan() {
                return Err(all.refusal(name, "a bound is NaN"));
            } else if low > high {
                return Err(
                    all.refusal(name, &format!("the lower bound {low} is above the upper bound {high}"))
                );
            } else if low == high && low.is_infinite() {
                return Err(all.refusal(name, "no finite value is within the bounds"));
            } else if all.ranges.insert(name.to_owned(), Interval { low, high }).is_some() {
                return Err(all.refusal(name, "it is given twice"));
            }
            all.names.push(name.to_owned());
        }
        Ok(all)
    }

    pub fn refusal(&self, name: &str, fault: &str) -> Error {
        Error::Option(format!("cannot {} `{}`: {fault}", self.verb, name.escape_debug()))
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub fn has(&self, name: &str) -> bool {
        self.ranges.contains_key(name)
    }

    /// Refuses the first name that is neither one of the `values`, such as `k[north]`, nor the parameter of one.
    pub fn check<'a>(&self, values: impl Iterator<Item = &'a str> + Clone) -> Result<(), Error> {
        if self.is_empty() {
            return Ok(());
        }
        let known: std::collections::HashSet<&str> =
            values.clone().flat_map(|value| [value, parameter_of(value)]).collect();
        let Some(unknown) = self.names.iter().find(|name| !known.contains(name.as_str())) else {
            return Ok(());
        };
        Err(self.refusal(
            unknown,
            &format!("it is no parameter of the formula; those are {}", crate::error::list(values)),
        ))
    }

    /// Returns the range of the value of this name, or else that of its parameter.
    pub fn of(&self, value: &str) -> Option<Interval> {
        if self.is_empty() {
            return None;
        }
        self.ranges.get(value).or_else(|| self.ranges.get(parameter_of(value))).copied()
    }
}

/// Returns `k` for `k[north]`, and for `k`.
pub(crate) fn parameter_of(value: &str) -> &str {
    value.split_once('[').map_or(value, |(parameter, _)| parameter)
}
