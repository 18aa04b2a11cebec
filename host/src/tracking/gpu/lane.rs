//! One stream with its buffers, which takes one chunk of ROIs at a time.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use beadvox_gpu::tracking::Measurement;
use beadvox_gpu::tracking::kernels::{Batch, Source};
use beadvox_gpu::{Global, GlobalMut};

use super::Resident;
use super::route::Route;
use super::staged::Staged;
use super::upload::{Twin, Uploader};
use crate::driver::{Place, Transfer};
use crate::tracking::tuning::{DIRECT_WRITE_BYTES, WATCH_TIME, prefetched_bytes};
use crate::tracking::work::Work;
use crate::tracking::{GpuPath, QiIteration};
use crate::{Device, Result, Stream};

pub(in crate::tracking) struct Lane {
    stream: Stream,
    resident: Arc<Resident>,
    uploader: Uploader,
    results: Twin<Measurement>,
    staged: Staged,
    /// The ROIs that were started and are not yet finished.
    in_flight: Option<usize>,
    /// Whether one kernel writes their results over [`UNWRITTEN`] words in pinned memory.
    watched: bool,
}

/// A NaN that the kernels do not make, and no status or count.
const UNWRITTEN: u32 = u32::MAX;

impl Lane {
    pub fn new(resident: &Arc<Resident>) -> Result<Self> {
        Ok(Self {
            stream: Stream::new(&resident.device)?,
            resident: resident.clone(),
            uploader: Uploader::default(),
            results: Twin::default(),
            staged: Staged::default(),
            in_flight: None,
            watched: false,
        })
    }

    pub fn device(&self) -> &Device {
        self.stream.device()
    }

    /// Runs another model with the same settings on the same GPU from now on.
    pub fn switch_to(&mut self, resident: &Arc<Resident>) {
        if !Arc::ptr_eq(&self.resident, resident) {
            // The old tables must outlive the work that reads them. An error comes again with the next chunk.
            let _ = self.stream.synchronize();
            self.resident = resident.clone();
        }
    }

    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// The device memory that this lane holds, the work area of its FFT plans included.
    pub fn device_bytes(&self) -> u64 {
        self.uploader.device_bytes() + self.results.device_bytes() + self.staged.device_bytes()
    }

    /// Queues the upload, the kernels and the download for some ROIs, of which there is at least one.
    ///
    /// # Safety
    /// `work` has the resident's model. Even after an error, its frames stay as they are until
    /// [`finish`](Self::finish) or drop.
    pub unsafe fn start(&mut self, work: &Work, rois: Range<usize>) -> Result<()> {
        let (count, model) = (rois.len(), work.model);
        let route = Route::new(&self.resident.gpu, model, work.format)?;
        // SAFETY: passed on to the caller.
        let batch = unsafe { self.prepare(work, rois, route.path) }?;
        let (stream, gpu) = (&self.stream, &self.resident.gpu);
        // SAFETY: the batch was made from a checked placement and from buffers that outlive the stream's work.
        unsafe {
            match route.path {
                GpuPath::Staged => self.staged.run(stream, gpu, model, batch, None),
                _ => route.launch(stream, gpu, model, batch),
            }?;
            if let Some((pinned, _)) =
                self.results.pinned().filter(|&(_, mapped)| mapped != batch.results.address())
            {
                let (from, to) = (Place::device(batch.results.address()), Place::host(pinned));
                stream.copy(Transfer::linear(from, to, (count * size_of::<Measurement>()) as u64))?;
            }
        }
        Ok(())
    }

    /// Runs one ROI through the staged path, and reads back every iteration.
    pub fn inspect(&mut self, work: &Work, roi: usize) -> Result<Vec<QiIteration>> {
        let mut iterations = Vec::new();
        // SAFETY: the lane is finished before this returns, and the batch is as in `start`.
        let queued = unsafe {
            let batch = self.prepare(work, roi..roi + 1, GpuPath::Staged);
            batch.and_then(|batch| {
                self.staged.run(&self.stream, &self.resident.gpu, work.model, batch, Some(&mut iterations))
            })
        };
        queued.and(self.finish().map(|_| iterations))
    }

