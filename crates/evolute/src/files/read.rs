//! Reading whole files.

use std::io::{self, Read};
use std::path::Path;

use crate::Error;

/// The most bytes in a model, a file of formulas or a TSPLIB file, each of which is read whole.
pub(crate) const LARGEST: u64 = 1_000_000_000;
/// The bytes by which a file of another kind is refused before the rest is read.
pub(crate) const START: u64 = 2_000_000;

pub(crate) fn too_large() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "it is larger than the limit of 1 GB")
}

pub(crate) fn open(path: &Path) -> Result<std::fs::File, Error> {
    let open = || {
        let file = std::fs::File::open(path)?;
        if file.metadata()?.len() > LARGEST { Err(too_large()) } else { Ok(file) }
    };
    open().map_err(|source| Error::File { path: path.to_owned(), source })
}

/// Adds the stream `name` to `bytes`, until they are `most` or it ends.
pub(crate) fn fill(bytes: &mut Vec<u8>, stream: &mut dyn Read, most: u64, name: &str) -> Result<(), Error> {
    let read = stream.take((most + 1).saturating_sub(bytes.len() as u64)).read_to_end(bytes);
    read.and_then(|_| if bytes.len() as u64 > LARGEST { Err(too_large()) } else { Ok(()) })
        .map_err(|source| Error::File { path: name.into(), source })
}

/// Returns the text of the stream `name`. If its start is not `plausible`, only that is read.
pub(crate) fn text(
    stream: &mut dyn Read,
    name: &str,
    plausible: impl FnOnce(&str) -> bool,
) -> Result<String, Error> {
    let mut bytes = Vec::new();
    fill(&mut bytes, stream, START, name)?;
    if plausible(&decode(&bytes)) {
        fill(&mut bytes, stream, LARGEST, name)?;
    }
    Ok(decode(&bytes).into_owned())
}

pub(crate) fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}
