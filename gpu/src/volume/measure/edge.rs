//! The mean of a box's outer shell, and normalisation by it.

use super::any_volume::{AnyVolume, Kept};
use super::statistics::SummarizeF32;
use crate::portable::{Index, Map, Reduce, builtin_kernels};
use crate::volume::layout::Divisor;

/// What [`SummarizeF32`] finds.
type Summary = <SummarizeF32<'static> as Reduce>::Total;

builtin_kernels! {
    /// Runs over the numbers of the shell's voxels, in rows of `row_len`: first the first and the last slice, then a ring
    /// in each slice between. An image has only a ring, whose corners count twice.
    pub struct EdgeMean<'a> {
        volume: AnyVolume<'a>,
        width: Divisor,
        ring_len: Divisor,
        in_faces: u64,
        count: u64,
        row_len: u64,
    }

    impl<'a> EdgeMean<'a> {
        pub fn new(volume: AnyVolume<'a>) -> Self {
            let [depth, height, width] = volume.shape().map(u64::from);
            let (in_faces, rings, side) = match depth {
                1 => (0, 1, height),
                _ => (2 * height * width, depth - 2, height.saturating_sub(2)),
            };
            let ring_len = Divisor::new(2 * (width + side));
            let count = in_faces + rings * ring_len.value;
            let row_len = count.div_ceil(count.div_ceil(1 << 24));
            Self { volume, width: Divisor::new(width), ring_len, in_faces, count, row_len }
        }

        /// The shape that it runs over.
        pub fn numbers(&self) -> [usize; 3] {
            [1, self.count.div_ceil(self.row_len) as usize, self.row_len as usize]
        }

        /// It has no branches, so that a GPU has several voxels in flight.
        fn position(&self, number: u64) -> [u32; 3] {
            let [depth, height, width] = self.volume.shape();
            let (row, x) = self.width.divide(number);
            let is_first_face = (row as u32) < height;
            let in_a_face = if is_first_face { [0, row as u32, x as u32] } else { [depth - 1, row as u32 - height, x as u32] };
            let (ring, along) = self.ring_len.divide(number.saturating_sub(self.in_faces));
            let (inset, along) = (u32::from(depth > 1), along as u32);
            let along_sides = along.wrapping_sub(2 * width);
            let in_a_row = if along < width { [0, along] } else { [height - 1, along - width] };
            let [y, x] = if along < 2 * width { in_a_row } else { [along_sides / 2 + inset, along_sides % 2 * (width - 1)] };
            if number < self.in_faces { in_a_face } else { [ring as u32 + inset, y, x] }
        }
    }

    impl Reduce for EdgeMean<'_> {
        type Input = ();
        type Total = f64;
        const IDENTITY: f64 = 0.0;

        fn term(&self, index: Index, (): ()) -> f64 {
            let number = index.y as u64 * self.row_len + index.x as u64;
            let value = self.volume.at(self.position(number));
            if number < self.count { value } else { 0.0 }
        }

        fn combine(a: f64, b: f64) -> f64 {
            a + b
        }

        fn finish(&self, sum: f64) -> f64 {
            sum / self.count as f64
        }

        fn specialized(&self, layer: u32, mut work: impl FnMut(Self)) {
            self.volume.specialized(layer, #[inline(always)] |volume| work(Self { volume, ..*self }))
        }
    }

    /// Subtracts each layer's edge mean and divides by its sample deviation, unless that is zero or not finite.
    pub struct Normalize<'a> {
        edge_means: Kept<'a, f64>,
        summaries: Kept<'a, Summary>,
        /// The deviation over the sample deviation.
        deviation_ratio: f32,
        /// For the layer at hand. The offset has two parts, for the precision of an `f64`.
        offset: [f32; 2],
        scale: f32,
    }

    impl<'a> Normalize<'a> {
        pub fn new(edge_means: Kept<'a, f64>, summaries: Kept<'a, Summary>, voxel_count: f64) -> Self {
            let deviation_ratio = crate::math::sqrt_f64(1.0 - 1.0 / voxel_count) as f32;
            Self { edge_means, summaries, deviation_ratio, offset: [0.0; 2], scale: 1.0 }
        }
    }

    impl Map for Normalize<'_> {
        type Input = f32;
        type Output = f32;

        // The index must be named, or all layers would be walked as one row.
        fn at(&self, _layer_matters: Index, value: f32) -> f32 {
            (value - self.offset[0] - self.offset[1]) * self.scale
        }

        fn specialized(&self, layer: u32, mut work: impl FnMut(Self)) {
            let edge_mean = self.edge_means.of_layer(layer, 0.0);
            let scale = self.deviation_ratio / self.summaries.of_layer(layer, SummarizeF32::IDENTITY).1.deviation as f32;
            let offset = [edge_mean as f32, (edge_mean - f64::from(edge_mean as f32)) as f32];
            work(if scale > 0.0 && scale.is_finite() { Self { offset, scale, ..*self } } else { *self })
        }
    }
}
