//! Reads a header such as `flux_err`, `σ(y)` or `dy` as the name of another column's error.
//!
//! A name only raises the question. [`error_columns`](super::error_columns) answers it from the values.

use std::collections::HashMap;

use super::identifiers::words;
use crate::Table;

/// Words that mean an error wherever they stand.
const ERRORS: [&str; 9] =
    ["±", "unc", "uncert", "uncertainty", "uncertainties", "stderr", "sem", "errorbar", "fehler"];
/// Words that mean an error beside another column's name. Alone, they may be what a study measures.
const SPREADS: [&str; 10] = ["ci", "err", "errs", "error", "errors", "sd", "se", "std", "stdev", "stddev"];
/// These also stand for a stress, a conductivity, a width or a deflection.
const SIGMAS: [&str; 3] = ["sigma", "sig", "deviation"];
/// Before another column's name these may mean its error, but also a field, a velocity or a step.
const PREFIXES: [&str; 5] = ["d", "delta", "e", "s", "u"];
/// These are also written with no gap before or after a name, as in `yerr`. So are `d` and `e` before one.
const JOINED: [&str; 4] = ["error", "err", "unc", "sigma"];
/// Words that add nothing to the name of an error.
const FILLERS: [&str; 9] = ["of", "in", "on", "abs", "absolute", "standard", "dev", "bar", "bars"];
/// Words for an error that is not the whole standard deviation in its column's own unit. Numbers do the same.
const QUALIFIERS: [&str; 19] = [
    "ci", "%", "pct", "percent", "rel", "relative", "lo", "low", "lower", "minus", "hi", "high", "upper",
    "plus", "min", "max", "stat", "sys", "syst",
];
/// The error of `y_mean` is called `y_sd`.
const AVERAGES: [&str; 5] = ["mean", "avg", "average", "value", "val"];

/// A column whose header could name another's error.
#[derive(Clone, Copy)]
pub(super) struct ErrorName {
    pub column: usize,
    /// The column that the header names, or else the last one before it that is no error.
    pub of: usize,
    /// Whether the header names no other column, as `sigma` does not.
    pub is_bare: bool,
    /// Whether the header has other common meanings.
    pub is_ambiguous: bool,
    /// Whether it would be one standard deviation, in the unit of the other column.
    pub is_standard: bool,
}

/// Returns the columns whose headers could name another's error, in the table's order.
pub(super) fn find(table: &Table) -> Vec<ErrorName> {
    let headers: Vec<Header<'_>> = table.headers().map(Header::new).collect();
    let mut stems = HashMap::<String, Vec<usize>>::new();
    for (column, header) in headers.iter().enumerate() {
        let short: Vec<&str> = header.words.iter().map(String::as_str).collect();
        let short: String = short.into_iter().filter(|word| !AVERAGES.contains(word)).collect();
        stems.entry(short).or_default().push(column);
        stems.entry(header.words.concat()).or_default().push(column);
    }
    let unit = |column: usize| headers[column].unit.or(table.columns()[column].unit.as_deref());
    let name = |column: usize, previous: Option<usize>| {
        let Header { text, words, .. } = &headers[column];
        // `dT` belongs to `T` and not to `t`. Among equals the nearest wins.
        let sibling = |stem: &str| {
            let others = stems.get(stem)?.iter().copied().filter(|&other| other != column);
            others.min_by_key(|&other| (!text.contains(headers[other].text), other.abs_diff(column)))
        };
        let named = readings(words).into_iter().find_map(|(stem, is_ambiguous)| {
            let of = if stem.is_empty() { previous } else { sibling(&stem) };
            Some((of?, stem.is_empty(), is_ambiguous))
        });
        // `V_err` and `Temp error` may shorten the header before them. `test_error` is a quantity of its own.
        let shortens = |&of: &usize| {
            let stem = plain_stem(words);
            let initial = |word: &str| word.chars().next();
            words.iter().any(|word| is_error_word(word))
                && (stem.chars().count() == 1
                    || headers[of].words.iter().any(|word| word.starts_with(&stem))
                    || headers[of].words.iter().map(|word| initial(word)).eq(stem.chars().map(Some))
                    || (unit(column).is_some() && unit(column) == unit(of)))
        };
        let (of, is_bare, is_ambiguous) = named.or_else(|| Some((previous.filter(shortens)?, true, true)))?;
        let is_one_sigma = words.windows(2).any(|pair| pair == ["1", "sigma"]);
        let is_qualified = words.iter().any(|word| {
            is_qualifier(word) && !headers[of].words.contains(word) && !(is_one_sigma && word == "1")
        });
        let is_standard = !is_qualified && (unit(column).is_none() || unit(column) == unit(of));
        Some(ErrorName { column, of, is_bare, is_ambiguous, is_standard })
    };
    let (mut names, mut previous) = (Vec::new(), None);
    for column in 0..headers.len() {
        match name(column, previous) {
            Some(name) => names.push(name),
            None => previous = Some(column),
        }
    }
    names
}

fn is_error_word(word: &str) -> bool {
    ERRORS.contains(&word) || SPREADS.contains(&word) || SIGMAS.contains(&word)
}

