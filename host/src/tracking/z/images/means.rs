//! Each bead's mean image at each stage position. Their number is bounded, however long the stack is.

use std::ops::Range;
use std::sync::Arc;

use super::Cutout;
use super::sums::{extremes, nearest_level};

/// Past this many positions, the two nearest become one.
const MOST_POSITIONS: usize = 256;

/// The mean of some frames of one bead, in 16 bits a point.
#[derive(Clone, Default)]
pub(in crate::tracking) struct MeanImage {
    /// Its levels lie in a block, which may also hold those of other beads.
    block: Arc<Vec<u16>>,
    in_block: Range<usize>,
    lowest: f32,
    step: f32,
    pub frames: f64,
    /// The means of the frames' stage positions, their numbers in the stack, and what their cutouts say.
    pub position: f64,
    pub time: f64,
    pub lopsidedness_px2: f64,
    pub centre: [f64; 2],
    /// The least of the frames'.
    pub reach_px: [f32; 4],
}

impl MeanImage {
    pub fn levels(&self) -> &[u16] {
        &self.block[self.in_block.clone()]
    }

    /// Moves the levels, if there are any, to their `place` in a block that is being filled. [`use_block`](Self::use_block)
    /// must follow. An allocator grows by a system call for each small image, and threads take turns at those.
    pub fn move_levels_to(&mut self, place: &mut [u16]) {
        place[..self.in_block.len()].copy_from_slice(self.levels());
        self.block = Arc::default();
    }

    /// Names the block that the levels were moved to, and where they start in it.
    pub fn use_block(&mut self, block: &Arc<Vec<u16>>, start: usize) {
        (self.block, self.in_block) = (block.clone(), start..start + self.in_block.len());
    }

    /// So that this image alone does not keep a whole block alive.
    fn leave_shared_block(&mut self) {
        if self.in_block.len() < self.block.len() {
            self.use_block(&Arc::new(self.levels().into()), 0);
        }
    }

    /// What the level 0 stands for, and each step above it.
    pub fn scale(&self) -> [f64; 2] {
        [self.lowest, self.step].map(f64::from)
    }

    fn values(&self) -> impl Iterator<Item = f32> {
        self.levels().iter().map(|&level| self.lowest + self.step * f32::from(level))
    }

    pub fn add_frame(&mut self, cutout: Cutout, position: f64, time: f64) {
        self.add(cutout, [position, time], 1.0);
    }

    pub fn merge(&mut self, other: Self) {
        if self.frames == 0.0 {
            *self = other;
        } else if other.frames > 0.0 {
            let cutout = Cutout {
                values: other.values().collect(),
                centre: other.centre,
                reach_px: other.reach_px,
                lopsidedness_px2: other.lopsidedness_px2,
            };
            self.add(cutout, [other.position, other.time], other.frames);
        }
    }

    fn add(
        &mut self,
        Cutout { mut values, centre, reach_px, lopsidedness_px2 }: Cutout,
        [position, time]: [f64; 2],
        frames: f64,
    ) {
        let share = frames / (self.frames + frames);
        for (value, old) in values.iter_mut().zip(self.values()) {
            *value = old + share as f32 * (*value - old);
        }
        let [lowest, highest] = extremes(&values);
        let step = ((highest - lowest) / f32::from(u16::MAX)).max(f32::MIN_POSITIVE);
        *self = Self {
            block: Arc::new(values.iter().map(|value| nearest_level((value - lowest) / step)).collect()),
            in_block: 0..values.len(),
            lowest,
            step,
            frames: self.frames + frames,
            position: self.position + share * (position - self.position),
            time: self.time + share * (time - self.time),
            lopsidedness_px2: self.lopsidedness_px2 + share * (lopsidedness_px2 - self.lopsidedness_px2),
            centre: [0, 1].map(|axis| self.centre[axis] + share * (centre[axis] - self.centre[axis])),
            reach_px: [0, 1, 2, 3].map(|side| {
                if self.frames == 0.0 { reach_px[side] } else { reach_px[side].min(self.reach_px[side]) }
            }),
        };
    }
}

/// The frames at one stage position, or at a few close ones.
pub(super) struct Group {
    pub position: f64,
    frames: f64,
    /// By id.
    pub beads: Vec<MeanImage>,
}

#[derive(Default)]
pub(in crate::tracking) struct MeanImages {
    /// In order of position.
    pub(super) groups: Vec<Group>,
}

impl MeanImages {
    /// Adds some beads' means of so many frames at one position.
    pub fn add(&mut self, position: f64, frames: usize, beads: impl Iterator<Item = (usize, MeanImage)>) {
        let place = self.groups.partition_point(|group| group.position < position);
        if self.groups.get(place).is_none_or(|group| group.position != position) {
            self.groups.insert(place, Group { position, frames: 0.0, beads: Vec::new() });
        }
        self.groups[place].add(frames as f64, beads);
        if self.groups.len() > MOST_POSITIONS {
            self.merge_nearest();
        }
    }

    /// Merges the two neighbours whose frames then stray least from their mean position.
    fn merge_nearest(&mut self) {
        let cost = |&later: &usize| {
            let (a, b) = (&self.groups[later - 1], &self.groups[later]);
            (b.position - a.position).powi(2) * a.frames * b.frames / (a.frames + b.frames).max(1.0)
        };
        let place =
            (1..self.groups.len()).min_by(|a, b| cost(a).total_cmp(&cost(b))).expect("there are many groups");
        let later = self.groups.remove(place);
        let earlier = &mut self.groups[place - 1];
        earlier.position +=
            (later.position - earlier.position) * later.frames / (earlier.frames + later.frames).max(1.0);
        earlier.add(later.frames, later.beads.into_iter().enumerate());
    }
}

impl Group {
    fn add(&mut self, frames: f64, beads: impl Iterator<Item = (usize, MeanImage)>) {
        let is_merge = !self.beads.is_empty();
        self.frames += frames;
        for (bead, image) in beads {
            self.beads.resize(self.beads.len().max(bead + 1), MeanImage::default());
            self.beads[bead].merge(image);
        }
        if is_merge {
            self.beads.iter_mut().for_each(MeanImage::leave_shared_block);
        }
    }
}
