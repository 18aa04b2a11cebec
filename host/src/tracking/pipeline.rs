//! Live tracking over a ring of pinned slots.

use std::fmt;
use std::sync::Arc;

use super::gpu::Lane;
use super::plan::Model;
use super::tracker::Engine;
use super::work::{Placement, Work};
use super::{Calibration, FrameLayout, Frames, Localization, Pixel, Roi, Tracker, ZTable};
use crate::error::{ensure, error};
use crate::{Event, PinnedBuffer, Result};

/// A bounded queue of frames being tracked: acquire a slot, fill it, submit it, collect the results.
///
/// On a GPU each slot has its own stream, so one slot's upload overlaps another's kernel and a third's
/// download. On the CPU the work is done in [`Slot::submit`]. Results come in the order of submission, each
/// with the caller's `Tag`. An [`Acquisition`](crate::run::Acquisition) also follows the beads and takes out drift. Dropping or forgetting a pipeline with work in flight is safe.
///
/// ```
/// use beadvox::Device;
/// use beadvox::tracking::{FrameLayout, Pipeline, PixelFormat, Roi, Settings, Tracker};
///
/// let tracker = Tracker::new(&Device::cpu(), &Settings::new(32, 32))?;
/// let mut pipeline = Pipeline::new(tracker, FrameLayout::new(PixelFormat::U8, 320, 240)?, 1, 4)?;
///
/// let mut slot = pipeline.acquire()?;
/// slot.pixels_mut::<u8>()?.fill(100);
/// slot.submit(1, &[Roi::new(10, 20)], "first frame")?;
///
/// let done = pipeline.collect().expect("one slot is in flight");
/// assert_eq!((done.tag, done.localizations?.len()), ("first frame", 1));
/// # Ok::<(), beadvox::Error>(())
/// ```
///
/// A slot cannot be written once it is submitted:
///
/// ```compile_fail,E0505
/// # fn misuse(pipeline: &mut beadvox::tracking::Pipeline<()>) -> beadvox::Result<()> {
/// let mut slot = pipeline.acquire()?;
/// let bytes = slot.bytes_mut();
/// slot.submit(1, &[], ())?;
/// bytes[0] = 1;
/// # Ok(()) }
/// ```
pub struct Pipeline<Tag> {
    slots: Vec<SlotState<Tag>>,
    tracker: Tracker,
    layout: FrameLayout,
    oldest: usize,
    in_flight: usize,
}

struct SlotState<Tag> {
    /// Comes before the pixels, so that dropping it waits for the work that reads them.
    gpu: Option<(Lane, Arc<Event>)>,
    pixels: PinnedBuffer<u8>,
    capacity_frames: usize,
    rois: Vec<Roi>,
    placement: Placement,
    results: Vec<Localization>,
    submitted: Option<Submission<Tag>>,
}

struct Submission<Tag> {
    tag: Tag,
    /// The one that the tracker had then.
    model: Arc<Model>,
    frames: usize,
    outcome: Result<()>,
}

impl<Tag> Pipeline<Tag> {
    /// The most slots.
    pub const MAX_SLOTS: usize = 1024;

    /// A ring of `slots` slots, each with room for `frames_per_slot` frames. Three or four keep a GPU busy.
    pub fn new(tracker: Tracker, layout: FrameLayout, frames_per_slot: usize, slots: usize) -> Result<Self> {
        Self::check_slot_count(slots)?;
        let size_bytes = layout.frame_bytes().saturating_mul(frames_per_slot).saturating_add(3) / 4 * 4;
        let buffers = (0..slots)
            .map(|_| PinnedBuffer::zeroed(&tracker.devices()[0], size_bytes))
            .collect::<Result<_>>()?;
        let mut pipeline = Self::with_buffers(tracker, layout, buffers)?;
        pipeline.slots.iter_mut().for_each(|slot| slot.capacity_frames = frames_per_slot);
        Ok(pipeline)
    }

    /// A ring over the caller's buffers, such as a camera's own. They are used in this order, round and round.
    pub fn with_buffers(
        tracker: Tracker,
        layout: FrameLayout,
        buffers: Vec<PinnedBuffer<u8>>,
    ) -> Result<Self> {
        let frame_bytes = layout.frame_bytes();
        if let Some(len) = buffers.iter().map(|buffer| buffer.len()).find(|&len| len < frame_bytes) {
            return Err(error!(Mismatch, "a slot of {len} bytes cannot hold a frame of {frame_bytes}"));
        }
        let mut pipeline = Self::with_empty_slots(tracker, layout, buffers.len())?;
        buffers
            .into_iter()
            .enumerate()
            .for_each(|(slot, mut buffer)| pipeline.swap_buffer(slot, &mut buffer));
        Ok(pipeline)
    }

