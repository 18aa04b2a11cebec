//! Traces in nanometres and seconds, in Arrow, and on their way into analysis.

use std::fmt::Write;

use crate::support::Scratch;
use crate::track::single_bead;

#[test]
fn scales_and_values_of_frames_reach_the_trace_and_its_analysis() {
    let scratch = single_bead();
    let plain = scratch.track("m.npy");
    let scaled = scratch.track("m.npy --pixel-size 80x120 --frame-rate 50 --frames 1:");
    for (row, expected) in scaled.iter().zip(&plain[1..]) {
        assert_eq!(row.text("x"), expected.text("x"));
        row.assert_near("x_nm", 80.0 * expected.number("x"), 1e-3);
        row.assert_near("y_nm", 120.0 * expected.number("y"), 2e-3);
        row.assert_near("time_s", expected.number("frame") / 50.0, 1e-12);
    }
    scratch.run("allan trace.csv -o allan.csv --spectrum spectrum.csv");
    let (allan, spectrum) = (&scratch.rows("allan.csv")[0], &scratch.rows("spectrum.csv")[0]);
    allan.assert_near("window_s", 0.02, 1e-9);
    allan.assert_near("deviation_nm", 80.0 * allan.number("deviation"), 2e-3);
    spectrum.assert_near("frequency_hz", 12.5, 1e-9);
    let density = spectrum.number("density") / 50.0 * 80.0 * 80.0;
    spectrum.assert_near("density_nm2_per_hz", density, 1e-2 * density);

    scratch.file("log.csv", "Time (ms);magnet\n0;1,5\n20;1,5\n40;2\n100;2\n");
    assert!(scratch.run("track m.npy --frame-values log.csv -o a.csv").err.contains("first for frame 4"));
    let rows = scratch.track("m.npy --settings a.csv.settings.json");
    assert_eq!(
        [3, 4].map(|row| ["time_s", "magnet"].map(|name| rows[row].text(name))),
        [["0.1", "2.0"], ["nan"; 2]]
    );
    assert!(scratch.run("allan a.csv -o allan.csv").err.contains("first before frame 3"));
    scratch.fails("track m.npy --frame-values log.csv --frame-rate 5 -o a.csv", 2, "has times");
    scratch.fails("track m.npy --frame-values log.csv -o log.csv", 1, "would overwrite the input");
    scratch.fails("track m.npy --pixel-size 92,5 -o a.csv", 2, "decimal point");

    scratch.file("rois.csv", "centre_x (um),centre_y (um)\n2.4,2.0\n");
    scratch.fails("track m.npy --rois rois.csv --roi-size 32 -o a.csv", 1, "give --pixel-size");
    scratch.track("m.npy --rois rois.csv --roi-size 32 --pixel-size 100")[0].assert_near(
        "x",
        plain[0].number("x"),
        0.05,
    );
}

#[test]
fn a_killed_arrow_trace_is_continued_and_converted() {
    let scratch = single_bead();
    let whole = scratch.track("m.npy --follow");
    scratch.run("track m.npy --follow --frames :3 -o a.arrow");
    // Without the end of the stream and the footer, and without the settings beside it.
    let bytes = scratch.bytes("a.arrow");
    let footer_bytes = u32::from_le_bytes(bytes[bytes.len() - 10..][..4].try_into().unwrap()) as usize;
    scratch.file("k.arrow.partial", &bytes[..bytes.len() - 18 - footer_bytes]);

    scratch.fails("track m.npy --after k.arrow.partial -o b.arrow", 1, "other settings (follow)");
    let resumed = scratch.run("track m.npy --settings k.arrow.partial --after k.arrow.partial -o b.arrow");
    assert!(resumed.err.contains("unfinished") && resumed.err.contains("from frame 3"));
    scratch.run("trace convert b.arrow b.csv --frames 4: --beads 0");
    let rows = scratch.rows("b.csv");
    assert_eq!(rows.len(), 1);
    rows[0].assert_near("x", whole[4].number("x"), 2e-5);
    scratch.run("allan k.arrow.partial b.arrow -o allan.csv");
    assert_eq!(scratch.rows("allan.csv")[0].text("pairs"), "4");
    scratch.fails("trace convert b.arrow m.npy", 1, "another kind");
}

#[test]
fn allan_sorts_more_rows_than_it_holds() {
    let scratch = Scratch::new();
    let mut text = String::from("frame,bead,x,y\n");
    for (frame, bead) in (0..10_000).flat_map(|frame| (0..30).map(move |bead| (frame, bead))) {
        writeln!(text, "{frame},{bead},{},", frame * (bead + 1)).unwrap();
    }
    scratch.file("t.csv", text.replace(",\n", ",0\n"));
    scratch.run("allan t.csv -o allan.csv");
    let rows = scratch.rows("allan.csv");
    assert_eq!((rows.len(), scratch.names().len()), (30 * 2 * 13, 2));
    for row in rows.iter().filter(|row| row.text("axis") == "x") {
        let (slope, window) = (row.number("bead") + 1.0, row.number("window_frames"));
        row.assert_near("deviation", slope * window / 2_f64.sqrt(), 1e-6 * slope * window);
        row.assert_near("pairs", 10_001.0 - 2.0 * window, 0.0);
    }
}

