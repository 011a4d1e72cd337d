//! Which columns of a table are inputs, and as what.

use std::collections::BTreeMap;

use evolute_table::{Column, Values};
use rayon::prelude::*;

use super::identifiers::{is_identifier, is_row_number};
use super::selection::ChosenColumns;
use super::special::SpecialColumns;
use crate::error::list;
use crate::options::Options;
use crate::{Error, Table};

/// Text with more different values is taken for names, unless it is asked for.
const USUAL_CATEGORIES: usize = 30;
/// The headers of a column of remarks, in lower case.
const REMARKS: [&str; 8] =
    ["remark", "remarks", "comment", "comments", "note", "notes", "bemerkung", "kommentar"];

/// What a fit makes of a column that nobody named.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ColumnRole {
    Number,
    /// Each label becomes an input.
    Categories,
    /// The column is no input. This holds the kind of column that it is, and whether it could be an input at
    /// all.
    LeftOut(&'static str, bool),
}

pub(crate) fn role(table: &Table, at: usize) -> ColumnRole {
    let column @ Column { values, labels, is_unnamed, .. } = &table.columns()[at];
    let (cells, labels) = match (values, labels) {
        (Values::Mixed(_), _) => return ColumnRole::Number,
        (Values::Numbers(numbers), _) => (numbers, None),
        (Values::Text(_), Some(labels)) => (&labels.codes, Some(labels.names.len())),
        (Values::Text(_), None) => return ColumnRole::LeftOut("text", false),
    };
    let filled = cells.iter().filter(|cell| !cell.is_nan()).count();
    match labels {
        _ if filled == 0 => ColumnRole::LeftOut("empty", false),
        // As an input, a column of remarks would cost every row that has none.
        _ if 2 * filled < cells.len() && (*is_unnamed || labels.is_some()) => {
            ColumnRole::LeftOut("mostly empty", true)
        }
        // With one other column, the numbers are those of a sequence's terms.
        None if table.columns().len() <= 2 => ColumnRole::Number,
        None if is_row_number(column, at) => ColumnRole::LeftOut("row number", true),
        None if is_identifier(column) => ColumnRole::LeftOut("identifier", true),
        None => ColumnRole::Number,
        Some(1) => ColumnRole::LeftOut("constant", true),
        Some(count) if count > USUAL_CATEGORIES || 2 * count > filled => ColumnRole::LeftOut("text", true),
        Some(_) => ColumnRole::Categories,
    }
}

/// Returns whether a column could be the target if nobody names one: not a remark, an identifier or an empty
/// column.
pub(crate) fn may_be_target(table: &Table, at: usize) -> bool {
    let column = &table.columns()[at];
    let is_remark =
        matches!(column.values, Values::Text(_)) && REMARKS.contains(&&*column.name.to_lowercase());
    let is_spare = || {
        matches!(role(table, at), ColumnRole::LeftOut("empty" | "row number" | "identifier", _))
            || (is_remark && role(table, at) != ColumnRole::Categories)
    };
    !(column.is_unnamed || (table.is_from_file() && is_spare()))
}

/// Returns a column's numbers, or the codes of its labels.
pub(super) fn cells(column: &Column) -> &[f64] {
    match (&column.values, &column.labels) {
        (Values::Numbers(numbers), _) => numbers,
        (_, Some(labels)) => &labels.codes,
        _ => &[],
    }
}

/// Returns those of the `inputs` that must go if at least half of the rows with a `target` are to be
/// complete, from the emptiest. One input always stays, and none goes unless that at least doubles the rows
/// or reaches the half.
pub(crate) fn too_sparse(table: &Table, target: usize, inputs: &[usize]) -> Vec<usize> {
    let targets = cells(&table.columns()[target]);
    let gaps = |column: usize| {
        let cells = cells(&table.columns()[column]).iter().zip(targets).enumerate();
        cells.filter(|(_, (cell, target))| cell.is_nan() && !target.is_nan()).map(|(row, _)| row)
    };
    let mut sparse: Vec<(usize, usize)> =
        inputs.par_iter().map(|&column| (gaps(column).count(), column)).collect();
    let rows = targets.iter().filter(|target| !target.is_nan()).count();
    if 2 * sparse.iter().map(|(gaps, _)| gaps).sum::<usize>() <= rows {
        return Vec::new();
    }
    sparse.sort_unstable_by(|a, b| b.cmp(a));
    let mut gaps_on_row = vec![0_u32; targets.len()];
    inputs.iter().flat_map(|&column| gaps(column)).for_each(|row| gaps_on_row[row] += 1);
    let mut complete = rows - gaps_on_row.iter().filter(|gaps| **gaps > 0).count();
    let mut leaving = 0;
    let mut best = complete;
    for (&(_, column), count) in sparse[..inputs.len() - 1].iter().zip(1..) {
        if 2 * complete >= rows {
            break;
        }
        for row in gaps(column) {
            gaps_on_row[row] -= 1;
            complete += usize::from(gaps_on_row[row] == 0);
        }
        if 2 * complete >= rows || complete > 2 * best {
            leaving = count;
            best = complete;
        }
    }
    let mut columns: Vec<usize> = sparse[..leaving].iter().map(|(_, column)| *column).collect();
    columns.sort_unstable();
    columns
}

