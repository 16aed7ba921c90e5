//! Turns the columns of an Arrow record batch into names and cells. Structs are flattened to one
//! column for each leaf, headed as `point.x`. Integers, decimals and times are kept exact until it
//! is known whether a double holds them.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::timestamp_s_to_datetime;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, BinaryViewArray, BooleanArray, LargeStringArray, RecordBatch, StringArray,
    StringViewArray,
};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_schema::{DataType, TimeUnit};
use arrow_select::take::take;
use atomspace::Value;

use crate::error::RecordResult;
use crate::import::cell::{Cell, Hint};
use crate::import::nested::stacked;
use crate::import::numbers::exact_decimal;
use crate::limits::MAX_EXACT_INTEGER;

const ROUNDED_NAME: &str = "a float this large has lost its last digits, so it cannot be a name\n\
                            help: keep the column as integers or as text";

const SECONDS_IN_A_DAY: i128 = 86_400;
const HELP: &str = "help: leave the column out with --ignore";

/// A column of single values, or of lists of them to any depth. A struct has one for each field.
pub struct Column {
    pub heading: String,
    /// Which of the batch's own columns it is a part of.
    pub root: usize,
    /// The outermost first.
    lists: Vec<List>,
    nulls: Option<NullBuffer>,
    items: Items,
    calendar: Option<Calendar>,
}

/// What the seconds of a column stand for. A name spells them as ISO 8601 does.
#[derive(Clone, Copy)]
enum Calendar {
    Date,
    TimeOfDay,
    Timestamp { is_utc: bool },
}

impl Calendar {
    fn of(ty: &DataType) -> Option<Self> {
        match ty {
            DataType::Date32 | DataType::Date64 => Some(Self::Date),
            DataType::Time32(_) | DataType::Time64(_) => Some(Self::TimeOfDay),
            DataType::Timestamp(_, zone) => Some(Self::Timestamp {
                is_utc: zone.is_some(),
            }),
            _ => None,
        }
    }

    /// Writes `units` times `10^-scale` seconds as text. Returns `None` if the year is out of
    /// range.
    fn to_iso_8601(self, units: i128, scale: usize) -> Option<String> {
        let per_second = 10_i128.pow(scale as u32);
        let moment = timestamp_s_to_datetime(units.div_euclid(per_second).try_into().ok()?)?;
        let fraction = numeral(&units.rem_euclid(per_second).to_string(), scale);
        let time = format!("{}{}", moment.time(), &fraction[1..]);
        Some(match self {
            Self::Date => moment.date().to_string(),
            Self::TimeOfDay => time,
            Self::Timestamp { is_utc } => {
                format!("{}T{time}{}", moment.date(), if is_utc { "Z" } else { "" })
            }
        })
    }
}

#[derive(Clone)]
struct List {
    nulls: Option<NullBuffer>,
    /// Where each list starts among the items of all, and then where the last ends.
    offsets: Vec<usize>,
}

enum Items {
    Bools(BooleanArray),
    /// Integers, decimals and times: so many units of `10^-scale`.
    Exact {
        units: Vec<i128>,
        scale: usize,
    },
    /// Decimals of more than 38 digits.
    Numerals(Vec<String>),
    Singles(Vec<f32>),
    Doubles(Vec<f64>),
    Texts(StringArray),
    LargeTexts(LargeStringArray),
    TextViews(StringViewArray),
    Bytes(BinaryViewArray),
    Unsupported(DataType),
}

/// `is_uuid` says whether the leaf with a heading holds UUIDs.
pub fn columns(batch: &RecordBatch, is_uuid: &dyn Fn(&str) -> bool) -> Vec<Column> {
    let mut columns = Vec::new();
    let fields = batch.schema_ref().fields();
    for (root, (field, array)) in fields.iter().zip(batch.columns()).enumerate() {
        let path = FieldPath {
            heading: field.name().clone(),
            root,
            lists: Vec::new(),
            nulls: None,
        };
        path.flatten(array, is_uuid, &mut columns);
    }
    columns
}

