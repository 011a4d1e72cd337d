//! Finds the images or the sounds in a folder, and reads them all to one shape.
//!
//! Every file's header is read before any is decoded, so that what is too large is refused at once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use evolute_network::TensorShape;
use rayon::prelude::*;

use super::{MOST_VALUES_IN_ALL, Signals, images, sounds, spelled, tensor_shape};
use crate::Error;
use crate::error::list;

/// Folders are searched to this depth, which also ends a loop of links.
const DEEPEST: usize = 8;
/// Folders of these names hold a split of a data set, and are no classes.
const SPLITS: [&str; 9] =
    ["train", "training", "test", "testing", "dev", "eval", "val", "valid", "validation"];

/// These are the values of some files, with what was done to bring them to one shape.
pub(super) struct Decoded {
    pub shape: TensorShape,
    pub values: Vec<f32>,
    pub sample_rate: Option<u32>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Medium {
    Image,
    Sound,
}

impl Medium {
    fn of(path: &Path) -> Option<Self> {
        match &*path.extension()?.to_string_lossy().to_lowercase() {
            "png" | "jpg" | "jpeg" => Some(Self::Image),
            "wav" | "wave" => Some(Self::Sound),
            _ => None,
        }
    }
}

impl Signals {
    /// Returns whether `path` is a folder, or has the name of an image or a sound.
    pub fn are_at(path: impl AsRef<Path>) -> bool {
        path.as_ref().is_dir() || Medium::of(path.as_ref()).is_some()
    }

    /// Reads a folder that has a subfolder for each class, of PNG and JPEG files or of WAV files. They are brought to
    /// `shape`, or if that is empty to one that suits them. Pixels go from 0 to 255, and samples from -1 to 1.
    pub fn read(folder: impl AsRef<Path>, shape: &[usize]) -> Result<Self, Error> {
        let folder = folder.as_ref();
        let refuse = |fault: String| Err(Error::Table(format!("{} {fault}", folder.display())));
        let wanted = if shape.is_empty() { None } else { Some(tensor_shape(shape)?) };
        let (classes, mut others): (Vec<_>, Vec<_>) =
            entries(folder)?.into_iter().partition(|path| path.is_dir());
        let names = Vec::from_iter(classes.iter().map(|class| relative(class, folder)));
        if classes.len() < 2 {
            return refuse(format!(
                "needs a subfolder for each of two or more classes, and has {}",
                classes.len()
            ));
        }
        if names.iter().all(|name| SPLITS.contains(&&*name.to_lowercase())) {
            return refuse(format!(
                "has the subfolders {}, which are no classes: name the one to learn from",
                list(names.iter().map(String::as_str))
            ));
        }
        let (mut files, mut labels) = (Vec::new(), Vec::new());
        for (class, name) in classes.iter().zip(&names) {
            find(class, DEEPEST, &mut files, &mut others)?;
            if files.len() == labels.len() {
                return refuse(format!("has no PNG, JPEG or WAV file for the class {}", list([&**name])));
            }
            labels.resize(files.len(), name);
        }
        Self::read_files(folder, &files, &others, wanted, None)?.with_labels("class", labels)
    }

    /// Reads one file, or all in a folder, as a model has had them.
    pub(crate) fn read_like(
        path: &Path,
        shape: TensorShape,
        sample_rate: Option<u32>,
    ) -> Result<Self, Error> {
        let (mut files, mut others) = (Vec::new(), Vec::new());
        find(path, DEEPEST + 1, &mut files, &mut others)?;
        if files.is_empty() {
            return Err(Error::Table(format!("{} has no PNG, JPEG or WAV file", path.display())));
        }
        Self::read_files(path, &files, &others, Some(shape), sample_rate)
    }

