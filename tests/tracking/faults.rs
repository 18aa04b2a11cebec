//! A GPU that runs out of memory, is lost, or is shared with the host program.

use beadvox::tracking::{FrameLayout, Pipeline, PixelFormat, Roi, Settings, Tracker};
use beadvox::volume::Volume;
use beadvox::{Device, ErrorKind, KernelLaunch};
use beadvox_gpu::selftest::Trap;

use crate::support::*;

on_devices!([emulated, cuda](
    huge_tracking_goes_on_after_memory_ran_out,
    a_trap_loses_the_gpu_and_the_cpu_takes_over
));

#[cfg(feature = "cuda")]
const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));
#[cfg(not(feature = "cuda"))]
const PTX: &str = "";

fn huge_tracking_goes_on_after_memory_ran_out(device: &Device) {
    let (settings, bead) = (Settings::new(32, 32), bead_stack::<u8>(32, 32, 1, 120.0));
    let mut tracker = Tracker::new(device, &settings).unwrap();
    let wanted = tracker.track_rois(&bead).unwrap();
    let mut hoard = Vec::new();
    for slices in (0..16).rev().map(|power| 1 << power) {
        hoard.extend(std::iter::from_fn(|| Volume::<u8>::zeros(device, [slices, 1024, 1024]).ok()));
    }
    assert_eq!(tracker.track_rois(&bead.repeat(20_000)).unwrap_err().kind(), ErrorKind::OutOfMemory);
    drop(hoard);
    let count = how_many(device, 20_000, 2);
    assert_agree(&tracker.track_rois(&bead.repeat(count)).unwrap(), &wanted.repeat(count), 0.0);
}

/// On a real GPU this ends the context of the whole process, so it must run alone.
fn a_trap_loses_the_gpu_and_the_cpu_takes_over(device: &Device) {
    let (settings, pixels) = (Settings::new(32, 32), bead_stack::<u8>(32, 32, 3, 120.0));
    let layout = FrameLayout::new(PixelFormat::U8, 32, 32).unwrap();
    let mut pipeline = Pipeline::new(Tracker::new(device, &settings).unwrap(), layout, 1, 3).unwrap();
    let (mut rows, mut unprocessed) = (Vec::new(), Vec::new());
    for (number, frame) in pixels.chunks(32 * 32).enumerate() {
        let mut slot = pipeline.acquire().unwrap();
        slot.bytes_mut().copy_from_slice(frame);
        slot.submit(1, &[Roi::new(0, 0)], number).unwrap();
        if number == 0 {
            rows.extend(pipeline.collect().unwrap().localizations.unwrap());
            let stream = device.default_stream();
            // SAFETY: the PTX is that of beadvox's kernels, and this one touches no memory.
            let trapped = unsafe { KernelLaunch::new(PTX, [1; 3], 32).run::<Trap>(&stream, &1) };
            assert_eq!(trapped.and(stream.synchronize()).unwrap_err().kind(), ErrorKind::DeviceLost);
        }
    }
    let mut on_cpu = pipeline.tracker().clone_to(&Device::cpu()).unwrap();
    while let Some(done) = pipeline.collect() {
        assert_eq!(done.localizations.unwrap_err().kind(), ErrorKind::DeviceLost);
        unprocessed.push(done.tag);
        rows.extend(track_frames(&mut on_cpu, &done.frames, done.rois));
    }
    assert_eq!(unprocessed, [1, 2]);
    assert_agree(&rows, &track(&Device::cpu(), &settings, &pixels), 1e-3);
    assert_eq!(pipeline.into_tracker().track_rois(&pixels).unwrap_err().kind(), ErrorKind::DeviceLost);
    assert_eq!(Tracker::new(device, &settings).unwrap_err().kind(), ErrorKind::DeviceLost);
}
