//! Writing volumes, whole or slices at a time, with what the header of their source says.

mod flusher;
mod format;
mod mrc;
mod nifti;

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use flusher::Flusher;
pub use format::VolumeFormat;

use crate::device::Workers;
use crate::error::{ensure, error};
use crate::io::images::{FileLayout, FormatHeader, Plane, npy, tiff};
use crate::io::output::PartialFile;
use crate::io::sample::ByteOrder;
use crate::io::source::zeroed;
use crate::io::volumes::file::{is_named_as_stack, sample_type, slab_depth};
use crate::io::{LengthUnit, SampleType, VolumeFile};
use crate::volume::Placement;
use crate::volume::{Access, Scalar, Volume};
use crate::{Error, Result};

/// Writes a volume atomically, with its placement, in the [format](VolumeFormat) that the extension picks. A `unit`
/// overrules the volume's. To keep the header of the file that it came from, use a [`VolumeWriter`].
pub fn write_volume<T: Scalar>(
    path: impl AsRef<Path>,
    volume: &Volume<T, impl Access>,
    unit: Option<LengthUnit>,
) -> Result<()> {
    let mut writer = VolumeWriter::create(path, volume.shape()[0])?.with_unit(unit);
    writer.append(volume)?;
    writer.finish().map(drop)
}

/// Writes a volume or a stack of images in parts, so that it need not fit in memory.
///
/// The file takes its name in [`finish`](Self::finish). Until then an older one stays as it is, and dropping the
/// writer leaves nothing behind.
///
/// ```
/// use beadvox::io::{VolumeFile, VolumeWriter};
/// # let folder = tempfile::tempdir()?;
/// # let (input, output) = (folder.path().join("in.mrcs"), folder.path().join("out.mrcs"));
/// # beadvox::io::write_volume(&input, &beadvox::volume::Volume::from_vec([3, 1, 1], vec![1f32; 3])?, None)?;
///
/// let particles = VolumeFile::open(input)?;
/// let count = particles.shape()[0];
/// let mut writer = VolumeWriter::create(output, count)?.with_header_of(&particles).with_label("inverted");
/// for index in 0..count {
///     let mut image = particles.read_slices::<f32>(index..index + 1, &beadvox::Device::cpu())?;
///     image.multiply(-1.0)?;
///     writer.append(&image)?;
/// }
/// assert!(writer.finish()?.is_empty(), "nothing of the header was dropped");
/// # Ok::<(), beadvox::Error>(())
/// ```
pub struct VolumeWriter {
    path: PathBuf,
    format: VolumeFormat,
    /// These two are declared before the file, so that they let go of it before that is removed.
    compressor: Option<GzEncoder<File>>,
    flusher: Flusher,
    output: PartialFile,
    depth: usize,
    written_slices: usize,
    unit: Option<LengthUnit>,
    is_image_stack: bool,
    ancestry: Ancestry,
    /// From the first slices on.
    layout: Option<FileLayout>,
    mrc: Option<mrc::Encoder>,
    dropped: Vec<String>,
    has_failed: bool,
}

/// Where the voxels came from, and what became of them.
struct Ancestry {
    source: Option<Ancestor>,
    label: Option<String>,
    has_moved: bool,
}

struct Ancestor {
    header: Option<FormatHeader>,
    geometry: Placement,
    shape: [usize; 3],
}

impl VolumeWriter {
    /// Starts a file of `depth` slices, in the [format](VolumeFormat) that the extension picks.
    pub fn create(path: impl AsRef<Path>, depth: usize) -> Result<Self> {
        let path = path.as_ref();
        let format = VolumeFormat::of_path(path)?;
        crate::io::OutputKind::Volume.protect_older(path)?;
        let output = PartialFile::create(path).map_err(|error| cannot_write(path, error))?;
        let handle = format::is_compressed_nifti(path).then(|| output.file.try_clone()).transpose()?;
        Ok(Self {
            path: path.into(),
            format,
            compressor: handle.map(|file| GzEncoder::new(file, Compression::fast())),
            flusher: Flusher::default(),
            output,
            depth,
            written_slices: 0,
            unit: None,
            is_image_stack: is_named_as_stack(path),
            ancestry: Ancestry { source: None, label: None, has_moved: false },
            layout: None,
            mrc: None,
            dropped: Vec::new(),
            has_failed: false,
        })
    }

