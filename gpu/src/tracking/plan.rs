//! What the host works out once for a tracker, and what it gets back for each ROI.

use super::afresh;
use super::depth::ProfileScale;
use super::fit::FitDetails;
use super::image_equations::Probe;
use super::image_model::ImageModels;
use super::iteration::Ending;
use super::rings::{Ring, RingGrid, RingNote};
use super::shape::Shape;
use super::start::{Cell, CellGrid};
use super::verdict::Doubts;
use super::verdict::axial::RingMatch;
use super::{Array, Measurement, Pair, Team};

/// x and y in pixels, from the centre of the ROI's first pixel.
pub type Point = [f32; 2];

/// Copies of the edge pixel on each side of a row of the working image, so that filters need no tests.
pub const PAD_COLUMNS: u32 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum Method {
    #[default]
    Qi,
    CentreOfMass,
    CrossCorrelation,
    Gaussian,
}

/// The family of algorithms. [`locate`](super::locate) chooses by it, once for each ROI.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum Preset {
    #[default]
    Default,
    /// qtrk's algorithms, with their defects.
    Qtrk,
}

/// qtrk's rings and angles.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct PolarGrid {
    pub first_radius_px: f32,
    pub ring_step_px: f32,
    pub rings: u32,
    /// The cosine and sine of each angle.
    pub directions: Array<Pair>,
}

/// How z is found.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Depth {
    /// Values in a radial profile. Zero if none is wanted.
    pub rings: u32,
    /// Planes of the table. Zero if there is none.
    pub planes: u32,
    pub grid: PolarGrid,
    /// For each bead of the table, the weight of each ring.
    pub ring_weights: Array<f32>,
    pub beads: Array<BeadTable>,
}

/// A ROI's working memory. Arrays that are never in use together overlap.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Arrays {
    /// The ROI, with [`PAD_COLUMNS`] on each side. A narrow kernel keeps two integers in each value. The CPU backend
    /// keeps its own.
    pub image: Array<f32>,
    /// The ROI, interpolated onto a grid about the centre. The CPU backend keeps its own.
    pub shifted: Array<u16>,
    /// Passes the lead warp's results to the others.
    pub mailbox: Array<crate::Packet>,
    /// Each warp's part of a reduction over the block.
    pub partials: Array<crate::Packet>,
    /// One element each, which takes no registers here.
    pub bead: Array<Bead>,
    pub levels: Array<Levels>,
    pub fit_details: Array<FitDetails>,
    pub ending: Array<Ending>,
    pub shape: Array<Shape>,
    pub doubts: Array<Doubts>,
    /// The measurement so far, while z is found.
    pub result: Array<Measurement>,
    pub probe: Array<Probe>,
    /// The image fit's [`Products`](super::image_equations::Products).
    pub products: Array<f32>,
    pub cells: Array<Cell>,
    pub orientations: Array<Pair>,
    pub votes: Array<f32>,
    pub rings: Array<Ring>,
    pub ring_notes: Array<RingNote>,
    /// The radial profile for z, and the weight of each ring.
    pub z_profile: Array<Pair>,
    pub z_scale: Array<ProfileScale>,
    pub z_mismatches: Array<f32>,
    pub ring_matches: Array<RingMatch>,
    /// qtrk's four quadrant profiles, or the means along a set of rays, one after the other.
    pub samples: Array<f32>,
    /// For x and then y: the profile, repeated for the wrap-around.
    pub repeated_profiles: Array<f32>,
    /// For x and then y.
    pub correlations: Array<f32>,
    /// For each column and then each row: the Gaussian's integral and its two derivatives.
    pub gaussian_axes: Array<[f32; 3]>,
}

/// Everything about a tracker that is the same for each ROI.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Plan {
    pub width: u32,
    pub height: u32,
    /// Values in a row of the working image.
    pub pitch: u32,
    /// The warps that share a sum over the pixels on a GPU, however many the block has. A power of two.
    pub summing_warps: u32,
    pub preset: Preset,
    pub method: Method,
    pub iterations: u32,
    pub com_background: f32,
    pub edge_margin_px: f32,
    /// x and y are flagged if they may be wrong by this.
    pub tolerance_px: f32,
    /// Nonzero if pixels that [pile up](super::verdict::clipping) at a ROI's highest value are saturated.
    pub detects_clipping: u32,
    pub blank_pixels: u32,
    /// Nonzero if blanked pixels become zero. Otherwise the pixels below stand in for them.
    pub blanks_are_zero: u32,
    pub cells: CellGrid,
    pub rings: RingGrid,
    pub qi_grid: PolarGrid,
    /// The weight of each ring of `qi_grid`.
    pub qi_window: Array<f32>,
    /// For each iteration: how many directions it uses, and their stride.
    pub qi_angles: Array<[u32; 2]>,
    /// Values in a profile that is correlated with its mirror image. Zero if there is none.
    pub profile_length: u32,
    pub cross_correlation_width: u32,
    pub gaussian_sigma_px: f32,
    pub depth: Depth,
    pub images: ImageModels,
    pub arrays: Arrays,
}

