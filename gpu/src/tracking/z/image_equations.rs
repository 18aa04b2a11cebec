//! The normal equations of one pass of the image fit.

use crate::math::{between, fast_recip, fma};
use crate::tracking::Point;
use crate::tracking::image_model::SPAN;

/// The shapes by which the residual is fitted, and the residual itself, in the order in which they are eliminated.
pub mod shape {
    pub const OFFSET: usize = 0;
    /// Light that grows to the right, and downward: the point's place times its brightness, for which its noise stands.
    pub const LIGHT_ACROSS: usize = 1;
    pub const LIGHT_DOWN: usize = 2;
    pub const MODEL: usize = 3;
    /// The model one point to the left less that one point to the right; likewise above and below.
    pub const ACROSS: usize = 4;
    pub const DOWN: usize = 5;
    /// The model's derivative by the plane.
    pub const DEPTH: usize = 6;
    pub const RESIDUAL: usize = 7;
}

const UNKNOWNS: usize = 7;
/// The weighted sums of the product of every two shapes: the first with each, the second with each from itself on,
/// and so on.
pub type Products<Value = f32> = [Value; PRODUCTS];
pub const PRODUCTS: usize = 36;
/// No point has less noise than this share of the usual variance, however dark the model is there.
pub const LEAST_VARIANCE: f32 = 0.05;

crate::tracking::plain_data! {
    /// What one pass compares the frame with. A point's weight is its fade over
    /// `max(1 + noise_slope * model, LEAST_VARIANCE) + per_outlier * residual²`.
    #[repr(align(16))]
    pub struct Probe {
        /// Of the model's image, which the optics have shifted from the bead.
        pub centre: Point,
        pub plane: f32,
        /// The first of the knots' images, and their weights in the model and in its derivative.
        pub first_image: u32,
        pub weights: [f32; SPAN],
        pub slopes: [f32; SPAN],
        /// Where the window ends, from the centre: left, right, up and down.
        pub reach_px: [f32; 4],
        /// The residual is the frame, in the units of the rings, less `gain * model + offset` and the shapes of the light.
        pub gain: f32,
        pub offset: f32,
        pub light_slopes: [f32; 2],
        pub noise_slope: f32,
        /// One over the squared residual of a point that counts half. Zero until points are weighted out.
        pub per_outlier: f32,
        pub unused: [f32; 2],
    }
}

/// How far the column or row with this index lies from the centre of a grid of `2 * radius_px` points.
#[inline(always)]
pub fn offset_px(index: u32, radius_px: u32) -> f32 {
    index as f32 + 0.5 - radius_px as f32
}

impl Probe {
    /// The fade of the column, or for `axis` 1 the row, with this index on a grid of `2 * radius_px` points.
    #[inline(always)]
    pub fn fade(&self, axis: usize, index: u32, radius_px: u32) -> f32 {
        self.fade_at(axis, offset_px(index, radius_px))
    }

    /// Likewise by its distance from the centre.
    #[inline(always)]
    pub fn fade_at(&self, axis: usize, offset_px: f32) -> f32 {
        between((self.reach_px[2 * axis] + offset_px).min(self.reach_px[2 * axis + 1] - offset_px), 0.0, 1.0)
    }

    /// The sum of the fades of all points.
    #[inline(always)]
    pub fn area_px2(&self) -> f32 {
        let [left, right, up, down] = self.reach_px;
        (left + right - 1.0) * (up + down - 1.0)
    }
}

#[inline(always)]
pub const fn product_index(row: usize, column: usize) -> usize {
    row * (2 * UNKNOWNS + 1 - row) / 2 + column
}

/// Adds one point to `sums`. `shapes` are those after the offset, whose shape is 1.
#[inline(always)]
pub(in crate::tracking) fn add_products(sums: &mut Products, weight: f32, shapes: [f32; UNKNOWNS]) {
    sums[0] += weight;
    crate::unrolled!(row in [1, 2, 3, 4, 5, 6, 7] {
        let weighted = weight * shapes[row - 1];
        sums[row] += weighted;
        crate::unrolled!(column in [1, 2, 3, 4, 5, 6, 7] {
            if column >= row {
                let index = product_index(row, column);
                sums[index] = fma(weighted, shapes[column - 1], sums[index]);
            }
        });
    });
}

/// The equations after Gaussian elimination.
pub struct Solved {
    upper: Products,
    per_pivot: [f32; UNKNOWNS],
    /// How much of each shape the residual holds.
    pub amounts: [f32; UNKNOWNS],
}

impl Solved {
    #[inline(always)]
    pub fn new(mut upper: Products) -> Self {
        let mut per_pivot = [0.0; UNKNOWNS];
        crate::unrolled!(pivot in [0, 1, 2, 3, 4, 5, 6] {
            per_pivot[pivot] = fast_recip(upper[product_index(pivot, pivot)].max(1e-20));
            crate::unrolled!(row in [1, 2, 3, 4, 5, 6, 7] {
                crate::unrolled!(column in [1, 2, 3, 4, 5, 6, 7] {
                    if row > pivot && column >= row {
                        upper[product_index(row, column)] -=
                            upper[product_index(pivot, row)] * per_pivot[pivot] * upper[product_index(pivot, column)];
                    }
                });
            });
        });
        let mut amounts = [0.0; UNKNOWNS];
        crate::unrolled!(row in [6, 5, 4, 3, 2, 1, 0] {
            let mut rest = upper[product_index(row, shape::RESIDUAL)];
            crate::unrolled!(column in [1, 2, 3, 4, 5, 6] {
                if column > row {
                    rest -= upper[product_index(row, column)] * amounts[column];
                }
            });
            amounts[row] = rest * per_pivot[row];
        });
        Self { upper, per_pivot, amounts }
    }

    /// The weighted sum of the squares that the fit leaves.
    #[inline(always)]
    pub fn unexplained(&self) -> f32 {
        self.upper[PRODUCTS - 1].max(0.0)
    }

    /// The variance of a sum of the last three amounts, by these factors, for residuals of unit variance.
    #[inline(always)]
    pub fn variance_of(&self, [across, down, depth]: [f32; 3]) -> f32 {
        use shape::{ACROSS, DEPTH, DOWN};
        let share = |row: usize, column: usize| self.upper[product_index(row, column)] * self.per_pivot[row];
        let down = down - share(ACROSS, DOWN) * across;
        let depth = depth - share(ACROSS, DEPTH) * across - share(DOWN, DEPTH) * down;
        across * across * self.per_pivot[ACROSS]
            + down * down * self.per_pivot[DOWN]
            + depth * depth * self.per_pivot[DEPTH]
    }
}
