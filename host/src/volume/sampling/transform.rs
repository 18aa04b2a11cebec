//! Affine transforms about a centre.

use std::array::from_fn;

use beadvox_gpu::volume::sampling::resample::Pull;

use crate::Result;
use crate::error::ensure;
use crate::volume::MAX_AXIS_LENGTH;
use crate::volume::placement::{Placement, SPACING_TOLERANCE};

pub(crate) type Matrix = [[f64; 3]; 3];

pub(in crate::volume) const IDENTITY: Matrix = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// The point that a [`Transform`] turns and scales about.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Centre {
    /// The voxel ⌊n/2⌋ of each axis, as in EMAN2 and in a shifted spectrum.
    #[default]
    Voxel,
    /// The middle, (n - 1)/2, as in SciPy's `rotate`.
    Middle,
    /// This position, in voxels.
    At([f64; 3]),
}

impl Centre {
    pub(in crate::volume) fn of(self, shape: [usize; 3]) -> [f64; 3] {
        match self {
            Self::Voxel => shape.map(|length| (length / 2) as f64),
            Self::Middle => shape.map(|length| (length - 1) as f64 / 2.0),
            Self::At(position) => position,
        }
    }
}

/// Moves the point p of a source to `matrix * (p - centre) + centre + shift`, in (z, y, x) order.
///
/// The matrix acts in space, so a rotation is rigid also where voxels are not cubes. The centre and the shift are in voxels.
/// If the target has another shape, the second centre is the target's. See [`Resampler`](crate::volume::Resampler).
///
/// ```
/// use beadvox::volume::Transform;
///
/// let there = Transform::euler(0.0, 0.0, 90.0).then(&Transform::identity().shifted([0.0, 0.0, 2.0]))?;
/// let (shape, spacing) = ([1, 9, 9], [1.0; 3]);
/// assert_eq!(there.apply_to_point([0.0, 4.0, 7.0], shape, spacing), [0.0, 1.0, 6.0]);
/// assert_eq!(there.inverse()?.apply_to_point([0.0, 1.0, 6.0], shape, spacing), [0.0, 4.0, 7.0]);
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transform {
    matrix: Matrix,
    /// Times the spacing it gives the shift in space. A later rotation mixes the axes of a shift that is in voxels.
    shift_by_spacing: Matrix,
    centre: Option<Centre>,
    /// The product of all calls to `scaled`.
    scale: f64,
    is_in_voxels: bool,
}

/// Mirrors and quarter turns that lose no voxel.
pub(in crate::volume) struct Rearrangement {
    /// In voxels. It turns a cube about its voxel n/2, where a particle is centred, and any other box about its middle.
    pub transform: Transform,
    /// The axes of the target on which a plane leaves a cube, and comes back on the other side.
    pub wrapped: [bool; 3],
    /// For each axis of the target, that of the source whose spacing it takes.
    pub spacing_axes: [usize; 3],
}

/// The samples of a projection.
#[derive(Clone, Copy)]
pub(in crate::volume) struct Rays {
    /// Its z counts the samples along a ray.
    pub pull: Pull,
    pub samples: u32,
    /// Above 1 where a step of one voxel of the target would skip voxels of the source.
    pub samples_per_voxel: u32,
}

pub(in crate::volume) fn product(a: Matrix, b: Matrix) -> Matrix {
    from_fn(|row| from_fn(|column| (0..3).map(|k| a[row][k] * b[k][column]).sum()))
}

pub(in crate::volume) fn times(matrix: Matrix, vector: [f64; 3]) -> [f64; 3] {
    matrix.map(|row| row[0] * vector[0] + row[1] * vector[1] + row[2] * vector[2])
}

fn diagonal(entries: [f64; 3]) -> Matrix {
    from_fn(|row| from_fn(|column| if row == column { entries[row] } else { 0.0 }))
}

fn sum(a: Matrix, b: Matrix) -> Matrix {
    from_fn(|row| from_fn(|column| a[row][column] + b[row][column]))
}

fn cofactor(matrix: Matrix, row: usize, column: usize) -> f64 {
    let entry = |down: usize, right: usize| matrix[(row + down) % 3][(column + right) % 3];
    entry(1, 1) * entry(2, 2) - entry(1, 2) * entry(2, 1)
}

pub(in crate::volume) fn determinant(matrix: Matrix) -> f64 {
    (0..3).map(|column| matrix[0][column] * cofactor(matrix, 0, column)).sum()
}

/// It is not finite if the matrix is singular.
pub(crate) fn inverse(matrix: Matrix) -> Matrix {
    from_fn(|row| from_fn(|column| cofactor(matrix, column, row) / determinant(matrix)))
}

