//! Units of length, as files and people spell them.

use std::fmt;
use std::str::FromStr;

use crate::error::error;
use crate::{Error, Result};

/// The unit of a spacing, an origin or a stage position. As text: `angstrom`, `nm`, `um`, `mm`, `cm` or `m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LengthUnit {
    /// 10⁻¹⁰ m, the unit of MRC files.
    Angstrom,
    /// 10⁻⁹ m.
    Nanometre,
    /// 10⁻⁶ m.
    Micrometre,
    /// 10⁻³ m.
    Millimetre,
    /// 10⁻² m.
    Centimetre,
    /// The SI unit.
    Metre,
}

impl LengthUnit {
    /// How many of `other` make one of this unit.
    pub fn in_units_of(self, other: Self) -> f64 {
        self.angstroms() / other.angstroms()
    }

    fn angstroms(self) -> f64 {
        match self {
            Self::Angstrom => 1.0,
            Self::Nanometre => 1e1,
            Self::Micrometre => 1e4,
            Self::Millimetre => 1e7,
            Self::Centimetre => 1e8,
            Self::Metre => 1e10,
        }
    }
}

impl FromStr for LengthUnit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase().replace("meter", "metre");
        match lower.strip_suffix('s').filter(|word| word.len() > 2).unwrap_or(&lower) {
            "angstrom" | "ångström" | "å" | "\\u00c5" | "&#197;" => Ok(Self::Angstrom),
            "nm" | "nanometre" => Ok(Self::Nanometre),
            "um" | "\u{b5}m" | "\u{3bc}m" | "\\u00b5m" | "&#181;m" | "micron" | "micrometre" => {
                Ok(Self::Micrometre)
            }
            "mm" | "millimetre" => Ok(Self::Millimetre),
            "cm" | "centimetre" => Ok(Self::Centimetre),
            "m" | "metre" => Ok(Self::Metre),
            _ => Err(error!(
                InvalidSetting,
                "{text:?} is not a unit of length; use angstrom, nm, um, mm, cm or m"
            )),
        }
    }
}

impl fmt::Display for LengthUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Angstrom => "angstrom",
            Self::Nanometre => "nm",
            Self::Micrometre => "um",
            Self::Millimetre => "mm",
            Self::Centimetre => "cm",
            Self::Metre => "m",
        })
    }
}

/// The seconds in a unit of time, as files and people spell it.
pub(crate) fn seconds_in(unit: &str) -> Option<f64> {
    match unit.trim().to_lowercase().as_str() {
        "min" | "minutes" => Some(60.0),
        "s" | "sec" | "second" | "seconds" => Some(1.0),
        "ms" | "msec" | "milliseconds" => Some(1e-3),
        "us" | "\u{b5}s" | "\u{3bc}s" | "usec" | "microseconds" => Some(1e-6),
        "ns" | "nanoseconds" => Some(1e-9),
        _ => None,
    }
}

/// A time in seconds. 7 ms / 1000 is the nearest number to 0.007 s, which 7 ms × 0.001 need not be.
#[cfg(feature = "io")]
pub(crate) fn in_seconds(time: f64, unit_s: f64) -> f64 {
    if unit_s < 1.0 { time / unit_s.recip().round() } else { time * unit_s }
}
