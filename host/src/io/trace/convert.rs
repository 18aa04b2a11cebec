//! From a trace in one format to a trace in another.

use std::fs;
use std::ops::Range;
use std::path::Path;

use super::batch::Values;
use super::input::{Input, Pick, Wanted};
use super::layout::ColumnLayout;
use super::{TraceFormat, TraceSettings, arrow, csv, qtrk};
use crate::Result;
use crate::error::ensure;
use crate::io::{Destination, OutputKind, protect_input, write_atomically};

/// Converts traces between [formats](TraceFormat) and picks rows, in memory that does not grow with their length.
///
/// CSV and Arrow keep every column, and the settings. qtrk's formats keep x, y, z, the time, and each other column
/// that has one value a frame.
///
/// ```no_run
/// let converter = beadvox::io::TraceConverter::new().with_beads([3, 4]).with_frames(0..1000);
/// let converted = converter.convert("trace.arrow", "two_beads.csv")?;
/// assert!(converted.rows <= 2000);
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct TraceConverter {
    pick: Pick,
    format: Option<TraceFormat>,
}

/// What a conversion came to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConvertedTrace {
    /// One for each bead in each frame that was written.
    pub rows: u64,
    /// What was odd about the input, or could not be kept.
    pub warnings: Vec<String>,
}

impl TraceConverter {
    /// Keeps all rows, and takes the format from the output's name.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps only these beads.
    #[must_use]
    pub fn with_beads(mut self, beads: impl IntoIterator<Item = u32>) -> Self {
        self.pick.beads = Some(beads.into_iter().map(u64::from).collect());
        self
    }

    /// Keeps only the frames with these numbers.
    #[must_use]
    pub fn with_frames(mut self, frames: Range<u64>) -> Self {
        self.pick.frames = Some(frames);
        self
    }

    /// Writes this format, whatever the output's name.
    #[must_use]
    pub fn with_format(self, format: TraceFormat) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Writes `output` whole or not at all.
    ///
    /// # Errors
    /// If the input is damaged or is the output, if it has none of the picked frames or lacks a picked bead, or if the
    /// format cannot hold it: qtrk's need the same beads in every frame.
    pub fn convert(&self, input: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<ConvertedTrace> {
        let (source, output) = (input.as_ref(), output.as_ref());
        protect_input(source, output)?;
        protect_input(qtrk::info_path(source), output)?;
        let format = self.format.unwrap_or(TraceFormat::of_path(output));
        let kind =
            if format == TraceFormat::QtrkText { OutputKind::TraceOrNumbers } else { OutputKind::Trace };
        kind.protect_older(output)?;
        let mut input = Input::open(source, Wanted::All)?;
        input.pick = self.pick.clone();
        let settings = TraceSettings::of(source, input.settings.as_deref())?;
        if let Some(settings) = &settings {
            take_precisions(&mut input, &ColumnLayout::new(settings)?);
        }
        write_atomically(output, |file| {
            match format {
                TraceFormat::Csv => csv::write(&mut input, file)?,
                TraceFormat::Arrow => arrow::write(&mut input, settings.as_ref(), file)?,
                TraceFormat::QtrkBinary => qtrk::write_binary(&mut input, file)?,
                TraceFormat::QtrkText => qtrk::write_text(&mut input, file, output)?,
            }
            input.check_picked()
        })?;
        if let Destination::File(trace) = Destination::of(output)? {
            let beside = TraceSettings::path_beside(trace);
            match settings.filter(|_| matches!(format, TraceFormat::Csv | TraceFormat::Arrow)) {
                Some(settings) => settings.write(beside)?,
                // They would pass for those of the new trace.
                None if beside.is_file() => fs::remove_file(beside)?,
                None => {}
            }
        }
        Ok(ConvertedTrace { rows: input.rows, warnings: input.warnings })
    }
}

impl Input {
    /// Fails if the rows, which have ended, lack what was picked.
    pub(super) fn check_picked(&self) -> Result<()> {
        let name = self.path.display();
        let is_all = self.pick.beads.is_none() && self.pick.frames.is_none();
        ensure!(self.rows > 0 || is_all, InvalidSetting, "{name} has no row of these beads and frames");
        let absent = self.pick.beads.iter().flatten().find(|bead| !self.picked_beads.contains(bead));
        absent.map_or(Ok(()), |bead| Err(crate::error::error!(InvalidSetting, "{name} has no bead {bead}")))
    }
}

/// Numbers that we have rounded once need no more digits than they had then.
fn take_precisions(input: &mut Input, as_written: &ColumnLayout) {
    for original in &as_written.batch.columns {
        let column = input.batch.place_of(&original.name).map(|place| &mut input.batch.columns[place].values);
        if let (Some(Values::Numbers(precision, _)), Values::Numbers(first, _)) = (column, &original.values) {
            *precision = *first;
        }
    }
}
