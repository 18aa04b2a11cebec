//! Results as the records of a NumPy structured array. `rows.py` has its type.

use std::ops::ControlFlow;

use beadvox::for_bindings::on_threads;
use beadvox::tracking::Localization;
use pyo3::prelude::*;

use crate::array::Array;
use crate::failure::{Failure, Outcome, ensure};

/// Room for all the problems that one row can have.
pub const STATUS_CHARACTERS: usize = 68;
/// Room for any two reasons, and for most sets of three.
pub const REASON_CHARACTERS: usize = 36;
/// The frame, the bead, x, y and z, and four `f32`.
const NUMBER_WORDS: usize = 7;
/// NumPy stores four bytes for each character.
const TEXT_WORDS: usize = (STATUS_CHARACTERS + REASON_CHARACTERS) / 2;
/// A thread writes so many records at a time. One thread alone would not keep up with a GPU.
const RECORDS_PER_ITEM: usize = 1024;
/// The words in a page of memory, and in a large page.
const PAGE_WORDS: usize = 512;
const LARGE_PAGE_WORDS: usize = 512 * PAGE_WORDS;
const LARGE_PAGES_AHEAD: usize = 32;

/// An array that is being filled. Each record may end with further `f64`.
#[pyclass]
pub struct Rows {
    /// Nothing else has it until it is taken.
    words: Option<Array>,
    record_words: usize,
    rois_per_frame: usize,
    first_frame: u64,
    /// Setting it back has the later rows written again.
    pub written: usize,
    /// The words before this have been touched.
    touched_words: usize,
}

#[pymethods]
impl Rows {
    #[new]
    pub fn new(py: Python, frames: usize, rois_per_frame: usize, first_frame: u64) -> Outcome<Self> {
        let rows = Self::with_further_values(py, frames.saturating_mul(rois_per_frame), 0)?;
        Ok(Self { rois_per_frame, first_frame, ..rows })
    }

    /// The records, as bytes.
    pub fn take(&mut self, py: Python) -> Outcome<Py<PyAny>> {
        let words = self.words.take().ok_or_else(already_taken)?;
        ensure!(words.shape == [self.written * self.record_words], "some rows have not been written");
        Ok(words.to_python(py))
    }
}

impl Rows {
    /// For [`append_frame`](Self::append_frame).
    pub fn with_further_values(py: Python, rows: usize, further_values: usize) -> Outcome<Self> {
        let record_words = NUMBER_WORDS + TEXT_WORDS + further_values;
        let words = Some(Array::empty::<u64>(py, &[rows.saturating_mul(record_words)])?);
        Ok(Self { words, record_words, rois_per_frame: 1, first_frame: 0, written: 0, touched_words: 0 })
    }

    /// Adds the next rows of frames that follow each other and have the same ROIs.
    pub fn append(&mut self, device: &beadvox::Device, found: &[Localization]) -> Outcome {
        let Self { record_words, rois_per_frame, first_frame, written, .. } = *self;
        self.touch_ahead(device, (written + found.len()) * record_words)?;
        let records = self.next_records(found.len())?.chunks_mut(RECORDS_PER_ITEM * record_words);
        on_threads(
            device,
            records.zip(found.chunks(RECORDS_PER_ITEM)).enumerate(),
            |(item, (records, rows))| {
                let indices = written + item * RECORDS_PER_ITEM..;
                for ((record, row), index) in records.chunks_exact_mut(record_words).zip(rows).zip(indices) {
                    write_record(record, first_frame + (index / rois_per_frame) as u64, row);
                }
            },
        );
        Ok(())
    }

    /// Adds the rows of one frame, each with the further values that `further` gives it.
    pub fn append_frame<I: Iterator<Item = f64>>(
        &mut self,
        frame: u64,
        rows: &[Localization],
        further: impl Fn(&Localization) -> I,
    ) -> Outcome {
        let record_words = self.record_words;
        for (record, row) in self.next_records(rows.len())?.chunks_exact_mut(record_words).zip(rows) {
            write_record(record, frame, row);
            let places = record[NUMBER_WORDS + TEXT_WORDS..].iter_mut();
            places.zip(further(row)).for_each(|(word, value)| *word = value.to_bits());
        }
        Ok(())
    }

    /// Takes a tracker's results part by part.
    pub fn sink(&mut self, device: beadvox::Device) -> impl FnMut(&[Localization]) -> ControlFlow<Failure> {
        move |found| match self.append(&device, found) {
            Ok(()) => ControlFlow::Continue(()),
            Err(failure) => ControlFlow::Break(failure),
        }
    }

    /// The system clears a page when it is first touched. One page at a time, that would be slower than a GPU tracks.
    fn touch_ahead(&mut self, device: &beadvox::Device, needed_words: usize) -> Outcome {
        let first = self.touched_words.max(self.written * self.record_words);
        if needed_words > first {
            self.touched_words = needed_words + LARGE_PAGES_AHEAD * LARGE_PAGE_WORDS;
            let end = self.touched_words.min(self.words()?.len());
            let ahead = self.words()?.get_mut(first..end).filter(|ahead| ahead.len() > LARGE_PAGE_WORDS);
            if let Some(ahead) = ahead {
                on_threads(device, ahead.chunks_mut(LARGE_PAGE_WORDS), |large_page| {
                    large_page.iter_mut().step_by(PAGE_WORDS).for_each(|word| *word = 0);
                });
            }
        }
        Ok(())
    }

    fn words(&mut self) -> Outcome<&mut [u64]> {
        // SAFETY: the array is new, and Python gets it only from `take`, after which we no longer have it.
        unsafe { self.words.as_mut().ok_or_else(already_taken)?.values_mut::<u64>() }
    }

    fn next_records(&mut self, count: usize) -> Outcome<&mut [u64]> {
        let places = self.written * self.record_words..(self.written + count) * self.record_words;
        self.written += count;
        self.words()?
            .get_mut(places)
            .ok_or_else(|| Failure::of_input("there are more rows than were expected"))
    }
}

fn already_taken() -> Failure {
    Failure::of_input("the rows have been taken")
}

fn write_record(record: &mut [u64], frame: u64, row: &Localization) {
    let (numbers, texts) = record[..NUMBER_WORDS + TEXT_WORDS].split_at_mut(NUMBER_WORDS);
    numbers.copy_from_slice(&[
        frame,
        row.bead.into(),
        row.x.to_bits(),
        row.y.to_bits(),
        row.z.to_bits(),
        bytemuck::cast([row.quality, row.error_px]),
        bytemuck::cast([row.error_z, row.z_mismatch]),
    ]);
    texts.fill(0);
    let (status, reasons) = bytemuck::cast_slice_mut(texts).split_at_mut(STATUS_CHARACTERS);
    if row.status.is_ok() && row.reasons.is_empty() {
        write_names(status, "ok");
    } else {
        write_names(status, &row.status.to_string());
        write_names(reasons, &row.reasons.to_string());
    }
}

/// Of names that are joined by `+`, it writes as many as fit whole.
fn write_names(field: &mut [u32], names: &str) {
    let fitting =
        if names.len() <= field.len() { names.len() } else { names[..=field.len()].rfind('+').unwrap_or(0) };
    field.iter_mut().zip(names[..fitting].bytes()).for_each(|(to, character)| *to = character.into());
}
