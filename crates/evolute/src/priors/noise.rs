//! Settles what the options say of the noise: its kind, the loss, and the target's error bars.

use evolute_gp::{NoiseChoice, NoiseKind};

use crate::data::special::{SpecialColumns, header};
use crate::error::list;
use crate::options::Options;
use crate::{Error, Noise, Table, Task};

fn is_squared(loss: &str) -> bool {
    loss.trim() == "squared"
}

/// Refuses options that each say how rows scatter, and disagree.
pub(crate) fn check(options: &Options) -> Result<(), Error> {
    let growing = options.noise.filter(|noise| matches!(noise, Noise::Proportional | Noise::Counts));
    // Error bars weight the squared loss, but noise that grows is no plain least squares.
    let loss = options.loss.as_deref().filter(|loss| growing.is_some() || !is_squared(loss));
    let loss = loss.map(str::escape_debug);
    let has_sigma = options.sigma.is_some();
    let (first, second) = match (growing, loss) {
        (Some(noise), Some(loss)) => (format!("the noise `{noise}`"), format!("the loss `{loss}`")),
        (Some(noise), None) if has_sigma => ("sigma".to_owned(), format!("the noise `{noise}`")),
        (None, Some(loss)) if has_sigma => ("sigma".to_owned(), format!("the loss `{loss}`")),
        _ if has_sigma && options.weights.is_some() => ("sigma".to_owned(), "the weights".to_owned()),
        _ => return Ok(()),
    };
    Err(Error::Option(format!(
        "{first} and {second} both say how much each row counts: give only one of them"
    )))
}

/// Returns the options with the target's column of errors as their sigma, if it has one and they say nothing else
/// of the noise. The note on that ends with `advice`.
pub(crate) fn with_error_bars(
    options: &Options,
    table: &Table,
    advice: &str,
    notes: &mut Vec<String>,
) -> Result<Options, Error> {
    let is_said = [&options.weights, &options.sigma, &options.loss].iter().any(|option| option.is_some())
        || options.noise.is_some_and(|noise| noise != Noise::Auto);
    if is_said || options.task == Some(Task::Classify) {
        return Ok(options.clone());
    }
    let special = SpecialColumns::new(table, options)?;
    let target = special.target;
    let is_ignored =
        |column| options.ignore.iter().any(|name| table.find(name, "").is_ok_and(|at| at == column));
    let Some(column) = special.error_bars(table, is_ignored, notes)? else { return Ok(options.clone()) };
    notes.push(format!(
        "took {} as the error bars of {} ({advice})",
        header(table, column),
        header(table, target)
    ));
    let [target, sigma] = [target, column].map(|column| Some(table.columns()[column].name.clone()));
    Ok(Options { target, sigma, ..options.clone() })
}

/// Returns what to do if the column `sigma`, which nobody named, is not the error bars that it was taken for.
pub(crate) fn advice_on_guess(table: &Table, sigma: &str) -> String {
    let advice = if table.is_from_file() {
        "--target predicts it, --columns makes it an input, and --ignore leaves it out"
    } else {
        "require= makes it an input, and ignore= leaves it out"
    };
    format!("if {} holds no error bars, {advice}", list([sigma]))
}

/// Returns the options with one spelling for each meaning, so that runs which mean the same have one identity.
/// The squared loss, if it is asked for, is even noise.
pub(crate) fn canonical(options: Options) -> Options {
    let is_plain = options.loss.as_deref().is_some_and(is_squared);
    let loss = if is_plain { None } else { options.loss };
    let noise = match options.noise {
        _ if loss.is_some() || options.sigma.is_some() => None,
        None | Some(Noise::Auto) => is_plain.then_some(Noise::Even),
        chosen => chosen,
    };
    Options { loss, noise, ..options }
}

/// Returns who decides the noise, under [`canonical`] options.
pub(crate) fn choice(options: &Options) -> NoiseChoice {
    match options.noise.unwrap_or_default() {
        _ if options.sigma.is_some() => NoiseChoice::Known,
        Noise::Auto if options.loss.is_none() => NoiseChoice::Auto,
        Noise::Auto | Noise::Even => NoiseChoice::Fixed(NoiseKind::Even),
        Noise::Proportional => NoiseChoice::Fixed(NoiseKind::Proportional),
        Noise::Counts => NoiseChoice::Fixed(NoiseKind::Counts),
    }
}
