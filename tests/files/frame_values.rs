//! Tables with values for each frame.

use beadvox::ErrorKind;
use beadvox::io::FrameValues;

use crate::support::{Scratch, assert_fails};

fn read(text: &str) -> beadvox::Result<FrameValues> {
    FrameValues::read(Scratch::new().file("values.csv", text))
}

#[test]
fn times_become_seconds_however_the_table_is_saved() {
    for text in [
        "time_s,magnet\n0.007,1.5\n0.009,2\n",
        "Run 3\r\n\r\nFrame;Time (ms);magnet\r\n1;9;2\r\n0;7;1,5\r\n;;\r\n",
        "# ElapsedTime-ms\tmagnet\n7\t1.5\n9\t2\n",
        "t [µs] | magnet\n7000 | 1.5\n9000 | 2\n",
        "time,magnet\nms,mm\n7,1.5\n9,2\n",
    ] {
        let table = read(text).unwrap();
        assert_eq!(table.names(), ["time_s", "magnet"], "{text}");
        assert_eq!(
            [0, 1, 2].map(|frame| table.of(frame)),
            [Some(&[0.007, 1.5][..]), Some(&[0.009, 2.0]), None]
        );
        assert!(table.warnings().is_empty(), "{text}");
    }
}

#[test]
fn gaps_are_nan_and_doubts_are_named() {
    let table = read("frame,time,turns,note\n4,1,,start\n6,2,3,\n").unwrap();
    assert_eq!(table.names(), ["time", "turns"]);
    assert!(table.of(4).unwrap()[1].is_nan() && table.of(5).is_none());
    assert!(table.warnings()[0].contains("no unit") && table.warnings()[1].contains("column 4"));
    for (text, words) in [
        ("1,2\n3,4\n", "header"),
        ("frame,turns\n0,1\n0,2\n", "line 3: frame 0 is already on line 2"),
        ("frame,turns\n0.5,1\n", "not the number of a frame"),
        ("frame,turns\n0,1\n1,two\n", "line 3"),
    ] {
        assert_fails(read(text), ErrorKind::Malformed, words);
    }
}
