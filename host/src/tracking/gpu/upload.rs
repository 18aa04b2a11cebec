//! Getting pixels and jobs to where a kernel reads them, by the cheapest way.

use std::ops::Range;

use beadvox_gpu::Global;
use beadvox_gpu::tracking::pixels::Job;
use bytemuck::Pod;

use super::span::Span;
use crate::device::Buffer;
use crate::driver::{Place, Transfer};
use crate::tracking::frames::{Memory, Storage};
use crate::tracking::tuning::{DIRECT_READ_BYTES, DIRECT_WRITE_BYTES, STAGING_PIECE_BYTES};
use crate::tracking::work::Work;
use crate::{Device, PinnedBuffer, Result, Stream};

/// Pinned memory and its twin on the device, each allocated when first needed and grown to the largest use.
pub(super) struct Twin<V: Pod> {
    /// With the address at which kernels reach it.
    host: Option<(PinnedBuffer<V>, u64)>,
    device: Option<Buffer>,
}

impl<V: Pod> Default for Twin<V> {
    fn default() -> Self {
        Self { host: None, device: None }
    }
}

impl<V: Pod> Twin<V> {
    /// The first `len` pinned values, and their address for kernels. No queued work may be using them.
    pub fn host(&mut self, device: &Device, len: usize) -> Result<(&mut [V], u64)> {
        if self.host.as_ref().is_none_or(|(pinned, _)| pinned.len() < len) {
            self.host = None;
            let pinned = PinnedBuffer::<V>::zeroed(device, len.max(1))?;
            let address = device.driver().mapped_address(pinned.start().cast(), size_of::<V>() as u64);
            let address = address
                .ok_or_else(|| crate::error::error!(Unsupported, "{device} cannot map pinned memory"))?;
            self.host = Some((pinned, address));
        }
        let (pinned, address) = self.host.as_mut().expect("it was just allocated");
        Ok((&mut pinned[..len], *address))
    }

    /// The pinned values while queued work may be using them, and their address for kernels.
    pub fn pinned(&self) -> Option<(*mut V, u64)> {
        self.host.as_ref().map(|(pinned, address)| (pinned.start(), *address))
    }

    /// The address of room for `len` values on the device.
    pub fn device(&mut self, stream: &Stream, len: usize) -> Result<u64> {
        let size_bytes = (len * size_of::<V>()) as u64;
        if self.device.as_ref().is_none_or(|buffer| buffer.size_bytes() < size_bytes) {
            self.device = None;
            self.device = Some(Buffer::new(stream.device(), size_bytes)?);
        }
        Ok(self.device.as_ref().expect("it was just allocated").for_writing::<u8>(stream)?.address())
    }

    /// Queues a copy of `len` pinned values to the device, and returns their address there.
    ///
    /// # Safety
    /// The values stay as they are until the stream has finished.
    unsafe fn send(&mut self, stream: &Stream, from: *const V, len: usize) -> Result<u64> {
        let to = self.device(stream, len)?;
        // SAFETY: there is room for the values, and the caller vouches for them.
        unsafe {
            stream.copy(Transfer::linear(Place::host(from), Place::device(to), (len * size_of::<V>()) as u64))
        }?;
        Ok(to)
    }

    pub fn device_bytes(&self) -> u64 {
        self.device.as_ref().map_or(0, Buffer::size_bytes)
    }
}

/// Where a kernel finds a chunk. Its ROIs are numbered from `first_job` on.
pub(super) struct Uploaded {
    pub words: Global<u32>,
    pub first_byte: u64,
    pub frame_stride_bytes: u64,
    pub row_stride_bytes: u64,
    pub jobs: Global<Job>,
    pub first_job: u32,
}

#[derive(Default)]
pub(super) struct Uploader {
    pixels: Twin<u32>,
    jobs: Twin<Job>,
    /// How many of the pinned jobs are those of the last chunk, and their address on the device if they went there.
    last_jobs: (usize, Option<u64>),
}

impl Uploader {
    pub fn device_bytes(&self) -> u64 {
        self.pixels.device_bytes() + self.jobs.device_bytes()
    }

    /// Sends the frames or only their ROIs, whichever is smaller.
    ///
    /// # Safety
    /// The last chunk is finished, and the frames stay as they are until this one is.
    pub unsafe fn send(&mut self, stream: &Stream, work: &Work, rois: Range<usize>) -> Result<Uploaded> {
        let (device, per_frame) = (stream.device(), work.placement.jobs.len());
        let size_bytes = rois.len() * work.roi_bytes();
        let mut chunk = Uploaded {
            words: Global::EMPTY,
            first_byte: (rois.start / per_frame * work.frame_stride_bytes()) as u64,
            frame_stride_bytes: work.frame_stride_bytes() as u64,
            row_stride_bytes: work.row_stride_bytes as u64,
            jobs: Global::EMPTY,
            first_job: work.job_index(rois.start) as u32,
        };
        let last_jobs = std::mem::take(&mut self.last_jobs);
        let mut gathered = false;
        match work.memory {
            Memory::Device(frames) => match &frames.storage {
                Storage::Own(buffer) => chunk.words = buffer.for_reading(stream)?,
                Storage::Foreign { writer, address, size_bytes } => {
                    stream.wait_for(&writer.record()?)?;
                    let span = Span::of(work, rois.clone(), Place::device(*address), *size_bytes);
                    // SAFETY: the span lies in the caller's frames, which stay as they are.
                    unsafe { self.reach(stream, &span, Some(span.start.address), &mut chunk) }?;
                }
            },
            Memory::Host(bytes) => {
                // SAFETY: the last chunk is finished, and the frames stay as they are.
                gathered = unsafe { self.send_from_host(stream, work, rois.clone(), bytes, &mut chunk) }?
            }
        }

        let job_count = if gathered { rois.len() } else { per_frame };
        let (jobs, mapped) = self.jobs.host(device, job_count)?;
        let bytes = bytemuck::cast_slice::<Job, u8>;
        let unchanged = !gathered && last_jobs.0 == job_count && bytes(jobs) == bytes(&work.placement.jobs);
        if !gathered && !unchanged {
            jobs.copy_from_slice(&work.placement.jobs);
        }
        // Jobs that stay the same are worth a copy, which spares every later launch a trip over the link.
        let start = jobs.as_ptr();
        let on_device = match last_jobs.1 {
            Some(address) if unchanged => Some(address),
            _ if size_bytes <= DIRECT_WRITE_BYTES && !unchanged => None,
            // SAFETY: the jobs are ours, and are next written when this chunk is finished.
            _ => Some(unsafe { self.jobs.send(stream, start, job_count) }?),
        };
        self.last_jobs = (job_count, on_device);
        Ok(Uploaded { jobs: Global::new(on_device.unwrap_or(mapped), job_count as u64), ..chunk })
    }

