//! Reading and writing whole traces. Each row's status and reasons are an index into a list of those that occur.

use std::collections::HashMap;
use std::path::PathBuf;

use beadvox::io::{TraceReader, TraceWriter};
use beadvox::tracking::{Localization, Reasons, Status, drift_by_frame};
use pyo3::prelude::*;

use super::acquisition::RunSettings;
use crate::array::{Array, NewArray};
use crate::call::check_signals;
use crate::failure::{Failure, Outcome, ensure};
use crate::lock;
use crate::tracking::Tracker;

/// So many rows are read or written between two looks for Ctrl-C.
const ROWS_PER_STEP: usize = 1 << 14;
/// The frame, the bead, the verdict, x, y, z, the quality, both errors and the mismatch. The frame's values follow.
const WRITTEN_COLUMNS: usize = 10;

/// A status and its reasons.
type Verdict = (String, String);
/// The names of the columns of numbers, their values row by row, each row's verdict, the verdicts, and the warnings.
type Trace = (Vec<String>, NewArray<f64>, NewArray<u32>, Vec<Verdict>, Vec<String>);

#[pyfunction]
pub fn read_trace(py: Python, path: PathBuf, beads: Option<Vec<u32>>, frames: (u64, u64)) -> Outcome<Trace> {
    py.detach(|| {
        let mut reader = TraceReader::open_with_values(path)?;
        let names: Vec<String> = reader.value_names().map(String::from).collect();
        let mut values = Vec::new();
        let mut indices = Vec::new();
        let mut verdicts = Vec::new();
        let mut index_of = HashMap::new();
        for count in 0.. {
            let Some(row) = reader.next().transpose()? else { break };
            let Localization { bead, status, reasons, .. } = row.localization;
            if count % ROWS_PER_STEP == 0 {
                check_signals()?;
            }
            if (frames.0..frames.1).contains(&row.frame)
                && beads.as_ref().is_none_or(|beads| beads.contains(&bead))
            {
                values
                    .try_reserve(names.len())
                    .map_err(|cause| beadvox::Error::from(std::io::Error::from(cause)))?;
                values.extend(reader.values());
                indices.push(*index_of.entry((status, reasons)).or_insert_with(|| {
                    verdicts.push((status.to_string(), reasons.to_string()));
                    verdicts.len() as u32 - 1
                }));
            }
        }
        Ok((names, NewArray(values), NewArray(indices), verdicts, reader.warnings().into()))
    })
}

/// `table` has [`WRITTEN_COLUMNS`] and the settings' frame columns. Its rows are in order of frame and bead.
#[pyfunction]
pub fn write_trace(
    py: Python,
    tracker: &Tracker,
    settings: &RunSettings,
    table: &Array,
    verdicts: Vec<Verdict>,
) -> Outcome {
    let settings = &settings.0;
    let path = settings.trace.as_ref().ok_or_else(|| Failure::of_input("the trace needs a path"))?;
    let parse = |(status, reasons): &Verdict| Ok((status.parse::<Status>()?, reasons.parse::<Reasons>()?));
    let verdicts: Vec<_> = verdicts.iter().map(parse).collect::<beadvox::Result<_>>()?;
    let columns = WRITTEN_COLUMNS + settings.frame_columns.len();
    ensure!(table.shape.get(1) == Some(&columns), "the table must have {columns} columns");
    let rows: Vec<&[f64]> = table.values()?.chunks_exact(columns).collect();
    ensure!(rows.iter().all(|row| (row[2] as usize) < verdicts.len()), "a row has no status");
    let localization = |row: &&[f64]| {
        let (status, reasons) = verdicts[row[2] as usize];
        let mut found = Localization::new(row[1] as u32, [row[3], row[4], row[5]], status);
        found.reasons = reasons;
        [found.quality, found.error_px, found.error_z, found.z_mismatch] =
            [6, 7, 8, 9].map(|column| row[column] as f32);
        found
    };
    let trusted_position = |row: &&[f64]| {
        let found = localization(row);
        let position = [0, 1, 2].map(|axis| if found.trusted()[axis] { row[3 + axis] } else { f64::NAN });
        (row[0] as u64, found.bead, position)
    };
    py.detach(|| {
        let of_references = rows.iter().filter(|row| settings.references.contains(&(row[1] as u32)));
        let drift = drift_by_frame(of_references.map(trusted_position))?;
        let mut trace = TraceWriter::create(path, &settings.trace_settings(&lock(&tracker.tracker), &[]))?;
        let mut unflushed_rows = 0;
        for of_frame in rows.chunk_by(|a, b| a[0] == b[0]) {
            let frame = of_frame[0][0] as u64;
            let found: Vec<_> = of_frame.iter().map(localization).collect();
            trace.push_with_values(
                frame,
                &found,
                drift.get(&frame).copied(),
                &of_frame[0][WRITTEN_COLUMNS..],
            );
            unflushed_rows += found.len();
            if unflushed_rows >= ROWS_PER_STEP {
                unflushed_rows = 0;
                trace.flush()?;
                check_signals()?;
            }
        }
        Ok(trace.finish()?)
    })
}
