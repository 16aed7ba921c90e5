//! Type inference: decides each column's type from the statistics of the whole file, and converts a
//! batch's untyped cells to it. A column has the type of most of its cells, and a cell that does
//! not fit is a bad record. A column stays text if a double would lose digits of it. The whole file
//! has one decimal mark.

use atomspace::Value;

use super::batch::{Batch, Column, KeyId, Sparse};
use super::numbers::{self, DecimalMark};
use super::sink::{Key, Schema};
use super::stats::{ColumnStats, FileStats, Kind};
use super::{Import, Repeats};
use crate::error::{RecordResult, quoted};
use crate::import::cell::{Cell, Hint};
use crate::{Fault, Place};

/// The most keys that the report names.
const MAX_DESCRIBED_KEYS: usize = 12;

/// How the cells of one key are read.
struct ColumnPlan {
    kind: Kind,
    /// The decimal mark, or `None` if the file does not prove one.
    mark: Option<DecimalMark>,
    /// Whether the column itself shows that `120,150`, `120.150` and `120 150` have thousands.
    has_thousands: bool,
    /// Whether numbers become text, since a double would change some of them.
    keeps_digits: bool,
    /// Whether the statistics show that no cell is bad.
    accepts_all: bool,
    /// What the report says that the key holds, if it holds anything.
    summary: Option<&'static str>,
}

/// The keys whose numbers become one vector, and the key of that.
struct Join {
    parts: Vec<KeyId>,
    key: KeyId,
}

/// How the cells of every key are converted.
pub struct Typing<'a> {
    import: &'a Import,
    /// The file's keys, and after them those that options add.
    pub keys: Vec<Key>,
    /// One for each of the file's keys.
    plans: Vec<ColumnPlan>,
    join: Option<Join>,
    /// The key of `--repeats count`.
    count_key: Option<KeyId>,
    /// The last row, if it holds a spreadsheet's totals.
    totals_row: Option<Place>,
}

impl<'a> Typing<'a> {
    pub fn new(import: &'a Import, schema: &Schema, file_stats: &FileStats) -> Result<Self, Fault> {
        let all_stats = file_stats.columns(schema.keys.len());
        let mark = decimal_mark(import, schema, &all_stats);
        let mut keys = schema.keys.clone();
        let mut plans = Vec::new();
        for (key, stats) in keys.iter().zip(&all_stats) {
            plans.push(ColumnPlan::new(import, key.hint, stats, mark));
        }
        let mut add_key = |name: &str| {
            keys.push(Key {
                name: name.into(),
                hint: Hint::None,
            });
            KeyId::new(keys.len() - 1)
        };

        let count_key = (import.repeats == Some(Repeats::Count)).then(|| add_key("count"));
        let mut join = None;
        if let Some(name) = schema.joined_key.as_ref().filter(|_| count_key.is_none()) {
            let parts = joined_parts(name, &schema.keys, &all_stats, &mut plans)?;
            join = Some(Join {
                parts,
                key: add_key(name),
            });
        }
        let has_totals = schema.may_have_totals && all_stats.iter().any(ColumnStats::ends_in_total);
        let totals_row = file_stats.last_if_total.filter(|_| has_totals);
        Ok(Self {
            import,
            keys,
            plans,
            join,
            count_key,
            totals_row,
        })
    }

    /// The keys and what they hold, for the report.
    pub fn describe(&self) -> Option<String> {
        if self.count_key.is_some() {
            return Some(
                "the number of each atom's records under `count`, and no other value".into(),
            );
        }
        let mut phrases = Vec::new();
        if let Some(Join { parts, key }) = &self.join {
            let name = quoted(&self.keys[key.index()].name);
            phrases.push(format!("{name} (vectors of {} columns)", parts.len()));
        }
        for (key, plan) in self.keys.iter().zip(&self.plans) {
            if let Some(summary) = plan.summary {
                phrases.push(format!("{}{summary}", quoted(&key.name)));
            }
        }
        if phrases.len() > MAX_DESCRIBED_KEYS {
            let rest = phrases.split_off(MAX_DESCRIBED_KEYS);
            phrases.push(format!("and {} more", rest.len()));
        }
        (!phrases.is_empty()).then(|| format!("values under {}", phrases.join(", ")))
    }

    /// Whether `apply` could find a bad record.
    pub fn may_reject(&self) -> bool {
        self.totals_row.is_some() || self.plans.iter().any(|plan| !plan.accepts_all)
    }

