//! The GPU backend: chunks of ROIs go round a set of streams, each with its own buffers.

mod lane;
mod route;
mod span;
mod staged;
mod upload;

use std::ops::Range;
use std::sync::Arc;

use beadvox_gpu::Global;
use beadvox_gpu::tracking::Measurement;
use beadvox_gpu::tracking::kernels::ZStack;
pub(super) use lane::Lane;
use route::Route;

use super::frames::Memory;
use super::plan::{KnotImages, Model};
use super::tuning::{
    DEVICE_CHUNK_BYTES, MAX_CHUNK_ROIS, RESULTS_PER_PIECE, STAGING_PIECE_BYTES, STREAMS_PER_GPU,
    TABLE_STAGING_BYTES, host_chunk_bytes,
};
use super::work::Work;
use super::{GpuPath, Localization, PixelFormat};
use crate::device::Buffer;
use crate::driver::{Place, Properties, Transfer};
use crate::error::{ensure, error};
use crate::{Device, PinnedBuffer, Result, Stream};

/// A model's constant data on one GPU.
pub(super) struct Resident {
    device: Device,
    gpu: Properties,
    /// That of integer pixels.
    pub path: GpuPath,
    tables: Buffer,
    /// With its pitch in bytes.
    z_stack: Option<(Buffer, u64)>,
    images: Option<Buffer>,
    calibration: Option<Buffer>,
}

impl Resident {
    pub fn new(device: &Device, model: &Model) -> Result<Arc<Self>> {
        let gpu = *device
            .properties()
            .ok_or_else(|| error!(Mismatch, "a tracker cannot mix the CPU with other devices"))?;
        let path = Route::new(&gpu, model, PixelFormat::U16)?.path;
        if path == GpuPath::Staged && model.is_qtrk_qi() {
            device
                .check_fft()
                .map_err(|error| error.context("the preset qtrk takes the staged path here"))?;
        }
        let stream = device.default_stream();
        let z_stack =
            model.z.as_ref().map(|lookup| upload_rows(&stream, &lookup.values, lookup.pitch)).transpose()?;
        let images = (!model.images.is_empty()).then(|| upload_images(&stream, &model.images)).transpose()?;
        let calibration = model
            .corrections
            .as_ref()
            .map(|images| Buffer::from_slice(&stream, &images.pixels[..]))
            .transpose()?;
        let tables = Buffer::from_slice(&stream, model.tables.bytes())?;
        Ok(Arc::new(Self { device: device.clone(), gpu, path, tables, z_stack, images, calibration }))
    }

    fn z_stack(&self, stream: &Stream) -> Result<ZStack> {
        let Some((buffer, pitch_bytes)) = &self.z_stack else {
            return Ok(ZStack { packets: Global::EMPTY, pitch_packets: 0, images: Global::EMPTY });
        };
        Ok(ZStack {
            packets: buffer.for_reading(stream)?,
            pitch_packets: (pitch_bytes / 16) as u32,
            images: self.images.as_ref().map_or(Ok(Global::EMPTY), |images| images.for_reading(stream))?,
        })
    }
}

/// Copies the images of one model after those of another. The driver would stage them on one thread.
fn upload_images(stream: &Stream, images: &KnotImages) -> Result<Buffer> {
    let (device, size_bytes) = (stream.device(), images.by_model().map(size_of_val).sum::<usize>());
    let buffer = Buffer::new(device, size_bytes as u64)?;
    let start = buffer.for_writing::<u8>(stream)?.address();
    let mut staging = PinnedBuffer::<u8>::zeroed(device, size_bytes.min(TABLE_STAGING_BYTES))?;
    let mut pieces = images
        .by_model()
        .flat_map(|images| bytemuck::cast_slice::<_, u8>(images).chunks(STAGING_PIECE_BYTES))
        .peekable();
    let mut sent_bytes = 0;
    while pieces.peek().is_some() {
        let (mut room, mut copies) = (&mut staging[..], Vec::new());
        while let Some(piece) = pieces.next_if(|piece| piece.len() <= room.len()) {
            copies.extend(room.split_off_mut(..piece.len()).map(|place| (piece, place)));
        }
        let staged_bytes = copies.iter().map(|(piece, _)| piece.len() as u64).sum();
        device.workers().for_each(copies.into_iter(), |(piece, place)| place.copy_from_slice(piece));
        let (from, to) = (Place::host(staging.as_ptr()), Place::device(start + sent_bytes));
        // SAFETY: the buffer has room for all images, and the staging memory holds these.
        unsafe { stream.copy_and_wait(Transfer::linear(from, to, staged_bytes)) }?;
        sent_bytes += staged_bytes;
    }
    Ok(buffer)
}

