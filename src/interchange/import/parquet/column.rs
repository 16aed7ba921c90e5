//! Decodes one column of a Parquet file: single values or lists, of any logical type.

use std::borrow::Cow;
use std::ops::Range;

use atomspace::Value;
use opencl_values::f16;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::file::reader::RowGroupReader;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use crate::interchange::import::batch::Datum;
use crate::interchange::import::mapping::Cell;
use crate::interchange::import::numbers::fits_a_double;

const SECONDS_IN_A_DAY: f64 = 86_400.0;

/// The path of a column with dots, without the levels that only make a list.
pub fn heading(column: &ColumnDescriptor) -> String {
    let parts = match column.path().parts() {
        [own @ .., list, _]
            if column.max_rep_level() > 0
                && !own.is_empty()
                && matches!(&**list, "list" | "bag") =>
        {
            own
        }
        all => all,
    };
    parts.join(".")
}

/// The values of the present rows, nulls left out.
enum Items {
    Bools(Vec<bool>),
    Wholes(Vec<i128>),
    Singles(Vec<f32>),
    Doubles(Vec<f64>),
    Texts(Vec<ByteArray>),
}

pub struct Column {
    reader: ColumnReader,
    description: ColumnDescPtr,
    is_text: bool,
    items: Items,
    levels: Levels,
    /// For each row, its levels and its first item.
    rows: Vec<(Range<usize>, usize)>,
}

#[derive(Default)]
struct Levels {
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

impl Levels {
    fn read<T: DataType, U>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        convert: impl FnMut(T::T) -> U,
    ) -> Result<Vec<U>, String> {
        let mut values = Vec::new();
        self.definitions.clear();
        self.repetitions.clear();
        let counts = reader.read_records(
            rows,
            Some(&mut self.definitions),
            Some(&mut self.repetitions),
            &mut values,
        );
        let (read, _, levels) = counts.map_err(|cause| cause.to_string())?;
        self.definitions.resize(levels, 0);
        self.repetitions.resize(levels, 0);
        if read == rows {
            Ok(values.into_iter().map(convert).collect())
        } else {
            Err("it ends too soon".into())
        }
    }
}

impl Column {
    pub fn open(group: &dyn RowGroupReader, at: usize, is_text: bool) -> Result<Self, String> {
        let description = group.metadata().column(at).column_descr_ptr();
        if description.max_rep_level() > 1 {
            return Err(
                "lists of lists cannot be imported\nhelp: leave it out with --ignore".into()
            );
        }
        let reader = group.get_column_reader(at).map_err(|cause| {
            format!("{cause}\nhelp: the codecs that can be read are snappy, zstd and gzip")
        })?;
        let (items, levels) = (Items::Bools(Vec::new()), Levels::default());
        Ok(Self { reader, description, is_text, items, levels, rows: Vec::new() })
    }

    /// Decodes the next rows.
    pub fn advance(&mut self, rows: usize) -> Result<(), String> {
        self.items = self.decode(rows)?;
        let (mut start, mut item) = (0, 0);
        self.rows.clear();
        for run in self.levels.repetitions.chunk_by(|_, next| *next > 0) {
            let levels = start..start + run.len();
            start = levels.end;
            self.rows.push((levels.clone(), item));
            let most = self.description.max_def_level();
            item += self.levels.definitions[levels].iter().filter(|level| **level == most).count();
        }
        Ok(())
    }

    fn decode(&mut self, rows: usize) -> Result<Items, String> {
        use ConvertedType::{UINT_8, UINT_16, UINT_32, UINT_64};
        let (levels, description) = (&mut self.levels, &self.description);
        let is_unsigned =
            matches!(description.converted_type(), UINT_8 | UINT_16 | UINT_32 | UINT_64);
        let items = match &mut self.reader {
            ColumnReader::BoolColumnReader(it) => Items::Bools(levels.read(it, rows, |bit| bit)?),
            ColumnReader::FloatColumnReader(it) => Items::Singles(levels.read(it, rows, |x| x)?),
            ColumnReader::DoubleColumnReader(it) => Items::Doubles(levels.read(it, rows, |x| x)?),
            ColumnReader::Int32ColumnReader(it) => {
                Items::Wholes(
                    levels.read(it, rows, |x| {
                        if is_unsigned { (x as u32).into() } else { x.into() }
                    })?,
                )
            }
            ColumnReader::Int64ColumnReader(it) => {
                Items::Wholes(
                    levels.read(it, rows, |x| {
                        if is_unsigned { (x as u64).into() } else { x.into() }
                    })?,
                )
            }
            ColumnReader::Int96ColumnReader(it) => {
                Items::Doubles(levels.read(it, rows, |time| time.to_micros() as f64 / 1e6)?)
            }
            ColumnReader::ByteArrayColumnReader(it) => {
                Items::Texts(levels.read(it, rows, |x| x)?)
            }
            ColumnReader::FixedLenByteArrayColumnReader(it) => {
                Items::Texts(levels.read(it, rows, Into::into)?)
            }
        };
        Ok(interpret(items, description))
    }

    /// The row's items, with `None` for a null among them. No row is `None` but a null itself.
    fn positions(&self, row: usize) -> Option<impl Iterator<Item = Option<usize>>> {
        let (levels, mut next) = self.rows[row].clone();
        let (levels, most) = (&self.levels.definitions[levels], self.description.max_def_level());
        let is_list = self.description.max_rep_level() > 0;
        let of_item = if is_list { self.description.repeated_ancestor_def_level() } else { most };
        let positions = levels.iter().filter(move |level| **level >= of_item).map(move |level| {
            next += usize::from(*level == most);
            (*level == most).then(|| next - 1)
        });
        (levels[0] + i16::from(is_list) >= of_item).then_some(positions)
    }