/// Turns axis `from` toward minus axis `to`. Quarter turns are exact.
pub(in crate::volume) fn turn(degrees: f64, from: usize, to: usize) -> Matrix {
    let (mut sin, mut cos) = (degrees % 360.0).to_radians().sin_cos();
    if degrees % 90.0 == 0.0 {
        (sin, cos) = (sin.round(), cos.round());
    }
    let mut matrix = IDENTITY;
    (matrix[from][from], matrix[from][to], matrix[to][from], matrix[to][to]) = (cos, sin, -sin, cos);
    matrix
}

impl Transform {
    /// Moves nothing.
    pub fn identity() -> Self {
        Self::linear(IDENTITY)
    }

    /// Any invertible matrix, as rows that act on (z, y, x).
    pub fn linear(matrix: [[f64; 3]; 3]) -> Self {
        Self { matrix, shift_by_spacing: [[0.0; 3]; 3], centre: None, scale: 1.0, is_in_voxels: false }
    }

    /// EMAN2's Euler angles in degrees: the axes turn by `azimuth` about z, by `altitude` about the new x, and by
    /// `phi` about the new z. For an image use `phi` alone; 90° takes +x to -y.
    pub fn euler(azimuth: f64, altitude: f64, phi: f64) -> Self {
        Self::linear(product(turn(phi, 2, 1), product(turn(altitude, 1, 0), turn(azimuth, 2, 1))))
    }

    /// RELION's Euler angles in degrees: the axes turn by `rot` about z, by `tilt` about the new y, and by `psi`
    /// about the new z.
    pub fn relion(rot: f64, tilt: f64, psi: f64) -> Self {
        Self::linear(product(turn(psi, 2, 1), product(turn(tilt, 0, 2), turn(rot, 2, 1))))
    }

    /// What gives RELION's projection for these angles, in an image of this height and width. In an odd square, RELION's
    /// lies one pixel further along y and x.
    pub fn relion_view([rot, tilt, psi]: [f64; 3], [height, width]: [usize; 2]) -> Self {
        let pixels = f64::from(height == width && width % 2 == 1);
        Self::relion(rot, tilt, psi).shifted([0.0, pixels, pixels])
    }

    /// Lets the matrix act on the voxels' indices, whatever their spacing.
    #[must_use]
    pub fn in_voxels(self) -> Self {
        Self { is_in_voxels: true, ..self }
    }

    /// Takes the shift so far in the unit of this spacing, which then serves in place of the source's.
    #[must_use]
    pub fn in_physical_units(self, spacing: [f64; 3]) -> Self {
        let shift = from_fn(|axis| self.shift_voxels()[axis] / spacing[axis] * self.scale);
        Self {
            shift_by_spacing: diagonal(shift),
            ..Self { is_in_voxels: false, ..self }.for_spacing(spacing)
        }
    }

    /// This transform, and then `next`.
    ///
    /// # Errors
    /// If their centres differ, or only one is [in voxels](Self::in_voxels).
    pub fn then(&self, next: &Self) -> Result<Self> {
        ensure!(
            self.centre() == next.centre() && self.is_in_voxels == next.is_in_voxels,
            Mismatch,
            "transforms can be joined only if they have one centre, and both or neither are in voxels"
        );
        Ok(Self {
            matrix: product(next.matrix, self.matrix),
            shift_by_spacing: sum(product(next.matrix, self.shift_by_spacing), next.shift_by_spacing),
            centre: self.centre.or(next.centre),
            scale: self.scale * next.scale,
            ..*self
        })
    }

    /// What undoes it.
    ///
    /// # Errors
    /// If the matrix is singular or not finite.
    pub fn inverse(&self) -> Result<Self> {
        let matrix = inverse(self.matrix);
        ensure!(
            matrix.as_flattened().iter().all(|entry| entry.is_finite()),
            InvalidSetting,
            "{:?} has no inverse",
            self.matrix
        );
        let shift_by_spacing = product(matrix, self.shift_by_spacing).map(|row| row.map(|entry| -entry));
        Ok(Self { matrix, shift_by_spacing, scale: self.scale.recip(), ..*self })
    }

