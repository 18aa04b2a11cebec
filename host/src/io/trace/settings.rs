//! The settings file beside a trace.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use super::input::{Input, Wanted};
use super::{arrow, named_files};
use crate::Result;
use crate::error::{ensure, error};
use crate::io::limits::MAX_TEXT_BYTES;
use crate::io::source::{Source, read_whole};
use crate::io::stored_settings::{self, check_version};
use crate::io::{ListedRoi, RawLayout, Selection, text, write_atomically};
use crate::tracking::{FrameLayout, PixelFormat, Settings};

const FORMAT: &str = "beadvox-settings";
const VERSION: u64 = 1;
const FILE_NAMES: [&str; 5] = ["dark", "offset", "gain", "z_table", "frame_values"];

/// All that it takes to make a trace again from its frames. It is stored as JSON, which may be edited.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct TraceSettings {
    format: String,
    version: u64,
    /// The program and its version, for the record.
    #[serde(default)]
    pub written_by: String,
    /// The recording, for the record.
    #[serde(default)]
    pub recording: String,
    /// The device, for the record.
    #[serde(default)]
    pub device: String,
    /// The layout of a raw recording.
    #[serde(default, serialize_with = "store_raw", deserialize_with = "restore_raw")]
    pub raw_layout: Option<RawLayout>,
    /// Whether 8-bit pixels are signed, in place of what the recording says.
    #[serde(default)]
    pub signed_bytes: Option<bool>,
    /// The stage position and the channel of the recording.
    #[serde(default)]
    pub selection: Selection,
    /// The tracker's settings, by the names of [`Settings::set`].
    #[serde(serialize_with = "store_tracker", deserialize_with = "restore_tracker")]
    pub tracker: Settings,
    /// An image to subtract from the pixels.
    pub dark: Option<PathBuf>,
    /// An image to add to the pixels.
    pub offset: Option<PathBuf>,
    /// An image to multiply the pixels by after that.
    pub gain: Option<PathBuf>,
    /// The Z table.
    pub z_table: Option<PathBuf>,
    /// A table of [`FrameValues`](crate::io::FrameValues).
    #[serde(default)]
    pub frame_values: Option<PathBuf>,
    /// Checksums of those five files, by the names of their fields, and under `recording` that of the recording's first
    /// frame. They tell whether a file is still the same.
    #[serde(default)]
    pub checksums: BTreeMap<String, String>,
    /// The bead of the Z table that serves all beads, if they do not each have their own.
    pub z_table_bead: Option<u32>,
    /// The unit of z.
    pub z_unit: Option<String>,
    /// The factor from stage position to z.
    pub focal_shift: Option<f64>,
    /// Whether the camera's background is learnt from the recording, if the Z table has images.
    #[serde(default)]
    pub learn_background: bool,
    /// The frames over which it is learnt: the first, and the one after the last. They serve again for the same recording, even if
    /// that has grown, and so give the same background.
    #[serde(default)]
    pub background_frames: Option<[usize; 2]>,
    /// Whether the ROIs follow their beads.
    #[serde(default)]
    pub follow: bool,
    /// How often lost beads are searched for.
    pub refind_every_frames: Option<u32>,
    /// The beads whose drift is subtracted. With any, the trace has `x_corrected`, `y_corrected` and `z_corrected`.
    #[serde(default)]
    pub references: Vec<u32>,
    /// Whether the trace has `error_px`, `z_mismatch`, `iterations`, `error_z` and `reason`.
    #[serde(default)]
    pub diagnostics: bool,
    /// The width and the height of a pixel. With them the trace has `x_nm` and `y_nm`, and `z_nm` if z has a unit of
    /// length; likewise `x_corrected_nm` and so on.
    #[serde(default)]
    pub pixel_size_nm: Option<[f64; 2]>,
    /// With it the trace has `time_s`, counted from frame 0.
    #[serde(default)]
    pub frame_rate_hz: Option<f64>,
    /// The names of further columns that have one value a frame. Name time stamps in seconds `time_s`.
    #[serde(default)]
    pub frame_columns: Vec<String>,
    /// The ROIs in the first frame. Without any, each frame is one ROI.
    #[serde(default)]
    pub rois: Vec<ListedRoi>,
}

impl TraceSettings {
    /// The settings of a tracker, and nothing else.
    pub fn new(tracker: Settings) -> Self {
        Self {
            format: FORMAT.into(),
            version: VERSION,
            written_by: concat!("beadvox ", env!("CARGO_PKG_VERSION")).into(),
            recording: String::new(),
            device: String::new(),
            raw_layout: None,
            signed_bytes: None,
            selection: Selection::default(),
            tracker,
            dark: None,
            offset: None,
            gain: None,
            z_table: None,
            frame_values: None,
            checksums: BTreeMap::new(),
            z_table_bead: None,
            z_unit: None,
            focal_shift: None,
            learn_background: true,
            background_frames: None,
            follow: false,
            refind_every_frames: None,
            references: Vec::new(),
            diagnostics: false,
            pixel_size_nm: None,
            frame_rate_hz: None,
            frame_columns: Vec::new(),
            rois: Vec::new(),
        }
    }

    /// Where the settings of `trace` are stored: `.settings.json` is added to its name.
    pub fn path_beside(trace: impl AsRef<Path>) -> PathBuf {
        let mut path = trace.as_ref().as_os_str().to_owned();
        path.push(".settings.json");
        path.into()
    }