    /// Points `chunk` at its pixels. Returns whether the ROIs were cut out, each with a job of its own.
    ///
    /// # Safety
    /// As for [`send`](Self::send).
    unsafe fn send_from_host(
        &mut self,
        stream: &Stream,
        work: &Work,
        rois: Range<usize>,
        bytes: &[u8],
        chunk: &mut Uploaded,
    ) -> Result<bool> {
        let device = stream.device();
        let span = Span::of(work, rois.clone(), Place::host(bytes.as_ptr()), bytes.len());
        let pixels = &bytes[span.bytes.clone()];
        let cut_row_bytes = work.format.size_bytes(work.model.settings.roi_width + work.format.locate(1).1);
        let cut_bytes = rois.len() * work.model.settings.roi_height * cut_row_bytes;
        let is_small = rois.len() * work.roi_bytes() <= DIRECT_READ_BYTES;

        if let Some(mapped) = span.mapped_address(device) {
            // A kernel that reads pinned frames itself fetches only their ROIs, but at half the rate.
            let in_place = is_small || 2 * cut_bytes < pixels.len();
            // SAFETY: the span lies in the caller's frames, which stay as they are.
            unsafe { self.reach(stream, &span, in_place.then_some(mapped), chunk) }?;
            return Ok(false);
        }

        let (staging, mapped) = self.pixels.host(device, cut_bytes.min(pixels.len()).div_ceil(4))?;
        let is_sparse = cut_bytes < pixels.len();
        if is_sparse {
            let jobs = self.jobs.host(device, rois.len())?.0;
            gather(device, work, bytes, rois.start, cut_row_bytes, bytemuck::cast_slice_mut(staging), jobs);
            (chunk.first_byte, chunk.first_job, chunk.row_stride_bytes) = (0, 0, cut_row_bytes as u64);
        } else {
            device.workers().copy(pixels, bytemuck::cast_slice_mut(staging));
            chunk.first_byte = chunk.first_byte.wrapping_sub(span.bytes.start as u64);
        }
        let (start, len) = (staging.as_ptr(), staging.len());
        // SAFETY: the staging memory is ours, and is next written when this chunk is finished.
        let address = if is_small { mapped } else { unsafe { self.pixels.send(stream, start, len) }? };
        chunk.words = Global::new(address, len as u64);
        Ok(is_sparse)
    }

    /// Points `chunk` at a span: at `in_place`, its address for kernels, if they may read it there, or else at a copy.
    ///
    /// # Safety
    /// The span's memory stays as it is until the stream has finished.
    unsafe fn reach(
        &mut self,
        stream: &Stream,
        span: &Span,
        in_place: Option<u64>,
        chunk: &mut Uploaded,
    ) -> Result<()> {
        let words = span.words();
        let first_word = match in_place {
            Some(address) if span.words_lie_in_frames => address - span.lead_bytes(),
            _ => {
                let copy = self.pixels.device(stream, words as usize)?;
                // SAFETY: the copy has room for the words, and only bytes of the frames are read.
                unsafe { span.copy_to(stream, copy) }?;
                copy
            }
        };
        chunk.words = Global::new(first_word, words);
        chunk.first_byte =
            chunk.first_byte.wrapping_sub(span.bytes.start as u64).wrapping_add(span.lead_bytes());
        Ok(())
    }
}

/// Cuts out a ROI for each of `jobs`, from number `first_roi` on, and makes the jobs point at the cuts.
fn gather(
    device: &Device,
    work: &Work,
    bytes: &[u8],
    first_roi: usize,
    cut_row_bytes: usize,
    cuts: &mut [u8],
    jobs: &mut [Job],
) {
    let cut_bytes = cut_row_bytes * work.model.settings.roi_height;
    let run = STAGING_PIECE_BYTES.div_ceil(cut_bytes);
    device.workers().for_each(
        cuts.chunks_mut(run * cut_bytes).zip(jobs.chunks_mut(run)).enumerate(),
        |(piece, (cuts, jobs))| {
            for ((index, job), cut) in (piece * run..).zip(jobs).zip(cuts.chunks_mut(cut_bytes)) {
                *job = Job { offset_bytes: (index * cut_bytes) as u64, ..*work.job(first_roi + index) };
                let (rows, row_bytes) = (
                    bytes[work.byte_range(first_roi + index)].chunks(work.row_stride_bytes),
                    work.row_bytes(job),
                );
                for (from, to) in rows.zip(cut.chunks_mut(cut_row_bytes)) {
                    to[..row_bytes].copy_from_slice(&from[..row_bytes]);
                }
            }
        },
    );
}
