//! Interpolating the quadrants, folding them, and summing them in rings.

use beadvox_gpu::tracking::rings::{Interpolator, Ring, RingSums, TAPS, edge_fade};
use beadvox_gpu::tracking::{Levels, Point, Team};
use beadvox_gpu::unrolled;
use fearless_simd::f32x4;
use fearless_simd::prelude::*;

use super::image::{AlignedValues, Image, LANES, counting_from, vector_at};
use super::team::Alone;
use crate::tracking::plan::Model;

pub(super) struct Folder {
    /// The part of the four quadrants that lies in the ROI, after a vector of padding.
    centred: AlignedValues,
    centred_pitch: usize,
    /// For each point of a quadrant, the first four terms of [`RingSums`].
    folded: AlignedValues,
    /// Likewise the fifth term.
    even_squares: AlignedValues,
    folded_pitch: usize,
    /// The place in `folded` of each of the plan's points.
    places: Vec<u32>,
    /// The geometry of each ring where no point fades.
    whole_geometry: Vec<[f32; 3]>,
}

fn offsets_px(point: u16) -> [f32; 2] {
    point.to_le_bytes().map(|index| f32::from(index) + 0.5)
}

impl Folder {
    pub fn new(model: &Model) -> Self {
        let (radius, points) =
            (model.plan.rings.radius_px as usize, model.tables.get(model.plan.rings.points));
        let (centred_pitch, folded_pitch) =
            ((2 * radius).next_multiple_of(LANES), radius.next_multiple_of(LANES));
        let geometry = |points: &[u16]| {
            points
                .iter()
                .map(|&point| offsets_px(point))
                .fold([0.0; 3], |[n, xx, yy], [x, y]| [n + 1.0, xx + x * x, yy + y * y])
        };
        let shapes = model.tables.get(model.plan.rings.shapes).iter();
        Self {
            centred: AlignedValues::zeroed(2 * radius * centred_pitch + 2 * LANES),
            centred_pitch,
            folded: AlignedValues::zeroed(4 * radius * folded_pitch),
            even_squares: AlignedValues::zeroed(radius * folded_pitch),
            folded_pitch,
            places: points
                .iter()
                .map(|point| u32::from(point >> 8) * folded_pitch as u32 + u32::from(point & 0xff))
                .collect(),
            whole_geometry: shapes
                .map(|shape| geometry(&points[shape.first_point as usize..][..shape.points as usize]))
                .collect(),
        }
    }

    #[inline(always)]
    pub fn fill_rings<S: Simd>(
        &mut self,
        simd: S,
        team: Alone,
        model: &Model,
        image: &Image,
        centre: Point,
        levels: &Levels,
    ) {
        let room = model.plan.room_around(centre);
        // The points of a quadrant, along each axis, that count at all.
        let extent =
            room.map(|room_px| ((room_px - 0.5).ceil() as usize).min(model.plan.rings.radius_px as usize));
        self.interpolate(simd, image, centre, extent, extent.map(|points| 2 * points), levels);
        self.fold(simd, room, extent);
        self.sum_rings(simd, team, model, room);
    }

    /// The image on a grid of `size` points, of which `before` lie left of and above the centre, and the grid's pitch.
    ///
    /// A vector of columns goes down the image, feeding a vertical filter that stays in registers.
    #[inline(always)]
    pub fn interpolate<S: Simd>(
        &mut self,
        simd: S,
        image: &Image,
        centre: Point,
        before: [usize; 2],
        size: [usize; 2],
        levels: &Levels,
    ) -> (&[f32], usize) {
        let [across, down] = [0, 1].map(|axis| Interpolator::new(centre[axis], before[axis] as u32));
        let vertical = down.weights.map(|weight| weight * levels.scale());
        let offset = S::f32s::splat(simd, -levels.mean * levels.scale());
        let (pixels, centred): (&[f32], &mut [f32]) = (&image.values, &mut self.centred);
        for x in (0..size[0]).step_by(S::f32s::LEN) {
            let mut pending = [offset; TAPS];
            for row in 0..size[1] + TAPS - 1 {
                let y = (down.first_pixel + row as i32).clamp(0, image.height as i32 - 1) as usize;
                let start = (image.row_start(y) + x).wrapping_add_signed(across.first_pixel as isize);
                let window = &pixels[start..start + S::f32s::LEN + TAPS - 1];
                let mut filtered = vector_at::<S, S::f32s>(simd, window, 0) * across.weights[0];
                unrolled!(tap in [1, 2, 3, 4, 5, 6, 7] {
                    filtered = vector_at::<S, S::f32s>(simd, window, tap).mul_add(across.weights[tap], filtered);
                });
                unrolled!(tap in [7, 6, 5, 4, 3, 2, 1] { pending[tap] = filtered.mul_add(vertical[tap], pending[tap - 1]); });
                pending[0] = filtered.mul_add(vertical[0], offset);
                if let Some(done) = row.checked_sub(TAPS - 1) {
                    pending[TAPS - 1]
                        .store_slice(&mut centred[LANES + done * self.centred_pitch + x..][..S::f32s::LEN]);
                }
            }
        }
        (&self.centred[LANES..], self.centred_pitch)
    }

