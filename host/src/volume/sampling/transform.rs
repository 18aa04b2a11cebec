//! Affine transforms about a centre.

use std::array::from_fn;

use beadvox_gpu::volume::sampling::resample::Pull;

use crate::Result;
use crate::error::ensure;
use crate::volume::MAX_AXIS_LENGTH;
use crate::volume::placement::Placement;

pub(in crate::volume) type Matrix = [[f64; 3]; 3];

const IDENTITY: Matrix = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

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

/// Moves the point p of a source to `matrix * (p - centre) + centre + shift`, in voxels and in (z, y, x) order.
///
/// If the target has another shape, the second centre is the target's. See [`Texture`](crate::volume::Texture).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transform {
    matrix: Matrix,
    shift: [f64; 3],
    centre: Centre,
    /// The product of all calls to `scaled`.
    scale: f64,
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

/// It is not finite if the matrix is singular.
pub(in crate::volume) fn inverse(matrix: Matrix) -> Matrix {
    let entry = |row: usize, column: usize| matrix[row % 3][column % 3];
    let cofactor = |row, column| {
        entry(row + 1, column + 1) * entry(row + 2, column + 2)
            - entry(row + 1, column + 2) * entry(row + 2, column + 1)
    };
    let determinant: f64 = (0..3).map(|column| entry(0, column) * cofactor(0, column)).sum();
    from_fn(|row| from_fn(|column| cofactor(column, row) / determinant))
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
        Self { matrix, shift: [0.0; 3], centre: Centre::Voxel, scale: 1.0 }
    }

    /// EMAN2's Euler angles in degrees: the axes turn by `azimuth` about z, by `altitude` about the new x, and by
    /// `phi` about the new z. For an image use `phi` alone; 90° takes +x to -y.
    pub fn euler(azimuth: f64, altitude: f64, phi: f64) -> Self {
        Self::linear(product(turn(phi, 2, 1), product(turn(altitude, 1, 0), turn(azimuth, 2, 1))))
    }

    /// RELION's Euler angles in degrees: the axes turn by `rot` about z, by `tilt` about the new y, and by `psi`
    /// about the new z. The projection along z is then the one that RELION makes for these angles.
    pub fn relion(rot: f64, tilt: f64, psi: f64) -> Self {
        Self::linear(product(turn(psi, 2, 1), product(turn(tilt, 0, 2), turn(rot, 2, 1))))
    }

    /// Takes the matrix and the shift so far as physical, for voxels of this spacing. A rotation then keeps shapes
    /// although the voxels are not cubes. The centre stays in voxels.
    #[must_use]
    pub fn in_physical_units(self, spacing: [f64; 3]) -> Self {
        Self {
            matrix: from_fn(|row| {
                from_fn(|column| self.matrix[row][column] * (spacing[column] / spacing[row]))
            }),
            shift: from_fn(|axis| self.shift[axis] / spacing[axis] * self.scale),
            ..self
        }
    }

    /// Whether each voxel of a target falls on the grid of the source, as in a quarter turn. No interpolation is
    /// needed then, and [`Nearest`](crate::volume::Interpolation::Nearest) is exact.
    #[cfg(feature = "cli")]
    pub(crate) fn keeps_the_grid(&self, source_shape: [usize; 3], target_shape: [usize; 3]) -> bool {
        self.pull(source_shape, target_shape).is_ok_and(|pull| {
            pull.matrix.iter().chain([&pull.source_anchor]).flatten().all(|entry| entry.fract() == 0.0)
        })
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
        Self { shift: from_fn(|axis| self.shift[axis] + voxels[axis]), ..self }
    }

    /// Sets the centre.
    #[must_use]
    pub fn about(self, centre: Centre) -> Self {
        Self { centre, ..self }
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
        let (from, to) = (self.centre.of(source_shape), self.centre.of(target_shape));
        // The position in the source's voxels that the target's first voxel has if nothing turns or shifts.
        let first = source.starting_at(from_fn(|axis| from[axis] - to[axis] / self.scale));
        Placement { spacing: source.spacing.map(|step| step / self.scale), ..first }
    }

    /// Rays along the target's z that reach through all of the source.
    pub(in crate::volume) fn rays(&self, source: [usize; 3], target: [usize; 3]) -> Result<Rays> {
        // Whole voxels of a shift along the rays change no sum.
        let near = Self { shift: [self.shift[0].fract(), self.shift[1], self.shift[2]], ..*self };
        let mut pull = near.pull(source, target)?;
        let from = self.centre.of(source);
        let mut reach = [self.centre.of(target)[0] + near.shift[0]; 2];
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

    /// The inverse, anchored in the middle of the target so that `f32` loses least.
    pub(in crate::volume) fn pull(&self, source: [usize; 3], target: [usize; 3]) -> Result<Pull> {
        ensure!(self.scale > 0.0, InvalidSetting, "the scale must be positive, not {}", self.scale);
        let inverse = inverse(self.matrix);
        let (from, to, anchor) = (self.centre.of(source), self.centre.of(target), Centre::Voxel.of(target));
        let pulled =
            |row: usize| (0..3).map(|k| inverse[row][k] * (anchor[k] - to[k] - self.shift[k])).sum::<f64>();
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
