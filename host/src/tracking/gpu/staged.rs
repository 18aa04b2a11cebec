//! The staged path: ROIs in device memory, and for qtrk's QI a kernel for each stage with cuFFT between them.

use beadvox_gpu::WARP_SIZE;
use beadvox_gpu::tracking::kernels::{Batch, TrackInScratch, TrackInScratchImages};
use beadvox_gpu::tracking::staged::{
    Progress, StagedBatch, StagedBegin, StagedEnd, StagedMultiply, StagedPeaks, StagedProfiles,
    StagedQuadrants, StagedQuadrantsInScratch,
};

use crate::device::{Buffer, FftPlan};
use crate::driver::{FftKind, FftLayout, Geometry, Properties};
use crate::tracking::QiIteration;
use crate::tracking::plan::Model;
use crate::tracking::tuning::{
    ANY_METHOD_THREADS, IMAGES_IN_SCRATCH_THREADS, PROFILE_BLOCK_THREADS, QI_THREADS, STAGED_SCRATCH_BYTES,
    block_threads,
};
use crate::{Result, Stream};

/// A stream's buffers and plans, grown to the largest chunk so far.
#[derive(Default)]
pub(super) struct Staged {
    capacity_rois: usize,
    scratch: Option<Buffer>,
    stages: Option<StageBuffers>,
}

/// See [`StagedBatch`] for their sizes.
struct StageBuffers {
    forward: FftPlan,
    inverse: FftPlan,
    fft_work: Buffer,
    progress: Buffer,
    quadrants: Buffer,
    profiles: Buffer,
    spectra: Buffer,
    products: Buffer,
    correlations: Buffer,
}

impl StageBuffers {
    fn new(stream: &Stream, length: u64, rois: u64) -> Result<Self> {
        let plan = |kind, per_roi: u64| {
            FftPlan::new(stream, &FftLayout { kind, shape: vec![length], batch: per_roi * rois })
        };
        let (forward, inverse) = (plan(FftKind::RealToComplex, 4)?, plan(FftKind::ComplexToReal, 2)?);
        // The plans always transform a full batch, so no part of a buffer is left undefined.
        let zeroed = |bytes_per_roi: u64| {
            let buffer = Buffer::new(stream.device(), bytes_per_roi * rois)?;
            buffer.zero(stream).map(|()| buffer)
        };
        let (profile_bytes, spectrum_bytes) = (4 * length, 8 * (length / 2 + 1));
        Ok(Self {
            fft_work: Buffer::new(stream.device(), forward.work_bytes().max(inverse.work_bytes()))?,
            progress: zeroed(size_of::<Progress>() as u64)?,
            quadrants: zeroed(2 * profile_bytes)?,
            profiles: zeroed(4 * profile_bytes)?,
            spectra: zeroed(4 * spectrum_bytes)?,
            products: zeroed(2 * spectrum_bytes)?,
            correlations: zeroed(2 * profile_bytes)?,
            forward,
            inverse,
        })
    }

    fn arguments(&self, stream: &Stream, batch: Batch) -> Result<StagedBatch> {
        Ok(StagedBatch {
            batch,
            iteration: 0,
            progress: self.progress.for_writing(stream)?,
            quadrants: self.quadrants.for_writing(stream)?,
            profiles: self.profiles.for_writing(stream)?,
            spectra: self.spectra.for_writing(stream)?,
            products: self.products.for_writing(stream)?,
            correlations: self.correlations.for_writing(stream)?,
        })
    }

    /// The first ROI's buffers, after an iteration.
    fn read_back(&self, stream: &Stream, length: usize) -> Result<QiIteration> {
        let read = |buffer: &Buffer, len| {
            let mut values = vec![0f32; len];
            buffer.read(stream, &mut values).map(|()| values)
        };
        let mut progress = [Progress::default()];
        self.progress.read(stream, &mut progress)?;
        let (quadrants, profiles) = (read(&self.quadrants, 2 * length)?, read(&self.profiles, 4 * length)?);
        let correlations = read(&self.correlations, 2 * length)?;
        Ok(QiIteration::new(
            length,
            progress[0].centre,
            |index| quadrants[index],
            |axis, index| profiles[2 * axis * length + index],
            |axis, lag| correlations[axis * length + (lag ^ (length / 2))],
        ))
    }
}

