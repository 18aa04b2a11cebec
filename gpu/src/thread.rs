//! What a kernel can ask of the machine it runs on.

use bytemuck::Pod;

/// Threads in a warp.
pub const WARP_SIZE: u32 = 32;

#[doc(hidden)]
pub trait Sealed {}

/// A number that can be added atomically: `u32`, `i32`, `u64`, `f32` or `f64`. Integers wrap. Floats are rounded at each
/// step, so their sum depends on the order, and on a GPU a subnormal `f32` in global memory counts as zero.
pub trait Addend: Pod + Sealed {
    #[doc(hidden)]
    const IS_FLOAT: bool;
    #[doc(hidden)]
    fn plus(self, other: Self) -> Self;
}

macro_rules! addends {
    ($($type:ty: $is_float:literal, $plus:path;)+) => {$(
        impl Sealed for $type {}

        impl Addend for $type {
            const IS_FLOAT: bool = $is_float;

            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }
        }
    )+};
}

addends! {
    u32: false, u32::wrapping_add;
    i32: false, i32::wrapping_add;
    u64: false, u64::wrapping_add;
    f32: true, core::ops::Add::add;
    f64: true, core::ops::Add::add;
}

/// One thread of a launch. Blocks are one-dimensional and hold whole warps; grids have three dimensions.
///
/// The trait is sealed: beadvox implements it, for the GPU and for its emulator.
///
/// The memory methods are the raw layer under [`Global`](crate::Global), [`Shared`](crate::Shared) and
/// the views. Each moves a value in the widest pieces that its type's alignment allows, up to 16 bytes.
pub trait Thread: Copy + Sealed {
    /// This thread's index in its block.
    fn index(self) -> u32;
    /// Threads in the block.
    fn block_size(self) -> u32;
    /// The block's index in the grid, as x, y, z.
    fn block_index(self) -> [u32; 3];
    /// Blocks in the grid, as x, y, z.
    fn grid_size(self) -> [u32; 3];

    /// Waits for every thread of the block, and orders their memory accesses.
    #[track_caller]
    fn sync_block(self);
    /// Waits for every thread of the warp, and orders their memory accesses.
    #[track_caller]
    fn sync_warp(self);
    /// The `bits` that lane `source_lane % 32` passed. Every lane of the warp must call it.
    #[track_caller]
    fn shuffle_bits(self, bits: u32, source_lane: u32) -> u32;
    /// The `bits` that lane `lane ^ lane_mask` passed. Every lane of the warp must call it.
    #[track_caller]
    fn shuffle_xor_bits(self, bits: u32, lane_mask: u32) -> u32;
    /// A mask of the lanes that passed `true`. Every lane of the warp must call it.
    #[track_caller]
    fn ballot(self, vote: bool) -> u32;
    /// Makes this thread's earlier writes to global memory visible to the whole device before its later ones.
    fn fence(self);

    /// The address at which the block's shared memory starts.
    fn shared_base(self) -> u32;
    /// Reads shared memory.
    ///
    /// # Safety
    /// The value is aligned, inside the block's shared memory, written, and not being written.
    #[track_caller]
    unsafe fn load_shared<V: Pod>(self, address: u32) -> V;
    /// Writes shared memory.
    ///
    /// # Safety
    /// The place is aligned, inside the block's shared memory, and no other thread is using it.
    #[track_caller]
    unsafe fn store_shared<V: Pod>(self, address: u32, value: V);
    /// Reads global memory that nothing writes during the launch.
    ///
    /// # Safety
    /// The value is aligned and inside a live allocation.
    #[track_caller]
    unsafe fn load_constant<V: Pod>(self, address: u64) -> V;
    /// Reads global memory, and sees what was written earlier in the launch.
    ///
    /// # Safety
    /// The value is aligned, inside a live allocation, and not being written.
    #[track_caller]
    unsafe fn load_global<V: Pod>(self, address: u64) -> V;
    /// Writes global memory.
    ///
    /// # Safety
    /// The place is aligned, inside a live allocation, and no other thread is using it.
    #[track_caller]
    unsafe fn store_global<V: Pod>(self, address: u64, value: V);
    /// Adds to a number in global memory atomically, and returns what was there.
    ///
    /// # Safety
    /// The place is aligned and inside a live allocation, and other threads only add to it.
    #[track_caller]
    unsafe fn atomic_add<V: Addend>(self, address: u64, value: V) -> V;
    /// The same in shared memory.
    ///
    /// # Safety
    /// The place is aligned, inside the block's shared memory and written, and other threads only add to it.
    #[track_caller]
    unsafe fn atomic_add_shared<V: Addend>(self, address: u32, value: V) -> V;
    /// Samples a 3D texture at (z, y, x), where texel centres lie at one half.
    ///
    /// # Safety
    /// `texture` is a live 3D texture of `f32`.
    #[track_caller]
    unsafe fn fetch_texel(self, texture: u64, position: [f32; 3]) -> f32;
    /// The two rows of two texels around (y, x) in a layer, where texel centres lie at one half.
    ///
    /// # Safety
    /// `texture` is a live layered texture of `f32`.
    #[track_caller]
    unsafe fn gather_texels(self, texture: u64, layer: u32, position: [f32; 2]) -> [[f32; 2]; 2];
    /// Writes the texel at (layer, y, x) of a layered texture.
    ///
    /// # Safety
    /// `surface` belongs to a live layered texture of `f32` that has this texel, and nothing is sampling it.
    #[track_caller]
    unsafe fn store_texel(self, surface: u64, index: [u32; 3], value: f32);

    /// This thread's index in its warp.
    #[inline(always)]
    fn lane(self) -> u32 {
        self.index() % WARP_SIZE
    }
    /// The warp's index in its block.
    #[inline(always)]
    fn warp(self) -> u32 {
        self.index() / WARP_SIZE
    }
    /// Warps in the block.
    #[inline(always)]
    fn warp_count(self) -> u32 {
        self.block_size() / WARP_SIZE
    }
    /// This thread's index along x in the whole grid.
    #[inline(always)]
    fn global_index(self) -> u64 {
        u64::from(self.block_index()[0]) * u64::from(self.block_size()) + u64::from(self.index())
    }
    /// Threads along x in the whole grid.
    #[inline(always)]
    fn global_size(self) -> u64 {
        u64::from(self.grid_size()[0]) * u64::from(self.block_size())
    }
}
