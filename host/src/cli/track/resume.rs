//! The state in which a run starts: afresh, or where earlier traces ended.

use std::path::{Path, PathBuf};

use beadvox::io::{TraceReader, TraceRow, TraceSettings};
use beadvox::tracking::BeadSet;

use super::following::Following;
use super::references::References;
use crate::console::{fail, note, warn, warn_about};
use crate::setup::Setup;
use crate::{Outcome, provenance};

/// Refuses to go on from a trace whose numbers mean something else.
fn check_settings(trace: &Path, now: &TraceSettings) -> Outcome {
    let Some(then) = provenance::settings_of(trace)? else { return Ok(()) };
    if let Some(changed) = provenance::differences(&then, now) {
        fail!(
            "{} was made with other settings ({changed}); give --settings {}, the same files, and no option that changes them",
            trace.display(),
            TraceSettings::path_beside(trace).display()
        );
    }
    provenance::warn_of_other_recording(trace, &then, now);
    Ok(())
}

/// Replays the `earlier` traces, and moves the chosen frames to after their last whole one.
pub fn start(setup: &mut Setup, earlier: &[PathBuf]) -> Outcome<(Following, References)> {
    let (rois, settings) = (setup.listed_rois(), &setup.settings);
    let mut beads = BeadSet::new(&settings.tracker);
    rois.iter().try_for_each(|roi| beads.add(roi.roi()).map(drop))?;
    let mut references = References::new(setup);

    let (mut origin_frame, mut next_frame) = (None, None);
    for path in earlier {
        let (mut trace, mut rows) = (TraceReader::open(path)?, Vec::new());
        check_settings(path, settings)?;
        for row in &mut trace {
            let TraceRow { frame, localization, .. } = row?;
            let (due_frame, due_bead) = (*next_frame.get_or_insert(frame), rois[rows.len()].bead);
            if (frame, localization.bead) != (due_frame, due_bead) {
                fail!(
                    "{} has bead {} of frame {frame} where bead {due_bead} of frame {due_frame} is due; give the same ROIs, and the traces in order",
                    path.display(),
                    localization.bead
                );
            }
            origin_frame.get_or_insert(frame as usize);
            rows.push(localization);
            if rows.len() == rois.len() {
                references.update(frame, &rows)?;
                beads.follow(&mut rows);
                rows.clear();
                next_frame = Some(frame.saturating_add(1));
            }
        }
        warn_about(path, trace.warnings());
    }

    match next_frame {
        Some(frame) if frame >= setup.frames.end.min(setup.recording.frame_count()) as u64 => {
            fail!("the trace would go on at frame {frame}, but there is no such frame among those chosen")
        }
        Some(frame) => {
            note(format_args!("Going on from frame {frame}."));
            setup.frames.start = frame as usize;
        }
        None if setup.frames.start > 0 && (settings.follow || !settings.references.is_empty()) => {
            warn(format_args!(
                "the ROIs and the drift start afresh in frame {}; to continue a trace, use --after",
                setup.frames.start
            ))
        }
        None => {}
    }
    let origin_frame = origin_frame.unwrap_or(setup.frames.start);
    Ok((Following::new(beads, setup, origin_frame)?, references))
}
