//! Going on from an earlier run: `beadvox track --after` and `--settings`.

use crate::program::Row;
use crate::support::Scratch;

#[test]
fn a_resumed_trace_goes_on_as_the_whole_one() {
    let scratch = Scratch::new();
    // By frame 16, the first bead is where the second began.
    scratch.record("m.npy", [24, 48, 192], |frame| [24.0, 72.0].map(|x| [x + 3.0 * frame, 24.2, 3.0]).into());
    scratch.file("rois.csv", "left,top\n0,0\n48,0\n");
    let options = "m.npy --rois rois.csv --roi-size 48 --follow --references 1";
    let whole = scratch.track(options);

    scratch.run(&format!("track {options} --frames 0:9 -o a.csv"));
    let text = String::from_utf8(scratch.bytes("a.csv")).unwrap();
    scratch.file("a.csv", text.lines().take(1 + 17).map(|line| format!("{line}\n")).collect::<String>());
    scratch.run("track m.npy --settings a.csv.settings.json --after a.csv --frames :16 -o b.csv");
    let mut resumed = scratch.rows("b.csv");
    resumed.extend(scratch.track(&format!("{options} --after a.csv --after b.csv")));
    assert_eq!(resumed.len(), 2 * 16);
    for (row, expected) in resumed.iter().zip(&whole[16..]) {
        for column in ["frame", "bead", "x", "y", "x_corrected", "y_corrected"] {
            row.assert_near(column, expected.number(column), 1e-4);
        }
    }

    scratch.run(&format!("track {options} -o whole.csv"));
    scratch.run("allan whole.csv -o of_whole.csv");
    scratch.run("allan a.csv b.csv trace.csv -o of_parts.csv");
    let (of_whole, of_parts) = (scratch.rows("of_whole.csv"), scratch.rows("of_parts.csv"));
    assert_eq!(of_whole.len(), of_parts.len());
    for (part, whole) in of_parts.iter().zip(&of_whole) {
        ["pairs", "deviation"].into_iter().for_each(|name| part.assert_near(name, whole.number(name), 1e-4));
    }
    scratch.fails("allan b.csv a.csv -o of_parts.csv", 1, "in order");
    scratch.run("track m.npy --rois rois.csv --roi-size 48 --follow --frames 16: -o raw.csv");
    scratch.fails("allan b.csv raw.csv -o of_parts.csv", 1, "other settings than b.csv (references)");
    std::fs::remove_file(scratch.path("raw.csv.settings.json")).unwrap();
    scratch.fails("allan b.csv raw.csv -o of_parts.csv", 1, "corrected columns");

    let changed = "--settings a.csv.settings.json --after a.csv --references 0 --iterations 3 -o c.csv";
    scratch.fails(
        &format!("track m.npy {changed} --save-rois r.csv"),
        1,
        "other settings (iterations, references)",
    );
    assert!(!scratch.path("r.csv").exists());
    scratch.fails(&format!("track {options} --after b.csv --after a.csv -o c.csv"), 1, "in order");
    scratch.fails(&format!("track {options} --after trace.csv -o c.csv"), 1, "no such frame");
    scratch.fails(&format!("track {options} --after a.csv --frames 3: -o c.csv"), 2, "--after");
    scratch.fails(&format!("track {options} --after a.csv -o a.csv"), 1, "input");
    assert!(scratch.run(&format!("track {options} --frames 16: -o c.csv")).err.contains("use --after"));
}

#[test]
fn a_resumed_run_finds_a_lost_bead_in_the_same_frame() {
    let scratch = Scratch::new();
    let bead = |frame: f64| if frame < 2.0 { [24.0, 24.0, 3.0] } else { [62.0, 24.0, 3.0] };
    scratch.record("m.npy", [12, 48, 96], |frame| vec![bead(frame)]);
    let options = "m.npy --find-beads --roi-size 48 --refind 8";
    let statuses = |rows: &[Row]| rows.iter().map(|row| row.text("status").to_owned()).collect::<Vec<_>>();
    let whole = statuses(&scratch.track(options));
    assert!(whole[7] != "ok" && whole[8] == "ok", "{whole:?}");
    for end in [5, 8] {
        scratch.run(&format!("track {options} --frames :{end} -o a.csv"));
        assert_eq!(
            statuses(&scratch.track("m.npy --settings a.csv.settings.json --after a.csv")),
            whole[end..]
        );
    }
}

