//! Warnings that wait for the caller to ask.

use std::collections::VecDeque;
use std::ffi::c_char;
use std::sync::Mutex;

use beadvox::Warning;

use super::acquisition::acquisition_of;
use super::constants::{BEADVOX_NOT_READY, BEADVOX_OK};
use super::general::write_text;
use super::tracker::tracker_of;
use super::{BeadvoxHandle, outcome_code};
use crate::handles::lock;

/// A program that never asks must not fill the memory.
const MOST_WARNINGS: usize = 256;

#[derive(Default)]
pub(super) struct Inbox(Mutex<VecDeque<Warning>>);

impl Inbox {
    pub(super) fn add(&self, warning: Warning) {
        let mut warnings = lock(&self.0);
        if warnings.len() == MOST_WARNINGS {
            warnings.pop_front();
        }
        warnings.push_back(warning);
    }

    fn take_oldest(&self) -> Option<Warning> {
        lock(&self.0).pop_front()
    }
}

/// Takes the oldest warning of a tracker or an acquisition, such as that the CPU has taken over or a reference slips.
///
/// It returns BEADVOX_NOT_READY, and empty text, if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn beadvox_next_warning(
    tracker_or_acquisition: BeadvoxHandle,
    text: *mut c_char,
    size_bytes: u64,
) -> i32 {
    // SAFETY: `text` has `size_bytes`.
    let write = |message: &str| unsafe { write_text(message, text, size_bytes) };
    outcome_code(|| {
        write("")?;
        let oldest = match acquisition_of(tracker_or_acquisition) {
            Ok(live) => {
                live.acquisition.take_warnings().into_iter().for_each(|warning| live.warnings.add(warning));
                live.warnings.take_oldest()
            }
            Err(_) => tracker_of(tracker_or_acquisition)?.warnings.take_oldest(),
        };
        oldest.map_or(Ok(BEADVOX_NOT_READY), |warning| write(&warning.to_string()).map(|()| BEADVOX_OK))
    })
}
