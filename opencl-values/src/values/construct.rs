//! The constructor of the device vectors, as in `(OpenclInt32Value 1 2 3)`.

use atomspace::types::BoolValue;
use atomspace::{Context, Error, Result, Type, Value};

use super::numbers::Numbers;
use super::vector::element_type_of;
use crate::backend::DeviceVector;
use crate::{Array, ElementType, watch_for_interrupts};

/// Makes a device vector from the numbers of `arguments`, one after another. A single argument
/// keeps its shape.
pub fn construct(context: &mut Context, ty: Type, arguments: &[Value]) -> Result<Value> {
    let element = element_type_of(ty)?;
    if let [only] = arguments
        && let Some(array) = convert_device_value(context, only, element)?
    {
        return Ok(array.into());
    }

    let numbers = concatenate(context, ty, arguments)?;
    if element.is_complex() && numbers.len() % 2 == 1 {
        let reason = "it takes a real and an imaginary part for each element".into();
        return Err(Error::Malformed { ty, reason });
    }
    let array = numbers.to_array(element.real_part(), numbers.len(), None)?;
    Ok(match arguments {
        _ if element.is_complex() => array.cast(element)?.into(),
        [only] => shaped_like(only, array)?.into(),
        _ => array.into(),
    })
}

/// Converts an array, or a formula's result on a device. `None` for any other value.
fn convert_device_value(
    context: &Context,
    value: &Value,
    element: ElementType,
) -> Result<Option<Array>> {
    if value.value_type() != element.value_type()
        && !element.is_complex()
        && let Some(vector) = DeviceVector::of_value(value)?
    {
        watch_for_interrupts(context.session());
        return Ok(Some(shaped_like(
            value,
            vector.to_array(element, vector.len())?,
        )?));
    }

    let Some(array) = value.downcast_ref::<Array>() else {
        return Ok(None);
    };
    if array.element_type() == element {
        return Ok(Some(array.duplicate()));
    }
    if element == ElementType::F64 {
        array.check_exact_as_f64()?;
    }
    Ok(Some(shaped_like(
        value,
        Array::from_scalars(element, array.scalars()?)?,
    )?))
}

fn concatenate(context: &mut Context, ty: Type, arguments: &[Value]) -> Result<Numbers> {
    if let [only] = arguments {
        return numbers_of(context, ty, only);
    }
    let mut all = Vec::new();
    for argument in arguments {
        let numbers = numbers_of(context, ty, argument)?;
        for index in 0..numbers.len() {
            all.push(numbers.at(index).to_f64());
        }
    }
    Ok(Numbers::F64(all.into()))
}

/// Booleans count as 0 and 1.
fn numbers_of(context: &mut Context, ty: Type, argument: &Value) -> Result<Numbers> {
    if argument.is_a(BoolValue)
        && let Value::Bool(bits) = &*context.contents(argument)?
    {
        return Ok(Numbers::F64(bits.iter().copied().map(f64::from).collect()));
    }
    match Numbers::of(context, argument)? {
        Some(numbers) => Ok(numbers),
        None => Err(Error::wrong_operand(ty.name(), "numbers", argument)),
    }
}

fn shaped_like(value: &Value, array: Array) -> crate::Result<Array> {
    if let Value::Foreign(foreign) = value
        && let Some(shape) = foreign.shape()
    {
        return array.reshape(&shape);
    }
    Ok(array)
}
