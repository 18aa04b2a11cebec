//! Dealing out the voxels of a volume to a GPU's threads, four at a time.

use crate::WARP_SIZE;
use crate::portable::{Index, Voxels};
use crate::volume::layout::{Divisor, Memory, Pitched, Run, Typed, Walk};

/// Up to four voxels of a row, at equal steps.
#[derive(Clone, Copy)]
pub struct Quad {
    slice: u64,
    y: u64,
    x: u64,
    pub step: u32,
    pub len: u32,
    /// Whether they are neighbours that can be moved at once. Lanes beyond `len` then lie in the row's padding.
    pub is_wide: bool,
}

impl Quad {
    #[inline(always)]
    pub fn address_in(self, rows: Pitched, voxel_bytes: usize) -> u64 {
        rows.row(self.slice, self.y) + self.x * voxel_bytes as u64
    }
}

/// The runs of a group of layers. On a GPU each is a quad.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Cover {
    /// If the kernel needs no index and all volumes are packed, it has one long row.
    pub walk: Walk,
    /// Of a layer.
    pub depth: Divisor,
    pub slices_per_group: u64,
    /// Whether all volumes have wide quads.
    pub is_wide: bool,
}

impl Cover {
    #[inline(always)]
    pub fn run(&self, group: u64, number: u64) -> Run {
        let run = self.walk.run(number);
        Run { slice: run.slice + group * self.slices_per_group, ..run }
    }

    /// The index of a voxel, whose slice counts through all layers.
    #[inline(always)]
    pub fn index(&self, [slice, y, x]: [u64; 3]) -> Index {
        let (layer, z) = self.depth.divide_small(slice as u32);
        Index { layer: layer as i32, z: z as i32, y: y as i32, x: x as i32 }
    }

    #[inline(always)]
    pub fn index_in(&self, quad: Quad, lane: usize) -> Index {
        self.index([quad.slice, quad.y, quad.x + u64::from(lane as u32 * quad.step)])
    }

    /// The quad with this number. Beyond the last it is empty.
    #[inline(always)]
    pub fn quad<const WIDE: bool>(&self, group: u64, number: u64) -> Quad {
        self.quad_of::<WIDE>(self.run(group, number))
    }

    #[inline(always)]
    fn quad_of<const WIDE: bool>(&self, Run { slice, y, x, len }: Run) -> Quad {
        if WIDE {
            return Quad { slice, y, x, step: 1, len, is_wide: true };
        }
        // Voxels that move one by one are interleaved within each stretch of 32 quads, so that a warp reads neighbours.
        let (place, start) = (x as u32 / 4 % WARP_SIZE, x - x % u64::from(4 * WARP_SIZE));
        let stretch = self.walk.width.wrapping_sub(start).min((4 * WARP_SIZE).into()) as u32;
        let step = stretch.div_ceil(4);
        let exists = |lane: u32| u32::from(place + lane * step < stretch);
        let len = if len > 0 { 1 + exists(1) + exists(2) + exists(3) } else { 0 };
        Quad { slice, y, x: start + u64::from(place), step, len, is_wide: false }
    }

    /// Passes each voxel of the quads `first`, `first + stride` and so on to `add`, in the order of memory.
    ///
    /// # Safety
    /// The volumes are live and not being written, have this group, and suit `V`. The stride is at least 32.
    #[inline(always)]
    pub unsafe fn fold<V: Voxels, S: Copy>(
        &self,
        memory: impl Memory,
        volumes: &V::Each<Typed>,
        [group, first, stride]: [u64; 3],
        start: S,
        add: impl Fn(S, Index, V) -> S,
    ) -> S {
        let share = [group, first, stride];
        // SAFETY: the quads are wide only if the cover says so, and are few only if no number that is formed reaches 2³².
        unsafe {
            match self.is_wide && self.walk.run_count + 4 * stride < 1 << 32 {
                true => self.fold_quads::<V, S, true>(memory, volumes, share, start, add),
                false => self.fold_quads::<V, S, false>(memory, volumes, share, start, add),
            }
        }
    }

    /// `WIDE` is for wide quads that are also few.
    #[inline(always)]
    unsafe fn fold_quads<V: Voxels, S: Copy, const WIDE: bool>(
        &self,
        memory: impl Memory,
        volumes: &V::Each<Typed>,
        [group, mut first, stride]: [u64; 3],
        mut sum: S,
        add: impl Fn(S, Index, V) -> S,
    ) -> S {
        let quad = |number: u64| {
            if !WIDE {
                return self.quad::<false>(group, number);
            }
            let run = self.walk.run_of_few(number as u32);
            self.quad_of::<true>(Run {
                slice: u64::from(run.slice as u32 + (group * self.slices_per_group) as u32),
                ..run
            })
        };
        let in_flight = const { quads_in_flight::<V>() };
        while first < self.walk.run_count {
            let mut quads = [quad(first); 4];
            let mut voxels = [[V::zeros(); 4]; 4];
            crate::unrolled_below!(item in [0, 1, 2, 3] below quads_in_flight::<V>() => {
                quads[item] = quad(first + item as u64 * stride);
                // SAFETY: the quad lies in the group, or is empty.
                voxels[item] = unsafe { V::load_quad(memory, volumes, quads[item]) };
            });
            crate::unrolled_below!(item in [0, 1, 2, 3] below quads_in_flight::<V>() => {
                let quad = quads[item];
                // Without tests between the lanes, what they read themselves is in flight together.
                if quad.len == 4 {
                    crate::unrolled!(lane in [0, 1, 2, 3] {
                        sum = add(sum, self.index_in(quad, lane), voxels[item][lane]);
                    });
                } else {
                    let [mut next, mut second, mut third, _] = voxels[item];
                    for lane in 0..quad.len as usize {
                        crate::keep_rolled();
                        sum = add(sum, self.index_in(quad, lane), next);
                        (next, second, third) = (second, third, next);
                    }
                }
            });
            first += in_flight as u64 * stride;
        }
        sum
    }
}

/// As many quads as make about 64 bytes.
const fn quads_in_flight<V>() -> usize {
    match size_of::<V>() {
        1..=4 => 4,
        5..=8 => 2,
        _ => 1,
    }
}
