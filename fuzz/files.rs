//! Gives each input, as a file, to every parser.

#![no_main]

#[path = "../tests/files/parsers.rs"]
mod parsers;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = std::env::temp_dir().join(format!("beadvox-fuzz-{}", std::process::id()));
    std::fs::write(&path, bytes).unwrap();
    parsers::parse_in_every_way(&path);
    std::fs::remove_file(path).unwrap();
});
