//! Long runs on a GPU. They read its free memory, so each must run alone.

use beadvox::Device;
use beadvox::tracking::{
    FrameLayout, Frames, GpuPath, Pipeline, PixelFormat, Preset, Roi, Settings, Tracker,
};
use beadvox::volume::{Border, Interpolation, Texture, Volume};

use crate::support::*;

/// The GPU's free bytes, and on Linux the process's resident kilobytes.
fn memory(device: &Device) -> (u64, u64) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
    (device.free_memory_bytes().unwrap().unwrap(), resident.map_or(0, |kilobytes| kilobytes.parse().unwrap()))
}

/// Every ROI of every slot is another bead, and each round takes them in another order, so no result can
/// stand in for another.
#[test]
#[ignore = "needs a GPU"]
fn soak_a_billion_rois_come_once_each_and_in_order() {
    const SLOTS: usize = 4;
    const FRAMES: usize = 100;
    const BEADS: usize = 100;
    const SUBMISSIONS: usize = 100_000;
    let (device, pixels) = (cuda(), bead_stack::<u8>(32, 32, SLOTS * FRAMES * BEADS, 120.0));
    let mut tracker = Tracker::new(&device, &Settings::new(32, 32)).unwrap();
    let wanted = tracker.track_rois(&pixels).unwrap();
    let layout = FrameLayout::new(PixelFormat::U8, 32, 32 * BEADS).unwrap();
    let mut pipeline = Pipeline::new(tracker, layout, FRAMES, SLOTS).unwrap();
    let place = |submission: usize, roi: usize| (submission / SLOTS + roi) % BEADS;
    let (mut checked, mut warmed_up) = (0, (0, 0));
    for submission in 0..SUBMISSIONS + SLOTS {
        if let Some(earlier) = submission.checked_sub(SLOTS) {
            let done = pipeline.collect().unwrap();
            assert_eq!(done.tag, earlier);
            for (row, got) in done.localizations.unwrap().iter().enumerate() {
                let at = place(earlier, row % BEADS);
                let bead = &wanted[(earlier % SLOTS * FRAMES + row / BEADS) * BEADS + at];
                assert!(got.x == bead.x && got.y == bead.y + (32 * at) as f64, "row {row} of {earlier}");
                checked += 1;
            }
        }
        if submission < SUBMISSIONS {
            let rois: Vec<_> =
                (0..BEADS).map(|roi| Roi::new(0, 32 * place(submission, roi) as i32)).collect();
            let mut slot = pipeline.acquire().unwrap();
            if let Some(frames) = pixels.chunks(FRAMES * layout.frame_bytes()).nth(submission) {
                slot.bytes_mut().copy_from_slice(frames);
            }
            slot.submit(FRAMES, &rois, submission).unwrap();
        }
        if submission == 100 {
            warmed_up = memory(&device);
        }
    }
    assert!(checked == 1_000_000_000 && pipeline.collect().is_none());
    let end = memory(&device);
    println!("{checked} ROIs; free bytes and resident kilobytes went from {warmed_up:?} to {end:?}");
    assert!(end.0 == warmed_up.0 && end.1 < warmed_up.1 + 1024);
}

#[test]
#[ignore = "needs a GPU"]
fn soak_1000_cycles_return_all_device_memory() {
    let (lasting, pixels) = (cuda(), bead_stack::<u8>(64, 64, 1000, 120.0));
    let qtrk = Settings::new(64, 64).with_preset(Preset::Qtrk).with_gpu_path(GpuPath::Staged);
    let cycle = |device: &Device| {
        let mut staged = Tracker::new(device, &qtrk).unwrap();
        let first = track_frames(&mut staged, &Frames::new(&pixels, 64, 640).unwrap(), &[Roi::new(0, 0)])[0];
        assert!(first.status.is_found());
        let layout = FrameLayout::new(PixelFormat::U8, 64, 64).unwrap();
        let mut pipeline =
            Pipeline::new(Tracker::new(device, &Settings::new(64, 64)).unwrap(), layout, 600, 1).unwrap();
        pipeline.acquire().unwrap().submit(600, &[Roi::new(0, 0)], ()).unwrap();
        let volume = Volume::<f32>::zeros(device, [64; 3]).unwrap();
        Texture::new(&volume, Interpolation::Linear, Border::Edge).unwrap();
    };
    cycle(&lasting);
    cycle(&cuda());
    let before = memory(&lasting);
    for index in 0..1000 {
        cycle(&if index % 50 == 0 { cuda() } else { lasting.clone() });
    }
    let after = memory(&lasting);
    println!("free bytes and resident kilobytes went from {before:?} to {after:?}");
    assert_eq!(after.0, before.0);
}