    /// Converts the untyped cells of a batch, and marks the rows that have a bad one.
    pub fn apply(&self, batch: &mut Batch) {
        let mut columns = std::mem::take(&mut batch.columns);
        for ((column, plan), key) in columns.iter_mut().zip(&self.plans).zip(&self.keys) {
            let untyped = std::mem::take(&mut column.untyped);
            let mut values = Vec::new();
            for (row, text) in untyped.iter() {
                match plan.read(text, &self.import.missing) {
                    Ok(Cell::Number(number)) => column.numbers.push(row, number),
                    Ok(Cell::Value(value)) => values.push((row, value)),
                    Ok(_) => {}
                    Err(cause) => {
                        batch.reject(row, format!("column {}: {cause}", quoted(&key.name)))
                    }
                }
            }
            if plan.keeps_digits {
                values.extend(numbers_to_text(column));
            } else if plan.kind == Kind::ValuesWithNan {
                column.numbers = Sparse::default();
            }
            merge_values(column, values);
        }
        batch.columns = columns;

        if let Some(last) = batch.len().checked_sub(1)
            && self.totals_row == Some(batch.place(last))
        {
            let cause = "it holds the totals of the rows above\n\
                         help: leave it out with --skip-bad, or move it up if it is a record";
            batch.reject(last, cause.into());
        }
        if let Some(join) = &self.join {
            join.apply(batch);
        }
        if let Some(key) = self.count_key {
            for row in 0..batch.len() {
                batch.column(key).numbers.push(row, 1.0);
            }
        }
    }
}

/// Turns a column's vectors into text, and takes its single numbers out as text.
fn numbers_to_text(column: &mut Column) -> Vec<(usize, Value)> {
    for value in &mut column.values.items {
        if let Value::Float(numbers) = value {
            *value = Value::String(numbers.iter().map(f64::to_string).collect());
        }
    }
    let numbers = std::mem::take(&mut column.numbers);
    let present = numbers.iter().filter(|(_, number)| !number.is_nan());
    present
        .map(|(row, number)| (row, number.to_string().into()))
        .collect()
}

/// Adds values to those that a column has, and keeps its rows in order.
fn merge_values(column: &mut Column, mut values: Vec<(usize, Value)>) {
    if values.is_empty() {
        return;
    }
    let Sparse { rows, items } = std::mem::take(&mut column.values);
    values.extend(rows.into_iter().map(|row| row as usize).zip(items));
    values.sort_by_key(|(row, _)| *row);
    for (row, value) in values {
        column.values.push(row, value);
    }
}

/// The file's decimal mark, if its numbers prove one. `12,15` could be a list, so it proves a comma
/// only in a file with semicolons between its cells.
fn decimal_mark(
    import: &Import,
    schema: &Schema,
    all_stats: &[ColumnStats],
) -> Option<DecimalMark> {
    if let Some(mark) = import.decimal {
        return Some(if mark == ',' {
            DecimalMark::Comma
        } else {
            DecimalMark::Point
        });
    }
    let mut shows_point = false;
    let mut shows_comma = false;
    let mut proves_comma = false;
    let mut may_have_comma = false;
    for (key, stats) in schema.keys.iter().zip(all_stats) {
        if key.hint != Hint::Text && stats.majority() == Kind::Number {
            shows_point |= stats.need_point > 0;
            shows_comma |= stats.need_comma > 0;
            proves_comma |= stats.proven_mark == Some(DecimalMark::Comma);
            may_have_comma |= stats.doubtful_commas > 0;
        }
    }
    match (shows_point, shows_comma) {
        (true, true) if schema.has_semicolons || proves_comma => None,
        (true, _) => Some(DecimalMark::Point),
        (false, true) => (schema.has_semicolons || proves_comma).then_some(DecimalMark::Comma),
        (false, false) => (!schema.has_semicolons && !may_have_comma).then_some(DecimalMark::Point),
    }
}

/// The keys that `--key` joins: those with single numbers, and those with nothing at all.
fn joined_parts(
    name: &str,
    keys: &[Key],
    all_stats: &[ColumnStats],
    plans: &mut [ColumnPlan],
) -> Result<Vec<KeyId>, Fault> {
    let mut parts = Vec::new();
    for (index, plan) in plans.iter_mut().enumerate() {
        let stats = &all_stats[index];
        let is_blank = stats.is_blank() && keys[index].hint != Hint::Text;
        let is_typed =
            stats.typed_numbers > 0 && plan.kind != Kind::ValuesWithNan && !plan.keeps_digits;
        if is_blank || is_typed || (plan.kind == Kind::Number && stats.has_numbers()) {
            plan.kind = Kind::Number;
            plan.summary = None;
            plan.accepts_all &= stats.is_plainly_numeric();
            parts.push(KeyId::new(index));
        } else if keys[index].name == name {
            let cause = format!(
                "the column {} holds no single numbers to join",
                quoted(name)
            );
            return Err(Fault::mismatch(cause, "give another --key, or none"));
        }
    }
    if parts.is_empty() {
        let help = "leave --key out, and each column goes under its heading";
        return Err(Fault::mismatch(
            "it has no single numbers for --key to join",
            help,
        ));
    }
    Ok(parts)
}

impl Join {
    /// Moves each row's numbers into one vector. A missing number is NaN.
    fn apply(&self, batch: &mut Batch) {
        let mut vectors = vec![vec![f64::NAN; self.parts.len()]; batch.len()];
        for (position, &part) in self.parts.iter().enumerate() {
            for (row, &number) in std::mem::take(&mut batch.column(part).numbers).iter() {
                vectors[row][position] = number;
            }
        }
        let column = batch.column(self.key);
        for (row, vector) in vectors.into_iter().enumerate() {
            column.values.push(row, vector.into());
        }
    }
}

