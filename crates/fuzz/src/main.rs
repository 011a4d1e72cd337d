//! libFuzzer over the parser that `EVOLUTE_PARSER` names.

#![no_main]

use std::sync::LazyLock;

static PARSER: LazyLock<evolute_fuzz::Parser> = LazyLock::new(|| {
    let name = std::env::var("EVOLUTE_PARSER").unwrap_or_default();
    evolute_fuzz::PARSERS.iter().find(|(own, _)| *own == name).expect("EVOLUTE_PARSER names a parser").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    PARSER(bytes);
});
