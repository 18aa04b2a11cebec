//! The numbers of a table's beads. A table keeps its beads in their order, without room for the numbers between.

use crate::Result;
use crate::error::ensure;
use crate::tracking::Tracker;

/// They rise strictly, and there is at least one.
#[derive(Clone, Debug)]
pub(crate) struct BeadNumbers(Vec<u32>);

impl BeadNumbers {
    pub fn new(numbers: Vec<u32>) -> Result<Self> {
        let highest = numbers.last().filter(|_| numbers.is_sorted_by(|a, b| a < b));
        ensure!(highest.is_some(), InvalidInput, "a Z table needs a bead, and its beads' numbers must rise");
        let (highest, most) = (numbers[numbers.len() - 1], Tracker::MAX_BEADS);
        ensure!(
            (highest as usize) < most,
            LimitExceeded,
            "bead {highest} is past the {most} that a Z table can hold"
        );
        Ok(Self(numbers))
    }

    pub fn all(&self) -> &[u32] {
        &self.0
    }

    /// One more than the highest.
    pub fn end(&self) -> usize {
        self.0[self.0.len() - 1] as usize + 1
    }

    /// Where the table keeps a bead.
    #[inline]
    pub fn index_of(&self, bead: usize) -> Option<usize> {
        match self.0.get(bead) {
            Some(&number) if number as usize == bead => Some(bead),
            _ => self.0.binary_search(&u32::try_from(bead).ok()?).ok(),
        }
    }
}
