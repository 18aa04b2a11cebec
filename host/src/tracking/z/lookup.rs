//! A Z table in the form that the backends search.

use std::sync::Arc;

use beadvox_gpu::tracking::BeadTable;

use super::numbers::BeadNumbers;
use super::resampling::{Resample, even_positions, fill_gaps, smooth, usable_planes};
use super::smoothing::LEAST_PLANES;
use super::table::Survey;
use super::{Background, ImageModel, ZTable, bias, interpolate};
use crate::error::ensure;
use crate::tracking::plan::z_weight_factors;
use crate::tracking::{Method, Preset, Settings};
use crate::{Device, Result};

const NOTES: usize = beadvox_gpu::tracking::depth::note::COUNT as usize;
/// Rows are padded to whole vectors.
const PITCH_MULTIPLE: usize = 16;
/// How far z may lie past the last usable plane, in measured planes.
const MARGIN_PLANES: f64 = 0.5;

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
    /// A bead's place among these is its index in the rest.
    pub numbers: BeadNumbers,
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
    /// Only if the tracker fits it.
    images: Option<Arc<ImageModel>>,
    background: Option<Arc<Background>>,
}

impl Lookup {
    pub fn new(table: &ZTable, settings: &Settings, device: &Device) -> Result<Self> {
        table.check_fits(settings)?;
        let (rings, beads) = (table.rings(), table.bead_count());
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
            numbers: table.numbers().clone(),
            axes: vec![Axis { plane_z, ..Axis::default() }; beads],
            unit: table.unit().into(),
        };

        let planes_per_measured = (positions.len() - 1) as f64 / (measured.len() - 1) as f64;
        let planes_per_z = (positions.len() - 1) as f64
            / ((measured[measured.len() - 1] - measured[0]) * table.focal_shift()).abs();
        let parts = lookup.values.chunks_exact_mut((rings + NOTES) * pitch).zip(&mut lookup.beads);
        device.workers().for_each(parts.zip(&surveys), |((values, bead), survey)| {
            let Some(planes) = usable_planes(survey, measured, &positions) else { return };
            let [own_mismatch, worst_mismatch] =
                resample(survey, measured, &positions, planes.clone(), &mut |plane, profile| {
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
                tolerance_planes: (table.tolerance_for(survey, settings) * planes_per_z) as f32,
                own_mismatch,
                worst_mismatch,
            };
        });
        if settings.z_bias_entries > 0 {
            let biases = bias::measure(&lookup, settings, device)?;
            lookup.axes.iter_mut().zip(biases).for_each(|(axis, biases)| axis.biases = biases);
        }
        lookup.axes.iter_mut().zip(table.backgrounds()).for_each(|(axis, own)| axis.background = own.clone());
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

    /// A bead's image model, with the fractional planes at which that begins and ends.
    pub fn image_model(&self, bead: usize) -> Option<(&Arc<ImageModel>, [f64; 2])> {
        let axis = self.axes.get(bead)?;
        let model = axis.images.as_ref()?;
        Some((model, model.range.map(|share| share * (axis.plane_z.len() - 1) as f64)))
    }

    /// Likewise for all beads that have one.
    pub fn image_models(&self) -> impl Iterator<Item = (usize, (&Arc<ImageModel>, [f64; 2]))> {
        (0..self.axes.len()).filter_map(|bead| Some((bead, self.image_model(bead)?)))
    }

    /// Each bead's number and background.
    pub fn backgrounds(&self) -> Vec<(u32, Option<Arc<Background>>)> {
        self.numbers
            .all()
            .iter()
            .zip(&self.axes)
            .map(|(&number, axis)| (number, axis.background.clone()))
            .collect()
    }

    /// The index of a bead, or for one without a table an index past the last.
    #[inline]
    pub fn index_of(&self, bead: u32) -> u32 {
        self.numbers.index_of(bead as usize).unwrap_or(self.beads.len()) as u32
    }

    /// A lookup in which `bead` has the table of the only bead of `single`, and the others have those of `earlier`.
    pub fn with_bead(earlier: Option<&Self>, bead: u32, single: &Self, preset: Preset) -> Result<Self> {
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
        let mut numbers = earlier.map_or(Vec::new(), |earlier| earlier.numbers.all().into());
        let index = numbers.binary_search(&bead).unwrap_or_else(|index| {
            numbers.insert(index, bead);
            index
        });
        let (rings, beads, numbers) = (single.rings, numbers.len(), BeadNumbers::new(numbers)?);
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
            numbers: numbers.clone(),
            axes: vec![Axis::default(); beads],
            unit: single.unit.clone(),
        };
        for (index, &number) in numbers.all().iter().enumerate() {
            let source =
                earlier.and_then(|earlier| Some((earlier, earlier.numbers.index_of(number as usize)?)));
            source
                .into_iter()
                .for_each(|(earlier, source_index)| lookup.copy_bead(index, earlier, source_index));
        }
        lookup.copy_bead(index, single, 0);
        Ok(lookup)
    }

    fn copy_bead(&mut self, bead: usize, source: &Self, source_bead: usize) {
        let rings = self.rings;
        let rows = self.values[bead * (rings + NOTES) * self.pitch..].chunks_exact_mut(self.pitch);
        for (row, source_row) in rows.zip(source.table_of(source_bead).chunks_exact(source.pitch)) {
            row.fill(0.0);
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
