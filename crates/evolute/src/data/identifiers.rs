//! Tells the columns that name rows with numbers, which a fit would take for measurements.
//!
//! Numbers alone do not show it, since a time or an atomic number counts 1, 2, 3 too. A name alone does not either,
//! since `NO` is a gas and `Id` a current. It takes both.

use std::collections::HashSet;

use evolute_table::{Column, Values};

/// What programs call the numbers that they give to rows.
const ROW_NUMBERS: [&str; 6] = ["Unnamed: 0", "rowid", "row_id", "rownames", "index", "id"];
/// Words that make any header the name of an identifier, at its start or its end.
const IDENTIFIERS: [&str; 6] = ["id", "uid", "uuid", "rowid", "identifier", "rownames"];
/// Words for the number of something.
const NUMBERS: [&str; 14] =
    ["#", "№", "no", "n°", "nº", "nr", "num", "number", "nummer", "numero", "index", "idx", "key", "code"];
/// Words for what a row is. `s`, `sl` and `sr` are short for serial.
const THINGS: [&str; 30] = [
    "row",
    "record",
    "rec",
    "obs",
    "observation",
    "case",
    "entry",
    "item",
    "serial",
    "seq",
    "sequence",
    "run",
    "sample",
    "specimen",
    "subject",
    "subj",
    "patient",
    "participant",
    "respondent",
    "person",
    "student",
    "customer",
    "employee",
    "animal",
    "invoice",
    "ticket",
    "lfd",
    "s",
    "sl",
    "sr",
];
/// With more different values than categories have, numbers that are called identifiers may repeat at will.
const MANY: usize = 30;

/// Returns whether the column at this `position` in its table holds the numbers that a program gave to the
/// rows.
pub(crate) fn is_row_number(column: &Column, position: usize) -> bool {
    let Values::Numbers(numbers) = &column.values else { return false };
    // A sorted or filtered frame keeps its rows' old numbers.
    if column.is_unnamed && (position == 0 || column.name.starts_with("__index_level_")) {
        return numbers.iter().all(|number| *number >= 0.0 && number.fract() == 0.0);
    }
    ROW_NUMBERS.iter().any(|name| name.eq_ignore_ascii_case(&column.name))
        && numbers.windows(2).all(|pair| pair[1] == pair[0] + 1.0)
}

/// Returns whether a column holds numbers that only name the rows, or what they are of.
pub(crate) fn is_identifier(column: &Column) -> bool {
    let (Values::Numbers(numbers), None) = (&column.values, column.form) else { return false };
    let cells = || numbers.iter().copied().filter(|cell| !cell.is_nan());
    let are_whole = || cells().all(|cell| cell >= 0.0 && cell.fract() == 0.0);
    let words = words(&column.name);
    let is_any = |word: &String, list: &[&str]| list.contains(&&**word);
    let is_sure = column.name.starts_with(ROW_NUMBERS[0])
        || [words.first(), words.last()].into_iter().flatten().any(|word| is_any(word, &IDENTIFIERS));
    let is_possible = words.iter().all(|word| is_any(word, &NUMBERS) || is_any(word, &THINGS))
        && !words.iter().all(|word| is_any(word, &["s", "sl", "sr"]));
    if !(is_sure || is_possible) || !are_whole() {
        return false;
    }
    let rows = cells().count();
    let mut seen = HashSet::new();
    let different = cells().filter(|cell| seen.insert(cell.to_bits())).take(MANY + 1).count();
    let steps = || cells().zip(cells().skip(1)).map(|(cell, next)| next - cell);
    let counts =
        3 * steps().filter(|step| step.abs() == 1.0).count() >= 2 * rows && different > rows.min(MANY) / 2;
    let names_a_thing = words.iter().any(|word| is_any(word, &THINGS));
    if is_sure || (words.len() > 1 && names_a_thing) {
        // A patient may have several visits, but a few numbers on many rows are the codes of groups.
        return counts || different > MANY || different == rows || (different >= 8 && 5 * different >= rows);
    }
    let is_shuffled = || {
        let (low, high) =
            cells().fold((f64::INFINITY, 0.0_f64), |(low, high), cell| (low.min(cell), high.max(cell)));
        let mut seen = HashSet::new();
        (names_a_thing || high - low < 2.0 * rows as f64) && cells().all(|cell| seen.insert(cell.to_bits()))
    };
    counts || (rows >= 8 && is_shuffled())
}

/// Returns the words of a header in lower case: `PatientID` and `patient_id` have the same.
pub(super) fn words(header: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, c) in [' '].into_iter().chain(header.chars()).zip(header.chars()) {
        if (before.is_lowercase() && c.is_uppercase()) || c == '#' || before == '#' {
            spaced.push(' ');
        }
        spaced.extend(c.to_lowercase());
    }
    spaced.split([' ', '_', '.', '-', ':']).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}