impl Staged {
    pub fn device_bytes(&self) -> u64 {
        let stages = self.stages.iter().flat_map(|own| {
            [
                &own.fft_work,
                &own.progress,
                &own.quadrants,
                &own.profiles,
                &own.spectra,
                &own.products,
                &own.correlations,
            ]
        });
        stages.chain(&self.scratch).map(Buffer::size_bytes).sum()
    }

    fn reserve(&mut self, stream: &Stream, model: &Model, rois: usize) -> Result<()> {
        let rois = rois.min((STAGED_SCRATCH_BYTES / model.working_bytes as usize).max(1));
        if self.capacity_rois < rois {
            *self = Self::default();
            let stages = model
                .is_qtrk_qi()
                .then(|| StageBuffers::new(stream, model.plan.profile_length.into(), rois as u64));
            let scratch = Buffer::new(stream.device(), u64::from(model.working_bytes) * rois as u64)?;
            *self = Self { capacity_rois: rois, scratch: Some(scratch), stages: stages.transpose()? };
        }
        Ok(())
    }

    /// Queues the batch in pieces that fit the scratch memory. With `record`, reads back each iteration.
    ///
    /// # Safety
    /// Apart from its scratch memory, the batch meets its requirements until the stream has finished.
    pub unsafe fn run(
        &mut self,
        stream: &Stream,
        gpu: &Properties,
        model: &Model,
        batch: Batch,
        mut record: Option<&mut Vec<QiIteration>>,
    ) -> Result<()> {
        let total = batch.results.len() as usize;
        self.reserve(stream, model, total)?;
        let scratch = self.scratch.as_ref().expect("it was just reserved").for_writing(stream)?;
        for first in (0..total).step_by(self.capacity_rois) {
            let rois = self.capacity_rois.min(total - first);
            let batch = Batch {
                first_job: batch.first_job + first as u32,
                results: batch.results.skip(first as u64),
                scratch,
                scratch_stride_bytes: model.working_bytes,
                ..batch
            };
            let blocks = |block_threads, shared_bytes| Geometry {
                grid: [rois as u32, 1, 1],
                block_threads,
                shared_bytes,
            };
            let sized_blocks = |resident_threads, shared_bytes| {
                blocks(
                    block_threads(gpu, resident_threads, model.roi_pixels(), shared_bytes, rois),
                    shared_bytes,
                )
            };
            let pixel_blocks = |shared_bytes| sized_blocks(QI_THREADS, shared_bytes);
            let image_bytes = 4 * model.plan.arrays.image.count();
            // SAFETY: the scratch memory and the stages' buffers have room for `rois`, and the kernels run in
            // the order that their module describes.
            unsafe {
                let Some(buffers) = &mut self.stages else {
                    match model.images.is_empty() {
                        true => {
                            stream.launch::<TrackInScratch>(sized_blocks(ANY_METHOD_THREADS, 0), &batch)?
                        }
                        false => stream.launch::<TrackInScratchImages>(
                            sized_blocks(IMAGES_IN_SCRATCH_THREADS, 0),
                            &batch,
                        )?,
                    }
                    continue;
                };
                let mut arguments = buffers.arguments(stream, batch)?;
                stream.launch::<StagedBegin>(pixel_blocks(0), &arguments)?;
                for iteration in 0..model.plan.iterations {
                    arguments.iteration = iteration;
                    match image_bytes <= gpu.shared_bytes_per_block {
                        true => stream.launch::<StagedQuadrants>(pixel_blocks(image_bytes), &arguments)?,
                        false => stream.launch::<StagedQuadrantsInScratch>(pixel_blocks(0), &arguments)?,
                    }
                    stream.launch::<StagedProfiles>(blocks(PROFILE_BLOCK_THREADS, 0), &arguments)?;
                    buffers.forward.execute(&buffers.profiles, &buffers.spectra, &buffers.fft_work, false)?;
                    stream.launch::<StagedMultiply>(blocks(PROFILE_BLOCK_THREADS, 0), &arguments)?;
                    buffers.inverse.execute(
                        &buffers.products,
                        &buffers.correlations,
                        &buffers.fft_work,
                        true,
                    )?;
                    stream.launch::<StagedPeaks>(blocks(WARP_SIZE, 0), &arguments)?;
                    if let Some(record) = &mut record {
                        record.push(buffers.read_back(stream, model.plan.profile_length as usize)?);
                    }
                }
                stream.launch::<StagedEnd>(sized_blocks(ANY_METHOD_THREADS, 0), &arguments)?;
            }
        }
        Ok(())
    }
}
