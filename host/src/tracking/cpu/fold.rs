//! Folding the four quadrants of the shifted ROI onto each other, and summing them in rings.

use beadvox_gpu::tracking::rings::{Ring, RingSums, edge_fade};
use beadvox_gpu::tracking::{Point, Team};
use fearless_simd::f32x4;
use fearless_simd::prelude::*;

use super::shift::{Shifted, points_within};
use super::team::Alone;
use crate::tracking::plan::Model;
use crate::tracking::vectors::{AlignedValues, LANES, counting_from, vector_at};

pub(super) struct Folder {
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
        let folded_pitch = radius.next_multiple_of(LANES);
        let geometry = |points: &[u16]| {
            points
                .iter()
                .map(|&point| offsets_px(point))
                .fold([0.0; 3], |[n, xx, yy], [x, y]| [n + 1.0, xx + x * x, yy + y * y])
        };
        let shapes = model.tables.get(model.plan.rings.shapes).iter();
        Self {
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
        shifted: &Shifted,
        centre: Point,
    ) {
        let room = model.plan.room_around(centre);
        self.fold(simd, shifted, room, model.plan.rings.radius_px as usize);
        self.sum_rings(simd, team, model, room);
    }

    #[inline(always)]
    fn fold<S: Simd>(&mut self, simd: S, shifted: &Shifted, room: [f32; 2], radius_px: usize) {
        let lanes = S::f32s::LEN;
        let (centred, folded): (&[f32], &mut [f32]) = (&shifted.values, &mut self.folded);
        let [columns, rows] = room.map(|room_px| points_within(room_px, radius_px));
        for j in 0..rows {
            let (lower, upper) =
                (shifted.origin + j * shifted.pitch, shifted.origin - (j + 1) * shifted.pitch);
            let y = j as f32 + 0.5;
            // The corner beyond the radius is in no ring.
            let within_radius = ((radius_px * radius_px) as f32 - y * y).sqrt() as usize + 1;
            for i in (0..columns.min(within_radius)).step_by(lanes) {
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
