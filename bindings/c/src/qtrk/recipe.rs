//! How jobs are tracked, as settled by the mode, the table and the weights at the time when they were queued.

use std::sync::{Arc, Mutex};

use beadvox::tracking::{
    Frames, Localization, Method, Preset, Roi, Settings, Status, Tracker, ZTable, ZWeights,
};
use beadvox::{Device, Warning};

use super::images::{Image, RayGrid, best_plane, normalise_profile};
use super::mode::{Mode, STAMP_PIXELS};
use super::records::{ComputedConfig, Job, JobResult};
use super::table::{Table, ray_grid};
use super::warnings::Warnings;
use crate::failure::Outcome;
use crate::handles::lock;

/// How near the mean and the mean square of a profile must be to 0 and 1 for it to count as normalised.
const NORMALISED_WITHIN: f64 = 1e-5;

pub struct Recipe {
    computed: ComputedConfig,
    mode: Mode,
    preset: Preset,
    /// On the CPU. Each thread tracks with a copy.
    original: Mutex<Tracker>,
    depth: Depth,
}

/// Where z comes from.
enum Depth {
    /// Nowhere, so it is 0.
    None,
    Tracker {
        beads: usize,
    },
    /// From qtrk's plain comparison, on the host. That serves the tables which the tracker would not take as they are.
    Rays {
        grid: RayGrid,
        values: Arc<Vec<f32>>,
        beads: usize,
        weights: Option<Vec<f32>>,
    },
}

impl Recipe {
    pub fn new(
        computed: ComputedConfig,
        preset: Preset,
        mode: Mode,
        table: &Table,
        weights: Option<&[f32]>,
    ) -> Outcome<Self> {
        let settings = mode.settings(&computed.config, preset)?;
        let wants_z = mode.finds_z() && !table.values.is_empty();
        let beads = table.beads;
        let (tracker, depth) = match wants_z.then(|| with_table(&computed, mode, &settings, table, weights)) {
            None => (Tracker::new(&Device::cpu(), &settings)?, Depth::None),
            Some(Some(tracker)) => (tracker, Depth::Tracker { beads }),
            Some(None) => {
                let (grid, mut values) = (ray_grid(&computed)?, table.values.clone());
                // Our own presets normalise every profile, so a raw table must follow.
                if preset != Preset::Qtrk {
                    let planes = Arc::make_mut(&mut values).chunks_exact_mut(computed.z.rings as usize);
                    planes.for_each(normalise_profile);
                }
                let depth = Depth::Rays { grid, values, beads, weights: weights.map(Vec::from) };
                (Tracker::new(&Device::cpu(), &settings)?, depth)
            }
        };
        Ok(Self { computed, mode, preset, original: Mutex::new(tracker), depth })
    }

    pub fn tracker_on(&self, device: &Device) -> beadvox::Result<Tracker> {
        lock(&self.original).clone_to(device)
    }

    /// `pixels` holds the ROI of each job, one after the other.
    pub fn track(
        &self,
        tracker: &mut Tracker,
        jobs: &[Job],
        pixels: &mut [f32],
        warnings: &Warnings,
    ) -> Outcome<Vec<JobResult>> {
        let (width, height) = (tracker.settings().roi_width(), tracker.settings().roi_height());
        if self.mode.blanks_stamp() {
            pixels.chunks_exact_mut(width * height).for_each(|roi| roi[..STAMP_PIXELS].fill(0.0));
        }
        // The ROIs are tracked as one tall frame, in which each can name its bead.
        let roi_of =
            |(index, job): (usize, &Job)| Roi::new(0, (index * height) as i32).with_bead(job.bead as u32);
        let rois: Vec<Roi> = jobs.iter().enumerate().map(roi_of).collect();
        let mut found = Vec::new();
        let frame = Frames::new(pixels, width, jobs.len() * height)?;
        let warn = |warning: Warning| warnings.add(warning.to_string());
        tracker.or_on_cpu(warn, |tracker| tracker.track_frames(&frame, &rois, &mut found))?;
        found.iter_mut().zip(&rois).for_each(|(found, roi)| found.y -= f64::from(roi.top()));

        let rows = jobs.iter().zip(pixels.chunks_exact(width * height)).zip(found);
        rows.map(|((&job, roi), found)| self.result(job, &Image::new(roi, width)?, found, warnings)).collect()
    }