    /// Where it takes a point, given in voxels, of a box with this shape and spacing into a box of the
    /// [target shape](Self::target_shape).
    pub fn apply_to_point(&self, point: [f64; 3], shape: [usize; 3], spacing: [f64; 3]) -> [f64; 3] {
        let target_shape = self.target_shape(shape, spacing);
        let own = match self.rearrangement(shape, spacing, target_shape) {
            Some(rearrangement) => rearrangement.transform,
            None => self.for_spacing(spacing),
        };
        let (from, to) = (own.centre().of(shape), own.centre().of(target_shape));
        let turned = times(own.matrix, from_fn(|axis| point[axis] - from[axis]));
        from_fn(|axis| turned[axis] + to[axis] + own.shift_voxels()[axis])
    }

    /// The shape that suits a source with this shape and spacing. If the transform only mirrors and makes quarter turns, it holds
    /// all of the turned box, in voxels of the same spacing. Otherwise it is the source's own.
    pub fn target_shape(&self, shape: [usize; 3], spacing: [f64; 3]) -> [usize; 3] {
        let Some(axes) = self.source_axes() else { return shape };
        from_fn(|axis| {
            let ratio = if self.is_in_voxels { 1.0 } else { spacing[axes[axis]] / spacing[axis] };
            let length = shape[axes[axis]];
            if (ratio - 1.0).abs() <= SPACING_TOLERANCE {
                length
            } else {
                (length as f64 * ratio).ceil() as usize
            }
        })
    }

    /// The shape that holds each voxel of a source as it is, if the transform only mirrors and makes quarter turns.
    pub(crate) fn turned_shape(&self, shape: [usize; 3]) -> Option<[usize; 3]> {
        Some(self.source_axes()?.map(|axis| shape[axis]))
    }

    /// Whether it keeps each slice in its plane.
    pub(crate) fn keeps_slices(&self) -> bool {
        let [[_, zy, zx], [yz, ..], [xz, ..]] = self.matrix;
        [zy, zx, yz, xz, self.shift_voxels()[0]] == [0.0; 5]
    }

    /// For each axis of the target the source's, if it only mirrors and makes quarter turns, about no centre of the caller's.
    fn source_axes(&self) -> Option<[usize; 3]> {
        let axes = self.matrix.map(|row| row.iter().position(|entry| entry.abs() == 1.0).unwrap_or(0));
        let has_no_other_entries =
            self.matrix.as_flattened().iter().filter(|&&entry| entry != 0.0).count() == 3;
        let is_permutation = has_no_other_entries
            && determinant(self.matrix).abs() == 1.0
            && (0..3).all(|row| self.matrix[row][axes[row]].abs() == 1.0);
        (is_permutation && self.centre.is_none() && self.shift_by_spacing == [[0.0; 3]; 3]).then_some(axes)
    }

    /// How it moves whole voxels, if that is all that it does between these shapes.
    pub(in crate::volume) fn rearrangement(
        &self,
        shape: [usize; 3],
        spacing: [f64; 3],
        target_shape: [usize; 3],
    ) -> Option<Rearrangement> {
        let axes = self.source_axes().filter(|_| self.turned_shape(shape) == Some(target_shape))?;
        let [depth, height, width] = shape;
        let has_cubic_voxels = (0..2)
            .all(|axis| shape[axis] == 1 || (spacing[axis] / spacing[2] - 1.0).abs() <= SPACING_TOLERANCE);
        let is_cube = height == width && (depth == width || depth == 1) && has_cubic_voxels;
        let wraps = |axis: usize| {
            is_cube && target_shape[axis].is_multiple_of(2) && self.matrix[axis][axes[axis]] < 0.0
        };
        Some(Rearrangement {
            transform: self.in_voxels().about(if is_cube { Centre::Voxel } else { Centre::Middle }),
            wrapped: from_fn(wraps),
            spacing_axes: if self.is_in_voxels { [0, 1, 2] } else { axes },
        })
    }

    /// The same in voxels of this spacing.
    pub(in crate::volume) fn for_spacing(&self, spacing: [f64; 3]) -> Self {
        let spacing = if self.is_in_voxels { [1.0; 3] } else { spacing };
        let in_voxels = |matrix: Matrix| {
            from_fn(|row| from_fn(|column| matrix[row][column] * (spacing[column] / spacing[row])))
        };
        Self {
            matrix: in_voxels(self.matrix),
            shift_by_spacing: in_voxels(self.shift_by_spacing),
            is_in_voxels: true,
            ..*self
        }
    }

    /// For cubic voxels, or if it is in voxels.
    fn shift_voxels(&self) -> [f64; 3] {
        times(self.shift_by_spacing, [1.0; 3])
    }

    pub(super) fn centre(&self) -> Centre {
        self.centre.unwrap_or_default()
    }

