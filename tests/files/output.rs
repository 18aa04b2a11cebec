//! Outputs are whole or absent, and never an input.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use beadvox::io::{ListedRoi, RoiList, TraceConverter, TraceSettings, TraceWriter, ZTableFile};
use beadvox::run::Run;
use beadvox::tracking::Settings;
use beadvox::{ErrorKind, Result};

use crate::support::{OLD_TRACE, Scratch, assert_fails, data};

/// Writes a small file, as every output is written.
fn write(path: impl AsRef<Path>) -> Result<()> {
    RoiList::new([16, 16], vec![ListedRoi::new(0, 1, 2)]).write(path)
}

#[cfg(unix)]
fn is_new(path: impl AsRef<Path>) -> bool {
    fs::read(path).unwrap().starts_with(b"bead,left,top,width")
}

#[test]
fn a_failed_write_leaves_the_older_files_and_nothing_else() {
    let scratch = Scratch::new();
    let (path, earlier_run) = (scratch.file("out", OLD_TRACE), scratch.file("out.partial", "kept"));
    let rows: String = (0..200_000).map(|frame| format!("{frame},0,1.5,2.5\n")).collect();
    let damaged =
        scratch.file("damaged.csv", format!("frame,bead,x,y\n{rows}200000,0,one,2\n200001,0,1,2\n"));
    assert_fails(TraceConverter::new().convert(damaged, &path), ErrorKind::Malformed, "is not a valid x");
    assert_eq!(fs::read(&path).unwrap(), OLD_TRACE.as_bytes());

    TraceConverter::new().convert(scratch.file("damaged.csv", "frame,bead,x,y\n7,0,1,2\n"), &path).unwrap();
    assert!(fs::read_to_string(path).unwrap().contains("\n7,") && fs::read(earlier_run).unwrap() == b"kept");
    assert_eq!(scratch.names(), ["damaged.csv", "out", "out.partial"]);
}

#[test]
fn no_writer_replaces_a_file_of_another_kind() {
    let scratch = Scratch::new();
    let (stage, trace) = (scratch.file("stage.csv", "z (nm)\n0\n50\n"), scratch.file("trace.csv", OLD_TRACE));
    let table = ZTableFile::read(data("formats/table-v3.zlut")).unwrap();
    for written in [
        TraceWriter::create(&stage, &TraceSettings::new(Settings::new(16, 16))).map(drop),
        TraceConverter::new().convert(&trace, &stage).map(drop),
        TraceConverter::new()
            .convert(&trace, scratch.file("magnet.log", "0\t1\t2\t3\t4\n1\t1\t2\t3\t4\n"))
            .map(drop),
        table.write(&trace),
        write(&trace),
    ] {
        assert_fails(written, ErrorKind::InvalidSetting, "another kind");
    }
    assert_eq!([stage, trace].map(|path| fs::read_to_string(path).unwrap()), ["z (nm)\n0\n50\n", OLD_TRACE]);
}

#[test]
fn an_input_is_recognised_under_any_name() {
    let scratch = Scratch::new();
    let input = scratch.file("frames/1.png", "");
    fs::hard_link(&input, scratch.path("link")).unwrap();
    let track = |input: &Path, output| {
        let run = Run::new(input, TraceSettings::new(Settings::new(16, 16)));
        run.write_trace(scratch.path(output), |_| ControlFlow::Continue(()))
    };
    for output in ["frames/1.png", "frames/../frames/1.png", "link"] {
        assert_fails(track(&input, output), ErrorKind::InvalidSetting, "overwrite the input");
    }
    let among_frames = track(&scratch.path("frames"), "frames/picture.PNG");
    assert_fails(among_frames, ErrorKind::InvalidSetting, "among the frames");
    // A trace may lie among the frames, so this run gets as far as the empty one.
    assert!(track(&scratch.path("frames"), "frames/trace.csv").unwrap_err().to_string().contains("1.png"));
}

#[test]
#[cfg(unix)]
fn a_link_stays_a_link_and_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let scratch = Scratch::new();
    let target = scratch.file("target", "bead,left,top\n");
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&target, scratch.path("link")).unwrap();
    write(scratch.path("link")).unwrap();
    assert!(scratch.path("link").is_symlink());
    assert!(is_new(&target));
    assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o640);

    fs::set_permissions(&target, fs::Permissions::from_mode(0o440)).unwrap();
    assert_fails(write(&target), ErrorKind::InvalidSetting, "read-only");
}

#[test]
#[cfg(unix)]
fn links_are_followed_to_a_new_file_but_not_in_a_circle() {
    use std::os::unix::fs::symlink;
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("disk")).unwrap();
    for (link, target) in
        [("link", "disk/next"), ("disk/next", "new"), ("loop", "loop"), ("astray", "absent/new")]
    {
        symlink(target, scratch.path(link)).unwrap();
    }
    let write = |name| write(scratch.path(name));
    write("link").unwrap();
    assert!(is_new(scratch.path("disk/new")));
    assert_fails(write("loop"), ErrorKind::InvalidSetting, "circle");
    assert_fails(write("astray"), ErrorKind::Io, "absent");
    assert!(["link", "disk/next", "loop", "astray"].iter().all(|link| scratch.path(link).is_symlink()));
}
