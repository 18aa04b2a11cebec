//! The measured radial profiles of each bead at each stage position.

use std::ops::RangeInclusive;
use std::sync::Arc;

use beadvox_gpu::tracking::depth::note;

use super::numbers::BeadNumbers;
use super::smoothing::{LEAST_PLANES, Smoother};
use super::{Background, ImageModel, ImageReport, ModelImage, normalise};
use crate::Result;
use crate::error::{ensure, error};
use crate::tracking::plan::RingGeometry;
use crate::tracking::{Preset, Settings, Tracker};
use crate::unit::LengthUnit;

/// The most bad planes in a row that the usable range bridges.
const LONGEST_BRIDGED_GAP: usize = 2;

/// The usual tolerance of z.
const TOLERANCE_NM: f64 = 100.0;
/// A table that spans more than so many of those is not one of magnetic tweezers, and has a wider tolerance.
const MOST_TOLERANCES: f64 = 200.0;
/// The share of its contrast by which a profile changes in 100 nm, through the usual optics.
const TOLERANCE_RADIANS: f64 = 0.08;
/// Four standard errors, in median ones.
const TOLERANCE_MEDIAN_ERRORS: f64 = 6.0;

/// What a table [notes](note) of a bead at one plane, beside its profile.
pub(crate) type Notes = [f32; note::COUNT as usize];

/// A lookup table for z: each bead's radial profile at each stage position, and perhaps a model of its whole image.
/// Make one with a [`ZTableBuilder`](super::ZTableBuilder), and give it to [`Tracker::set_z_table`].
#[derive(Clone, Debug)]
pub struct ZTable {
    settings: Settings,
    rings: usize,
    stage_positions: Vec<f64>,
    /// "By bead" below means in the order of these.
    numbers: BeadNumbers,
    profiles: Vec<f32>,
    ring_coverage: Vec<f32>,
    /// By bead and plane.
    notes: Vec<Notes>,
    /// By bead.
    images: Vec<Option<Arc<ImageModel>>>,
    backgrounds: Vec<Option<Arc<Background>>>,
    bead_places: Vec<Option<[f64; 2]>>,
    /// In the unit of the stage positions.
    hysteresis: Option<f64>,
    focal_shift: f64,
    unit: String,
}

/// How good one bead's table is, from [`ZTable::report`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ZTableReport {
    /// The planes where the bead was not found, or that are unlike their neighbours. They are left out.
    pub bad_planes: Vec<usize>,
    /// The z that the tracker reports with this table, if any: the longest stretch with no three bad planes in
    /// a row.
    pub usable_range: Option<RangeInclusive<f64>>,
    /// The usable planes that look like distant ones, as on both sides of the focus. A bead that matches one gets
    /// [`POOR_Z`](crate::tracking::Status::POOR_Z) unless its frame tells them apart.
    pub ambiguous_planes: Vec<usize>,
    /// The root mean square error of z, in its unit, when each usable plane is matched with the others. It holds
    /// the noise of one plane's frames and the error of the stage. NaN if no plane is usable.
    pub held_out_error: f64,
    /// How fast the profile typically changes with z: by this share of its contrast for each unit of z.
    pub sensitivity: f64,
    /// How good the model of the bead's images is, if it has one.
    pub images: Option<ImageReport>,
}

/// One bead's good planes.
pub(super) struct Survey {
    pub bad_planes: Vec<usize>,
    /// The good planes of the usable range. Empty if they are too few.
    pub usable: Vec<usize>,
    /// Every plane, normalised as the tracker compares it.
    pub profiles: Vec<Vec<f32>>,
    pub weights: Vec<f32>,
    /// For each of those profiles.
    pub notes: Vec<Notes>,
}

impl ZTable {
    /// The most planes.
    pub const MAX_PLANES: usize = 4096;
    /// The most values in all: beads × planes × rings.
    pub const MAX_VALUES: usize = 1 << 30;
    /// The unit of a table whose stage positions are 0, 1, 2 and so on.
    pub const PLANES: &str = "planes";

