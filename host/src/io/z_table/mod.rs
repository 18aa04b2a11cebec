//! Z tables on disk: our own format, and qtrk's.
//!
//! docs/formats.md describes ours.

mod backgrounds;
mod images;

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::OutputKind;
use super::limits::MAX_TEXT_BYTES;
use super::sample::ByteOrder;
use super::source::{Source, zeroed};
use super::stored_settings::{self, StoredSettings, check_version};
use super::{ListedRoi, SampleType, write_atomically};
use crate::Result;
use crate::error::{ensure, error};
use crate::tracking::{Notes, Settings, ZTable};
use backgrounds::StoredBackground;
use images::StoredModel;

pub(super) const MAGIC: &[u8; 8] = b"BEADVOXZ";
const VERSION: u32 = 3;
const PREFIX_BYTES: u64 = 16;

#[derive(Serialize, Deserialize)]
struct Header {
    settings: StoredSettings,
    beads: u32,
    /// Empty if they are 0, 1, 2 and so on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    bead_numbers: Vec<u32>,
    rings: u32,
    stage_positions: Vec<f64>,
    unit: String,
    focal_shift: f64,
    rois: Vec<ListedRoi>,
    /// For each bead. Empty before version 3.
    #[serde(default)]
    bead_places: Vec<Option<[f64; 2]>>,
    /// For each bead, or empty if none has a model.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    images: Vec<Option<StoredModel>>,
    /// For each bead, or empty if none has a background.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    backgrounds: Vec<Option<StoredBackground>>,
    /// In the unit of the stage positions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hysteresis: Option<f64>,
}

/// A Z table as a file holds it: with its geometry, so that a tracker with other settings refuses it, and with a
/// checksum.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ZTableFile {
    /// The table.
    pub table: ZTable,
    /// Where each bead was when its table was measured, by which it can be recognised later. It may be empty.
    pub rois: Vec<ListedRoi>,
}

impl ZTableFile {
    /// A table without ROIs.
    pub fn new(table: ZTable) -> Self {
        Self { table, rois: Vec::new() }
    }

