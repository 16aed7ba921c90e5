//! Writes Parquet with the `parquet` crate's Arrow writer, compressed with snappy.
//!
//! Every column may hold nulls. Each axis of a vector or an array is one level of lists.

use std::io;
use std::sync::Arc;

use arrow_array::builder::{BooleanBuilder, LargeStringBuilder, PrimitiveBuilder};
use arrow_array::types::*;
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, LargeListArray, LargeStringArray, RecordBatch,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, Schema};
use atomspace::Value;
use opencl_values::{Array, ElementType};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;

use super::fields::{Column, Element, Field, TypedTable};
use super::{Out, WriteError};
use crate::tuning::{ROW_GROUP_ELEMENTS, ROW_GROUP_ROWS};

impl From<ParquetError> for WriteError {
    fn from(error: ParquetError) -> Self {
        Self::Io(io::Error::other(error))
    }
}

impl From<ArrowError> for WriteError {
    fn from(error: ArrowError) -> Self {
        ParquetError::from(error).into()
    }
}

pub fn write(typed: &TypedTable<'_>, out: Out<'_>) -> Result<(), WriteError> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .build();
    // Parquet's own types say all that there is, so no Arrow schema is embedded.
    let options = ArrowWriterOptions::new()
        .with_properties(properties)
        .with_skip_arrow_metadata(true)
        .with_schema_root("schema".into());
    let schema = record_batch(&typed.columns, &[])?.schema();
    let mut writer = ArrowWriter::try_new_with_options(out, schema, options)?;

    let width: usize = typed.columns.iter().map(Column::width).sum();
    let mut rows = Vec::new();
    let mut rows_left = typed.len();
    typed.for_each_row(|row| {
        rows.push(row);
        rows_left -= 1;
        if rows_left == 0
            || rows.len() * width >= ROW_GROUP_ELEMENTS
            || rows.len() == ROW_GROUP_ROWS
        {
            writer.write(&record_batch(&typed.columns, &rows)?)?;
            writer.flush()?;
            rows.clear();
        }
        Ok(())
    })?;
    writer.close()?;
    Ok(())
}

fn record_batch(columns: &[Column], rows: &[Vec<Field>]) -> Result<RecordBatch, WriteError> {
    let mut schema = Vec::new();
    let mut arrays = Vec::new();
    for (position, column) in columns.iter().enumerate() {
        let fields: Vec<&Field> = rows.iter().map(|row| &row[position]).collect();
        let mut array = elements(column, &fields)?;
        if column.is_list {
            for axis in (0..column.rank()).rev() {
                array = lists_along(axis, &fields, array)?;
            }
        }
        schema.push(arrow_schema::Field::new(
            &column.heading,
            array.data_type().clone(),
            true,
        ));
        arrays.push(array);
    }
    Ok(RecordBatch::try_new(Arc::new(Schema::new(schema)), arrays)?)
}

/// Groups `items` into the lists of one axis. Only the outermost axis has nulls, for missing
/// values.
fn lists_along(axis: usize, fields: &[&Field], items: ArrayRef) -> Result<ArrayRef, WriteError> {
    let mut lengths = Vec::new();
    let mut is_present = Vec::new();
    for field in fields {
        if !matches!(field.value, Value::Void) {
            let lists = field.shape[..axis].iter().product();
            lengths.extend(std::iter::repeat_n(field.shape[axis], lists));
            is_present.extend(std::iter::repeat_n(true, lists));
        } else if axis == 0 {
            lengths.push(0);
            is_present.push(false);
        }
    }

    let item = arrow_schema::Field::new("element", items.data_type().clone(), false);
    let offsets = OffsetBuffer::from_lengths(lengths);
    let nulls = (axis == 0).then(|| NullBuffer::from(is_present));
    Ok(Arc::new(LargeListArray::try_new(
        item.into(),
        offsets,
        items,
        nulls,
    )?))
}

/// The elements of all fields, end to end. Outside lists, a missing value is one null.
fn elements(column: &Column, fields: &[&Field]) -> Result<ArrayRef, WriteError> {
    let values = fields.iter().map(|field| &field.value);
    let values: Vec<&Value> = values
        .filter(|value| !column.is_list || !matches!(value, Value::Void))
        .collect();
    Ok(match column.element {
        Element::Bool => Arc::new(booleans(&values)),
        Element::Text => Arc::new(strings(&values)),
        Element::F32 => numbers::<Float32Type>(&values)?,
        Element::F64 => numbers::<Float64Type>(&values)?,
        Element::Integer(ElementType::I8) => numbers::<Int8Type>(&values)?,
        Element::Integer(ElementType::I16) => numbers::<Int16Type>(&values)?,
        Element::Integer(ElementType::I32) => numbers::<Int32Type>(&values)?,
        Element::Integer(ElementType::U8) => numbers::<UInt8Type>(&values)?,
        Element::Integer(ElementType::U16) => numbers::<UInt16Type>(&values)?,
        Element::Integer(ElementType::U32) => numbers::<UInt32Type>(&values)?,
        Element::Integer(ElementType::U64) => numbers::<UInt64Type>(&values)?,
        Element::Integer(_) => numbers::<Int64Type>(&values)?,
    })
}

fn booleans(values: &[&Value]) -> BooleanArray {
    let mut builder = BooleanBuilder::new();
    for value in values {
        match value {
            Value::Bool(bits) => builder.append_slice(bits),
            _ => builder.append_null(),
        }
    }
    builder.finish()
}

fn strings(values: &[&Value]) -> LargeStringArray {
    let mut builder = LargeStringBuilder::new();
    for value in values {
        match value {
            Value::String(texts) => builder.extend(texts.iter().map(Some)),
            _ => builder.append_null(),
        }
    }
    builder.finish()
}

/// Each value is void, or a vector whose elements are `T`'s.
fn numbers<T>(values: &[&Value]) -> atomspace::Result<ArrayRef>
where
    T: ArrowPrimitiveType<Native: opencl_values::Element + bytemuck::Pod>,
{
    let mut builder = PrimitiveBuilder::<T>::new();
    for value in values {
        match (value, value.downcast_ref::<Array>()) {
            (Value::Float(doubles), _) => builder.append_slice(bytemuck::cast_slice(doubles)),
            (Value::Float32(singles), _) => builder.append_slice(bytemuck::cast_slice(singles)),
            (_, Some(integers)) => builder.append_slice(&integers.read::<T::Native>()?),
            (_, None) => builder.append_null(),
        }
    }
    Ok(Arc::new(builder.finish()))
}