    /// A table from profiles that were measured elsewhere, or stored.
    ///
    /// `stage_positions` rise strictly. `profiles` holds [`Settings::z_rings`] values for each plane of each
    /// bead; a plane with a NaN is bad. Of the settings, only the ROI's size, the preset and the rings are kept.
    pub fn new(settings: &Settings, stage_positions: Vec<f64>, profiles: Vec<f32>) -> Result<Self> {
        let (settings, planes, len) = (geometry_of(settings), stage_positions.len(), profiles.len());
        let rings = settings.z_rings()?;
        ensure!(
            planes >= LEAST_PLANES,
            InvalidInput,
            "a Z table needs at least {LEAST_PLANES} planes, and has {planes}"
        );
        ensure!(
            planes <= Self::MAX_PLANES,
            LimitExceeded,
            "a Z table of {planes} planes exceeds {}",
            Self::MAX_PLANES
        );
        check_positions(&stage_positions)?;
        ensure!(
            len > 0 && len.is_multiple_of(planes * rings),
            Mismatch,
            "{len} values are not whole tables of {planes} planes and the {rings} rings that these settings have"
        );
        let beads = len / (planes * rings);
        check_size(beads, len)?;
        let ring_coverage = vec![1.0; beads * rings];
        Ok(Self {
            settings,
            rings,
            stage_positions,
            numbers: BeadNumbers::new((0..beads as u32).collect())?,
            profiles,
            ring_coverage,
            notes: vec![[f32::NAN; _]; beads * planes],
            images: vec![None; beads],
            backgrounds: vec![None; beads],
            hysteresis: None,
            bead_places: vec![None; beads],
            focal_shift: 1.0,
            unit: Self::PLANES.into(),
        })
    }

    /// Says for each ring of each bead how well it was seen, from 0 to 1. A ring counts in that proportion.
    pub fn with_ring_coverage(self, ring_coverage: Vec<f32>) -> Result<Self> {
        let (given, needed) = (ring_coverage.len(), self.ring_coverage.len());
        ensure!(given == needed, Mismatch, "the Z table has {needed} rings in all, but {given} coverages");
        ensure!(
            ring_coverage.iter().all(|share| (0.0..=1.0).contains(share)),
            InvalidInput,
            "a ring's coverage must be 0 to 1"
        );
        Ok(Self { ring_coverage, ..self })
    }

    /// Says where each bead was when its table was measured; see [`bead_places`](Self::bead_places).
    pub fn with_bead_places(self, bead_places: Vec<Option<[f64; 2]>>) -> Result<Self> {
        let (given, beads) = (bead_places.len(), self.bead_count());
        ensure!(given == beads, Mismatch, "the Z table has {beads} beads, but {given} places");
        let is_finite = bead_places.iter().flatten().flatten().all(|place| place.is_finite());
        ensure!(is_finite, InvalidInput, "a bead's place must be finite");
        Ok(Self { bead_places, ..self })
    }

    /// Adds the notes of each plane of each bead.
    pub(crate) fn with_notes(self, notes: Vec<Notes>) -> Self {
        assert_eq!(notes.len(), self.notes.len());
        Self { notes, ..self }
    }

    /// Adds a model for each bead that has one.
    pub(crate) fn with_image_models(self, images: Vec<Option<Arc<ImageModel>>>) -> Result<Self> {
        let (given, beads, radius_px) = (images.len(), self.bead_count(), self.radius_px()?);
        ensure!(given == beads, Mismatch, "the Z table has {beads} beads, but {given} image models");
        for (bead, model) in images.iter().enumerate() {
            let Some(model) = model else { continue };
            ensure!(!self.settings.is_qtrk(), Mismatch, "a Z table for the preset qtrk cannot hold images");
            model.check(radius_px).map_err(|error| error.context(format_args!("bead {bead}")))?;
        }
        Ok(Self { images, ..self })
    }

    /// Multiplies the stage positions by a positive `factor`, as for another unit.
    pub fn with_positions_scaled(self, factor: f64) -> Result<Self> {
        let stage_positions: Vec<f64> =
            self.stage_positions.iter().map(|position| position * factor).collect();
        check_positions(&stage_positions)?;
        Ok(Self { stage_positions, hysteresis: self.hysteresis.map(|lag| lag * factor), ..self })
    }

