//! The driver of stencils.
//!
//! A thread takes one column x of a tile of slices and rows, so a warp reads and writes neighbours whatever their
//! alignment. A window loads a voxel when it is asked for one. With the tile unrolled, the compiler loads each only once.
//! What needs tests for the border is left out of that, and shared among the lanes of the warp afterwards.

use bytemuck::Pod;

use super::panic::beyond_the_end;
use super::{Driver, fingerprint_of, kind};
use crate::portable::{Index, Stencil, Voxels, Window};
use crate::volume::layout::{Divisor, Memory, Typed};
use crate::volume::remap::Extension;
use crate::{Thread, WARP_SIZE};

pub const MAX_RADIUS: i32 = 3;
/// A block has this many columns, and as many tiles along y as it has threads for.
pub const BLOCK_WIDTH: u32 = 128;

/// The volumes of a stencil, for either device. All have one shape.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Neighbourhood<K: Stencil> {
    pub sources: <K::Input as Voxels>::Each<Typed>,
    pub targets: <K::Output as Voxels>::Each<Typed>,
    /// Of a layer.
    pub shape: [i32; 3],
    /// The number of the layer at which the volumes start.
    pub first_layer: i32,
    /// Not `Wrap`.
    pub extension: Extension,
    pub kernel: K,
}

impl<K: Stencil> Neighbourhood<K> {
    /// The index from which one within the radius of the volume takes its value, unless the border is constant.
    #[inline(always)]
    pub fn inside(&self, index: i32, axis: usize) -> i32 {
        let last = self.shape[axis] - 1;
        let reflected = |index: i32| if index < 0 { !index } else { index };
        // The window can be wider than the volume, and is then reflected more than once.
        let mirrored = reflected(last - reflected(last - reflected(index)));
        let wanted = if self.extension == Extension::Mirror { mirrored } else { index };
        wanted.max(0).min(last)
    }

    /// Whether the index takes the constant.
    #[inline(always)]
    pub fn excludes(&self, index: i32, axis: usize) -> bool {
        (self.extension == Extension::Constant) & (index as u32 >= self.shape[axis] as u32)
    }
}

#[inline(always)]
#[track_caller]
pub fn check_offsets<K: Stencil>(offsets: [i32; 3]) {
    crate::unrolled!(axis in [0, 1, 2] {
        if offsets[axis].unsigned_abs() > K::RADIUS[axis] as u32 {
            beyond_the_end("the offset", offsets[axis].into(), "radius", K::RADIUS[axis] as u32);
        }
    });
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct StencilParams<K: Stencil> {
    /// The blocks along z, y and x of a layer.
    pub blocks: [Divisor; 3],
    /// What a constant border holds.
    pub constants: <K::Input as Voxels>::Fields,
    pub volumes: Neighbourhood<K>,
}

/// The slices and rows of a thread's tile. Larger windows take smaller tiles, or they would not fit in its registers.
pub const fn tile<K: Stencil>() -> [i32; 2] {
    let is_small = size_of::<K::Input>() <= 4 && size_of::<K::Output>() <= 8;
    match (K::RADIUS, is_small) {
        ([0, ..=1, ..=1], true) => [1, 8],
        ([..=1, ..=1, ..=1], true) => [4, 4],
        ([0, ..], _) => [1, 4],
        ([..=2, ..=2, ..=2], true) | ([..=1, ..=1, ..=1], false) => [2, 2],
        _ => [1, 1],
    }
}

/// Reads the item so many places after the one that is asked for. A constant shift then costs no instruction.
#[derive(Clone, Copy)]
struct Shifted<T>(T, i32);

impl<T: Thread> Memory for Shifted<T> {
    #[inline(always)]
    unsafe fn load<V: Pod>(self, address: u64) -> V {
        #[cfg(target_arch = "nvptx64")]
        let address = crate::hardware::kept_whole(address);
        // SAFETY: the caller vouches for the shifted value, which nothing writes.
        unsafe {
            self.0.load_constant(address.wrapping_add_signed(i64::from(self.1) * size_of::<V>() as i64))
        }
    }
}

/// The window at one place of a tile. If it is `INNER`, it reaches neither beyond its row nor into a constant border.
struct TileWindow<'a, K: Stencil, T, const INNER: bool> {
    thread: T,
    params: &'a StencilParams<K>,
    /// The tile's first voxel.
    corner: Index,
    /// Along z and y.
    place: [i32; 2],
}

impl<K: Stencil, T: Copy, const INNER: bool> Clone for TileWindow<'_, K, T, INNER> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<K: Stencil, T: Copy, const INNER: bool> Copy for TileWindow<'_, K, T, INNER> {}

impl<K: Stencil, T: Thread, const INNER: bool> TileWindow<'_, K, T, INNER> {
    /// # Safety
    /// The voxel lies in the targets, and belongs to this thread.
    #[inline(always)]
    unsafe fn store(self, output: K::Output) {
        let (volumes, Index { layer, z, y, x }) = (&self.params.volumes, self.corner);
        let index = [layer * volumes.shape[0] + z + self.place[0], y + self.place[1], x];
        // SAFETY: that is the voxel's index.
        unsafe { output.store(self.thread, &volumes.targets, index.map(|index| u64::from(index as u32))) }
    }
}

