//! Kernels that move voxels without computing on them: copy, pad, crop and shift.

use bytemuck::Pod;

use super::layout::{Divisor, Pitched, Run, Walk, item_index, load_quad, store_quad};
use super::voxel::VoxelType;
use crate::kernel::builtin_kernel;
use crate::portable::drivers::numbers::Number;
use crate::{Global, Thread};

/// What lies beyond the ends of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Extension {
    Constant,
    /// `a a | a b c`.
    Edge,
    /// `b a | a b c`.
    Mirror,
    /// `b c | a b c`.
    Wrap,
}

impl Extension {
    /// The index from which `index` takes its value, or `None` for the constant.
    #[inline(always)]
    pub fn source(self, index: i32, length: u32) -> Option<u32> {
        if (index as u32) < length {
            return Some(index as u32);
        }
        // How far beyond the start; the first place before it is 0.
        let (before, distance) = (index < 0, if index < 0 { !index } else { index } as u32);
        // Within these limits the compiler sees that nothing is divided by zero.
        let length = length.clamp(1, 1 << 30);
        match self {
            Self::Constant => None,
            Self::Edge => Some(if before { 0 } else { length - 1 }),
            Self::Mirror => {
                let phase = if distance < 2 * length { distance } else { distance % (2 * length) };
                Some(phase.min(2 * length - 1 - phase))
            }
            Self::Wrap => Some(if before { length - 1 - distance % length } else { distance % length }),
        }
    }
}

/// `target[i] = source[i + offset]` in each layer, in units of the kernel's size. Voxels of another size take
/// one launch for each of their units.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RemapParams {
    pub walk: Walk,
    pub target_depth: Divisor,
    pub target: Pitched,
    pub source: Pitched,
    /// The distances between neighbours along x.
    pub target_step_bytes: u64,
    pub source_step_bytes: u64,
    /// Its low bytes are a unit.
    pub constant: u64,
    /// If not empty, replaces the constant with one for each layer, converted to `voxel_type`.
    pub layer_constants: Global<f64>,
    pub voxel_type: VoxelType,
    pub extension: Extension,
    pub source_shape: [u32; 3],
    pub offset: [i32; 3],
}

/// `value` as a voxel of a real type, in the low bytes.
#[inline(always)]
pub fn voxel_bits(value: f64, voxel_type: VoxelType) -> u64 {
    crate::with_real_type!(voxel_type, T => T::nearest(value).to_slot())
}

/// The low bytes of `bits`.
#[inline(always)]
pub fn low_unit<U: Pod>(bits: u64) -> U {
    bytemuck::pod_read_unaligned(&bits.to_ne_bytes()[..size_of::<U>()])
}

impl RemapParams {
    /// The layer of a run, and the address of the source's row, or `None` for the constant.
    #[inline(always)]
    pub fn source_row(&self, run: Run) -> (u64, Option<u64>) {
        let (layer, z) = match run.slice < self.target_depth.value {
            true => (0, run.slice),
            false => self.target_depth.divide(run.slice),
        };
        let [depth, height, _] = self.source_shape;
        let z = self.extension.source(z as i32 + self.offset[0], depth);
        let y = self.extension.source(run.y as i32 + self.offset[1], height);
        (layer, z.zip(y).map(|(z, y)| self.source.row(layer * u64::from(depth) + u64::from(z), y.into())))
    }

    #[inline(always)]
    unsafe fn gather<U: Pod>(&self, thread: impl Thread, run: Run) -> [U; 4] {
        if run.len == 0 {
            return [low_unit(self.constant); 4];
        }
        let (layer, row) = self.source_row(run);
        let (x, width) = (run.x as i32 + self.offset[2], self.source_shape[2]);
        // SAFETY: `source` gives indices inside the source, and there is a constant for each layer or none.
        unsafe {
            let inside = x >= 0 && x as u32 + run.len <= width;
            if let Some(row) = row.filter(|_| inside && self.source_step_bytes == size_of::<U>() as u64) {
                return load_quad(thread, row + x as u64 * size_of::<U>() as u64, run.len);
            }
            let mut quad = [low_unit(self.constant); 4];
            if !self.layer_constants.is_empty() {
                quad = [low_unit(voxel_bits(self.layer_constants.get(thread, layer), self.voxel_type)); 4];
            }
            unrolled!(for lane in 0..4 {
                if let Some((row, x)) = row.zip(self.extension.source(x + lane as i32, width)) {
                    quad[lane] = thread.load_global(row + u64::from(x) * self.source_step_bytes);
                }
            });
            quad
        }
    }

    #[inline(always)]
    unsafe fn scatter<U: Pod>(&self, thread: impl Thread, run: Run, quad: [U; 4]) {
        let address = self.target.at(run, self.target_step_bytes as usize);
        // SAFETY: the run lies in the target, and belongs to this thread.
        unsafe {
            if self.target_step_bytes == size_of::<U>() as u64 {
                return store_quad(thread, address, run.len, quad);
            }
            unrolled!(for lane in 0..4 {
                if (lane as u32) < run.len {
                    thread.store_global(address + lane as u64 * self.target_step_bytes, quad[lane]);
                }
            });
        }
    }
}

/// Quads for each thread.
pub const QUADS: usize = 2;

#[inline(always)]
unsafe fn remap<U: Pod>(thread: impl Thread, params: &RemapParams) {
    let first = params.walk.run(item_index(thread, 0, QUADS));
    let second = params.walk.run(item_index(thread, 1, QUADS));
    // SAFETY: the volumes are as the parameters describe them, and do not overlap.
    unsafe {
        let quads = [params.gather::<U>(thread, first), params.gather::<U>(thread, second)];
        params.scatter(thread, first, quads[0]);
        params.scatter(thread, second, quads[1]);
    }
}

builtin_kernel! {
    pub Remap8(RemapParams) = remap::<u8>;
    pub Remap16(RemapParams) = remap::<u16>;
    pub Remap32(RemapParams) = remap::<u32>;
    pub Remap64(RemapParams) = remap::<u64>;
}
