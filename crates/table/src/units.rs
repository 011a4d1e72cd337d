//! Units as tables write them. They are only recognised and compared here, and never converted.

const PREFIXES: [char; 12] = ['p', 'n', 'µ', 'μ', 'u', 'm', 'c', 'd', 'h', 'k', 'M', 'G'];
/// Symbols that take a prefix.
const BASES: [&str; 36] = [
    "m", "s", "g", "A", "K", "mol", "M", "V", "W", "J", "N", "C", "F", "H", "S", "T", "L", "l", "t", "B",
    "Pa", "Hz", "eV", "Wh", "Ah", "VA", "Nm", "Ω", "ohm", "Ohm", "bar", "rad", "cal", "Bq", "Gy", "Sv",
];
/// Symbols and short words that take none.
const OTHERS: [&str; 48] = [
    "sec", "min", "h", "hr", "d", "day", "wk", "week", "month", "yr", "year", "deg", "Deg", "degC", "degF",
    "DegC", "DegF", "atm", "psi", "mmHg", "Torr", "rpm", "bpm", "ppm", "ppb", "dBm", "in", "ft", "yd", "mi",
    "lb", "oz", "gal", "mph", "kph", "knot", "hp", "ha", "lx", "a", "u", "au", "AU", "IU", "U", "k", "px",
    "count",
];
/// Names in full, which unlike `t` or `V` are never the names of columns. Any letter case will do.
const NAMES: [&str; 26] = [
    "second",
    "minute",
    "hour",
    "volt",
    "amp",
    "ampere",
    "watt",
    "joule",
    "newton",
    "pascal",
    "hertz",
    "kelvin",
    "celsius",
    "fahrenheit",
    "degree",
    "radian",
    "meter",
    "metre",
    "gram",
    "kilogram",
    "liter",
    "litre",
    "percent",
    "inch",
    "inches",
    "feet",
];

/// The runs of letters in `text`.
fn symbols(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphabetic()).filter(|symbol| !symbol.is_empty())
}

/// A symbol's prefix and base, if it is one of the SI's.
fn parts(symbol: &str) -> Option<(Option<char>, &str)> {
    if BASES.contains(&symbol) {
        return Some((None, symbol));
    }
    let base = symbol.strip_prefix(PREFIXES).filter(|base| BASES.contains(base))?;
    Some((symbol.chars().next(), base))
}

/// Whether `text` is the full name of a unit, such as `Volt` or `seconds`.
pub(crate) fn is_name(text: &str) -> bool {
    NAMES.iter().any(|name| name.eq_ignore_ascii_case(text) || name.eq_ignore_ascii_case(singular(text)))
}

/// Whether `text` is made of known units. Brackets, digits and signs between them are free.
pub(crate) fn is_known(text: &str) -> bool {
    symbols(text)
        .all(|symbol| parts(symbol).is_some() || OTHERS.contains(&singular(symbol)) || is_name(symbol))
}

/// `day` for `days`, and `hr` for `hrs`, but not `m` for `ms`.
pub(crate) fn singular(unit: &str) -> &str {
    match unit.strip_suffix('s') {
        Some(stem)
            if stem.chars().all(char::is_alphabetic)
                && (stem.len() > 2 || ["hr", "yr", "lb"].contains(&stem)) =>
        {
            stem
        }
        _ => unit,
    }
}

/// Whether two spellings are of one unit, as `µg/l` and `ug/L` are.
pub fn is_same_unit(one: &str, other: &str) -> bool {
    let plain = |c| match c {
        'µ' | 'μ' => 'u',
        'L' => 'l',
        'º' => '°',
        c => c,
    };
    let letters = |unit| singular(unit).chars().filter(|c| !c.is_whitespace()).map(plain);
    letters(one).eq(letters(other))
}

/// Whether two headers that differ only in letter case name different units, as `P (mW)` and `P (MW)` do.
pub fn differ_in_unit(one: &str, other: &str) -> bool {
    // `TIME (S)` is `time (s)` in capitals, and is not in siemens.
    let is_recased = one == other.to_uppercase() || other == one.to_uppercase();
    let differ = |one: &str, other: &str| match (parts(one), parts(other)) {
        _ if is_same_unit(one, other) || one.to_lowercase() != other.to_lowercase() => false,
        (Some((None, _)), Some((None, _))) => !is_recased,
        // Nothing is measured in megamolars.
        (Some(_), Some(_)) => one != "MM" && other != "MM",
        _ => false,
    };
    // The first word is the name of the quantity.
    symbols(one).skip(1).any(|own| symbols(other).skip(1).any(|theirs| differ(own, theirs)))
        && !symbols(one).skip(1).eq(symbols(other).skip(1))
}
