//! The fuzzer starts from inputs that get all the way through, and what it once found stays mended.

use std::path::{Path, PathBuf};

use evolute_fuzz::PARSERS;

fn files(folder: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    entries.into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn seeds_are_accepted_and_their_damaged_copies_cause_no_panic() {
    for (name, parser) in PARSERS {
        let mut seeds = files(&format!("seeds/{name}"));
        if name == "models" {
            seeds.extend(files("../../tests/models"));
        }
        assert!(!seeds.is_empty(), "{name}");
        assert!(!parser(b"\x80\0\0"), "{name}");
        for path in seeds {
            let bytes = std::fs::read(&path).unwrap();
            assert!(parser(&bytes), "{}", path.display());
            (1..8).for_each(|eighths| _ = parser(&bytes[..bytes.len() * eighths / 8]));
        }
        files(&format!("found/{name}")).iter().for_each(|path| _ = parser(&std::fs::read(path).unwrap()));
    }
}