    fn read_files(
        root: &Path,
        files: &[PathBuf],
        others: &[PathBuf],
        shape: Option<TensorShape>,
        sample_rate: Option<u32>,
    ) -> Result<Self, Error> {
        if let Some(odd) = files.iter().find(|file| Medium::of(file) != Medium::of(&files[0])) {
            return Err(Error::Table(format!(
                "there are both images and sounds: {} and {}",
                files[0].display(),
                odd.display()
            )));
        }
        let Decoded { shape, values, sample_rate, mut notes } = match Medium::of(&files[0]) {
            Some(Medium::Image) => images::read(files, shape)?,
            _ => sounds::read(files, shape, sample_rate)?,
        };
        if !others.is_empty() {
            let names = Vec::from_iter(others.iter().map(|other| relative(other, root)));
            notes.push(format!(
                "left out {} of the files, as not PNG, JPEG or WAV or as in no class's folder: {}",
                others.len(),
                list(names.iter().map(String::as_str))
            ));
        }
        let files = files.iter().map(|file| relative(file, root)).collect();
        Ok(Self {
            sample_rate,
            source: Some(root.display().to_string()),
            files,
            notes,
            ..Self::of(values, shape)?
        })
    }
}

/// Returns what is in a `folder`, in the order of the names, but for what a file manager hides.
fn entries(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let listed = std::fs::read_dir(folder).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
    let mut entries = listed.map_err(|source| Error::File { path: folder.to_owned(), source })?;
    entries.retain(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        !name.starts_with('.') && !["__MACOSX", "Thumbs.db", "desktop.ini"].contains(&&*name)
    });
    entries.sort_by_key(|entry| entry.file_name());
    Ok(entries.iter().map(|entry| entry.path()).collect())
}

/// Adds the images and sounds at or under `path` to `files`, and all else to `others`.
fn find(path: &Path, depth: usize, files: &mut Vec<PathBuf>, others: &mut Vec<PathBuf>) -> Result<(), Error> {
    if !path.is_dir() {
        if Medium::of(path).is_some() { files } else { others }.push(path.to_owned());
        return Ok(());
    }
    if depth == 0 {
        return Err(Error::Table(format!(
            "{} is more than {DEEPEST} folders deep, which is the limit",
            path.display()
        )));
    }
    entries(path)?.iter().try_for_each(|entry| find(entry, depth - 1, files, others))
}

fn relative(path: &Path, root: &Path) -> String {
    path.strip_prefix(root)
        .ok()
        .filter(|rest| !rest.as_os_str().is_empty())
        .unwrap_or(path)
        .display()
        .to_string()
}

/// Returns what `read` makes of each of the `files`, or the fault of the first that has one.
pub(super) fn each<T: Send>(
    files: &[PathBuf],
    read: impl Fn(&Path) -> Result<T, String> + Sync,
) -> Result<Vec<T>, Error> {
    let results: Vec<_> =
        files.par_iter().map(|file| read(file).map_err(|fault| named(file, &fault))).collect();
    results.into_iter().collect()
}

/// Returns the examples that `decode` writes, given each file's position.
pub(super) fn decode_all(
    files: &[PathBuf],
    shape: TensorShape,
    decode: impl Fn(usize, &mut [f32]) -> Result<(), String> + Sync,
) -> Result<Vec<f32>, Error> {
    if files.len().saturating_mul(shape.size()) > MOST_VALUES_IN_ALL {
        return Err(Error::Table(format!(
            "{} files of the shape {} are past the limit of {MOST_VALUES_IN_ALL} values: take fewer, or give a smaller shape",
            files.len(),
            spelled(shape)
        )));
    }
    let mut values = vec![0.0; files.len() * shape.size()];
    let examples = values.par_chunks_mut(shape.size()).enumerate();
    let fault = examples.find_map_first(|(index, example)| {
        decode(index, example).err().map(|fault| named(&files[index], &fault))
    });
    fault.map_or(Ok(values), Err)
}

fn named(file: &Path, fault: &str) -> Error {
    Error::Table(format!("{}: {fault}", file.display()))
}

/// Returns the commonest of some `values`, and of equally common ones the greatest.
pub(super) fn commonest<T: Ord>(values: impl Iterator<Item = T>) -> T {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).expect("there is a file").0
}

pub(super) fn median(values: impl Iterator<Item = usize>) -> usize {
    let mut values = Vec::from_iter(values);
    let middle = values.len() / 2;
    *values.select_nth_unstable(middle).1
}
