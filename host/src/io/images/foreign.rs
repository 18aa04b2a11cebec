//! Formats that we know by their first bytes, but do not read.

use crate::Error;
use crate::error::error;

const FFMPEG: &str =
    "convert it to a folder of frames, as with `ffmpeg -i MOVIE -fps_mode passthrough FOLDER/%06d.png`";
const BIO_FORMATS: &str = "convert it with Bio-Formats, as with `bfconvert FILE movie.ome.tif`";
const EXPORT: &str = "export its images as TIFF or NPY";

/// The offset of a signature, the signature, the format's name, and the remedy.
const FORMATS: [(usize, &[u8], &str, &str); 14] = [
    (4, b"ftyp", "a QuickTime or MP4 video", FFMPEG),
    (4, b"moov", "a QuickTime video", FFMPEG),
    (4, b"mdat", "a QuickTime video", FFMPEG),
    (4, b"wide", "a QuickTime video", FFMPEG),
    (8, b"AVI ", "an AVI video", FFMPEG),
    (0, b"\x1a\x45\xdf\xa3", "a Matroska or WebM video", FFMPEG),
    (0, b"\x30\x26\xb2\x75", "a Windows Media video", FFMPEG),
    (0, b"\0\0\x01\xba", "an MPEG video", FFMPEG),
    (0, b"\xed\xfe\0\0", "a StreamPix sequence", FFMPEG),
    (0, b"GIF8", "a GIF image", FFMPEG),
    (0, b"\xda\xce\xbe\x0a", "a Nikon ND2 file", BIO_FORMATS),
    (0, b"ZISRAWFILE", "a Zeiss CZI file", BIO_FORMATS),
    (0, b"\x89HDF", "an HDF5 file", EXPORT),
    (0, b"TDSm", "a LabVIEW TDMS file", EXPORT),
];

/// Why a file that begins with `start` cannot be read, if its format is known.
pub(super) fn refusal(start: &[u8]) -> Option<Error> {
    let (.., name, remedy) = FORMATS.into_iter().find(|(offset, signature, ..)| {
        start.get(*offset..).is_some_and(|rest| rest.starts_with(signature))
    })?;
    Some(error!(Unsupported, "this is {name}, which beadvox does not read; {remedy}"))
}
