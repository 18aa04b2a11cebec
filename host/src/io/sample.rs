//! The number types that files store, and conversion between them.

use std::fmt;

use bytemuck::pod_read_unaligned;

use crate::Result;
use crate::error::ensure;

/// The number type of the pixels or voxels in a file. It is displayed as numpy names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are those of Rust's types")]
pub enum SampleType {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    F32,
    F64,
    /// Two `f32`, the real part first.
    Complex32,
}

impl SampleType {
    /// The size of one sample.
    pub fn size_bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 | Self::Complex32 => 8,
        }
    }

    /// numpy's letter for the kind of number.
    pub(super) fn kind(self) -> char {
        match self {
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => 'u',
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => 'i',
            Self::F16 | Self::F32 | Self::F64 => 'f',
            Self::Complex32 => 'c',
        }
    }

    pub(super) fn from_kind(kind: char, size_bytes: usize) -> Option<Self> {
        use SampleType::*;
        [U8, I8, U16, I16, U32, I32, U64, I64, F16, F32, F64, Complex32]
            .into_iter()
            .find(|candidate| candidate.kind() == kind && candidate.size_bytes() == size_bytes)
    }

    /// Converts between the given byte order and this machine's, in place.
    pub(super) fn reorder(self, samples: &mut [u8], order: ByteOrder) {
        fn reverse_each<const N: usize>(bytes: &mut [u8]) {
            bytes.as_chunks_mut::<N>().0.iter_mut().for_each(|word| word.reverse());
        }
        match (self, self.size_bytes()) {
            _ if order == ByteOrder::NATIVE => {}
            (_, 2) => reverse_each::<2>(samples),
            (_, 4) | (Self::Complex32, _) => reverse_each::<4>(samples),
            (_, 8) => reverse_each::<8>(samples),
            _ => {}
        }
    }

    /// Converts `samples` into as many of type `to`. Floats take the nearest value; integers must be exact.
    pub(super) fn convert(self, samples: &[u8], to: Self, converted: &mut [u8]) -> Result<()> {
        const BLOCK: usize = 1024;
        if self == to {
            converted.copy_from_slice(samples);
            return Ok(());
        }
        ensure!(self != Self::Complex32, Unsupported, "complex values cannot be read as {to}");
        let mut values = [0.0; BLOCK];
        let blocks = samples.chunks(BLOCK * self.size_bytes());
        for (from, into) in blocks.zip(converted.chunks_mut(BLOCK * to.size_bytes())) {
            let values = &mut values[..from.len() / self.size_bytes()];
            self.decode(from, values);
            to.encode(values, into)?;
        }
        Ok(())
    }

    pub(super) fn decode(self, bytes: &[u8], values: &mut [f64]) {
        fn each<T: bytemuck::Pod>(bytes: &[u8], values: &mut [f64], widen: impl Fn(T) -> f64) {
            for (value, sample) in values.iter_mut().zip(bytes.chunks_exact(size_of::<T>())) {
                *value = widen(pod_read_unaligned(sample));
            }
        }
        match self {
            Self::U8 => each::<u8>(bytes, values, f64::from),
            Self::I8 => each::<i8>(bytes, values, f64::from),
            Self::U16 => each::<u16>(bytes, values, f64::from),
            Self::I16 => each::<i16>(bytes, values, f64::from),
            Self::U32 => each::<u32>(bytes, values, f64::from),
            Self::I32 => each::<i32>(bytes, values, f64::from),
            Self::U64 => each::<u64>(bytes, values, |sample| sample as f64),
            Self::I64 => each::<i64>(bytes, values, |sample| sample as f64),
            Self::F16 => each::<u16>(bytes, values, |bits| half::f16::from_bits(bits).to_f64()),
            Self::F32 => each::<f32>(bytes, values, f64::from),
            Self::F64 => each::<f64>(bytes, values, |sample| sample),
            Self::Complex32 => unreachable!("`convert` refuses complex samples"),
        }
    }

    pub(super) fn encode(self, values: &[f64], bytes: &mut [u8]) -> Result<()> {
        macro_rules! each {
            ($type:ty, $fits:expr) => {
                for (&value, sample) in values.iter().zip(bytes.chunks_exact_mut(self.size_bytes())) {
                    let narrowed = value as $type;
                    ensure!(
                        $fits(value, narrowed as f64),
                        InvalidInput,
                        "{self} cannot hold the value {value:?}"
                    );
                    let (real, imaginary) = sample.split_at_mut(size_of::<$type>());
                    real.copy_from_slice(&narrowed.to_ne_bytes());
                    imaginary.fill(0);
                }
            };
        }
        let exact = |value: f64, narrowed: f64| value == narrowed;
        let in_range = |value: f64, narrowed: f64| value.is_finite() == narrowed.is_finite();
        match self {
            Self::U8 => each!(u8, exact),
            Self::I8 => each!(i8, exact),
            Self::U16 => each!(u16, exact),
            Self::I16 => each!(i16, exact),
            Self::U32 => each!(u32, exact),
            Self::I32 => each!(i32, exact),
            Self::F32 | Self::Complex32 => each!(f32, in_range),
            Self::F64 => each!(f64, in_range),
            Self::U64 | Self::I64 | Self::F16 => unreachable!("no frame or volume has this type"),
        }
        Ok(())
    }
}

impl fmt::Display for SampleType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind() {
            'u' => "uint",
            'i' => "int",
            'f' => "float",
            _ => "complex",
        };
        write!(f, "{kind}{}", 8 * self.size_bytes())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    pub const NATIVE: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };

    /// The unsigned integer in up to 8 bytes.
    pub fn unsigned(self, bytes: &[u8]) -> u64 {
        let shift_in = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
        match self {
            Self::Little => bytes.iter().rev().fold(0, shift_in),
            Self::Big => bytes.iter().fold(0, shift_in),
        }
    }

    /// Appends the lowest `size_bytes` of `value`.
    pub fn push(self, bytes: &mut Vec<u8>, value: u64, size_bytes: usize) {
        match self {
            Self::Little => bytes.extend(&value.to_le_bytes()[..size_bytes]),
            Self::Big => bytes.extend(&value.to_be_bytes()[8 - size_bytes..]),
        }
    }
}
