//! Opens a workbook, chooses a sheet and gathers its cells.

use std::fmt::Display;
use std::io::{self, Cursor, Read};

use calamine::{
    Data, DataRef, Dimensions, Reader, SheetType, SheetVisible, Sheets, Xls, XlsOptions, Xlsx,
    XlsxFormulaMetadata,
};
use zip::ZipArchive;

use crate::error::{list, quoted};
use crate::grid::{Entry, Grid};
use crate::{limits, ods};

type Workbook<'a> = Sheets<Cursor<&'a [u8]>>;

pub(crate) struct Sheet {
    pub format: &'static str,
    pub name: String,
    pub grid: Grid,
    pub merged: Vec<Dimensions>,
    /// The other sheets that have cells, if none was asked for.
    pub others: Vec<String>,
}

/// The sheet that is `wanted`, or else the first that has cells. The error completes a sentence about the file.
pub(crate) fn sheet(bytes: &[u8], wanted: Option<&str>) -> Result<Sheet, String> {
    std::panic::catch_unwind(|| chosen(bytes, wanted))
        .unwrap_or_else(|_| Err(damaged("it cannot be decoded")))
}

fn damaged(cause: impl Display) -> String {
    format!(
        "is damaged, or is no workbook ({cause}); unpack an archive first, and save a workbook without a password"
    )
}

fn chosen(bytes: &[u8], wanted: Option<&str>) -> Result<Sheet, String> {
    let most = limits::unpacked(bytes.len() as u64);
    let mut book = if bytes.starts_with(b"PK") {
        check_archive(bytes, most)?;
        calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(damaged)?
    } else {
        let mut options = XlsOptions::default();
        options.max_cells = (most as usize / 8).min(options.max_cells);
        Sheets::Xls(Xls::new_with_options(Cursor::new(bytes), options).map_err(damaged)?)
    };
    let format = match book {
        Sheets::Xls(_) => "xls",
        Sheets::Ods(_) => "ods",
        _ => "xlsx",
    };
    let sheets = book.sheets_metadata().to_vec();
    let mut names: Vec<String> = Vec::new();
    if let Some(wanted) = wanted {
        let by_name =
            sheets.iter().find(|sheet| sheet.name.trim().to_lowercase() == wanted.trim().to_lowercase());
        let found = by_name.or_else(|| sheets.get(wanted.parse::<usize>().ok()?.checked_sub(1)?));
        let all = || list(sheets.iter().map(|sheet| &*sheet.name));
        names.push(
            found
                .ok_or_else(|| format!("has no sheet {}; its sheets are {}", quoted(wanted), all()))?
                .name
                .clone(),
        );
    } else {
        for sheet in sheets
            .into_iter()
            .filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible)
        {
            if has_cells(&mut book, &sheet.name)? {
                names.push(sheet.name);
            }
        }
    }
    if names.is_empty() {
        return Err("is empty: no visible sheet has a cell".to_owned());
    }
    let name = names.remove(0);
    let mut grid = Grid::new(most);
    match &mut book {
        Sheets::Xlsx(book) => stream_cells(book, &name, bytes, &mut grid)?,
        book => copy_cells(book, &name, &mut grid)?,
    }
    grid.settle_times()?;
    let merged = match &mut book {
        Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(&name).map_err(damaged)?,
        Sheets::Xlsb(book) => book.merge_cells_by_sheet_name(&name).map_err(damaged)?,
        Sheets::Xls(book) => book.merge_cells_by_sheet_name(&name).map_err(damaged)?,
        Sheets::Ods(_) => {
            let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
            ods::merged(archive.by_name("content.xml").map_err(damaged)?, &name).map_err(damaged)?
        }
    };
    Ok(Sheet { format, name, grid, merged, others: names })
}

