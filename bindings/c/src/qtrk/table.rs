//! A tracker's Z table in qtrk's form, and building one.

use std::sync::Arc;

use beadvox::Device;
use beadvox::for_bindings::table_centre_tracker;
use beadvox::tracking::{Frames, Preset, Roi, Tracker, ZTable, ZTableBuilder};

use super::images::{Image, RayGrid, normalise_profile};
use super::mode::Mode;
use super::records::{ComputedConfig, Point2};
use crate::failure::{Outcome, ensure};
use crate::pointers::count;

const IMAGE_TABLE: u32 = 1;
const SPECTRA: u32 = 2;
const NORMALISE: u32 = 4;
const BIAS_CORRECTION: u32 = 8;

pub fn ray_grid(computed: &ComputedConfig) -> Outcome<RayGrid> {
    let (rings, angles) =
        (count("the Z rings", computed.z.rings)?, count("the Z angles", computed.z.angles)?);
    RayGrid::new(rings, angles, computed.config.z_coverage.min_radius_px, computed.z.radius_px)
}

#[derive(Default)]
pub struct Table {
    pub beads: usize,
    pub planes: usize,
    /// By bead, plane and ring.
    pub values: Arc<Vec<f32>>,
    /// The default tracker's own table of the same frames, if it has seen them.
    pub own: Option<ZTable>,
    building: Building,
}

#[derive(Default)]
struct Building {
    flags: u32,
    centre_tracker: Option<Tracker>,
    own: Option<ZTableBuilder>,
}

impl Table {
    pub fn set(&mut self, beads: usize, planes: usize, values: Vec<f32>) {
        // A program may hand back the table that it has just fetched.
        if (beads, planes, &values) != (self.beads, self.planes, &*self.values) {
            let building = Building { own: None, ..std::mem::take(&mut self.building) };
            *self = Self { beads, planes, values: Arc::new(values), own: None, building };
        }
    }

    /// Fails for a flag that we do not have. Planes can then still be added, unless the flags ask for spectra.
    pub fn begin(&mut self, flags: u32) -> Outcome {
        self.building.flags = flags;
        let unknown = flags & !(IMAGE_TABLE | SPECTRA | NORMALISE | BIAS_CORRECTION);
        let absent = [
            (IMAGE_TABLE, "1 (an image table)"),
            (SPECTRA, "2 (a Fourier table, of spectra)"),
            (BIAS_CORRECTION, "8 (bias correction, which qtrk's CPU tracker does not do either)"),
            (unknown, "of that value"),
        ];
        let names: Vec<_> =
            absent.iter().filter(|(bit, _)| flags & bit != 0).map(|(_, name)| *name).collect();
        let names = names.join(" or ");
        ensure!(
            names.is_empty(),
            BEADVOX_ERROR_UNSUPPORTED,
            "of the flags {flags}, beadvox has no flag {names}"
        );
        Ok(())
    }

    /// Adds to one plane. `pixels` holds a ROI for each bead, and `centres` a point for each.
    pub fn add(
        &mut self,
        computed: &ComputedConfig,
        preset: Preset,
        pixels: &[f32],
        plane: usize,
        centres: Option<Vec<Point2>>,
    ) -> Outcome {
        let Building { flags, centre_tracker, own } = &mut self.building;
        ensure!(
            *flags & SPECTRA == 0,
            BEADVOX_ERROR_UNSUPPORTED,
            "no plane is added to a Fourier table, of spectra"
        );
        let planes = self.planes;
        ensure!(
            plane < planes,
            BEADVOX_ERROR_WRONG_SIZE,
            "there is no plane {plane} in a Z table of {planes}"
        );
        let settings = Mode::QI.settings(&computed.config, Preset::Qtrk)?;
        let (width, height) = (settings.roi_width(), settings.roi_height());

        let centres = match (centres, centre_tracker) {
            (Some(given), _) => given,
            (None, place) => {
                let tracker = match place {
                    Some(tracker) => tracker,
                    None => place.insert(table_centre_tracker(&Device::cpu(), &settings)?),
                };
                let found = tracker.track_rois(pixels)?;
                found.iter().map(|bead| Point2 { x: bead.x as f32, y: bead.y as f32 }).collect()
            }
        };

        let grid = ray_grid(computed)?;
        let rings = self.values.len() / (self.beads * planes);
        let tables = Arc::make_mut(&mut self.values).chunks_exact_mut(planes * rings);
        for ((table, roi), centre) in tables.zip(pixels.chunks_exact(width * height)).zip(&centres) {
            let image = Image::new(roi, width)?;
            let mut profile = grid.profile(&image, [centre.x, centre.y], image.mean());
            if *flags & NORMALISE != 0 {
                normalise_profile(&mut profile);
            }
            table[plane * rings..].iter_mut().zip(profile).for_each(|(sum, value)| *sum += value);
        }

        self.own = None;
        if preset != Preset::Qtrk {
            let builder = match own {
                Some(builder) => builder,
                None => own.insert(ZTableBuilder::new(
                    &Device::cpu(),
                    &Mode::QI.settings(&computed.config, preset)?,
                )?),
            };
            let rois: Vec<Roi> = (0..self.beads).map(|bead| Roi::new(0, (bead * height) as i32)).collect();
            builder.add(&Frames::new(pixels, width, self.beads * height)?, &rois, plane as f64)?;
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Outcome {
        ensure!(!self.values.is_empty(), BEADVOX_ERROR_INVALID_INPUT, "there is no Z table");
        let rings = self.values.len() / (self.beads * self.planes);
        Arc::make_mut(&mut self.values).chunks_exact_mut(rings).for_each(normalise_profile);
        if let Some(builder) = self.building.own.take() {
            self.own = Some(builder.finish()?);
        }
        let Some(index) = self.values.chunks_exact(rings).position(|profile| profile[0].is_nan()) else {
            return Ok(());
        };
        let (bead, plane) = (index / self.planes, index % self.planes);
        Err(crate::failure::failure!(
            BEADVOX_ERROR_INVALID_INPUT,
            "plane {plane} of bead {bead} has got no profile"
        ))
    }
}
