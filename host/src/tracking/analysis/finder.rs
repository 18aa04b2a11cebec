//! Which of a frame's round patterns are beads, and which beads touch.

use super::image::Image;
use super::symmetry::{Gradients, Pattern};
use crate::Result;
use crate::error::ensure;
use crate::tracking::statistics::quantile;
use crate::tracking::{Frames, Roi, Settings};

/// Ten images of floats, which is more than the search holds at once.
const WORKING_BYTES_PER_PIXEL: usize = 40;
/// Noise alone stays below this.
const LEAST_SIGNIFICANCE: f32 = 100.0;
/// A bead between two neighbours still has this symmetry, and one that is alone has the second.
const LEAST_SYMMETRY: f32 = 0.4;
const LONE_SYMMETRY: f32 = 0.72;
/// The optics deform nearby beads alike, so a bead is compared with this many, if there are as many.
const COMPARED_BEADS: usize = 4;
/// Two beads that have merged are more elongated than this, plus the second times the elongation of those nearby.
const MERGED_ELONGATION: f32 = 0.05;
const NEARBY_MARGIN: f32 = 2.0;
/// A pattern this near a stronger one's centre, as a share of its radius, is part of it.
const SAME_BEAD_RADII: f32 = 0.6;
/// A bead lies wholly in the frame if this share of its radius does; the outermost rings hardly count.
const WHOLE_RADII: f32 = 0.7;
/// A neighbour makes a clump if it has this share of the strength that a bead needs.
const NEIGHBOUR_SHARE: f32 = 0.5;

/// A bead from [`BeadFinder::find`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FoundBead {
    /// The centre in frame pixels, to about half a pixel.
    pub x: f64,
    /// Likewise.
    pub y: f64,
    /// The radius that holds most of the pattern.
    pub radius_px: f32,
    /// Contrast and size together, as a multiple of that of the frame's typical bead.
    pub strength: f32,
    /// Whether the pattern touches another bead's, or is much less round than those nearby, as two merged beads are. Such a
    /// bead gives biased positions.
    pub is_clump: bool,
    /// A ROI around the bead, moved inside the frame if it would overhang.
    pub roi: Roi,
}

/// Finds the beads in a frame: round patterns, bright or dark, that stand out from the noise.
///
/// Dust is told from beads by being much smaller or fainter than the frame's typical bead. So in a frame that has
/// no bead at all, round specks of dust are taken for beads.
///
/// ```
/// use beadvox::tracking::simulation::{BeadShape, Scene};
/// use beadvox::tracking::{BeadFinder, Frames, Settings};
///
/// let pixels: Vec<u8> = Scene::new(300, 200)?.with_bead(BeadShape::dark(2.0), [140.0, 90.0, 3.0]).render(150.0, 1);
/// let beads = BeadFinder::new(&Settings::new(64, 64)).find(&Frames::new(&pixels, 300, 200)?, 0)?;
/// assert!(beads.len() == 1 && (beads[0].x - 140.0).abs() < 0.5);
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct BeadFinder {
    settings: Settings,
    least_strength: f32,
}

impl BeadFinder {
    /// A finder of beads that fit in the ROIs of `settings`.
    pub fn new(settings: &Settings) -> Self {
        Self { settings: settings.clone(), least_strength: 0.3 }
    }

    /// The [strength](FoundBead::strength) below which a pattern is dust; 0.3 by default. Lower it for a mix of
    /// large and small beads.
    #[must_use]
    pub fn with_least_strength(self, least_strength: f32) -> Self {
        Self { least_strength, ..self }
    }

