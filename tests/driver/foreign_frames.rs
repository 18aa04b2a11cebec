//! Frames at any alignment and pitch, in memory that ends where they do. The emulator and compute-sanitizer fail on
//! a read beyond it.

use std::ptr::NonNull;

use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{
    DeviceFramesView, FrameLayout, Frames, Localization, PixelFormat, Roi, Settings, Tracker,
};
use beadvox::volume::Volume;
use beadvox::{Device, ErrorKind, PinnedBuffer};

const SIDE: usize = 33;

pub fn bead_at(side: usize, x: f64) -> Vec<u8> {
    Scene::new(side, side).unwrap().with_bead(BeadShape::dark(2.0), [x, 15.5, 3.0]).render(150.0, 1)
}

#[track_caller]
pub fn assert_same_places(found: &[Localization], expected: &[Localization]) {
    let places =
        |rows: &[Localization]| rows.iter().map(|row| (row.x, row.y, row.status)).collect::<Vec<_>>();
    assert!(!expected.is_empty() && expected.iter().all(|row| row.status.is_ok()), "{expected:?}");
    assert_eq!(places(found), places(expected));
}

/// Two frames after `skipped_bytes`, without the last row's padding.
fn pitched_frames(skipped_bytes: usize, pitch_bytes: usize) -> Vec<u8> {
    let mut bytes = vec![255; skipped_bytes];
    for row in [bead_at(SIDE, 15.2), bead_at(SIDE, 17.1)].concat().chunks(SIDE) {
        bytes.extend(row.iter().copied().chain(std::iter::repeat(255)).take(pitch_bytes));
    }
    bytes.truncate(bytes.len() - (pitch_bytes - SIDE));
    bytes
}

fn frames_are_tracked_at_any_alignment(device: &Device) {
    let mut tracker = Tracker::new(device, &Settings::new(SIDE, SIDE)).unwrap();
    let mut track = |frames: &Frames| {
        let mut rows = Vec::new();
        tracker.track_frames(frames, &[Roi::new(0, 0)], &mut rows).unwrap();
        rows
    };
    let expected = track(&Frames::new(&pitched_frames(0, SIDE), SIDE, SIDE).unwrap());
    // With a pitch of 35 the frames are whole words long.
    for (skipped_bytes, pitch_bytes) in [(0, 33), (1, 33), (2, 33), (3, 40), (0, 35), (4, 35)] {
        let layout = FrameLayout::new(PixelFormat::U8, SIDE, SIDE)
            .unwrap()
            .with_row_stride_bytes(pitch_bytes)
            .unwrap();
        let mut bytes = pitched_frames(skipped_bytes, pitch_bytes);
        let size_bytes = bytes.len() - skipped_bytes;

        let mut on_device = Volume::<u8>::zeros_packed(device, [1, 1, bytes.len()]).unwrap();
        on_device.write_from(&bytes).unwrap();
        let start = on_device.as_ptr().unwrap().wrapping_add(skipped_bytes);
        // SAFETY: the volume outlives the view, and is not written again.
        let view = unsafe { DeviceFramesView::from_raw_parts(device, layout, start, size_bytes) }.unwrap();
        assert_same_places(&track(&view.frames()), &expected);
        let refusal = Tracker::new(&Device::cpu(), &Settings::new(SIDE, SIDE)).unwrap().track_frames(
            &view.frames(),
            &[Roi::new(0, 0)],
            &mut Vec::new(),
        );
        assert_eq!(refusal.unwrap_err().kind(), ErrorKind::Mismatch);

        let start = NonNull::from(&mut bytes[skipped_bytes..]).cast();
        // SAFETY: the vector outlives the buffer, and is not used meanwhile.
        let pinned = unsafe { PinnedBuffer::from_raw_parts(device, start, size_bytes) }.unwrap();
        assert_same_places(&track(&Frames::from_bytes(layout, &pinned).unwrap()), &expected);
    }
}

#[test]
fn emulated_frames_are_tracked_at_any_alignment() {
    frames_are_tracked_at_any_alignment(&Device::emulated());
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_frames_are_tracked_at_any_alignment() {
    frames_are_tracked_at_any_alignment(&crate::machine::gpu());
}
