//! The [`Stages`] of a loaded ROI, each dispatched to the processor's best instruction set.

use beadvox_gpu::tracking::classic::{LEAST_QUADRANT_SAMPLES, Rays};
use beadvox_gpu::tracking::gaussian::Spot;
use beadvox_gpu::tracking::mismatch::Measure;
use beadvox_gpu::tracking::{Levels, Point, Reduce, Stages, Team, ZRows};
use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::Worker;
use super::correlate::Correlator;
use super::fold::Folder;
use super::gradients::Gradients;
use super::image::Image;
use super::products::ProductSums;
use super::sample::Sampler;
use super::shift::Shifted;
use super::team::Alone;
use crate::tracking::Settings;
use crate::tracking::plan::Model;
use crate::tracking::vectors::LANES;

pub(in crate::tracking) struct CpuStages<'a> {
    level: Level,
    team: Alone<'a>,
    model: &'a Model,
    image: &'a mut Image,
    gradients: &'a mut Gradients,
    shifted: &'a mut Shifted,
    folder: &'a mut Folder,
    products: &'a mut ProductSums,
    sampler: &'a mut Sampler,
    rows_are_paired: bool,
    correlator: &'a mut Correlator,
    plane_sums: &'a mut [f32],
}

impl<'a> CpuStages<'a> {
    pub(super) fn new(worker: &'a mut Worker, model: &'a Model) -> Self {
        let Worker {
            level,
            memory,
            image,
            gradients,
            shifted,
            folder,
            products,
            sampler,
            correlator,
            plane_sums,
        } = worker;
        let team = Alone::new(bytemuck::cast_slice_mut(memory), model.tables.bytes());
        Self {
            level: *level,
            team,
            model,
            image,
            gradients,
            shifted,
            folder,
            products,
            sampler,
            rows_are_paired: false,
            correlator,
            plane_sums,
        }
    }

    fn sample<const QUADRANTS: usize>(&mut self, rays: &Rays) {
        if !std::mem::replace(&mut self.rows_are_paired, true) {
            dispatch!(self.level, simd => self.sampler.pair_rows(simd, self.image));
        }
        let (sampler, plan) = (&*self.sampler, &self.model.plan);
        dispatch!(self.level, simd => sampler.mean_along_rays::<_, QUADRANTS>(simd, self.team, plan, rays));
    }

    /// Streams through the table ring by ring, with the sums of all planes in the first-level cache.
    #[inline(always)]
    fn sum_planes<S: Simd>(&mut self, simd: S, table: &[f32]) {
        let planes = self.plane_sums.as_chunks_mut::<LANES>().0.as_chunks_mut::<3>().0;
        planes.fill([[0.0; LANES]; 3]);
        for (ring, row) in (0..).zip(table.as_chunks::<LANES>().0.chunks_exact(planes.len())) {
            let profile = self.team.get(self.model.plan.arrays.z_profile, ring);
            for ([offset, along, squares], values) in planes.iter_mut().zip(row) {
                let difference = f32x16::load_array_ref(simd, values) - profile.first;
                let weighted = difference * profile.second;
                (weighted + f32x16::load_array_ref(simd, offset)).store_array(offset);
                weighted.mul_add(profile.first, f32x16::load_array_ref(simd, along)).store_array(along);
                weighted.mul_add(difference, f32x16::load_array_ref(simd, squares)).store_array(squares);
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(in crate::tracking) struct TableRows<'a> {
    values: &'a [f32],
    pitch: usize,
}

impl ZRows for TableRows<'_> {
    #[inline(always)]
    fn value(self, row: u32, plane: u32) -> f32 {
        self.values[row as usize * self.pitch + plane as usize]
    }
}

impl<'a> Stages for CpuStages<'a> {
    type All = Alone<'a>;
    type Lead = Alone<'a>;
    type Rows = TableRows<'a>;

    fn z_rows(&self, bead_index: u32) -> TableRows<'a> {
        let lookup = self.model.z.as_ref().expect("a plan with planes has a table");
        TableRows { values: lookup.table_of(bead_index as usize), pitch: lookup.pitch }
    }

    fn all(&self) -> Alone<'a> {
        self.team
    }

