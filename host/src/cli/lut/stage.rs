//! The options that say where the stage was.

use std::path::PathBuf;

use beadvox::io::{LengthUnit, StagePositions};
use beadvox::tracking::ZTable;
use clap::Args;

use crate::cli::Outcome;
use crate::cli::console::{warn, warn_about};

#[derive(Args)]
#[group(id = "stage")]
#[command(next_help_heading = "Stage (without positions, z is in planes)")]
pub struct Options {
    /// The measured stage positions, one for each frame or for each plane
    #[arg(long, value_name = "FILE", group = "positions")]
    pub z_positions: Option<PathBuf>,
    /// Or the distance from one plane to the next
    #[arg(long, value_name = "STEP", group = "positions", allow_hyphen_values = true)]
    z_step: Option<f64>,
    /// Their unit, such as nm or um. If the file's header names another, they are converted
    #[arg(long, value_name = "UNIT", requires = "positions")]
    z_unit: Option<LengthUnit>,
    /// The bead's travel per travel of the stage, such as 0.88 for oil immersion into water
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, allow_hyphen_values = true)]
    focal_shift: f64,
}

impl Options {
    /// The positions in the file, or else those of `planes` even steps; and the name of their unit.
    pub fn positions(&self, planes: usize) -> Outcome<(Vec<f64>, String)> {
        let (positions, stated_unit) = match &self.z_positions {
            Some(path) => {
                let stage = StagePositions::read(path)?;
                warn_about(path, &stage.warnings);
                if let Some((heading, unit)) = stage.unclear_heading.zip(self.z_unit) {
                    warn(format_args!(
                        "{}: {heading:.40?} names no plain unit of length, so its numbers are taken for {unit}",
                        path.display()
                    ));
                }
                (stage.positions, stage.unit)
            }
            None => {
                ((0..planes).map(|plane| plane as f64 * self.z_step.unwrap_or(1.0) + 0.0).collect(), None)
            }
        };
        let scale = stated_unit.zip(self.z_unit).map_or(1.0, |(from, to)| from.in_units_of(to));
        let unnamed =
            if self.z_positions.is_some() || self.z_step.is_some() { "stage units" } else { ZTable::PLANES };
        let unit = self.z_unit.or(stated_unit).map_or(unnamed.into(), |unit| unit.to_string());
        Ok((positions.into_iter().map(|position: f64| position * scale).collect(), unit))
    }

    pub fn label(&self, table: ZTable, unit: &str) -> beadvox::Result<ZTable> {
        table.with_unit(unit).with_focal_shift(self.focal_shift)
    }
}
