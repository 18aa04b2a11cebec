//! The pictures of a run.

use std::path::PathBuf;

use beadvox::run::TrackedFrames;
use beadvox::run::recorded::Setup;
use beadvox::tracking::{Localization, ZTable};

use crate::cli::Outcome;
use crate::cli::console::file_name;
use crate::cli::picture::curves::{Curves, MAX_BEADS, Series};
use crate::cli::picture::{backgrounds, frame, z_table};

pub const PICTURES: [&str; 5] = ["frame.png", "traces.png", "allan.png", "z_table.png", "background.png"];
/// Pictures keep no more frames than this, so that memory stays bounded.
const MAX_PLOTTED_FRAMES: usize = 1 << 20;

/// The beads to show: those that are wanted, or else the first, with references and clumps last.
pub fn shown_beads(setup: &Setup, wanted: &[u32]) -> Vec<u32> {
    let mut rois = setup.listed_rois();
    rois.sort_by_key(|roi| (setup.settings.references.contains(&roi.bead), roi.clump));
    if wanted.is_empty() { rois.iter().take(MAX_BEADS).map(|roi| roi.bead).collect() } else { wanted.into() }
}

pub struct Pictures {
    paths: [PathBuf; 5],
    beads: Vec<u32>,
    /// One for each of those.
    series: Vec<Series>,
    first_frame: Vec<Localization>,
    table: Option<ZTable>,
}

impl Pictures {
    pub fn new(paths: [PathBuf; 5], setup: &Setup, beads: Vec<u32>, table: Option<ZTable>) -> Self {
        let series = |bead: &u32| {
            let name = setup.settings.rois.iter().find(|roi| roi.bead == *bead).map_or("", |roi| &roi.name);
            let role = if setup.settings.references.contains(bead) { " (reference)" } else { "" };
            Series {
                name: format!("{}{role}", format!("bead {bead} {name:.24}").trim_end()),
                rows: Vec::new(),
            }
        };
        Self { paths, series: beads.iter().map(series).collect(), beads, first_frame: Vec::new(), table }
    }

    pub fn add(&mut self, tracked: &TrackedFrames) {
        for frame in tracked.frames().take(MAX_PLOTTED_FRAMES - self.series[0].rows.len()) {
            if self.first_frame.is_empty() {
                self.first_frame = frame.rows.into();
            }
            for (series, row) in
                self.series.iter_mut().zip(self.beads.iter().filter_map(|&bead| frame.of_bead(bead)))
            {
                let (position, is_trusted) = (frame.corrected(row), row.trusted());
                series.rows.push((
                    frame.number,
                    [0, 1, 2].map(|axis| if is_trusted[axis] { position[axis] } else { f64::NAN }),
                ));
            }
        }
    }

    pub fn draw(self, setup: &mut Setup) -> Outcome {
        let name = file_name(setup.settings.recording.as_ref());
        let first = setup.frames.start;
        let pixels = setup.with_frame(first, |frames| frames.values(0))?;
        let beads: Vec<_> = setup.listed_rois().into_iter().zip(self.first_frame).collect();
        let width = setup.recording.layout().width();
        frame::draw(&format!("{name}, frame {first}"), &pixels, width, setup.roi_size(), &beads)?
            .save(&self.paths[0])?;

        let correction = if setup.settings.references.is_empty() { "" } else { ", drift subtracted" };
        let part = if setup.frame_count() > MAX_PLOTTED_FRAMES { ", its first frames" } else { "" };
        let caption = format!("{name}{part}{correction}; flagged positions are left out");
        let z_unit = setup.settings.z_unit.as_deref().unwrap_or_default();
        let curves = Curves { caption: &caption, beads: &self.series, z_unit };
        curves.traces()?.save(&self.paths[1])?;
        curves.allan_deviations(setup.settings.frame_rate_hz)?.save(&self.paths[2])?;
        let background_of = |&bead: &u32| Some((bead, self.table.as_ref()?.background(bead as usize)?));
        let learnt: Vec<_> = self.beads.iter().filter_map(background_of).collect();
        if !learnt.is_empty() {
            backgrounds::draw(&learnt)?.save(&self.paths[4])?;
        }
        let bead = self.beads[0] as usize;
        self.table
            .filter(|table| table.bead_numbers().contains(&self.beads[0]))
            .map_or(Ok(()), |table| z_table::draw(&table, bead)?.save(&self.paths[3]))
    }
}
