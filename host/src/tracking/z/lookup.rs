//! A Z table in the form that the backends search.

use std::sync::Arc;

use beadvox_gpu::tracking::BeadTable;

use super::resampling::{Resample, even_positions, fill_gaps, near_twins, smooth, usable_planes};
use super::smoothing::LEAST_PLANES;
use super::table::Survey;
use super::{ImageModel, ZTable, bias, interpolate};
use crate::error::ensure;
use crate::tracking::plan::{z_ring_radii_px, z_weight_factors};
use crate::tracking::{Method, Preset, Settings, Tracker};
use crate::{Device, Result};

const NOTES: usize = beadvox_gpu::tracking::depth::note::COUNT as usize;
/// Rows are padded to whole vectors.
const PITCH_MULTIPLE: usize = 16;
/// How far z may lie past the last usable plane, in measured planes.
const MARGIN_PLANES: f64 = 0.5;
/// A table of more planes than this has a tolerance of more than one, so that finer steps flag no more rows.
const MOST_TOLERANCES: f64 = 100.0;

/// The default preset has evenly spaced, smoothed planes. qtrk has the measured ones.
#[derive(Clone)]
pub(in crate::tracking) struct Lookup {
    /// By bead, row and plane. The rows are the rings and then the notes.
    pub values: Vec<f32>,
    pub pitch: usize,
    /// The most planes that a bead has.
    planes: usize,
    pub(super) rings: usize,
    /// By bead and ring.
    pub ring_weights: Vec<f32>,
    pub beads: Vec<BeadTable>,
    /// For each bead.
    axes: Vec<Axis>,
    pub unit: String,
}

/// What the planes of one bead mean.
#[derive(Clone, Default)]
struct Axis {
    /// Empty for a bead without a table.
    plane_z: Arc<[f64]>,
    /// Empty unless z is corrected.
    biases: Vec<f64>,
    /// For each plane, or empty if none is.
    ambiguous: Vec<bool>,
    /// Only if the tracker fits it.
    images: Option<Arc<ImageModel>>,
}

impl Lookup {
    pub fn new(table: &ZTable, settings: &Settings, device: &Device) -> Result<Self> {
        table.check_fits(settings)?;
        let (rings, beads) = (table.rings(), table.beads());
        let factors = z_weight_factors(settings)?;
        let full_weights: Vec<f32> =
            table.ring_sizes()?.iter().zip(&factors).map(|(size, factor)| size * factor).collect();
        let mut surveys: Vec<Option<Survey>> = (0..beads).map(|_| None).collect();
        device.workers().for_each(surveys.iter_mut().enumerate(), |(bead, survey)| {
            *survey = Some(table.survey(bead, &full_weights))
        });
        let surveys: Vec<Survey> = surveys.into_iter().flatten().collect();

        let measured = table.stage_positions();
        let (positions, resample): (Vec<f64>, Resample) = match settings.preset {
            Preset::Default => (even_positions(measured, &surveys), smooth),
            Preset::Qtrk => (measured.to_vec(), fill_gaps),
        };
        let pitch = positions.len().next_multiple_of(PITCH_MULTIPLE);
        check_size(beads, rings, pitch)?;
        let plane_z: Arc<[f64]> = positions.iter().map(|position| position * table.focal_shift()).collect();
        let coverage = table.ring_coverage().iter();
        let mut lookup = Self {
            values: vec![0.0; beads * (rings + NOTES) * pitch],
            pitch,
            planes: positions.len(),
            rings,
            ring_weights: coverage
                .zip(factors.iter().cycle())
                .map(|(share, factor)| share * factor)
                .collect(),
            beads: vec![BeadTable::default(); beads],
            axes: vec![Axis { plane_z, ..Axis::default() }; beads],
            unit: table.unit().into(),
        };

        let measured_steps = (measured.len() - 1) as f64;
        let planes_per_measured = (positions.len() - 1) as f64 / measured_steps;
        let usual_tolerance = (measured_steps / MOST_TOLERANCES).max(1.0);
        let tolerance = settings.z_tolerance_planes.map_or(usual_tolerance, f64::from);
        let radii_px = z_ring_radii_px(settings)?;
        let parts = lookup
            .values
            .chunks_exact_mut((rings + NOTES) * pitch)
            .zip(&mut lookup.beads)
            .zip(&mut lookup.axes);
        device.workers().for_each(parts.zip(&surveys), |(((values, bead), axis), survey)| {
            axis.ambiguous = near_twins(survey, measured, &positions);
            let Some(planes) = usable_planes(survey, measured, &positions) else { return };
            let own_mismatch =
                resample(survey, &radii_px, measured, &positions, planes.clone(), &mut |plane, profile| {
                    values[plane..]
                        .iter_mut()
                        .step_by(pitch)
                        .zip(profile)
                        .for_each(|(place, value)| *place = *value);
                });
            *bead = BeadTable {
                first_plane: planes.start as u32,
                last_plane: planes.end as u32 - 1,
                margin_planes: (MARGIN_PLANES * planes_per_measured).min(1.0) as f32,
                tolerance_planes: (tolerance * planes_per_measured) as f32,
                contrast_tolerance: (tolerance / usual_tolerance).max(1.0) as f32,
                own_mismatch,
            };
        });
        if settings.z_bias_entries > 0 {
            let biases = bias::measure(&lookup, settings, device)?;
            lookup.axes.iter_mut().zip(biases).for_each(|(axis, biases)| axis.biases = biases);
        }
        if settings.fit_images && settings.method == Method::Qi {
            for (bead, model) in table.image_models().iter().enumerate() {
                model.iter().for_each(|model| lookup.add_images(bead, model));
            }
        }
        Ok(lookup)
    }

