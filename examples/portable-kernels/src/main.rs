//! Denoises a ball by anisotropic diffusion, on a GPU if there is one. Run it with `cargo run --release`.

#![forbid(unsafe_code)]

mod kernels;

use beadvox::volume::{Border, Volume};
use beadvox::{Device, DeviceChoice, Result, portable};
use kernels::{Diffuse, NoisyBall, SquaredDifference};

const SIDE: usize = 96;
/// The diffusion has converged when a step changes the voxels by less than this, as a root mean square.
const TOLERANCE: f64 = 1e-5;
const MAX_STEPS: usize = 1000;

fn main() -> Result<()> {
    let device = Device::open(DeviceChoice::Auto)?;
    let (truth, measured) = (ball(&device, 0.0)?, ball(&device, 0.4)?);
    let (denoised, steps) = diffuse(&measured)?;

    let (before, after) = (rms_difference(&measured, &truth)?, rms_difference(&denoised, &truth)?);
    println!("{steps} steps on {device} took the error from {before:.4} to {after:.4}.");
    assert!(steps < MAX_STEPS && after < before / 10.0);
    Ok(())
}

fn ball(device: &Device, noise_range: f32) -> Result<Volume<f32>> {
    let mut volume = Volume::zeros(device, [SIDE; 3])?;
    let centre = SIDE as f32 / 2.0;
    portable::map(&NoisyBall { centre, radius: centre / 2.0, noise_range }, (), &mut volume)?;
    Ok(volume)
}

/// The denoised volume, and the steps that it took.
fn diffuse(measured: &Volume<f32>) -> Result<(Volume<f32>, usize)> {
    let step = Diffuse { edge_height: 0.25, pull: 0.05 };
    let mut estimate = measured.to_device(measured.device())?;
    let mut next = Volume::zeros(measured.device(), measured.shape())?;
    for steps in 1..MAX_STEPS {
        portable::stencil(&step, (&estimate, measured), Border::Edge, &mut next)?;
        if rms_difference(&estimate, &next)? < TOLERANCE {
            return Ok((next, steps));
        }
        std::mem::swap(&mut estimate, &mut next);
    }
    Ok((estimate, MAX_STEPS))
}

fn rms_difference(a: &Volume<f32>, b: &Volume<f32>) -> Result<f64> {
    let voxels: usize = a.shape().iter().product();
    Ok((portable::reduce(&SquaredDifference, (a, b))? / voxels as f64).sqrt())
}
