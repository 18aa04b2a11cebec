//! Results as the records of a NumPy structured array. `_rows.py` has its type.
//!
//! A record ends with its status and its reasons as text. Those fields are as wide as the longest text so far, since the
//! longest possible one would make a record ten times as large.

use std::collections::HashMap;
use std::ops::ControlFlow;

use beadvox::tracking::{Localization, Reasons, Status};
use pyo3::prelude::*;

use crate::array::NewArray;
use crate::failure::{Failure, Outcome};
use crate::interrupt::SignalWatch;

/// The frame, the bead, x, y and z, and four `f32`.
const NUMBER_WORDS: usize = 7;
/// NumPy stores four bytes for each character.
const CHARACTERS_PER_WORD: usize = 2;

#[pyclass]
pub struct Rows {
    words: Vec<u64>,
    expected_rows: usize,
    rois_per_frame: usize,
    next_frame: u64,
    next_roi: usize,
    /// The widths of the status and of the reasons.
    text_words: [usize; 2],
    /// Both fields, in those widths.
    texts: HashMap<(Status, Reasons), Vec<u64>>,
}

#[pymethods]
impl Rows {
    #[new]
    pub fn new(frames: usize, rois_per_frame: usize, first_frame: u64) -> Outcome<Self> {
        let expected_rows = frames.saturating_mul(rois_per_frame);
        let text_words = [1, 1];
        let words = room_for(expected_rows, text_words)?;
        let texts = HashMap::new();
        Ok(Self {
            words,
            expected_rows,
            rois_per_frame,
            next_frame: first_frame,
            next_roi: 0,
            text_words,
            texts,
        })
    }

    /// The records, and the characters of their status and reasons.
    fn take(&mut self) -> (NewArray, usize, usize) {
        let [status, reasons] = self.text_words.map(|words| words * CHARACTERS_PER_WORD);
        (std::mem::take(&mut self.words).into(), status, reasons)
    }
}

impl Rows {
    pub fn append(&mut self, found: &[Localization]) -> Outcome {
        for alike in found.chunk_by(|a, b| (a.status, a.reasons) == (b.status, b.reasons)) {
            let verdict = (alike[0].status, alike[0].reasons);
            if !self.texts.contains_key(&verdict) {
                self.learn(verdict)?;
            }
            let text = &self.texts[&verdict];
            for row in alike {
                self.words.extend_from_slice(&[
                    self.next_frame,
                    row.bead.into(),
                    row.x.to_bits(),
                    row.y.to_bits(),
                    row.z.to_bits(),
                    bytemuck::cast([row.quality, row.error_px]),
                    bytemuck::cast([row.error_z, row.z_mismatch]),
                ]);
                self.words.extend(text.iter().copied());
                self.next_roi += 1;
                if self.next_roi == self.rois_per_frame {
                    self.next_roi = 0;
                    self.next_frame += 1;
                }
            }
        }
        Ok(())
    }

    /// Takes a tracker's results part by part, and stops it on Ctrl-C.
    pub fn sink(&mut self) -> impl FnMut(&[Localization]) -> ControlFlow<Failure> {
        let mut signals = SignalWatch::new();
        move |found| match self.append(found) {
            Ok(()) => signals.look().map_break(Failure::from),
            Err(failure) => ControlFlow::Break(failure),
        }
    }

    fn learn(&mut self, verdict: (Status, Reasons)) -> Outcome {
        let texts = [verdict.0.to_string(), verdict.1.to_string()];
        let needed =
            [0, 1].map(|field| self.text_words[field].max(texts[field].len().div_ceil(CHARACTERS_PER_WORD)));
        if needed != self.text_words {
            self.widen(needed)?;
        }
        let padded = |(text, words): (&String, usize)| {
            let characters = text.chars().map(u32::from).chain(std::iter::repeat(0));
            characters.take(words * CHARACTERS_PER_WORD).collect::<Vec<u32>>()
        };
        let characters: Vec<u32> = texts.iter().zip(needed).flat_map(padded).collect();
        self.texts.insert(verdict, bytemuck::pod_collect_to_vec(&characters));
        Ok(())
    }

    fn widen(&mut self, text_words: [usize; 2]) -> Outcome {
        let mut wider = room_for(self.expected_rows, text_words)?;
        let [status_words, reason_words] = self.text_words;
        for record in self.words.chunks_exact(NUMBER_WORDS + status_words + reason_words) {
            let (up_to_reasons, reasons) = record.split_at(NUMBER_WORDS + status_words);
            wider.extend_from_slice(up_to_reasons);
            wider.resize(wider.len() + text_words[0] - status_words, 0);
            wider.extend_from_slice(reasons);
            wider.resize(wider.len() + text_words[1] - reason_words, 0);
        }
        self.words = wider;
        self.text_words = text_words;
        self.texts.clear();
        Ok(())
    }
}

fn room_for(rows: usize, [status_words, reason_words]: [usize; 2]) -> Outcome<Vec<u64>> {
    let mut words = Vec::new();
    (words.try_reserve_exact(rows.saturating_mul(NUMBER_WORDS + status_words + reason_words)))
        .map_err(|_| Failure::of_memory(format!("there is no memory for {rows} rows of results")))?;
    Ok(words)
}
