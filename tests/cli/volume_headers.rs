//! What `beadvox volume` keeps of headers and values, and what it says when it cannot.

use beadvox::io::write_volume;
use beadvox::volume::Volume;
use serde_json::json;

use crate::support::{Scratch, npy};
use crate::volume_stacks::{assert_near, noise};

/// Byte offsets in an MRC header.
const STARTS: usize = 16;
const SAMPLING: usize = 28;
const CELL: usize = 40;
const SPACE_GROUP: usize = 88;
const EXTENDED_BYTES: usize = 92;
const EXTENDED_TYPE: usize = 104;
const IMOD_STAMP: usize = 152;
const ORIGIN: usize = 196;
const LABEL_COUNT: usize = 220;
const LABELS: usize = 224;

fn integers(numbers: &[i32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

fn floats(numbers: &[f32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

fn patch(bytes: &mut [u8], fields: &[(usize, Vec<u8>)]) {
    fields.iter().for_each(|(offset, field)| bytes[*offset..][..field.len()].copy_from_slice(field));
}

/// A folder with `in.mrc`: 4³ voxels of 1.5 Å, with these fields and this extended header.
fn map_with(fields: &[(usize, Vec<u8>)], extended: &[u8]) -> Scratch {
    let scratch = Scratch::new();
    scratch.map("in.mrc", [4; 3], noise(64, 1));
    let mut bytes = scratch.bytes("in.mrc");
    patch(&mut bytes, fields);
    patch(&mut bytes, &[(EXTENDED_BYTES, integers(&[extended.len() as i32]))]);
    bytes.splice(1024..1024, extended.iter().copied());
    scratch.file("in.mrc", bytes);
    scratch
}

#[track_caller]
fn assert_fields(bytes: &[u8], fields: &[(usize, Vec<u8>)]) {
    for (offset, field) in fields {
        assert_eq!(&bytes[*offset..][..field.len()], field, "at byte {offset}");
    }
}

#[test]
fn a_crystallographic_map_keeps_its_place_cell_symmetry_and_labels() {
    let symmetry = format!("{:80}{:80}", "X,Y,Z", "-X,Y+1/2,-Z").into_bytes();
    let fields = [
        (STARTS, integers(&[30, -20, 45])),
        (SAMPLING, integers(&[10, 12, 14])),
        (CELL, floats(&[15.0, 18.0, 21.0, 90.0, 94.5, 90.0])),
        (SPACE_GROUP, integers(&[4, 160])),
        (ORIGIN, floats(&[0.0; 3])),
        (LABELS, format!("{:80}", "From the beamline").into_bytes()),
    ];
    let scratch = map_with(&fields, &symmetry);
    assert!(!scratch.run("volume gaussian in.mrc out.ccp4 --sigma 1").err.contains("dropped"));
    let written = scratch.bytes("out.ccp4");
    assert_fields(&written, &fields);
    let own_label = b"Written by beadvox: gaussian".to_vec();
    assert_fields(&written, &[(LABEL_COUNT, integers(&[2])), (LABELS + 80, own_label), (1024, symmetry)]);

    scratch.run("volume pad in.mrc padded.map --margin 1,2,3");
    assert_fields(&scratch.bytes("padded.map"), &[(STARTS, integers(&[27, -22, 44])), fields[2].clone()]);
    let said = scratch.run("volume transform in.mrc turned.map --euler 0,0,30").err;
    assert!(said.contains("space group 4") && said.contains("extended header was dropped"), "{said}");
    assert_fields(&scratch.bytes("turned.map"), &[(SPACE_GROUP, integers(&[1, 0])), fields[0].clone()]);
    let said = scratch.run("volume convert in.mrc out.npy").err;
    assert!(said.contains("labels, extended header, space group, cell angles"), "{said}");
}

#[test]
fn records_of_sections_are_kept_while_the_sections_are() {
    let records = floats(&[-60.0, -20.0, 20.0, 60.0]);
    let fields = [(EXTENDED_TYPE, b"SERI".to_vec()), (128, integers(&[4 | 1 << 16]))];
    let scratch = map_with(&fields, &records);
    scratch.run("volume transform in.mrc out.st --stack --euler 0,0,85");
    assert_fields(&scratch.bytes("out.st"), &[fields[0].clone(), fields[1].clone(), (1024, records)]);
    assert!(scratch.run("volume pad in.mrc out.mrc --margin 1").err.contains("sections of the input"));
    assert_fields(&scratch.bytes("out.mrc"), &[(EXTENDED_BYTES, integers(&[0]))]);
}

#[test]
fn a_full_list_of_labels_loses_its_second() {
    let labels = (0..10).flat_map(|index| format!("{:80}", format!("step {index}")).into_bytes()).collect();
    let scratch = map_with(&[(LABEL_COUNT, integers(&[10])), (LABELS, labels)], &[]);
    assert!(scratch.run("volume convert in.mrc out.mrc").err.contains("step 1"));
    let expected = [(0, "step 0"), (1, "step 2"), (9, "Written by beadvox")];
    assert_fields(
        &scratch.bytes("out.mrc"),
        &expected.map(|(index, text)| (LABELS + 80 * index, text.into())),
    );
}

#[test]
fn the_origin_has_its_true_sign_and_is_written_as_it_was_read() {
    let origin = (ORIGIN, floats(&[3.0, 6.0, 9.0]));
    let imod = |flags| (IMOD_STAMP, [&b"IMOD"[..], &integers(&[flags])].concat());
    for (other, sign) in [((STARTS, integers(&[1, 2, 3])), 1.0), (imod(1), -1.0), (imod(5), 1.0)] {
        let fields = [origin.clone(), other];
        let scratch = map_with(&fields, &[]);
        scratch.run("volume convert in.mrc out.mrc");
        assert_fields(&scratch.bytes("out.mrc"), &fields);
        assert_eq!(scratch.volume("out.mrc").origin(), [9.0 * sign, 6.0 * sign, 3.0 * sign]);
    }
    assert_eq!(
        map_with(&[(208, floats(&[9.0, 3.0, 6.0]))], &[]).volume("in.mrc").origin(),
        [-9.0, -6.0, -3.0]
    );
    map_with(&[(12, integers(&[0])), imod(16)], &[]).fails("volume stats in.mrc", 1, "4-bit");
}

#[test]
fn an_unknown_spacing_stays_unknown_and_is_asked_for() {
    let scratch = map_with(&[(CELL, floats(&[0.0; 3]))], &[]);
    for files in ["in.mrc a.npy", "a.npy b.tif", "b.tif c.nii", "c.nii d.mrc"] {
        scratch.run(&format!("volume convert {files}"));
    }
    assert_eq!(scratch.json("volume stats d.mrc --json")["spacing_known"], json!([false, false, false]));
    assert!(scratch.run("volume stats d.mrc").out.contains("unknown, unknown, unknown"));
    scratch.fails("volume lowpass in.mrc out.mrc --wavelength 8", 1, "give --spacing");
    scratch.run("volume lowpass in.mrc out.mrc --wavelength 8 --spacing 2");
    assert_fields(&scratch.bytes("out.mrc"), &[(CELL, floats(&[8.0; 3]))]);
}

#[test]
fn a_spacing_is_found_wherever_an_mrc_file_states_it() {
    assert_eq!(map_with(&[(SAMPLING, integers(&[0; 3]))], &[]).volume("in.mrc").spacing(), [1.5; 3]);
    let mut record = vec![0; 768];
    patch(&mut record, &[(156, 2e-10_f64.to_le_bytes().into()), (164, 3e-10_f64.to_le_bytes().into())]);
    let scratch = map_with(&[(CELL, floats(&[0.0; 3])), (EXTENDED_TYPE, b"FEI1".into())], &record);
    assert_eq!(scratch.volume("in.mrc").spacing(), [1.0, 3.0, 2.0]);
}

/// A TIFF of one row of `u16`, with pixels per centimetre.
fn tiff(description: &str, per_centimetre: u32, pixels: &[u16]) -> Vec<u8> {
    use tiff::encoder::{Rational, TiffEncoder, colortype::Gray16};
    let mut bytes = std::io::Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut bytes).unwrap();
    let mut image = encoder.new_image::<Gray16>(pixels.len() as u32, 1).unwrap();
    image.encoder().write_tag(tiff::tags::Tag::ImageDescription, description).unwrap();
    image.resolution(tiff::tags::ResolutionUnit::Centimeter, Rational { n: per_centimetre, d: 1 });
    image.write_data(pixels).unwrap();
    bytes.into_inner()
}

#[test]
fn a_tiff_gives_its_calibration_and_its_resolution() {
    let scratch = Scratch::new();
    for (calibration, dtype, values) in [
        ("cf=0\nc0=-32768.0\nc1=1.0", "int16", [-1000.0, 400.0]),
        ("cf=0\nc0=-1.5\nc1=0.5", "float32", [15882.5, 16582.5]),
        ("cf=1\nc0=0\nc1=1\nc2=1", "uint16", [31768.0, 33168.0]),
    ] {
        scratch.file("a.tif", tiff(&format!("ImageJ=1.54f\n{calibration}\n"), 1, &[31768, 33168]));
        assert_eq!(scratch.voxels("a.tif"), values);
        let run = scratch.run("volume stats a.tif");
        assert!(
            run.out.contains(dtype) && run.err.contains("calibration") == (dtype == "uint16"),
            "{calibration}"
        );
    }
    scratch.file("a.tif", tiff("a scan", 400, &[1, 2]));
    assert!(scratch.run("volume stats a.tif").out.contains("unknown, 25.0, 25.0"));
}

#[test]
fn no_value_changes_without_a_word() {
    let scratch = Scratch::new();
    scratch.file("u.npy", npy("<u2", "1, 1, 2", &[1, 0, 2, 0]));
    for border in ["-1000", "0.5", "nan", "65536"] {
        scratch.fails(
            &format!("volume pad u.npy o.npy --margin 1 --border {border}"),
            1,
            "cannot hold the border",
        );
    }
    assert!(scratch.run("volume pad u.npy o.npy --margin 1 --border edge-mean").err.contains("rounded"));
    scratch.fails("volume transform u.npy o.npy --border 1e60", 1, "cannot hold the border");
    for (value, is_rounded) in [(1 << 24, false), ((1 << 24) + 1, true)] {
        write_volume(scratch.path("i.npy"), &Volume::from_vec([1, 1, 2], vec![0, value]).unwrap(), None)
            .unwrap();
        for command in ["transform --nearest", "convert --dtype float32", "gaussian --sigma 1"] {
            let said = scratch.run(&format!("volume {command} i.npy o.npy")).err;
            assert_eq!(said.contains("16777217.0 becomes 16777216.0"), is_rounded, "{command}: {said}");
        }
    }
}

/// Byte offsets in a NIfTI header.
const QFORM_CODE: usize = 252;
const QUATERNION: usize = 256;
const SFORM: usize = 280;

/// 2×3×4 `i16`s from 0 up, with i along the scanner's y, j along its -x, and k along its -z.
fn nifti(changes: &[(usize, Vec<u8>)]) -> Vec<u8> {
    let shorts = |numbers: &[i16]| numbers.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<_>>();
    let mut bytes = [vec![0; 352], shorts(&Vec::from_iter(0..24))].concat();
    let fields = [
        (0, integers(&[348])),
        (40, shorts(&[3, 4, 3, 2, 1, 1, 1, 1])),
        (70, shorts(&[4, 16])),
        (76, floats(&[-1.0, 0.5, 2.0, 3.0])),
        (108, floats(&[352.0, 2.0, -1024.0])),
        (123, vec![2]),
        (QFORM_CODE, shorts(&[1, 2])),
        (QUATERNION, floats(&[0.0, 0.0, 0.5_f32.sqrt(), 10.0, 20.0, 30.0])),
        (SFORM, floats(&[0.0, -2.0, 0.0, 10.0, 0.5, 0.0, 0.0, 20.0, 0.0, 0.0, -3.0, 30.0])),
        (344, b"n+1\0".into()),
    ];
    patch(&mut bytes, &fields);
    patch(&mut bytes, changes);
    bytes
}

#[test]
fn nifti_is_calibrated_and_keeps_its_orientation() {
    let scratch = Scratch::new();
    scratch.file("in.nii", nifti(&[]));
    let stats = scratch.json("volume stats in.nii --json");
    let expected =
        json!({"shape": [2, 3, 4], "spacing": [3.0, 2.0, 0.5], "unit": "mm", "min": -1024.0, "max": -978.0});
    assert!(expected.as_object().unwrap().iter().all(|(key, value)| stats[key] == *value), "{stats}");
    for _ in 0..2 {
        scratch.run("volume convert in.nii packed.nii.gz");
    }
    assert_eq!(scratch.json("volume stats packed.nii.gz --json"), stats);
    scratch.run("volume pad packed.nii.gz out.nii --margin 1,2,4");
    let written = scratch.bytes("out.nii");
    let numbers = |offset: usize, count: usize| {
        bytemuck::pod_collect_to_vec::<u8, f32>(&written[offset..][..4 * count])
    };
    assert_near(&numbers(QUATERNION, 6), &[0.0, 0.0, 0.5_f32.sqrt(), 14.0, 18.0, 33.0], 1e-5, "qform");
    assert_eq!(numbers(SFORM, 12), [0.0, -2.0, 0.0, 14.0, 0.5, 0.0, 0.0, 18.0, 0.0, 0.0, -3.0, 33.0]);
    assert_fields(&written, &[(76, floats(&[-1.0, 0.5, 2.0, 3.0])), (QFORM_CODE, vec![1, 0, 2, 0])]);
    assert!(scratch.run("volume convert in.nii out.mrc").err.contains("orientation"));

    for (change, words) in [
        ((40, vec![4, 0, 2, 0, 3, 0, 2, 0, 2, 0]), "time point"),
        ((70, vec![128, 0]), "datatype 128"),
        ((344, b"ni1".into()), ".hdr"),
        ((108, floats(&[1e9])), "truncated"),
        ((108, floats(&[f32::NAN])), "at byte NaN"),
    ] {
        scratch.file("bad.nii", nifti(&[change]));
        scratch.fails("volume stats bad.nii", 1, words);
    }
}

#[test]
fn nifti_of_another_orientation_is_not_paired_by_index() {
    let scratch = Scratch::new();
    let with_sform = |rows: [f32; 12]| nifti(&[(SFORM, floats(&rows))]);
    scratch.file("ras.nii", with_sform([0.5, 0.0, 0.0, 0.0, 0.0, 2.0, 0.0, 0.0, 0.0, 0.0, 3.0, 0.0]));
    scratch.file("las.nii", with_sform([-0.5, 0.0, 0.0, 0.0, 0.0, 2.0, 0.0, 0.0, 0.0, 0.0, 3.0, 0.0]));
    scratch.file("lps.nii", with_sform([-0.5, 0.0, 0.0, 0.0, 0.0, -2.0, 0.0, 0.0, 0.0, 0.0, 3.0, 0.0]));
    scratch.file("tilted.nii", with_sform([0.48, -0.56, 0.0, 0.0, 0.14, 1.92, 0.0, 0.0, 0.0, 0.0, 3.0, 0.0]));
    scratch.file("sheared.nii", with_sform([0.5, 0.0, 0.0, 0.0, 0.0, 2.0, 1.0, 0.0, 0.0, 0.0, 3.0, 0.0]));
    scratch.fails("volume math ras.nii out.nii --add lps.nii", 1, "along LPS");
    scratch.fails("volume math ras.nii out.nii --add tilted.nii", 1, "16.3°");
    scratch.run("volume math ras.nii out.nii --add tilted.nii --by-index");
    // Only the first column of the one lies within the other.
    scratch.run("volume resample las.nii out.nii --like ras.nii --border 0");
    let (stored, onto) = (scratch.voxels("las.nii"), scratch.voxels("out.nii"));
    assert!(onto.chunks(4).zip(stored.chunks(4)).all(|(onto, stored)| onto == [stored[0], 0.0, 0.0, 0.0]));
    scratch.run("volume math ras.nii sum.nii --add out.nii");
    assert!(!scratch.run("volume math las.nii out.nii --add las.nii").err.contains("warning"));
    assert!(scratch.run("volume stats sheared.nii").err.contains("sheared"));
}

#[test]
fn the_timing_of_slices_is_kept_while_the_slices_are() {
    let timing = [(74, vec![1, 0]), (120, vec![2, 0, 3]), (132, floats(&[0.05]))];
    let scratch = Scratch::new();
    scratch.file("in.nii", nifti(&timing));
    scratch.run("volume gaussian in.nii out.nii --sigma 1");
    assert_fields(&scratch.bytes("out.nii"), &timing);
    assert!(scratch.run("volume pad in.nii out.nii --margin 1").err.contains("timing of the slices"));
}

#[test]
fn a_spacing_that_is_known_in_part_is_not_passed_off_as_whole() {
    let scratch = map_with(&[(CELL, floats(&[0.4, 0.4, 0.0]))], &[]);
    assert!(scratch.run("volume fsc in.mrc in.mrc -o fsc.csv").err.contains("partly unknown"));
    assert_eq!(scratch.rows("fsc.csv")[1].number("frequency"), 2.5);
    assert!(
        scratch.run("volume lowpass in.mrc out.mrc --cutoff 1").err.contains("[0.1, 0.1, 0.1] is assumed")
    );
    assert!(scratch.run("volume project in.mrc out.mrcs --tilts 0:30:30").err.contains("partly unknown"));
    assert!(scratch.run("volume convert in.mrc out.nii").err.contains("spacing is unknown"));
}

#[test]
fn a_stack_that_would_pass_for_a_volume_is_named() {
    let scratch = map_with(&[(SAMPLING, integers(&[4, 4, 2])), (SPACE_GROUP, integers(&[401]))], &[]);
    assert!(scratch.run("volume stats in.mrc").err.contains("stack of volumes of 2 slices"));
    scratch.run("volume gaussian in.mrc out.mrc --sigma 1 --stack");
    assert_eq!(scratch.json("volume stats out.mrc --json")["stack"], true);
}
