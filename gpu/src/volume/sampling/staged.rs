//! Resampling without a texture. A block copies the part of the source that its brick of the target comes from into
//! shared memory, and samples it there.

use super::resample::{Bricks, Pull};
use super::texture::{Bounds, blend, spline_weights};
use crate::kernel::builtin_kernel;
use crate::math::{add_rounding_down, floor, fma, multiply_add};
use crate::volume::inlined;
use crate::volume::layout::{Divisor, Pitched};
use crate::volume::remap::Extension;
use crate::{Packet, Shared, SharedLayout, Thread};

/// The quads of which a thread has loads in flight while it stages.
const QUADS_IN_FLIGHT: usize = 9;

/// A whole number below 2²² in size as an integer, without the tests of a cast. At 1.5 × 2²³ an `f32` steps by 1.
#[inline(always)]
fn whole(number: f32) -> i32 {
    const OFFSET: f32 = 12_582_912.0;
    (number + OFFSET).to_bits() as i32 - OFFSET.to_bits() as i32
}

/// Around the position of a brick's middle: the box that holds all that its samples read, and the turned cuboid in
/// it that does too.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Footprint {
    /// How far the positions reach to either side along each axis of the source, with a margin for rounding.
    pub reach: [f32; 3],
    /// The slices, the rows, and the quads of a row.
    pub sides: [u32; 3],
    /// Of slices and rows in shared memory, in voxels. They are whole quads.
    pub pitches: [u32; 2],
    /// The cuboid holds an offset from the middle if its product with each row lies between -1 and 1.
    pub faces: [[f32; 3]; 3],
    /// One over the first entry of each row.
    pub slices_to_faces: [f32; 3],
}

impl Footprint {
    /// The box, and its size in bytes.
    #[inline(always)]
    pub fn staged(&self) -> (Shared<f32>, u32) {
        let mut layout = SharedLayout::new();
        (layout.array(self.sides[0] * self.pitches[0]), layout.size_bytes())
    }

    /// The first slice of a column of quads that reaches into the cuboid, and their number. The offset leads from
    /// the brick's middle to that of the column's first quad.
    #[inline(always)]
    fn slices_in_cuboid(&self, [z, y, x]: [f32; 3]) -> [u32; 2] {
        let (mut first, mut last) = (0f32, self.sides[0] as f32 - 1.0);
        unrolled!(for face in 0..3 {
            let ([of_z, of_y, of_x], slices) = (self.faces[face], self.slices_to_faces[face]);
            let centre = -slices * fma(of_z, z, fma(of_y, y, of_x * x));
            first = first.max(centre - slices.abs());
            last = last.min(centre + slices.abs());
        });
        let first = -floor(-first.min(self.sides[0] as f32));
        [whole(first) as u32, whole(floor(last + 1.0 - first).max(0.0)) as u32]
    }
}

/// The border is a constant or the edge. The source's rows lie in whole, aligned quads, and its slices less
/// than 4 GiB apart. For a cubic spline it holds the
/// coefficients.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct StagedParams {
    pub source: Pitched,
    pub target: Pitched,
    pub bricks: Bricks,
    /// Of the box.
    pub quads_per_row: Divisor,
    /// Of the source.
    pub last_voxel: [i32; 3],
    pub pull: Pull,
    pub bounds: Bounds,
    pub footprint: Footprint,
}

/// A block's box in the source.
#[derive(Clone, Copy)]
struct Window {
    middle: [f32; 3],
    /// Its first voxel, which starts a quad.
    corner: [f32; 3],
    /// Whether all samples read only from the cuboid. Repeating the edge moves positions out of it.
    keeps_to_cuboid: bool,
}

