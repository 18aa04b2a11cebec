//! The adaptive filter's arithmetic on single voxels.

use super::arithmetic::Step;
use crate::math::{fma, sqrt};
use crate::portable::{Index, Map, builtin_kernels};
use crate::volume::elementary::polynomial;

const A: f32 = 0.5257311;
const B: f32 = 0.8506508;

/// The six axes through the corners of an icosahedron, as (z, y, x).
pub const DIRECTIONS: [[f32; 3]; 6] =
    [[A, 0.0, B], [-A, 0.0, B], [B, A, 0.0], [B, -A, 0.0], [0.0, B, A], [0.0, B, -A]];

/// A symmetric 3×3 matrix, as zz, zy, zx, yy, yx, xx.
type Symmetric = [f32; 6];

/// The sum over all nine entries of the products.
#[inline(always)]
fn inner_product(a: Symmetric, b: Symmetric) -> f32 {
    let off_diagonal = fma(a[1], b[1], fma(a[2], b[2], a[4] * b[4]));
    fma(a[0], b[0], fma(a[3], b[3], fma(a[5], b[5], 2.0 * off_diagonal)))
}

/// The closed form, with the angle taken from both its sine and its cosine, so that it stays accurate where
/// two eigenvalues meet. Entries are within about 10¹⁵ of 1, or zero.
#[inline(always)]
fn largest_eigenvalue([zz, zy, zx, yy, yx, xx]: Symmetric) -> f32 {
    let mean = (zz + yy + xx) * (1.0 / 3.0);
    // From differences, which keep the trace zero however large the mean is.
    let (z_y, y_x) = ((zz - yy) * (1.0 / 3.0), (yy - xx) * (1.0 / 3.0));
    let traceless = [2.0 * z_y + y_x, zy, zx, y_x - z_y, yx, -z_y - 2.0 * y_x];
    let spread = sqrt(inner_product(traceless, traceless) * (1.0 / 6.0));
    let scale = if spread > 1e-18 { 1.0 / spread } else { 0.0 };
    // The eigenvalues of `unit` are 2 cos(φ + 2πk/3), and those of `squared` 2 cos(2φ + 4πk/3).
    let unit @ [zz, zy, zx, yy, yx, xx] = traceless.map(|entry| entry * scale);
    let squared = [
        fma(zz, zz, fma(zy, zy, fma(zx, zx, -2.0))),
        fma(zx, yx, -zy * xx),
        fma(zy, yx, -zx * yy),
        fma(zy, zy, fma(yy, yy, fma(yx, yx, -2.0))),
        fma(zy, zx, -yx * zz),
        fma(zx, zx, fma(yx, yx, fma(xx, xx, -2.0))),
    ];
    let cos_3 = inner_product(unit, squared) * (1.0 / 6.0);
    let rest: Symmetric = core::array::from_fn(|entry| fma(-cos_3, unit[entry], squared[entry]));
    let sin_3_squared = inner_product(rest, rest) * (1.0 / 6.0);
    let cos_half = sqrt(0.5 * if cos_3 < 0.0 { sin_3_squared / (1.0 - cos_3) } else { 1.0 + cos_3 });
    /// 2 cos(⅔ acos x) from 0 to 1.
    const TWICE_COS: [f32; 8] =
        [1.0, 1.1546938, -0.22207703, 0.10568282, -0.060470793, 0.03209456, -0.012178691, 0.0022552726];
    fma(spread, polynomial(cos_half, TWICE_COS), mean)
}

/// `Σ q (5nnᵀ - I) / 4`.
#[inline(always)]
fn structure_tensor(q: [f32; 6], off_diagonal_gain: f32) -> Symmetric {
    let (zx, zy, yx) = (q[0] + q[1], q[2] + q[3], q[4] + q[5]);
    let isotropic = -0.25 * (zx + zy + yx);
    let diagonal = |weak: f32, strong: f32| fma(1.25 * A * A, weak, fma(1.25 * B * B, strong, isotropic));
    let mixed = 1.25 * A * B * off_diagonal_gain;
    let [zz, yy, xx] = [diagonal(zx, zy), diagonal(zy, yx), diagonal(yx, zx)];
    [zz, mixed * (q[2] - q[3]), mixed * (q[0] - q[1]), yy, mixed * (q[4] - q[5]), xx]
}

