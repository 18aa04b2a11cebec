//! The header of a new NIfTI file, with the orientation of its source.
//!
//! The crate `nifti` writes only a whole array to a path, neither in parts nor atomically, so we lay out its header.

use std::array::from_fn;

use super::{Ancestor, Ancestry};
use crate::Result;
use crate::error::{ensure, error};
use crate::io::LengthUnit;
use crate::io::images::nifti::{
    Affine, HEADER_BYTES, NiftiHeader, SAMPLE_TYPES, UNIT_MASK, UNITS, geometry as stated_geometry, qform,
    sform,
};
use crate::io::images::{FileLayout, FormatHeader};
use crate::volume::Placement;

/// The code of an affine that leads to the scanner's coordinates.
const SCANNER: i16 = 1;
const ALONG_THE_SCANNER: [[f64; 3]; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// What the header says that only NIfTI can.
pub(super) fn particulars(header: &NiftiHeader) -> Vec<&'static str> {
    let all = [
        (header.fields.descrip.first().is_some_and(|&letter| letter != 0), "description"),
        (header.extensions.as_ref().is_none_or(|bytes| !bytes.is_empty()), "extensions"),
    ];
    all.into_iter().filter_map(|(is_there, name)| is_there.then_some(name)).collect()
}

pub(super) fn header(layout: &FileLayout, ancestry: &Ancestry, dropped: &mut Vec<String>) -> Result<Vec<u8>> {
    let FileLayout { plane, count, geometry } = *layout;
    let lengths = [plane.width, plane.height, count];
    ensure!(
        lengths.iter().all(|&length| i16::try_from(length).is_ok()),
        LimitExceeded,
        "NIfTI holds at most {} voxels along an axis, not {lengths:?}",
        i16::MAX
    );
    let source = match &ancestry.source {
        Some(Ancestor { header: Some(FormatHeader::Nifti(header)), .. })
            if header.geometry.orientation == geometry.orientation =>
        {
            Some(header)
        }
        _ => None,
    };
    let mut fields = source.map_or_else(|| unplaced_header(&geometry), |source| source.fields.clone());
    fields.dim =
        from_fn(
            |index| if index == 0 { 3 } else { lengths.get(index - 1).map_or(1, |&length| length as u16) },
        );
    (fields.datatype, _) = (SAMPLE_TYPES.into_iter().find(|&(_, known)| known == plane.sample_type))
        .ok_or_else(|| error!(Unsupported, "NIfTI has no {}", plane.sample_type))?;
    fields.bitpix = 8 * plane.sample_type.size_bytes() as i16;
    place(&mut fields, source.map_or(&Placement::UNKNOWN, |source| &source.geometry), &geometry);
    let seems_known = stated_geometry(&fields).is_spacing_known;
    if (0..3).any(|axis| seems_known[axis] && !geometry.is_spacing_known[axis] && lengths[2 - axis] > 1) {
        dropped
            .push("this NIfTI header cannot say that a spacing is unknown, so that is written as 1".into());
    }
    if geometry.is_stack && count > 1 {
        // NIfTI's separate images follow each other along its fourth axis.
        (fields.dim[0], fields.dim[3], fields.dim[4]) = (4, 1, count as u16);
    }
    let keeps_slices = !ancestry.has_moved
        && ancestry.source.as_ref().is_some_and(|source| source.shape == [count, plane.height, plane.width]);
    if !keeps_slices {
        if fields.slice_code != 0 {
            dropped.push("the timing of the slices holds no longer, and was dropped".into());
        }
        (fields.slice_start, fields.slice_end, fields.slice_code, fields.slice_duration) = (0, 0, 0, 0.0);
    }

    let extensions =
        source.map_or(Some(&[][..]), |source| source.extensions.as_deref()).unwrap_or_else(|| {
            dropped.push("the NIfTI extensions were dropped, since they are big-endian or too large".into());
            &[]
        });
    fields.vox_offset = (HEADER_BYTES + extensions.len()) as f32;
    Ok(encode(&fields, extensions))
}

/// A header for voxels of size 1 at the scanner's origin. It has no affines if nothing is known of the voxels' place.
fn unplaced_header(geometry: &Placement) -> ::nifti::NiftiHeader {
    let sform_code = if geometry.with_stack(false) == Placement::UNKNOWN { 0 } else { SCANNER };
    let [k, j, i] = geometry.orientation.unwrap_or(ALONG_THE_SCANNER);
    let [srow_x, srow_y, srow_z] =
        [2, 1, 0].map(|part| [i[part], j[part], k[part], 0.0].map(|entry| entry as f32));
    // The quaternion stays the identity, so it serves only where that is right.
    let qform_code = if [k, j, i] == ALONG_THE_SCANNER { sform_code } else { 0 };
    ::nifti::NiftiHeader { qform_code, sform_code, srow_x, srow_y, srow_z, ..Default::default() }
}

