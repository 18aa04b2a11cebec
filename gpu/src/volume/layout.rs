//! Finding voxels in pitched memory, and moving them four at a time.

use core::mem::transmute_copy;

use bytemuck::Pod;

use super::voxel::VoxelType;
use crate::{Packet, Thread};

/// Loads and stores by address: a kernel's thread, or the host.
pub trait Memory: Copy {
    /// # Safety
    /// The value is aligned, live and not being written.
    unsafe fn load<V: Pod>(self, address: u64) -> V;

    /// An item of the array at `start`.
    ///
    /// # Safety
    /// The item is aligned, live and not being written.
    #[inline(always)]
    unsafe fn load_item<V: Pod>(self, start: u64, index: u64) -> V {
        // SAFETY: that is the item's address.
        unsafe { self.load(start + index * size_of::<V>() as u64) }
    }
}

impl<T: Thread> Memory for T {
    #[inline(always)]
    unsafe fn load<V: Pod>(self, address: u64) -> V {
        // SAFETY: passed on to the caller.
        unsafe { self.load_global(address) }
    }
}

/// A thread's view of memory that nothing writes during the launch, which can therefore stay in its cache.
#[derive(Clone, Copy)]
pub struct ReadOnly<T>(pub T);

impl<T: Thread> Memory for ReadOnly<T> {
    #[inline(always)]
    unsafe fn load<V: Pod>(self, address: u64) -> V {
        // SAFETY: the value is aligned and live, as the caller promises, and this type stands for no writes.
        unsafe { self.0.load_constant(address) }
    }
}

/// The memory of whatever runs this code, with no thread to check the access. Nothing writes it meanwhile.
#[derive(Clone, Copy)]
pub struct Direct;

impl Memory for Direct {
    #[inline(always)]
    unsafe fn load<V: Pod>(self, address: u64) -> V {
        // SAFETY: the value is the first item there.
        unsafe { self.load_item(address, 0) }
    }

    #[inline(always)]
    unsafe fn load_item<V: Pod>(self, start: u64, index: u64) -> V {
        #[cfg(target_arch = "nvptx64")]
        // SAFETY: the item is aligned, live and not being written.
        return unsafe { ReadOnly(crate::hardware::GpuThread).load_item(start, index) };
        // A loop vectorises only if its index is added to a pointer, and not to an address.
        #[cfg(not(target_arch = "nvptx64"))]
        // SAFETY: the item is aligned, live and not being written.
        return unsafe { (start as *const V).add(index as usize).read() };
    }
}

/// Division by a number that is known before the launch, as a multiplication.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Divisor {
    pub value: u64,
    reciprocal: u64,
}

impl Divisor {
    /// `value` is not zero.
    pub fn new(value: u64) -> Self {
        Self { value, reciprocal: u64::MAX / value }
    }

    /// Quotient and remainder of a number below 2⁶³.
    #[inline(always)]
    pub fn divide(self, number: u64) -> (u64, u64) {
        let estimate = ((u128::from(number) * u128::from(self.reciprocal)) >> 64) as u64;
        let remainder = number - estimate * self.value;
        if remainder >= self.value { (estimate + 1, remainder - self.value) } else { (estimate, remainder) }
    }

    /// The same in a third of the instructions, if the divisor too is below 2³².
    #[inline(always)]
    pub fn divide_small(self, number: u32) -> (u32, u32) {
        let (estimate, value) =
            (((u64::from(number) * (self.reciprocal >> 32)) >> 32) as u32, self.value as u32);
        let remainder = number - estimate * value;
        if remainder >= value { (estimate + 1, remainder - value) } else { (estimate, remainder) }
    }
}

crate::portable::builtin_parameters!(Divisor);

/// Where a volume's rows are. Slices count on through the layers of a stack.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Pitched {
    pub address: u64,
    pub row_pitch_bytes: u64,
    pub slice_pitch_bytes: u64,
}

impl Pitched {
    #[inline(always)]
    pub fn row(self, slice: u64, y: u64) -> u64 {
        self.address + slice * self.slice_pitch_bytes + y * self.row_pitch_bytes
    }

    /// Whether every row starts on a multiple of a power of two.
    #[inline(always)]
    pub fn is_aligned(self, bytes: u64) -> bool {
        (self.address | self.row_pitch_bytes | self.slice_pitch_bytes) & (bytes - 1) == 0
    }

    /// The address of a voxel of `f32`.
    #[inline(always)]
    pub fn of_f32(self, [slice, y, x]: [u32; 3]) -> u64 {
        self.row(slice.into(), y.into()) + 4 * u64::from(x)
    }

    /// The same voxels with z and y exchanged, for a kernel that works across rows.
    pub fn along_z(self) -> Self {
        Self { row_pitch_bytes: self.slice_pitch_bytes, slice_pitch_bytes: self.row_pitch_bytes, ..self }
    }

    #[inline(always)]
    pub fn at(self, run: Run, voxel_bytes: usize) -> u64 {
        self.row(run.slice, run.y) + run.x * voxel_bytes as u64
    }
}

/// Pitched voxels and their type.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Typed {
    pub rows: Pitched,
    pub voxel_type: VoxelType,
}

