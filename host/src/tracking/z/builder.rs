//! Measuring a Z table while the stage steps.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use beadvox_gpu::tracking::depth::note;
use beadvox_gpu::tracking::image_model::image_rows;

use super::check::{self, History, Recent};
use super::images::{Cutout, DriftSource, MeanImage, MeanImages, fit_models};
use super::numbers::BeadNumbers;
use super::profiles::{BeadProfiles, Sums};
use super::table::{Notes, ring_sizes};
use super::{ZTable, legs, turning};
use crate::error::{ensure, error};
use crate::tracking::cpu::{CpuEngine, Worker};
use crate::tracking::plan::{Model, ZUse};
use crate::tracking::work::{Placement, Work};
use crate::tracking::{Calibration, Frames, Method, Preset, Roi, Settings, Status, ZWeights};
use crate::{Device, Result};

/// Collects frames at known stage positions, and makes a [`ZTable`] of them. It runs on the host's threads.
///
/// ```
/// use beadvox::Device;
/// use beadvox::tracking::simulation::{BeadShape, Scene};
/// use beadvox::tracking::{Frames, Roi, Settings, Tracker, ZTableBuilder};
///
/// let (device, settings) = (Device::cpu(), Settings::new(64, 64));
/// let image = |z, seed| Scene::new(64, 64).map(|scene| scene.with_bead(BeadShape::dark(2.0), [31.2, 32.1, z]).render::<u16>(2000.0, seed));
///
/// let mut builder = ZTableBuilder::new(&device, &settings)?;
/// for step in 0..30 {
///     let stage_position = 2.0 + 0.1 * step as f64;
///     builder.add(&Frames::new(&image(stage_position, step)?, 64, 64)?, &[Roi::new(0, 0)], stage_position)?;
/// }
/// let mut tracker = Tracker::new(&device, &settings)?;
/// tracker.set_z_table(Some(&builder.finish()?))?;
/// assert!((tracker.track_rois(&image(3.33, 99)?)?[0].z - 3.33).abs() < 0.03);
/// # Ok::<(), beadvox::Error>(())
/// ```
pub struct ZTableBuilder {
    device: Device,
    model: Model,
    engine: CpuEngine,
    placement: Placement,
    ring_sizes: Vec<f32>,
    planes: Vec<Plane>,
    /// For each bead's number, its id: how many beads had come before it.
    ids: BTreeMap<u32, usize>,
    history: History,
    /// Only if the table gets images.
    images: Option<MeanImages>,
    references: Vec<u32>,
}

#[derive(Clone)]
struct Plane {
    position: f64,
    /// The number of its first frame in the stack.
    time: f64,
    /// By id.
    beads: BTreeMap<usize, Sums>,
}

impl ZTableBuilder {
    /// A builder for trackers with `settings`. Centres are always found by QI. Of `device` only the threads count.
    pub fn new(device: &Device, settings: &Settings) -> Result<Self> {
        let iterations = settings.iterations.filter(|_| settings.method == Method::Qi);
        let settings = Settings {
            method: Method::Qi,
            iterations,
            com_background: 0.0,
            z_weights: ZWeights::Uniform,
            xy_tolerance_px: Settings::XY_TOLERANCE_PX,
            ..settings.clone()
        };
        let model = Model::new(&settings, ZUse::Profile)?;
        let (engine, placement, ring_sizes) =
            (CpuEngine::new(device), Placement::default(), ring_sizes(&settings)?);
        Ok(Self {
            device: device.clone(),
            model,
            engine,
            placement,
            ring_sizes,
            planes: Vec::new(),
            ids: BTreeMap::new(),
            history: History::default(),
            images: (!settings.is_qtrk()).then(MeanImages::default),
            references: Vec::new(),
        })
    }

    /// Makes a model of each bead's whole image beside the radial table, as the default preset does unasked. A tracker fits that,
    /// and is then as precise through imperfect optics as through perfect ones. Give it frames with some pixels beyond the ROIs,
    /// if there are any.
    ///
    /// Fails for the preset `qtrk`, and after the first frame.
    pub fn with_images(self) -> Result<Self> {
        ensure!(!self.model.settings.is_qtrk(), InvalidSetting, "the preset qtrk cannot fit images");
        ensure!(self.planes.is_empty(), InvalidInput, "images must be asked for before the first frame");
        Ok(Self { images: Some(MeanImages::default()), ..self })
    }

