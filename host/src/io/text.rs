//! From bytes to text, and from XML to values.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::error::{ensure, error};

/// The encoding is told from this much, counted from the first byte that is not ASCII.
const GUESSING_BYTES: usize = 1 << 16;

/// A spreadsheet would run a cell that starts with one of these, so we write a `'` before it.
pub(super) const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

pub(super) fn without_formula_guard(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| rest.starts_with(FORMULA_STARTS)).unwrap_or(cell)
}

/// The likeliest encoding of text that has no byte order mark.
pub(super) fn guess_encoding(bytes: &[u8]) -> &'static Encoding {
    // A lone `µ` fits many encodings. The domain of a western country makes Windows-1252 the likeliest.
    const WESTERN_DOMAIN: &[u8] = b"nl";
    let end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + GUESSING_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..end], false);
    detector.guess(Some(WESTERN_DOMAIN), Utf8Detection::Allow)
}

/// Text in any encoding.
pub(super) fn decode(bytes: &[u8]) -> String {
    guess_encoding(bytes).decode(bytes).0.into_owned()
}

/// The content of a text file, without the mark with which DOS ends one.
pub(super) fn decode_file(bytes: &[u8]) -> Result<String> {
    let text = decode(bytes);
    ensure!(!text.contains('\0'), Malformed, "this is not a text file; save it as CSV in UTF-8");
    Ok(text.trim_end_matches('\u{1a}').into())
}

pub(super) fn from_xml<T: DeserializeOwned>(xml: &str) -> Result<T> {
    quick_xml::de::from_str(xml).map_err(|cause| error!(Malformed, "its XML is not as expected: {cause}"))
}
