//! ROIs that follow their beads.

use crate::Result;
use crate::error::error;
use crate::tracking::statistics::quantile_of;
use crate::tracking::{Localization, Reasons, Roi, Settings, Status};

/// Two results this close are one bead.
const SAME_BEAD_PX: f64 = 2.0;
/// Results are sorted along this unit vector to find close ones. It is slanted, since beads may lie in rows or columns.
const SWEEP: [f64; 2] = [0.8, 0.6];
/// How far a bead may jump, as a share of the ROI. A neighbour that near would have been in view.
const JUMP_SHARE: f64 = 1.0 / 3.0;
const WARY_JUMP_SHARE: f64 = 0.1;
/// In the first frame, of two beads that overlap, one this far from the ROI's middle is not the one that is meant.
const CROWDED_START_SHARE: f64 = 0.25;
/// A neighbour this near may be too mingled with the bead for a frame to show where it is.
const COMPANY_REACH_SHARE: f64 = 0.5;
const LEAST_JUMP_PX: f64 = 3.0;
/// It may also jump this many of its usual steps, which are a mean over about so many frames.
const STEPS_OF_A_JUMP: f64 = 4.0;
const STEP_MEMORY_FRAMES: f64 = 16.0;
/// A neighbour that causes so large an error overlaps the bead.
const CROWDED_ERROR_PX: f32 = 0.06;

/// The beads of a run. Their ROIs follow them, and their ids stay fixed as others come and go.
///
/// Results are in frame coordinates, so a moving ROI leaves no jump in the trace.
///
/// ```
/// use beadvox::Device;
/// use beadvox::tracking::simulation::{BeadShape, Scene};
/// use beadvox::tracking::{BeadSet, Frames, Roi, Settings, Tracker};
///
/// let settings = Settings::new(48, 48);
/// let (mut tracker, mut beads) = (Tracker::new(&Device::cpu(), &settings)?, BeadSet::new(&settings));
/// let id = beads.add(Roi::centred_on(40.0, 50.0, &settings))?;
/// let mut results = Vec::new();
/// for x in (40..160).step_by(4) {
///     let pixels: Vec<u8> = Scene::new(200, 100)?.with_bead(BeadShape::dark(2.0), [x.into(), 50.0, 3.0]).render(150.0, 1);
///     tracker.track_frames(&Frames::new(&pixels, 200, 100)?, beads.rois(), &mut results)?;
///     beads.follow(&mut results);
/// }
/// assert!(results[0].bead == id && (results[0].x - 156.0).abs() < 0.1);
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct BeadSet {
    settings: Settings,
    /// In order of id.
    rois: Vec<Roi>,
    histories: Vec<History>,
    are_rois_fixed: bool,
    next_id: u64,
    /// The rows of one frame, each after how far it lies along [`SWEEP`]. Kept so that following does not allocate.
    swept: Vec<(f64, usize)>,
    /// Likewise their jumps along one axis.
    jumps_px: Vec<f64>,
}

/// What is known of a bead from the frames so far.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "io", derive(serde::Serialize, serde::Deserialize))]
struct History {
    /// Where the bead was last seen, or while it is lost, where the other beads have since carried that place.
    place: [f64; 2],
    is_lost: bool,
    /// Whether any frame has been followed. Until then the bead may be anywhere in its ROI.
    is_known: bool,
    /// Whether a neighbour was in view when the bead was last seen.
    had_company: bool,
    /// A running mean of the squared step from one frame to the next.
    squared_step_px2: f64,
    /// While the bead is lost: where its ROI last showed another bead, which may drift toward its place.
    stranger: Option<[f64; 2]>,
}

/// What a [`BeadSet`] has learnt, in a form that can be stored.
#[cfg(feature = "io")]
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct StoredBeads {
    next_id: u64,
    beads: Vec<StoredBead>,
}

#[cfg(feature = "io")]
#[derive(serde::Serialize, serde::Deserialize)]
struct StoredBead {
    id: Option<u32>,
    corner: [i32; 2],
    expected: Option<[f64; 2]>,
    history: History,
}

/// When a frame's results are checked for being those of neighbours.
#[derive(Clone, Copy, PartialEq)]
enum Judged {
    Now,
    #[cfg(feature = "io")]
    Earlier,
}

/// Whether a result is the centre of a single bead, even if its z or its pixels are flagged.
pub(in crate::tracking) fn is_clear_bead(result: &Localization) -> bool {
    result.trusted()[0]
        || result.status.is_found() && !result.status.has(Status::NOT_CONVERGED | Status::POOR_MATCH)
}

