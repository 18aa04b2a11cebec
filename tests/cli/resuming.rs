//! `beadvox track --after`.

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

    scratch.fails(&format!("track {options} --after b.csv --after a.csv -o c.csv"), 1, "in order");
    scratch.fails(&format!("track {options} --after trace.csv -o c.csv"), 1, "no such frame");
    scratch.fails(&format!("track {options} --after a.csv --frames 3: -o c.csv"), 2, "--after");
    scratch.fails(&format!("track {options} --after a.csv -o a.csv"), 1, "input");
    assert!(scratch.run(&format!("track {options} --frames 16: -o c.csv")).err.contains("use --after"));
}
