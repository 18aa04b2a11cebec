//! Cutting a volume into overlapping tiles of one shape.

use std::array::from_fn;

use crate::volume::engine::fourier::fast_length;

/// Tiles are not made to yield fewer voxels than this along an axis.
const SHORTEST_CORE: usize = 8;

/// How one axis is cut. Uncut, its one tile is the whole padded axis.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    /// Of the result.
    length: usize,
    /// Where the result starts in the padded axis, which is periodic.
    crop_start: usize,
    padded_length: usize,
    overlap: usize,
    /// The part of the result that one tile yields.
    core: usize,
}

impl Axis {
    pub fn uncut(length: usize, crop_start: usize, padded_length: usize, overlap: usize) -> Self {
        Self { length, crop_start, padded_length, overlap: overlap.min(padded_length), core: length }
    }

    fn tile_length(&self) -> usize {
        if self.core == self.length { self.padded_length } else { fast_length(self.core + 2 * self.overlap) }
    }

    fn count(&self) -> usize {
        self.length.div_ceil(self.core)
    }

    /// The next cut that has shorter tiles.
    fn finer(self) -> Option<Self> {
        let counts = std::iter::successors(Some(self.count() + 1), |count| Some(count + count.div_ceil(16)));
        let cuts = counts.map(|count| Self { core: self.length.div_ceil(count), ..self });
        cuts.take_while(|cut| cut.core >= SHORTEST_CORE).find(|cut| cut.tile_length() < self.tile_length())
    }

    /// Where the core lies in a tile.
    fn core_start(&self) -> usize {
        if self.core == self.length { self.crop_start } else { (self.tile_length() - self.core) / 2 }
    }

    /// The stretches of the padded axis that make up a tile: start in the tile, start in the axis, and length.
    fn stretches(&self, index: usize) -> Vec<[usize; 3]> {
        let first = (self.crop_start + index * self.core) as isize - self.core_start() as isize;
        let (mut done, mut stretches) = (0, Vec::new());
        while done < self.tile_length() {
            let from = (first + done as isize).rem_euclid(self.padded_length as isize) as usize;
            let length = (self.tile_length() - done).min(self.padded_length - from);
            stretches.push([done, from, length]);
            done += length;
        }
        stretches
    }
}

/// One tile.
pub(super) struct Tile {
    /// The box of the result that it yields.
    pub start: [usize; 3],
    pub shape: [usize; 3],
    /// Where that box lies in the tile.
    pub start_in_tile: [usize; 3],
    stretches: [Vec<[usize; 3]>; 3],
}

impl Tile {
    /// The boxes that make it up: start in the tile, start in the padded volume, and shape.
    pub fn pieces(&self) -> impl Iterator<Item = [[usize; 3]; 3]> {
        let [along_z, along_y, along_x] = &self.stretches;
        let planes = along_z.iter().flat_map(move |z| along_y.iter().map(move |y| (z, y)));
        planes.flat_map(move |(z, y)| {
            along_x.iter().map(move |x| from_fn(|field| [z[field], y[field], x[field]]))
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling(pub [Axis; 3]);

impl Tiling {
    pub fn tile_shape(&self) -> [usize; 3] {
        self.0.map(|axis| axis.tile_length())
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(Axis::count).product()
    }

    /// The next tiling with smaller tiles. It cuts where they are longest for their overlap, and z before x.
    pub fn finer(mut self) -> Option<Self> {
        let slack = |axis: usize| self.0[axis].tile_length() as f64 / self.0[axis].overlap as f64;
        let cuts = (0..3).rev().filter_map(|axis| Some((axis, self.0[axis].finer()?)));
        let (axis, cut) = cuts.max_by(|a, b| slack(a.0).total_cmp(&slack(b.0)))?;
        self.0[axis] = cut;
        Some(self)
    }

    pub fn tiles(self) -> impl Iterator<Item = Tile> {
        let (axes, [_, rows, columns]) = (self.0, self.0.map(|axis| axis.count()));
        (0..self.count()).map(move |number| {
            let index = [number / columns / rows, number / columns % rows, number % columns];
            let start = from_fn(|axis| index[axis] * axes[axis].core);
            Tile {
                start,
                shape: from_fn(|axis| axes[axis].core.min(axes[axis].length - start[axis])),
                start_in_tile: axes.map(|axis| axis.core_start()),
                stretches: from_fn(|axis| axes[axis].stretches(index[axis])),
            }
        })
    }
}
