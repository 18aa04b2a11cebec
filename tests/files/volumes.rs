//! Reading and writing volumes.

use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use beadvox::io::{LengthUnit, SampleType, VolumeFile, write_volume};
use beadvox::volume::{Complex32, Scalar, Volume};
use beadvox::{Device, ErrorKind, Result};

use crate::support::{Scratch, assert_fails, data, npy};

/// What `tests/data/files/make.py` writes, with the stored types.
pub const SAMPLES: [(&str, &str); 18] = [
    ("u8.npy", "uint8"),
    ("big_endian_i64.npy", "int64"),
    ("fortran_u16.npy", "uint16"),
    ("f16_one_channel.npy", "float16"),
    ("plain_u16.tif", "uint16"),
    ("big_endian_bigtiff_f32.tif", "float32"),
    ("tiled_deflate_i16.tif", "int16"),
    ("white_is_zero.tif", "uint8"),
    ("planar.tif", "uint8"),
    ("one_directory.tif", "uint8"),
    ("imagej_one_directory.tif", "uint16"),
    ("spaced.ome.tif", "uint8"),
    ("palette_lzw.tif", "uint8"),
    ("grey_as_rgb_packbits.tif", "uint8"),
    ("big_endian_i16.mrc", "int16"),
    ("f32.mrc.gz", "float32"),
    ("i8.mrc.bz2", "int8"),
    ("frames", "uint16"),
];

pub fn sample_values() -> Vec<f32> {
    (0..3 * 5 * 18).map(|index| (index % 101) as f32).collect()
}

pub fn read<T: Scalar>(path: &Path) -> Result<Volume<T>> {
    VolumeFile::open(path)?.read(&Device::cpu())
}

/// A little-endian MRC file with these 32-bit words changed.
fn mrc(shape: [i32; 3], mode: i32, words: &[(usize, i32)], voxels: &[u8]) -> Vec<u8> {
    let mut header = [0; 256];
    header[..4].copy_from_slice(&[shape[2], shape[1], shape[0], mode]);
    header[16..19].copy_from_slice(&[1, 2, 3]);
    words.iter().for_each(|&(index, word)| header[index] = word);
    header.iter().flat_map(|word| word.to_le_bytes()).chain(voxels.iter().copied()).collect()
}

#[test]
fn every_sample_gives_the_same_voxels() {
    for (name, dtype) in SAMPLES {
        let file = VolumeFile::open(data("files").join(name)).unwrap();
        assert_eq!((file.shape(), file.sample_type().to_string()), ([3, 5, 18], dtype.into()), "{name}");
        assert_eq!(file.read::<f32>(&Device::cpu()).unwrap().to_vec().unwrap(), sample_values(), "{name}");
    }
}

#[test]
fn spacing_and_unit_come_from_each_kind_of_metadata() {
    for (name, spacing, unit) in [
        ("imagej_one_directory.tif", [1.5, 0.5, 0.25], Some(LengthUnit::Micrometre)),
        ("spaced.ome.tif", [1.5, 0.5, 0.25], Some(LengthUnit::Micrometre)),
        ("f32.mrc.gz", [15000.0, 5000.0, 2500.0], Some(LengthUnit::Angstrom)),
        ("plain_u16.tif", [1.0; 3], None),
    ] {
        let path = data("files").join(name);
        let found = (read::<f32>(&path).unwrap().spacing(), VolumeFile::open(&path).unwrap().unit());
        assert_eq!(found, (spacing, unit), "{name}");
    }
}

fn assert_round_trips<T: Scalar + PartialEq + std::fmt::Debug>(value: fn(u8) -> T) {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(1));
    for name in ["v.mrc", "v.TIF", "v.npy"].repeat(8) {
        let shape = [(); 3].map(|()| random.usize(1..7));
        let values = (0..shape.iter().product()).map(|_: usize| value(random.u8(..128))).collect();
        let mut volume = Volume::from_vec(shape, values).unwrap();
        volume.set_spacing([(); 3].map(|()| 10_f64.powf(random.f64() * 6.0 - 3.0))).unwrap();
        volume.set_origin([(); 3].map(|()| random.f64() * 200.0 - 100.0)).unwrap();
        let part = volume.view_box([0, 0, shape[2] / 2], [shape[0], shape[1], shape[2].div_ceil(2)]).unwrap();
        write_volume(scratch.path(name), &part, Some(LengthUnit::Angstrom)).unwrap();

        let back = read::<T>(&scratch.path(name)).unwrap();
        assert_eq!((back.shape(), back.to_vec().unwrap()), (part.shape(), part.to_vec().unwrap()), "{name}");
        let (written, found) =
            ([part.spacing(), part.origin()].concat(), [back.spacing(), back.origin()].concat());
        assert!(
            written.iter().zip(&found).all(|(a, b)| (a / b - 1.0).abs() < 3e-7),
            "{name}: {written:?} {found:?}"
        );
        assert_eq!(VolumeFile::open(scratch.path(name)).unwrap().unit(), Some(LengthUnit::Angstrom));
    }
}