/// Copies rows of `row_length` values into a pitched allocation.
fn upload_rows(stream: &Stream, values: &[f32], row_length: usize) -> Result<(Buffer, u64)> {
    let (row_bytes, rows) = (4 * row_length as u64, (values.len() / row_length) as u64);
    let (buffer, pitch_bytes) = Buffer::pitched(stream.device(), row_bytes, rows, 4)?;
    // A prefetch also reads the padding.
    buffer.zero(stream)?;
    let from = Place::host(values.as_ptr()).pitched(row_bytes, row_bytes * rows);
    let to =
        Place::device(buffer.for_writing::<u8>(stream)?.address()).pitched(pitch_bytes, pitch_bytes * rows);
    // SAFETY: both places hold the rows.
    unsafe { stream.copy_and_wait(Transfer { from, to, row_bytes, rows, slices: 1 }) }?;
    Ok((buffer, pitch_bytes))
}

pub(super) struct GpuEngine {
    pub residents: Vec<Arc<Resident>>,
    /// Neighbours are on different GPUs.
    pub lanes: Vec<Lane>,
}

impl GpuEngine {
    pub fn new(devices: &[Device], model: &Model) -> Result<Self> {
        Self::with_residents(
            devices.iter().map(|device| Resident::new(device, model)).collect::<Result<_>>()?,
        )
    }

    pub fn with_residents(residents: Vec<Arc<Resident>>) -> Result<Self> {
        let lanes = residents
            .iter()
            .cycle()
            .take(STREAMS_PER_GPU * residents.len())
            .map(Lane::new)
            .collect::<Result<_>>()?;
        Ok(Self { residents, lanes })
    }

    /// Appends the results of `work`, chunk by chunk, for as long as `goes_on` says so.
    pub fn run(
        &mut self,
        work: &Work,
        results: &mut Vec<Localization>,
        goes_on: &mut dyn FnMut(&mut Vec<Localization>) -> bool,
    ) -> Result<()> {
        let holds_frames = |lane: &&mut Lane| match work.memory {
            Memory::Device(frames) => frames.device == *lane.device(),
            Memory::Host(_) => true,
        };
        let chunk = chunk_rois(work, &self.residents);
        let mut lanes =
            Finishing(self.lanes.iter_mut().filter(holds_frames).take(work.count.div_ceil(chunk)).collect());
        let lanes = &mut lanes.0;
        ensure!(!lanes.is_empty(), Mismatch, "the frames are on another device than the tracker");
        let device = &self.residents[0].device;
        let range = |index: usize| -> Range<usize> { index * chunk..((index + 1) * chunk).min(work.count) };
        let (chunks, width) = (work.count.div_ceil(chunk), lanes.len());
        for index in 0..chunks + width {
            let lane = &mut lanes[index % width];
            if let Some(earlier) = index.checked_sub(width) {
                append_results(device, work, range(earlier).start, lane.finish_promptly()?, results);
            }
            if index < chunks {
                // SAFETY: `Finishing` waits for the lane before the frames' borrow ends.
                unsafe { lane.start(work, range(index)) }?;
            }
            if index >= width && !goes_on(results) {
                break;
            }
        }
        Ok(())
    }
}

/// Appends the results for the ROIs from number `first` on. A GPU measures small ROIs faster than one thread can do this.
fn append_results(
    device: &Device,
    work: &Work,
    first: usize,
    measurements: &[Measurement],
    results: &mut Vec<Localization>,
) {
    let (placement, model) = (work.placement, work.model);
    if measurements.len() < 2 * RESULTS_PER_PIECE {
        return results.extend(placement.localizations(model, first, measurements));
    }
    results.reserve(measurements.len());
    let pieces = measurements
        .chunks(RESULTS_PER_PIECE)
        .zip(results.spare_capacity_mut().chunks_mut(RESULTS_PER_PIECE));
    let mut threads = vec![(); pieces.len().min(device.threads())];
    device.workers().for_each_with(
        &mut threads,
        pieces.enumerate(),
        |(), (piece, (measurements, places))| {
            let localizations =
                placement.localizations(model, first + piece * RESULTS_PER_PIECE, measurements);
            for (place, localization) in places.iter_mut().zip(localizations) {
                place.write(localization);
            }
        },
    );
    // SAFETY: there was room for each measurement's result, and each has been written.
    unsafe { results.set_len(results.len() + measurements.len()) }
}

/// Waits for its lanes on every way out of a blocking call.
struct Finishing<'a>(Vec<&'a mut Lane>);

impl Drop for Finishing<'_> {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|lane| drop(lane.finish()));
    }
}

/// The ROIs that a stream takes at a time: whole frames where possible, and some for every GPU.
fn chunk_rois(work: &Work, gpus: &[Arc<Resident>]) -> usize {
    let chunk_bytes = match work.memory {
        Memory::Host(bytes) => host_chunk_bytes(work.count.saturating_mul(work.roi_bytes()), || {
            gpus[0].device.driver().mapped_address(bytes.as_ptr(), 1).is_some()
        }),
        Memory::Device(_) => DEVICE_CHUNK_BYTES,
    };
    let rois = (chunk_bytes / work.roi_bytes()).min(MAX_CHUNK_ROIS).min(work.count.div_ceil(gpus.len()));
    let per_frame = work.placement.jobs.len();
    if rois >= per_frame && rois < work.count { rois / per_frame * per_frame } else { rois }
}