impl<K: Stencil, T: Thread, const INNER: bool> Window<K::Input> for TileWindow<'_, K, T, INNER> {
    const RADIUS: [i32; 3] = K::RADIUS;

    #[inline(always)]
    fn index(self) -> Index {
        let Index { layer, z, y, x } = self.corner;
        Index {
            layer: self.params.volumes.first_layer + layer,
            z: z + self.place[0],
            y: y + self.place[1],
            x,
        }
    }

    #[inline(always)]
    #[track_caller]
    fn at(self, dz: i32, dy: i32, dx: i32) -> K::Input {
        check_offsets::<K>([dz, dy, dx]);
        let (volumes, Index { layer, z, y, x }) = (&self.params.volumes, self.corner);
        let [depth, height] = if INNER { const { tile::<K>() } } else { [1, 1] };
        // What lies within the tile needs no border.
        let inside = |axis: usize, corner: i32, offset: i32, length: i32| {
            if (0..length).contains(&offset) {
                corner + offset
            } else {
                volumes.inside(corner + offset, axis)
            }
        };
        let slice = layer * volumes.shape[0] + inside(0, z, self.place[0] + dz, depth);
        let [slice, row] =
            [slice, inside(1, y, self.place[1] + dy, height)].map(|index| u64::from(index as u32));
        let (column, shift) = if INNER { (x, dx) } else { (inside(2, x, dx, 1), 0) };
        let index = [slice, row, u64::from(column as u32)];
        // SAFETY: with its shift the index lies in the sources, which are not being written.
        let voxels = unsafe { K::Input::load(Shifted(self.thread, shift), &volumes.sources, index) };
        let excludes =
            |axis: usize, index: i32, offset: i32| offset != 0 && volumes.excludes(index + offset, axis);
        let is_beyond = !INNER && excludes(0, z, dz) | excludes(1, y, dy) | excludes(2, x, dx);
        if is_beyond { K::Input::from_fields(self.params.constants) } else { voxels }
    }
}

/// # Safety
/// The tile's column lies in the volumes and belongs to this thread, and all its windows are inner ones.
#[inline(always)]
unsafe fn compute_inner_column<K: Stencil>(thread: impl Thread, params: &StencilParams<K>, corner: Index) {
    let ([_, height], mut outputs) = (const { tile::<K>() }, [K::Output::zeros(); 16]);
    let window = |voxel: usize| TileWindow::<K, _, true> {
        thread,
        params,
        corner,
        place: [voxel as i32 / height, voxel as i32 % height],
    };
    // A store between the loads would keep the compiler from merging them.
    crate::unrolled_below!(voxel in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15] below tile::<K>()[0] * tile::<K>()[1] => {
        outputs[voxel] = params.volumes.kernel.at(window(voxel));
    });
    crate::unrolled_below!(voxel in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15] below tile::<K>()[0] * tile::<K>()[1] => {
        // SAFETY: the voxel lies in the column.
        unsafe { window(voxel).store(outputs[voxel]) };
    });
}

impl<K: Stencil> Driver<K> for kind::Stencil {
    type Params = StencilParams<K>;
    const FINGERPRINT: u64 = {
        let [z, y, x] = K::RADIUS;
        assert!(
            matches!(K::RADIUS, [0..=MAX_RADIUS, 0..=MAX_RADIUS, 0..=MAX_RADIUS]),
            "a stencil's radius is 0 to 3; a `Gather` can reach further"
        );
        fingerprint_of::<K>([K::Input::FINGERPRINT, K::Output::FINGERPRINT, (16 * z + 4 * y + x) as u64])
    };

    #[inline(always)]
    unsafe fn run(thread: impl Thread, params: &StencilParams<K>) {
        let [tile_depth, tile_height] = const { tile::<K>() };
        let (rest, block_x) = params.blocks[2].divide_small(thread.block_index()[0]);
        let (rest, block_y) = params.blocks[1].divide_small(rest);
        let (layer, block_z) = params.blocks[0].divide_small(rest);
        let tile_y = block_y * (super::BLOCK_THREADS / BLOCK_WIDTH) + thread.index() / BLOCK_WIDTH;
        let corner = Index {
            layer: layer as i32,
            z: block_z as i32 * tile_depth,
            y: tile_y as i32 * tile_height,
            x: (block_x * BLOCK_WIDTH + thread.index() % BLOCK_WIDTH) as i32,
        };
        let [depth, height, width] = params.volumes.shape;
        let [radius_z, radius_y, radius_x] = K::RADIUS;
        let margins =
            if params.volumes.extension == Extension::Constant { [radius_z, radius_y] } else { [0, 0] };
        let fits = |start: i32, length: i32, margin: i32, room: i32| {
            start >= margin && start + length + margin <= room
        };
        let has_inner_columns =
            fits(corner.z, tile_depth, margins[0], depth) && fits(corner.y, tile_height, margins[1], height);

        // The warp's columns are those before the inner ones, the inner ones, and those after them.
        let first = corner.x - thread.lane() as i32;
        let end = width.min(first + WARP_SIZE as i32).max(first);
        let inner_start = if has_inner_columns { first.max(radius_x).min(end) } else { end };
        let inner_end = end.min(width - radius_x).max(inner_start);
        if (inner_start..inner_end).contains(&corner.x) {
            // SAFETY: the column has just been found to be an inner one, and each has one thread.
            unsafe { compute_inner_column(thread, params, corner) };
        }

        let (before, others) = ((inner_start - first) as u32, (inner_start - first + end - inner_end) as u32);
        let mut item = thread.lane();
        while item < others * (tile_depth * tile_height) as u32 {
            crate::keep_rolled();
            let (voxel, column) = ((item / others.max(1)) as i32, item % others.max(1));
            let x =
                if column < before { first + column as i32 } else { inner_end + (column - before) as i32 };
            let corner =
                Index { z: corner.z + voxel / tile_height, y: corner.y + voxel % tile_height, x, ..corner };
            if corner.z < depth && corner.y < height {
                let window = TileWindow::<K, _, false> { thread, params, corner, place: [0, 0] };
                // SAFETY: the voxel lies in the volume, and each that is left has one lane.
                unsafe { window.store(params.volumes.kernel.at(window)) };
            }
            item += WARP_SIZE;
        }
    }
}
