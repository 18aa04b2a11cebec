//! numpy's NPY format.
//!
//! The format has no place for geometry, so we append it as a line after the data, which numpy ignores.

use super::{Geometry, Layout, Packed, Plane, Stack};
use crate::Result;
use crate::error::{ensure, error};
use crate::io::SampleType;
use crate::io::sample::ByteOrder;
use crate::io::source::Source;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
pub(super) const MAX_TRAILER_BYTES: usize = 255;
const MAX_HEADER_BYTES: u64 = 1 << 20;
const TRAILER_START: &str = "\n#beadvox-geometry-1 ";

pub(super) fn open(mut source: Source) -> Result<Stack> {
    let length_bytes = match source.bytes(6, 2, "its header")?[0] {
        1 => 2,
        2 | 3 => 4,
        version => return Err(error!(Unsupported, "NPY version {version} is not supported")),
    };
    let header_bytes = ByteOrder::Little.unsigned(&source.bytes(8, length_bytes, "its header")?);
    ensure!(header_bytes <= MAX_HEADER_BYTES, Malformed, "an NPY header cannot have {header_bytes} bytes");
    let header = source.bytes(8 + length_bytes, header_bytes, "its header")?;
    let header = String::from_utf8_lossy(&header).replace('"', "'").replace(char::is_whitespace, "");
    let (sample_type, order) = sample_type(&header)?;
    let mut shape = shape(&header)?;
    let fortran_order = match value(&header, "fortran_order", "", [',', '}']) {
        Some("True") => true,
        Some("False") => false,
        _ => return Err(error!(Malformed, "the NPY header lacks a valid `fortran_order`")),
    };
    if fortran_order {
        shape.reverse();
    }

    let plane = Plane::new(shape[1], shape[2], sample_type)?;
    let offset = 8 + length_bytes + header_bytes;
    let end = offset.saturating_add(shape[0].saturating_mul(plane.size_bytes() as u64));
    let geometry = trailer(&mut source, end)?.unwrap_or(Geometry::UNKNOWN);
    let axes = if fortran_order { [2, 1, 0] } else { Stack::STORED_IN_ORDER };
    Ok(Stack { axes, geometry, ..Packed::new(source, offset, plane, order).promising(shape[0])? })
}

/// The text of the value of `key` in the header's dictionary, between `opening` and one of `closing`.
fn value<'a, const N: usize>(
    header: &'a str,
    key: &str,
    opening: &str,
    closing: [char; N],
) -> Option<&'a str> {
    Some(header.split_once(&format!("'{key}':{opening}"))?.1.split_once(closing)?.0)
}

fn sample_type(header: &str) -> Result<(SampleType, ByteOrder)> {
    ensure!(!header.contains("'descr':["), Unsupported, "the array holds records; save plain numbers");
    let name = value(header, "descr", "'", ['\''])
        .ok_or_else(|| error!(Malformed, "the NPY header lacks `descr`"))?;
    let order = match name.chars().next() {
        Some('<') => ByteOrder::Little,
        Some('>') => ByteOrder::Big,
        _ => ByteOrder::NATIVE,
    };
    let mut code = name.trim_start_matches(['<', '>', '|', '=']).chars();
    let sample_type = match (code.next(), code.as_str().parse()) {
        (Some('b'), Ok(1)) => Some(SampleType::U8),
        (Some(kind), Ok(size_bytes)) => SampleType::from_kind(kind, size_bytes),
        _ => None,
    };
    let unsupported =
        || error!(Unsupported, "the dtype {name:.20} is not supported; save integers, floats or complex64");
    Ok((sample_type.ok_or_else(unsupported)?, order))
}

/// The shape, with axes of length 1 added or dropped until there are three.
fn shape(header: &str) -> Result<[u64; 3]> {
    let text = value(header, "shape", "(", [')'])
        .ok_or_else(|| error!(Malformed, "the NPY header lacks `shape`"))?;
    let lengths = text.split_terminator(',').map(|length| length.trim_end_matches('L').parse());
    let mut lengths: Vec<u64> =
        lengths.collect::<Result<_, _>>().map_err(|_| error!(Malformed, "({text:.80}) is not a shape"))?;
    let mut surplus = lengths.len().saturating_sub(3);
    lengths.retain(|&length| {
        let dropped = length == 1 && surplus > 0;
        surplus -= usize::from(dropped);
        !dropped
    });
    match lengths[..] {
        [width] => Ok([1, 1, width]),
        [height, width] => Ok([1, height, width]),
        [depth, height, width] => Ok([depth, height, width]),
        _ => Err(error!(
            Unsupported,
            "the array has the shape ({text:.80}); it must be (frames or z, height, width) or (height, width)"
        )),
    }
}

fn trailer(source: &mut Source, end: u64) -> Result<Option<Geometry>> {
    if !source.reaches(end)? || source.known_bytes() - end > MAX_TRAILER_BYTES as u64 {
        return Ok(None);
    }
    let bytes = source.bytes(end, source.known_bytes() - end, "its geometry")?;
    let parse = || {
        let mut words =
            str::from_utf8(&bytes).ok()?.strip_prefix(TRAILER_START)?.strip_suffix('\n')?.split(' ');
        let mut three =
            || Some([words.next()?.parse().ok()?, words.next()?.parse().ok()?, words.next()?.parse().ok()?]);
        let (spacing, origin) = (three()?, three()?);
        Some(Geometry::stated(spacing.map(Some), origin, words.next().and_then(|unit| unit.parse().ok())))
    };
    let geometry = parse();
    let is_ours = bytes.starts_with(TRAILER_START.as_bytes());
    ensure!(geometry.is_some() || !is_ours, Malformed, "the line of geometry after the data is damaged");
    Ok(geometry)
}

/// What precedes the little-endian samples.
pub(in crate::io) fn header(layout: &Layout) -> Vec<u8> {
    let Plane { height, width, sample_type } = layout.plane;
    let (kind, size_bytes, depth) = (sample_type.kind(), sample_type.size_bytes(), layout.count);
    let order = if size_bytes == 1 { '|' } else { '<' };
    let header = format!(
        "{{'descr': '{order}{kind}{size_bytes}', 'fortran_order': False, 'shape': ({depth}, {height}, {width}), }}"
    );
    // With the 10 bytes before it, the header is 128 bytes long.
    [MAGIC, &[1, 0, 118, 0], format!("{header:117}\n").as_bytes()].concat()
}

/// What follows the samples. A spacing that is not known is 0.
pub(in crate::io) fn geometry_line(geometry: &Geometry) -> String {
    if *geometry == Geometry::UNKNOWN {
        return String::new();
    }
    let numbers =
        geometry.spacing_or(0.0).into_iter().chain(geometry.origin).map(|number| format!("{number:?}"));
    let words: Vec<_> = numbers.chain(geometry.unit.map(|unit| unit.to_string())).collect();
    format!("{TRAILER_START}{}\n", words.join(" "))
}
