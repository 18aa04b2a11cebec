//! A hundred unlike beads, each with its Z table, and many noisy frames of them.

use std::time::Instant;

use beadvox::tracking::simulation::{BeadShape, Optics, Scene};
use beadvox::tracking::{
    BackgroundLearner, Frames, Pixel, Preset, Roi, Settings, Tracker, ZTable, ZTableBuilder,
};
use beadvox::{Device, Result};

use super::super::report::Report;

pub const BEADS: usize = 100;
pub const PLANES: usize = 100;
/// A quick run draws only so many unlike beads, and repeats them.
const QUICK_KINDS: usize = 10;
const Z_PER_PLANE: f64 = 0.03;

#[derive(Clone, Copy, PartialEq)]
pub enum Beads {
    Round,
    /// Spheres, seen through coma and astigmatism in tilted light.
    Lab,
}

impl Beads {
    /// The background's counts, of 255.
    fn level(self) -> f64 {
        if self == Self::Round { 140.0 } else { 100.0 }
    }

    /// The shape of one of them in ROIs of this size, and the z of a plane.
    pub fn at(self, size: usize, bead: usize, plane: f64) -> (BeadShape, f64) {
        let scale = 0.9 + 0.2 * (bead % BEADS) as f64 / BEADS as f64;
        let optics =
            Optics::default().with_coma(0.9, 0.3).with_astigmatism(0.15, 1.0).with_shifted_lamp(0.02, 0.7);
        let (shape, lowest_z) = match self {
            Self::Round => (BeadShape::dark((size as f64 / 20.0).sqrt() * scale), 2.0),
            // Nearer to the focus its core would be clipped.
            Self::Lab => (BeadShape::sphere(scale, optics), 4.5),
        };
        (shape, lowest_z + Z_PER_PLANE * plane)
    }
}

/// What is drawn in the ROIs.
#[derive(Clone, Copy)]
struct Subject {
    beads: Beads,
    size: usize,
    /// How many of the beads are unlike.
    kinds: usize,
}

pub struct Workload {
    subject: Subject,
    /// ROIs one after the other, of the beads in turn.
    pub pixels: Vec<u8>,
    pub table: ZTable,
}

/// Evenly spread in [0, 1), and unrelated between axes.
fn spread(index: usize, axis: usize) -> f64 {
    (index as f64 * [0.819_172_513_396, 0.671_043_606_704, 0.549_700_477_902][axis]).fract()
}

/// Within 2 px of the middle.
fn scene(Subject { beads, size, kinds }: Subject, index: usize, plane: f64) -> Result<(Scene, [f64; 3])> {
    let (shape, z) = beads.at(size, index % kinds, plane);
    let [x, y] = [0, 1].map(|axis| (size as f64 - 1.0) / 2.0 - 2.0 + 4.0 * spread(index, axis));
    let scene = Scene::new(size, size)?.with_bead(shape, [x, y, z]);
    Ok((scene, [x, y, plane]))
}

fn measured_scene(subject: Subject, index: usize) -> Result<(Scene, [f64; 3])> {
    scene(subject, index, 2.0 + (PLANES - 5) as f64 * spread(index, 2))
}

/// `count` ROIs, drawn on all cores.
fn draw_all<P: Pixel>(
    size: usize,
    count: usize,
    draw: impl Fn(usize) -> Result<Vec<P>> + Sync,
) -> Result<Vec<P>> {
    let (mut pixels, run) = (vec![P::zeroed(); count * size * size], count.div_ceil(Device::cpu().threads()));
    std::thread::scope(|scope| {
        let draw_run = |(first, pixels): (usize, &mut [P])| {
            (first..)
                .zip(pixels.chunks_mut(size * size))
                .try_for_each(|(index, roi)| draw(index).map(|drawn| roi.copy_from_slice(&drawn)))
        };
        let runs = (0..).step_by(run).zip(pixels.chunks_mut(run * size * size));
        let threads: Vec<_> = runs.map(|run| scope.spawn(move || draw_run(run))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("drawing does not panic"))
    })?;
    Ok(pixels)
}

