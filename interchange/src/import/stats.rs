//! Statistics for type inference: how many cells of each column look like numbers, truth values,
//! lists or words. Every cell of the file is counted, so the order of the rows never changes a
//! column's type. `typing` draws the conclusions.

use super::Import;
use super::batch::{Batch, Column};
use super::cell::Hint;
use super::numbers::{self, DecimalMark, Numeral};
use crate::Place;

/// The type that a column's untyped cells get.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Kind {
    Text,
    Bool,
    Number,
    Vector,
    /// Lists of numbers, some of which a double would change. Their items stay text.
    Identifiers,
    /// Values that are no numbers, with NaN where one is missing, as pandas has them.
    ValuesWithNan,
}

/// How many cells of a column are spelled in each way.
#[derive(Clone, Default)]
pub struct ColumnStats {
    /// Numbers that the file itself marks as such, as Parquet does.
    pub typed_numbers: u64,
    has_typed_non_nan: bool,
    /// Other values whose type the file itself gives.
    pub typed_values: u64,
    pub missing: u64,
    nans: u64,
    bools: u64,
    lists: u64,
    numbers: u64,
    words: u64,
    /// The first word, and whether another has come since.
    first_word: String,
    has_several_words: bool,
    /// Whether a double would lose digits of some number.
    has_identifier: bool,
    has_telephone: bool,
    has_negative: bool,
    /// Whether some number has its thousands set apart.
    has_thousands: bool,
    /// Numbers that can only be read with a decimal point, as `0.5`; or with a comma, as `12,15`.
    pub need_point: u64,
    pub need_comma: u64,
    /// Numbers that either mark can be the decimal one of, as `1.234`; or as `1,234`.
    pub doubtful_points: u64,
    pub doubtful_commas: u64,
    /// The decimal mark of a number that no list looks like, as `1,234.5` or `2,000,000`.
    pub proven_mark: Option<DecimalMark>,
    /// Whether some number shows that points set thousands apart here, as `1.234.567` and `0,5` do.
    pub has_grouping_points: bool,
    sum: f64,
    last_number: f64,
}

