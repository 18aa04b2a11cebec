//! Searching for lost beads near where they were.

use std::fmt;

use crate::Result;
use crate::error::ensure;
use crate::tracking::following::{distance_px, is_clear_bead, is_crowded};
use crate::tracking::{BeadSet, FrameLayout, Frames, Localization, Roi, Tracker};

/// ROIs half a ROI apart, this many to each side, cover the reach of one ROI.
const STEPS_EACH_WAY: i32 = 2;
/// Two sightings within this share of the ROI are of one bead.
const SAME_PLACE_SHARE: f64 = 1.0 / 8.0;

/// Finds the lost beads of a [`BeadSet`] again, up to one ROI from where they were last seen.
///
/// It keeps a copy of the run's first frame, and passes over whatever was there already: neighbours, listed or not,
/// and dust. A search tracks some 30 ROIs for each lost bead, however large the frame is.
///
/// ```
/// use beadvox::Device;
/// use beadvox::tracking::simulation::{BeadShape, Scene};
/// use beadvox::tracking::{BeadSet, Frames, LostBeadSearch, Roi, Settings, Tracker};
///
/// let settings = Settings::new(48, 48);
/// let (mut tracker, mut beads) = (Tracker::new(&Device::cpu(), &settings)?, BeadSet::new(&settings));
/// let id = beads.add(Roi::centred_on(60.0, 50.0, &settings))?;
/// let frame = |x| Scene::new(200, 100).map(|scene| scene.with_bead(BeadShape::dark(2.0), [x, 50.0, 3.0]).render::<u8>(150.0, 1));
/// let (before, after) = (frame(60.0)?, frame(105.0)?);
/// let (before, after) = (Frames::new(&before, 200, 100)?, Frames::new(&after, 200, 100)?);
///
/// let search = LostBeadSearch::new(&before, beads.rois())?;
/// let mut rows = Vec::new();
/// for frame in [&before, &after] {
///     tracker.track_frames(frame, beads.rois(), &mut rows)?;
///     beads.follow(&mut rows);
/// }
/// assert_eq!(search.run(&mut tracker, &after, &mut beads)?, [id]);
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Clone)]
pub struct LostBeadSearch {
    layout: FrameLayout,
    first_frame: Vec<u8>,
    first_rois: Vec<Roi>,
}

impl LostBeadSearch {
    /// Takes the first of `frames`, which must be on the host, and the ROIs that the beads had in it.
    pub fn new(frames: &Frames, rois: &[Roi]) -> Result<Self> {
        ensure!(!frames.is_empty(), InvalidInput, "there is no first frame to compare with");
        let (layout, bytes) = (frames.layout(), frames.host_bytes()?);
        let first_frame = bytes[..layout.frame_bytes().min(bytes.len())].to_vec();
        let first_rois =
            (0..).zip(rois).map(|(place, roi)| roi.with_bead(roi.bead().unwrap_or(place))).collect();
        Ok(Self { layout, first_frame, first_rois })
    }

    /// Forgets where a bead began, since another may get its id.
    pub(crate) fn forget(&mut self, bead: u32) {
        self.first_rois.retain(|roi| roi.bead() != Some(bead));
    }

    /// Searches `frame` for each lost bead, and moves the ROIs of those that it finds. Returns their ids.
    pub fn run(&self, tracker: &mut Tracker, frame: &Frames, beads: &mut BeadSet) -> Result<Vec<u32>> {
        ensure!(frame.len() == 1, InvalidInput, "a search takes one frame, not {}", frame.len());
        let reach_px = tracker.settings().smaller_side_px() as f64;
        let mut candidates = Vec::new();
        for bead in beads.lost() {
            let last_seen = beads.last_seen_of(bead).expect("a lost bead is in the set");
            for candidate in beads_around(tracker, frame, bead, last_seen)? {
                if distance_px(candidate, last_seen) <= reach_px
                    && !beads.may_be_company_of(bead, candidate)
                    && !self.is_bystander(tracker, bead, last_seen, candidate)?
                {
                    candidates.push((bead, candidate));
                }
            }
        }
        Ok(beads.take_nearest(candidates))
    }

    /// Whether the first frame has something other than the bead at `candidate`, or where the candidate was then if
    /// it has drifted with the bead.
    fn is_bystander(
        &self,
        tracker: &mut Tracker,
        bead: u32,
        last_seen: [f64; 2],
        candidate: [f64; 2],
    ) -> Result<bool> {
        let first_frame = Frames::from_bytes(self.layout, &self.first_frame)?;
        let same_place_px = SAME_PLACE_SHARE * tracker.settings().smaller_side_px() as f64;
        let mut rows = Vec::new();
        let own_roi = self.first_rois.iter().find(|roi| roi.bead() == Some(bead));
        tracker.track_frames(&first_frame, own_roi.copied().as_slice(), &mut rows)?;
        let own = match (rows.first().filter(|row| row.status.is_found()), own_roi) {
            // Of two beads that overlap, the tracker may have found the other.
            (Some(row), Some(roi)) if is_crowded(row) => roi.middle(tracker.settings()),
            (row, _) => row.map_or(last_seen, position),
        };
        let places = [candidate, [0, 1].map(|axis| candidate[axis] - (last_seen[axis] - own[axis]))];
        tracker.track_frames(&first_frame, &places.map(|place| roi_at(tracker, bead, place)), &mut rows)?;
        Ok(rows.iter().zip(places).any(|(row, place)| {
            row.status.is_found()
                && distance_px(position(row), place) < same_place_px
                && distance_px(position(row), own) > same_place_px
        }))
    }
}

fn position(row: &Localization) -> [f64; 2] {
    [row.x, row.y]
}

fn roi_at(tracker: &Tracker, bead: u32, [x, y]: [f64; 2]) -> Roi {
    Roi::centred_on(x, y, tracker.settings()).with_bead(bead).expecting(x, y)
}

/// The centres of the clear beads around a place. Each is tracked again in a ROI of its own, to be sure of it.
fn beads_around(tracker: &mut Tracker, frame: &Frames, bead: u32, [x, y]: [f64; 2]) -> Result<Vec<[f64; 2]>> {
    let side_px = tracker.settings().smaller_side_px() as f64;
    let offsets = || (-STEPS_EACH_WAY..=STEPS_EACH_WAY).map(|step| f64::from(step) * side_px / 2.0);
    let grid = offsets().flat_map(|dy| offsets().map(move |dx| [x + dx, y + dy]));
    let rois: Vec<Roi> =
        grid.map(|[x, y]| Roi::centred_on(x, y, tracker.settings()).with_bead(bead)).collect();
    let mut rows = Vec::new();
    tracker.track_frames(frame, &rois, &mut rows)?;
    let mut sightings: Vec<[f64; 2]> = Vec::new();
    for place in rows.iter().filter(|row| row.status.is_found()).map(position) {
        if sightings.iter().all(|&other| distance_px(other, place) > SAME_PLACE_SHARE * side_px) {
            sightings.push(place);
        }
    }
    let rois: Vec<Roi> = sightings.into_iter().map(|place| roi_at(tracker, bead, place)).collect();
    tracker.track_frames(frame, &rois, &mut rows)?;
    Ok(rows.iter().filter(|row| is_clear_bead(row)).map(position).collect())
}

impl fmt::Debug for LostBeadSearch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LostBeadSearch({} beads)", self.first_rois.len())
    }
}
