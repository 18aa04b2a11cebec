//! Where the tracker's rows go: the trace, the counts of statuses, and the data for pictures.

use std::path::Path;

use beadvox::io::{FrameValues, TraceWriter};
use beadvox::tracking::Localization;

use super::references::References;
use super::tally::Tally;
use crate::Outcome;
use crate::allan::trusted;
use crate::console::{counted, warn};
use crate::picture::curves::{MAX_BEADS, Series};
use crate::setup::Setup;

/// Pictures keep no more frames than this, so that memory stays bounded.
pub const MAX_PLOTTED_FRAMES: usize = 1 << 20;

pub struct Results {
    trace: TraceWriter,
    first_frame: usize,
    /// The frames so far.
    pub frames: usize,
    rows_per_frame: usize,
    references: References,
    frame_values: Option<FrameValues>,
    frames_without_drift: usize,
    tally: Tally,
    plotted: Option<Plotted>,
}

/// What the pictures show.
pub struct Plotted {
    pub first_frame: Vec<Localization>,
    pub series: Vec<Series>,
    /// The places of their beads within a frame.
    places: Vec<usize>,
}

impl Plotted {
    /// The beads to show: those that are wanted, or else the first, with references and clumps last.
    pub fn choose(setup: &Setup, wanted: &[u32]) -> Vec<u32> {
        let mut rois = setup.listed_rois();
        rois.sort_by_key(|roi| (setup.settings.references.contains(&roi.bead), roi.clump));
        if wanted.is_empty() {
            rois.iter().take(MAX_BEADS).map(|roi| roi.bead).collect()
        } else {
            wanted.into()
        }
    }
}

impl Results {
    pub fn new(
        trace: TraceWriter,
        setup: &Setup,
        references: References,
        frame_values: Option<FrameValues>,
        shown: Option<&[u32]>,
    ) -> Self {
        let rois = setup.listed_rois();
        let places = |beads: &[u32]| -> Vec<_> { beads.iter().map(|&bead| setup.place_of(bead)).collect() };
        let series = |&place: &usize| {
            let roi = &rois[place];
            let role = if setup.settings.references.contains(&roi.bead) { " (reference)" } else { "" };
            Series {
                name: format!("{}{role}", format!("bead {} {:.24}", roi.bead, roi.name).trim_end()),
                rows: Vec::new(),
            }
        };
        let plotted = shown.map(places).map(|places| Plotted {
            first_frame: Vec::new(),
            series: places.iter().map(series).collect(),
            places,
        });
        Self {
            trace,
            first_frame: setup.frames.start,
            frames: 0,
            rows_per_frame: rois.len(),
            references,
            frame_values,
            frames_without_drift: 0,
            tally: Tally::new(),
            plotted,
        }
    }

    pub fn partial_path(&self) -> Option<&Path> {
        self.trace.partial_path()
    }

    /// Takes the rows of the next whole frames.
    pub fn add(&mut self, rows: &[Localization]) -> beadvox::Result<()> {
        for rows in rows.chunks(self.rows_per_frame) {
            let frame = (self.first_frame + self.frames) as u64;
            let drift = self.references.update(frame, rows)?;
            self.frames_without_drift += usize::from(drift.is_some_and(|drift| drift[0].is_nan()));
            let values = self.frame_values.as_ref().and_then(|table| table.of(frame));
            self.trace.push_with_values(frame, rows, drift, values.unwrap_or_default());
            self.tally.add(rows);
            if let Some(plotted) = self.plotted.as_mut().filter(|_| self.frames < MAX_PLOTTED_FRAMES) {
                if self.frames == 0 {
                    plotted.first_frame = rows.into();
                }
                for (series, &place) in plotted.series.iter_mut().zip(&plotted.places) {
                    let (position, drift) = (trusted(&rows[place], None), drift.unwrap_or_default());
                    series.rows.push((frame, [0, 1, 2].map(|axis| position[axis] - drift[axis])));
                }
            }
            self.frames += 1;
        }
        self.trace.flush()
    }

    /// Finishes the trace, and says how it went.
    pub fn finish(self) -> Outcome<Option<Plotted>> {
        let partial = self.partial_path().map(Path::to_owned);
        self.trace.finish().map_err(|error| match partial.filter(|partial| partial.exists()) {
            Some(partial) => format!("{error}; the rows so far are in {}", partial.display()),
            None => error.to_string(),
        })?;
        self.tally.report();
        self.references.warn_of_slips();
        if self.frames_without_drift > 0 {
            warn(format_args!(
                "no reference bead tells the drift in {}",
                counted(self.frames_without_drift, "frame")
            ));
        }
        Ok(self.plotted)
    }
}
