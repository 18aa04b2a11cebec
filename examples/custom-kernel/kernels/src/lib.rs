//! A kernel that reads a volume and a texture, and writes a stack.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]

use beadvox_gpu::{StackMut, TextureRef, Thread, VolumeRef, kernel};

/// The kernel's one argument.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct GradientParams {
    /// What is differentiated.
    pub density: TextureRef,
    /// Where the gradient is wanted.
    pub mask: VolumeRef<u8>,
    /// Three layers of the mask's shape, for the derivatives along z, y and x.
    pub gradient: StackMut<f32>,
}

/// One thread for each voxel: the grid's x runs along the rows, and its y and z are the volume's.
unsafe fn masked_gradient(thread: impl Thread, params: &GradientParams) {
    let [_, y, z] = thread.block_index().map(u64::from);
    let x = thread.global_index();
    // SAFETY: the index is checked, the stack has the mask's shape, and each voxel belongs to one thread.
    unsafe {
        if !params.mask.contains([z, y, x]) || params.mask.get(thread, [z, y, x]) == 0 {
            return;
        }
        for axis in 0..3 {
            let sample = |step: f32| {
                let moved = |index: u64, along: u64| index as f32 + if along == axis { step } else { 0.0 };
                params.density.sample(thread, [moved(z, 0), moved(y, 1), moved(x, 2)])
            };
            params.gradient.set(thread, [axis, z, y, x], sample(0.5) - sample(-0.5));
        }
    }
}

kernel! {
    /// Writes the gradient of the density wherever the mask is set.
    pub MaskedGradient(GradientParams) = masked_gradient;
}
