//! Compiled kernels on disk, so that each is compiled once on a machine and not once in every run.
//!
//! The cache only ever saves time. An entry that is missing or damaged is compiled again, and a
//! folder that cannot be written is no error.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use sha2::{Digest, Sha256};

/// Past this many bytes, the entries that were used longest ago are removed.
const MOST_BYTES: u64 = 256 << 20;

/// It carries the version of the format: a checksum of the key and the binary, then the binary.
const EXTENSION: &str = "kernel1";

/// Names a kernel by all that decides its binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key([u8; 32]);

impl Key {
    pub fn new(compiler: &str, source: &str) -> Self {
        Self(Sha256::new().chain_update(compiler).chain_update([0]).chain_update(source).finalize().into())
    }

    fn checksum(self, binary: &[u8]) -> [u8; 32] {
        Sha256::new().chain_update(self.0).chain_update(binary).finalize().into()
    }
}

pub(crate) struct Cache {
    folder: PathBuf,
    most_bytes: u64,
}

impl Cache {
    /// Returns the folder that `EVOLUTE_CACHE` names, or else one in the user's cache folder, if there is
    /// one.
    pub fn of_user() -> Option<Self> {
        let named = std::env::var_os("EVOLUTE_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let folder = named.or_else(|| Some(dirs::cache_dir()?.join("evolute")))?;
        Some(Self { folder, most_bytes: MOST_BYTES })
    }

    pub fn get(&self, key: Key) -> Option<Vec<u8>> {
        let entry = fs::read(self.path(key)).ok()?;
        let (checksum, binary) = entry.split_first_chunk()?;
        if *checksum != key.checksum(binary) {
            return None;
        }
        let _ = File::options()
            .write(true)
            .open(self.path(key))
            .and_then(|file| file.set_modified(SystemTime::now()));
        Some(binary.to_vec())
    }

    pub fn put(&self, key: Key, binary: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        // With the extension, a file that a killed process leaves behind is trimmed like any entry.
        let mut file = tempfile::Builder::new().suffix(&format!(".{EXTENSION}")).tempfile_in(&self.folder)?;
        file.write_all(&[&key.checksum(binary), binary].concat())?;
        file.persist(self.path(key))?;
        self.trim()
    }

    /// The folder may be one of the user's own, so other files in it are left alone.
    fn trim(&self) -> io::Result<()> {
        let describe = |path: PathBuf| {
            let metadata = fs::metadata(&path).ok()?;
            Some((metadata.modified().ok()?, metadata.len(), path))
        };
        let paths = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path());
        let mut entries: Vec<_> =
            paths.filter(|path| path.extension() == Some(EXTENSION.as_ref())).filter_map(describe).collect();
        entries.sort_unstable();
        let mut total = 0;
        for (_, bytes, path) in entries.iter().rev() {
            total += bytes;
            if total > self.most_bytes {
                // Another process may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn path(&self, key: Key) -> PathBuf {
        self.folder.join(key.0.map(|byte| format!("{byte:02x}")).concat()).with_extension(EXTENSION)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_a_whole_entry_under_its_own_key_is_given_out() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: folder.path().join("new"), most_bytes: MOST_BYTES };
        let (key, other) = (Key::new("old driver", "source"), Key::new("new driver", "source"));
        cache.put(key, b"binary").unwrap();
        assert_eq!((cache.get(key), cache.get(other)), (Some(b"binary".to_vec()), None));
        fs::copy(cache.path(key), cache.path(other)).unwrap();
        assert_eq!(cache.get(other), None);
        let entry = fs::read(cache.path(key)).unwrap();
        for at in 0..entry.len() {
            let mut flipped = entry.clone();
            flipped[at] ^= 1;
            for damaged in [&entry[..at], &flipped] {
                fs::write(cache.path(key), damaged).unwrap();
                assert_eq!(cache.get(key), None);
            }
        }
    }

    #[test]
    fn the_entry_used_longest_ago_goes_and_other_files_stay() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: folder.path().into(), most_bytes: 300 };
        fs::write(folder.path().join("notes.txt"), [0; 1000]).unwrap();
        let keys = ["a", "b", "c"].map(|source| Key::new("", source));
        for (key, age) in [(keys[0], 20), (keys[1], 10)] {
            cache.put(key, &[0; 100]).unwrap();
            let file = File::options().write(true).open(cache.path(key)).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        }
        cache.get(keys[0]).unwrap();
        cache.put(keys[2], &[0; 100]).unwrap();
        assert_eq!(keys.map(|key| cache.get(key).is_some()), [true, false, true]);
        assert!(folder.path().join("notes.txt").exists());
    }
}