    /// Reads a file of this version or an earlier one, or the settings inside an Arrow trace. A relative path in them
    /// starts at the file's folder. If the settings have been moved together with a file that they name, they name it in
    /// its new place.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let json = match Self::inside(path)? {
            Some(json) => Ok(json),
            None => read_whole(path, MAX_TEXT_BYTES).and_then(|bytes| text::decode_file(&bytes)),
        };
        Self::from_json(&json.map_err(|error| error.context(path.display()))?, path)
    }

    /// The settings inside a trace or else beside it, if it has any.
    pub fn of_trace(trace: impl AsRef<Path>) -> Result<Option<Self>> {
        Self::of(trace.as_ref(), Self::inside(trace.as_ref())?.as_deref())
    }

    /// Likewise, given the JSON that the trace has `inside`.
    pub(super) fn of(trace: &Path, inside: Option<&str>) -> Result<Option<Self>> {
        match inside {
            Some(json) => Self::from_json(json, trace).map(Some),
            None => {
                Some(Self::path_beside(trace)).filter(|beside| beside.exists()).map(Self::read).transpose()
            }
        }
    }

    /// The JSON in a file, if it is an Arrow trace that has any. A pipe is not looked into, since that would drain it.
    fn inside(path: &Path) -> Result<Option<String>> {
        let is_arrow = Source::open(path)
            .and_then(|mut file| file.start(16))
            .is_ok_and(|start| arrow::recognises(&start));
        Ok(if is_arrow { Input::open(path, Wanted::Known)?.settings } else { None })
    }

    fn from_json(text: &str, path: &Path) -> Result<Self> {
        let malformed = |cause| error!(Malformed, "these are not valid settings: {cause}");
        let parse = || {
            let json: Value = serde_json::from_str(text).map_err(malformed)?;
            ensure!(json["format"] == FORMAT, Malformed, "this is not a settings file of beadvox");
            let version = &json["version"];
            let not_whole =
                || error!(Malformed, "the version is {version}, but must be a whole number such as 1");
            check_version(version.as_u64().ok_or_else(not_whole)?, VERSION)?;
            serde_json::from_str::<Self>(text).map_err(malformed)
        };
        let mut settings = parse().map_err(|error| error.context(path.display()))?;
        let checksums = settings.checksums.clone();
        for (name, file) in settings.files_mut() {
            *file = named_files::locate(file, &path.with_file_name(""), checksums.get(name));
        }
        Ok(settings)
    }

    /// Writes the file atomically, with its paths made absolute.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path, |file| Ok(writeln!(file, "{}", self.to_json()?)?))
    }

    pub(super) fn to_json(&self) -> Result<String> {
        let mut settings = self.clone();
        settings
            .files_mut()
            .try_for_each(|(_, file)| std::path::absolute(&file).map(|absolute| *file = absolute))?;
        Ok(serde_json::to_string_pretty(&settings).map_err(std::io::Error::from)?)
    }

    /// The files that shape a trace's numbers, by their names in the settings.
    pub(crate) fn files(&self) -> [(&'static str, Option<&PathBuf>); 5] {
        let files = [&self.dark, &self.offset, &self.gain, &self.z_table, &self.frame_values];
        std::array::from_fn(|index| (FILE_NAMES[index], files[index].as_ref()))
    }

    fn files_mut(&mut self) -> impl Iterator<Item = (&'static str, &mut PathBuf)> {
        let files =
            [&mut self.dark, &mut self.offset, &mut self.gain, &mut self.z_table, &mut self.frame_values];
        FILE_NAMES.into_iter().zip(files).filter_map(|(name, file)| Some((name, file.as_mut()?)))
    }
}

fn store_tracker<S: Serializer>(settings: &Settings, serializer: S) -> Result<S::Ok, S::Error> {
    stored_settings::store(settings).serialize(serializer)
}

fn restore_tracker<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Settings, D::Error> {
    stored_settings::restore(&Deserialize::deserialize(deserializer)?).map_err(de::Error::custom)
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "PixelFormat", rename_all = "lowercase")]
enum StoredFormat {
    U8,
    U16,
    F32,
    Mono12p,
    Mono12Packed,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredRaw {
    #[serde(with = "StoredFormat")]
    format: PixelFormat,
    width: usize,
    height: usize,
    row_stride_bytes: usize,
    header_bytes: u64,
    gap_bytes: u32,
    big_endian: bool,
    #[serde(default)]
    unpadded_rows: bool,
}

fn store_raw<S: Serializer>(raw: &Option<RawLayout>, serializer: S) -> Result<S::Ok, S::Error> {
    let stored = raw.map(|RawLayout { frame, header_bytes, gap_bytes, big_endian, unpadded_rows }| {
        let (format, width, height, row_stride_bytes) =
            (frame.format(), frame.width(), frame.height(), frame.row_stride_bytes());
        StoredRaw {
            format,
            width,
            height,
            row_stride_bytes,
            header_bytes,
            gap_bytes,
            big_endian,
            unpadded_rows,
        }
    });
    stored.serialize(serializer)
}

fn restore_raw<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<RawLayout>, D::Error> {
    let restore = |StoredRaw {
                       format,
                       width,
                       height,
                       row_stride_bytes,
                       header_bytes,
                       gap_bytes,
                       big_endian,
                       unpadded_rows,
                   }|
     -> Result<_> {
        let frame = FrameLayout::new(format, width, height)?.with_row_stride_bytes(row_stride_bytes)?;
        Ok(RawLayout { frame, header_bytes, gap_bytes, big_endian, unpadded_rows })
    };
    Option::deserialize(deserializer)?.map(restore).transpose().map_err(de::Error::custom)
}
