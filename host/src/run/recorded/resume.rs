//! Going on where earlier traces ended.

use std::path::{Path, PathBuf};

use super::setup::warn_about;
use super::{Setup, provenance};
use crate::error::{ensure, error};
use crate::io::{TraceReader, TraceRow, TraceSettings};
use crate::run::Warn;
use crate::run::beads::{Follower, References};
use crate::tracking::{Localization, LostBeadSearch, Roi, distance_px};
use crate::{Result, Warning, WarningKind};

/// A trace's row and the same frame tracked again agree within this, whatever the device and the version.
const SAME_ROW_PX: f64 = 0.1;

/// The last whole frame of the earlier traces.
struct LastFrame<'a> {
    trace: &'a Path,
    index: usize,
    rois: Vec<Roi>,
    rows: Vec<Localization>,
}

/// Brings the beads and the drift to where the `earlier` traces end, and moves the chosen frames to after that.
pub(super) fn replay(
    earlier: &[PathBuf],
    setup: &mut Setup,
    follower: &mut Follower,
    references: &mut References,
    warn: Warn,
) -> Result<()> {
    let beads = setup.beads();
    // The indices of the frames that the traces hold.
    let mut frames: Option<std::ops::Range<usize>> = None;
    let mut last = None;
    for path in earlier {
        let mut trace = TraceReader::open(path)?;
        check_settings(path, &setup.settings, warn)?;
        let mut rows = Vec::new();
        for row in &mut trace {
            let TraceRow { frame, localization, .. } = row?;
            let index = setup.recording.index_of_frame(frame);
            let frames = frames.get_or_insert(index..index);
            let (due_frame, due_bead) = (setup.recording.frame_number(frames.end), beads[rows.len()]);
            ensure!(
                (frame, localization.bead) == (due_frame, due_bead),
                Mismatch,
                "{} has bead {} of frame {frame} where bead {due_bead} of frame {due_frame} is due; give the same ROIs, and the traces in order",
                path.display(),
                localization.bead
            );
            rows.push(localization);
            if rows.len() == beads.len() {
                references.update(frame, &rows, warn)?;
                let rois = follower.beads.rois().to_vec();
                follower.beads.replay(&mut rows);
                last = Some(LastFrame { trace: path, index, rois, rows: std::mem::take(&mut rows) });
                frames.end = index.saturating_add(1);
            }
        }
        warn_about(path, trace.warnings(), warn);
    }

    let Some(frames) = frames else {
        let TraceSettings { follow, references, .. } = &setup.settings;
        if setup.frames.start > 0 && (*follow || !references.is_empty()) {
            let first = setup.recording.frame_number(setup.frames.start);
            let message = format!("the ROIs and the drift start afresh in frame {first}");
            warn(Warning::new(WarningKind::StartsAfresh, message));
        }
        return Ok(());
    };
    ensure!(
        frames.end < setup.frames.end.min(setup.recording.frame_count()),
        InvalidSetting,
        "the trace would go on at frame {}, but there is no such frame among those chosen",
        setup.recording.frame_number(frames.end)
    );
    setup.frames.start = frames.end;
    if setup.settings.refind_every_frames.is_some() {
        let rois = setup.rois();
        follower.search = Some(setup.with_frame(frames.start, |frame| LostBeadSearch::new(frame, &rois))?);
    }
    last.map_or(Ok(()), |last| track_again(&last, setup, follower))
}

/// Refuses to go on from a trace whose numbers mean something else.
fn check_settings(trace: &Path, now: &TraceSettings, warn: Warn) -> Result<()> {
    let Some(then) = provenance::settings_of(trace, warn)? else { return Ok(()) };
    if let Some(changed) = provenance::differences(&then, now) {
        return Err(error!(
            Mismatch,
            "{} was made with other settings ({changed}); use those of {} unchanged, and the same files",
            trace.display(),
            TraceSettings::path_beside(trace).display()
        ));
    }
    provenance::check_recording(trace, &then, now, warn)
}

/// The last frame shows what a trace does not hold: which ROIs have neighbours in view. It also shows whether this is the
/// trace's recording, where the first frame cannot, since it is blank or its checksum is not stored.
fn track_again(last: &LastFrame, setup: &mut Setup, follower: &mut Follower) -> Result<()> {
    let mut seen = Vec::new();
    setup.with_frame(last.index, |frame| follower.tracker.track_frames(frame, &last.rois, &mut seen))?;
    let pairs = last.rows.iter().zip(&seen).filter(|(stored, seen)| stored.trusted()[0] && seen.trusted()[0]);
    let misses_px: Vec<_> =
        pairs.map(|(stored, seen)| distance_px([stored.x, stored.y], [seen.x, seen.y])).collect();
    ensure!(
        2 * misses_px.iter().filter(|&&miss_px| miss_px > SAME_ROW_PX).count() <= misses_px.len(),
        Mismatch,
        "{} is not a trace of {}: in frame {} the beads are elsewhere",
        last.trace.display(),
        setup.settings.recording,
        setup.recording.frame_number(last.index)
    );
    follower.beads.note_neighbours(&seen);
    Ok(())
}
