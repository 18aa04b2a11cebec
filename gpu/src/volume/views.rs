//! Volumes and stacks as arguments of users' kernels.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::layout::Pitched;
use crate::Thread;

macro_rules! view {
    ($(#[$doc:meta])* $name:ident, $axes:literal, $order:literal, $load:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        #[repr(C)]
        pub struct $name<V> {
            rows: Pitched,
            shape: [u64; $axes],
            voxel: PhantomData<V>,
        }

        impl<V: Pod> $name<V> {
            #[doc(hidden)]
            pub fn new(rows: Pitched, shape: [u64; $axes]) -> Self {
                Self { rows, shape, voxel: PhantomData }
            }

            #[doc = concat!("The lengths, as ", $order, ".")]
            #[inline(always)]
            pub fn shape(&self) -> [u64; $axes] {
                self.shape
            }

            /// The distance from one row to the next.
            #[inline(always)]
            pub fn row_pitch_bytes(&self) -> u64 {
                self.rows.row_pitch_bytes
            }

            /// The distance from one slice to the next.
            #[inline(always)]
            pub fn slice_pitch_bytes(&self) -> u64 {
                self.rows.slice_pitch_bytes
            }

            /// Whether there is a voxel at `index`.
            #[inline(always)]
            pub fn contains(&self, index: [u64; $axes]) -> bool {
                (0..$axes).all(|axis| index[axis] < self.shape[axis])
            }

            /// The device address of a voxel. The emulator checks the index.
            #[inline(always)]
            #[track_caller]
            pub fn address_of(&self, index: [u64; $axes]) -> u64 {
                if cfg!(not(target_arch = "nvptx64")) {
                    assert!(self.contains(index), "index {index:?} is outside the shape {:?}", self.shape);
                }
                let slice = (0..$axes - 2).fold(0, |slice, axis| slice * self.shape[axis] + index[axis]);
                self.rows.row(slice, index[$axes - 2]) + index[$axes - 1] * size_of::<V>() as u64
            }

            #[doc = concat!("Reads the voxel at ", $order, ".")]
            ///
            /// # Safety
            /// The memory is live, the index is in range, and no other thread is writing the voxel.
            #[inline(always)]
            #[track_caller]
            pub unsafe fn get(&self, thread: impl Thread, index: [u64; $axes]) -> V {
                // SAFETY: passed on to the caller.
                unsafe { thread.$load(self.address_of(index)) }
            }
        }
    };
}

macro_rules! writable_view {
    ($(#[$doc:meta])* $name:ident, $axes:literal, $order:literal) => {
        view!($(#[$doc])* $name, $axes, $order, load_global);

        impl<V: Pod> $name<V> {
            #[doc = concat!("Writes the voxel at ", $order, ".")]
            ///
            /// # Safety
            /// The memory is live, the index is in range, and no other thread is using the voxel.
            #[inline(always)]
            #[track_caller]
            pub unsafe fn set(&self, thread: impl Thread, index: [u64; $axes], value: V) {
                // SAFETY: passed on to the caller.
                unsafe { thread.store_global(self.address_of(index), value) }
            }
        }
    };
}

view! {
    /// A volume that nothing writes during the launch. `Volume::kernel_view` in beadvox makes one.
    ///
    /// ```compile_fail,E0599
    /// unsafe fn clear(thread: impl beadvox_gpu::Thread, volume: beadvox_gpu::VolumeRef<f32>) {
    ///     unsafe { volume.set(thread, [0, 0, 0], 0.0) }
    /// }
    /// ```
    VolumeRef, 3, "(z, y, x)", load_constant
}
view! {
    /// A stack that nothing writes during the launch. `Stack::kernel_view` in beadvox makes one.
    StackRef, 4, "(layer, z, y, x)", load_constant
}
writable_view! {
    /// A writable volume. `Volume::kernel_view_mut` in beadvox makes one.
    VolumeMut, 3, "(z, y, x)"
}
writable_view! {
    /// A writable stack. `Stack::kernel_view_mut` in beadvox makes one.
    StackMut, 4, "(layer, z, y, x)"
}
