//! A number with what people write beside it: its uncertainty, its unit, or a currency.

use crate::number::Written;
use crate::units;

const PLUS_OR_MINUS: [&str; 5] = ["±", "+/-", "+/−", "+-", r"\pm"];
const CURRENCIES: [&str; 12] =
    ["USD", "EUR", "GBP", "CHF", "JPY", "CNY", "CAD", "AUD", "INR", "US$", "R$", "kr"];
/// Anything longer after a number is prose.
const LONGEST_UNIT: usize = 24;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Quantity<'a> {
    pub number: Written,
    pub unit: Option<&'a str>,
    /// Whether it had an uncertainty, which is not kept.
    pub is_uncertain: bool,
    /// Whether the number itself has a comma.
    pub has_comma: bool,
}

impl<'a> Quantity<'a> {
    /// Reads `3.4`, `7 mg`, `EUR 5`, `3.4 ± 0.1 mg`, `(3.4 ± 0.1)e3`, `3.4 +0.2 -0.1` or `3.4(1)`.
    pub fn read(text: &'a str) -> Option<Self> {
        if is_bare(text) {
            return Self::of(text, None);
        }
        // Most words leave here.
        if text.starts_with(|c: char| c.is_ascii_alphabetic()) {
            let currency = CURRENCIES.iter().find(|currency| text.starts_with(**currency))?;
            let (unit, number) = text.split_at(currency.len());
            return Self::of(number.trim_start(), Some(unit));
        }
        Self::exact(text).or_else(|| Some(Self { is_uncertain: true, ..Self::uncertain(text)? }))
    }

    /// The same, if something stands beside the number.
    pub fn read_suffixed(text: &'a str) -> Option<Self> {
        if is_bare(text) { None } else { Self::read(text) }
    }

    fn of(number: &str, unit: Option<&'a str>) -> Option<Self> {
        Some(Self {
            number: Written::read(number)?,
            unit,
            is_uncertain: false,
            has_comma: number.contains(','),
        })
    }

    fn exact(text: &'a str) -> Option<Self> {
        Self::of(text, None).or_else(|| {
            let (number, unit) = text.split_at(start_of_unit(text)?);
            let is_spaced = number.ends_with(char::is_whitespace);
            is_unit(unit, is_spaced).then(|| Self::of(number.trim_end(), Some(unit)))?
        })
    }

    fn uncertain(text: &'a str) -> Option<Self> {
        let Some((value, error)) = PLUS_OR_MINUS.iter().find_map(|sign| text.split_once(sign)) else {
            if let Some((value, errors)) = text.split_once(" +") {
                let (above, below) = errors.split_once(['-', '−'])?;
                Written::read(above.trim_end_matches([' ', '/']))?;
                return Some(Self { unit: Self::exact(below)?.unit, ..Self::of(value, None)? });
            }
            let (value, rest) = text.split_once('(')?;
            let (error, after) = rest.split_once(')')?;
            Written::read(error)?;
            return Self::followed(value.trim_end(), after);
        };
        if let Some(value) = value.strip_prefix('(') {
            let (error, after) = error.split_once(')')?;
            Written::read(error.trim())?;
            return Self::followed(value.trim(), after);
        }
        let (value, error) = (Self::exact(value.trim_end())?, Self::exact(error.trim_start())?);
        Some(Self { unit: value.unit.or(error.unit), ..value })
    }

    /// A `value` with what stands `after` the bracket that closes its uncertainty: an exponent, a unit, both or neither.
    fn followed(value: &str, after: &'a str) -> Option<Self> {
        let whole = format!("{value}{after}");
        let Quantity { number, unit, has_comma, .. } = Quantity::exact(&whole)?;
        let unit = match unit {
            Some(unit) => Some(after.get(after.len().checked_sub(unit.len())?..)?),
            None => None,
        };
        let is_suffix = !after.starts_with(|c: char| c.is_ascii_digit() || c == ' ') || unit.is_some();
        is_suffix.then_some(Self { number, unit, is_uncertain: true, has_comma })
    }
}

/// Whether `text` has nothing with which a unit or an uncertainty could start. An exponent is no such thing.
fn is_bare(text: &str) -> bool {
    let may_start =
        |byte: u8| (byte.is_ascii_alphabetic() && byte | 32 != b'e') || byte == b'(' || !byte.is_ascii();
    let has_plus = || text.as_bytes().windows(2).any(|pair| pair[1] == b'+' && pair[0] | 32 != b'e');
    !text.bytes().any(may_start) && !has_plus()
}

/// Where the first letter or degree sign stands that is no part of an exponent.
fn start_of_unit(text: &str) -> Option<usize> {
    let starts_unit = |&(at, c): &(usize, char)| {
        let after = text[at + c.len_utf8()..].trim_start_matches(['+', '-', '−']);
        let is_exponent = matches!(c, 'e' | 'E') && after.starts_with(|c: char| c.is_ascii_digit());
        (c.is_alphabetic() || "°‰℃".contains(c)) && !is_exponent
    };
    text.char_indices().find(starts_unit).map(|(at, _)| at)
}

/// Any word or two may be a unit after a space. Stuck to a number, as in `2nd` or `4WD`, only a known one is.
fn is_unit(text: &str, is_spaced: bool) -> bool {
    let has_number = text.split_whitespace().any(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let is_plain = |c: char| c.is_alphanumeric() || " °‰℃/·*^⁻-.%".contains(c);
    if text.len() > LONGEST_UNIT || has_number || !text.chars().all(is_plain) {
        return false;
    }
    // In `m3/s` a digit is a power, and in `1A23` it is part of a code.
    let digits = text.matches(|c: char| c.is_ascii_digit()).count();
    let has_powers = digits <= 2 && !text.contains(['0', '5', '6', '7', '8', '9']);
    match (is_spaced, digits) {
        (true, 0) => text.split_whitespace().count() <= 2,
        (false, 1..) => has_powers && units::is_known(text) && text.starts_with(char::is_lowercase),
        (true, _) if text.contains('/') => units::is_known(text),
        _ => has_powers && units::is_known(text),
    }
}
