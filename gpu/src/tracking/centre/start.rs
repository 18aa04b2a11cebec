//! Finding the bead with no previous position.
//!
//! The gradients of a round pattern point at its centre, whether it is bright or dark, cut off by the edge or
//! unevenly lit. Gradients are summed in cells; each cell votes for the cells that its gradients point at;
//! and from the winner the gradients' lines are intersected. Unlike a centre of symmetry, this never picks
//! the point between two beads.

use crate::math::{fast_recip, fast_rsqrt, fast_sqrt, limit};
use crate::tracking::{Array, Levels, Pair, Plan, Point, Reduce, Stages, Team};

const REFINEMENTS: u32 = 3;

/// Square cells that cover the ROI.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct CellGrid {
    /// 4, 8 or 16.
    pub size_px: u32,
    pub columns: u32,
    pub rows: u32,
    /// What a cell's orientation counts for at each offset from the candidate, in `2 * rows - 1` rows of
    /// `2 * pitch`. The first is that of `1 - pitch` columns and `1 - rows` rows.
    pub vote_weights: Array<Pair>,
    /// The centre of each cell.
    pub centres: Array<Pair>,
}

impl CellGrid {
    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.columns * self.rows
    }

    /// The orientations in a row, which is padded with zeros to whole runs of four.
    #[inline(always)]
    pub fn pitch(&self) -> u32 {
        self.columns.next_multiple_of(4)
    }
}

crate::tracking::plain_data! {
    /// Sums over a cell of products of the gradient (gx, gy) and its torque about the cell's centre,
    /// `t = x * gy - y * gx`.
    pub struct Cell {
        pub xx: f32,
        pub xy: f32,
        pub yy: f32,
        pub xt: f32,
        pub yt: f32,
    }
}

impl Cell {
    /// The gradients' direction as a doubled angle, and their strength. The square root keeps a hot pixel or
    /// a stronger neighbour from outvoting a whole bead.
    #[inline(always)]
    pub fn orientation(&self) -> Pair {
        let damping = fast_rsqrt(self.xx + self.yy + 1e-30);
        Pair { first: (self.xx - self.yy) * damping, second: 2.0 * self.xy * damping }
    }
}

/// The point that the gradients of the ROI's most likely bead point at.
#[inline(always)]
pub(in crate::tracking) fn from_gradients(stages: &mut impl Stages, plan: &Plan, levels: &Levels) -> Point {
    stages.sum_gradients(levels.scale());
    stages.count_votes();
    stages.lead(
        #[inline(always)]
        |team| intersect_gradients(team, &plan.afresh()),
    )
}

/// The centre, from the cells and their votes.
#[inline(always)]
fn intersect_gradients(team: impl Reduce, plan: &Plan) -> Point {
    let (grid, bead) = (&plan.cells, team.get(plan.arrays.bead, 0));
    let offset_from = |[x, y]: Point, cell: u32| {
        let centre = team.constant(grid.centres, cell);
        [centre.first - x, centre.second - y]
    };
    let spread = 2.0 * bead.uncertainty_px * bead.uncertainty_px;
    let winner = team.arg_max(grid.count(), |cell| {
        let [dx, dy] = offset_from(bead.expected, cell);
        team.get(plan.arrays.votes, cell) * fast_recip(spread + dx * dx + dy * dy)
    });

    let mut centre = offset_from([0.0; 2], winner);
    let size_px = grid.size_px as f32;
    let area = size_px * size_px;
    for _ in 0..REFINEMENTS {
        let [xx, xy, yy, pull_x, pull_y] = team.sum(
            grid.count(),
            #[inline(always)]
            |index| {
                let Cell { xx, xy, yy, xt, yt } = team.get(plan.arrays.cells, index);
                let [dx, dy] = offset_from(centre, index);
                let (energy, distance_squared) = (xx + yy, dx * dx + dy * dy);
                // 1 where the gradients point at the centre. Nearby cells hold all directions, and count too.
                let radial = (xx - yy) * (dx * dx - dy * dy) + 4.0 * xy * dx * dy + energy * area;
                let alignment = (radial * fast_recip(energy * (distance_squared + area) + 1e-30)).max(0.0);
                let squared = alignment * alignment;
                let weight = squared * squared * fast_recip(distance_squared + 4.0 * area);
                let pull = [yt + yy * dx - xy * dy, xx * dy - xy * dx - xt];
                [weight * xx, weight * xy, weight * yy, weight * pull[0], weight * pull[1]]
            },
        );
        let inverse = fast_recip((xx * yy - xy * xy).max(1e-36));
        let step = [(xx * pull_x + xy * pull_y) * inverse, (yy * pull_y + xy * pull_x) * inverse];
        centre =
            plan.keep_inside([centre[0] + limit(step[0], size_px), centre[1] + limit(step[1], size_px)], 1.0);
    }
    centre
}