impl StagedParams {
    /// Fills the box, with a thread for each column of quads along z. Beyond the source it repeats the edge.
    #[inline(always)]
    unsafe fn stage(&self, thread: impl Thread, window: Window) {
        let (footprint, last) = (&self.footprint, self.last_voxel);
        let [depth, height, quads] = footprint.sides;
        let [front, top, left] = window.corner.map(whole);
        let quads_per_slice = footprint.pitches[0] / 4;
        let mut column = thread.index();
        while column - thread.lane() < height * quads {
            let (row, quad) = self.quads_per_row.divide_small(column);
            let offset = |axis: usize, place: f32| window.corner[axis] - window.middle[axis] + place;
            let middle_x = (4 * quad) as f32 + 1.5;
            let in_cuboid =
                footprint.slices_in_cuboid([offset(0, 0.0), offset(1, row as f32), offset(2, middle_x)]);
            let [first, count] = if window.keeps_to_cuboid { in_cuboid } else { [0, depth] };
            let count = if row < height { count } else { 0 };
            let (y, x) = ((top + row as i32).max(0).min(last[1]), left + 4 * quad as i32);
            let start =
                self.source.row(0, u64::from(y as u32)) + 4 * u64::from(x.max(0).min(last[2]) as u32 & !3);
            let own = footprint.staged().0.skip(row * footprint.pitches[1]).cast::<Packet>().skip(quad);

            // All threads go through the same slices, so that the lanes of a row share their cache lines.
            let mut done = 0;
            while done < depth {
                let slice = |item: usize| (done + item as u32).min(depth - 1);
                let mut packets = [Packet::default(); QUADS_IN_FLIGHT];
                for_each_below!(QUADS_IN_FLIGHT, at most 32, item => {
                    let z = (front + slice(item) as i32).max(0).min(last[0]) as u32;
                    let address = start + u64::from(z) * u64::from(self.source.slice_pitch_bytes as u32);
                    if slice(item).wrapping_sub(first) < count {
                        // SAFETY: the quad is clamped to the rows of the source, which is not the target.
                        packets[item] = unsafe { thread.load_global(address) };
                    }
                });
                // Ordinary loads cannot pass this, so the assembler starts them all before it waits for one.
                thread.sync_warp();
                if count > 0 {
                    for_each_below!(QUADS_IN_FLIGHT, at most 32, item => {
                        // SAFETY: the place lies in the box, and belongs to this thread.
                        unsafe { own.set(thread, slice(item) * quads_per_slice, packets[item]) };
                    });
                }
                done += QUADS_IN_FLIGHT as u32;
            }

            // A quad that reaches beyond a row was clamped as a whole, so it holds the voxel at the edge.
            if x < 0 || x + 3 > last[2] {
                let (edge_lane, first_beyond) =
                    if x < 0 { (0, 0) } else { (last[2] & 3, (last[2] + 1 - x).max(0)) };
                for slice in first..first + count {
                    let voxels = own.skip(slice * quads_per_slice).cast::<f32>();
                    // SAFETY: this thread wrote the quad above.
                    unsafe {
                        let edge = voxels.get(thread, edge_lane as u32);
                        (first_beyond as u32..4).for_each(|lane| voxels.set(thread, lane, edge));
                    }
                }
            }
            column += thread.block_size();
        }
    }

    /// The sample at a position that counts from the window's corner.
    ///
    /// # Safety
    /// The voxels around it are staged.
    #[inline(always)]
    unsafe fn sample<const CUBIC: bool>(&self, thread: impl Thread, position: [f32; 3]) -> f32 {
        /// At 2²³ an `f32` steps by 1, so a sum with it that rounds down has the floor in its low bits.
        const WHOLE: f32 = 8_388_608.0;
        let sums = position.map(|along| add_rounding_down(along, WHOLE));
        let fractions = [0, 1, 2].map(|axis| position[axis] - (sums[axis] - WHOLE));
        let [slice_pitch, row_pitch] = self.footprint.pitches;
        let [z, y, x] = sums.map(f32::to_bits);
        // A spline starts one voxel before its cell.
        let excess = (WHOLE.to_bits() + u32::from(CUBIC)).wrapping_mul(slice_pitch + row_pitch + 1);
        let first = multiply_add(z, slice_pitch, multiply_add(y, row_pitch, x)).wrapping_sub(excess);
        let voxel = |z: usize, y: usize, x: usize| {
            let row = self.footprint.staged().0.skip(first + z as u32 * slice_pitch + y as u32 * row_pitch);
            // SAFETY: it is one of the voxels that the caller vouches for.
            unsafe { row.get(thread, x as u32) }
        };
        if !CUBIC {
            let square = |z| [[voxel(z, 0, 0), voxel(z, 0, 1)], [voxel(z, 1, 0), voxel(z, 1, 1)]];
            return blend([square(0), square(1)], fractions);
        }
        let ([along_z, along_y, along_x], mut sum) = (fractions.map(spline_weights), 0.0);
        unrolled!(for z in 0..4 {
            let mut of_slice = 0.0;
            unrolled!(for y in 0..4 {
                let of_left = fma(along_x[1], voxel(z, y, 1), along_x[0] * voxel(z, y, 0));
                let of_row = fma(along_x[3], voxel(z, y, 3), fma(along_x[2], voxel(z, y, 2), of_left));
                of_slice = fma(along_y[y], of_row, of_slice);
            });
            sum = fma(along_z[z], of_slice, sum);
        });
        sum
    }

