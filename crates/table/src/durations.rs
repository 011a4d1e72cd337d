//! Lengths of time, as seconds.

use crate::dates::DAY;

/// Reads `PT12M30S` of ISO 8601, `1h 30m`, or days before a clock, as in pandas' `-1 days +23:30:00`.
/// `clock` reads the seconds in a text such as `23:30:00`.
pub(crate) fn read(text: &str, clock: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    if !text.bytes().any(|byte| byte.is_ascii_alphabetic()) {
        return None;
    }
    if let Some((days, time)) = text.split_once(" day") {
        let time = time.trim_start_matches(['s', ',', ' ', '+']);
        if let Some(seconds) = clock(time) {
            return Some(f64::from(days.parse::<i32>().ok()?) * DAY + seconds);
        }
    }
    let (sign, size) = text.strip_prefix('-').map_or((1.0, text), |size| (-1.0, size));
    // Without its `T`, `P1D` is as likely the code of a patient. A single part, such as `5 min`, has a unit.
    let (parts, least) = match size.strip_prefix('P') {
        Some(parts) if parts.split_once('T').is_some_and(|(days, _)| !days.contains('M')) => (parts, 1),
        _ => (size, 2),
    };
    let (mut rest, mut seconds, mut count, mut last) = (parts.trim_start_matches('T'), 0.0, 0, f64::INFINITY);
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let (unit, after) = after.split_at(after.find(|c: char| c.is_ascii_digit()).unwrap_or(after.len()));
        let number: f64 = number.parse().ok()?;
        let unit = match (unit.trim(), least) {
            ("DT", 1) | ("d" | "day" | "days", 2) => DAY,
            ("H", 1) | ("h" | "hr" | "hrs" | "hour" | "hours", 2) => 3600.0,
            ("M", 1) | ("m" | "min" | "mins" | "minute" | "minutes", 2) => 60.0,
            ("S", 1) | ("s" | "sec" | "secs" | "second" | "seconds", 2) => 1.0,
            _ => return None,
        };
        if unit >= last {
            return None;
        }
        (rest, seconds, count, last) = (after, seconds + number * unit, count + 1, unit);
    }
    (count >= least).then_some(sign * seconds)
}
