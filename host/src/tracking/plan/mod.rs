//! Everything that follows from the settings, worked out once and shared by both backends.

mod cells;
mod images;
mod polar;
mod rings;

use std::sync::Arc;

use beadvox_gpu::Packet;
use beadvox_gpu::tracking::image_equations::PRODUCTS;
use beadvox_gpu::tracking::kernels::{
    MAILBOX_BYTES, PARTIALS_BYTES, repeated_length, shifted_size, summing_warps,
};
use beadvox_gpu::tracking::{self as kernels, Array, ArrayLayout, Arrays, PAD_COLUMNS, Plan};
use bytemuck::Pod;
pub(super) use images::KnotImages;
pub(super) use polar::window;
pub(super) use rings::RingGeometry;

use super::corrections::Corrections;
use super::z::Lookup;
use super::{Calibration, Method, Preset, Settings, ZWeights};
use crate::Result;
use crate::error::ensure;

/// The constant tables of a plan, in one block of memory.
#[derive(Clone, Default)]
pub(super) struct Tables {
    layout: ArrayLayout,
    packets: Vec<Packet>,
    /// The bytes at the start that every bead needs.
    pub common_bytes: u32,
}

impl Tables {
    fn add<V: Pod>(&mut self, values: &[V]) -> Array<V> {
        let table = self.layout.array(values.len() as u32);
        self.packets.resize(self.layout.size_bytes as usize / size_of::<Packet>(), Packet::default());
        bytemuck::cast_slice_mut::<_, u8>(&mut self.packets)[table.byte_range()]
            .copy_from_slice(bytemuck::cast_slice(values));
        table
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.packets)
    }

    pub fn get<V: Pod>(&self, table: Array<V>) -> &[V] {
        bytemuck::cast_slice(&self.bytes()[table.byte_range()])
    }
}

/// What a tracker does about z.
pub(super) enum ZUse {
    None,
    /// Leaves each ROI's radial profile in the working memory, for a table to be built from.
    Profile,
    Match(Arc<Lookup>),
}

pub(super) struct Model {
    pub settings: Settings,
    pub plan: Plan,
    pub tables: Tables,
    /// The size of the plan's arrays.
    pub working_bytes: u32,
    pub z: Option<Arc<Lookup>>,
    pub images: KnotImages,
    pub calibration: Option<Arc<Calibration>>,
    /// That and the backgrounds of the Z table, as the backends apply them.
    pub corrections: Option<Corrections>,
}

impl Model {
    pub fn new(settings: &Settings, z_use: ZUse) -> Result<Self> {
        settings.check_ranges()?;
        let mut tables = Tables::default();
        let (width, height) = (settings.roi_width as u32, settings.roi_height as u32);
        let mut plan = Plan {
            width,
            height,
            pitch: width.next_multiple_of(4) + 2 * PAD_COLUMNS,
            summing_warps: summing_warps(width * height),
            preset: match settings.preset {
                Preset::Default => kernels::Preset::Default,
                Preset::Qtrk => kernels::Preset::Qtrk,
            },
            method: match settings.method {
                Method::Qi => kernels::Method::Qi,
                Method::CentreOfMass => kernels::Method::CentreOfMass,
                Method::CrossCorrelation => kernels::Method::CrossCorrelation,
                Method::Gaussian => kernels::Method::Gaussian,
            },
            iterations: settings.iterations(),
            com_background: settings.com_background,
            edge_margin_px: settings.edge_margin_px(),
            tolerance_px: settings.xy_tolerance_px,
            detects_clipping: settings.saturation_level.is_none_or(f32::is_finite).into(),
            blank_pixels: settings.blank_pixels as u32,
            blanks_are_zero: settings.is_qtrk().into(),
            cells: cells::grid(width, height, &mut tables),
            rings: RingGeometry::new(settings)?.grid(&mut tables),
            gaussian_sigma_px: settings.gaussian_sigma_px,
            ..Plan::default()
        };
        if settings.is_qtrk() && settings.method == Method::Qi {
            polar::plan_qi(settings, !matches!(z_use, ZUse::Profile), &mut plan, &mut tables)?;
        }
        // qtrk skips a cross-correlation that does not fit, and reports the centre of mass.
        if settings.method == Method::CrossCorrelation
            && settings.xcor_length_px() <= settings.smaller_side_px()
        {
            plan.profile_length = settings.xcor_length_px() as u32;
            plan.cross_correlation_width = settings.xcor_width_px.min(settings.xcor_length_px()) as u32;
        }

        if !matches!(z_use, ZUse::None) || settings.z_weights != ZWeights::Uniform {
            let rings = z_weight_factors(settings)?.len() as u32;
            plan.depth.rings = if matches!(z_use, ZUse::None) { 0 } else { rings };
        }
        if plan.depth.rings > 0 && settings.is_qtrk() {
            plan.depth.grid = polar::z_grid(settings, &mut tables)?;
        }
        tables.common_bytes = tables.layout.size_bytes;
        let z = if let ZUse::Match(lookup) = z_use { Some(lookup) } else { None };
        let mut images = KnotImages::default();
        if let Some(lookup) = &z {
            plan.depth.planes = lookup.planes() as u32;
            plan.depth.ring_weights = tables.add(&lookup.ring_weights);
            plan.depth.beads = tables.add(&lookup.beads);
            (images, plan.images) = KnotImages::plan(lookup, &mut tables)?;
        }
        let working_bytes;
        (plan.arrays, working_bytes) = place_arrays(&plan, size_of::<f32>());
        Ok(Self {
            settings: settings.clone(),
            plan,
            tables,
            working_bytes,
            z,
            images,
            calibration: None,
            corrections: None,
        })
    }

