//! The input of a volume command: a volume, or a stack of images that is read in batches.

use std::cell::Cell;
use std::ops::Range;
use std::path::{Path, PathBuf};

use beadvox::Device;
use beadvox::io::{LengthUnit, SampleType, VolumeFile};
use beadvox::volume::{Scalar, Stack, Volume, VoxelType};
use clap::Args;
use indicatif::ProgressBar;

use crate::cli::console::{fail, file_name, progress_bar, spinner, warn, warn_about};
use crate::cli::values::Bytes;
use crate::cli::{Outcome, values};

/// A batch of images has about this many pixels, and at most this many images.
const BATCH_PIXELS: usize = 1 << 23;
const MAX_BATCH_IMAGES: usize = 4096;

pub fn images_per_batch(pixels_per_image: usize) -> usize {
    (BATCH_PIXELS / pixels_per_image.max(1)).clamp(1, MAX_BATCH_IMAGES)
}

/// Cuts a range of images into batches.
pub fn in_batches(images: Range<usize>, pixels_per_image: usize) -> impl Iterator<Item = Range<usize>> {
    let size = images_per_batch(pixels_per_image);
    images.clone().step_by(size).map(move |first| first..images.end.min(first + size))
}

/// Evaluates an expression with `$T` as the type of voxel that holds a `SampleType` best. With `real`, that is
/// never complex.
macro_rules! with_voxel_type {
    (real $sample_type:expr, $T:ident => $body:expr) => {
        with_voxel_type!(@ $sample_type, $T => $body; U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, F16 f32, F32 f32)
    };
    (@ $sample_type:expr, $T:ident => $body:expr; $($name:ident $type:ty),+) => {
        match $sample_type {
            $(beadvox::io::SampleType::$name => {
                type $T = $type;
                $body
            })+
            _ => {
                type $T = f64;
                $body
            }
        }
    };
    ($sample_type:expr, $T:ident => $body:expr) => {
        match $sample_type {
            beadvox::io::SampleType::Complex32 => {
                type $T = beadvox::volume::Complex32;
                $body
            }
            real => with_voxel_type!(real real, $T => $body),
        }
    };
}

pub(super) use with_voxel_type;

#[derive(Args)]
pub struct Input {
    /// An MRC, CCP4, NIfTI, TIFF or NPY file, or a folder of images
    #[arg(value_name = "IN")]
    pub path: PathBuf,
    #[command(flatten)]
    pub reading: Reading,
}

/// How to read every input of a command.
#[derive(Args, Default)]
pub struct Reading {
    /// The distance between voxels, in place of the file's
    #[arg(long, value_name = "Z,Y,X", value_parser = values::each::<f64, 3>, allow_hyphen_values = true)]
    spacing: Option<[f64; 3]>,
    /// The unit of the spacing, in place of the file's: angstrom, nm, um, mm, cm or m
    #[arg(long)]
    unit: Option<LengthUnit>,
    /// How to read 8-bit voxels, in place of what the file says
    #[arg(long)]
    bytes: Option<Bytes>,
    /// Work on each slice alone, as an image [default for .mrcs, tilt series and projections]
    #[arg(long)]
    stack: bool,
    /// Work on the slices together, as a volume [default for all other files]
    #[arg(long, conflicts_with = "stack")]
    volume: bool,
}

impl Input {
    pub fn open(&self) -> Outcome<Opened> {
        self.reading.open(&self.path)
    }
}

impl Reading {
    pub fn open(&self, path: &Path) -> Outcome<Opened> {
        let mut file = VolumeFile::open(path)?;
        warn_about(path, file.warnings());
        if matches!(file.sample_type(), SampleType::I64 | SampleType::U64) {
            warn("64-bit integers are read as float64, which rounds those beyond 2⁵³");
        }
        if let Some(bytes) = self.bytes {
            file = file.with_signed_bytes(bytes == Bytes::Signed);
        }
        if let Some(spacing) = self.spacing {
            file = file.with_spacing(spacing)?;
        }
        if let Some(unit) = self.unit {
            file = file.with_unit(unit);
        }
        if self.stack || self.volume {
            file = file.with_image_stack(self.stack);
        }
        Ok(Opened { file, path: path.into(), has_told_of_rounding: Cell::new(false) })
    }
}

/// An open input, with the options applied. It consists of boxes: one volume, or many images.
pub struct Opened {
    pub file: VolumeFile,
    pub path: PathBuf,
    has_told_of_rounding: Cell<bool>,
}

impl Opened {
    pub fn is_stack(&self) -> bool {
        self.file.is_image_stack()
    }

    pub fn box_count(&self) -> usize {
        if self.is_stack() { self.file.shape()[0] } else { 1 }
    }

    pub fn box_shape(&self) -> [usize; 3] {
        let [depth, height, width] = self.file.shape();
        [depth / self.box_count(), height, width]
    }

    pub fn caption(&self) -> String {
        file_name(&self.path)
    }

    /// The ranges of boxes that are worked on together.
    pub fn batches(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        in_batches(0..self.box_count(), self.box_shape().iter().product())
    }

    /// A bar that counts the images of a stack, or a spinner for a volume.
    pub fn progress(&self, task: &'static str) -> ProgressBar {
        if self.is_stack() { progress_bar(task, self.box_count() as u64) } else { spinner(task) }
    }