    /// The beads that lie wholly in frame number `frame`, from top to bottom.
    pub fn find(&self, frames: &Frames, frame: usize) -> Result<Vec<FoundBead>> {
        let Self { settings, least_strength } = self;
        settings.check_ranges()?;
        ensure!(
            (0.0..=1.0).contains(least_strength),
            InvalidSetting,
            "the least strength must be 0 to 1, not {least_strength}"
        );
        let (width, height) = (frames.layout().width(), frames.layout().height());
        let (roi_width, roi_height) = (settings.roi_width, settings.roi_height);
        let fits = roi_width <= width && roi_height <= height;
        ensure!(
            fits,
            Mismatch,
            "the frame has {width}x{height} pixels, too few for ROIs of {roi_width}x{roi_height}"
        );

        let needed_bytes = (width * height).saturating_mul(WORKING_BYTES_PER_PIXEL);
        let mut probe = Vec::<u8>::new();
        ensure!(
            probe.try_reserve_exact(needed_bytes).is_ok(),
            OutOfMemory,
            "finding beads needs {needed_bytes} bytes of memory"
        );
        drop(std::hint::black_box(probe));

        let image = Image { width, height, values: frames.values(frame)? };
        let mut patterns = Gradients::new(&image, settings.smaller_side_px() / 2).patterns();
        patterns.retain(|pattern| {
            pattern.significance >= LEAST_SIGNIFICANCE && pattern.symmetry >= LEAST_SYMMETRY
        });
        let patterns = distinct(with_strengths(&image, patterns), NEIGHBOUR_SHARE * least_strength);

        let bead = |&(pattern, strength): &(Pattern, f32)| {
            let Pattern { x, y, radius_px, .. } = pattern;
            let margin_px = (x + 0.5).min(y + 0.5).min(width as f32 - 0.5 - x).min(height as f32 - 0.5 - y);
            let touching =
                patterns.iter().filter(|(other, _)| pattern.distance_px(other) < radius_px + other.radius_px);
            let centred = Roi::centred_on(x.into(), y.into(), settings);
            let inside = |start: i32, room: usize| start.clamp(0, room as i32);
            let roi = Roi::new(
                inside(centred.left(), width - roi_width),
                inside(centred.top(), height - roi_height),
            );
            (strength >= *least_strength && margin_px >= WHOLE_RADII * radius_px).then(|| FoundBead {
                x: x.into(),
                y: y.into(),
                radius_px,
                strength,
                is_clump: touching.count() > 1 || is_misshapen(&pattern, &patterns),
                roi: roi.expecting(x.into(), y.into()),
            })
        };
        let mut beads: Vec<_> = patterns.iter().filter_map(bead).collect();
        beads.sort_by(|a, b| a.y.round().total_cmp(&b.y.round()).then(a.x.total_cmp(&b.x)));
        Ok(beads)
    }
}

/// Whether one of the `patterns` is less round than the optics explain.
fn is_misshapen(pattern: &Pattern, patterns: &[(Pattern, f32)]) -> bool {
    if patterns.len() <= COMPARED_BEADS {
        return pattern.symmetry < LONE_SYMMETRY;
    }
    let mut by_distance: Vec<_> = patterns.iter().map(|(other, _)| other).collect();
    by_distance.sort_by(|a, b| pattern.distance_px(a).total_cmp(&pattern.distance_px(b)));
    let nearby =
        quantile(by_distance[1..=COMPARED_BEADS].iter().map(|other| other.elongation.into()), 0.25) as f32;
    pattern.symmetry * (1.0 + pattern.elongation) < LONE_SYMMETRY
        || pattern.elongation > MERGED_ELONGATION + NEARBY_MARGIN * nearby
}

/// Each pattern with its strength, the strongest first.
fn with_strengths(image: &Image, patterns: Vec<Pattern>) -> Vec<(Pattern, f32)> {
    let mean = |values: &mut dyn Iterator<Item = f32>| {
        let finite = values.filter(|value| value.is_finite());
        let (sum, count) =
            finite.fold((0.0, 0.0), |(sum, count), value| (sum + f64::from(value), count + 1.0));
        sum / count
    };
    // Contrast goes with the light, unless a background has been subtracted.
    let overall = mean(&mut image.values.iter().copied());
    let is_light = overall > 0.0 && !image.values.iter().any(|&value| value < 0.0);
    let strength = |pattern: &Pattern| {
        let local =
            mean(&mut image.around(pattern.x as usize, pattern.y as usize, pattern.radius_px as usize));
        let light = if is_light { (local / overall).max(0.25) as f32 } else { 1.0 };
        pattern.energy * pattern.radius_px / (light * light)
    };
    let mut patterns: Vec<_> = patterns.into_iter().map(|pattern| (pattern, strength(&pattern))).collect();
    patterns.sort_by(|a, b| b.1.total_cmp(&a.1));

    // The typical bead is a weighted median, which neither many specks nor one boulder can move far.
    let weight = |&(_, strength): &(Pattern, f32)| strength.powf(0.75);
    let mut remaining = patterns.iter().map(weight).sum::<f32>() / 2.0;
    let median = patterns.iter().find(|pattern| {
        remaining -= weight(pattern);
        remaining <= 0.0
    });
    let typical = median.map_or(1.0, |&(_, strength)| strength);
    patterns.into_iter().map(|(pattern, strength)| (pattern, strength / typical)).collect()
}

/// The patterns that are strong enough, and not part of a stronger one.
fn distinct(patterns: Vec<(Pattern, f32)>, least_strength: f32) -> Vec<(Pattern, f32)> {
    let mut kept: Vec<(Pattern, f32)> = Vec::new();
    for (pattern, strength) in patterns.into_iter().take_while(|&(_, strength)| strength >= least_strength) {
        if kept
            .iter()
            .all(|(stronger, _)| pattern.distance_px(stronger) > SAME_BEAD_RADII * stronger.radius_px)
        {
            kept.push((pattern, strength));
        }
    }
    kept
}
