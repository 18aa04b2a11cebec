//! Reading volumes.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::device::Workers;
use crate::error::ensure;
use crate::io::images::{FormatHeader, ImageFile};
use crate::io::source::zeroed;
use crate::io::{LengthUnit, SampleType};
use crate::volume::{Placement, Scalar, Volume, VoxelType};
use crate::{Device, Result};

/// A volume on disk: MRC or CCP4, NIfTI, a TIFF stack, NPY, a PNG image, or a folder of images.
///
/// The format is told by the content, which may be compressed with gzip or bzip2. Opening checks that the file
/// holds all that its header promises.
///
/// ```
/// use beadvox::io::{LengthUnit, VolumeFile, write_volume};
/// use beadvox::{Device, volume::Volume};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("map.mrc");
/// let mut map = Volume::from_vec([1, 2, 2], vec![1i16, 2, 3, 4])?;
/// map.set_spacing([2.0, 1.5, 1.5])?;
/// write_volume(&path, &map, Some(LengthUnit::Angstrom))?;
///
/// let read = VolumeFile::open(&path)?.read::<f32>(&Device::cpu())?;
/// assert_eq!((read.to_vec()?, read.spacing()), (vec![1.0, 2.0, 3.0, 4.0], [2.0, 1.5, 1.5]));
/// # Ok::<(), beadvox::Error>(())
/// ```
pub struct VolumeFile {
    path: PathBuf,
    pub(in crate::io) stack: ImageFile,
    /// The samples in z, y, x order, once a part of a file in another order has been read.
    reordered: OnceLock<Vec<u8>>,
}

