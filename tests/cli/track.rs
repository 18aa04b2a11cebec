//! `beadvox track`, in x and y.

use beadvox::io::{VolumeFile, write_volume};
use beadvox::volume::Volume;

use crate::support::{Scratch, npy};

pub const BLUE: [u8; 3] = [0, 114, 178];

/// Five frames of one ROI.
pub fn single_bead() -> Scratch {
    let scratch = Scratch::new();
    scratch.record("m.npy", [5, 40, 48], |frame| vec![[22.3 + 0.4 * frame, 20.6, 3.0]]);
    scratch
}

fn pixels(scratch: &Scratch, name: &str) -> Vec<u16> {
    VolumeFile::open(scratch.path(name)).unwrap().read(&beadvox::Device::cpu()).unwrap().to_vec().unwrap()
}

#[test]
fn each_frame_is_one_roi_by_default() {
    let scratch = single_bead();
    let rows = scratch.track("m.npy");
    assert!(scratch.bytes("trace.csv").starts_with(b"frame,bead,x,y,z,status,quality\n0,0,22."));
    assert_eq!(rows.len(), 5);
    for (row, frame) in rows.iter().zip(0..) {
        assert_eq!((row.number("frame"), row.text("z"), row.text("status")), (frame.into(), "nan", "ok"));
        row.assert_near("x", 22.3 + 0.4 * f64::from(frame), 0.02);
        row.assert_near("y", 20.6, 0.02);
    }
    assert_eq!(scratch.track("m.npy --frames 2:4"), rows[2..4]);
    for options in ["--method com", "--method xcor", "--preset qtrk", "--preset qtrk --iterations 2"] {
        let other = scratch.track(&format!("m.npy {options}"));
        assert_ne!(other, rows, "{options}");
        other[2].assert_near("x", 23.1, 0.4);
    }
}

#[test]
fn the_trace_does_not_depend_on_the_format_or_the_threads() {
    let scratch = single_bead();
    let expected = scratch.track("m.npy --threads 1");
    scratch.run("volume convert m.npy m.tif");
    scratch.run("volume convert m.npy m.mrcs");
    let pixels = pixels(&scratch, "m.npy");
    scratch.file(
        "big.raw",
        [0, 0].into_iter().chain(pixels.iter().flat_map(|pixel| pixel.to_be_bytes())).collect::<Vec<_>>(),
    );
    let pack = |pair: &[u16]| [pair[0] as u8, (pair[0] >> 8 | pair[1] << 4) as u8, (pair[1] >> 4) as u8];
    scratch.file("packed.raw", pixels.chunks(2).flat_map(pack).collect::<Vec<_>>());
    std::fs::create_dir(scratch.path("frames")).unwrap();
    for (frame, number) in pixels.chunks(40 * 48).zip(8..) {
        write_volume(
            scratch.path(&format!("frames/{number}.tif")),
            &Volume::from_vec([1, 40, 48], frame.into()).unwrap(),
            None,
        )
        .unwrap();
    }
    for input in [
        "m.npy --threads 5",
        "m.tif",
        "m.mrcs",
        "frames",
        "big.raw --raw-size 48x40 --raw-format u16 --raw-big-endian --raw-header 2",
        "packed.raw --raw-size 48x40 --raw-format Mono12p",
    ] {
        assert_eq!(scratch.track(input), expected, "{input}");
    }
    for input in ["packed.raw", "m.npy"] {
        assert_eq!(scratch.track(&format!("{input} --settings trace.csv.settings.json")), expected);
    }
}

#[test]
fn signed_pixels_saturate_at_their_own_largest_value() {
    let scratch = single_bead();
    let clipped =
        pixels(&scratch, "m.npy").into_iter().map(|pixel| (15.0 * f32::from(pixel)) as i16).collect();
    write_volume(scratch.path("i16.npy"), &Volume::from_vec([5, 40, 48], clipped).unwrap(), None).unwrap();
    assert!(scratch.run("track i16.npy -o t.csv").err.contains("saturation_level=inf"));
    assert_eq!(scratch.rows("t.csv")[0].text("status"), "saturated");
    scratch.fails("allan t.csv -o allan.csv --statuses ok", 1, "not flagged");
    assert_eq!(scratch.track("i16.npy --set saturation_level=inf")[0].text("status"), "ok");
}

