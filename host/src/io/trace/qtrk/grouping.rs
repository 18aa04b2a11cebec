//! From rows to a record for each frame.

use super::{Record, flags_of};
use crate::Result;
use crate::error::{ensure, error};
use crate::io::trace::batch::{RowBatch, Values};
use crate::io::trace::input::Input;
use crate::io::trace::name;

/// BeadTracker counts time in milliseconds.
const TIME_UNITS_PER_SECOND: f64 = 1000.0;

/// Collects the rows of each frame.
struct Grouping {
    position: [Option<usize>; 3],
    /// The column of the time, and its factor.
    time: Option<(usize, f64)>,
    error_flags: Option<usize>,
    status: Option<usize>,
    image_mean: Option<usize>,
    /// The columns that may hold one value a frame, and their names.
    info: Vec<(usize, String)>,
    /// Those of the first frame.
    beads: Vec<u64>,
    is_first_frame: bool,
    record: Record,
}

/// Calls `write` with the names of the info and each frame's record.
///
/// `also_kept` are the columns that the format has for each bead, beside its position.
pub(super) fn for_each_record(
    input: &mut Input,
    also_kept: &[&str],
    mut write: impl FnMut(&[String], &Record) -> Result<()>,
) -> Result<()> {
    let mut grouping = Grouping::new(&input.batch);
    let mut names = None;
    let mut finish_frame = |grouping: &mut Grouping| {
        grouping.check_beads()?;
        let names = names
            .get_or_insert_with(|| grouping.info.iter().map(|(_, name)| name.clone()).collect::<Vec<_>>());
        write(names, &grouping.record)?;
        grouping.record = Record::default();
        grouping.is_first_frame = false;
        Ok::<_, crate::Error>(())
    };
    while input.advance()? {
        let batch = &input.batch;
        for (row, (&frame, &bead)) in batch.frames().iter().zip(batch.beads()).enumerate() {
            if !grouping.record.positions.is_empty() && frame != grouping.record.frame {
                let before = grouping.record.frame;
                ensure!(
                    frame > before,
                    InvalidInput,
                    "frame {frame} follows frame {before}; sort the rows by frame"
                );
                finish_frame(&mut grouping)?;
            }
            grouping.add(batch, row, frame, bead)?;
        }
    }
    input.check_picked()?;
    ensure!(input.rows > 0, InvalidInput, "the trace has no rows");
    if grouping.record.positions.len() < grouping.beads.len() {
        input
            .warnings
            .push(format!("the last frame, {}, lacks beads and is left out", grouping.record.frame));
        input.rows -= grouping.record.positions.len() as u64;
    } else {
        finish_frame(&mut grouping)?;
    }
    input.warnings.extend(grouping.losses(&input.batch, also_kept));
    Ok(())
}

impl Grouping {
    fn new(batch: &RowBatch) -> Self {
        let is_number = |&place: &usize| matches!(batch.columns[place].values, Values::Numbers(..));
        let place = |name| batch.place_of(name);
        let in_seconds = place(name::TIME_S).map(|place| (place, TIME_UNITS_PER_SECOND));
        let time = place(name::TIME).filter(is_number).map(|place| (place, 1.0)).or(in_seconds);
        let is_info = |&place: &usize| {
            name::without_time().all(|name| name != batch.columns[place].name)
                && time.is_none_or(|(time, _)| time != place)
        };
        let info = (0..batch.columns.len()).filter(is_number).filter(is_info);
        Self {
            position: name::POSITION.map(place),
            time,
            error_flags: place(name::ERROR_FLAGS),
            status: place(name::STATUS),
            image_mean: place(name::IMAGE_MEAN),
            info: info.map(|place| (place, batch.columns[place].name.clone())).collect(),
            beads: Vec::new(),
            is_first_frame: true,
            record: Record::default(),
        }
    }

    fn add(&mut self, batch: &RowBatch, row: usize, frame: u64, bead: u64) -> Result<()> {
        let number = |place: Option<usize>| batch.columns[place?].number(row);
        let record = &mut self.record;
        if self.is_first_frame {
            ensure!(
                self.beads.last() < Some(&bead),
                InvalidInput,
                "the beads of frame {frame} are not in order"
            );
            self.beads.push(bead);
        }
        if self.beads.get(record.positions.len()) != Some(&bead) {
            return Err(other_beads(frame));
        }
        if record.positions.is_empty() {
            record.frame = frame;
            record.time =
                self.time.and_then(|(place, factor)| Some(number(Some(place))? * factor)).unwrap_or(0.0);
            record.info = self.info.iter().filter_map(|&(place, _)| number(Some(place))).collect();
        }
        for index in (0..self.info.len()).rev() {
            let (place, name) = &self.info[index];
            if number(Some(*place)).map(f64::to_bits) != Some(record.info[index].to_bits()) {
                ensure!(self.is_first_frame, InvalidInput, "{name:.40?} has several values in frame {frame}");
                self.info.remove(index);
                record.info.remove(index);
            }
        }
        let own_flags = match self.status.map(|place| &batch.columns[place].values) {
            Some(Values::Statuses(statuses)) => flags_of(statuses[row]),
            _ => 0,
        };
        let error_flags =
            number(self.error_flags).filter(|_| own_flags == 0).map_or(own_flags, |flags| flags as u32);
        record.positions.push(self.position.map(|place| number(place).unwrap_or(f64::NAN)));
        record.error_flags.push(error_flags);
        record.image_means.push(number(self.image_mean).unwrap_or(0.0));
        Ok(())
    }

    fn check_beads(&self) -> Result<()> {
        if self.record.positions.len() == self.beads.len() {
            Ok(())
        } else {
            Err(other_beads(self.record.frame))
        }
    }

    /// Warnings of what the records do not keep.
    fn losses(&self, batch: &RowBatch, also_kept: &[&str]) -> impl Iterator<Item = String> + use<> {
        let is_kept = |&(place, name): &(usize, &str)| {
            [name::FRAME, name::BEAD, name::STATUS].contains(&name)
                || also_kept.contains(&name)
                || self.position.contains(&Some(place))
                || self.time.is_some_and(|(time, _)| time == place)
                || self.info.iter().any(|&(info, _)| info == place)
        };
        let names = batch.columns.iter().map(|column| column.name.as_str()).enumerate();
        let lost: Vec<_> = names.filter(|column| !is_kept(column)).map(|(_, name)| name).collect();
        let columns =
            (!lost.is_empty()).then(|| format!("this format of qtrk's has no room for {}", lost.join(", ")));
        let is_renumbered = !self.beads.iter().copied().eq(0..self.beads.len() as u64);
        let beads = is_renumbered.then(|| "qtrk's formats number the beads from 0, in their order".into());
        columns.into_iter().chain(beads)
    }
}

fn other_beads(frame: u64) -> crate::Error {
    error!(InvalidInput, "frame {frame} has other beads than the first, which qtrk's formats cannot hold")
}
