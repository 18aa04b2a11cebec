//! Filling, arithmetic and conversion, voxel by voxel.

use beadvox_gpu::volume::voxelwise::arithmetic::{Formula, Operation, Step};
use beadvox_gpu::volume::voxelwise::tensor::LargestEigenvalue;

use crate::Result;
use crate::error::ensure;
use crate::portable::map;
use crate::volume::access::sealed::{Sealed, TOKEN, Token};
use crate::volume::engine::arithmetic::{NO_SECOND, Second, compute, formula, weighted_sum};
use crate::volume::engine::remap::{copy_channel, fill};
use crate::volume::engine::{AnyNumber, Source};
use crate::volume::{
    Accepts, Access, Complex32, Placement, Real, Scalar, Volume, VolumeView, Voxel, VoxelType, Writable,
};

/// What a volume of `T` can be combined with: an `f64`, or a reference to a volume of the same grid and device
/// whose type `T` [accepts](Accepts). A complex volume also takes a [`Complex32`].
///
/// A real volume never turns complex by itself. [Convert](Volume::convert) it first.
///
/// ```compile_fail,E0277
/// use beadvox::volume::{Complex32, Volume};
/// Volume::from_vec([1, 1, 1], vec![3f32]).unwrap().multiply(Complex32::I);
/// ```
pub trait Operand<T>: Sealed {
    #[doc(hidden)]
    fn second(&self, _: Token) -> Second<'_>;
}

impl<T: Scalar> Operand<T> for f64 {
    fn second(&self, _: Token) -> Second<'_> {
        Second::Constant([*self, 0.0])
    }
}

impl Operand<Complex32> for Complex32 {
    fn second(&self, _: Token) -> Second<'_> {
        Second::Constant([self.re.into(), self.im.into()])
    }
}

impl<U, A> Sealed for &Volume<U, A> {}

impl<T: Accepts<U>, U: Scalar, A: Access> Operand<T> for &Volume<U, A> {
    fn second(&self, _: Token) -> Second<'_> {
        Second::Volume(self.numbers())
    }
}

/// A real number that is taken from a complex one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ComplexPart {
    /// The real part.
    Real,
    /// The imaginary part.
    Imaginary,
    /// The absolute value, not its square.
    Magnitude,
    /// The angle in radians, from -π to π.
    Phase,
}

/// A smooth step between two levels, as CONRAD defines it.
///
/// With t running from -1 at `low` to 1 at `high`, it rises as sign(t) (1 - (1 - |t|)^`exponent`). Results
/// below zero become zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sigmoid {
    thresholds: [f64; 2],
    levels: [f64; 2],
    exponent: f64,
}

impl Sigmoid {
    /// From 0 at `low` to 1 at `high`, with exponent 2.
    pub fn new(low: f64, high: f64) -> Self {
        Self { thresholds: [low, high], levels: [0.0, 1.0], exponent: 2.0 }
    }

    /// The results below `low` and above `high`.
    #[must_use]
    pub fn with_levels(self, at_low: f64, at_high: f64) -> Self {
        Self { levels: [at_low, at_high], ..self }
    }

    /// 1 gives a straight ramp, and more a steeper middle.
    #[must_use]
    pub fn with_exponent(self, exponent: f64) -> Self {
        Self { exponent, ..self }
    }

    pub(in crate::volume) fn step(&self) -> Result<Step> {
        let Self { thresholds: [low, high], levels: [at_low, at_high], exponent } = *self;
        let finite = |value: f64| (value as f32).is_finite();
        ensure!(
            low < high && finite(low) && finite(high),
            InvalidSetting,
            "low ({low}) must be below high ({high}), and both finite"
        );
        ensure!(
            finite(at_low) && finite(at_high),
            InvalidSetting,
            "the levels {at_low} and {at_high} must be finite"
        );
        ensure!(
            exponent > 0.0 && finite(exponent),
            InvalidSetting,
            "the sigmoid's exponent must be positive, not {exponent}"
        );
        Ok(Step {
            centre: low.midpoint(high) as f32,
            inverse_half_width: ((2.0 / (high - low)) as f32).min(f32::MAX),
            exponent: exponent as f32,
            mean_level: at_low.midpoint(at_high) as f32,
            half_rise: ((at_high - at_low) / 2.0) as f32,
        })
    }
}

