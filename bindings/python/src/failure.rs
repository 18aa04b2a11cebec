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
pub enum Failure {
    Library(beadvox::Error),
    Python(PyErr),
}

impl Failure {
    pub fn of_input(message: impl Into<String>) -> Self {
        Self::Python(InputError::new_err(message.into()))
    }

    /// Brings an error of the library to the outside, where its rule for going on with the CPU sees it.
    pub fn library_outside<T>(outcome: Outcome<T>) -> beadvox::Result<Outcome<T>> {
        match outcome {
            Err(Self::Library(error)) => Err(error),
            other => Ok(other),
        }
    }
}

impl From<beadvox::Error> for Failure {
    fn from(error: beadvox::Error) -> Self {
        Self::Library(error)
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        let error = match failure {
            Failure::Library(error) => error,
            Failure::Python(raised) => return raised,
        };
        let message = error.to_string();
        match error.kind() {
            ErrorKind::DeviceUnavailable | ErrorKind::DeviceLost | ErrorKind::Driver => {
                DeviceError::new_err(message)
            }
            ErrorKind::OutOfMemory => OutOfMemoryError::new_err(message),
            ErrorKind::LimitExceeded => LimitError::new_err(message),
            ErrorKind::QueueFull => QueueFullError::new_err(message),
            _ if error.io_kind() == Some(std::io::ErrorKind::NotFound) => MissingFileError::new_err(message),
            ErrorKind::Io | ErrorKind::Malformed | ErrorKind::Truncated => FileError::new_err(message),
            _ => InputError::new_err(message),
        }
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