    /// Gives a bead its image model, and keeps its usable planes within the model's.
    fn add_images(&mut self, bead: usize, model: &Arc<ImageModel>) {
        let (table, axis) = (&mut self.beads[bead], &mut self.axes[bead]);
        let [first, last] = model.range.map(|share| (share * (axis.plane_z.len() - 1) as f64).round() as u32);
        let (first_plane, last_plane) = (table.first_plane.max(first), table.last_plane.min(last));
        if first_plane as usize + LEAST_PLANES <= last_plane as usize + 1 {
            *table = BeadTable { first_plane, last_plane, ..*table };
            // The biases are those of the radial table.
            axis.biases.clear();
            axis.images = Some(model.clone());
        }
    }

    /// The beads that have an image model, each with the fractional planes at which that begins and ends.
    pub fn image_models(&self) -> impl Iterator<Item = (usize, (&Arc<ImageModel>, [f64; 2]))> {
        self.axes.iter().enumerate().filter_map(|(bead, axis)| {
            let model = axis.images.as_ref()?;
            Some((bead, (model, model.range.map(|share| share * (axis.plane_z.len() - 1) as f64))))
        })
    }

    /// A lookup in which `bead` has the table of the only bead of `single`, and the others have those of `earlier`.
    pub fn with_bead(earlier: Option<&Self>, bead: usize, single: &Self, preset: Preset) -> Result<Self> {
        if let Some(earlier) = earlier {
            let (unit, new_unit) = (&earlier.unit, &single.unit);
            ensure!(
                unit == new_unit,
                Mismatch,
                "the Z table in use is in {unit}, but the new one in {new_unit}"
            );
            let (planes, new_planes) = (earlier.planes, single.planes);
            ensure!(
                preset != Preset::Qtrk || planes == new_planes,
                Mismatch,
                "the preset qtrk needs {planes} planes for every bead, but the new table has {new_planes}"
            );
        }
        let most = Tracker::MAX_BEADS;
        ensure!(bead < most, LimitExceeded, "bead {bead} is past the {most} that a Z table can hold");
        let rings = single.rings;
        let beads = earlier.map_or(0, |earlier| earlier.beads.len()).max(bead + 1);
        let planes = earlier.map_or(0, |earlier| earlier.planes).max(single.planes);
        let pitch = planes.next_multiple_of(PITCH_MULTIPLE);
        check_size(beads, rings, pitch)?;
        let mut lookup = Self {
            values: vec![0.0; beads * (rings + NOTES) * pitch],
            pitch,
            planes,
            rings,
            ring_weights: vec![0.0; beads * rings],
            beads: vec![BeadTable::default(); beads],
            axes: vec![Axis::default(); beads],
            unit: single.unit.clone(),
        };
        if let Some(earlier) = earlier {
            (0..earlier.beads.len())
                .filter(|&other| other != bead)
                .for_each(|other| lookup.copy_bead(other, earlier, other));
        }
        lookup.copy_bead(bead, single, 0);
        Ok(lookup)
    }

    fn copy_bead(&mut self, bead: usize, source: &Self, source_bead: usize) {
        let rings = self.rings;
        let rows = self.values[bead * (rings + NOTES) * self.pitch..].chunks_exact_mut(self.pitch);
        for (row, source_row) in rows.zip(source.table_of(source_bead).chunks_exact(source.pitch)) {
            row[..source.pitch].copy_from_slice(source_row);
        }
        self.ring_weights[bead * rings..][..rings]
            .copy_from_slice(&source.ring_weights[source_bead * rings..][..rings]);
        self.beads[bead] = source.beads[source_bead];
        self.axes[bead] = source.axes[source_bead].clone();
    }

    pub fn planes(&self) -> usize {
        self.planes
    }

    /// A row of `pitch` planes for each ring and each note.
    pub fn table_of(&self, bead: usize) -> &[f32] {
        let len = (self.rings + NOTES) * self.pitch;
        &self.values[bead * len..][..len]
    }

    /// The rows of the rings alone.
    pub fn rings_of(&self, bead: usize) -> &[f32] {
        &self.table_of(bead)[..self.rings * self.pitch]
    }

    /// Whether a measured fractional plane looks like a distant one.
    #[inline]
    pub fn is_ambiguous(&self, bead: u32, plane: f32) -> bool {
        let ambiguous = self.axes.get(bead as usize).map_or(&[][..], |axis| &axis.ambiguous);
        !ambiguous.is_empty()
            && plane.is_finite()
            && ambiguous[((plane + 0.5) as usize).min(ambiguous.len() - 1)]
    }

    /// z for a measured fractional plane, and the step from one plane to the next.
    #[inline]
    pub fn z_at(&self, bead: u32, plane: f32) -> (f64, f64) {
        let Some(Axis { plane_z, biases, .. }) =
            self.axes.get(bead as usize).filter(|axis| !axis.plane_z.is_empty())
        else {
            return (f64::NAN, f64::NAN);
        };
        let plane =
            if biases.is_empty() { plane.into() } else { bias::correct(biases, plane.into(), plane_z.len()) };
        (interpolate(plane_z, plane), plane_z[1] - plane_z[0])
    }
}

fn check_size(beads: usize, rings: usize, pitch: usize) -> Result<()> {
    let len = beads as u64 * (rings + NOTES) as u64 * pitch as u64;
    ensure!(
        len <= 2 * ZTable::MAX_VALUES as u64,
        LimitExceeded,
        "the Z table comes to {len} values, which is too many"
    );
    Ok(())
}