#[test]
fn allan_says_when_flags_have_biased_its_rows() {
    let scratch = Scratch::new();
    let mut text = String::from("frame,bead,x,y,z,status\n");
    for frame in 0..2000 {
        let x = (0.05 * f64::from(frame)).sin();
        let status = if x > 0.6 {
            "poor_match"
        } else if frame % 50 == 7 {
            "poor_z"
        } else {
            "ok"
        };
        writeln!(text, "{frame},0,{x},{},{x},{status}", frame % 2).unwrap();
    }
    scratch.file("t.csv", text);
    let first_of =
        |axis: &str| scratch.rows("a.csv").into_iter().find(|row| row.text("axis") == axis).unwrap();
    assert!(scratch.run("allan t.csv -o a.csv").err.contains("x of bead 0"));
    assert_eq!([first_of("x").text("status"), first_of("y").text("status")], ["biased", "ok"]);
    first_of("x").assert_near("share_used", 0.7, 0.01);
    first_of("z").assert_near("share_used", 0.69, 0.01);
    scratch.run("allan t.csv -o a.csv --statuses poor_match,poor_z");
    assert_eq!((first_of("z").text("status"), first_of("z").number("share_used")), ("ok", 1.0));
}

#[test]
fn a_table_that_has_been_built_again_brings_its_own_focal_shift() {
    let scratch = Scratch::new();
    scratch.record("s.npy", [11, 48, 48], |plane| vec![[23.4, 24.1, 2.0 + 0.1 * plane]]);
    scratch.run("lut build s.npy --z-step 100 -o t.zlut");
    scratch.run("track s.npy --lut t.zlut -o a.csv");
    scratch.run("lut build s.npy --z-step 100 --focal-shift 0.8 -o t.zlut");
    scratch.track("s.npy --settings a.csv.settings.json")[5].assert_near("z", 400.0, 5.0);
    scratch.track("s.npy --settings a.csv.settings.json --focal-shift 2")[5].assert_near("z", 1000.0, 12.0);
}

#[test]
fn allan_takes_pauses_for_gaps() {
    let scratch = Scratch::new();
    for (name, time_s) in [
        ("paused", (|frame| frame / 100.0 + 60.0 * (frame / 1500.0).floor()) as fn(f64) -> f64),
        ("dropping", |frame| (frame + (frame / 20.0).floor()) / 100.0),
    ] {
        let mut text = String::from("frame,bead,x,y,time_s\n");
        for frame in 0..4000 {
            let time_s = time_s(frame.into());
            writeln!(text, "{frame},0,{},1,{time_s:.3}", (std::f64::consts::TAU * 10.0 * time_s).sin())
                .unwrap();
        }
        scratch.file("t.csv", text);
        scratch.run("allan t.csv -o a.csv --spectrum s.csv");
        let rows = scratch.rows("s.csv").into_iter().filter(|row| row.text("axis") == "x");
        let peak = rows.max_by(|a, b| a.number("density").total_cmp(&b.number("density"))).unwrap();
        assert!((peak.number("frequency_hz") - 10.0).abs() < 0.2, "{name}: {}", peak.text("frequency_hz"));
    }
}

#[test]
fn corrections_and_flags_survive_other_programs() {
    let scratch = Scratch::new();
    let deviation = |name: &str| {
        scratch.run(&format!("allan {name} -o a.csv"));
        scratch.rows("a.csv")[0].number("deviation")
    };
    for heading in ["X corrected", "corr_x"] {
        let rows: String = (0..40).map(|frame| format!("{frame},0,{frame},1,5\n")).collect();
        scratch.file("t.csv", format!("frame,bead,x,y,{heading}\n{rows}"));
        assert_eq!(deviation("t.csv"), 0.0);
    }
    let row = |frame| format!("{frame},0,{}\n", if frame == 7 { "20,1,1,poor_match" } else { "1,1,1,ok" });
    scratch.file("t.csv", format!("frame,bead,x,y,z,status\n{}", (0..40).map(row).collect::<String>()));
    for name in ["q.bin", "q.bin", "q.txt"] {
        scratch.run(&format!("trace convert t.csv {name}"));
        assert_eq!(deviation(name), 0.0);
    }
}

#[test]
fn values_go_to_the_frames_own_numbers() {
    let scratch = Scratch::new();
    scratch.record("m.npy", [1, 48, 48], |_| vec![[23.4, 24.1, 2.0]]);
    std::fs::create_dir(scratch.path("d")).unwrap();
    for number in [1, 2, 3, 6, 7] {
        scratch.run(&format!("volume convert m.npy d/f{number}.tif"));
    }
    let column =
        |arguments: &str, name| Vec::from_iter(scratch.track(arguments).iter().map(|row| row.number(name)));
    assert_eq!(column("d --frame-rate 10 --frames 2:6", "time_s"), [0.2, 0.5]);
    let from_one: String = (1..=7).map(|frame| format!("{frame},{frame}0\n")).collect();
    for table in [format!("frame,magnet\n{from_one}"), "magnet\n10\n20\n30\n60\n70\n".into()] {
        scratch.file("v.csv", table);
        assert_eq!(column("d --frame-values v.csv", "magnet"), [10.0, 20.0, 30.0, 60.0, 70.0]);
    }
    scratch.file("v.csv", "frame,magnet\n1,10\n2,20\n");
    scratch.fails("track d --frame-values v.csv -o t.csv", 1, "the first frame or the second");
    scratch.fails("track d -o v.csv", 1, "another kind");
    scratch.fails("lut build d --z-step 100 -o t.zlut", 1, "lacks frame 3");
    scratch.run("track d --frames :3 -o a.csv");
    assert_eq!(column("d --after a.csv", "frame"), [5.0, 6.0]);
}
