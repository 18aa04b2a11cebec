//! Writes a stack as ImageJ does: uncompressed, with the planes in one run. Above 4 GiB it is a BigTIFF.

use std::fmt::Write as _;

use super::directory::{DirectoryWriter, Value, tag};
use super::page::sample_entries;
use crate::Result;
use crate::error::error;
use crate::io::LengthUnit;
use crate::io::images::FileLayout;
use crate::io::sample::ByteOrder;
use crate::volume::Placement;

/// In ImageJ's description, our own mark for slices that are separate images.
pub(super) const STACK_KEY: &str = "separate_images";

/// What precedes the little-endian samples.
pub(in crate::io) fn header(layout: &FileLayout) -> Result<Vec<u8>> {
    let data_bytes = layout.count as u64 * layout.plane.size_bytes() as u64;
    let big_tiff = directories(layout, false, 0)?.len() as u64 + data_bytes > u32::MAX.into();
    // The length of the directories does not depend on the offsets in them.
    let data_offset = directories(layout, big_tiff, 0)?.len() as u64;
    directories(layout, big_tiff, data_offset)
}

fn directories(layout: &FileLayout, big_tiff: bool, data_offset: u64) -> Result<Vec<u8>> {
    const NO_UNIT: u16 = 1;
    let plane = layout.plane;
    let description = description(layout);
    let [_, y_step, x_step] = layout.geometry.spacing;
    let resolutions = [(tag::X_RESOLUTION, per_unit(x_step)?), (tag::Y_RESOLUTION, per_unit(y_step)?)];
    let [width, height, size_bytes] =
        [plane.width, plane.height, plane.size_bytes()].map(|number| [number as u64]);
    let mut file = DirectoryWriter::new(ByteOrder::Little, big_tiff);
    for z in 0..layout.count as u64 {
        let offset = [data_offset + z * size_bytes[0]];
        let mut entries = sample_entries(plane.sample_type, 1, 1);
        entries.extend([
            (tag::WIDTH, Value::Words(&width)),
            (tag::HEIGHT, Value::Words(&height)),
            (tag::ROWS_PER_STRIP, Value::Words(&height)),
            (tag::STRIP_OFFSETS, Value::Words(&offset)),
            (tag::STRIP_BYTE_COUNTS, Value::Words(&size_bytes)),
            (tag::RESOLUTION_UNIT, Value::Short(NO_UNIT)),
        ]);
        entries.extend(resolutions.map(|(tag, (above, below))| (tag, Value::Fraction(above, below))));
        entries.extend((z == 0).then_some((tag::DESCRIPTION, Value::Text(&description))));
        file.push(entries);
    }
    file.bytes.resize(file.bytes.len().next_multiple_of(16), 0);
    Ok(file.bytes)
}

fn description(layout: &FileLayout) -> String {
    let Placement { spacing, is_spacing_known, origin, unit, is_stack, .. } = layout.geometry;
    let unit = match unit {
        None => "pixel".into(),
        Some(LengthUnit::Micrometre) => "micron".into(),
        Some(unit) => unit.to_string(),
    };
    let (count, z_step) = (layout.count, spacing[0]);
    let mut text = format!("ImageJ=1.11a\nimages={count}\nslices={count}\nunit={unit}\n");
    if is_stack {
        writeln!(text, "{STACK_KEY}=true").expect("a string takes any text");
    }
    if is_spacing_known[0] {
        writeln!(text, "spacing={z_step:?}").expect("a string takes any text");
    }
    for (axis, name) in ["z", "y", "x"].iter().enumerate().filter(|&(axis, _)| origin[axis] != 0.0) {
        writeln!(text, "{name}origin={:?}", -origin[axis] / spacing[axis]).expect("a string takes any text");
    }
    text
}

/// The pixels per unit as a fraction: the last convergent of its continued fraction that fits.
fn per_unit(step: f64) -> Result<(u32, u32)> {
    let (mut before, mut best, mut rest) = ((0.0, 1.0), (1.0, 0.0), step);
    while best.0 / best.1 != step && rest.is_finite() {
        let whole = rest.floor();
        let next = (whole * best.0 + before.0, whole * best.1 + before.1);
        if f64::max(next.0, next.1) > f64::from(u32::MAX) {
            break;
        }
        (before, best, rest) = (best, next, (rest - whole).recip());
    }
    let close = (best.0 / best.1 / step - 1.0).abs() < 1e-6;
    let fraction = close.then_some((best.1 as u32, best.0 as u32));
    fraction
        .ok_or_else(|| error!(Unsupported, "TIFF cannot hold the spacing {step:e}; give it in another unit"))
}
