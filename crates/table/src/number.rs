//! Numbers as people write them: with either decimal mark, digits in groups, and a sign of per cent or money.

const SYMBOLS: [char; 7] = ['%', '$', '€', '£', '¥', '₹', '₩'];
const MINUS_SIGNS: [char; 4] = ['-', '−', '–', '‐'];
/// Marks between groups of digits, besides the comma and the point.
const GROUP_MARKS: [char; 6] = [' ', '\'', '’', '\u{a0}', '\u{2009}', '\u{202f}'];

/// What commas and points mean in a column.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Marks {
    /// Nothing shows. A point is a decimal point, and a comma is read where it has only one meaning.
    #[default]
    Unknown,
    /// A decimal point, and no commas.
    Plain,
    /// A decimal point, and commas between thousands.
    Point,
    /// A decimal comma, and points between thousands.
    Comma,
    /// Points that may be either, so that a number with one is not read.
    Either,
}

/// A number under each convention that can read it. At least one can.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Written {
    pub point: Option<f64>,
    pub comma: Option<f64>,
    /// A percentage is already divided by 100.
    pub symbol: Option<char>,
}

impl Written {
    pub fn read(text: &str) -> Option<Self> {
        // Most words leave here, before anything is allocated.
        if text.bytes().any(|byte| byte.is_ascii_alphabetic() && !b"eEdD".contains(&byte)) {
            return None;
        }
        let (negative, rest) = signed(text);
        let symbol =
            rest.chars().next().into_iter().chain(rest.chars().next_back()).find(|c| SYMBOLS.contains(c));
        let bare = symbol.and_then(|symbol| rest.strip_prefix(symbol).or(rest.strip_suffix(symbol)));
        let (negative, rest) = match bare.map(str::trim) {
            Some(bare) if !negative => signed(bare),
            bare => (negative, bare.unwrap_or(rest)),
        };
        let (digits, exponent) = match rest.find(['e', 'E', 'd', 'D']) {
            // Fortran's `1.5D+03` always has its sign, which tells it from a code such as `1D3`.
            Some(at) if rest[at..].starts_with(['d', 'D']) && !rest[at + 1..].starts_with(['+', '-']) => {
                return None;
            }
            Some(at) => {
                let (negative, digits) = signed(&rest[at + 1..]);
                let size = i64::from(digits.parse::<u32>().ok().filter(|_| is_digits(digits))?);
                (&rest[..at], if negative { -size } else { size })
            }
            None => (rest, 0),
        };
        let exponent = exponent - 2 * i64::from(symbol == Some('%'));
        let value = |decimal, group| {
            let (whole, fraction) = digits.split_once(decimal).unwrap_or((digits, ""));
            // `1,` is a number with a separator stuck to it.
            if !is_digits(fraction) || digits.ends_with(',') {
                return None;
            }
            let size: f64 =
                fast_float2::parse(format!("{}.{fraction}e{exponent}", ungrouped(whole, group)?)).ok()?;
            Some(if negative { -size } else { size })
        };
        let (point, comma) = (value('.', ','), value(',', '.'));
        point.or(comma).map(|_| Self { point, comma, symbol })
    }
}

fn signed(text: &str) -> (bool, &str) {
    text.strip_prefix(MINUS_SIGNS)
        .map_or((false, text.strip_prefix('+').unwrap_or(text)), |rest| (true, rest))
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The digits of a whole number, if any marks in it part thousands, or with commas lakhs and crores.
fn ungrouped(whole: &str, group: char) -> Option<String> {
    let Some(mark) = whole.chars().find(|c| !c.is_ascii_digit()) else { return Some(whole.to_owned()) };
    let groups: Vec<&str> = whole.split(mark).collect();
    let [first, middle @ .., last] = &groups[..] else { return None };
    let all_have = |length: usize| middle.iter().all(|digits| digits.len() == length);
    let is_grouped = (mark == group || GROUP_MARKS.contains(&mark))
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && (all_have(3) || (mark == ',' && first.len() < 3 && all_have(2)))
        && last.len() == 3;
    Some(groups.concat()).filter(|digits| is_grouped && is_digits(digits))
}

#[cfg(test)]
mod tests {
    use super::Written;

    #[test]
    fn each_convention_reads_what_it_can() {
        for (text, point, comma) in [
            ("3,25", None, Some(3.25)),
            ("0,125", None, Some(0.125)),
            ("1,250", Some(1250.0), Some(1.25)),
            ("1.250", Some(1.25), Some(1250.0)),
            ("1234,500", None, Some(1234.5)),
            ("-1.234.567,8", None, Some(-1_234_567.8)),
            ("1,234.5", Some(1234.5), None),
            ("12,34,567", Some(1_234_567.0), None),
            ("1,5e-3", None, Some(0.0015)),
            ("12.3 %", Some(0.123), None),
            ("-$5", Some(-5.0), Some(-5.0)),
            ("$-5", Some(-5.0), Some(-5.0)),
            ("1 200,50 €", None, Some(1200.5)),
            ("−3e−2", Some(-0.03), Some(-0.03)),
            ("1'234.5", Some(1234.5), None),
            ("1.5D+03", Some(1500.0), None),
        ] {
            let written = Written::read(text).expect(text);
            assert_eq!((written.point, written.comma), (point, comma), "{text}");
        }
    }

    #[test]
    fn codes_are_no_numbers() {
        for text in [
            "A12",
            "1D3",
            "2024-01-02",
            "1.2.2024",
            "12:30",
            "555 1234",
            "$",
            "1,",
            ".",
            "--5",
            "e5",
            "1e",
            "$5%",
        ] {
            assert_eq!(Written::read(text), None, "{text}");
        }
    }
}