/// Whether a result may be that of a neighbour which overlaps the bead.
pub(in crate::tracking) fn is_crowded(result: &Localization) -> bool {
    result.has_company && (!is_clear_bead(result) || result.error_px > CROWDED_ERROR_PX)
}

pub(crate) fn distance_px(a: [f64; 2], b: [f64; 2]) -> f64 {
    // `hypot` takes several times as long.
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt()
}

impl BeadSet {
    /// No beads, for ROIs of the size in `settings`.
    pub fn new(settings: &Settings) -> Self {
        Self {
            settings: settings.clone(),
            rois: Vec::new(),
            histories: Vec::new(),
            are_rois_fixed: false,
            next_id: 0,
            swept: Vec::new(),
            jumps_px: Vec::new(),
        }
    }

    /// The ROIs stay where they are. [`follow`](Self::follow) still tells each bead from a neighbour that enters its ROI.
    #[must_use]
    pub fn with_fixed_rois(self) -> Self {
        Self { are_rois_fixed: true, ..self }
    }

    /// Adds a bead and returns its id: the one that the ROI names, or else one that was never used.
    pub fn add(&mut self, roi: Roi) -> Result<u32> {
        let unused =
            || u32::try_from(self.next_id).map_err(|_| error!(LimitExceeded, "every bead id has been used"));
        let id = roi.bead().map_or_else(unused, Ok)?;
        let Err(place) = self.place_of(id) else {
            return Err(error!(InvalidInput, "there is already a bead {id}"));
        };
        self.rois.insert(place, roi.with_bead(id));
        let start = roi.expected().unwrap_or(roi.middle(&self.settings));
        self.histories.insert(place, History { place: start, ..History::default() });
        self.next_id = self.next_id.max(u64::from(id) + 1);
        Ok(id)
    }

    /// Drops a bead, and returns its last ROI if there was such a bead.
    pub fn remove(&mut self, id: u32) -> Option<Roi> {
        let place = self.place_of(id).ok()?;
        self.histories.remove(place);
        Some(self.rois.remove(place))
    }

    /// The ROIs for the next frame, in order of id. Each names its bead.
    pub fn rois(&self) -> &[Roi] {
        &self.rois
    }

    /// The beads that were not found in the last frame followed. Their ROIs wait where they were, and drift with
    /// the other beads.
    pub fn lost(&self) -> impl Iterator<Item = u32> {
        self.rois
            .iter()
            .zip(&self.histories)
            .filter(|(_, history)| history.is_lost)
            .filter_map(|(roi, _)| roi.bead())
    }

    /// Moves the ROIs after the results of one frame or several. Results of dropped beads are passed over.
    ///
    /// Where two ROIs report one bead, it stays with the ROI that expected it nearer, and the other's result
    /// becomes `lost`. So does a result that has jumped by a third of the ROI, since it is probably a neighbour. If
    /// there was a neighbour in view, or the pattern is unclear, a tenth of the ROI is enough. A bead that usually
    /// moves fast may jump farther, and so may beads that all jump together.
    pub fn follow(&mut self, results: &mut [Localization]) {
        for frame in results.chunk_by_mut(|earlier, later| earlier.bead < later.bead) {
            self.disown_doubles(frame);
            self.follow_frame(frame, Judged::Now);
        }
    }

    /// Moves the ROIs after one frame's rows from a trace. Those were judged when they were tracked, so they are believed.
    #[cfg(feature = "io")]
    pub(crate) fn replay(&mut self, frame: &mut [Localization]) {
        self.follow_frame(frame, Judged::Earlier);
    }

    /// Recovers what a trace does not hold. `seen` are the tracker's own results for the frame that was replayed last: they
    /// show which beads had company, and which lost beads had a neighbour in their ROI.
    #[cfg(feature = "io")]
    pub(crate) fn note_neighbours(&mut self, seen: &[Localization]) {
        for (history, seen) in self.histories.iter_mut().zip(seen).filter(|(_, seen)| seen.status.is_found())
        {
            history.had_company = seen.has_company;
            history.stranger = history.is_lost.then_some([seen.x, seen.y]);
        }
    }

    #[cfg(feature = "io")]
    pub(crate) fn memory(&self) -> StoredBeads {
        let store = |(roi, &history): (&Roi, &History)| StoredBead {
            id: roi.bead(),
            corner: [roi.left(), roi.top()],
            expected: roi.expected(),
            history,
        };
        StoredBeads {
            next_id: self.next_id,
            beads: self.rois.iter().zip(&self.histories).map(store).collect(),
        }
    }