    /// Some of the boxes, each as a layer.
    pub fn read<T: Scalar>(&self, boxes: Range<usize>, device: &Device) -> Outcome<Stack<T>> {
        let depth = self.box_shape()[0];
        let slices = boxes.start * depth..boxes.end * depth;
        let volume = self.file.read_slices(slices.clone(), device)?;
        if T::TYPE == VoxelType::F32 {
            self.tell_of_rounding(slices, device)?;
        }
        Ok(Stack::from_volume(volume, boxes.len())?)
    }

    /// Warns once if `f32` cannot hold a voxel of these slices.
    fn tell_of_rounding(&self, slices: Range<usize>, device: &Device) -> Outcome {
        if !self.is_wider_than_f32() || self.has_told_of_rounding.get() {
            return Ok(());
        }
        let (host, [_, height, width]) = (super::host_of(device)?, self.file.shape());
        let step = BATCH_PIXELS.div_ceil(height * width);
        for first in slices.clone().step_by(step) {
            let exact =
                self.file.read_slices::<f64>(first..slices.end.min(first + step), &host)?.into_vec()?;
            if let Some(value) =
                exact.into_iter().find(|&value| f64::from(value as f32) != value && !value.is_nan())
            {
                let (path, stored, rounded) = (self.path.display(), self.file.sample_type(), value as f32);
                warn(format_args!(
                    "{path}: {stored} is rounded to float32, so {value:?} becomes {rounded:?}"
                ));
                self.has_told_of_rounding.set(true);
                break;
            }
        }
        Ok(())
    }

    pub fn is_wider_than_f32(&self) -> bool {
        use SampleType::{F64, I32, I64, U32, U64};
        matches!(self.file.sample_type(), U32 | I32 | U64 | I64 | F64)
    }

    /// What a picture shows: the volume, or the middle image of a stack.
    pub fn sample_for_picture(&self, host: &Device) -> Outcome<Volume<f32>> {
        let (middle, depth) = (self.box_count() / 2, self.box_shape()[0]);
        Ok(self.file.read_slices(middle * depth..(middle + 1) * depth, host)?)
    }

    /// Whether the spacing is known along every axis on which a box has more than one voxel.
    pub fn is_spacing_known(&self) -> bool {
        (0..3).all(|axis| self.file.is_spacing_known()[axis] || self.box_shape()[axis] == 1)
    }

    /// Fails unless the spacing is known, since `option` is a physical length.
    pub fn require_spacing(&self, option: &str) -> Outcome {
        if !self.is_spacing_known() {
            fail!("{}: its spacing is unknown, and {option} needs it; give --spacing", self.path.display());
        }
        Ok(())
    }

    /// Says which spacing is assumed for `what`, unless all of it is known.
    pub fn warn_of_unknown_spacing(&self, what: &str) {
        let (path, assumed) =
            (self.path.display(), self.file.placement().assumed_spacing().map(|step| step as f32));
        if !self.file.is_spacing_known().contains(&true) {
            warn(format_args!("{path}: its spacing is unknown, so 1 is assumed for {what}; give --spacing"));
        } else if !self.is_spacing_known() {
            warn(format_args!(
                "{path}: its spacing is partly unknown, so {assumed:?} is assumed for {what}; give --spacing"
            ));
        }
    }

    /// Likewise where cubic voxels are the natural guess, and so only a spacing that is partly known needs a word.
    pub fn warn_of_partial_spacing(&self, what: &str) {
        if self.file.is_spacing_known().contains(&true) {
            self.warn_of_unknown_spacing(what);
        }
    }

    /// Whether the first batch holds labels.
    pub fn holds_labels(&self, device: &Device) -> Outcome<bool> {
        let (sample_type, batch) = (self.file.sample_type(), self.batches().next().unwrap_or(0..1));
        Ok(self.has_integers()
            && with_voxel_type!(real sample_type, T => self.read::<T>(batch, device)?.as_volume().holds_labels()?))
    }

    pub fn has_integers(&self) -> bool {
        !matches!(
            self.file.sample_type(),
            SampleType::F16 | SampleType::F32 | SampleType::F64 | SampleType::Complex32
        )
    }

    /// In an MRC file a length is in ångström, so `option` needs the spacing. Elsewhere it may well be meant in
    /// voxels, which gets a warning.
    pub fn check_spacing_for_filter(&self, option: &str) -> Outcome {
        if self.file.is_mrc() {
            self.require_spacing(option)?;
        }
        self.warn_of_unknown_spacing("the filter");
        Ok(())
    }

    /// A triple of `option` for one box. An image has no z, so there it is `in_plane`.
    pub fn for_box<T: Copy + PartialEq>(
        &self,
        option: &str,
        [z, y, x]: [T; 3],
        in_plane: T,
    ) -> Outcome<[T; 3]> {
        let is_one_number = z == y && y == x;
        if self.is_stack() && z != in_plane && !is_one_number {
            fail!(usage: "{option} reaches along z, but {} is a stack of images; give --volume", self.path.display());
        }
        Ok([if self.is_stack() { in_plane } else { z }, y, x])
    }

    /// Likewise for a shape, whose depth may also be the number of images.
    pub fn shape_for_box(&self, [depth, height, width]: [usize; 3]) -> Outcome<[usize; 3]> {
        let depth = if self.is_stack() && depth == self.box_count() { 1 } else { depth };
        self.for_box("--shape", [depth, height, width], 1)
    }
}
