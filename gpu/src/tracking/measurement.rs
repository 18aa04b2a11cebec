//! The result for one ROI, as a backend hands it to the host.

use super::Point;

/// The bits of [`Measurement::status`].
pub mod status {
    pub const LOST: u32 = 1;
    pub const INVALID_PIXELS: u32 = 1 << 1;
    pub const NOT_CONVERGED: u32 = 1 << 2;
    pub const NEAR_EDGE: u32 = 1 << 3;
    pub const SATURATED: u32 = 1 << 4;
    pub const POOR_MATCH: u32 = 1 << 5;
    pub const Z_OUTSIDE_TABLE: u32 = 1 << 6;
    pub const POOR_Z: u32 = 1 << 7;
}

/// The bits of [`Measurement::reasons`]. The host's `Reasons` explains them.
pub mod reason {
    pub const FAINT: u32 = 1;
    pub const TINY: u32 = 1 << 1;
    pub const NOT_ROUND: u32 = 1 << 2;
    pub const OVERLAPPED: u32 = 1 << 3;
    pub const UNLIKE_TABLE: u32 = 1 << 5;
    pub const AMBIGUOUS_Z: u32 = 1 << 6;
    pub const IMPRECISE_Z: u32 = 1 << 7;
    pub const MASKED: u32 = 1 << 9;
    pub const NO_PATTERN: u32 = 1 << 10;
    /// No fault: a neighbour is in view, which a ROI that follows its bead must beware of.
    pub const HAS_COMPANY: u32 = 1 << 11;

    #[inline(always)]
    pub fn when(is_raised: bool, bits: u32) -> u32 {
        if is_raised { bits } else { 0 }
    }
}

const REASONS_SHIFT: u32 = 8;
const ITERATIONS_SHIFT: u32 = 20;

super::plain_data! {
    /// No word of it is ever `u32::MAX`, which the host uses to mark results that have not arrived.
    #[repr(align(16))]
    pub struct Measurement {
        pub centre: Point,
        /// A fractional plane of the table.
        pub z_plane: f32,
        /// From the lowest bit: the status, the reasons and the number of iterations.
        pub outcome: u32,
        pub quality: f32,
        pub error_px: f32,
        pub z_mismatch: f32,
        pub error_planes: f32,
    }
}

impl Measurement {
    /// No values and no flags, after so many iterations.
    #[inline(always)]
    pub fn unknown(iterations: u32) -> Self {
        let unknown = f32::NAN;
        Self {
            centre: [unknown; 2],
            z_plane: unknown,
            outcome: iterations << ITERATIONS_SHIFT,
            quality: 0.0,
            error_px: unknown,
            z_mismatch: unknown,
            error_planes: unknown,
        }
    }

    #[inline(always)]
    pub fn with_status(self, status: u32) -> Self {
        Self { outcome: self.outcome | status, ..self }
    }

    #[inline(always)]
    pub fn with_more_iterations(self, iterations: u32) -> Self {
        Self { outcome: self.outcome + (iterations << ITERATIONS_SHIFT), ..self }
    }

    #[inline(always)]
    pub fn with_reasons(self, reasons: u32) -> Self {
        Self { outcome: self.outcome | reasons << REASONS_SHIFT, ..self }
    }

    #[inline(always)]
    pub fn is_lost(&self) -> bool {
        self.outcome & status::LOST != 0
    }

    #[inline(always)]
    pub fn status(&self) -> u32 {
        self.outcome & ((1 << REASONS_SHIFT) - 1)
    }

    #[inline(always)]
    pub fn reasons(&self) -> u32 {
        (self.outcome & ((1 << ITERATIONS_SHIFT) - 1)) >> REASONS_SHIFT
    }

    #[inline(always)]
    pub fn iterations(&self) -> u32 {
        self.outcome >> ITERATIONS_SHIFT
    }
}
