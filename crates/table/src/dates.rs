//! Dates as days since 1970-01-01, and times as seconds.

use chrono::{DateTime, Month, NaiveDate, TimeDelta};
use serde::{Deserialize, Serialize};

use crate::durations;

pub(crate) const DAY: f64 = 86_400.0;

/// What comes first in a date such as `01/02/2024`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Order {
    DayFirst,
    MonthFirst,
}

/// What the first part of a time such as `4:30` counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Clock {
    /// It is hours and minutes.
    Hours,
    /// It is minutes and seconds.
    Minutes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stamp {
    /// In each order that gives a date. At least one does.
    Date {
        day_first: Option<f64>,
        month_first: Option<f64>,
        /// Whether it is written as `03.04.2024`.
        has_points: bool,
    },
    Time(f64),
    /// The parts of a time such as `4:30`, which a [`Clock`] makes seconds. The first has the sign.
    Pair(f64, f64),
}

impl Stamp {
    pub fn read(text: &str) -> Option<Self> {
        if !(4..48).contains(&text.len()) {
            return None;
        }
        let duration = || durations::read(text, clock).map(Self::Time);
        let Some(colon) = text.find(':') else { return date(text, 0.0).or_else(duration) };
        let before = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
        let time = &text[before.len()..];
        let sign = match before {
            "" => 1.0,
            "-" | "−" => -1.0,
            _ => {
                let moment =
                    || date(before.strip_suffix([' ', 'T'])?.trim_end_matches([' ', ',']), clock(time)?);
                return moment().or_else(duration);
            }
        };
        let pair = pair(time).map(|(first, second)| Self::Pair(sign * first, second));
        pair.or_else(|| Some(Self::Time(sign * clock(time)?)))
    }
}

/// The two parts of `4:30` or `4:30.5`.
fn pair(text: &str) -> Option<(f64, f64)> {
    let (first, second) = text.split_once(':')?;
    let (units, decimals) = second.split_once(['.', ',']).unwrap_or((second, "0"));
    let (first, units) = (whole(first, 1..=4)?, whole(units, 2..=2).filter(|units| *units < 60)?);
    whole(decimals, 1..=9)?;
    Some((f64::from(first), format!("{units}.{decimals}").parse().ok()?))
}

/// A count of days as a date, with the time unless it is midnight.
pub(crate) fn spelled(days: f64) -> Option<String> {
    let moment = DateTime::UNIX_EPOCH
        .checked_add_signed(TimeDelta::try_milliseconds((days * DAY * 1e3).round() as i64)?)?;
    Some(if days.fract() == 0.0 { moment.date_naive().to_string() } else { moment.naive_utc().to_string() })
}

/// A number with as many digits as `lengths` allows.
fn whole(text: &str, lengths: std::ops::RangeInclusive<usize>) -> Option<u32> {
    text.parse().ok().filter(|_| lengths.contains(&text.len()) && !text.starts_with('+'))
}

/// The seconds in `14:30`, `2:30:05.5 PM` or `14:30:05+02:00`. With a zone they count from midnight in UTC.
fn clock(text: &str) -> Option<f64> {
    let end = text.find(|c: char| !c.is_ascii_digit() && !":.,".contains(c)).unwrap_or(text.len());
    let (mut fields, suffix) = (text[..end].split(':'), text[end..].trim_start());
    let (hours, minutes) =
        (whole(fields.next()?, 1..=4)?, whole(fields.next()?, 2..=2).filter(|at| *at < 60)?);
    let seconds = match fields.next() {
        Some(seconds) => seconds.replace(',', ".").parse().ok().filter(|seconds| *seconds < 61.0)?,
        // `50:50` is a ratio.
        None if hours > 24 => return None,
        None => 0.0,
    };
    let (hours, zone) = match suffix {
        "" | "Z" | "UTC" | "GMT" => (hours, 0.0),
        "AM" | "am" if hours <= 12 => (hours % 12, 0.0),
        "PM" | "pm" if hours <= 12 => (hours % 12 + 12, 0.0),
        _ => {
            let digits = format!("{:0<4}", suffix.strip_prefix(['+', '-'])?.replace(':', ""));
            let zone = whole(&digits, 4..=4).map(|zone| f64::from(zone / 100 * 3600 + zone % 100 * 60))?;
            (hours, if suffix.starts_with('-') { -zone } else { zone })
        }
    };
    fields.next().is_none().then(|| f64::from(hours * 3600 + minutes * 60) + seconds - zone)
}

