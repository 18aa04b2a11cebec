//! The one error type of the library.

use std::fmt;

/// The result of every fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of an [`Error`], for callers that react to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting is impossible, alone or together with another.
    InvalidSetting,
    /// The data cannot be processed, for instance because it holds NaN.
    InvalidInput,
    /// Lengths, shapes, types or devices that must agree do not.
    Mismatch,
    /// A size lies beyond a documented limit or the caller's budget.
    LimitExceeded,
    /// The request is valid, but this build, device or format cannot serve it.
    Unsupported,
    /// The requested device, its driver or cuFFT is absent or taken.
    DeviceUnavailable,
    /// Host, pinned or device memory ran out. The library goes on working.
    OutOfMemory,
    /// The GPU's context is lost. Every later call on that device fails in the same way.
    DeviceLost,
    /// Any other failure of the driver or cuFFT. See [`Error::driver_code`].
    Driver,
    /// Every slot of a pipeline is in use. Collect a result first.
    QueueFull,
    /// The operating system failed to read or write a file.
    Io,
    /// A file breaks the rules of its format.
    Malformed,
    /// A file ends before the data that its header promises.
    Truncated,
    /// The caller has asked for the work to stop.
    Interrupted,
    /// One of your [portable kernels](crate::portable) has panicked. The device goes on working.
    KernelPanic,
}

/// A failure, with its [kind](Error::kind) and a message that names the cause.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

/// What the caller could have said to avoid an error. The program names its option for each.
#[cfg(feature = "io")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lacking {
    RoiSize,
    Rois,
    PixelSize,
    RawLayout,
    TableBead,
    StageUnit,
}

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    driver_code: Option<i32>,
    io_kind: Option<std::io::ErrorKind>,
    #[cfg(feature = "io")]
    lacking: Option<Lacking>,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            driver_code: None,
            io_kind: None,
            #[cfg(feature = "io")]
            lacking: None,
        }))
    }

    #[cfg(feature = "io")]
    pub(crate) fn for_lack_of(mut self, lacking: Lacking) -> Self {
        self.0.lacking = Some(lacking);
        self
    }

    #[cfg(feature = "cli")]
    pub(crate) fn lacking(&self) -> Option<Lacking> {
        self.0.lacking
    }

    /// Puts what follows from the failure after the message.
    #[cfg(feature = "io")]
    pub(crate) fn with_consequence(mut self, consequence: impl fmt::Display) -> Self {
        self.0.message = format!("{}; {consequence}", self.0.message);
        self
    }

    /// Puts `context` (a path, or what was being done) before the message.
    pub(crate) fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn with_driver_code(mut self, code: i32) -> Self {
        self.0.driver_code = Some(code);
        self
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The `CUresult` or `cufftResult` behind the failure, if there is one.
    pub fn driver_code(&self) -> Option<i32> {
        self.0.driver_code
    }

    /// The class of the operating system's error behind the failure, if there is one.
    pub fn io_kind(&self) -> Option<std::io::ErrorKind> {
        self.0.io_kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        let kind = match cause.kind() {
            std::io::ErrorKind::UnexpectedEof => ErrorKind::Truncated,
            std::io::ErrorKind::OutOfMemory => ErrorKind::OutOfMemory,
            _ => ErrorKind::Io,
        };
        let mut error = Self::new(kind, cause.to_string());
        error.0.io_kind = Some(cause.kind());
        error
    }
}

/// Builds an [`Error`] of the named kind with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an [`Error`] of the named kind unless the condition holds. A comparison with NaN does not hold.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::error::error!($kind, $($message)+)),
        }
    };
}

pub(crate) use {ensure, error};
