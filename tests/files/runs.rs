//! Acquisitions, and runs on recordings.

use std::ops::ControlFlow;
use std::time::Duration;

use beadvox::io::{TraceReader, TraceSettings, write_volume};
use beadvox::run::{Acquisition, AcquisitionSettings, Progress, Run};
use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{
    FrameLayout, Frames, Localization, PixelFormat, Roi, Settings, Tracker, ZTableBuilder,
};
use beadvox::volume::Volume;
use beadvox::{Device, DeviceChoice, DeviceChooser, ErrorKind};

use crate::support::{OLD_TRACE, Scratch, assert_fails};

const WIDTH: usize = 220;
const HEIGHT: usize = 48;
const FRAMES: usize = 40;
const SIDE: usize = 40;

/// Two beads that drift out of their first ROIs. The second jumps in frame 13, and is lost until it is searched for.
fn places(frame: usize) -> [f64; 2] {
    let drift = 0.7 * frame as f64;
    [25.0 + drift, 110.0 + drift + if frame >= 13 { 30.0 } else { 0.0 }]
}

fn frame_at(places: &[f64], z: f64, seed: usize) -> Vec<u16> {
    let add = |scene: Scene, &x| scene.with_bead(BeadShape::dark(1.6), [x, 24.0, z]);
    places.iter().fold(Scene::new(WIDTH, HEIGHT).unwrap(), add).render(2000.0, seed as u64)
}

fn movie(frames: usize) -> Vec<u16> {
    (0..frames).flat_map(|frame| frame_at(&places(frame), 2.5, frame)).collect()
}

fn frames(pixels: &[u16]) -> Frames<'_> {
    Frames::new(pixels, WIDTH, HEIGHT).unwrap()
}

fn rois() -> [Roi; 2] {
    [Roi::new(5, 4), Roi::new(90, 4)]
}

fn start(device: &Device, change: impl FnOnce(&mut AcquisitionSettings)) -> beadvox::Result<Acquisition> {
    let mut settings = AcquisitionSettings::default();
    change(&mut settings);
    let tracker = Tracker::new(device, &Settings::new(SIDE, SIDE))?;
    Acquisition::new(tracker, FrameLayout::new(PixelFormat::U16, WIDTH, HEIGHT)?, &rois(), &settings)
}

fn follow_and_search(settings: &mut AcquisitionSettings) {
    settings.refind_every_frames = Some(8);
    settings.references = vec![0];
}

/// Each row with its frame and its corrected x.
fn all_rows(acquisition: &Acquisition) -> Vec<(u64, Localization, f64)> {
    acquisition.finish().unwrap();
    let mut rows = Vec::new();
    while let Some(tracked) = acquisition.collect(Duration::MAX).unwrap() {
        for frame in tracked.frames() {
            rows.extend(frame.rows.iter().map(|row| (frame.number, *row, frame.corrected(row)[0])));
        }
    }
    rows
}

fn follows_and_searches_however_the_frames_are_grouped(device: &Device, frame_count: usize) {
    let pixels = movie(frame_count);
    let [single, grouped, whole] = [1, 7, frame_count].map(|group| {
        let acquisition = start(device, follow_and_search).unwrap();
        for part in pixels.chunks(group * WIDTH * HEIGHT) {
            acquisition.submit(&frames(part)).unwrap();
            assert!(group != 1 || acquisition.catch_up(Duration::MAX).unwrap());
        }
        all_rows(&acquisition)
    });
    assert_eq!(single.len(), 2 * frame_count);
    for (frame, row, corrected) in &single {
        let (frame, bead) = (*frame as usize, row.bead as usize);
        assert_eq!(row.status.is_ok(), bead == 0 || !(13..16).contains(&frame), "{frame} {row:?}");
        if row.status.is_ok() {
            assert!((row.x - places(frame)[bead]).abs() < 0.05);
            assert!((corrected - places(frame)[bead] + 0.7 * frame as f64).abs() < 0.07);
        }
    }
    // As text, NaN equals itself.
    assert!([grouped, whole].iter().all(|rows| format!("{rows:?}") == format!("{single:?}")));
}

