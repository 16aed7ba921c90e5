//! Takes streams, containers and device values apart for saving, and puts arrays together again.

use std::sync::Arc;

use atomspace::matrix::{Axis, Matrix};
use atomspace::types::{self, *};
use atomspace::{ArrayBytes, Context, Error, ForeignValue, Result, Type, Value};

use super::backend::deep;

pub enum Recipe {
    Plain(Value),
    /// What `Context::make_value` takes.
    Made(Type, Vec<Value>),
    Array(ArrayBytes),
}

/// The foreign values that are being saved, one inside the other.
#[derive(Default)]
pub struct Enclosing(foldhash::HashSet<usize>);

/// Hands `save` the recipe of a value. A container that holds itself is an error.
pub fn save<W: AsMut<Enclosing>>(
    writer: &mut W,
    foreign: &Arc<dyn ForeignValue>,
    save: impl FnOnce(&mut W, Recipe) -> Result<()>,
) -> Result<()> {
    let address = Arc::as_ptr(foreign).addr();
    if !writer.as_mut().0.insert(address) {
        let ty = foreign.value_type();
        return Err(Error::foreign(format!(
            "a {ty} that holds itself cannot be saved"
        )));
    }
    let saved = recipe(foreign).and_then(|recipe| deep(|| save(writer, recipe)));
    writer.as_mut().0.remove(&address);
    saved
}

fn recipe(foreign: &Arc<dyn ForeignValue>) -> Result<Recipe> {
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

/// Whether a value holds more than `limit` others, each counted as often as it is held. Sharing
/// lets a small value have a vast stored form, which is then refused without being written.
pub fn holds_more_than(value: &Value, limit: usize) -> bool {
    fn count(value: &Value, known: &mut foldhash::HashMap<usize, usize>) -> usize {
        let (Value::Link(members) | Value::Section(members)) = value else {
            return 1;
        };
        if !members
            .iter()
            .any(|it| matches!(it, Value::Link(_) | Value::Section(_)))
        {
            return 1 + members.len();
        }
        let address = members.as_ptr().addr();
        known.get(&address).copied().unwrap_or_else(|| {
            let all = deep(|| {
                members
                    .iter()
                    .map(|it| count(it, known))
                    .fold(1, usize::saturating_add)
            });
            *known.entry(address).or_insert(all)
        })
    }
    count(value, &mut Default::default()) > limit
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
