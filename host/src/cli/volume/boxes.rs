//! `beadvox volume pad`.

use beadvox::Device;
use beadvox::io::SampleType;
use beadvox::volume::{Border, Padding, Stack};
use clap::Args;

use super::files::{Files, layers_like};
use super::input::with_voxel_type;
use crate::console::{fail, warn};
use crate::{Outcome, values};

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
    /// What fills the margins: a number, edge-mean, edge or mirror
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
        "edge-mean" => Ok(Border::EdgeMean),
        "edge" => Ok(Border::Edge),
        "mirror" => Ok(Border::Mirror),
        number => number.parse().map(Border::Constant).map_err(|_| "use a number, edge-mean, edge or mirror"),
    }
}
