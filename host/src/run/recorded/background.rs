//! Learning the camera's background from a recording, before its first row.

use super::Setup;
use crate::Result;
use crate::tracking::{BackgroundLearner, BeadSet, Method, Tracker, ZTable};

/// The table without backgrounds that are those of other frames.
pub(super) fn usable(table: ZTable, setup: &Setup) -> ZTable {
    let frame_size = [setup.recording.layout().width(), setup.recording.layout().height()];
    let fits = table.backgrounds().iter().flatten().all(|own| own.frame_size == frame_size);
    if fits { table } else { table.without_backgrounds() }
}

/// The table with what `tracker` learns from the frames that the settings name. `beads` are as in the first of those.
pub(super) fn learn(
    table: ZTable,
    tracker: &Tracker,
    mut beads: BeadSet,
    setup: &mut Setup,
) -> Result<ZTable> {
    let fits_images =
        tracker.settings().fit_images && tracker.settings().method == Method::Qi && table.has_images();
    let Some([first, end]) = setup.settings.background_frames.filter(|_| fits_images) else {
        return Ok(table);
    };
    let (mut learner, span) = (BackgroundLearner::new(tracker, &table)?, end.saturating_sub(first));
    let count = span.min(BackgroundLearner::FRAMES);
    for frame in (0..count).map(|index| first + (index as u128 * span as u128 / count as u128) as usize) {
        // A frame that cannot be read is left for the run to report, if it gets there.
        let added = setup.with_frame(frame, |frames| Ok(learner.add(frames, beads.rois()))).ok();
        if let Some(mut rows) = added.transpose()? {
            beads.follow(&mut rows);
        }
    }
    learner.finish()
}