    /// A table whose beads are the listed ones of this table, in that order. One may be listed several times.
    pub fn select(&self, beads: &[usize]) -> Result<Self> {
        ensure!(!beads.is_empty(), InvalidInput, "a Z table needs a bead");
        beads.iter().try_for_each(|&bead| self.check_bead(bead))?;
        let present =
            (0..).zip(beads).filter_map(|(number, &bead)| Some((number, self.numbers.index_of(bead)?)));
        let (numbers, beads): (Vec<u32>, Vec<usize>) = present.unzip();
        let beads = &beads;
        check_size(beads.len(), beads.len().saturating_mul(self.profiles.len() / self.bead_count()))?;
        fn parts<V: Clone>(values: &[V], count: usize, beads: &[usize]) -> Vec<V> {
            let len = values.len() / count;
            beads.iter().map(|bead| &values[bead * len..][..len]).collect::<Vec<_>>().concat()
        }
        Ok(Self {
            settings: self.settings.clone(),
            rings: self.rings,
            stage_positions: self.stage_positions.clone(),
            numbers: BeadNumbers::new(numbers)?,
            profiles: parts(&self.profiles, self.bead_count(), beads),
            ring_coverage: parts(&self.ring_coverage, self.bead_count(), beads),
            notes: parts(&self.notes, self.bead_count(), beads),
            images: parts(&self.images, self.bead_count(), beads),
            backgrounds: parts(&self.backgrounds, self.bead_count(), beads),
            hysteresis: self.hysteresis,
            bead_places: parts(&self.bead_places, self.bead_count(), beads),
            focal_shift: self.focal_shift,
            unit: self.unit.clone(),
        })
    }

    /// Multiplies every z by `focal_shift`: the bead's travel per travel of the stage, such as 0.88 for oil
    /// immersion into water. A negative factor turns the axis round.
    pub fn with_focal_shift(self, focal_shift: f64) -> Result<Self> {
        ensure!(
            focal_shift.is_normal(),
            InvalidSetting,
            "the focal shift must be finite and not zero, and is {focal_shift}"
        );
        Ok(Self { focal_shift, ..self })
    }

    /// Names the unit of the stage positions, such as `nm`. It changes no position, but a unit of length sets the
    /// usual [tolerance](Self::z_tolerance).
    #[must_use]
    pub fn with_unit(self, unit: &str) -> Self {
        Self { unit: unit.into(), ..self }
    }

    /// Default settings with the ROI size, preset and rings of this table.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// One more than the highest bead number. Lower numbers may be absent; see [`bead_numbers`](Self::bead_numbers).
    pub fn beads(&self) -> usize {
        self.numbers.end()
    }

    /// The beads that the table has, rising. Its [`profiles`](Self::profiles) are those of these.
    pub fn bead_numbers(&self) -> &[u32] {
        self.numbers.all()
    }

    /// Gives the table's beads other numbers, which rise.
    pub fn with_bead_numbers(self, numbers: Vec<u32>) -> Result<Self> {
        let (given, beads) = (numbers.len(), self.bead_count());
        ensure!(given == beads, Mismatch, "the Z table has {beads} beads, but {given} numbers");
        Ok(Self { numbers: BeadNumbers::new(numbers)?, ..self })
    }

    pub(super) fn numbers(&self) -> &BeadNumbers {
        &self.numbers
    }

    pub(crate) fn bead_count(&self) -> usize {
        self.numbers.all().len()
    }

    /// For each bead number below [`beads`](Self::beads), its mean x and y in the frames of the stack, by which it can be recognised later. `None` if that is
    /// not known.
    pub fn bead_places(&self) -> Vec<Option<[f64; 2]>> {
        (0..self.beads()).map(|bead| self.bead_places[self.numbers.index_of(bead)?]).collect()
    }

    /// The number of values in a profile.
    pub fn rings(&self) -> usize {
        self.rings
    }

    /// The stage position of each plane, rising.
    pub fn stage_positions(&self) -> &[f64] {
        &self.stage_positions
    }

