//! Streaming frames.

use std::fs;
use std::path::Path;

use beadvox::io::{RawLayout, Recording};
use beadvox::tracking::{FrameLayout, Frames, PixelFormat};
use beadvox::{Device, ErrorKind, Result};

use crate::support::{Scratch, assert_fails, data, npy};
use crate::volumes::{SAMPLES, sample_values};

fn open(path: &Path) -> Result<Recording> {
    Recording::open_selected(path, Default::default(), &Device::cpu().with_threads(3)?)
}

/// The pixels up to the end or an error, read `batch` frames at a time.
pub fn drain(mut recording: Recording, batch: usize) -> (Vec<f32>, Result<()>) {
    let (layout, mut values) = (recording.layout(), Vec::new());
    let mut buffer = vec![0xaa; batch * layout.frame_bytes() + 1];
    loop {
        match recording.read(&mut buffer[1..]) {
            Ok(count @ 1..) => {
                let frames =
                    Frames::from_bytes(layout, &buffer[1..][..count * layout.frame_bytes()]).unwrap();
                values.extend((0..count).flat_map(|frame| frames.values(frame).unwrap()));
            }
            end => return (values, end.map(drop)),
        }
    }
}

#[test]
fn every_sample_streams_the_same_frames_in_any_batch() {
    for (name, _) in SAMPLES {
        for (first, batch) in [(0, 1), (0, 2), (0, 7), (1, 2), (3, 1)] {
            let mut recording = open(&data("files").join(name)).unwrap();
            assert_eq!((recording.frame_count(), recording.layout().width()), (3, 18), "{name}");
            recording.seek(first);
            let (values, end) = drain(recording, batch);
            assert!(values == sample_values()[first * 90..] && end.is_ok(), "{name}");
        }
    }
}

#[test]
fn many_frames_are_read_in_order_by_several_threads() {
    let pixels: Vec<_> = (0..700 * 64 * 64).map(|index| (index % 65_521) as u16).collect();
    let bytes: Vec<_> = pixels.iter().flat_map(|pixel| pixel.to_be_bytes()).collect();
    let (values, _) =
        drain(open(&Scratch::new().file("m.npy", npy(">u2", "700, 64, 64", &bytes))).unwrap(), 500);
    assert!(values.into_iter().eq(pixels.into_iter().map(f32::from)));
}

#[test]
fn threads_share_a_large_frame_and_a_file_that_shrinks_gives_the_frames_before_its_end() {
    const FRAME_PIXELS: usize = 501 * 333;
    let pixels: Vec<_> = (0..3 * FRAME_PIXELS).map(|index| (index % 65_521) as i32 - 100).collect();
    let bytes: Vec<_> = pixels.iter().flat_map(|pixel| pixel.to_be_bytes()).collect();
    let scratch = Scratch::new();
    let path = scratch.file("m.npy", npy(">i4", "3, 501, 333", &bytes));
    let expected: Vec<_> = pixels.iter().map(|&pixel| pixel as f32).collect();
    for batch in [1, 2] {
        assert!(drain(open(&path).unwrap(), batch).0 == expected);
    }

    let recording = open(&path).unwrap();
    let file = fs::File::options().write(true).open(&path).unwrap();
    file.set_len(file.metadata().unwrap().len() - 1000).unwrap();
    let (values, end) = drain(recording, 3);
    assert!(values == expected[..2 * FRAME_PIXELS] && end.is_err());
}

#[test]
fn a_truncated_recording_gives_its_whole_frames_and_then_says_so() {
    let scratch = Scratch::new();
    for (name, cut_bytes) in [
        ("u8.npy", 1),
        ("big_endian_i16.mrc", 180),
        ("imagej_one_directory.tif", 9),
        ("palette_lzw.tif", 1700),
        ("plain_u16.tif", 528),
    ] {
        let bytes = fs::read(data("files").join(name)).unwrap();
        let (values, end) = drain(open(&scratch.file(name, &bytes[..bytes.len() - cut_bytes])).unwrap(), 5);
        assert_eq!(values, sample_values()[..180], "{name}");
        assert_fails(end, ErrorKind::Truncated, "truncated");
    }
    assert_fails(
        open(&scratch.file("m.npy", npy("|u1", "5, 4, 4", &[0; 15]))),
        ErrorKind::Truncated,
        "holds 0",
    );
}

