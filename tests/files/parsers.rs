//! Puts one file through every parser. The fuzzer in `fuzz/` uses this too.

use std::path::Path;

use beadvox::io::{
    FrameValues, Recording, RoiList, StagePositions, TraceReader, TraceSettings, VolumeFile, ZTableFile,
};
use beadvox::tracking::{Preset, Settings};
use beadvox::{Device, Result};

/// Compression lets a small file hold this many voxels honestly; reading more would only take time.
const MOST_VOXELS: usize = 1 << 20;

/// Returns the number of parsers that accept the file. Every refusal must name it.
pub fn parse_in_every_way(path: &Path) -> usize {
    let device = Device::cpu().with_threads(1).unwrap();
    let volume = |file: VolumeFile| match file.shape().iter().product::<usize>() {
        ..MOST_VOXELS => file.read::<f32>(&device).map(drop),
        _ => Ok(()),
    };
    let frames = |mut recording: Recording| -> Result<()> {
        let frame_bytes = recording.layout().frame_bytes();
        if frame_bytes.saturating_mul(recording.frame_count()) < MOST_VOXELS && frame_bytes < MOST_VOXELS {
            let (mut buffer, mut total) = (vec![0; 2 * frame_bytes], 0);
            while let count @ 1.. = recording.read(&mut buffer)? {
                total += count;
            }
            assert_eq!(total, recording.frame_count());
        }
        Ok(())
    };
    let outcomes = [
        VolumeFile::open(path).and_then(volume),
        Recording::open_selected(path, Default::default(), &device).and_then(frames),
        RoiList::read(path, Some([16, 16]), None).map(|list| assert!(!list.rois.is_empty())),
        StagePositions::read(path)
            .map(|stage| assert!(stage.positions.iter().all(|position| position.is_finite()))),
        TraceSettings::read(path).map(drop),
        TraceReader::open(path).and_then(|mut rows| rows.try_for_each(|row| row.map(drop))),
        FrameValues::read(path).map(|table| assert!(table.of(table.frames()[0]).is_some())),
        ZTableFile::read(path).map(drop),
        ZTableFile::import_radialzlut(path, &Settings::new(16, 16).with_preset(Preset::Qtrk), None).map(drop),
    ];
    for error in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
        assert!(error.to_string().starts_with(&path.display().to_string()), "{error}");
    }
    outcomes.iter().flatten().count()
}