#[test]
fn bytes_that_are_wrongly_marked_as_signed_can_be_tracked() {
    let scratch = single_bead();
    let bytes: Vec<_> = pixels(&scratch, "m.npy").iter().map(|pixel| (pixel / 15) as u8).collect();
    scratch.file("u8.npy", npy("|u1", "5, 40, 48", &bytes));
    scratch.file("i8.npy", npy("|i1", "5, 40, 48", &bytes));
    let expected = scratch.track("u8.npy");
    assert_eq!(scratch.track("i8.npy --bytes unsigned"), expected);
    assert_eq!(scratch.track("i8.npy --settings trace.csv.settings.json"), expected);
    assert_ne!(scratch.track("i8.npy"), expected);
}

#[test]
fn rois_that_follow_need_a_calibration_of_the_whole_frame() {
    let scratch = single_bead();
    scratch.file("rois.csv", "6,4\n");
    scratch.file("gain.npy", npy("|u1", "32, 32", &[1; 32 * 32]));
    let options = "m.npy --rois rois.csv --roi-size 32 --gain gain.npy";
    scratch.track(options)[0].assert_near("x", 22.3, 0.02);
    scratch.fails(&format!("track {options} --follow -o t.csv"), 1, "whole frame");
}

#[test]
fn listed_rois_give_frame_coordinates_and_a_row_for_every_bead() {
    let scratch = Scratch::new();
    scratch.record("m.tif", [3, 400, 300], |_| vec![[41.5, 233.25, 3.0]]);
    scratch
        .file("rois.csv", "Bead;Name;Left;Top\r\n7;=cmd|\u{1b}[2J;10;200\r\n3;empty;150;20\r\n5;;900;0\r\n");
    let run =
        scratch.run("track m.tif --rois rois.csv --roi-size 64 --diagnostics --pictures p -o first.csv");
    assert!(
        run.err.contains("the ROIs of the beads 5 overhang") && run.err.contains("6 lost, 3 ok"),
        "{}",
        run.err
    );
    let rows = scratch.rows("first.csv");
    assert_eq!(
        rows[6..].iter().map(|row| [row.text("bead"), row.text("status")]).collect::<Vec<_>>(),
        [["3", "lost"], ["5", "lost"], ["7", "ok"]]
    );
    rows[8].assert_near("x", 41.5, 0.02);
    rows[8].assert_near("y", 233.25, 0.02);
    rows[8].assert_near("error_px", 0.003, 0.0029);
    assert!(scratch.share_of_colour("p/frame.png", BLUE) > 1e-3);

    assert_eq!(scratch.track("m.tif --settings first.csv.settings.json"), rows);
    assert_eq!(scratch.bytes("trace.csv.settings.json"), scratch.bytes("first.csv.settings.json"));
    assert_ne!(scratch.track("m.tif --settings first.csv.settings.json --set method=com"), rows);
}

#[test]
fn found_beads_are_followed_and_their_drift_is_subtracted() {
    let scratch = Scratch::new();
    // Bead 2, a reference, vanishes for a while and comes back far from its ROI.
    scratch.record("m.npy", [60, 200, 170], |frame| {
        let mut beads = vec![
            [40.0 + frame, 35.0 + 0.01 * frame, 3.0],
            [50.0 + frame, 100.0, 3.0],
            [30.0 + frame, 165.0, 3.0],
        ];
        beads.truncate(if (10.0..45.0).contains(&frame) { 2 } else { 3 });
        beads
    });
    let rows = scratch.track(
        "m.npy --find-beads --roi-size 48 --refind 5 --references 1,2 --save-rois rois.csv --pictures p",
    );
    assert_eq!(
        (rows.len(), rows[3 * 20 + 2].text("status"), rows[3 * 59 + 2].text("status")),
        (180, "lost", "ok")
    );
    for row in rows.iter().step_by(3) {
        row.assert_near("x", 40.0 + row.number("frame"), 0.02);
        row.assert_near("x_corrected", 40.0, 0.03);
        row.assert_near("y_corrected", 35.0 + 0.01 * row.number("frame"), 0.03);
    }
    assert!(
        ["traces", "allan"].iter().all(|name| scratch.share_of_colour(&format!("p/{name}.png"), BLUE) > 2e-4)
    );

    scratch.run("allan trace.csv -o allan.csv");
    let allan = scratch.rows("allan.csv");
    let point = allan
        .iter()
        .find(|row| ["bead", "axis", "window_frames"].map(|name| row.text(name)) == ["0", "y", "16"]);
    point.unwrap().assert_near("deviation", 0.16 / 2_f64.sqrt(), 0.005);

    let fixed = scratch.track("m.npy --rois rois.csv");
    fixed[0].assert_near("x", 40.0, 0.02);
    assert_ne!(fixed[3 * 59].text("status"), "ok");
}

