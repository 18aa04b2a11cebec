//! `beadvox volume pad` and `crop`.

use std::array::from_fn;
use std::ops::Range;

use beadvox::Device;
use beadvox::io::SampleType;
use beadvox::volume::{Border, Padding, Stack};
use clap::Args;

use super::files::{Files, layers_like};
use super::input::{Opened, in_batches, with_voxel_type};
use crate::cli::console::{fail, progress_bar, warn};
use crate::cli::{Outcome, values};

#[derive(Args)]
pub struct PadOptions {
    #[command(flatten)]
    files: Files,
    /// The voxels to add on each side: one number, or Z,Y,X
    #[arg(long, value_parser = values::each::<usize, 3>, required_unless_present = "shape")]
    margin: Option<[usize; 3]>,
    /// The shape to pad to, with the volume in its centre
    #[arg(long, value_name = "Z,Y,X", value_parser = values::each::<usize, 3>, conflicts_with = "margin")]
    shape: Option<[usize; 3]>,
    /// What fills the margins: a number, background (the median of the faces), edge-mean, edge or mirror
    #[arg(long, default_value = "0", value_parser = border, allow_hyphen_values = true)]
    border: Border,
}

pub fn pad(options: &PadOptions, device: &Device) -> Outcome {
    let PadOptions { files, margin, shape, border } = options;
    let input = files.open()?;
    check_border(*border, input.file.sample_type())?;
    let padding = match (*margin, *shape) {
        (Some(margin), _) => {
            let margin = input.for_box("--margin", margin, 0)?;
            Padding::new(margin, margin, *border)
        }
        (_, shape) => Padding::centred(
            input.box_shape(),
            input.shape_for_box(shape.expect("clap requires one"))?,
            *border,
        )?,
    };
    with_voxel_type!(input.file.sample_type(), T => files.step("pad", &input).run(device, |boxes: Stack<T>, _| {
        let mut padded = layers_like(&boxes, padding.padded_shape(boxes.shape())?)?;
        padding.apply(&boxes, &mut padded)?;
        Ok(padded.into_volume())
    }))
}

#[derive(Args)]
pub struct CropOptions {
    #[command(flatten)]
    files: Files,
    /// The shape of the box: one number, or Z,Y,X [default: from the start to the end]
    #[arg(long, value_name = "Z,Y,X", value_parser = values::each::<usize, 3>, required_unless_present_any = ["start", "images"])]
    shape: Option<[usize; 3]>,
    /// Its first voxel, counted from 0 [default: the one that keeps the voxel n/2 in the centre]
    #[arg(long, value_name = "Z,Y,X", value_parser = values::each::<usize, 3>)]
    start: Option<[usize; 3]>,
    /// Of a stack, keep the images from A to before B
    #[arg(long, value_name = "A:B", value_parser = values::range)]
    images: Option<Range<usize>>,
}

impl CropOptions {
    /// The first voxel and the shape of the part of the file to keep.
    fn part(&self, input: &Opened) -> Outcome<([usize; 3], [usize; 3])> {
        let (path, whole) = (input.path.display(), input.box_shape());
        let start = self.start.map(|start| input.for_box("--start", start, 0)).transpose()?;
        let mut shape = match self.shape {
            Some(shape) => input.shape_for_box(shape)?,
            None => from_fn(|axis| whole[axis].saturating_sub(start.unwrap_or_default()[axis])),
        };
        let mut start = start.unwrap_or(from_fn(|axis| (whole[axis] / 2).saturating_sub(shape[axis] / 2)));
        if (0..3).any(|axis| shape[axis] == 0 || start[axis].saturating_add(shape[axis]) > whole[axis]) {
            fail!("a box of {shape:?} from {start:?} on does not lie in {path}, whose shape is {whole:?}");
        }
        if input.is_stack() {
            let count = input.box_count();
            let images = self.images.clone().unwrap_or(0..count);
            let end = if images.end == usize::MAX { count } else { images.end };
            if images.start >= count || end > count {
                fail!("--images reaches beyond the {count} images of {path}");
            }
            (start[0], shape[0]) = (images.start, end - images.start);
        } else if self.images.is_some() {
            fail!(usage: "--images needs a stack, but {path} is a volume; give --stack");
        }
        Ok((start, shape))
    }
}

/// Reads only the slices of the box, a few at a time, so the input need not fit in memory.
pub fn crop(options: &CropOptions, device: &Device) -> Outcome {
    let input = options.files.open()?;
    let ([front, top, left], [depth, height, width]) = options.part(&input)?;
    let step = options.files.step("crop", &input);
    let mut writer = step.writer(&options.files.output.path, depth)?;
    let host = super::host_of(device)?;
    let progress = progress_bar("Cropping", depth as u64);
    for batch in in_batches(front..front + depth, input.file.shape()[1..].iter().product()) {
        with_voxel_type!(input.file.sample_type(), T => {
            let slices = input.file.read_slices::<T>(batch.clone(), &host)?;
            writer.append(&slices.view_box([0, top, left], [batch.len(), height, width])?)?
        });
        progress.inc(batch.len() as u64);
    }
    drop(progress);
    step.finish(writer)
}

/// Refuses a number that voxels of this type cannot hold, and says so if they round the edge mean.
pub fn check_border(border: Border, voxels: SampleType) -> Outcome {
    let whole_numbers = match voxels {
        SampleType::U8 => Some(0.0..=u8::MAX.into()),
        SampleType::I8 => Some(i8::MIN.into()..=i8::MAX.into()),
        SampleType::U16 => Some(0.0..=u16::MAX.into()),
        SampleType::I16 => Some(i16::MIN.into()..=i16::MAX.into()),
        SampleType::U32 => Some(0.0..=u32::MAX.into()),
        SampleType::I32 => Some(i32::MIN.into()..=i32::MAX.into()),
        _ => None,
    };
    let is_single = matches!(voxels, SampleType::F16 | SampleType::F32 | SampleType::Complex32);
    match (border, whole_numbers) {
        (Border::Constant(value), Some(range)) if !range.contains(&value) || value.fract() != 0.0 => {
            fail!("{voxels} cannot hold the border {value}; first use `convert --dtype float32`")
        }
        (Border::Constant(value), None) if is_single && value.is_finite() != (value as f32).is_finite() => {
            fail!("float32 cannot hold the border {value:e}")
        }
        (Border::EdgeMean, Some(_)) => warn(format_args!("the edge mean is rounded to {voxels}")),
        _ => {}
    }
    Ok(())
}

pub fn border(text: &str) -> Result<Border, &'static str> {
    match text {
        "background" => Ok(Border::Background),
        "edge-mean" => Ok(Border::EdgeMean),
        "edge" => Ok(Border::Edge),
        "mirror" => Ok(Border::Mirror),
        number => number
            .parse()
            .map(Border::Constant)
            .map_err(|_| "use background, a number, edge-mean, edge or mirror"),
    }
}
