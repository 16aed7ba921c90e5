//! Says how a stream, a container, a matrix or a device array is saved, and puts arrays and
//! matrices together again. A [`Recipe`] is what the text writer and the binary codec both write in
//! place of a foreign value.

use std::sync::Arc;

use atomspace::internal::MatrixExt;
use atomspace::internal::recipe::Recipe;
use atomspace::matrix::{Axis, Matrix};
use atomspace::types::{self, *};
use atomspace::{ArrayBytes, Context, Error, ForeignValue, Result, Type, Value};

/// The recipe of a foreign value.
pub fn recipe(foreign: &Arc<dyn ForeignValue>) -> Result<Recipe> {
    let ty = foreign.value_type();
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
    if let Some(matrix) = Matrix::if_labelled(&Value::Foreign(foreign.clone())) {
        return Ok(Recipe::Made(OpenclDataValue, matrix_arguments(&matrix)?));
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

/// The arguments from which [`make_data_value`] makes a labelled matrix again.
fn matrix_arguments(matrix: &Matrix) -> Result<Vec<Value>> {
    let atoms = |axis: &Axis| Value::Link(axis.iter().map(Value::from).collect());
    let [_, width] = matrix.shape();
    let rows = matrix.rows().map(atoms).unwrap_or(Value::Void);
    let columns = matrix.columns().map(atoms).unwrap_or([width as f64].into());

    let mut arguments = vec![rows, matrix.numbers()?, columns];
    if let Some(positions) = matrix.positions() {
        arguments.push(Value::Float(
            positions.flatten().map(|index| index as f64).collect(),
        ));
    }
    if matrix.has_parallel_edges() {
        arguments.push([true].into());
    }
    Ok(arguments)
}

/// The constructor of `OpenclDataValue`, which is how a saved array or matrix is written.
///
/// | Arguments | Value |
/// |---|---|
/// | shape, flat array | That array with the shape |
/// | shape, type's name and hexadecimal bytes | An array with exactly those bytes |
/// | row atoms, numbers, width | A dense matrix whose rows have atoms |
/// | row atoms or void, numbers, column atoms | A dense matrix whose columns have atoms |
/// | row atoms, numbers, column atoms, positions | A sparse matrix |
/// | the same, and one true bit | A sparse matrix in which some entry is the sum of parallel edges |
pub fn make_data_value(context: &mut Context, _: Type, arguments: &[Value]) -> Result<Value> {
    let matrix = match arguments {
        [Value::Float(shape), elements] => return make_array(shape, elements),
        [Value::Link(rows), numbers, Value::Float(width)] if width.len() == 1 => {
            Matrix::labelled(numbers.clone(), width[0] as usize, Some(axis(rows)?), None)?
        }
        [Value::Void, numbers, Value::Link(columns)] => {
            Matrix::labelled(numbers.clone(), columns.len(), None, Some(axis(columns)?))?
        }
        [Value::Link(rows), numbers, Value::Link(columns)] => {
            let rows = Some(axis(rows)?);
            Matrix::labelled(numbers.clone(), columns.len(), rows, Some(axis(columns)?))?
        }
        [sparse @ .., Value::Bool(is_summed)] if sparse.len() == 4 && is_summed[..] == [true] => {
            let plain = make_data_value(context, OpenclDataValue, sparse)?;
            Matrix::try_from(&plain)?.with_parallel_edges()
        }
        [
            Value::Link(rows),
            numbers,
            Value::Link(columns),
            Value::Float(positions),
        ] => {
            let (pairs, _) = positions.as_chunks();
            let pairs: Vec<[u32; 2]> = pairs
                .iter()
                .map(|&[row, column]| [row as u32, column as u32])
                .collect();
            Matrix::sparse(
                context,
                [axis(rows)?, axis(columns)?],
                &pairs,
                numbers.clone(),
            )?
        }
        _ => return Err(malformed()),
    };
    Ok(matrix.into())
}

fn make_array(shape: &[f64], elements: &Value) -> Result<Value> {
    let shape = shape.iter().map(|&extent| extent as usize).collect();
    let array = match elements {
        Value::Foreign(flat) => ArrayBytes {
            shape,
            ..flat.array_bytes()?.ok_or_else(malformed)?
        },
        Value::String(texts) if texts.len() == 2 => ArrayBytes {
            ty: texts[0].parse()?,
            shape,
            bytes: from_hexadecimal(&texts[1]).ok_or_else(malformed)?.into(),
        },
        _ => return Err(malformed()),
    };
    array.into_value()
}

fn from_hexadecimal(digits: &str) -> Option<Vec<u8>> {
    let byte = |start| u8::from_str_radix(digits.get(start..start + 2)?, 16).ok();
    (0..digits.len()).step_by(2).map(byte).collect()
}

fn axis(atoms: &[Value]) -> Result<Axis> {
    let atoms: Option<Vec<_>> = atoms.iter().map(|value| value.as_atom().cloned()).collect();
    atoms.map(Axis::from).ok_or_else(malformed)
}

fn malformed() -> Error {
    Error::Malformed {
        ty: OpenclDataValue,
        reason: "it takes a shape, and an array or else a type's name and hexadecimal bytes".into(),
    }
}
