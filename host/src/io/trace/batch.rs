//! Some rows of a trace, column by column.

use super::name;
use super::precision::Precision;
use crate::tracking::Status;

#[derive(Debug)]
pub(super) enum Values {
    Whole(Vec<u64>),
    Numbers(Precision, Vec<f64>),
    Statuses(Vec<Status>),
    Texts(Vec<String>),
}

/// Evaluates `$action` with the vector of any kind of [`Values`].
macro_rules! with_vector {
    ($values:expr, $vector:ident => $action:expr) => {
        match $values {
            Values::Whole($vector) => $action,
            Values::Numbers(_, $vector) => $action,
            Values::Statuses($vector) => $action,
            Values::Texts($vector) => $action,
        }
    };
}

#[derive(Debug)]
pub(super) struct Column {
    pub name: String,
    pub values: Values,
}

impl Column {
    /// An empty column of the kind that its name calls for. `precision` is `None` if others hold text.
    pub fn new(heading: &str, precision: Option<Precision>) -> Self {
        let known = name::known(heading);
        let values = match (known, precision) {
            (Some(name::FRAME | name::BEAD | name::ITERATIONS | name::ERROR_FLAGS), _) => {
                Values::Whole(Vec::new())
            }
            (Some(name::STATUS), _) => Values::Statuses(Vec::new()),
            (Some(name::REASON), _) | (None | Some(name::TIME), None) => Values::Texts(Vec::new()),
            _ => Values::Numbers(precision.unwrap_or(Precision::Exact), Vec::new()),
        };
        Self { name: known.unwrap_or(heading).into(), values }
    }

    /// Adds `count` times a number to a column of numbers, whole or not.
    pub fn push_number(&mut self, number: f64, count: usize) {
        match &mut self.values {
            Values::Whole(values) => values.resize(values.len() + count, number as u64),
            Values::Numbers(_, values) => values.resize(values.len() + count, number),
            Values::Statuses(_) | Values::Texts(_) => unreachable!("{} holds no numbers", self.name),
        }
    }

    /// The value in a row, if it is a number.
    pub fn number(&self, row: usize) -> Option<f64> {
        match &self.values {
            Values::Whole(values) => Some(values[row] as f64),
            Values::Numbers(_, values) => Some(values[row]),
            Values::Statuses(_) | Values::Texts(_) => None,
        }
    }
}

/// It has at least the [required](name::REQUIRED) columns, and no name twice.
#[derive(Debug)]
pub(super) struct RowBatch {
    pub columns: Vec<Column>,
}

impl RowBatch {
    /// The number of rows that have a value in every column.
    pub fn len(&self) -> usize {
        self.columns
            .iter()
            .map(|column| with_vector!(&column.values, vector => vector.len()))
            .min()
            .unwrap_or(0)
    }

    pub fn truncate(&mut self, rows: usize) {
        for column in &mut self.columns {
            with_vector!(&mut column.values, vector => vector.truncate(rows));
        }
    }

    /// Keeps the rows before `first`, and those after it for which `kept` is true.
    pub fn retain_from(&mut self, first: usize, kept: &[bool]) {
        for column in &mut self.columns {
            let mut is_kept = kept.iter();
            with_vector!(&mut column.values, vector => {
                vector.extract_if(first.., |_| is_kept.next() != Some(&true)).for_each(drop)
            });
        }
    }

    pub fn place_of(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }

    pub fn frames(&self) -> &[u64] {
        self.whole(name::FRAME)
    }

    pub fn beads(&self) -> &[u64] {
        self.whole(name::BEAD)
    }

    fn whole(&self, name: &str) -> &[u64] {
        match self.place_of(name).map(|place| &self.columns[place].values) {
            Some(Values::Whole(values)) => values,
            _ => unreachable!("every trace has whole numbers in {name}"),
        }
    }
}
