//! Placing the ROIs of a recording.

use std::path::PathBuf;

use super::Setup;
use super::setup::warn_about;
use super::z::serves_all;
use crate::error::{Lacking, error};
use crate::io::{ListedRoi, RoiList, ZTableFile};
use crate::run::beads::{SAME_PLACE_SHARE, find_beads_on, match_field};
use crate::run::{Finding, Warn};
use crate::tracking::{BeadFinder, Settings, Tracker, distance_px};
use crate::warning::listed;
use crate::{Device, Result, Warning, WarningKind};

/// A recording may start before the light is on. If a frame shows no bead, those this much later are tried.
const TRIED_FRAMES: [usize; 5] = [0, 1, 4, 16, 64];

/// Where the ROIs of a [`Run`](super::Run) come from.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum RoiSource {
    /// Those of the settings. If they have none, those of the Z table, moved along if the whole field has moved. If that has
    /// none either, each frame is one ROI.
    #[default]
    Stored,
    /// A file that [`RoiList::read`] takes.
    List(PathBuf),
    /// Around the beads in the first frame that shows any, as from [`find_beads`](crate::run::find_beads).
    Found(Finding),
}

/// The size of a ROI, if it is known.
fn size_of(settings: &Settings) -> Option<[usize; 2]> {
    Some([settings.roi_width(), settings.roi_height()]).filter(|&size| size != [0; 2])
}

impl Setup {
    /// Settles the ROIs, in order of bead, and their size. Beads are found at the share `finding_at` of the chosen frames.
    pub fn place_rois(
        &mut self,
        source: &RoiSource,
        table: Option<&ZTableFile>,
        finding_at: f64,
        warn: Warn,
    ) -> Result<()> {
        let chosen_size = size_of(&self.settings.tracker);
        let known_size = chosen_size.or(table.and_then(|file| size_of(file.table.settings())));
        let own_tables = table.filter(|file| self.settings.z_table_bead.is_none() && !serves_all(file));
        let places = &own_tables.map_or(Vec::new(), |file| file.table.bead_places())[..];

        let mut rois = std::mem::take(&mut self.settings.rois);
        match source {
            RoiSource::List(path) => {
                let list = RoiList::read(path, known_size, self.settings.pixel_size_nm)?;
                warn_about(path, &list.warnings, warn);
                self.set_roi_size(list.size)?;
                rois = list.rois;
            }
            RoiSource::Found(finding) => {
                let no_size = || {
                    error!(InvalidSetting, "finding beads needs the size of a ROI")
                        .for_lack_of(Lacking::RoiSize)
                };
                self.set_roi_size(known_size.ok_or_else(no_size)?)?;
                rois = self.find(*finding, places, finding_at, warn)?;
                for roi in &mut rois {
                    let in_table =
                        own_tables.and_then(|file| file.rois.iter().find(|known| known.bead == roi.bead));
                    roi.name = in_table.map_or(String::new(), |known| known.name.clone());
                }
            }
            RoiSource::Stored => {
                let is_from_table = rois.is_empty() && known_size != Some(self.frame_size());
                if is_from_table {
                    rois = table.map_or(Vec::new(), ZTableFile::bead_rois);
                }
                let size = match known_size.filter(|_| !rois.is_empty()) {
                    Some(size) => size,
                    None => self.frame_as_roi(chosen_size)?,
                };
                self.set_roi_size(size)?;
                if is_from_table && !rois.is_empty() && !places.is_empty() {
                    self.move_with_field(&mut rois, places)?;
                }
            }
        }
        rois.sort_by_key(|roi| roi.bead);
        if let Some(pair) = rois.windows(2).find(|pair| pair[0].bead == pair[1].bead) {
            return Err(error!(InvalidSetting, "bead {} has two ROIs", pair[0].bead));
        }
        let are_matched = self.found_in_frame.is_some() || self.field_shift_px.is_some();
        self.warn_of_odd_places(&rois, if are_matched { &[] } else { places }, warn);
        self.settings.rois = rois;
        Ok(())
    }

    fn frame_size(&self) -> [usize; 2] {
        [self.recording.layout().width(), self.recording.layout().height()]
    }

    fn set_roi_size(&mut self, [width, height]: [usize; 2]) -> Result<()> {
        (self.settings.tracker.roi_width, self.settings.tracker.roi_height) = (width, height);
        self.settings.tracker.validate()
    }

    /// The frame's size, if each frame can be one ROI.
    fn frame_as_roi(&self, chosen_size: Option<[usize; 2]>) -> Result<[usize; 2]> {
        let size @ [width, height] = self.frame_size();
        let error = if chosen_size.is_some_and(|chosen| chosen != size) {
            error!(
                InvalidSetting,
                "the frames have {width}x{height} pixels, so ROIs of another size need places"
            )
        } else if width.max(height) > Settings::MAX_ROI_PX {
            error!(LimitExceeded, "frames of {width}x{height} pixels are too large to be one ROI")
        } else {
            return Ok(size);
        };
        Err(error.for_lack_of(Lacking::Rois))
    }

