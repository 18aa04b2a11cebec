//! What comes out of a run.

use crate::Device;
use crate::tracking::Localization;

/// The results of some frames that have the same beads.
#[derive(Clone, Debug, Default)]
pub struct TrackedFrames {
    pub(super) numbers: Vec<u64>,
    /// These three hold equally many items for each frame, one frame after the other. Without references `drift` is empty.
    pub(super) rows: Vec<Localization>,
    pub(super) values: Vec<f64>,
    pub(super) drift: Vec<[f64; 3]>,
}

/// The results of one frame.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FrameRows<'a> {
    /// The frame's number.
    pub number: u64,
    /// A row for each bead, in order of bead.
    pub rows: &'a [Localization],
    /// The motion of the reference beads since the first frame, if there are any. It is NaN where they do not tell it.
    pub drift: Option<[f64; 3]>,
    /// The values that the frame was submitted with.
    pub values: &'a [f64],
}

/// How a run has ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The frames that were tracked.
    pub frames: u64,
    /// The device that tracked the last of them.
    pub device: Device,
}

impl TrackedFrames {
    /// Frame by frame.
    pub fn frames(&self) -> impl ExactSizeIterator<Item = FrameRows<'_>> {
        (0..self.numbers.len()).map(|index| self.frame_at(index))
    }

    /// The frame in this place among [`frames`](Self::frames), if there is one.
    pub fn frame(&self, index: usize) -> Option<FrameRows<'_>> {
        (index < self.numbers.len()).then(|| self.frame_at(index))
    }

    /// The rows of all the frames.
    pub fn rows(&self) -> &[Localization] {
        &self.rows
    }

    pub(super) fn frame_at(&self, index: usize) -> FrameRows<'_> {
        let [rows, values] = [self.rows.len(), self.values.len()].map(|len| len / self.numbers.len());
        FrameRows {
            number: self.numbers[index],
            rows: &self.rows[index * rows..][..rows],
            drift: self.drift.get(index).copied(),
            values: &self.values[index * values..][..values],
        }
    }
}

impl FrameRows<'_> {
    /// The row of a bead, if the frame has one.
    pub fn of_bead(&self, bead: u32) -> Option<&Localization> {
        self.rows.binary_search_by_key(&bead, |row| row.bead).ok().map(|place| &self.rows[place])
    }

    /// A row's x, y and z less the drift, as in a trace's corrected columns. Without references they are as tracked.
    pub fn corrected(&self, row: &Localization) -> [f64; 3] {
        let [x, y, z] = self.drift.unwrap_or_default();
        [row.x - x, row.y - y, row.z - z]
    }
}
