//! The one way in which a file is written.
//!
//! A link is followed, and the file that it leads to is replaced whole, with its mode and owner. Only a plain
//! file that its user may write is ever replaced.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

use crate::Error;

/// Linux follows this many symbolic links, and no more.
const MOST_LINKS: usize = 40;

/// Writes a file. Whatever happens, `path` then holds the old file or the whole new one.
pub fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    let path = path.as_ref();
    let write = || {
        let mut file = AtomicWriteFile::open(replaceable(path)?)?;
        file.write_all(contents.as_ref())?;
        file.commit()
    };
    write().map_err(|source| Error::File { path: path.to_owned(), source })
}

/// Finds out before the work whether `what` could be written to `path`, and changes nothing. It may not be
/// one of the files that are `taken`, by any path.
pub fn check(path: &Path, what: &str, taken: &[&Path]) -> Result<(), Error> {
    let refusal = |fault: String| Error::Option(format!("cannot save {what} as {}: {fault}", path.display()));
    let file = tried(path).map_err(|error| refusal(error.to_string()))?;
    match taken.iter().find(|other| resolved(other).is_ok_and(|other| other == file)) {
        Some(other) => Err(refusal(format!("that would overwrite {}", other.display()))),
        None => Ok(()),
    }
}

/// Returns the file that [`write`] would replace or make, once all but the writing has been tried.
pub(crate) fn tried(path: &Path) -> io::Result<PathBuf> {
    let file = replaceable(path)?;
    // The new file has this longer name for a moment, which the file system may not allow.
    fs::exists(hidden_beside(&file, "XXXXXX"))?;
    match AtomicWriteFile::open(&file) {
        // There may be room by the end.
        Err(error) if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => Ok(file),
        Err(error) => {
            Err(io::Error::new(error.kind(), format!("no file can be made in its folder: {error}")))
        }
        Ok(_) => Ok(file),
    }
}

/// Returns the path of `.NAME.suffix`, in the folder of `file`.
pub(crate) fn hidden_beside(file: &Path, suffix: &str) -> PathBuf {
    let mut name = std::ffi::OsString::from(".");
    name.extend([file.file_name().unwrap_or_default(), ".".as_ref(), suffix.as_ref()]);
    file.with_file_name(name)
}

/// Returns the file that `path` leads to, unless something is there that must stay.
fn replaceable(path: &Path) -> io::Result<PathBuf> {
    match fs::metadata(path) {
        Ok(found) if !found.is_file() => {
            let kind = if found.is_dir() { ErrorKind::IsADirectory } else { ErrorKind::InvalidInput };
            return Err(io::Error::new(kind, "it is not a plain file"));
        }
        // The system would let root write it.
        Ok(found) if found.permissions().readonly() => {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
        }
        // A rename asks only the folder's permission.
        Ok(_) => drop(File::options().write(true).open(path)?),
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => return Err(error),
    }
    resolved(path)
}

/// Returns `path` with no link or `..` in it. The file need not exist, but its folder must.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let ends_in =
            |name: &&std::ffi::OsStr| path.as_os_str().as_encoded_bytes().ends_with(name.as_encoded_bytes());
        let Some(name) = path.file_name().filter(ends_in) else {
            return Err(io::Error::new(ErrorKind::InvalidInput, "that is no name for a file"));
        };
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let no_folder = |error: io::Error| {
            io::Error::new(error.kind(), format!("there is no folder {}", folder.display()))
        };
        let folder = folder.canonicalize().map_err(no_folder)?;
        match fs::read_link(folder.join(name)) {
            Ok(target) => path = folder.join(target),
            // Where the file exists, this also gives the letter case in which its name is stored.
            Err(_) => return folder.join(name).canonicalize().or_else(|_| Ok(folder.join(name))),
        }
    }
    Err(io::Error::new(ErrorKind::InvalidInput, "its links go round in a circle"))
}
