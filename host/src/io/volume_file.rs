//! Reading and writing volumes.

use std::fmt;
use std::path::{Path, PathBuf};

use super::source::zeroed;
use super::stack::{Geometry, Plane, Stack, Voxels, mrc, npy, tiff};
use super::{LengthUnit, SampleType, write_atomically};
use crate::error::{ensure, error};
use crate::volume::{Access, Scalar, Volume, VoxelType};
use crate::{Device, Result};

/// A volume on disk: MRC or CCP4, a TIFF stack, NPY, a PNG image, or a folder of images.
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
    stack: Stack,
}

impl VolumeFile {
    /// Reads the header.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let stack = Stack::open(path).and_then(|stack| {
            stack.check_complete()?;
            ensure!(stack.count > 0, InvalidInput, "the volume has no voxels");
            Ok(stack)
        });
        Ok(Self { stack: stack.map_err(|error| error.context(path.display()))?, path: path.into() })
    }

    /// Overrules the file on whether its 8-bit voxels are signed. Other types are not affected.
    ///
    /// By default the bytes of an MRC file are signed, unless IMOD wrote it without its flag for signed bytes.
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

    /// The type of the stored voxels.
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

    /// Reads the voxels onto `device`. A spacing that the file does not give is 1.
    ///
    /// A float type takes the nearest value. An integer type that cannot hold a voxel exactly is an error.
    pub fn read<T: Scalar>(&self, device: &Device) -> Result<Volume<T>> {
        let read = || {
            let count = self.shape().iter().map(|&length| length as u64).product();
            let mut values = zeroed::<T>(count)?;
            self.stack.read_all(
                sample_type::<T>(),
                bytemuck::cast_slice_mut(&mut values),
                device.workers(),
            )?;
            let mut volume = Volume::from_vec(self.shape(), values)?;
            volume.set_spacing(self.stack.geometry.spacing)?;
            volume.set_origin(self.stack.geometry.origin)?;
            if device.is_gpu() {
                volume.to_device(device)
            } else {
                volume.set_stream(device).map(|()| volume)
            }
        };
        read().map_err(|error| error.context(self.path.display()))
    }
}

impl fmt::Debug for VolumeFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "VolumeFile({}, {:?}, {})", self.path.display(), self.shape(), self.sample_type())
    }
}

/// A format in which volumes are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum VolumeFormat {
    /// MRC2014. Lengths are converted to ångström and `u8` becomes `u16`. `u32`, `i32` and `f64` become `f32` if
    /// that changes no voxel, and are refused if it would. A `.mrcs` file is marked as a stack of images.
    Mrc,
    /// An uncompressed ImageJ stack; above 4 GiB a BigTIFF.
    Tiff,
    /// numpy's format. Spacing and origin follow the data, where numpy ignores them.
    Npy,
}

impl VolumeFormat {
    /// The format that the extension of `path` stands for.
    pub fn of_path(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "tif" | "tiff" => Ok(Self::Tiff),
            "npy" => Ok(Self::Npy),
            extension if mrc::EXTENSIONS.contains(&extension) => Ok(Self::Mrc),
            _ => Err(error!(
                Unsupported,
                "cannot tell a format from {}; end it in .mrc, .tif or .npy",
                path.display()
            )),
        }
    }
}

/// Writes a volume atomically, with its spacing and origin in `unit`, in the [format](VolumeFormat) that the
/// extension picks.
pub fn write_volume<T: Scalar>(
    path: impl AsRef<Path>,
    volume: &Volume<T, impl Access>,
    unit: Option<LengthUnit>,
) -> Result<()> {
    let write = match VolumeFormat::of_path(&path)? {
        VolumeFormat::Mrc => mrc::write,
        VolumeFormat::Tiff => tiff::write,
        VolumeFormat::Npy => npy::write,
    };
    let fetched = if volume.as_slice().is_some() { Vec::new() } else { volume.to_vec()? };
    let [count, height, width] = volume.shape();
    let voxels = Voxels {
        plane: Plane::new(height as u64, width as u64, sample_type::<T>())?,
        count,
        geometry: Geometry { spacing: volume.spacing(), origin: volume.origin(), unit },
        is_image_stack: path.as_ref().extension().is_some_and(|name| name.eq_ignore_ascii_case("mrcs")),
        samples: bytemuck::cast_slice(volume.as_slice().unwrap_or(&fetched)),
    };
    write_atomically(path, |output| write(&voxels, output))
}

fn sample_type<T: Scalar>() -> SampleType {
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
