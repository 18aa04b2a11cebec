//! The files in `tests/data/formats` are promises: every later version must read them. Never change them.

use std::fs;
use std::path::Path;

use beadvox::io::{
    LengthUnit, ListedRoi, RoiList, TraceReader, TraceSettings, TraceWriter, VolumeFile, ZTableFile,
};
use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{Localization, PixelFormat, Preset, Settings, Status, Tracker, ZWeights};
use beadvox::{Device, ErrorKind};

use crate::support::{Scratch, assert_fails, data, shared};

fn rois() -> Vec<ListedRoi> {
    let (mut first, mut second) = (ListedRoi::new(0, 10, 200), ListedRoi::new(1, -3, 40));
    (first.name, second.clump) = ("=tether \"A\", 1".into(), true);
    vec![first, second]
}

fn qtrk(size: usize, radial_coverage: &str) -> Settings {
    let mut settings = Settings::new(size, size).with_preset(Preset::Qtrk);
    settings.set("z_radial_coverage", radial_coverage).unwrap();
    settings
}

#[test]
fn z_table_of_version_1() {
    let scratch = Scratch::new();
    ZTableFile::read(data("formats/table-v1.zlut")).unwrap().write(scratch.path("again")).unwrap();
    for path in [data("formats/table-v1.zlut"), scratch.path("again")] {
        let ZTableFile { table, rois: stored_rois, .. } = ZTableFile::read(path).unwrap();
        assert_eq!((table.settings(), table.unit(), table.focal_shift()), (&qtrk(16, "2"), "nm", 0.88));
        assert_eq!(
            (table.stage_positions(), table.ring_coverage()),
            (&[0.0, 100.0, 210.0, 290.0, 400.0][..], &[0.5; 28][..])
        );
        assert!(table.profiles().iter().copied().eq((0..140).map(|value| value as f32)));
        assert_eq!(stored_rois, rois());
    }
}

#[test]
fn z_table_of_version_2() {
    check_table_with_images("formats/table-v2.zlut");
}

#[test]
fn z_table_of_version_3() {
    check_table_with_images("formats/table-v3.zlut");
    let table = ZTableFile::read(data("formats/table-v3.zlut")).unwrap().table;
    assert!(table.bead_places()[0].is_some_and(|[x, y]| (x - 7.5).hypot(y - 7.5) < 0.01));
}

/// The sample is of a simulated `BeadShape::dark(1.2)`, in seven planes from 2 to 2.6.
fn check_table_with_images(name: &str) {
    let (scratch, sample) = (Scratch::new(), data(name));
    ZTableFile::read(&sample).unwrap().write(scratch.path("again")).unwrap();
    let pixels: Vec<f32> = Scene::new(16, 16)
        .unwrap()
        .with_bead(BeadShape::dark(1.2), [7.3, 7.9, 2.33])
        .render_noise_free(1000.0);
    let track = |path: &Path, fit_images: bool| {
        let table = ZTableFile::read(path).unwrap().table;
        assert!(table.has_images() && table.unit() == "um" && table.stage_positions().len() == 7);
        let mut tracker =
            Tracker::new(&Device::cpu(), &table.settings().clone().with_fit_images(fit_images)).unwrap();
        tracker.set_z_table(Some(&table)).unwrap();
        tracker.track_rois(&pixels).unwrap()[0]
    };
    for fit_images in [true, false] {
        let got = track(&sample, fit_images);
        assert!(
            got.status.is_ok() && (got.x - 7.3).hypot(got.y - 7.9) < 0.01 && (got.z - 2.33).abs() < 0.02,
            "{got:?}"
        );
        assert_eq!(track(&scratch.path("again"), fit_images), got);
    }
    let whole = fs::read(&sample).unwrap();
    let cut = scratch.file("cut", &whole[..whole.len() - 100]);
    assert_fails(ZTableFile::read(cut), ErrorKind::Truncated, "within the images");
}

#[test]
fn settings_of_version_1() {
    let settings = TraceSettings::read(data("formats/trace-v1.csv.settings.json")).unwrap();
    assert_eq!(settings.tracker, qtrk(16, "2").with_z_weights(ZWeights::Window));
    assert_eq!((&settings.z_table, &settings.rois), (&Some(data("formats/table-v1.zlut")), &rois()));
    assert_eq!(
        (settings.follow, settings.refind_every_frames, &settings.references[..]),
        (true, Some(100), &[1][..])
    );
    assert_eq!(settings.checksums["z_table"], "xxh64:a4a69c36ffb34d69");
    let raw = settings.raw_layout.unwrap();
    assert_eq!(
        (raw.frame.format(), raw.frame.frame_bytes(), raw.header_bytes),
        (PixelFormat::Mono12Packed, 456 * 400, 64)
    );

    let scratch = Scratch::new();
    settings.write(scratch.path("again")).unwrap();
    assert_eq!(TraceSettings::read(scratch.path("again")).unwrap(), settings);
}

