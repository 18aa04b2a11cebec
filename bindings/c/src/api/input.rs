//! The caller's frames, ROIs and text, as the library takes them.

use std::ffi::{c_char, c_void};
use std::path::PathBuf;
use std::str::FromStr;

use beadvox::tracking::{FrameLayout, Frames, PixelFormat, Roi};
use beadvox::{DeviceChoice, DeviceChooser};

use super::constants::*;
use crate::failure::{Outcome, ensure, failure};
use crate::pointers::{self, count};

pub(super) fn pixel_format(format: i32) -> Outcome<PixelFormat> {
    Ok(match format {
        BEADVOX_PIXELS_U8 => PixelFormat::U8,
        BEADVOX_PIXELS_U16 => PixelFormat::U16,
        BEADVOX_PIXELS_F32 => PixelFormat::F32,
        BEADVOX_PIXELS_MONO12P => PixelFormat::Mono12p,
        BEADVOX_PIXELS_MONO12_PACKED => PixelFormat::Mono12Packed,
        _ => return Err(failure!(BEADVOX_ERROR_INVALID_SETTING, "{format} is not a pixel format")),
    })
}

pub(super) fn layout(format: i32, width: i32, height: i32, row_stride_bytes: i32) -> Outcome<FrameLayout> {
    let packed = FrameLayout::new(pixel_format(format)?, count("width", width)?, count("height", height)?)?;
    match count("row_stride_bytes", row_stride_bytes)? {
        0 => Ok(packed),
        stride_bytes => Ok(packed.with_row_stride_bytes(stride_bytes)?),
    }
}

/// # Safety
/// `pixels` is null or has `size_bytes`, which stay as they are for `'a`.
pub(super) unsafe fn frames<'a>(
    layout: FrameLayout,
    pixels: *const c_void,
    size_bytes: u64,
) -> Outcome<Frames<'a>> {
    // SAFETY: the caller vouches for the bytes.
    let bytes = unsafe { pointers::borrow("pixels", pixels.cast(), count("size_bytes", size_bytes)?) }?;
    Ok(Frames::from_bytes(layout, bytes)?)
}

/// # Safety
/// `rois` is null or has `rois_length` integers.
pub(super) unsafe fn rois(rois: *const i32, rois_length: u64) -> Outcome<Vec<Roi>> {
    // SAFETY: the caller vouches for the integers.
    let values = unsafe { pointers::read_all("rois", rois, count("rois_length", rois_length)?) }?;
    let (rows, rest) = values.as_chunks::<{ BEADVOX_ROI_COLUMNS as usize }>();
    ensure!(
        rest.is_empty(),
        BEADVOX_ERROR_WRONG_SIZE,
        "rois has {rois_length} integers, but each ROI has three: left, top and bead"
    );
    let roi = |&[left, top, bead]: &[i32; 3]| {
        ensure!(bead >= 0, BEADVOX_ERROR_INVALID_INPUT, "a ROI's bead cannot be {bead}");
        Ok(Roi::new(left, top).with_bead(bead as u32))
    };
    rows.iter().map(roi).collect()
}

/// # Safety
/// `text` is null or ends in a zero.
pub(super) unsafe fn text(name: &str, text: *const c_char) -> Outcome<String> {
    // SAFETY: the caller vouches for the text.
    Ok(String::from_utf8_lossy(&unsafe { pointers::text_bytes(name, text) }?).into_owned())
}

/// # Safety
/// `path` is null or ends in a zero.
pub(super) unsafe fn path(path: *const c_char) -> Outcome<PathBuf> {
    // SAFETY: the caller vouches for the text.
    Ok(crate::platform::path_from(&unsafe { pointers::text_bytes("path", path) }?))
}

/// A path, or `None` for empty text.
///
/// # Safety
/// `text` is null or ends in a zero.
pub(super) unsafe fn optional_path(text: *const c_char) -> Outcome<Option<PathBuf>> {
    // SAFETY: the caller vouches for the text.
    Ok(Some(unsafe { path(text) }?).filter(|path| !path.as_os_str().is_empty()))
}

/// The name and the value of each setting in text such as "a=1; b=2".
pub(super) fn settings(text: &str) -> impl Iterator<Item = Outcome<(&str, &str)>> {
    text.split([';', '\n']).map(str::trim).filter(|change| !change.is_empty()).map(|change| {
        let malformed =
            || failure!(BEADVOX_ERROR_INVALID_SETTING, "the setting `{change}` is not name=value");
        change.split_once('=').map(|(name, value)| (name.trim(), value.trim())).ok_or_else(malformed)
    })
}

/// The value of a setting that is a number.
pub(super) fn number<N: FromStr>(name: &str, value: &str) -> Outcome<N> {
    value.trim().parse().map_err(|_| failure!(BEADVOX_ERROR_INVALID_SETTING, "{name} cannot be `{value}`"))
}

/// Empty text means `auto`.
pub(super) fn chooser(device: &str) -> Outcome<DeviceChooser> {
    Ok(DeviceChooser::new(if device.trim().is_empty() { DeviceChoice::Auto } else { device.parse()? })?)
}
