//! What a scientist tells a search beforehand, checked against the table.
//!
//! Priors are kept as the text that was given, in the options, the checkpoint and the model file. All that can be
//! wrong with them is found here, before the search starts. They are read in this order, since each may use those
//! before it: the operators' [`definitions`](mod@definitions), the [`template`], the [`loss`], the [`units`], and
//! the [`constraints`] on a formula's form and trends. What they say of the [`noise`] is settled first.

mod constraints;
mod definitions;
mod edited;
pub(crate) mod loss;
pub(crate) mod noise;
mod signs;
mod template;
mod unit;
mod units;

use std::sync::Arc;

use evolute_core::{Defined, Expr};
use evolute_gp::{Genome, Inference, Operators, Settings, Solution};

use crate::data::roles::ColumnChoice;
use crate::data::selection::Selection;
use crate::error::list;
use crate::options::Options;
use crate::parameters::bounds::Ranges;
use crate::{Error, Noise, Table};
pub(crate) use definitions::read as definitions;
use edited::Edited;
pub(crate) use loss::LossScale;
use loss::ParsedLoss;
use template::ParsedTemplate;
pub(crate) use units::Units;

/// Each class has a search of its own, and the joint fit grows with the cube of their number.
pub(crate) const MOST_CLASSES: usize = 50;

/// The options that say what is known beforehand, read against a table.
#[derive(Default)]
pub(crate) struct Priors {
    /// The loss as it was given, with a default that depends on the table written out. It is `None` if
    /// it is the squared one.
    pub loss: Option<String>,
    pub loss_scale: LossScale,
    /// The formulas to start from.
    pub start: Vec<Expr>,
    /// A row's weight as a formula over the table, if it has one from the weights or the loss that does not depend
    /// on the target.
    pub weight: Option<String>,
    template: Option<ParsedTemplate>,
    /// It is empty unless the template is an edited formula.
    edited: Edited,
    units: Option<Units>,
}

