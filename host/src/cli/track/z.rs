//! The options that turn profiles into z.

use std::path::PathBuf;

use beadvox::io::{LengthUnit, TraceSettings, ZTableFile};
use beadvox::tracking::{Tracker, ZTable};
use clap::Args;

use crate::console::{counted, fail, note, warn};
use crate::{Outcome, provenance};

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
}

impl Options {
    pub fn apply(&self, settings: &mut TraceSettings) -> Outcome {
        // What was stored about z belongs to the stored table.
        if let Some(stored) = &settings.z_table {
            let table = self.lut.as_ref().unwrap_or(stored);
            let is_same = match settings.checksums.get(provenance::Z_TABLE) {
                Some(checksum) => *checksum == provenance::checksum(table)?,
                None => provenance::is_same_file(stored, table),
            };
            if !is_same && self.lut.is_some() {
                note("The Z table is not that of the settings, so their unit and focal shift are not used.");
                (settings.z_table_bead, settings.z_unit, settings.focal_shift) = (None, None, None);
            } else if !is_same {
                warn(format_args!(
                    "{} has changed since the settings were stored; for its own unit and focal shift, give it as --lut",
                    stored.display()
                ));
            }
        }
        settings.z_table = self.lut.clone().or(settings.z_table.take());
        settings.z_table_bead = self.lut_bead.or(settings.z_table_bead);
        settings.z_unit = self.z_unit.map(|unit| unit.to_string()).or(settings.z_unit.take());
        settings.focal_shift = self.focal_shift.or(settings.focal_shift);
        if settings.z_table.is_none()
            && (self.lut_bead.is_some() || self.z_unit.is_some() || self.focal_shift.is_some())
        {
            fail!(usage: "--lut-bead, --z-unit and --focal-shift need --lut");
        }
        Ok(())
    }
}

pub fn read(settings: &TraceSettings) -> Outcome<Option<ZTableFile>> {
    settings.z_table.as_deref().map(crate::lut::read).transpose()
}

/// The table for the beads of `settings`, in their unit. It enters the unit and the focal shift there.
pub fn prepare(file: ZTableFile, settings: &mut TraceSettings) -> Outcome<ZTable> {
    let ZTableFile { table, rois: table_rois, .. } = file;
    let (beads, needed) = (table.beads(), settings.rois.last().map_or(1, |roi| roi.bead as usize + 1));
    if settings.z_table_bead.is_none() && beads > 1 && settings.rois.is_empty() {
        fail!(
            "the Z table has {beads} beads, but without ROIs there is one; choose its table with --lut-bead"
        );
    }
    if settings.z_table_bead.is_none() && beads == 1 && table_rois.is_empty() && needed > 1 {
        note("The Z table has one bead, whose table serves all.");
        settings.z_table_bead = Some(0);
    }

    let unit = settings.z_unit.get_or_insert_with(|| table.unit().into());
    let scale = match (table.unit().parse::<LengthUnit>(), unit.parse()) {
        _ if unit == table.unit() => 1.0,
        (Ok(from), Ok(to)) => from.in_units_of(to),
        _ => fail!(
            "z cannot be in {unit}, since the table is in {}; build it with --z-positions and --z-unit",
            table.unit()
        ),
    };
    let table = match settings.z_table_bead.map(|bead| bead as usize) {
        None => table,
        Some(bead) if bead >= beads => {
            fail!("the Z table has {}, and so no bead {bead}", counted(beads, "bead"))
        }
        Some(_)
            if needed > Tracker::MAX_BEADS
                || table.profiles().len() / beads * needed > ZTable::MAX_VALUES =>
        {
            fail!("a Z table for beads numbered up to {} is too large; number them from 0", needed - 1)
        }
        Some(bead) => table.select(&vec![bead; needed])?,
    };
    let focal_shift = *settings.focal_shift.get_or_insert(table.focal_shift());
    Ok(table.with_positions_scaled(scale)?.with_focal_shift(focal_shift)?.with_unit(unit))
}