#[test]
fn calibration_undoes_a_fixed_pattern() {
    let scratch = single_bead();
    let expected = scratch.track("m.npy");
    let mut random = fastrand::Rng::with_seed(1);
    let [dark, gain]: [Vec<f32>; 2] =
        [900.0, 0.9].map(|size| (0..40 * 48).map(|_| 0.5 + size * random.f32()).collect());
    let spoilt = pixels(&scratch, "m.npy")
        .into_iter()
        .zip((0..40 * 48).cycle())
        .map(|(pixel, at)| f32::from(pixel) / gain[at] + dark[at])
        .collect();
    let offset = dark.iter().map(|level| -level).collect();
    for (name, values) in
        [("spoilt.npy", spoilt), ("dark.npy", dark), ("offset.tif", offset), ("gain.npy", gain)]
    {
        let volume: Volume<f32> = Volume::from_vec([Vec::len(&values) / (40 * 48), 40, 48], values).unwrap();
        write_volume(scratch.path(name), &volume, None).unwrap();
    }
    for options in [
        "--dark dark.npy --gain gain.npy",
        "--offset offset.tif --gain gain.npy",
        "--settings trace.csv.settings.json",
    ] {
        scratch.track(&format!("spoilt.npy {options}"))[4].assert_near("x", expected[4].number("x"), 1e-4);
    }
    let again = "track spoilt.npy --settings trace.csv.settings.json -o t.csv";
    assert!(!scratch.run(again).err.contains("has changed"));
    scratch.file("gain.npy", scratch.bytes("dark.npy"));
    assert!(scratch.run(again).err.contains("gain.npy has changed"));
    scratch.fails("track m.npy --gain m.npy -o t.csv", 1, "the calibration has 5 images");
}

#[test]
fn the_debug_csv_ends_at_the_tracked_position() {
    let scratch = single_bead();
    let x = scratch.track("m.npy --preset qtrk --debug-csv inside.csv")[0].number("x");
    let inside = scratch.rows("inside.csv");
    inside[inside.len() - 2].assert_near("value", x, 1e-4);
    assert_eq!(inside[0].text("series"), "quadrant0");
}

fn assert_trace_is_that_of_the_cpu(hardware: &[&str]) {
    let scratch = crate::z_tables::two_beads();
    scratch.run("lut build stack.npy --find-beads --roi-size 64 --frames-per-plane 2 -o t.zlut");
    for options in ["", "--follow", "--gpu-path staged"] {
        let expected = scratch.track(&format!("m.npy --lut t.zlut {options}"));
        for devices in hardware {
            let rows = scratch.track(&format!("m.npy --lut t.zlut {options} {devices}"));
            assert_eq!(rows.len(), expected.len());
            for (row, expected) in rows.iter().zip(&expected) {
                ["x", "y", "z"]
                    .into_iter()
                    .for_each(|name| row.assert_near(name, expected.number(name), 1e-3));
            }
        }
    }
}

#[test]
fn one_thread_gives_the_trace_of_all() {
    assert_trace_is_that_of_the_cpu(&["--threads 1"]);
}

mod cuda {
    #[test]
    #[ignore = "needs a GPU"]
    fn the_gpu_gives_the_trace_of_the_cpu() {
        super::assert_trace_is_that_of_the_cpu(&["--device cuda", "--device cuda --also-device cuda"]);
    }
}

#[test]
fn beads_are_found_after_a_black_first_frame() {
    let scratch = Scratch::new();
    scratch.record("m.npy", [3, 64, 96], |_| vec![[50.0, 30.0, 2.0]]);
    let mut bytes = scratch.bytes("m.npy");
    bytes[128..][..2 * 64 * 96].fill(0);
    scratch.file("m.npy", bytes);
    let rows = scratch.track("m.npy --find-beads --roi-size 48");
    assert_eq!(rows[0].text("status"), "lost");
    rows[1].assert_near("x", 50.0, 0.05);
}

#[test]
fn packed_rows_of_an_odd_width_need_their_padding_named_if_the_length_fits_both() {
    let scratch = Scratch::new();
    // 17 by 16 pixels take 416 bytes with padding, and 408 without.
    scratch.file("m.raw", vec![7; 416 * 51]);
    let command = "track m.raw --raw-size 17x16 --raw-format mono12p -o t.csv";
    scratch.fails(command, 1, "--raw-stride 26");
    for (option, frames) in [("--raw-stride 26", 51), ("--raw-unpadded", 52)] {
        scratch.run(&format!("{command} {option}"));
        assert_eq!(scratch.rows("t.csv").len(), frames);
    }
}
