//! `beadvox allan`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use beadvox::io::{TraceReader, TraceRow, write_atomically};
use beadvox::tracking::{Localization, Status, allan_deviation};
use clap::Args;

use crate::console::{fail, listed, spinner, warn};
use crate::{Outcome, outputs};

#[derive(Args)]
pub struct Options {
    /// A trace from `track`. Its corrected columns are used if it has them, and flagged rows are gaps
    trace: PathBuf,
    /// The CSV file to write, with the columns bead, axis, window_frames, deviation and pairs
    #[arg(short, long, value_name = "OUT.csv")]
    output: PathBuf,
}

/// A bead's x, y and z, or its `corrected` ones, with NaN for each that its status puts in doubt.
pub fn trusted(row: &Localization, corrected: Option<[f64; 3]>) -> [f64; 3] {
    let [x, y, z] = corrected.unwrap_or([row.x, row.y, row.z]);
    match row.status {
        Status::OK => [x, y, z],
        Status::Z_OUTSIDE_TABLE => [x, y, f64::NAN],
        _ => [f64::NAN; 3],
    }
}

pub fn run(options: &Options) -> Outcome {
    outputs::check([&options.trace], [&options.output])?;
    let _spinner = spinner("Computing");
    let mut beads = BTreeMap::<u32, Vec<_>>::new();
    for row in TraceReader::open(&options.trace)? {
        let TraceRow { frame, localization, corrected, .. } = row?;
        beads.entry(localization.bead).or_default().push((frame, trusted(&localization, corrected)));
    }
    let mut table = String::from("bead,axis,window_frames,deviation,pairs\n");
    let mut left_out = Vec::<&u32>::new();
    for (bead, rows) in &beads {
        let length_before = table.len();
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            let points = allan_deviation(rows.iter().map(|(frame, position)| (*frame, position[axis])));
            for point in
                points.map_err(|error| format!("{}: bead {bead}: {error}", options.trace.display()))?
            {
                table += &format!(
                    "{bead},{name},{},{:?},{}\n",
                    point.window_frames, point.deviation as f32, point.pairs
                );
            }
        }
        left_out.extend((table.len() == length_before).then_some(bead));
    }
    if left_out.len() == beads.len() {
        fail!("no bead in {} has enough consecutive rows that are not flagged", options.trace.display());
    }
    if !left_out.is_empty() {
        warn(format_args!("these beads have too few rows that are not flagged: {}", listed(left_out)));
    }
    Ok(write_atomically(&options.output, |file| Ok(file.write_all(table.as_bytes())?))?)
}
