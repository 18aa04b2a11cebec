//! `beadvox lut`, and tracking in z.

use crate::support::{Scratch, data};

/// The defocus of each of 20 planes.
fn defocus(plane: f64) -> f64 {
    4.0 - 0.1 * plane + 0.02 * plane.sin()
}

/// A stack with two frames per plane, and a movie in which the beads have changed places in reading order.
pub fn two_beads() -> Scratch {
    let scratch = Scratch::new();
    scratch.record("stack.npy", [40, 90, 180], |frame| {
        let z = defocus((frame / 2.0).floor());
        vec![[45.0, 42.0, z], [130.0, 46.0, z + 0.5]]
    });
    scratch.record("m.npy", [3, 90, 180], |frame| vec![[46.0, 47.0, 2.5 + 0.3 * frame], [131.0, 43.0, 3.5]]);
    scratch
}

#[test]
fn z_comes_in_the_unit_of_the_measured_positions_and_from_each_beads_own_table() {
    let scratch = two_beads();
    let lines = |repeats: usize| {
        (0..20)
            .map(move |plane| format!("{:.4}\r\n", defocus(plane.into())).replace('.', ",").repeat(repeats))
    };
    for repeats in [1, 2] {
        scratch.file("z.csv", format!("\u{feff}Z (µm)\r\n{}", lines(repeats).collect::<String>()));
        scratch.run(
            "lut build stack.npy --find-beads --roi-size 64 --z-positions z.csv --focal-shift 0.5 -o t.zlut",
        );
        for rois in ["", "--find-beads"] {
            let rows = scratch.track(&format!("m.npy --lut t.zlut --z-unit nm {rois}"));
            rows[4].assert_near("x", 46.0, 0.02);
            rows[4].assert_near("z", 0.5 * 3100.0, 4.0);
            rows[5].assert_near("z", 0.5 * 3000.0, 4.0);
        }
    }
    scratch.track("m.npy --lut t.zlut --focal-shift -1")[5].assert_near("z", -3.0, 0.01);
    scratch.track("m.npy --settings trace.csv.settings.json --lut-bead 0")[5].assert_near("z", -3.5, 0.01);
    scratch.track("m.npy --lut t.zlut --focal-shift -1 --lut-bead 0")[5].assert_near("z", -3.5, 0.01);
    scratch.track("m.npy --settings trace.csv.settings.json --lut t.zlut")[5].assert_near("z", -3.5, 0.01);
    scratch.run("track m.npy --lut t.zlut --z-unit nm --frames :1 -o a.csv");
    scratch.fails("track m.npy --lut t.zlut --after a.csv -o b.csv", 1, "other settings (z_unit)");

    let info = scratch.json("lut info t.zlut --json --picture t.png --show 1");
    assert_eq!((&info["unit"], &info["beads"][1]["usable_range"][1]), (&"um".into(), &2.0.into()));
    assert!(scratch.share_of_colour("t.png", crate::track::BLUE) > 1e-3);
    scratch.file("z.csv", lines(1).skip(1).collect::<String>());
    scratch.fails(
        "lut build stack.npy --find-beads --roi-size 64 --z-positions z.csv -o t.zlut",
        1,
        "19 stage positions for 40 frames",
    );
}

#[test]
fn a_table_with_images_is_described_drawn_and_fitted() {
    let scratch = two_beads();
    scratch.file("z.csv", (0..20).map(|plane| format!("{}\n", defocus(plane.into()))).collect::<String>());
    let build = "lut build stack.npy --find-beads --roi-size 64 --z-positions z.csv --z-unit um";
    assert!(scratch.run(&format!("{build} --images --references 1 -o t.zlut")).out.contains("a model of"));
    scratch.run(&format!("{build} --radial -o radial.zlut --picture radial.png"));
    let model = &scratch.json("lut info t.zlut --json --picture t.png")["beads"][0]["images"];
    assert!(model["images"].as_u64().unwrap() > 3 && model["residual"].as_f64().unwrap() < 0.2, "{model}");
    assert!(scratch.bytes("t.png").len() > scratch.bytes("radial.png").len());

    let traces = ["t.zlut", "t.zlut --set fit_images=off", "radial.zlut"].map(|table| {
        scratch.track(&format!("m.npy --lut {table}"))[4].assert_near("z", 3.1, 0.01);
        scratch.bytes("trace.csv")
    });
    assert!(traces[0] != traces[1] && traces[1] == traces[2]);
    scratch.fails(&format!("{build} --images --references 7 -o t.zlut"), 1, "reference bead 7 has no ROI");
    scratch.fails(&format!("{build} --images --preset qtrk -o t.zlut"), 1, "qtrk cannot fit images");
}

#[test]
fn chosen_frames_keep_their_stage_positions() {
    let scratch = two_beads();
    scratch.record("deep.npy", [1, 90, 180], |_| vec![[46.0, 47.0, 3.4]]);
    let build = "lut build stack.npy --find-beads --roi-size 64 --z-positions z.csv --z-unit um -o t.zlut";
    let lines = |planes: std::ops::Range<u8>| planes.map(|plane| format!("{}\n", defocus(plane.into())));
    for (planes, options) in
        [(0..20, "--frames 6:"), (0..20, "--frames :20 --frames-per-plane 2"), (3..20, "--frames 6:")]
    {
        scratch.file("z.csv", lines(planes).collect::<String>());
        assert!(!scratch.run(&format!("{build} {options}")).err.contains("unit"));
        scratch.track("deep.npy --lut t.zlut")[0].assert_near("z", 3.4, 0.01);
    }
    scratch.file("z.csv", lines(0..20).collect::<String>());
    scratch.fails(&format!("{build} --frames :20"), 1, "all 40 frames or of the chosen 20");
    scratch.file("z.csv", format!("z (V)\n{}", lines(0..20).collect::<String>()));
    assert!(scratch.run(build).err.contains("names no plain unit"));
}