impl ColumnPlan {
    fn new(import: &Import, hint: Hint, stats: &ColumnStats, mark: Option<DecimalMark>) -> Self {
        let has_points = stats.need_point + stats.doubtful_points > 0;
        let has_comma_lists =
            mark == Some(DecimalMark::Point) && stats.need_comma > 0 && !has_points;
        let kind = match (hint, stats.majority()) {
            (Hint::Text, _) => Kind::Text,
            _ if stats.has_only_nan_gaps() && !stats.has_identifier() => Kind::ValuesWithNan,
            (Hint::Rounded, Kind::Vector) => Kind::Vector,
            (Hint::Rounded, _) => Kind::Number,
            (_, Kind::Vector) if stats.has_identifier() => Kind::Identifiers,
            _ if stats.has_identifier() => Kind::Text,
            (Hint::None, Kind::Number) if has_comma_lists => Kind::Text,
            (_, majority) => majority,
        };
        let summary = match kind {
            _ if hint == Hint::Text => Some(" (text)"),
            Kind::Text | Kind::Identifiers if stats.has_identifier() => {
                Some(" (text, to keep every digit)")
            }
            Kind::ValuesWithNan => Some(""),
            _ if stats.is_blank() && stats.missing == 0 => None,
            _ if stats.typed_values > 0 => Some(""),
            Kind::Number if mark == Some(DecimalMark::Comma) => {
                Some(" (numbers with a decimal comma)")
            }
            _ if stats.typed_numbers > 0 => Some(" (numbers)"),
            Kind::Number => Some(" (numbers)"),
            Kind::Text | Kind::Identifiers => Some(" (text)"),
            Kind::Bool => Some(" (truth values)"),
            Kind::Vector => Some(" (vectors)"),
        };
        let has_thousands = import.decimal.is_some()
            || stats.proven_mark.is_some()
            || (mark == Some(DecimalMark::Comma) && stats.has_grouping_points);
        let keeps_digits = stats.has_identifier() && hint != Hint::Rounded;
        let accepts_all = match kind {
            Kind::Text => true,
            Kind::Number | Kind::ValuesWithNan => {
                mark == Some(DecimalMark::Point) && stats.is_plainly_numeric()
            }
            _ => false,
        };
        Self {
            kind,
            mark,
            has_thousands,
            keeps_digits,
            accepts_all,
            summary,
        }
    }

    /// Converts one cell.
    #[inline]
    fn read(&self, cell: &str, missing: &[String]) -> RecordResult<Cell<'static>> {
        if self.kind == Kind::Text {
            return Ok(Cell::Value(cell.into()));
        }
        if missing.iter().any(|word| word == cell) {
            return Ok(Cell::Absent);
        }
        if self.kind == Kind::Bool {
            if let Some(bit) = numbers::truth(cell) {
                return Ok(Cell::Value(bit.into()));
            }
        } else if let Some(items) = numbers::list_items(cell) {
            return self.read_list(cell, &items).map(Cell::Value);
        } else if self.kind != Kind::Identifiers
            && let Some(number) = self.read_number(cell)?
        {
            return Ok(Cell::Number(number));
        }
        if numbers::is_missing(cell) || cell.eq_ignore_ascii_case("nan") {
            return Ok(Cell::Absent);
        }
        let expected = match self.kind {
            Kind::Bool => "true or false",
            Kind::Number => "a number",
            _ => "a list of numbers",
        };
        Err(format!(
            "{} is not {expected} like the others\n\
             help: name the column with --text, or give --missing if this stands for no value",
            quoted(cell)
        ))
    }

    #[inline]
    fn read_number(&self, cell: &str) -> RecordResult<Option<f64>> {
        let number = numbers::numeral(cell, self.mark.unwrap_or(DecimalMark::Point));
        let is_doubtful = match (self.mark, number) {
            (None, _) if cell.contains(['.', ',']) => numbers::is_number(cell),
            (_, Some(number)) => {
                matches!(number.thousands_mark, Some(',' | '.' | ' ')) && !self.has_thousands
            }
            (_, None) => false,
        };
        if is_doubtful {
            return Err(format!(
                "the file does not show what the marks in {} mean\n\
                 help: give --decimal . or --decimal , for numbers, or name the column with --text",
                quoted(cell)
            ));
        }
        Ok(number.map(|number| number.value))
    }

    fn read_list(&self, cell: &str, items: &[&str]) -> RecordResult<Value> {
        if self.kind == Kind::Identifiers {
            return Ok(Value::String(
                items.iter().map(|&item| item.into()).collect(),
            ));
        }
        let vector: Option<Vec<f64>> = items.iter().map(|item| numbers::list_item(item)).collect();
        vector.map(Value::from).ok_or_else(|| {
            format!(
                "{} is a vector whose middle was left out when it was printed\n\
                 help: save it with .tolist(), or as Parquet",
                quoted(cell)
            )
        })
    }
}