#[test]
fn trace_of_version_1() {
    let scratch = Scratch::new();
    let settings = TraceSettings::read(data("formats/trace-v1.csv.settings.json")).unwrap();
    let mut good = Localization::new(0, [5000.123456, 0.5, -1234.56789], Status::OK);
    (good.quality, good.error_px, good.z_mismatch, good.iterations) = (0.987, 0.0035, 0.01, 3);
    let mut trace = TraceWriter::create(scratch.path("trace"), &settings).unwrap();
    trace.push_with_values(
        7,
        &[good, Localization::new(1, [f64::NAN; 3], Status::LOST)],
        Some([1.0, 2.0, 3.0]),
        &[],
    );
    trace.push_with_values(
        8,
        &[Localization::new(0, [0.999999, -1e-9, 1.25e-7], Status::NEAR_EDGE | Status::SATURATED)],
        None,
        &[],
    );
    trace.finish().unwrap();
    // Columns have been added at the end since, and the others are as they were.
    let [written, stored] =
        [scratch.path("trace"), data("formats/trace-v1.csv")].map(|path| fs::read_to_string(path).unwrap());
    let added: Vec<_> = written.lines().zip(stored.lines()).map(|(new, old)| new.strip_prefix(old)).collect();
    assert_eq!(added, [Some(",error_z,reason"), Some(",nan,"), Some(",nan,"), Some(",nan,")]);

    let rows: Vec<_> = TraceReader::open(data("formats/trace-v1.csv")).unwrap().map(Result::unwrap).collect();
    (good.x, good.z) = (5000.12346, -1234.5679);
    assert_eq!((rows[0].frame, rows[0].corrected), (7, Some([4999.12346, -1.5, -1237.5679])));
    // As text, the error of z, which version 1 lacks, equals itself.
    assert_eq!(format!("{:?}", rows[0].localization), format!("{good:?}"));
    assert_eq!(rows[2].localization.status, Status::NEAR_EDGE | Status::SATURATED);
}

#[test]
fn arrow_trace_of_version_1() {
    let path = data("formats/trace-v1.arrow");
    let settings = TraceSettings::read(&path).unwrap();
    assert_eq!((settings.pixel_size_nm, settings.frame_rate_hz), (Some([92.5; 2]), Some(400.0)));
    assert_eq!(settings.frame_columns, ["magnet_mm"]);
    let rows: Vec<_> = TraceReader::open(&path).unwrap().map(Result::unwrap).collect();
    assert_eq!(
        rows.iter().map(|row| row.localization.status).collect::<Vec<_>>(),
        [Status::OK, Status::LOST]
    );
    let first = rows[0];
    assert_eq!((first.frame, first.localization.x, first.localization.z), (7, 31.5, -1234.5));
    assert_eq!((first.position_nm, first.time_s), (Some([2913.75, 23.125, -1234.5]), Some(0.0175)));

    let mut newer = fs::read(path).unwrap();
    let version = newer.windows(6).position(|bytes| bytes == b"\x01\0\0\x001\0").unwrap();
    newer[version + 4] = b'2';
    assert_fails(TraceReader::open(Scratch::new().file("newer", newer)), ErrorKind::Unsupported, "version 2");
}

#[test]
fn roi_list_and_npy_geometry_of_version_1() {
    assert_eq!(
        RoiList::read(data("formats/rois-v1.csv"), None, None).unwrap(),
        RoiList::new([16, 16], rois())
    );
    let volume = crate::volumes::read::<u8>(&data("formats/geometry-v1.npy")).unwrap();
    assert_eq!((volume.spacing(), volume.origin()), ([2.0, 0.5, 0.25], [-1.0, 0.0, 1e-7]));
    assert_eq!(
        VolumeFile::open(data("formats/geometry-v1.npy")).unwrap().unit(),
        Some(LengthUnit::Nanometre)
    );
}

#[test]
fn newer_versions_and_unknown_settings_are_refused() {
    let scratch = Scratch::new();
    let mut table = fs::read(data("formats/table-v1.zlut")).unwrap();
    table[8] = 99;
    assert_fails(ZTableFile::read(scratch.file("table", table)), ErrorKind::Unsupported, "version 99");
    let text = fs::read_to_string(data("formats/trace-v1.csv.settings.json")).unwrap();
    let edited = |old, new| TraceSettings::read(scratch.file("settings", text.replace(old, new)));
    assert_fails(edited("\"version\": 1", "\"version\": 2"), ErrorKind::Unsupported, "update beadvox");
    assert_fails(edited("\"version\": 1", "\"version\": 1.0"), ErrorKind::Malformed, "whole number");
    assert_fails(edited("follow", "folow"), ErrorKind::Malformed, "unknown field `folow`");
    assert_fails(edited("\"qi\"", "\"best\""), ErrorKind::Malformed, "method: `best` is not one of");
}

#[test]
fn qtrk_tables_are_imported_with_rising_or_falling_positions() {
    let import = |settings: &Settings, positions| {
        ZTableFile::import_radialzlut(data("formats/qtrk.radialzlut"), settings, positions)
    };
    let table = import(&qtrk(16, "3"), None).unwrap().table;
    assert_eq!(
        (table.beads(), table.stage_positions(), table.profiles()[106]),
        (2, &[0.0, 1.0, 2.0, 3.0, 4.0][..], 106.0)
    );
    let table = import(&qtrk(16, "3"), Some(&[9.0, 7.0, 5.0, 2.0, 1.0])).unwrap().table;
    assert_eq!((table.stage_positions()[0], table.profiles()[106]), (1.0, 190.0));
    assert_fails(
        import(&qtrk(32, "3"), None),
        ErrorKind::Mismatch,
        "21 rings, but a ROI of 32 pixels has 45",
    );
    assert_fails(import(&qtrk(16, "3"), Some(&[1.0])), ErrorKind::Mismatch, "5 planes, but there are 1");
}

#[test]
#[ignore = "needs ../shared"]
fn shared_radialzlut_holds_the_same_numbers_as_its_npy() {
    let path = shared("tracking/data/real_luts.radialzlut");
    let table = ZTableFile::import_radialzlut(path, &qtrk(118, "2"), None).unwrap().table;
    assert_eq!((table.beads(), table.stage_positions().len(), table.rings()), (2, 150, 116));
    assert_eq!(
        table.profiles(),
        crate::volumes::read::<f32>(&shared("tracking/data/real_luts.npy")).unwrap().to_vec().unwrap()
    );
}
