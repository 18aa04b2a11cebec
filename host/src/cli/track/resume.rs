//! The state in which a run starts: afresh, or where earlier traces ended.

use std::path::{Path, PathBuf};

use beadvox::io::{TraceReader, TraceRow, TraceSettings};
use beadvox::tracking::{BeadSet, Drift, Localization};

use crate::Outcome;
use crate::allan::trusted;
use crate::console::{fail, file_name, note, warn};
use crate::setup::Setup;

/// The drift of the reference beads.
pub struct References {
    /// Their places within a frame.
    places: Vec<usize>,
    drift: Drift,
}

impl References {
    /// The drift in the next frame, if there are references.
    pub fn update(&mut self, frame: &[Localization]) -> beadvox::Result<Option<[f64; 3]>> {
        let positions: Vec<_> = self.places.iter().map(|&place| trusted(&frame[place], None)).collect();
        (!positions.is_empty()).then(|| self.drift.update(&positions)).transpose()
    }
}

/// Whether `given` is the `stored` file. If that has been moved, its name must do.
pub fn is_same_file(stored: &Path, given: &Path) -> bool {
    same_file::is_same_file(stored, given).unwrap_or_else(|_| stored.file_name() == given.file_name())
}

/// Refuses to go on from a trace whose numbers mean something else.
fn check_settings(trace: &Path, now: &TraceSettings) -> Outcome {
    let path = TraceSettings::path_beside(trace);
    if !path.exists() {
        warn(format_args!("{} is missing; make sure that the settings are the same", path.display()));
        return Ok(());
    }
    let then = TraceSettings::read(&path)?;
    let same_file = |then: &Option<PathBuf>, now: &Option<PathBuf>| match (then, now) {
        (Some(then), Some(now)) => is_same_file(then, now),
        _ => then == now,
    };
    let places = |settings: &TraceSettings| -> Vec<_> {
        settings.rois.iter().map(|roi| (roi.bead, roi.left, roi.top)).collect()
    };
    let tracker = then.tracker.entries().into_iter().zip(now.tracker.entries());
    let tracker = tracker.map(|(then, now)| (then.0, then == now || then.0 == "gpu_path"));
    let others = [
        ("raw_layout", then.raw_layout == now.raw_layout),
        ("signed_bytes", then.signed_bytes == now.signed_bytes),
        ("dark", same_file(&then.dark, &now.dark)),
        ("offset", same_file(&then.offset, &now.offset)),
        ("gain", same_file(&then.gain, &now.gain)),
        ("z_table", same_file(&then.z_table, &now.z_table)),
        ("z_table_bead", then.z_table_bead == now.z_table_bead),
        ("z_unit", then.z_unit == now.z_unit),
        ("focal_shift", then.focal_shift == now.focal_shift),
        ("follow", then.follow == now.follow),
        ("refind_every_frames", then.refind_every_frames == now.refind_every_frames),
        ("references", then.references == now.references),
        ("rois", places(&then) == places(now)),
    ];
    let changed: Vec<_> = tracker.chain(others).filter(|&(_, same)| !same).map(|(name, _)| name).collect();
    if !changed.is_empty() {
        fail!(
            "{} was made with other settings ({}); give --settings {}, and no option that changes them",
            trace.display(),
            changed.join(", "),
            path.display()
        );
    }
    if file_name(then.recording.as_ref()) != file_name(now.recording.as_ref()) {
        warn(format_args!("{} is a trace of {}, not of {}", trace.display(), then.recording, now.recording));
    }
    Ok(())
}

/// Replays the `earlier` traces, and moves the chosen frames to after their last whole one.
pub fn start(setup: &mut Setup, earlier: &[PathBuf]) -> Outcome<(BeadSet, References)> {
    let (rois, settings) = (setup.listed_rois(), &setup.settings);
    let mut beads = BeadSet::new(&settings.tracker);
    rois.iter().try_for_each(|roi| beads.add(roi.roi()).map(drop))?;
    let places = settings.references.iter().map(|&bead| setup.place_of(bead));
    let mut references =
        References { places: places.collect(), drift: Drift::new(settings.references.len()) };

    let mut next_frame = None;
    for path in earlier {
        let (trace, mut rows) = (TraceReader::open(path)?, Vec::new());
        check_settings(path, settings)?;
        for row in trace {
            let TraceRow { frame, localization, .. } = row?;
            let (due_frame, due_bead) = (*next_frame.get_or_insert(frame), rois[rows.len()].bead);
            if (frame, localization.bead) != (due_frame, due_bead) {
                fail!(
                    "{} has bead {} of frame {frame} where bead {due_bead} of frame {due_frame} is due; give the same ROIs, and the traces in order",
                    path.display(),
                    localization.bead
                );
            }
            rows.push(localization);
            if rows.len() == rois.len() {
                references.update(&rows)?;
                beads.follow(&mut rows);
                rows.clear();
                next_frame = Some(frame.saturating_add(1));
            }
        }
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
    Ok((beads, references))
}