    /// Makes only the radial table, which is far smaller and faster.
    #[must_use]
    pub fn without_images(self) -> Self {
        Self { images: None, ..self }
    }

    /// Names beads that are stuck to the glass. Their mean sideways motion during the sweep is taken for the stage's
    /// drift, and is taken out of the [image models](Self::with_images). A sweep that goes up and comes back needs none. See
    /// [`ImageReport::assumed_drift_px`](super::ImageReport::assumed_drift_px) for a single pass without any.
    pub fn set_references(&mut self, beads: &[u32]) {
        self.references = beads.to_vec();
        self.references.sort_unstable();
        self.references.dedup();
    }

    /// Corrects the pixels of the frames that are added from now on.
    pub fn set_calibration(&mut self, calibration: Option<&Calibration>) {
        self.model.set_calibration(calibration.cloned().map(Arc::new));
    }

    /// Adds frames that were taken at one measured `stage_position`, in any unit and any order.
    ///
    /// Positions that differ by jitter alone become one plane. A frame in which a bead is lost does not count
    /// for that bead.
    pub fn add(&mut self, frames: &Frames, rois: &[Roi], stage_position: f64) -> Result<()> {
        ensure!(
            stage_position.is_finite(),
            InvalidInput,
            "the stage position must be finite, and is {stage_position}"
        );
        self.placement.place(&self.model, frames.layout(), rois)?;
        let (bytes, work) = (frames.host_bytes()?, Work::new(&self.model, &self.placement, frames));
        let numbers = || self.placement.jobs.iter().map(|job| job.bead.index);
        let beads = self.ids.len() + numbers().filter(|number| !self.ids.contains_key(number)).count();
        let is_new = self.planes.last().is_none_or(|plane| plane.position != stage_position);
        let (planes, rings) = (self.planes.len() + usize::from(is_new), self.ring_sizes.len());
        let fits = beads.saturating_mul(planes * rings) <= ZTable::MAX_VALUES;
        ensure!(
            fits,
            LimitExceeded,
            "a Z table of {beads} beads, {planes} planes and {rings} rings is too large"
        );

        numbers().max().map_or(Ok(()), |highest| BeadNumbers::new(vec![highest]).map(drop))?;

        let (model, layout, wants_images) = (&self.model, frames.layout(), self.images.is_some());
        let points = if wants_images { image_rows(model.plan.rings.radius_px).pow(2) as usize } else { 1 };
        let mut levels = bytemuck::try_zeroed_vec(rois.len().saturating_mul(points))
            .map_err(|()| error!(OutOfMemory, "no memory for the images of {} beads", rois.len()))?;

        let id_of = |number| {
            let next = self.ids.len();
            *self.ids.entry(number).or_insert(next)
        };
        let ids: Vec<usize> = numbers().map(id_of).collect();
        let mut found: Vec<_> = (ids.iter().zip(levels.chunks_mut(points)))
            .map(|(&id, place)| {
                ((Sums::default(), MeanImage::default(), self.history.take_recent(id)), place)
            })
            .collect();
        let time = self.history.frame_count() as f64;
        self.engine.for_each(
            model,
            &mut found,
            frames.len(),
            |worker, index, ((sums, image, recent), place)| {
                for roi in (index..work.count).step_by(rois.len()) {
                    let measurement = worker.measure(&work, bytes, roi);
                    let result = work.placement.localization(model, index, &measurement);
                    let (is_usable, notes) = match model.settings.preset {
                        Preset::Default => {
                            let is_found =
                                result.status.is_found() && !result.status.has(Status::NOT_CONVERGED);
                            (is_found, notes_of(model, worker))
                        }
                        // qtrk takes every frame, but a constant one has no profile.
                        Preset::Qtrk => (result.x.is_finite(), [f32::NAN; _]),
                    };
                    let profile = Some(worker.z_profile(model))
                        .filter(|profile| is_usable && profile.iter().all(|ring| ring.first.is_finite()));
                    recent.compare(profile.filter(|_| result.status.is_found()));
                    let Some(profile) = profile else { continue };
                    let shares =
                        || profile.iter().zip(&self.ring_sizes).map(|(ring, size)| ring.second / size);
                    let fullest = shares().fold(0.0, f32::max);
                    let rings = profile
                        .iter()
                        .zip(shares())
                        .map(|(ring, share)| [ring.first * share / fullest, share / fullest]);
                    sums.add(&Sums {
                        rings: rings.collect(),
                        notes,
                        place: [result.x, result.y],
                        frames: 1.0,
                    });
                    if wants_images {
                        let frame = &bytes[roi / rois.len() * layout.frame_bytes()..];
                        let cutout = Cutout::new(model, worker, layout, frame, &result, measurement.centre);
                        image.add_frame(cutout, stage_position, time + (roi / rois.len()) as f64);
                    }
                }
                image.move_levels_to(place);
            },
        );
        let (found, mut images, recent): (Vec<Sums>, Vec<MeanImage>, Vec<Recent>) =
            found.into_iter().map(|(found, _)| found).collect();
        let levels = Arc::new(levels);
        images.iter_mut().enumerate().for_each(|(index, image)| image.use_block(&levels, index * points));
        let ids = || ids.iter().copied();
        self.history.add(stage_position, frames.len(), ids().zip(recent).collect());
        if let Some(means) = &mut self.images {
            means.add(stage_position, frames.len(), ids().zip(images));
        }

        if is_new {
            self.planes.push(Plane { position: stage_position, time, beads: BTreeMap::new() });
        }
        let plane = self.planes.last_mut().expect("there is a plane for this position");
        for (id, sums) in ids().zip(found) {
            plane.beads.entry(id).or_default().add(&sums);
        }
        Ok(())
    }

