//! Workbooks. A sheet is written out as text with a line for each row, so that titles, footers and
//! numbers typed as text are understood as in any other file.

use std::fmt::{Display, Write};
use std::io::{self, Cursor, Read};

use calamine::{Data, Reader, SheetType, SheetVisible, Sheets, Xls, XlsOptions};

use crate::error::{TableError, list, quoted};
use crate::options::Options;
use crate::separator::TAB;
use crate::table::Table;
use crate::{limits, ods, text};

type Workbook<'a> = Sheets<Cursor<&'a [u8]>>;

pub(crate) fn read(bytes: &[u8], options: &Options, table: &mut Table) -> Result<(), TableError> {
    let file = table.name.clone();
    options.forbid(&["--separator", "--encoding"], &file, "a workbook")?;
    let found = std::panic::catch_unwind(|| chosen(bytes, options.sheet.as_deref()));
    let (format, name, lines, others) = found
        .unwrap_or_else(|_| Err(damaged("it cannot be decoded")))
        .map_err(|fault| TableError::of(&file, fault))?;
    if !others.is_empty() {
        let (name, others) = (quoted(&name), list(others.iter().map(String::as_str)));
        table.notes.push(format!("read the sheet {name}, and not {others} (--sheet overrides this)"));
    }
    table.facts.extend([("format", format.to_owned()), ("sheet", name)]);
    text::read(lines.as_bytes(), None, &Options { separator: Some(TAB), ..options.clone() }, table)?;
    table.facts.retain(|(fact, _)| *fact != "separator");
    Ok(())
}

fn damaged(cause: impl Display) -> String {
    format!(
        "is damaged, or is no workbook ({cause}); unpack an archive first, and save a workbook without a password"
    )
}

/// The format, the sheet's name and text, and if none was `wanted` the other sheets that have cells.
fn chosen(bytes: &[u8], wanted: Option<&str>) -> Result<(&'static str, String, String, Vec<String>), String> {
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
            let mut has_cells = false;
            each_cell(&mut book, &sheet.name, |_, _| {
                has_cells = true;
                Ok(false)
            })?;
            names.extend(has_cells.then_some(sheet.name));
        }
    }
    if names.is_empty() {
        return Err("is empty: no visible sheet has a cell".to_owned());
    }
    let name = names.remove(0);
    Ok((format, name.clone(), written(&mut book, &name, most)?, names))
}

/// Refuses an archive that would unpack to over `most` bytes, whatever its directory says.
fn check_archive(bytes: &[u8], most: u64) -> Result<(), String> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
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

/// Gives `visit` the row and column of each cell that has a value, while it returns true.
fn each_cell(
    book: &mut Workbook<'_>,
    sheet: &str,
    mut visit: impl FnMut((usize, usize), &Data) -> Result<bool, String>,
) -> Result<(), String> {
    // As a stream, a sheet with one stray cell far away costs no more than its cells.
    if let Sheets::Xlsx(book) = book {
        let mut cells = book.worksheet_cells_reader(sheet).map_err(damaged)?;
        while let Some(cell) = cells.next_cell().map_err(damaged)? {
            let ((row, column), value) = (cell.get_position(), Data::from(cell.get_value().clone()));
            if value != Data::Empty && !visit((row as usize, column as usize), &value)? {
                break;
            }
        }
        return Ok(());
    }
    let range = book.worksheet_range(sheet).map_err(damaged)?;
    let (top, left) = range.start().unwrap_or_default();
    for (row, column, value) in range.used_cells() {
        if !visit((top as usize + row, left as usize + column), value)? {
            break;
        }
    }
    Ok(())
}

/// The sheet as lines of equally many cells between tabs, in at most `most` bytes.
fn written(book: &mut Workbook<'_>, sheet: &str, most: u64) -> Result<String, String> {
    // The number, the text and the last column of each row that has a cell.
    let (mut rows, mut size, mut width): (Vec<(usize, String, usize)>, usize, usize) = (Vec::new(), 0, 0);
    each_cell(book, sheet, |(row, column), value| {
        match rows.last() {
            Some(&(last, _, at)) if (row, column) <= (last, at) => {
                return Err(damaged("its cells are out of order"));
            }
            Some(&(last, ..)) if row == last => {}
            _ => rows.push((row, String::new(), 0)),
        }
        width = width.max(column + 1);
        if size.saturating_add(row.saturating_mul(width)) as u64 > most {
            return Err(limits::UNPACKS.to_owned());
        }
        let (_, line, at) = rows.last_mut().expect("there is a row");
        line.extend(std::iter::repeat_n('\t', column - std::mem::replace(at, column)));
        let before = line.len();
        write_cell(line, value).expect("a string takes any text");
        size += line.len() - before;
        Ok(true)
    })?;
    let (mut text, mut next) = (String::new(), 0);
    let empty = "\t".repeat(width.saturating_sub(1)) + "\n";
    for (row, line, last) in rows {
        text.push_str(&empty.repeat(row - std::mem::replace(&mut next, row + 1)));
        text.push_str(&line);
        text.extend(std::iter::repeat_n('\t', width - 1 - last));
        text.push('\n');
    }
    Ok(text)
}

fn write_cell(line: &mut String, value: &Data) -> std::fmt::Result {
    match value {
        // One more digit keeps 1.234 from being taken for a thousand and more.
        Data::Float(number)
            if number.to_string().split_once('.').is_some_and(|(_, fraction)| fraction.len() == 3) =>
        {
            write!(line, "{number}0")
        }
        Data::Float(number) if *number != 0.0 && !(1e-6..1e16).contains(&number.abs()) => {
            write!(line, "{number:e}")
        }
        Data::DateTime(moment) if moment.is_duration() || (0.0..1.0).contains(&moment.as_f64()) => {
            line.write_str(&crate::Form::Time.spell(moment.as_f64() * crate::dates::DAY))
        }
        Data::DateTime(moment) => write!(
            line,
            "{}",
            moment
                .as_datetime()
                .map_or(moment.as_f64().to_string(), |moment| moment.to_string().replace(" 00:00:00", ""))
        ),
        Data::DurationIso(time) => {
            line.write_str(&time.replace(['H', 'M'], ":").replace(['P', 'T', 'S'], ""))
        }
        Data::Bool(truth) => line.write_str(if *truth { "TRUE" } else { "FALSE" }),
        Data::String(text) if text.contains(|c: char| c == '"' || c.is_control()) => {
            write!(
                line,
                "\"{}\"",
                text.replace("\r\n", " ").replace(char::is_control, " ").replace('"', "\"\"")
            )
        }
        _ => write!(line, "{value}"),
    }
}