    /// The profiles as measured, by bead, plane and ring.
    pub fn profiles(&self) -> &[f32] {
        &self.profiles
    }

    /// How well each ring was seen, by bead and ring.
    pub fn ring_coverage(&self) -> &[f32] {
        &self.ring_coverage
    }

    #[cfg(feature = "io")]
    pub(crate) fn notes(&self) -> &[Notes] {
        &self.notes
    }

    /// What a [`BackgroundLearner`](super::BackgroundLearner) has found around a bead. A tracker divides the frames by it.
    pub fn background(&self, bead: usize) -> Option<&Background> {
        self.backgrounds[self.numbers.index_of(bead)?].as_deref()
    }

    pub(crate) fn backgrounds(&self) -> &[Option<Arc<Background>>] {
        &self.backgrounds
    }

    /// The table for frames of another size or another camera. It stays clear of the background of its own stack.
    #[must_use]
    pub fn without_backgrounds(self) -> Self {
        Self { backgrounds: vec![None; self.bead_count()], ..self }
    }

    #[cfg(feature = "io")]
    pub(crate) fn with_backgrounds(self, backgrounds: Vec<Option<Arc<Background>>>) -> Result<Self> {
        let is_sound =
            backgrounds.len() == self.bead_count() && backgrounds.iter().flatten().all(|own| own.is_sound());
        ensure!(is_sound, Malformed, "the Z table's backgrounds are damaged");
        Ok(Self { backgrounds, ..self })
    }

    /// Gives a bead the camera's background, and takes that of its stack out of its table: `images` are already clear of it, and
    /// `stack_gains` take it out of each of their points.
    pub(super) fn set_background(
        &mut self,
        bead: usize,
        background: Background,
        images: ImageModel,
        stack_gains: &[f32],
    ) -> Result<()> {
        let gains = images.ring_means(stack_gains, &RingGeometry::new(&self.settings)?.radii_px);
        let planes = self.stage_positions.len();
        let profiles =
            self.profiles.chunks_exact_mut(self.rings).zip(&self.notes).skip(bead * planes).take(planes);
        for (profile, notes) in profiles {
            let mean = notes[note::BRIGHTNESS as usize] / notes[note::CONTRAST as usize];
            if mean.is_finite() {
                profile
                    .iter_mut()
                    .zip(&gains)
                    .for_each(|(value, gain)| *value = (*value + mean) * gain - mean);
            }
        }
        (self.images[bead], self.backgrounds[bead]) = (Some(Arc::new(images)), Some(Arc::new(background)));
        Ok(())
    }

    /// If the sweep went up and came back: how much higher the stage was on its way down, in the unit of z. That includes its
    /// drift along z. The table lies between the two ways.
    pub fn hysteresis(&self) -> Option<f64> {
        self.hysteresis.map(|lag| lag * self.focal_shift.abs())
    }

    pub(crate) fn with_hysteresis(self, hysteresis: Option<f64>) -> Self {
        Self { hysteresis, ..self }
    }

    /// Whether any bead has a model of its images.
    pub fn has_images(&self) -> bool {
        self.images.iter().any(Option::is_some)
    }

    /// What a bead looks like at `z`, by the model of its images. Fails if it has none, or if `z` lies outside the table.
    pub fn model_image(&self, bead: usize, z: f64) -> Result<ModelImage> {
        let model = self.images[self.index_of(bead)?]
            .as_ref()
            .ok_or_else(|| error!(InvalidInput, "bead {bead} has no image model"))?;
        let [first, last] = self.z_ends();
        let share = (z - first) / (last - first);
        ensure!(
            (-1e-6..=1.0 + 1e-6).contains(&share),
            InvalidInput,
            "z is {z}, but the table goes from {first} to {last}"
        );
        Ok(model.image_at(share))
    }

    pub(crate) fn image_models(&self) -> &[Option<Arc<ImageModel>>] {
        &self.images
    }

    /// The points along each side of a quadrant.
    pub(crate) fn radius_px(&self) -> Result<u32> {
        Ok(RingGeometry::new(&self.settings)?.radius_px)
    }

