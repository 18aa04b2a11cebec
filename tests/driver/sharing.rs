//! Contexts, streams and pointers that go between beadvox and its host program.

use std::ptr::null_mut;

use beadvox::tracking::{
    DeviceFrames, DeviceFramesView, FrameLayout, Frames, PixelFormat, Roi, Settings, Tracker,
};
use beadvox::volume::Volume;
use beadvox::{Device, ErrorKind, PinnedBuffer, Stream};

use crate::foreign_frames::{assert_same_places, bead_at};
use crate::host_program::HostProgram;
use crate::machine::{Machine, calls_during, gpu, in_process_on};

macro_rules! on_fake_and_real_drivers {
    ($($test:ident),+ $(,)?) => {
        mod fake {
            $(#[test] fn $test() { super::in_process_on(|| super::Machine::with_driver(""), super::$test) })+
        }
        mod cuda {
            $(#[test] #[ignore = "needs a GPU"] fn $test() { super::$test() })+
        }
    };
}

on_fake_and_real_drivers!(
    the_current_context_is_left_as_it_was,
    work_can_run_in_the_hosts_own_context,
    our_streams_events_and_pointers_serve_the_host,
    pointers_that_would_lose_the_gpu_are_refused,
);

fn layout() -> FrameLayout {
    FrameLayout::new(PixelFormat::U8, 32, 32).unwrap()
}

fn the_current_context_is_left_as_it_was() {
    let host = HostProgram::start();
    let open_track_and_drop =
        || drop(Tracker::new(&gpu(), &Settings::new(32, 32)).unwrap().track_rois(&[0u8; 1024]).unwrap());
    open_track_and_drop();
    assert!(host.current_context().is_null());
    let own = host.create_context();
    open_track_and_drop();
    assert_eq!(host.current_context(), own);
    host.destroy_context(own);
    assert!(host.current_context().is_null());
}

fn work_can_run_in_the_hosts_own_context() {
    let host = HostProgram::start();
    let context = host.create_context();
    let raw_stream = host.create_stream();
    host.pop_context();
    // SAFETY: the context and the stream are destroyed after all that is made from them here.
    unsafe {
        let (device, primary) = (Device::from_raw_context(context).unwrap(), gpu());
        assert!(device.raw_context() == Some(context) && device != primary && primary == gpu());
        assert_eq!(Stream::from_raw(&primary, raw_stream).unwrap_err().kind(), ErrorKind::Mismatch);
        assert_eq!(Stream::from_raw(&Device::cpu(), raw_stream).unwrap_err().kind(), ErrorKind::Unsupported);
        assert_eq!(Device::from_raw_context(null_mut()).unwrap_err().kind(), ErrorKind::InvalidInput);

        let stream = Stream::from_raw(&device, raw_stream).unwrap();
        assert_eq!(stream.as_raw(), Some(raw_stream));
        let volume = Volume::from_vec([1, 1, 3], vec![1u8, 2, 3]).unwrap().to_device(&stream).unwrap();
        assert_eq!(volume.to_vec().unwrap(), [1, 2, 3]);
    }
    assert!(host.current_context().is_null());
    // These fail if beadvox has destroyed what it borrowed.
    host.push_context(context);
    host.destroy_stream(raw_stream);
    host.destroy_context(context);
}

fn our_streams_events_and_pointers_serve_the_host() {
    let (host, device) = (HostProgram::start(), gpu());
    let cpu_stream = Device::cpu().default_stream();
    assert!(cpu_stream.as_raw().is_none() && cpu_stream.record().unwrap().as_raw().is_none());
    host.push_context(device.raw_context().unwrap());
    let (ours, theirs) = (Stream::new(&device).unwrap(), host.create_stream());
    let frames = DeviceFrames::upload(&device, &Frames::from_bytes(layout(), &[7; 1024]).unwrap()).unwrap();
    let mut volume = Volume::<u8>::zeros_packed(&ours, [1, 32, 32]).unwrap();
    host.queue_copy(volume.as_mut_ptr().unwrap(), frames.as_ptr(), 1024, ours.as_raw().unwrap());

    let copied = ours.record().unwrap();
    host.wait_for_event(theirs, copied.as_raw().unwrap());
    let mut back = [0; 1024];
    host.queue_copy(back.as_mut_ptr(), volume.as_ptr().unwrap(), 1024, theirs);
    host.synchronize(theirs);
    assert_eq!(back, [7; 1024]);
    host.destroy_stream(theirs);
    host.pop_context();
}

fn pointers_that_would_lose_the_gpu_are_refused() {
    let (host, device) = (HostProgram::start(), gpu());
    host.push_context(device.raw_context().unwrap());
    let start = host.allocate(2048);
    let view = |start: *const u8, size_bytes| {
        // SAFETY: no view is used.
        let view = unsafe { DeviceFramesView::from_raw_parts(&device, layout(), start, size_bytes) };
        view.map(|view| view.frames().len()).map_err(|error| error.kind())
    };
    assert_eq!(view(start, 2048), Ok(2));
    assert_eq!(view(start.wrapping_add(1), 1024), Ok(1));
    assert_eq!(view(null_mut(), 0), Ok(0));
    assert_eq!(view(start, 1000), Err(ErrorKind::Mismatch));
    assert_eq!(view(start.wrapping_add(1), 2048), Err(ErrorKind::InvalidInput));
    assert_eq!(view(start, usize::MAX - 1023), Err(ErrorKind::InvalidInput));
    assert_eq!(view(null_mut(), 1024), Err(ErrorKind::InvalidInput));
    assert_eq!(view([0; 1024].as_ptr(), 1024), Err(ErrorKind::InvalidInput));
    assert_eq!(
        view(PinnedBuffer::zeroed(&device, 1024).unwrap().as_ptr(), 1024),
        Err(ErrorKind::InvalidInput)
    );
    host.free(start);
    host.pop_context();
}

#[test]
fn every_call_waits_for_the_stream_that_writes_the_frames() {
    in_process_on(
        || Machine::with_driver(""),
        || {
            let (host, device) = (HostProgram::start(), gpu());
            host.push_context(device.raw_context().unwrap());
            let (raw_stream, start) = (host.create_stream(), host.allocate(1024));
            // SAFETY: the stream and the memory are never freed.
            let view = unsafe {
                DeviceFramesView::from_raw_parts(
                    Stream::from_raw(&device, raw_stream).unwrap(),
                    layout(),
                    start,
                    1024,
                )
            };
            let (view, mut tracker) = (view.unwrap(), Tracker::new(&device, &Settings::new(32, 32)).unwrap());
            for _ in 0..2 {
                let calls = calls_during(|| {
                    tracker.track_frames(&view.frames(), &[Roi::new(0, 0)], &mut Vec::new()).unwrap()
                });
                let mut calls = calls.iter();
                for expected in
                    [&format!("recorded on {raw_stream:p}"), "cuStreamWaitEvent", "cuLaunchKernel"]
                {
                    assert!(calls.any(|call| call == expected), "{expected}");
                }
            }
        },
    );
}

#[test]
#[ignore = "needs a GPU"]
fn on_cuda_frames_are_tracked_only_once_the_hosts_stream_has_written_them() {
    const BALLAST_BYTES: usize = 256 << 20;
    let (host, device) = (HostProgram::start(), gpu());
    host.push_context(device.raw_context().unwrap());
    let (own_stream, ballast) = (host.create_stream(), host.allocate(BALLAST_BYTES));
    let mut tracker = Tracker::new(&device, &Settings::new(32, 32)).unwrap();
    for (raw_stream, start) in
        [(own_stream, host.allocate_from_pool(1024, own_stream)), (null_mut(), host.allocate(1024))]
    {
        // SAFETY: the stream and the memory are freed after the view, and only work on that stream writes.
        let view = unsafe {
            DeviceFramesView::from_raw_parts(
                Stream::from_raw(&device, raw_stream).unwrap(),
                layout(),
                start,
                1024,
            )
            .unwrap()
        };
        for x in [14.0, 15.3, 16.6] {
            let frame = PinnedBuffer::from_slice(&device, &bead_at(32, x)).unwrap();
            let expected = tracker.track_rois(&frame).unwrap();
            // These hold the frame back for far longer than tracking takes.
            (0..50).for_each(|value| host.queue_fill(ballast, value, BALLAST_BYTES, raw_stream));
            host.queue_copy(start, frame.as_ptr(), 1024, raw_stream);
            let mut found = Vec::new();
            tracker.track_frames(&view.frames(), &[Roi::new(0, 0)], &mut found).unwrap();
            assert_same_places(&found, &expected);
        }
        drop(view);
        host.free(start);
    }
    host.free(ballast);
    host.destroy_stream(own_stream);
    host.pop_context();
}
