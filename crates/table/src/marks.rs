//! Words that stand in a cell in place of a value.

/// Compared without regard to case. `NaN` is absent because it parses as a number. The last are `#N/A` as
/// spreadsheets in other languages write it.
const MISSING: [&str; 22] = [
    "NA", "N/A", "N.A.", "#N/A", "#NA", "<NA>", "NaT", "null", "(null)", "<null>", "#NULL!", "None", "nil",
    "missing", r"\N", "?", "#NV", "#N/D", "#N/B", "#I/T", "#Н/Д", "#YOK",
];
const LONGEST_MISSING: usize = 7;
/// A few of any one of these are a missing value too.
const FILLERS: &str = "-–—−.*…";
/// What laboratories write for a value beyond the range of a method, in lower case and without points.
const CENSORED: [&str; 22] = [
    "nd",
    "n/d",
    "bd",
    "bdl",
    "lod",
    "loq",
    "blod",
    "blq",
    "bloq",
    "bql",
    "lloq",
    "mdl",
    "nq",
    "tr",
    "trace",
    "traces",
    "tntc",
    "not detected",
    "below detection",
    "undetected",
    "undetermined",
    "overflow",
];

/// Whether text that is no number marks a missing value.
pub fn is_missing(text: &str) -> bool {
    let is_filler = |c: char| FILLERS.contains(c) && text.len() <= 9 && text.chars().all(|other| other == c);
    text.chars().next().is_none_or(is_filler)
        || (text.len() <= LONGEST_MISSING && MISSING.iter().any(|mark| mark.eq_ignore_ascii_case(text)))
}

/// Whether a mark for a missing value is also a word, such as `None`, or `Na` for sodium.
pub(crate) fn may_be_label(mark: &str) -> bool {
    mark.eq_ignore_ascii_case("none")
        || ["-", "NA", "Na", "na", "Nan", "Nat", "nat", "Nil", "nil"].contains(&mark)
}

/// Whether such a `mark` is a label in a column of text with these `words`.
pub(crate) fn is_label_among(mark: &str, words: &[&str]) -> bool {
    match mark {
        "-" => words.contains(&"+"),
        // It is North America.
        "NA" => ["EU", "EMEA", "APAC", "LATAM"].iter().any(|region| words.contains(region)),
        "na" => {
            words.iter().all(|word| word.len() <= 2)
                && words.iter().any(|word| *word != mark && word.len() == 2)
        }
        _ => true,
    }
}

/// Whether a word says that a value was too small or too large to measure.
pub(crate) fn is_censored(word: &str) -> bool {
    word.starts_with(['<', '>', '≤', '≥']) || CENSORED.contains(&&*word.to_lowercase().replace('.', ""))
}

/// Whether a spreadsheet wrote this for a formula that failed, in whatever language: `#DIV/0!`, `#WERT!`, `#NAME?`.
pub(crate) fn is_error(text: &str) -> bool {
    let Some(name) = text.strip_prefix('#').and_then(|rest| rest.strip_suffix(['!', '?'])) else {
        return text.strip_prefix("Err:").is_some_and(|code| code.parse::<u16>().is_ok());
    };
    name.contains(char::is_uppercase) && name.chars().all(|c| c.is_uppercase() || "/0.¡¿_".contains(c))
}