impl Priors {
    /// Chooses the rows and columns, and completes the `settings` with the operators and the rules.
    pub fn read<'t>(
        table: &'t Table,
        options: &Options,
        settings: &mut Settings,
        notes: &mut Vec<String>,
    ) -> Result<(Selection<'t>, Priors), Error> {
        let defined = read_form(table, options, settings)?;
        let bounds = Ranges::bounds(&options.bounds)?;
        if !bounds.is_empty() && options.template.is_none() {
            return Err(Error::Option(
                "bounds are for the constants that a template names, and there is no template".to_owned(),
            ));
        }
        let edited = match &options.template {
            Some(formula) if options.is_edited => {
                Edited::read(formula, options.target.as_deref(), &defined, table)?
            }
            _ => Edited::default(),
        };
        let text = if options.is_edited { Some(&*edited.text) } else { options.template.as_deref() };
        let template =
            text.map(|text| ParsedTemplate::read(text, &defined, &bounds, &edited, table)).transpose()?;
        let loss = options
            .loss
            .as_deref()
            .map(|text| ParsedLoss::read(text, &defined, table))
            .transpose()?
            .flatten();
        if template.is_some() && !options.columns.is_empty() {
            return Err(Error::Option("a template names its own columns, so none can be chosen".to_owned()));
        }
        let choice = ColumnChoice::new(table, options)?;
        let mut selection = Selection::new(table, options, notes, |special, notes| {
            let mut chosen = match &template {
                Some(template) => template.chosen(table, special.target, &choice.ignored)?,
                None => choice.inputs(table, special, notes)?,
            };
            chosen.loss_columns = loss.as_ref().map(|loss| loss.columns.clone()).unwrap_or_default();
            let leaked = chosen
                .loss_columns
                .iter()
                .filter(|column| template.is_none() && chosen.inputs.contains(column));
            notes.extend(leaked.map(|&column| {
                format!(
                    "`{}` is read by the loss, and is an input too unless you ignore it",
                    table.columns()[column].name
                )
            }));
            notes.extend(special.note_on_sigma(table));
            Ok(chosen)
        })?;
        check_classes(&selection, table)?;
        check_compatible(options, &selection, settings)?;

        let weight = row_weight(&selection, loss.as_ref(), table)?;
        let (loss, loss_scale) =
            loss.map(|loss| loss.apply(&mut selection, table, notes)).transpose()?.unzip();
        let units = options
            .units
            .as_deref()
            .map(|text| Units::read(text, table, &mut selection.inputs, selection.target, notes))
            .transpose()?;
        settings.rules.dimensions = units.as_ref().map(|units| units.dimensions(options.strict_units));
        let mut template = template;
        if let Some(template) = &mut template {
            let over = template.over(&selection, &bounds, &edited)?;
            if settings.rules.dimensions.as_ref().is_some_and(|dimensions| dimensions.need_a_factor_in(&over))
            {
                notes.push(
                    "the template's units disagree, so a factor of 1 with a unit is written into it"
                        .to_owned(),
                );
            }
            settings.genome = Genome::Template(Arc::new(over));
        }
        let start = constraints::Constraints { options, defined: &defined, table, selection: &selection }
            .set(settings)?;
        Ok((
            selection,
            Priors {
                loss,
                loss_scale: loss_scale.unwrap_or_default(),
                start,
                weight,
                template,
                edited,
                units,
            },
        ))
    }

    /// Returns the text of each of a solution's holes.
    pub fn holes(&self, solution: &Solution) -> Vec<String> {
        self.template.as_ref().map(|template| template.filled(&solution.holes)).unwrap_or_default()
    }

    /// Refuses the template, which would have to be written as `recentred`.
    pub fn beyond_float64(&self, recentred: &evolute_calibrate::Recentred) -> Option<Error> {
        self.template.as_ref().map(|template| template.beyond_float64(recentred))
    }

    /// Gives the constants of `inference`, whose formula has so many `inputs`, the signs of their terms. Those that
    /// a template names keep the meaning that it gives them.
    pub fn sign_constants(&self, inference: &mut Inference, inputs: usize) {
        signs::apply(
            inference,
            inputs,
            self.template.as_ref().map_or(0, |template| template.constants.len()),
        );
    }

    /// Returns the constants that were fitted to `expr`, and then any others that carry a unit.
    pub fn constants(&self, expr: &Expr, inference: &Inference) -> Vec<crate::Constant> {
        let mut units =
            self.units.as_ref().map(|units| units.of_constants(&signs::as_listed(expr))).unwrap_or_default();
        let mut constants = Vec::new();
        for (index, (&value, &standard_error)) in
            inference.values.iter().zip(&inference.standard_errors).enumerate()
        {
            // A constant may stand in several places, and with either sign.
            let own: Vec<_> = units.extract_if(.., |(other, _)| other.abs() == value.abs()).collect();
            let name = self.template.as_ref().and_then(|template| template.constants.get(index).cloned());
            constants.push(crate::Constant {
                name: name.filter(|name| self.edited.start(name).is_none()),
                value,
                standard_error,
                unit: own.into_iter().next().map(|own| own.1),
            });
        }
        let exact = |(value, unit)| crate::Constant {
            name: None,
            value,
            standard_error: Some(0.0),
            unit: Some(unit),
        };
        constants.into_iter().chain(units.into_iter().map(exact)).collect()
    }
}

