//! Reads a template against a table: which of its names are columns, constants and holes.

use evolute_calibrate::Recentred;
use evolute_core::{
    Defined, Digits, Expr, Interval, MAX_INLINED, Node, Op, Placeholder, Rng, Skeleton, print, reference,
};
use evolute_gp::{Slot, Template};

use super::edited::Edited;
use super::unreadable;
use crate::data::categories::{Indicator, named_indicators};
use crate::data::names;
use crate::data::selection::{ChosenColumns, Selection};
use crate::error::list;
use crate::parameters::bounds::Ranges;
use crate::parameters::range::beyond_float64;
use crate::parameters::{euler, misspelling};
use crate::{Error, Table};

/// The most names, and the most arguments of all holes together.
const MOST_NAMES: usize = 40;
/// The most constants, counting one for each group.
const MOST_CONSTANTS: usize = 200;

pub(super) struct ParsedTemplate {
    skeleton: Skeleton,
    /// Each placeholder may have a column, which it is or by which it is grouped.
    columns: Vec<Option<usize>>,
    /// These are the placeholders that are 1 where a column has a label.
    indicators: Vec<Indicator>,
    /// The name of each hole, and of each of its arguments.
    holes: Vec<(String, Vec<String>)>,
    /// The name of each constant, once the groups are known.
    pub constants: Vec<String>,
    /// What messages call it.
    title: &'static str,
}

fn name(placeholder: &Placeholder) -> &str {
    let (Placeholder::Name(name) | Placeholder::Indexed(name, _) | Placeholder::Call(name, _)) = placeholder;
    name
}

/// Returns `skeleton` with `e` as Euler's number, if that is no column and stands only as the base of a
/// power.
fn with_euler(skeleton: &Skeleton, table: &Table) -> Option<Skeleton> {
    let is_euler = |placeholder: &Placeholder| matches!(placeholder, Placeholder::Name(name) if name == euler::NAME && table.position(name).is_none());
    let place = skeleton.placeholders.iter().position(is_euler)?;
    let mut placeholders = skeleton.placeholders.clone();
    placeholders.remove(place);
    for placeholder in &mut placeholders {
        if let Placeholder::Call(_, arguments) = placeholder {
            for argument in arguments {
                *argument = euler::with_exponentials(argument, place)?;
            }
        }
    }
    Some(Skeleton { placeholders, expr: euler::with_exponentials(&skeleton.expr, place)? })
}

impl ParsedTemplate {
    pub fn read(
        text: &str,
        defined: &[Defined],
        bounds: &Ranges,
        edited: &Edited,
        table: &Table,
    ) -> Result<Self, Error> {
        let title = if edited.text.is_empty() { "the template" } else { "the formula" };
        let skeleton = Skeleton::parse(text, defined)
            .map_err(|error| unreadable(title, &error, &mut std::iter::empty()))?;
        let skeleton = with_euler(&skeleton, table).filter(|_| !bounds.has(euler::NAME)).unwrap_or(skeleton);
        if skeleton.placeholders.len() > MOST_NAMES {
            return Err(Error::Formula(format!(
                "{title} has {} names and calls, and the most is {MOST_NAMES}",
                skeleton.placeholders.len()
            )));
        }
        let indicators = named_indicators(table, text);
        let indicated = |name: &str| {
            indicators.iter().find(|indicator| indicator.name == name).map(|indicator| indicator.column)
        };
        let column = |placeholder: &Placeholder| match placeholder {
            Placeholder::Name(name) => Ok(table.position(name).or_else(|| indicated(name))),
            Placeholder::Indexed(_, index) => table.find(index, "the template's groups").map(Some),
            Placeholder::Call(..) => Ok(None),
        };
        let columns = skeleton.placeholders.iter().map(column).collect::<Result<_, _>>()?;
        let mut template =
            Self { skeleton, columns, indicators, holes: Vec::new(), constants: Vec::new(), title };
        template.check_names(table)?;
        template.holes = template.name_holes(table)?;
        template.check_constants(bounds, edited, table)?;
        Ok(template)
    }

    fn refused(&self, reason: &str) -> Error {
        Error::Formula(format!("{} {reason}", self.title))
    }

    fn too_large(&self) -> Error {
        let limit = MAX_INLINED * 3 / 4;
        self.refused(&format!(
            "is past the limit of {limit} nodes, with its groups and definitions written out"
        ))
    }