/// The headers of the columns that are no inputs, by their kind and by whether they could be.
type LeftOut<'t> = BTreeMap<(&'static str, bool), Vec<&'t str>>;

/// The columns that the user chose as inputs, or left out.
pub(crate) struct ColumnChoice {
    only: Vec<usize>,
    pub ignored: Vec<usize>,
    keeps_doubtful: bool,
    /// A signal without some of its columns would have a join in it.
    keeps_sparse: bool,
    is_order_apart: bool,
}

impl ColumnChoice {
    pub fn new(table: &Table, options: &Options) -> Result<Self, Error> {
        let find = |names: &[String], role| {
            names.iter().map(|name| table.find(name, role)).collect::<Result<Vec<_>, _>>()
        };
        Ok(Self {
            only: find(&options.columns, "the inputs")?,
            ignored: find(&options.ignore, "the columns to ignore")?,
            keeps_doubtful: options.keeps_doubtful,
            keeps_sparse: options.keeps_doubtful || options.model == Some(crate::Kind::Cnn),
            is_order_apart: options.is_order_apart,
        })
    }

    /// Returns the inputs, and the headers of the other free columns.
    fn sort<'t>(&self, table: &'t Table, special: &SpecialColumns) -> (ChosenColumns, LeftOut<'t>) {
        let header = |column: &usize| &*table.columns()[*column].name;
        let target = special.target;
        // To name the target among the columns is natural, as in choosing those of a data frame.
        let mut taken = vec![Some(target), special.weights];
        if self.only.is_empty() {
            taken.extend([special.sigma_column(), special.groups]);
            taken.extend(special.unused_errors.iter().map(|error| Some(error.column)));
        }
        if self.is_order_apart {
            taken.push(special.order);
        }
        let is_free = |column: &usize| !taken.contains(&Some(*column)) && !self.ignored.contains(column);
        let is_doubtful =
            |kind: &str| kind == "identifier" || (kind == "row number" && !table.is_from_file());
        let mut chosen = ChosenColumns::default();
        let mut left_out = LeftOut::new();
        for column in (0..table.columns().len())
            .filter(is_free)
            .filter(|column| self.only.is_empty() || self.only.contains(column))
        {
            match role(table, column) {
                ColumnRole::LeftOut(kind, _) if self.keeps_doubtful && is_doubtful(kind) => {
                    chosen.inputs.push(column)
                }
                ColumnRole::LeftOut(kind, may_be_input) if self.only.is_empty() => {
                    if is_doubtful(kind) {
                        chosen.doubtful.push(column);
                    }
                    left_out.entry((kind, may_be_input)).or_default().push(header(&column))
                }
                _ if matches!(table.columns()[column].values, Values::Text(_)) => chosen.groups.push(column),
                _ => chosen.inputs.push(column),
            }
        }
        if self.only.is_empty() && !self.keeps_sparse {
            let sparse = too_sparse(table, target, &[&chosen.inputs[..], &chosen.groups].concat());
            chosen.inputs.retain(|column| sparse.binary_search(column).is_err());
            chosen.groups.retain(|column| sparse.binary_search(column).is_err());
            sparse
                .iter()
                .for_each(|column| left_out.entry(("sparse", true)).or_default().push(header(column)));
            chosen.doubtful.extend(sparse);
        }
        (chosen, left_out)
    }

    /// Returns the inputs: those that were chosen, or else all that suit and are not `special`.
    pub fn inputs(
        &self,
        table: &Table,
        special: &SpecialColumns,
        notes: &mut Vec<String>,
    ) -> Result<ChosenColumns, Error> {
        let header = |column: &usize| &*table.columns()[*column].name;
        if let Some(taken) = self.only.iter().find(|column| self.ignored.contains(column)) {
            return Err(Error::Option(format!("{} is both chosen and ignored", list([header(taken)]))));
        }
        let (chosen, left_out) = self.sort(table, special);
        let mut remarks = Vec::new();
        if self.only.is_empty() {
            remarks.extend(special.note_on_errors(table, &self.ignored));
        }
        for ((kind, may_be_input), names) in left_out {
            let plural = if names.len() == 1 { "" } else { "s" };
            let advice = match (may_be_input, table.is_from_file(), kind) {
                (true, true, _) => " (--columns overrides this)",
                (true, false, "row number" | "identifier") => " (under another name it is an input)",
                _ => "",
            };
            remarks.push(format!("left out the {kind} column{plural} {}{advice}", list(names)));
        }
        if chosen.inputs.is_empty() && chosen.groups.is_empty() {
            let remarks: String = remarks.iter().map(|remark| format!("{remark}; ")).collect();
            return Err(Error::Table(format!(
                "{} has no numeric column or categories from which to predict {}; {remarks}its columns are {}, and `evolute inspect` shows how they were read",
                table.name(),
                list([header(&special.target)]),
                list(table.headers())
            )));
        }
        notes.append(&mut remarks);
        if !chosen.groups.is_empty() {
            notes.push(format!(
                "took {} as categories, with an input for each label{}",
                list(chosen.groups.iter().map(header)),
                if table.is_from_file() { " (--ignore overrides this)" } else { "" }
            ));
        }
        Ok(chosen)
    }
}