    /// Takes the beads of a [`memory`](Self::memory) in place of its own.
    #[cfg(feature = "io")]
    pub(crate) fn restore(&mut self, stored: StoredBeads) -> Result<()> {
        self.rois.clear();
        self.histories.clear();
        for StoredBead { id, corner: [left, top], expected, history } in stored.beads {
            let roi = id.into_iter().fold(Roi::new(left, top), Roi::with_bead);
            let id = self.add(expected.map_or(roi, |[x, y]| roi.expecting(x, y)))?;
            let place = self.place_of(id).expect("it has just been added");
            self.histories[place] = history;
        }
        self.next_id = stored.next_id;
        Ok(())
    }

    fn follow_frame(&mut self, frame: &mut [Localization], judged: Judged) {
        let common_jump = [0, 1].map(|axis| self.common_jump_px(frame, axis));
        let (mut total_step, mut steps) = ([0.0; 2], 0.0);
        for result in frame.iter_mut() {
            if let Ok(place) = self.place_of(result.bead)
                && let Some([dx, dy]) = self.follow_bead(place, result, common_jump, judged)
            {
                (total_step, steps) = ([total_step[0] + dx, total_step[1] + dy], steps + 1.0);
            }
        }
        // Unlike medians, the mean steps add up to the beads' whole way, so their jitter does not pile up.
        for result in frame.iter().filter(|result| steps > 0.0 && !result.status.is_found()) {
            if let Ok(place) = self.place_of(result.bead) {
                let [x, y] = self.last_seen(place);
                self.move_to(place, [x + total_step[0] / steps, y + total_step[1] / steps]);
            }
        }
    }

    /// Gives each lost bead the nearest of its candidates that no other bead holds. Returns the ids of those that
    /// got one.
    pub(in crate::tracking) fn take_nearest(&mut self, candidates: Vec<(u32, [f64; 2])>) -> Vec<u32> {
        let mut pairs: Vec<_> = (candidates.into_iter())
            .filter_map(|(bead, candidate)| Some((self.place_of(bead).ok()?, candidate)))
            .map(|(place, candidate)| (distance_px(self.last_seen(place), candidate), place, candidate))
            .collect();
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let held_within_px = self.settings.smaller_side_px() as f64 / 8.0;
        let mut recovered = Vec::new();
        for (_, place, candidate) in pairs {
            let holds = |other: usize| {
                !self.histories[other].is_lost
                    && distance_px(self.last_seen(other), candidate) < held_within_px
            };
            if self.histories[place].is_lost && !(0..self.rois.len()).any(holds) {
                self.histories[place] = History { is_lost: false, stranger: None, ..self.histories[place] };
                self.move_to(place, candidate);
                recovered.extend(self.rois[place].bead());
            }
        }
        recovered
    }

    fn place_of(&self, id: u32) -> Result<usize, usize> {
        // Ids mostly count the beads.
        if self.rois.get(id as usize).is_some_and(|roi| roi.bead() == Some(id)) {
            return Ok(id as usize);
        }
        self.rois.binary_search_by_key(&Some(id), Roi::bead)
    }

    /// The median jump of the beads in a frame, as when the stage is moved. Zero if they are too few to tell.
    fn common_jump_px(&mut self, frame: &[Localization], axis: usize) -> f64 {
        let mut jumps_px = std::mem::take(&mut self.jumps_px);
        jumps_px.clear();
        for result in frame.iter().filter(|result| result.status.is_found()) {
            if let Some(place) =
                self.place_of(result.bead).ok().filter(|&place| !self.histories[place].is_lost)
            {
                jumps_px.push([result.x, result.y][axis] - self.last_seen(place)[axis]);
            }
        }
        let median = if jumps_px.len() >= 3 { quantile_of(&mut jumps_px, 0.5) } else { 0.0 };
        self.jumps_px = jumps_px;
        median
    }

