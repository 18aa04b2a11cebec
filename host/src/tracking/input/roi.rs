//! Where to look for a bead.

use crate::tracking::Settings;

/// A bead is at the middle of its ROI within this share of the ROI, and within at least `LEAST_SLACK_PX`.
const SLACK_SHARE: f64 = 1.0 / 24.0;
const LEAST_SLACK_PX: f64 = 1.5;

/// A region of interest: the place in a frame where one bead is tracked. Its size is in the [`Settings`].
///
/// A ROI that overhangs the frame is moved inside. If its middle lies outside, the bead is lost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Roi {
    left: i32,
    top: i32,
    bead: Option<u32>,
    expected: Option<[f64; 2]>,
}

impl Roi {
    /// The ROI whose first pixel is column `left` of row `top`.
    pub fn new(left: i32, top: i32) -> Self {
        Self { left, top, bead: None, expected: None }
    }

    /// The ROI whose middle is nearest to (`x`, `y`). One for a point that is not finite lies outside any frame.
    pub fn centred_on(x: f64, y: f64, settings: &Settings) -> Self {
        let start = |middle: f64, size: usize| match middle.is_finite() {
            true => (middle - (size as f64 - 1.0) / 2.0).round() as i32,
            false => i32::MIN,
        };
        Self::new(start(x, settings.roi_width), start(y, settings.roi_height))
    }

    /// Names the bead, which picks its Z table and its calibration. By default it is the ROI's place in the list.
    #[must_use]
    pub fn with_bead(self, bead: u32) -> Self {
        Self { bead: Some(bead), ..self }
    }

    /// Where in the frame the bead was last seen. Of several in the ROI, the default preset prefers the one
    /// near this point, or without it the one near the middle.
    #[must_use]
    pub fn expecting(self, x: f64, y: f64) -> Self {
        Self { expected: (x.is_finite() && y.is_finite()).then_some([x, y]), ..self }
    }

    /// The first column.
    pub fn left(&self) -> i32 {
        self.left
    }

    /// The first row.
    pub fn top(&self) -> i32 {
        self.top
    }

    /// The bead, if it has been named.
    pub fn bead(&self) -> Option<u32> {
        self.bead
    }

    /// Where the bead is expected, as x and y, if that has been said.
    pub fn expected(&self) -> Option<[f64; 2]> {
        self.expected
    }

    /// Whether a bead at this point needs no other ROI.
    pub(in crate::tracking) fn is_centred_on(&self, [x, y]: [f64; 2], settings: &Settings) -> bool {
        let slack_px = (SLACK_SHARE * settings.smaller_side_px() as f64).max(LEAST_SLACK_PX);
        let [middle_x, middle_y] = self.middle(settings);
        (x - middle_x).powi(2) + (y - middle_y).powi(2) <= slack_px * slack_px
    }

    /// All that a result depends on. A bead that is expected near the middle is looked for at the middle, so that a
    /// [`Lookahead`](crate::tracking::Lookahead) need not wait for each frame's result before it tracks the next.
    pub(in crate::tracking) fn as_tracked(&self, settings: &Settings) -> Self {
        let settled = |point| if self.is_centred_on(point, settings) { self.middle(settings) } else { point };
        Self { expected: self.expected.map(settled), ..*self }
    }

    pub(crate) fn middle(&self, settings: &Settings) -> [f64; 2] {
        [(self.left, settings.roi_width), (self.top, settings.roi_height)]
            .map(|(start, size)| f64::from(start) + (size as f64 - 1.0) / 2.0)
    }
}
