//! Files whose stored numbers stand for other values.

use super::{ImageFile, Plane, Storage};
use crate::Result;
use crate::error::ensure;
use crate::io::SampleType;
use crate::io::source::zeroed;

/// A value is `slope * stored + intercept`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::io) struct ValueScale {
    pub slope: f64,
    pub intercept: f64,
}

impl ValueScale {
    pub const NONE: Self = Self { slope: 1.0, intercept: 0.0 };
    /// How ImageJ stores signed 16 bits.
    const SIGNED_16_BITS: Self = Self { slope: 1.0, intercept: i16::MIN as f64 };
}

struct Calibrated {
    storage: Box<dyn Storage>,
    stored: SampleType,
    calibration: ValueScale,
}

impl ImageFile {
    /// The stack of a movie, whose saturation is told by the stored counts. Only their sign is restored.
    pub fn in_camera_counts(mut self) -> Result<Self> {
        let ValueScale { slope, intercept } = self.calibration;
        if self.calibration == ValueScale::SIGNED_16_BITS && self.plane.sample_type == SampleType::U16 {
            return self.calibrated();
        }
        if self.calibration != ValueScale::NONE {
            self.warnings.push(format!(
                "its samples are read as stored, without the calibration {intercept:?} + {slope:?} * sample"
            ));
        }
        Ok(self)
    }

    /// The stack of the values that the stored numbers stand for.
    pub fn calibrated(self) -> Result<Self> {
        let calibration = self.calibration;
        if calibration == ValueScale::NONE {
            return Ok(self);
        }
        let stored = self.plane;
        ensure!(
            stored.sample_type != SampleType::Complex32,
            Unsupported,
            "a calibration of complex values is not supported"
        );
        let sample_type = match stored.sample_type {
            SampleType::U16 if calibration == ValueScale::SIGNED_16_BITS => SampleType::I16,
            SampleType::F32 => SampleType::F32,
            narrow if narrow.size_bytes() <= 2 => SampleType::F32,
            _ => SampleType::F64,
        };
        let storage = Box::new(Calibrated { storage: self.storage, stored: stored.sample_type, calibration });
        Ok(Self { plane: Plane { sample_type, ..stored }, storage, calibration: ValueScale::NONE, ..self })
    }
}

impl Storage for Calibrated {
    fn read(&self, plane: Plane, first: usize, samples: &mut [u8]) -> Result<()> {
        let count = samples.len() / plane.sample_type.size_bytes();
        let mut stored = zeroed((count * self.stored.size_bytes()) as u64)?;
        self.storage.read(Plane { sample_type: self.stored, ..plane }, first, &mut stored)?;
        let mut values = zeroed::<f64>(count as u64)?;
        self.stored.convert(&stored, SampleType::F64, bytemuck::cast_slice_mut(&mut values))?;
        let ValueScale { slope, intercept } = self.calibration;
        values.iter_mut().for_each(|value| *value = slope * *value + intercept);
        SampleType::F64.convert(bytemuck::cast_slice(&values), plane.sample_type, samples)
    }

    fn is_contiguous(&self) -> bool {
        self.storage.is_contiguous()
    }
}
