//! The feature `cust`.

use std::sync::Arc;

use beadvox::tracking::{DeviceFramesView, FrameLayout, PixelFormat, Roi, Settings, Tracker};
use beadvox::volume::Volume;
use beadvox::{Device, ErrorKind, Stream};
use cust::memory::DeviceBuffer;
use cust::stream::StreamFlags;

use crate::foreign_frames::{assert_same_places, bead_at};

fn context_and_stream() -> (cust::context::Context, Stream) {
    cust::init(cust::CudaFlags::empty()).unwrap();
    let context = cust::context::Context::new(cust::device::Device::get_device(0).unwrap()).unwrap();
    let device = Device::from_cust(&context).unwrap();
    assert_eq!(device.raw_context(), Some(context.as_raw().cast()));
    let theirs = Arc::new(cust::stream::Stream::new(StreamFlags::DEFAULT, None).unwrap());
    (context, Stream::from_cust(&device, theirs).unwrap())
}

#[test]
#[ignore = "needs a GPU"]
fn on_cuda_a_buffer_is_tracked_where_it_is() {
    let (_context, stream) = context_and_stream();
    let pixels = bead_at(32, 15.2);
    let buffer = DeviceBuffer::from_slice(&pixels).unwrap();
    let layout = FrameLayout::new(PixelFormat::U8, 32, 32).unwrap();
    let view = DeviceFramesView::from_cust(&stream, layout, &buffer).unwrap();
    let (mut tracker, mut found) =
        (Tracker::new(stream.device(), &Settings::new(32, 32)).unwrap(), Vec::new());
    tracker.track_frames(&view.frames(), &[Roi::new(0, 0)], &mut found).unwrap();
    assert_same_places(&found, &tracker.track_rois(&pixels).unwrap());

    let floats = DeviceBuffer::from_slice(&[0f32; 256]).unwrap();
    assert_eq!(
        DeviceFramesView::from_cust(&stream, layout, &floats).unwrap_err().kind(),
        ErrorKind::Mismatch
    );
}

#[test]
#[ignore = "needs a GPU"]
fn on_cuda_a_buffer_becomes_a_volume_and_comes_back() {
    let (_context, stream) = context_and_stream();
    let buffer = || DeviceBuffer::from_slice(&[1f32, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap();
    let first = buffer();
    let address = first.as_device_ptr().as_raw();
    let mut volume = Volume::from_cust(&stream, [1, 2, 3], first).unwrap();
    volume.set_stream(Stream::new(stream.device()).unwrap()).unwrap();
    volume.multiply(2.0).unwrap();
    let back = volume.into_cust().unwrap();
    assert_eq!(
        (back.as_device_ptr().as_raw(), back.as_host_vec().unwrap()),
        (address, vec![2.0, 4.0, 6.0, 8.0, 10.0, 12.0])
    );

    assert_eq!(Volume::from_cust(&stream, [1, 2, 4], buffer()).unwrap_err().kind(), ErrorKind::Mismatch);
    assert_eq!(
        Volume::from_cust(&Device::cpu(), [1, 2, 3], buffer()).unwrap_err().kind(),
        ErrorKind::Unsupported
    );
    assert_eq!(
        Volume::<f32>::zeros(&stream, [1; 3]).unwrap().into_cust().unwrap_err().kind(),
        ErrorKind::Mismatch
    );
}