    /// A ring whose slots have no room until they are [given a buffer](Self::swap_buffer).
    pub(crate) fn with_empty_slots(tracker: Tracker, layout: FrameLayout, slots: usize) -> Result<Self> {
        Self::check_slot_count(slots)?;
        let slot = |index: usize| {
            let gpu = match &tracker.engine {
                Engine::Cpu(_) => None,
                Engine::Gpu(engine) => {
                    let lane = Lane::new(&engine.residents[index % engine.residents.len()])?;
                    let finished = lane.stream().record()?;
                    Some((lane, Arc::new(finished)))
                }
            };
            let (rois, placement, results) = Default::default();
            Ok(SlotState {
                gpu,
                pixels: PinnedBuffer::zeroed(&tracker.devices()[0].host(), 0)?,
                capacity_frames: 0,
                rois,
                placement,
                results,
                submitted: None,
            })
        };
        let slots = (0..slots).map(slot).collect::<Result<_>>()?;
        Ok(Self { slots, tracker, layout, oldest: 0, in_flight: 0 })
    }

    /// Trades the memory of a free slot for `buffer`.
    pub(crate) fn swap_buffer(&mut self, slot: usize, buffer: &mut PinnedBuffer<u8>) {
        let slot = &mut self.slots[slot];
        assert!(slot.submitted.is_none(), "a GPU may be reading the slot");
        std::mem::swap(&mut slot.pixels, buffer);
        slot.capacity_frames = slot.pixels.len() / self.layout.frame_bytes();
    }

    /// The slot that is submitted next.
    pub(crate) fn next_slot(&self) -> usize {
        (self.oldest + self.in_flight) % self.slots.len()
    }

    fn check_slot_count(slots: usize) -> Result<()> {
        let most = Self::MAX_SLOTS;
        ensure!((1..=most).contains(&slots), InvalidSetting, "a pipeline has 1 to {most} slots, not {slots}");
        Ok(())
    }

    /// The next slot of the ring. If all are in flight, the error is `QueueFull`: collect one first.
    pub fn acquire(&mut self) -> Result<Slot<'_, Tag>> {
        ensure!(!self.is_full(), QueueFull, "all {} slots of the pipeline are in flight", self.slots.len());
        Ok(Slot { index: self.next_slot(), pipeline: self })
    }

    /// Copies `frames` into the next slot, and starts tracking every ROI in them.
    ///
    /// # Errors
    /// Those of [`acquire`](Self::acquire) and [`Slot::submit`], and `Mismatch` if the frames have another layout.
    pub fn submit_frames(&mut self, frames: &Frames, rois: &[Roi], tag: Tag) -> Result<()> {
        ensure!(
            frames.layout() == self.layout,
            Mismatch,
            "the frames are not of the pipeline's size and type"
        );
        let (bytes, count) = (frames.host_bytes()?, frames.len());
        let device = self.tracker.devices()[0].clone();
        let mut slot = self.acquire()?;
        // A slot that is too small is refused below.
        if let Some(room) = slot.bytes_mut().get_mut(..bytes.len()) {
            device.workers().copy(bytes, room);
        }
        slot.submit(count, rois, tag)
    }

    /// The layout of the frames.
    pub fn layout(&self) -> FrameLayout {
        self.layout
    }

    /// Something to wait on until the oldest slot is [ready](Self::is_ready), or `None` if no slot is being tracked. With
    /// a pipeline behind a lock, one thread can so wait without keeping another from submitting.
    pub fn watch_oldest(&self) -> Option<SlotWatch> {
        let slot = &self.slots[self.oldest];
        let (_, finished) = slot.gpu.as_ref().filter(|_| slot.submitted.is_some() && !self.is_ready())?;
        Some(SlotWatch(finished.clone()))
    }

    /// Waits for the oldest slot in flight, or returns `None` if there is none. The slot is then free.
    pub fn collect(&mut self) -> Option<Collected<'_, Tag>> {
        let (index, slot_count) = (self.oldest, self.slots.len());
        let slot = &mut self.slots[index];
        let Submission { tag, model, frames, mut outcome } = slot.submitted.take()?;
        (self.oldest, self.in_flight) = ((index + 1) % slot_count, self.in_flight - 1);
        if let Some((lane, _)) = &mut slot.gpu {
            let localize =
                |measurements| slot.results.extend(slot.placement.localizations(&model, 0, measurements));
            outcome = outcome.and(lane.finish().map(localize));
        }
        let bytes = &slot.pixels[..frames * self.layout.frame_bytes()];
        let frames = Frames::from_bytes(self.layout, bytes).expect("these are whole frames");
        Some(Collected {
            tag,
            localizations: outcome.map(|()| &slot.results[..]),
            frames,
            rois: &slot.rois,
            slot: index,
        })
    }

    /// Whether [`collect`](Self::collect) would return a slot without waiting.
    pub fn is_ready(&self) -> bool {
        let slot = &self.slots[self.oldest];
        slot.submitted.is_some()
            && slot.gpu.as_ref().is_none_or(|(_, finished)| finished.has_passed().unwrap_or(true))
    }

    /// Whether every slot is in flight.
    pub fn is_full(&self) -> bool {
        self.in_flight == self.slots.len()
    }

    /// The slots that are submitted and not yet collected.
    pub fn in_flight(&self) -> usize {
        self.in_flight
    }

    /// The device memory that each slot's stream holds now.
    pub fn stream_memory_bytes(&self) -> Vec<u64> {
        self.slots.iter().flat_map(|slot| &slot.gpu).map(|(lane, _)| lane.device_bytes()).collect()
    }

    /// The tracker.
    pub fn tracker(&self) -> &Tracker {
        &self.tracker
    }

    /// Like [`Tracker::set_z_table`], for the slots that are submitted from now on. Those in flight keep the table
    /// that they were submitted with.
    pub fn set_z_table(&mut self, table: Option<&ZTable>) -> Result<()> {
        self.tracker.set_z_table(table)
    }

    /// Like [`Tracker::set_bead_table`], for the slots that are submitted from now on.
    pub fn set_bead_table(&mut self, bead: u32, table: &ZTable, table_bead: usize) -> Result<()> {
        self.tracker.set_bead_table(bead, table, table_bead)
    }

    /// Like [`Tracker::set_calibration`], for the slots that are submitted from now on.
    pub fn set_calibration(&mut self, calibration: Option<&Calibration>) -> Result<()> {
        self.tracker.set_calibration(calibration)
    }

    /// Ends the pipeline, and discards what was not collected.
    pub fn into_tracker(self) -> Tracker {
        self.tracker
    }
}