/// Evenly spaced rows of the ROI.
#[derive(Clone, Copy)]
pub struct Rows {
    pub first: u32,
    pub stride: u32,
    pub count: u32,
}

impl Plan {
    /// The same plan. On the GPU, what a stage works out from this copy is not shared with other stages or moved out
    /// of the loop around it, where it would take up registers all along.
    #[inline(always)]
    pub(super) fn afresh(&self) -> Self {
        let (cells, rings) = (&self.cells, &self.rings);
        Self {
            width: afresh(self.width),
            height: afresh(self.height),
            pitch: afresh(self.pitch),
            summing_warps: afresh(self.summing_warps),
            cells: CellGrid {
                size_px: afresh(cells.size_px),
                columns: afresh(cells.columns),
                rows: afresh(cells.rows),
                ..*cells
            },
            rings: RingGrid { radius_px: afresh(rings.radius_px), ..*rings },
            ..*self
        }
    }

    /// The inner rows on which the noise is measured. Eight give its deviation to a few percent.
    #[inline(always)]
    pub fn roughness_rows(&self) -> Rows {
        let count = 8;
        let stride = (self.height - 2) / count;
        Rows { first: (self.height - (count - 1) * stride) / 2, stride, count }
    }

    /// The index of a pixel in the working image.
    #[inline(always)]
    pub fn pixel_index(&self, x: u32, y: u32) -> u32 {
        y * self.pitch + x + PAD_COLUMNS
    }

    /// The distance from `point` to the nearest outer pixel centre, along x and along y.
    #[inline(always)]
    pub fn room_around(&self, [x, y]: Point) -> [f32; 2] {
        [x.min((self.width - 1) as f32 - x), y.min((self.height - 1) as f32 - y)]
    }

    /// The nearest point that is `margin_px` inside the outer pixel centres. NaN goes to the low side.
    #[inline(always)]
    pub fn keep_inside(&self, [x, y]: Point, margin_px: f32) -> Point {
        let limit = |value: f32, size: u32| value.max(margin_px).min((size - 1) as f32 - margin_px);
        [limit(x, self.width), limit(y, self.height)]
    }
}

super::plain_data! {
    /// What is known of a ROI's bead beforehand.
    pub struct Bead {
        /// Where it is expected.
        pub expected: Point,
        /// How far from there it may well be.
        pub uncertainty_px: f32,
        /// Its place in the Z table, which may lie beyond the table.
        pub index: u32,
    }

    /// A ROI's pixel values.
    #[repr(align(16))]
    pub struct Levels {
        /// Not finite if a pixel is not.
        pub mean: f32,
        pub min: f32,
        pub max: f32,
        pub saturated_pixels: f32,
    }

    /// How one bead's part of the Z table may be used.
    pub struct BeadTable {
        /// The usable planes. Both are zero if there are none.
        pub first_plane: u32,
        pub last_plane: u32,
        /// How far past those planes z may lie.
        pub margin_planes: f32,
        /// z is flagged if it may be wrong by this.
        pub tolerance_planes: f32,
        /// How unlike the table the bead's own frames may be.
        pub own_mismatch: f32,
        /// Likewise at the plane that the table knows least well.
        pub worst_mismatch: f32,
    }
}

impl BeadTable {
    #[inline(always)]
    pub fn holds(&self, plane: f32) -> bool {
        plane >= self.first_plane as f32 - self.margin_planes
            && plane <= self.last_plane as f32 + self.margin_planes
    }
}

impl Levels {
    /// Those of the loaded ROI. Reading them where they are needed spares the GPU's registers.
    #[inline(always)]
    pub fn current(team: impl Team, plan: &Plan) -> Self {
        team.get(plan.arrays.levels, 0)
    }

    /// Brings differences between pixels to at most 1, so that no result depends on the lamp.
    #[inline(always)]
    pub fn scale(&self) -> f32 {
        crate::math::fast_recip((self.max - self.min).max(1e-30))
    }
}