    fn is_column(&self, placeholder: usize) -> bool {
        matches!(self.skeleton.placeholders[placeholder], Placeholder::Name(_))
            && self.columns[placeholder].is_some()
    }

    /// Returns the label for which a placeholder is 1, if it is an indicator.
    fn label(&self, placeholder: &Placeholder) -> Option<&str> {
        let Placeholder::Name(name) = placeholder else { return None };
        self.indicators.iter().find(|indicator| indicator.name == *name).map(|indicator| &*indicator.label)
    }

    fn is_constant(&self, placeholder: usize) -> bool {
        !self.is_column(placeholder)
            && !matches!(self.skeleton.placeholders[placeholder], Placeholder::Call(..))
    }

    fn check_names(&self, table: &Table) -> Result<(), Error> {
        let placeholders = &self.skeleton.placeholders;
        let mut depths = Vec::new();
        for (at, placeholder) in placeholders.iter().enumerate() {
            let clashes = |other: &Placeholder| match (placeholder, other) {
                (Placeholder::Call(_, ours), Placeholder::Call(_, theirs)) => {
                    name(placeholder) == name(other) && ours.len() != theirs.len()
                }
                _ => name(placeholder) == name(other),
            };
            if placeholders[..at].iter().any(clashes) {
                return Err(self.refused(&format!("uses `{}` in two ways", name(placeholder))));
            }
            let arguments =
                if let Placeholder::Call(_, arguments) = placeholder { &arguments[..] } else { &[] };
            // An argument that reads no column is most likely a column that is misspelt.
            if let Some(fixed) =
                arguments.iter().find(|argument| argument.variables().all(|read| self.is_constant(read)))
            {
                let names: Vec<&str> = fixed.variables().map(|read| name(&placeholders[read])).collect();
                return Err(match names[..] {
                    [] => self
                        .refused(&format!("gives `{}` an argument that reads no column", name(placeholder))),
                    _ => table.missing(&names, &format!("the template's `{}`", name(placeholder))),
                });
            }
            let inner = arguments.iter().flat_map(Expr::variables).map(|read| depths[read] + 1);
            depths.push(inner.max().unwrap_or(0));
            if depths[at] > 2 {
                return Err(self.refused("nests unknown functions more than two deep"));
            }
        }
        Ok(())
    }

    /// Names the holes and their arguments. An argument is called as its column, if that is the same in every
    /// call.
    fn name_holes(&self, table: &Table) -> Result<Vec<(String, Vec<String>)>, Error> {
        let calls = || {
            self.skeleton.placeholders.iter().filter_map(|placeholder| match placeholder {
                Placeholder::Call(name, arguments) => Some((name, arguments)),
                _ => None,
            })
        };
        let mut holes: Vec<(String, Vec<String>)> = Vec::new();
        for (hole, arguments) in calls() {
            let mut spare = ["u", "v", "w"]
                .map(str::to_owned)
                .into_iter()
                .chain((1..).map(|number| format!("u{number}")));
            let argument = |at: usize| match arguments[at].nodes() {
                &[Node::Var(placeholder)]
                    if self.is_column(placeholder as usize)
                        && !arguments[..at].contains(&arguments[at])
                        && calls().all(|(other, theirs)| other != hole || theirs[at] == arguments[at]) =>
                {
                    let placeholder = placeholder as usize;
                    let own = &self.skeleton.placeholders[placeholder];
                    match self.label(own) {
                        Some(_) => Some(name(own).to_owned()),
                        None => self.columns[placeholder].map(|column| table.names()[column].clone()),
                    }
                }
                _ => spare.find(|spare| {
                    !table.names().contains(spare)
                        && self.skeleton.placeholders.iter().all(|placeholder| name(placeholder) != spare)
                }),
            };
            if !names::is_safe(hole) {
                return Err(self.refused(&format!(
                    "cannot call a function `{hole}`: choose a name in ASCII that is no word of Python's"
                )));
            } else if holes.iter().all(|(known, _)| known != hole) {
                holes.push((hole.clone(), (0..arguments.len()).filter_map(argument).collect()));
            }
        }
        match holes.iter().map(|(_, arguments)| arguments.len()).sum() {
            0..=MOST_NAMES => Ok(holes),
            count => {
                Err(self
                    .refused(&format!("gives its functions {count} arguments, and the most is {MOST_NAMES}")))
            }
        }
    }

