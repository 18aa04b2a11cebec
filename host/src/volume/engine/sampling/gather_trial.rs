//! Whether a GPU gathers texels from a layered texture.
//!
//! PTX has the instruction, but `cuda.h` promises it only for 2D arrays made for it, which cannot have layers. So
//! each device tries it once, on known voxels.

use beadvox_gpu::volume::sampling::texture::Fetch;

use super::resample::Sampler;
use crate::volume::Border;
use crate::volume::{Transform, Volume};
use crate::{Device, ErrorKind, Result, Stream};

pub(super) fn can_gather(device: &Device) -> Result<bool> {
    if !device.is_gpu() {
        return Ok(true);
    }
    if let Some(&known) = device.can_gather.get() {
        return Ok(known);
    }
    let works = match gathers_correctly(device) {
        Err(refusal) if refusal.kind() == ErrorKind::Driver => false,
        outcome => outcome?,
    };
    Ok(*device.can_gather.get_or_init(|| works))
}

/// Samples a cell at a point where its eight corners all have different weights, and the result is exact.
fn gathers_correctly(device: &Device) -> Result<bool> {
    const SHAPE: [usize; 3] = [2; 3];
    const CORNERS: [f32; 8] = [1.0, 3.0, 9.0, 27.0, 81.0, 243.0, 729.0, 2187.0];
    const POINT: [f64; 3] = [0.375, 0.25, 0.125];
    // The corners are 81ᶻ · 9ʸ · 3ˣ, so their blend is the product of the blends along the axes.
    const BLEND: f32 = (1.0 + 80.0 * 0.375) * (1.0 + 8.0 * 0.25) * (1.0 + 2.0 * 0.125);

    let stream = Stream::new(device)?;
    let cell = Volume::from_vec(SHAPE, CORNERS.to_vec())?.to_device(&stream)?;
    let mut shifted = Volume::<f32>::zeros(&stream, SHAPE)?;
    let mut sampler = Sampler::with_fetch(&stream, SHAPE, Fetch::Gathered, Border::Edge)?;
    sampler.write(cell.voxels.source(), 0.0)?;
    let shift = Transform::identity().shifted(POINT.map(|coordinate| -coordinate));
    sampler.resample(shift.pull(SHAPE, SHAPE)?, shifted.voxels.target())?;
    Ok(shifted.to_vec()?[0] == BLEND)
}

#[test]
fn the_emulator_passes_the_trial() {
    assert!(gathers_correctly(&Device::emulated()).unwrap());
}

#[test]
#[ignore = "needs a GPU"]
fn a_cuda_gpu_passes_the_trial() {
    assert!(gathers_correctly(&Device::open(crate::DeviceChoice::Cuda(0)).unwrap()).unwrap());
}
