//! Reading a trace that may be in several parts.

use std::path::{Path, PathBuf};

use beadvox::io::{TraceReader, TraceRow, TraceSettings};
use beadvox::run::recorded::provenance;
use beadvox::tracking::Status;

use super::by_bead::RowsByBead;
use super::clock::{Clock, Pauses};
use crate::cli::Outcome;
use crate::cli::console::{fail, listed, warn, warn_about};

pub struct Trace {
    /// x, y and z, and then those in nanometres if there are any.
    pub rows: RowsByBead,
    pub has_nanometres: bool,
    pub frame_interval_s: Option<f64>,
    pub pauses: Pauses,
}

/// Refuses parts whose numbers mean different things.
fn check_settings(traces: &[PathBuf]) -> Outcome {
    let mut first = None;
    for trace in traces {
        let Some(settings) = provenance::settings_of(trace, &mut warn)? else { continue };
        let (first_trace, first_settings) = first.get_or_insert_with(|| (trace, settings.clone()));
        if let Some(changed) = provenance::differences(first_settings, &settings) {
            fail!(
                "{} was made with other settings than {} ({changed}), so they are not parts of one trace",
                trace.display(),
                first_trace.display()
            );
        }
        provenance::check_recording(trace, &settings, first_settings, &mut warn)?;
    }
    Ok(())
}

/// Rows count if they have no problems but the `allowed` ones, or by default as far as they are trusted. What does not fit in
/// memory is kept in `scratch_folder`.
pub fn read(parts: &[PathBuf], allowed: Option<Status>, scratch_folder: PathBuf) -> Outcome<Trace> {
    if parts.len() > 1 {
        check_settings(parts)?;
    }
    let mut rows = RowsByBead::new(scratch_folder);
    let mut clock = Clock::default();
    let mut columns = None;
    for (part, path) in parts.iter().enumerate() {
        let mut reader = TraceReader::open(path)?;
        for row in &mut reader {
            let TraceRow { frame, localization, corrected, position_nm, corrected_nm, time_s, .. } = row?;
            let in_nanometres = if corrected.is_some() { corrected_nm } else { position_nm };
            let (is_corrected, has_nanometres) =
                *columns.get_or_insert((corrected.is_some(), in_nanometres.is_some()));
            if is_corrected != corrected.is_some() || has_nanometres != in_nanometres.is_some() {
                let kind =
                    if is_corrected == corrected.is_some() { "columns in nm" } else { "corrected columns" };
                let names = listed(parts.iter().map(|part| part.display()));
                fail!("only some of {names} have {kind}, so they are not parts of one trace");
            }
            join_part(&mut rows, part, path, frame, localization.bead)?;
            let counts =
                allowed.map_or(localization.trusted(), |allowed| [localization.status.is_within(allowed); 3]);
            let position = corrected.unwrap_or([localization.x, localization.y, localization.z]);
            let values = [position, in_nanometres.unwrap_or_default()];
            rows.push(
                localization.bead,
                frame,
                counts,
                values[..if has_nanometres { 2 } else { 1 }].as_flattened(),
            )?;
            if let Some(time_s) = time_s.filter(|time_s| time_s.is_finite()) {
                clock.tick(frame, time_s);
            }
        }
        warn_about(path, reader.warnings());
        let had_references =
            || TraceSettings::of_trace(path).ok().flatten().is_some_and(|it| !it.references.is_empty());
        if columns.is_some_and(|(is_corrected, _)| !is_corrected) && had_references() {
            warn(format_args!(
                "{} no longer has its corrected columns, so the drift is in the result",
                path.display()
            ));
        }
    }
    let has_nanometres = columns.is_some_and(|(_, has_nanometres)| has_nanometres);
    let (frame_interval_s, pauses) = clock.pace().unzip();
    Ok(Trace { rows, has_nanometres, frame_interval_s, pauses: pauses.unwrap_or_default() })
}

/// Checks a bead's first row in a part. The part before may end within a frame, which this one then repeats.
fn join_part(rows: &mut RowsByBead, part: usize, path: &Path, frame: u64, bead: u32) -> Outcome {
    let known = rows.bead(bead);
    match known.last_frame().filter(|_| known.part != Some(part)) {
        Some(last) if last == frame => known.take_back_last_row(),
        Some(last) if last > frame => fail!(
            "{} starts at frame {frame}, but bead {bead} has reached frame {last}; give the parts in order, without overlap",
            path.display()
        ),
        _ => {}
    }
    known.part = Some(part);
    Ok(())
}
