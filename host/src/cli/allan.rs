//! `beadvox allan`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use beadvox::io::{TraceReader, TraceRow, write_atomically};
use beadvox::tracking::{Localization, Status, allan_deviation};
use clap::Args;

use crate::console::{fail, listed, spinner, warn};
use crate::outputs::{self, Kind};
use crate::{Outcome, provenance};

#[derive(Args)]
pub struct Options {
    /// A trace from `track`, or its parts in order. Corrected columns are used if there are any, and flagged rows are gaps
    #[arg(value_name = "TRACE", required = true)]
    traces: Vec<PathBuf>,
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

/// Refuses parts whose numbers mean different things.
fn check_settings(traces: &[PathBuf]) -> Outcome {
    let mut first = None;
    for trace in traces {
        let Some(settings) = provenance::settings_of(trace)? else { continue };
        let (first_trace, first_settings) = first.get_or_insert_with(|| (trace, settings.clone()));
        if let Some(changed) = provenance::differences(first_settings, &settings) {
            fail!(
                "{} was made with other settings than {} ({changed}), so they are not parts of one trace",
                trace.display(),
                first_trace.display()
            );
        }
        provenance::warn_of_other_recording(trace, &settings, first_settings);
    }
    Ok(())
}

pub fn run(options: &Options) -> Outcome {
    outputs::check(&options.traces, &[Kind::Csv.at([&options.output])])?;
    if options.traces.len() > 1 {
        check_settings(&options.traces)?;
    }
    let name = listed(options.traces.iter().map(|trace| trace.display()));
    let _spinner = spinner("Computing");
    let mut beads = BTreeMap::<u32, Vec<_>>::new();
    let mut is_corrected = None;
    for trace in &options.traces {
        let mut is_continued = BTreeSet::new();
        for row in TraceReader::open(trace)? {
            let TraceRow { frame, localization, corrected, .. } = row?;
            if *is_corrected.get_or_insert(corrected.is_some()) != corrected.is_some() {
                fail!("only some of {name} have corrected columns, so they are not parts of one trace");
            }
            let rows = beads.entry(localization.bead).or_default();
            // A part may end within a frame, which the next one then repeats.
            if is_continued.insert(localization.bead) {
                rows.pop_if(|(last, _)| *last == frame);
                if let Some((last, _)) = rows.last().filter(|(last, _)| *last >= frame) {
                    fail!(
                        "{} starts at frame {frame}, but bead {} has reached frame {last}; give the parts in order, without overlap",
                        trace.display(),
                        localization.bead
                    );
                }
            }
            rows.push((frame, trusted(&localization, corrected)));
        }
    }
    let mut table = String::from("bead,axis,window_frames,deviation,pairs\n");
    let mut left_out = Vec::<&u32>::new();
    for (bead, rows) in &beads {
        let length_before = table.len();
        for (axis, letter) in ["x", "y", "z"].into_iter().enumerate() {
            let points = allan_deviation(rows.iter().map(|(frame, position)| (*frame, position[axis])));
            for point in points.map_err(|error| format!("{name}: bead {bead}: {error}"))? {
                table += &format!(
                    "{bead},{letter},{},{:?},{}\n",
                    point.window_frames, point.deviation as f32, point.pairs
                );
            }
        }
        left_out.extend((table.len() == length_before).then_some(bead));
    }
    if left_out.len() == beads.len() {
        fail!("no bead in {name} has enough consecutive rows that are not flagged");
    }
    if !left_out.is_empty() {
        warn(format_args!("these beads have too few rows that are not flagged: {}", listed(left_out)));
    }
    Ok(write_atomically(&options.output, |file| Ok(file.write_all(table.as_bytes())?))?)
}
