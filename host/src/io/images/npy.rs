//! numpy's NPY format.
//!
//! The format has no place for geometry, so we append it as a line after the data, which numpy ignores.

use npyz::{DType, Endianness, NpyHeader, TypeChar};

use super::{FileLayout, ImageFile, Packed, Plane};
use crate::Result;
use crate::error::{ensure, error};
use crate::io::SampleType;
use crate::io::sample::ByteOrder;
use crate::io::source::Source;
use crate::volume::Placement;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
pub(super) const MAX_TRAILER_BYTES: usize = 511;
const MAX_HEADER_BYTES: u64 = 1 << 20;
const TRAILER_START: &str = "\n#beadvox-geometry-";

pub(super) fn open(mut source: Source) -> Result<ImageFile> {
    let length_bytes = match source.bytes(6, 2, "its header")?[0] {
        1 => 2,
        2 | 3 => 4,
        version => return Err(error!(Unsupported, "NPY version {version} is not supported")),
    };
    let header_bytes = ByteOrder::Little.unsigned(&source.bytes(8, length_bytes, "its header")?);
    ensure!(header_bytes <= MAX_HEADER_BYTES, Malformed, "an NPY header cannot have {header_bytes} bytes");
    let offset = 8 + length_bytes + header_bytes;
    let header = parse_header(source.bytes(0, offset, "its header")?, 8 + length_bytes as usize)?;
    let (sample_type, order) = sample_type(&header.dtype())?;
    let mut shape = three_axes(header.shape())?;
    let fortran_order = header.order() == npyz::Order::Fortran;
    if fortran_order {
        shape.reverse();
    }

    let plane = Plane::new(shape[1], shape[2], sample_type)?;
    let end = offset.saturating_add(shape[0].saturating_mul(plane.size_bytes() as u64));
    let geometry = trailer(&mut source, end)?.unwrap_or(Placement::UNKNOWN);
    let axes = if fortran_order { [2, 1, 0] } else { ImageFile::STORED_IN_ORDER };
    Ok(ImageFile { axes, geometry, ..Packed::new(source, offset, plane, order).promising(shape[0])? })
}

/// Parses the start of a file, whose dictionary begins at `text_start`.
fn parse_header(mut bytes: Vec<u8>, text_start: usize) -> Result<NpyHeader> {
    let text = &mut bytes[text_start..];
    // Python 2 wrote an L after each length.
    text.iter_mut().filter(|byte| **byte == b'L').for_each(|byte| *byte = b' ');
    // The parser takes exponential time for nested brackets, and multiplies the lengths unchecked.
    let brackets = text.iter().filter(|byte| b"{[(".contains(byte)).count();
    ensure!(brackets <= 2, Unsupported, "the array holds records; save plain numbers");
    let numbers = text
        .split(|byte| !byte.is_ascii_digit())
        .filter_map(|digits| str::from_utf8(digits).ok()?.parse().ok());
    let size: f64 = numbers.map(|number: f64| number.max(1.0)).product();
    ensure!(size < i64::MAX as f64, LimitExceeded, "the array's size exceeds the limits of any file");
    NpyHeader::from_reader(&bytes[..]).map_err(|cause| {
        error!(
            Malformed,
            "the NPY header is not valid: {:.100}",
            cause.to_string().lines().next().unwrap_or_default()
        )
    })
}

fn sample_type(dtype: &DType) -> Result<(SampleType, ByteOrder)> {
    let DType::Plain(name) = dtype else {
        return Err(error!(Unsupported, "the array holds records; save plain numbers"));
    };
    let order = if name.endianness() == Endianness::Big { ByteOrder::Big } else { ByteOrder::Little };
    let kind = match name.type_char() {
        TypeChar::Bool => Some('u'),
        other => other.to_str().chars().next(),
    };
    let sample_type =
        kind.zip(name.num_bytes()).and_then(|(kind, size_bytes)| SampleType::from_kind(kind, size_bytes));
    let unsupported =
        || error!(Unsupported, "the dtype {name} is not supported; save integers, floats or complex64");
    Ok((sample_type.ok_or_else(unsupported)?, order))
}

/// The shape, with axes of length 1 added or dropped until there are three.
fn three_axes(shape: &[u64]) -> Result<[u64; 3]> {
    let text = shape.iter().map(u64::to_string).collect::<Vec<_>>().join(",");
    let mut lengths = shape.to_vec();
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

fn trailer(source: &mut Source, end: u64) -> Result<Option<Placement>> {
    if !source.reaches(end)? || source.known_bytes() - end > MAX_TRAILER_BYTES as u64 {
        return Ok(None);
    }
    let bytes = source.bytes(end, source.known_bytes() - end, "its geometry")?;
    let parse = || {
        let mut words =
            str::from_utf8(&bytes).ok()?.strip_prefix(TRAILER_START)?.strip_suffix('\n')?.split(' ');
        let version = words.next()?;
        let mut three =
            || Some([words.next()?.parse().ok()?, words.next()?.parse().ok()?, words.next()?.parse().ok()?]);
        let (spacing, origin) = (three()?, three()?);
        let geometry =
            Placement::stated(spacing.map(Some), origin, words.next().and_then(|unit| unit.parse().ok()));
        if version != "2" {
            return (version == "1").then_some(geometry);
        }
        let geometry = geometry.with_stack(words.next()? == "stack");
        let directions = words.map(|word| word.parse().ok()).collect::<Option<Vec<f64>>>()?;
        match directions.as_chunks() {
            ([], []) => Some(geometry),
            (&[z, y, x], []) => geometry.with_orientation([z, y, x]).ok(),
            _ => None,
        }
    };
    let geometry = parse();
    let is_ours = bytes.starts_with(TRAILER_START.as_bytes());
    ensure!(
        geometry.is_some() || !is_ours,
        Malformed,
        "the line of geometry after the data is damaged, or from a later version"
    );
    Ok(geometry)
}

/// What precedes the little-endian samples.
pub(in crate::io) fn header(layout: &FileLayout) -> Vec<u8> {
    let Plane { height, width, sample_type } = layout.plane;
    let (kind, size_bytes, depth) = (sample_type.kind(), sample_type.size_bytes(), layout.count);
    let order = if size_bytes == 1 { '|' } else { '<' };
    let header = format!(
        "{{'descr': '{order}{kind}{size_bytes}', 'fortran_order': False, 'shape': ({depth}, {height}, {width}), }}"
    );
    // With the 10 bytes before it, the header is 128 bytes long.
    [MAGIC, &[1, 0, 118, 0], format!("{header:117}\n").as_bytes()].concat()
}

/// What follows the samples. A spacing that is not known is 0. Version 2 is for what version 1 cannot say.
pub(in crate::io) fn geometry_line(geometry: &Placement) -> String {
    if *geometry == Placement::UNKNOWN {
        return String::new();
    }
    let numbers =
        geometry.spacing_or(0.0).into_iter().chain(geometry.origin).map(|number| format!("{number:?}"));
    let (mut words, unit): (Vec<_>, _) = (numbers.collect(), geometry.unit.map(|unit| unit.to_string()));
    if !geometry.is_stack && geometry.orientation.is_none() {
        words.extend(unit);
        return format!("{TRAILER_START}1 {}\n", words.join(" "));
    }
    words.extend([unit.unwrap_or("none".into()), if geometry.is_stack { "stack" } else { "volume" }.into()]);
    words.extend(geometry.orientation.iter().flatten().flatten().map(|number| format!("{number:?}")));
    format!("{TRAILER_START}2 {}\n", words.join(" "))
}
