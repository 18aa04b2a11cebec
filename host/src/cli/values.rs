//! Parsers for the values of options.

use std::fmt::Display;
use std::str::FromStr;

/// `N` numbers with commas or `x` between them, or one that stands for all.
pub fn each<T: FromStr<Err: Display> + Copy, const N: usize>(text: &str) -> Result<[T; N], String> {
    let numbers = text
        .split([',', 'x', 'X'])
        .map(|word| word.trim().parse().map_err(|cause| format!("`{word}`: {cause}")));
    match numbers.collect::<Result<Vec<T>, _>>()?[..] {
        [one] => Ok([one; N]),
        ref all => all.try_into().map_err(|_| format!("give one number or {N}, not {}", all.len())),
    }
}

/// Exactly three numbers.
pub fn three(text: &str) -> Result<[f64; 3], String> {
    if text.matches(',').count() == 2 {
        each(text)
    } else {
        Err("give three numbers with commas between them".into())
    }
}

pub fn positive(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|&number: &f64| number > 0.0 && number.is_finite())
        .ok_or("it must be a positive number".into())
}

/// Three positive numbers, or one that stands for all.
pub fn each_positive(text: &str) -> Result<[f64; 3], String> {
    let numbers: [f64; 3] = each(text)?;
    let are_positive = numbers.iter().all(|&number| number > 0.0 && number.is_finite());
    are_positive.then_some(numbers).ok_or("the numbers must be positive".into())
}

/// A width and a height, or one size for both.
pub fn pixel_size(text: &str) -> Result<[f64; 2], String> {
    let size @ [width, height]: [f64; 2] = each(text)?;
    if !size.iter().all(|&length| length > 0.0 && length.is_normal()) {
        return Err("it must be a positive number of nanometres".into());
    }
    // `92,5` is far likelier to have a decimal comma than to mean such a pixel.
    if text.contains(',') {
        return Err(format!("write a decimal point, or for a width and a height {width}x{height}"));
    }
    Ok(size)
}

/// `A:B`, where either may be left out.
pub fn range(text: &str) -> Result<std::ops::Range<usize>, &'static str> {
    let bound = |word: &str, default| if word.is_empty() { Some(default) } else { word.parse().ok() };
    let range = text.split_once(':').and_then(|(start, end)| Some(bound(start, 0)?..bound(end, usize::MAX)?));
    range
        .filter(|range| !range.is_empty())
        .ok_or("give the first frame and the one after the last, such as 100:200")
}

/// `NAME=VALUE`, for a setting of the tracker.
pub fn setting(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("give NAME=VALUE")?;
    beadvox::tracking::Settings::new(0, 0).set(name, value).map_err(|error| error.to_string())?;
    Ok((name.into(), value.into()))
}

/// How 8-bit samples are meant.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Bytes {
    Signed,
    Unsigned,
}
