//! What differs on Windows: files that others hold open, and paths.

use std::fs::{self, File};
use std::os::windows::fs::OpenOptionsExt;

use crate::support::{Scratch, npy};

/// Opens a file as a spreadsheet does: others may read it, but not replace it.
fn hold_open(scratch: &Scratch, name: &str) -> File {
    const FILE_SHARE_READ: u32 = 1;
    File::options().read(true).share_mode(FILE_SHARE_READ).open(scratch.path(name)).unwrap()
}

fn with_recording() -> Scratch {
    let scratch = Scratch::new();
    scratch.record("m.npy", [3, 32, 32], |frame| vec![[15.0 + 0.1 * frame, 16.0, 3.0]]);
    scratch
}

#[test]
fn a_trace_that_is_open_elsewhere_stays_and_the_new_rows_are_kept() {
    let scratch = with_recording();
    scratch.run("track m.npy --frames 0:1 -o t.csv");
    let older = ["t.csv", "t.csv.settings.json"].map(|name| scratch.bytes(name));
    let held = hold_open(&scratch, "t.csv");
    scratch.fails("track m.npy --method com -o t.csv", 1, "t.csv.partial");
    assert_eq!(["t.csv", "t.csv.settings.json"].map(|name| scratch.bytes(name)), older);
    assert_eq!(scratch.rows("t.csv.partial").len(), 3);
    drop(held);
    scratch.run("track m.npy -o t.csv");
    assert_eq!(scratch.rows("t.csv").len(), 3);
}

#[test]
fn a_volume_that_is_open_elsewhere_stays() {
    let scratch = with_recording();
    scratch.file("v.npy", npy("|u1", "1, 1, 1", &[7]));
    let older = scratch.bytes("v.npy");
    let _held = [hold_open(&scratch, "v.npy"), hold_open(&scratch, "m.npy")];
    scratch.fails("volume convert m.npy v.npy", 1, "cannot write v.npy");
    assert_eq!(scratch.bytes("v.npy"), older);
    assert_eq!(scratch.names(), ["m.npy", "v.npy"]);
}

#[test]
fn an_input_is_protected_in_any_letter_case_and_form_of_path() {
    let scratch = with_recording();
    let verbatim = fs::canonicalize(scratch.path("m.npy")).unwrap();
    for output in ["M.NPY".as_ref(), r".\m.npy".as_ref(), verbatim.as_os_str()] {
        let run = scratch.command("volume convert m.npy").arg(output).output().unwrap();
        assert!(String::from_utf8_lossy(&run.stderr).contains("overwrite the input"), "{output:?}: {run:?}");
    }
}

#[test]
fn long_paths_with_spaces_and_other_scripts_work() {
    let scratch = with_recording();
    let folder = scratch.path(&["Messung für Zoë 測定"; 16].join(r"\"));
    assert!(folder.as_os_str().len() > 260);
    fs::create_dir_all(&folder).unwrap();
    fs::copy(scratch.path("m.npy"), folder.join("m.npy")).unwrap();
    let run = scratch.command("track").arg(folder.join("m.npy")).arg("-o").arg(folder.join("t.csv")).output();
    assert!(run.as_ref().unwrap().status.success(), "{run:?}");
    scratch.run("track m.npy -o t.csv");
    assert_eq!(fs::read(folder.join("t.csv")).unwrap(), scratch.bytes("t.csv"));
}