fn is_qualifier(word: &str) -> bool {
    QUALIFIERS.contains(&word) || word.bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns the `words` that say nothing of an error, joined.
fn plain_stem(words: &[String]) -> String {
    let words = words.iter().map(String::as_str);
    words.filter(|word| !is_error_word(word) && !is_qualifier(word) && !FILLERS.contains(word)).collect()
}

/// Parts a word for an error from its number, as in `2sigma` and `ci95`.
fn without_number(word: String) -> Vec<String> {
    let letters = word.trim_matches(|c: char| c.is_ascii_digit());
    match word.split_once(letters).filter(|_| is_error_word(letters)) {
        Some((before, after)) => {
            [before, letters, after].into_iter().filter(|part| !part.is_empty()).map(str::to_owned).collect()
        }
        None => vec![word],
    }
}

/// A header, taken apart.
struct Header<'a> {
    /// The header without its unit.
    text: &'a str,
    /// The words of that text, in lower case.
    words: Vec<String>,
    unit: Option<&'a str>,
}

impl<'a> Header<'a> {
    fn new(header: &'a str) -> Self {
        let bracketed = header.strip_suffix([')', ']']).and_then(|start| start.split_once(['(', '[']));
        // The brackets of `u(y)` hold a column's name, and those of `u (m)` a unit.
        let is_call = |text: &str| ["σ", "u", "sigma", "err", "sd", "se"].contains(&&*text.to_lowercase());
        let (text, unit) = match bracketed {
            Some((text, unit)) if !is_call(text) => (text.trim_end(), Some(unit)),
            _ => (header, None),
        };
        let spelled = text
            .replace("+/-", "±")
            .replace("+-", "±")
            .replace('±', " ± ")
            .replace('%', " % ")
            .replace('σ', " sigma ")
            .replace(['Δ', 'δ'], " delta ")
            .replace(['(', ')', '[', ']'], " ");
        Self { text, words: words(&spelled).into_iter().flat_map(without_number).collect(), unit }
    }
}

/// Returns each way to read `words` as an error's name: the words of the column that it would belong to,
/// joined, and whether that reading is ambiguous.
fn readings(words: &[String]) -> Vec<(String, bool)> {
    let plain = plain_stem(words);
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let has = |list: &[&str]| words.iter().any(|word| list.contains(word));
    let mut readings = Vec::new();
    if has(&ERRORS) || has(&SPREADS) || has(&SIGMAS) {
        // A filler or a qualifier may belong to the other column's name, as in `T_max_err`.
        let whole: String = words.iter().copied().filter(|word| !is_error_word(word)).collect();
        for stem in [whole, plain] {
            let is_clear = has(&ERRORS) || (has(&SPREADS) && !stem.is_empty());
            readings.push((stem, !is_clear));
        }
    }
    let joined = words.concat();
    let mut add = |stem: Option<&str>, is_ambiguous: bool| {
        readings.extend(stem.filter(|stem| !stem.is_empty()).map(|stem| (stem.to_owned(), is_ambiguous)));
    };
    for word in JOINED {
        add(joined.strip_suffix(word).or(joined.strip_prefix(word)), word == "sigma");
    }
    match words.first() {
        Some(first) if PREFIXES.contains(first) => add(joined.strip_prefix(first), true),
        _ => add(joined.strip_prefix(['d', 'e']), true),
    }
    readings
}

#[cfg(test)]
mod tests {
    use crate::Table;

    /// Returns what the last of these headers would be the error of, with `?` if that is ambiguous and `~` if it
    /// is not standard.
    fn reading(headers: &str) -> String {
        let headers: Vec<&str> = headers.split(',').collect();
        let table = Table::from_columns(headers.iter().map(|&header| (header, vec![1.0]))).unwrap();
        let Some(name) = super::find(&table).pop() else { return String::new() };
        let marks = [(name.is_ambiguous, "?"), (!name.is_standard, "~")];
        marks
            .iter()
            .filter(|(is_set, _)| *is_set)
            .fold(headers[name.of].to_owned(), |text, mark| text + mark.1)
    }

    #[test]
    fn headers_are_read_as_people_write_them() {
        let cases = [
            ("y,x,y_err", "y"),
            ("y,x,yerr", "y"),
            ("y,x,± y", "y"),
            ("y,x,Standard error of y", "y"),
            ("flux (Jy),x,FluxError (Jy)", "flux (Jy)"),
            ("y_mean,x,y_sd", "y_mean"),
            ("T,T_max,T_max_err", "T_max"),
            ("m,y (m),uncertainty (m)", "y (m)"),
            ("y (m),x,y unc (mm)", "y (m)~"),
            ("y,x,y_err_low", "y~"),
            ("y,x,σ(y)", "y?"),
            ("flux,x,e_flux", "flux?"),
            ("T,t,dT", "T?"),
            ("x,y,sigma", "y?"),
            ("x,y,ey", "y?"),
            ("t,Voltage (V),V_err (V)", "Voltage (V)?"),
            ("t,Temperature,Temp error", "Temperature?"),
            ("x,y,err_plus,err_minus", "y?~"),
            ("x,y,1sigma", "y?"),
            ("x,y,y_err_2sigma", "y~"),
            ("x,y,y_ci95", "y~"),
            ("x,depth,test_error", ""),
            ("x,m,sex", ""),
            ("x,m,mse", ""),
            ("x,y,error_rate", ""),
            ("x,y,d", ""),
        ];
        for (headers, expected) in cases {
            assert_eq!(reading(headers), expected, "{headers}");
        }
    }
}
