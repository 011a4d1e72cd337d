//! Weighs an ods workbook before it is opened. Its cells and rows may each stand for a million, which
//! the library writes out in memory.

use std::io::{BufReader, Read};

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

fn count(element: &BytesStart<'_>, name: &str) -> f64 {
    let given = element.try_get_attribute(name).ok().flatten();
    given.and_then(|attribute| attribute.value.parse::<u64>().ok()).map_or(1.0, |count| count.max(1) as f64)
}
