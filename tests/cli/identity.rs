//! A bead never gets another's number or table.

use crate::program::Row;
use crate::support::Scratch;

const SHAPE: [usize; 2] = [130, 400];
const SCATTERED: [[f64; 2]; 4] = [[50.0, 45.0], [125.0, 80.0], [215.0, 46.0], [290.0, 70.0]];
const IN_A_ROW: [[f64; 2]; 3] = [[60.0, 60.0], [130.0, 60.0], [200.0, 60.0]];

/// Each bead is 0.3 higher than the one before, so another's table gives a z that is 300 nm off.
fn field(places: &[[f64; 2]], [right, down]: [f64; 2], z: f64) -> Vec<[f64; 3]> {
    places.iter().zip(0..).map(|([x, y], bead)| [x + right, y + down, z + 0.3 * f64::from(bead)]).collect()
}

/// Has the table `t.zlut`, and `m.npy` in which the stage has moved and z is 1000 nm.
fn after_a_move(places: &[[f64; 2]], shift: [f64; 2]) -> Scratch {
    let scratch = Scratch::new();
    let [height, width] = SHAPE;
    scratch.record("s.npy", [21, height, width], |plane| field(places, [0.0; 2], 2.0 + 0.1 * plane));
    scratch.run("lut build s.npy --find-beads --roi-size 64 --z-step 100 --z-unit nm -o t.zlut");
    scratch.record("m.npy", [2, height, width], |_| field(places, shift, 3.0));
    scratch
}

fn ok_rows(rows: Vec<Row>) -> Vec<Row> {
    rows.into_iter().filter(|row| row.text("status") == "ok").collect()
}

#[test]
fn beads_keep_their_tables_after_the_stage_has_moved() {
    let scratch = after_a_move(&SCATTERED, [70.0, 9.0]);
    for rois in ["--find-beads", ""] {
        let rows = ok_rows(scratch.track(&format!("m.npy --lut t.zlut {rois}")));
        assert_eq!(rows.len(), 2 * SCATTERED.len(), "{rois}");
        rows.iter().for_each(|row| row.assert_near("z", 1000.0, 30.0));
    }
}

#[test]
fn a_row_of_beads_that_has_moved_takes_no_other_table() {
    // Moved by 30 or by 100, the row also fits a shift that takes one of its beads out of view.
    for (right, is_certain) in [(30.0, false), (45.0, true), (70.0, true), (100.0, false)] {
        let scratch = after_a_move(&IN_A_ROW, [right, 0.0]);
        for rois in if is_certain { &["--find-beads", ""][..] } else { &["--find-beads"] } {
            let rows = ok_rows(scratch.track(&format!("m.npy --lut t.zlut {rois}")));
            assert_eq!(rows.len(), if is_certain { 2 * IN_A_ROW.len() } else { 0 }, "{right} {rois}");
            rows.iter().for_each(|row| row.assert_near("z", 1000.0, 30.0));
        }
    }
}

#[test]
fn a_doubtful_match_gets_no_table() {
    let scratch = after_a_move(&IN_A_ROW, [0.0; 2]);
    // These two may be the first and the second, or the second and the third.
    scratch.record("m.npy", [1, SHAPE[0], SHAPE[1]], |_| field(&IN_A_ROW[..2], [35.0, 0.0], 3.0));
    assert!(scratch.run("track m.npy --lut t.zlut --find-beads -o a.csv").err.contains("get no z"));
    let rows = scratch.rows("a.csv");
    assert!(
        rows.len() == 2 && rows.iter().all(|row| row.number("z").is_nan() && row.number("x").is_finite())
    );
    scratch.fails("track m.npy --lut t.zlut -o a.csv", 1, "not certain how they have moved");
}

#[test]
fn a_neighbour_that_drifts_into_a_fixed_roi_is_not_its_bead() {
    let scratch = Scratch::new();
    scratch
        .record("m.npy", [80, 80, 220], |frame| vec![[110.0 + frame, 40.0, 3.0], [40.0 + frame, 40.0, 3.2]]);
    scratch.file("rois.csv", "left,top\n78,8\n");
    let rows = ok_rows(scratch.track("m.npy --rois rois.csv --roi-size 64"));
    assert!(rows.len() >= 10);
    rows.iter().for_each(|row| row.assert_near("x", 110.0 + row.number("frame"), 0.5));
}

#[test]
fn a_reference_that_comes_loose_does_not_move_the_corrected_positions() {
    let scratch = Scratch::new();
    scratch.file("rois.csv", "left,top\n8,8\n88,8\n168,8\n");
    // It comes loose at once or by and by, early or late.
    for (start, px_per_frame) in [(10.0, 4.0), (2.0, 4.0), (10.0, 0.05), (0.0, 0.05), (0.0, 0.3)] {
        scratch.record("m.npy", [40, 80, 240], |frame| {
            let loose = 200.0 + (px_per_frame * (frame - start)).clamp(0.0, 4.0);
            [40.0, 120.0, loose].map(|x| [x, 40.0, 3.0]).into()
        });
        let run = scratch.run("track m.npy --rois rois.csv --roi-size 64 --references 1,2 -o a.csv");
        assert!(run.err.contains("warning"), "{start} {px_per_frame}");
        // It takes some frames to learn how steady the references are.
        for row in scratch
            .rows("a.csv")
            .iter()
            .step_by(3)
            .skip(10)
            .filter(|row| row.number("x_corrected").is_finite())
        {
            row.assert_near("x_corrected", 40.0, 0.15);
        }
    }
}