    /// The z of the first and of the last plane.
    fn z_ends(&self) -> [f64; 2] {
        [0, self.stage_positions.len() - 1].map(|plane| self.stage_positions[plane] * self.focal_shift)
    }

    /// The factor from stage position to z.
    pub fn focal_shift(&self) -> f64 {
        self.focal_shift
    }

    /// The unit of the stage positions and of z.
    pub fn unit(&self) -> &str {
        &self.unit
    }

    /// How good one bead's table is.
    pub fn report(&self, bead: usize) -> Result<ZTableReport> {
        self.check_bead(bead)?;
        let Some(bead) = self.numbers.index_of(bead) else {
            let bad_planes = (0..self.stage_positions.len()).collect();
            let (held_out_error, sensitivity) = (f64::NAN, f64::NAN);
            return Ok(ZTableReport {
                bad_planes,
                usable_range: None,
                ambiguous_planes: Vec::new(),
                held_out_error,
                sensitivity,
                images: None,
            });
        };
        let survey = self.survey(bead, &self.ring_sizes()?);
        let ambiguous_planes = super::twins::ambiguous_planes(&survey);
        let Survey { bad_planes, usable, profiles, weights, .. } = survey;
        let z_of = |plane: &usize| self.stage_positions[*plane] * self.focal_shift;
        let usable_range =
            usable.first().map(z_of).zip(usable.last().map(z_of)).map(|(a, b)| a.min(b)..=a.max(b));
        let smoother = Smoother::new(&self.stage_positions, &profiles, &weights);
        let held_out = smoother.held_out(&usable, smoother.best_reach(&usable));
        let (stretch, [first, last]) = (self.focal_shift.abs(), self.z_ends());
        Ok(ZTableReport {
            bad_planes,
            usable_range,
            ambiguous_planes,
            held_out_error: held_out.rms_error * stretch,
            sensitivity: held_out.median_rate / stretch,
            images: self.images[bead].as_ref().map(|model| model.report((last - first).abs())),
        })
    }

    /// By how much z may be wrong in a row of this bead that is `ok`, in the unit of z.
    ///
    /// Unless `settings` give it, it is 100 nm, or 0.5% of a table that spans over 20 µm. If the unit is no length, it is the
    /// move that changes the bead's profile as much as 100 nm usually do, or four times the error of the table's own planes
    /// if that is more. It is never over a quarter of the table.
    pub fn z_tolerance(&self, bead: usize, settings: &Settings) -> Result<f64> {
        Ok(self.tolerance_for(&self.survey(self.index_of(bead)?, &self.ring_sizes()?), settings))
    }

    pub(super) fn tolerance_for(
        &self,
        Survey { usable, profiles, weights, .. }: &Survey,
        settings: &Settings,
    ) -> f64 {
        let [first, last] = self.z_ends();
        let span = (last - first).abs();
        let step = span / (self.stage_positions.len() - 1) as f64;
        let usual = || match self.unit.parse() {
            Ok(unit) => (TOLERANCE_NM * LengthUnit::Nanometre.in_units_of(unit)).max(span / MOST_TOLERANCES),
            Err(_) => {
                let smoother = Smoother::new(&self.stage_positions, profiles, weights);
                let held_out = smoother.held_out(usable, smoother.best_reach(usable));
                (TOLERANCE_RADIANS / held_out.median_rate)
                    .max(TOLERANCE_MEDIAN_ERRORS * held_out.median_error)
                    * self.focal_shift.abs()
            }
        };
        let in_planes = settings.z_tolerance_planes.map(|planes| 0.5 * f64::from(planes) * step);
        settings.z_tolerance.map(f64::from).or(in_planes).unwrap_or_else(usual).min(span / 4.0)
    }

    fn index_of(&self, bead: usize) -> Result<usize> {
        self.numbers.index_of(bead).ok_or_else(|| error!(InvalidInput, "the Z table has no bead {bead}"))
    }

    fn check_bead(&self, bead: usize) -> Result<()> {
        ensure!(
            bead < self.beads(),
            InvalidInput,
            "there is no bead {bead} in a Z table of {}",
            self.beads()
        );
        Ok(())
    }

