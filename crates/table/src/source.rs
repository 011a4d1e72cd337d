//! Tells a file's format by its first bytes, unpacks it, and turns its bytes into text.

use std::io::Read;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::TableError;
use crate::gzip::{Gunzip, is_gzip};
use crate::options::Options;
use crate::table::Table;
use crate::{limits, parquet, sheet, text};

/// The bytes from which the format and the encoding are told.
const START_BYTES: u64 = 256 << 10;

pub(crate) fn read(
    reader: &mut dyn Read,
    size: Option<u64>,
    options: &Options,
    table: &mut Table,
) -> Result<(), TableError> {
    let (file, mut start) = (&table.name.clone(), Vec::new());
    let unreadable = |cause| TableError::from_io(file, cause);
    reader.take(START_BYTES).read_to_end(&mut start).map_err(unreadable)?;
    let mut whole = start.chain(reader);
    let mut packed = || {
        let mut bytes = Vec::new();
        if size.is_none_or(|size| size <= limits::PACKED) {
            whole.by_ref().take(limits::PACKED + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        }
        let fits = (1..=limits::PACKED).contains(&(bytes.len() as u64));
        fits.then_some(bytes).ok_or_else(|| {
            TableError::of(file, "is larger than the limit of 4 GB for its format; save it as CSV")
        })
    };
    match start[..] {
        // Only one layer is unpacked.
        _ if is_gzip(&start) && table.facts.is_empty() => {
            table.facts.push(("compression", "gzip".to_owned()));
            read(&mut Gunzip::new(whole), None, options, table)
        }
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => sheet::read(&packed()?, options, table),
        [b'P', b'A', b'R', b'1', 0x15 | 0x19, ..] => parquet::read(packed()?, options, table),
        _ => {
            options.forbid(&["--sheet"], file, "text")?;
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(&start, (start.len() as u64) < START_BYTES);
            let marked = Encoding::for_bom(&start).map(|(encoding, _)| encoding);
            let encoding = marked.or(options.encoding).unwrap_or(detector.guess(None, Utf8Detection::Allow));
            let is_guess = encoding != UTF_8 && marked.is_none() && options.encoding.is_none();
            table.notes.extend(
                is_guess.then(|| format!("read the text as {} (--encoding overrides this)", encoding.name())),
            );
            table.facts.extend([("format", "text".to_owned()), ("encoding", encoding.name().to_owned())]);
            let decoded = DecodeReaderBytesBuilder::new()
                .encoding(Some(encoding))
                .strip_bom(true)
                .build_with_buffer(whole, vec![0; 64 << 10]);
            let body = text::Body::read(decoded.map_err(unreadable)?, size, options, table)?;
            table.facts.push(("separator", body.layout.separator_in_words()));
            body.finish(table);
            Ok(())
        }
    }
}
