//! The result for one bead in one frame.

use std::fmt;

use beadvox_gpu::tracking::status;

use super::Reasons;

/// What is wrong with a [`Localization`]: nothing, or a set of problems.
///
/// As text it is `ok`, or the problems' names joined by `+`. A lost bead and invalid pixels stand alone.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Status(pub(crate) u32);

impl Status {
    /// `ok`: the position is within the [tolerances](super::Settings::with_xy_tolerance_px).
    pub const OK: Self = Self(0);
    /// `lost`: the ROI holds no round pattern that stands out from the noise.
    pub const LOST: Self = Self(status::LOST);
    /// `invalid_pixels`: a pixel is NaN or infinite, or the bead's calibration does not cover it.
    pub const INVALID_PIXELS: Self = Self(status::INVALID_PIXELS);
    /// `not_converged`: the iterations ended short of the bead.
    pub const NOT_CONVERGED: Self = Self(status::NOT_CONVERGED);
    /// `near_edge`: the bead is within the edge margin of its ROI.
    pub const NEAR_EDGE: Self = Self(status::NEAR_EDGE);
    /// `saturated`: more than 0.5% of the ROI's pixels are saturated.
    pub const SATURATED: Self = Self(status::SATURATED);
    /// `poor_match`: x and y may be wrong by more than their tolerance. [`Localization::reasons`] says why.
    pub const POOR_MATCH: Self = Self(status::POOR_MATCH);
    /// `z_outside_table`: z lies beyond the usable range of the bead's table, or the bead has no table.
    pub const Z_OUTSIDE_TABLE: Self = Self(status::Z_OUTSIDE_TABLE);
    /// `poor_z`: z may be wrong by more than its tolerance. [`Localization::reasons`] says why.
    pub const POOR_Z: Self = Self(status::POOR_Z);

    const NAMES: [(Self, &str); 8] = [
        (Self::LOST, "lost"),
        (Self::INVALID_PIXELS, "invalid_pixels"),
        (Self::NOT_CONVERGED, "not_converged"),
        (Self::NEAR_EDGE, "near_edge"),
        (Self::SATURATED, "saturated"),
        (Self::POOR_MATCH, "poor_match"),
        (Self::Z_OUTSIDE_TABLE, "z_outside_table"),
        (Self::POOR_Z, "poor_z"),
    ];

    /// A bit for each problem, for programs in other languages. The values never change.
    pub const fn bits(self) -> u32 {
        self.0
    }

    /// The status with these [`bits`](Self::bits), if they are one.
    pub fn from_bits(bits: u32) -> Option<Self> {
        (Self::NAMES.into_iter().fold(bits, |rest, (problem, _)| rest & !problem.0) == 0)
            .then_some(Self(bits))
    }

    /// Each problem on its own.
    #[cfg(feature = "io")]
    pub(crate) fn problems() -> impl Iterator<Item = Self> {
        Self::NAMES.into_iter().map(|(problem, _)| problem)
    }

    /// Whether nothing is wrong.
    pub fn is_ok(self) -> bool {
        self == Self::OK
    }

    /// Whether any of the `problems`, joined by `|`, is present.
    pub fn has(self, problems: Self) -> bool {
        self.0 & problems.0 != 0
    }

    /// Whether it has no other problems than `allowed`.
    pub fn is_within(self, allowed: Self) -> bool {
        self.0 & !allowed.0 == 0
    }

    /// Whether a bead was found, even if with problems.
    pub fn is_found(self) -> bool {
        !self.has(Self::LOST | Self::INVALID_PIXELS)
    }
}

impl std::ops::BitOr for Status {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut names =
            Self::NAMES.into_iter().filter(|&(problem, _)| self.has(problem)).map(|(_, name)| name);
        f.write_str(names.next().unwrap_or("ok"))?;
        names.try_for_each(|name| write!(f, "+{name}"))
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::str::FromStr for Status {
    type Err = crate::Error;

    fn from_str(text: &str) -> crate::Result<Self> {
        text.split('+').try_fold(Self::OK, |status, word| {
            let named = Self::NAMES
                .into_iter()
                .chain([(Self::OK, "ok")])
                .find(|(_, name)| word.trim().eq_ignore_ascii_case(name));
            Ok(status
                | named.ok_or_else(|| crate::error::error!(InvalidInput, "`{word}` is not a status"))?.0)
        })
    }
}

/// One bead in one frame. A value that is not known is NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Localization {
    /// Pixels to the right of the centre of the frame's first pixel.
    pub x: f64,
    /// Pixels below the centre of the frame's first pixel.
    pub y: f64,
    /// In the unit of the Z table's stage positions, times its focal shift.
    pub z: f64,
    /// The bead of the ROI.
    pub bead: u32,
    /// Whether the position can be trusted.
    pub status: Status,
    /// Why the bead is lost, or the largest cause of a `poor_match` and of a `poor_z`.
    pub reasons: Reasons,
    /// From 0 to 1: the share of the pattern's variance that is round about (x, y).
    pub quality: f32,
    /// An estimate of the standard error of x and of y, from noise and from what the bead's model does not explain.
    pub error_px: f32,
    /// Likewise of z, in its unit. The preset `qtrk` has none.
    pub error_z: f32,
    /// The share of the radial profile's variance that the Z table does not explain.
    pub z_mismatch: f32,
    /// The iterations that ran.
    pub iterations: u32,
    /// Whether something else, such as a neighbour, was in view.
    pub(crate) has_company: bool,
}

impl Localization {
    /// A result from elsewhere, such as a file, with no quality figures.
    pub fn new(bead: u32, [x, y, z]: [f64; 3], status: Status) -> Self {
        Self {
            x,
            y,
            z,
            bead,
            status,
            quality: f32::NAN,
            error_px: f32::NAN,
            z_mismatch: f32::NAN,
            iterations: 0,
            reasons: Reasons::NONE,
            error_z: f32::NAN,
            has_company: false,
        }
    }

    /// Whether x, y and z count in drift correction and analysis. A row whose only flaw is z keeps its x and y.
    pub fn trusted(&self) -> [bool; 3] {
        // Clipping changes a profile, but leaves it round.
        let of_z_alone = Status::Z_OUTSIDE_TABLE | Status::POOR_Z | Status::SATURATED;
        let has_good_xy = self.status.is_within(of_z_alone);
        [has_good_xy, has_good_xy, self.status.is_ok()]
    }

    pub(crate) fn failed(bead: u32, status: Status, reasons: Reasons) -> Self {
        Self { quality: 0.0, reasons, ..Self::new(bead, [f64::NAN; 3], status) }
    }
}
