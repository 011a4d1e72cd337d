//! Reads the quantities that are to be derived from the parameters, such as `half = log(2)/k`.
//!
//! One that reads a parameter which differs by group has a value for each group. `k[north]` is one group's value.

use evolute_core::{Defined, Expr, Lowered, MAX_INLINED, Placeholder, Skeleton};

use super::equations::{skeleton, split_assignment};
use crate::Error;
use crate::error::list;
use crate::model::Grouping;

/// A quantity is a parameter, or is derived from those.
pub(super) struct Quantity {
    pub name: String,
    pub grouping: Option<usize>,
    /// This is a formula over the values for each group, or else the only one.
    pub exprs: Vec<Expr>,
}

/// This says why a quantity cannot be derived.
pub(super) enum Refusal {
    /// It reads a name that this model lacks, and that another may have.
    UnknownName(Error),
    Other(Error),
}

impl Quantity {
    /// Returns the name of each of its values.
    pub fn names<'a>(name: &'a str, grouping: Option<&'a Grouping>) -> impl Iterator<Item = String> + 'a {
        let labels = grouping.into_iter().flat_map(|grouping| &grouping.labels);
        labels
            .map(move |label| [name, "[", label, "]"].concat())
            .chain(grouping.is_none().then(|| name.to_owned()))
    }

    /// Reads `text` over the `known` quantities.
    pub fn derive(
        text: &str,
        known: &[Quantity],
        groupings: &[Grouping],
        defined: &[Defined],
    ) -> Result<Self, Refusal> {
        let error = |fault: &str| Error::Formula(format!("cannot derive {}: {fault}", list([text.trim()])));
        let refused = |fault: &str| Refusal::Other(error(fault));
        let is_name = |name: &&str| {
            name.starts_with(|c: char| !c.is_numeric())
                && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        };
        let (name, formula) = split_assignment(text);
        let name = name
            .filter(is_name)
            .ok_or_else(|| refused("write a name and a formula, such as half = log(2)/k"))?;
        if known.iter().any(|quantity| quantity.name == name) {
            return Err(refused(&format!("the name `{name}` is taken")));
        }
        let has_pi = formula.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == "pi");
        if name == "pi" || (has_pi && known.iter().any(|quantity| quantity.name == "pi")) {
            return Err(refused(
                "`pi` is the number 3.14159 in a formula, so give that quantity another name",
            ));
        }
        let Skeleton { placeholders, expr } = skeleton(formula, defined).map_err(|fault| refused(&fault))?;

        let mut grouping = None;
        // Each placeholder stands for a quantity, and perhaps for one group's value of it.
        let mut meanings: Vec<(&Quantity, Option<usize>)> = Vec::new();
        for placeholder in &placeholders {
            let (read, index) = match placeholder {
                Placeholder::Indexed(read, index) => (read, Some(index)),
                Placeholder::Name(read) | Placeholder::Call(read, _) => (read, None),
            };
            let Some(quantity) = known.iter().find(|quantity| quantity.name == *read) else {
                let known = list(known.iter().map(|quantity| quantity.name.as_str()));
                return Err(Refusal::UnknownName(error(&format!(
                    "`{read}` is no parameter; it may read {known}"
                ))));
            };
            let own = quantity.grouping.map(|own| &groupings[own]);
            let group = match (own, index) {
                (None, None) => Some(0),
                (None, Some(_)) => {
                    return Err(Refusal::UnknownName(error(&format!("`{read}` has no groups"))));
                }
                (Some(own), Some(index)) if ![&own.input.name, &own.input.column].contains(&index) => {
                    let labels = || list(own.labels.iter().map(String::as_str));
                    let missing =
                        || refused(&format!("`{read}` has no group `{index}`; its groups are {}", labels()));
                    Some(own.labels.iter().position(|label| label == index).ok_or_else(missing)?)
                }
                _ if grouping.is_some_and(|other| Some(other) != quantity.grouping) => {
                    return Err(refused("it reads parameters of two groupings, so name the group of one"));
                }
                _ => {
                    grouping = quantity.grouping;
                    None
                }
            };
            meanings.push((quantity, group));
        }
        let largest = meanings.iter().map(|(quantity, _)| quantity.exprs[0].size()).max().unwrap_or(1);
        if expr.inlined_size().saturating_mul(largest) > MAX_INLINED {
            return Err(refused(&format!("it is past the limit of {MAX_INLINED} nodes, once written out")));
        }
        let expr = Lowered::inline(&expr).expr;
        let in_group = |group: usize| {
            expr.substitute(|at| meanings[at].0.exprs[meanings[at].1.unwrap_or(group)].clone())
        };
        let exprs =
            (0..grouping.map_or(1, |grouping| groupings[grouping].labels.len())).map(in_group).collect();
        Ok(Self { name: name.to_owned(), grouping, exprs })
    }
}
