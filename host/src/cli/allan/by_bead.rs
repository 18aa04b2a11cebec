//! Rows sorted by bead. What exceeds a fixed amount of memory waits in a file that has no name.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use beadvox::tracking::RowUse;

use super::clock::Pauses;

/// All beads together keep so many words in memory.
const HELD_WORDS: usize = 1 << 20;
const WORD_BYTES: usize = size_of::<u64>();

/// A stretch of the file with rows of one bead. Its last two words are the bead's stretch before it.
#[derive(Clone, Copy, Default)]
struct Stretch {
    offset_bytes: u64,
    /// 0 if there is none.
    words: u64,
}

#[derive(Default)]
pub struct Bead {
    /// The latest row, which may still be taken back: its frame, a bit for each axis that counts, and the bits of its values.
    last_row: Vec<u64>,
    /// The rows before that, since the last stretch.
    held: Vec<u64>,
    last_stretch: Stretch,
    /// The part of the trace from which the latest row came.
    pub part: Option<usize>,
    rows: usize,
}

impl Bead {
    pub fn last_frame(&self) -> Option<u64> {
        self.last_row.first().copied()
    }

    pub fn take_back_last_row(&mut self) {
        self.last_row.clear();
        self.rows -= 1;
    }
}

pub struct RowsByBead {
    beads: BTreeMap<u32, Bead>,
    /// Every row has so many.
    values_per_row: usize,
    held_words: usize,
    folder: PathBuf,
    file: Option<File>,
}

impl RowsByBead {
    /// The file will be in `folder`.
    pub fn new(folder: PathBuf) -> Self {
        Self { beads: BTreeMap::new(), values_per_row: 0, held_words: 0, folder, file: None }
    }

    pub fn bead(&mut self, bead: u32) -> &mut Bead {
        self.beads.entry(bead).or_default()
    }

    pub fn push(&mut self, bead: u32, frame: u64, counts: [bool; 3], values: &[f64]) -> io::Result<()> {
        let Bead { last_row, held, rows, .. } = self.bead(bead);
        *rows += 1;
        held.append(last_row);
        let counting_axes = (0..).zip(counts).map(|(axis, counts)| u64::from(counts) << axis).sum();
        last_row.extend([frame, counting_axes].into_iter().chain(values.iter().map(|value| value.to_bits())));
        self.values_per_row = values.len();
        self.held_words += 2 + values.len();
        if self.held_words < HELD_WORDS {
            return Ok(());
        }
        self.spill().map_err(|cause| {
            io::Error::other(format!(
                "cannot sort the rows in a temporary file in {}: {cause}",
                self.folder.display()
            ))
        })
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile_in(&self.folder)?),
        };
        let mut offset_bytes = file.stream_position()?;
        let mut file = BufWriter::with_capacity(1 << 20, file);
        for bead in self.beads.values_mut().filter(|bead| !bead.held.is_empty()) {
            let mut words = std::mem::take(&mut bead.held);
            words.extend([bead.last_stretch.offset_bytes, bead.last_stretch.words]);
            file.write_all(bytemuck::cast_slice(&words))?;
            bead.last_stretch = Stretch { offset_bytes, words: words.len() as u64 };
            offset_bytes += (words.len() * WORD_BYTES) as u64;
        }
        self.held_words = 0;
        file.flush()
    }

    /// The rows of the bead that has most.
    pub fn most_rows(&self) -> usize {
        self.beads.values().map(|bead| bead.rows).max().unwrap_or(0)
    }

    pub fn beads(&self) -> impl Iterator<Item = u32> {
        self.beads.keys().copied()
    }

    /// Its frames are counted through the pauses, which so become gaps.
    pub fn rows_of(&self, bead: u32, pauses: &Pauses) -> io::Result<Rows> {
        let bead = &self.beads[&bead];
        let mut stretches = vec![bead.last_row.clone(), bead.held.clone()];
        let mut stretch = bead.last_stretch;
        while let Some(mut file) = self.file.as_ref().filter(|_| stretch.words > 0) {
            let mut words = vec![0_u64; stretch.words as usize];
            file.seek(SeekFrom::Start(stretch.offset_bytes))?;
            file.read_exact(bytemuck::cast_slice_mut(&mut words))?;
            let link = words.split_off(words.len() - 2);
            stretch = Stretch { offset_bytes: link[0], words: link[1] };
            stretches.push(words);
        }
        stretches.reverse();
        let row_words = 2 + self.values_per_row;
        for frame in stretches.iter_mut().flat_map(|words| words.iter_mut().step_by(row_words)) {
            *frame = pauses.counted_through(*frame);
        }
        Ok(Rows { stretches, row_words })
    }
}

/// All rows of one bead.
pub struct Rows {
    stretches: Vec<Vec<u64>>,
    row_words: usize,
}

impl Rows {
    /// Each frame with the value at `place` in its row, and whether that counts.
    fn all(&self, place: usize) -> impl Iterator<Item = (u64, f64, bool)> {
        let rows = self.stretches.iter().flat_map(|words| words.chunks_exact(self.row_words));
        rows.map(move |row| (row[0], f64::from_bits(row[2 + place]), row[1] >> (place % 3) & 1 == 1))
    }

    /// Likewise, with NaN for the values that do not count.
    pub fn series(&self, place: usize) -> impl Iterator<Item = (u64, f64)> {
        self.all(place).map(|(frame, value, counts)| (frame, if counts { value } else { f64::NAN }))
    }

    pub fn row_use(&self, axis: usize) -> RowUse {
        RowUse::of(self.all(axis).map(|(_, value, counts)| (value, counts)))
    }
}
