//! NIfTI-1 in one file. The crate `nifti` decodes the header; the voxels are streamed like any others.
//!
//! The voxels keep their stored order, so i, j and k are x, y and z. The origin is measured along those axes.

use std::array::from_fn;
use std::sync::Arc;

use super::mrc::shortest;
use super::{FormatHeader, ImageFile, Packed, Plane, ValueScale};
use crate::Result;
use crate::error::{ensure, error};
use crate::io::sample::ByteOrder;
use crate::io::source::Source;
use crate::io::{LengthUnit, SampleType};
use crate::volume::Placement;

/// With the four bytes that announce extensions.
pub(in crate::io) const HEADER_BYTES: usize = 352;
const MAX_EXTENSION_BYTES: u64 = 64 << 20;

/// The codes of the field `datatype`.
pub(in crate::io) const SAMPLE_TYPES: [(i16, SampleType); 11] = [
    (2, SampleType::U8),
    (4, SampleType::I16),
    (8, SampleType::I32),
    (16, SampleType::F32),
    (32, SampleType::Complex32),
    (64, SampleType::F64),
    (256, SampleType::I8),
    (512, SampleType::U16),
    (768, SampleType::U32),
    (1024, SampleType::I64),
    (1280, SampleType::U64),
];
/// The codes in the bits [`UNIT_MASK`] of the field `xyzt_units`.
pub(in crate::io) const UNITS: [(u8, LengthUnit); 3] =
    [(1, LengthUnit::Metre), (2, LengthUnit::Millimetre), (3, LengthUnit::Micrometre)];
pub(in crate::io) const UNIT_MASK: u8 = 7;

/// Rows that take (i, j, k, 1) to the scanner's x, y and z.
pub(in crate::io) type Affine = [[f64; 4]; 3];

/// A NIfTI header as it was read.
pub(in crate::io) struct NiftiHeader {
    pub fields: ::nifti::NiftiHeader,
    /// What lies between the header and the voxels. `None` if it cannot go into a little-endian file.
    pub extensions: Option<Vec<u8>>,
    /// As the file states it, whatever the user has put in its place.
    pub geometry: Placement,
}

pub(super) fn recognises(start: &[u8]) -> bool {
    matches!(start.get(344..348), Some(b"n+1\0" | b"ni1\0"))
        || matches!(start.get(4..8), Some(b"n+2\0" | b"ni2\0"))
}

pub(super) fn refusal_of_other_forms() -> crate::Error {
    error!(Unsupported, "NIfTI-2 and pairs of .hdr and .img are not supported; save it as one NIfTI-1 file")
}

pub(super) fn open(mut source: Source) -> Result<ImageFile> {
    let bytes = source.start(HEADER_BYTES as u64)?;
    if bytes.get(344..348) != Some(b"n+1\0") {
        return Err(refusal_of_other_forms());
    }
    let malformed = |cause| error!(Malformed, "the NIfTI header is damaged: {cause}");
    let mut fields = ::nifti::NiftiHeader::from_reader(&bytes[..]).map_err(malformed)?;
    let mut lengths = fields.dim().map_err(malformed)?.to_vec();
    let is_time_series = matches!(lengths[..], [_, _, 1, (2..), ..]);
    if is_time_series {
        lengths.remove(2);
    }
    ensure!(
        lengths.iter().skip(3).all(|&length| length == 1),
        Unsupported,
        "the image has the dimensions {lengths:?}; save each time point or component as a file of its own"
    );
    let [width, height, depth] = from_fn(|axis| u64::from(lengths.get(axis).copied().unwrap_or(1)));
    let (_, sample_type) =
        SAMPLE_TYPES.into_iter().find(|&(code, _)| code == fields.datatype).ok_or_else(|| {
            error!(
                Unsupported,
                "NIfTI datatype {} is not supported; save integers, floats or complex64", fields.datatype
            )
        })?;
    ensure!(
        fields.vox_offset >= 0.0 && fields.vox_offset.fract() == 0.0,
        Malformed,
        "the NIfTI header puts the voxels at byte {}",
        fields.vox_offset
    );
    let offset = (fields.vox_offset as u64).max(HEADER_BYTES as u64);
    let order =
        if fields.endianness == ::nifti::Endianness::Big { ByteOrder::Big } else { ByteOrder::Little };
    let extension_bytes = offset - HEADER_BYTES as u64;
    let extensions = if bytes.get(348).is_none_or(|&flag| flag == 0) {
        Some(Vec::new())
    } else if order == ByteOrder::Little && extension_bytes <= MAX_EXTENSION_BYTES {
        Some(source.bytes(HEADER_BYTES as u64, extension_bytes, "its NIfTI extensions")?)
    } else {
        None
    };

    let mut stack =
        Packed::new(source, offset, Plane::new(height, width, sample_type)?, order).promising(depth)?;
    // A slope of zero or NaN means that there is no calibration.
    if fields.scl_slope.is_normal() {
        ensure!(
            fields.scl_inter.is_finite(),
            Malformed,
            "the calibration's intercept is {}",
            fields.scl_inter
        );
        stack.calibration = ValueScale { slope: fields.scl_slope.into(), intercept: fields.scl_inter.into() };
    }
    stack.warnings.extend(settle_spacing(&mut fields));
    stack.geometry = geometry(&fields).with_stack(is_time_series);
    let is_oblique = |[z, y, x]: [[f64; 3]; 3]| {
        let cosine = |(a, b): ([f64; 3], [f64; 3])| (0..3).map(|axis| a[axis] * b[axis]).sum::<f64>();
        [(z, y), (y, x), (x, z)].map(cosine).iter().any(|cosine| cosine.abs() > 1e-3)
    };
    if stack.geometry.orientation.is_some_and(is_oblique) {
        stack.warnings.push("its affine is sheared, but the axes are taken as perpendicular".into());
    }
    stack.format_header =
        Some(FormatHeader::Nifti(Arc::new(NiftiHeader { fields, extensions, geometry: stack.geometry })));
    Ok(stack)
}

