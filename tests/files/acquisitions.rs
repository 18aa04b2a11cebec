//! Recordings as microscopes and cameras save them: in parts, in colour, packed, or cut short by a kill.

use std::fs;
use std::path::Path;

use beadvox::io::{RawLayout, Recording, Selection, VolumeFile};
use beadvox::tracking::{FrameLayout, PixelFormat};
use beadvox::{Device, ErrorKind, Result};

use crate::recordings::drain;
use crate::support::{Scratch, assert_fails, data};
use crate::volumes::read;

const ASCII: u16 = 2;
const LONG: u16 = 4;
const RATIONAL: u16 = 5;

/// A TIFF file of 4x2 images of one value each, in which each directory comes before its pixels.
#[derive(Default)]
struct Tiff {
    values: Vec<u8>,
    descriptions: Vec<String>,
    pixels_per_centimetre: Option<u32>,
    /// Micro-Manager's channel, slice, time point and position of each image.
    index: Vec<[u32; 4]>,
    /// Whether the last directory points to reserved zeros.
    is_killed: bool,
}

impl Tiff {
    fn of(values: &[u8], descriptions: &[&str]) -> Self {
        Self {
            values: values.into(),
            descriptions: descriptions.iter().map(|&text| text.into()).collect(),
            ..Self::default()
        }
    }

    fn bytes(&self) -> Vec<u8> {
        let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
        let index_mark = if self.index.is_empty() { 0 } else { 54_773_648 };
        let mut file =
            [&b"II*\0"[..], &words(&[0, index_mark, 16, 3_453_623, 0]), &vec![0; 20 * self.index.len()]]
                .concat();
        let mut shared = vec![(256, LONG, 1, 4), (257, LONG, 1, 2), (258, LONG, 1, 8), (279, LONG, 1, 8)];
        for text in &self.descriptions {
            shared.push((270, ASCII, text.len() as u32 + 1, file.len() as u32));
            file.extend(text.bytes().chain([0]));
        }
        if let Some(pixels) = self.pixels_per_centimetre {
            shared.extend([
                (282, RATIONAL, 1, file.len() as u32),
                (283, RATIONAL, 1, file.len() as u32),
                (296, LONG, 1, 3),
            ]);
            file.extend(words(&[pixels, 1]));
        }
        let mut link = 4;
        for (page, &value) in self.values.iter().enumerate() {
            let offset = words(&[file.len() as u32]);
            file[link..][..4].copy_from_slice(&offset);
            if let Some(place) = self.index.get(page) {
                file[24 + 20 * page..][..20].copy_from_slice(&[words(place), offset].concat());
            }
            link = file.len() + 2 + 12 * (shared.len() + 1);
            file.extend((shared.len() as u16 + 1).to_le_bytes());
            for (tag, kind, count, field) in shared.iter().copied().chain([(273, LONG, 1, link as u32 + 4)]) {
                file.extend(words(&[tag | u32::from(kind) << 16, count, field]));
            }
            file.extend([0; 4].into_iter().chain([value; 8]));
        }
        if self.is_killed {
            let end = words(&[file.len() as u32]);
            file[link..][..4].copy_from_slice(&end);
            file.extend([0; 500]);
        }
        file
    }
}

fn open(path: &Path, position: Option<usize>, channel: Option<usize>) -> Result<Recording> {
    Recording::open_selected(
        path,
        Selection::default().with_position(position).with_channel(channel),
        &Device::cpu(),
    )
}

/// The first pixel of each frame, and all that is said about the recording.
fn frames(path: &Path, position: Option<usize>, channel: Option<usize>) -> (Vec<u8>, String) {
    let recording = open(path, position, channel).unwrap();
    let (layout, warnings) = (recording.layout(), recording.warnings().join("\n"));
    let (values, end) = drain(recording, 3);
    let firsts = values.iter().step_by(layout.width() * layout.height()).map(|&value| value as u8).collect();
    (firsts, warnings + &end.err().map_or(String::new(), |error| error.to_string()))
}

#[track_caller]
fn assert_frames((values, said): (Vec<u8>, String), expected: &[u8], words: &str) {
    assert_eq!(values, expected, "{said}");
    assert!(said.contains(words) && said.is_empty() == words.is_empty(), "expected `{words}`: {said}");
}

