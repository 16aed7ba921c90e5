//! Writes Parquet, compressed with snappy. Every column may hold nulls, and each axis is a level of lists.

use std::io;
use std::sync::Arc;

use atomspace::Value;
use opencl_values::{Array, ElementType, Scalar};
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::ByteArrayType;
use parquet::data_type::{BoolType, DataType, DoubleType, FloatType, Int32Type, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use super::fields::{Column, Element, Field, Sheet};
use super::{Out, Stop};

/// A row group has about so many elements.
const GROUP_ELEMENTS: usize = 1 << 22;
const MAX_GROUP_ROWS: usize = 1 << 18;

impl From<ParquetError> for Stop {
    fn from(error: ParquetError) -> Self {
        Self::Writing(io::Error::other(error))
    }
}

pub fn write(sheet: &Sheet<'_>, out: Out<'_>) -> Result<(), Stop> {
    let fields = sheet
        .columns
        .iter()
        .map(|column| field(column).map(Arc::new))
        .collect::<Result<_>>()?;
    let schema = Type::group_type_builder("schema")
        .with_fields(fields)
        .build()?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .build();
    let mut writer = SerializedFileWriter::new(out, schema.into(), properties.into())?;
    let width: usize = sheet.columns.iter().map(Column::width).sum();
    let mut rows = Vec::new();
    let mut left = sheet.len();
    sheet.for_each_row(|row| {
        rows.push(row);
        left -= 1;
        if left == 0 || rows.len() * width >= GROUP_ELEMENTS || rows.len() == MAX_GROUP_ROWS {
            let mut group = writer.next_row_group()?;
            for (index, column) in sheet.columns.iter().enumerate() {
                let writer = group
                    .next_column()?
                    .expect("the schema has a field for each column");
                write_column(
                    writer,
                    column,
                    rows.iter().map(|row: &Vec<Field>| &row[index]),
                )?;
            }
            group.close()?;
            rows.clear();
        }
        Ok(())
    })?;
    writer.close()?;
    Ok(())
}

fn field(column: &Column) -> Result<Type> {
    let (physical, logical) = match column.element {
        Element::Bool => (Physical::BOOLEAN, None),
        Element::F32 => (Physical::FLOAT, None),
        Element::F64 => (Physical::DOUBLE, None),
        Element::Integer(integer) => {
            use ElementType::{I8, I16, I32, I64};
            let logical = LogicalType::integer(
                8 * integer.size() as i8,
                matches!(integer, I8 | I16 | I32 | I64),
            );
            (
                if integer.size() == 8 {
                    Physical::INT64
                } else {
                    Physical::INT32
                },
                Some(logical),
            )
        }
        Element::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
    };
    let leaf = |name, repetition| {
        Type::primitive_type_builder(name, physical)
            .with_logical_type(logical.clone())
            .with_repetition(repetition)
            .build()
    };
    if !column.is_list {
        return leaf(&column.heading, Repetition::OPTIONAL);
    }
    let mut element = leaf("element", Repetition::REQUIRED)?;
    for _ in 1..column.rank() {
        element = list_of(element, "element", Repetition::REQUIRED)?;
    }
    list_of(element, &column.heading, Repetition::OPTIONAL)
}

fn list_of(element: Type, name: &str, repetition: Repetition) -> Result<Type> {
    let list = Type::group_type_builder("list")
        .with_repetition(Repetition::REPEATED)
        .with_fields(vec![element.into()]);
    Type::group_type_builder(name)
        .with_logical_type(Some(LogicalType::List))
        .with_repetition(repetition)
        .with_fields(vec![list.build()?.into()])
        .build()
}

fn write_column<'a>(
    writer: SerializedColumnWriter<'_>,
    column: &Column,
    fields: impl Iterator<Item = &'a Field> + Clone,
) -> Result<()> {
    let levels = Levels::new(column, fields.clone());
    let values = fields.map(|field| &field.value);
    macro_rules! write_as {
        ($ty:ty, $variant:ident, $convert:expr) => {{
            let rows = values.map(|value| {
                if let Value::$variant(all) = value {
                    Some(all.iter().map($convert))
                } else {
                    None
                }
            });
            levels.write::<$ty>(writer, rows)
        }};
    }
    match column.element {
        Element::Bool => write_as!(BoolType, Bool, |bit| *bit),
        Element::F32 => write_as!(FloatType, Float32, |number| *number),
        Element::F64 => write_as!(DoubleType, Float, |number| *number),
        // Parquet keeps the bits of an unsigned integer in a signed one.
        Element::Integer(integer) if integer.size() == 8 => {
            let rows = values.map(|value| Some(integers(value)?.map(|whole| whole as i64)));
            levels.write::<Int64Type>(writer, rows)
        }
        Element::Integer(_) => {
            let rows = values.map(|value| Some(integers(value)?.map(|whole| whole as i32)));
            levels.write::<Int32Type>(writer, rows)
        }
        Element::Text => write_as!(ByteArrayType, String, |text| text.as_str().into()),
    }
}

fn integers(value: &Value) -> Option<impl ExactSizeIterator<Item = i128> + use<>> {
    let scalars = value.downcast_ref::<Array>()?.scalars().ok()?;
    Some(scalars.map(|scalar| match scalar {
        Scalar::Integer(whole) => whole,
        _ => unreachable!("the column is one of integers"),
    }))
}

/// Dremel's definition and repetition levels: one of each for every element, null and empty list.
struct Levels {
    is_list: bool,
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

impl Levels {
    fn new<'a>(column: &Column, fields: impl Iterator<Item = &'a Field>) -> Self {
        let is_list = column.is_list;
        let mut levels = Self {
            is_list,
            definitions: Vec::new(),
            repetitions: Vec::new(),
        };
        for field in fields {
            match field.value {
                Value::Void => levels.push(&[], 0, 0),
                _ => levels.push(if is_list { &field.shape } else { &[] }, 1, 0),
            }
        }
        levels
    }

    /// Adds lists of this shape. `repetition` is the level of their first entry.
    fn push(&mut self, shape: &[usize], definition: i16, repetition: i16) {
        if let [extent @ (1..), inner @ ..] = shape {
            self.push(inner, definition + 1, repetition);
            for _ in 1..*extent {
                self.push(inner, definition + 1, definition);
            }
        } else {
            self.definitions.push(definition);
            self.repetitions.push(repetition);
        }
    }

    fn write<T: DataType>(
        &self,
        mut writer: SerializedColumnWriter<'_>,
        rows: impl Iterator<Item = Option<impl Iterator<Item = T::T>>>,
    ) -> Result<()> {
        let items: Vec<T::T> = rows.flatten().flatten().collect();
        let repetitions = self.is_list.then_some(&self.repetitions[..]);
        writer
            .typed::<T>()
            .write_batch(&items, Some(&self.definitions), repetitions)?;
        writer.close()
    }
}
