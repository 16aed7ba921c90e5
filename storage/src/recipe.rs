//! Takes streams, containers and device values apart for saving, and puts arrays together again.

use std::sync::Arc;

use atomspace::internal::recipe::Recipe;
use atomspace::matrix::{Axis, Matrix};
use atomspace::types::{self, *};
use atomspace::{ArrayBytes, Context, Error, ForeignValue, Result, Type, Value};

pub fn recipe(foreign: &Arc<dyn ForeignValue>) -> Result<Recipe> {
    let (ty, value) = (foreign.value_type(), Value::Foreign(foreign.clone()));
    if let Some(array) = foreign.array_bytes()? {
        return Ok(Recipe::Array(array));
    }
    if let Some(rows) = foreign.typed_rows()? {
        return Ok(Recipe::Made(ty, vec![rows.into()]));
    }
    if let Some(arguments) = foreign.recipe() {
        return Ok(Recipe::Made(ty, arguments));
    }
    if ty.is_a(StreamingSig) || ty.is_a(StringStream) {
        // It reads from something outside the process, and a sample would use that up.
        return Ok(Recipe::Plain(Value::Void));
    }
    if let Some(matrix) = Matrix::if_labelled(&value) {
        let atoms = |axis: &Axis| Value::Link(axis.iter().map(Value::from).collect());
        let mut parts = vec![matrix.rows().map_or(Value::Void, atoms), matrix.numbers()?];
        parts.push(
            matrix
                .columns()
                .map_or_else(|| [matrix.shape()[1] as f64].into(), atoms),
        );
        if let Some(positions) = matrix.positions() {
            parts.push(Value::Float(
                positions.flatten().map(|index| index as f64).collect(),
            ));
        }
        return Ok(Recipe::Made(OpenclDataValue, parts));
    }
    match (foreign.contents(None)?, foreign.shape()) {
        (Value::Float(floats), Some(shape)) => Ok(shaped(OpenclFloatValue, shape, &floats)),
        (Value::Float32(floats), Some(shape)) => Ok(shaped(OpenclFloat32Value, shape, &floats)),
        (Value::Bool(bits), Some(shape)) => Ok(shaped(OpenclBoolValue, shape, &bits)),
        (Value::Link(members), _) if ty == UnisetValue => Ok(Recipe::Made(ty, members.to_vec())),
        (contents, _) if ty.is_a(types::TruthValue) || ty == OpenclStringValue => {
            Ok(Recipe::Made(ty, vec![contents]))
        }
        (contents, _) => Ok(Recipe::Plain(contents)),
    }
}

fn shaped<T: bytemuck::NoUninit>(ty: Type, shape: Vec<usize>, elements: &[T]) -> Recipe {
    let bytes = bytemuck::cast_slice::<T, u8>(elements).into();
    Recipe::Array(ArrayBytes { ty, shape, bytes })
}

pub fn array(ty: Type, shape: &[usize], bytes: Vec<u8>) -> Result<Value> {
    ArrayBytes {
        ty,
        shape: shape.into(),
        bytes: bytes.into(),
    }
    .into_value()
}

/// Makes the array that text gives as `(OpenclDataValue shape elements)`. The elements are a flat
/// array, or two strings: its type, and its bytes in hexadecimal.
/// With atoms in place of a shape, it is a matrix that knows its rows, its columns or both.
pub fn make(context: &mut Context, ty: Type, arguments: &[Value]) -> Result<Value> {
    let malformed = || Error::Malformed {
        ty,
        reason: "it takes a shape, and an array or else a type's name and hexadecimal bytes".into(),
    };
    let axis = |atoms: &[Value]| {
        let atoms: Option<Vec<_>> = atoms.iter().map(|it| it.as_atom().cloned()).collect();
        atoms.map(Axis::from).ok_or_else(malformed)
    };
    let (shape, elements) = match arguments {
        [Value::Float(shape), elements] => (shape, elements),
        [Value::Link(rows), numbers, Value::Float(width)] if width.len() == 1 => {
            return Ok(Matrix::labelled(
                numbers.clone(),
                width[0] as usize,
                Some(axis(rows)?),
                None,
            )?
            .into());
        }
        [
            rows @ (Value::Link(_) | Value::Void),
            numbers,
            Value::Link(columns),
        ] => {
            let rows = if let Value::Link(rows) = rows {
                Some(axis(rows)?)
            } else {
                None
            };
            return Ok(Matrix::labelled(
                numbers.clone(),
                columns.len(),
                rows,
                Some(axis(columns)?),
            )?
            .into());
        }
        [
            Value::Link(rows),
            numbers,
            Value::Link(columns),
            Value::Float(positions),
        ] => {
            let pairs = Vec::from_iter(
                positions
                    .as_chunks()
                    .0
                    .iter()
                    .map(|pair| pair.map(|it| it as u32)),
            );
            return Ok(Matrix::sparse(
                context,
                [axis(rows)?, axis(columns)?],
                &pairs,
                numbers.clone(),
            )?
            .into());
        }
        _ => return Err(malformed()),
    };
    let shape: Vec<usize> = shape.iter().map(|&extent| extent as usize).collect();
    let Value::String(texts) = elements else {
        let Value::Foreign(flat) = elements else {
            return Err(malformed());
        };
        let flat = flat.array_bytes()?.ok_or_else(malformed)?;
        return ArrayBytes { shape, ..flat }.into_value();
    };
    let [name, digits] = &texts[..] else {
        return Err(malformed());
    };
    let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
    let bytes = (0..digits.len())
        .step_by(2)
        .map(byte)
        .collect::<Option<_>>();
    array(name.parse()?, &shape, bytes.ok_or_else(malformed)?)
}
