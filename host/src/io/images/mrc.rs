//! MRC2014 and CCP4 maps. The crate `mrc` codes the header; the voxels are streamed like any others.

use std::path::Path;
use std::sync::Arc;

use ::mrc::Header;

use super::{FormatHeader, ImageFile, Packed, Plane};
use crate::Result;
use crate::error::{ensure, error};
use crate::io::sample::ByteOrder;
use crate::io::source::Source;
use crate::io::{LengthUnit, SampleType};
use crate::volume::Placement;

pub(in crate::io) const HEADER_BYTES: usize = 1024;
pub(in crate::io) const EXTENSIONS: [&str; 9] =
    ["mrc", "mrcs", "map", "ccp4", "rec", "st", "ali", "preali", "msk"];
/// A stack of volumes has this much added to its space group.
pub(in crate::io) const VOLUME_STACK: i32 = 400;

pub(in crate::io) const LABEL_BYTES: usize = 80;
pub(in crate::io) const OWN_LABEL: &str = "Written by beadvox";

const MAP_ID: std::ops::Range<usize> = 208..212;
const MACHINE_STAMP: std::ops::Range<usize> = 212..216;
const IMOD_STAMP: std::ops::Range<usize> = 152..156;
pub(in crate::io) const IMOD_FLAGS: std::ops::Range<usize> = 156..160;
const IMOD_MAGIC: u64 = 1_146_047_817;
pub(in crate::io) const IMOD_SIGNED_BYTES: u32 = 1;
const IMOD_USUAL_ORIGIN: u32 = 4;
const IMOD_FOUR_BITS: u32 = 16;
/// Offsets in a record of an FEI extended header.
const FEI_PIXEL_WIDTH: usize = 156;
const FEI_PIXEL_HEIGHT: usize = 164;
/// Cameras write about a megabyte.
const MAX_EXTENDED_HEADER_BYTES: i32 = 64 << 20;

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