/// Changes the affines from those of the grid `old` to those of `new`, so that every point stays where it is.
fn place(fields: &mut ::nifti::NiftiHeader, old: &Placement, new: &Placement) {
    let (code, scale) = new.unit.map_or((0, 1.0), |unit| {
        let own = UNITS.into_iter().find(|&(_, known)| known == unit);
        let (code, written) = own.unwrap_or((3, LengthUnit::Micrometre));
        (code, unit.in_units_of(written))
    });
    fields.xyzt_units = fields.xyzt_units & !UNIT_MASK | code;
    if sform(fields).or(qform(fields)).is_none() && new.origin != [0.0; 3] {
        (fields.qform_code, fields.quatern_b, fields.quatern_c, fields.quatern_d) = (SCANNER, 0.0, 0.0, 0.0);
        (fields.pixdim[0], fields.quatern_x, fields.quatern_y, fields.quatern_z) = (1.0, 0.0, 0.0, 0.0);
        fields.pixdim[1..4].copy_from_slice(&[2, 1, 0].map(|axis| old.spacing[axis] as f32));
    }
    // Along i, j and k, in old voxels.
    let step = [2, 1, 0].map(|axis| new.spacing[axis] / old.spacing[axis]);
    let first = [2, 1, 0].map(|axis| (new.origin[axis] - old.origin[axis]) / old.spacing[axis]);
    let moved = |affine: Affine| {
        affine.map(|[i, j, k, offset]| {
            let offset = offset + i * first[0] + j * first[1] + k * first[2];
            [i * step[0], j * step[1], k * step[2], offset].map(|entry| (entry * scale) as f32)
        })
    };
    if let Some(affine) = sform(fields) {
        [fields.srow_x, fields.srow_y, fields.srow_z] = moved(affine);
    }
    if let Some(affine) = qform(fields) {
        [fields.quatern_x, fields.quatern_y, fields.quatern_z] = moved(affine).map(|row| row[3]);
    }
    for (column, axis) in [2, 1, 0].into_iter().enumerate() {
        // The quaternion may have a spacing of its own, where the general affine leads to an atlas.
        let own = f64::from(fields.pixdim[column + 1].abs()) * step[column];
        let spacing = if fields.qform_code > 0 && own > 0.0 { own } else { new.spacing[axis] };
        fields.pixdim[column + 1] = (spacing * scale) as f32;
    }
}

/// Little-endian. The calibration and the range for display are left out: the values are written as they are.
fn encode(fields: &::nifti::NiftiHeader, extensions: &[u8]) -> Vec<u8> {
    let floats = |numbers: &[f32]| numbers.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<_>>();
    let shorts = |numbers: &[i16]| numbers.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<_>>();
    let quaternion = [fields.quatern_b, fields.quatern_c, fields.quatern_d];
    let at_offsets = [
        (0, 348_i32.to_le_bytes().to_vec()),
        (39, vec![fields.dim_info]),
        (40, shorts(&fields.dim.map(u16::cast_signed))),
        (56, floats(&[fields.intent_p1, fields.intent_p2, fields.intent_p3])),
        (68, shorts(&[fields.intent_code, fields.datatype, fields.bitpix, fields.slice_start])),
        (76, floats(&fields.pixdim)),
        (108, floats(&[fields.vox_offset, 1.0, 0.0])),
        (120, shorts(&[fields.slice_end])),
        (122, vec![fields.slice_code, fields.xyzt_units]),
        (132, floats(&[fields.slice_duration, fields.toffset])),
        (148, fields.descrip.clone()),
        (228, fields.aux_file.to_vec()),
        (252, shorts(&[fields.qform_code, fields.sform_code])),
        (256, floats(&quaternion)),
        (268, floats(&[fields.quatern_x, fields.quatern_y, fields.quatern_z])),
        (280, floats([fields.srow_x, fields.srow_y, fields.srow_z].as_flattened())),
        (328, fields.intent_name.to_vec()),
        (344, b"n+1\0".to_vec()),
        (348, vec![u8::from(!extensions.is_empty())]),
    ];
    let mut bytes = vec![0; HEADER_BYTES];
    for (offset, field) in at_offsets {
        bytes[offset..][..field.len()].copy_from_slice(&field);
    }
    [&bytes, extensions].concat()
}
