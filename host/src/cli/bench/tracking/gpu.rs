//! The GPU backend beside the rate of the link.

use std::time::Instant;

use beadvox::tracking::{
    DeviceFrames, FrameLayout, Frames, GpuPath, Pipeline, Pixel, PixelFormat, Roi, Tracker,
};
use beadvox::volume::Volume;
use beadvox::{Device, PinnedBuffer, Result};

use super::super::report::{Report, median_seconds, sorted_seconds};
use super::workload::{BEADS, Beads, Workload, report_latency};

const RUNS: usize = 7;
const UNIT: &str = "ROIs/s";
/// A call from pinned memory is repeated up to this size, as in a long recording.
const LINK_BYTES: usize = 1 << 30;

pub fn run(device: &Device, workload: &Workload, quick: bool, report: &mut Report) -> Result<()> {
    let size = workload.size();
    let start = Instant::now();
    let mut tracker = workload.tracker(device)?;
    tracker.track_rois(&workload.pixels[..workload.roi_pixels()])?;
    if size == 100 {
        report.add("tracking.gpu.first_result", start.elapsed().as_secs_f64(), "s");
    }

    let resident = DeviceFrames::upload(device, &workload.frames(&workload.pixels)?)?;
    report.add(
        format!("tracking.gpu.on_device.{size}"),
        rate(&mut tracker, workload, &resident.frames())?,
        UNIT,
    );
    // Only `cargo bench` has the feature that can set this limit.
    #[cfg(feature = "emulator")]
    report.add(
        format!("tracking.gpu.on_device.64_kb.{size}"),
        rate(
            &mut workload.tracker(&device.clone().with_shared_memory_limit(64 << 10))?,
            workload,
            &resident.frames(),
        )?,
        UNIT,
    );
    let from_slice = rate(&mut tracker, workload, &workload.frames(&workload.pixels)?)?;
    report.add(format!("tracking.gpu.from_slice.{size}"), from_slice, UNIT);
    let narrow = if quick {
        workload.pixels.clone()
    } else {
        workload.pixels.repeat(LINK_BYTES.div_ceil(2 * workload.pixels.len()))
    };
    let wide: Vec<u16> = narrow.iter().map(|&value| 16 * u16::from(value)).collect();
    report_from_pinned(
        report,
        format!("tracking.gpu.from_pinned.{size}.u8"),
        &mut tracker,
        workload,
        &narrow,
    )?;
    report_from_pinned(
        report,
        format!("tracking.gpu.from_pinned.{size}.u16"),
        &mut tracker,
        workload,
        &wide,
    )?;
    if size != 100 {
        return Ok(());
    }

    report_latencies(report, "tracking.gpu.latency", &mut tracker, workload, quick)?;
    report_pipeline(report, tracker, workload)?;
    for path in [GpuPath::Fused, GpuPath::Staged] {
        // A small GPU has no fused path at this size, and cuFFT may be absent.
        let tracker = Tracker::new(device, &workload.qtrk_settings().with_gpu_path(path));
        match tracker.and_then(|mut tracker| rate(&mut tracker, workload, &resident.frames())) {
            Err(error)
                if matches!(
                    error.kind(),
                    beadvox::ErrorKind::LimitExceeded | beadvox::ErrorKind::DeviceUnavailable
                ) => {}
            rate => report.add(format!("tracking.gpu.qtrk.{path}.{size}"), rate?, UNIT),
        }
    }
    let mut qtrk = Tracker::new(device, &workload.qtrk_settings())?;
    report_from_pinned(
        report,
        format!("tracking.gpu.qtrk.from_pinned.{size}.u8"),
        &mut qtrk,
        workload,
        &narrow,
    )
}

/// The image fit, beside the radial table alone.
pub fn run_images(
    device: &Device,
    with_images: &Workload,
    radial: &Workload,
    quick: bool,
    report: &mut Report,
) -> Result<()> {
    let (resident, name) =
        (DeviceFrames::upload(device, &radial.frames(&radial.pixels)?)?, with_images.name());
    let (mut tracker, mut radial_tracker) = (with_images.tracker(device)?, radial.tracker(device)?);
    report.add_beside(
        format!("tracking.gpu.{name}on_device.{}", radial.size()),
        rate(&mut tracker, with_images, &resident.frames())?,
        UNIT,
        ("the radial table", rate(&mut radial_tracker, radial, &resident.frames())?),
    );
    report_latencies(report, &format!("tracking.gpu.{name}latency"), &mut tracker, with_images, quick)?;
    if radial.beads() == Beads::Round {
        return Ok(());
    }
    report_latencies(
        report,
        &format!("tracking.gpu.{name}radial_latency"),
        &mut radial_tracker,
        radial,
        quick,
    )?;
    let dirty = with_images.with_background(report)?;
    let resident = DeviceFrames::upload(device, &dirty.frames(&dirty.pixels)?)?;
    let name = format!("tracking.gpu.background.on_device.{}", radial.size());
    report.add(name, rate(&mut dirty.tracker(device)?, &dirty, &resident.frames())?, UNIT);
    Ok(())
}