impl<T: Voxel, A: Writable> Volume<T, A> {
    /// Sets every voxel to `value`.
    pub fn fill(&mut self, value: T) -> Result<()> {
        fill(self.voxels.target(), value)
    }

    /// Sets every voxel to zero.
    pub fn clear(&mut self) -> Result<()> {
        self.fill(T::zeroed())
    }
}

impl<T: Scalar, A: Access> Volume<T, A> {
    pub(in crate::volume) fn numbers(&self) -> Source<'_, AnyNumber> {
        self.voxels.source().numbers()
    }

    /// A copy with another voxel type. Integers are rounded to nearest even and saturate, and NaN becomes 0.
    pub fn convert<U: Accepts<T>>(&self) -> Result<Volume<U>> {
        let mut converted = Volume::zeros(self.stream(), self.shape())?;
        converted.convert_from(self)?;
        Ok(converted)
    }
}

/// Arithmetic in place. It is done in `f32` if all volumes are `f32` or complex, and otherwise in `f64`, with the
/// result rounded as by [`convert`](Self::convert). Division by zero gives infinity or NaN.
///
/// ```
/// use beadvox::volume::Volume;
///
/// let mut image = Volume::from_vec([1, 1, 3], vec![10u8, 100, 200])?;
/// image.subtract(&Volume::from_vec([1, 1, 3], vec![20f32, 0.0, 0.0])?)?;
/// image.multiply(1.5)?;
/// assert_eq!(image.to_vec()?, [0, 150, 255]);
/// # Ok::<(), beadvox::Error>(())
/// ```
impl<T: Scalar, A: Writable> Volume<T, A> {
    fn update(&mut self, second: Second, formula: Formula) -> Result<()> {
        if let Second::Volume(other) = &second {
            // The bins of a spectrum do not lie at its volume's origin.
            let origin = if T::TYPE == VoxelType::Complex32 {
                other.placement.in_unit_of(&self.voxels.placement).origin
            } else {
                self.origin()
            };
            self.voxels.check_same_shape(other)?;
            Placement { origin, ..self.placement() }.check_same_grid(&other.placement, self.shape())?;
        }
        compute(self.voxels.target().numbers(), None, second, formula)
    }

    fn assign(&mut self, source: Source<AnyNumber>, second: Second, operation: Operation) -> Result<()> {
        compute(self.voxels.target().numbers(), Some(source.source()), second, formula(operation))?;
        self.voxels.set_placement(source.placement);
        Ok(())
    }

    /// [`convert`](Self::convert) into this volume.
    pub fn convert_from<U: Scalar>(&mut self, source: &Volume<U, impl Access>) -> Result<()>
    where
        T: Accepts<U>,
    {
        self.assign(source.numbers(), NO_SECOND, Operation::Keep)
    }

    /// `self + other`.
    pub fn add(&mut self, other: impl Operand<T>) -> Result<()> {
        self.weighted_sum(1.0, other, 1.0)
    }

    /// `self - other`.
    pub fn subtract(&mut self, other: impl Operand<T>) -> Result<()> {
        self.weighted_sum(1.0, other, -1.0)
    }

    /// `own_weight * self + other_weight * other`.
    pub fn weighted_sum(&mut self, own_weight: f64, other: impl Operand<T>, other_weight: f64) -> Result<()> {
        self.update(other.second(TOKEN), weighted_sum(own_weight, other_weight))
    }

    /// `self * other`.
    pub fn multiply(&mut self, other: impl Operand<T>) -> Result<()> {
        self.update(other.second(TOKEN), formula(Operation::Multiply))
    }

    /// `self / other`.
    pub fn divide(&mut self, other: impl Operand<T>) -> Result<()> {
        self.update(other.second(TOKEN), formula(Operation::Divide))
    }
}

