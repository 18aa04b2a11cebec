//! The header of a new MRC file: what the voxels say, and what still holds of their source's.

use std::array::from_fn;
use std::borrow::Cow;

use ::mrc::Header;

use super::{Ancestor, Ancestry};
use crate::Result;
use crate::error::ensure;
use crate::io::images::mrc::{
    HEADER_BYTES, IMOD_FLAGS, IMOD_SIGNED_BYTES, LABEL_BYTES, MrcHeader, OWN_LABEL, VOLUME_STACK, origin_sign,
};
use crate::io::images::{FileLayout, FormatHeader, ImageFile};
use crate::io::sample::ByteOrder;
use crate::io::source::zeroed;
use crate::io::{LengthUnit, SampleType};
use crate::volume::{Real, VolumeView};

const MAX_LABELS: usize = 10;
/// Where the field `extra` starts in the header.
const EXTRA_OFFSET: usize = 96;
/// In voxels. The rounding of a header's `f32`s stays well below it.
const GRID_TOLERANCE: f64 = 1e-3;

/// Converts the voxels of one file, and gathers their statistics.
pub(super) struct Encoder {
    fields: Header,
    extended: Vec<u8>,
    stored: SampleType,
    summary: VoxelSummary,
}

struct VoxelSummary {
    count: f64,
    min: f64,
    max: f64,
    mean: f64,
    /// The sum of squared differences from the mean.
    scatter: f64,
}

impl VoxelSummary {
    const EMPTY: Self = Self { count: 0.0, min: f64::MAX, max: f64::MIN, mean: 0.0, scatter: 0.0 };

    fn add<T: Real>(&mut self, samples: &[u8]) -> Result<()> {
        /// Short enough for one task, so that no threads start.
        const RUN: usize = 1 << 16;
        let values = bytemuck::try_cast_slice::<u8, T>(samples)
            .map_or_else(|_| Cow::Owned(bytemuck::pod_collect_to_vec(samples)), Cow::Borrowed);
        for run in values.chunks(RUN) {
            let part = VolumeView::from_slice([1, 1, run.len()], run)?.statistics()?;
            let (count, difference) = (run.len() as f64, part.mean - self.mean);
            let share = count / (self.count + count);
            self.scatter += count * part.deviation.powi(2) + self.count * share * difference.powi(2);
            self.mean += share * difference;
            self.count += count;
            (self.min, self.max) = (self.min.min(part.min), self.max.max(part.max));
        }
        Ok(())
    }
}

