//! The options that say where the beads are.

use std::path::PathBuf;

use beadvox::io::{ListedRoi, RoiList, TraceSettings, ZTableFile};
use beadvox::tracking::{BeadFinder, Settings};
use clap::Args;

use super::Setup;
use crate::console::{counted, fail, listed, note, spinner, warn, warn_about};
use crate::{Outcome, values};

/// A recording may start before the light is on. If a frame shows no bead, those this much later are tried.
const LATER_FRAMES: [usize; 4] = [1, 4, 16, 64];

#[derive(Args)]
#[group(id = "regions")]
#[command(next_help_heading = "ROIs (without any, each frame is one ROI)")]
pub struct Options {
    /// A table with the columns left and top, or centre_x and centre_y; optionally bead and name
    #[arg(long, value_name = "FILE", conflicts_with = "find_beads")]
    pub rois: Option<PathBuf>,
    /// Find the beads in a frame
    #[arg(long)]
    find_beads: bool,
    /// The size of a ROI: N, or WxH
    #[arg(long, value_name = "N", value_parser = values::each::<usize, 2>)]
    roi_size: Option<[usize; 2]>,
    /// Leave out found beads that touch another
    #[arg(long, requires = "find_beads")]
    skip_clumps: bool,
    /// The strength, as a share of the typical bead's, below which a pattern is dust [default: 0.3]
    #[arg(long, value_name = "SHARE", requires = "find_beads")]
    least_strength: Option<f32>,
    /// Write the ROIs as a table for --rois
    #[arg(long, value_name = "FILE")]
    pub save_rois: Option<PathBuf>,
}

/// The size of a ROI, if it is known.
pub fn size_of(settings: &Settings) -> Option<[usize; 2]> {
    Some([settings.roi_width(), settings.roi_height()]).filter(|&size| size != [0; 2])
}

impl Options {
    /// Keeps stored ROIs around their beads if an option changes their size.
    pub fn keep_middles(&self, settings: &mut TraceSettings, stored_size: Option<[usize; 2]>) {
        let Some((old, new)) = stored_size.zip(self.roi_size.or(size_of(&settings.tracker))) else { return };
        let [right, down] =
            [0, 1].map(|axis| ((old[axis] / 2) as i32).saturating_sub((new[axis] / 2) as i32));
        for roi in &mut settings.rois {
            (roi.left, roi.top) = (roi.left.saturating_add(right), roi.top.saturating_add(down));
        }
    }

    /// Settles the ROIs, in order of bead, and their size.
    pub fn place(&self, setup: &mut Setup, table: Option<&ZTableFile>, finding_at: f64) -> Outcome {
        let chosen_size = self.roi_size.or(size_of(&setup.settings.tracker));
        let known_size = chosen_size.or(table.and_then(|file| size_of(file.table.settings())));
        let frame_size @ [width, height] =
            [setup.recording.layout().width(), setup.recording.layout().height()];
        let table_rois =
            table.filter(|_| setup.settings.z_table_bead.is_none()).map_or(&[][..], |file| &file.rois);

        let mut rois = std::mem::take(&mut setup.settings.rois);
        let size = if let Some(path) = &self.rois {
            let list =
                RoiList::read_scaled(path, known_size, setup.settings.pixel_size_nm).map_err(|error| {
                    error
                        .to_string()
                        .replace("give it,", "give --roi-size,")
                        .replace("give the pixel size", "give --pixel-size")
                })?;
            warn_about(path, &list.warnings);
            rois = list.rois;
            list.size
        } else if self.find_beads {
            let Some(size) = known_size else { fail!(usage: "--find-beads needs --roi-size") };
            size
        } else {
            if rois.is_empty() && known_size != Some(frame_size) {
                rois = table.map_or(Vec::new(), |file| file.rois.clone());
            }
            if rois.is_empty() && chosen_size.is_some_and(|size| size != frame_size) {
                fail!(usage: "the frames have {width}x{height} pixels; for ROIs of another size, give --rois or --find-beads");
            }
            if rois.is_empty() && width.max(height) > Settings::MAX_ROI_PX {
                fail!(
                    "frames of {width}x{height} pixels are too large to be one ROI; give --find-beads or --rois, and --roi-size"
                );
            }
            known_size.filter(|_| !rois.is_empty()).unwrap_or(frame_size)
        };
        for (name, length) in ["roi_width", "roi_height"].into_iter().zip(size) {
            setup.settings.tracker.set(name, &length.to_string())?;
        }
        setup.settings.tracker.validate()?;

        if self.find_beads {
            rois = self.find(setup, table_rois, finding_at)?;
        }
        rois.sort_by_key(|roi| roi.bead);
        if let Some(pair) = rois.windows(2).find(|pair| pair[0].bead == pair[1].bead) {
            fail!("bead {} has two ROIs", pair[0].bead);
        }
        warn_of_odd_places(&rois, table_rois, size, frame_size);
        setup.settings.rois = rois;
        Ok(())
    }