impl<Tag> fmt::Debug for Pipeline<Tag> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pipeline({} of {} slots in flight)", self.in_flight, self.slots.len())
    }
}

/// A slot that a GPU is tracking, from [`Pipeline::watch_oldest`].
#[derive(Debug)]
pub struct SlotWatch(Arc<Event>);

impl SlotWatch {
    /// Blocks until the GPU has finished the slot, or has failed, which [`Pipeline::collect`] then reports.
    pub fn wait(&self) {
        self.0.wait().ok();
    }
}

/// A free slot, from [`Pipeline::acquire`]. Dropping it leaves it free.
#[derive(Debug)]
pub struct Slot<'a, Tag> {
    pipeline: &'a mut Pipeline<Tag>,
    index: usize,
}

impl<Tag> Slot<'_, Tag> {
    /// The slot's place in the ring.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The slot's memory, which holds what was last put there.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let slot = &mut self.pipeline.slots[self.index];
        &mut slot.pixels[..slot.capacity_frames * self.pipeline.layout.frame_bytes()]
    }

    /// The slot's memory as pixels, which must be of the layout's format.
    pub fn pixels_mut<P: Pixel>(&mut self) -> Result<&mut [P]> {
        let format = self.pipeline.layout.format();
        ensure!(P::FORMAT == format, Mismatch, "the pipeline's pixels are {format:?}, not {:?}", P::FORMAT);
        bytemuck::try_cast_slice_mut(self.bytes_mut())
            .map_err(|_| error!(Mismatch, "the slot is not aligned for {format:?}"))
    }

    /// Starts tracking every ROI in the first `frames` frames of the slot.
    ///
    /// An error here means bad arguments, and leaves the slot free. A failure of the device comes with the
    /// slot's tag and frames from [`Pipeline::collect`].
    pub fn submit(self, frames: usize, rois: &[Roi], tag: Tag) -> Result<()> {
        let Pipeline { slots, tracker, layout, in_flight, .. } = self.pipeline;
        let slot = &mut slots[self.index];
        let room = slot.capacity_frames;
        ensure!(frames <= room, Mismatch, "the slot has room for {room} frames, not {frames}");
        let fits = frames.checked_mul(rois.len()).is_some_and(|count| count <= i32::MAX as usize);
        ensure!(fits, LimitExceeded, "{frames} frames of {} ROIs exceed 2³¹ ROIs in a slot", rois.len());
        slot.placement.place(&tracker.model, *layout, rois)?;
        let batch = Frames::from_bytes(*layout, &slot.pixels[..frames * layout.frame_bytes()])?;
        let work = Work::new(&tracker.model, &slot.placement, &batch);
        rois.clone_into(&mut slot.rois);
        slot.results.clear();
        if let (Some((lane, _)), Engine::Gpu(engine)) = (&mut slot.gpu, &tracker.engine) {
            lane.switch_to(&engine.residents[self.index % engine.residents.len()]);
        }
        let outcome = match &mut slot.gpu {
            Some((lane, finished)) if work.count > 0 => {
                // SAFETY: the pixels are out of reach until `collect` has finished the lane, and outlive it.
                unsafe { lane.start(&work, 0..work.count) }
                    .and_then(|()| lane.stream().record_again(finished))
            }
            _ => tracker.engine.run(&work, &mut slot.results),
        };
        slot.submitted = Some(Submission { tag, model: tracker.model.clone(), frames, outcome });
        *in_flight += 1;
        Ok(())
    }
}

/// A finished slot, from [`Pipeline::collect`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Collected<'a, Tag> {
    /// What it was submitted with.
    pub tag: Tag,
    /// A row for each ROI of each frame, or why they were not processed.
    pub localizations: Result<&'a [Localization]>,
    /// The frames, which after a failure can go to another tracker.
    pub frames: Frames<'a>,
    /// The ROIs.
    pub rois: &'a [Roi],
    /// The slot's place in the ring. A camera may write to that buffer again once this value is dropped.
    pub slot: usize,
}
