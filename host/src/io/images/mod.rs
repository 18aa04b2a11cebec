//! A file as a stack of equal planes: what recordings and volumes have in common. One module per format.

mod colour;
mod folder;
mod foreign;
mod jpeg;
pub(super) mod mrc;
pub(super) mod nifti;
pub(super) mod npy;
mod packed;
mod png;
mod selection;
pub(super) mod tiff;
pub(super) mod unpadded;
mod value_scale;

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

pub(super) use folder::is_frame_file;
pub(super) use packed::Packed;
pub(super) use selection::NOT_CHOSEN;
use selection::RecordingInfo;
pub(super) use selection::Request;
pub use selection::Selection;
pub(super) use value_scale::ValueScale;

use super::limits::{MAX_PLANE_BYTES, MAX_SIDE};
use super::sample::ByteOrder;
use super::source::{Source, zeroed};
use super::{LengthUnit, SampleType};
use crate::device::Workers;
use crate::error::{ensure, error};
use crate::volume::Placement;
use crate::{Error, Result};

/// A thread reads about this much at a time.
const JOB_BYTES: usize = 256 << 10;

/// No method of compression that we read shrinks data more than this.
const MAX_COMPRESSION_RATIO: u64 = 4096;

impl Placement {
    /// The spacing, with `unknown` where it is not known.
    pub(super) fn spacing_or(&self, unknown: f64) -> [f64; 3] {
        std::array::from_fn(|axis| if self.is_spacing_known[axis] { self.spacing[axis] } else { unknown })
    }

    /// The geometry that a file states, with defaults for what is absent or impossible.
    fn stated(spacing: [Option<f64>; 3], origin: [f64; 3], unit: Option<LengthUnit>) -> Self {
        let spacing = spacing.map(|step| step.filter(|&step| step > 0.0 && (step as f32).is_normal()));
        Self {
            unit: unit.filter(|_| spacing.iter().any(Option::is_some)),
            spacing: spacing.map(|step| step.unwrap_or(1.0)),
            is_spacing_known: spacing.map(|step| step.is_some()),
            origin: origin.map(|position| if (position as f32).is_finite() { position + 0.0 } else { 0.0 }),
            ..Self::UNKNOWN
        }
    }
}

/// The size and type of a plane, within the limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Plane {
    pub height: usize,
    pub width: usize,
    pub sample_type: SampleType,
}

impl Plane {
    pub fn new(height: u64, width: u64, sample_type: SampleType) -> Result<Self> {
        ensure!(width > 0 && height > 0, Malformed, "an image of {width}x{height} pixels is empty");
        ensure!(
            width.max(height) <= MAX_SIDE
                && width * height * sample_type.size_bytes() as u64 <= MAX_PLANE_BYTES,
            LimitExceeded,
            "an image of {width}x{height} {sample_type} pixels exceeds the limits of {MAX_SIDE} pixels a side and \
             {MAX_PLANE_BYTES} bytes"
        );
        Ok(Self { height: height as usize, width: width as usize, sample_type })
    }

    pub fn size_bytes(self) -> usize {
        self.height * self.width * self.sample_type.size_bytes()
    }
}

impl std::fmt::Display for Plane {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}x{} {}", self.width, self.height, self.sample_type)
    }
}

/// How a format fetches its planes.
pub(super) trait Storage: Send + Sync {
    /// Fills `samples` with whole planes from `first` on, in this machine's byte order.
    fn read(&self, plane: Plane, first: usize, samples: &mut [u8]) -> Result<()>;

    /// Whether nothing lies between the planes, so that any run of rows can be read, as planes of one row.
    fn is_contiguous(&self) -> bool {
        false
    }
}

pub(super) struct ImageFile {
    pub plane: Plane,
    /// The number of whole planes in the file.
    pub count: usize,
    /// For z, y and x, the stored axis that runs along it. Stored axis 0 counts planes.
    pub axes: [usize; 3],
    pub geometry: Placement,
    pub format_header: Option<FormatHeader>,
    /// What the stored numbers stand for. Volumes apply it; recordings keep the camera's counts.
    pub calibration: ValueScale,
    pub warnings: Vec<String>,
    /// What is missing, if the file ends early.
    pub truncation: Option<String>,
    pub acquisition: RecordingInfo,
    storage: Box<dyn Storage>,
}