impl VolumeFile {
    /// Reads the header.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let stack = ImageFile::open(path).and_then(|mut stack| {
            stack.geometry.is_stack |= is_named_as_stack(path);
            stack.check_complete()?;
            ensure!(stack.count > 0, InvalidInput, "the volume has no voxels");
            stack.calibrated()
        });
        Ok(Self {
            stack: stack.map_err(|error| error.context(path.display()))?,
            path: path.into(),
            reordered: OnceLock::new(),
        })
    }

    /// Overrules the file on whether its 8-bit voxels are signed. Other types are not affected.
    ///
    /// By default the bytes of an MRC file are signed, unless IMOD wrote it without its flag for signed bytes, or the
    /// header's range reaches above 127.
    #[must_use]
    pub fn with_signed_bytes(mut self, signed: bool) -> Self {
        if self.sample_type().size_bytes() == 1 {
            self.stack.plane.sample_type = if signed { SampleType::I8 } else { SampleType::U8 };
        }
        self
    }

    /// Depth, height and width, whatever the order of the axes in the file.
    pub fn shape(&self) -> [usize; 3] {
        self.stack.shape()
    }

    /// The type of the stored voxels, or of their calibrated values.
    pub fn sample_type(&self) -> SampleType {
        self.stack.plane.sample_type
    }

    /// The unit of the volume's spacing and origin, if the file names one.
    pub fn unit(&self) -> Option<LengthUnit> {
        self.stack.geometry.unit
    }

    /// What is odd about the file, but does not keep it from being read.
    pub fn warnings(&self) -> &[String] {
        &self.stack.warnings
    }

    /// The distance between voxels along z, y and x. It is 1 where it is not [known](Self::is_spacing_known).
    pub fn spacing(&self) -> [f64; 3] {
        self.stack.geometry.spacing
    }

    /// Whether the file states the spacing along z, y and x.
    pub fn is_spacing_known(&self) -> [bool; 3] {
        self.stack.geometry.is_spacing_known
    }

    /// The position of the first voxel.
    pub fn origin(&self) -> [f64; 3] {
        self.stack.geometry.origin
    }

    /// All of that together, as a volume gets it that is read from the file.
    pub fn placement(&self) -> Placement {
        self.stack.geometry
    }

    /// Overrules the file on its spacing, which must be positive and finite.
    pub fn with_spacing(mut self, spacing: [f64; 3]) -> Result<Self> {
        let geometry = &mut self.stack.geometry;
        *geometry = geometry.with_spacing(spacing)?;
        if let Some(FormatHeader::Mrc(header)) = &self.stack.format_header {
            geometry.origin = header.origin(spacing);
            geometry.unit.get_or_insert(LengthUnit::Angstrom);
        }
        Ok(self)
    }

    /// Overrules the file on the unit of its spacing and origin. Their numbers stay as they are.
    #[must_use]
    pub fn with_unit(mut self, unit: LengthUnit) -> Self {
        self.stack.geometry.unit = Some(unit);
        self
    }

    /// Whether the slices are separate images. They are if the name ends in `.mrcs`, `.st`, `.ali` or `.preali`, or if beadvox
    /// or a microscope wrote them as a stack. MRC's space group alone does not tell, since many maps have that of a stack.
    pub fn is_image_stack(&self) -> bool {
        self.stack.geometry.is_stack
    }

    /// Overrules the file on whether the slices are separate images.
    #[must_use]
    pub fn with_image_stack(mut self, is_image_stack: bool) -> Self {
        self.stack.geometry.is_stack = is_image_stack;
        self
    }

    /// Whether the file is MRC or CCP4, whose lengths are in ångström.
    #[cfg(feature = "cli")]
    pub(crate) fn is_mrc(&self) -> bool {
        matches!(self.stack.format_header, Some(FormatHeader::Mrc(_)))
    }

    /// Reads the voxels onto `device`. A spacing that the file does not give is 1. A calibration that the file
    /// gives for its values is applied.
    ///
    /// A float type takes the nearest value. An integer type that cannot hold a voxel exactly is an error.
    pub fn read<T: Scalar>(&self, device: &Device) -> Result<Volume<T>> {
        self.read_slices(0..self.shape()[0], device)
    }

    /// [`read`](Self::read) for some of the slices, so that a file need not fit in memory. One that is compressed,
    /// or has its axes in another order, is held in memory all the same.
    pub fn read_slices<T: Scalar>(&self, slices: Range<usize>, device: &Device) -> Result<Volume<T>> {
        self.read_range(slices, device).map_err(|error| error.context(self.path.display()))
    }

    fn read_range<T: Scalar>(&self, slices: Range<usize>, device: &Device) -> Result<Volume<T>> {
        let [depth, height, width] = self.shape();
        ensure!(
            !slices.is_empty() && slices.end <= depth,
            Mismatch,
            "there are no slices {slices:?} among {depth}"
        );
        let shape = [slices.len(), height, width];
        let mut volume = if device.is_gpu() {
            // One small buffer, used again and again, spares the host a copy of the whole.
            let mut volume = Volume::zeros(device, shape)?;
            let slab_depth = slab_depth::<T>(shape);
            let mut slab = zeroed::<T>((slab_depth * height * width) as u64)?;
            for first in (0..shape[0]).step_by(slab_depth) {
                let count = slab_depth.min(shape[0] - first);
                let values = &mut slab[..count * height * width];
                self.fill(slices.start + first, values, device.workers())?;
                volume.view_box_mut([first, 0, 0], [count, height, width])?.write_from(values)?;
            }
            volume
        } else {
            let mut values = zeroed::<T>(shape.iter().map(|&length| length as u64).product())?;
            self.fill(slices.start, &mut values, device.workers())?;
            let mut volume = Volume::from_vec(shape, values)?;
            volume.set_stream(device)?;
            volume
        };
        volume.set_placement(self.placement().starting_at([slices.start as f64, 0.0, 0.0]));
        Ok(volume)
    }

    /// Fills `values` with whole slices from `first` on.
    fn fill<T: Scalar>(&self, first: usize, values: &mut [T], workers: &Workers) -> Result<()> {
        let ([depth, height, width], count) = (self.shape(), values.len());
        let samples = bytemuck::cast_slice_mut(values);
        if self.stack.axes == ImageFile::STORED_IN_ORDER {
            return self.stack.read(first, sample_type::<T>(), samples, workers).map_err(|(_, error)| error);
        }
        if count == depth * height * width {
            return self.stack.read_all(sample_type::<T>(), samples, workers);
        }
        let (stored, sample_bytes) = (self.sample_type(), self.sample_type().size_bytes());
        let reordered = match self.reordered.get() {
            Some(reordered) => reordered,
            None => {
                let mut bytes = zeroed((depth * height * width * sample_bytes) as u64)?;
                self.stack.read_all(stored, &mut bytes, workers)?;
                self.reordered.get_or_init(|| bytes)
            }
        };
        let wanted = &reordered[first * height * width * sample_bytes..][..count * sample_bytes];
        stored.convert(wanted, sample_type::<T>(), samples)
    }
}

/// Whether a file has the name of particles or of a tilt series, also under a compressor's extension.
pub(in crate::io) fn is_named_as_stack(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.trim_end_matches(".gz").trim_end_matches(".bz2");
    [".mrcs", ".st", ".ali", ".preali"].iter().any(|ending| name.ends_with(ending))
}

/// How many slices go between a file and a volume at a time.
pub(in crate::io) fn slab_depth<T>([depth, height, width]: [usize; 3]) -> usize {
    const SLAB_BYTES: usize = 16 << 20;
    (SLAB_BYTES / (height * width * size_of::<T>())).clamp(1, depth)
}

impl fmt::Debug for VolumeFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "VolumeFile({}, {:?}, {})", self.path.display(), self.shape(), self.sample_type())
    }
}

pub(in crate::io) fn sample_type<T: Scalar>() -> SampleType {
    match T::TYPE {
        VoxelType::U8 => SampleType::U8,
        VoxelType::I8 => SampleType::I8,
        VoxelType::U16 => SampleType::U16,
        VoxelType::I16 => SampleType::I16,
        VoxelType::U32 => SampleType::U32,
        VoxelType::I32 => SampleType::I32,
        VoxelType::F32 => SampleType::F32,
        VoxelType::F64 => SampleType::F64,
        VoxelType::Complex32 => SampleType::Complex32,
        other => unreachable!("no `Scalar` has the type {other:?}"),
    }
}