/// For images the beads hold still, since a sideways jitter would be taken for a shift by the optics.
/// `light` multiplies each frame of all beads.
fn measure_table(subject: Subject, with_images: bool, light: &[f32]) -> Result<ZTable> {
    // Uneven light makes every bead unlike the others.
    let (size, beads) = (subject.size, if light.is_empty() { subject.kinds } else { BEADS });
    let mut stack = draw_all(size, PLANES * beads, |index| {
        let place = if with_images { index % beads } else { index };
        Ok(scene(subject, place, (index / beads) as f64)?
            .0
            .with_photons(50_000.0)
            .render::<u16>(2000.0, !index as u64))
    })?;
    let mut builder = ZTableBuilder::new(&Device::cpu(), &Settings::new(size, size))?;
    stack
        .iter_mut()
        .zip(light.iter().cycle())
        .for_each(|(pixel, light)| *pixel = (f32::from(*pixel) * light + 0.5) as u16);
    if !with_images {
        builder = builder.without_images();
    }
    for (plane, frame) in stack.chunks(beads * size * size).enumerate() {
        builder.add(&Frames::new(frame, size, beads * size)?, &stacked_rois(size, beads), plane as f64)?;
    }
    builder.finish()?.select(&(0..BEADS).map(|bead| bead % beads).collect::<Vec<_>>())
}

impl Workload {
    /// At least `pixels` pixels, in whole frames.
    pub fn new(beads: Beads, size: usize, pixels: usize, quick: bool) -> Result<Self> {
        let subject = Subject { beads, size, kinds: if quick { QUICK_KINDS } else { BEADS } };
        let count = pixels.div_ceil(size * size).next_multiple_of(BEADS).max(10 * BEADS);
        let pixels = draw_all(size, count, |index| {
            Ok(measured_scene(subject, index)?.0.render(beads.level(), index as u64))
        })?;
        Ok(Self { subject, pixels, table: measure_table(subject, false, &[])? })
    }

    /// The same frames, and a table with each bead's images.
    pub fn with_images(&self) -> Result<Self> {
        Ok(Self { pixels: self.pixels.clone(), table: measure_table(self.subject, true, &[])?, ..*self })
    }

    /// Likewise through a dirty microscope, with the background that is learnt from the frames. Reports how long that takes.
    pub fn with_background(&self, report: &mut Report) -> Result<Self> {
        let (size, rois) = (self.size(), self.rois());
        let light: Vec<f32> = Scene::new(size, BEADS * size)?.with_dirt(0.03, 0.01, 1).render_noise_free(1.0);
        let pixels = self
            .pixels
            .iter()
            .zip(light.iter().cycle())
            .map(|(&pixel, light)| (f32::from(pixel) * light + 0.5) as u8);
        let dirty =
            Self { pixels: pixels.collect(), table: measure_table(self.subject, true, &light)?, ..*self };
        let frames = (self.count() / BEADS).min(BackgroundLearner::FRAMES);
        let (frames, mut tracker) =
            (self.frames(&dirty.pixels[..frames * light.len()])?, dirty.tracker(&Device::cpu())?);

        let started = Instant::now();
        let mut learner = BackgroundLearner::new(&tracker, &dirty.table)?;
        learner.add(&frames, &rois)?;
        let table = learner.finish()?;
        let learnt = Instant::now();
        tracker.track_frames(&frames, &rois, &mut Vec::new())?;
        let tracking_s = learnt.elapsed().as_secs_f64() * 2000.0 / frames.len() as f64;
        let name = format!("tracking.background.learning.{size}");
        report.add_beside(
            name,
            (learnt - started).as_secs_f64(),
            "s",
            ("tracking 2,000 frames on the CPU", tracking_s),
        );
        Ok(Self { table, ..dirty })
    }

    pub fn beads(&self) -> Beads {
        self.subject.beads
    }

