//! Which of a frame's round patterns are beads, and which beads touch.

use super::image::Image;
use super::symmetry::{self, Pattern};
use crate::device::Workers;
use crate::error::ensure;
use crate::tracking::statistics::quantile;
use crate::tracking::{Frames, Roi, Settings};
use crate::{Device, Result};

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
/// Below this strength a pattern is dust, unless it is a bead of a smaller kind.
const LEAST_STRENGTH: f32 = 0.3;
/// Such a bead is this round, and has this strength at least.
const SMALL_BEAD_SYMMETRY: f32 = 0.85;
const SMALL_BEAD_STRENGTH: f32 = 0.02;
/// And it has a like, whose strength differs by less than this factor.
const LIKE_STRENGTHS: f32 = 1.5;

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
/// Dust is much smaller or fainter than the frame's typical bead. So are beads of a second, smaller kind, but those are round,
/// larger than a speck, and like each other. In a frame that has no bead at all, round specks of dust are taken for beads.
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
    least_strength: Option<f32>,
    host: Device,
}

impl BeadFinder {
    /// A finder of beads that fit in the ROIs of `settings`.
    pub fn new(settings: &Settings) -> Self {
        Self { settings: settings.clone(), least_strength: None, host: Device::cpu() }
    }

    /// Works on the threads of this device, and not on all.
    #[must_use]
    pub fn with_threads_of(self, device: &Device) -> Self {
        Self { host: device.host(), ..self }
    }

    /// The [strength](FoundBead::strength) below which any pattern is dust. By default it is 0.3, but beads of a
    /// smaller kind are found down to 0.02.
    #[must_use]
    pub fn with_least_strength(self, least_strength: f32) -> Self {
        Self { least_strength: Some(least_strength), ..self }
    }

    /// The beads that lie wholly in frame number `frame`, from top to bottom.
    pub fn find(&self, frames: &Frames, frame: usize) -> Result<Vec<FoundBead>> {
        Ok(self.search(frames, frame)?.0)
    }

    /// Also the strength of each pattern that is left out only because it has no like.
    pub(crate) fn search(&self, frames: &Frames, frame: usize) -> Result<(Vec<FoundBead>, Vec<f32>)> {
        let (settings, workers) = (&self.settings, self.host.workers());
        let least_strength = self.least_strength.unwrap_or(LEAST_STRENGTH);
        settings.check_ranges()?;
        ensure!(
            (0.0..=1.0).contains(&least_strength),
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

        let image = Image::of_frame(workers, frames, frame)?;
        let levels = image.levels(workers);
        let mut patterns = symmetry::patterns(workers, &image, levels, settings.smaller_side_px() / 2)?;
        patterns.retain(|pattern| {
            pattern.significance >= LEAST_SIGNIFICANCE && pattern.symmetry >= LEAST_SYMMETRY
        });
        let patterns = Field::new(with_strengths(workers, &image, levels, patterns)).distinct();

        let mut small: Vec<_> = patterns
            .0
            .iter()
            .filter(|found| self.least_strength.is_none() && patterns.may_be_small_bead(found))
            .map(|&(_, strength)| strength)
            .collect();
        small.sort_by(f32::total_cmp);
        let has_like = |strength: f32| {
            let below = |limit: f32| small.partition_point(|&other| other < limit);
            below(strength * LIKE_STRENGTHS) - below(strength / LIKE_STRENGTHS) > 1
        };
        let is_bead = |found @ &(_, strength): &(Pattern, f32)| {
            strength >= least_strength || has_like(strength) && patterns.may_be_small_bead(found)
        };
        let neighbours = Field(
            patterns
                .0
                .iter()
                .copied()
                .filter(|found| found.1 >= NEIGHBOUR_SHARE * least_strength || is_bead(found))
                .collect(),
        );

        let bead = |found @ &(pattern, strength): &(Pattern, f32)| {
            let Pattern { x, y, radius_px, .. } = pattern;
            let margin_px = (x + 0.5).min(y + 0.5).min(width as f32 - 0.5 - x).min(height as f32 - 0.5 - y);
            let centred = Roi::centred_on(x.into(), y.into(), settings);
            let inside = |start: i32, room: usize| start.clamp(0, room as i32);
            let roi = Roi::new(
                inside(centred.left(), width - roi_width),
                inside(centred.top(), height - roi_height),
            );
            (is_bead(found) && margin_px >= WHOLE_RADII * radius_px).then(|| FoundBead {
                x: x.into(),
                y: y.into(),
                radius_px,
                strength,
                is_clump: neighbours.touching(&pattern, settings).count() > 1
                    || neighbours.is_misshapen(&pattern),
                roi: roi.expecting(x.into(), y.into()),
            })
        };
        let mut beads: Vec<_> = neighbours.0.iter().filter_map(bead).collect();
        beads.sort_by(|a, b| a.y.round().total_cmp(&b.y.round()).then(a.x.total_cmp(&b.x)));
        Ok((beads, small.iter().copied().filter(|&strength| !has_like(strength)).collect()))
    }
}

/// Patterns with their strengths, from the top.
struct Field(Vec<(Pattern, f32)>);

impl Field {
    fn new(mut patterns: Vec<(Pattern, f32)>) -> Self {
        patterns.sort_by(|a, b| a.0.y.total_cmp(&b.0.y));
        Self(patterns)
    }

