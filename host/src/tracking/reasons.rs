//! Why a bead is lost or flagged, and what to do about it.

use std::fmt;

use beadvox_gpu::tracking::reason;

use crate::error::error;

/// Why a [`Localization`](super::Localization) is `lost`, a `poor_match` or has a `poor_z`: nothing, or the largest
/// cause of each. The other statuses name their own cause.
///
/// As text it is the reasons' names joined by `+`, and empty if there are none. Later versions may add reasons.
///
/// ```
/// use beadvox::tracking::Reasons;
///
/// let reasons: Reasons = "faint+unlike_table".parse()?;
/// assert!(reasons.has(Reasons::FAINT));
/// for reason in reasons.each() {
///     println!("{reason}: {}", reason.advice());
/// }
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Reasons(pub(crate) u32);

/// The bits from here on are the host's own.
const FIRST_HOST_BIT: u32 = 1 << 16;

impl Reasons {
    /// No reason.
    pub const NONE: Self = Self(0);
    /// `faint`: noise makes x or y uncertain.
    pub const FAINT: Self = Self(reason::FAINT);
    /// `tiny`: the pattern is hardly wider than a hot pixel.
    pub const TINY: Self = Self(reason::TINY);
    /// `not_round`: the pattern is more elongated than its Z table or any aberration explains, as two beads or a blurred one are.
    pub const NOT_ROUND: Self = Self(reason::NOT_ROUND);
    /// `overlapped`: a neighbour, dust or fringes lie on the pattern, or outweigh it.
    pub const OVERLAPPED: Self = Self(reason::OVERLAPPED);
    /// `lopsided`: only in traces of version 0.2, which flagged strong coma.
    pub const LOPSIDED: Self = Self(FIRST_HOST_BIT << 2);
    /// `masked`: the ROI shows the rim of a mask, which pulls the centre toward its own.
    pub const MASKED: Self = Self(reason::MASKED);
    /// `not_a_bead`: only in traces of version 0.2, which flagged broad humps.
    pub const NOT_A_BEAD: Self = Self(FIRST_HOST_BIT << 3);
    /// `unlike_table`: the bead differs from its Z table by so much that z may be wrong.
    pub const UNLIKE_TABLE: Self = Self(reason::UNLIKE_TABLE);
    /// `ambiguous_z`: a distant plane of the Z table looks the same.
    pub const AMBIGUOUS_Z: Self = Self(reason::AMBIGUOUS_Z);
    /// `imprecise_z`: the pattern changes too little with z for the noise.
    pub const IMPRECISE_Z: Self = Self(reason::IMPRECISE_Z);
    /// `no_pattern`: nothing symmetric stands out from the noise.
    pub const NO_PATTERN: Self = Self(reason::NO_PATTERN);
    /// `outside_frame`: the middle of the ROI is not in the frame.
    pub const OUTSIDE_FRAME: Self = Self(FIRST_HOST_BIT);
    /// `other_bead`: a [`BeadSet`](super::BeadSet) takes what the ROI shows for a neighbour of its bead.
    pub const OTHER_BEAD: Self = Self(FIRST_HOST_BIT << 1);

    const NAMES_AND_ADVICE: [(Self, &str, &str); 13] = [
        (
            Self::FAINT,
            "faint",
            "use more light or a longer exposure, or move the focus to where the bead has contrast",
        ),
        (
            Self::TINY,
            "tiny",
            "correct hot pixels with a calibration; if these are beads, magnify or defocus them",
        ),
        (Self::NOT_ROUND, "not_round", "leave out clumps, and shorten the exposure if the beads are blurred"),
        (
            Self::OVERLAPPED,
            "overlapped",
            "use smaller ROIs or a lower qi_roi_coverage, and divide out dust and fringes with a flat image",
        ),
        (Self::LOPSIDED, "lopsided", "track the recording again"),
        (Self::MASKED, "masked", "track frames without a mask, or use ROIs that lie within it"),
        (Self::NOT_A_BEAD, "not_a_bead", "track the recording again"),
        (
            Self::UNLIKE_TABLE,
            "unlike_table",
            "build each bead's own Z table where it is tracked, or raise z_tolerance",
        ),
        (Self::AMBIGUOUS_Z, "ambiguous_z", "build the Z table from one sweep on one side of the focus"),
        (
            Self::IMPRECISE_Z,
            "imprecise_z",
            "use more light, larger ROIs or another focus, or raise z_tolerance",
        ),
        (
            Self::NO_PATTERN,
            "no_pattern",
            "check that the ROIs are on their beads, and let them follow beads that drift",
        ),
        (
            Self::OUTSIDE_FRAME,
            "outside_frame",
            "check that the ROIs were made for this recording, and are in pixels",
        ),
        (
            Self::OTHER_BEAD,
            "other_bead",
            "the bead has gone or jumped; search for it again if it may come back",
        ),
    ];

    /// A bit for each reason, for programs in other languages. The values may change between versions.
    pub const fn bits(self) -> u32 {
        self.0
    }

    /// The reasons with these [`bits`](Self::bits), if they are some.
    pub fn from_bits(bits: u32) -> Option<Self> {
        (Self(bits).each().fold(bits, |rest, reason| rest & !reason.0) == 0).then_some(Self(bits))
    }

    /// Whether there is no reason.
    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    /// Whether any of the `reasons`, joined by `|`, is present.
    pub fn has(self, reasons: Self) -> bool {
        self.0 & reasons.0 != 0
    }

    /// The reasons one by one.
    pub fn each(self) -> impl Iterator<Item = Self> {
        self.entries().map(|(reason, ..)| reason)
    }

    /// What a user can do about the first of the reasons. Empty if there is none.
    pub fn advice(self) -> &'static str {
        self.entries().next().map_or("", |(.., advice)| advice)
    }

    fn entries(self) -> impl Iterator<Item = (Self, &'static str, &'static str)> {
        Self::NAMES_AND_ADVICE.into_iter().filter(move |&(reason, ..)| self.has(reason))
    }
}

impl std::ops::BitOr for Reasons {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl fmt::Display for Reasons {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut names = self.entries().map(|(_, name, _)| name);
        f.write_str(names.next().unwrap_or_default())?;
        names.try_for_each(|name| write!(f, "+{name}"))
    }
}

impl fmt::Debug for Reasons {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{self}]")
    }
}

impl std::str::FromStr for Reasons {
    type Err = crate::Error;

    fn from_str(text: &str) -> crate::Result<Self> {
        text.split('+').map(str::trim).filter(|word| !word.is_empty()).try_fold(
            Self::NONE,
            |reasons, word| {
                let entry =
                    Self::NAMES_AND_ADVICE.into_iter().find(|(_, name, _)| word.eq_ignore_ascii_case(name));
                let (reason, ..) = entry.ok_or_else(|| error!(InvalidInput, "`{word}` is not a reason"))?;
                Ok(reasons | reason)
            },
        )
    }
}
