//! The Z table of a run.

use std::path::Path;

use crate::Result;
use crate::error::{Lacking, ensure, error};
use crate::io::{LengthUnit, ListedRoi, TraceSettings, ZTableFile};
use crate::tracking::{Roi, ZTable};
use crate::warning::counted;

pub(crate) fn read_table(path: &Path) -> Result<ZTableFile> {
    let is_qtrks = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("radialzlut"));
    ensure!(
        !is_qtrks,
        Unsupported,
        "{} does not hold its geometry; convert it with `beadvox lut import`",
        path.display()
    );
    ZTableFile::read(path)
}

/// Whether the table is of one bead that filled its frames, and so serves all beads.
pub(super) fn serves_all(file: &ZTableFile) -> bool {
    let settings = file.table.settings();
    let is_in_first_roi =
        |&[x, y]: &[f64; 2]| x < settings.roi_width() as f64 && y < settings.roi_height() as f64;
    file.table.beads() == 1
        && file.rois.is_empty()
        && file.table.bead_places().iter().flatten().all(is_in_first_roi)
}

impl ZTableFile {
    /// The ROIs in which the table was measured: those that the file lists, or else one around each bead's place. A table
    /// of one cut-out ROI has none.
    pub fn bead_rois(&self) -> Vec<ListedRoi> {
        if !self.rois.is_empty() || serves_all(self) {
            return self.rois.clone();
        }
        let around = |(place, bead): (&Option<[f64; 2]>, u32)| {
            place.map(|[x, y]| ListedRoi::of(&Roi::centred_on(x, y, self.table.settings()).with_bead(bead)))
        };
        self.table.bead_places().iter().zip(0..).filter_map(around).collect()
    }
}

/// The table for the beads of `settings`, in their unit. It enters the unit and the focal shift there.
pub(super) fn fit_to_run(file: ZTableFile, settings: &mut TraceSettings) -> Result<ZTable> {
    let needed = settings.rois.last().map_or(1, |roi| roi.bead as usize + 1);
    if serves_all(&file) && needed > 1 {
        settings.z_table_bead.get_or_insert(0);
    }
    let table = file.table;
    let beads = table.beads();
    if settings.z_table_bead.is_none() && beads > 1 && settings.rois.is_empty() {
        let error = error!(Mismatch, "the Z table has {beads} beads, but without ROIs there is one");
        return Err(error.for_lack_of(Lacking::TableBead));
    }

    let unit = settings.z_unit.get_or_insert_with(|| table.unit().into());
    let scale = match (table.unit().parse::<LengthUnit>(), unit.parse()) {
        _ if unit == table.unit() => 1.0,
        (Ok(from), Ok(to)) => from.in_units_of(to),
        _ => {
            let error = error!(Mismatch, "z cannot be in {unit}, since the table is in {}", table.unit());
            return Err(error.for_lack_of(Lacking::StageUnit));
        }
    };
    let table = match settings.z_table_bead.map(|bead| bead as usize) {
        None => table,
        Some(bead) => {
            ensure!(
                bead < beads,
                InvalidSetting,
                "the Z table has {}, and so no bead {bead}",
                counted(beads, "bead")
            );
            let mut numbers: Vec<u32> = settings.rois.iter().map(|roi| roi.bead).collect();
            numbers.resize(numbers.len().max(1), 0);
            table.select(&vec![bead; numbers.len()])?.with_bead_numbers(numbers)?
        }
    };
    let focal_shift = *settings.focal_shift.get_or_insert(table.focal_shift());
    Ok(table.with_positions_scaled(scale)?.with_focal_shift(focal_shift)?.with_unit(unit))
}