fn ome(uuid: &str, images: &[(&str, &str)]) -> String {
    let image =
        |(attributes, runs): &(&str, &str)| format!("<Image><Pixels {attributes}>{runs}</Pixels></Image>");
    format!("<?xml version='1.0'?><OME UUID='{uuid}'>{}</OME>", images.iter().map(image).collect::<String>())
}

#[test]
fn tiles_in_lzw_and_packed_samples_are_exact() {
    let sparse = read::<u16>(&data("files/sparse_tiles_lzw.tif")).unwrap().to_vec().unwrap();
    assert_eq!(sparse, read::<u16>(&data("files/sparse_tiles.npy.gz")).unwrap().to_vec().unwrap());
    for (name, bits) in
        [("packed_12_bits.tif", 12), ("packed_10_bits_tiled.tif", 10), ("packed_4_bits.tif", 4)]
    {
        let recording = open(&data("files").join(name), None, None).unwrap();
        assert_eq!(recording.highest_value(), Some((1 << bits) - 1));
        let expected: Vec<_> = (0..2 * 5 * 19).map(|index| (index * 397 % (1 << bits)) as f32).collect();
        assert_eq!(drain(recording, 1).0, expected, "{name}");
    }
}

#[test]
fn a_killed_acquisition_gives_its_whole_frames() {
    let scratch = Scratch::new();
    for values in [&[1, 2, 3][..], &[1, 2, 3, 0]] {
        let killed = Tiff { is_killed: true, ..Tiff::of(values, &[]) };
        assert_frames(
            frames(&scratch.file("m.tif", killed.bytes()), None, None),
            &[1, 2, 3],
            "after 3 whole images",
        );
    }
}

#[test]
fn a_part_of_a_split_recording_gives_its_own_frames_and_their_folder_all() {
    let scratch = Scratch::new();
    let part = |name, values| {
        scratch.file(name, Tiff::of(values, &["ImageJ=1.5\nimages=6\nchannels=2\nframes=3\n"]).bytes())
    };
    assert_frames(
        frames(&part("f/m.tif", &[1, 11, 2]), None, Some(0)),
        &[1, 2],
        "counts 6 images, but there are 3",
    );
    part("f/m_1.tif", &[12, 3, 13]);
    assert_frames(frames(&scratch.path("f"), None, Some(1)), &[11, 12, 13], "");
    assert_frames(frames(&data("files/part_of_2000.tif"), None, None), &[0, 1, 2, 3], "counts 2000 images");

    scratch.file("g/run9.tif", Tiff::of(&[1, 2], &[]).bytes());
    scratch.file("g/run10.tif", Tiff::of(&[3, 4], &[]).bytes());
    assert_frames(
        frames(&scratch.path("g"), None, None),
        &[1, 2, 3, 4],
        "do not say that they belong together",
    );
}

#[test]
fn ome_gives_the_order_the_positions_and_the_channels() {
    let scratch = Scratch::new();
    let file = |values, images| scratch.file("m.ome.tif", Tiff::of(values, &[&ome("a", images)]).bytes());
    let runs = "<TiffData IFD='0' FirstT='2'/><Plane/><TiffData IFD='1' PlaneCount='2'/>";
    let shuffled = [("SizeT='3' TimeIncrement='2' TimeIncrementUnit='ms'", runs)];
    let path = file(&[3, 1, 2], &shuffled);
    assert_frames(frames(&path, None, None), &[1, 2, 3], "");
    assert_eq!(read::<u8>(&path).unwrap().to_vec().unwrap()[..9], [1, 1, 1, 1, 1, 1, 1, 1, 2]);
    assert_eq!(open(&path, None, None).unwrap().frame_rate_hz(), Some(500.0));
    assert_frames(frames(&file(&[3, 1, 2, 4], &shuffled), None, None), &[3, 1, 2, 4], "does not fit");

    let two = [
        ("DimensionOrder='XYCZT' SizeC='2' SizeT='2'", ""),
        ("DimensionOrder='XYTZC' SizeC='2' SizeT='2'", ""),
    ];
    let path = file(&[1, 11, 2, 12, 21, 22, 31, 32], &two);
    assert_frames(frames(&path, None, Some(0)), &[1, 2], "positions 0 to 1, which are not one movie");
    assert_frames(frames(&path, Some(1), None), &[21, 22], "channels 0 to 1, which are not one movie");
    assert_frames(frames(&path, Some(0), Some(1)), &[11, 12], "");
    assert_frames(frames(&path, Some(1), Some(1)), &[31, 32], "");
    assert_fails(open(&path, Some(2), None), ErrorKind::InvalidSetting, "no position 2");
    assert_fails(open(&data("files/u8.npy"), None, Some(1)), ErrorKind::InvalidSetting, "no channel 1");
    let volume = VolumeFile::open(&path).unwrap();
    assert!(volume.shape()[0] == 8 && volume.warnings()[0].contains("2 positions, 2 channels"));
}