fn date(text: &str, seconds: f64) -> Option<Stamp> {
    let days = |year: u32, month: u32, day: u32| {
        let days = NaiveDate::from_ymd_opt(year as i32, month, day)?.to_epoch_days();
        Some((f64::from(days) * DAY + seconds) / DAY)
    };
    // As in a spreadsheet, `29` is 2029 and `30` is 1930.
    let year = |text| {
        whole(text, 4..=4).or(whole(text, 2..=2).map(|year| year + if year < 30 { 2000 } else { 1900 }))
    };
    let (small, month) =
        (|text| whole(text, 1..=2), |text: &str| Some(text.parse::<Month>().ok()?.number_from_month()));
    let mark = text.chars().find(|c| "-/. ".contains(*c))?;
    let mut fields = text.split(mark);
    let (first, second, third) = (fields.next()?, fields.next()?, fields.next());
    let only = match (whole(first, 4..=4), third) {
        _ if fields.next().is_some() => None,
        (Some(year), None) if mark == '-' => days(year, whole(second, 2..=2)?, 1),
        (_, None) => None,
        (Some(year), Some(day)) if mark != ' ' => days(year, small(second).or(month(second))?, small(day)?),
        (_, Some(last)) => match (month(first), month(second)) {
            (Some(month), _) => days(year(last)?, month, small(second.trim_end_matches(','))?),
            (_, Some(month)) => days(year(last)?, month, small(first)?),
            // `1.2.10` is a version.
            _ if mark == ' ' || (mark == '.' && text.len() < 8) => None,
            _ => {
                let (year, a, b) = (year(last)?, small(first)?, small(second)?);
                let (day_first, month_first) = (days(year, b, a), days(year, a, b));
                // So is `10.15.20`.
                let has_points = mark == '.';
                let some = if has_points && last.len() == 2 { day_first } else { day_first.or(month_first) };
                return some.map(|_| Stamp::Date { day_first, month_first, has_points });
            }
        },
    };
    only.map(|_| Stamp::Date { day_first: only, month_first: only, has_points: false })
}

#[cfg(test)]
mod tests {
    use super::{Stamp, spelled};

    #[test]
    fn spellings_of_one_moment_agree() {
        let days = [
            "2024-03-14",
            "2024/3/14",
            "14.03.2024",
            "14.03.24",
            "14 March 2024",
            "14-Mar-24",
            "Mar 14, 2024",
        ];
        let times = [
            ("", 0.0),
            (" 18:00", 0.75),
            ("T18:00:00Z", 0.75),
            (" 6:00:00 PM", 0.75),
            ("T20:00:00.0+02:00", 0.75),
        ];
        for (day, (time, part)) in days.into_iter().flat_map(|day| times.map(|time| (day, time))) {
            let Some(Stamp::Date { day_first, .. }) = Stamp::read(&format!("{day}{time}")) else {
                panic!("{day}{time} is a date")
            };
            assert_eq!(day_first, Some(19_796.0 + part), "{day}{time}");
        }
        assert_eq!(spelled(19_796.75).unwrap(), "2024-03-14 18:00:00");
        assert_eq!(Stamp::read("9:30"), Some(Stamp::Pair(9.0, 30.0)));
        assert_eq!(Stamp::read("1:02:03,5"), Some(Stamp::Time(3723.5)));
        assert_eq!(
            Stamp::read("02/01/1970"),
            Some(Stamp::Date { day_first: Some(1.0), month_first: Some(31.0), has_points: false })
        );
    }

    #[test]
    fn codes_are_no_dates() {
        for text in [
            "2023-02-29",
            "1.2.10",
            "10 11 12",
            "10.15.20",
            "1:100",
            "a 12:30",
            "2024-1",
            "13/13/2024",
            "1-2-3",
        ] {
            assert_eq!(Stamp::read(text), None, "{text}");
        }
    }
}