    /// Magnifies by a positive `factor`, and divides the target's spacing by it. The shift is not affected.
    #[must_use]
    pub fn scaled(self, factor: f64) -> Self {
        Self {
            matrix: self.matrix.map(|row| row.map(|entry| entry * factor)),
            scale: self.scale * factor,
            ..self
        }
    }

    /// Negates x after the matrix, and before the shift.
    #[must_use]
    pub fn mirrored(mut self) -> Self {
        self.matrix[2] = self.matrix[2].map(|entry| -entry);
        self
    }

    /// Adds to the shift, in voxels of the target.
    #[must_use]
    pub fn shifted(self, voxels: [f64; 3]) -> Self {
        Self { shift_by_spacing: sum(self.shift_by_spacing, diagonal(voxels)), ..self }
    }

    /// Sets the centre, which is otherwise the voxel n/2.
    #[must_use]
    pub fn about(self, centre: Centre) -> Self {
        Self { centre: Some(centre), ..self }
    }

    /// The matrix, as rows that act on (z, y, x).
    pub fn matrix(&self) -> [[f64; 3]; 3] {
        self.matrix
    }

    /// The placement of a source that has been transformed into another shape.
    pub(in crate::volume) fn placed(
        &self,
        source: Placement,
        source_shape: [usize; 3],
        target_shape: [usize; 3],
    ) -> Placement {
        let (from, to) = (self.centre().of(source_shape), self.centre().of(target_shape));
        // The position in the source's voxels that the target's first voxel has if nothing turns or shifts.
        let first = source.starting_at(from_fn(|axis| from[axis] - to[axis] / self.scale));
        Placement { spacing: source.spacing.map(|step| step / self.scale), ..first }
    }

    /// Rays along the target's z that reach through all of the source. The transform is in voxels.
    pub(in crate::volume) fn rays(&self, source: [usize; 3], target: [usize; 3]) -> Result<Rays> {
        // Whole voxels of a shift along the rays change no sum.
        let [z, y, x] = self.shift_voxels();
        let near = Self { shift_by_spacing: diagonal([z.fract(), y, x]), ..*self };
        let mut pull = near.pull(source, target)?;
        let from = self.centre().of(source);
        let mut reach = [self.centre().of(target)[0] + z.fract(); 2];
        for axis in 0..3 {
            let [a, b] = [0.0, source[axis] as f64].map(|face| self.matrix[0][axis] * (face - from[axis]));
            reach = [reach[0] + a.min(b), reach[1] + a.max(b)];
        }
        let (first, last) = (reach[0].floor(), reach[1].ceil());
        let span = last.max(0.0) - first.min(0.0);
        ensure!(
            span < MAX_AXIS_LENGTH as f64,
            LimitExceeded,
            "the rays would be longer than {MAX_AXIS_LENGTH} voxels"
        );
        let longest_step = pull.matrix.iter().map(|row| row[0].abs()).fold(0.0, f32::max);
        let most_per_voxel = MAX_AXIS_LENGTH / source[0].max(span as usize);
        let samples_per_voxel = ((longest_step - 1e-3).ceil() as u32).clamp(1, most_per_voxel as u32);
        pull.matrix.iter_mut().for_each(|row| row[0] /= samples_per_voxel as f32);
        pull.target_anchor[0] = (pull.target_anchor[0] - first as i32) * samples_per_voxel as i32;
        Ok(Rays { pull, samples: (last - first) as u32 * samples_per_voxel + 1, samples_per_voxel })
    }

    /// The inverse, anchored in the middle of the target so that `f32` loses least. The transform is in voxels.
    pub(in crate::volume) fn pull(&self, source: [usize; 3], target: [usize; 3]) -> Result<Pull> {
        ensure!(self.scale > 0.0, InvalidSetting, "the scale must be positive, not {}", self.scale);
        let inverse = inverse(self.matrix);
        let (from, to, anchor) =
            (self.centre().of(source), self.centre().of(target), Centre::Voxel.of(target));
        let pulled = |row: usize| {
            (0..3).map(|k| inverse[row][k] * (anchor[k] - to[k] - self.shift_voxels()[k])).sum::<f64>()
        };
        let pull = Pull {
            matrix: inverse.map(|row| row.map(|entry| entry as f32)),
            target_anchor: anchor.map(|index| index as i32),
            source_anchor: from_fn(|row| (from[row] + pulled(row)) as f32),
        };
        let finite = pull.matrix.iter().chain([&pull.source_anchor]).flatten().all(|entry| entry.is_finite());
        ensure!(finite, InvalidSetting, "the transform is singular or not finite: {self:?}");
        Ok(pull)
    }
}