    #[inline(never)]
    fn lead<V: Pod>(&mut self, work: impl FnOnce(Alone<'a>) -> V) -> V {
        work(self.team)
    }

    #[inline(always)]
    fn pixel(&self, x: u32, y: u32) -> f32 {
        self.image.values[self.image.row_start(y as usize) + x as usize]
    }

    fn set_pixel(&mut self, x: u32, y: u32, value: f32) {
        self.image.set_pixel(x as usize, y as usize, value);
        self.rows_are_paired = false;
    }

    fn measure_levels(&mut self) -> Levels {
        dispatch!(self.level, simd => self.image.levels(simd, f32::INFINITY))
    }

    fn sum_squares(&mut self, mean: f32) -> f32 {
        dispatch!(self.level, simd => self.image.sum_squares(simd, mean))
    }

    fn sum_mass(&mut self, mean: f32, threshold: f32) -> [f32; 3] {
        dispatch!(self.level, simd => self.image.sum_mass(simd, mean, threshold))
    }

    fn sum_roughness(&mut self) -> f32 {
        dispatch!(self.level, simd => self.image.sum_roughness(simd, self.model.plan.roughness_rows()))
    }

    fn best_place(&mut self, [columns, rows]: [u32; 2], score: impl Fn(&Self, u32, u32) -> f32) -> [u32; 2] {
        let best = self.team.arg_max(columns * rows, |place| score(self, place % columns, place / columns));
        [best % columns, best / columns]
    }

    fn sum_gradients(&mut self, scale: f32) {
        dispatch!(self.level, simd => self.gradients.sum_cells(simd, self.team, &self.model.plan, self.image, scale));
    }

    fn count_votes(&mut self) {
        dispatch!(self.level, simd => self.gradients.count_votes(simd, self.team, &self.model.plan));
    }

    fn shift_to(&mut self, centre: Point, levels: &Levels) {
        dispatch!(self.level, simd => self.shifted.fill(simd, self.image, centre, levels));
    }

    fn fold_quadrants(&mut self, centre: Point) {
        dispatch!(self.level, simd => self.folder.fill_rings(simd, self.team, self.model, self.shifted, centre));
    }

    fn compare_planes(&mut self, bead_index: u32, measure: Measure) {
        let (plan, lookup) =
            (&self.model.plan, self.model.z.as_ref().expect("a plan with planes has a table"));
        dispatch!(self.level, simd => self.sum_planes(simd, lookup.rings_of(bead_index as usize)));
        for plane in 0..plan.depth.planes as usize {
            let sums =
                [0, 1, 2].map(|sum| self.plane_sums[(plane / LANES * 3 + sum) * LANES + plane % LANES]);
            self.team.set(plan.arrays.z_mismatches, plane as u32, measure.of(sums));
        }
    }

    fn sum_image_products(&mut self) {
        let (arrays, probe) = (&self.model.plan.arrays, self.team.get(self.model.plan.arrays.probe, 0));
        let images = self.model.images.starting_at(probe.first_image);
        let products = dispatch!(self.level, simd => self.products.sum(simd, self.shifted, images, &probe));
        self.team.set(arrays.products.cast(), 0, products);
    }

    fn sample_quadrants(&mut self, centre: Point, iteration: u32, fallback: f32) {
        let plan = &self.model.plan;
        let [count, direction_stride] = self.team.constant(plan.qi_angles, iteration);
        let polar = Rays::polar(&plan.qi_grid, centre, LEAST_QUADRANT_SAMPLES, fallback);
        self.sample::<4>(&Rays { count, direction_stride, ..polar });
    }

    fn mean_along_rays(&mut self, rays: &Rays) {
        self.sample::<1>(rays);
    }

    fn correlate_with_mirror(&mut self, profile: impl Fn(Alone<'a>, u32, u32) -> f32) {
        let (team, plan) = (self.team, &self.model.plan);
        let correlations = self.correlator.with_mirror(
            #[inline(always)]
            |index| [profile(team, 0, index), profile(team, 1, index)],
        );
        for (lag, [x, y]) in (0..).zip(correlations) {
            team.set(plan.arrays.correlations, lag, x);
            team.set(plan.arrays.correlations, plan.profile_length + lag, y);
        }
    }

    fn sum_gaussian_terms(&mut self, spot: &Spot) -> [f32; 8] {
        let (mut axes, array) = ([[0.0; 3]; 2 * Settings::MAX_ROI_PX], self.model.plan.arrays.gaussian_axes);
        (0..array.count()).zip(&mut axes).for_each(|(index, axis)| *axis = self.team.get(array, index));
        dispatch!(self.level, simd => self.image.sum_gaussian_terms(simd, spot, &axes))
    }
}
