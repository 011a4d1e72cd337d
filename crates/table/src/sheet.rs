//! Makes a table of a workbook's sheet.
//!
//! Its titles, header and footer are found as in any other file, on an outline in text. The values never come from
//! that outline: each is taken from its cell, so only those that were typed in as text are parsed.

use calamine::Dimensions;

use crate::builder::ColumnBuilder;
use crate::error::{TableError, list, quoted};
use crate::grid::{Entry, Grid, Row};
use crate::options::Options;
use crate::separator::TAB;
use crate::styles::{self, SAMPLED_CELLS};
use crate::table::Table;
use crate::text::Body;
use crate::workbook::{self, Sheet};

pub(crate) fn read(bytes: &[u8], options: &Options, table: &mut Table) -> Result<(), TableError> {
    let file = table.name.clone();
    options.forbid(&["--separator", "--encoding"], &file, "a workbook")?;
    let Sheet { format, name, mut grid, merged, others } =
        workbook::sheet(bytes, options.sheet.as_deref()).map_err(|fault| TableError::of(&file, fault))?;
    if !others.is_empty() {
        let (name, others) = (quoted(&name), list(others.iter().map(String::as_str)));
        table.notes.push(format!("read the sheet {name}, and not {others} (--sheet overrides this)"));
    }
    table.facts.extend([("format", format.to_owned()), ("sheet", name)]);
    grid.fill_down(&merged).map_err(|fault| TableError::of(&file, fault))?;
    let options = Options { separator: Some(TAB), ..options.clone() };
    let mut body = Body::read(grid.outline().as_bytes(), None, &options, table)?;
    // A title or a group's name that spans columns stays one cell, and so does the label of a total.
    let is_data = |range: &&Dimensions| {
        let first = grid.row(range.start.0 as usize).and_then(|row| row.get(range.start.1 as usize));
        u64::from(range.start.0) + 1 >= body.first_line && !matches!(first, Some(Entry::Text(_)))
    };
    let values: Vec<Dimensions> = merged.iter().filter(is_data).copied().collect();
    grid.fill_across(&values).map_err(|fault| TableError::of(&file, fault))?;
    take_values(&grid, &mut body, &file)?;
    body.finish(table);
    Ok(())
}

/// Fills the columns of `body`, which was read from the outline of `grid`, from the cells themselves.
fn take_values(grid: &Grid, body: &mut Body<'_>, file: &str) -> Result<(), TableError> {
    let Body { layout, rows, first_line } = body;
    let line_and_cells = |row: usize| -> (u64, Option<&Row>) {
        let line = rows.index.line_of(row);
        let is_total = rows.totals.binary_search(&row).is_ok();
        (line, if is_total { None } else { grid.row((*first_line + line - 1) as usize) })
    };
    let cells = (0..rows.count).filter_map(|row| line_and_cells(row).1).flat_map(|row| &row.cells);
    let sample = cells.filter_map(|(column, entry)| Some((*column, entry.stored()?)));
    let sample = sample.take(SAMPLED_CELLS.max(6 * layout.names.len()));
    layout.styles = styles::guess(sample, &layout.names, None, layout.options, file)?;
    rows.columns.iter_mut().for_each(ColumnBuilder::clear);
    for (line, cells) in (0..rows.count).map(line_and_cells) {
        for ((column, built), style) in rows.columns.iter_mut().enumerate().zip(&layout.styles.columns) {
            match cells.and_then(|cells| cells.get(column)) {
                Some(Entry::Formula(formula)) => built.push_formula(formula, line),
                entry => match entry.and_then(Entry::stored) {
                    Some(cell) => built.push(cell, line, style, &layout.options.missing),
                    None => built.push_missing(),
                },
            }
        }
    }
    Ok(())
}