    #[inline(always)]
    fn fold<S: Simd>(&mut self, simd: S, room: [f32; 2], extent: [usize; 2]) {
        let lanes = S::f32s::LEN;
        let (centred, folded): (&[f32], &mut [f32]) = (&self.centred, &mut self.folded);
        for j in 0..extent[1] {
            let [lower, upper] =
                [extent[1] + j, extent[1] - 1 - j].map(|row| LANES + row * self.centred_pitch + extent[0]);
            let y = j as f32 + 0.5;
            for i in (0..extent[0]).step_by(lanes) {
                let (a, d): (S::f32s, S::f32s) =
                    (vector_at(simd, centred, lower + i), vector_at(simd, centred, upper + i));
                let b = vector_at::<S, S::f32s>(simd, centred, lower - i - lanes).reverse();
                let c = vector_at::<S, S::f32s>(simd, centred, upper - i - lanes).reverse();
                let x: S::f32s = counting_from(simd, i as f32 + 0.5);
                let fade = (S::f32s::splat(simd, room[0]) - x).min(1.0) * edge_fade(room[1], y);
                let (odd, other_odd) = (a - c, d - b);
                let (even, other_even) = (a + c, d + b);
                (fade * even.mul_add(even, other_even * other_even))
                    .store_slice(&mut self.even_squares[j * self.folded_pitch + i..][..lanes]);
                let (sums_low, sums_high) =
                    (fade * (even + other_even)).interleave(fade * y * (odd - other_odd));
                let (rest_low, rest_high) =
                    (fade * x * (odd + other_odd)).interleave(fade * odd.mul_add(odd, other_odd * other_odd));
                let ((first, second), (third, fourth)) =
                    (sums_low.interleave(rest_low), sums_high.interleave(rest_high));
                let places = folded[4 * (j * self.folded_pitch + i)..][..4 * lanes].chunks_exact_mut(lanes);
                for (place, terms) in places.zip([first, second, third, fourth]) {
                    terms.store_slice(place);
                }
            }
        }
    }

    #[inline(always)]
    fn sum_rings<S: Simd>(&self, simd: S, team: Alone, model: &Model, room: [f32; 2]) {
        let (grid, folded) = (&model.plan.rings, self.folded.as_chunks::<4>().0);
        let evens = &self.even_squares[..folded.len()];
        let points = model.tables.get(grid.points);
        for (index, shape) in model.tables.get(grid.shapes).iter().enumerate() {
            let members = shape.first_point as usize..(shape.first_point + shape.points) as usize;
            let mut sums = f32x4::splat(simd, 0.0);
            let mut even_squares = 0.0;
            let mut geometry = [0.0; 3];
            if shape.radius_px + 1.5 <= room[0].min(room[1]) {
                geometry = self.whole_geometry[index];
                for &place in &self.places[members] {
                    sums += f32x4::load_array_ref(simd, &folded[place as usize]);
                    even_squares += evens[place as usize];
                }
            } else {
                for (&place, &point) in self.places[members.clone()].iter().zip(&points[members]) {
                    let [x, y] = offsets_px(point);
                    if x < room[0] && y < room[1] {
                        let fade = edge_fade(room[0], x) * edge_fade(room[1], y);
                        geometry =
                            [geometry[0] + fade, geometry[1] + fade * x * x, geometry[2] + fade * y * y];
                        sums += f32x4::load_array_ref(simd, &folded[place as usize]);
                        even_squares += evens[place as usize];
                    }
                }
            }
            let [value, x_moment, y_moment, odd_squares] = sums.to_array();
            let [points, xx, yy] = geometry;
            let sums = RingSums { value, x_moment, y_moment, odd_squares, even_squares, points, xx, yy };
            team.set(model.plan.arrays.rings, index as u32, Ring::from_sums(shape, &sums));
        }
    }
}
