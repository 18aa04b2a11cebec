//! The traces of qtrk's programs, which have a record for each frame.

mod binary;
mod grouping;
mod text;

pub(super) use binary::{open_binary, write_binary};
pub(super) use text::{info_path, open_text, recognises_text, write_text};

use super::batch::{Column, RowBatch};
use super::name;
use super::precision::Precision;
use crate::Result;
use crate::error::ensure;
use crate::io::limits::MAX_TRACE_COLUMNS;
use crate::tracking::{Status, Tracker};

/// The most values that the rows of one frame may have.
const MAX_VALUES_OF_A_FRAME: usize = 1 << 25;

/// Error flags with these high bits hold one of our statuses in their low bits. qtrk's own are small numbers.
const STATUS_MARK: u32 = 0x4256 << 16;

fn flags_of(status: Status) -> u32 {
    if status.is_ok() { 0 } else { STATUS_MARK | status.bits() }
}

/// The status in error flags, if we wrote them.
pub(super) fn status_in(flags: u64) -> Option<Status> {
    Status::from_bits(u32::try_from(flags).ok()? ^ STATUS_MARK)
}

/// What a record holds.
#[derive(Default)]
struct Record {
    frame: u64,
    time: f64,
    /// Values of the whole frame, such as the magnet's position.
    info: Vec<f64>,
    /// For each bead.
    positions: Vec<[f64; 3]>,
    /// For each bead, or empty if the file has none. Likewise the image means.
    error_flags: Vec<u32>,
    image_means: Vec<f64>,
}

impl Record {
    /// Adds a row for each bead to a batch from [`columns`].
    fn push_to(&self, batch: &mut RowBatch) {
        let beads = self.positions.len();
        let mut columns = batch.columns.iter_mut();
        let mut next = || columns.next().expect("the batch is made for these records");
        next().push_number(self.frame as f64, beads);
        let mut push_each = |values: &mut dyn Iterator<Item = f64>| {
            let column = next();
            values.for_each(|value| column.push_number(value, 1));
        };
        push_each(&mut (0..beads).map(|bead| bead as f64));
        for axis in 0..3 {
            push_each(&mut self.positions.iter().map(|position| position[axis]));
        }
        for &value in [&self.time].into_iter().chain(&self.info) {
            push_each(&mut std::iter::repeat_n(value, beads));
        }
        if !self.error_flags.is_empty() {
            push_each(&mut self.error_flags.iter().map(|&flags| flags.into()));
        }
        if !self.image_means.is_empty() {
            push_each(&mut self.image_means.iter().copied());
        }
    }
}

/// The columns for records with these names of their info, and with these `last` columns. A name that is empty or
/// taken gets a number.
fn columns(beads: usize, info: &[String], last: &[&str], precision: Precision) -> Result<RowBatch> {
    let first = [name::FRAME, name::BEAD].into_iter().chain(name::POSITION);
    let mut batch = RowBatch { columns: first.map(|name| Column::new(name, Some(precision))).collect() };
    batch.columns.push(Column::new(name::TIME, Some(Precision::Exact)));
    let count = batch.columns.len() + info.len() + last.len();
    ensure!(
        beads <= Tracker::MAX_BEADS && count <= MAX_TRACE_COLUMNS && beads * count <= MAX_VALUES_OF_A_FRAME,
        LimitExceeded,
        "{beads} beads with {count} columns are more than a trace can have"
    );
    for (heading, number) in info.iter().zip(1..) {
        let mut heading =
            if heading.trim().is_empty() { format!("info_{number}") } else { heading.trim().into() };
        while name::without_time().any(|name| name.eq_ignore_ascii_case(&heading))
            || batch.columns.iter().any(|column| column.name.eq_ignore_ascii_case(&heading))
        {
            heading += &format!("_{number}");
        }
        batch.columns.push(Column::new(&heading, Some(precision)));
    }
    batch.columns.extend(last.iter().map(|name| Column::new(name, Some(precision))));
    Ok(batch)
}