/// A spot is compared with the pixels this far from it along each axis.
const AROUND_PX: u32 = 4;

pub(in crate::tracking) struct Spot {
    /// To within a pixel.
    pub centre: Point,
    /// How far its nine pixels differ from those around them.
    pub contrast: f32,
}

impl Spot {
    /// The contrast that the fringes of a broad pattern show by their curvature.
    #[inline(always)]
    pub fn contrast_of(amplitude: f32, fineness_per_px: f32) -> f32 {
        0.5 * (AROUND_PX * AROUND_PX) as f32 * fineness_per_px * fineness_per_px * amplitude
    }
}

/// The spot that stands out most from the pixels around it. A small, faint one has too few gradients to win the vote in a
/// roomy ROI.
#[inline(always)]
pub(in crate::tracking) fn strongest_spot(stages: &mut impl Stages, plan: &Plan) -> Spot {
    #[inline(always)]
    fn contrast_at(stages: &impl Stages, x: u32, y: u32) -> f32 {
        let (mut inner, mut outer) = (0.0, 0.0);
        crate::unrolled!(k in [0, 1, 2, 3, 4, 5, 6, 7, 8] {
            let (i, j) = (k as u32 % 3, k as u32 / 3);
            inner += stages.pixel(x + i - 1, y + j - 1);
            if k != 4 {
                outer += stages.pixel(x + i * AROUND_PX - AROUND_PX, y + j * AROUND_PX - AROUND_PX);
            }
        });
        (inner * (1.0 / 9.0) - outer * (1.0 / 8.0)).abs()
    }
    let bead = stages.all().get(plan.arrays.bead, 0);
    let pixel_of = |place: u32| AROUND_PX + 2 * place;
    let places = |size: u32| (size - 2 * AROUND_PX).div_ceil(2);
    let best = stages.best_place(
        [places(plan.width), places(plan.height)],
        #[inline(always)]
        |stages, column, row| {
            let (x, y) = (pixel_of(column), pixel_of(row));
            let (dx, dy) = (x as f32 - bead.expected[0], y as f32 - bead.expected[1]);
            contrast_at(stages, x, y)
                * fast_rsqrt(2.0 * bead.uncertainty_px * bead.uncertainty_px + dx * dx + dy * dy)
        },
    );
    let [x, y] = best.map(pixel_of);
    Spot { centre: [x as f32, y as f32], contrast: contrast_at(stages, x, y) }
}

/// qtrk's start, which is also a method of its own.
#[inline(always)]
pub fn centre_of_mass(stages: &mut impl Stages, plan: &Plan, levels: &Levels) -> Point {
    let threshold = match plan.com_background > 0.0 {
        true => {
            plan.com_background
                * fast_sqrt(stages.sum_squares(levels.mean) / (plan.width * plan.height) as f32)
        }
        false => 0.0,
    };
    let [mass, x, y] = stages.sum_mass(levels.mean, threshold);
    if mass > 0.0 { [x / mass, y / mass] } else { [(plan.width / 2) as f32, (plan.height / 2) as f32] }
}
