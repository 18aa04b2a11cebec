//! The numbers of the C API, which never change.

use beadvox::tracking::Status;

/// The call has done its work.
pub const BEADVOX_OK: i32 = 0;
/// No error: there is no result, room or warning yet.
pub const BEADVOX_NOT_READY: i32 = 1;
/// A pointer is null.
pub const BEADVOX_ERROR_NULL_POINTER: i32 = -1;
/// A handle was never given out, has been freed, or is of another kind.
pub const BEADVOX_ERROR_BAD_HANDLE: i32 = -2;
/// Lengths or shapes that must agree do not.
pub const BEADVOX_ERROR_WRONG_SIZE: i32 = -3;
/// A setting is unknown or impossible.
pub const BEADVOX_ERROR_INVALID_SETTING: i32 = -4;
/// The data cannot be processed.
pub const BEADVOX_ERROR_INVALID_INPUT: i32 = -5;
/// A size lies beyond a documented limit.
pub const BEADVOX_ERROR_LIMIT_EXCEEDED: i32 = -6;
/// This device or format cannot serve the request.
pub const BEADVOX_ERROR_UNSUPPORTED: i32 = -7;
/// The device that was named, its driver or cuFFT is absent.
pub const BEADVOX_ERROR_DEVICE_UNAVAILABLE: i32 = -8;
/// The GPU or its driver has failed. A tracker on the CPU can go on.
pub const BEADVOX_ERROR_DEVICE_FAILED: i32 = -9;
/// Host or device memory ran out.
pub const BEADVOX_ERROR_OUT_OF_MEMORY: i32 = -10;
/// Every slot of a pipeline is in use, or an acquisition's buffer is full.
pub const BEADVOX_ERROR_QUEUE_FULL: i32 = -11;
/// A file cannot be read or written, or is damaged.
pub const BEADVOX_ERROR_FILE: i32 = -12;
/// A fault in beadvox itself.
pub const BEADVOX_ERROR_INTERNAL: i32 = -13;

/// Pixels of one byte.
pub const BEADVOX_PIXELS_U8: i32 = 0;
/// Pixels of two bytes, the low one first.
pub const BEADVOX_PIXELS_U16: i32 = 1;
/// Pixels that are 32-bit floats.
pub const BEADVOX_PIXELS_F32: i32 = 2;
/// GenICam's two 12-bit pixels in three bytes.
pub const BEADVOX_PIXELS_MONO12P: i32 = 3;
/// GigE Vision's two 12-bit pixels in three bytes.
pub const BEADVOX_PIXELS_MONO12_PACKED: i32 = 4;

/// The integers that describe a ROI: its first column, its first row, and its bead, which picks the Z table.
pub const BEADVOX_ROI_COLUMNS: i32 = 3;

/// The doubles in a row of results. A value that is not known is NaN.
pub const BEADVOX_COLUMNS: i32 = 10;
/// Pixels to the right of the centre of the frame's first pixel.
pub const BEADVOX_COLUMN_X: i32 = 0;
/// Pixels below it.
pub const BEADVOX_COLUMN_Y: i32 = 1;
/// In the unit of the Z table's stage positions.
pub const BEADVOX_COLUMN_Z: i32 = 2;
/// 0 if the position can be trusted, or else a sum of BEADVOX_STATUS values.
pub const BEADVOX_COLUMN_STATUS: i32 = 3;
/// Why the bead is lost or a poor match, for beadvox_status_text.
pub const BEADVOX_COLUMN_REASONS: i32 = 4;
/// The bead of the ROI.
pub const BEADVOX_COLUMN_BEAD: i32 = 5;
/// From 0 to 1: the share of the pattern that is round.
pub const BEADVOX_COLUMN_QUALITY: i32 = 6;
/// An estimate of the standard error of x and of y.
pub const BEADVOX_COLUMN_ERROR_PX: i32 = 7;
/// An estimate of the standard error of z.
pub const BEADVOX_COLUMN_ERROR_Z: i32 = 8;
/// The share of the pattern that the Z table does not explain.
pub const BEADVOX_COLUMN_Z_MISMATCH: i32 = 9;

macro_rules! are_the_librarys {
    ($($ours:ident = $theirs:ident),+) => { $(const _: () = assert!($ours == Status::$theirs.bits());)+ };
}

/// The ROI holds no round pattern.
pub const BEADVOX_STATUS_LOST: u32 = 1;
/// A pixel is NaN or infinite, or lacks its calibration.
pub const BEADVOX_STATUS_INVALID_PIXELS: u32 = 2;
/// The iterations ended short of the bead.
pub const BEADVOX_STATUS_NOT_CONVERGED: u32 = 4;
/// The bead is near the edge of its ROI.
pub const BEADVOX_STATUS_NEAR_EDGE: u32 = 8;
/// More than 0.5% of the pixels are saturated.
pub const BEADVOX_STATUS_SATURATED: u32 = 16;
/// x and y may be wrong by more than their tolerance.
pub const BEADVOX_STATUS_POOR_MATCH: u32 = 32;
/// z lies beyond the bead's table, or the bead has none.
pub const BEADVOX_STATUS_Z_OUTSIDE_TABLE: u32 = 64;
/// z may be wrong by more than its tolerance.
pub const BEADVOX_STATUS_POOR_Z: u32 = 128;

are_the_librarys!(
    BEADVOX_STATUS_LOST = LOST,
    BEADVOX_STATUS_INVALID_PIXELS = INVALID_PIXELS,
    BEADVOX_STATUS_NOT_CONVERGED = NOT_CONVERGED,
    BEADVOX_STATUS_NEAR_EDGE = NEAR_EDGE,
    BEADVOX_STATUS_SATURATED = SATURATED,
    BEADVOX_STATUS_POOR_MATCH = POOR_MATCH,
    BEADVOX_STATUS_Z_OUTSIDE_TABLE = Z_OUTSIDE_TABLE,
    BEADVOX_STATUS_POOR_Z = POOR_Z
);
