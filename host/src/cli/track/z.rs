//! The options that turn profiles into z.

use std::path::PathBuf;

use beadvox::io::{LengthUnit, TraceSettings, checksum_of_file};
use beadvox::run::recorded::provenance::is_same_file;
use clap::Args;

use crate::cli::Outcome;
use crate::cli::console::{fail, note};

#[derive(Args)]
#[group(id = "z")]
#[command(next_help_heading = "Z")]
pub struct Options {
    /// A Z table from `lut build` or `lut import`. Its ROIs serve if no others are given
    #[arg(long, value_name = "FILE")]
    lut: Option<PathBuf>,
    /// Use this bead's table for all beads
    #[arg(long, value_name = "BEAD")]
    lut_bead: Option<u32>,
    /// Convert z from the table's unit to this one, such as nm or um
    #[arg(long, value_name = "UNIT")]
    z_unit: Option<LengthUnit>,
    /// The factor from stage position to z, in place of the table's
    #[arg(long, value_name = "FACTOR", allow_hyphen_values = true)]
    focal_shift: Option<f64>,
    /// Do not learn the camera's background from the moving beads
    #[arg(long)]
    no_background: bool,
}

impl Options {
    pub fn apply(&self, settings: &mut TraceSettings) -> Outcome {
        // What was stored about z belongs to the stored table.
        if let Some((stored, table)) = settings.z_table.as_ref().zip(self.lut.as_ref()) {
            let is_same = match settings.checksums.remove("z_table") {
                Some(checksum) => checksum == checksum_of_file(table)?,
                None => is_same_file(stored, table),
            };
            if !is_same {
                note("The Z table is not that of the settings, so their unit and focal shift are not used.");
                (settings.z_table_bead, settings.z_unit, settings.focal_shift) = (None, None, None);
            }
        }
        settings.z_table = self.lut.clone().or(settings.z_table.take());
        settings.z_table_bead = self.lut_bead.or(settings.z_table_bead);
        settings.z_unit = self.z_unit.map(|unit| unit.to_string()).or(settings.z_unit.take());
        settings.focal_shift = self.focal_shift.or(settings.focal_shift);
        if self.focal_shift.is_some() {
            // This focal shift holds even if the table has been built again.
            settings.checksums.remove("z_table");
        }
        settings.learn_background &= !self.no_background;
        if settings.z_table.is_none()
            && (self.lut_bead.is_some() || self.z_unit.is_some() || self.focal_shift.is_some())
        {
            fail!(usage: "--lut-bead, --z-unit and --focal-shift need --lut");
        }
        Ok(())
    }
}
