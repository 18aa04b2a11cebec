//! The rings of the default method. Z tables store one value for each, so this layout is part of their format.

use std::collections::BTreeMap;

use beadvox_gpu::tracking::rings::{RingGrid, RingShape, SLOPE_RINGS, SPARE_POINTS};

use super::Tables;
use crate::Result;
use crate::error::ensure;
use crate::tracking::Settings;

const RING_WIDTH_PX: f64 = 0.5;
const LEAST_RADIUS_PX: u32 = 5;
/// How far a bead can be from the middle, as a share of the ROI, before the edge cuts its window.
const FREE_MOVE_SHARE: f32 = 1.0 / 16.0;
/// Under qtrk these rings only judge the result, for which the inner half of a large ROI is enough.
const LEAST_JUDGING_RADIUS_PX: u32 = 24;

/// The points (i + ½, j + ½) of a quadrant within the radius, grouped by their distance. No ring is empty.
pub(in crate::tracking) struct RingGeometry {
    pub radius_px: u32,
    window_px: f32,
    pub points: Vec<Vec<[u32; 2]>>,
    /// The mean distance of each ring's points.
    pub radii_px: Vec<f64>,
}

fn distance_px(point: &[u32; 2]) -> f64 {
    point.iter().map(|&index| (f64::from(index) + 0.5).powi(2)).sum::<f64>().sqrt()
}

impl RingGeometry {
    pub fn new(settings: &Settings) -> Result<Self> {
        let (half_px, coverage) = (settings.smaller_side_px() as u32 / 2, settings.qi_sampling.roi_coverage);
        let radius_px = match settings.is_qtrk() {
            true => half_px.min(LEAST_JUDGING_RADIUS_PX).max(half_px / 2),
            false => (half_px as f32 * coverage) as u32,
        };
        ensure!(
            radius_px >= LEAST_RADIUS_PX,
            InvalidSetting,
            "qi_roi_coverage {coverage} leaves a radius of {radius_px} px, and at least {LEAST_RADIUS_PX} are needed"
        );
        let mut rings = BTreeMap::<u32, Vec<[u32; 2]>>::new();
        for point in (0..radius_px).flat_map(|j| (0..radius_px).map(move |i| [i, j])) {
            if distance_px(&point) < radius_px.into() {
                rings.entry((distance_px(&point) / RING_WIDTH_PX) as u32).or_default().push(point);
            }
        }
        let points: Vec<_> = rings.into_values().collect();
        let radii_px =
            points.iter().map(|ring| ring.iter().map(distance_px).sum::<f64>() / ring.len() as f64).collect();
        let side_px = settings.smaller_side_px() as f32;
        let window_px = ((side_px - 1.0) / 2.0 - FREE_MOVE_SHARE * side_px).min(radius_px as f32 + 1.0);
        Ok(Self { radius_px, window_px, points, radii_px })
    }

    pub(super) fn grid(&self, tables: &mut Tables) -> RingGrid {
        let mut first_point = 0;
        let shape = |(index, points): (usize, &Vec<[u32; 2]>)| {
            let (radius_px, count) = (self.radii_px[index], points.len());
            let (first_neighbour, slope_weights) = self.slope_weights(index);
            let noise = |(weight, ring): (&f64, &Vec<_>)| weight * weight / ring.len() as f64;
            let slope_noise =
                slope_weights.iter().zip(&self.points[first_neighbour..]).map(noise).sum::<f64>();
            let spread = points.iter().map(|point| (distance_px(point) - radius_px).powi(2)).sum::<f64>();
            first_point += count;
            RingShape {
                first_point: (first_point - count) as u32,
                points: count as u32,
                radius_px: radius_px as f32,
                radius_variance: (spread / count as f64) as f32,
                slope_weights: slope_weights.map(|weight| weight as f32),
                first_neighbour: first_neighbour as u32,
                slope_noise: (slope_noise * count as f64 / 4.0) as f32,
                inverse_radius: radius_px.recip() as f32,
            }
        };
        let shapes: Vec<_> = self.points.iter().enumerate().map(shape).collect();
        const { assert!(Settings::MAX_ROI_PX / 2 <= 1 << 8) };
        let points = self.points.iter().flatten().map(|[i, j]| (i | j << 8) as u16);
        let points: Vec<_> = points.chain([0; SPARE_POINTS]).collect();
        RingGrid {
            radius_px: self.radius_px,
            window_px: self.window_px,
            window_rings: shapes.partition_point(|shape| shape.radius_px < self.window_px) as u32,
            shapes: tables.add(&shapes),
            points: tables.add(&points),
        }
    }

    /// The derivative at a ring of the polynomial through it and its neighbours, as weights of their means.
    /// The profile is even, so the innermost rings serve on both sides; the outermost use fewer neighbours.
    fn slope_weights(&self, ring: usize) -> (usize, [f64; SLOPE_RINGS]) {
        let (count, own) = (self.radii_px.len(), ring as isize);
        let reach = (count - 1 - ring).min(SLOPE_RINGS / 2) as isize;
        let node = |at: isize| match usize::try_from(at) {
            Ok(index) => (index, self.radii_px[index]),
            Err(_) => (!at as usize, -self.radii_px[!at as usize]),
        };
        let others: Vec<_> = (own - reach.max(1)..=own + reach).filter(|&at| at != own).map(node).collect();
        let first_neighbour = ring.saturating_sub(SLOPE_RINGS / 2).min(count - SLOPE_RINGS);
        let (mut weights, here) = ([0.0; SLOPE_RINGS], self.radii_px[ring]);
        for &(index, there) in &others {
            let rest = others.iter().filter(|other| other.1 != there);
            let weight =
                rest.map(|other| (here - other.1) / (there - other.1)).product::<f64>() / (there - here);
            weights[index - first_neighbour] += weight;
            weights[ring - first_neighbour] -= weight;
        }
        (first_neighbour, weights)
    }
}