    /// Those of [`TRIED_FRAMES`] after `first` that are chosen.
    fn tried_frames(&self, first: usize) -> impl Iterator<Item = usize> + use<> {
        let end = (self.frames.start + self.frame_count()).max(first + 1);
        TRIED_FRAMES.into_iter().map(move |offset| first + offset).filter(move |&frame| frame < end)
    }

    fn find(
        &mut self,
        finding: Finding,
        places: &[Option<[f64; 2]>],
        finding_at: f64,
        warn: Warn,
    ) -> Result<Vec<ListedRoi>> {
        let settings = self.settings.tracker.clone();
        let host = self.host.clone();
        let first = self.frames.start + (self.frame_count() as f64 * finding_at) as usize;
        let mut last = first;
        for frame in self.tried_frames(first) {
            let beads = self.with_frame(frame, |frames| {
                find_beads_on(&host, &settings, places, frames, finding, &mut *warn)
            })?;
            if !beads.is_empty() {
                self.found_in_frame = Some(frame);
                return Ok(beads
                    .iter()
                    .map(|bead| ListedRoi { clump: bead.is_clump, ..ListedRoi::of(&bead.roi) })
                    .collect());
            }
            last = frame;
        }
        let later = if last > first { format!(", nor in some up to {last}") } else { String::new() };
        Err(error!(
            InvalidInput,
            "found no bead in frame {first} of {}{later}; is the light on, and the ROI larger than a bead's rings?",
            self.settings.recording
        ))
    }

    /// Moves a table's own ROIs if the stage has moved since. Otherwise each could show a neighbour of its bead.
    fn move_with_field(&mut self, rois: &mut [ListedRoi], places: &[Option<[f64; 2]>]) -> Result<()> {
        let settings = self.settings.tracker.clone();
        let tolerance_px = SAME_PLACE_SHARE * settings.smaller_side_px() as f64;
        let mut tracker = Tracker::new(&Device::cpu().with_threads(1)?, &settings)?;
        let tracked: Vec<_> = rois.iter().map(ListedRoi::roi).collect();
        let mut rows = Vec::new();
        for frame in self.tried_frames(self.frames.start) {
            // Tracking one frame takes far less time than finding its beads, and mostly shows that nothing has moved.
            self.with_frame(frame, |frames| tracker.track_frames(frames, &tracked, &mut rows))?;
            let place_of = |bead: u32| places.get(bead as usize).copied().flatten();
            let misses_px =
                rows.iter().filter_map(|row| Some(distance_px([row.x, row.y], place_of(row.bead)?)));
            let placed = misses_px.clone().count();
            let at_home = misses_px.filter(|&miss_px| miss_px <= tolerance_px).count();
            if 4 * at_home >= 3 * placed {
                return Ok(());
            }
            let finder = BeadFinder::new(&settings).with_threads_of(&self.host);
            let found = self.with_frame(frame, |frames| finder.find(frames, 0))?;
            let found: Vec<_> = found.iter().map(|bead| [bead.x, bead.y]).collect();
            match match_field(&found, places, self.recording.layout(), &settings) {
                _ if found.is_empty() => continue,
                Some(field) if distance_px(field.shift_px, [0.0; 2]) > tolerance_px => {
                    let shift @ [right, down] = field.shift_px.map(|px| px.round() as i32);
                    rois.iter_mut().for_each(|roi| (roi.left, roi.top) = (roi.left + right, roi.top + down));
                    self.field_shift_px = Some(shift);
                }
                None if rows.iter().any(|row| row.status.is_found()) => {
                    let error = error!(
                        InvalidInput,
                        "the beads in frame {frame} are not where the Z table's were, and it is not certain how they have moved"
                    );
                    return Err(error.for_lack_of(Lacking::Rois));
                }
                _ => {}
            }
            break;
        }
        Ok(())
    }

    fn warn_of_odd_places(&self, rois: &[ListedRoi], places: &[Option<[f64; 2]>], warn: Warn) {
        let (size, frame_size) = (self.roi_size(), self.frame_size());
        let overhangs = |roi: &ListedRoi| {
            let fits = |start: i32, axis: usize| {
                usize::try_from(start).is_ok_and(|start| start + size[axis] <= frame_size[axis])
            };
            !(fits(roi.left, 0) && fits(roi.top, 1))
        };
        let has_moved = |roi: &ListedRoi| {
            let settings = &self.settings.tracker;
            let place = places.get(roi.bead as usize).copied().flatten();
            place.is_some_and(|place| {
                2.0 * distance_px(place, roi.roi().middle(settings)) >= settings.smaller_side_px() as f64
            })
        };
        let mut report = |is_odd: &dyn Fn(&ListedRoi) -> bool, problem: &str| {
            let beads: Vec<_> = rois.iter().filter(|roi| is_odd(roi)).map(|roi| roi.bead).collect();
            if !beads.is_empty() {
                let message = format!("the ROIs of the beads {} {problem}", listed(&beads));
                warn(Warning::new(WarningKind::OddRois, message).about(beads));
            }
        };
        report(
            &overhangs,
            "overhang the frame; they are moved inside, or are lost if their middle is outside",
        );
        report(
            &has_moved,
            "are far from where their Z tables were measured; check that they are the same beads",
        );
    }
}