impl ImageFile {
    pub const STORED_IN_ORDER: [usize; 3] = [0, 1, 2];

    fn new(plane: Plane, count: usize, storage: impl Storage + 'static) -> Self {
        Self {
            plane,
            count,
            axes: Self::STORED_IN_ORDER,
            geometry: Placement::UNKNOWN,
            format_header: None,
            calibration: ValueScale::NONE,
            warnings: Vec::new(),
            truncation: None,
            acquisition: RecordingInfo::default(),
            storage: Box::new(storage),
        }
    }

    /// Opens a folder of images, or a file of any format, which is told by its content.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_for(path, Request::default())
    }

    pub fn open_for(path: &Path, request: Request) -> Result<Self> {
        let stack =
            if path.is_dir() { folder::open(path, request) } else { Self::open_file(path, request, true) };
        let stack = stack?.arranged(request)?;
        if request.is_movie { stack.in_camera_counts() } else { Ok(stack) }
    }

    /// All planes in file order. OME's description can be long, and is not needed for the pixels alone.
    fn open_file(path: &Path, request: Request, with_ome: bool) -> Result<Self> {
        let mut source = Source::open_expanded(path, request.is_movie)?;
        let start = source.start(mrc::HEADER_BYTES as u64)?;
        match start[..] {
            [] => Err(error!(Truncated, "the file is empty")),
            _ if start.starts_with(npy::MAGIC) => npy::open(source),
            // An MRC file could start like this only if it were over 2,000,000 pixels wide.
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => {
                tiff::open(source, request, with_ome.then_some(path))
            }
            [0x89, b'P', b'N', b'G', ..] => png::open(source, request),
            [0xff, 0xd8, 0xff, ..] => jpeg::open(source, request),
            _ if nifti::recognises(&start) => nifti::open(source),
            _ if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("img")) && path.with_extension("hdr").is_file() => Err(nifti::refusal_of_other_forms()),
            _ if mrc::recognises(path, &start) => mrc::open(source),
            _ => Err(foreign::refusal(&start).unwrap_or_else(|| {
                error!(
                    Unsupported,
                    "this is not an NPY, TIFF, PNG, JPEG, MRC or NIfTI file, and no layout of raw pixels is given"
                )
                .for_lack_of(crate::error::Lacking::RawLayout)
            })),
        }
    }

    /// The lengths along z, y and x.
    pub fn shape(&self) -> [usize; 3] {
        let stored = [self.count, self.plane.height, self.plane.width];
        self.axes.map(|axis| stored[axis])
    }

    /// The error for a file that ends early.
    pub fn check_complete(&self) -> Result<()> {
        self.truncation
            .as_ref()
            .map_or(Ok(()), |cause| Err(error!(Truncated, "the file is truncated: {cause}")))
    }

    /// Whether several threads can share the reading of one plane.
    pub fn is_read_in_rows(&self) -> bool {
        // With 32 bits, the number of a row might not fit.
        self.storage.is_contiguous() && self.count.checked_mul(self.plane.height).is_some()
    }

    /// Fills `samples` with stored planes from `first` on, as `wanted`. A failure comes with the number of
    /// planes before it, which are good.
    pub fn read(
        &self,
        first: usize,
        wanted: SampleType,
        samples: &mut [u8],
        workers: &Workers,
    ) -> Result<(), (usize, Error)> {
        // A part is what the storage is asked for: a row or a plane.
        let part = if self.is_read_in_rows() { Plane { height: 1, ..self.plane } } else { self.plane };
        let parts_per_plane = self.plane.height / part.height;
        let wanted_bytes = Plane { sample_type: wanted, ..part }.size_bytes();
        let parts_per_job = if self.is_read_in_rows() { JOB_BYTES.div_ceil(wanted_bytes) } else { 1 };
        let read_job = |index: usize, samples: &mut [u8]| {
            let first_part = first * parts_per_plane + index;
            if wanted == part.sample_type {
                return self.storage.read(part, first_part, samples);
            }
            let mut as_stored = zeroed((samples.len() / wanted_bytes * part.size_bytes()) as u64)?;
            self.storage.read(part, first_part, &mut as_stored)?;
            part.sample_type.convert(&as_stored, wanted, samples)
        };
        let earliest = Mutex::new(None::<(usize, Error)>);
        let failure = || earliest.lock().unwrap_or_else(PoisonError::into_inner);
        workers.for_each(samples.chunks_mut(parts_per_job * wanted_bytes).enumerate(), |(job, samples)| {
            let index = job * parts_per_job;
            let matters =
                |failure: &Option<(usize, Error)>| failure.as_ref().is_none_or(|(at, _)| index < *at);
            if !matters(&failure()) {
                return;
            }
            if let Err(error) = read_job(index, samples) {
                let mut failure = failure();
                if matters(&failure) {
                    *failure = Some((index, error));
                }
            }
        });
        failure().take().map_or(Ok(()), |(index, error)| Err((index / parts_per_plane, error)))
    }

    /// Fills `samples` with the whole stack in z, y, x order, as `wanted`.
    pub fn read_all(&self, wanted: SampleType, samples: &mut [u8], workers: &Workers) -> Result<()> {
        if self.axes == Self::STORED_IN_ORDER {
            return self.read(0, wanted, samples, workers).map_err(|(_, error)| error);
        }
        let mut stored = zeroed(samples.len() as u64)?;
        self.read(0, wanted, &mut stored, workers).map_err(|(_, error)| error)?;
        match wanted.size_bytes() {
            1 => self.permute::<1>(&stored, samples, workers),
            2 => self.permute::<2>(&stored, samples, workers),
            4 => self.permute::<4>(&stored, samples, workers),
            _ => self.permute::<8>(&stored, samples, workers),
        }
        Ok(())
    }

    fn permute<const N: usize>(&self, stored: &[u8], ordered: &mut [u8], workers: &Workers) {
        let (stored, ordered) = (stored.as_chunks::<N>().0, ordered.as_chunks_mut::<N>().0);
        let strides = [self.plane.height * self.plane.width, self.plane.width, 1];
        let [z_stride, y_stride, x_stride] = self.axes.map(|axis| strides[axis]);
        let [_, height, width] = self.shape();
        workers.for_each(ordered.chunks_mut((height * width).max(1)).enumerate(), |(z, plane)| {
            for (y, row) in plane.chunks_mut(width).enumerate() {
                let line = stored[z * z_stride + y * y_stride..].iter().step_by(x_stride);
                row.iter_mut().zip(line).for_each(|(to, from)| *to = *from);
            }
        });
    }

    /// The same stack with planes along z. If they are stored otherwise, it is read into memory.
    pub fn with_planes_along_z(self, workers: &Workers) -> Result<Self> {
        if self.axes == Self::STORED_IN_ORDER {
            return Ok(self);
        }
        self.check_complete()?;
        let [count, height, width] = self.shape();
        let plane = Plane::new(height as u64, width as u64, self.plane.sample_type)?;
        let mut bytes = zeroed(count as u64 * plane.size_bytes() as u64)?;
        self.read_all(plane.sample_type, &mut bytes, workers)?;
        let packed = Packed::new(Source::InMemory(bytes), 0, plane, ByteOrder::NATIVE);
        Ok(Self { warnings: self.warnings, geometry: self.geometry, ..Self::new(plane, count, packed) })
    }
}

/// What the header of a new file describes.
#[derive(Clone, Copy)]
pub(super) struct FileLayout {
    pub plane: Plane,
    pub count: usize,
    pub geometry: Placement,
}

/// The header of a file that says more than its geometry, for files that are made from it.
#[derive(Clone)]
pub(super) enum FormatHeader {
    Mrc(Arc<mrc::MrcHeader>),
    Nifti(Arc<nifti::NiftiHeader>),
}
