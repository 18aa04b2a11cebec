//! Results as rows of numbers.

use std::convert::Infallible;
use std::ops::ControlFlow;

use beadvox::tracking::{Localization, Roi};

use super::constants::*;
use crate::failure::{Outcome, ensure};
use crate::pointers;

const COLUMNS: usize = BEADVOX_COLUMNS as usize;

/// The caller's array, which takes a known number of rows.
#[derive(Clone)]
pub(super) struct Rows {
    next: *mut [f64; COLUMNS],
    left: usize,
}

impl Rows {
    /// # Safety
    /// `results` is null or has `results_length` doubles, which can be written for as long as the result lives.
    pub(super) unsafe fn new(results: *mut f64, results_length: u64, rows: usize) -> Outcome<Self> {
        pointers::check("results", results, pointers::count("results_length", results_length)?)?;
        let needed = (rows as u64).saturating_mul(COLUMNS as u64);
        ensure!(
            results_length >= needed,
            BEADVOX_ERROR_WRONG_SIZE,
            "results has {results_length} doubles, but {rows} rows of {COLUMNS} need {needed}"
        );
        Ok(Self { next: results.cast(), left: rows })
    }

    pub(super) fn append(&mut self, localizations: &[Localization]) -> ControlFlow<Infallible> {
        for found in localizations.iter().take(self.left) {
            let mut row = [f64::NAN; COLUMNS];
            for (column, value) in [
                (BEADVOX_COLUMN_X, found.x),
                (BEADVOX_COLUMN_Y, found.y),
                (BEADVOX_COLUMN_Z, found.z),
                (BEADVOX_COLUMN_STATUS, found.status.bits().into()),
                (BEADVOX_COLUMN_REASONS, found.reasons.bits().into()),
                (BEADVOX_COLUMN_BEAD, found.bead.into()),
                (BEADVOX_COLUMN_QUALITY, found.quality.into()),
                (BEADVOX_COLUMN_ERROR_PX, found.error_px.into()),
                (BEADVOX_COLUMN_ERROR_Z, found.error_z.into()),
                (BEADVOX_COLUMN_Z_MISMATCH, found.z_mismatch.into()),
            ] {
                row[column as usize] = value;
            }
            // SAFETY: `left` counts the rows that the array still has room for.
            unsafe { self.next.write_unaligned(row) };
            self.next = self.next.wrapping_add(1);
            self.left -= 1;
        }
        ControlFlow::Continue(())
    }
}

/// Writes BEADVOX_ROI_COLUMNS integers for each ROI. `bead_count` gets their number, also if there is too little room.
///
/// # Safety
/// `rois` is null or has `rois_length` integers, and `bead_count` is null or can be written.
pub(super) unsafe fn write_rois(
    list: &[Roi],
    rois: *mut i32,
    rois_length: u64,
    bead_count: *mut u64,
) -> Outcome {
    pointers::check("rois", rois, pointers::count("rois_length", rois_length)?)?;
    // SAFETY: the caller vouches for `bead_count`.
    unsafe { pointers::write("bead_count", bead_count, list.len() as u64) }?;
    let values: Vec<i32> =
        list.iter().flat_map(|roi| [roi.left(), roi.top(), roi.bead().unwrap_or(0) as i32]).collect();
    let (beads, needed) = (list.len(), values.len() as u64);
    ensure!(
        needed <= rois_length,
        BEADVOX_ERROR_WRONG_SIZE,
        "rois has {rois_length} integers, but {beads} beads need {needed}"
    );
    // SAFETY: `rois` has room for them.
    unsafe { pointers::write_all("rois", rois, &values) }
}
