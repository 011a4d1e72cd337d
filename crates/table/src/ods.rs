//! What the library does not tell of an ods workbook: its merged cells, and its weight before it is opened. Its
//! cells and rows may each stand for a million, which the library writes out in memory.

use std::io::{BufReader, Read};

use calamine::Dimensions;
use quick_xml::events::{BytesStart, Event};

/// What the library keeps for each cell in the rectangle that a sheet's values span.
const CELL_BYTES: f64 = 56.0;

/// About how many bytes the sheets in `content.xml` take once their repeats are written out.
pub(crate) fn weight(content: impl Read) -> Result<f64, quick_xml::Error> {
    let (mut reader, mut buffer) = (quick_xml::Reader::from_reader(BufReader::new(content)), Vec::new());
    reader.config_mut().expand_empty_elements = true;
    // Each pair counts rows and columns: those passed, those of the present cell, and up to the last value.
    let (mut passed, mut repeats, mut span) = ([0.0; 2], [1.0; 2], [0.0_f64; 2]);
    let (mut weight, mut value_from) = (0.0, None);
    loop {
        buffer.clear();
        let before = reader.buffer_position();
        match reader.read_event_into(&mut buffer)? {
            Event::Start(row) if row.name().0 == "table:table-row" => {
                repeats[0] = count(&row, "table:number-rows-repeated");
                passed = [passed[0] + repeats[0], 0.0];
            }
            Event::Start(cell) if cell.name().0.ends_with("table-cell") => {
                repeats[1] = count(&cell, "table:number-columns-repeated");
                passed[1] += repeats[1];
                let is_value = |key: &str| key.starts_with("office:") || key == "table:formula";
                if cell.attributes().flatten().any(|attribute| is_value(attribute.key.0)) {
                    (span, value_from) = ([passed[0], span[1].max(passed[1])], Some(before));
                }
            }
            Event::End(cell) if cell.name().0.ends_with("table-cell") => {
                let bytes = value_from.take().map_or(0, |from| before - from);
                weight += bytes as f64 * repeats[0] * repeats[1];
            }
            Event::End(sheet) if sheet.name().0 == "table:table" => {
                weight += CELL_BYTES * span[0] * span[1];
                (passed, span) = Default::default();
            }
            Event::Eof => return Ok(weight + CELL_BYTES * span[0] * span[1]),
            _ => {}
        }
    }
}

/// The merged ranges of the `sheet` with this name in `content.xml`.
pub(crate) fn merged(content: impl Read, sheet: &str) -> Result<Vec<Dimensions>, quick_xml::Error> {
    /// A cell that is repeated further, and merged each time, is only formatting.
    const MOST_REPEATS: u32 = 64;
    let (mut reader, mut buffer) = (quick_xml::Reader::from_reader(BufReader::new(content)), Vec::new());
    reader.config_mut().expand_empty_elements = true;
    let (mut ranges, mut is_wanted) = (Vec::new(), false);
    let (mut row, mut next_row, mut column) = (0, 0_u32, 0_u32);
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer)? {
            Event::Start(table) if table.name().0 == "table:table" => {
                let name = table.try_get_attribute("table:name")?;
                is_wanted = name.is_some_and(|name| {
                    quick_xml::escape::unescape(&name.value).is_ok_and(|name| name == sheet)
                });
            }
            Event::Start(element) if is_wanted && element.name().0 == "table:table-row" => {
                (row, column) = (next_row, 0);
                next_row = row.saturating_add(count(&element, "table:number-rows-repeated") as u32);
            }
            Event::Start(cell) if is_wanted && cell.name().0.ends_with("table-cell") => {
                let [repeats, rows, columns] = ["columns-repeated", "rows-spanned", "columns-spanned"]
                    .map(|what| count(&cell, &format!("table:number-{what}")) as u32);
                if (rows, columns) != (1, 1) {
                    ranges.extend((column..column.saturating_add(repeats.min(MOST_REPEATS))).map(|left| {
                        Dimensions {
                            start: (row, left),
                            end: (row.saturating_add(rows - 1), left.saturating_add(columns - 1)),
                        }
                    }));
                }
                column = column.saturating_add(repeats);
            }
            Event::End(table) if is_wanted && table.name().0 == "table:table" => return Ok(ranges),
            Event::Eof => return Ok(ranges),
            _ => {}
        }
    }
}

fn count(element: &BytesStart<'_>, name: &str) -> f64 {
    let given = element.try_get_attribute(name).ok().flatten();
    given.and_then(|attribute| attribute.value.parse::<u64>().ok()).map_or(1.0, |count| count.max(1) as f64)
}
