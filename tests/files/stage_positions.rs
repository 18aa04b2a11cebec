//! Stage positions as people save them.

use beadvox::io::{LengthUnit, StagePositions};
use beadvox::{ErrorKind, Result};

use crate::support::{Scratch, assert_fails};

fn read(content: impl AsRef<[u8]>) -> Result<StagePositions> {
    StagePositions::read(Scratch::new().file("z.txt", content))
}

#[test]
fn every_spelling_gives_the_same_positions() {
    for text in [
        "-0.5\n0.25\n1200.75\n",
        "-0,5\r\n0,25\r\n1200,75",
        "\u{feff}Z\r−0,5\r\r0,25\r1.200,75\r",
        "Calibration of 3 May\n\nheight\n-5e-1\n+.25\n1200.75\n",
        "# z\n-0.5\n# the stage settled\n0.25\n1200.75\n",
        "-0.5, 0.25, 1200.75\n",
        "-0,5\t0,25\t1200,75\n",
        "-0,5 0,25  1200,75\n",
        "plane,z\n0,-0.5\n1,0.25\n2,\"1,200.75\"\n",
        "1 -0.5\n2 0.25\n3 1200.75\n",
        "sep=;\nRun 7;;\n;;\nFRAME;Note;Z Position\n2;;1 200,75\n0;\"a;b\nc\";-0,5\n1;x;0,25\n;;\n",
        "| plane | z |\n|---|---|\n| 0 | -0.5 |\n| 1 | 0.25 |\n| 2 | 1200.75 |\n",
    ] {
        assert_eq!(read(text).map(|stage| stage.positions).unwrap(), [-0.5, 0.25, 1200.75], "{text:?}");
    }
    assert_eq!(read("z;t\n1.200;0,5\n").unwrap().positions, [1200.0]);
    assert_eq!(read("plane,z\n0,100\n1,200\n").unwrap().positions, [100.0, 200.0]);
    assert_eq!(read("z\n0,100\n1,200\n").unwrap().positions, [0.1, 1.2]);
}

#[test]
fn the_unit_is_taken_from_the_header_in_any_encoding() {
    let utf16: Vec<_> = "\u{feff}z [µm]\n1\n2\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [
        &b"Z (\xb5m)\n1\n2\n"[..],
        "z（μm）\n1\n2".as_bytes(),
        b"z_um\n1\n2\n",
        b"z(um) measured\n1\n2\n",
        b"z (measured) (um)\n1\n2\n",
        b"z_um [measured]\n1\n2\n",
        b"z (measured, in um)\n1\n2\n",
        b"z_um (range 100 nm)\n1\n2\n",
        b"z um (2 mm piezo) [microns]\n1\n2\n",
        b"t,z_um_measured\n7,1\n8,2\n",
        b"t;z\xb5m\n7;1\n8;2\n",
        b"i,z (measured)\n-,um\n0,1\n1,2\n",
        b"ZPositionUm\n1\n2\n",
        b"i,z\n-,microns\n0,1\n1,2\n",
        &utf16,
    ] {
        let stage = read(content).unwrap();
        assert_eq!((stage.positions, stage.unit), (vec![1.0, 2.0], Some(LengthUnit::Micrometre)));
    }
}

#[test]
fn a_unit_with_a_factor_is_not_taken_for_the_unit() {
    for heading in [
        "z (10 nm)",
        "z [x100 nm]",
        "z (steps of 50 nm)",
        "z (0,1 um)",
        "Z (1/10 um)",
        "z (1e-6 m)",
        "z (micro meter)",
        "z (µ m)",
        "z nano metres",
        "z_10_nm",
        "z_nm (x10)",
        "z_um_per_V",
        "z (V) [10 um/V]",
        "z_nm (um)",
    ] {
        let stage = read(format!("frame;{heading}\n0;5\n1;7\n")).unwrap();
        assert_eq!((stage.positions, stage.unit), (vec![5.0, 7.0], None), "{heading}");
    }
}

#[test]
fn what_is_ambiguous_or_wrong_is_refused_with_its_line() {
    for (text, words) in [
        ("z\n500\n1,000\n", "line 3: \"1,000\" can mean 1000 or 1.000"),
        ("0,100\n1,200\n", "line 1: \"0,100\" can be one number or two"),
        ("z;t\n0.5;1\n0,7;2\n", "line 3: the position is \"0,7\", but other lines use another decimal mark"),
        ("0.1\n0.2\n0.3x\n", "line 3: the position is \"0.3x\", which is not a number"),
        ("0.l\n0.2\n", "line 1: \"0.l\" is not a number"),
        ("NaN\n0.2\n", "line 1: \"NaN\" is not a number"),
        ("0.1\n#N/A\n0.2\n", "line 2"),
        ("plane,z\n0,\n1,2\n", "line 2: the position is missing"),
        ("plane,z\n0,0,5\n1,1,5\n", "line 2: it has 3 values"),
        ("5.5 0.1\n7.5 0.2\n", "line 1: cannot tell which column"),
        ("plane\n0\n1\n", "line 1: cannot tell which column"),
        ("z\n\"1\n2\n", "line 2: a quote is never closed"),
        ("z\n", "no row of numbers"),
        ("PK\u{3}\u{4}\0\0", "not a text file"),
    ] {
        assert_fails(read(text), ErrorKind::Malformed, words);
    }
}

#[test]
fn a_row_counter_is_not_z() {
    for text in ["Position,Height (um)\n0,2.5\n1,2.75\n", "Stage;t;Piezo\n1;8;2,5\n2;9;2,75\n"] {
        assert_eq!(read(text).unwrap().positions, [2.5, 2.75], "{text}");
    }
    assert_eq!(read("z,time,x (um)\n0,2.5,7\n1,2.75,8\n").unwrap().positions, [0.0, 1.0]);
    for text in ["Position,Volts\n0,2.5\n1,2.75\n", "z,Height (um)\n0,2.5\n1,2.75\n"] {
        assert_fails(read(text), ErrorKind::Malformed, "only counts the rows");
    }
}

#[test]
fn only_a_heading_that_says_more_than_its_name_is_unclear() {
    for (text, expected) in [("5\n7\n", None), ("Z position\n5\n7\n", None), ("z (V)\n5\n7\n", Some("z (V)"))]
    {
        assert_eq!(read(text).unwrap().unclear_heading.as_deref(), expected);
    }
}

#[test]
fn only_a_counter_gives_the_order() {
    for text in [
        "z (nm),I (a.u.)\n10,900\n20,800\n35,700\n",
        "z,step\n10,10\n20,5\n35,15\n",
        "z,image (mean)\n10,3.5\n20,2.5\n35,1.5\n",
        "z,i\n35,3\n10,1\n20,2\n",
        "z,frame\n35,90\n10,10\n20,50\n",
    ] {
        assert_eq!(read(text).unwrap().positions, [10.0, 20.0, 35.0], "{text:?}");
    }
}
