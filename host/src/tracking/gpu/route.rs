//! Choosing the kernel for a model and a pixel format.

use beadvox_gpu::tracking::Arrays;
use beadvox_gpu::tracking::kernels::{
    Batch, TrackFused, TrackFusedAnyMethod, TrackFusedImages, TrackFusedQtrk, TrackNarrow, TrackNarrowImages,
};

use crate::driver::{Geometry, Properties};
use crate::error::ensure;
use crate::tracking::plan::Model;
use crate::tracking::tuning::{ANY_METHOD_THREADS, IMAGES_THREADS, QI_THREADS, block_threads};
use crate::tracking::{GpuPath, PixelFormat};
use crate::{Result, Stream};

/// How the ROIs of one format go through one GPU.
#[derive(Clone, Copy)]
pub(super) struct Route {
    /// Fused or staged.
    pub path: GpuPath,
    /// For a narrow kernel, which lays them out otherwise than the model's plan.
    narrow_arrays: Option<Arrays>,
    working_bytes: u32,
}

impl Route {
    pub fn new(gpu: &Properties, model: &Model, format: PixelFormat) -> Result<Self> {
        let narrow = model.narrow_arrays().filter(|_| format != PixelFormat::F32);
        let (needed_bytes, limit_bytes) =
            (narrow.map_or(model.working_bytes, |narrow| narrow.1), gpu.shared_bytes_per_block);
        let wanted = model.settings.gpu_path;
        if wanted == GpuPath::Staged || wanted == GpuPath::Auto && needed_bytes > limit_bytes {
            return Ok(Self {
                path: GpuPath::Staged,
                narrow_arrays: None,
                working_bytes: model.working_bytes,
            });
        }
        ensure!(
            needed_bytes <= limit_bytes,
            LimitExceeded,
            "the fused path needs {needed_bytes} bytes of shared memory for this ROI, and the GPU has {limit_bytes}"
        );
        Ok(Self {
            path: GpuPath::Fused,
            narrow_arrays: narrow.map(|narrow| narrow.0),
            working_bytes: needed_bytes,
        })
    }

    /// Queues the fused kernel.
    ///
    /// # Safety
    /// The route is fused, and is that of the batch's model and format. The batch meets its requirements until the
    /// stream has finished.
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        gpu: &Properties,
        model: &Model,
        mut batch: Batch,
    ) -> Result<()> {
        let rois = batch.results.len() as usize;
        let blocks = |resident_threads| Geometry {
            grid: [rois as u32, 1, 1],
            block_threads: block_threads(gpu, resident_threads, model.roi_pixels(), self.working_bytes, rois),
            shared_bytes: self.working_bytes,
        };
        batch.plan.arrays = self.narrow_arrays.unwrap_or(batch.plan.arrays);
        let (is_narrow, has_images) = (self.narrow_arrays.is_some(), !model.images.is_empty());
        // SAFETY: the kernel is one for the model and the arrays, and the caller vouches for the rest.
        unsafe {
            match (is_narrow, has_images) {
                (true, true) => stream.launch::<TrackNarrowImages>(blocks(IMAGES_THREADS), &batch),
                (true, false) => stream.launch::<TrackNarrow>(blocks(QI_THREADS), &batch),
                (false, true) => stream.launch::<TrackFusedImages>(blocks(IMAGES_THREADS), &batch),
                _ if model.is_default_qi() => stream.launch::<TrackFused>(blocks(QI_THREADS), &batch),
                _ if model.is_qtrk_qi() => stream.launch::<TrackFusedQtrk>(blocks(QI_THREADS), &batch),
                _ => stream.launch::<TrackFusedAnyMethod>(blocks(ANY_METHOD_THREADS), &batch),
            }
        }
    }
}