    /// Returns the bead's step, if it was found in this frame and in the one before.
    fn follow_bead(
        &mut self,
        place: usize,
        result: &mut Localization,
        common_jump: [f64; 2],
        judged: Judged,
    ) -> Option<[f64; 2]> {
        let history = self.histories[place];
        let (position, [last_x, last_y]) = ([result.x, result.y], self.last_seen(place));
        let carried = [last_x + common_jump[0], last_y + common_jump[1]];
        let jump_px = distance_px(position, [last_x, last_y]).min(distance_px(position, carried));
        let share = if history.had_company || !is_clear_bead(result) { WARY_JUMP_SHARE } else { JUMP_SHARE };
        let farthest_px = (share * self.settings.smaller_side_px() as f64)
            .max(LEAST_JUMP_PX)
            .max(STEPS_OF_A_JUMP * history.squared_step_px2.sqrt());
        let is_crowded_out =
            is_crowded(result) && jump_px > CROWDED_START_SHARE * self.settings.smaller_side_px() as f64;
        let is_stranger = history.stranger.is_some_and(|stranger| {
            distance_px(stranger, position) < WARY_JUMP_SHARE * self.settings.smaller_side_px() as f64
        });
        let has_jumped = if history.is_known { jump_px > farthest_px } else { is_crowded_out };
        let is_other_bead = judged == Judged::Now && result.status.is_found() && (has_jumped || is_stranger);
        if is_other_bead {
            *result = Localization::failed(result.bead, Status::LOST, Reasons::OTHER_BEAD);
        }

        if !result.status.is_found() {
            self.histories[place] = History {
                is_known: true,
                is_lost: true,
                had_company: history.had_company || !history.is_known && is_crowded_out,
                stranger: if is_other_bead { Some(position) } else { history.stranger },
                ..history
            };
            return None;
        }
        // Only a replayed bead can have jumped. A search had found it, and that is none of its steps.
        let is_step = history.is_known && !has_jumped;
        let change_px2 = if is_step { jump_px * jump_px - history.squared_step_px2 } else { 0.0 };
        self.histories[place] = History {
            place: position,
            is_known: true,
            is_lost: false,
            had_company: result.has_company,
            squared_step_px2: history.squared_step_px2 + change_px2 / STEP_MEMORY_FRAMES,
            stranger: None,
        };
        self.move_to(place, position);
        (history.is_known && !history.is_lost).then_some([position[0] - last_x, position[1] - last_y])
    }

    /// Whether a bead at `place` may be the neighbour that was in view when the bead `id` was last seen.
    pub(in crate::tracking) fn may_be_company_of(&self, id: u32, place: [f64; 2]) -> bool {
        self.place_of(id).is_ok_and(|own| {
            let share = distance_px(self.last_seen(own), place) / self.settings.smaller_side_px() as f64;
            self.histories[own].had_company && (WARY_JUMP_SHARE..COMPANY_REACH_SHARE).contains(&share)
        })
    }

    pub(in crate::tracking) fn last_seen_of(&self, id: u32) -> Option<[f64; 2]> {
        self.place_of(id).ok().map(|place| self.last_seen(place))
    }

    fn last_seen(&self, place: usize) -> [f64; 2] {
        self.histories[place].place
    }

    fn move_to(&mut self, place: usize, [x, y]: [f64; 2]) {
        self.histories[place].place = [x, y];
        if self.are_rois_fixed {
            return;
        }
        let (roi, settings) = (&mut self.rois[place], &self.settings);
        if !roi.is_centred_on([x, y], settings) {
            *roi =
                Roi::centred_on(x, y, settings).with_bead(roi.bead().expect("every ROI here names its bead"));
        }
        *roi = roi.expecting(x, y);
    }

    fn disown_doubles(&mut self, frame: &mut [Localization]) {
        let mut swept = std::mem::take(&mut self.swept);
        swept.clear();
        let found = frame.iter().enumerate().filter(|(_, result)| result.status.is_found());
        swept.extend(found.map(|(row, result)| (SWEEP[0] * result.x + SWEEP[1] * result.y, row)));
        swept.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let wary_px = WARY_JUMP_SHARE * self.settings.smaller_side_px() as f64;
        let position = |result: &Localization| [result.x, result.y];
        let jump_px = |result: &Localization| {
            self.place_of(result.bead)
                .map_or(f64::INFINITY, |place| distance_px(self.last_seen(place), position(result)))
        };
        for (rank, &(along_px, row)) in swept.iter().enumerate() {
            for &(other_along_px, other) in &swept[rank + 1..] {
                if !frame[row].status.is_found() || other_along_px - along_px >= SAME_BEAD_PX {
                    break;
                }
                if distance_px(position(&frame[row]), position(&frame[other])) < SAME_BEAD_PX {
                    let stranger = if jump_px(&frame[row]) > jump_px(&frame[other]) { row } else { other };
                    // Fixed ROIs that were placed on one bead are both meant to show it.
                    if self.are_rois_fixed && jump_px(&frame[stranger]) < wary_px {
                        continue;
                    }
                    frame[stranger] =
                        Localization::failed(frame[stranger].bead, Status::LOST, Reasons::OTHER_BEAD);
                }
            }
        }
        self.swept = swept;
    }
}
