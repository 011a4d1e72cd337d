//! Catches a misspelt column in a formula, where any unknown name would pass for a constant to fit.

use crate::{Error, Table};

/// Shorter names, such as `k1` and `Km`, can differ in one letter without either being a typo.
const SHORTEST: usize = 4;

/// Refuses any of these `constants` that looks like a typo for the name of a column that `is_unused`.
pub(crate) fn check<'a>(
    constants: impl IntoIterator<Item = &'a str>,
    table: &Table,
    is_unused: impl Fn(usize) -> bool,
) -> Result<(), Error> {
    let unused = || table.names().iter().enumerate().filter(|(at, _)| is_unused(*at)).map(|(_, name)| name);
    for constant in constants {
        if let Some(column) = unused().find(|column| is_typo(constant, column)) {
            return Err(Error::Formula(format!(
                "`{constant}` is no column of {}, but `{column}` is: correct it, or if it is a constant to fit, \
                 give it a name that is less alike",
                table.name()
            )));
        }
    }
    Ok(())
}

/// Returns whether they differ in letter case, or in one letter or a swap of two. A digit makes a name of its
/// own, as in `time0` beside `time`.
fn is_typo(written: &str, column: &str) -> bool {
    let digits = |name: &str| String::from_iter(name.chars().filter(char::is_ascii_digit));
    written.len().min(column.len()) >= SHORTEST
        && digits(written) == digits(column)
        && strsim::osa_distance(&written.to_lowercase(), &column.to_lowercase()) <= 1
}
