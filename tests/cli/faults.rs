//! Truncated recordings, signals, full disks and outputs that would destroy something.

use crate::track::single_bead;

const OLD_TRACE: &str = "frame,bead,x,y\n0,0,1.5,2.5\n";

#[test]
fn a_truncated_recording_is_tracked_up_to_its_last_whole_frame() {
    let scratch = single_bead();
    let expected = scratch.track("m.npy");
    scratch.run("volume convert m.npy m.tif");
    for name in ["m.npy", "m.tif"] {
        let bytes = scratch.bytes(name);
        scratch.file(name, &bytes[..bytes.len() - 100]);
        for options in ["", "--threads 1"] {
            scratch.fails(
                &format!("track {name} {options} -o cut.csv"),
                1,
                "warning: the recording is truncated",
            );
            assert_eq!(scratch.rows("cut.csv"), expected[..4]);
        }
        assert_eq!(scratch.track(&format!("{name} --frames :4")), expected[..4]);
    }
}

#[test]
fn no_input_and_no_older_output_is_harmed_by_a_mistake() {
    let scratch = single_bead();
    scratch.file("rois.csv", "0,0\n");
    scratch.file("old.csv", OLD_TRACE);
    let (names, movie) = (scratch.names(), scratch.bytes("m.npy"));
    for (arguments, words) in [
        ("track m.npy -o ./m.npy", "would overwrite the input"),
        ("track m.npy --rois rois.csv --roi-size 32 -o rois.csv", "would overwrite the input"),
        ("track m.npy --save-rois m.npy -o old.csv", "would overwrite the input"),
        ("track m.npy --save-rois new.csv -o new.csv", "named for two outputs"),
        ("lut build m.npy -o m.npy", "would overwrite the input"),
        ("volume normalize m.npy m.npy", "would overwrite the input"),
        ("volume slices m.npy -o m.npy", "would overwrite the input"),
        ("allan old.csv -o old.csv", "would overwrite the input"),
        ("track m.npy -o absent/t.csv", "cannot write absent"),
        ("track absent.npy -o old.csv", "absent.npy"),
        ("track rois.csv -o old.csv", "--raw-size and --raw-format"),
        ("track m.npy --iterations 0 -o old.csv", "iterations must be"),
        ("track m.npy --references 4 -o old.csv", "there is no bead 4"),
        ("track m.npy --frames 9: -o old.csv", "has 5 frames"),
        ("track m.npy --rois rois.csv -o old.csv", "give --roi-size"),
        ("track m.npy --rois rois.csv --roi-size 64 -o old.csv", "does not fit in a frame"),
        ("track m.npy --device cuda:99 -o old.csv", "cuda:99"),
    ] {
        scratch.fails(arguments, 1, words);
    }
    assert_eq!(
        (scratch.names(), scratch.bytes("old.csv"), scratch.bytes("m.npy")),
        (names, OLD_TRACE.into(), movie)
    );
}

#[cfg(unix)]
mod unix {
    use std::fs::File;
    use std::process::{Command, Output, Stdio};

    use crate::program::program;
    use crate::support::{Scratch, npy};

    /// An older trace, and a sparse recording that takes many seconds to track.
    fn long_recording() -> Scratch {
        let scratch = Scratch::new();
        scratch.file("t.csv", super::OLD_TRACE);
        let file = File::options()
            .append(true)
            .open(scratch.file("m.npy", npy("|u1", "20000000, 16, 16", &[])))
            .unwrap();
        file.set_len(file.metadata().unwrap().len() + 20_000_000 * 256).unwrap();
        scratch
    }

    fn in_shell(scratch: &Scratch, script: &str) -> Output {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", script])
            .arg(program())
            .current_dir(scratch.path(""))
            .env("BEADVOX_DEVICE", "cpu")
            .output()
            .unwrap()
    }

