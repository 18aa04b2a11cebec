//! The ring of slots.

use beadvox::tracking::{
    FrameLayout, Frames, GpuPath, Pipeline, PixelFormat, Preset, Roi, Settings, Tracker,
};
use beadvox::{Device, ErrorKind, PinnedBuffer};

use crate::support::*;

on_devices!([cpu, emulated, cuda](
    results_come_in_order_with_their_tags,
    the_callers_buffers_can_be_the_ring,
    dropping_or_forgetting_work_in_flight_is_safe,
    trackers_on_several_threads_share_a_device,
));

fn layout() -> FrameLayout {
    FrameLayout::new(PixelFormat::U16, 32, 64).unwrap()
}

fn rois() -> [Roi; 2] {
    [Roi::new(0, 32), Roi::new(0, 0)]
}

fn results_come_in_order_with_their_tags(device: &Device) {
    for settings in [
        Settings::new(32, 32),
        Settings::new(32, 32).with_preset(Preset::Qtrk).with_gpu_path(GpuPath::Staged),
    ] {
        let (mut tracker, pixels) =
            (Tracker::new(device, &settings).unwrap(), bead_stack::<u16>(32, 32, 20, 900.0));
        let wanted = track_frames(&mut tracker, &Frames::new(&pixels, 32, 64).unwrap(), &rois());
        let mut pipeline = Pipeline::new(tracker, layout(), 3, 3).unwrap();
        let (mut got, mut tags, mut rest) = (Vec::new(), Vec::new(), &pixels[..]);
        let mut collect = |pipeline: &mut Pipeline<String>| {
            pipeline
                .collect()
                .map(|done| (got.extend(done.localizations.unwrap()), tags.push(done.tag)))
                .is_some()
        };
        for (index, frames) in [3, 1, 0, 2, 3, 1].into_iter().enumerate() {
            if index >= 3 {
                assert_eq!(pipeline.acquire().unwrap_err().kind(), ErrorKind::QueueFull);
                assert!(collect(&mut pipeline));
            }
            assert_eq!(
                pipeline.acquire().unwrap().submit(4, &rois(), "too many".into()).unwrap_err().kind(),
                ErrorKind::Mismatch
            );
            let mut slot = pipeline.acquire().unwrap();
            assert!(slot.index() == index % 3 && slot.pixels_mut::<u8>().is_err());
            slot.pixels_mut().unwrap()[..frames * 2048]
                .copy_from_slice(rest.split_off(..frames * 2048).unwrap());
            slot.submit(frames, &rois(), index.to_string()).unwrap();
        }
        while collect(&mut pipeline) {}
        assert!(!pipeline.is_ready() && pipeline.in_flight() == 0);
        assert_eq!(tags, ["0", "1", "2", "3", "4", "5"]);
        assert_agree(&got, &wanted, 1e-4);
    }
}

fn the_callers_buffers_can_be_the_ring(device: &Device) {
    let (settings, pixels) = (Settings::new(32, 32), bead_stack::<u16>(32, 32, 2, 900.0));
    let buffers = vec![PinnedBuffer::from_slice(device, bytemuck::cast_slice(&pixels)).unwrap()];
    let mut pipeline =
        Pipeline::with_buffers(Tracker::new(device, &settings).unwrap(), layout(), buffers).unwrap();
    pipeline.acquire().unwrap().submit(1, &rois(), ()).unwrap();
    let done = pipeline.collect().unwrap();
    let again = track_frames(&mut Tracker::new(&Device::cpu(), &settings).unwrap(), &done.frames, done.rois);
    assert_agree(done.localizations.unwrap(), &again, 1e-3);
}

fn dropping_or_forgetting_work_in_flight_is_safe(device: &Device) {
    let (settings, frames) = (Settings::new(32, 32), how_many(device, 2000, 1));
    for ending in [drop, std::mem::forget, |pipeline: Pipeline<()>| drop(pipeline.into_tracker())] {
        let mut pipeline =
            Pipeline::new(Tracker::new(device, &settings).unwrap(), layout(), frames, 2).unwrap();
        pipeline.acquire().unwrap().submit(frames, &rois(), ()).unwrap();
        ending(pipeline);
        assert!(track(device, &settings, &bead_stack::<u8>(32, 32, 1, 120.0))[0].status.is_ok());
    }
}

fn trackers_on_several_threads_share_a_device(device: &Device) {
    let (settings, pixels) =
        (Settings::new(32, 32), bead_stack::<u8>(32, 32, how_many(device, 300, 2), 120.0));
    let wanted = track(device, &settings, &pixels);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            let (mut tracker, pixels, wanted) = (Tracker::new(device, &settings).unwrap(), &pixels, &wanted);
            scope.spawn(move || {
                (0..3).for_each(|_| assert_agree(&tracker.track_rois(pixels).unwrap(), wanted, 0.0))
            });
        }
    });
    fn is_send<T: Send>() {}
    is_send::<Pipeline<u64>>();
}