impl Typed {
    #[inline(always)]
    pub fn at(self, run: Run) -> u64 {
        self.rows.at(run, self.voxel_type.size_bytes())
    }
}

/// Neighbours in one row.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub slice: u64,
    pub y: u64,
    pub x: u64,
    pub len: u32,
}

/// Numbers the runs into which the rows of a box are cut. Only the last of a row can be short.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Walk {
    pub run_count: u64,
    pub width: u64,
    runs_per_row: Divisor,
    pub height: Divisor,
    run_len: u32,
}

/// The run length of the kernels.
pub const QUAD: u64 = 4;

impl Walk {
    pub fn new([slices, height, width]: [u64; 3], run_len: u64) -> Self {
        let runs_per_row = width.div_ceil(run_len);
        Self {
            run_count: slices * height * runs_per_row,
            width,
            runs_per_row: Divisor::new(runs_per_row),
            height: Divisor::new(height),
            run_len: run_len as u32,
        }
    }

    /// The run with this number. Beyond the last it is empty.
    #[inline(always)]
    pub fn run(&self, index: u64) -> Run {
        let (slice, y, x) = if self.runs_per_row.value == self.run_count {
            (0, 0, index * u64::from(self.run_len))
        } else if self.run_count < 1 << 32 {
            let (row, column) = self.runs_per_row.divide_small(index as u32);
            let (slice, y) = self.height.divide_small(row);
            (slice.into(), y.into(), u64::from(column) * u64::from(self.run_len))
        } else {
            let (row, column) = self.runs_per_row.divide(index);
            let (slice, y) = self.height.divide(row);
            (slice, y, column * u64::from(self.run_len))
        };
        let len = if index < self.run_count { (self.width - x).min(self.run_len.into()) as u32 } else { 0 };
        Run { slice, y, x, len }
    }

    /// The same without a branch, for a walk of fewer than 2³² runs.
    #[inline(always)]
    pub fn run_of_few(&self, index: u32) -> Run {
        let (row, column) = self.runs_per_row.divide_small(index);
        let (slice, y) = self.height.divide_small(row);
        let left_in_row = (self.width as u32).wrapping_sub(column.wrapping_mul(self.run_len));
        let len = if column + 1 == self.runs_per_row.value as u32 { left_in_row } else { self.run_len };
        let x = u64::from(column) * u64::from(self.run_len);
        Run { slice: slice.into(), y: y.into(), x, len: if index < self.run_count as u32 { len } else { 0 } }
    }
}

/// The number of a thread's `item`, when each thread has `items` and a block's lie together.
#[inline(always)]
pub fn item_index(thread: impl Thread, item: usize, items: usize) -> u64 {
    let first = u64::from(thread.block_index()[0]) * u64::from(thread.block_size() * items as u32);
    first + u64::from(item as u32 * thread.block_size() + thread.index())
}

#[inline(always)]
fn is_whole_quad<T>(address: u64, len: u32) -> bool {
    const { assert!(matches!(size_of::<T>(), 1 | 2 | 4 | 8)) };
    len == 4 && address.is_multiple_of((4 * size_of::<T>()).min(16) as u64)
}

/// Reads up to four values, at once if they are aligned. Spare lanes repeat the first, or are zero if none.
///
/// # Safety
/// The `len` values at `address` are live, aligned and not being written.
#[inline(always)]
pub unsafe fn load_quad<T: Pod>(thread: impl Thread, address: u64, len: u32) -> [T; 4] {
    let mut quad = [T::zeroed(); 4];
    // SAFETY: only the `len` values are read, and each wide type has the size of four.
    unsafe {
        if is_whole_quad::<T>(address, len) {
            quad = match size_of::<T>() {
                1 => transmute_copy(&thread.load_global::<u32>(address)),
                2 => transmute_copy(&thread.load_global::<u64>(address)),
                4 => transmute_copy(&thread.load_global::<Packet>(address)),
                _ => transmute_copy(&thread.load_global::<[Packet; 2]>(address)),
            };
        } else if len > 0 {
            unrolled!(for lane in 0..4 {
                let offset = if (lane as u32) < len { (lane * size_of::<T>()) as u64 } else { 0 };
                quad[lane] = thread.load_global(address + offset);
            });
        }
    }
    quad
}

/// Writes the first `len` of four values, at once if they are aligned.
///
/// # Safety
/// The `len` places at `address` are live, aligned and this thread's alone.
#[inline(always)]
pub unsafe fn store_quad<T: Pod>(thread: impl Thread, address: u64, len: u32, quad: [T; 4]) {
    // SAFETY: only the `len` places are written, and each wide type has the size of four.
    unsafe {
        if is_whole_quad::<T>(address, len) {
            match size_of::<T>() {
                1 => thread.store_global::<u32>(address, transmute_copy(&quad)),
                2 => thread.store_global::<u64>(address, transmute_copy(&quad)),
                4 => thread.store_global::<Packet>(address, transmute_copy(&quad)),
                _ => thread.store_global::<[Packet; 2]>(address, transmute_copy(&quad)),
            }
        } else {
            unrolled!(for lane in 0..4 {
                if (lane as u32) < len {
                    thread.store_global(address + (lane * size_of::<T>()) as u64, quad[lane]);
                }
            });
        }
    }
}