#[test]
fn an_acquisition_on_the_cpu() {
    follows_and_searches_however_the_frames_are_grouped(&Device::cpu(), FRAMES);
    beads_and_tables_change_from_the_next_frame_on(&Device::cpu());
}

#[test]
fn an_acquisition_on_an_emulated_gpu() {
    follows_and_searches_however_the_frames_are_grouped(&Device::emulated(), 8);
    beads_and_tables_change_from_the_next_frame_on(&Device::emulated());
}

#[test]
#[ignore = "needs a GPU"]
fn an_acquisition_on_cuda() {
    let device = Device::open(DeviceChoice::Cuda(0)).unwrap();
    follows_and_searches_however_the_frames_are_grouped(&device, FRAMES);
    beads_and_tables_change_from_the_next_frame_on(&device);
}

fn beads_and_tables_change_from_the_next_frame_on(device: &Device) {
    let mut builder = ZTableBuilder::new(&Device::cpu(), &Settings::new(SIDE, SIDE)).unwrap();
    for plane in 0..11 {
        let z = 2.0 + 0.1 * plane as f64;
        builder.add(&frames(&frame_at(&places(0), z, plane)), &rois(), z).unwrap();
    }
    let table = builder.finish().unwrap();

    let acquisition = start(device, |_| {}).unwrap();
    let pixels = frame_at(&[25.0, 110.0, 180.0], 2.5, 0);
    let submit = || acquisition.submit(&frames(&pixels)).unwrap();
    submit();
    acquisition.remove_bead(1).unwrap();
    assert_eq!(acquisition.add_bead(Roi::new(160, 4)).unwrap(), 2);
    submit();
    acquisition.change_tracker(|tracker| tracker.set_z_table(Some(&table))).unwrap();
    submit();
    assert_fails(acquisition.remove_bead(1), ErrorKind::InvalidInput, "no bead 1");
    assert_fails(acquisition.add_bead(Roi::new(0, 0).with_bead(2)), ErrorKind::InvalidInput, "already");

    let rows = all_rows(&acquisition);
    let seen =
        rows.iter().map(|(frame, row, _)| (*frame, row.bead, row.x.round(), (row.z - 2.5).abs() < 0.03));
    let expected = [(0, 0, 25.0), (0, 1, 110.0), (1, 0, 25.0), (1, 2, 180.0), (2, 0, 25.0), (2, 2, 180.0)];
    assert!(seen.eq(expected.map(|(frame, bead, x)| (frame, bead, x, (frame, bead) == (2, 0)))), "{rows:?}");
}

#[test]
fn the_trace_has_the_frames_numbers_and_values_and_is_partial_until_the_end() {
    let scratch = Scratch::new();
    let path = scratch.file("t.csv", OLD_TRACE);
    let record = || {
        let acquisition = start(&Device::cpu(), |settings| {
            settings.trace = Some(path.clone());
            settings.frame_columns = vec!["time_s".into()];
        })
        .unwrap();
        let pixels = movie(2);
        acquisition.submit_with(&frames(&pixels), Some(5), &[0.5, 0.6]).unwrap();
        acquisition.submit_with(&frames(&pixels), Some(9), &[0.9, 1.0]).unwrap();
        let earlier = acquisition.submit_with(&frames(&pixels), Some(10), &[0.0; 2]);
        assert_fails(earlier, ErrorKind::InvalidInput, "frame 10 cannot follow frame 10");
        assert_fails(acquisition.submit(&frames(&pixels)), ErrorKind::Mismatch, "values");
        acquisition
    };
    let stamps = |name| -> Vec<_> {
        TraceReader::open(scratch.path(name))
            .unwrap()
            .flatten()
            .map(|row| (row.frame, row.time_s))
            .step_by(2)
            .collect()
    };
    let expected = [(5, Some(0.5)), (6, Some(0.6)), (9, Some(0.9)), (10, Some(1.0))];

    assert_fails(record().abandon(), ErrorKind::Interrupted, "t.csv.partial");
    assert!(std::fs::read(&path).unwrap() == OLD_TRACE.as_bytes() && stamps("t.csv.partial") == expected);
    let acquisition = record();
    assert_eq!(acquisition.finish().unwrap().frames, 4);
    assert_eq!(stamps("t.csv"), expected);
    assert_fails(acquisition.add_bead(Roi::new(0, 0)), ErrorKind::InvalidInput, "finished");
}