/// The general affine, if the header has one.
pub(in crate::io) fn sform(fields: &::nifti::NiftiHeader) -> Option<Affine> {
    (fields.sform_code > 0)
        .then(|| [fields.srow_x, fields.srow_y, fields.srow_z].map(|row| row.map(f64::from)))
}

/// The affine of the quaternion, if the header has one.
pub(in crate::io) fn qform(fields: &::nifti::NiftiHeader) -> Option<Affine> {
    let [b, c, d] = [fields.quatern_b, fields.quatern_c, fields.quatern_d].map(f64::from);
    let a = (1.0 - b * b - c * c - d * d).max(0.0).sqrt();
    let rotation = [
        [a * a + b * b - c * c - d * d, 2.0 * (b * c - a * d), 2.0 * (b * d + a * c)],
        [2.0 * (b * c + a * d), a * a + c * c - b * b - d * d, 2.0 * (c * d - a * b)],
        [2.0 * (b * d - a * c), 2.0 * (c * d + a * b), a * a + d * d - b * b - c * c],
    ];
    let [i_step, j_step, k_step] = [1, 2, 3].map(|axis| f64::from(fields.pixdim[axis].abs()));
    let handedness = if fields.pixdim[0] < 0.0 { -1.0 } else { 1.0 };
    let offset = [fields.quatern_x, fields.quatern_y, fields.quatern_z];
    (fields.qform_code > 0).then(|| {
        from_fn(|row| {
            let [i, j, k] = rotation[row];
            [i * i_step, j * j_step, k * k_step * handedness, offset[row].into()]
        })
    })
}

fn column_length(affine: &Affine, column: usize) -> f64 {
    affine.iter().map(|row| row[column].powi(2)).sum::<f64>().sqrt()
}

/// If the general affine and `pixdim` give other spacings, says which is taken. That is the affine, unless it holds only
/// directions, in which case it is scaled.
fn settle_spacing(fields: &mut ::nifti::NiftiHeader) -> Option<String> {
    let affine = sform(fields)?;
    let lengths = [0, 1, 2].map(|column| column_length(&affine, column) as f32);
    let typed = [1, 2, 3].map(|axis| fields.pixdim[axis].abs());
    let agree = |a: f32, b: f32| (a / b - 1.0).abs() < 1e-3;
    if (0..3).all(|axis| !typed[axis].is_normal() || agree(lengths[axis], typed[axis])) {
        return None;
    }
    let has_only_directions =
        lengths.iter().all(|&length| agree(length, 1.0)) && typed.iter().all(|step| step.is_normal());
    if has_only_directions {
        for row in [&mut fields.srow_x, &mut fields.srow_y, &mut fields.srow_z] {
            (0..3).for_each(|column| row[column] *= typed[column] / lengths[column]);
        }
    }
    let taken = if has_only_directions { "pixdim" } else { "the sform" };
    Some(format!(
        "its header contradicts itself: along x, y and z the sform gives the spacing {lengths:?}, and pixdim {typed:?}; {taken} is taken"
    ))
}

pub(in crate::io) fn geometry(fields: &::nifti::NiftiHeader) -> Placement {
    let unit =
        UNITS.into_iter().find(|&(code, _)| code == fields.xyzt_units & UNIT_MASK).map(|(_, unit)| unit);
    let Some(affine) = sform(fields).or(qform(fields)) else {
        let steps = [3, 2, 1].map(|axis| shortest(fields.pixdim[axis].abs()));
        let is_placeholder = unit.is_none() && steps == [1.0; 3];
        return Placement::stated(steps.map(|step| (!is_placeholder).then_some(step)), [0.0; 3], unit);
    };
    let spacing = [2, 1, 0].map(|column| {
        // The affine counts, but where `pixdim` agrees with it, that has the number as it was typed.
        let (length, typed) = (column_length(&affine, column), shortest(fields.pixdim[column + 1].abs()));
        Some(if (typed / length - 1.0).abs() < 1e-5 { typed } else { length })
    });
    let along = |column: usize| [2, 1, 0].map(|row| affine[row][column]);
    let Ok(oriented) = Placement::UNKNOWN.with_orientation([2, 1, 0].map(along)) else {
        return Placement::stated(spacing, [0.0; 3], unit);
    };
    let origin = oriented.along_own_axes(along(3)).map(|position| shortest(position as f32));
    Placement { orientation: oriented.orientation, ..Placement::stated(spacing, origin, unit) }
}