    /// Writes the file atomically. Its usual extension is `.zlut`.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        OutputKind::ZTable.protect_older(path.as_ref())?;
        write_atomically(path, |file| self.write_to(file))
    }

    /// The bytes that [`write`](Self::write) would put in a file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write_to(&mut bytes)?;
        Ok(bytes)
    }

    /// Reads the bytes of a file.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Self::parse(Source::InMemory(bytes))
    }

    fn write_to(&self, file: &mut dyn std::io::Write) -> Result<()> {
        let (table, places) = (&self.table, self.table.bead_places());
        let header = Header {
            settings: stored_settings::store(table.settings()),
            beads: table.bead_count() as u32,
            bead_numbers: if table.beads() == table.bead_count() {
                Vec::new()
            } else {
                table.bead_numbers().into()
            },
            rings: table.rings() as u32,
            stage_positions: table.stage_positions().into(),
            unit: table.unit().into(),
            focal_shift: table.focal_shift(),
            rois: self.rois.clone(),
            bead_places: table.bead_numbers().iter().map(|&bead| places[bead as usize]).collect(),
            images: match table.has_images() {
                true => {
                    table.image_models().iter().map(|model| model.as_deref().map(StoredModel::of)).collect()
                }
                false => Vec::new(),
            },
            backgrounds: match table.backgrounds().iter().any(Option::is_some) {
                true => {
                    table.backgrounds().iter().map(|own| own.as_deref().map(StoredBackground::of)).collect()
                }
                false => Vec::new(),
            },
            hysteresis: table.hysteresis().map(|lag| lag / table.focal_shift().abs()),
        };
        let header = serde_json::to_vec(&header).map_err(std::io::Error::from)?;
        ensure!(
            header.len() as u64 <= MAX_TEXT_BYTES,
            LimitExceeded,
            "the ROIs exceed {MAX_TEXT_BYTES} bytes"
        );
        let prefix = [&MAGIC[..], &VERSION.to_le_bytes(), &(header.len() as u32).to_le_bytes()].concat();
        let numbers = [table.ring_coverage(), table.profiles(), table.notes().as_flattened()];
        let backgrounds = table.backgrounds().iter().flatten().map(|background| &background.light[..]);
        let numbers = numbers.into_iter().chain(backgrounds).flat_map(|numbers| numbers.chunks(1 << 16));
        let numbers = numbers.map(|run| run.iter().flat_map(|number| number.to_le_bytes()).collect());
        let models = table.image_models().iter().flatten().map(|model| StoredModel::bytes_of(model));
        let mut checksum = crc32fast::Hasher::new();
        for bytes in [prefix, header].into_iter().chain(numbers).chain(models) {
            checksum.update(&bytes);
            file.write_all(&bytes)?;
        }
        Ok(file.write_all(&checksum.finalize().to_le_bytes())?)
    }

    /// Reads a file that [`write`](Self::write) made, in this version or an earlier one.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Source::open(path).and_then(Self::parse).map_err(|error| error.context(path.display()))
    }

    fn parse(mut source: Source) -> Result<Self> {
        let is_ours = source.start(8)? == MAGIC;
        ensure!(is_ours, Malformed, "this is not a Z table of beadvox; one of qtrk's must be imported");
        let prefix = source.bytes(0, PREFIX_BYTES, "its header")?;
        let version = ByteOrder::Little.unsigned(&prefix[8..12]);
        check_version(version, VERSION.into())?;
        let header_bytes = ByteOrder::Little.unsigned(&prefix[12..]);
        ensure!(
            header_bytes <= MAX_TEXT_BYTES,
            Malformed,
            "the Z table is damaged: its header cannot have {header_bytes} bytes"
        );
        let json = source.bytes(PREFIX_BYTES, header_bytes, "its header")?;
        let header: Header = serde_json::from_slice(&json)
            .map_err(|cause| error!(Malformed, "the Z table is damaged: {cause}"))?;

        let rings_in_all = u64::from(header.beads) * u64::from(header.rings);
        let values = rings_in_all.saturating_mul(header.stage_positions.len() as u64);
        let coverage_offset = PREFIX_BYTES + header_bytes;
        let coverage = floats(&source, coverage_offset, rings_in_all)?;
        let profiles = floats(&source, coverage_offset + 4 * rings_in_all, values)?;
        let mut end = coverage_offset + 4 * (rings_in_all + values);
        // Each version notes more of a plane, after what the one before did.
        let notes_per_plane = match version {
            ..=1 => 0,
            2 => 2,
            _ => 4,
        };
        let note_values =
            notes_per_plane as u64 * u64::from(header.beads) * header.stage_positions.len() as u64;
        let notes = floats(&source, end, note_values)?;
        end += 4 * note_values;
        let mut backgrounds = Vec::new();
        for stored in &header.backgrounds {
            let pixels = stored.as_ref().map_or(0, StoredBackground::pixels);
            let light = floats(&source, end, pixels)?;
            backgrounds.push(stored.as_ref().map(|stored| Arc::new(stored.restore(light))));
            end += 4 * pixels;
        }
        let models_offset = end;
        end = header.images.iter().flatten().fold(end, |end, model| end.saturating_add(model.size_bytes()));
        ensure!(end <= source.known_bytes(), Truncated, "the file is truncated: it ends within the images");
        let mut checksum = crc32fast::Hasher::new();
        for offset in (0..end).step_by(1 << 20) {
            checksum.update(&source.bytes(offset, (end - offset).min(1 << 20), "its profiles")?);
        }
        let is_intact = source.bytes(end, 4, "its checksum")? == checksum.finalize().to_le_bytes();
        ensure!(
            is_intact && source.known_bytes() == end + 4,
            Malformed,
            "the Z table is damaged: its checksum is wrong"
        );

        let settings = stored_settings::restore(&header.settings)?;
        check_rings(header.rings.into(), &settings)?;
        let mut table =
            ZTable::new(&settings, header.stage_positions, profiles)?.with_ring_coverage(coverage)?;
        if notes_per_plane > 0 {
            let padded = |given: &[f32]| -> Notes {
                std::array::from_fn(|note| *given.get(note).unwrap_or(&f32::NAN))
            };
            table = table.with_notes(notes.chunks(notes_per_plane).map(padded).collect());
        }
        if !header.images.is_empty() {
            table = table.with_image_models(StoredModel::read_all(
                &header.images,
                &mut source,
                models_offset,
            )?)?;
        }
        if !backgrounds.is_empty() {
            table = table.with_backgrounds(backgrounds)?;
        }
        if !header.bead_numbers.is_empty() {
            table = table.with_bead_numbers(header.bead_numbers)?;
        }
        let places = if version >= 3 { header.bead_places } else { middles_of(&header.rois, &table) };
        Ok(Self {
            table: table
                .with_hysteresis(header.hysteresis)
                .with_bead_places(places)?
                .with_focal_shift(header.focal_shift)?
                .with_unit(&header.unit),
            rois: header.rois,
        })
    }

    /// Reads qtrk's `.radialzlut`. It holds no geometry, so `settings` must be those it was measured with, of
    /// the preset `qtrk`. Without `stage_positions`, which may rise or fall, z is in planes.
    pub fn import_radialzlut(
        path: impl AsRef<Path>,
        settings: &Settings,
        stage_positions: Option<&[f64]>,
    ) -> Result<Self> {
        let import = |mut source: Source| {
            ensure!(settings.is_qtrk(), InvalidSetting, "qtrk's tables need the preset qtrk");
            let header = source.bytes(0, 12, "its header")?;
            ensure!(
                header.contains(&0),
                Unsupported,
                "this is text, and no .radialzlut. A table of MagScope's has other rings than beadvox: it serves in MagScope, through \
                 beadvox.magtrack, and for other work you build a table from the Z stack"
            );
            let [beads, planes, rings] = [0, 4, 8].map(|at| ByteOrder::Little.unsigned(&header[at..at + 4]));
            let (values, size_bytes) = ((beads * planes).saturating_mul(rings), source.known_bytes());
            ensure!(
                values > 0 && values.saturating_mul(4) == size_bytes - 12,
                Malformed,
                "{size_bytes} bytes are not a whole .radialzlut of {beads} beads, {planes} planes and {rings} rings"
            );
            check_rings(rings, settings)?;
            let mut profiles = floats(&source, 12, values)?;
            let mut positions =
                stage_positions.map_or_else(|| (0..planes).map(|plane| plane as f64).collect(), Vec::from);
            let count = positions.len();
            ensure!(
                count as u64 == planes,
                Mismatch,
                "the table has {planes} planes, but there are {count} stage positions"
            );
            if positions.first() > positions.last() {
                positions.reverse();
                // Reversing a bead's values and then each profile reverses its planes.
                profiles.chunks_mut(count * rings as usize).for_each(<[f32]>::reverse);
                profiles.chunks_mut(rings as usize).for_each(<[f32]>::reverse);
            }
            ZTable::new(settings, positions, profiles).map(Self::new)
        };
        Source::open(path.as_ref()).and_then(import).map_err(|error| error.context(path.as_ref().display()))
    }
}