#[test]
fn a_data_set_of_micro_manager_is_read_in_order_with_its_pixel_size() {
    let scratch = Scratch::new();
    let name =
        |part: u8| if part == 0 { "a_MMStack.ome.tif".into() } else { format!("a_MMStack_{part}.ome.tif") };
    let run = |part: u8| {
        let file = format!("<UUID FileName='{}'>{part}</UUID>", name(part));
        format!("<TiffData IFD='0' FirstT='{}' PlaneCount='2'>{file}</TiffData>", 2 * part)
    };
    for part in 0..12 {
        let xml = match part {
            0 => ome(
                "0",
                &[(
                    "SizeT='24' PhysicalSizeX='0.1' PhysicalSizeY='0.1'",
                    &(0..12).map(run).collect::<String>(),
                )],
            ),
            _ => format!("<OME><BinaryOnly MetadataFile='{}' UUID='0'/></OME>", name(0)),
        };
        let tiff = Tiff::of(&[2 * part, 2 * part + 1], &[&xml, "ImageJ=1.51\nunit=um\n"]);
        scratch.file(
            &format!("f/{}", name(part)),
            Tiff { pixels_per_centimetre: Some(100_000), ..tiff }.bytes(),
        );
    }
    assert_frames(frames(&scratch.path("f"), None, None), &Vec::from_iter(0..24), "");
    assert_frames(frames(&scratch.path("f").join(name(3)), None, None), &[6, 7], "give a folder");
    let alone = scratch.file("alone.tif", fs::read(scratch.path("f").join(name(3))).unwrap());
    for path in [scratch.path("f"), scratch.path("f").join(name(3)), alone] {
        let [width, height] = open(&path, None, None).unwrap().pixel_size_nm().unwrap();
        assert!((width - 100.0).abs() < 1e-9 && width == height, "{path:?}: {width}");
    }
    fs::remove_file(scratch.path("f").join(name(1))).unwrap();
    assert_eq!(open(&scratch.path("f"), None, None).unwrap().frame_number(2), 4);
}

#[test]
fn stage_positions_of_micro_manager_are_told_by_its_index_or_its_names() {
    let scratch = Scratch::new();
    let index = vec![[0, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0], [0, 0, 1, 1]];
    let path =
        scratch.file("m.tif", Tiff { index, is_killed: true, ..Tiff::of(&[1, 11, 2, 12], &[]) }.bytes());
    assert_frames(frames(&path, Some(1), None), &[11, 12], "truncated");

    for (label, values) in [("Pos9", [1, 2]), ("Pos9_1", [3, 4]), ("Pos10", [11, 12]), ("Pos10_1", [13, 14])]
    {
        scratch.file(&format!("f/a_MMStack_{label}.ome.tif"), Tiff::of(&values, &[]).bytes());
    }
    assert_frames(frames(&scratch.path("f"), None, None), &[1, 2, 3, 4], "not one movie");
    assert_frames(frames(&scratch.path("f"), Some(1), None), &[11, 12, 13, 14], "");

    for (channel, time) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let name = format!("g/img_channel00{channel}_position000_time00{time}_z000.tif");
        scratch.file(&name, Tiff::of(&[10 * channel + time], &[]).bytes());
    }
    assert_frames(frames(&scratch.path("g"), None, Some(1)), &[10, 11], "");
}