    fn assert_whole_rows(scratch: &Scratch) {
        let rows = scratch.rows("t.csv.partial");
        assert!(!rows.is_empty() && scratch.bytes("t.csv.partial").ends_with(b"\n"));
        assert!(
            rows.iter()
                .zip(0..)
                .all(|(row, frame)| row.number("frame") == f64::from(frame) && row.number("quality") == 0.0)
        );
        assert_eq!(scratch.bytes("t.csv"), super::OLD_TRACE.as_bytes());
        assert!(scratch.path("t.csv.partial.settings.json").exists());
    }

    /// Ctrl-C is handled as TERM is. It is not sent here, because a test run in the background ignores it.
    #[test]
    fn a_signal_leaves_whole_rows_and_the_older_trace() {
        for signal in ["-TERM", "-KILL"] {
            let scratch = long_recording();
            let mut child = scratch.command("track m.npy -o t.csv").stderr(Stdio::null()).spawn().unwrap();
            while !scratch.path("t.csv.partial").metadata().is_ok_and(|file| file.len() > 0) {
                assert!(child.try_wait().unwrap().is_none());
                std::thread::yield_now();
            }
            assert!(in_shell(&scratch, &format!("kill {signal} {}", child.id())).status.success());
            assert!(!child.wait().unwrap().success());
            if signal == "-KILL" {
                // It may end a write half way, and a reader then leaves out the last row.
                let bytes = scratch.bytes("t.csv.partial");
                scratch
                    .file("t.csv.partial", &bytes[..=bytes.iter().rposition(|&byte| byte == b'\n').unwrap()]);
            }
            assert_whole_rows(&scratch);
        }
    }

    /// A limit on the size of files stands in for a full disk.
    #[test]
    fn a_full_disk_leaves_whole_rows_and_the_older_files() {
        let scratch = long_recording();
        let output = in_shell(&scratch, "trap '' XFSZ; ulimit -f 101; exec $0 track m.npy -o t.csv");
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(1)
                && message.contains("cannot write t.csv")
                && message.contains("t.csv.partial"),
            "{message}"
        );
        assert_whole_rows(&scratch);

        scratch.file("v.npy", npy("|u1", "100, 100, 100", &[0; 1_000_000]));
        scratch.file("v.mrc", "old");
        let output = in_shell(&scratch, "trap '' XFSZ; ulimit -f 101; exec $0 volume convert v.npy v.mrc");
        assert_eq!((output.status.code(), scratch.bytes("v.mrc")), (Some(1), b"old".into()));
        assert!(!scratch.path("v.mrc.partial").exists());
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn what_is_too_large_is_refused_under_a_cap_on_memory_and_time() {
        let scratch = long_recording();
        scratch.file("liar.npy", npy("<f8", "9000, 9000, 9000", &[]));
        scratch.file("wide.npy", npy("<f8", "1, 900000, 900000", &[]));
        scratch.file("small.npy", npy("|u1", "2, 2, 2", &[1; 8]));
        scratch.file("frame.raw", vec![0; 6000 * 6000]);
        for (arguments, words) in [
            (
                "track frame.raw --raw-size 6000x6000 --raw-format u8 --find-beads --roi-size 64 -o t.csv",
                "found no bead",
            ),
            ("volume stats liar.npy", "its header promises 9000 images"),
            ("track wide.npy -o t.csv", "exceeds the limits"),
            ("volume stats m.npy", "20000000"),
            ("volume pad small.npy out.npy --margin 2000", "memory"),
            ("track m.npy --rois m.npy --roi-size 16 -o t.csv", "at most 67108864 bytes"),
            ("track m.npy --find-beads --roi-size 100000 -o t.csv", "must be 16 to 512"),
            ("lut build m.npy -o t.zlut", "exceed the limit of 4096"),
        ] {
            let output = in_shell(
                &scratch,
                &format!("ulimit -v 1000000; ulimit -t 10; exec $0 {arguments} --threads 2"),
            );
            let message = String::from_utf8(output.stderr).unwrap();
            assert!(output.status.code() == Some(1) && message.contains(words), "{arguments}: {message}");
        }
    }
}