    /// Fails unless a tracker with `settings` measures the same rings.
    pub(super) fn check_fits(&self, settings: &Settings) -> Result<()> {
        let differences = self
            .settings
            .entries()
            .into_iter()
            .zip(geometry_of(settings).entries())
            .filter(|(own, other)| own != other);
        let differences: Vec<_> =
            differences.map(|((name, own), (_, other))| format!("{name} {own}, not {other}")).collect();
        ensure!(differences.is_empty(), Mismatch, "the Z table was made with {}", differences.join(", and "));
        Ok(())
    }

    /// What each ring counts for by its size.
    pub(super) fn ring_sizes(&self) -> Result<Vec<f32>> {
        ring_sizes(&self.settings)
    }

    /// `ring_weights` are those of a fully covered bead.
    pub(super) fn survey(&self, bead: usize, ring_weights: &[f32]) -> Survey {
        let planes = self.stage_positions.len();
        let coverage = &self.ring_coverage[bead * self.rings..][..self.rings];
        let weights: Vec<f32> =
            ring_weights.iter().zip(coverage).map(|(weight, share)| weight * share).collect();
        let rows = self.profiles.chunks_exact(self.rings).skip(bead * planes).take(planes);
        let mut profiles: Vec<Vec<f32>> = rows.map(<[f32]>::to_vec).collect();
        let mut notes = self.notes[bead * planes..][..planes].to_vec();
        let mut good = Vec::new();
        for (plane, profile) in profiles.iter().enumerate() {
            let mut normalised = profile.clone();
            normalise(&mut normalised, &weights);
            if normalised.iter().all(|value| value.is_finite()) {
                good.push(plane);
            }
        }
        match self.settings.preset {
            Preset::Default => {
                for (profile, [contrast, ..]) in profiles.iter_mut().zip(&mut notes) {
                    *contrast *= normalise(profile, &weights);
                }
                Smoother::new(&self.stage_positions, &profiles, &weights).drop_outliers(&mut good);
            }
            // qtrk compares its tables as they are.
            Preset::Qtrk => {}
        }
        let bad_planes = (0..planes).filter(|plane| good.binary_search(plane).is_err()).collect();
        let stretches = good
            .chunk_by(|a, b| b - a <= LONGEST_BRIDGED_GAP + 1)
            .filter(|stretch| stretch.len() >= LEAST_PLANES);
        let mut usable = stretches.max_by_key(|stretch| stretch.len()).unwrap_or_default().to_vec();
        if self.settings.preset == Preset::Default {
            Smoother::new(&self.stage_positions, &profiles, &weights).drop_still_ends(&mut usable);
        }
        Survey { bad_planes, usable, profiles, weights, notes }
    }
}

fn check_positions(positions: &[f64]) -> Result<()> {
    let rising = positions.windows(2).all(|pair| pair[0] < pair[1])
        && (positions[positions.len() - 1] - positions[0]).is_finite();
    ensure!(rising, InvalidInput, "the stage positions of a Z table must be finite and rise strictly");
    Ok(())
}

fn check_size(beads: usize, values: usize) -> Result<()> {
    let fits = beads <= Tracker::MAX_BEADS && values <= ZTable::MAX_VALUES;
    ensure!(fits, LimitExceeded, "a Z table of {beads} beads and {values} values is too large");
    Ok(())
}

/// The default preset counts each ring by its points, and qtrk counts them alike.
pub(super) fn ring_sizes(settings: &Settings) -> Result<Vec<f32>> {
    Ok(match settings.is_qtrk() {
        true => vec![1.0; settings.z_rings()?],
        false => RingGeometry::new(settings)?.points.iter().map(|ring| ring.len() as f32).collect(),
    })
}

/// The settings that decide what a radial profile means.
fn geometry_of(settings: &Settings) -> Settings {
    let geometry = Settings::new(settings.roi_width, settings.roi_height).with_preset(settings.preset);
    match settings.is_qtrk() {
        true => geometry.with_z_sampling(settings.z_sampling),
        false => geometry.with_qi_sampling(settings.qi_sampling),
    }
}
