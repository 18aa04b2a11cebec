//! Failures on their way to the caller. No panic gets past [`caught`].

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use beadvox::ErrorKind;

use crate::api::constants::*;

pub type Outcome<T = ()> = Result<T, Failure>;

pub struct Failure {
    /// One of the header's `BEADVOX_ERROR_` codes.
    pub code: i32,
    pub message: String,
}

impl From<beadvox::Error> for Failure {
    fn from(error: beadvox::Error) -> Self {
        let code = match error.kind() {
            ErrorKind::InvalidSetting => BEADVOX_ERROR_INVALID_SETTING,
            ErrorKind::InvalidInput => BEADVOX_ERROR_INVALID_INPUT,
            ErrorKind::Mismatch => BEADVOX_ERROR_WRONG_SIZE,
            ErrorKind::LimitExceeded => BEADVOX_ERROR_LIMIT_EXCEEDED,
            ErrorKind::Unsupported => BEADVOX_ERROR_UNSUPPORTED,
            ErrorKind::DeviceUnavailable => BEADVOX_ERROR_DEVICE_UNAVAILABLE,
            ErrorKind::OutOfMemory => BEADVOX_ERROR_OUT_OF_MEMORY,
            ErrorKind::DeviceLost | ErrorKind::Driver => BEADVOX_ERROR_DEVICE_FAILED,
            ErrorKind::QueueFull => BEADVOX_ERROR_QUEUE_FULL,
            ErrorKind::Io | ErrorKind::Malformed | ErrorKind::Truncated => BEADVOX_ERROR_FILE,
            _ => BEADVOX_ERROR_INTERNAL,
        };
        Self { code, message: error.to_string() }
    }
}

/// A [`Failure`] with this code and a formatted message.
macro_rules! failure {
    ($code:ident, $($message:tt)+) => {
        $crate::failure::Failure { code: $crate::api::constants::$code, message: format!($($message)+) }
    };
}

/// Returns a [`Failure`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($failure:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::failure::failure!($($failure)+)),
        }
    };
}

pub(crate) use {ensure, failure};

thread_local! {
    static LAST_MESSAGE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// The message of this thread's last failure.
pub fn last_message() -> String {
    LAST_MESSAGE.try_with(|message| message.borrow().clone()).unwrap_or_default()
}

/// Runs `work`, turns a panic into a failure, and keeps a failure's message for this thread.
pub fn caught<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(failure!(BEADVOX_ERROR_INTERNAL, "a fault in beadvox: {}", text.unwrap_or("no message")))
    });
    // The message is gone while the thread ends, when a destructor of the host program may still call.
    outcome
        .inspect_err(|failure| _ = LAST_MESSAGE.try_with(|message| message.replace(failure.message.clone())))
}
