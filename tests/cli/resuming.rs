//! Going on from an earlier run: `beadvox track --after` and `--settings`.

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
    scratch.fails("allan b.csv a.csv -o of_parts.csv", 1, "bead 0");

    let changed = "--settings a.csv.settings.json --after a.csv --references 0 --iterations 3 -o c.csv";
    scratch.fails(&format!("track m.npy {changed}"), 1, "other settings (iterations, references)");
    scratch.file("other.npy", scratch.bytes("m.npy"));
    let other = scratch.run("track other.npy --settings a.csv.settings.json --after a.csv -o c.csv");
    assert!(other.err.contains("a trace of m.npy"));
    scratch.fails(&format!("track {options} --after b.csv --after a.csv -o c.csv"), 1, "in order");
    scratch.fails(&format!("track {options} --after trace.csv -o c.csv"), 1, "no such frame");
    scratch.fails(&format!("track {options} --after a.csv --frames 3: -o c.csv"), 2, "--after");
    scratch.fails(&format!("track {options} --after a.csv -o a.csv"), 1, "input");
    assert!(scratch.run(&format!("track {options} --frames 16: -o c.csv")).err.contains("use --after"));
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
