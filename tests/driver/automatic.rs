//! `auto` always gives a result, and a device that is named is never swapped.

use std::fs;
use std::time::Duration;

use beadvox::io::write_volume;
use beadvox::run::Acquisition;
use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{Frames, Preset, Roi, Settings, Tracker};
use beadvox::volume::{Complex32, Fft, Volume};
use beadvox::{Device, DeviceChoice, ErrorKind, Warning, WarningKind};

use crate::machine::{CUFFTS, Machine, finish, gpu, in_process_on};

pub fn write_zeros(machine: &Machine, name: &str, shape: [usize; 3]) {
    write_volume(machine.path(name), &Volume::<u8>::zeros(&Device::cpu(), shape).unwrap(), None).unwrap();
}

/// Writes the recording `m.npy`.
fn write_still_bead(machine: &Machine, side_px: usize, frames: usize) {
    let middle = side_px as f64 / 2.0;
    let scene = Scene::new(side_px, side_px).unwrap();
    let frame: Vec<u8> =
        scene.with_bead(BeadShape::dark(2.0), [middle - 0.8, middle + 0.9, 3.0]).render(150.0, 1);
    let recording = Volume::from_vec([frames, side_px, side_px], frame.repeat(frames)).unwrap();
    write_volume(machine.path("m.npy"), &recording, None).unwrap();
}

/// Runs a command that writes `output`, and checks that this is what the CPU writes.
#[track_caller]
fn assert_cpu_takes_over(machine: &Machine, command: &str, output: &str, cause: &str) {
    machine.run(command).assert(0, &["using the CPU", cause]);
    let written = fs::read(machine.path(output)).unwrap();
    assert!(!machine.path(&format!("{output}.partial")).exists());
    machine.run(&format!("{command} --device cpu")).assert(0, &[]);
    assert!(written == fs::read(machine.path(output)).unwrap());
    machine.run(&format!("{command} --device cuda")).assert(1, &[cause]);
    finish(machine.beadvox(command).env("BEADVOX_DEVICE", "cuda")).assert(1, &[cause]);
}

#[test]
fn short_jobs_do_not_start_the_gpu() {
    let machine = Machine::with_driver("");
    write_zeros(&machine, "small.npy", [16, 32, 32]);
    write_zeros(&machine, "large.npy", [30_000, 64, 64]);
    for command in [
        "volume stats large.npy",
        "volume lowpass small.npy out.npy --cutoff 1",
        "volume denoise small.npy out.npy --preset conrad",
        "track small.npy -o t.csv",
        "track large.npy --frames 0:10 -o t.csv",
    ] {
        machine.run(&format!("{command} --threads 1")).assert(0, &[]);
        assert_eq!(machine.calls(), "", "{command}");
    }
    machine.run("volume stats small.npy --device cuda");
    assert!(machine.calls().contains("cuLaunchKernel"));
}

#[test]
fn long_jobs_run_on_the_gpu() {
    let machine = Machine::with_driver("").and(CUFFTS[0], "");
    write_zeros(&machine, "m.npy", [30_000, 64, 64]);
    machine.run("track m.npy -o t.csv --threads 1").assert(0, &["on cuda:0"]);
    assert!(fs::read_to_string(machine.path("t.csv.settings.json")).unwrap().contains("cuda:0"));
    write_zeros(&machine, "v.npy", [128, 128, 144]);
    machine.run("volume denoise v.npy out.npy --preset conrad --threads 1").assert(0, &["on cuda:0"]);
}

#[test]
fn the_cpu_filters_a_volume_that_the_gpu_cannot() {
    for (machine, cause) in [
        (Machine::with_driver(""), "no cuFFT"),
        (Machine::with_driver("memory=1000000").and(CUFFTS[0], ""), "bytes of device memory"),
    ] {
        let voxels = (0..320 * 320 * 270).map(|index| (index % 251) as u8).collect();
        write_volume(machine.path("v.npy"), &Volume::from_vec([270, 320, 320], voxels).unwrap(), None)
            .unwrap();
        assert_cpu_takes_over(
            &machine,
            "volume lowpass v.npy out.npy --cutoff 1 --threads 1",
            "out.npy",
            cause,
        );
    }
}

#[test]
fn the_cpu_filters_a_stack_of_many_batches_that_the_gpu_cannot() {
    let machine = Machine::with_driver("");
    write_zeros(&machine, "s.npy", [20_000, 32, 48]);
    let command = "volume lowpass s.npy out.npy --stack --cutoff 1 --threads 1";
    assert_cpu_takes_over(&machine, command, "out.npy", "no cuFFT");
}

