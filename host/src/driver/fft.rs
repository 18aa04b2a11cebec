//! Fourier transforms as a driver sees them.

use crate::Result;

/// Values are f32, and complex ones are pairs of them. No transform is normalised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FftKind {
    /// Complex to complex in either direction, in place or not.
    Complex,
    /// Real to the `n / 2 + 1` first frequencies of the last axis. In place, each real row is padded to
    /// the length of a complex one.
    RealToComplex,
    /// The reverse. It overwrites its input.
    ComplexToReal,
}

/// `batch` packed transforms, one after the other.
#[derive(Clone, Debug)]
pub(crate) struct FftLayout {
    pub kind: FftKind,
    /// One to three lengths, slowest axis first.
    pub shape: Vec<u64>,
    pub batch: u64,
}

/// A planned transform.
pub(crate) trait FftEngine: Send {
    /// The device memory that `execute` needs as a work area.
    fn work_bytes(&self) -> u64;

    /// Queues the transform on the plan's stream. `inverse` counts for [`FftKind::Complex`] only.
    ///
    /// # Safety
    /// The three device addresses have the layout's sizes, and stay live until the stream has finished.
    unsafe fn execute(&mut self, input: u64, output: u64, work: u64, inverse: bool) -> Result<()>;
}