    /// The table of what has been added. See [`ZTable::report`] for what each bead got.
    pub fn finish(&self) -> Result<ZTable> {
        let (numbers, ids): (Vec<u32>, Vec<usize>) = self.ids.iter().unzip();
        self.table_by_id()?.select(&ids)?.with_bead_numbers(numbers)
    }

    fn table_by_id(&self) -> Result<ZTable> {
        let has_come_back = legs::has_come_back(
            &self.planes_by_position().iter().map(|plane| plane.time).collect::<Vec<_>>(),
        );
        let hysteresis = if has_come_back { self.hysteresis()? } else { None };
        let table = self.radial_table(self.planes.iter())?.with_hysteresis(hysteresis);
        let Some(means) = &self.images else { return Ok(table) };
        let is_seen = |id: &&usize| {
            self.planes.iter().any(|plane| plane.beads.get(id).is_some_and(|sums| sums.frames > 0.0))
        };
        let id_of = |bead: &u32| {
            let id = self.ids.get(bead).filter(is_seen).copied();
            id.ok_or_else(|| {
                error!(InvalidInput, "the reference bead {bead} was found in no frame of the stack")
            })
        };
        let references = self.references.iter().map(id_of).collect::<Result<Vec<_>>>()?;
        let source = match (&references[..], has_come_back) {
            ([], true) => DriftSource::Rates(self.drift_rates()),
            ([], false) => DriftSource::Shape,
            (references, _) => DriftSource::References(references),
        };
        let models = fit_models(&self.device, &table, means, &source)?;
        table.with_image_models(models)
    }

    fn hysteresis(&self) -> Result<Option<f64>> {
        let leg = |sign: f64| {
            // A sensor's noise hides the direction of single steps, so that of a longer stretch counts.
            let stretches = self.planes.windows(1 + self.planes.len().div_ceil(16));
            let onward = stretches
                .filter(move |planes| sign * (planes[planes.len() - 1].position - planes[0].position) > 0.0);
            self.radial_table(onward.map(|planes| &planes[planes.len() / 2])).ok()
        };
        leg(1.0).zip(leg(-1.0)).map_or(Ok(None), |(up, down)| legs::hysteresis(&up, &down))
    }

    fn planes_by_position(&self) -> Vec<&Plane> {
        let mut sorted: Vec<&Plane> = self.planes.iter().collect();
        sorted.sort_by(|a, b| a.position.total_cmp(&b.position));
        sorted
    }

    /// By id.
    fn drift_rates(&self) -> Vec<[f64; 2]> {
        let sorted = self.planes_by_position();
        let rate = |bead: usize| {
            let visits = sorted.iter().filter_map(|plane| {
                let sums = plane.beads.get(&bead).filter(|sums| sums.frames > 0.0)?;
                Some((sums.place.map(|sum| sum / f64::from(sums.frames)), plane.time))
            });
            legs::drift_rate(&visits.collect::<Vec<_>>())
        };
        (0..self.ids.len()).map(rate).collect()
    }