#[test]
fn data_is_not_replaced_by_an_output_of_another_kind() {
    let scratch = two_beads();
    let rois = "--find-beads --roi-size 64";
    scratch.run(&format!("lut build stack.npy {rois} --frames-per-plane 2 -o t.zlut"));
    let others = ["frame.png", "old.radialzlut", "old.csv", "old.csv.settings.json", "old.csv.partial2"];
    others.iter().for_each(|name| drop(scratch.file(name, "older")));
    let contents = || ["stack.npy", "m.npy", "t.zlut"].iter().chain(&others).map(|name| scratch.bytes(name));
    let before: Vec<_> = contents().collect();
    for command in [
        format!("track m.npy {rois} -o stack.npy"),
        format!("track m.npy {rois} -o t.zlut"),
        format!("track m.npy {rois} -o a.csv --save-rois stack.npy"),
        format!("lut build stack.npy {rois} -o m.npy"),
        format!("lut build stack.npy {rois} -o old.radialzlut"),
        format!("track m.npy {rois} -o frame.png"),
        format!("track m.npy {rois} -o old.csv.settings.json"),
        "allan old.csv -o old.csv.settings.json".into(),
        "allan old.csv.partial2 -o old.csv".into(),
        "allan old.csv -o old.csv.partial2".into(),
        "lut info t.zlut --picture old.csv".into(),
        "volume slices m.npy -o stack.npy".into(),
        "volume convert m.npy m.tif --dtype u16 --picture stack.npy".into(),
    ] {
        scratch.fails(&command, 1, "data of another kind");
    }
    assert!(contents().eq(before));
}

#[test]
fn z_is_in_planes_without_positions_and_a_blank_plane_is_reported() {
    let scratch = Scratch::new();
    scratch.record("stack.npy", [20, 64, 64], |plane| {
        if plane == 7.0 { vec![] } else { vec![[31.0, 32.0, 2.0 + 0.1 * plane]] }
    });
    scratch.record("m.npy", [2, 64, 64], |frame| vec![[31.4, 32.2, 3.25 + 2.0 * frame]]);
    scratch.record("wide.npy", [1, 100, 100], |_| vec![[50.0, 50.0, 3.0]]);
    assert!(
        scratch
            .run("lut build stack.npy -o t.zlut")
            .out
            .contains("bead 0: z from 0 to 19 planes; bad planes 7")
    );
    let rows = scratch.track("m.npy --lut t.zlut");
    rows[0].assert_near("z", 12.5, 0.1);
    assert!(rows[1].text("status").contains("z_outside_table"));
    scratch.file("rois.csv", "18,18\n20,17\n");
    scratch.track("wide.npy --lut t.zlut --rois rois.csv")[1].assert_near("z", 10.0, 0.1);

    scratch.fails(
        "track wide.npy --lut t.zlut -o t.csv",
        1,
        "t.zlut: the Z table was made with roi_width 64, not 100",
    );
    scratch.fails("track m.npy --lut t.zlut --preset qtrk -o t.csv", 1, "preset default, not qtrk");
    scratch.fails("track m.npy --lut t.zlut --z-unit nm -o t.csv", 1, "the table is in planes");
    let stack = scratch.bytes("stack.npy");
    scratch.file("cut.npy", &stack[..stack.len() - 1]);
    scratch.fails("lut build cut.npy -o cut.zlut", 1, "truncated");
    scratch.record("blank.npy", [8, 64, 64], |_| vec![]);
    scratch.fails("lut build blank.npy -o blank.zlut", 1, "no bead has enough good planes");
}

#[test]
fn qtrks_table_is_imported() {
    let scratch = Scratch::new();
    scratch.file("old.radialzlut", std::fs::read(data("formats/qtrk.radialzlut")).unwrap());
    let out = scratch.run("lut import old.radialzlut --roi-size 16 --z-step 50 --z-unit nm -o t.zlut").out;
    assert!(
        out.contains("2 beads, 5 planes, 21 rings") && out.contains("bead 1: z from 0 to 200 nm"),
        "{out}"
    );
    scratch.fails(
        "lut import old.radialzlut --roi-size 64 -o t.zlut",
        1,
        "21 rings, but a ROI of 64 pixels has 93",
    );
    scratch.fails("lut info old.radialzlut", 1, "beadvox lut import");
}

#[test]
fn absent_bead_numbers_take_no_room() {
    let scratch = two_beads();
    let results = ["0,15,15\n1,100,13", "1000000,15,15\n7,100,13"].map(|rois| {
        scratch.file("r.csv", format!("bead,left,top\n{rois}\n"));
        scratch.run(
            "lut build stack.npy --rois r.csv --roi-size 64 --frames-per-plane 2 -o t.zlut --picture t.png",
        );
        let mut rows = scratch.track("m.npy --lut t.zlut");
        rows.sort_by(|a, b| a.number("x").total_cmp(&b.number("x")));
        assert!(rows.iter().all(|row| row.text("status") == "ok"));
        (rows.iter().map(|row| row.number("z")).collect::<Vec<_>>(), scratch.bytes("t.zlut").len())
    });
    assert!(results[0].0 == results[1].0 && results[1].1 < results[0].1 + 100);
    assert_eq!(scratch.json("lut info t.zlut --json")["beads"][1]["bead"], 1_000_000);
}