/// Refuses an archive that would unpack to over `most` bytes, whatever its directory says.
fn check_archive(bytes: &[u8], most: u64) -> Result<(), String> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    if archive.decompressed_size().is_some_and(|size| size > u128::from(most)) {
        return Err(limits::UNPACKS.to_owned());
    }
    let mut left = most;
    for entry in 0..archive.len() {
        let entry = archive.by_index(entry).map_err(damaged)?;
        let size = io::copy(&mut entry.take(left + 1), &mut io::sink()).map_err(damaged)?;
        left = left.checked_sub(size).ok_or(limits::UNPACKS)?;
    }
    // A byte of text may become 4 in memory, so that is what a sheet may take too.
    if let Ok(content) = archive.by_name("content.xml")
        && ods::weight(content).map_err(damaged)? > 4.0 * most as f64
    {
        return Err(limits::UNPACKS.to_owned());
    }
    Ok(())
}

fn has_cells(book: &mut Workbook<'_>, sheet: &str) -> Result<bool, String> {
    let Sheets::Xlsx(book) = book else {
        return Ok(book.worksheet_range(sheet).map_err(damaged)?.used_cells().next().is_some());
    };
    let mut cells = book.worksheet_cells_reader(sheet).map_err(damaged)?;
    while let Some(cell) = cells.next_cell().map_err(damaged)? {
        if *cell.get_value() != DataRef::Empty {
            return Ok(true);
        }
    }
    Ok(false)
}

/// As a stream, a sheet with one stray cell far away costs no more than its cells.
fn stream_cells(
    book: &mut Xlsx<Cursor<&[u8]>>,
    sheet: &str,
    bytes: &[u8],
    grid: &mut Grid,
) -> Result<(), String> {
    let mut cells = book.worksheet_cells_reader(sheet).map_err(damaged)?;
    // The formulas so far, while every one has the value 0.
    let mut zeros = Some(Vec::new());
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        let (row, column) = (cell.pos.0 as usize, cell.pos.1 as usize);
        let formula = cell.formula.map(|formula| match formula {
            XlsxFormulaMetadata::Normal { formula } | XlsxFormulaMetadata::Shared { formula, .. } => formula,
            _ => "...".to_owned(),
        });
        match (Data::from(cell.value), formula) {
            (Data::Empty, None) => {}
            (Data::Empty, Some(formula)) => grid.set(row, column, Entry::Formula(formula.into()))?,
            (value, None) => grid.add(row, column, value)?,
            (value, Some(formula)) => {
                let is_zero = value == Data::Float(0.0)
                    || matches!(value, Data::DateTime(time) if time.as_f64() == 0.0);
                match &mut zeros {
                    Some(zeros) if is_zero => zeros.push((row, column, formula)),
                    _ => zeros = None,
                }
                grid.add(row, column, value)?;
            }
        }
    }
    // Libraries that cannot calculate store 0 for every formula, and ask the spreadsheet to do it on opening.
    if let Some(zeros) = zeros
        && !zeros.is_empty()
        && asks_to_be_calculated(bytes)
    {
        for (row, column, formula) in zeros {
            grid.set(row, column, Entry::Formula(formula.into()))?;
        }
    }
    Ok(())
}

fn asks_to_be_calculated(bytes: &[u8]) -> bool {
    let settings = || {
        io::read_to_string(ZipArchive::new(Cursor::new(bytes)).ok()?.by_name("xl/workbook.xml").ok()?).ok()
    };
    settings()
        .is_some_and(|xml| xml.contains("fullCalcOnLoad=\"1\"") || xml.contains("fullCalcOnLoad=\"true\""))
}

/// From a workbook that the library holds whole.
fn copy_cells(book: &mut Workbook<'_>, sheet: &str, grid: &mut Grid) -> Result<(), String> {
    let values = book.worksheet_range(sheet).map_err(damaged)?;
    let (top, left) = values.start().unwrap_or_default();
    for (row, column, value) in values.used_cells() {
        grid.add(top as usize + row, left as usize + column, value.clone())?;
    }
    // A formula that the library cannot spell out is no reason to refuse its stored value.
    let formulas = book.worksheet_formula(sheet).unwrap_or_default();
    let (top, left) = formulas.start().unwrap_or_default();
    for (row, column, formula) in formulas.used_cells() {
        let (row, column) = (top as usize + row, left as usize + column);
        if grid.row(row).is_some_and(|cells| cells.get(column).is_none()) {
            let formula = formula.trim_start_matches("of:").trim_start_matches('=');
            grid.set(row, column, Entry::Formula(formula.into()))?;
        }
    }
    Ok(())
}