    fn text(&self, at: usize) -> Result<Cow<'_, str>, String> {
        Ok(match &self.items {
            Items::Texts(texts) => texts[at]
                .as_utf8()
                .map_err(|_| "its bytes are not UTF-8\nhelp: leave the column out with --ignore")?
                .into(),
            Items::Bools(bits) => bits[at].to_string().into(),
            Items::Wholes(numbers) => numbers[at].to_string().into(),
            Items::Singles(numbers) => numbers[at].to_string().into(),
            Items::Doubles(numbers) => numbers[at].to_string().into(),
        })
    }

    pub fn name(&self, row: usize) -> Result<Cow<'_, str>, String> {
        if self.description.max_rep_level() > 0 {
            return Err("a list is not a name\nhelp: choose the names with --columns".into());
        }
        let at = self.positions(row).and_then(|mut all| all.next()?);
        at.map_or(Ok("".into()), |at| self.text(at))
    }

    pub fn cell(&self, row: usize) -> Result<Cell, String> {
        let is_single = self.description.max_rep_level() == 0;
        let is_number = !self.is_text && !matches!(self.items, Items::Texts(_) | Items::Bools(_));
        let Some(mut positions) = self.positions(row) else {
            return Ok(if is_single && is_number { Cell::NoNumber } else { Cell::Absent });
        };
        let double = |at: Option<usize>| match (&self.items, at) {
            (Items::Wholes(all), Some(at)) if fits_a_double(all[at].unsigned_abs()) => {
                Ok(all[at] as f64)
            }
            (Items::Wholes(all), Some(at)) => Err(format!(
                "{} would lose digits as a number\nhelp: name the column with --text",
                all[at]
            )),
            (Items::Singles(all), Some(at)) => Ok(all[at].into()),
            (Items::Doubles(all), Some(at)) => Ok(all[at]),
            _ => Ok(f64::NAN),
        };
        let present = |at: Option<usize>| at.ok_or("its list holds a null");
        let value = match &self.items {
            _ if is_number && is_single => {
                return Ok(Cell::Datum(Datum::Number(double(positions.next().flatten())?)));
            }
            Items::Singles(all) if is_number => {
                Value::Float32(positions.map(|at| at.map_or(f32::NAN, |at| all[at])).collect())
            }
            _ if is_number => positions.map(double).collect::<Result<Vec<_>, _>>()?.into(),
            Items::Bools(all) if !self.is_text => positions
                .map(|at| present(at).map(|at| all[at]))
                .collect::<Result<Vec<_>, _>>()?
                .into(),
            _ => positions
                .map(|at| Ok(self.text(present(at)?)?.into()))
                .collect::<Result<Vec<String>, String>>()?
                .into(),
        };
        Ok(Cell::Datum(Datum::Other(value)))
    }
}

/// Applies the logical type. Dates and times become seconds.
fn interpret(items: Items, column: &ColumnDescriptor) -> Items {
    use ConvertedType::{
        DATE, DECIMAL, TIME_MICROS, TIME_MILLIS, TIMESTAMP_MICROS, TIMESTAMP_MILLIS,
    };
    let in_nanoseconds = matches!(
        column.logical_type_ref(),
        Some(LogicalType::Timestamp(it) | LogicalType::Time(it)) if it.unit == TimeUnit::NANOS
    );
    let (times, over) = match column.converted_type() {
        DATE => (SECONDS_IN_A_DAY, 1.0),
        DECIMAL => (1.0, 10_f64.powi(column.type_scale())),
        TIME_MILLIS | TIMESTAMP_MILLIS => (1.0, 1e3),
        TIME_MICROS | TIMESTAMP_MICROS => (1.0, 1e6),
        _ if in_nanoseconds => (1.0, 1e9),
        _ => (1.0, 1.0),
    };
    match (items, column.logical_type_ref()) {
        (Items::Texts(all), _)
            if column.converted_type() == DECIMAL && column.type_length() <= 16 =>
        {
            interpret(
                Items::Wholes(all.iter().map(|bytes| big_endian(bytes.data())).collect()),
                column,
            )
        }
        (Items::Wholes(all), _) if (times, over) != (1.0, 1.0) => {
            Items::Doubles(all.into_iter().map(|whole| whole as f64 * times / over).collect())
        }
        (Items::Texts(all), Some(LogicalType::Float16)) => {
            let half =
                |bytes: &ByteArray| bytes.data().try_into().map_or(f16::NAN, f16::from_le_bytes);
            Items::Singles(all.iter().map(|bytes| half(bytes).into()).collect())
        }
        (Items::Texts(all), Some(LogicalType::Uuid)) => {
            Items::Texts(all.iter().map(|bytes| uuid(bytes.data()).as_str().into()).collect())
        }
        (items, _) => items,
    }
}

fn big_endian(bytes: &[u8]) -> i128 {
    let sign = bytes.first().map_or(0, |first| -i128::from(first >> 7));
    bytes.iter().fold(sign, |whole, byte| whole << 8 | i128::from(*byte))
}

fn uuid(bytes: &[u8]) -> String {
    let digits =
        |(at, byte)| format!("{}{byte:02x}", if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" });
    bytes.iter().enumerate().map(digits).collect()
}
