//! qtrk's correction of z: images are drawn from the table and tracked, and what they miss by is taken off.

use std::sync::Arc;

use super::{Lookup, interpolate};
use crate::tracking::cpu::CpuEngine;
use crate::tracking::plan::{Model, ZUse, window, z_ring_radii_px};
use crate::tracking::work::{Placement, Work};
use crate::tracking::{FrameLayout, Frames, Method, PixelFormat, Roi, Settings};
use crate::{Device, Result};

/// Points per pixel, along each axis, at which an image is drawn.
const SUBSAMPLES: usize = 4;

/// For each bead, the error in planes at `z_bias_entries` evenly spaced depths.
pub(super) fn measure(lookup: &Lookup, settings: &Settings, device: &Device) -> Result<Vec<Vec<f64>>> {
    let (entries, planes, beads) = (settings.z_bias_entries, lookup.planes(), lookup.beads.len());
    let mut plain = Settings {
        method: Method::Qi,
        com_background: 0.0,
        blank_pixels: 0,
        iterations: None,
        ..settings.clone()
    };
    let mut reference = lookup.clone();
    if settings.is_qtrk() {
        plain.iterations = Some(2);
        reference.ring_weights = window(lookup.rings)
            .iter()
            .map(|weight| weight * weight)
            .cycle()
            .take(beads * lookup.rings)
            .collect();
    }
    let model = Model::new(&plain, ZUse::Match(Arc::new(reference)))?;
    let layout = FrameLayout::new(PixelFormat::F32, settings.roi_width, settings.roi_height)?;
    let ring_indices = ring_indices(settings)?;

    let mut biases: Vec<Result<Vec<f64>>> = (0..beads).map(|_| Ok(Vec::new())).collect();
    CpuEngine::new(device).for_each(&model, &mut biases, entries, |worker, bead, biases| {
        let mut placement = Placement::default();
        let bias_at = |entry: usize| {
            let plane = (entry * planes) as f64 / entries as f64;
            let profile = blend_planes(lookup, bead, plane);
            let pixel = |points: &[f64]| {
                (points.iter().map(|&index| interpolate(&profile, index)).sum::<f64>() / points.len() as f64)
                    as f32
            };
            let image: Vec<f32> = ring_indices.chunks_exact(SUBSAMPLES * SUBSAMPLES).map(pixel).collect();
            let bytes = bytemuck::cast_slice(&image);
            placement.place(&model, layout, &[Roi::new(0, 0).with_bead(lookup.numbers.all()[bead])])?;
            let found = worker
                .measure(&Work::new(&model, &placement, &Frames::from_bytes(layout, bytes)?), bytes, 0)
                .z_plane;
            Ok(if found.is_finite() { f64::from(found) - plane } else { 0.0 })
        };
        *biases = (0..entries).map(bias_at).collect();
    });
    biases.into_iter().collect()
}

/// The plane that would be measured as `measured`.
pub(super) fn correct(biases: &[f64], measured: f64, planes: usize) -> f64 {
    (0..4).fold(measured, |plane, _| {
        let index = plane * biases.len() as f64 / planes as f64;
        measured - interpolate(biases, if index <= -1.0 { 0.0 } else { index.min((biases.len() - 1) as f64) })
    })
}

/// For each point of each pixel, its fractional ring.
fn ring_indices(settings: &Settings) -> Result<Vec<f64>> {
    let radii_px = z_ring_radii_px(settings)?;
    let offset_px = |pixel: usize, point: usize, size: usize| {
        pixel as f64 + (point as f64 + 0.5) / SUBSAMPLES as f64 - 0.5 - (size / 2) as f64
    };
    let (width, height) = (settings.roi_width, settings.roi_height);
    let index_of = |sample: usize| {
        let (pixel, point) = (sample / SUBSAMPLES.pow(2), sample % SUBSAMPLES.pow(2));
        let radius_px = offset_px(pixel % width, point % SUBSAMPLES, width).hypot(offset_px(
            pixel / width,
            point / SUBSAMPLES,
            height,
        ));
        let ring = radii_px.partition_point(|&at| at <= radius_px).clamp(1, radii_px.len() - 1) - 1;
        let index = ring as f64 + (radius_px - radii_px[ring]) / (radii_px[ring + 1] - radii_px[ring]);
        index.clamp(0.0, (radii_px.len() - 2) as f64)
    };
    Ok((0..width * height * SUBSAMPLES.pow(2)).map(index_of).collect())
}

/// The profile at a fractional plane, by a uniform cubic B-spline.
fn blend_planes(lookup: &Lookup, bead: usize, plane: f64) -> Vec<f64> {
    let second = (plane as usize).clamp(1, lookup.planes() - 3);
    let t = plane - second as f64;
    let inner = |t: f64| 4.0 - 6.0 * t * t + 3.0 * t.powi(3);
    let weights = [(1.0 - t).powi(3), inner(t), inner(1.0 - t), t.powi(3)];
    let blend = |row: &[f32]| {
        row[second - 1..].iter().zip(weights).map(|(&value, weight)| f64::from(value) * weight / 6.0).sum()
    };
    lookup.rings_of(bead).chunks_exact(lookup.pitch).map(blend).collect()
}