    fn result(
        &self,
        job: Job,
        image: &Image,
        found: Localization,
        warnings: &Warnings,
    ) -> Outcome<JobResult> {
        let centre = [found.x as f32, found.y as f32];
        let mean = image.mean();
        let mut status = found.status;
        let z = match &self.depth {
            Depth::None => 0.0,
            Depth::Tracker { beads } | Depth::Rays { beads, .. } if job.bead as usize >= *beads => {
                warnings
                    .add(format!("z is NaN for a job whose bead is not among the {beads} of the Z table"));
                status = status | Status::Z_OUTSIDE_TABLE;
                f64::NAN
            }
            Depth::Tracker { .. } => found.z,
            Depth::Rays { .. } if found.x.is_nan() => f64::NAN,
            Depth::Rays { grid, values, beads, weights } => {
                let mut profile = grid.profile(image, centre, mean);
                if self.mode.normalises() || self.preset != Preset::Qtrk {
                    normalise_profile(&mut profile);
                }
                let table = &values[job.bead as usize * (values.len() / beads)..][..values.len() / beads];
                let z = best_plane(&profile, table, weights.as_deref())?;
                if !(0.0..=(table.len() / profile.len() - 1) as f64).contains(&z) {
                    status = status | Status::Z_OUTSIDE_TABLE;
                }
                z
            }
        };
        let error = match self.preset {
            Preset::Qtrk => u32::from((found.x + z).is_nan() || self.touches_border(centre)),
            _ => status.bits(),
        };
        let centre_of_mass = image.centre_of_mass(self.computed.config.com_background).map(|at| at as f32);
        Ok(JobResult { job, position: [centre[0], centre[1], z as f32], centre_of_mass, error, mean })
    }

    /// qtrk's error flag: whether the circle of the last stage that samples one reaches the ROI's border.
    fn touches_border(&self, [x, y]: [f32; 2]) -> bool {
        let ComputedConfig { config, z, qi } = self.computed;
        let radius_px = match self.mode.method() {
            _ if !matches!(self.depth, Depth::None) => z.radius_px,
            Method::Qi => qi.radius_px,
            Method::CrossCorrelation => config.xcor_length_px as f32 / 2.0,
            _ => return false,
        };
        let (width, height) = (config.width as f32, config.height as f32);
        x - radius_px < 0.0 || x + radius_px >= width || y - radius_px < 0.0 || y + radius_px >= height
    }
}

/// A tracker that finds z itself, if one can with this table.
fn with_table(
    computed: &ComputedConfig,
    mode: Mode,
    settings: &Settings,
    table: &Table,
    weights: Option<&[f32]>,
) -> Option<Tracker> {
    let tracker_with = |settings: &Settings, table: &ZTable| {
        let mut tracker = Tracker::new(&Device::cpu(), settings).ok()?;
        tracker.set_z_table(Some(table)).ok().map(|()| tracker)
    };
    if settings.preset() != Preset::Qtrk {
        return tracker_with(settings, table.own.as_ref()?);
    }

    // The tracker always normalises a profile, and bridges planes that are flat. qtrk does neither.
    let mut planes = table.values.chunks_exact(computed.z.rings as usize);
    let gives_qtrks_z = match mode.normalises() {
        true => planes.all(|plane| {
            plane.iter().all(|value| value.is_finite()) && plane.iter().any(|&value| value != plane[0])
        }),
        false => weights.is_none() && planes.all(is_normalised),
    };
    let settings = (settings.clone().with_z_sampling(computed.config.z_coverage.sampling()))
        .with_z_weights(weights.map_or(ZWeights::Uniform, |weights| ZWeights::Custom(weights.into())));
    let positions = (0..table.planes).map(|plane| plane as f64).collect();
    let as_ours = gives_qtrks_z.then(|| ZTable::new(&settings, positions, table.values.to_vec()))?.ok()?;
    tracker_with(&settings, &as_ours).filter(|_| as_ours.beads() == table.beads)
}

fn is_normalised(profile: &[f32]) -> bool {
    let mean_of_power =
        |power| profile.iter().map(|&value| f64::from(value).powi(power)).sum::<f64>() / profile.len() as f64;
    mean_of_power(1).abs() < NORMALISED_WITHIN && (mean_of_power(2) - 1.0).abs() < NORMALISED_WITHIN
}