/// The way from a batch's column to an array inside it.
#[derive(Clone)]
struct FieldPath {
    heading: String,
    root: usize,
    lists: Vec<List>,
    /// Those of the structs since the last list.
    nulls: Option<NullBuffer>,
}

impl FieldPath {
    fn flatten(
        mut self,
        array: &ArrayRef,
        is_uuid: &dyn Fn(&str) -> bool,
        columns: &mut Vec<Column>,
    ) {
        self.nulls = NullBuffer::union(self.nulls.as_ref(), array.logical_nulls().as_ref());
        if let Some(fields) = array.as_struct_opt() {
            for (name, field) in fields.column_names().into_iter().zip(fields.columns()) {
                let heading = format!("{}.{name}", self.heading);
                let inner = Self {
                    heading,
                    ..self.clone()
                };
                inner.flatten(field, is_uuid, columns);
            }
        } else if let Some((offsets, items)) = list_parts(array) {
            let nulls = self.nulls.take();
            self.lists.push(List { nulls, offsets });
            self.flatten(&items, is_uuid, columns);
        } else if let Some(dictionary) = array.as_any_dictionary_opt()
            && let Ok(decoded) = take(dictionary.values(), dictionary.keys(), None)
        {
            self.flatten(&decoded, is_uuid, columns);
        } else {
            let items = Items::new(array, is_uuid(&self.heading));
            let Self {
                heading,
                root,
                lists,
                nulls,
            } = self;
            let calendar = Calendar::of(array.data_type());
            columns.push(Column {
                heading,
                root,
                lists,
                nulls,
                items,
                calendar,
            });
        }
    }
}

/// The offsets of an array of lists, from 0, and their items. A slice has only its own.
fn list_parts(array: &ArrayRef) -> Option<(Vec<usize>, ArrayRef)> {
    fn rebased(offsets: &[impl ArrowNativeType], items: &dyn Array) -> (Vec<usize>, ArrayRef) {
        let start = offsets[0].as_usize();
        let offsets = Vec::from_iter(offsets.iter().map(|offset| offset.as_usize() - start));
        let items = items.slice(start, offsets[offsets.len() - 1]);
        (offsets, items)
    }
    if let Some(lists) = array.as_list_opt::<i32>() {
        return Some(rebased(lists.offsets(), lists.values()));
    }
    if let Some(lists) = array.as_list_opt::<i64>() {
        return Some(rebased(lists.offsets(), lists.values()));
    }
    if let Some(maps) = array.as_map_opt() {
        return Some(rebased(maps.offsets(), maps.entries()));
    }
    let lists = array.as_fixed_size_list_opt()?;
    let width = lists.value_length() as usize;
    let offsets = (0..=lists.len()).map(|row| row * width).collect();
    Some((offsets, lists.values().clone()))
}

