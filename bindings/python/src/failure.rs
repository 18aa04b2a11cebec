//! beadvox's errors as Python's exceptions.

use beadvox::ErrorKind;
use pyo3::prelude::*;

pyo3::import_exception!(beadvox._errors, DeviceError);
pyo3::import_exception!(beadvox._errors, FileError);
pyo3::import_exception!(beadvox._errors, InputError);
pyo3::import_exception!(beadvox._errors, LimitError);
pyo3::import_exception!(beadvox._errors, MissingFileError);
pyo3::import_exception!(beadvox._errors, OutOfMemoryError);
pyo3::import_exception!(beadvox._errors, QueueFullError);

pub type Outcome<T = ()> = Result<T, Failure>;

/// An exception that has not been raised yet. Making one needs no GIL.
pub struct Failure(PyErr);

impl Failure {
    pub fn of_input(message: impl Into<String>) -> Self {
        Self(InputError::new_err(message.into()))
    }

    pub fn of_memory(message: String) -> Self {
        Self(OutOfMemoryError::new_err(message))
    }
}

impl From<beadvox::Error> for Failure {
    fn from(error: beadvox::Error) -> Self {
        let message = error.to_string();
        Self(match error.kind() {
            ErrorKind::DeviceUnavailable | ErrorKind::DeviceLost | ErrorKind::Driver => {
                DeviceError::new_err(message)
            }
            ErrorKind::OutOfMemory => OutOfMemoryError::new_err(message),
            ErrorKind::LimitExceeded => LimitError::new_err(message),
            ErrorKind::QueueFull => QueueFullError::new_err(message),
            _ if error.io_kind() == Some(std::io::ErrorKind::NotFound) => MissingFileError::new_err(message),
            ErrorKind::Io | ErrorKind::Malformed | ErrorKind::Truncated => FileError::new_err(message),
            _ => InputError::new_err(message),
        })
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

/// Returns an `InputError` with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::failure::Failure::of_input(format!($($message)+))),
        }
    };
}

pub(crate) use ensure;