    /// Sets the thread's column of the target to `value` of each position, `BATCH` at a time.
    #[inline(always)]
    unsafe fn fill_column<const BATCH: usize>(&self, thread: impl Thread, value: impl Fn([f32; 3]) -> f32) {
        let Some([mut first, y, x]) = self.bricks.column_start(thread) else { return };
        let end = self.bricks.column_end(first);
        let mut address = self.target.row(first.into(), y.into()) + 4 * u64::from(x);
        while first < end {
            let mut values = [0.0; BATCH];
            unrolled!(for item in 0..BATCH {
                values[item] = value(self.pull.position([(first + item as u32).min(end - 1), y, x]));
            });
            unrolled!(for item in 0..BATCH {
                if first + (item as u32) < end {
                    // SAFETY: the column lies in the target, and belongs to this thread.
                    unsafe { thread.store_global(address, values[item]) };
                }
                address += self.target.slice_pitch_bytes;
            });
            first += BATCH as u32;
        }
    }
}

/// Needs the shared memory of [`Footprint::staged`].
#[inline(always)]
unsafe fn resample_staged<const CUBIC: bool, const BATCH: usize>(thread: impl Thread, params: &StagedParams) {
    crate::limit_registers!(80);
    let (bounds, reach) = (&params.bounds, params.footprint.reach);
    let [first, last] = params.bricks.corners(thread).map(|corner| params.pull.position(corner));
    let middle = [0, 1, 2].map(|axis| 0.5 * (first[axis] + last[axis]));
    let low = [0, 1, 2].map(|axis| middle[axis] - reach[axis]);
    let high = [0, 1, 2].map(|axis| middle[axis] + reach[axis]);
    // If the point of the box that is nearest to the origin takes the constant, all of it does.
    if bounds.excludes([0, 1, 2].map(|axis| low[axis].max(0.0).min(high[axis]))) {
        // SAFETY: nothing is read.
        return unsafe { params.fill_column::<1>(thread, |_| bounds.constant) };
    }
    let is_inside_along = |axis: usize| (low[axis] >= 0.0) & (high[axis] <= bounds.lengths[axis] - 1.0);
    let clamped =
        |position: [f32; 3]| [0, 1, 2].map(|axis| position[axis].max(0.0).min(bounds.lengths[axis] - 1.0));
    let is_inside = is_inside_along(0) & is_inside_along(1) & is_inside_along(2);
    let [front, top, left] = clamped(low).map(|place| floor(place) - f32::from(u8::from(CUBIC)));
    let window = Window {
        middle,
        corner: [front, top, 4.0 * floor(0.25 * left)],
        keeps_to_cuboid: is_inside | (bounds.extension == Extension::Constant),
    };
    // SAFETY: the footprint covers every position of the brick, also once it is clamped, and the barrier
    // stands between staging and reading.
    unsafe {
        params.stage(thread, window);
        thread.sync_block();
        let sample = inlined(
            #[inline(always)]
            |position: [f32; 3]| {
                params.sample::<CUBIC>(thread, [0, 1, 2].map(|axis| position[axis] - window.corner[axis]))
            },
        );
        if is_inside {
            params.fill_column::<BATCH>(thread, sample);
        } else {
            params.fill_column::<1>(
                thread,
                #[inline(always)]
                |position| {
                    if bounds.excludes(position) { bounds.constant } else { sample(clamped(position)) }
                },
            );
        }
    }
}

builtin_kernel! {
    pub ResampleStaged(StagedParams) = resample_staged::<false, 4>;
    pub ResampleStagedCubic(StagedParams) = resample_staged::<true, 1>;
}
