//! MRC2014 and CCP4 maps. The crate `mrc` codes the header; the voxels are streamed like any others.

use std::io::Write;
use std::path::Path;

use ::mrc::Header;

use super::{Geometry, Packed, Plane, Stack, Voxels};
use crate::Result;
use crate::error::{ensure, error};
use crate::io::sample::ByteOrder;
use crate::io::source::Source;
use crate::io::{LengthUnit, SampleType};

pub(super) const HEADER_BYTES: usize = 1024;
pub(in crate::io) const EXTENSIONS: [&str; 8] = ["mrc", "mrcs", "map", "ccp4", "rec", "st", "ali", "msk"];

const MAP_ID: std::ops::Range<usize> = 208..212;
const MACHINE_STAMP: std::ops::Range<usize> = 212..216;
const IMOD_STAMP: std::ops::Range<usize> = 152..156;
const IMOD_FLAGS: std::ops::Range<usize> = 156..160;
const IMOD_MAGIC: u64 = 1_146_047_817;
const IMOD_SIGNED_BYTES: u64 = 1;

/// Many writers leave out the identifier, so the name or a sensible header will also do.
pub(super) fn recognises(path: &Path, start: &[u8]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    start.get(MAP_ID).is_some_and(|id| id.starts_with(b"MAP"))
        || name.split('.').skip(1).any(|extension| EXTENSIONS.contains(&extension))
        || start.try_into().is_ok_and(|bytes| stored_axes(&decode(bytes).0).is_some())
}

/// The header in the byte order in which it makes most sense, since the stamp is often absent or wrong.
fn decode(bytes: &[u8; HEADER_BYTES]) -> (Header, ByteOrder) {
    let [little, big] = [0x44, 0x11].map(|stamp| {
        let mut stamped = *bytes;
        stamped[MACHINE_STAMP].copy_from_slice(&[stamp, stamp, 0, 0]);
        // The crate overrules the stamp if only the other order gives a known mode.
        let header = Header::decode_from_bytes(&stamped);
        (header, if header.machst[0] == 0x11 { ByteOrder::Big } else { ByteOrder::Little })
    });
    let longest = |header: &Header| {
        [header.nx, header.ny, header.nz, header.mapc].map(i32::cast_unsigned).into_iter().max()
    };
    if longest(&big.0) < longest(&little.0) { big } else { little }
}

/// For z, y and x, the stored axis along it.
fn stored_axes(header: &Header) -> Option<[usize; 3]> {
    let along = |axis| [header.maps, header.mapr, header.mapc].iter().position(|&mapped| mapped == axis);
    Some([along(3)?, along(2)?, along(1)?])
}

pub(super) fn open(mut source: Source) -> Result<Stack> {
    let bytes = source.bytes(0, HEADER_BYTES as u64, "its MRC header")?;
    let (header, order) = decode(bytes[..].try_into().expect("the length is that of a header"));
    let Header { nx, ny, nz, nsymbt, mapc, mapr, maps, .. } = header;
    ensure!(nx > 0 && ny > 0 && nz >= 0, Malformed, "the MRC header gives the size {nx}x{ny}x{nz}");
    ensure!(nsymbt >= 0, Malformed, "the MRC header gives an extended header of {nsymbt} bytes");
    let sample_type = match header.mode {
        0 if order.unsigned(&bytes[IMOD_STAMP]) == IMOD_MAGIC
            && order.unsigned(&bytes[IMOD_FLAGS]) & IMOD_SIGNED_BYTES == 0 =>
        {
            SampleType::U8
        }
        0 => SampleType::I8,
        1 => SampleType::I16,
        2 => SampleType::F32,
        4 => SampleType::Complex32,
        6 => SampleType::U16,
        12 => SampleType::F16,
        3 => return Err(error!(Unsupported, "MRC mode 3 (complex 16-bit integers) is not supported")),
        16 => return Err(error!(Unsupported, "MRC mode 16 (RGB colour) is not supported")),
        101 => {
            return Err(error!(
                Unsupported,
                "MRC mode 101 (4-bit packed) is not supported; unpack it to bytes"
            ));
        }
        mode => return Err(error!(Malformed, "the MRC header gives the unknown mode {mode}")),
    };
    let plane = Plane::new(ny as u64, nx as u64, sample_type)?;
    let mut stack =
        Packed::new(source, HEADER_BYTES as u64 + nsymbt as u64, plane, order).promising(nz as u64)?;

    match stored_axes(&header) {
        Some(axes) => stack.axes = axes,
        None if [mapc, mapr, maps] == [0; 3] => {}
        None => {
            stack.warnings.push(format!("the axis order {mapc},{mapr},{maps} is invalid; 1,2,3 is assumed"))
        }
    }
    stack.geometry = geometry(&header, stack.axes);
    let angles = [header.alpha, header.beta, header.gamma];
    if angles.iter().any(|&angle| angle > 0.0 && (angle - 90.0).abs() > 0.01) {
        stack
            .warnings
            .push(format!("the cell has the angles {angles:?}, but the axes are taken as perpendicular"));
    }
    Ok(stack)
}