    /// Those nearer to a pattern than this, with itself if it is one.
    fn within(&self, pattern: &Pattern, distance_px: f32) -> impl Iterator<Item = &(Pattern, f32)> {
        let [first, end] = [-distance_px, distance_px]
            .map(|down| self.0.partition_point(|(other, _)| other.y < pattern.y + down));
        self.0[first..end].iter().filter(move |(other, _)| pattern.distance_px(other) < distance_px)
    }

    fn largest_radius_px(&self) -> f32 {
        self.0.iter().map(|(pattern, _)| pattern.radius_px).fold(0.0, f32::max)
    }

    fn touching(&self, pattern: &Pattern, settings: &Settings) -> impl Iterator<Item = &(Pattern, f32)> {
        let near = self.within(pattern, settings.smaller_side_px() as f32);
        near.filter(|(other, _)| pattern.distance_px(other) < pattern.radius_px + other.radius_px)
    }

    /// Those that are not part of a stronger one.
    fn distinct(self) -> Self {
        let reach_px = self.largest_radius_px();
        let is_part = |(pattern, strength): &(Pattern, f32)| {
            self.within(pattern, reach_px).any(|(other, others_strength)| {
                (others_strength, other.x) > (strength, pattern.x)
                    && pattern.distance_px(other) <= SAME_BEAD_RADII * other.radius_px
            })
        };
        Self(self.0.iter().copied().filter(|found| !is_part(found)).collect())
    }

    /// A weak pattern among the rings of a stronger one is where those cross another's.
    fn may_be_small_bead(&self, (pattern, strength): &(Pattern, f32)) -> bool {
        (SMALL_BEAD_STRENGTH..LEAST_STRENGTH).contains(strength)
            && pattern.symmetry >= SMALL_BEAD_SYMMETRY
            && !pattern.is_tiny
            && !self.within(pattern, Settings::MAX_ROI_PX as f32 / 2.0).any(|(other, others_strength)| {
                *others_strength >= LEAST_STRENGTH && pattern.distance_px(other) < other.radius_px
            })
    }

    /// Whether one of the patterns is less round than the optics explain.
    fn is_misshapen(&self, pattern: &Pattern) -> bool {
        if self.0.len() <= COMPARED_BEADS {
            return pattern.symmetry < LONE_SYMMETRY;
        }
        let distances_px =
            std::iter::successors(Some(4.0 * pattern.radius_px), |distance_px| Some(2.0 * distance_px));
        let mut nearest = distances_px
            .map(|distance_px| self.within(pattern, distance_px).map(|(other, _)| other).collect::<Vec<_>>());
        let mut by_distance =
            nearest.find(|others| others.len() > COMPARED_BEADS).expect("some distance reaches them all");
        by_distance.sort_by(|a, b| pattern.distance_px(a).total_cmp(&pattern.distance_px(b)));
        let nearby =
            quantile(by_distance[1..=COMPARED_BEADS].iter().map(|other| other.elongation.into()), 0.25)
                as f32;
        pattern.symmetry * (1.0 + pattern.elongation) < LONE_SYMMETRY
            || pattern.elongation > MERGED_ELONGATION + NEARBY_MARGIN * nearby
    }
}

/// Each pattern with its strength, the strongest first.
fn with_strengths(
    workers: &Workers,
    image: &Image,
    [overall, least, _]: [f32; 3],
    patterns: Vec<Pattern>,
) -> Vec<(Pattern, f32)> {
    // Contrast goes with the light, unless a background has been subtracted.
    let is_light = overall > 0.0 && least >= 0.0;
    let local_mean = |&Pattern { x, y, radius_px, .. }: &Pattern| {
        let values = image.around(x as usize, y as usize, radius_px as usize).filter(|value| !value.is_nan());
        let (sum, count) =
            values.fold((0.0, 0.0), |(sum, count), value| (sum + f64::from(value), count + 1.0));
        (sum / count) as f32
    };
    let strength = |pattern: &Pattern| {
        let light = if is_light { (local_mean(pattern) / overall).max(0.25) } else { 1.0 };
        pattern.energy * pattern.radius_px / (light * light)
    };
    let mut patterns: Vec<_> = patterns.into_iter().map(|pattern| (pattern, 0.0)).collect();
    workers.for_each(patterns.iter_mut(), |(pattern, own)| *own = strength(pattern));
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