impl Encoder {
    pub fn new(layout: &FileLayout, ancestry: &Ancestry, dropped: &mut Vec<String>) -> Result<Self> {
        let mut fields = Header::new();
        // Programs disagree on the sign of bytes, so unsigned ones are widened.
        let (mode, stored) = match layout.plane.sample_type {
            SampleType::U8 | SampleType::U16 => (6, SampleType::U16),
            SampleType::I8 => (0, SampleType::I8),
            SampleType::I16 => (1, SampleType::I16),
            SampleType::Complex32 => (4, SampleType::Complex32),
            _ => (2, SampleType::F32),
        };
        fields.mode = mode;
        ensure!(
            i32::try_from(layout.count).is_ok(),
            LimitExceeded,
            "MRC cannot count {} slices",
            layout.count
        );
        [fields.nz, fields.ny, fields.nx] = shape_of(layout).map(|length| length as i32);
        [fields.mz, fields.my, fields.mx] =
            [if layout.geometry.is_stack { 1 } else { fields.nz }, fields.ny, fields.nx];
        fields.ispg = i32::from(!layout.geometry.is_stack);
        let to_angstrom = layout.geometry.unit.map_or(1.0, |unit| unit.in_units_of(LengthUnit::Angstrom));
        fields.origin = [2, 1, 0].map(|axis| (layout.geometry.origin[axis] * to_angstrom) as f32);

        if layout.geometry.unit.is_none()
            && layout.geometry.is_spacing_known.contains(&true)
            && ancestry.source.is_some()
        {
            dropped.push("the input's spacing has no unit, and in MRC it counts as angstrom".into());
        }

        let (mut labels, mut extended) = (Vec::new(), Vec::new());
        if let Some(source @ Ancestor { header: Some(FormatHeader::Mrc(header)), .. }) = &ancestry.source {
            let descent = Descent { header, source, layout, ancestry };
            descent.keep_placement(&mut fields, dropped);
            descent.keep_cell(&mut fields, dropped);
            extended = descent.extended_header(dropped).to_vec();
            descent.keep_extra_fields(&mut fields, !extended.is_empty());
            labels = labels_of(header);
        }
        fields.nsymbt = extended.len() as i32;
        let [z_step, y_step, x_step] = layout.geometry.spacing_or(0.0).map(|step| step * to_angstrom);
        [fields.zlen, fields.ylen, fields.xlen] =
            [(z_step, fields.mz), (y_step, fields.my), (x_step, fields.mx)]
                .map(|(step, intervals)| (step * f64::from(intervals)) as f32);
        fields.set_nversion(20141);

        if labels.len() == MAX_LABELS {
            // The first label usually says where the data came from.
            let lost = String::from_utf8_lossy(labels.remove(1));
            dropped.push(format!("MRC has room for ten labels, so the second was dropped: {lost:?}"));
        }
        for (place, label) in fields.label.chunks_mut(LABEL_BYTES).zip(labels) {
            place.fill(b' ');
            place[..label.len()].copy_from_slice(label);
        }
        fields.add_label(
            &ancestry.label.as_ref().map_or(OWN_LABEL.into(), |label| format!("{OWN_LABEL}: {label}")),
        );
        Ok(Self { fields, extended, stored, summary: VoxelSummary::EMPTY })
    }

    /// The samples as the file stores them, if it can hold each one exactly.
    pub fn encode<'a>(&self, given: SampleType, samples: &'a [u8]) -> Result<(SampleType, Cow<'a, [u8]>)> {
        let mut encoded = Cow::Borrowed(samples);
        if given != self.stored {
            let count = (samples.len() / given.size_bytes()) as u64;
            if self.stored == SampleType::F32 {
                let mut values = zeroed::<f64>(count)?;
                given.convert(samples, SampleType::F64, bytemuck::cast_slice_mut(&mut values))?;
                for value in values {
                    ensure!(
                        f64::from(value as f32) == value || value.is_nan(),
                        Unsupported,
                        "MRC has no {given}, and float32 would round the value {value}; convert the volume to \
                         float32, or write TIFF or NPY"
                    );
                }
            }
            encoded = Cow::Owned(zeroed(count * self.stored.size_bytes() as u64)?);
            given.convert(samples, self.stored, encoded.to_mut())?;
        }
        Ok((self.stored, encoded))
    }

    /// Adds encoded samples to the statistics.
    pub fn measure(&mut self, encoded: &[u8]) -> Result<()> {
        match self.stored {
            SampleType::I8 => self.summary.add::<i8>(encoded),
            SampleType::I16 => self.summary.add::<i16>(encoded),
            SampleType::U16 => self.summary.add::<u16>(encoded),
            SampleType::F32 => self.summary.add::<f32>(encoded),
            _ => Ok(()),
        }
    }

    /// With the statistics of the voxels so far, if there are any and all are finite.
    pub fn header(&self) -> Vec<u8> {
        let mut fields = self.fields;
        let VoxelSummary { count, min, max, mean, scatter } = self.summary;
        if count > 0.0 && scatter.is_finite() {
            [fields.dmin, fields.dmax, fields.dmean, fields.rms] =
                [min, max, mean, (scatter / count).sqrt()].map(|number| number as f32);
        }
        let mut bytes = [0; HEADER_BYTES];
        fields.encode_to_bytes(&mut bytes);
        [&bytes[..], &self.extended].concat()
    }
}