    /// Its part of a figure's name.
    pub fn name(&self) -> &'static str {
        match (self.table.has_images(), self.beads()) {
            (false, _) => "",
            (true, Beads::Round) => "round_images.",
            (true, Beads::Lab) => "images.",
        }
    }

    pub fn size(&self) -> usize {
        self.subject.size
    }

    pub fn roi_pixels(&self) -> usize {
        self.size() * self.size()
    }

    pub fn count(&self) -> usize {
        self.pixels.len() / self.roi_pixels()
    }

    /// Default settings, with z.
    pub fn tracker(&self, device: &Device) -> Result<Tracker> {
        let mut tracker = Tracker::new(device, self.table.settings())?;
        tracker.set_z_table(Some(&self.table))?;
        Ok(tracker)
    }

    pub fn qtrk_settings(&self) -> Settings {
        Settings::new(self.size(), self.size()).with_preset(Preset::Qtrk)
    }

    /// ROIs as frames that hold every bead once, one above the other.
    pub fn frames<'a, P: Pixel>(&self, pixels: &'a [P]) -> Result<Frames<'a>> {
        Frames::new(pixels, self.size(), BEADS * self.size())
    }

    pub fn rois(&self) -> Vec<Roi> {
        stacked_rois(self.size(), BEADS)
    }

    /// Shows that the speed is not bought with errors.
    pub fn report_precision(&self, device: &Device, report: &mut Report) -> Result<()> {
        const ROIS: usize = 4 * BEADS;
        const REPEATS: f64 = (ROIS / BEADS) as f64;
        let results = self.tracker(device)?.track_rois(&self.pixels[..ROIS * self.roi_pixels()])?;
        let (mut errors, mut bounds) = ([0.0; 3], [0.0; 3]);
        let mut offsets = [[0.0; 2]; BEADS];
        for (index, got) in results.iter().enumerate() {
            let (scene, truth) = measured_scene(self.subject, index)?;
            let bound = scene.cramer_rao_bound(0)?;
            for (axis, got) in [got.x, got.y, got.z].into_iter().enumerate() {
                errors[axis] += (got - truth[axis]).powi(2) / ROIS as f64;
                bounds[axis] += bound[axis].powi(2) / ROIS as f64;
                if let Some(offset) = offsets[index % BEADS].get_mut(axis) {
                    *offset += (got - truth[axis]) / REPEATS;
                }
            }
        }
        // Through coma a bead has no centre but its table's, so each bead's own offset is no error.
        for axis in (0..2).filter(|_| self.beads() == Beads::Lab) {
            let of_offsets = offsets.iter().map(|offset| offset[axis].powi(2)).sum::<f64>() / BEADS as f64;
            errors[axis] = (errors[axis] - of_offsets) * REPEATS / (REPEATS - 1.0);
        }
        let (name, bound) =
            (|what| format!("tracking.error.{}{what}.{}", self.name(), self.size()), "the Cramér-Rao bound");
        let in_plane = |squares: [f64; 3]| (0.5 * (squares[0] + squares[1])).sqrt();
        report.add_beside(name("xy"), in_plane(errors), "px", (bound, in_plane(bounds)));
        report.add_beside(name("z"), errors[2].sqrt(), "planes", (bound, bounds[2].sqrt() / Z_PER_PLANE));
        Ok(())
    }
}

/// `count` ROIs one above the other, of the beads in turn.
pub fn stacked_rois(size: usize, count: usize) -> Vec<Roi> {
    (0..count).map(|index| Roi::new(0, (index * size) as i32).with_bead((index % BEADS) as u32)).collect()
}

/// Reports the median and the 99.9th percentile of sorted times.
pub fn report_latency(report: &mut Report, name: &str, seconds: &[f64]) {
    for (label, share) in [("median", 0.5), ("p999", 0.999)] {
        report.add(format!("{name}.{label}"), 1e6 * seconds[(seconds.len() as f64 * share) as usize], "µs");
    }
}