/// The magnitude of a real and an imaginary part.
#[inline(always)]
pub fn magnitude(real: f32, imaginary: f32) -> f32 {
    sqrt(fma(real, real, imaginary * imaginary))
}

/// A voxel of each of six volumes.
type Six = (f32, f32, f32, f32, f32, f32);

builtin_kernels! {
    /// The largest eigenvalue of a matrix of any scale.
    pub struct LargestEigenvalue;

    impl Map for LargestEigenvalue {
        type Input = Six;
        type Output = f32;

        fn at(&self, _: Index, entries: Six) -> f32 {
            let matrix = Symmetric::from(entries);
            let size = matrix.iter().fold(1e-30, |size, entry| entry.abs().max(size));
            let scale = 1.0 / size;
            size * largest_eigenvalue(matrix.map(|entry| entry * scale))
        }
    }

    pub struct Magnitude;

    impl Map for Magnitude {
        type Input = (f32, f32);
        type Output = f32;

        fn at(&self, _: Index, (real, imaginary): (f32, f32)) -> f32 {
            magnitude(real, imaginary)
        }
    }

    pub struct MultiplyAdd;

    impl Map for MultiplyAdd {
        type Input = (f32, f32, f32);
        type Output = f32;

        fn at(&self, _: Index, (a, b, sum): Self::Input) -> f32 {
            fma(a, b, sum)
        }
    }

    pub struct MultiplyAddTwice;

    impl Map for MultiplyAddTwice {
        type Input = (f32, f32, f32, f32, f32);
        type Output = f32;

        fn at(&self, _: Index, (a, b, c, d, sum): Self::Input) -> f32 {
            fma(c, d, fma(a, b, sum))
        }
    }

    /// The norm of the structure tensor, from the responses along the [`DIRECTIONS`].
    pub struct TensorNorm {
        pub off_diagonal_gain: f32,
        /// Multiplies the result.
        pub scale: f32,
    }

    impl Map for TensorNorm {
        type Input = Six;
        type Output = f32;

        fn at(&self, _: Index, responses: Six) -> f32 {
            let tensor = structure_tensor(responses.into(), self.off_diagonal_gain);
            self.scale * sqrt(inner_product(tensor, tensor))
        }
    }

    /// Turns the responses into the weights with which the six high-pass volumes are added to the input.
    ///
    /// The high passes sum to twice what the low pass removes, so
    /// `blend v + (1 - blend) (low + detail Σ c h)` is `v + Σ (1 - blend) (detail c - ½) h`.
    pub struct Steering {
        pub off_diagonal_gain: f32,
        pub detail: Step,
        pub blend: Step,
    }

    impl Map for Steering {
        type Input = Six;
        type Output = Six;

        fn at(&self, _: Index, responses: Six) -> Six {
            let tensor @ [zz, zy, zx, yy, yx, xx] = structure_tensor(responses.into(), self.off_diagonal_gain);
            let (norm, eigenvalue) = (sqrt(inner_product(tensor, tensor)), largest_eigenvalue(tensor));
            let filtered = 1.0 - self.blend.at(norm);
            let gain = if eigenvalue > 1e-18 { filtered * self.detail.at(norm) / eigenvalue } else { 0.0 };
            let isotropic = -0.25 * (zz + yy + xx);
            let weight = |weak: f32, strong: f32, mixed: f32| {
                let along = fma(1.25 * A * A, weak, fma(1.25 * B * B, strong, fma(2.5 * A * B, mixed, isotropic)));
                fma(gain, along, -0.5 * filtered)
            };
            (
                weight(zz, xx, zx),
                weight(zz, xx, -zx),
                weight(yy, zz, zy),
                weight(yy, zz, -zy),
                weight(xx, yy, yx),
                weight(xx, yy, -yx),
            )
        }
    }
}