impl Items {
    /// Dates, times and durations become seconds.
    fn new(array: &ArrayRef, is_uuid: bool) -> Self {
        fn exact<T: ArrowPrimitiveType<Native: Into<i128>>>(
            array: &ArrayRef,
            scale: usize,
        ) -> Items {
            let units = array
                .as_primitive::<T>()
                .values()
                .iter()
                .map(|&unit| unit.into())
                .collect();
            Items::Exact { units, scale }
        }
        match array.data_type() {
            DataType::Boolean => Self::Bools(array.as_boolean().clone()),
            DataType::Int8 => exact::<Int8Type>(array, 0),
            DataType::Int16 => exact::<Int16Type>(array, 0),
            DataType::Int32 => exact::<Int32Type>(array, 0),
            DataType::Int64 => exact::<Int64Type>(array, 0),
            DataType::UInt8 => exact::<UInt8Type>(array, 0),
            DataType::UInt16 => exact::<UInt16Type>(array, 0),
            DataType::UInt32 => exact::<UInt32Type>(array, 0),
            DataType::UInt64 => exact::<UInt64Type>(array, 0),
            &DataType::Decimal32(_, scale @ 0..) => exact::<Decimal32Type>(array, scale as usize),
            &DataType::Decimal64(_, scale @ 0..) => exact::<Decimal64Type>(array, scale as usize),
            &DataType::Decimal128(_, scale @ 0..) => exact::<Decimal128Type>(array, scale as usize),
            &DataType::Decimal256(_, scale @ 0..) => {
                let units = array.as_primitive::<Decimal256Type>().values().iter();
                Self::Numerals(
                    units
                        .map(|units| numeral(&units.to_string(), scale as usize))
                        .collect(),
                )
            }
            DataType::Date32 => {
                let days = array.as_primitive::<Date32Type>().values().iter();
                Self::Exact {
                    units: days
                        .map(|&day| i128::from(day) * SECONDS_IN_A_DAY)
                        .collect(),
                    scale: 0,
                }
            }
            DataType::Date64 => exact::<Date64Type>(array, 3),
            DataType::Duration(TimeUnit::Second) => exact::<DurationSecondType>(array, 0),
            DataType::Duration(TimeUnit::Millisecond) => exact::<DurationMillisecondType>(array, 3),
            DataType::Duration(TimeUnit::Microsecond) => exact::<DurationMicrosecondType>(array, 6),
            DataType::Duration(TimeUnit::Nanosecond) => exact::<DurationNanosecondType>(array, 9),
            DataType::Timestamp(TimeUnit::Second, _) => exact::<TimestampSecondType>(array, 0),
            DataType::Time32(TimeUnit::Second) => exact::<Time32SecondType>(array, 0),
            DataType::Time32(TimeUnit::Millisecond) => exact::<Time32MillisecondType>(array, 3),
            DataType::Time64(TimeUnit::Microsecond) => exact::<Time64MicrosecondType>(array, 6),
            DataType::Time64(TimeUnit::Nanosecond) => exact::<Time64NanosecondType>(array, 9),
            DataType::Timestamp(TimeUnit::Millisecond, _) => {
                exact::<TimestampMillisecondType>(array, 3)
            }
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                exact::<TimestampMicrosecondType>(array, 6)
            }
            DataType::Timestamp(TimeUnit::Nanosecond, _) => {
                exact::<TimestampNanosecondType>(array, 9)
            }
            DataType::Float16 => Self::Singles(
                array
                    .as_primitive::<Float16Type>()
                    .values()
                    .iter()
                    .map(|half| half.to_f32())
                    .collect(),
            ),
            DataType::Float32 => {
                Self::Singles(array.as_primitive::<Float32Type>().values().to_vec())
            }
            DataType::Float64 => {
                Self::Doubles(array.as_primitive::<Float64Type>().values().to_vec())
            }
            DataType::Utf8 => Self::Texts(array.as_string().clone()),
            DataType::LargeUtf8 => Self::LargeTexts(array.as_string().clone()),
            DataType::Utf8View => Self::TextViews(array.as_string_view().clone()),
            DataType::Binary => Self::Bytes(array.as_binary::<i32>().into()),
            DataType::LargeBinary => Self::Bytes(array.as_binary::<i64>().into()),
            DataType::BinaryView => Self::Bytes(array.as_binary_view().clone()),
            DataType::FixedSizeBinary(_) if is_uuid => Self::Texts(
                array
                    .as_fixed_size_binary()
                    .iter()
                    .map(|bytes| bytes.map(uuid))
                    .collect(),
            ),
            DataType::FixedSizeBinary(_) => {
                Self::Bytes(array.as_fixed_size_binary().iter().collect())
            }
            other => Self::Unsupported(other.clone()),
        }
    }

    fn are_numbers(&self) -> bool {
        matches!(
            self,
            Self::Exact { .. } | Self::Numerals(_) | Self::Singles(_) | Self::Doubles(_)
        )
    }
}