    /// Refuses constants that no data could tell apart. That is how a missing column shows, which would pass
    /// for a constant.
    fn check_constants(&self, bounds: &Ranges, edited: &Edited, table: &Table) -> Result<(), Error> {
        let placeholders = &self.skeleton.placeholders;
        let rng = &mut Rng::stream(0, &[]);
        let mut meanings: Vec<Expr> = Vec::new();
        for (at, placeholder) in placeholders.iter().enumerate() {
            let Placeholder::Call(_, arguments) = placeholder else {
                meanings.push(Expr::variable(at));
                continue;
            };
            let terms = arguments
                .iter()
                .map(|argument| argument.substitute(|read| meanings[read].clone()) * rng.uniform(0.5, 1.0));
            meanings.push(terms.fold(Expr::constant(0.1), |sum, term| sum + term).apply(Op::Sin, &[]) + 1.5);
            if meanings[at].size() > MAX_INLINED {
                return Err(self.too_large());
            }
        }
        let expr = self.skeleton.expr.substitute(|read| meanings[read].clone());
        if expr.inlined_size() > MAX_INLINED {
            return Err(self.too_large());
        }
        let is_fixed =
            |at: usize| bounds.of(name(&placeholders[at])).is_some_and(|bounds| bounds.low == bounds.high);
        let is_number = |at: usize| edited.start(name(&placeholders[at])).is_some();
        let constants: Vec<usize> =
            (0..placeholders.len()).filter(|&at| self.is_constant(at) && !is_fixed(at)).collect();
        let values: Vec<f64> = placeholders.iter().map(|_| rng.uniform(0.5, 1.5)).collect();
        let slopes = |_| {
            let row: Vec<f64> = (0..placeholders.len())
                .map(|at| if self.is_column(at) { rng.uniform(0.1, 3.0) } else { values[at] })
                .collect();
            let mut slopes = vec![0.0; placeholders.len()];
            for (node, slope) in expr.nodes().iter().zip(reference::derivatives(&expr, &row)) {
                if let Node::Var(at) = node {
                    slopes[*at as usize] += slope;
                }
            }
            slopes.iter().all(|slope| slope.is_finite()).then_some(slopes)
        };
        let rows: Vec<Vec<f64>> = (0..64).filter_map(slopes).collect();
        let are_twins = |a: usize, b: usize| {
            let ratios: Vec<f64> =
                rows.iter().map(|row| row[a] / row[b]).filter(|ratio| !ratio.is_nan()).collect();
            // Two groupings are told apart by their groups.
            self.columns[a] == self.columns[b]
                && ratios.len() >= 8
                && ratios.iter().all(|ratio| (ratio / ratios[0] - 1.0).abs() < 1e-9)
        };
        let twins = constants.iter().filter(|&&a| constants.iter().any(|&b| a != b && are_twins(a, b)));
        let twins: Vec<&str> =
            twins.filter(|&&at| !is_number(at)).map(|&at| name(&placeholders[at])).collect();
        if twins.is_empty() && self.columns.iter().any(Option::is_some) {
            return Ok(());
        }
        let fault = match twins[..] {
            [] => "reads no column".to_owned(),
            [name] => format!(
                "has the name `{name}`, which is no column, and as a constant no data could tell it from a number"
            ),
            _ => format!(
                "has the names {}, which are no columns, and as constants no data could tell them apart",
                list(twins)
            ),
        };
        Err(self.refused(&format!(
            "{fault}; the columns of {} are {}",
            table.name(),
            list(table.names().iter().map(|name| &**name))
        )))
    }

    /// Returns the columns that it reads, and those that group its rows.
    pub fn chosen(&self, table: &Table, target: usize, ignored: &[usize]) -> Result<ChosenColumns, Error> {
        let [inputs, groups] = [true, false].map(|is_input| {
            let is_number =
                |at: usize| self.is_column(at) && self.label(&self.skeleton.placeholders[at]).is_none();
            let placeholders = (0..self.columns.len()).filter(|&at| is_number(at) == is_input);
            Vec::from_iter(
                placeholders.filter_map(|at| self.columns[at]).collect::<std::collections::BTreeSet<_>>(),
            )
        });
        let constants = (0..self.columns.len()).filter(|&at| self.is_constant(at));
        let is_unused =
            |column| column != target && !ignored.contains(&column) && !self.columns.contains(&Some(column));
        misspelling::check(constants.map(|at| name(&self.skeleton.placeholders[at])), table, is_unused)?;
        match inputs.iter().chain(&groups).find(|column| **column == target || ignored.contains(column)) {
            Some(&column) => {
                let role = if column == target { "the target" } else { "to be ignored" };
                Err(self.refused(&format!("reads `{}`, which is {role}", table.columns()[column].name)))
            }
            None => Ok(ChosenColumns { inputs, groups, ..ChosenColumns::default() }),
        }
    }