fn shape_of(layout: &FileLayout) -> [usize; 3] {
    [layout.count, layout.plane.height, layout.plane.width]
}

/// The labels that are not blank. Their count in the header is often too low, so further ones count if they are text.
fn labels_of(header: &MrcHeader) -> Vec<&[u8]> {
    let labels = header.fields.label.chunks(LABEL_BYTES).zip(0..).filter_map(|(label, index)| {
        let text = label.split(|&byte| byte == 0).next()?.trim_ascii_end();
        (!text.is_empty() && (index < header.fields.nlabl || is_text(text))).then_some(text)
    });
    labels.collect()
}

fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| (b' '..=b'~').contains(byte))
}

fn has_symmetry(header: &MrcHeader) -> bool {
    header.fields.ispg % VOLUME_STACK > 1
}

fn cell_angles(header: &MrcHeader) -> [f32; 3] {
    let Header { alpha, beta, gamma, .. } = header.fields;
    [alpha, beta, gamma].map(|angle| if angle > 0.0 && angle < 180.0 { angle } else { 90.0 })
}

/// What the header says that only MRC can.
pub(super) fn particulars(header: &MrcHeader) -> Vec<&'static str> {
    let has_labels = labels_of(header).iter().any(|label| !label.starts_with(OWN_LABEL.as_bytes()));
    let all = [
        (has_labels, "labels"),
        (header.fields.nsymbt > 0, "extended header"),
        (has_symmetry(header), "space group"),
        (cell_angles(header) != [90.0; 3], "cell angles"),
        (header.starts() != [0.0; 3] && header.stated_origin != [0.0; 3], "start indices"),
    ];
    all.into_iter().filter_map(|(is_there, name)| is_there.then_some(name)).collect()
}

/// A new file beside the MRC file that it is made from.
struct Descent<'a> {
    header: &'a MrcHeader,
    source: &'a Ancestor,
    layout: &'a FileLayout,
    ancestry: &'a Ancestry,
}

