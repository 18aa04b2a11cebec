//! The formats in which volumes are written.

use std::path::Path;

use crate::Result;
use crate::error::error;
use crate::io::images::mrc;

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
    /// NIfTI-1 in one file, compressed if it is called `.nii.gz`. Lengths in units other than metres and
    /// millimetres are converted to micrometres.
    Nifti,
}

impl VolumeFormat {
    /// The format that the extension of `path` stands for.
    pub fn of_path(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "tif" | "tiff" => Ok(Self::Tiff),
            "npy" => Ok(Self::Npy),
            "nii" => Ok(Self::Nifti),
            _ if is_compressed_nifti(path) => Ok(Self::Nifti),
            extension if mrc::EXTENSIONS.contains(&extension) => Ok(Self::Mrc),
            _ => Err(error!(
                Unsupported,
                "cannot tell a format from {}; end it in .nii, .nii.gz, .mrc, .tif or .npy",
                path.display()
            )),
        }
    }
}

pub(super) fn is_compressed_nifti(path: &Path) -> bool {
    path.to_string_lossy().to_lowercase().ends_with(".nii.gz")
}
