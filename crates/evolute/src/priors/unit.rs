//! A unit as people write it, such as `kg m^2/s^2`, `J/(mol K)` or `m s⁻¹`, and its dimension.
//!
//! No value is ever converted, so only dimensions are needed, and not the factors between units. The
//! Rust libraries that read units at run time each bring a calculator or a strict code of their own.

use evolute_core::{Digits, print_number};
use evolute_gp::Dimension;

/// The most characters in a unit, which also bounds its nesting.
const LONGEST: usize = 100;
const PREFIXES: &str = "da Q R Y Z E P T G M k h d c m u µ μ n p f a z y r q \
    tera giga mega kilo centi milli micro nano pico";

/// Units that take a prefix, those that do not, and the exponents of m, kg, s, A, K, mol, cd and money.
#[rustfmt::skip]
const UNITS: &[(&str, &str, &[i8])] = &[
    ("rad sr bit B", "deg ° degree radian arcmin arcsec mas rev cycle turn count percent % ‰ ppm ppb dB pH mag byte", &[]),
    ("m pc metre meter", "Å Å angstrom in inch ft foot feet yd yard mi mile nmi au AU ly parsec Rsun R_sun", &[1]),
    ("g t Da gram", "tonne lb pound oz u amu Msun M_sun", &[0, 1]),
    ("s yr second", "sec min minute h hr hour d day wk week month year", &[0, 0, 1]),
    ("A ampere", "amp", &[0, 0, 0, 1]),
    ("K kelvin", "°C °F ℃ ℉ degC degF celsius fahrenheit", &[0, 0, 0, 0, 1]),
    ("mol mole", "", &[0, 0, 0, 0, 0, 1]),
    ("cd lm", "", &[0, 0, 0, 0, 0, 0, 1]),
    ("$ € £ ¥", "USD EUR GBP JPY CNY CHF INR", &[0, 0, 0, 0, 0, 0, 0, 1]),
    ("Hz Bq Ci hertz", "rpm bpm", &[0, 0, -1]),
    ("", "ha acre barn", &[2]),
    ("L l litre liter", "gal cc", &[3]),
    ("", "mph kph knot kn", &[1, 0, -1]),
    ("N newton", "dyn lbf kgf", &[1, 1, -2]),
    ("Pa bar Torr pascal", "atm psi mmHg inHg torr", &[-1, 1, -2]),
    ("J eV cal Wh joule", "erg BTU Btu", &[2, 1, -2]),
    ("W VA watt", "hp Lsun L_sun", &[2, 1, -3]),
    ("C Ah coulomb", "", &[0, 0, 1, 1]),
    ("V volt", "", &[2, 1, -3, -1]),
    ("F farad", "", &[-2, -1, 4, 2]),
    ("Ω Ω ohm Ohm", "", &[2, 1, -3, -2]),
    ("S siemens", "", &[-2, -1, 3, 2]),
    ("Wb weber", "", &[2, 1, -2, -1]),
    ("T G tesla", "gauss", &[0, 1, -2, -1]),
    ("H henry", "", &[2, 1, -2, -2]),
    ("lx lux", "", &[-2, 0, 0, 0, 0, 0, 1]),
    ("Gy Sv", "", &[2, 0, -2]),
    ("Jy", "", &[0, 1, -2]),
    ("P", "", &[-1, 1, -1]),
    ("St", "", &[2, 0, -1]),
    ("M", "", &[-3, 0, 0, 0, 0, 1]),
    ("kat", "", &[0, 0, -1, 0, 0, 1]),
];

/// Symbols as they were written, each with its exponent.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Unit(pub Vec<(String, f64)>);

