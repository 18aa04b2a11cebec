//! A kernel that puts together the frames of a sensor which sends its even rows before its odd ones.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]

use beadvox_gpu::{Global, GlobalMut, Thread, kernel};

/// The kernel's one argument.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct WeaveParams {
    /// The frames as the sensor sends them, without padding.
    pub sent: Global<u8>,
    /// The same frames with their rows in order.
    pub woven: GlobalMut<u8>,
    /// The pixels in a row.
    pub width: u64,
    /// The rows in a frame, an even number.
    pub height: u64,
    /// The distance between the rows of `woven`.
    pub pitch_bytes: u64,
}

/// One thread for each pixel: the grid's x runs along the rows, its y down them, and its z through the frames.
unsafe fn weave(thread: impl Thread, params: &WeaveParams) {
    let [_, y, frame] = thread.block_index().map(u64::from);
    let x = thread.global_index();
    if x < params.width {
        let first_row = frame * params.height;
        let sent_row = first_row + y % 2 * (params.height / 2) + y / 2;
        // SAFETY: the grid covers the frames of both arrays, and each pixel belongs to one thread.
        unsafe {
            let value = params.sent.get(thread, sent_row * params.width + x);
            params.woven.set(thread, (first_row + y) * params.pitch_bytes + x, value);
        }
    }
}

kernel! {
    /// Puts the rows of every frame in order.
    pub Weave(WeaveParams) = weave;
}