impl Descent<'_> {
    /// How many new voxels make one of the source's, along z, y and x.
    fn refinement(&self) -> [f64; 3] {
        from_fn(|axis| self.source.geometry.spacing[axis] / self.layout.geometry.spacing[axis])
    }

    /// How far the first voxel has moved, in new voxels.
    fn offset(&self) -> [f64; 3] {
        let (old, new) = (&self.source.geometry, &self.layout.geometry);
        from_fn(|axis| (new.origin[axis] - old.origin[axis]) / new.spacing[axis])
    }

    /// Whether the map is a part of a crystal's cell, and not a box of its own.
    fn is_crystallographic(&self) -> bool {
        let Header { mx, my, mz, .. } = self.header.fields;
        let samples_another_cell =
            mx > 0 && my > 0 && mz > 0 && [my as usize, mx as usize] != self.source.shape[1..];
        !self.layout.geometry.is_stack && (has_symmetry(self.header) || samples_another_cell)
    }

    /// Programs read either the start indices or the origin, so each stays in use if the source used it.
    fn keep_placement(&self, fields: &mut Header, dropped: &mut Vec<String>) {
        let old = self.header.starts();
        if old == [0.0; 3] && !(self.is_crystallographic() && self.header.stated_origin == [0.0; 3]) {
            return;
        }
        let Some(starts) =
            whole_numbers(from_fn(|axis| old[axis] * self.refinement()[axis] + self.offset()[axis]))
        else {
            return dropped
                .push("the start indices would not be whole, so only the origin places the map".into());
        };
        [fields.nzstart, fields.nystart, fields.nxstart] = starts;
        if self.header.stated_origin == [0.0; 3] {
            fields.origin = [0.0; 3];
        }
    }

    fn keeps_symmetry(&self) -> bool {
        self.is_crystallographic() && !self.ancestry.has_moved && self.cell_sampling().is_some()
    }

    /// The intervals of the source's cell in new voxels, if they are whole.
    fn cell_sampling(&self) -> Option<[i32; 3]> {
        let old = [self.header.fields.mz, self.header.fields.my, self.header.fields.mx];
        whole_numbers(from_fn(|axis| f64::from(old[axis]) * self.refinement()[axis]))
            .filter(|intervals| intervals.iter().all(|&count| count > 0))
    }

    fn keeps_sections(&self) -> bool {
        self.layout.count == self.source.shape[0]
            && self.offset()[0].abs() < GRID_TOLERANCE
            && self.header.axes == ImageFile::STORED_IN_ORDER
            && !self.ancestry.has_moved
    }

    fn keep_cell(&self, fields: &mut Header, dropped: &mut Vec<String>) {
        let old = &self.header.fields;
        [fields.alpha, fields.beta, fields.gamma] = cell_angles(self.header);
        if let Some(intervals) = self.cell_sampling().filter(|_| self.keeps_symmetry()) {
            [fields.mz, fields.my, fields.mx] = intervals;
            fields.ispg = old.ispg.max(1);
        } else if old.ispg > VOLUME_STACK
            && old.mz > 0
            && self.keeps_sections()
            && !self.layout.geometry.is_stack
        {
            (fields.mz, fields.ispg) = (old.mz, old.ispg);
        } else if old.ispg > 1 {
            dropped.push(format!("the space group {} holds no longer, and was dropped", old.ispg));
        } else if old.ispg == 0 && self.layout.count == 1 {
            fields.ispg = 0;
        }
    }

    /// It holds either symmetry operators as text, or a record for each section.
    fn extended_header(&self, dropped: &mut Vec<String>) -> &[u8] {
        let is_symmetry = |bytes: &[u8]| self.header.fields.exttyp() == *b"CCP4" || is_text(bytes);
        let cause = match self.header.extended.as_deref() {
            None => "it is too large",
            Some([]) => return &[],
            Some(bytes) if is_symmetry(bytes) => {
                if self.keeps_symmetry() || !has_symmetry(self.header) {
                    return bytes;
                }
                "its symmetry holds no longer"
            }
            Some(_) if self.header.order != ByteOrder::Little => "it is big-endian",
            Some(_) if !self.keeps_sections() => "it describes the sections of the input",
            Some(_) if self.header.is_from_fei() && self.refinement()[1..] != [1.0; 2] => {
                "it states the pixel size of the input"
            }
            Some(bytes) => return bytes,
        };
        dropped.push(format!("the extended header was dropped, since {cause}"));
        &[]
    }

    /// The spare fields describe the extended header, and hold what IMOD knows of the tilts.
    fn keep_extra_fields(&self, fields: &mut Header, has_extended_header: bool) {
        let old = &self.header.fields;
        if self.header.order == ByteOrder::Little && (has_extended_header || self.header.imod_flags.is_some())
        {
            fields.extra = old.extra;
            if let Some(flags) = self.header.imod_flags {
                fields.extra[IMOD_FLAGS.start - EXTRA_OFFSET..][..4]
                    .copy_from_slice(&(flags | IMOD_SIGNED_BYTES).to_le_bytes());
                fields.origin = fields.origin.map(|position| origin_sign(Some(flags)) * position + 0.0);
            }
        }
        fields.set_exttyp(match old.exttyp() {
            _ if !has_extended_header => [0; 4],
            [0, 0, 0, 0] if has_symmetry(self.header) => *b"CCP4",
            kind => kind,
        });
    }
}

fn whole_numbers(numbers: [f64; 3]) -> Option<[i32; 3]> {
    let rounded = numbers.map(|number| number.round() as i32);
    (0..3).all(|axis| (numbers[axis] - f64::from(rounded[axis])).abs() < GRID_TOLERANCE).then_some(rounded)
}
