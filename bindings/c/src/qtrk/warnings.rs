//! What a tracker has to tell through `QTrkGetWarnings`.

use std::sync::Mutex;

use crate::handles::lock;

/// A program that never asks must not fill the memory.
const MOST_WARNINGS: usize = 32;

#[derive(Default)]
pub struct Warnings(Mutex<Vec<String>>);

impl Warnings {
    pub fn add(&self, warning: impl Into<String>) {
        let (warning, mut warnings) = (warning.into(), lock(&self.0));
        if !warnings.contains(&warning) {
            warnings.insert(0, warning);
            warnings.truncate(MOST_WARNINGS);
        }
    }

    /// A line for each of `standing`, and then for each warning, the newest first. The warnings are forgotten if the
    /// text and its final zero fit in `room_bytes`.
    pub fn report(&self, mut standing: Vec<String>, room_bytes: usize) -> String {
        let mut warnings = lock(&self.0);
        let others: Vec<_> = warnings.iter().filter(|warning| !standing.contains(warning)).cloned().collect();
        standing.extend(others);
        let text = standing.join("\n");
        if text.len() < room_bytes {
            warnings.clear();
        }
        text
    }
}
