//! Makes one array of lists that are nested evenly, as JSON and Parquet hold a matrix.

use atomspace::Value;
use opencl_values::Array;

fn as_array(value: &Value) -> Option<Array> {
    match value {
        Value::Float(numbers) => Some(numbers.clone().into()),
        Value::Float32(numbers) => Some(numbers.clone().into()),
        Value::Bool(bits) => Some(Array::from_bools(bits)),
        other => other.downcast_ref::<Array>().cloned(),
    }
}

/// The rows along a new first axis, if they are numbers or truth values of one shape and type.
pub fn stacked(rows: &[Value]) -> Option<Value> {
    let first = as_array(rows.first()?)?;
    let mut scalars = Vec::new();
    for row in rows {
        let row = as_array(row)?;
        if row.shape() != first.shape() || row.element_type() != first.element_type() {
            return None;
        }
        scalars.extend(row.scalars().ok()?);
    }
    let flat = Array::from_scalars(first.element_type(), scalars.into_iter()).ok()?;
    let shape = [&[rows.len()], first.shape()].concat();
    Some(flat.reshape(&shape).ok()?.into())
}
