//! ROIs that follow their beads.

use super::{Localization, Roi, Settings, Status};
use crate::Result;
use crate::error::{ensure, error};

/// A ROI moves when its bead is this share of the ROI from the middle, and at least `LEAST_SLACK_PX`.
const SLACK_SHARE: f64 = 1.0 / 24.0;
const LEAST_SLACK_PX: f64 = 1.5;
/// Two results this close are one bead.
const SAME_BEAD_PX: f64 = 2.0;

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
    found: Vec<bool>,
    next_id: u64,
    /// The rows of one frame in order of x. Kept so that following does not allocate.
    by_x: Vec<usize>,
}

fn distance_px(a: [f64; 2], b: [f64; 2]) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

impl BeadSet {
    /// No beads, for ROIs of the size in `settings`.
    pub fn new(settings: &Settings) -> Self {
        Self { settings: settings.clone(), rois: Vec::new(), found: Vec::new(), next_id: 0, by_x: Vec::new() }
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
        self.found.insert(place, true);
        self.next_id = self.next_id.max(u64::from(id) + 1);
        Ok(id)
    }

    /// Drops a bead, and returns its last ROI if there was such a bead.
    pub fn remove(&mut self, id: u32) -> Option<Roi> {
        let place = self.place_of(id).ok()?;
        self.found.remove(place);
        Some(self.rois.remove(place))
    }

    /// The ROIs for the next frame, in order of id. Each names its bead.
    pub fn rois(&self) -> &[Roi] {
        &self.rois
    }

    /// The beads that were not found in the last frame followed. Their ROIs wait where they were.
    pub fn lost(&self) -> impl Iterator<Item = u32> {
        self.rois.iter().zip(&self.found).filter(|(_, found)| !**found).filter_map(|(roi, _)| roi.bead())
    }

    /// Moves the ROIs after the results of one frame or several. Results of dropped beads are passed over.
    ///
    /// Where two ROIs report one bead, it stays with the ROI that expected it nearer, and the other's result
    /// becomes `lost`.
    pub fn follow(&mut self, results: &mut [Localization]) {
        for frame in results.chunk_by_mut(|earlier, later| earlier.bead < later.bead) {
            self.disown_doubles(frame);
            for result in frame {
                let Ok(place) = self.place_of(result.bead) else { continue };
                self.found[place] = result.status.is_found();
                if self.found[place] {
                    self.move_to(place, [result.x, result.y]);
                }
            }
        }
    }

    /// Gives each lost bead the nearest of `candidates`, as x and y, that is within `reach_px` of where it was
    /// last seen and that no other bead holds. Returns the ids of those that got one.
    pub fn find_again(&mut self, candidates: &[[f64; 2]], reach_px: f64) -> Result<Vec<u32>> {
        ensure!(reach_px >= 0.0, InvalidSetting, "the reach must not be negative, and is {reach_px}");
        let lost = (0..self.rois.len()).filter(|&place| !self.found[place]);
        let mut pairs: Vec<_> = lost
            .flat_map(|place| candidates.iter().map(move |&candidate| (place, candidate)))
            .map(|(place, candidate)| (distance_px(self.last_seen(place), candidate), place, candidate))
            .filter(|&(apart_px, ..)| apart_px <= reach_px)
            .collect();
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let held_within_px = self.settings.smaller_side_px() as f64 / 8.0;
        let mut recovered = Vec::new();
        for (_, place, candidate) in pairs {
            let holds = |other: usize| {
                self.found[other] && distance_px(self.last_seen(other), candidate) < held_within_px
            };
            if !self.found[place] && !(0..self.rois.len()).any(holds) {
                self.found[place] = true;
                self.move_to(place, candidate);
                recovered.extend(self.rois[place].bead());
            }
        }
        Ok(recovered)
    }

    fn place_of(&self, id: u32) -> Result<usize, usize> {
        self.rois.binary_search_by_key(&Some(id), Roi::bead)
    }

    fn last_seen(&self, place: usize) -> [f64; 2] {
        self.rois[place].expected().unwrap_or(self.rois[place].middle(&self.settings))
    }

    fn move_to(&mut self, place: usize, [x, y]: [f64; 2]) {
        let (roi, settings) = (&mut self.rois[place], &self.settings);
        let slack_px = (SLACK_SHARE * settings.smaller_side_px() as f64).max(LEAST_SLACK_PX);
        if distance_px(roi.middle(settings), [x, y]) > slack_px {
            *roi =
                Roi::centred_on(x, y, settings).with_bead(roi.bead().expect("every ROI here names its bead"));
        }
        *roi = roi.expecting(x, y);
    }

    fn disown_doubles(&mut self, frame: &mut [Localization]) {
        let mut by_x = std::mem::take(&mut self.by_x);
        by_x.clear();
        by_x.extend((0..frame.len()).filter(|&row| frame[row].status.is_found()));
        by_x.sort_unstable_by(|&a, &b| frame[a].x.total_cmp(&frame[b].x));
        let position = |result: &Localization| [result.x, result.y];
        let jump_px = |result: &Localization| {
            self.place_of(result.bead)
                .map_or(f64::INFINITY, |place| distance_px(self.last_seen(place), position(result)))
        };
        for (rank, &row) in by_x.iter().enumerate() {
            for &other in &by_x[rank + 1..] {
                if !frame[row].status.is_found() || frame[other].x - frame[row].x >= SAME_BEAD_PX {
                    break;
                }
                if distance_px(position(&frame[row]), position(&frame[other])) < SAME_BEAD_PX {
                    let stranger = if jump_px(&frame[row]) > jump_px(&frame[other]) { row } else { other };
                    frame[stranger] = Localization::failed(frame[stranger].bead, Status::LOST);
                }
            }
        }
        self.by_x = by_x;
    }
}
