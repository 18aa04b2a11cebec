//! `beadvox volume convert` and `normalize`.

use beadvox::Device;
use beadvox::io::SampleType;
use beadvox::volume::Stack;
use clap::ValueEnum;

use super::files::Files;
use super::input::with_voxel_type;
use crate::cli::Outcome;
use crate::cli::console::{fail, listed, warn};

#[derive(Clone, Copy, ValueEnum)]
pub enum Dtype {
    #[value(alias = "u8")]
    Uint8,
    #[value(alias = "i8")]
    Int8,
    #[value(alias = "u16")]
    Uint16,
    #[value(alias = "i16")]
    Int16,
    #[value(alias = "u32")]
    Uint32,
    #[value(alias = "i32")]
    Int32,
    #[value(alias = "f32")]
    Float32,
    #[value(alias = "f64")]
    Float64,
}

impl From<Dtype> for SampleType {
    fn from(dtype: Dtype) -> Self {
        [Self::U8, Self::I8, Self::U16, Self::I16, Self::U32, Self::I32, Self::F32, Self::F64][dtype as usize]
    }
}

pub fn convert(files: &Files, dtype: Option<Dtype>, device: &Device) -> Outcome {
    let input = files.open()?;
    let mut sample_type = dtype.map_or(input.file.sample_type(), SampleType::from);
    if dtype.is_none() && sample_type == SampleType::F64 && files.output.is_mrc() {
        warn("MRC has no float64, so the voxels are rounded to float32");
        sample_type = SampleType::F32;
    }
    let (step, host) = (files.step("convert", &input), super::host_of(device)?);
    with_voxel_type!(sample_type, T => step.run(&host, |boxes: Stack<T>, _| Ok(boxes.into_volume())))
}

pub fn normalize(files: &Files, device: &Device) -> Outcome {
    let input = files.open()?;
    let (mut step, path, mut flat_images) =
        (files.step("normalize", &input), input.path.display(), Vec::new());
    step.keeps_level = false;
    step.run(device, |mut boxes: Stack<f32>, numbers| {
        for (statistics, number) in boxes.statistics()?.into_iter().zip(numbers) {
            match statistics.sample_deviation {
                deviation if deviation > 0.0 && deviation.is_finite() => {}
                // One blank particle should not stop a stack of thousands.
                0.0 if input.is_stack() => flat_images.push(number),
                deviation if input.is_stack() => {
                    fail!("{path}: cannot normalise image {number}, whose deviation is {deviation}")
                }
                deviation => fail!("{path}: cannot normalise a volume whose deviation is {deviation}"),
            }
        }
        boxes.normalize_by_edge_mean()?;
        Ok(boxes.into_volume())
    })?;
    if !flat_images.is_empty() {
        warn(format_args!("{path}: these images are flat, and stay as they are: {}", listed(flat_images)));
    }
    Ok(())
}