#[test]
fn numbers_in_names_sort_by_value() {
    for names in [
        &["z_0.75", "z_1", "z_1.25", "z_1.5"][..],
        &["z_-1.0", "z_-0.5", "z_0.0", "z_0.5"],
        &["z-1", "z0", "z1"],
        &["z-2", "z-1", "z+0", "z+1"],
        &["2026-03-31T23-59-58", "2026-03-31T23-59-59", "2026-04-01T00-00-00"],
        &["120058", "120059", "120100", "120101"],
        &["z_-300", "z_-200", "z_-100"],
        &["-0.3", "-0.2", "-0.1"],
        &["z -0.3", "z -0.2", "z -0.1"],
        &["2024-05-1", "2024-05-2"],
        &["z_0.1", "z_0.2", "z_0.30000000000000004", "z_0.4"],
        &["z_1,25", "z_1,5", "z_1,75"],
        &["run1.8", "run1.9", "run1.10", "run1.11"],
        &["frame-9", "frame-10", "frame-11"],
        &["pos1", "pos2", "pos3"],
        &["20240503120000000009", "20240503120000000010"],
    ] {
        let scratch = Scratch::new();
        for (name, value) in names.iter().zip(0..) {
            scratch.file(&format!("{name}.tif"), Tiff::of(&[value], &[]).bytes());
        }
        assert_frames(frames(&scratch.path(""), None, None), &Vec::from_iter(0..names.len() as u8), "");
    }
}

#[test]
fn a_doubtful_order_is_refused_until_it_is_listed() {
    for (names, words) in [
        (&["z-800", "z-700", "z-600"][..], "minus sign"),
        (&["z-3", "z-2", "z-1"], "minus sign"),
        (&["31-03_23-59", "01-04_00-00", "01-04_00-01"], "several numbers"),
        (&["235959_0", "000000_1", "000001_2"], "several numbers"),
        (&["235959", "000000", "000001"], "started again"),
        (&["f1", "f01", "f2"], "the same numbers"),
    ] {
        let scratch = Scratch::new();
        for (name, value) in names.iter().zip(0..) {
            scratch.file(&format!("{name}.tif"), Tiff::of(&[value], &[]).bytes());
        }
        assert_fails(open(&scratch.path(""), None, None), ErrorKind::InvalidInput, words);
        let lines: Vec<_> = names.iter().map(|name| format!("\"C:\\data\\{name}.TIF\"\r\n\r\n")).collect();
        scratch.file("order.txt", format!("\u{feff}My stack\r\n{}", lines.concat()));
        assert_frames(frames(&scratch.path(""), None, None), &[0, 1, 2], "");
        scratch.file("order.txt", lines.concat() + "other.tif");
        assert_fails(open(&scratch.path(""), None, None), ErrorKind::Malformed, "no image \"other.tif\"");
    }
}

#[test]
fn parts_with_a_gap_of_unknown_length_are_refused() {
    let scratch = Scratch::new();
    for name in ["a_MMStack.ome.tif", "a_MMStack_2.ome.tif"] {
        scratch.file(name, Tiff::of(&[1, 2], &[]).bytes());
    }
    assert_fails(
        open(&scratch.path(""), None, None),
        ErrorKind::InvalidInput,
        "before a_MMStack_2.ome.tif is missing",
    );
}

