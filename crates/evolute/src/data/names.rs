//! The names by which formulas know columns. A printed formula must run as Python, so a column
//! whose header is not a plain identifier, or is a word that means something else, gets an alias.

use std::collections::{HashMap, HashSet};

use evolute_core::Op;

const RESERVED: &str = "pi False None True and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda nonlocal not or pass raise return try while with yield __debug__";
const LONGEST_ALIAS: usize = 40;
const LONG_HEADER: usize = 32;

pub(crate) fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Returns whether a formula can use `name` as it is. The names of the special functions are free, since
/// `gamma` and `j0` are common names of quantities, and a bracket tells a call apart.
pub(crate) fn is_safe(name: &str) -> bool {
    is_identifier(name)
        && Op::function(name).is_none_or(Op::is_special)
        && !RESERVED.split(' ').any(|word| word == name)
}

/// Returns a different safe name for each of the different `headers`. Safe headers stay as they are.
pub(crate) fn aliases(headers: &[&str]) -> Vec<String> {
    let mut taken: HashSet<String> =
        headers.iter().filter(|header| is_safe(header)).map(|&header| header.to_owned()).collect();
    let mut numbers = HashMap::new();
    let alias = |(index, &header): (usize, &&str)| {
        if is_safe(header) {
            return header.to_owned();
        }
        // A long header is mostly the remarks in its brackets.
        let start =
            header.split(['(', '[']).next().filter(|start| header.len() > LONG_HEADER && start.len() > 2);
        let ascii = deunicode::deunicode(start.unwrap_or(header));
        let mut stem = ascii
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join("_");
        stem.truncate(LONGEST_ALIAS);
        let stem = match stem.chars().next() {
            None => format!("x{}", index + 1),
            Some('0'..='9') => format!("x{stem}"),
            _ if is_safe(&stem) => stem,
            _ => stem + "_",
        };
        let last = numbers.entry(stem.clone()).or_insert(1);
        let numbered = std::iter::repeat_with(|| {
            *last += 1;
            format!("{stem}_{last}")
        });
        [stem.clone()]
            .into_iter()
            .chain(numbered)
            .find(|name| taken.insert(name.clone()))
            .expect("the numbers never run out")
    };
    headers.iter().enumerate().map(alias).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn aliases_are_safe_and_distinct() {
        let headers =
            ["N", "lambda", "sin", "pi", "flow rate (m3/s)", "a b", "a_b", "a-b", "2nd", "température", "%"];
        let expected = [
            "N",
            "lambda_",
            "sin_",
            "pi_",
            "flow_rate_m3_s",
            "a_b_2",
            "a_b",
            "a_b_3",
            "x2nd",
            "temperature",
            "x11",
        ];
        assert_eq!(super::aliases(&headers), expected);
    }
}