impl Unit {
    /// Parses a unit. `1`, `-` and nothing at all are pure numbers. The error completes a sentence about the
    /// text.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.chars().count() > LONGEST {
            return Err(format!("is past the limit of {LONGEST} characters"));
        } else if matches!(text.trim(), "" | "-") {
            return Ok(Self::default());
        }
        let plain =
            |c: char| match "⁰¹²³⁴⁵⁶⁷⁸⁹⁻−·⋅×".chars().zip("0123456789--***".chars()).find(|pair| pair.0 == c)
            {
                Some((_, plain)) => plain,
                None => c,
            };
        let text: String = text.replace("**", "^").chars().map(plain).collect();
        let mut rest = text.as_str();
        let unit = product(&mut rest)?;
        if rest.is_empty() {
            Ok(unit)
        } else {
            Err(format!("cannot be read from `{}` on", rest.escape_debug()))
        }
    }

    /// Returns its product with a `power` of `other`.
    pub fn times(&self, other: &Self, power: f64) -> Self {
        Self(
            self.0
                .iter()
                .cloned()
                .chain(other.0.iter().map(|(symbol, exponent)| (symbol.clone(), exponent * power)))
                .collect(),
        )
    }

    pub fn exponent(&self, symbol: &str) -> f64 {
        self.0.iter().filter(|(own, _)| own == symbol).map(|(_, exponent)| exponent).sum()
    }

    pub fn dimension(&self) -> Dimension {
        let times = |total: Dimension, (symbol, exponent): &(String, f64)| {
            total.times(known(symbol).unwrap_or_default(), *exponent)
        };
        self.0.iter().fold(Dimension::default(), times)
    }
}

/// A unit is written as [`Unit::parse`] reads it, with exponents to four digits.
impl std::fmt::Display for Unit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let side = |sign: f64| -> Vec<String> {
            let factors = self.0.iter().filter(|(_, exponent)| exponent * sign > 1e-9);
            let power = |exponent: f64| print_number(exponent.abs(), Digits::Significant(4));
            factors
                .map(|(symbol, exponent)| match &*power(*exponent) {
                    "1" => symbol.clone(),
                    power => format!("{symbol}^{power}"),
                })
                .collect()
        };
        let above = side(1.0);
        let below = side(-1.0);
        formatter.write_str(&if above.is_empty() { "1".to_owned() } else { above.join("*") })?;
        match &below[..] {
            [] => Ok(()),
            [only] => write!(formatter, "/{only}"),
            _ => write!(formatter, "/({})", below.join("*")),
        }
    }
}

fn known(symbol: &str) -> Option<Dimension> {
    let find = |symbol: &str, bare: bool| {
        // A word, unlike a symbol, may be plural.
        let is_it = |name: &str| name == symbol || (name.len() > 2 && symbol.strip_suffix('s') == Some(name));
        let has = |names: &str| names.split_whitespace().any(is_it);
        let (.., exponents) =
            UNITS.iter().find(|(prefixed, others, _)| has(prefixed) || (bare && has(others)))?;
        Some(Dimension(std::array::from_fn(|base| {
            exponents.get(base).map_or(0.0, |&exponent| exponent.into())
        })))
    };
    find(symbol, true)
        .or_else(|| PREFIXES.split_whitespace().find_map(|prefix| find(symbol.strip_prefix(prefix)?, false)))
}

fn eat(rest: &mut &str, sign: char) -> bool {
    rest.trim_start().strip_prefix(sign).map(|after| *rest = after).is_some()
}

fn take<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    taken
}

fn number(rest: &mut &str) -> Option<f64> {
    let sign = if eat(rest, '-') { -1.0 } else { 1.0 };
    Some(sign * take(rest, |c| c.is_ascii_digit() || c == '.').parse::<f64>().ok()?)
}

fn product(rest: &mut &str) -> Result<Unit, String> {
    let mut unit = Unit::default();
    let mut divided = false;
    loop {
        let sign = if eat(rest, '/') { -1.0 } else { 1.0 };
        if divided && sign > 0.0 {
            return Err("is ambiguous: put all that follows `/` in brackets, as in J/(kg K)".to_owned());
        }
        divided |= sign < 0.0;
        eat(rest, '*');
        let Unit(symbols) = factor(rest)?;
        let power = exponent(rest).ok_or("has an exponent that is no number")?;
        unit.0.extend(symbols.into_iter().map(|(symbol, exponent)| (symbol, exponent * power * sign)));
        *rest = rest.trim_start();
        if rest.is_empty() || rest.starts_with(')') {
            return Ok(unit);
        }
    }
}