#[test]
fn ndtiff_has_its_axes_in_an_index() {
    let (scratch, name) = (Scratch::new(), "run_NDTiffStack.tif");
    let mut tiff = Tiff::of(&[1, 11, 2, 12, 4, 14], &[]).bytes();
    tiff[8..12].copy_from_slice(&483_729_u32.to_le_bytes());
    let path = scratch.file(name, tiff);
    assert_fails(open(&path, None, None), ErrorKind::Malformed, "NDTiff.index");
    let counted = |text: &str| [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat();
    let entry = |(time, channel)| {
        [counted(&format!(r#"{{"time":{time},"channel":"{channel}"}}"#)), counted(name), vec![0; 32]].concat()
    };
    let axes = [-1, 0, 2].into_iter().flat_map(|time| [(time, "GFP"), (time, "BF")]);
    scratch.file("NDTiff.index", axes.flat_map(entry).collect::<Vec<_>>());
    assert_frames(frames(&scratch.path(""), None, None), &[1, 2, 4], "channels 0 to 1");
    assert_frames(frames(&path, None, Some(1)), &[11, 12, 14], "lacks 1 frame");
}

#[test]
fn an_axis_that_ome_folds_into_the_time_gives_channels() {
    let xml = "<OME><Image><Pixels SizeT='4'/><AnnotationRef ID='A:1'/></Image><StructuredAnnotations>\
               <CommentAnnotation ID='A:0'><Value>text</Value></CommentAnnotation><XMLAnnotation ID='A:1'><Value><Modulo>\
               <ModuloAlongT Type='lambda' Start='0' End='1'/></Modulo></Value></XMLAnnotation></StructuredAnnotations></OME>";
    let scratch = Scratch::new();
    let path = scratch.file("m.ome.tif", Tiff::of(&[1, 11, 2, 12], &[xml]).bytes());
    assert_frames(frames(&path, None, Some(1)), &[11, 12], "");
}

#[test]
fn each_image_of_ome_has_its_own_size() {
    let scratch = Scratch::new();
    let mut bytes = Tiff::of(&[1, 2, 9], &[&ome("a", &[("SizeT='2'", ""), ("SizeT='1'", "")])]).bytes();
    let width_entry = [0, 1, 4, 0, 1, 0, 0, 0, 4];
    let last_width = bytes.windows(9).rposition(|entry| entry == width_entry).unwrap() + 8;
    bytes[last_width] = 2;
    let path = scratch.file("m.ome.tif", bytes);
    assert_frames(frames(&path, None, None), &[1, 2], "also has images of 2x2");
    assert_frames(frames(&path, Some(1), None), &[9], "");
}

#[test]
fn colours_are_read_as_grey_or_by_channel() {
    let scratch = Scratch::new();
    for (name, tolerance) in [("colour.png", 0), ("colour.tif", 0), ("colour.jpg", 1)] {
        let bytes = fs::read(data("files").join(name)).unwrap();
        let folder = name.replace('.', "_");
        (1..=2).for_each(|number| drop(scratch.file(&format!("{folder}/{number}{name}"), &bytes)));
        for (channel, expected) in [(None, 124), (Some(0), 200), (Some(1), 100), (Some(2), 50)] {
            let (values, said) = frames(&scratch.path(&folder), None, channel);
            let are_right =
                values.len() == 2 && values.iter().all(|value| value.abs_diff(expected) <= tolerance);
            assert!(are_right && said.is_empty(), "{name}, {channel:?}: {values:?} {said}");
        }
        assert_fails(open(&scratch.path(&folder), None, Some(4)), ErrorKind::InvalidSetting, "2 for blue");
    }
    scratch.file("colour_png/preview.jpg", "not a frame");
    assert_frames(frames(&scratch.path("colour_png"), None, None), &[124, 124], "");
}

#[test]
fn a_jpeg_gives_the_pixels_of_another_decoder_and_is_never_completed() {
    let found = read::<f32>(&data("files/grey.jpg")).unwrap().to_vec().unwrap();
    let expected = read::<f32>(&data("files/grey_jpg.npy")).unwrap().to_vec().unwrap();
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1.0));
    let bytes = fs::read(data("files/grey.jpg")).unwrap();
    assert_fails(
        read::<f32>(&Scratch::new().file("cut.jpg", &bytes[..bytes.len() - 9])),
        ErrorKind::Truncated,
        "within",
    );
}

#[test]
fn what_a_file_says_of_its_values_is_used_or_named() {
    assert_eq!(
        read::<i16>(&data("files/imagej_signed.tif")).unwrap().to_vec().unwrap(),
        [-32768, -1000, 0, 32767]
    );
    let scratch = Scratch::new();
    let path = scratch.file("m.tif", Tiff::of(&[4], &["ImageJ=1.5\ncf=0\nc0=-1.5\nc1=0.25\n"]).bytes());
    assert_eq!(read::<f32>(&path).unwrap().to_vec().unwrap(), [-0.5; 8]);
    assert_frames(frames(&path, None, None), &[4], "without the calibration");
    for (name, words) in [("white_is_zero.tif", "0 as white"), ("palette_lzw.tif", "palette")] {
        assert!(frames(&data("files").join(name), None, None).1.contains(words));
    }
    for (pixels, expected) in [(50_000, Some([200.0; 2])), (118, None)] {
        let path = scratch
            .file("m.tif", Tiff { pixels_per_centimetre: Some(pixels), ..Tiff::of(&[4], &[]) }.bytes());
        assert_eq!(
            open(&path, None, None).unwrap().pixel_size_nm().map(|size| size.map(f64::round)),
            expected
        );
    }
}

#[test]
fn packed_rows_of_an_odd_width_need_no_padding() {
    let pixels: Vec<u32> = (0..9).map(|index| 0x123 + 0x1a7 * index).collect();
    for format in [PixelFormat::Mono12p, PixelFormat::Mono12Packed] {
        let pack = |pair: &[u32]| {
            let (first, second) = (pair[0], pair.get(1).copied().unwrap_or(0));
            let word = match format {
                PixelFormat::Mono12p => first | second << 12,
                _ => first >> 4 | (first & 15) << 8 | second << 12,
            };
            word.to_le_bytes()[..pair.len() + 1].to_vec()
        };
        let frame: Vec<_> = pixels.chunks(2).flat_map(pack).collect();
        let mut raw = RawLayout::new(FrameLayout::new(format, 3, 3).unwrap());
        raw.unpadded_rows = true;
        let recording =
            Recording::open_raw(Scratch::new().file("m.raw", frame.repeat(2)), &raw, &Device::cpu());
        let (values, end) = drain(recording.unwrap(), 2);
        assert!(
            end.is_ok() && values.into_iter().eq(pixels.repeat(2).into_iter().map(|pixel| pixel as f32)),
            "{format:?}"
        );
    }
}

#[test]
fn tifffile_names_its_channels() {
    let scratch = Scratch::new();
    for (shape, axes, values) in
        [("3, 2", "TCYX", [1, 11, 2, 12, 3, 13]), ("2, 3", "CTYX", [1, 2, 3, 11, 12, 13])]
    {
        let description = format!(r#"{{"shape": [{shape}, 2, 4], "axes": "{axes}"}}"#);
        let path = scratch.file("m.tif", Tiff::of(&values, &[&description]).bytes());
        assert_frames(frames(&path, None, None), &[1, 2, 3], "not one movie");
        assert_frames(frames(&path, None, Some(1)), &[11, 12, 13], "");
        // Another program has saved one channel, with the old description.
        let path = scratch.file("m.tif", Tiff::of(&[1, 2, 3], &[&description]).bytes());
        assert_frames(frames(&path, None, None), &[1, 2, 3], "");
    }
}

#[test]
fn each_position_of_ome_has_its_own_pixel_size_and_times() {
    let scratch = Scratch::new();
    let stamps = |last| {
        format!("<Plane TheT='0' DeltaT='0'/><Plane TheT='1' DeltaT='1'/><Plane TheT='2' DeltaT='{last}'/>")
    };
    let images = [
        ("SizeT='3' PhysicalSizeX='0.5' PhysicalSizeY='0.5'", &*stamps(2.1)),
        ("SizeT='3' PhysicalSizeX='0.25' PhysicalSizeY='0.25'", &*stamps(4.0)),
    ];
    let path = scratch.file("m.ome.tif", Tiff::of(&[1, 2, 3, 4, 5, 6], &[&ome("a", &images)]).bytes());
    let size_nm = |position| open(&path, Some(position), None).unwrap().pixel_size_nm().unwrap()[0].round();
    assert_eq!([size_nm(0), size_nm(1)], [500.0, 250.0]);
    assert_frames(frames(&path, Some(0), None), &[1, 2, 3], "");
    assert_eq!(open(&path, Some(1), None).unwrap().frame_times_s().unwrap(), [0.0, 1.0, 4.0]);
}

#[test]
fn images_before_a_cut_description_are_kept() {
    let description = ome("a", &[("SizeT='3'", "")]);
    let mut bytes = Tiff::of(&[1, 2, 3], &[&description]).bytes();
    let entry = bytes.windows(4).position(|start| start == [14, 1, ASCII as u8, 0]).unwrap();
    let end = bytes.len() as u32;
    bytes[entry + 8..][..4].copy_from_slice(&end.to_le_bytes());
    bytes.extend(&description.as_bytes()[..20]);
    let scratch = Scratch::new();
    assert_frames(
        frames(&scratch.file("m.ome.tif", bytes), None, None),
        &[1, 2, 3],
        "description is cut short",
    );
}
