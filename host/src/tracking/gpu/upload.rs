//! Getting pixels and jobs to where a kernel reads them, by the cheapest way.

use std::ops::Range;

use beadvox_gpu::Global;
use beadvox_gpu::tracking::pixels::Job;
use bytemuck::Pod;

use crate::device::Buffer;
use crate::driver::{Place, Transfer};
use crate::tracking::frames::Memory;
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
        let (mut job_count, last_jobs) = (per_frame, std::mem::take(&mut self.last_jobs));
        let mut gathered = false;
        match work.memory {
            Memory::Device(frames) => chunk.words = frames.buffer.for_reading(stream)?,
            Memory::Host(bytes) => {
                let span = byte_span(work, rois.clone());
                let cut_row_bytes =
                    work.format.size_bytes(work.model.settings.roi_width + work.format.locate(1).1);
                let cut_bytes = rois.len() * work.model.settings.roi_height * cut_row_bytes;
                let sparse = cut_bytes < span.len();
                // Kernels load aligned words, so those must be pinned in full.
                let lead_bytes = bytes[span.start..].as_ptr().addr() % 4;
                let (start, len) = (
                    bytes[span.start..].as_ptr().wrapping_sub(lead_bytes),
                    (lead_bytes + span.len()).div_ceil(4),
                );
                chunk.first_byte = chunk.first_byte.wrapping_sub(span.start as u64);
                let (start, mapped, len) = match device.driver().mapped_address(start, 4 * len as u64) {
                    Some(mapped) => {
                        chunk.first_byte = chunk.first_byte.wrapping_add(lead_bytes as u64);
                        (start.cast(), mapped, len)
                    }
                    None => {
                        let (staging, mapped) =
                            self.pixels.host(device, cut_bytes.min(span.len()).div_ceil(4))?;
                        if sparse {
                            let jobs = self.jobs.host(device, rois.len())?.0;
                            gather(
                                device,
                                work,
                                bytes,
                                rois.start,
                                cut_row_bytes,
                                bytemuck::cast_slice_mut(staging),
                                jobs,
                            );
                            (chunk.first_byte, chunk.first_job, chunk.row_stride_bytes) =
                                (0, 0, cut_row_bytes as u64);
                            (job_count, gathered) = (rois.len(), true);
                        } else {
                            copy_in_parallel(device, &bytes[span], bytemuck::cast_slice_mut(staging));
                        }
                        (staging.as_ptr(), mapped, staging.len())
                    }
                };
                // A kernel that reads pinned frames itself fetches only their ROIs, but at half the rate.
                let in_place =
                    size_bytes <= DIRECT_READ_BYTES || (sparse && !gathered && 2 * cut_bytes < 4 * len);
                let address = match in_place {
                    true => mapped,
                    // SAFETY: the words are the caller's frames or our staging memory, and both stay as they are.
                    false => unsafe { self.pixels.send(stream, start, len) }?,
                };
                chunk.words = Global::new(address, len as u64);
            }
        }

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
}

/// From the first byte of any of the ROIs to the last. Those lie in their first and last frame.
fn byte_span(work: &Work, rois: Range<usize>) -> Range<usize> {
    let per_frame = work.placement.jobs.len();
    let start = rois.clone().take(per_frame).map(|roi| work.byte_range(roi).start).min();
    let end = rois.rev().take(per_frame).map(|roi| work.byte_range(roi).end).max();
    start.unwrap_or(0)..end.unwrap_or(0)
}

fn copy_in_parallel(device: &Device, from: &[u8], to: &mut [u8]) {
    let pieces = from.chunks(STAGING_PIECE_BYTES).zip(to.chunks_mut(STAGING_PIECE_BYTES));
    device.workers().for_each(pieces, |(from, to)| to[..from.len()].copy_from_slice(from));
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
