//! The cache of compiled kernels, as new processes see it.

mod support;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use evolute_gpu::Options;
use support::checks::open;
use support::on_opencl;

/// Set in the processes that only open the device, which runs its self-test.
const INSIDE: &str = "EVOLUTE_INSIDE_CACHE_TEST";

fn open_in_a_new_process(cache: &Path) {
    let output =
        Command::new(env::current_exe().unwrap()).env(INSIDE, "1").env("EVOLUTE_CACHE", cache).output();
    let results = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(results.contains("1 passed"), "{results}");
}

#[test]
fn an_entry_is_reused_or_rebuilt_and_a_useless_folder_is_no_error() {
    on_opencl(|device| {
        if env::var_os(INSIDE).is_some() {
            return open(device, Options::default()).map(drop);
        }
        let folder = tempfile::tempdir().unwrap();
        open_in_a_new_process(folder.path());
        let entry = fs::read_dir(folder.path()).unwrap().next().expect("an entry").unwrap().path();

        // An entry that is rebuilt is a new file, so it parts from a link to the old one.
        let link = folder.path().join("link");
        fs::hard_link(&entry, &link).unwrap();
        open_in_a_new_process(folder.path());
        let mut damaged = fs::read(&link).unwrap();
        damaged.truncate(damaged.len() / 2);
        fs::write(&link, &damaged).unwrap();
        assert!(fs::read(&entry).unwrap() == damaged, "a whole entry was rebuilt");
        open_in_a_new_process(folder.path());
        assert!(fs::read(&entry).unwrap().len() > damaged.len(), "a damaged entry was kept");

        open_in_a_new_process(&link.join("under a file"));
        Ok(())
    });
}
