//! Names for parameters that are safe in C, in Rust and in Python, and in the files that the templates make.

use crate::data::names::aliases;

/// These are words of the languages, and what the templates or `math.h` have a use for. Python's own keywords and the
/// formula language's functions are taken care of as for columns.
const TAKEN: &str = "auto bool case char const default do double enum extern false float goto inline int long \
    register restrict short signed sizeof static struct switch true typedef union unsigned void volatile asm typeof \
    abstract become box crate dyn final fn gen impl let loop macro match mod move mut override priv pub ref self Self \
    super trait type unsafe unsized use virtual where Some Ok Err _ f64 libm \
    x X y np math special scipy predict TARGET INPUTS GROUPS len str hasattr ValueError \
    NAN INFINITY HUGE_VAL isnan isinf isfinite isnormal signbit errno linux unix \
    erfc tgamma lgamma j0 j1";

/// Returns a different safe name for each of these.
pub(super) fn in_code<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    beside(names, "")
}

/// Does the same in a file that has a use for some `further` words too.
pub(super) fn beside<'a>(names: impl Iterator<Item = &'a str>, further: &str) -> Vec<String> {
    let is_taken = |name: &str| {
        let is_step = name.strip_prefix('t').is_some_and(|number| number.parse::<usize>().is_ok());
        let is_reserved = ["_", "M_", "FP_", "predict_"].iter().any(|start| name.starts_with(start));
        is_step
            || is_reserved
            || TAKEN.split_whitespace().chain(further.split_whitespace()).any(|word| word == name)
    };
    let safe = aliases(&Vec::from_iter(names));
    let freed = safe.into_iter().map(|name| match is_taken(&name) {
        true if name.starts_with('_') => format!("p{name}"),
        true => format!("{name}_"),
        false => name,
    });
    let mut seen = std::collections::HashSet::new();
    let unique = |mut name: String| {
        while !seen.insert(name.clone()) {
            name.push('_');
        }
        name
    };
    freed.map(unique).collect()
}