#[test]
fn a_folder_gives_the_frames_before_a_bad_one_and_names_it() {
    let scratch = Scratch::new();
    let frame = |number: u32| fs::read(data(&format!("files/frames/frame{number}.png"))).unwrap();
    scratch.file("f/a9.png", frame(9));
    scratch.file("f/A10.PNG", frame(10));
    scratch.file("f/._a9.png", "hidden");
    scratch.file("f/notes.txt", "2 pN");
    scratch.file("f/a12.png", &frame(11)[..60]);
    let recording = open(&scratch.path("f")).unwrap();
    assert_eq!(
        recording.warnings(),
        ["it lacks 1 frame, first after frame 1; the others keep their numbers"]
    );
    assert_eq!([0, 1, 2, 3].map(|index| recording.frame_number(index)), [0, 1, 3, 4]);
    assert_eq!([0, 2, 3, 6].map(|number| recording.index_of_frame(number)), [0, 2, 2, 5]);
    let (values, end) = drain(recording, 5);
    assert_eq!(values, sample_values()[..180]);
    assert_fails(end, ErrorKind::Truncated, "a12.png");

    scratch.file("f/a12.png", npy("|u1", "2, 2", &[0; 4]));
    assert_fails(
        drain(open(&scratch.path("f")).unwrap(), 5).1,
        ErrorKind::Mismatch,
        "2x2 uint8, but the first frame is 18x5 uint16",
    );
    scratch.file("f/preview.png", frame(9));
    assert_fails(open(&scratch.path("f")), ErrorKind::InvalidInput, "a9.png and preview.png do not belong");
    assert_fails(open(&data("formats")), ErrorKind::InvalidInput, "no PNG or TIFF");
}

#[test]
fn raw_files_have_headers_gaps_strides_and_packed_pixels() {
    let scratch = Scratch::new();
    let path = scratch.file("m.raw", [9, 0x12, 0x34, 0x56, 9, 9, 9, 0xff, 0x0f, 0, 9, 9, 9, 1]);
    for (format, big_endian, expected) in [
        (PixelFormat::Mono12p, false, [0x412, 0x563, 0xfff, 0]),
        (PixelFormat::Mono12Packed, false, [0x124, 0x563, 0xfff, 0]),
        (PixelFormat::U16, false, [0x3412, 0x0956, 0x0fff, 0x0900]),
        (PixelFormat::U16, true, [0x1234, 0x5609, 0xff0f, 0x0009]),
    ] {
        let mut raw =
            RawLayout::new(FrameLayout::new(format, 2, 1).unwrap().with_row_stride_bytes(4).unwrap());
        (raw.header_bytes, raw.gap_bytes, raw.big_endian) = (1, 2, big_endian);
        let (values, end) = drain(Recording::open_raw(&path, &raw, &Device::cpu()).unwrap(), 3);
        assert_eq!(values, expected.map(|value: u16| f32::from(value)));
        assert_fails(end, ErrorKind::Truncated, "after 2 whole frames of 4 bytes, 1 are left");
    }
}

#[test]
#[cfg(unix)] // The file is sparse.
fn a_recording_larger_than_memory_is_read_at_its_end() {
    use std::io::{Seek, SeekFrom, Write};
    let scratch = Scratch::new();
    let path = scratch.file("m.npy", npy("|u1", "30000000, 64, 64", &[]));
    let mut file = fs::File::options().write(true).open(&path).unwrap();
    file.seek(SeekFrom::End(30_000_000 * 4096 - 1)).unwrap();
    file.write_all(&[7]).unwrap();
    let mut recording = open(&path).unwrap();
    assert_fails(recording.read(&mut [0; 4095]), ErrorKind::Mismatch, "cannot hold a frame of 4096");
    recording.seek(29_999_999);
    assert_eq!(drain(recording, 2).0.last(), Some(&7.0));
}

#[test]
fn a_compressed_movie_longer_than_its_window_is_read_in_any_order() {
    const FRAMES: usize = 150;
    const FRAME_BYTES: usize = 500 * 600;
    let pixels: Vec<u8> =
        (0..FRAMES * FRAME_BYTES).map(|index| (index / FRAME_BYTES + index % 600 / 100) as u8).collect();
    let mut compressor = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut compressor, &npy("|u1", "150, 500, 600", &pixels)).unwrap();
    let (scratch, mut packed) = (Scratch::new(), compressor.finish().unwrap());

    let (mut recording, mut buffer) =
        (open(&scratch.file("m.npy.gz", &packed)).unwrap(), vec![0; 10 * FRAME_BYTES]);
    assert_eq!(recording.frame_count(), FRAMES);
    // The later rounds have it held whole.
    for first in [0, 10, 140, 135, 2].into_iter().chain([130, 20].repeat(17)) {
        recording.seek(first);
        assert_eq!(recording.read(&mut buffer).unwrap(), 10);
        assert!(buffer == pixels[first * FRAME_BYTES..][..buffer.len()], "{first}");
    }

    let layout = RawLayout::new(FrameLayout::new(PixelFormat::U8, 16, 16).unwrap());
    assert_fails(
        Recording::open_raw(scratch.path("m.npy.gz"), &layout, &Device::cpu()),
        ErrorKind::Unsupported,
        "decompress",
    );

    let checksum = packed.len() - 6;
    packed[checksum] ^= 1;
    assert_fails(open(&scratch.file("m.npy.gz", &packed)), ErrorKind::Malformed, "damaged");
}
