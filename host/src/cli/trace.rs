//! `beadvox trace`.

use std::ops::Range;
use std::path::PathBuf;

use beadvox::io::{TraceConverter, TraceFormat};
use clap::{Args, Subcommand, ValueEnum};

use crate::cli::console::{counted, note, spinner, warn_about};
use crate::cli::outputs::{self, Kind};
use crate::cli::{Outcome, values};

#[derive(Subcommand)]
pub enum Command {
    /// Convert between CSV, Arrow and qtrk's traces, and pick beads and frames
    Convert(Convert),
}

#[derive(Args)]
pub struct Convert {
    /// A trace as CSV or Arrow, or a binary or text trace of qtrk's
    input: PathBuf,
    /// .arrow or .feather for Arrow, .bin or .txt for qtrk's binary or text trace, and otherwise CSV
    output: PathBuf,
    /// Only these beads
    #[arg(long, value_name = "BEAD,...", value_delimiter = ',')]
    beads: Option<Vec<u32>>,
    /// Only the frames from A up to but not including B
    #[arg(long, value_name = "A:B", value_parser = values::range)]
    frames: Option<Range<usize>>,
    /// The output's format, whatever its name
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Csv,
    Arrow,
    QtrkBinary,
    QtrkText,
}

pub fn run(Command::Convert(options): Command) -> Outcome {
    let Convert { input, output, beads, frames, format } = options;
    outputs::check([&input], &[Kind::TraceOrNumbers.at([&output])])?;
    let mut converter = TraceConverter::new();
    if let Some(beads) = beads {
        converter = converter.with_beads(beads);
    }
    if let Some(frames) = frames {
        converter = converter.with_frames(frames.start as u64..frames.end as u64);
    }
    if let Some(format) = format {
        converter = converter.with_format(match format {
            Format::Csv => TraceFormat::Csv,
            Format::Arrow => TraceFormat::Arrow,
            Format::QtrkBinary => TraceFormat::QtrkBinary,
            Format::QtrkText => TraceFormat::QtrkText,
        });
    }
    let spinner = spinner("Converting");
    let converted = converter.convert(&input, &output)?;
    drop(spinner);
    warn_about(&input, &converted.warnings);
    note(format_args!("Wrote {}.", counted(converted.rows as usize, "row")));
    Ok(())
}
