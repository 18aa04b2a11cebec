//! How many rows of a run have each status and each reason, and what to do about them.

use std::cmp::Reverse;

use beadvox::tracking::{Localization, Reasons, Status};

use crate::cli::console::note;

/// A reason gets advice if it is among so many of the commonest, and at least this share of the rows have it.
const ADVISED_REASONS: usize = 2;
const ADVISED_SHARE: f64 = 0.001;

pub struct Tally {
    statuses: Vec<(Status, usize)>,
    reasons: Vec<(Reasons, usize)>,
}

fn count<Kind: PartialEq>(counts: &mut Vec<(Kind, usize)>, kind: Kind) {
    match counts.iter_mut().find(|(counted, _)| *counted == kind) {
        Some((_, count)) => *count += 1,
        None => counts.push((kind, 1)),
    }
}

/// Sorts the commonest first, and lists them.
fn ranked<Kind: std::fmt::Display>(counts: &mut [(Kind, usize)]) -> String {
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect::<Vec<_>>().join(", ")
}

impl Tally {
    pub fn new() -> Self {
        Self { statuses: vec![(Status::OK, 0)], reasons: Vec::new() }
    }

    pub fn add(&mut self, rows: &[Localization]) {
        for row in rows {
            count(&mut self.statuses, row.status);
            if !row.status.is_ok() {
                row.reasons.each().for_each(|reason| count(&mut self.reasons, reason));
            }
        }
    }

    pub fn report(mut self) {
        note(format_args!("Rows: {}.", ranked(&mut self.statuses)));
        if self.statuses[0].0.has(Status::SATURATED) {
            note("If the beads are overexposed on purpose, add --set saturation_level=inf.");
        }
        if self.reasons.is_empty() {
            return;
        }
        note(format_args!("Reasons: {}.", ranked(&mut self.reasons)));
        let rows: usize = self.statuses.iter().map(|(_, count)| count).sum();
        for (reason, count) in self.reasons.into_iter().take(ADVISED_REASONS) {
            if count as f64 >= ADVISED_SHARE * rows as f64 {
                note(format_args!("For {reason}: {}.", reason.advice()));
            }
        }
    }
}