/// Up to the results on the host.
fn rate(tracker: &mut Tracker, workload: &Workload, frames: &Frames) -> Result<f64> {
    let (rois, mut results) = (workload.rois(), Vec::new());
    Ok((frames.len() * BEADS) as f64
        / median_seconds(RUNS, || tracker.track_frames(frames, &rois, &mut results))?)
}

/// The ROIs a second that one plain copy of `pinned` carries.
fn link_rate(device: &Device, pinned: &[u8], roi_bytes: usize) -> Result<f64> {
    let mut target = Volume::<u8>::zeros_packed(device, [1, pinned.len() / roi_bytes, roi_bytes])?;
    Ok((pinned.len() / roi_bytes) as f64 / median_seconds(RUNS, || target.write_from(pinned))?)
}

fn report_from_pinned<P: Pixel>(
    report: &mut Report,
    name: String,
    tracker: &mut Tracker,
    workload: &Workload,
    pixels: &[P],
) -> Result<()> {
    let device = tracker.devices()[0].clone();
    let pinned = PinnedBuffer::from_slice(&device, pixels)?;
    let limit = link_rate(&device, bytemuck::cast_slice(&pinned), workload.roi_pixels() * size_of::<P>())?;
    report.add_beside(
        name,
        rate(tracker, workload, &workload.frames(&pinned)?)?,
        UNIT,
        ("the pinned copy", limit),
    );
    Ok(())
}

/// From a pinned frame of ten by ten beads to the results. No two calls in a row see the same frame.
fn report_latencies(
    report: &mut Report,
    prefix: &str,
    tracker: &mut Tracker,
    workload: &Workload,
    quick: bool,
) -> Result<()> {
    let (size, side) = (workload.size(), 10 * workload.size());
    let mut pinned = PinnedBuffer::<u8>::zeroed(&tracker.devices()[0], workload.pixels.len())?;
    for (index, row) in workload.pixels.chunks(size).enumerate() {
        let (roi, y) = (index / size, index % size);
        pinned[(roi / 10 * size + y) * side + roi % 10 * size..][..size].copy_from_slice(row);
    }
    let rois: Vec<_> =
        (0..BEADS).map(|bead| Roi::new((bead % 10 * size) as i32, (bead / 10 * size) as i32)).collect();
    let (mut frames, mut results) = (pinned.chunks(side * side).cycle(), Vec::new());
    for (name, rois) in [("100_beads", &rois[..]), ("1_bead", &rois[..1])] {
        let seconds = sorted_seconds(if quick { 2000 } else { 10_000 }, || {
            tracker.track_frames(
                &Frames::new(frames.next().unwrap_or_default(), side, side)?,
                rois,
                &mut results,
            )
        })?;
        report_latency(report, &format!("{prefix}.{name}"), &seconds);
    }
    Ok(())
}

/// A ring of four slots that a camera has already filled.
fn report_pipeline(report: &mut Report, tracker: Tracker, workload: &Workload) -> Result<()> {
    const FRAMES_PER_SLOT: usize = 10;
    const SUBMISSIONS: usize = 100;
    let (device, rois) = (tracker.devices()[0].clone(), workload.rois());
    let layout = FrameLayout::new(PixelFormat::U8, workload.size(), BEADS * workload.size())?;
    let slots = workload.pixels.chunks_exact(FRAMES_PER_SLOT * layout.frame_bytes()).take(4);
    let buffers = slots.map(|pixels| PinnedBuffer::from_slice(&device, pixels)).collect::<Result<_>>()?;
    let mut pipeline = Pipeline::with_buffers(tracker, layout, buffers)?;
    let collect =
        |pipeline: &mut Pipeline<()>| pipeline.collect().map_or(Ok(()), |done| done.localizations.map(drop));
    let seconds = median_seconds(RUNS, || {
        for _ in 0..SUBMISSIONS {
            if pipeline.is_full() {
                collect(&mut pipeline)?;
            }
            pipeline.acquire()?.submit(FRAMES_PER_SLOT, &rois, ())?;
        }
        (0..pipeline.in_flight()).try_for_each(|_| collect(&mut pipeline))
    })?;
    let limit =
        link_rate(&device, &PinnedBuffer::from_slice(&device, &workload.pixels)?, workload.roi_pixels())?;
    let rate = (SUBMISSIONS * FRAMES_PER_SLOT * BEADS) as f64 / seconds;
    report.add_beside(
        format!("tracking.gpu.pipeline.{}.u8", workload.size()),
        rate,
        UNIT,
        ("the pinned copy", limit),
    );
    Ok(())
}
