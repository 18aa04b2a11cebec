//! Outputs that are not plain files. Descriptors are named by links in the scratch folder, so that a fault cannot
//! replace the system's.

use std::os::unix::fs::symlink;
use std::process::{Command, Output};

use crate::program::program;
use crate::support::Scratch;
use crate::track::single_bead;

/// A recording, its trace, and the links `fd0` to `fd3`.
fn with_descriptors() -> (Scratch, String) {
    let scratch = single_bead();
    for number in 0..4 {
        symlink(format!("/proc/self/fd/{number}"), scratch.path(&format!("fd{number}"))).unwrap();
    }
    scratch.run("track m.npy -o trace.csv");
    let trace = String::from_utf8(scratch.bytes("trace.csv")).unwrap();
    (scratch, trace)
}

fn in_shell(scratch: &Scratch, script: &str) -> Output {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).arg(program()).current_dir(scratch.path("")).env("BEADVOX_DEVICE", "cpu");
    shell.output().unwrap()
}

#[test]
fn a_redirected_file_keeps_what_it_holds() {
    let (scratch, trace) = with_descriptors();
    scratch.file("log", "");
    let names = scratch.names();
    for script in [
        "{ echo before; $0 track m.npy -o fd1; echo after; } > log",
        "{ echo before; $0 track m.npy -o -; echo after; } > log",
        "echo before > log; $0 track m.npy -o fd3 3>> log; echo after >> log",
        "{ echo before; $0 track m.npy -o fd1; echo after; } | cat > log",
    ] {
        assert!(in_shell(&scratch, script).status.success(), "{script}");
        assert_eq!(scratch.bytes("log"), format!("before\n{trace}after\n").as_bytes(), "{script}");
        assert!(scratch.names() == names && scratch.path("fd1").is_symlink(), "{script}");
    }
}

#[test]
fn no_input_is_reached_through_a_descriptor_or_a_link() {
    let (scratch, _) = with_descriptors();
    let movie = scratch.bytes("m.npy");
    scratch.file("other.npy", &movie);
    symlink("other.npy", scratch.path("link")).unwrap();
    for (script, words) in [
        ("$0 track m.npy -o - >> m.npy", "would overwrite the input"),
        ("$0 track m.npy -o fd3 3>> m.npy", "would overwrite the input"),
        ("$0 track m.npy -o fd0 < other.npy", "for reading only"),
        ("$0 track m.npy -o link", "data of another kind"),
        ("$0 track m.npy -o - --save-rois fd1", "two outputs"),
    ] {
        let message = String::from_utf8(in_shell(&scratch, script).stderr).unwrap();
        assert!(message.contains(words), "{script}: {message}");
        assert!(scratch.bytes("m.npy") == movie && scratch.bytes("other.npy") == movie, "{script}");
    }
}

#[test]
fn standard_output_holds_the_file_alone() {
    let scratch = crate::z_tables::two_beads();
    let build = "lut build stack.npy --find-beads --roi-size 64 --frames-per-plane 2";
    scratch.run(&format!("{build} -o t.zlut"));
    assert_eq!(scratch.command(&format!("{build} -o -")).output().unwrap().stdout, scratch.bytes("t.zlut"));
}

#[test]
fn links_for_a_trace_and_its_settings_stay_links() {
    let (scratch, trace) = with_descriptors();
    symlink("new.csv", scratch.path("link.csv")).unwrap();
    symlink("kept.json", scratch.path("new.csv.settings.json")).unwrap();
    scratch.run("track m.npy -o link.csv");
    assert!(scratch.path("link.csv").is_symlink() && scratch.path("new.csv.settings.json").is_symlink());
    assert_eq!(scratch.bytes("new.csv"), trace.as_bytes());
    assert_eq!(scratch.bytes("kept.json"), scratch.bytes("trace.csv.settings.json"));
}