    /// Returns the template over the inputs of `selection`.
    pub fn over(
        &mut self,
        selection: &Selection<'_>,
        bounds: &Ranges,
        edited: &Edited,
    ) -> Result<Template, Error> {
        let mut slots = Vec::new();
        for (placeholder, column) in self.skeleton.placeholders.iter().zip(&self.columns) {
            let is_grouped = matches!(placeholder, Placeholder::Indexed(..));
            let inputs = selection.inputs.iter().enumerate();
            let inputs: Vec<_> = inputs
                .filter(|(_, input)| {
                    Some(input.position) == *column
                        && if is_grouped {
                            input.category.is_some()
                        } else {
                            input.category.as_deref() == self.label(placeholder)
                        }
                })
                .collect();
            slots.push(match (placeholder, &inputs[..]) {
                (Placeholder::Call(hole, arguments), _) => Slot::Call(
                    self.holes.iter().take_while(|(other, _)| other != hole).count(),
                    arguments.clone(),
                ),
                (Placeholder::Indexed(..), [(first, _), ..]) => {
                    Slot::Grouped(self.constants.len(), *first..first + inputs.len())
                }
                (_, [(input, _)]) => Slot::Column(*input),
                _ if column.is_some() => {
                    return Err(self.refused(&format!(
                        "reads `{}`, whose label no complete row has",
                        name(placeholder)
                    )));
                }
                _ => Slot::Constant(self.constants.len()),
            });
            let labels =
                inputs.iter().filter(|_| is_grouped).filter_map(|(_, input)| input.category.as_ref());
            self.constants.extend(labels.map(|label| format!("{}[{label}]", name(placeholder))));
            self.constants.extend(
                matches!(slots.last(), Some(Slot::Constant(_))).then(|| name(placeholder).to_owned()),
            );
        }
        let arities = self.holes.iter().map(|(_, arguments)| arguments.len()).collect();
        bounds.check(self.constants.iter().map(String::as_str))?;
        let bounds =
            self.constants.iter().map(|name| bounds.of(name).unwrap_or(Interval::EVERYTHING)).collect();
        let template = Template {
            expr: self.skeleton.expr.clone(),
            slots,
            arities,
            constants: self.constants.len(),
            bounds,
            starts: self.constants.iter().map(|name| edited.start(name)).collect(),
        };
        let count = template.constants;
        let rows = selection.rows();
        if count > MOST_CONSTANTS.min(rows) {
            return Err(self.refused(&format!(
                "has {count} constants, counting one for each group, and can have neither more than {MOST_CONSTANTS} nor more than the {rows} rows"
            )));
        } else if template.fullest().inlined_size() > MAX_INLINED * 3 / 4 {
            return Err(self.too_large());
        }
        Ok(template)
    }

    /// Refuses it, since it would have to be written as `recentred`.
    pub fn beyond_float64(&self, recentred: &Recentred) -> Error {
        let written = |placeholder: &Placeholder| match placeholder {
            Placeholder::Indexed(name, index) => format!("{name}[{index}]"),
            _ => name(placeholder).to_owned(),
        };
        let names: Vec<String> = self.skeleton.placeholders.iter().map(written).collect();
        if self.holes.is_empty() {
            return beyond_float64(recentred, &names.iter().collect::<Vec<_>>(), &names);
        }
        let mut measures: Vec<String> =
            recentred.measures.iter().map(|measure| print(measure, &names, Digits::All)).collect();
        measures.sort_unstable();
        measures.dedup();
        self.refused(&format!(
            "needs constants with more range or digits than float64 has, because a column lies far from zero; \
             measure that from an origin among its rows, as {}",
            list(measures.iter().map(String::as_str))
        ))
    }

    /// Returns `f(x, z) = ...` for each of these holes.
    pub fn filled(&self, holes: &[Expr]) -> Vec<String> {
        let names: Vec<String> = self.holes.iter().flat_map(|(_, arguments)| arguments.clone()).collect();
        let text = |((name, arguments), hole): (&(String, Vec<String>), &Expr)| {
            format!("{name}({}) = {}", arguments.join(", "), print(hole, &names, Digits::All))
        };
        self.holes.iter().zip(holes).map(text).collect()
    }
}
