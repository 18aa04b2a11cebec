//! The options that say where the beads are.

use std::path::PathBuf;

use beadvox::io::TraceSettings;
use beadvox::run::{Finding, RoiSource};
use beadvox::tracking::Settings;
use clap::Args;

use crate::cli::console::fail;
use crate::cli::{Outcome, values};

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

fn size_of(settings: &Settings) -> [usize; 2] {
    [settings.roi_width(), settings.roi_height()]
}

impl Options {
    /// Enters the ROIs' size. If that is not the `stored` one, stored ROIs keep their middles.
    pub fn apply(&self, settings: &mut TraceSettings, stored: &Settings) -> Outcome {
        for (name, length) in ["roi_width", "roi_height"].into_iter().zip(self.roi_size.into_iter().flatten())
        {
            settings.tracker.set(name, &length.to_string())?;
        }
        if self.roi_size.is_some() {
            settings.tracker.validate()?;
        }
        let [old, new] = [stored, &settings.tracker].map(size_of);
        if old != [0; 2] {
            let [right, down] =
                [0, 1].map(|axis| ((old[axis] / 2) as i32).saturating_sub((new[axis] / 2) as i32));
            for roi in &mut settings.rois {
                (roi.left, roi.top) = (roi.left.saturating_add(right), roi.top.saturating_add(down));
            }
        }
        Ok(())
    }

    pub fn source(&self, settings: &TraceSettings) -> Outcome<RoiSource> {
        if self.find_beads && size_of(&settings.tracker) == [0; 2] && settings.z_table.is_none() {
            fail!(usage: "--find-beads needs --roi-size");
        }
        Ok(match &self.rois {
            Some(path) => RoiSource::List(path.clone()),
            None if self.find_beads => RoiSource::Found(Finding {
                skip_clumps: self.skip_clumps,
                least_strength: self.least_strength,
            }),
            None => RoiSource::Stored,
        })
    }
}
