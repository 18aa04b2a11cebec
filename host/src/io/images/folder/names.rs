//! The order of files, from the numbers in their names.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::listing::ORDER_FILE;
use crate::Result;
use crate::error::error;

/// Numbers are kept as whole multiples of 10⁻¹², so that time stamps of 20 digits stay exact.
const DECIMALS: usize = 12;
const ONE: i128 = 10_i128.pow(DECIMALS as u32);
/// Steps that differ by less than 10⁻⁶ are equal.
const STEP_TOLERANCE: i128 = ONE / 1_000_000;

/// What Micro-Manager, Bio-Formats and cameras' programs put before these numbers in a name.
pub(super) const CHANNEL_WORDS: [&str; 3] = ["channel", "ch", "c"];
pub(super) const POSITION_WORDS: [&str; 3] = ["position", "pos", "xy"];

/// A file and the numbers in its name.
pub(super) type NamedFile = (Name, PathBuf);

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
            let word = unsigned.or(before.strip_suffix('+').filter(|_| reading.signs));
            name.pattern.extend([word.unwrap_or(before), "/"]);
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

/// Whether a dot separates two counters, as it does where `1.10` follows `1.9`, or `1.1` and `1.10` both occur.
fn dots_separate_counters(names: &[String]) -> bool {
    let reading = Reading { fractions: true, signs: false };
    let fractions = || names.iter().flat_map(|name| Name::read(name, reading).1.into_iter().enumerate());
    let lengths: HashSet<_> = fractions().map(|(place, digits)| (place, digits.len())).collect();
    let has_needless_zero = fractions().any(|(place, digits)| {
        digits.len() > 1 && digits.ends_with('0') && lengths.contains(&(place, digits.len() - 1))
    });
    let as_fractions: BTreeSet<_> = names.iter().map(|name| Name::read(name, reading).0).collect();
    let as_counters = || Vec::from_iter(names.iter().map(|name| Name::of(name)).collect::<BTreeSet<_>>());
    let counts_on = |pair: &[Name]| {
        pair[0].numbers.iter().zip(&pair[1].numbers).find(|(a, b)| a != b).is_some_and(|(a, b)| b - a == ONE)
    };
    has_needless_zero && (as_fractions.len() < names.len() || as_counters().windows(2).all(counts_on))
}

/// The `paths`, which must not be empty, in the order of the numbers in their `names`. It fails unless that order is certain.
pub(super) fn in_order(names: &[String], paths: Vec<PathBuf>) -> Result<Vec<NamedFile>> {
    let fractions = !dots_separate_counters(names);
    let read_all = |signs| names.iter().map(move |name| Name::read(name, Reading { fractions, signs }).0);
    let first = Name::read(&names[0], Reading { fractions, signs: false }).0;
    let signs = read_all(false).any(|name| name.pattern != first.pattern);
    let mut files: Vec<_> = read_all(signs).zip(paths).collect();
    files.sort();
    if let Some((_, stray)) = files.iter().find(|(name, _)| name.pattern != files[0].0.pattern) {
        return Err(not_one_series(&files[0].1, stray));
    }
    match doubt_about_order(&files) {
        Some(doubt) => Err(error!(
            InvalidInput,
            "the names do not tell the order of the files, since {doubt}; list them in their order in {ORDER_FILE}, in the folder"
        )),
        None => Ok(files),
    }
}