    fn find(&self, setup: &mut Setup, table_rois: &[ListedRoi], finding_at: f64) -> Outcome<Vec<ListedRoi>> {
        let finder = self
            .least_strength
            .into_iter()
            .fold(BeadFinder::new(&setup.settings.tracker), BeadFinder::with_least_strength);
        let first_tried = setup.frames.start + (setup.frame_count() as f64 * finding_at) as usize;
        let spinner = spinner("Finding beads");
        let mut frame = first_tried;
        let mut beads = setup.with_frame(frame, |frames| finder.find(frames, 0))?;
        for later in LATER_FRAMES.map(|offset| first_tried + offset) {
            if beads.is_empty() && later < setup.frames.start + setup.frame_count() {
                frame = later;
                beads = setup.with_frame(frame, |frames| finder.find(frames, 0))?;
            }
        }
        drop(spinner);
        beads.retain(|bead| !(self.skip_clumps && bead.is_clump));
        if beads.is_empty() {
            let later =
                if frame > first_tried { format!(", nor in some up to {frame}") } else { String::new() };
            fail!(
                "found no bead in frame {first_tried} of {}{later}; is the light on, and --roi-size larger than a bead's rings?",
                setup.settings.recording
            );
        }
        let listed_roi = |(bead, id): (&beadvox::tracking::FoundBead, u32)| {
            let mut roi = ListedRoi::new(id, bead.roi.left(), bead.roi.top());
            roi.clump = bead.is_clump;
            roi
        };
        let mut rois: Vec<_> = beads.iter().zip(0..).map(listed_roi).collect();
        if !table_rois.is_empty() {
            take_ids_from_table(&mut rois, table_rois, setup.roi_size());
        }
        let clumps: Vec<_> = rois.iter().filter(|roi| roi.clump).map(|roi| roi.bead).collect();
        note(format_args!("Found {} in frame {frame}.", counted(rois.len(), "bead")));
        if !clumps.is_empty() {
            warn(format_args!(
                "these beads are in clumps, which --skip-clumps leaves out: {}",
                listed(clumps)
            ));
        }
        Ok(rois)
    }
}

fn distance_px(a: &ListedRoi, b: &ListedRoi) -> f64 {
    (f64::from(a.left) - f64::from(b.left)).hypot(f64::from(a.top) - f64::from(b.top))
}

/// A bead is the one of the table if it has moved less than half a ROI.
fn is_same_place(a: &ListedRoi, b: &ListedRoi, [width, height]: [usize; 2]) -> bool {
    2.0 * distance_px(a, b) < width.min(height) as f64
}

/// Gives each found bead the id that it has in the table, and the others ids that the table does not have.
fn take_ids_from_table(rois: &mut [ListedRoi], table_rois: &[ListedRoi], size: [usize; 2]) {
    fn nearest<'a>(among: &'a [ListedRoi], to: &ListedRoi) -> Option<&'a ListedRoi> {
        among.iter().min_by(|a, b| distance_px(a, to).total_cmp(&distance_px(b, to)))
    }
    let found = rois.to_vec();
    let mut last_id = table_rois.iter().map(|roi| roi.bead).max().unwrap_or(0);
    let mut strangers = Vec::new();
    for roi in rois {
        match nearest(table_rois, roi)
            .filter(|known| is_same_place(known, roi, size) && nearest(&found, known) == Some(roi))
        {
            Some(known) => (roi.bead, roi.name) = (known.bead, known.name.clone()),
            None => {
                last_id = last_id.saturating_add(1);
                roi.bead = last_id;
                strangers.push(last_id);
            }
        }
    }
    if !strangers.is_empty() {
        warn(format_args!(
            "the Z table has no bead where these are, so they get no z: {}",
            listed(strangers)
        ));
    }
}

/// `rois` are in order of bead.
fn warn_of_odd_places(
    rois: &[ListedRoi],
    table_rois: &[ListedRoi],
    size: [usize; 2],
    frame_size: [usize; 2],
) {
    let overhangs = |roi: &&ListedRoi| {
        let fits = |start: i32, axis: usize| {
            usize::try_from(start).is_ok_and(|start| start + size[axis] <= frame_size[axis])
        };
        !(fits(roi.left, 0) && fits(roi.top, 1))
    };
    let has_moved = |known: &&ListedRoi| {
        rois.binary_search_by_key(&known.bead, |roi| roi.bead)
            .is_ok_and(|index| !is_same_place(&rois[index], known, size))
    };
    for (odd, problem) in [
        (
            rois.iter().filter(overhangs).collect::<Vec<_>>(),
            "overhang the frame; they are moved inside, or are lost if their middle is outside",
        ),
        (
            table_rois.iter().filter(has_moved).collect(),
            "are far from where their Z tables were measured; check that they are the same beads",
        ),
    ] {
        if !odd.is_empty() {
            warn(format_args!("the ROIs of the beads {} {problem}", listed(odd.iter().map(|roi| roi.bead))));
        }
    }
}
