//! Chooses the Arrow types that a file's columns are decoded as.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Fields, Schema, TimeUnit};
use atomspace::Result;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::Type as PhysicalType;

use super::decoding;

/// Reads a file's footer.
///
/// The columns get the Arrow types that Parquet's own types imply, which are far fewer than those
/// of an embedded Arrow schema. Only the units of time are taken from that schema, since Parquet
/// stores a duration as a bare integer.
pub fn load_metadata(path: &Path, file: &File) -> Result<ArrowReaderMetadata> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let metadata = decoding(path, || ArrowReaderMetadata::load(file, options.clone()))?;
    let own = metadata.schema().fields();
    let entries = metadata.metadata().file_metadata().key_value_metadata();
    let embedded = decoding(path, || {
        parquet_to_arrow_schema(metadata.parquet_schema(), entries)
    });
    let mut fields = match embedded {
        Ok(embedded) => all_with_units(own, embedded.fields()),
        // Polars embeds types that Arrow lacks.
        Err(_) => own.to_vec(),
    };

    // Spark's times are microseconds. As nanoseconds they would wrap around after the year 2262.
    let roots = metadata.parquet_schema().root_schema().get_fields();
    for (field, root) in fields.iter_mut().zip(roots) {
        if root.is_primitive() && root.get_physical_type() == PhysicalType::INT96 {
            *field = retyped(field, DataType::Timestamp(TimeUnit::Microsecond, None));
        }
    }
    if fields[..] == own[..] {
        return Ok(metadata);
    }
    let options = options.with_schema(Arc::new(Schema::new(fields)));
    decoding(path, || {
        ArrowReaderMetadata::try_new(metadata.metadata().clone(), options)
    })
}

fn retyped(field: &FieldRef, ty: DataType) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(ty))
}

fn all_with_units(own: &Fields, embedded: &Fields) -> Vec<FieldRef> {
    own.iter()
        .zip(embedded)
        .map(|(own, embedded)| with_units(own, embedded.data_type()))
        .collect()
}

/// The field, with each integer that the embedded schema knows for a time as that time.
fn with_units(own: &FieldRef, embedded: &DataType) -> FieldRef {
    use DataType::*;
    let ty = match (own.data_type(), embedded) {
        (_, Dictionary(_, values)) => return with_units(own, values),
        (Int32 | Int64, time) if time.is_temporal() => time.clone(),
        (Struct(fields), Struct(embedded)) => Struct(all_with_units(fields, embedded).into()),
        (List(item), List(embedded) | LargeList(embedded) | FixedSizeList(embedded, _)) => {
            List(with_units(item, embedded.data_type()))
        }
        (Map(entries, is_sorted), Map(embedded, _)) => {
            Map(with_units(entries, embedded.data_type()), *is_sorted)
        }
        _ => return own.clone(),
    };
    retyped(own, ty)
}
