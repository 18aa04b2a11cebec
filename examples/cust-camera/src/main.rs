//! A `cust` application that prepares frames with its own kernel, and has beadvox track them where they are, in its
//! context and after the work on its stream. Start it with `cargo run --release`.

use std::sync::Arc;

use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{DeviceFramesView, FrameLayout, PixelFormat, Roi, Settings, Tracker};
use beadvox_gpu::{Global, GlobalMut, Kernel};
use camera_kernels::{Weave, WeaveParams};
use cust::prelude::*;

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));
const WIDTH: usize = 200;
const HEIGHT: usize = 120;
const PITCH_BYTES: usize = 256;
const FRAMES: usize = 8;
const BLOCK_THREADS: u32 = 128;

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Argument(WeaveParams);

// SAFETY: it holds only numbers and device addresses.
unsafe impl cust::memory::DeviceCopy for Argument {}

fn true_position(frame: usize) -> [f64; 2] {
    [100.0 + 0.3 * frame as f64, 60.0 - 0.2 * frame as f64]
}

/// The frames as the sensor sends them: of each, the even rows and then the odd ones.
fn read_sensor() -> beadvox::Result<Vec<u8>> {
    let mut sent = Vec::new();
    for frame in 0..FRAMES {
        let [x, y] = true_position(frame);
        let scene = Scene::new(WIDTH, HEIGHT)?.with_bead(BeadShape::dark(2.0), [x, y, 3.0]);
        let pixels: Vec<u8> = scene.render(150.0, frame as u64);
        for first_row in [0, 1] {
            sent.extend(pixels.chunks(WIDTH).skip(first_row).step_by(2).flatten());
        }
    }
    Ok(sent)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The application's own context, stream, buffers and kernel.
    cust::init(CudaFlags::empty())?;
    let context = Context::new(Device::get_device(0)?)?;
    let stream = Arc::new(Stream::new(StreamFlags::DEFAULT, None)?);
    let sent = DeviceBuffer::from_slice(&read_sensor()?)?;
    let woven = DeviceBuffer::from_slice(&vec![0u8; FRAMES * HEIGHT * PITCH_BYTES])?;
    let module = Module::from_ptx(PTX, &[])?;
    let weave = module.get_function(Weave::NAME)?;

    // beadvox joins them.
    let device = beadvox::Device::from_cust(&context)?;
    let shared_stream = beadvox::Stream::from_cust(&device, stream.clone())?;
    let layout = FrameLayout::new(PixelFormat::U8, WIDTH, HEIGHT)?.with_row_stride_bytes(PITCH_BYTES)?;
    let view = DeviceFramesView::from_cust(&shared_stream, layout, &woven)?;
    let mut tracker = Tracker::new(&device, &Settings::new(64, 64))?;

    let argument = Argument(WeaveParams {
        sent: Global::new(sent.as_device_ptr().as_raw(), sent.len() as u64),
        woven: GlobalMut::new(woven.as_device_ptr().as_raw(), woven.len() as u64),
        width: WIDTH as u64,
        height: HEIGHT as u64,
        pitch_bytes: PITCH_BYTES as u64,
    });
    let grid = ((WIDTH as u32).div_ceil(BLOCK_THREADS), HEIGHT as u32, FRAMES as u32);
    // SAFETY: the kernel takes this one argument, and the grid covers both buffers' frames exactly.
    unsafe { launch!(weave<<<grid, BLOCK_THREADS, 0, stream>>>(argument)) }?;

    // There is no need to synchronise: the tracker's work waits for the stream's.
    let mut beads = Vec::new();
    tracker.track_frames(&view.frames(), &[Roi::new(68, 28)], &mut beads)?;
    assert_eq!(beads.len(), FRAMES);
    for (frame, bead) in beads.iter().enumerate() {
        let [x, y] = true_position(frame);
        let error_px = (bead.x - x).hypot(bead.y - y);
        println!("frame {frame} on {device}: x {:.3}, y {:.3}, off by {error_px:.4} px", bead.x, bead.y);
        assert!(bead.status.is_ok() && error_px < 0.05);
    }
    Ok(())
}
