//! Outputs are whole or absent, and never an input.

use std::fs;

use beadvox::ErrorKind;
use beadvox::io::{protect_input, write_atomically};

use crate::support::{Scratch, assert_fails};

#[test]
fn a_failed_write_leaves_the_older_files_and_nothing_else() {
    let scratch = Scratch::new();
    let (path, earlier_run) = (scratch.file("out", "old"), scratch.file("out.partial", "kept"));
    let failed = write_atomically(&path, |file| {
        file.write_all(&vec![0; 3 << 20])?;
        Err(std::io::Error::from(std::io::ErrorKind::StorageFull).into())
    });
    assert_fails(failed, ErrorKind::Io, "cannot write");
    assert_eq!(fs::read(&path).unwrap(), b"old");

    write_atomically(&path, |file| Ok(file.write_all(b"new")?)).unwrap();
    assert_eq!([fs::read(path).unwrap(), fs::read(earlier_run).unwrap()], [&b"new"[..], b"kept"]);
    assert_eq!(scratch.names(), ["out", "out.partial"]);
}

#[test]
fn an_input_is_recognised_under_any_name() {
    let scratch = Scratch::new();
    let input = scratch.file("frames/1.png", "");
    fs::hard_link(&input, scratch.path("link")).unwrap();
    for output in ["frames/1.png", "frames/../frames/1.png", "link"] {
        assert_fails(
            protect_input(&input, scratch.path(output)),
            ErrorKind::InvalidSetting,
            "overwrite the input",
        );
    }
    let among_frames = protect_input(scratch.path("frames"), scratch.path("frames/picture.PNG"));
    assert_fails(among_frames, ErrorKind::InvalidSetting, "among the frames");
    protect_input(scratch.path("frames"), scratch.path("frames/trace.csv")).unwrap();
}

#[test]
#[cfg(unix)]
fn a_link_stays_a_link_and_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let scratch = Scratch::new();
    let target = scratch.file("target", "old");
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&target, scratch.path("link")).unwrap();
    write_atomically(scratch.path("link"), |file| Ok(file.write_all(b"new")?)).unwrap();
    assert!(scratch.path("link").is_symlink());
    assert_eq!(fs::read(&target).unwrap(), b"new");
    assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o640);

    fs::set_permissions(&target, fs::Permissions::from_mode(0o440)).unwrap();
    assert_fails(write_atomically(&target, |_| Ok(())), ErrorKind::InvalidSetting, "read-only");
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
    let write = |name| write_atomically(scratch.path(name), |file| Ok(file.write_all(b"new")?));
    write("link").unwrap();
    assert_eq!(fs::read(scratch.path("disk/new")).unwrap(), b"new");
    assert_fails(write("loop"), ErrorKind::InvalidSetting, "circle");
    assert_fails(write("astray"), ErrorKind::Io, "absent");
    assert!(["link", "disk/next", "loop", "astray"].iter().all(|link| scratch.path(link).is_symlink()));
}