/// For each bead of a table that records no places, the middle of its ROI.
fn middles_of(rois: &[ListedRoi], table: &ZTable) -> Vec<Option<[f64; 2]>> {
    let mut places = vec![None; table.beads()];
    for roi in rois {
        if let Some(place) = places.get_mut(roi.bead as usize) {
            *place = Some(roi.roi().middle(table.settings()));
        }
    }
    places
}

fn check_rings(rings: u64, settings: &Settings) -> Result<()> {
    let (expected, width) = (settings.z_rings()?, settings.roi_width());
    ensure!(
        rings == expected as u64,
        Mismatch,
        "the table has {rings} rings, but a ROI of {width} pixels has {expected} with these settings; their number is \
         (width / 2 * z_roi_coverage - z_min_radius_px) * z_radial_coverage"
    );
    Ok(())
}

fn floats(source: &Source, offset: u64, count: u64) -> Result<Vec<f32>> {
    let most = ZTable::MAX_VALUES;
    ensure!(count <= most as u64, LimitExceeded, "a Z table of {count} values exceeds the limit of {most}");
    ensure!(
        offset + 4 * count <= source.known_bytes(),
        Truncated,
        "the file is truncated: it ends within the table"
    );
    let mut numbers = zeroed(count)?;
    source.read_at(offset, bytemuck::cast_slice_mut(&mut numbers))?;
    SampleType::F32.reorder(bytemuck::cast_slice_mut(&mut numbers), ByteOrder::Little);
    Ok(numbers)
}