fn geometry(header: &Header, axes: [usize; 3]) -> Geometry {
    let cell = [(header.zlen, header.mz), (header.ylen, header.my), (header.xlen, header.mx)];
    let spacing = cell.map(|(length, count)| (count > 0).then(|| shortest(length / count as f32)));
    let origin = [2, 1, 0].map(|axis| shortest(header.origin[axis]));
    let mut geometry = Geometry::stated(spacing, origin, Some(LengthUnit::Angstrom));
    if geometry.origin == [0.0; 3] {
        let starts = [header.nzstart, header.nystart, header.nxstart];
        geometry.origin = std::array::from_fn(|axis| f64::from(starts[axes[axis]]) * geometry.spacing[axis]);
    }
    geometry
}

/// The number as it was typed: 11.4, and not 11.399999618530273.
fn shortest(number: f32) -> f64 {
    number.to_string().parse().unwrap_or(f64::NAN)
}

pub(in crate::io) fn write(voxels: &Voxels, output: &mut dyn Write) -> Result<()> {
    let Plane { height, width, sample_type } = voxels.plane;
    let mut header = Header::new();
    // Programs disagree on the sign of bytes, so unsigned ones are widened.
    let (mode, stored) = match sample_type {
        SampleType::U8 | SampleType::U16 => (6, SampleType::U16),
        SampleType::I8 => (0, SampleType::I8),
        SampleType::I16 => (1, SampleType::I16),
        SampleType::Complex32 => (4, SampleType::Complex32),
        _ => (2, SampleType::F32),
    };
    header.mode = mode;
    [header.nx, header.ny, header.nz] = [width, height, voxels.count].map(|length| length as i32);
    let cell_depth = if voxels.is_image_stack { 1 } else { voxels.count };
    [header.mx, header.my, header.mz] = [header.nx, header.ny, cell_depth as i32];
    header.ispg = i32::from(!voxels.is_image_stack);
    let Geometry { spacing, origin, unit } = voxels.geometry;
    let scale = unit.map_or(1.0, |unit| unit.in_units_of(LengthUnit::Angstrom));
    let cell = |axis: usize, length: usize| (spacing[axis] * scale * length as f64) as f32;
    [header.zlen, header.ylen, header.xlen] = [cell(0, cell_depth), cell(1, height), cell(2, width)];
    header.origin = [2, 1, 0].map(|axis| (origin[axis] * scale) as f32);
    header.set_nversion(20141);
    header.add_label("Written by beadvox");
    if stored != SampleType::Complex32 {
        measure(voxels, &mut header)?;
    }
    let mut bytes = [0; HEADER_BYTES];
    header.encode_to_bytes(&mut bytes);
    output.write_all(&bytes)?;
    voxels.write_samples(stored, output)
}

/// Enters the statistics if all voxels are finite, and checks that the file can hold each one exactly.
fn measure(voxels: &Voxels, header: &mut Header) -> Result<()> {
    let sample_type = voxels.plane.sample_type;
    let mut values = vec![0.0_f64; voxels.plane.width];
    let (mut min, mut max, mut first, mut sum, mut squares) = (f64::MAX, f64::MIN, None, 0.0, 0.0);
    for row in voxels.rows() {
        sample_type.convert(row, SampleType::F64, bytemuck::cast_slice_mut(&mut values))?;
        let first = *first.get_or_insert(values[0]);
        for &value in &values {
            ensure!(
                f64::from(value as f32) == value || value.is_nan(),
                Unsupported,
                "MRC has no {sample_type}, and float32 would round the value {value}; convert the volume to \
                 float32, or write TIFF or NPY"
            );
            (min, max) = (min.min(value), max.max(value));
            sum += value - first;
            squares += (value - first).powi(2);
        }
    }
    if let Some(first) = first.filter(|_| squares.is_finite()) {
        let count = (voxels.count * voxels.plane.height * voxels.plane.width) as f64;
        let deviation = (squares / count - (sum / count).powi(2)).max(0.0).sqrt();
        [header.dmin, header.dmax, header.dmean, header.rms] =
            [min, max, first + sum / count, deviation].map(|number| number as f32);
    }
    Ok(())
}
