//! Seeded damage to every kind of file. Whatever a parser makes of it, it neither panics nor hangs.

use std::fs;
use std::path::PathBuf;

use beadvox::io::{TraceConverter, TraceReader, ZTableFile};

use crate::parsers::parse_in_every_way;
use crate::support::{Scratch, data};
use crate::volumes::{SAMPLES, read, sample_values};

fn files_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(data(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let is_sample = |name: &str| !name.ends_with(".py") && !name.ends_with("_motors.txt");
    paths.into_iter().filter(move |path| path.is_file() && path.to_str().is_some_and(is_sample))
}

fn damage(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    const PIECES: [&[u8]; 14] = [
        b"\xff\xff\xff\xff",
        b"\0\0\0\0",
        b"\xff\xff\xff\x7f",
        b"\x01\0",
        b",",
        b";",
        b"\"",
        b"\n",
        b"-",
        b"e999",
        b"nan",
        b"99999999999999999999",
        b"\xc3\xa5",
        b"#",
    ];
    // Headers come first.
    let reach = if random.bool() { bytes.len() } else { bytes.len().min(250) };
    let (at, piece) = (random.usize(..=reach), PIECES[random.usize(..PIECES.len())]);
    let end = |length: usize| bytes.len().min(at + length);
    let (range, piece) = match random.u8(..8) {
        0 => (at..bytes.len(), Vec::new()),
        1 => (at..end(random.usize(1..9)), Vec::new()),
        2 => (at..at, piece.to_vec()),
        3 | 4 => (at..end(piece.len()), piece.to_vec()),
        _ => (at..end(1), vec![random.u8(..)]),
    };
    bytes.splice(range, piece);
}

#[test]
fn damaged_files_are_read_or_refused() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(7));
    let (mut accepted, mut refused) = (0, 0);
    for path in ["files", "files/frames", "formats"].into_iter().flat_map(files_in) {
        assert!(parse_in_every_way(&path) > 0, "{path:?}");
        let original = fs::read(&path).unwrap();
        for _ in 0..300 {
            let mut bytes = original.clone();
            (0..random.u8(1..4)).for_each(|_| damage(&mut bytes, &mut random));
            let count = if parse_in_every_way(&scratch.file("damaged", bytes)) > 0 {
                &mut accepted
            } else {
                &mut refused
            };
            *count += 1;
        }
    }
    assert!(accepted > 500 && refused > 500, "{accepted} accepted, {refused} refused");
}

#[test]
fn a_damaged_trace_is_converted_to_a_readable_one_or_refused() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(8));
    let mut converted_count = 0;
    for name in ["trace-v1.csv", "trace-v1.arrow", "qtrk-v3.bin", "qtrk.txt"] {
        for output in ["t.csv", "t.arrow", "t.bin", "t.txt"].repeat(10) {
            let mut bytes = fs::read(data("formats").join(name)).unwrap();
            damage(&mut bytes, &mut random);
            if let Ok(converted) =
                TraceConverter::new().convert(scratch.file("damaged", bytes), scratch.path(output))
            {
                assert_eq!(
                    TraceReader::open(scratch.path(output)).unwrap().flatten().count() as u64,
                    converted.rows
                );
                converted_count += 1;
            }
        }
    }
    assert!(converted_count > 20, "{converted_count}");
}

#[test]
fn a_volume_cut_anywhere_is_whole_or_refused() {
    let scratch = Scratch::new();
    for (name, _) in SAMPLES.into_iter().filter(|&(name, _)| name != "frames") {
        let bytes = fs::read(data("files").join(name)).unwrap();
        for length in (0..bytes.len()).step_by(3) {
            if let Ok(volume) = read::<f32>(&scratch.file("cut", &bytes[..length])) {
                assert_eq!(volume.to_vec().unwrap(), sample_values(), "{name} cut to {length} bytes");
            }
        }
    }
}

#[test]
fn any_changed_byte_of_a_z_table_is_noticed() {
    let scratch = Scratch::new();
    let samples =
        ["formats/table-v1.zlut", "formats/table-v2.zlut"].map(|name| fs::read(data(name)).unwrap());
    for (original, at) in samples.iter().flat_map(|sample| (0..sample.len()).map(move |at| (sample, at))) {
        let mut bytes = original.clone();
        bytes[at] ^= 1;
        assert!(ZTableFile::read(scratch.file("table", bytes)).is_err(), "byte {at}");
    }
}