impl ColumnStats {
    pub fn of<'a>(cells: impl IntoIterator<Item = &'a str>) -> Self {
        let mut stats = Self::default();
        for cell in cells {
            stats.add(cell, &[]);
        }
        stats
    }

    #[inline]
    fn add(&mut self, cell: &str, missing: &[String]) {
        if missing.iter().any(|word| word == cell) {
            self.missing += 1;
        } else if let Some(number) = self.count_numeral(cell) {
            self.has_identifier |= numbers::loses_digits(cell, number.value);
            self.has_telephone |= numbers::is_telephone(cell);
            self.has_negative |= number.value < 0.0;
            self.has_thousands |= number.thousands_mark.is_some();
            if number.value.is_nan() {
                self.nans += 1;
            } else {
                self.numbers += 1;
                self.sum += number.value;
                self.last_number = number.value;
            }
        } else if numbers::is_missing(cell) {
            self.missing += 1;
        } else if numbers::truth(cell).is_some() {
            self.bools += 1;
        } else if let Some(items) = numbers::list_items(cell) {
            self.lists += 1;
            self.has_identifier |= items.iter().any(|item| {
                numbers::list_item(item).is_some_and(|value| numbers::loses_digits(item, value))
            });
        } else {
            if self.words == 0 {
                self.first_word = cell.into();
            }
            self.has_several_words = self.has_several_words || self.first_word != cell;
            self.words += 1;
        }
    }

    /// Parses a cell as a number with either decimal mark, and counts what it shows about the mark.
    #[inline]
    fn count_numeral(&mut self, cell: &str) -> Option<Numeral> {
        let with_point = numbers::numeral(cell, DecimalMark::Point);
        if let Some(plain) = with_point
            && !plain.has_mark
            && plain.thousands_mark.is_none()
        {
            return Some(plain);
        }
        // A point that separates thousands has three digits after it.
        let has_only_decimal_point = with_point
            .is_some_and(|number| number.thousands_mark.is_none())
            && cell.bytes().rev().position(|byte| byte == b'.') != Some(3);
        let with_comma = if has_only_decimal_point {
            None
        } else {
            numbers::numeral(cell, DecimalMark::Comma)
        };
        let (number, mark) = match (with_point, with_comma) {
            (None, None) => return None,
            (Some(number), None) => (number, DecimalMark::Point),
            (None, Some(number)) => (number, DecimalMark::Comma),
            (Some(number), Some(_)) => {
                self.doubtful_points += u64::from(number.has_mark);
                self.doubtful_commas += u64::from(number.thousands_mark == Some(','));
                return Some(number);
            }
        };
        match mark {
            DecimalMark::Point => self.need_point += 1,
            DecimalMark::Comma => self.need_comma += 1,
        }
        let Some(thousands_mark) = number.thousands_mark else {
            self.has_grouping_points |= mark == DecimalMark::Comma && number.has_mark;
            return Some(number);
        };

        let points = cell.matches('.').count();
        self.has_grouping_points |= mark == DecimalMark::Comma && (number.has_mark || points == 2);
        // No item of a list starts with a zero. But four groups between points may be an IP
        // address.
        let has_padded_group = cell
            .split(thousands_mark)
            .skip(1)
            .any(|group| group.starts_with('0'));
        if number.has_mark || (has_padded_group && points != 3) {
            self.proven_mark = Some(mark);
        }
        Some(number)
    }

    fn add_column(&mut self, column: &Column, hint: Hint, missing: &[String]) {
        self.typed_numbers += column.numbers.rows.len() as u64;
        self.typed_values += column.values.rows.len() as u64 + u64::from(column.matrix.is_some());
        self.has_typed_non_nan |= column.numbers.items.iter().any(|number| !number.is_nan());
        self.has_identifier |= column.has_digits;
        if hint != Hint::Text {
            for cell in column.untyped.items.iter() {
                self.add(cell, missing);
            }
        }
    }

    /// Whether some cell looks like a number but must stay text. Beside negative numbers, a `+` is
    /// a sign and not the start of a telephone number.
    pub fn has_identifier(&self) -> bool {
        self.has_identifier || (self.has_telephone && !self.has_negative)
    }

    /// Whether the only numbers are NaNs among other values.
    pub fn has_only_nan_gaps(&self) -> bool {
        self.typed_values > 0 && self.typed_numbers > 0 && !self.has_typed_non_nan
    }

    /// Whether every untyped cell is missing, or a number with no mark but a decimal point.
    pub fn is_plainly_numeric(&self) -> bool {
        self.bools + self.lists + self.words + self.need_comma == 0 && !self.has_thousands
    }

    pub fn has_numbers(&self) -> bool {
        self.typed_numbers + self.numbers + self.nans > 0
    }

    /// Whether no cell says what the column holds.
    pub fn is_blank(&self) -> bool {
        !self.has_numbers() && self.typed_values + self.bools + self.lists + self.words == 0
    }

    /// What most of the cells are, missing ones aside. One word that comes again and again among
    /// numbers is a placeholder for them, however common it is.
    pub fn majority(&self) -> Kind {
        let present = self.bools + self.lists + self.numbers + self.words;
        let has_placeholder_word = self.words > 1 && !self.has_several_words;
        if 2 * self.bools > present {
            Kind::Bool
        } else if 2 * self.lists > present {
            Kind::Vector
        } else if 2 * self.numbers > present
            || (self.numbers > 0 && has_placeholder_word)
            || (self.nans > 0 && present == 0)
        {
            Kind::Number
        } else {
            Kind::Text
        }
    }

    /// Whether the last number is the sum of the others.
    pub fn ends_in_total(&self) -> bool {
        let difference = self.sum - 2.0 * self.last_number;
        self.numbers > 1 && difference.abs() <= 1e-6 * self.last_number.abs()
    }
}

/// The statistics of all columns, which the first pass gathers.
#[derive(Default)]
pub struct FileStats {
    /// By `KeyId`.
    columns: Vec<ColumnStats>,
    /// The place of the last record, if its name is a word such as `Total`.
    pub last_if_total: Option<Place>,
}

impl FileStats {
    /// `hints` has one for each key so far.
    pub fn add(&mut self, import: &Import, batch: &Batch, hints: &[Hint]) {
        self.columns.resize_with(hints.len(), ColumnStats::default);
        for ((stats, column), &hint) in self.columns.iter_mut().zip(&batch.columns).zip(hints) {
            stats.add_column(column, hint, &import.missing);
        }

        if let Some(last) = batch.len().checked_sub(1) {
            let name = batch.names(last).source.trim_end_matches(':');
            let words = ["total", "totals", "grand total", "sum"];
            let is_total = words.iter().any(|word| name.eq_ignore_ascii_case(word));
            self.last_if_total = is_total.then_some(batch.place(last));
        }
    }

    /// The statistics of each key, including those that no batch has used.
    pub fn columns(&self, key_count: usize) -> Vec<ColumnStats> {
        let mut columns = self.columns.clone();
        columns.resize_with(key_count, ColumnStats::default);
        columns
    }
}