impl<T: Real, A: Writable> Volume<T, A> {
    /// The lesser of `self` and `other`, or NaN if either is. With a number it is an upper limit.
    pub fn minimum(&mut self, other: impl Operand<T>) -> Result<()> {
        self.update(other.second(TOKEN), formula(Operation::Minimum))
    }

    /// The greater of `self` and `other`, or NaN if either is. With a number it is a lower limit.
    pub fn maximum(&mut self, other: impl Operand<T>) -> Result<()> {
        self.update(other.second(TOKEN), formula(Operation::Maximum))
    }

    /// Replaces each voxel with its absolute value.
    pub fn abs(&mut self) -> Result<()> {
        self.update(NO_SECOND, formula(Operation::Abs))
    }

    /// Replaces each voxel with its square root.
    pub fn sqrt(&mut self) -> Result<()> {
        self.update(NO_SECOND, formula(Operation::Sqrt))
    }
}

impl<A: Writable> Volume<f32, A> {
    /// Passes each voxel through a sigmoid.
    pub fn sigmoid(&mut self, sigmoid: &Sigmoid) -> Result<()> {
        self.update(NO_SECOND, Formula { step: sigmoid.step()?, ..formula(Operation::Sigmoid) })
    }

    /// Sets this volume to a part of a complex one.
    pub fn take_part(&mut self, source: &Volume<Complex32, impl Access>, part: ComplexPart) -> Result<()> {
        let operation = match part {
            ComplexPart::Real => Operation::Keep,
            ComplexPart::Imaginary => Operation::ImaginaryPart,
            ComplexPart::Magnitude => Operation::Abs,
            ComplexPart::Phase => Operation::Phase,
        };
        self.assign(source.numbers(), NO_SECOND, operation)
    }

    /// Sets each voxel to the largest eigenvalue, by signed value, of the symmetric matrix whose entries zz, zy,
    /// zx, yy, yx and xx are in the six volumes.
    pub fn take_largest_eigenvalue(&mut self, entries: [VolumeView<'_, f32>; 6]) -> Result<()> {
        map(&LargestEigenvalue, <(_, _, _, _, _, _)>::from(entries.each_ref()), self)
    }
}

impl<A: Writable> Volume<Complex32, A> {
    /// `self` times the complex conjugate of `other`.
    pub fn multiply_conjugate(&mut self, other: impl Operand<Complex32>) -> Result<()> {
        self.update(other.second(TOKEN), formula(Operation::MultiplyConjugate))
    }

    /// Sets this volume to `real + i imaginary`.
    pub fn join_parts(
        &mut self,
        real: &Volume<f32, impl Access>,
        imaginary: &Volume<f32, impl Access>,
    ) -> Result<()> {
        self.assign(real.numbers(), Second::Volume(imaginary.numbers()), Operation::Join)
    }
}

fn channel_offset_bytes<T, const N: usize>(channel: usize) -> Result<usize> {
    ensure!(channel < N, InvalidSetting, "there is no channel {channel} among {N}");
    Ok(channel * size_of::<T>())
}

impl<T: Voxel, A: Writable> Volume<T, A> {
    /// Sets this volume to one channel of a volume of vectors.
    pub fn take_channel<const N: usize>(
        &mut self,
        source: &Volume<[T; N], impl Access>,
        channel: usize,
    ) -> Result<()> {
        copy_channel(
            source.voxels.source(),
            self.voxels.target(),
            [channel_offset_bytes::<T, N>(channel)?, 0],
        )?;
        self.voxels.set_placement(source.voxels.placement);
        Ok(())
    }
}

impl<T: Voxel, const N: usize, A: Writable> Volume<[T; N], A> {
    /// Replaces one channel, and leaves the others.
    pub fn set_channel(&mut self, channel: usize, source: &Volume<T, impl Access>) -> Result<()> {
        copy_channel(
            source.voxels.source(),
            self.voxels.target(),
            [0, channel_offset_bytes::<T, N>(channel)?],
        )
    }
}
