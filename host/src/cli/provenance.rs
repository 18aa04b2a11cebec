//! Whether two traces were made alike, so that one may continue the other.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use beadvox::io::TraceSettings;

use crate::Outcome;
use crate::console::{file_name, warn};

pub const Z_TABLE: &str = "z_table";

/// The files that shape a trace's numbers, by their names in the settings.
fn files(settings: &TraceSettings) -> [(&'static str, Option<&PathBuf>); 5] {
    let TraceSettings { dark, offset, gain, z_table, frame_values, .. } = settings;
    [("dark", dark), ("offset", offset), ("gain", gain), (Z_TABLE, z_table), ("frame_values", frame_values)]
        .map(|(name, path)| (name, path.as_ref()))
}

/// A CRC would not do: a Z table ends with its own, so that of the whole file is always the same.
pub fn checksum(path: &Path) -> Outcome<String> {
    let hash = || -> io::Result<_> {
        let (mut file, mut hasher) = (BufReader::new(File::open(path)?), twox_hash::XxHash64::default());
        while let bytes @ [_, ..] = file.fill_buf()? {
            hasher.write(bytes);
            let count = bytes.len();
            file.consume(count);
        }
        Ok(hasher.finish())
    };
    // A pipe could not be read again, and a device may never end.
    if path.exists() && !path.is_file() {
        return Err(format!("{} is not a plain file", path.display()).into());
    }
    Ok(format!("xxh64:{:016x}", hash().map_err(|cause| format!("{}: {cause}", path.display()))?))
}

/// Enters the checksums of the files as they now are.
pub fn record_checksums(settings: &mut TraceSettings) -> Outcome {
    let named = files(settings).into_iter().filter_map(|(name, path)| Some((name, path?)));
    let checksums = named.map(|(name, path)| Ok((name.into(), checksum(path)?)));
    settings.checksums = checksums.collect::<Outcome<_>>()?;
    Ok(())
}

/// Warns of calibration images that are taken over from the `stored` settings, but no longer have their content.
pub fn warn_of_changed_images(stored: &TraceSettings, now: &TraceSettings) -> Outcome {
    for ((name, stored_path), (_, path)) in files(stored).into_iter().zip(files(now)) {
        if let Some(path) = path.filter(|_| name != Z_TABLE && path == stored_path)
            && let Some(then) = stored.checksums.get(name)
            && *then != checksum(path)?
        {
            warn(format_args!("{} has changed since the settings were stored", path.display()));
        }
    }
    Ok(())
}

/// Warns if `trace`, with the settings `then`, is of a recording with another name.
pub fn warn_of_other_recording(trace: &Path, then: &TraceSettings, now: &TraceSettings) {
    if file_name(then.recording.as_ref()) != file_name(now.recording.as_ref()) {
        warn(format_args!("{} is a trace of {}, not of {}", trace.display(), then.recording, now.recording));
    }
}

/// Whether `given` is the `stored` file, for want of a checksum. If that has been moved, its name must do.
pub fn is_same_file(stored: &Path, given: &Path) -> bool {
    same_file::is_same_file(stored, given).unwrap_or_else(|_| stored.file_name() == given.file_name())
}

/// The settings inside a trace or beside it. If there are none, it warns.
pub fn settings_of(trace: &Path) -> Outcome<Option<TraceSettings>> {
    let settings = TraceSettings::of_trace(trace)?;
    if settings.is_none() {
        let path = TraceSettings::path_beside(trace);
        warn(format_args!("{} is missing; make sure that the settings are the same", path.display()));
    }
    Ok(settings)
}

/// Lists the settings that give the numbers of two traces different meanings, if there are any.
pub fn differences(then: &TraceSettings, now: &TraceSettings) -> Option<String> {
    let tracker = then.tracker.entries().into_iter().zip(now.tracker.entries());
    let tracker = tracker.map(|(then, now)| (then.0, then == now || then.0 == "gpu_path"));
    let files = files(then).into_iter().zip(files(now)).map(|((name, then_path), (_, now_path))| {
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
        ("follow", then.follow == now.follow),
        ("refind_every_frames", then.refind_every_frames == now.refind_every_frames),
        ("references", then.references == now.references),
        ("rois", places(then) == places(now)),
    ];
    let changed = tracker.chain(files).chain(others).filter(|&(_, same)| !same);
    Some(changed.map(|(name, _)| name).collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())
}