#[test]
fn every_type_keeps_its_voxels_and_geometry_in_every_format() {
    assert_round_trips(|value| value * 2);
    assert_round_trips(|value| -(value as i8));
    assert_round_trips(|value| u16::from(value) * 500);
    assert_round_trips(|value| i16::from(value) * -250);
    assert_round_trips(|value| u32::from(value) << 24);
    assert_round_trips(|value| -i32::from(value) << 24);
    assert_round_trips(|value| f32::from(value) / 7.0);
    assert_round_trips(|value| f64::from(value) / 8.0);
    assert_round_trips(|value| Complex32::new(f32::from(value), -0.1));
}

#[test]
fn mrcs_is_marked_as_a_stack_of_images() {
    let (scratch, mut volume) = (Scratch::new(), Volume::from_vec([3, 2, 2], vec![1.0_f32; 12]).unwrap());
    volume.set_spacing([1.5, 2.0, 2.0]).unwrap();
    for (name, depth_and_space_group) in [("v.mrc", [3, 1]), ("v.mrcs", [1, 0])] {
        write_volume(scratch.path(name), &volume, None).unwrap();
        let bytes = std::fs::read(scratch.path(name)).unwrap();
        assert_eq!([bytes[36], bytes[88]], depth_and_space_group);
        assert_eq!(read::<f32>(&scratch.path(name)).unwrap().spacing(), volume.spacing());
    }
}

#[test]
fn mrc_lengths_are_converted_to_angstrom() {
    let path = Scratch::new();
    let volume = read::<u16>(&data("files/imagej_one_directory.tif")).unwrap();
    write_volume(path.path("v.mrc"), &volume, Some(LengthUnit::Micrometre)).unwrap();
    assert_eq!(read::<u16>(&path.path("v.mrc")).unwrap().spacing(), [15000.0, 5000.0, 2500.0]);
}

#[test]
fn no_value_is_changed_silently() {
    let scratch = Scratch::new();
    let volume = Volume::from_vec([1, 1, 2], vec![1, (1 << 24) + 1_i32]).unwrap();
    assert_fails(
        write_volume(scratch.path("v.mrc"), &volume, None),
        ErrorKind::Unsupported,
        "round the value 16777217",
    );
    assert_fails(
        write_volume(scratch.path("v.jpg"), &volume, None),
        ErrorKind::Unsupported,
        ".mrc, .tif or .npy",
    );
    assert!(scratch.names().is_empty());
    write_volume(scratch.path("v.npy"), &volume, None).unwrap();
    assert_fails(
        read::<u16>(&scratch.path("v.npy")),
        ErrorKind::InvalidInput,
        "uint16 cannot hold the value 16777217",
    );
}

#[test]
fn all_six_axis_orders_of_mrc_are_applied() {
    let scratch = Scratch::new();
    let [length, place] = [[0, 2, 3, 4], [0, 1, 2, 6]];
    for [c, r, s] in [[1, 2, 3], [1, 3, 2], [2, 1, 3], [2, 3, 1], [3, 1, 2], [3, 2, 1]] {
        let along = |axis: usize| (0..length[axis]).map(move |index| index * place[axis]);
        let stored =
            along(s).flat_map(|s| along(r).flat_map(move |r| along(c).map(move |c| (s + r + c) as u8)));
        let one = 1_f32.to_bits() as i32;
        let cell = [(7, 1), (8, 1), (9, 1), (10, one), (11, one), (12, one)];
        let axes = [c, r, s].map(|axis| axis as i32);
        let order = (0..3).flat_map(|i| [(16 + i, axes[i]), (4 + i, 10 * axes[i])]);
        let words: Vec<_> = order.chain(cell).collect();
        let file = mrc([length[s], length[r], length[c]], 0, &words, &stored.collect::<Vec<_>>());
        let volume = read::<u8>(&scratch.file("v.map", file)).unwrap();
        assert_eq!((volume.shape(), volume.origin()), ([4, 3, 2], [30.0, 20.0, 10.0]));
        assert_eq!(volume.to_vec().unwrap(), Vec::from_iter(0..24));
    }
}

#[test]
fn mrc_bytes_are_signed_unless_imod_says_otherwise() {
    let scratch = Scratch::new();
    let imod = (38, 1_146_047_817);
    let (signed, unsigned) = ([-128, -127], [128, 129]);
    for (words, overruled, expected) in [
        (&[][..], None, signed),
        (&[imod], None, unsigned),
        (&[imod, (39, 1)], None, signed),
        (&[], Some(false), unsigned),
        (&[imod], Some(true), signed),
    ] {
        let mut file =
            VolumeFile::open(scratch.file("v.mrc", mrc([1, 1, 2], 0, words, &[0x80, 0x81]))).unwrap();
        if let Some(signed) = overruled {
            file = file.with_signed_bytes(signed);
        }
        assert_eq!(file.read::<i16>(&Device::cpu()).unwrap().to_vec().unwrap(), expected);
    }
}

