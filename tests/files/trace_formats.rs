//! Traces in every format give the same rows.

use std::fs;
use std::path::Path;

use beadvox::ErrorKind;
use beadvox::io::{TraceConverter, TraceFormat, TraceReader, TraceRow, TraceSettings, TraceWriter};
use beadvox::tracking::{Localization, Settings, Status};

use crate::support::{Scratch, assert_fails, data};

fn read(path: impl AsRef<Path>) -> (Vec<TraceRow>, Vec<String>) {
    let mut reader = TraceReader::open(path).unwrap();
    (reader.by_ref().map(Result::unwrap).collect(), reader.warnings().into())
}

/// As text, NaN equals itself.
fn rows_as_text(path: impl AsRef<Path>) -> String {
    let (rows, warnings) = read(path);
    assert!(!rows.is_empty() && warnings.is_empty(), "{warnings:?}");
    format!("{rows:?}")
}

fn settings_in(z_unit: &str) -> TraceSettings {
    let mut settings = TraceSettings::new(Settings::new(32, 32));
    settings.z_unit = Some(z_unit.into());
    settings
}

/// Tethered beads all over a large frame.
fn write_tethers(path: &Path, settings: &TraceSettings, beads: u32, frames: u64) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut trace = TraceWriter::create(path, settings).unwrap();
    for frame in 0..frames {
        let row = |bead: u32| {
            let anchor = [100.0 * f64::from(bead % 40), 70.0 * f64::from(bead / 40), 3000.0];
            let position = [0, 1, 2].map(|axis| anchor[axis] + [2.0, 2.0, 100.0][axis] * random.f64());
            let status = if random.u8(..) == 0 { Status::NEAR_EDGE | Status::SATURATED } else { Status::OK };
            let mut row = Localization::new(bead, position, status);
            row.quality = 0.95 + 0.04 * random.f32();
            row
        };
        trace.push_with_values(frame, &(0..beads).map(row).collect::<Vec<_>>(), Some([0.5, 0.25, 1.0]), &[]);
        trace.flush().unwrap();
    }
    trace.finish().unwrap();
}

#[test]
fn arrow_takes_half_the_room_and_keeps_every_digit() {
    let (scratch, settings) = (Scratch::new(), settings_in("nm"));
    let [csv, arrow, converted, back] =
        ["t.csv", "t.arrow", "c.arrow", "b.csv"].map(|name| scratch.path(name));
    write_tethers(&csv, &settings, 1000, 20);
    write_tethers(&arrow, &settings, 1000, 20);
    TraceConverter::new().convert(&csv, &converted).unwrap();
    let size_bytes = |path| fs::metadata(path).unwrap().len();
    assert!(2 * size_bytes(&arrow).max(size_bytes(&converted)) <= size_bytes(&csv));

    let (from_csv, from_arrow) = (read(&csv).0, read(&arrow).0);
    assert_eq!(from_arrow.len(), 20_000);
    for (text, binary) in from_csv.iter().zip(&from_arrow) {
        let (frames, [text, binary]) = ((text.frame, binary.frame), [text.localization, binary.localization]);
        assert_eq!((frames.0, text.bead, text.status), (frames.1, binary.bead, binary.status));
        assert!((text.x - binary.x).abs() < 1e-5 && (text.z - binary.z).abs() < 1e-4);
    }

    fs::remove_file(TraceSettings::path_beside(&converted)).unwrap();
    assert_eq!(TraceSettings::read(&converted).unwrap(), settings);
    TraceConverter::new().convert(&converted, &back).unwrap();
    assert_eq!(rows_as_text(&back), rows_as_text(&csv));
    assert_eq!(TraceSettings::of_trace(&back).unwrap(), Some(settings));
}

#[test]
fn arrow_from_polars_is_read_too() {
    assert_eq!(rows_as_text(data("formats/polars.arrow")), rows_as_text(data("formats/trace-v1.arrow")));
}

#[test]
fn an_arrow_trace_cut_anywhere_keeps_its_whole_batches() {
    let scratch = Scratch::new();
    let mut trace = TraceWriter::create(scratch.path("t.arrow"), &settings_in("nm")).unwrap();
    let rows: Vec<_> = (0..1 << 16).map(|bead| Localization::new(bead, [1.0; 3], Status::OK)).collect();
    let mut ends = Vec::new();
    for frame in 0..2 {
        trace.push_with_values(frame, &rows, None, &[]);
        trace.flush().unwrap();
        ends.push(fs::metadata(trace.partial_path().unwrap()).unwrap().len() as usize);
    }
    let killed = fs::read(trace.partial_path().unwrap()).unwrap();
    for (length, batches) in
        [(ends[0] - 1, 0), (ends[0], 1), (ends[0] + 6, 1), (ends[0] + 40, 1), (ends[1] - 1, 1)]
    {
        let (found, warnings) = read(scratch.file("cut", &killed[..length]));
        assert!(found.len() == batches * rows.len() && warnings[0].contains("unfinished"), "{length}");
    }
    trace.push_with_values(2, &rows[..5], None, &[]);
    drop(trace);
    let (found, warnings) = read(scratch.path("t.arrow.partial"));
    assert_eq!((found.len(), warnings.len()), (2 * rows.len() + 5, 0));
}