/// Why the sorted `files` may have been taken in another order.
fn doubt_about_order(files: &[NamedFile]) -> Option<String> {
    let both = |pair: &[NamedFile]| format!("{} and {}", file_name(&pair[0].1), file_name(&pair[1].1));
    if let Some(pair) = files.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        return Some(format!("{} have the same numbers", both(pair)));
    }
    let name = &files[0].0;
    let labels = [name.number_after(&CHANNEL_WORDS), name.number_after(&POSITION_WORDS)];
    let values = |slot: usize| -> Vec<i128> {
        files.iter().map(|(name, _)| name.numbers[slot]).collect::<BTreeSet<_>>().into_iter().collect()
    };
    let changing: Vec<_> = (0..name.numbers.len())
        .filter(|&slot| !labels.contains(&Some(slot)))
        .map(|slot| (slot, values(slot)))
        .filter(|(_, values)| values.len() > 1)
        .collect();
    let ((leading_slot, leading), later) = changing.split_first()?;
    let counts_by_one = |values: &[i128]| values.windows(2).all(|pair| pair[1] - pair[0] == ONE);
    let example = file_name(&files[0].1);

    // A height can be negative. So can any number that neither starts at 0 nor counts by one.
    let may_be_negative = |(slot, values): &(usize, Vec<i128>)| {
        let word = name.pattern.split('/').nth(*slot).and_then(|before| before.strip_suffix('-'));
        let last_word = word.and_then(|word| word.rsplit(['_', '-', ' ']).next());
        let is_counter =
            values.windows(2).any(|pair| pair[1] - pair[0] == ONE) && values.iter().all(|it| it % ONE == 0);
        values[0] > 0
            && word.is_some_and(|word| !word.is_empty())
            && (!is_counter || matches!(last_word, Some("z" | "")))
    };
    if changing.iter().any(may_be_negative) {
        return Some(format!("the `-` in {example} may be a hyphen or a minus sign"));
    }

    // Of several numbers the first weighs most, if it tells all files apart or counts the rounds of the others.
    let is_full_grid = || {
        changing
            .iter()
            .try_fold(1_usize, |size, (_, values)| size.checked_mul(values.len()))
            .is_some_and(|size| files.len().is_multiple_of(size))
    };
    let is_at_odds = |(slot, values): &(usize, Vec<i128>)| {
        values.len() == files.len()
            && counts_by_one(values)
            && !counts_by_one(leading)
            && !files.is_sorted_by_key(|(name, _)| name.numbers[*slot])
    };
    let leads = || leading.len() == files.len() || counts_by_one(leading) || is_full_grid();
    if !later.is_empty() && (!leads() || later.iter().any(is_at_odds)) {
        return Some(format!("several numbers in {example} change, and the first need not weigh most"));
    }

    // A clock or a counter of a fixed width starts again at its end, and the later files then sort first.
    let step = |pair: &[NamedFile]| {
        pair[1].0.numbers[*leading_slot].saturating_sub(pair[0].0.numbers[*leading_slot])
    };
    let least_step = leading.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).min()?;
    let is_leap = |pair: &&[NamedFile]| {
        step(pair) > leading[leading.len() - 1] / 2 && step(pair) / least_step > files.len() as i128
    };
    let has_fixed_width =
        files.iter().all(|(_, path)| path.as_os_str().len() == files[0].1.as_os_str().len());
    let leap = files.windows(2).find(is_leap).filter(|_| has_fixed_width && leading[0] >= 0)?;
    Some(format!("a clock or a counter may have started again between {}", both(leap)))
}

pub(super) fn not_one_series(first: &Path, stray: &Path) -> crate::Error {
    let (first, stray) = (file_name(first), file_name(stray));
    error!(
        InvalidInput,
        "{first} and {stray} do not belong to one numbered series; leave only the frames in the folder, or list them in {ORDER_FILE} there"
    )
}

/// What the names of one series in order say about the steps between its files.
pub(super) enum Numbering {
    /// Nothing is missing, as far as they show.
    Even,
    /// A counter skips files. This is each one's number, from 0.
    WithGaps(Vec<u64>),
    /// Times or heights are unevenly spaced, as this warning says.
    Uneven(String),
}

pub(super) fn numbering(files: &[&NamedFile]) -> Numbering {
    let Some((first, _)) = files.first() else { return Numbering::Even };
    let column = |slot: usize| files.iter().map(move |(name, _)| name.numbers[slot]);
    let tells_apart = |&slot: &usize| column(slot).is_sorted_by(|a, b| a < b);
    let Some(slot) = (0..first.numbers.len()).find(tells_apart) else { return Numbering::Even };
    let values: Vec<_> = column(slot).collect();
    let steps: Vec<_> = values.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).collect();
    let least = steps.iter().copied().min().unwrap_or(ONE);
    let jumps: Vec<_> = (0..steps.len()).filter(|&index| steps[index] - least > STEP_TOLERANCE).collect();
    let Some(&jump) = jumps.first() else { return Numbering::Even };
    // Digits of a clock go on from 59 to the next hundred.
    let is_carry = |&index: &usize| {
        let (before, after) = (values[index] / ONE, values[index + 1] / ONE);
        before % 100 < 60 && after / 100 > before / 100 && (after % 100 + 60 - before % 100) * ONE == least
    };
    if jumps.iter().all(is_carry) {
        return Numbering::Even;
    }
    // In a counter, steps over missing files are the exception.
    let is_counter =
        least % ONE == 0 && steps.iter().all(|step| step % least == 0) && 2 * jumps.len() <= steps.len() + 1;
    let numbers: Option<Vec<u64>> = values
        .iter()
        .map(|value| u32::try_from(value.saturating_sub(values[0]) / least).ok().map(u64::from))
        .collect();
    match numbers.filter(|_| is_counter) {
        Some(numbers) => Numbering::WithGaps(numbers),
        None => {
            let (before, after) = (file_name(&files[jump].1), file_name(&files[jump + 1].1));
            Numbering::Uneven(format!(
                "the numbers in the names are unevenly spaced, first from {before} to {after}"
            ))
        }
    }
}