#[test]
fn a_z_table_is_known_by_its_content() {
    let scratch = crate::z_tables::two_beads();
    let build = "lut build stack.npy --find-beads --roi-size 64 --frames-per-plane 2 --z-unit nm -o t.zlut";
    scratch.run(&format!("{build} --z-step 100"));
    scratch.run("track m.npy --lut t.zlut --frames :2 -o a.csv");
    scratch.file("copy.zlut", scratch.bytes("t.zlut"));
    scratch.run(&format!("{build} --z-step 200"));

    let again = "track m.npy --settings a.csv.settings.json -o b.csv";
    assert!(scratch.run(again).err.contains("t.zlut has changed"));
    scratch.fails(&format!("{again} --after a.csv"), 1, "other settings (z_table)");
    scratch.run(&format!("{again} --after a.csv --lut copy.zlut"));
    assert_eq!(scratch.rows("b.csv"), scratch.track("m.npy --lut copy.zlut --frames 2:"));
}

#[test]
fn stored_rois_keep_their_middles_at_another_size() {
    let scratch = Scratch::new();
    scratch.record("m.npy", [1, 100, 100], |_| vec![[52.0, 47.0, 2.0]]);
    scratch.run("track m.npy --find-beads --roi-size 80 -o a.csv");
    for size in ["--roi-size 32", "--set roi_width=32"] {
        let rows = scratch.track(&format!("m.npy --settings a.csv.settings.json {size}"));
        rows[0].assert_near("x", 52.0, 0.02);
    }
}

#[test]
fn a_run_says_where_its_rows_go_if_an_earlier_one_left_some() {
    let scratch = Scratch::new();
    scratch.record("m.npy", [1, 32, 32], |_| vec![[16.0, 16.0, 2.0]]);
    scratch.file("a.csv.partial", "older");
    assert!(scratch.run("track m.npy -o a.csv").err.contains("a.csv.partial2"));
    assert_eq!(scratch.bytes("a.csv.partial"), b"older");
}

#[test]
fn a_trace_goes_on_only_with_its_own_recording() {
    let scratch = Scratch::new();
    scratch.record("m.npy", [6, 48, 48], |_| vec![[22.0, 24.0, 3.0]]);
    scratch.record("other.npy", [6, 48, 48], |_| vec![[25.0, 24.0, 3.0]]);
    scratch.record("same_start.npy", [6, 48, 48], |frame| vec![[22.0 + frame, 24.0, 3.0]]);
    scratch.file("renamed.npy", scratch.bytes("m.npy"));
    scratch.run("track m.npy --frames :3 -o a.csv");
    let go_on =
        |recording| format!("track {recording} --settings a.csv.settings.json --after a.csv -o b.csv");
    assert!(!scratch.run(&go_on("renamed.npy")).err.contains("warning"));
    scratch.fails(&go_on("other.npy"), 1, "a trace of m.npy, not of other.npy");
    scratch.fails(&go_on("same_start.npy"), 1, "the beads are elsewhere");
    scratch.run("track other.npy --frames 3: -o c.csv");
    scratch.fails("allan a.csv c.csv -o allan.csv", 1, "a trace of other.npy");
}

#[test]
fn settings_find_their_table_after_the_folder_has_moved() {
    let scratch = crate::z_tables::two_beads();
    std::fs::create_dir_all(scratch.path("lab/day")).unwrap();
    scratch.run("lut build stack.npy --find-beads --roi-size 64 --frames-per-plane 2 -o lab/t.zlut");
    scratch.run("track m.npy --lut lab/t.zlut -o lab/day/a.csv");
    std::fs::rename(scratch.path("lab"), scratch.path("office")).unwrap();
    assert_eq!(
        scratch.track("m.npy --settings office/day/a.csv.settings.json"),
        scratch.rows("office/day/a.csv")
    );
}
