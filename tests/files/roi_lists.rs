//! ROI lists as people save them.

use beadvox::io::{ListedRoi, RoiList};
use beadvox::{ErrorKind, Result};

use crate::support::{Scratch, assert_fails};

fn read(text: &str) -> Result<RoiList> {
    RoiList::read(Scratch::new().file("rois.csv", text), Some([64, 32]), None)
}

#[test]
fn every_spelling_gives_the_same_rois() {
    for text in [
        "10,200\n1300,7",
        "left,top\n10,200\n1300,7\n",
        "\u{feff}TOP;Left\r\n200,0;10,0\r\n;\r\n7,0;1.300,0\r\n",
        "Beads of 3 May, flow cell 2\n\nROI_Left\tROI Top\tNote\n10\t200\tgood\n\n1300\t7\t\n",
        "# left top\n1.0e+01 2.0e+02\n  1.3e+03   7.0e+00\n",
        "Chosen by eye\n10 200\n# 55 66\n1300 7\n",
        "\"left (px)\",\"top (px)\",\n\"10\",\"200\",\n\"1300\", \"7\",\n",
        ",centre_x,center_y\n0,41.7,215.2\n1,1331.1,22.9\n",
        "i,x,y,roi_left,roi_top\n0,31.2,30.9,10,200\n1,33.0,31.1,1300,7\n",
        " ,Area,Mean,X,Y\n1,0,100,42.2,215.7\n2,0,100,1331.6,23.4\n",
        "Index,Name2,X,Y,Width,Height\n0,a,10,200,64,32\n1,b,1300,7,64,32\n",
    ] {
        let list = read(text).unwrap();
        assert_eq!(list.rois, [ListedRoi::new(0, 10, 200), ListedRoi::new(1, 1300, 7)], "{text:?}");
        assert!(list.warnings.is_empty(), "{text:?}");
    }
}

#[test]
fn what_is_ambiguous_or_wrong_is_refused_with_its_line() {
    for (text, words) in [
        ("x,y\n1,2\n", "may be the ROI's first pixel or the bead's centre"),
        ("left,top\n1,2\n41.7,3\n", "line 3: left is 41.7, but must be a whole number; for beads' positions"),
        ("centre_x,centre_y\n1,2\n,3\n", "line 3: centre_x is missing"),
        ("a,b\n1,2\n", "line 1: cannot tell the columns"),
        ("0,10,200\n", "line 1: cannot tell the columns"),
        ("1O,200\n3,4\n", "line 1: \"1O\" is not a number"),
        ("left,top\n10,200\n30\n", "line 3"),
        ("left,top\n10,5,200,5\n", "line 2: it has 4 values"),
        ("left,top\n1e12,0\n", "line 2: left is 1000000000000.0, but must be"),
        ("bead,left,top\n4,1,2\n4,3,4\n", "line 3: bead 4 is already on line 2"),
        ("left,top,size\n1,2,64\n", "line 2: this ROI is 64x64, but all must be 64x32"),
        ("", "no row of numbers"),
    ] {
        assert_fails(read(text), ErrorKind::Malformed, words);
    }
    assert_fails(
        read(&format!("left,top,name\n1,2,{}", "a".repeat(201))),
        ErrorKind::LimitExceeded,
        "line 2",
    );
}

#[test]
fn any_name_survives_writing_and_reading_and_is_never_a_formula() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(3));
    let letters: Vec<_> = "=+-@,;|\t\n\" #%µ珠a1".chars().collect();
    for _ in 0..2000 {
        let roi = |bead| {
            let mut roi = ListedRoi::new(bead, random.i32(-50..5000), random.i32(0..5000));
            let name: String =
                (0..random.usize(..6)).map(|_| letters[random.usize(..letters.len())]).collect();
            (roi.name, roi.clump) = (name.trim().into(), random.bool());
            roi
        };
        let list = RoiList::new([48, 40], [9, 2, 4].map(roi).into());
        list.write(scratch.path("rois.csv")).unwrap();
        let text = std::fs::read_to_string(scratch.path("rois.csv")).unwrap();
        assert_eq!(RoiList::read(scratch.path("rois.csv"), None, None).ok(), Some(list), "{text}");
        assert!(["0,\"=", "1,\"=", "0,\"@", "1,\"+"].iter().all(|formula| !text.contains(formula)), "{text}");
    }
}

#[test]
fn a_name_such_as_number_one_is_no_comment() {
    let names = |list: &RoiList| list.rois.iter().map(|roi| roi.name.clone()).collect::<Vec<_>>();
    for text in
        ["name,left,top\n#1,21,13\n# checked\n#2,127,21\n", "Bead\tleft\ttop\n#1\t21\t13\n#2\t127\t21\n"]
    {
        let list = read(text).unwrap();
        assert!(names(&list) == ["#1", "#2"] && list.warnings.is_empty(), "{list:?}");
    }
    for text in ["name,left,top\n#ref,21,13\n\"#a\",127,21\n", "bead,left,top\n#1,21,13\n2,127,21\n"] {
        let list = read(text).unwrap();
        assert!(
            list.rois.len() == 1 && list.warnings[0].contains("line 2 is taken for a comment"),
            "{list:?}"
        );
    }
    assert_eq!(read("left,top\n#21,13\n127,21\n").unwrap(), read("127,21").unwrap());
}

#[test]
fn lengths_are_not_pixels() {
    for text in [
        "centre_x (um),centre_y (um)\n4.17,21.52\n",
        "left_nm,top_nm\n1000,20000\n",
        "left,top\num,um\n1,20\n",
    ] {
        assert_fails(read(text), ErrorKind::Malformed, "is a length, not pixels, and the pixel size");
        let list = RoiList::read(Scratch::new().file("rois.csv", text), Some([64, 32]), Some([100.0; 2]));
        assert_eq!(list.unwrap().rois, [ListedRoi::new(0, 10, 200)], "{text}");
    }
    assert_fails(read("left (10 nm),top (10 nm)\n1,2\n"), ErrorKind::Malformed, "give it a plain unit");
}

#[test]
fn the_bead_lists_of_qtrk_are_read() {
    let list = RoiList::read(crate::support::data("formats/beadlist.xml"), Some([64, 33]), None).unwrap();
    assert_eq!(list, RoiList::new([64, 33], vec![ListedRoi::new(0, 68, 184), ListedRoi::new(1, -2, 24)]));
    let list =
        RoiList::read(Scratch::new().file("beadlist.txt", "10\t200\r\n"), Some([64, 32]), None).unwrap();
    assert!(list.rois == [ListedRoi::new(0, 10, 200)] && list.warnings[0].contains("corners or centres"));
}

#[test]
fn too_many_rows_are_refused_before_they_are_parsed() {
    let text = format!("left,top\n{}\"", "1,1\n".repeat(1_100_000));
    assert_fails(read(&text), ErrorKind::LimitExceeded, "at most 1048576 rows");
}
