//! The emulator's textures: an allocation that holds a header, and then the packed texels.

use beadvox_gpu::Thread;
use beadvox_gpu::volume::sampling::texture::blend;

use crate::driver::TextureKind;

/// The shape and the kind.
pub(super) type Header = [u64; 4];

pub(super) fn header([depth, height, width]: [usize; 3], kind: TextureKind) -> Header {
    [depth, height, width, kind as usize].map(|word| word as u64)
}

pub(super) fn size_bytes(shape: [usize; 3]) -> u64 {
    (size_of::<Header>() + 4 * shape.iter().product::<usize>()) as u64
}

/// The kind of the texture, and a function that reads its texels with clamping.
#[track_caller]
fn open(thread: impl Thread, texture: u64) -> (u64, impl Fn([f32; 3]) -> f32) {
    // SAFETY: the emulator checks every load.
    let [depth, height, width, kind]: Header = unsafe { thread.load_global(texture) };
    let texel = move |[z, y, x]: [f32; 3]| {
        let index = ((z as u64).min(depth - 1) * height + (y as u64).min(height - 1)) * width
            + (x as u64).min(width - 1);
        // SAFETY: the emulator checks every load.
        unsafe { thread.load_global(texture + size_of::<Header>() as u64 + 4 * index) }
    };
    (kind, texel)
}

fn square(texel: impl Fn([f32; 3]) -> f32, [z, y, x]: [f32; 3]) -> [[f32; 2]; 2] {
    [y, y + 1.0].map(|y| [x, x + 1.0].map(|x| texel([z, y, x])))
}

/// Weights have eight bits, as in the hardware.
#[track_caller]
pub(super) fn fetch(thread: impl Thread, texture: u64, position: [f32; 3]) -> f32 {
    let (kind, texel) = open(thread, texture);
    assert!(kind != TextureKind::Layered as u64, "a 3D fetch from a layered texture");
    if kind == TextureKind::Nearest as u64 {
        return texel(position);
    }
    let position = position.map(|position| ((position - 0.5) * 256.0).round() / 256.0);
    let [z, y, x] = position.map(f32::floor);
    blend(
        [z, z + 1.0].map(|z| square(&texel, [z, y, x])),
        position.map(|position| position - position.floor()),
    )
}

#[track_caller]
pub(super) fn gather(thread: impl Thread, texture: u64, layer: u32, [y, x]: [f32; 2]) -> [[f32; 2]; 2] {
    let (kind, texel) = open(thread, texture);
    assert!(kind == TextureKind::Layered as u64, "a gather from a 3D texture");
    square(texel, [layer as f32, (y - 0.5).floor(), (x - 0.5).floor()])
}

#[track_caller]
pub(super) fn store(thread: impl Thread, surface: u64, index: [u32; 3], value: f32) {
    let [z, y, x] = index.map(u64::from);
    // SAFETY: the emulator checks every access.
    unsafe {
        let [depth, height, width, _]: Header = thread.load_global(surface);
        assert!(z < depth && y < height && x < width, "the texel {index:?} is outside the texture");
        thread.store_global(surface + size_of::<Header>() as u64 + 4 * ((z * height + y) * width + x), value);
    }
}
