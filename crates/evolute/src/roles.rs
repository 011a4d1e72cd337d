//! Which columns of a table are inputs, and as what.

use std::collections::BTreeMap;

use evolute_table::{Column, Values};

use crate::error::list;
use crate::selection::Chosen;
use crate::{Error, Table};

/// Text with more different values is taken for names, unless it is asked for.
const USUAL_CATEGORIES: usize = 30;
/// What programs call the numbers that they give to rows.
const ROW_NUMBERS: [&str; 7] =
    ["Unnamed: 0", "__index_level_0__", "rowid", "row_id", "rownames", "index", "id"];

/// What a fit makes of a column that nobody named.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Number,
    /// Each label becomes an input.
    Categories,
    /// With the kind of column that it is, and whether it could be an input at all.
    LeftOut(&'static str, bool),
}

pub(crate) fn role(table: &Table, at: usize) -> Role {
    let Column { name, values, labels, is_unnamed, .. } = &table.columns()[at];
    let (cells, labels) = match (values, labels) {
        (Values::Mixed(_), _) => return Role::Number,
        (Values::Numbers(numbers), _) => (numbers, None),
        (Values::Text(_), Some(labels)) => (&labels.codes, Some(labels.names.len())),
        (Values::Text(_), None) => return Role::LeftOut("text", false),
    };
    let filled = cells.iter().filter(|cell| !cell.is_nan()).count();
    let is_index = || {
        // A sorted or filtered frame keeps its rows' old numbers.
        let is_whole = *is_unnamed && at == 0 && cells.iter().all(|cell| *cell >= 0.0 && cell.fract() == 0.0);
        let counts = || name == ROW_NUMBERS[1] || cells.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
        is_whole || (ROW_NUMBERS.iter().any(|own| own.eq_ignore_ascii_case(name)) && counts())
    };
    match labels {
        _ if filled == 0 => Role::LeftOut("empty", false),
        // As an input, a column of remarks would cost every row that has none.
        _ if 2 * filled < cells.len() && (*is_unnamed || labels.is_some()) => {
            Role::LeftOut("mostly empty", true)
        }
        None if table.is_from_file() && table.columns().len() > 2 && is_index() => {
            Role::LeftOut("row number", true)
        }
        None => Role::Number,
        Some(1) => Role::LeftOut("constant", true),
        Some(count) if count > USUAL_CATEGORIES || 2 * count > filled => Role::LeftOut("text", true),
        Some(_) => Role::Categories,
    }
}

/// The columns that the user chose as inputs, or left out.
pub(crate) struct Choice {
    only: Vec<usize>,
    pub ignored: Vec<usize>,
}

impl Choice {
    pub fn new(table: &Table, only: &[String], ignore: &[String]) -> Result<Self, Error> {
        let find = |names: &[String], role| {
            names.iter().map(|name| table.find(name, role)).collect::<Result<Vec<_>, _>>()
        };
        Ok(Self { only: find(only, "the inputs")?, ignored: find(ignore, "the columns to ignore")? })
    }

    /// The inputs: those that were chosen, or else all that suit but for the target and the weights.
    pub fn inputs(
        &self,
        table: &Table,
        target: usize,
        weights: Option<usize>,
        notes: &mut Vec<String>,
    ) -> Result<Chosen, Error> {
        let header = |column: &usize| &*table.columns()[*column].name;
        let is_free =
            |column: &usize| *column != target && Some(*column) != weights && !self.ignored.contains(column);
        // To name the target among the columns is natural, as in choosing those of a data frame.
        if let Some(taken) = self.only.iter().find(|column| self.ignored.contains(column)) {
            return Err(Error::Option(format!("{} is both chosen and ignored", list([header(taken)]))));
        }
        let (mut chosen, mut left_out) = (Chosen::default(), BTreeMap::<_, Vec<&str>>::new());
        for column in (0..table.columns().len())
            .filter(is_free)
            .filter(|column| self.only.is_empty() || self.only.contains(column))
        {
            match role(table, column) {
                Role::LeftOut(kind, may_be_input) if self.only.is_empty() => {
                    left_out.entry((kind, may_be_input)).or_default().push(header(&column))
                }
                _ if matches!(table.columns()[column].values, Values::Text(_)) => chosen.groups.push(column),
                _ => chosen.inputs.push(column),
            }
        }
        for ((kind, may_be_input), names) in left_out {
            let (plural, flag) = (
                if names.len() == 1 { "" } else { "s" },
                if may_be_input { " (--columns overrides this)" } else { "" },
            );
            notes.push(format!("left out the {kind} column{plural} {}{flag}", list(names)));
        }
        if chosen.inputs.is_empty() && chosen.groups.is_empty() {
            return Err(Error::Table(format!(
                "{} has no numeric column or categories from which to predict {}; its columns are {}, and `evolute inspect` shows how they were read",
                table.name(),
                list([header(&target)]),
                list(table.headers())
            )));
        }
        if !chosen.groups.is_empty() {
            notes.push(format!(
                "took {} as categories, with an input for each label (--ignore overrides this)",
                list(chosen.groups.iter().map(header))
            ));
        }
        Ok(chosen)
    }
}
