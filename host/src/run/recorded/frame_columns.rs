//! The values that a trace has for each frame: those of the user's table, and the time.

use super::Setup;
use super::setup::warn_about;
use crate::io::{FrameValues, Recording};
use crate::run::Warn;
use crate::warning::counted;
use crate::{Result, Warning, WarningKind};

const TIME_COLUMN: &str = "time_s";
/// Time stamps are even if each is within this share of a frame from an even pace. One missing frame puts some off by half.
const EVEN_WITHIN_FRAMES: f64 = 1.0 / 3.0;

/// Reads the table that the settings name, and enters the columns there.
///
/// The time is the table's; or else from the given frame rate, unless the recording's time stamps are uneven; or else those.
pub(super) fn choose(setup: &mut Setup, warn: Warn) -> Result<Option<FrameValues>> {
    let Setup { recording, settings, .. } = setup;
    let mut table = None;
    if let Some(path) = &settings.frame_values {
        let read =
            FrameValues::read(path)?.fitted_to(recording).map_err(|error| error.context(path.display()))?;
        warn_about(path, table.insert(read).warnings(), warn);
    }
    settings.frame_columns = table.as_ref().map_or(Vec::new(), |table| table.names().into());
    if settings.frame_columns.iter().any(|name| name == TIME_COLUMN) {
        settings.frame_rate_hz = None;
    } else if let Some(times_s) = recording.frame_times_s()
        && (settings.frame_rate_hz.is_none() || !are_even(recording, times_s))
    {
        if settings.frame_rate_hz.take().is_some() {
            let message = format!(
                "{} has uneven time stamps, so they give time_s, and not the frame rate",
                settings.recording
            );
            warn(Warning::new(WarningKind::OddFile, message));
        }
        settings.frame_columns.push(TIME_COLUMN.into());
        setup.uses_time_stamps = true;
    }
    Ok(table)
}

fn are_even(recording: &Recording, times_s: &[f64]) -> bool {
    let frames_to = |index: usize| (recording.frame_number(index) - recording.frame_number(0)) as f64;
    let last = times_s.len() - 1;
    let interval_s = (times_s[last] - times_s[0]) / frames_to(last);
    (0..last).all(|index| {
        ((times_s[index] - times_s[0]) / interval_s - frames_to(index)).abs() < EVEN_WITHIN_FRAMES
    })
}

/// Warns if the table is not that of the recording's frames.
pub(super) fn check_table(setup: &Setup, table: &FrameValues, warn: Warn) {
    let Setup { recording, settings, frames, .. } = setup;
    let Some(path) = &settings.frame_values else { return };
    let mut warn =
        |problem| warn(Warning::new(WarningKind::OddFile, format!("{} {problem}", path.display())));
    let chosen =
        (frames.start..frames.start + setup.frame_count()).map(|index| recording.frame_number(index));
    let mut lacking = chosen.filter(|&frame| table.of(frame).is_none());
    if let Some(first) = lacking.next() {
        let frames = counted(1 + lacking.count(), "frame");
        warn(format!("has no row for {frames}, first for frame {first}; frames count from 0"));
    }
    let count = recording.frame_count();
    if let Some(last) = table.frames().last().filter(|&&last| last >= recording.frame_number(count)) {
        warn(format!("goes on to frame {last}, but the recording has {}", counted(count, "frame")));
    }
}
