//! How many of a bead's rows an analysis uses, and whether they are a fair sample.

use super::series::Moments;

/// Leaving rows out may change a variance by this share.
const MOST_CHANGE: f64 = 0.1;
/// A bead that has left its table or its ROI is about where it left. So its last value stands in for so many missing ones.
const STAND_IN_ROWS: usize = 16;

/// What leaving out the flagged rows does to one coordinate of one bead.
///
/// Flags often depend on where the bead is. The rows that remain then have another variance, and so give a wrong force.
///
/// ```
/// use beadvox::tracking::RowUse;
///
/// let positions = (0..1000).map(|frame| f64::from(frame).sin());
/// let trimmed = RowUse::of(positions.map(|x| (x, x < 0.5)));
/// assert!(trimmed.share < 0.7 && trimmed.is_biased());
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct RowUse {
    /// The share of the rows that are used.
    pub share: f64,
    /// Their variance over that of all rows. Drift can hide a change of it, so this is the same ratio for the
    /// steps from row to row if that is farther from 1.
    pub variance_ratio: f64,
}

impl RowUse {
    /// Takes each row's value in order of time, and whether the row counts. One whose value is not finite is never used.
    pub fn of(rows: impl IntoIterator<Item = (f64, bool)>) -> Self {
        let [mut all, mut used, mut all_steps, mut used_steps] = [Moments::default(); 4];
        let (mut count, mut previous) = (0.0, (f64::NAN, false));
        let mut stand_ins = std::iter::repeat_n(0.0, 0);
        for (value, counts) in rows {
            let [own, step] =
                [value, value - previous.0].map(|value| Some(value).filter(|value| value.is_finite()));
            stand_ins = own.map_or(stand_ins, |own| std::iter::repeat_n(own, STAND_IN_ROWS));
            all.extend(own.or_else(|| stand_ins.next()));
            used.extend(own.filter(|_| counts));
            all_steps.extend(step);
            used_steps.extend(step.filter(|_| counts && previous.1));
            (count, previous) = (count + 1.0, (value, counts));
        }
        let ratios = [used.variance() / all.variance(), used_steps.variance() / all_steps.variance()];
        let farther = |a: f64, b: f64| if (b - 1.0).abs() > (a - 1.0).abs() { b } else { a };
        Self {
            share: used.count / f64::max(count, 1.0),
            variance_ratio: ratios.into_iter().fold(1.0, farther),
        }
    }

    /// Whether leaving rows out has changed the variance by more than 10%. Results of those rows are then not to be trusted.
    pub fn is_biased(&self) -> bool {
        (self.variance_ratio - 1.0).abs() > MOST_CHANGE
    }
}
