//! Reading a trace that may be in several parts.

use std::path::{Path, PathBuf};

use beadvox::io::{TraceReader, TraceRow};
use beadvox::run::recorded::provenance;
use beadvox::tracking::Status;

use super::by_bead::RowsByBead;
use crate::cli::Outcome;
use crate::cli::console::{fail, listed, warn, warn_about};

/// Time stamps are uneven if a step is off their mean by more than this share.
const UNEVEN_SHARE: f64 = 0.5;

pub struct Trace {
    /// x, y and z, and then those in nanometres if there are any.
    pub rows: RowsByBead,
    pub has_nanometres: bool,
    pub frame_interval_s: Option<f64>,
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
    }
    let has_nanometres = columns.is_some_and(|(_, has_nanometres)| has_nanometres);
    Ok(Trace { rows, has_nanometres, frame_interval_s: clock.frame_interval_s() })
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

/// The time between frames, from their stamps.
#[derive(Default)]
struct Clock {
    /// The earliest and the latest frame, each with its time.
    span: Option<[(u64, f64); 2]>,
    /// The shortest and the longest time from a frame to the next.
    steps_s: Option<[f64; 2]>,
}

impl Clock {
    fn tick(&mut self, frame: u64, time_s: f64) {
        let [first, last] = self.span.get_or_insert([(frame, time_s); 2]);
        if frame < first.0 {
            *first = (frame, time_s);
        } else if frame > last.0 {
            let step_s = (time_s - last.1) / (frame - last.0) as f64;
            let [shortest, longest] = self.steps_s.unwrap_or([step_s; 2]);
            self.steps_s = Some([shortest.min(step_s), longest.max(step_s)]);
            *last = (frame, time_s);
        }
    }

    /// The mean. It warns if the steps are far from that.
    fn frame_interval_s(&self) -> Option<f64> {
        let [first, last] = self.span?;
        let mean_s = (last.1 - first.1) / (last.0 - first.0) as f64;
        let is_uneven =
            |steps: &[f64; 2]| steps.iter().any(|step| (step - mean_s).abs() > UNEVEN_SHARE * mean_s);
        if let Some([shortest, longest]) =
            self.steps_s.filter(is_uneven).map(|steps| steps.map(|step| step as f32))
        {
            warn(format_args!(
                "the frames are {shortest} to {longest} s apart, but are taken to be evenly spaced"
            ));
        }
        Some(mean_s).filter(|&mean_s| mean_s > 0.0)
    }
}