#[test]
fn big_endian_mrc_bytes_without_a_stamp_are_read() {
    let mut file = mrc([1, 1, 2], 0, &[], &[5, 6]);
    file[..1024].chunks_mut(4).for_each(<[u8]>::reverse);
    assert_eq!(read::<u8>(&Scratch::new().file("volume", file)).unwrap().to_vec().unwrap(), [5, 6]);
}

#[test]
fn a_tomogram_of_2_9_gb_is_read_to_its_last_voxel() {
    let scratch = Scratch::new();
    let path = scratch.file("big.mrc", mrc([500, 1440, 1022], 2, &[], &[]));
    let mut file = std::fs::File::options().write(true).open(&path).unwrap();
    file.seek(SeekFrom::Start(1024 + 4 * (500 * 1440 * 1022 - 1))).unwrap();
    file.write_all(&7_f32.to_le_bytes()).unwrap();
    assert_eq!(VolumeFile::open(&path).unwrap().sample_type(), SampleType::F32);
    let volume = read::<u8>(&path).unwrap();
    assert_eq!((volume.shape(), volume.as_slice().unwrap().last()), ([500, 1440, 1022], Some(&7)));
}

#[test]
fn bad_files_are_refused_by_name_when_opened() {
    use ErrorKind::*;
    let scratch = Scratch::new();
    let gzip = |bytes: Vec<u8>| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        encoder.write_all(&bytes).unwrap();
        encoder.finish().unwrap()
    };
    let mut flipped = gzip(mrc([1, 1, 4], 0, &[], &[1; 4]));
    flipped[500] ^= 1;
    let mut circular = std::fs::read(data("files/planar.tif")).unwrap();
    let link = 10 + 12 * usize::from(circular[8]);
    circular[link] = 8;
    for (name, content, kind, words) in [
        ("a.mrc", vec![], Truncated, "a.mrc: the file is empty"),
        ("a.mrc", vec![1; 500], Truncated, "within its MRC header"),
        (
            "a.mrc",
            mrc([9000, 9000, 9000], 2, &[], &[0; 64]),
            Truncated,
            "promises 9000 images of 9000x9000 float32",
        ),
        ("a.mrc", mrc([1, 1, 1], 2, &[(23, 1 << 20)], &[0; 4]), Truncated, "it holds 0"),
        ("a.mrc", mrc([1, -1, 1], 2, &[], &[]), Malformed, "the size 1x-1x1"),
        ("a.mrc", mrc([1, 1 << 20, 1 << 20], 2, &[], &[]), LimitExceeded, "exceeds the limits"),
        ("a.mrc", mrc([1, 1, 3], 101, &[], &[0x21, 3]), Unsupported, "4-bit packed"),
        ("a.mrc", mrc([1, 1, 1], 77, &[], &[0; 4]), Malformed, "unknown mode 77"),
        ("a.mrc.gz", gzip(mrc([9000, 9000, 9000], 2, &[], &[])), LimitExceeded, "decompress it first"),
        ("a.mrc.gz", gzip(mrc([2000, 2000, 2000], 2, &[], &[])), Truncated, "it holds 0"),
        ("a.mrc.gz", flipped, Malformed, "compressed data is damaged"),
        ("a.npy", npy("<f4", "18446744073709551615, 9, 9", &[]), LimitExceeded, "exceeds the limits"),
        ("a.npy", npy("<f4", "1000000000000L, 9L, 9L", &[]), Truncated, "it holds 0"),
        ("a.npy", npy("<f4", &"(".repeat(500), &[]), Unsupported, "records"),
        (
            "a.mov",
            b"\0\0\0\x14ftypqt  ".to_vec(),
            Unsupported,
            "QuickTime or MP4 video, which beadvox does not read; convert",
        ),
        ("a.npy", npy("<f4", "0, 9, 9", &[]), InvalidInput, "no voxels"),
        ("a.npy", npy("|u1", "2, 2, 2, 2", &[0; 16]), Unsupported, "(2,2,2,2)"),
        ("a.npy", npy("|O", "1, 1", &[0; 8]), Unsupported, "dtype |O"),
        ("a.tif", circular, Malformed, "runs in a circle"),
        (
            "a.txt",
            b"frame,bead,x,y\n".repeat(99),
            Unsupported,
            "not an NPY, TIFF, PNG, JPEG, MRC or NIfTI file",
        ),
    ] {
        assert_fails(VolumeFile::open(scratch.file(name, content)), kind, words);
    }
    assert_fails(VolumeFile::open(scratch.path("absent.mrc")), Io, "absent.mrc");
}
