//! qtrk's polar grids. The counts are derived in f32, as qtrk derives them.

use std::f64::consts::{FRAC_PI_2, TAU};

use beadvox_gpu::tracking::{Pair, Plan, PolarGrid};

use super::Tables;
use crate::Result;
use crate::error::ensure;
use crate::tracking::{Sampling, Settings};

/// As qtrk rounds it. At some widths, such as 226, the true value gives one angle fewer.
#[allow(clippy::approx_constant)]
const QTRK_PI: f32 = 3.141_593;
const RINGS: std::ops::RangeInclusive<usize> = 4..=4096;
const ANGLES: std::ops::RangeInclusive<usize> = 16..=16_384;

struct Counts {
    first_radius_px: f32,
    outer_radius_px: f32,
    rings: usize,
    /// In the whole circle.
    angles: usize,
}

impl Counts {
    fn new(settings: &Settings, stage: &str, sampling: Sampling) -> Result<Self> {
        let outer_radius_px = (settings.roi_width / 2) as f32 * sampling.roi_coverage;
        let rings = ((outer_radius_px - sampling.min_radius_px) * sampling.radial_coverage) as usize;
        let angles = (2.0 * QTRK_PI * outer_radius_px * sampling.angular_coverage) as usize;
        ensure!(
            RINGS.contains(&rings),
            InvalidSetting,
            "{stage}_min_radius_px, {stage}_roi_coverage and {stage}_radial_coverage give {rings} rings, outside {RINGS:?}"
        );
        ensure!(
            ANGLES.contains(&angles),
            InvalidSetting,
            "{stage}_roi_coverage and {stage}_angular_coverage give {angles} angles, outside {ANGLES:?}"
        );
        Ok(Self { first_radius_px: sampling.min_radius_px, outer_radius_px, rings, angles })
    }

    fn ring_step_px(&self) -> f32 {
        (self.outer_radius_px - self.first_radius_px) / self.rings as f32
    }

    fn grid(&self, angles: impl Iterator<Item = f64>, tables: &mut Tables) -> PolarGrid {
        let directions: Vec<_> =
            angles.map(|angle| Pair { first: angle.cos() as f32, second: angle.sin() as f32 }).collect();
        PolarGrid {
            first_radius_px: self.first_radius_px,
            ring_step_px: self.ring_step_px(),
            rings: self.rings as u32,
            directions: tables.add(&directions),
        }
    }
}

/// qtrk's weights for `rings` rings.
pub(in crate::tracking) fn window(rings: usize) -> Vec<f32> {
    let weight =
        |u: f64| (2.0 * u * (1.0 - (-u * u / 0.01).exp()) * (1.0 - (-(1.0 - u).powi(2) / 0.05).exp())).sqrt();
    (0..rings).map(|ring| weight(ring as f64 / rings as f64) as f32).collect()
}

/// qtrk leaves the window out when it builds a Z table.
pub(super) fn plan_qi(
    settings: &Settings,
    windowed: bool,
    plan: &mut Plan,
    tables: &mut Tables,
) -> Result<()> {
    let mut counts = Counts::new(settings, "qi", settings.qi_sampling)?;
    let power_below = 1 << counts.rings.ilog2();
    counts.rings = if 2 * counts.rings <= 3 * power_below { power_below } else { 2 * power_below };
    let angles = counts.angles / 4;
    plan.qi_grid =
        counts.grid((0..angles).map(|index| FRAC_PI_2 * (index as f64 + 0.5) / angles as f64), tables);
    plan.qi_window = tables.add(&if windowed { window(counts.rings) } else { vec![1.0; counts.rings] });
    plan.profile_length = 2 * counts.rings as u32;
    let used_and_stride = |iteration: u32| {
        let share = f64::from(settings.qi_angle_growth).powi(iteration as i32 - plan.iterations as i32);
        let used = ((angles as f64 * share) as u32).max(4);
        [used, angles as u32 / used]
    };
    plan.qi_angles = tables.add(&(0..plan.iterations).map(used_and_stride).collect::<Vec<_>>());
    Ok(())
}

pub(super) fn z_grid(settings: &Settings, tables: &mut Tables) -> Result<PolarGrid> {
    let counts = Counts::new(settings, "z", settings.z_sampling)?;
    Ok(counts.grid((0..counts.angles).map(|index| TAU * index as f64 / counts.angles as f64), tables))
}

pub(super) fn z_radii_px(settings: &Settings) -> Result<Vec<f64>> {
    let counts = Counts::new(settings, "z", settings.z_sampling)?;
    Ok((0..counts.rings)
        .map(|ring| f64::from(counts.first_radius_px) + ring as f64 * f64::from(counts.ring_step_px()))
        .collect())
}
