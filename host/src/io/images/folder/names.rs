//! The order of files, from the numbers in their names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::error::error;

/// Numbers are kept as whole multiples of 10⁻¹², so that time stamps of 20 digits stay exact.
const DECIMALS: usize = 12;
/// Steps that differ by less than 10⁻⁶ are equal.
const STEP_TOLERANCE: u128 = 1_000_000;

/// A file name as a pattern with `/` for each number, and those numbers.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name {
    pattern: String,
    pub numbers: Vec<i128>,
}

/// What counts as part of a number.
#[derive(Clone, Copy)]
struct Reading {
    fractions: bool,
    /// Whether every `-` before a digit is a sign, and not only one that cannot be a hyphen.
    signs: bool,
}

impl Name {
    /// The name, and the digits after each number's decimal mark.
    fn read(mut text: &str, reading: Reading) -> (Self, Vec<&str>) {
        let mut name = Self { pattern: String::new(), numbers: Vec::new() };
        let mut fractions = Vec::new();
        while let Some(start) = text.find(|letter: char| letter.is_ascii_digit()) {
            let (before, (whole, rest)) = (&text[..start], split_digits(&text[start..]));
            let decimals = rest.strip_prefix(['.', ',']).filter(|_| reading.fractions).map(split_digits);
            let (fraction, rest) = decimals.filter(|(digits, _)| !digits.is_empty()).unwrap_or(("", rest));
            let is_no_hyphen = |word: &str| {
                let starts_name = word.is_empty() && name.numbers.is_empty();
                starts_name || word.ends_with(['_', '=']) || word.ends_with(' ') && !fraction.is_empty()
            };
            let unsigned = before.strip_suffix('-').filter(|word| reading.signs || is_no_hyphen(word));
            let size = format!("{whole}{fraction:0<DECIMALS$.DECIMALS$}").parse().unwrap_or(i128::MAX);
            name.pattern.extend([unsigned.unwrap_or(before), "/"]);
            name.numbers.push(if unsigned.is_some() { -size } else { size });
            fractions.push(fraction);
            text = rest;
        }
        name.pattern.push_str(text);
        (name, fractions)
    }

    pub fn of(stem: &str) -> Self {
        Self::read(stem, Reading { fractions: false, signs: false }).0
    }

    /// Which of the numbers directly follows one of these words.
    pub fn number_after(&self, words: &[&str]) -> Option<usize> {
        let is_named = |before: &str| {
            let word =
                before.trim_end_matches(['_', '-']).rsplit(|letter: char| !letter.is_alphabetic()).next();
            word.is_some_and(|word| words.contains(&word))
        };
        self.pattern.split('/').take(self.numbers.len()).position(is_named)
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()))
}

pub(super) fn file_name(path: &Path) -> impl std::fmt::Display {
    path.file_name().unwrap_or_default().display()
}

/// The name in lower case, with one spelling for each extension.
pub(super) fn plain_name(path: &Path) -> String {
    file_name(path).to_string().to_lowercase().replace(".tiff", ".tif").replace(".jpeg", ".jpg")
}

/// Whether a dot separates two counters, as it does where `1.9` and `1.10` both occur.
fn dots_separate_counters(names: &[String]) -> bool {
    let reading = Reading { fractions: true, signs: false };
    let fractions = || names.iter().flat_map(|name| Name::read(name, reading).1.into_iter().enumerate());
    let lengths: HashSet<_> = fractions().map(|(place, digits)| (place, digits.len())).collect();
    fractions().any(|(place, digits)| {
        digits.len() > 1 && digits.ends_with('0') && lengths.contains(&(place, digits.len() - 1))
    })
}

/// The `paths`, which must not be empty, in the order of the numbers in their `names`.
pub(super) fn in_order(names: &[String], paths: Vec<PathBuf>) -> Result<Vec<(Name, PathBuf)>> {
    let fractions = !dots_separate_counters(names);
    let read_all = |signs| names.iter().map(move |name| Name::read(name, Reading { fractions, signs }).0);
    let first = Name::read(&names[0], Reading { fractions, signs: false }).0;
    let signs = read_all(false).any(|name| name.pattern != first.pattern);
    let mut files: Vec<_> = read_all(signs).zip(paths).collect();
    files.sort();
    match files.iter().find(|(name, _)| name.pattern != files[0].0.pattern) {
        Some((_, stray)) => Err(not_one_series(&files[0].1, stray)),
        None => Ok(files),
    }
}

pub(super) fn not_one_series(first: &Path, stray: &Path) -> crate::Error {
    let (first, stray) = (file_name(first), file_name(stray));
    error!(
        InvalidInput,
        "{first} and {stray} do not belong to one numbered series; leave only the frames in the folder"
    )
}

/// A warning if the one number that changes from name to name does so in unequal steps.
pub(super) fn irregular_numbering(files: &[&(Name, PathBuf)]) -> Option<String> {
    let (first, last) = (&files.first()?.0.numbers, &files.last()?.0.numbers);
    let counter = first.iter().zip(last).position(|(first, last)| first != last)?;
    let step = |pair: &[&(Name, PathBuf)]| pair[1].0.numbers[counter].abs_diff(pair[0].0.numbers[counter]);
    let least = files.windows(2).map(step).min()?;
    let pair = files.windows(2).find(|pair| step(pair) - least > STEP_TOLERANCE)?;
    let (before, after) = (file_name(&pair[0].1), file_name(&pair[1].1));
    Some(format!("the numbering jumps from {before} to {after}, but frames are counted without gaps"))
}
