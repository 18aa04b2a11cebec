//! A user's kernel on the views, under the emulator. `examples/custom-kernel` runs one on a GPU.

use beadvox::ErrorKind::{DeviceLost, Unsupported};
use beadvox::volume::{Border, Interpolation, Stack, Texture, Volume};
use beadvox::{Device, KernelLaunch, Result};
use beadvox_gpu::{StackMut, TextureRef, Thread, VolumeRef, kernel};

use crate::support::assert_refused;

#[derive(Clone, Copy)]
#[repr(C)]
struct Params {
    offsets: VolumeRef<u8>,
    texture: TextureRef,
    stack: StackMut<f32>,
    layer: u64,
}

unsafe fn add_samples(thread: impl Thread, params: &Params) {
    let x = thread.global_index();
    if params.offsets.contains([0, 0, x]) {
        let place = [params.layer, 1, 2, x];
        // SAFETY: the emulator checks every access.
        unsafe {
            let sample = params
                .texture
                .sample(thread, [0.0, 0.0, 0.25 * f32::from(params.offsets.get(thread, [0, 0, x]))]);
            params.stack.set(thread, place, params.stack.get(thread, place) + sample);
        }
    }
}

kernel! {
    AddSamples(Params) = add_samples;
}

fn run(device: &Device, layer: u64) -> Result<Vec<f32>> {
    let stream = device.default_stream();
    let offsets = Volume::from_vec([1, 1, 3], vec![1u8, 2, 3])?.to_device(device)?;
    let ramp = Volume::from_vec([1, 1, 2], vec![0.0, 40.0])?.to_device(device)?;
    let texture = Texture::new(&ramp, Interpolation::Linear, Border::Edge)?;
    let mut stack = Stack::zeros(device, 2, [2, 3, 3])?;
    stack.as_volume_mut().fill(1.0)?;
    let params = Params {
        offsets: offsets.kernel_view(&stream)?,
        texture: texture.kernel_view(&stream)?,
        stack: stack.kernel_view_mut(&stream)?,
        layer,
    };
    // SAFETY: the views are fresh, and the emulator needs no PTX.
    unsafe { KernelLaunch::new("", [1; 3], 32).run::<AddSamples>(&stream, &params) }?;
    stack.image(1, 1)?.to_vec()
}

#[test]
fn a_kernel_reads_and_writes_through_the_views() {
    assert_eq!(run(&Device::emulated(), 1).unwrap(), [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 11.0, 21.0, 31.0]);
    assert_refused(run(&Device::emulated(), 2), DeviceLost, "outside the shape");
    assert_refused(run(&Device::cpu(), 1), Unsupported, "GPU");
}