#[test]
fn the_cpu_tracks_what_the_gpu_cannot() {
    for (settings, options, cause) in [
        ("", "", "the preset qtrk takes the staged path here: no cuFFT"),
        ("memory=1000", "--method com", "bytes of device memory"),
        // The tracker fits, but the frames do not.
        ("memory=8000000", "--method com", "bytes of device memory"),
        ("cuLaunchKernel=719", "--method com --follow", "error 719"),
    ] {
        let machine = Machine::with_driver(settings);
        write_still_bead(&machine, 128, 2300);
        let command = format!("track m.npy -o t.csv --preset qtrk --iterations 1 --threads 1 {options}");
        assert_cpu_takes_over(&machine, &command, "t.csv", cause);
    }
}

#[test]
fn the_cpu_goes_on_from_the_frame_at_which_the_gpu_was_lost() {
    // So many launches take a run past its first batch, and not to its end.
    for (options, side_px, frames, launches) in [("", 64, 30_000, 6), ("--follow", 256, 4000, 36)] {
        let machine = Machine::with_driver(&format!("cuLaunchKernel=999 after={launches}"));
        write_still_bead(&machine, side_px, frames);
        machine
            .run(&format!("track m.npy -o t.csv --method com --threads 1 --frames 5:{frames} {options}"))
            .assert(0, &["watchdog", &format!("{} frames on cpu", frames - 5)]);
        let trace = fs::read_to_string(machine.path("t.csv")).unwrap();
        let rows: Vec<_> = trace.lines().skip(1).map(|row| row.split_once(',').unwrap()).collect();
        assert!(rows.iter().map(|(frame, _)| frame.parse::<usize>().unwrap()).eq(5..frames));
        assert_ne!(
            rows[0].1,
            rows[rows.len() - 1].1,
            "the first row is the fake GPU's, and the last the CPU's"
        );
    }
}

#[test]
fn without_cufft_the_cpu_takes_over_in_the_library_unless_the_gpu_was_named() {
    in_process_on(
        || Machine::with_driver(""),
        || {
            let automatic = Device::open(DeviceChoice::Auto).unwrap();
            assert!(automatic.is_gpu() && automatic.check_fft().is_err());
            let transform = |device: &Device| -> beadvox::Result<Vec<Complex32>> {
                let mut volume = Volume::zeros_packed(device, [2, 3, 5])?;
                volume.write_from(
                    &(0..30).map(|at| Complex32::new(at as f32, (at % 7) as f32)).collect::<Vec<_>>(),
                )?;
                Fft::new(device, [2, 3, 5])?.forward(&mut volume)?;
                volume.to_vec()
            };
            let mut warnings = Vec::new();
            let transformed = automatic.or_on_cpu(|warning| warnings.push(warning.kind()), transform);
            assert_eq!(transformed.unwrap(), transform(&Device::cpu()).unwrap());
            assert_eq!(warnings, [WarningKind::CpuTakesOver]);
            assert_eq!(gpu().or_on_cpu(drop, transform).unwrap_err().kind(), ErrorKind::DeviceUnavailable);

            let staged =
                |device: &Device| Tracker::new(device, &Settings::new(128, 128).with_preset(Preset::Qtrk));
            assert!(!automatic.or_on_cpu(drop, staged).unwrap().devices()[0].is_gpu());
            assert_eq!(gpu().or_on_cpu(drop, staged).unwrap_err().kind(), ErrorKind::DeviceUnavailable);
        },
    );
}

#[test]
fn an_acquisition_goes_on_with_the_cpu_unless_the_gpu_was_named() {
    in_process_on(
        || Machine::with_driver("cuLaunchKernel=719"),
        || {
            let scene = Scene::new(64, 64).unwrap().with_bead(BeadShape::dark(2.0), [30.5, 33.0, 3.0]);
            let pixels = scene.render::<u8>(150.0, 1).repeat(5);
            let frames = Frames::new(&pixels, 64, 64).unwrap();
            let [automatic, named] = [Device::open(DeviceChoice::Auto).unwrap(), gpu()].map(|device| {
                let tracker = Tracker::new(&device, &Settings::new(64, 64)).unwrap();
                Acquisition::new(tracker, frames.layout(), &[Roi::new(0, 0)], &Default::default()).unwrap()
            });
            automatic.submit(&frames).unwrap();
            let summary = automatic.finish().unwrap();
            assert!(summary.frames == 5 && !summary.device.is_gpu());
            let tracked = automatic.collect(Duration::ZERO).unwrap().unwrap();
            assert!(
                tracked.rows().len() == 5 && tracked.rows().iter().all(|row| (row.x - 30.5).abs() < 0.05)
            );
            assert!(automatic.take_warnings().iter().map(Warning::kind).eq([WarningKind::CpuTakesOver]));

            named.submit(&frames).unwrap();
            assert_eq!(named.collect(Duration::MAX).unwrap_err().kind(), ErrorKind::DeviceLost);
            assert_eq!(named.submit(&frames).unwrap_err().kind(), ErrorKind::DeviceLost);
            assert_eq!(named.finish().unwrap_err().kind(), ErrorKind::DeviceLost);
        },
    );
}