#[test]
fn nanometres_and_seconds_follow_the_other_columns_in_any_unit() {
    let scratch = Scratch::new();
    for (unit, unit_nm) in [("nm", 1.0), ("um", 1e3), ("mm", 1e6), ("m", 1e9)] {
        let mut settings = settings_in(unit);
        settings.references = vec![0];
        settings.pixel_size_nm = Some([92.5, 0.125]);
        settings.frame_rate_hz = Some(400.0);
        settings.frame_columns = vec!["=magnet, mm".into()];
        for (name, z_nm) in [("t.csv", 20_000_000.37), ("t.csv", 9_000_000.37), ("t.arrow", 20_000_000.37)] {
            let mut trace = TraceWriter::create(scratch.path(name), &settings).unwrap();
            let row = Localization::new(0, [10.0, 20.00004, z_nm / unit_nm], Status::OK);
            trace.push_with_values(3, &[row], Some([1.0, 0.0, 100.0 / unit_nm]), &[1.5e-9]);
            trace.finish().unwrap();
            let row = read(scratch.path(name)).0[0];
            let ([x, y, z], corrected) = (row.position_nm.unwrap(), row.corrected_nm.unwrap());
            assert_eq!((x, corrected[0], row.time_s), (925.0, 832.5, Some(0.0075)));
            assert!((y - 2.500005).abs() < 1e-6, "{y}");
            assert!(
                (z - z_nm).abs() < 0.006 && (corrected[2] + 100.0 - z_nm).abs() < 0.006,
                "{unit}: {row:?}"
            );
            assert!((row.localization.z * unit_nm - z_nm).abs() < 0.06, "{unit}: {row:?}");
        }
        let text = fs::read_to_string(scratch.path("t.csv")).unwrap();
        let added = "x_nm,y_nm,z_nm,x_corrected_nm,y_corrected_nm,z_corrected_nm,time_s,\"'=magnet, mm\"\n";
        assert!(text.contains(&format!("z_corrected,{added}")) && text.ends_with(",1.5e-9\n"), "{text}");
    }

    let mut settings = settings_in("planes");
    settings.pixel_size_nm = Some([100.0; 2]);
    write_tethers(&scratch.path("t.csv"), &settings, 1, 1);
    assert!(fs::read_to_string(scratch.path("t.csv")).unwrap().contains("quality,x_nm,y_nm\n"));
    settings.frame_columns = vec!["X".into()];
    assert_fails(TraceWriter::create(scratch.path("t.csv"), &settings), ErrorKind::InvalidSetting, "\"X\"");
}

const CLEAN: &str =
    "frame,bead,x,y,z,status,quality\n999,0,31.5,1234.25,nan,ok,0.98\n1000,0,0.125,7,-2.5e-7,lost,0.75\n";