    pub fn for_tracker(
        settings: &Settings,
        z: Option<Arc<Lookup>>,
        calibration: Option<Arc<Calibration>>,
    ) -> Result<Self> {
        Self::new(settings, z.map_or(ZUse::None, ZUse::Match))?.with_calibration(calibration)
    }

    /// For a model without a Z table.
    pub fn set_calibration(&mut self, calibration: Option<Arc<Calibration>>) {
        self.corrections = calibration.as_deref().map(Corrections::of_calibration);
        self.calibration = calibration;
    }

    pub fn with_calibration(self, calibration: Option<Arc<Calibration>>) -> Result<Self> {
        let backgrounds = self.z.as_ref().map_or(Vec::new(), |lookup| lookup.backgrounds());
        let corrections = Corrections::new(&self.settings, calibration.as_deref(), &backgrounds)?;
        Ok(Self { calibration, corrections, ..self })
    }

    /// Whether this is the default method of the default preset.
    pub fn is_default_qi(&self) -> bool {
        !self.settings.is_qtrk() && self.settings.method == Method::Qi
    }

    /// The arrays and their size for a GPU kernel that keeps integer pixels in 16 bits, if there is one for this model.
    pub fn narrow_arrays(&self) -> Option<(Arrays, u32)> {
        (self.is_default_qi() && self.corrections.is_none())
            .then(|| place_arrays(&self.plan, size_of::<u16>()))
    }

    /// Whether this is qtrk's QI.
    pub fn is_qtrk_qi(&self) -> bool {
        self.settings.is_qtrk() && self.settings.method == Method::Qi
    }

    pub fn roi_pixels(&self) -> usize {
        self.settings.roi_width * self.settings.roi_height
    }

    /// The beads that the Z table and the calibration tell apart.
    pub fn bead_count(&self) -> Result<usize> {
        let in_table = self.z.as_ref().map(|lookup| lookup.numbers.end());
        let calibrated = self.calibration.as_ref().map_or(1, |calibration| calibration.images());
        let beads = in_table.unwrap_or(calibrated);
        ensure!(
            [1, beads].contains(&calibrated),
            Mismatch,
            "the Z table has {beads} beads, but the calibration {calibrated}"
        );
        Ok(beads)
    }
}

/// The radius of each ring of a radial profile for z.
pub(super) fn z_ring_radii_px(settings: &Settings) -> Result<Vec<f64>> {
    match settings.is_qtrk() {
        true => polar::z_radii_px(settings),
        false => Ok(RingGeometry::new(settings)?.radii_px),
    }
}

/// The factor that the settings put on each ring's squared difference.
pub(super) fn z_weight_factors(settings: &Settings) -> Result<Vec<f32>> {
    let rings = z_ring_radii_px(settings)?.len();
    let weights = match &settings.z_weights {
        ZWeights::Uniform => vec![1.0; rings],
        ZWeights::Window => window(rings),
        ZWeights::Custom(weights) => weights.clone(),
    };
    let given = weights.len();
    ensure!(given == rings, InvalidSetting, "z_weights has {given} values, but a profile has {rings} rings");
    let usable = weights.iter().all(|weight| (0.0..=1e6).contains(weight))
        && weights.iter().filter(|&&weight| weight > 1e-6).count() >= 3;
    ensure!(usable, InvalidSetting, "z_weights must be 0 to 1000000, and at least three must not be zero");
    Ok(weights.iter().map(|weight| weight * weight).collect())
}

/// Lays out the working memory, and returns it with its size. The stages run one after the other, so they overlap.
fn place_arrays(plan: &Plan, pixel_bytes: usize) -> (Arrays, u32) {
    let mut lasting = ArrayLayout::default();
    let rings = plan.rings.shapes.count();
    let mut arrays = Arrays {
        image: lasting.array(plan.pitch * plan.height * pixel_bytes as u32 / 4),
        mailbox: lasting.array(MAILBOX_BYTES / size_of::<Packet>() as u32),
        partials: lasting.array(PARTIALS_BYTES / size_of::<Packet>() as u32),
        bead: lasting.array(1),
        levels: lasting.array(1),
        fit_details: lasting.array(1),
        ending: lasting.array(1),
        shape: lasting.array(1),
        doubts: lasting.array(1),
        result: lasting.array(1),
        probe: lasting.array(1),
        products: lasting.array(PRODUCTS as u32),
        z_scale: lasting.array(1),
        rings: lasting.array(rings),
        ring_notes: lasting.array(rings),
        z_profile: lasting.array(rings.max(plan.depth.rings)),
        ..Arrays::default()
    };
    let [mut starting, mut folding, mut sampling, mut fitting, mut matching] = [lasting; 5];
    arrays.cells = starting.array(plan.cells.count());
    arrays.orientations = starting.array(plan.cells.pitch() * plan.cells.rows);
    arrays.votes = starting.array(plan.cells.count());
    arrays.shifted = folding.array(4 * shifted_size(plan).iter().product::<u32>());
    arrays.samples = sampling.array((2 * plan.profile_length).max(plan.depth.grid.rings));
    arrays.repeated_profiles = sampling.array(2 * repeated_length(plan.profile_length));
    arrays.correlations = sampling.array(2 * plan.profile_length);
    arrays.gaussian_axes = fitting.array(plan.width + plan.height);
    // The image fit goes on with the shifted ROI. The rings' notes are done with by then.
    if plan.images.beads.count() > 0 {
        (matching, arrays.ring_matches) = (folding, arrays.ring_notes.cast());
    } else {
        arrays.ring_matches = matching.array(plan.depth.rings);
    }
    arrays.z_mismatches = matching.array(plan.depth.planes.next_multiple_of(4));
    (arrays, starting.max(folding).max(sampling).max(fitting).max(matching).size_bytes)
}