    fn radial_table<'a>(&self, planes: impl Iterator<Item = &'a Plane>) -> Result<ZTable> {
        ensure!(!self.ids.is_empty(), InvalidInput, "no bead has been added to the Z table");
        let (planes, unseen) = (merge_jitter(planes.collect()), Sums::default());
        let mut beads = vec![BeadProfiles::default(); self.ids.len()];
        self.device.workers().for_each(beads.iter_mut().enumerate(), |(id, bead)| {
            let by_plane: Vec<&Sums> =
                planes.iter().map(|plane| plane.beads.get(&id).unwrap_or(&unseen)).collect();
            *bead = BeadProfiles::new(&by_plane, &self.ring_sizes);
        });
        let joined = |part: fn(&BeadProfiles) -> &[f32]| beads.iter().map(part).collect::<Vec<_>>().concat();
        ZTable::new(
            &self.model.settings,
            planes.iter().map(|plane| plane.position).collect(),
            joined(|bead| &bead.profiles),
        )?
        .with_notes(beads.iter().flat_map(|bead| &bead.notes).copied().collect())
        .with_bead_places(beads.iter().map(|bead| bead.place).collect())?
        .with_ring_coverage(joined(|bead| &bead.coverage))
    }

    /// Fails, naming the cause, if the frames do not fit their stage positions: if the stage never moved or stalled, if frames
    /// are grouped into planes wrongly, if there are several sweeps with the positions of one, or if a position is
    /// far astray. It expects the frames in the order in which they were taken, and numbers them from 0.
    ///
    /// [`finish`](Self::finish) makes a table of such a stack too, whose z is wrong.
    pub fn check(&self) -> Result<()> {
        self.history.check_positions()?;
        check::check_movement(&self.radial_table(self.planes.iter())?)?;
        self.history.check_grouping()
    }

    /// For positions that were assumed and not measured: fails if the stage seems to turn back while they go on. A coarse stack of
    /// a fluorescent bead can look like that at the focus.
    pub fn check_direction(&self) -> Result<()> {
        turning::check(&self.radial_table(self.planes.iter())?)
    }
}

impl fmt::Debug for ZTableBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ZTableBuilder({} beads, {} positions)", self.ids.len(), self.planes.len())
    }
}

/// What a table notes of the bead that `worker` has just measured.
fn notes_of(model: &Model, worker: &Worker) -> Notes {
    let (arrays, mut notes) = (&model.plan.arrays, Notes::default());
    let (scale, shape) = (worker.array(arrays.z_scale)[0], worker.array(arrays.shape)[0]);
    notes[note::CONTRAST as usize] = scale.contrast;
    notes[note::BRIGHTNESS as usize] = scale.brightness;
    notes[note::CLUTTER as usize] = worker.array(arrays.doubts)[0].lateral.whole_clutter(&shape);
    notes[note::ELONGATION as usize] = shape.elongation;
    notes
}

/// Sorts the planes, and joins those within a tenth of the usual step and a two-hundredth of the whole range.
fn merge_jitter(mut sorted: Vec<&Plane>) -> Vec<Cow<'_, Plane>> {
    sorted.sort_by(|a, b| a.position.total_cmp(&b.position));
    let gaps = || sorted.windows(2).map(|pair| pair[1].position - pair[0].position);
    // One stray position must not set the scale.
    let whole_range: f64 = gaps().sum();
    let gaps = || gaps().filter(|&gap| gap <= whole_range / 3.0);
    let range: f64 = gaps().sum();
    // Weighted by their length, so that the many small gaps within a plane do not count.
    let usual_step = gaps().map(|gap| gap * (gap / range)).sum::<f64>();
    let jitter = if range > 0.0 { (usual_step / 10.0).min(range / 200.0) } else { 0.0 };
    let mut merged = Vec::new();
    while let Some(first) = sorted.first().map(|plane| plane.position) {
        let group: Vec<_> =
            sorted.drain(..sorted.partition_point(|plane| plane.position - first <= jitter)).collect();
        if let [only] = group[..] {
            merged.push(Cow::Borrowed(only));
            continue;
        }
        let position =
            first + group.iter().map(|plane| plane.position - first).sum::<f64>() / group.len() as f64;
        let mut beads = BTreeMap::<usize, Sums>::new();
        for (&bead, sums) in group.iter().flat_map(|plane| &plane.beads) {
            beads.entry(bead).or_default().add(sums);
        }
        merged.push(Cow::Owned(Plane { position, time: group[0].time, beads }));
    }
    merged
}
