//! The CPU backend: the stages of a ROI in SIMD chosen at run time, and ROIs spread over threads.
//!
//! Each thread has a [`Worker`] with all the memory it needs, so tracking allocates nothing.

mod correlate;
mod fold;
mod gradients;
mod image;
mod products;
mod sample;
mod shift;
mod stages;
mod team;
#[cfg(test)]
mod tests;

use beadvox_gpu::Packet;
use beadvox_gpu::tracking::locate::{AndImages, AnyRecipe, locate};
use beadvox_gpu::tracking::{Array, Levels, Measurement, Pair, Stages, Team};
use bytemuck::Pod;
use fearless_simd::{Level, dispatch};
use stages::CpuStages;

use super::plan::Model;
use super::tuning::cpu_threads;
use super::work::Work;
use super::{Localization, Reasons, Status};
use crate::Device;

pub(super) struct Worker {
    level: Level,
    /// The plan's arrays.
    memory: Vec<Packet>,
    image: image::Image,
    gradients: gradients::Gradients,
    shifted: shift::Shifted,
    folder: fold::Folder,
    products: products::ProductSums,
    sampler: sample::Sampler,
    correlator: correlate::Correlator,
    /// The three sums of each plane of the Z table.
    plane_sums: Vec<f32>,
}

impl Worker {
    pub fn new(model: &Model) -> Self {
        let image = image::Image::new(model.settings.roi_width, model.settings.roi_height);
        Self {
            level: Level::new(),
            memory: vec![Packet::default(); model.working_bytes as usize / size_of::<Packet>()],
            gradients: gradients::Gradients::new(model),
            shifted: shift::Shifted::new(model.plan.rings.radius_px),
            folder: fold::Folder::new(model),
            products: products::ProductSums::new(model),
            sampler: sample::Sampler::default(),
            correlator: correlate::Correlator::new(model.plan.profile_length as usize),
            plane_sums: vec![0.0; model.z.as_ref().map_or(0, |lookup| 3 * lookup.pitch)],
            image,
        }
    }

    /// Loads ROI number `roi`, whose frames are `bytes`.
    pub fn load<'a>(&'a mut self, work: &Work<'a>, bytes: &[u8], roi: usize) -> (CpuStages<'a>, Levels) {
        let (image, bytes) = (&mut self.image, &bytes[work.byte_range(roi)]);
        let levels = dispatch!(self.level, simd => image.load(simd, work, work.job(roi), bytes));
        let stages = CpuStages::new(self, work.model);
        stages.all().set(work.model.plan.arrays.bead, 0, work.job(roi).bead);
        stages.all().set(work.model.plan.arrays.levels, 0, levels);
        (stages, levels)
    }

    pub fn measure(&mut self, work: &Work, bytes: &[u8], roi: usize) -> Measurement {
        let (mut stages, levels) = self.load(work, bytes, roi);
        locate::<AndImages<AnyRecipe>>(&mut stages, &work.model.plan, &levels)
    }

    /// One of the plan's arrays, as the last measurement left it.
    pub fn array<V: Pod>(&self, array: Array<V>) -> &[V] {
        bytemuck::cast_slice(&bytemuck::cast_slice::<_, u8>(&self.memory)[array.byte_range()])
    }

    /// A row of the ROI as the last measurement saw it: calibrated, and with its defects mended.
    pub fn image_row(&self, y: usize) -> &[f32] {
        &self.image.values[self.image.row_start(y)..][..self.image.width]
    }

    /// The radial profile and its weights that the last measurement left, if it found a bead.
    pub fn z_profile(&self, model: &Model) -> &[Pair] {
        &self.array(model.plan.arrays.z_profile)[..model.plan.depth.rings as usize]
    }
}

pub(super) struct CpuEngine {
    device: Device,
    /// Grows to the most threads that a call has used.
    workers: Vec<Worker>,
}

impl CpuEngine {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), workers: Vec::new() }
    }

    /// Calls `each(worker, index, slot)` for every one of `slots`, where each stands for `rois_per_slot` ROIs.
    pub fn for_each<T: Send>(
        &mut self,
        model: &Model,
        slots: &mut [T],
        rois_per_slot: usize,
        each: impl Fn(&mut Worker, usize, &mut T) + Sync,
    ) {
        let (threads, run) =
            cpu_threads(self.device.threads(), slots.len(), rois_per_slot * model.roi_pixels());
        while self.workers.len() < threads {
            self.workers.push(Worker::new(model));
        }
        let runs = slots.chunks_mut(run).enumerate();
        self.device.workers().for_each_with(&mut self.workers[..threads], runs, |worker, (index, slots)| {
            (index * run..).zip(slots).for_each(|(index, slot)| each(worker, index, slot));
        });
    }

    /// Appends the results for some ROIs of `work`, whose frames are `bytes`.
    pub fn run(
        &mut self,
        work: &Work,
        rois: std::ops::Range<usize>,
        bytes: &[u8],
        results: &mut Vec<Localization>,
    ) {
        let first = results.len();
        results.resize(first + rois.len(), Localization::failed(0, Status::LOST, Reasons::NONE));
        self.for_each(work.model, &mut results[first..], 1, |worker, index, result| {
            let roi = rois.start + index;
            *result = work.placement.localization(
                work.model,
                work.job_index(roi),
                &worker.measure(work, bytes, roi),
            );
        });
    }
}