pub(super) fn open(mut source: Source) -> Result<ImageFile> {
    let bytes = source.bytes(0, HEADER_BYTES as u64, "its MRC header")?;
    let (header, order) = decode(bytes[..].try_into().expect("the length is that of a header"));
    let Header { nx, ny, nz, nsymbt, mapc, mapr, maps, .. } = header;
    ensure!(nx > 0 && ny > 0 && nz >= 0, Malformed, "the MRC header gives the size {nx}x{ny}x{nz}");
    ensure!(nsymbt >= 0, Malformed, "the MRC header gives an extended header of {nsymbt} bytes");
    let imod_flags =
        (order.unsigned(&bytes[IMOD_STAMP]) == IMOD_MAGIC).then(|| order.unsigned(&bytes[IMOD_FLAGS]) as u32);
    let states_unsigned_range =
        header.mode == 0 && header.dmin >= 0.0 && (128.0..=255.0).contains(&header.dmax);
    let sample_type = match header.mode {
        0 if imod_flags.is_some_and(|flags| flags & IMOD_FOUR_BITS != 0) => {
            return Err(error!(
                Unsupported,
                "IMOD's 4-bit packed pixels are not supported; unpack them to bytes"
            ));
        }
        0 if imod_flags.is_some_and(|flags| flags & IMOD_SIGNED_BYTES == 0) => SampleType::U8,
        0 if states_unsigned_range => SampleType::U8,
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
    let is_kept =
        nsymbt <= MAX_EXTENDED_HEADER_BYTES && source.reaches(HEADER_BYTES as u64 + nsymbt as u64)?;
    let extended = is_kept
        .then(|| source.bytes(HEADER_BYTES as u64, nsymbt as u64, "its extended header"))
        .transpose()?;
    let mut stack =
        Packed::new(source, HEADER_BYTES as u64 + nsymbt as u64, plane, order).promising(nz as u64)?;

    match stored_axes(&header) {
        Some(axes) => stack.axes = axes,
        None if [mapc, mapr, maps] == [0; 3] => {}
        None => {
            stack.warnings.push(format!("the axis order {mapc},{mapr},{maps} is invalid; 1,2,3 is assumed"))
        }
    }
    if states_unsigned_range && imod_flags.is_none_or(|flags| flags & IMOD_SIGNED_BYTES != 0) {
        let Header { dmin, dmax, .. } = header;
        stack.warnings.push(format!("its bytes should be signed, but its header gives the range {dmin} to {dmax}, so they are taken as unsigned"));
    }
    let angles = [header.alpha, header.beta, header.gamma];
    if angles.iter().any(|&angle| angle > 0.0 && (angle - 90.0).abs() > 0.01) {
        stack
            .warnings
            .push(format!("the cell has the angles {angles:?}, but the axes are taken as perpendicular"));
    }
    if header.ispg > VOLUME_STACK && (1..nz).contains(&header.mz) {
        stack
            .warnings
            .push(format!("it is a stack of volumes of {} slices each, but is read as one", header.mz));
    }
    let stated_origin = stated_origin(&bytes, &header, order, imod_flags);
    let header = MrcHeader { fields: header, order, axes: stack.axes, extended, imod_flags, stated_origin };
    stack.geometry = header.geometry();
    stack.format_header = Some(FormatHeader::Mrc(Arc::new(header)));
    Ok(stack)
}

/// An MRC header as it was read.
pub(in crate::io) struct MrcHeader {
    pub fields: Header,
    pub order: ByteOrder,
    /// For z, y and x, the stored axis along it.
    pub axes: [usize; 3],
    /// `None` if the file does not hold it, or it is too large to keep.
    pub extended: Option<Vec<u8>>,
    /// IMOD's flags, if the header has its stamp.
    pub imod_flags: Option<u32>,
    /// The origin in the header's own field, as z, y, x and with the usual sign.
    pub stated_origin: [f64; 3],
}

impl MrcHeader {
    /// The start indices along z, y and x.
    pub fn starts(&self) -> [f64; 3] {
        let stored = [self.fields.nzstart, self.fields.nystart, self.fields.nxstart];
        self.axes.map(|axis| f64::from(stored[axis]))
    }

    /// The position of the first voxel: the stated origin, or else what the start indices give.
    pub fn origin(&self, spacing: [f64; 3]) -> [f64; 3] {
        if self.stated_origin != [0.0; 3] {
            return self.stated_origin;
        }
        std::array::from_fn(|axis| self.starts()[axis] * spacing[axis])
    }

    /// Whether the extended header is one of Thermo Fisher's, which state the pixel size.
    pub fn is_from_fei(&self) -> bool {
        self.fields.exttyp().starts_with(b"FEI")
    }

    fn geometry(&self) -> Placement {
        let Header { xlen, ylen, zlen, mx, my, mz, nx, ny, nz, .. } = self.fields;
        let lengths = self.axes.map(|axis| [nz, ny, nx][axis]);
        let spacing = std::array::from_fn(|axis| {
            // Some writers fill in the cell but not its sampling, and mean the box.
            let intervals = Some([mz, my, mx][axis]).filter(|&count| count > 0).unwrap_or(lengths[axis]);
            let step = shortest([zlen, ylen, xlen][axis] / intervals as f32);
            if step > 0.0 { Some(step) } else { self.camera_spacing(axis) }
        });
        let geometry = Placement::stated(spacing, [0.0; 3], Some(LengthUnit::Angstrom));
        Placement { origin: self.origin(geometry.spacing), is_stack: self.is_surely_a_stack(), ..geometry }
    }

    /// The space group 0 says so, but many programs give that to their maps. It holds where beadvox wrote it, and where a
    /// microscope's software has left a record for each image.
    fn is_surely_a_stack(&self) -> bool {
        let mut labels = self.fields.label.chunks(LABEL_BYTES).take(self.fields.nlabl.max(0) as usize);
        let is_ours = labels.next_back().is_some_and(|label| label.starts_with(OWN_LABEL.as_bytes()));
        let has_records = self.fields.nsymbt > 0
            && (self.is_from_fei() || [*b"SERI", *b"AGAR"].contains(&self.fields.exttyp()));
        self.fields.ispg == 0 && self.fields.nz > 1 && (is_ours || has_records)
    }

    /// The pixel size in the first record of an FEI header, which is in metres.
    fn camera_spacing(&self, axis: usize) -> Option<f64> {
        let offset = [None, Some(FEI_PIXEL_HEIGHT), Some(FEI_PIXEL_WIDTH)][axis]?;
        let bytes = self.extended.as_ref().filter(|_| self.is_from_fei())?.get(offset..)?.first_chunk()?;
        Some(shortest((f64::from_le_bytes(*bytes) * 1e10) as f32))
    }
}

/// IMOD stores the origin negated unless a flag says otherwise. So did the headers from before the identifier
/// `MAP`, in the place that it has now.
fn stated_origin(bytes: &[u8], header: &Header, order: ByteOrder, imod_flags: Option<u32>) -> [f64; 3] {
    let [z, x, y] =
        [0, 4, 8].map(|offset| f32::from_bits(order.unsigned(&bytes[MAP_ID.start + offset..][..4]) as u32));
    let has_stamp = [0x44, 0x11].contains(&bytes[MACHINE_STAMP.start]) && bytes[MACHINE_STAMP][2..] == [0, 0];
    let is_old = !bytes[MAP_ID].starts_with(b"MAP") && !has_stamp && (z.is_normal() || x.is_normal());
    let origin = if is_old && header.origin == [0.0; 3] {
        [-z, -y, -x]
    } else {
        [2, 1, 0].map(|axis| origin_sign(imod_flags) * header.origin[axis])
    };
    origin.map(|position| if position.is_finite() { shortest(position) + 0.0 } else { 0.0 })
}

/// What the origin is multiplied by in a header with these flags.
pub(in crate::io) fn origin_sign(imod_flags: Option<u32>) -> f32 {
    if imod_flags.is_some_and(|flags| flags & IMOD_USUAL_ORIGIN == 0) { -1.0 } else { 1.0 }
}

/// The number as it was typed: 11.4, and not 11.399999618530273.
pub(super) fn shortest(number: f32) -> f64 {
    number.to_string().parse().unwrap_or(f64::NAN)
}