fn factor(rest: &mut &str) -> Result<Unit, String> {
    if eat(rest, '(') {
        let unit = product(rest)?;
        return if eat(rest, ')') { Ok(unit) } else { Err("lacks a `)`".to_owned()) };
    }
    *rest = rest.trim_start();
    match (take(rest, |c| c.is_ascii_digit()), rest.trim().is_empty()) {
        ("1", _) => return Ok(Unit::default()),
        // Such as the 10 of `10^3 kg`, which is a pure unit of its own.
        (digits, _) if !digits.is_empty() => return Ok(Unit(vec![(digits.to_owned(), 1.0)])),
        (_, true) => return Err("ends too soon".to_owned()),
        _ => {}
    }
    match take(rest, |c| !(c.is_whitespace() || c.is_ascii_digit() || "*/^()-".contains(c))) {
        "" => Err(format!("cannot be read from `{}` on", rest.escape_debug())),
        symbol if known(symbol).is_none() => Err(format!("has the unknown unit `{}`", symbol.escape_debug())),
        symbol => Ok(Unit(vec![(symbol.to_owned(), 1.0)])),
    }
}

/// Reads an exponent, which is `^2`, `^(1/2)`, a number that touches its symbol, or else 1.
fn exponent(rest: &mut &str) -> Option<f64> {
    if !eat(rest, '^') && !rest.starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
        return Some(1.0);
    } else if !eat(rest, '(') {
        return number(rest);
    }
    let value = number(rest)? / if eat(rest, '/') { number(rest)? } else { 1.0 };
    (eat(rest, ')') && value.is_finite()).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::Unit;

    #[test]
    fn spellings_of_one_dimension_agree() {
        let groups: [&[&str]; 7] = [
            &[
                "J",
                "kg m^2/s^2",
                "kg*m**2*s**-2",
                "kg·m²·s⁻²",
                "N m",
                "kg m2 s-2",
                "keV",
                "kWh",
                "Pa L",
                "C*V",
                "W/Hz",
            ],
            &["J/(mol K)", "J/mol/K", "kcal mol-1 °C-1"],
            &["m/s", "km/h", "mph", "au/yr", "(J/kg)^(1/2)", "Gy^0.5", "miles/hour"],
            &["1", "", "-", "%", "rad", "mg/kg", "10^3", "ohm*S", "min/ms"],
            &["T", "Wb/m^2", "V s/m2", "N/(A m)", "mG"],
            &["F/m", "C^2/(N m^2)", "s^2/(H m)"],
            &["mM", "µmol/L", "kat s/cc"],
        ];
        let dimension =
            |text: &str| Unit::parse(text).unwrap_or_else(|fault| panic!("{text} {fault}")).dimension();
        for (index, group) in groups.iter().enumerate() {
            group.iter().for_each(|text| assert_eq!(dimension(text), dimension(group[0]), "{text}"));
            assert!(groups[..index].iter().all(|other| dimension(other[0]) != dimension(group[0])));
            assert_eq!(dimension(&Unit::parse(group[1]).unwrap().to_string()), dimension(group[0]));
        }
    }

    #[test]
    fn faults_are_named() {
        let cases = [
            ("furlong", "`furlong`"),
            ("J/kg K", "ambiguous"),
            ("m^", "exponent"),
            ("(m", "`)`"),
            ("m)", "`)`"),
            ("m/", "soon"),
            ("kkg", "`kkg`"),
        ];
        for (text, expected) in cases {
            assert!(Unit::parse(text).is_err_and(|fault| fault.contains(expected)), "{text}");
        }
    }
}
