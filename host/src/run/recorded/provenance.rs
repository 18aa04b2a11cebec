//! Whether two traces were made alike and from one recording, so that one may continue the other.

use std::path::Path;

use super::Setup;
use crate::error::ensure;
use crate::io::{TraceSettings, checksum_of_bytes, checksum_of_file};
use crate::run::Warn;
use crate::{Result, Warning, WarningKind};

/// The name of the recording's checksum in the settings.
const RECORDING: &str = "recording";

/// Enters the checksums of the files as they now are, and warns of those that had others.
pub(super) fn refresh_checksums(settings: &mut TraceSettings, warn: Warn) -> Result<()> {
    let mut checksums = std::collections::BTreeMap::new();
    for (name, path) in settings.files().into_iter().filter_map(|(name, path)| Some((name, path?))) {
        let checksum = checksum_of_file(path)?;
        if settings.checksums.get(name).is_some_and(|stored| *stored != checksum) {
            let message = format!("{} has changed since the settings were stored", path.display());
            warn(Warning::new(WarningKind::ChangedFile, message));
        }
        checksums.insert(name.into(), checksum);
    }
    checksums.extend(settings.checksums.remove_entry(RECORDING));
    settings.checksums = checksums;
    Ok(())
}

/// Forgets the focal shift of the settings if their table has been built again since.
pub(crate) fn forget_replaced_table(settings: &mut TraceSettings) -> Result<()> {
    let stored = settings.z_table.as_ref().zip(settings.checksums.get("z_table"));
    if stored.map_or(Ok(false), |(path, then)| checksum_of_file(path).map(|now| now != *then))? {
        settings.focal_shift = None;
    }
    Ok(())
}

/// A recording is known by the pixels of its first frame. So it may be renamed, converted, or completed after a cut.
pub(super) fn enter_recording(setup: &mut Setup) {
    // A damaged first frame need not keep later ones from being tracked.
    let checksum = setup.with_frame(0, |frame| frame.host_bytes().map(checksum_of_bytes)).ok();
    if setup.settings.checksums.remove(RECORDING) != checksum {
        setup.settings.background_frames = None;
    }
    setup.settings.checksums.extend(checksum.map(|checksum| (RECORDING.into(), checksum)));
}

/// Whether `given` is the `stored` file, for want of a checksum. If that has been moved, its name must do.
pub(crate) fn is_same_file(stored: &Path, given: &Path) -> bool {
    same_file::is_same_file(stored, given).unwrap_or_else(|_| stored.file_name() == given.file_name())
}

/// The settings inside a trace or beside it. If there are none, it warns.
pub(crate) fn settings_of(trace: &Path, warn: Warn) -> Result<Option<TraceSettings>> {
    let settings = TraceSettings::of_trace(trace)?;
    if settings.is_none() {
        let path = TraceSettings::path_beside(trace);
        let message = format!("{} is missing; make sure that the settings are the same", path.display());
        warn(Warning::new(WarningKind::OddFile, message));
    }
    Ok(settings)
}

/// Fails if `trace`, with the settings `then`, is of another recording than `now`. Where one has no checksum, as up to
/// beadvox 0.2.0, another name draws a warning.
pub(crate) fn check_recording(
    trace: &Path,
    then: &TraceSettings,
    now: &TraceSettings,
    warn: Warn,
) -> Result<()> {
    let message = format!("{} is a trace of {}, not of {}", trace.display(), then.recording, now.recording);
    match then.checksums.get(RECORDING).zip(now.checksums.get(RECORDING)) {
        Some((then, now)) => ensure!(then == now, Mismatch, "{message}: their first frames differ"),
        None if Path::new(&then.recording).file_name() != Path::new(&now.recording).file_name() => {
            warn(Warning::new(WarningKind::ChangedFile, message));
        }
        None => {}
    }
    Ok(())
}

/// Lists the settings that give the numbers of two traces different meanings, if there are any.
pub(crate) fn differences(then: &TraceSettings, now: &TraceSettings) -> Option<String> {
    let tracker = then.tracker.entries().into_iter().zip(now.tracker.entries());
    let tracker = tracker.map(|(then, now)| (then.0, then == now || then.0 == "gpu_path"));
    let files = then.files().into_iter().zip(now.files()).map(|((name, then_path), (_, now_path))| {
        let checksums = then.checksums.get(name).zip(now.checksums.get(name));
        let is_same = match (then_path.zip(now_path), checksums) {
            (Some(_), Some((then, now))) => then == now,
            (Some((then, now)), None) => is_same_file(then, now),
            (None, _) => then_path == now_path,
        };
        (name, is_same)
    });
    let places = |settings: &TraceSettings| -> Vec<_> {
        settings.rois.iter().map(|roi| (roi.bead, roi.left, roi.top)).collect()
    };
    let others = [
        ("raw_layout", then.raw_layout == now.raw_layout),
        ("signed_bytes", then.signed_bytes == now.signed_bytes),
        ("selection", then.selection == now.selection),
        ("z_table_bead", then.z_table_bead == now.z_table_bead),
        ("z_unit", then.z_unit == now.z_unit),
        ("focal_shift", then.focal_shift == now.focal_shift),
        // A scale that only one of them has adds columns, and changes none.
        ("pixel_size_nm", then.pixel_size_nm.zip(now.pixel_size_nm).is_none_or(|(then, now)| then == now)),
        ("frame_rate_hz", then.frame_rate_hz.zip(now.frame_rate_hz).is_none_or(|(then, now)| then == now)),
        ("learn_background", then.background_frames == now.background_frames),
        ("follow", then.follow == now.follow),
        ("refind_every_frames", then.refind_every_frames == now.refind_every_frames),
        ("references", then.references == now.references),
        ("rois", places(then) == places(now)),
    ];
    let changed = tracker.chain(files).chain(others).filter(|&(_, same)| !same);
    Some(changed.map(|(name, _)| name).collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())
}