/// An integer's digits with a decimal point `scale` places from their end, and no zeros after that.
fn numeral(units: &str, scale: usize) -> String {
    let digits = units.trim_start_matches('-');
    let sign = &units[..units.len() - digits.len()];
    let padded = format!("{digits:0>width$}", width = scale + 1);
    match padded.split_at(padded.len() - scale) {
        (whole, fraction) if fraction.trim_end_matches('0').is_empty() => format!("{sign}{whole}"),
        (whole, fraction) => format!("{sign}{whole}.{}", fraction.trim_end_matches('0')),
    }
}

fn uuid(bytes: &[u8]) -> String {
    let mut text = String::new();
    for (index, byte) in bytes.iter().enumerate() {
        let dash = if matches!(index, 4 | 6 | 8 | 10) {
            "-"
        } else {
            ""
        };
        text += &format!("{dash}{byte:02x}");
    }
    text
}

fn is_null(nulls: &Option<NullBuffer>, index: usize) -> bool {
    nulls.as_ref().is_some_and(|nulls| nulls.is_null(index))
}

impl Column {
    /// An item as text. A null is empty.
    fn text(&self, item: usize) -> RecordResult<Cow<'_, str>> {
        Ok(match &self.items {
            _ if is_null(&self.nulls, item) => "".into(),
            Items::Texts(texts) => texts.value(item).into(),
            Items::LargeTexts(texts) => texts.value(item).into(),
            Items::TextViews(texts) => texts.value(item).into(),
            Items::Bytes(bytes) => str::from_utf8(bytes.value(item))
                .map_err(|_| format!("its bytes are not UTF-8\n{HELP}"))?
                .into(),
            Items::Bools(bits) => bits.value(item).to_string().into(),
            Items::Exact { units, scale: 0 } => units[item].to_string().into(),
            Items::Exact { units, scale } => numeral(&units[item].to_string(), *scale).into(),
            Items::Numerals(numerals) => numerals[item].as_str().into(),
            Items::Singles(numbers) if numbers[item].is_nan() => "".into(),
            Items::Doubles(numbers) if numbers[item].is_nan() => "".into(),
            Items::Singles(numbers) => numbers[item].to_string().into(),
            Items::Doubles(numbers) => numbers[item].to_string().into(),
            Items::Unsupported(ty) => {
                return Err(format!("its type {ty} cannot be imported\n{HELP}"));
            }
        })
    }

    /// Like [`Self::text`], but a date or a time is as people write it.
    fn text_or_date(&self, item: usize) -> RecordResult<Cow<'_, str>> {
        match (self.calendar, &self.items) {
            (Some(calendar), Items::Exact { units, scale }) if !is_null(&self.nulls, item) => {
                let text = calendar.to_iso_8601(units[item], *scale);
                Ok(text
                    .ok_or_else(|| format!("its year is out of range\n{HELP}"))?
                    .into())
            }
            _ => self.text(item),
        }
    }

    /// An item of a column of numbers, unless a double would change it. A null is NaN.
    fn number(&self, item: usize, hint: Hint) -> Option<f64> {
        match &self.items {
            _ if is_null(&self.nulls, item) => Some(f64::NAN),
            Items::Singles(numbers) => Some(numbers[item].into()),
            Items::Doubles(numbers) => Some(numbers[item]),
            Items::Exact { units, scale: 0 } => (units[item].unsigned_abs() <= MAX_EXACT_INTEGER
                || hint == Hint::Rounded)
                .then_some(units[item] as f64),
            _ if hint == Hint::Rounded => self.text(item).ok()?.parse().ok(),
            _ => exact_decimal(&self.text(item).ok()?),
        }
    }

    /// Replaces `name` by a row's.
    #[inline]
    pub fn name(&self, row: usize, name: &mut String) -> RecordResult<()> {
        if !self.lists.is_empty() {
            return Err("a list is not a name\nhelp: choose the names with --columns".into());
        }
        name.clear();
        match &self.items {
            _ if is_null(&self.nulls, row) => {}
            Items::Texts(texts) => name.push_str(texts.value(row)),
            Items::LargeTexts(texts) => name.push_str(texts.value(row)),
            Items::TextViews(texts) => name.push_str(texts.value(row)),
            Items::Exact { units, scale: 0 }
                if self.calendar.is_none() && i64::try_from(units[row]).is_ok() =>
            {
                name.push_str(itoa::Buffer::new().format(units[row] as i64));
            }
            Items::Doubles(floats) if floats[row].abs() >= MAX_EXACT_INTEGER as f64 => {
                return Err(ROUNDED_NAME.into());
            }
            Items::Singles(floats) if floats[row].abs() >= (1 << f32::MANTISSA_DIGITS) as f32 => {
                return Err(ROUNDED_NAME.into());
            }
            _ => name.push_str(&self.text_or_date(row)?),
        }
        Ok(())
    }

    /// What stands for a row's cell when the layout is chosen.
    pub fn sample(&self, row: usize) -> String {
        if self.lists.is_empty() {
            self.text_or_date(row).unwrap_or_default().into()
        } else {
            "[...]".into()
        }
    }

    pub fn cell(&self, row: usize, hint: Hint) -> RecordResult<Cell<'_>> {
        self.cell_at(0, row, hint)
    }

    fn texts(&self, items: std::ops::Range<usize>, hint: Hint) -> RecordResult<Value> {
        let mut texts = Vec::with_capacity(items.len());
        for item in items {
            let text = if hint == Hint::Text {
                self.text_or_date(item)?
            } else {
                self.text(item)?
            };
            texts.push(text.into_owned());
        }
        Ok(texts.into())
    }

    /// The list at `index` of the level `depth`, or past the last level a single item.
    fn cell_at(&self, depth: usize, index: usize, hint: Hint) -> RecordResult<Cell<'_>> {
        let Some(list) = self.lists.get(depth) else {
            return self.single(index, hint);
        };
        if is_null(&list.nulls, index) {
            return Ok(Cell::Absent);
        }
        let items = list.offsets[index]..list.offsets[index + 1];
        let is_innermost = depth + 1 == self.lists.len();
        if is_innermost && self.items.are_numbers() && hint != Hint::Text {
            let numbers: Option<Vec<f64>> =
                items.clone().map(|item| self.number(item, hint)).collect();
            return Ok(match (numbers, &self.items) {
                (Some(numbers), Items::Singles(_)) => Cell::Value(Value::Float32(
                    numbers.into_iter().map(|number| number as f32).collect(),
                )),
                (Some(numbers), _) => Cell::Value(numbers.into()),
                (None, _) => Cell::Digits(self.texts(items, hint)?),
            });
        }
        if !is_innermost || items.clone().any(|item| is_null(&self.nulls, item)) {
            let members =
                items.map(|item| self.cell_at(depth + 1, item, hint).map(Cell::into_value));
            let members = members.collect::<Result<Vec<Value>, _>>()?;
            let array = if is_innermost {
                None
            } else {
                stacked(&members)
            };
            return Ok(Cell::Value(array.unwrap_or_else(|| members.into())));
        }
        Ok(Cell::Value(match &self.items {
            Items::Bools(bits) if hint != Hint::Text => {
                Value::Bool(items.map(|item| bits.value(item)).collect())
            }
            _ => self.texts(items, hint)?,
        }))
    }

    fn single(&self, item: usize, hint: Hint) -> RecordResult<Cell<'_>> {
        Ok(match &self.items {
            _ if is_null(&self.nulls, item) => Cell::Absent,
            _ if hint == Hint::Text => Cell::Value(Value::from(&*self.text_or_date(item)?)),
            Items::Bools(bits) => Cell::Value(bits.value(item).into()),
            items if items.are_numbers() => match self.number(item, hint) {
                Some(number) => Cell::Number(number),
                None => Cell::Digits(Value::from(&*self.text(item)?)),
            },
            _ if hint == Hint::Rounded => Cell::Untyped(self.text(item)?),
            _ => Cell::Value(Value::from(&*self.text(item)?)),
        })
    }
}
