//! The camera's background, as `track` learns it.

use beadvox::io::write_volume;
use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::volume::Volume;

use crate::program::Row;
use crate::support::Scratch;

const FRAMES: usize = 120;

/// Two beads whose ROIs overlap. They sway, and drift by a third of a ROI.
fn place(bead: usize, frame: usize) -> [f64; 3] {
    let (time, own) = (frame as f64, bead as f64);
    [
        40.0 + 44.0 * own + 2.0 * (time + own).sin() + time / 8.0,
        40.0 + 2.0 * (1.7 * time + own).cos(),
        3.0 + 0.5 * (0.6 * time).sin(),
    ]
}

fn dirty_recordings() -> Scratch {
    let scratch = Scratch::new();
    let record = |name: &str, frames: usize, place: &dyn Fn(usize, usize) -> [f64; 3]| {
        let render = |frame: usize| {
            let empty = Scene::new(144, 80).unwrap().with_photons(20_000.0).with_dirt(0.04, 0.01, 1);
            (0..2)
                .fold(empty, |scene, bead| scene.with_bead(BeadShape::dark(2.0), place(bead, frame)))
                .render::<u16>(2000.0, frame as u64)
        };
        let pixels: Vec<u16> = (0..frames).flat_map(render).collect();
        write_volume(scratch.path(name), &Volume::from_vec([frames, 80, 144], pixels).unwrap(), None)
            .unwrap();
    };
    record("s.npy", 21, &|bead, plane| [40.0 + 44.0 * bead as f64, 40.0, 2.0 + 0.1 * plane as f64]);
    record("m.npy", FRAMES, &place);
    scratch.file("rois.csv", "centre_x,centre_y\n40,40\n84,40\n");
    scratch.run("lut build s.npy --rois rois.csv --roi-size 48 --z-step 100 --z-unit nm -o t.zlut");
    scratch
}

fn scatter_px(rows: &[Row]) -> f64 {
    let errors: Vec<f64> = rows
        .iter()
        .step_by(2)
        .map(|row| row.number("x") - place(0, row.number("frame") as usize)[0])
        .collect();
    let mean = errors.iter().sum::<f64>() / errors.len() as f64;
    (errors.iter().map(|error| (error - mean).powi(2)).sum::<f64>() / errors.len() as f64).sqrt()
}

#[test]
fn it_is_learnt_unasked_and_is_the_same_when_a_run_is_repeated_or_resumed() {
    let scratch = dirty_recordings();
    let track = "track m.npy --lut t.zlut --follow";
    assert!(scratch.run(&format!("{track} --pictures p -o whole.csv")).err.contains("around 2 beads"));
    assert!(scratch.path("p/background.png").exists());
    let whole = scratch.rows("whole.csv");
    let [with, without] =
        [&whole, &scratch.track("m.npy --lut t.zlut --follow --no-background")].map(|rows| scatter_px(rows));
    assert!(with < 0.5 * without && whole.iter().all(|row| row.text("status") == "ok"), "{with}, {without}");

    scratch.run("track m.npy --settings whole.csv.settings.json -o again.csv");
    assert_eq!(scratch.bytes("again.csv"), scratch.bytes("whole.csv"));
    scratch.run(&format!("{track} --frames :50 -o first.csv"));
    scratch.run(&format!("{track} --after first.csv -o rest.csv"));
    let parts = scratch.rows("first.csv").into_iter().chain(scratch.rows("rest.csv"));
    assert!(parts.map(|row| row.number("x")).eq(whole.iter().map(|row| row.number("x"))));
    scratch.fails(&format!("{track} --no-background --after first.csv -o other.csv"), 1, "learn_background");
}