#[test]
fn a_trace_that_a_spreadsheet_saved_reads_like_a_clean_one() {
    let scratch = Scratch::new();
    let german = CLEAN.replace(',', ";").replace('.', ",");
    let quoted = |line: &str| format!("\"{}\"\r\n", line.replace(';', "\",\""));
    let utf16 = format!("\u{feff}{}", CLEAN.replace(',', "\t").replace('\n', "\r\n"));
    let variants: [Vec<u8>; 11] = [
        german.clone().into(),
        format!("sep=;\n{}", german.replace("1234", "1.234").replace("1000", "1.000")).into(),
        german.lines().map(quoted).collect::<String>().into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.trim_end().into(),
        format!("\u{feff}Run 7,,\n\n{},,,,,,\n", CLEAN.to_uppercase()).into(),
        CLEAN.replace('\n', ",,\r\n\r\n").replace("nan", "").into(),
        CLEAN.replace("nan", "#NUM!").replace(',', ", ").into(),
        CLEAN.replace("frame", ",frame").replace("999", "0,999.0").replace("1000", "1,1000.0").into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        CLEAN.lines().flat_map(|line| [line.as_bytes(), b",\xb5m\n"].concat()).collect(),
    ];
    let expected = rows_as_text(scratch.file("clean", CLEAN));
    for bytes in variants {
        assert_eq!(
            rows_as_text(scratch.file("saved", &bytes)),
            expected,
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
    // A spreadsheet with another decimal mark has taken the points for marks of thousands.
    let spoilt = scratch.file("spoilt", CLEAN.replace(',', ";").replace("31.5", "3.150.000"));
    assert!(TraceReader::open(spoilt).unwrap().any(|row| row.is_err()));
}

#[test]
fn a_cut_last_row_is_not_taken_for_whole() {
    let scratch = Scratch::new();
    let last_row = CLEAN.trim_end().rfind('\n').unwrap() + 1;
    for length in last_row + 1..CLEAN.len() - 1 {
        for padding in ["", "\0\0\0"] {
            let (rows, warnings) = read(scratch.file("cut", CLEAN[..length].to_owned() + padding));
            assert!(rows.len() == 1 && warnings[0].contains("line 3"), "{length}: {warnings:?}");
        }
    }
    // Times have no fixed number of decimals, so the row above is no measure.
    let start = "frame,bead,x,y,time_s\n39,0,1,1,0.0975\n40,0,1,1,0.1\n41,0,1,1,";
    for (time, rows) in [("0", 2), ("0.1", 2), ("0.102", 2), ("0.1025", 3)] {
        assert_eq!(read(scratch.file("cut", format!("{start}{time}"))).0.len(), rows, "{time}");
    }
}

#[test]
fn columns_of_other_programs_keep_their_values() {
    let scratch = Scratch::new();
    let text = "frame,bead,x,y,stamp,sample,remark\n0,0,1.5,1.5,1700000000000000001,007,none\n\
                1,0,1.5,1.5,1700000000000000003,007,none\n";
    let [arrow, back] = ["t.arrow", "back.csv"].map(|name| scratch.path(name));
    TraceConverter::new().convert(scratch.file("t.csv", text), &arrow).unwrap();
    TraceConverter::new().convert(&arrow, &back).unwrap();
    assert_eq!(fs::read_to_string(&back).unwrap(), text);

    // Under another name, our iterations are a foreign column of 64-bit integers.
    let text = "frame,bead,x,y,iterations\n0,0,1.5,1.5,1700000000000000001\n";
    TraceConverter::new().convert(scratch.file("t.csv", text), &arrow).unwrap();
    let mut bytes = fs::read(&arrow).unwrap();
    let name = bytes.windows(10).position(|name| name == b"iterations").unwrap();
    bytes[name..][..10].copy_from_slice(b"time_stamp");
    let warnings = TraceConverter::new().convert(scratch.file("t.arrow", bytes), &back).unwrap().warnings;
    assert!(warnings[0].contains("beyond 2⁵³"), "{warnings:?}");
}

#[test]
fn qtrks_error_flags_are_not_passed_over_in_silence() {
    let (scratch, binary) = (Scratch::new(), data("formats/qtrk-v3.bin"));
    assert!(read(&binary).1[0].contains("error_flags"));
    let warnings = TraceConverter::new().convert(&binary, scratch.path("t.txt")).unwrap().warnings;
    assert!(
        warnings[0].contains("error_flags, image_mean") && warnings[1].contains("flagged"),
        "{warnings:?}"
    );
}

#[test]
fn qtrks_traces_give_their_values_as_stored() {
    let scratch = Scratch::new();
    let as_csv = |input: &Path| {
        let converted = TraceConverter::new().convert(input, scratch.path("t.csv")).unwrap();
        (fs::read_to_string(scratch.path("t.csv")).unwrap(), converted.warnings)
    };
    let first_rows = |input: &Path| as_csv(input).0.lines().take(3).collect::<Vec<_>>().join("\n");
    let lines = [
        ["frame,bead,x,y,z,time,Magnet pos,Turns", ",error_flags", ",image_mean"],
        ["0,0,0.1,0.2,0.3,12.5,1.5,-2.0", ",0", ",100.5"],
        ["0,1,1.1,1.2,1.3,12.5,1.5,-2.0", ",1", ",101.5"],
    ];
    for version in 1..=3 {
        let expected = lines.map(|parts| parts[..version].concat()).join("\n");
        assert_eq!(first_rows(&data(&format!("formats/qtrk-v{version}.bin"))), expected);
    }
    let binary = fs::read(data("formats/qtrk-v3.bin")).unwrap();
    let second_name = binary.windows(5).position(|bytes| bytes == b"Turns").unwrap();
    let clashing = [&binary[..second_name], b"Frame", &binary[second_name + 5..]].concat();
    assert!(as_csv(&scratch.file("clashing.bin", clashing)).0.contains("Magnet pos,Frame_2,"));
    let faulty = [&binary[..8], &binary[12..16], &1234_u32.to_le_bytes(), &binary[16..]].concat();
    assert_eq!(as_csv(&scratch.file("faulty.bin", faulty)), as_csv(&data("formats/qtrk-v3.bin")));
    let (cut, warnings) = as_csv(&scratch.file("cut.bin", &binary[..binary.len() - 1]));
    assert!(cut.lines().count() == 1 + 2 * 2 && warnings[0].contains("cut short"));
    assert_eq!(
        first_rows(&data("formats/qtrk.txt")),
        "frame,bead,x,y,z,time,info_1,info_2\n0,0,0.1,0.2,0.3,12.5,1.5,-2.0\n0,1,1.1,1.2,1.3,12.5,1.5,-2.0"
    );
    let from_windows =
        scratch.file("w.txt", "0\t0.000000\t1.5\t2.5\t-1.#IND000\t\r\n1\t1.000000\t1.5\t2.5\t3.");
    let (rows, warnings) = read(from_windows);
    assert!(rows.len() == 1 && rows[0].localization.z.is_nan() && warnings[0].contains("line 2"));
}

#[test]
fn qtrks_traces_come_back_byte_for_byte() {
    let scratch = Scratch::new();
    for between in ["t.csv", "t.arrow"] {
        for (original, copy) in [("qtrk-v3.bin", "copy.bin"), ("qtrk.txt", "copy.txt")] {
            let original = data("formats").join(original);
            TraceConverter::new().convert(&original, scratch.path(between)).unwrap();
            let converted = TraceConverter::new().convert(scratch.path(between), scratch.path(copy)).unwrap();
            assert_eq!((converted.rows, converted.warnings.len()), (6, 0));
            assert_eq!(fs::read(scratch.path(copy)).unwrap(), fs::read(original).unwrap());
        }
        assert_eq!(
            fs::read(scratch.path("copy_motors.txt")).unwrap(),
            fs::read(data("formats/qtrk_motors.txt")).unwrap()
        );
    }
}

#[test]
fn no_log_of_the_motors_is_replaced() {
    let (scratch, log) = (Scratch::new(), fs::read(data("formats/qtrk_motors.txt")).unwrap());
    let trace = scratch.file("a.txt", fs::read(data("formats/qtrk.txt")).unwrap());
    let logs = ["a_motors.txt", "b_motors.txt"].map(|name| scratch.file(name, &log));
    let converter = TraceConverter::new().with_frames(0..1).with_format(TraceFormat::QtrkText);
    for output in ["a.dat", "a_motors.txt", "b.txt"] {
        assert_fails(
            converter.convert(&trace, scratch.path(output)),
            ErrorKind::InvalidSetting,
            "choose another name",
        );
    }
    assert!(logs.iter().all(|path| fs::read(path).unwrap() == log));
}

#[test]
fn beads_and_frames_are_picked_and_losses_are_named() {
    let (scratch, mut settings) = (Scratch::new(), settings_in("nm"));
    settings.references = vec![0];
    settings.frame_rate_hz = Some(50.0);
    let [trace, picked] = ["t.arrow", "picked"].map(|name| scratch.path(name));
    write_tethers(&trace, &settings, 5, 10);
    let converter = TraceConverter::new().with_beads([3, 1]).with_frames(2..4);
    assert_eq!(converter.convert(&trace, &picked).unwrap().rows, 4);
    let keys: Vec<_> = read(&picked).0.iter().map(|row| (row.frame, row.localization.bead)).collect();
    assert_eq!(keys, [(2, 1), (2, 3), (3, 1), (3, 3)]);

    let warnings = converter.with_format(TraceFormat::QtrkText).convert(&trace, &picked).unwrap().warnings;
    assert!(warnings[0].contains("x_corrected") && warnings[1].contains("number the beads"), "{warnings:?}");
    let text = fs::read_to_string(&picked).unwrap();
    assert!(text.starts_with("2\t40.000000\t10") && !TraceSettings::path_beside(&picked).exists());

    let refused = |converter: TraceConverter, input: &Path, kind, words| {
        assert_fails(converter.with_format(TraceFormat::QtrkText).convert(input, &picked), kind, words);
        assert_eq!(fs::read_to_string(&picked).unwrap(), text);
    };
    refused(TraceConverter::new().with_beads([1, 5]), &trace, ErrorKind::InvalidSetting, "no bead 5");
    refused(TraceConverter::new().with_frames(10..20), &trace, ErrorKind::InvalidSetting, "no row");
    refused(TraceConverter::new(), &picked, ErrorKind::InvalidSetting, "would overwrite the input");
    let ragged = scratch.file("ragged", "frame,bead,x,y\n0,0,1,1\n0,1,1,1\n1,0,1,1\n2,0,1,1\n");
    refused(TraceConverter::new(), &ragged, ErrorKind::InvalidInput, "frame 1 has other beads");
}