    /// The unit of the voxels' spacing and origin, in place of their own.
    #[must_use]
    pub fn with_unit(self, unit: Option<LengthUnit>) -> Self {
        Self { unit, ..self }
    }

    /// Keeps what the header of `source` says, as far as it still holds and the format has room for it: MRC's start
    /// indices, cell, space group, labels and extended header, and NIfTI's affines. Shape, spacing and origin are always those
    /// of the voxels, and so are the unit and the orientation if they have any.
    #[must_use]
    pub fn with_header_of(mut self, source: &VolumeFile) -> Self {
        let (header, geometry) = (source.stack.format_header.clone(), source.stack.geometry);
        self.ancestry.source = Some(Ancestor { header, geometry, shape: source.shape() });
        self.is_image_stack |= source.is_image_stack();
        self
    }

    /// Marks the file as a stack of images, whatever its name and its source.
    #[must_use]
    pub fn as_image_stack(mut self) -> Self {
        self.is_image_stack = true;
        self
    }

    /// Says what was done, in the label that an MRC file gets.
    #[must_use]
    pub fn with_label(mut self, label: &str) -> Self {
        self.ancestry.label = Some(label.into());
        self
    }

    /// Says that the contents were turned or moved within their grid, so that the source's symmetry and what it
    /// records for each section hold no longer.
    #[must_use]
    pub fn with_moved_contents(mut self) -> Self {
        self.ancestry.has_moved = true;
        self
    }

    /// The file that is being written, unless the output is written directly.
    #[cfg(feature = "cli")]
    pub(crate) fn partial_path(&self) -> Option<&Path> {
        Some(self.output.paths()?.0)
    }

    /// Writes the next slices. The first give the file its height, width, type and placement.
    ///
    /// # Errors
    /// After an error the file cannot be finished.
    pub fn append<T: Scalar>(&mut self, slices: &Volume<T, impl Access>) -> Result<()> {
        let written = self.write_slices(slices).map_err(|error| cannot_write(&self.path, error));
        self.has_failed |= written.is_err();
        written
    }

    fn write_slices<T: Scalar>(&mut self, slices: &Volume<T, impl Access>) -> Result<()> {
        let shape @ [depth, height, width] = slices.shape();
        let plane = Plane::new(height as u64, width as u64, sample_type::<T>())?;
        ensure!(
            depth <= self.depth - self.written_slices,
            Mismatch,
            "it has room for {} slices only",
            self.depth
        );
        match self.layout {
            Some(FileLayout { plane: first, .. }) => {
                ensure!(plane == first, Mismatch, "a slice is {plane}, but the first is {first}")
            }
            None => self.start(plane, slices.placement())?,
        }
        let slab_depth = slab_depth::<T>(shape);
        let needs_copy = slices.as_slice().is_none();
        let mut fetched = zeroed::<T>(if needs_copy { (slab_depth * height * width) as u64 } else { 0 })?;
        for first in (0..depth).step_by(slab_depth) {
            let slab = slices.view_box([first, 0, 0], [slab_depth.min(depth - first), height, width])?;
            let values = match slab.as_slice() {
                Some(values) => values,
                None => {
                    slab.read_into(&mut fetched[..slab.voxel_count()])?;
                    &fetched[..slab.voxel_count()]
                }
            };
            self.write_samples(plane.sample_type, bytemuck::cast_slice(values), slices.device().workers())?;
        }
        self.written_slices += depth;
        Ok(())
    }

    /// The statistics for an MRC header are gathered while the samples are written.
    fn write_samples(&mut self, given: SampleType, samples: &[u8], workers: &Workers) -> Result<()> {
        let (stored, samples) = match &self.mrc {
            Some(encoder) => encoder.encode(given, samples)?,
            None => (given, samples.into()),
        };
        let mut little_endian = Cow::Borrowed(&*samples);
        if ByteOrder::NATIVE != ByteOrder::Little {
            stored.reorder(little_endian.to_mut(), ByteOrder::Little);
        }
        let mut encoder = self.mrc.take();
        let (mut written, mut measured) = (Ok(()), Ok(()));
        let mut write = || written = self.write_bytes(&little_endian);
        let mut measure = || measured = encoder.iter_mut().try_for_each(|encoder| encoder.measure(&samples));
        let jobs: [&mut (dyn FnMut() + Send); 2] = [&mut write, &mut measure];
        workers.for_each(jobs.into_iter(), |job| job());
        self.mrc = encoder;
        written.and(measured)
    }

    fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        match &mut self.compressor {
            Some(compressor) => compressor.write_all(bytes)?,
            None => self.output.file.write_all(bytes)?,
        }
        if self.output.paths().is_some() {
            self.flusher.note_written(&self.output.file, bytes.len())?;
        }
        Ok(())
    }

    fn start(&mut self, plane: Plane, mut geometry: Placement) -> Result<()> {
        let inherited = self.ancestry.source.as_ref().map_or(Placement::UNKNOWN, |source| source.geometry);
        if self.unit.is_some() && geometry.is_spacing_known == [false; 3] {
            geometry.is_spacing_known = [true; 3];
        }
        geometry.unit = self.unit.or(geometry.unit).or(inherited.unit);
        geometry.orientation = geometry.orientation.or(inherited.orientation);
        geometry.is_stack |= self.is_image_stack;
        for axis in (0..3).filter(|&axis| !geometry.is_spacing_known[axis]) {
            // Lengths along such an axis are in voxels, also after those have changed their size.
            (geometry.spacing[axis], geometry.origin[axis]) =
                (1.0, geometry.origin[axis] / geometry.spacing[axis]);
        }
        let layout = FileLayout { plane, count: self.depth, geometry };
        let header = match self.format {
            VolumeFormat::Mrc => {
                self.mrc.insert(mrc::Encoder::new(&layout, &self.ancestry, &mut self.dropped)?).header()
            }
            VolumeFormat::Nifti => nifti::header(&layout, &self.ancestry, &mut self.dropped)?,
            VolumeFormat::Tiff => tiff::header(&layout)?,
            VolumeFormat::Npy => npy::header(&layout),
        };
        let mut lost = match self.ancestry.source.as_ref().and_then(|source| source.header.as_ref()) {
            Some(FormatHeader::Mrc(header)) if self.format != VolumeFormat::Mrc => mrc::particulars(header),
            Some(FormatHeader::Nifti(header)) if self.format != VolumeFormat::Nifti => {
                nifti::particulars(header)
            }
            _ => Vec::new(),
        };
        let is_turned = |directions: [[f64; 3]; 3]| (0..3).any(|axis| directions[axis][axis] < 0.999_999);
        if matches!(self.format, VolumeFormat::Mrc | VolumeFormat::Tiff)
            && geometry.orientation.is_some_and(is_turned)
        {
            lost.insert(0, "orientation");
        }
        if !lost.is_empty() {
            self.dropped.push(format!("this format has no place for the input's {}", lost.join(", ")));
        }
        self.layout = Some(layout);
        self.write_bytes(&header)
    }

    /// Completes the file and gives it its name. Returns a sentence on each thing that the source's header says,
    /// but that was dropped.
    pub fn finish(mut self) -> Result<Vec<String>> {
        self.complete().map_err(|error| cannot_write(&self.path, error))?;
        Ok(self.dropped)
    }

    fn complete(&mut self) -> Result<()> {
        ensure!(!self.has_failed, InvalidInput, "some of its slices could not be written");
        let (written, depth) = (self.written_slices, self.depth);
        let layout = self.layout.filter(|_| written == depth);
        let layout = layout.ok_or_else(|| error!(Mismatch, "it has {written} of its {depth} slices"))?;
        if self.format == VolumeFormat::Npy {
            self.write_bytes(npy::geometry_line(&layout.geometry).as_bytes())?;
        }
        self.compressor.take().map(GzEncoder::finish).transpose()?;
        // The statistics are known only now. A pipe keeps the header that marks them as undetermined.
        if let Some(encoder) = self.mrc.as_ref().filter(|_| self.output.paths().is_some()) {
            self.output.file.rewind()?;
            self.output.file.write_all(&encoder.header())?;
        }
        self.flusher.wait()?;
        self.output.commit()
    }
}

fn cannot_write(path: &Path, error: Error) -> Error {
    error.context(format_args!("cannot write {}", path.display()))
}

impl fmt::Debug for VolumeWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "VolumeWriter({}, {} of {} slices)", self.path.display(), self.written_slices, self.depth)
    }
}