/// Gives the `settings` the operators, their costs and the nestings that are forbidden, and returns the user's own
/// operators.
pub(crate) fn read_form(
    table: &Table,
    options: &Options,
    settings: &mut Settings,
) -> Result<Vec<Defined>, Error> {
    let defined = definitions::read(&options.define)?;
    if let Some(taken) =
        defined.iter().map(|op| op.name()).find(|name| table.names().iter().any(|own| own == name))
    {
        return Err(Error::Option(format!(
            "`{taken}` cannot be defined, since {} has such a column",
            table.name()
        )));
    }
    settings.operators = Operators::parse(options.operators.as_deref(), &defined)
        .map_err(|error| Error::Option(error.to_string()))?;
    settings.rules.costs = constraints::costs(options.costs.as_deref().unwrap_or_default(), &defined)?;
    settings.rules.nestings =
        options.no_nest.iter().map(|text| constraints::nesting(text, &defined)).collect::<Result<_, _>>()?;
    Ok(defined)
}

/// Returns a row's weight as a formula over `table`, if it has one from the weights or the `loss` that does not depend
/// on the target.
pub(crate) fn row_weight(
    selection: &Selection<'_>,
    loss: Option<&ParsedLoss>,
    table: &Table,
) -> Result<Option<String>, Error> {
    let weights = selection.weights.map(|header| table.find(header, "the weights")).transpose()?;
    let factors = weights.map(|column| table.names()[column].clone()).into_iter();
    let factors = loss.map_or(Some(Vec::new()), |loss| loss.weight(table)).map(|own| factors.chain(own));
    Ok(factors.and_then(|factors| factors.reduce(|a, b| format!("{a}*({b})"))))
}

/// Refuses options that cannot go together.
fn check_compatible(options: &Options, selection: &Selection<'_>, settings: &Settings) -> Result<(), Error> {
    let has_template = options.template.is_some();
    let for_numbers = [
        (options.loss.is_some(), "a loss"),
        (options.noise.is_some_and(|noise| noise != Noise::Auto), "a kind of noise"),
        (options.sigma.is_some(), "a sigma"),
        (has_template, "a template"),
        (options.units.is_some(), "units"),
        (!options.require.is_empty(), "required columns"),
        (!options.start.is_empty(), "formulas to start from"),
        (options.positive || options.rising.len() + options.falling.len() > 0, "trends"),
    ];
    let fault = match for_numbers.into_iter().find(|(given, _)| *given && !selection.classes.is_empty()) {
        Some((_, what)) => {
            format!("only a regression takes {what}, and `{}` holds classes", selection.target)
        }
        None if options.strict_units && options.units.is_none() => {
            "strict units need the columns' units".to_owned()
        }
        None if !has_template => return Ok(()),
        None if settings.genome != Genome::Tree => {
            "a template's holes are bred as trees, not as linear-gp".to_owned()
        }
        None if options.strict_units => {
            "a template's constants may have units, so units cannot be strict".to_owned()
        }
        None if !options.start.is_empty() => {
            "a search with a template takes no formulas to start from".to_owned()
        }
        None => return Ok(()),
    };
    Err(Error::Option(fault))
}

fn check_classes(Selection { target, classes, .. }: &Selection<'_>, table: &Table) -> Result<(), Error> {
    if classes.len() <= MOST_CLASSES {
        return Ok(());
    }
    let count = classes.len();
    let names = list(classes.iter().map(String::as_str));
    Err(Error::Table(format!(
        "the target `{target}` of {} has {count} classes, and the most is {MOST_CLASSES}: {names}",
        table.name()
    )))
}

/// Returns the message for a formula of the user's, in this `role`, that could not be read.
fn unreadable(role: &str, error: &evolute_core::ParseError, names: &mut dyn Iterator<Item = &str>) -> Error {
    let known = match error.kind {
        evolute_core::ParseErrorKind::UnknownName(_) => format!("\nit may read {}", list(names)),
        _ => String::new(),
    };
    Error::Formula(format!("in {role}: {error}{known}"))
}

/// Reads a formula of the user's over `names`.
fn formula(text: &str, role: &str, defined: &[Defined], names: &[&str]) -> Result<Expr, Error> {
    evolute_core::parse_with(text, defined, |name| names.iter().position(|known| *known == name))
        .map_err(|error| unreadable(role, &error, &mut names.iter().copied()))
}
