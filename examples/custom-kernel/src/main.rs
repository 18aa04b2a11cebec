//! Runs the kernel of `kernels/` between beadvox's own operations, on a stream. Start it with `cargo run --release`.

use beadvox::volume::{Border, Interpolation, Stack, Texture, Volume};
use beadvox::{Device, DeviceChoice, KernelLaunch, Stream};
use my_kernels::{GradientParams, MaskedGradient};

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));
const BLOCK_THREADS: u32 = 128;

fn main() -> beadvox::Result<()> {
    let stream = Stream::new(&Device::open(DeviceChoice::Cuda(0))?)?;
    let shape @ [depth, height, width] = [20, 30, 150];

    // A ramp that rises by 3, 2 and 1 for each voxel along z, y and x.
    let ramp = (0..depth * height * width)
        .map(|at| (at / width / height * 3 + at / width % height * 2 + at % width) as f32);
    let ramp = Volume::from_vec(shape, ramp.collect())?.to_device(&stream)?;
    let density = Texture::new(&ramp, Interpolation::Linear, Border::Edge)?;
    let mut mask = Volume::<u8>::zeros(&stream, shape)?;
    mask.view_box_mut([5, 5, 120], [10, 10, 10])?.fill(1)?;
    let mut gradient = Stack::zeros(&stream, 3, shape)?;

    let params = GradientParams {
        density: density.kernel_view(&stream)?,
        mask: mask.kernel_view(&stream)?,
        gradient: gradient.kernel_view_mut(&stream)?,
    };
    let blocks = [(width as u32).div_ceil(BLOCK_THREADS), height as u32, depth as u32];
    // SAFETY: the PTX is that of `my_kernels`, the views were just made for this stream, and the shapes agree.
    unsafe { KernelLaunch::new(PTX, blocks, BLOCK_THREADS).run::<MaskedGradient>(&stream, &params) }?;

    let slopes: Vec<_> = gradient.statistics()?.iter().map(|layer| layer.sum / 1000.0).collect();
    println!("the mean gradient in the mask is {slopes:?} on {}", stream.device());
    assert_eq!(slopes, [3.0, 2.0, 1.0]);
    Ok(())
}