#[test]
fn a_thread_that_collects_does_not_hold_up_one_that_submits() {
    let acquisition = start(&Device::cpu(), |settings| settings.buffer_frames = Some(3)).unwrap();
    let pixels = movie(1);
    std::thread::scope(|scope| {
        let collector = scope.spawn(|| {
            let batches = std::iter::from_fn(|| acquisition.collect(Duration::MAX).unwrap());
            batches
                .flat_map(|tracked| tracked.frames().map(|frame| frame.number).collect::<Vec<_>>())
                .collect::<Vec<_>>()
        });
        for _ in 0..500 {
            while let Err(error) = acquisition.submit(&frames(&pixels)) {
                assert_eq!(error.kind(), ErrorKind::QueueFull);
                acquisition.wait_for_room(1, Duration::MAX).unwrap();
            }
        }
        acquisition.finish().unwrap();
        assert!(collector.join().unwrap().into_iter().eq(0..500));
    });
}

#[test]
fn what_cannot_work_is_refused_at_the_start() {
    let refused = |change: fn(&mut AcquisitionSettings)| start(&Device::cpu(), change);
    assert_fails(refused(|settings| settings.references = vec![2]), ErrorKind::InvalidSetting, "no bead 2");
    assert_fails(refused(|settings| settings.buffer_frames = Some(0)), ErrorKind::InvalidSetting, "buffer");
    assert_fails(
        refused(|settings| settings.buffer_frames = Some(usize::MAX)),
        ErrorKind::OutOfMemory,
        "buffer",
    );
    assert_fails(
        refused(|settings| settings.refind_every_frames = Some(0)),
        ErrorKind::InvalidSetting,
        "every 0",
    );
    let other_size = Frames::new(&[0_u16; 64 * 64], 64, 64).unwrap();
    assert_fails(refused(|_| {}).unwrap().submit(&other_size), ErrorKind::Mismatch, "size and type");
}

#[test]
fn a_run_from_an_acquisitions_settings_gives_its_trace_also_in_two_parts() {
    let scratch = Scratch::new();
    let pixels = movie(FRAMES);
    let acquisition = start(&Device::cpu(), |settings| {
        follow_and_search(settings);
        settings.trace = Some(scratch.path("live.csv"));
    })
    .unwrap();
    acquisition.submit(&frames(&pixels)).unwrap();
    acquisition.finish().unwrap();
    write_volume(scratch.path("m.npy"), &Volume::from_vec([FRAMES, HEIGHT, WIDTH], pixels).unwrap(), None)
        .unwrap();
    let text = |name| std::fs::read_to_string(scratch.path(name)).unwrap();

    for threads in [1, 3] {
        let mut run = Run::new(
            scratch.path("m.npy"),
            TraceSettings::read(scratch.path("live.csv.settings.json")).unwrap(),
        );
        run.chooser = Some(DeviceChooser::new(DeviceChoice::Cpu).unwrap().with_threads(threads).unwrap());
        let write = |run: &Run, name| {
            let mut rows = 0;
            let summary = run.write_trace(scratch.path(name), |progress| {
                match progress {
                    Progress::Rows(tracked) => rows += tracked.rows().len() as u64,
                    other => panic!("{other:?}"),
                }
                ControlFlow::Continue(())
            });
            assert_eq!(2 * summary.unwrap().frames, rows);
        };
        write(&run, "whole.csv");
        assert_eq!(text("whole.csv"), text("live.csv"));

        run.frames = Some(0..14);
        write(&run, "a.csv");
        run.frames = None;
        run.after = vec![scratch.path("a.csv")];
        write(&run, "b.csv");
        let rows = |name| TraceReader::open(scratch.path(name)).unwrap().map(Result::unwrap);
        assert_eq!(rows("a.csv").chain(rows("b.csv")).count(), 2 * FRAMES);
        for (part, whole) in rows("a.csv").chain(rows("b.csv")).zip(rows("whole.csv")) {
            let off_px = (part.corrected.unwrap()[0] - whole.corrected.unwrap()[0]).abs();
            assert!(
                part.localization.status == whole.localization.status && (off_px.is_nan() || off_px < 1e-4)
            );
        }
    }
}
