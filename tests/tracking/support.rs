//! Backends, test data and small statistics.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use beadvox::Device;
use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{Frames, Localization, Pixel, Roi, Settings, Tracker, ZTable, ZTableBuilder};

/// Runs each function, which takes a `&Device`, as a test on the listed backends.
macro_rules! on_devices {
    ([$($backend:ident),+] $tests:tt) => { $($crate::support::on_devices!(@$backend $tests);)+ };
    (@cpu ($($test:ident),+ $(,)?)) => {
        mod cpu { $(#[test] fn $test() { super::$test(&beadvox::Device::cpu()) })+ }
    };
    (@emulated ($($test:ident),+ $(,)?)) => {
        mod emulated { $(#[test] fn $test() { super::$test(&beadvox::Device::emulated()) })+ }
    };
    (@cuda ($($test:ident),+ $(,)?)) => {
        mod cuda { $(#[test] #[ignore = "needs a GPU"] fn $test() { super::$test(&$crate::support::cuda()) })+ }
    };
}
pub(crate) use on_devices;

pub fn cuda() -> Device {
    Device::open(beadvox::DeviceChoice::Cuda(0)).unwrap()
}

/// `full`, or `emulated` on the emulator, which is a thousand times slower than the CPU backend.
pub fn how_many(device: &Device, full: usize, emulated: usize) -> usize {
    if device.name().contains("emulated") { emulated.min(full) } else { full }
}

fn folder(variable: &str, default: &str) -> PathBuf {
    std::env::var_os(variable)
        .map_or_else(|| Path::new(env!("CARGO_MANIFEST_DIR")).join(default), PathBuf::from)
}

pub fn own_data() -> PathBuf {
    folder("BEADVOX_TEST_DATA", "tests/data").join("tracking")
}

pub fn shared_data() -> PathBuf {
    folder("BEADVOX_SHARED", "../shared").join("tracking/data")
}

pub type Row = HashMap<String, String>;

pub fn read_csv(path: &Path) -> Vec<Row> {
    let text = std::fs::read_to_string(path).unwrap();
    let mut lines = text.lines().map(|line| line.split(',').map(String::from));
    let names: Vec<_> = lines.next().unwrap().collect();
    lines.map(|values| names.iter().cloned().zip(values).collect()).collect()
}

pub fn number(row: &Row, name: &str) -> f64 {
    row[name].parse().unwrap()
}

/// A little-endian NPY file in C order.
pub struct Npy {
    header: String,
    data: Vec<u8>,
}

impl Npy {
    pub fn read(path: &Path) -> Self {
        let bytes = std::fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let start = 10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]));
        Self { header: String::from_utf8_lossy(&bytes[10..start]).into(), data: bytes[start..].to_vec() }
    }

    pub fn values(&self) -> Vec<f32> {
        match () {
            () if self.header.contains("u1") => self.data.iter().map(|&value| value.into()).collect(),
            () if self.header.contains("u2") => self.typed::<u16>().into_iter().map(f32::from).collect(),
            () => self.typed(),
        }
    }

    fn typed<P: Pixel>(&self) -> Vec<P> {
        bytemuck::pod_collect_to_vec(&self.data)
    }

    /// Tracks the first `rois` images in their own pixel type.
    pub fn track(&self, tracker: &mut Tracker, rois: usize) -> Vec<Localization> {
        let len = rois * tracker.settings().roi_width() * tracker.settings().roi_height();
        match () {
            () if self.header.contains("u1") => tracker.track_rois(&self.data[..len]),
            () if self.header.contains("u2") => tracker.track_rois(&self.typed::<u16>()[..len]),
            () => tracker.track_rois(&self.typed::<f32>()[..len]),
        }
        .unwrap()
    }
}

/// A table from one image for each plane, at the positions 0, 1, 2 and so on.
pub fn table_from_stack<P: Pixel>(settings: &Settings, stack: &[P]) -> ZTable {
    let (width, height) = (settings.roi_width(), settings.roi_height());
    let mut builder = ZTableBuilder::new(&Device::cpu(), settings).unwrap().without_images();
    for (plane, image) in stack.chunks(width * height).enumerate() {
        builder.add(&Frames::new(image, width, height).unwrap(), &[Roi::new(0, 0)], plane as f64).unwrap();
    }
    builder.finish().unwrap()
}

pub fn track<P: Pixel>(device: &Device, settings: &Settings, pixels: &[P]) -> Vec<Localization> {
    Tracker::new(device, settings).unwrap().track_rois(pixels).unwrap()
}

pub fn track_frames(tracker: &mut Tracker, frames: &Frames, rois: &[Roi]) -> Vec<Localization> {
    let mut results = Vec::new();
    tracker.track_frames(frames, rois, &mut results).unwrap();
    results
}

/// A square ROI with a clear bead at `position`.
pub fn one_bead(size: usize, position: [f64; 3]) -> Scene {
    Scene::new(size, size).unwrap().with_bead(BeadShape::dark(1.8), position)
}

/// `count` ROIs with a clear bead near the middle of each.
pub fn bead_stack<P: Pixel>(width: usize, height: usize, count: usize, level: f64) -> Vec<P> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    let image = |seed| {
        let [x, y] = [width, height].map(|size| size as f64 / 2.0 - 2.0 + 3.0 * random.f64());
        let shape = BeadShape::dark(1.2 + width.min(height) as f64 / 64.0);
        Scene::new(width, height).unwrap().with_bead(shape, [x, y, 2.5]).render::<P>(level, seed)
    };
    (0..count as u64).flat_map(image).collect()
}

pub fn rms(errors: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) =
        errors.into_iter().fold((0.0, 0.0), |(sum, count), error| (sum + error * error, count + 1.0));
    (sum / count).sqrt()
}

/// The largest magnitude. It is NaN if any value is, or if there is none, so that a comparison fails.
pub fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(f64::abs).max_by(f64::total_cmp).unwrap_or(f64::NAN)
}

/// Both NaN counts as agreement.
#[track_caller]
pub fn assert_agree(got: &[Localization], wanted: &[Localization], tolerance: f64) {
    assert_eq!(got.len(), wanted.len());
    for (index, (a, b)) in got.iter().zip(wanted).enumerate() {
        let close = |a: f64, b: f64| (a - b).abs() <= tolerance || (a.is_nan() && b.is_nan());
        assert!(
            close(a.x, b.x) && close(a.y, b.y) && close(a.z, b.z) && a.status == b.status,
            "ROI {index}:\n{a:?}\n{b:?}"
        );
    }
}

#[track_caller]
pub fn assert_fails(result: beadvox::Result<impl std::fmt::Debug>, kind: beadvox::ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "expected {kind:?} `{words}`: {error:?}"
    );
}