    /// # Safety
    /// As for [`start`](Self::start).
    unsafe fn prepare(&mut self, work: &Work, rois: Range<usize>, path: GpuPath) -> Result<Batch> {
        self.finish()?;
        let (stream, resident, count) = (&self.stream, &self.resident, rois.len());
        let (pinned, mapped_results) = self.results.host(stream.device(), count)?;
        let direct = count * work.roi_bytes() <= DIRECT_WRITE_BYTES;
        self.watched = direct && path == GpuPath::Fused;
        if self.watched {
            bytemuck::cast_slice_mut(pinned).fill(UNWRITTEN);
        }
        let results = if direct { mapped_results } else { self.results.device(stream, count)? };
        self.in_flight = Some(count);
        // SAFETY: the last chunk is finished, and the caller vouches for the frames.
        let chunk = unsafe { self.uploader.send(stream, work, rois) }?;
        let z_stack = resident.z_stack(stream)?;
        let prefetched = |table_bytes| prefetched_bytes(&resident.gpu, table_bytes, count);
        let z_table_bytes = 16 * z_stack.pitch_packets * work.model.plan.depth.rings;
        Ok(Batch {
            plan: work.model.plan,
            tables: resident.tables.for_reading(stream)?,
            z_stack,
            source: Source {
                words: chunk.words,
                first_byte: chunk.first_byte,
                frame_stride_bytes: chunk.frame_stride_bytes,
                row_stride_bytes: chunk.row_stride_bytes as u32,
                calibration: resident
                    .calibration
                    .as_ref()
                    .map_or(Ok(Global::EMPTY), |buffer| buffer.for_reading(stream))?,
                calibration_stride: work
                    .model
                    .corrections
                    .as_ref()
                    .map_or(0, |corrections| corrections.width as u32),
                saturation_level: work.saturation_level(),
                format: work.format.code(),
            },
            jobs: chunk.jobs,
            first_job: chunk.first_job,
            results: GlobalMut::new(results, count as u64),
            scratch: GlobalMut::EMPTY,
            scratch_stride_bytes: 0,
            prefetched: [prefetched(work.model.tables.common_bytes), prefetched(z_table_bytes) / 16],
        })
    }

    /// [`finish`](Self::finish), for a caller who has nothing else to do. Results arrive some microseconds
    /// before the driver reports the kernel's end, and a block that has written its own is done with its pixels and
    /// its job. It may still read the tables, which outlive the stream's work.
    pub fn finish_promptly(&mut self) -> Result<&[Measurement]> {
        let (Some(count), Some((pinned, _)), true) = (self.in_flight, self.results.pinned(), self.watched)
        else {
            return self.finish();
        };
        // SAFETY: there is room for `count` results, which are aligned words that only the GPU writes meanwhile.
        let words: &[AtomicU32] =
            unsafe { std::slice::from_raw_parts(pinned.cast(), count * size_of::<Measurement>() / 4) };
        let start = Instant::now();
        for word in words {
            while word.load(Ordering::Acquire) == UNWRITTEN {
                if start.elapsed() >= WATCH_TIME {
                    return self.finish();
                }
                std::hint::spin_loop();
            }
        }
        self.in_flight = None;
        Ok(self.results.host(self.stream.device(), count)?.0)
    }

    /// Waits for the chunk in flight, and returns its measurements. With none in flight they are empty.
    pub fn finish(&mut self) -> Result<&[Measurement]> {
        let Some(count) = self.in_flight.take() else { return Ok(&[]) };
        self.stream.synchronize()?;
        Ok(self.results.host(self.stream.device(), count)?.0)
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        // The pinned buffers must outlive the work. If the device is lost, freeing them fails and they leak.
        let _ = self.stream.synchronize();
    }
}
